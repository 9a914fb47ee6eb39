"""One conversation of a sample: its model calls, and the tool calls that they ask for."""

from __future__ import annotations

from typing import Any

import msgspec

from footfall.formats.builder import Thread
from footfall.formats.content import nanoseconds
from footfall.formats.inspect_ai.records import Content, Fault, Message, ModelEvent, ToolCall, ToolEvent, Usage
from footfall.formats.steps import COST, Call, Reply, stretch
from footfall.model import codec
from footfall.model.span import INPUT_HOLDS_CACHE, STATUS_DESCRIPTION, UNFINISHED, Span

_ATTACHMENT = ("attachment://", "tc://")
_decode_message = msgspec.json.Decoder(Message).decode

Asked = dict[str, tuple["Talk", Reply, ToolCall]]  # by call id, the calls that a model wants and that have not run


class Talk:
    def __init__(self, thread: Thread, attachments: dict[str, str], asked: Asked) -> None:
        self.thread, self._attachments, self._asked = thread, attachments, asked
        self._told: list[msgspec.Raw] = []  # the latest model call's input
        self._tools, self._catalog = msgspec.Raw(), ""  # as the log has them, and with their attachments

    def model_call(self, event: ModelEvent, told: list[msgspec.Raw]) -> Reply:
        at, thread, output = nanoseconds(event.timestamp), self.thread, event.output
        self.hear(told)
        provider, _, thread.model = event.model.partition("/") if "/" in event.model else ("", "", event.model)
        thread.request = {"gen_ai.provider.name": provider} if provider else {}
        thread.sample(event.config)
        if event.tools != self._tools:
            self._tools = event.tools
            self._catalog = codec.encode(self._resolved(codec.decode(bytes(event.tools or b"null")))).decode()
        if self._catalog.startswith("["):
            thread.request["gen_ai.tool.definitions"] = self._catalog
        reply = thread.reply(self._key(), at)
        span = reply.span
        stretch(span, nanoseconds(event.completed))
        if fault := event.error or (output and output.error):
            span.status, span.attributes[STATUS_DESCRIPTION] = "error", fault
        elif event.pending:
            span.status, span.attributes[UNFINISHED] = "", True
        if output and output.model:
            span.attributes["gen_ai.response.model"] = output.model.removeprefix(provider + "/")
        if output and output.usage:
            _meter(reply, output.usage, is_replayed=event.cache == "read")
        if output and output.choices:
            self._answer(reply, output.choices[0].message)
        return reply

    def hear(self, told: list[msgspec.Raw]) -> None:
        """Take in a conversation so far, of which only the end is new unless it was rewritten."""
        known = len(self._told)
        goes_on = told[:known] == self._told
        new = [_decode_message(raw) for raw in told[known if goes_on else 0 :]]
        if not goes_on:
            self.thread.compact()
        elif known and new and new[0].role == "assistant":
            del new[0]  # the previous call's answer
        self._told = told
        for message in new:
            text = self._text(message.content)
            if message.role != "tool":
                self.thread.hear(message.role, text, None)
                continue
            call_id, fault = str(message.tool_call_id), message.error
            fault = Fault(message.tool_error) if message.tool_error else fault
            if call_id in self._asked:  # an agent from outside Inspect runs its tools itself, and leaves no event
                talk, reply, wanted = self._asked.pop(call_id)
                _end(talk._call(reply, wanted, None), text, fault, None)
            self.thread.answer("", call_id, text or (self._resolved(fault.message) if fault else ""), None)

    def tool_call(self, event: ToolEvent) -> Span:
        talk, reply, _ = self._asked.pop(event.id, (self, None, None))
        call = talk._call(reply, ToolCall(event.id, event.function, event.arguments), nanoseconds(event.timestamp))
        if not event.pending:
            fault = event.error or (Fault("") if event.failed else None)
            if fault:
                fault.message = self._resolved(fault.message)
            _end(call, self._result(event.result), fault, nanoseconds(event.completed))
        return call.span

    def _key(self) -> str:
        """Steps are keyed by their position, because call ids repeat and older events have none."""
        return str(len(self.thread.session.made))

    def _answer(self, reply: Reply, message: Message) -> None:
        for part in [Content(text=message.content)] if isinstance(message.content, str) else message.content:
            if part.type == "reasoning":
                reply.say(self._resolved(part.summary if part.redacted else part.reasoning), kind="reasoning")
            else:
                reply.say(self._text([part]))
        for wanted in message.tool_calls or ():
            arguments = self._resolved(wanted.arguments)
            reply.parts.append({"type": "tool_call", "id": wanted.id, "name": wanted.function, "arguments": arguments})
            self._asked[wanted.id] = self, reply, wanted

    def _call(self, reply: Reply | None, wanted: ToolCall, at: int | None) -> Call:
        key, arguments = self._key(), self._resolved(wanted.arguments)
        if wanted.function == "bash_session" and isinstance(arguments, dict):
            arguments = {"command" if name == "input" else name: value for name, value in arguments.items()}
        self.thread.call(None, key, wanted.id or key, wanted.function, arguments, at)
        call = self.thread.session.calls[key]
        if reply:  # its parts name the call already, as they do those that never ran
            call.span.parent_span_id = reply.span.span_id
        return call

    def _resolved(self, value: Any) -> Any:
        if type(value) is str:
            return self._attachments.get(value.partition("://")[2], value) if value.startswith(_ATTACHMENT) else value
        if type(value) is dict:
            return {key: self._resolved(inner) for key, inner in value.items()}
        return list(map(self._resolved, value)) if type(value) is list else value

    def _text(self, content: str | list[Content]) -> str:
        if isinstance(content, str):
            return str(self._resolved(content))
        return "\n".join([f"[{part.type}]" if part.text is None else self._resolved(part.text) for part in content])

    def _result(self, result: Any) -> str:
        if isinstance(result, dict | list):
            return self._text(msgspec.convert(result if isinstance(result, list) else [result], list[Content]))
        return self._text("" if result is None else str(result))


def _end(call: Call, text: str, fault: Fault | None, at: int | None) -> None:
    call.write(text, at)
    if fault is None:
        call.end()
        return
    call.write(fault.message, at)
    if fault.type in ("approval", "cancelled"):
        call.decline()
    elif fault.type == "parsing":
        call.reject()
    else:
        call.span.attributes["error.type"] = fault.type or "unknown"
        call.end(failed=True)


def _meter(reply: Reply, usage: Usage, *, is_replayed: bool) -> None:
    read, written = usage.input_tokens_cache_read, usage.input_tokens_cache_write
    reply.meter(input=usage.input_tokens, output=usage.output_tokens, cache_read=read, cache_write=written)
    attributes, sent = reply.span.attributes, usage.input_tokens or 0
    if cached := (read or 0) + (written or 0):
        # Inspect used to pass on each provider's way of counting, and now never includes them. The total tells which.
        beyond = (usage.total_tokens or 0) - sent - (usage.output_tokens or 0)
        attributes[INPUT_HOLDS_CACHE] = cached <= sent and beyond in (0, usage.reasoning_tokens) and beyond != cached
    if is_replayed or usage.total_cost is not None:
        attributes[COST] = 0 if is_replayed else usage.total_cost  # an answer from Inspect's cache is free
