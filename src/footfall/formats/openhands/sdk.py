"""The event stream of the OpenHands SDK, in which every event names its `kind`."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

import msgspec

from footfall.formats.builder import Thread
from footfall.formats.chat import Message, ToolCall
from footfall.formats.content import Block, Content, nanoseconds, text_of
from footfall.formats.openhands.run import Metrics, Run
from footfall.model import codec

_BOOKKEEPING = frozenset(
    ("CondensationRequest", "CondensationSummaryEvent", "PauseEvent", "InterruptEvent", "HookExecutionEvent")
) | {"TokenEvent", "StreamingDeltaEvent", "LLMCompletionLogEvent"}
_CANCELLED = ("Tool call cancelled", "Tool call interrupted")
_WORD_START = re.compile(r"(?<=.)(?=[A-Z])")


class _Stats(msgspec.Struct):
    usage_to_metrics: dict[str, Metrics] = {}
    service_to_metrics: dict[str, Metrics] = {}  # its earlier name


class _Agent(msgspec.Struct):
    llm: dict[str, Any] = {}


class State(msgspec.Struct):
    """`base_state.json`, which the server also sends as an event."""

    id: str | None = None
    agent: _Agent = msgspec.field(default_factory=_Agent)
    stats: _Stats = msgspec.field(default_factory=_Stats)


class _Event(msgspec.Struct, gc=False):
    kind: str
    id: str = ""
    source: str | None = None
    timestamp: str | None = None
    system_prompt: Block | None = None
    dynamic_context: Block | None = None
    tools: list[dict[str, Any]] = []
    llm_message: Message | None = None
    extended_content: list[Block] = []
    llm_response_id: str | None = None
    thought: Content = None
    reasoning_content: str | None = None
    action: dict[str, Any] | None = None
    tool_name: str = "unknown"
    tool_call_id: str = ""
    tool_call: ToolCall | None = None
    observation: dict[str, Any] = {}
    action_id: str | None = None
    error: str | None = None
    rejection_reason: str = ""
    rejection_source: str = "user"
    summary: str | None = None
    key: str | None = None
    value: Any = None


def is_event(record: Any) -> bool:
    if type(record) is not dict or not record.keys() >= {"kind", "id", "source", "timestamp"}:
        return False
    return str(record["kind"]).endswith(("Event", "Condensation", "CondensationRequest", "UserRejectObservation"))


class SdkRun(Run):
    def __init__(self, thread: Thread, note: Callable[[str], None]) -> None:
        super().__init__(thread, note)
        self._asking: str | None = None  # the response whose actions are being listed
        self._keys: dict[str, str] = {}  # of tool calls, by event id and by call id
        self._invalid: set[str] = set()

    def adopt(self, state: State) -> None:
        if type(model := state.agent.llm.get("model")) is str:
            self.thread.model = model
        self.thread.sample(state.agent.llm)
        self.metrics = [*state.stats.usage_to_metrics.values(), *state.stats.service_to_metrics.values()]

    def add(self, event: dict[str, Any], key: str) -> str | None:
        found = msgspec.convert(event, _Event)
        kind = found.kind
        if kind == "ConversationStateUpdateEvent":
            if found.key in ("full_state", "stats"):
                self.adopt(msgspec.convert(found.value if found.key == "full_state" else {"stats": found.value}, State))
            return None
        if kind in _BOOKKEEPING:
            return None
        self.advance(nanoseconds(found.timestamp))
        if kind == "ActionEvent":
            self._act(found, key)
            return None
        self._asking = None
        if kind == "SystemPromptEvent":
            self._instruct(found)
        elif kind == "MessageEvent" and found.llm_message:
            self._message(found, found.llm_message, key)
        elif kind in ("ObservationEvent", "AgentErrorEvent", "UserRejectObservation"):
            self._observe(found)
        elif kind == "Condensation":
            self.condense(found.summary)
        elif kind == "ConversationErrorEvent":
            self.thread.fail_turn()
        else:
            return kind
        return None

    def _instruct(self, event: _Event) -> None:
        self.thread.hear("system", text_of([*filter(None, (event.system_prompt, event.dynamic_context))]), self.at)
        definitions = [*map(_definition, event.tools)]
        if None not in definitions:
            self.thread.offer(definitions)

    def _message(self, event: _Event, message: Message, key: str) -> None:
        text = text_of(message.content)
        if event.source == "agent":
            reply = self.reply(key, event.llm_response_id)
            reply.say(message.reasoning_content, kind="reasoning")
            reply.say(text)
            return
        if event.extended_content:
            text += "\n" + text_of(event.extended_content)
        if event.source == "user":
            self.prompt(text, key)
        else:
            self.thread.hear("user", text, self.at)

    def _act(self, event: _Event, key: str) -> None:
        if event.llm_response_id and event.llm_response_id == self._asking:
            reply = self.replies[-1][1]
        else:
            reply = self.reply(key, event.llm_response_id)
        self._asking = event.llm_response_id
        reply.say(event.reasoning_content, kind="reasoning")
        reply.say(text_of(event.thought))
        asked = event.tool_call and (event.tool_call.function or event.tool_call)
        self.call(reply, key, event.tool_call_id or key, event.tool_name, asked.arguments if asked else event.action)
        self._keys[event.id] = self._keys[event.tool_call_id] = key
        if event.action is None:  # an unknown tool, or arguments that do not fit
            self._invalid.add(key)

    def _observe(self, event: _Event) -> None:
        key, result = self._keys.get(event.action_id or event.tool_call_id, ""), event.observation
        call = self.answer(key, event.error or event.rejection_reason or _text(result))
        if call is None:
            return
        if key in self._invalid or event.rejection_source == "hook":
            call.reject()
        elif event.kind == "UserRejectObservation" or (event.error or "").startswith(_CANCELLED):
            call.decline()
        else:
            metadata = result["metadata"] if type(result.get("metadata")) is dict else {}
            code = result.get("exit_code", metadata.get("exit_code"))
            failed = event.kind == "AgentErrorEvent" or any(map(result.get, ("is_error", "error", "timeout")))
            self.end_command(call, metadata, code, failed=failed)


def _text(result: dict[str, Any]) -> str:
    if type(error := result.get("error")) is str and error:
        return error
    for name in ("content", "output", "message"):
        if name in result:
            content: Content = msgspec.convert(result[name], Content)
            return text_of(content)
    return codec.encode(result).decode() if result.keys() - {"kind"} else ""


def _definition(tool: dict[str, Any]) -> dict[str, Any] | None:
    """Newer logs leave out a tool's name. It is taken as known only where the title and the class agree on it."""
    if "function" in tool or "name" in tool:
        return tool
    if type(served := tool.get("mcp_tool")) is dict and "name" in served:
        return served
    name = _WORD_START.sub("_", str(tool.get("kind")).removesuffix("Tool")).lower()
    return {"name": name, "description": tool.get("description")} if name == tool.get("title") else None
