"""One event by its id: the events that it is linked to, and its evidence."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from footfall.analysis.alone import alone
from footfall.analysis.events.describing import as_event, described
from footfall.analysis.events.ids import EventId, content_key, span_key
from footfall.analysis.events.results import EventDetail, EventEvidence, EventLogEntry
from footfall.analysis.events.rules import Rule, layers_of
from footfall.analysis.events.sheets import OTHERS, REVISIONS, STEPS, Sheet
from footfall.analysis.view import View
from footfall.deadline import Deadline
from footfall.errors import NotFoundError
from footfall.formats.native import encode_batch
from footfall.model import payload
from footfall.model.codec import decode
from footfall.model.facts import Facts
from footfall.model.segment import Segment
from footfall.model.table import Table

_GONE = "this version of the event is gone, or never was here: it may have been erased or have expired"


class _Version(NamedTuple):
    span: Facts
    table: int
    row: int


def _runs_of(view: View, trace_id: str, tenant: str | None) -> Iterator[Segment]:
    for part in view.parts:
        runs = part.segment.directory.named("trace", trace_id, tenant)
        yield from (alone(part.segment, run) for run in runs[part.of_tenant(tenant)[runs]].tolist())


def _named(table: Table[Facts], tenant: str, wanted: EventId) -> Iterator[tuple[int, Facts]]:
    """The rows whose ids fit the event's."""
    if table.size and len(rows := (table.series("trace_id") == wanted.trace_id).arg_true().to_numpy()):
        bare = (Facts(tenant, "", span_id, None, "", "", "", 0, 0) for span_id in table.series("span_id").gather(rows))
        rows = rows[[span_key(span) == wanted.span for span in bare]].astype(np.int64)
        yield from zip(rows.tolist(), table.records(rows), strict=True)


def _versions(run: Segment, wanted: EventId) -> list[_Version]:
    """Every version of the event's span, oldest first."""
    tables, tenant = {REVISIONS: run.revisions, STEPS: run.steps, OTHERS: run.others}, run.runs.texts("tenant")[0]
    spans = [_Version(span, table, row) for table, held in tables.items() for row, span in _named(held, tenant, wanted)]
    for span_id in {each.span.span_id for each in spans}:  # two ids may share a key
        versions = [each for each in spans if each.span.span_id == span_id]
        if len(versions) >= wanted.version and content_key(versions[wanted.version - 1].span) == wanted.content:
            return versions
    return []


class _Found(NamedTuple):
    span: Facts
    event: EventLogEntry
    linked: list[EventLogEntry]
    versions: list[EventLogEntry]


def _find(view: View, rules: tuple[Rule, ...], event_id: str, tenant: str | None, deadline: Deadline) -> _Found:
    wanted, layers = EventId.parse(event_id), layers_of(rules)
    for run in _runs_of(view, wanted.trace_id, tenant):
        deadline.check()
        if versions := _versions(run, wanted):
            break
    else:
        raise NotFoundError(_GONE)
    events: list[dict[int, EventLogEntry]] = []
    for table in dict.fromkeys(each.table for each in versions):
        rows = np.array([each.row for each in versions if each.table == table])
        events += described(Sheet(view, run, table, deadline), layers, rows)
    number = next((at for at, layer in enumerate(layers) if layer[:2] == wanted[:2]), -1)
    own = events[wanted.version - 1]
    if number not in own:
        raise NotFoundError(f"the span is here, but no rule gives it a `{wanted.type}` `{wanted.operation}` event")
    linked = [event for other, event in own.items() if other != number]
    return _Found(
        versions[wanted.version - 1].span, own[number], linked, [each[number] for each in events if number in each]
    )


def detail(view: View, rules: tuple[Rule, ...], event_id: str, tenant: str | None, deadline: Deadline) -> EventDetail:
    found = _find(view, rules, event_id, tenant, deadline)
    return EventDetail(as_event(found.event), list(map(as_event, found.linked)), found.versions)


def evidence(
    view: View, rules: tuple[Rule, ...], event_id: str, tenant: str | None, deadline: Deadline
) -> EventEvidence:
    span, event, _, _ = _find(view, rules, event_id, tenant, deadline)
    (sent,) = decode(encode_batch([payload.restore(span)]))
    return EventEvidence(as_event(event), payload.value_of(span, "input"), payload.value_of(span, "output"), sent)
