"""What LangChain's message objects say about steps."""

from __future__ import annotations

from collections.abc import Sequence
from importlib import import_module
from itertools import takewhile
from typing import Any

from footfall.emitters.entry import Entry, usage
from footfall.emitters.recorder import Recorder
from footfall.formats.chat import reads_as_failure

_CACHE = ("cache_read", "cache_creation")
_STRUCTURED = "Returning structured response:"
_BY_A_PERSON = "hitl_interrupt_decision"  # a person refused the call, or answered in the tool's place
_REJECTED = "User rejected the tool call"


def kind_of(message: Any) -> str:
    """`ai`, `human`, `system` or `tool`, for a streamed message too; empty for what is no message."""
    kind = getattr(message, "type", None)
    return kind.lower().removesuffix("messagechunk") if isinstance(kind, str) and hasattr(message, "content") else ""


def text_of(message: Any) -> str:
    return message.content if isinstance(message.content, str) else str(message.text)


def as_messages(held: Sequence[Any]) -> list[Any]:
    """A state may hold them as dicts, text or pairs, which a checkpoint gives back as lists."""
    if set(map(type, held)).isdisjoint((dict, tuple, list, str)):
        return list(held)
    return list(import_module("langchain_core.messages").convert_to_messages(held))


def messages_in(value: Any) -> list[Any]:
    """The messages in what a tool, a node or a graph returned: a state, a `Command`, a list, or one message."""
    if kind_of(value):
        return [value]
    if isinstance(value, list | tuple):
        return [message for item in value for message in ([item] if kind_of(item) else _in_state(item))]
    return _in_state(value)


def _in_state(value: Any) -> list[Any]:
    state = value if isinstance(value, dict) else getattr(value, "update", None)
    held = state.values() if isinstance(state, dict) else [getattr(value, "messages", None)]
    return [item for each in held for item in (each if isinstance(each, list) else [each]) if kind_of(item)]


def newest(messages: Sequence[Any]) -> list[Any]:
    """Those after the model's last message. Earlier results are settled, and their ids may have been used again."""
    return list(takewhile(lambda message: kind_of(message) != "ai", reversed(messages)))[::-1]


def joined(messages: Sequence[Any], kind: str) -> str:
    return "\n\n".join(text_of(message) for message in messages if kind_of(message) == kind)


def answer(recorder: Recorder, model: Entry, message: Any, *, with_calls: bool = True) -> None:
    """End a model call with its message, and add the calls that it asks for."""
    counts = getattr(message, "usage_metadata", None) or {}
    cached = counts.get("input_token_details") or {}
    about = getattr(message, "response_metadata", None) or {}
    blocks = getattr(message, "content_blocks", ())
    model.answer(
        text_of(message),
        reasoning="\n".join(block.get("reasoning", "") for block in blocks if block["type"] == "reasoning"),
        model=about.get("model_name") or about.get("model"),
        provider=about.get("model_provider"),
        usage=usage(*map(counts.get, ("input_tokens", "output_tokens")), *map(cached.get, _CACHE)),
    )
    for block in blocks:  # tools that the provider ran
        if block["type"] == "server_tool_call":
            recorder.ask(model, block.get("id"), block["name"], block.get("args"))
        elif block["type"] == "server_tool_result" and (call := recorder.find(model.parent, block["tool_call_id"])):
            failed = block.get("status") == "error"
            call.end(block.get("output"), error=(block.get("output") or "failed") if failed else None)
    if with_calls:
        for asked in getattr(message, "tool_calls", ()):
            recorder.ask(model, asked.get("id"), asked["name"], asked.get("args"))
        for asked in getattr(message, "invalid_tool_calls", ()):
            call = recorder.ask(model, asked.get("id"), asked.get("name") or "unknown", asked.get("args"))
            call.end(error=asked.get("error") or "the arguments are not valid JSON")


def settle(recorder: Recorder, call: Entry, result: Any) -> None:
    """End a call with its `ToolMessage`, or with the bare value that its tool returned."""
    is_message = kind_of(result) == "tool"
    content = result.content if is_message else result
    text = content if isinstance(content, str) else ""
    source = getattr(result, "additional_kwargs", {}).get("lc_source") if is_message else None
    if not call.running and text.startswith(_STRUCTURED):
        recorder.drop(call)
    elif not call.running and (source == _BY_A_PERSON or text.startswith(_REJECTED)):
        call.decline(content)
    elif (is_message and getattr(result, "status", None) == "error") or reads_as_failure(text):
        call.end(error=content)
    else:
        call.end(content)


def settle_all(recorder: Recorder, parent: Entry | None, messages: Sequence[Any]) -> None:
    """End the calls whose tools made no report: unknown or refused ones, and those that a node ran by hand."""
    for message in messages:
        if kind_of(message) == "tool":
            call = recorder.find(parent, message.tool_call_id, getattr(message, "name", None))
            if call and not call.running:
                settle(recorder, call, message)


def outcome_of(state: Any) -> Any:
    """A run's final output."""
    if isinstance(state, dict):
        for key in ("structured_response", "output"):
            if state.get(key) is not None:
                return state[key]
    return text_of(messages[-1]) if (messages := messages_in(state)) else state
