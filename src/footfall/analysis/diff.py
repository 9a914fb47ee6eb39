"""Two runs side by side: which steps correspond, and where the runs first part."""

from __future__ import annotations

from typing import Any, Literal

import msgspec
import numpy as np

from footfall.analysis.diff_alignment import Item, align
from footfall.analysis.diff_text import CONTEXT, changed_parameters, shared_length
from footfall.analysis.excerpts import excerpt
from footfall.analysis.runs import summary_of_only
from footfall.analysis.view import View
from footfall.deadline import Deadline
from footfall.model import payload, setup
from footfall.model.codec import canonical
from footfall.model.conventions import LLM, REQUESTED, TOOL
from footfall.model.facts import Facts, fingerprint, key_of
from footfall.model.secrets import mask
from footfall.model.tools import ToolRules

Why = Literal["input", "decision", "config", "structure"]

_IDS = frozenset(("id", "tool_call_id", "tool_use_id", "call_id", "toolCallId", "toolUseId"))
_TOOL_DATA = frozenset(("arguments", "args", "input", "response", "result"))
_DEEPEST = 8
_MASKED = 4096  # characters on each side of a difference: enough for a private key


class Totals(msgspec.Struct, kw_only=True):
    """None where it is not known."""

    steps: int
    cost_usd: float | None
    cost_partial: bool
    tokens: int | None
    duration_ns: int | None
    errors: int  # steps that failed


class Side(Totals, kw_only=True):
    run: str
    outcome: str
    truncated: bool = False  # for clients of other engines: a run is always compared whole here


class Aligned(msgspec.Struct, omit_defaults=True):
    """`a` and `b` are indices into the two tapes."""

    op: Literal["same", "changed", "insert", "delete"]
    a: int | None
    b: int | None
    fingerprint_a: str | None
    fingerprint_b: str | None
    signature: str  # `kind:name`; a's, where the models differ
    why: Why | None = None
    excerpt_a: str | None = None  # the part that differs; for a step without a partner, what it did
    excerpt_b: str | None = None
    error_a: bool = False
    error_b: bool = False


class Divergence(msgspec.Struct):
    """The run that lacks the step gives the index of its next one."""

    a: int
    b: int
    kind: Why
    explanation: str


class Diff(msgspec.Struct):
    a: Side
    b: Side
    aligned: list[Aligned]
    first_divergence: Divergence | None
    delta: Totals  # b less a
    pairs_unrecorded: int  # pairs that count as the same only because neither input nor output was recorded
    approximate: bool  # the runs were too long to align at once, so a better pairing may exist
    truncated: bool = False


def _read(view: View) -> tuple[Side, list[Facts]]:
    segment = view.parts[0].segment
    run = summary_of_only(view)
    spans = list(segment.spans_of(np.zeros(1, np.int64)))
    steps, billed = spans[: run.steps], [span for span in spans if span.billed and span.reports_usage]
    tokens = [span.tokens or (span.input_tokens or 0) + (span.output_tokens or 0) for span in billed]
    totals = {name: getattr(run, name) for name in ("run", "outcome", "steps", "cost_usd", "cost_partial")}
    errors = sum(step.error for step in steps)
    return Side(**totals, tokens=sum(tokens) if tokens else None, duration_ns=run.duration_ns, errors=errors), steps


def _item(step: Facts) -> Item:
    signature, response = step.signature, payload.value_of(step, "output")
    output = None if response is None else key_of(canonical(response))
    return Item(LLM if step.kind == LLM else signature, signature, step.digest, output)


def _without_ids(value: Any, depth: int = 0) -> Any:
    """A provider makes up new ids for every message and tool call, so no two conversations would ever be equal."""
    if type(value) is list and depth < _DEEPEST:
        return [_without_ids(each, depth + 1) for each in value]
    if type(value) is dict and depth < _DEEPEST:
        kept = ((key, inner) for key, inner in value.items() if key not in _IDS)
        return {key: inner if key in _TOOL_DATA else _without_ids(inner, depth + 1) for key, inner in kept}
    return value


def _content(step: Facts, column: str) -> str | None:
    value = payload.value_of(step, column)
    if value is None or type(value) is str:
        return value
    return canonical(_without_ids(value) if step.kind == LLM else value).decode()


def _contents(a: Facts, b: Facts, column: str, masks: bool) -> list[str] | None:
    """Both sides of the first stretch that differs, if any does."""
    old, new = _content(a, column), _content(b, column)
    if old == new:
        return None
    if masks:  # before the cut, which could leave too little of a credential to recognise
        at = shared_length(old or "", new or "")
        old, new = (text and mask(text[max(at - _MASKED, 0) : at + _MASKED]) for text in (old, new))
    if old is None or new is None:
        return ["(not recorded)" if text is None else setup.cut(text) for text in (old, new)]
    begin = max(shared_length(old, new) - CONTEXT, 0)
    return ["…" * (begin > 0) + setup.cut(text[begin:]) for text in (old, new)]


def _settings(a: Facts, b: Facts) -> list[str] | None:
    if a.setup == b.setup:
        return None
    asked = (
        setup.parameters(attributes) | {"model": attributes.get(REQUESTED + "model")}
        for attributes in (payload.restore(step).attributes for step in (a, b))
    )
    changed = changed_parameters(*asked)
    sides = ([(each.key, getattr(each, side)) for each in changed] for side in ("before", "after"))
    return [", ".join(f"{key}={value or '(unset)'}" for key, value in side) for side in sides] if changed else None


def _difference(a: Facts, b: Facts, items: tuple[Item, Item], masks: bool) -> tuple[Why, list[str]] | None:
    if a.name != b.name:
        return "config", [a.name, b.name]
    if items[0].input != items[1].input and (found := _contents(a, b, "input", masks)):
        return "input", found
    if a.kind == LLM and (found := _settings(a, b)):
        return "config", found
    if items[0].output != items[1].output and (found := _contents(a, b, "output", masks)):
        return "decision", found
    return None


def _gist(step: Facts, rules: ToolRules, masks: bool) -> str | None:
    if step.kind == TOOL and step.input:  # that is what will be shown, so the rest need not be read or masked
        step = msgspec.structs.replace(step, output=None, output_form=payload.ABSENT, edit=False)
    found = excerpt(step, rules, masks=masks)
    return found.command or setup.cut(", ".join(found.files)) or found.input or found.output


def _explanation(row: Aligned) -> str:
    if row.op != "changed":
        run, index = ("a", row.a) if row.b is None else ("b", row.b)
        return f"only run {run} has {row.signature} here, as its step {index}"
    if row.why == "config":
        return f"the model call was set up differently: {row.excerpt_a} in run a, {row.excerpt_b} in run b"
    if row.why == "input":
        return f"{row.signature} was given different input"
    given = "was given the same input, and " * (row.fingerprint_a != row.signature)
    return f"{row.signature} {given}answered differently"


def _first_divergence(aligned: list[Aligned]) -> Divergence | None:
    # Every row before it is a pair, so its place is the next index of both runs.
    rows = (Divergence(at, at, row.why, _explanation(row)) for at, row in enumerate(aligned) if row.why)
    return next(rows, None)


def _delta(a: Side, b: Side) -> Totals:
    def less(name: str) -> Any:
        old, new = getattr(a, name), getattr(b, name)
        return None if old is None or new is None else round(new - old, 10)

    names = ("steps", "cost_usd", "tokens", "duration_ns", "errors")
    return Totals(**{name: less(name) for name in names}, cost_partial=a.cost_partial or b.cost_partial)


def diff(first: View, second: View, deadline: Deadline, *, masks: bool = False) -> Diff:
    """Each view holds one run alone."""
    (side_a, steps_a), (side_b, steps_b) = _read(first), _read(second)
    items_a, items_b = list(map(_item, steps_a)), list(map(_item, steps_b))
    pairs, approximate = align(items_a, items_b, deadline)
    aligned, unrecorded, rules = [], 0, first.parts[0].segment.rules
    for i, j in pairs:
        deadline.check()
        a, b = None if i is None else steps_a[i], None if j is None else steps_b[j]
        prints = [fingerprint(step.signature, step.digest) if step else None for step in (a, b)]
        row = Aligned("same", i, j, prints[0], prints[1], (a or steps_b[j or 0]).signature)
        row.error_a, row.error_b = bool(a and a.error), bool(b and b.error)
        if i is None or j is None:
            row.op, row.why = "insert" if i is None else "delete", "structure"
            row.excerpt_a, row.excerpt_b = (_gist(step, rules, masks) if step else None for step in (a, b))
        elif found := _difference(steps_a[i], steps_b[j], (items_a[i], items_b[j]), masks):
            row.op, (row.why, (row.excerpt_a, row.excerpt_b)) = "changed", found
        else:
            unrecorded += items_a[i].input is None and items_a[i].output is None
        aligned.append(row)
    return Diff(side_a, side_b, aligned, _first_divergence(aligned), _delta(side_a, side_b), unrecorded, approximate)
