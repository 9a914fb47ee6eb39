"""mini-swe-agent trajectories. A command is a tool call, or else a block in the answer's text."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from footfall.formats import chat, litellm
from footfall.formats.builder import Session, Thread
from footfall.formats.content import from_seconds, text_of
from footfall.formats.entries import each_of
from footfall.formats.files import LogFile
from footfall.formats.naming import Unsettled, run_id, task_named_by
from footfall.formats.steps import Call, Reply
from footfall.model.span import FOLDER, Span

NAME = "mini-swe-agent"
# A block that is never closed matches too, so that the search stays linear.
_BLOCK = re.compile(r"```bash[^\S\n]*+\n(.*?)(\n```|\Z)|<bash_code>(.*?)(</bash_code>|\Z)", re.DOTALL)
_RETURN_CODE = re.compile(r"\A<returncode>(-?\d{1,9})<|'returncode': (-?\d{1,9})}\s*\Z")
_DECLINED = ("Command not executed.", "Commands not executed.", "Interrupted by user")


class _Response(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    created: float | None = None
    usage: litellm.Usage | None = None


class _Action(msgspec.Struct, gc=False):
    command: Any = None


class _Extra(msgspec.Struct, gc=False):
    actions: list[_Action] | None = None
    response: _Response | str | None = None
    cost: float | None = None
    timestamp: float | None = None
    returncode: int | None = None
    exception_info: str | None = None
    interrupt_type: str | None = None
    model_response: str | None = None
    exit_status: str | None = None


class _Message(chat.Message, gc=False):
    extra: _Extra = msgspec.field(default_factory=_Extra)
    timestamp: float | None = None  # version 1
    # An answer of the Responses API is kept whole, in place of a message.
    object: str | None = None
    output: str | list[chat.Message] | None = None  # type: ignore[assignment]
    model: str | None = None
    created_at: float | None = None
    usage: litellm.Usage | None = None

    @property
    def at(self) -> int | None:
        return from_seconds(self.extra.timestamp or self.timestamp)

    @property
    def response(self) -> _Response:
        if isinstance(self.extra.response, _Response):
            return self.extra.response
        return _Response(self.id, self.model, self.created_at, self.usage)


class _Model(msgspec.Struct):
    model_name: str | None = None
    model_kwargs: dict[str, Any] | None = None


class _Environment(msgspec.Struct):
    cwd: str | None = None


class _Config(msgspec.Struct):
    environment: _Environment = msgspec.field(default_factory=_Environment)
    model: _Model = msgspec.field(default_factory=_Model)


class _Stats(msgspec.Struct):
    instance_cost: float | None = None


class _Info(msgspec.Struct):
    mini_version: str | None = None
    model_stats: _Stats = msgspec.field(default_factory=_Stats)
    config: _Config = msgspec.field(default_factory=_Config)


class _Document(msgspec.Struct):
    info: _Info
    messages: list[msgspec.Raw]
    instance_id: str | int | None = None


_decode = msgspec.json.Decoder(_Document, strict=False).decode
_decode_message = msgspec.json.Decoder(_Message, strict=False).decode


def recognises(record: Any) -> bool:
    if type(record) is not dict or type(record.get("messages")) is not list or type(record.get("info")) is not dict:
        return False
    return str(record.get("trajectory_format")).startswith(NAME) or "model_stats" in record["info"]


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    for document in log.records(_decode):
        messages = list(each_of(log, document.messages, _decode_message))
        info, model = document.info, document.info.config.model
        task = task_named_by(log.path) if document.instance_id is None else str(document.instance_id)
        # The file is rewritten after every step, so the mark comes from as early in it as will do.
        mark = next((each.at or each.response.id for each in messages if each.at or each.response.id), None)
        session = Session(NAME, run_id(NAME, task, mark or [text_of(each.content) for each in messages]))
        log.unsettled[session.trace_id] = Unsettled(renames=mark is None)
        session.describe(version=info.mini_version, folder=None)
        if info.config.environment.cwd:  # every command starts there, in a shell of its own
            session.attributes[FOLDER] = info.config.environment.cwd
        thread = Thread(session, agent=NAME, conversation=session.id)
        thread.model = model.model_name
        thread.sample(model.model_kwargs or {})
        run = _Run(thread, log, next((_start_of(each) for each in messages if each.at), None))
        for message in messages:
            run.add(message)
        if not run.replies:
            log.note("a run without steps")
            continue
        litellm.reconcile(session, run.replies, None, info.model_stats.instance_cost)
        session.conclude(None, task=task)
        yield from session.finish()


def _start_of(first: _Message) -> int | None:
    """Version 2 dates no prompt, but the provider says when it began the first answer."""
    return min(filter(None, (first.at, from_seconds(first.response.created))), default=None)


class _Run:
    def __init__(self, thread: Thread, log: LogFile, start: int | None) -> None:
        self.replies: list[Reply] = []
        self._chat = chat.Chat(thread, note=log.note, settle=self._settle)
        self._now = start  # not every message has a time
        self._extra = _Extra()  # of the message in hand
        self._waiting = 0  # the latest answer's calls that have no result yet
        self._is_written = False  # whether they were blocks of text, which a user message answers
        thread.begin_turn("", start)

    def add(self, message: _Message) -> None:
        since, extra = self._now, message.extra
        self._now, self._extra = message.at or since, extra
        if message.role == "assistant" or message.object == "response":
            self._answer(message, since)
        elif message.role == "exit":
            if extra.exit_status == "Submitted" and self._waiting == 1:  # the submission is the last command's output
                self._chat.result(None, text_of(message.content), self._now)
        elif extra.interrupt_type == "FormatError":  # version 2 drops an answer that it cannot use
            reply = self._chat.reply(self._now, since=since)
            reply.say(extra.model_response)
            self._account(reply, message)
            self._chat.add(message, self._now)
        elif message.role == "user" and self._waiting and (self._is_written or extra.interrupt_type):
            for _ in range(self._waiting if extra.interrupt_type else 1):
                self._chat.result(None, text_of(message.content), self._now)
        else:
            self._chat.add(message, self._now)

    def _answer(self, message: _Message, since: int | None) -> None:
        calls, reply = self._chat.thread.session.calls, None
        earlier = len(calls)  # those that never got a result
        for part in message.output if isinstance(message.output, list) else [message]:
            reply = self._chat.add(part, self._now, since=since) or reply
        reply = reply or self._chat.reply(self._now, since=since)
        self._is_written = len(calls) == earlier
        if self._is_written:
            actions = message.extra.actions
            for command in _blocks(text_of(message.content)) if actions is None else [a.command for a in actions]:
                self._chat.call(reply, None, "bash", {"command": command}, self._now)
        self._waiting = len(calls) - earlier
        self._account(reply, message)

    def _account(self, reply: Reply, message: _Message) -> None:
        response = message.response
        if response.model:
            reply.span.attributes["gen_ai.response.model"] = response.model
        litellm.meter(reply, response.usage, cost=message.extra.cost)
        self.replies.append(reply)

    def _settle(self, call: Call, text: str, flagged: bool | None) -> None:
        extra, code = self._extra, self._extra.returncode
        self._waiting = max(self._waiting - 1, 0)
        if code is None and (found := _RETURN_CODE.match(text) or _RETURN_CODE.search(text, len(text) - 40)):
            code = int(found[1] or found[2])
        if extra.exception_info == "action was not executed" or (code is None and text.startswith(_DECLINED)):
            call.decline()
        elif extra.exception_info:  # a timeout, mostly; its return code of -1 is not the command's
            call.end(failed=True)
        else:
            timed_out = text.startswith("The last command <command>") and "</command> timed out" in text
            call.end(failed=timed_out, exit_code=code)


def _blocks(text: str) -> list[str]:
    """Version 1 runs an answer's command only if it has exactly one."""
    commands = [(fenced or tagged).strip() for fenced, end, tagged, tag_end in _BLOCK.findall(text) if end or tag_end]
    return commands if len(commands) == 1 else []
