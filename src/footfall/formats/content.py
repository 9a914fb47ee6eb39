"""The values that most logs share: timestamps and blocks of message content."""

from __future__ import annotations

from datetime import UTC, datetime
from typing import Any

import msgspec

from footfall.model import codec

_LAST_SECOND = 2**63 // 10**9 - 1  # later times do not fit in a span


class Block(msgspec.Struct, gc=False):
    """One piece of a message, in Anthropic's or OpenAI's form. Image data has no field, so it is never decoded."""

    type: str = ""
    text: str | None = None
    thinking: str | None = None
    id: str | None = None
    name: str | None = None
    input: Any = None
    tool_use_id: str | None = None
    content: str | list[Block] | dict[str, Any] | None = None
    is_error: bool | None = None


Content = str | list[Block] | dict[str, Any] | None


def text_of(content: Content) -> str:
    """Content as plain text. What is not text leaves a mark, such as `[image]`."""
    if isinstance(content, str):
        return content
    if isinstance(content, dict):
        return codec.encode(content).decode()
    return "\n".join(
        [f"[{block.type.removeprefix('input_')}]" if block.text is None else block.text for block in content or ()]
    )


def spelled(value: Any) -> str:
    """Text as it is, nothing as no text, and any other value as JSON."""
    return "" if value is None else value if isinstance(value, str) else codec.encode(value).decode()


def value_at(value: Any, *keys: str) -> Any:
    """What lies below these keys in free-form JSON; None if the way there is broken."""
    for key in keys:
        value = value.get(key) if type(value) is dict else None
    return value


def object_at(value: Any, *keys: str) -> dict[str, Any]:
    return found if type(found := value_at(value, *keys)) is dict else {}


def verdict(reward: float | None) -> str | None:
    """A benchmark's reward as an outcome: only the full one is a success."""
    return None if reward is None or reward != reward else "success" if reward >= 1 - 1e-6 else "failure"


def nanoseconds(timestamp: str | None) -> int | None:
    """An ISO 8601 time (UTC if it names no zone) in Unix nanoseconds; None if it is absent or no such time."""
    if not timestamp:
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return from_seconds((moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp())


def from_seconds(seconds: float | None) -> int | None:
    """Unix seconds in nanoseconds; None if they are absent or no such time."""
    return round(seconds * 1e6) * 1000 if seconds is not None and 0 <= seconds < _LAST_SECOND else None
