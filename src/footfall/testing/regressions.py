"""Verdicts on how a run differs from an earlier one: regression, improvement, or just a change."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from footfall.errors import UsageError
from footfall.testing.listing import gaps_of, shown
from footfall.testing.results import CannotTell
from footfall.trace import Trace

if TYPE_CHECKING:
    from footfall.analysis.diff import Diff
    from footfall.history import History

Severity = Literal["regression", "improvement", "change"]

_SLOWER, _FASTER = 1.25, 0.75
_JITTER_MS = 20  # a run of a scripted model takes a few milliseconds, and never the same few


@dataclass
class DiffFinding:
    severity: Severity
    check: str
    title: str
    detail: str = ""
    before: Any = None
    after: Any = None


@dataclass
class TraceDiff:
    before_id: str
    after_id: str
    before_prompt: str
    after_prompt: str
    findings: list[DiffFinding]
    _traces: tuple[Trace, Trace] = field(repr=False, compare=False)

    @property
    def regressions(self) -> list[DiffFinding]:
        return [finding for finding in self.findings if finding.severity == "regression"]

    @property
    def improvements(self) -> list[DiffFinding]:
        return [finding for finding in self.findings if finding.severity == "improvement"]

    @property
    def changes(self) -> list[DiffFinding]:
        return [finding for finding in self.findings if finding.severity == "change"]

    @property
    def has_regressions(self) -> bool:
        return bool(self.regressions)

    @cached_property
    def alignment(self) -> Diff:
        """The two runs step by step, as from `History.diff`, with `first_divergence`."""
        from footfall.loading import load

        before, after = (load(spans=trace.to_spans()) for trace in self._traces)
        return before.diff(self.before_id, self.after_id, other=after, deadline_ms=None)

    def summary(self) -> str:
        counts = {"regression": self.regressions, "improvement": self.improvements, "change": self.changes}
        return ", ".join(f"{len(found)} {noun}(s)" for noun, found in counts.items() if found) or "no regression"


def diff_traces(before: Trace, after: Trace) -> TraceDiff:
    """Judge `after` against `before` by its tools, errors, steps, duration and status.

    >>> assert not diff_traces(Trace.from_json("golden.json"), trace).has_regressions
    """
    if not (isinstance(before, Trace) and isinstance(after, Trace)):
        raise UsageError("diff_traces compares two Traces; Trace.from_json reads one from a file")
    findings = [*_tools(before, after), *_totals(before, after), *_status(before, after), *_gaps(before, after)]
    if not after.steps and not any(finding.severity == "regression" for finding in findings):
        raise CannotTell("the later trace has no steps, so nothing shows what the agent did")
    return TraceDiff(str(before.id), str(after.id), before.prompt, after.prompt, findings, (before, after))


def trace_in(history: History, run: str, tenant: str | None) -> Trace:
    """Only its outline, which is all that the verdicts read."""
    from footfall.analysis.tapes import only
    from footfall.model.assembly import Run
    from footfall.trace.runs import trace_of

    with history.view() as view:
        part = only(view, run, tenant).parts[0]
        (facts,) = part.segment.runs.records(row := part.current.nonzero()[0])
        spans = list(part.segment.spans_of(row))
        return trace_of(Run(facts, spans[: facts.steps], spans[facts.steps :], ()), content=False)


def _counted(check: str, what: str, old: int, new: int) -> Iterator[DiffFinding]:
    if new > old:
        yield DiffFinding("regression", f"{check}_increased", f"More {what}: {old:,} -> {new:,}", "", old, new)
    elif new < old:
        yield DiffFinding("improvement", f"{check}_decreased", f"Fewer {what}: {old:,} -> {new:,}", "", old, new)


def _tools(before: Trace, after: Trace) -> Iterator[DiffFinding]:
    old, new = before.tool_call_counts(), after.tool_call_counts()  # in the order of their first calls
    for tool in new:
        if tool not in old:
            yield DiffFinding("regression", "new_tool_appeared", f"{shown(tool)} appeared", "", None, tool)
    for tool in old:
        if tool in new:
            yield from _counted("tool_call_count", f"calls of {shown(tool)}", old[tool], new[tool])
        else:
            yield DiffFinding("regression", "tool_disappeared", f"{shown(tool)} disappeared", "", tool, None)
    if old.keys() == new.keys() and list(old) != list(new):
        late, early = next(pair for pair in zip(old, new, strict=True) if pair[0] != pair[1])
        title = f"Order changed: {shown(early)} now comes before {shown(late)}"
        yield DiffFinding("regression", "ordering_reversal", title, "", list(old), list(new))


def _totals(before: Trace, after: Trace) -> Iterator[DiffFinding]:
    yield from _counted("error_count", "errors", len(before.error_steps()), len(after.error_steps()))
    yield from _counted("step_count", "steps", len(before.steps), len(after.steps))
    old, new = before.total_duration_ms(), after.total_duration_ms()
    if old and new is not None and abs(new - old) >= _JITTER_MS:
        times, values = f"{old:,.0f} ms -> {new:,.0f} ms ({new / old - 1:+.0%})", (round(old), round(new))
        if new > _SLOWER * old:
            yield DiffFinding("regression", "duration_increased", f"Slower: {times}", "", *values)
        elif new < _FASTER * old:
            yield DiffFinding("improvement", "duration_decreased", f"Faster: {times}", "", *values)


def _gaps(before: Trace, after: Trace) -> Iterator[DiffFinding]:
    for which, trace in (("earlier", before), ("later", after)):
        if gaps := gaps_of(trace):
            yield DiffFinding("change", "trace_incomplete", f"The {which} trace may lack steps: {gaps}")


def _status(before: Trace, after: Trace) -> Iterator[DiffFinding]:
    old, new = before.status, after.status
    if old != new:
        severity: Severity = "regression" if new in ("error", "interrupted") else "change"
        yield DiffFinding(severity, "status_changed", f"Status: {shown(old)} -> {shown(new)}", "", old, new)
