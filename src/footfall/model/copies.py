"""A run that is there twice: as the spans of its log, and as those of a trace that was made from the log."""

from __future__ import annotations

from collections.abc import Sequence
from operator import attrgetter

from footfall.model.conventions import NODE
from footfall.model.facts import Facts
from footfall.model.span import TRACE_SOURCE

_SOURCE = attrgetter("source")


def recordings(spans: list[Facts]) -> list[list[Facts]]:
    """A run's spans apart: all that came from no trace, and then each trace's. Nothing if there is only one such part.

    A grade is in none of them, since it is about the run.
    """
    if TRACE_SOURCE not in map(_SOURCE, spans):
        return []
    parts: dict[tuple[str, ...], list[Facts]] = {}
    for span in spans:
        if not span.grade:
            parts.setdefault((span.trace_id, span.service) if span.source == TRACE_SOURCE else (), []).append(span)
    return [parts[key] for key in sorted(parts)] if len(parts) > 1 else []


def repeats(recorded: Sequence[list[Facts]]) -> list[int]:
    """Given each recording's steps, those that only repeat the one with the most, of which the first counts.

    Sharing a run id is not enough, as a judge's calls may be filed under the trace that it judged. A recording
    repeats another if its first step is among the other's, to the microsecond that a trace keeps.
    """
    marks = [[_mark(step) for step in steps if step.kind != NODE] for steps in recorded]
    fullest = max(marks, key=len)
    return [at for at, own in enumerate(marks) if own is not fullest and own and own[0] in fullest]


def _mark(step: Facts) -> tuple[object, ...]:
    return step.kind, step.name, None if step.untimed else step.start // 1000
