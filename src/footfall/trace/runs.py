"""Any run that footfall can read, as a trace."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from time import time_ns
from typing import Any

from msgspec.structs import astuple, replace

from footfall.analysis.excerpts import prose
from footfall.config import Config
from footfall.errors import InputError
from footfall.formats import Audit, Source, discover, trajex
from footfall.formats.files import open_log
from footfall.formats.parallel import read_facts
from footfall.model import catalogs, codec, payload
from footfall.model.assembly import Run, assemble
from footfall.model.conventions import LLM, TOOL, layout_of
from footfall.model.facts import Facts
from footfall.model.identity import Tree
from footfall.model.run_facts import ABANDONED, FAILURE, SUCCESS, UNKNOWN
from footfall.model.segment import IDLE_NS
from footfall.model.span import COPY_OF, INPUT_HOLDS_CACHE, SOURCE, UNTIMED
from footfall.trace.document import identified
from footfall.trace.files import StrPath
from footfall.trace.step import Step, StepType
from footfall.trace.trace import Trace

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_STATUSES = {SUCCESS: "success", FAILURE: "error", ABANDONED: "interrupted", UNKNOWN: "unknown"}
_TYPES: dict[str | None, StepType] = {LLM: StepType.LLM_CALL, TOOL: StepType.TOOL_CALL}
_CALL_ID = "gen_ai.tool.call.id"


def read_traces(*paths: StrPath, nodes: bool = False) -> list[Trace]:
    """Every run in some files, folders or globs, in any format. Trace files come first, and lose nothing.

    >>> [trace.metadata["framework"] for trace in read_traces("examples/sessions/codex")]

    With `nodes`, the nodes of graphs and chains are steps too.
    """
    reading = Reading(discover(paths), nodes=nodes)
    return list(map(reading.trace, reading.found))


class Reading:
    """The runs in some files. Making a log's run a trace costs about as much as reading it, so it is done on demand."""

    def __init__(self, sources: Sequence[Source], *, nodes: bool = False) -> None:
        self.files = {source.path: own for source in sources if (own := own_traces(source)) is not None}
        self.logs = [source for source in sources if source.path not in self.files]
        rules, audit = Config.read().tools, Audit()
        self.rules = replace(rules, nodes=True) if nodes else rules
        self.runs = [run for run in assemble(read_facts(self.logs, self.rules, audit, None)) if run.steps]
        self._skipped = audit.skipped

    @property
    def found(self) -> list[Trace | Run]:
        return [*(trace for traces in self.files.values() for trace in traces), *self.runs]

    def trace(self, found: Trace | Run, *, content: bool = True) -> Trace:
        if isinstance(found, Trace):
            return found
        trace = trace_of(found, content=content)
        if self._skipped:  # a record that cannot be read does not say whose it is
            trace.metadata["incomplete"] = [f"{self._skipped:,} of the log's records could not be read"]
        return trace


def id_of(found: Trace | Run) -> str:
    return found.id if isinstance(found, Trace) else found.facts.run


def read_trace(path: StrPath, run: str | None, nodes: bool) -> Trace:
    reading = Reading(discover([path]), nodes=nodes)
    if not (found := reading.found):
        raise InputError("no model call, tool call or agent step was found", os.fspath(path))
    if len(chosen := [each for each in found if run in (None, id_of(each))]) == 1:
        return reading.trace(chosen[0])
    ids = ", ".join(repr(id_of(each)) for each in found[:5]) + ", …" * (len(found) > 5)
    fault = f"holds {len(chosen)} runs" if chosen else f"holds no run with the id {run!r}"
    raise InputError(f"{fault}; pick one by its id: {ids}", os.fspath(path))


def own_traces(source: Source) -> list[Trace] | None:
    """The traces of a file in footfall's own format, which may be compressed or hold several; else None."""
    if source.piped:
        return None
    try:
        with open_log(source.path, Audit()) as log:
            if not trajex.recognises(next(log.head(), None)):
                return None
            chunks = list(log.chunks())
    except InputError:
        return None  # the usual reading says what is wrong with it
    traces: list[Trace] = []
    for line, chunk in chunks:
        try:
            found = json.loads(chunk)
            traces += (Trace.from_dict(identified(each)) for each in (found if isinstance(found, list) else [found]))
        except InputError as error:
            raise InputError(error.reason, source.path, line) from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}", source.path, line) from None
    return traces


def trace_of(run: Run, *, content: bool = True) -> Trace:
    """Turned back into spans, the trace gives the same steps, with the same answers to a query.

    Without `content`, its steps say only what was called and whether that ran and worked, which is enough to count.
    """
    facts, spans = run.facts, [*run.steps, *run.others]
    steps = [_outline(index, span) for index, span in enumerate(run.steps)]
    if content:
        for step, span, parent in zip(steps, spans, _parents(spans, len(steps)), strict=False):
            _fill(step, span.whole(), parent)
    models = [span for span in run.steps if span.kind == LLM]
    billed = [span for span in spans if span.billed]
    metadata: dict[str, Any] = {
        "framework": facts.source or run.steps[0].service,
        "model": models[0].model if models else None,
        "agent_name": facts.agent,
        "task": facts.task,
        "trial": facts.trial,
    }
    if whole := [span for span in billed if span.kind != LLM]:  # usage that the log gives only for a group of calls
        if any(span.reports_usage for span in whole):
            metadata["usage"] = _known({"input_tokens": facts.input_tokens, "output_tokens": facts.output_tokens})
        if all(span.metered_cost is not None for span in billed if span.reports_usage or span.kind != LLM):
            metadata["cost_usd"] = sum(span.metered_cost or 0 for span in billed)
    return Trace(
        prompt=_prompt(spans, models),
        id=facts.run,
        steps=steps,
        final_output=_answer(payload.value_of(models[-1].whole(), "output")) if models else None,
        status=_STATUSES[UNKNOWN if facts.provisional and facts.end > time_ns() - IDLE_NS else facts.outcome],
        started_at=None if facts.untimed else _moment(facts.start),
        ended_at=None if facts.untimed else _moment(facts.end),
        metadata=_known(metadata),
    )


def _outline(index: int, span: Facts) -> Step:
    step = Step(index, _TYPES.get(span.kind, StepType.AGENT_ACTION), span.name, error="error" if span.error else None)
    if span.kind == TOOL and span.declined:
        step.metadata["declined"] = True
    return step


def _fill(step: Step, span: Facts, parent: int | None) -> None:
    request, response = step.input, step.output = payload.value_of(span, "input"), payload.value_of(span, "output")
    attributes = payload.restore(span).attributes
    keys = tuple(attributes)
    rest = {key: attributes[key] for key in _without_fields(keys)}
    rest.setdefault(COPY_OF, f"{span.trace_id}/{span.span_id}")
    metadata: dict[str, Any] = {"agent": span.agent, "attributes": rest, "parent": parent}
    if span.kind == LLM:
        catalog = catalogs.offered(attributes, layout_of(keys).catalog, request, incomplete=span.incomplete)
        counts = {name: getattr(span, name) for name in ("input_tokens", "output_tokens", "cache_read", "cache_write")}
        metadata |= {"model": span.model, "provider": span.provider, "cost_usd": span.metered_cost}
        metadata |= {"usage": _known(counts | {"total_tokens": span.tokens}) or None}
        metadata |= {"tools": catalog and catalog.definitions}
        if span.cache_read or span.cache_write:
            rest[INPUT_HOLDS_CACHE] = None if span.context is None else span.context == span.input_tokens
    elif span.kind == TOOL:
        metadata |= {"call_id": attributes.get(_CALL_ID), "turn": span.turn}
    else:
        metadata["kind"] = span.kind
    step.metadata |= _known(metadata)
    if span.error and response:
        step.error = response if isinstance(response, str) else codec.encode(response).decode()
    if not span.untimed:
        step.started_at = _moment(span.start)
        if not span.unfinished:
            step.ended_at, step.duration_ms = _moment(span.end), (span.end - span.start) / 1e6


@lru_cache(maxsize=256)
def _without_fields(keys: tuple[str, ...]) -> list[str]:
    """A step has fields for what the conventions define. The other attributes go along, for `attr.<key>`."""
    layout = layout_of(keys)
    taken = {*(key for some in astuple(layout) for key in some), SOURCE, UNTIMED, _CALL_ID}
    taken -= {*layout.conversation, *layout.dropped, *layout.unfinished, *layout.setup} - {*layout.model}
    prefixes = tuple(key for key in taken if key[-1] == ".")
    return [key for key in keys if key not in taken and not key.startswith(prefixes)]


def _parents(spans: list[Facts], steps: int) -> Iterator[int | None]:
    """For each span, the nearest step above it that is no model call. The first `steps` spans are the steps."""
    tree = Tree(spans)
    places = {id(span): at for at, span in enumerate(spans[:steps]) if span.kind != LLM}
    nearest = tree.nearest(lambda span: places.get(id(span)))
    return (nearest[parent] if parent >= 0 else None for parent in tree.parents)


def _prompt(spans: list[Facts], models: list[Facts]) -> str:
    """What the outermost span was asked, or else the user's last message before the first answer."""
    for span in sorted(spans, key=lambda span: span.start):
        if span.kind in (LLM, TOOL):
            break
        attributes = payload.restore(span.whole()).attributes
        asked = [attributes.get(key) for key in layout_of(tuple(attributes)).agent_input]
        if asked and isinstance(asked[0], str) and codec.parsed(asked[0]) is asked[0]:
            return asked[0]
    request = payload.value_of(models[0].whole(), "input") if models else None
    messages = request.get("messages") or request.get("contents") if isinstance(request, dict) else request
    if not isinstance(messages, list):
        return messages if isinstance(messages, str) else ""
    return prose([each for each in messages if isinstance(each, dict) and each.get("role") in ("user", "human")][-1:])


def _answer(response: Any) -> str | None:
    """What the last model call said, without its reasoning."""
    if isinstance(response, list) and response and isinstance(last := response[-1], dict) and last.get("parts"):
        response = [part for part in last["parts"] if not (isinstance(part, dict) and part.get("type") == "reasoning")]
    return prose(response) or None


def _moment(ns: int) -> datetime:
    return _EPOCH + timedelta(microseconds=ns // 1000)


def _known(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}
