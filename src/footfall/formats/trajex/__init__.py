"""Trace files: footfall's own, and Trajex's, whose format they share. docs/trace-format.md describes it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from footfall.formats.entries import documents, each_of, first_of
from footfall.formats.files import LogFile
from footfall.formats.naming import Unsettled
from footfall.formats.trajex import records
from footfall.formats.trajex.reader import Reader
from footfall.model.span import Span

_decode_trace = msgspec.json.Decoder(records.File).decode
_decode_step = msgspec.json.Decoder(records.Step, strict=False).decode


def recognises(record: Any) -> bool:
    trace = first_of(record)
    if not isinstance(trace, dict):
        return False
    step = first_of(trace.get("steps"))
    fits = step == [] or (isinstance(step, dict) and "step_type" in step)
    return "trajex_version" in trace or ("prompt" in trace and fits)


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    for trace in documents(log, _decode_trace):
        reader = Reader(trace, list(each_of(log, trace.steps, _decode_step)), log)
        if not trace.id:
            log.unsettled[reader.session.trace_id] = Unsettled(renames=True)
        yield from reader.spans()
