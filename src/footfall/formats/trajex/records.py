"""A trace file's objects, as far as spans need them."""

from __future__ import annotations

from typing import Any, NamedTuple

import msgspec

from footfall.formats.content import nanoseconds
from footfall.model.conventions import count
from footfall.model.span import COPY_OF

AS_BEFORE = "as before"  # in place of `tools`: those of the last model call that listed any
_ID_KEYS = ("tool_call_id", "call_id", "tool_use_id", "id")
_NOTHING: dict[str, Any] = {}


class Step(msgspec.Struct, gc=False):
    step_type: str
    index: int | None = None
    name: str | None = None
    input: Any = None
    output: Any = None
    error: Any = None
    reasoning: str | None = None
    started_at: str | None = None
    ended_at: str | None = None
    duration_ms: float | None = None
    metadata: dict[str, Any] | None = None

    @property
    def about(self) -> dict[str, Any]:
        return self.metadata or _NOTHING

    @property
    def call_id(self) -> str | None:
        if self.metadata:
            for key in _ID_KEYS:
                if found := self.metadata.get(key):
                    return str(found)
        return None

    @property
    def failed(self) -> bool:
        return (self.error is not None and self.error is not False) or self.step_type == "error"

    @property
    def is_answered(self) -> bool:
        return self.output is not None or self.failed

    @property
    def is_copy(self) -> bool:
        """Whether the step was made from a span. Such a step says all there is to say, so nothing is guessed."""
        return self.metadata is not None and type(self.metadata.get("attributes")) is dict

    @property
    def origin(self) -> str | None:
        """The span that it was made from."""
        return name_in(self.about["attributes"], COPY_OF) if self.is_copy else None

    def ended(self, at: int | None) -> int | None:
        """When it ended, given when it began."""
        if at is None:
            return None
        if self.duration_ms is not None and 0 <= self.duration_ms < 1e11:
            return at + round(self.duration_ms * 1e6)
        return nanoseconds(self.ended_at) or at


class Trace(msgspec.Struct, kw_only=True):
    id: str | int | None = None
    prompt: Any = None
    final_output: Any = None
    status: str | None = "success"
    started_at: str | None = None
    ended_at: str | None = None
    metadata: dict[str, Any] | None = None


class File(Trace, kw_only=True):
    steps: list[msgspec.Raw]


class Usage(NamedTuple):
    input: int | None
    output: int | None
    cache_read: int | None
    cache_write: int | None
    stated_total: int | None

    @property
    def total(self) -> int:
        return (self.input or 0) + (self.output or 0) if self.stated_total is None else self.stated_total


_USAGE_KEYS = {
    "input_tokens": 0,
    "prompt_tokens": 0,
    "output_tokens": 1,
    "completion_tokens": 1,
    "cache_read": 2,
    "cache_write": 3,
    "total_tokens": 4,
}


def usage_of(metadata: dict[str, Any] | None) -> Usage | None:
    """The token counts in a step's or a trace's metadata; None if it has none."""
    if not metadata or type(usage := metadata.get("usage")) is not dict:
        return None
    counts: list[int | None] = [None] * len(Usage._fields)
    for key in usage:
        if (place := _USAGE_KEYS.get(key)) is not None and counts[place] is None:
            counts[place] = count(usage, (key,))
    return None if counts.count(None) == len(counts) else Usage(*counts)


def name_in(metadata: dict[str, Any], key: str) -> str | None:
    return value if type(value := metadata.get(key)) is str and value else None
