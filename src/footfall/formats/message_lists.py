"""Plain OpenAI and Anthropic conversations: a list of messages, a request body, or one message on each line."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from hashlib import sha256
from itertools import chain
from typing import Any, NamedTuple

import msgspec

from footfall.formats.builder import Session, Thread
from footfall.formats.chat import Chat, Message
from footfall.formats.content import Content, text_of, verdict
from footfall.formats.entries import each_of, first_of
from footfall.formats.files import LogFile
from footfall.formats.naming import Unsettled
from footfall.model import codec
from footfall.model.span import Span

NAME = "messages"
_ITEMS = ("function_call", "function_call_output", "reasoning")
_HELD_BYTES = 32 << 20
_OPENING = 8  # a request may open with a compaction, or with references to earlier items
_RANDOM_ID = 20  # a provider's call ids are at least this long; `call_1` says nothing about which run it is


class _Request(msgspec.Struct):
    messages: list[msgspec.Raw] | None = None
    input: list[msgspec.Raw] | None = None
    model: str | None = None
    system: Content = None
    instructions: str | None = None
    tools: Any = None
    functions: Any = None
    temperature: Any = None
    top_p: Any = None
    top_k: Any = None
    seed: Any = None
    max_tokens: Any = None
    max_completion_tokens: Any = None
    max_output_tokens: Any = None
    # What data sets put beside the messages.
    task_id: str | int | None = None
    instance_id: str | int | None = None
    trial: int | None = None
    reward: Any = None
    resolved: Any = None


class _Shape(msgspec.Struct):
    messages: msgspec.Raw = msgspec.Raw()
    input: msgspec.Raw = msgspec.Raw()
    role: Any = None
    type: Any = None

    @property
    def is_message(self) -> bool:
        return bool(self.role or self.type) and not self.messages and bytes(memoryview(self.input)[:1]) != b"["


_decode_shape = msgspec.json.Decoder(_Shape | list[msgspec.Raw]).decode
_decode_request = msgspec.json.Decoder(_Request, strict=False).decode
_decode_message = msgspec.json.Decoder(Message).decode


def _is_message(value: Any) -> bool:
    if not isinstance(value, dict):
        return False
    if value.get("role") in ("system", "developer", "user", "assistant"):
        return "content" in value or "tool_calls" in value
    return value.get("type") in _ITEMS and ("call_id" in value or "summary" in value)


def recognises(record: Any) -> bool:
    first = first_of(record)
    if isinstance(first, dict) and isinstance(held := first.get("messages") or first.get("input"), list):
        return any(map(_is_message, held[:_OPENING]))
    return _is_message(first_of(first))


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    conversations = _Conversations(log)
    loose: list[Message] = []
    try:
        for part in chain.from_iterable(log.records(_decode)):
            if isinstance(part, Message):
                loose.append(part)
            else:
                conversations.add(part, list(each_of(log, part.messages or part.input, _decode_message)))
                yield from conversations.release(_HELD_BYTES)
    except Exception:  # what was read before a file broke off still counts
        yield from conversations.release(0)
        raise
    if loose:
        conversations.add(_Request(), loose)
    yield from conversations.release(0)


def _decode(data: bytes | msgspec.Raw) -> list[_Request | Message]:
    shape = _decode_shape(data)
    if isinstance(shape, _Shape):
        return [_decode_message(data) if shape.is_message else _decode_request(data)]
    if shape and isinstance(first := _decode_shape(shape[0]), _Shape) and first.is_message:
        return [_Request(shape)]
    return [part for entry in shape for part in _decode(entry)]


class _Conversation(msgspec.Struct, eq=False):
    """A conversation has no id, so it is named after its content."""

    first: str  # the digest of the first request that had it
    name: str = ""  # once it has been read


class _Latest(NamedTuple):
    """The longest request of a conversation so far."""

    request: _Request
    messages: list[Message]
    line: int
    size: int
    opening: str | None  # the digest up to a provider's first call id: no rerun begins like this
    digests: list[str]  # up to each message


class _Conversations:
    """A log of requests repeats the history each time, so a conversation is held back in case a later one goes on."""

    def __init__(self, log: LogFile) -> None:
        self._log = log
        self._names: set[str] = set()
        self._ends: dict[str, list[_Conversation]] = {}  # by the digest of all their messages so far
        self._held: OrderedDict[_Conversation, _Latest] = OrderedDict()
        self._size = 0

    def add(self, request: _Request, messages: list[Message]) -> None:
        if not messages:
            self._log.skip("a record without messages")
            return
        if all(message.role not in ("assistant", None) for message in messages):
            self._log.note("a conversation in which the model has not answered")
            return
        rolling = sha256(codec.encode((request.model, request.system, request.task_id, request.instance_id)))
        digests, opening, size = [], None, 0
        for message in messages:
            rolling.update(data := codec.encode(message))
            digests.append(rolling.hexdigest()[:12])
            size += len(data)
            if opening is None and _has_random_id(message):
                opening = digests[-1]
        earlier = next(filter(None, map(self._ends.get, reversed(digests[:-1]))), None)
        conversation = earlier.pop() if earlier else _Conversation(opening or digests[-1])
        self._ends.setdefault(digests[-1], []).append(conversation)
        self._size += size - (self._held[conversation].size if conversation in self._held else 0)
        self._held[conversation] = _Latest(request, messages, self._log.line, size, opening, digests)

    def release(self, keep_bytes: int) -> Iterator[Span]:
        """Read the conversations that began first. One that goes on after that is read again, under the same name."""
        while self._size > keep_bytes:
            conversation, latest = self._held.popitem(last=False)
            self._size -= latest.size
            *earlier, whole = latest.digests
            if not conversation.name:
                choices = (latest.opening, whole, f"{whole}-{len(self._names) + 1}")
                conversation.name = next(choice for choice in choices if choice and choice not in self._names)
                self._names.add(conversation.name)
            session = _session(conversation.name)
            is_renamed = conversation.first not in (latest.opening, whole)
            self._log.unsettled[session.trace_id] = Unsettled(
                renames=True,
                formerly=_session(conversation.first).trace_id if is_renamed else None,
                shorter=(_session(name).trace_id for name in earlier),
            )
            yield from _run(session, latest.request, latest.messages, partial(self._log.note, line=latest.line))


def _session(name: str) -> Session:
    return Session(NAME, f"chat-{name}")


def _has_random_id(message: Message) -> bool:
    parts = [*(message.tool_calls or ()), *(message.content if isinstance(message.content, list) else ())]
    return any(len(each or "") >= _RANDOM_ID for each in (message.call_id, *(part.id for part in parts)))


def _run(session: Session, request: _Request, messages: list[Message], note: Callable[[str], None]) -> Iterator[Span]:
    thread = Thread(session, agent=NAME, conversation=session.id)
    thread.model = request.model
    limit = request.max_tokens or request.max_completion_tokens or request.max_output_tokens
    thread.sample(msgspec.structs.asdict(request) | {"max_tokens": limit})
    thread.offer(codec.parsed(request.tools or request.functions))
    chat = Chat(thread, note=note)
    if system := text_of(request.system) or request.instructions:
        chat.hear("system", system)
    for message in messages:
        chat.add(message)
    task = request.instance_id if request.task_id is None else request.task_id
    reward = request.reward if type(request.reward) in (int, float) else None
    outcome = verdict(request.resolved if type(request.resolved) is bool else reward)
    session.conclude(outcome, task=None if task is None else str(task), trial=request.trial, reward=reward)
    yield from session.finish()
