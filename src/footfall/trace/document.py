"""Traces to and from the JSON of a trace file. What footfall does not know is kept and written back."""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from datetime import datetime
from math import isfinite
from typing import TYPE_CHECKING, Any

from footfall.errors import InputError
from footfall.trace.step import Step, StepType
from footfall.trace.values import plain

if TYPE_CHECKING:
    from footfall.trace.trace import Trace

Fields = dict[str, tuple[type, ...]]

_NONE, _ANY = type(None), (object,)
_TIME = (str, datetime, _NONE)
# Each field's types, in the order in which the fields are written.
_TRACE_FIELDS: Fields = {
    "trajex_version": (str, int, float),
    "id": (str, int, _NONE),
    "prompt": _ANY,
    "final_output": _ANY,
    "status": (str, _NONE),
    "started_at": _TIME,
    "ended_at": _TIME,
    "metadata": (dict, _NONE),
    "steps": (list, tuple),
}
_STEP_FIELDS: Fields = {
    "index": (int,),
    "step_type": (str,),
    "name": (str, _NONE),
    "input": _ANY,
    "output": _ANY,
    "error": _ANY,
    "reasoning": (str, _NONE),
    "started_at": _TIME,
    "ended_at": _TIME,
    "duration_ms": (float, int, _NONE),
    "metadata": (dict, _NONE),
}
_NOUNS = {str: "text", int: "a whole number", float: "a number", dict: "an object", list: "a list"}
_TYPES = {kind.value: kind for kind in StepType}


def _time(given: Any) -> datetime | None:
    try:
        return given if isinstance(given, datetime) else datetime.fromisoformat(given)
    except ValueError:
        return None


# Reading these loses their spelling (Z, nanoseconds, a numeric id), so `extra` keeps it for as long as it is true.
_CONVERTED: dict[str, Callable[[Any], Any]] = {"started_at": _time, "ended_at": _time, "id": str, "trajex_version": str}


def read_trace(data: Any) -> dict[str, Any]:
    """The arguments of `Trace` for a trace file's object. Raises InputError, which names the field at fault."""
    own = _read(data, _TRACE_FIELDS, None)
    # Beside keys that we do not know, absent steps are most likely under a wrong one.
    if "steps" not in own and ("prompt" not in data or data.keys() - _TRACE_FIELDS.keys()):
        raise _missing("steps", data, None)
    own["steps"] = [_read_step(step, number) for number, step in enumerate(own.get("steps", ()))]
    return {"prompt": "", **own}


def identified(data: Any) -> Any:
    """A file's object with an id. If it has none, that under which importing the file stores it, so it is one run."""
    if not isinstance(data, dict) or data.get("id") not in (None, ""):
        return data
    from footfall.trace.spans import imported_id

    return data | {"id": imported_id(data)}


def _read_step(data: Any, number: int) -> Step:
    own = _read(data, _STEP_FIELDS, number)
    if "step_type" not in own:
        raise _missing("step_type", data, number)
    kind = own["step_type"] = _TYPES.get(own["step_type"]) or StepType(own["step_type"])
    if "name" not in own:
        if kind is StepType.TOOL_CALL:
            raise _missing("name", data, number)
        own["name"] = ""
    own.setdefault("index", number)
    return Step(**own)


def _read(data: Any, known: Fields, number: int | None) -> dict[str, Any]:
    if type(data) is not dict and not isinstance(data, Mapping):
        raise InputError(f"{_place(number)} must be an object, not {_shown(data)}")
    extra: dict[str, Any] = {}
    own: dict[str, Any] = {"extra": extra}
    for name, value in data.items():
        if (types := known.get(name)) is None:
            extra[name] = value
        elif not isinstance(value, types):
            raise InputError(f"`{name}` of {_place(number)} must be {_NOUNS[types[0]]}, not {_shown(value)}")
        elif value is not None:
            own[name] = _CONVERTED[name](value) if name in _CONVERTED else value
            if own[name] is not value:
                extra[name] = value
    return own


def _place(number: int | None) -> str:
    return "the trace" if number is None else f"step {number}"


def _shown(value: Any) -> str:
    return json.dumps(plain(value))[:40]


def _missing(name: str, data: Mapping[str, Any], number: int | None) -> InputError:
    keys = ", ".join(_shown(key) for key in list(data)[:12]) or "(none)"
    return InputError(f"{_place(number)} has no `{name}`; its keys are {keys}")


def write_trace(trace: Trace) -> dict[str, Any]:
    own = {name: plain(getattr(trace, name)) for name in _TRACE_FIELDS if name != "steps"}
    return _with_extra(own | {"steps": [_write_step(step) for step in trace.steps]}, trace)


def _write_step(step: Step) -> dict[str, Any]:
    own = {name: plain(getattr(step, name)) for name in _STEP_FIELDS}
    # Whatever a program put in these two, the file has to load again.
    own["duration_ms"] = duration_of(step)
    if not isinstance(own["reasoning"], str | None):
        own["reasoning"] = json.dumps(own["reasoning"])
    return _with_extra(own, step)


def duration_of(step: Step) -> float | None:
    duration = step.duration_ms
    return duration if isinstance(duration, int) or (isinstance(duration, float) and isfinite(duration)) else None


def _with_extra(own: dict[str, Any], source: Trace | Step) -> dict[str, Any]:
    for name, value in source.extra.items():
        if name not in own or (name in _CONVERTED and _CONVERTED[name](value) == getattr(source, name)):
            own[name] = plain(value)
    return own
