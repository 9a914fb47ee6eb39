"""A trace in memory as spans, by way of the reader that reads trace files."""

from __future__ import annotations

import json
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec

from footfall.formats.trajex import records
from footfall.formats.trajex.reader import Reader
from footfall.model import codec
from footfall.model.span import Span
from footfall.trace.document import duration_of
from footfall.trace.values import plain

if TYPE_CHECKING:
    from footfall.trace.trace import Trace

_Records = tuple[records.Trace, list[records.Step]]


class Spans(NamedTuple):
    run: str
    spans: list[Span]
    places: dict[str, int]  # by span id, the place in the trace of the step that began it


def spans_of(trace: records.Trace, steps: list[records.Step]) -> Spans:
    reader = Reader(trace, steps)
    spans = list(reader.spans())
    reader.session.threads.clear()  # they refer back to the session, and collecting that cycle is a tenth of a scan
    return Spans(reader.session.id, spans, reader.places)


def imported_id(data: dict[str, Any]) -> str | None:
    """The id that the reader gives a file's object. None if it would refuse that."""
    try:
        data = codec.decode(json.dumps(data))
        steps = msgspec.convert(data.get("steps"), list[records.Step], strict=False)
        return Reader(msgspec.convert(data, records.Trace), steps).session.id
    except ValueError:
        return None


def records_of(trace: Trace) -> _Records:
    """The trace as the reader takes it."""
    pair = _records(trace)
    try:
        codec.encode(pair)
    except UnicodeEncodeError:  # half a surrogate pair, which no text column can hold
        pair = msgspec.convert(codec.decode(json.dumps(msgspec.to_builtins(pair))), _Records)
    return pair


def _records(trace: Trace) -> _Records:
    steps = []
    catalog: Any = None
    for step in trace.steps:
        metadata = step.metadata or {}
        # Every model call repeats the catalog, and the reader keeps the last one until it is given another.
        if (tools := metadata.get("tools")) is not None and step.step_type == "llm_call":
            if tools is catalog or tools == catalog:
                metadata = {**metadata, "tools": records.AS_BEFORE}
            catalog = tools
        reasoning = step.reasoning
        steps.append(
            records.Step(
                str(step.step_type),
                step.index,
                step.name and str(plain(step.name)),
                plain(step.input),
                plain(step.output),
                plain(step.error),
                reasoning and str(plain(reasoning)),
                _time(step.started_at),
                _time(step.ended_at),
                duration_of(step),
                plain(metadata) if metadata else None,
            )
        )
    head = records.Trace(
        id=str(trace.id),
        prompt=plain(trace.prompt),
        final_output=plain(trace.final_output),
        status=plain(trace.status),
        started_at=_time(trace.started_at),
        ended_at=_time(trace.ended_at),
        metadata=plain(trace.metadata),
    )
    return head, steps


def _time(moment: Any) -> str | None:
    if type(moment) is datetime and moment.tzinfo is UTC:  # as emitters give it; this takes a fifth of the time
        return str(msgspec.to_builtins(moment))
    return moment.isoformat() if isinstance(moment, datetime) else moment if isinstance(moment, str) else None
