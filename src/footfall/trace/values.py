"""Whatever a tool returned, as a value that JSON can hold."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from datetime import date, time
from enum import Enum
from math import isfinite
from typing import Any

NESTING = 200  # well inside Python's limit on recursion
_SCALARS = frozenset((str, bool, type(None)))
_MOST_BITS = 14_000  # Python refuses to print a longer integer


def plain(value: Any, above: tuple[int, ...] = ()) -> Any:
    """Any Python value as a copy that JSON can hold. What has no such form becomes its text."""
    kind = type(value)
    if kind in _SCALARS:
        return value
    if kind is int:
        return value if value.bit_length() < _MOST_BITS else hex(value)
    if kind is float:
        return value if isfinite(value) else json.dumps(value)
    if id(value) in above:
        return "<circular>"
    if len(above) >= NESTING:
        return "<nested too deeply>"
    above += (id(value),)
    try:
        if kind is dict or isinstance(value, Mapping):
            return _plain_object(value, above)
        if isinstance(value, list | tuple):
            return [plain(item, above) for item in value]
        return plain(_simpler(value), above)
    except Exception:  # the value's own code failed, and the trace still has to be saved
        return f"<{kind.__name__}>"


def _plain_object(value: Mapping[Any, Any], above: tuple[int, ...]) -> dict[str, Any]:
    entries: dict[str, Any] = {}
    for key, item in value.items():
        if type(name := key) is not str:
            name = name if type(name := plain(key, above)) is str else json.dumps(name)
            while name in entries or (name != key and name in value):  # 1 and "1" are two keys
                name += "_"
        is_plain = (kind := type(item)) in _SCALARS or (kind is int and item.bit_length() < _MOST_BITS)
        entries[name] = item if is_plain else plain(item, above)
    return entries


def _simpler(value: Any) -> Any:
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, date | time):
        return value.isoformat()
    if isinstance(value, bytes | bytearray):
        return value.decode(errors="backslashreplace")
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    kind = type(value)
    for method in ("model_dump", "tolist"):  # Pydantic's models; NumPy's arrays and scalars
        if hasattr(kind, method):
            return getattr(value, method)()
    if is_dataclass(kind):
        return {each.name: getattr(value, each.name) for each in fields(kind) if each.repr}
    if hasattr(kind, "__struct_fields__"):
        return {name: getattr(value, name) for name in kind.__struct_fields__}
    if isinstance(value, int | float):
        return int(value) if isinstance(value, int) else float(value)
    return str.__str__(str(value))  # str() may hand back a subclass
