"""A run in a few facts, for `footfall info`."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from typing import Any

from footfall.errors import InputError
from footfall.formats import discover
from footfall.model import codec
from footfall.model.secrets import mask
from footfall.trace import Trace
from footfall.trace.files import StrPath
from footfall.trace.runs import Reading, id_of
from footfall.trace.values import plain


def overviews(paths: Sequence[StrPath], run: str | None) -> list[Any]:
    """Of the runs in some files, or only of the one with this id, as JSON values with credentials masked."""
    reading = Reading(discover(paths))
    if not (chosen := [each for each in reading.found if run in (None, id_of(each))]):
        raise InputError("no run was found" if run is None else f"no run has the id {run!r}", os.fspath(paths[0]))
    return [_facts(reading.trace(each, content=False)) for each in chosen]


def _facts(trace: Trace) -> Any:
    facts = {
        "id": trace.id,
        "prompt": trace.prompt,
        "status": trace.status,
        "steps": len(trace.steps),
        "tool_calls": trace.total_tool_calls(),
        "tools": trace.unique_tools_called(),
        "errors": len(trace.error_steps()),
        "duration_ms": trace.total_duration_ms(),
        "framework": trace.metadata.get("framework"),
        "model": trace.metadata.get("model"),
    }
    return mask(codec.decode(json.dumps(plain(facts))))  # the round trip replaces halves of surrogate pairs
