"""The tape: one run's steps in full."""

from __future__ import annotations

from typing import Any

import msgspec
import numpy as np

from footfall.analysis.excerpts import Excerpt, excerpt
from footfall.analysis.runs import RunSummary, summary_of_only
from footfall.analysis.view import View
from footfall.errors import NotFoundError, UsageError
from footfall.model import payload
from footfall.model.codec import digest
from footfall.model.conventions import NODE, TOOL
from footfall.model.facts import Facts, fingerprint
from footfall.model.identity import TRACE_PREFIX
from footfall.model.tools import ToolRules

_SHORTEST_PREFIX = 4


class Tokens(msgspec.Struct):
    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None

    @classmethod
    def of(cls, step: Facts) -> Tokens:
        return cls(step.input_tokens, step.output_tokens, step.cache_read, step.cache_write)


class TapeStep(Excerpt, kw_only=True, omit_defaults=True):
    """The fields that have a default are left out of the JSON when the step lacks them."""

    index: int
    kind: str
    name: str  # the span's
    service: str
    status: str
    trace_id: str
    span_id: str
    parent_span_id: str | None
    start_ns: int | None
    duration_ns: int | None
    fingerprint: str
    tokens: Tokens
    turn: int | None
    edit: bool
    test: bool
    model: str | None = None
    tool: str | None = None
    node: str | None = None
    agent: str | None = None
    request: Any = None
    response: Any = None
    request_digest: str | None = None
    response_digest: str | None = None
    cost_usd: float | None = None


class Tape(msgspec.Struct, omit_defaults=True):
    run: str
    tenant: str | None
    summary: RunSummary
    steps: list[TapeStep]
    spans_examined: int
    truncated: bool
    resolved_partial: bool | None = None  # for clients that ask for payloads to be resolved; here they are always whole


def _step(index: int, step: Facts, cost: float, rules: ToolRules) -> TapeStep:
    request, response = payload.value_of(step, "input"), payload.value_of(step, "output")
    return TapeStep(
        index=index,
        kind=str(step.kind),
        name=step.span,
        service=step.service,
        status=step.status,
        trace_id=step.trace_id,
        span_id=step.span_id,
        parent_span_id=step.parent_id,
        start_ns=None if step.untimed else step.start,
        duration_ns=None if step.untimed or step.unfinished else step.end - step.start,
        fingerprint=fingerprint(step.signature, step.digest),
        tokens=Tokens.of(step),
        turn=step.turn,
        edit=step.edit,
        test=step.test,
        model=step.model,
        tool=step.name if step.kind == TOOL else None,
        node=step.name if step.kind == NODE else None,
        agent=step.agent,
        request=request,
        response=response,
        request_digest=None if request is None else digest(request),
        response_digest=None if response is None else digest(response),
        cost_usd=cost if step.billed and cost == cost else None,
        **msgspec.structs.asdict(excerpt(step, rules)),
    )


def full_id(view: View, prefix: str, tenant: str | None) -> str:
    """The one run id that is `prefix` or begins with it."""
    ids = view.runs_starting_with(prefix, tenant) or view.runs_starting_with(TRACE_PREFIX + prefix, tenant)
    if prefix in ids or not ids or len(prefix) < _SHORTEST_PREFIX:
        return prefix
    if len(ids) > 1:
        raise UsageError(f"{len(ids)} run ids begin with {prefix!r}: {', '.join(ids[:5])}")
    return ids[0]


def only(view: View, run: str, tenant: str | None) -> View:
    alone = view.of_run(run, tenant)
    if alone is None:
        raise NotFoundError(f"no run has the id {run[:200]!r}")
    return alone


def tape(view: View, run: str, tenant: str | None, max_steps: int | None) -> Tape:
    if max_steps is not None and max_steps < 1:
        raise UsageError("max_steps must be at least 1")
    alone = only(view, run, tenant)
    segment = alone.parts[0].segment
    shown = np.arange(min(segment.steps.size, max_steps or segment.steps.size))
    costs = view.prices.costs(segment.steps).usd.tolist()
    return Tape(
        run=run,
        tenant=tenant,
        summary=summary_of_only(alone),
        steps=[
            _step(index, step, costs[index], segment.rules) for index, step in enumerate(segment.steps.records(shown))
        ],
        spans_examined=segment.steps.size + segment.others.size,
        truncated=len(shown) < segment.steps.size,
    )
