"""The parts of an Inspect log that footfall reads. Messages stay undecoded, as each model call repeats them all."""

from __future__ import annotations

from typing import Any

import msgspec
from msgspec import Raw


class Evaluation(msgspec.Struct):
    task: str = "task"
    model: str = ""
    eval_id: str | None = None
    run_id: str = ""
    task_id: str = ""
    packages: dict[str, str] = {}


class Content(msgspec.Struct, gc=False):
    type: str = "text"
    text: str | None = None
    reasoning: str | None = None
    summary: str | None = None
    redacted: bool = False


class Fault(msgspec.Struct, gc=False):
    message: str = ""
    type: str = ""


class ToolCall(msgspec.Struct, gc=False):
    id: str = ""
    function: str = "unknown"
    arguments: Any = None


class Message(msgspec.Struct, gc=False):
    role: str = "assistant"
    content: str | list[Content] = ""
    tool_calls: list[ToolCall] | None = None
    tool_call_id: str | list[str] | None = None
    error: Fault | None = None
    tool_error: str | None = None  # in the oldest logs


class Usage(msgspec.Struct, gc=False):
    input_tokens: int | None = None
    output_tokens: int | None = None
    total_tokens: int | None = None
    input_tokens_cache_read: int | None = None
    input_tokens_cache_write: int | None = None
    reasoning_tokens: int | None = None
    total_cost: float | None = None


class Choice(msgspec.Struct, gc=False):
    message: Message


class Output(msgspec.Struct, gc=False):
    model: str | None = None
    choices: list[Choice] = []
    usage: Usage | None = None
    error: str | None = None


class Head(msgspec.Struct, gc=False):
    """Enough of any event to tell whether it matters."""

    event: str


class Event(Head, gc=False):
    timestamp: str | None = None
    completed: str | None = None
    span_id: str | None = None
    pending: bool | None = None


class ModelEvent(Event, gc=False):
    model: str = ""
    input: list[Raw] = []
    input_refs: list[tuple[int, int]] | None = None
    tools: Raw = Raw()
    config: dict[str, Any] = {}
    output: Output | None = None
    error: str | None = None
    cache: str | None = None


class ToolEvent(Event, gc=False):
    id: str = ""
    function: str = "unknown"
    arguments: Any = None
    result: Any = None
    error: Fault | None = None
    failed: bool | None = None
    events: list[Raw] = []


class ScopeEvent(Event, gc=False):
    """The start of a span or, in older logs, a step's start or end, or a whole subtask."""

    id: str = ""
    parent_id: str | None = None
    type: str | None = None
    name: str = ""
    action: str | None = None
    events: list[Raw] = []


class Score(msgspec.Struct, gc=False):
    value: Any = None


class Pool(msgspec.Struct, gc=False):
    messages: list[Raw] = []


class Transcript(msgspec.Struct, gc=False):
    events: list[Raw] = []
    content: dict[str, str] = {}


class Sample(msgspec.Struct, gc=False):
    id: int | str
    epoch: int = 1
    uuid: str | None = None
    started_at: str | None = None
    messages: list[Raw] = []
    events: list[Raw] = []
    events_data: Pool | None = None
    attachments: dict[str, str] = {}
    transcript: Transcript | None = None  # where the first logs with events kept those and the attachments
    scores: dict[str, Score] | None = None
    score: Score | None = None
    output: Output | None = None
    error: Fault | None = None


class Record(msgspec.Struct):
    """A whole log, an archive's header, or (with neither field) one of its samples."""

    eval: Evaluation | None = None
    samples: list[Raw] | None = None
