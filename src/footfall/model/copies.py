"""Spans that have a run's id and are no part of it, because the run was recorded more than once.

They stay with the run, to be erased with it, and to count again if later spans bring them back.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from operator import attrgetter

from footfall.model.conventions import NODE
from footfall.model.facts import Facts
from footfall.model.span import TRACE_SOURCE

_SOURCE = attrgetter("source")


def set_aside(spans: list[Facts], steps_of: Callable[[list[Facts]], list[Facts]]) -> list[Facts]:
    """Of a run's spans, those that a trace has dropped, and those that repeat a log or a trace made from it."""
    if TRACE_SOURCE not in map(_SOURCE, spans):
        return []
    parts: dict[tuple[str, ...], list[Facts]] = {}
    for span in spans:
        if not span.grade:  # which is about the run, whichever recording counts
            parts.setdefault(_recording(span), []).append(span)
    recordings, dropped = [], []
    for _, part in sorted(parts.items()):
        if root := next((span for span in part if span.members), None):
            dropped += (own := dropped_by(root, part))
            gone = set(map(id, own))
            part = [span for span in part if id(span) not in gone]
        recordings.append(part)
    if len(recordings) < 2:
        return dropped
    return [*dropped, *_repeats(recordings, list(map(steps_of, recordings)))]


def dropped_by(root: Facts, spans: Iterable[Facts]) -> list[Facts]:
    """Sending a trace again replaces its root, but not a span whose step has gone or has moved."""
    listed, own = {root.span_id, *str(root.members).split()}, _recording(root)
    return [span for span in spans if span.span_id not in listed and not span.grade and _recording(span) == own]


def _recording(span: Facts) -> tuple[str, ...]:
    return (span.trace_id, span.service) if span.source == TRACE_SOURCE else ()


def _repeats(recordings: list[list[Facts]], steps: list[list[Facts]]) -> Iterator[Facts]:
    """The recording with the most steps counts, and of several such the first.

    Sharing a run id is not enough, as a judge's calls may be filed under the trace that it judged. A recording
    repeats another if its first step is among the other's, and only until the other's last step.
    """
    calls = [[step for step in own if step.kind != NODE] for own in steps]
    fullest = max(calls, key=len)
    marks, last = set(map(_mark, fullest)), max(map(_moment, fullest), default=0)
    for spans, own in zip(recordings, calls, strict=True):
        if own is not fullest and own and _mark(own[0]) in marks:
            later = {id(step) for step in own if _moment(step) > last}
            yield from (span for span in spans if id(span) not in later)


def _mark(step: Facts) -> tuple[object, ...]:
    return step.kind, step.name, _moment(step)


def _moment(step: Facts) -> int:
    """To the microsecond that a trace keeps."""
    return 0 if step.untimed else step.start // 1000
