"""From message lists in OpenAI's (Chat Completions, Responses) or Anthropic's form to builder calls.

>>> from footfall.formats.builder import Session
>>> session = Session("my-agent", "run-1")
>>> chat = Chat(Thread(session, agent="my-agent", conversation=session.id), note=print)
>>> for message in msgspec.convert([{"role": "assistant", "content": "Hello"}], list[Message]):
...     reply = chat.add(message)
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable
from typing import Any

import msgspec

from footfall.formats.builder import ORPHAN_RESULT, Thread
from footfall.formats.content import Block, Content, text_of
from footfall.formats.steps import Call, Reply
from footfall.model import codec

Settle = Callable[[Call, str, bool | None], None]  # given a call, its result and the log's error flag, ends the call

_ROLES = {"user": "user", "human": "user", "system": "system", "developer": "system"}
_CALL_BLOCKS = ("tool_use", "server_tool_use", "mcp_tool_use")
# The provider runs these itself, so no output item follows.
_HOSTED = ("web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "mcp_call")
_BOOKKEEPING = ("item_reference", "compaction", "mcp_list_tools", "mcp_approval_request", "mcp_approval_response")
_FAILURE = re.compile(
    r"(?:Error|ERROR):|Error executing tool |An error occurred while running the tool"
    r"""|\{\s*["'](?:error["']:\s*(?:[Tt]rue|"[^"]|'[^']|\{\s*["'])"""
    r"""|status["']:\s*["']error["']|success["']:\s*[Ff]alse)"""
)


class Function(msgspec.Struct, gc=False):
    name: str | None = None
    arguments: Any = None
    input: Any = None  # a custom tool's free text


class ToolCall(Function, gc=False):
    """OpenAI nests the name and the arguments; many logs do not."""

    id: str | None = None
    function: Function | None = None
    custom: Function | None = None


class Message(Function, gc=False):
    """A message, or an item of the Responses API. Subclass it for the fields that a log adds."""

    role: str | None = None
    type: str | None = None
    content: Content = None
    reasoning_content: str | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None
    function_call: Function | None = None
    tool_call_id: str | None = None
    is_error: bool | None = None
    status: Any = None
    id: Any = None
    call_id: str | None = None
    summary: Content = None
    action: Any = None
    operation: Any = None
    output: Content = None
    error: Any = None


def reads_as_failure(text: str) -> bool:
    """For a log without an error flag: whether a result opens as frameworks and tools report a failure."""
    return _FAILURE.match(text) is not None


def settle(call: Call, text: str, flagged: bool | None) -> None:
    call.end(failed=reads_as_failure(text) if flagged is None else flagged)


class Chat:
    """One conversation, a message at a time. Steps are keyed by their position, because logs reuse call ids."""

    def __init__(self, thread: Thread, *, note: Callable[[str], None], settle: Settle = settle, key: str = "") -> None:
        """`note` is told what is wrong with the log. Each chat of a session needs a `key` of its own."""
        self.thread = thread
        self.latest: Reply | None = None
        self._note, self._settle, self._prefix = note, settle, key
        self._count = 0
        self._waiting: dict[str, deque[str]] = {}  # the keys of unanswered calls, by call id or else by tool name
        self._fresh: set[str] = set()  # the ids that the latest model call has used
        self._open = False  # whether the next Responses item belongs to the latest model call

    def add(self, message: Message, at: int | None = None, *, since: int | None = None) -> Reply | None:
        """Returns the model call that the message is (part of), for the reader to add usage to."""
        role, kind = message.role, message.type or ""
        if role == "assistant":
            return self._assistant(message, at, since)
        if role in ("tool", "function"):
            flagged = True if message.status == "error" else message.is_error
            self.result(message.tool_call_id or message.name, text_of(message.content), at, flagged=flagged)
        elif role in _ROLES:
            self._user(_ROLES[role], message.content, at)
        elif kind.endswith("_output"):
            flagged = True if message.status == "failed" else None
            self.result(message.call_id or message.id, text_of(message.output), at, flagged=flagged)
        elif kind == "reasoning" or kind.endswith("_call"):
            return self._item(message, kind, at, since)
        elif kind not in _BOOKKEEPING:
            self._note(f"a message of the unknown kind {role or kind!r}")
        return None

    def hear(self, role: str, text: str, at: int | None = None) -> None:
        self.thread.hear(role, text, at)
        self._open = False

    def reply(self, at: int | None = None, *, since: int | None = None) -> Reply:
        """Begin a model call."""
        self._fresh.clear()
        self.latest = self.thread.reply(self._key(), at, since=since)
        return self.latest

    def call(self, reply: Reply, call_id: str | None, name: str | None, arguments: Any, at: int | None = None) -> Call:
        """Add a tool call. Arguments may be JSON text. Without an id, its result is found by the tool's name."""
        key, name = self._key(), name or "unknown"
        handle = call_id or name
        if handle not in self._fresh:  # an id that is used again no longer means the earlier, unanswered call
            self._fresh.add(handle)
            self._waiting[handle] = deque()
        self._waiting[handle].append(key)
        self.thread.call(reply, key, call_id or key, name, codec.parsed(arguments), at)
        return self.thread.session.calls[key]

    def result(self, handle: str | None, text: str, at: int | None = None, *, flagged: bool | None = None) -> None:
        """End the call with this id or, where calls have none, this name. With neither, the first that is waiting."""
        self._open = False
        calls = self.thread.session.calls
        if handle is None and (waiting := [each for each in self._fresh if self._waiting[each]]):
            handle = min(waiting, key=lambda each: calls[self._waiting[each][0]].span.start_time_ns)
        keys = self._waiting.get(handle := str(handle or ""))  # a message's own id may be of any type
        if call := self.thread.answer(keys.popleft() if keys else "", handle, text, at):
            call.write(text, at)
            self._settle(call, text, flagged)
        else:
            self._note(ORPHAN_RESULT)

    def _key(self) -> str:
        self._count += 1
        return f"{self._prefix}#{self._count}"

    def _user(self, role: str, content: Content, at: int | None) -> None:
        if isinstance(content, list):
            for block in content:
                if block.type == "tool_result":
                    self.result(block.tool_use_id, text_of(block.content), at, flagged=bool(block.is_error))
            content = [block for block in content if block.type != "tool_result"]
        if content:
            self.hear(role, text_of(content), at)

    def _assistant(self, message: Message, at: int | None, since: int | None) -> Reply:
        content = message.content
        is_item = message.type == "message" and isinstance(content, list) and any(map(_is_item_part, content))
        reply = self.latest if self._open and self.latest and not message.tool_calls else self.reply(at, since=since)
        reply.say(message.reasoning_content, kind="reasoning")
        if isinstance(content, list):
            for block in content:
                self._block(reply, block, at)
        else:
            reply.say(text_of(content))
        reply.say(message.refusal)
        for asked in message.tool_calls or ():
            function = asked.function or asked.custom or asked
            self.call(reply, asked.id, function.name, _arguments(function), at)
        if message.function_call:
            self.call(reply, None, message.function_call.name, message.function_call.arguments, at)
        self._open = is_item
        return reply

    def _block(self, reply: Reply, block: Block, at: int | None) -> None:
        if block.type in _CALL_BLOCKS:
            self.call(reply, block.id, block.name, block.input, at)
        elif block.type.endswith("_tool_result"):  # of a tool that the provider runs in the middle of its answer
            failed = isinstance(block.content, dict) and str(block.content.get("type")).endswith("_error")
            self.result(block.tool_use_id, text_of(block.content), at, flagged=failed or bool(block.is_error))
        elif block.thinking is not None:
            reply.say(block.thinking, kind="reasoning")
        else:
            reply.say(text_of([block]))

    def _item(self, item: Message, kind: str, at: int | None, since: int | None) -> Reply:
        """The Responses API gives one answer as several items in a row."""
        reply = self.latest if self._open and self.latest else self.reply(at, since=since)
        if kind == "reasoning":
            reply.say(text_of(item.summary) or text_of(item.content), kind="reasoning")
        else:
            name, call_id = item.name or kind.removesuffix("_call"), item.call_id or item.id
            self.call(reply, call_id, name, _arguments(item) or item.action or item.operation or {}, at)
            if kind in _HOSTED and (item.status in ("completed", "failed") or item.output or item.error):
                text = text_of(item.output) or str(item.error or "")
                self.result(call_id or name, text, at, flagged=item.status == "failed" or bool(item.error))
        self._open = True
        return reply


def _is_item_part(block: Block) -> bool:
    return block.type in ("output_text", "refusal")


def _arguments(function: Function) -> Any:
    return function.input if function.arguments is None else function.arguments
