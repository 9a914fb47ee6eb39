"""From a Gemini CLI session, which is one JSON document or a journal of changes to one, to spans.

chats/session-<time>-<id>.json or .jsonl
chats/<session id>/<sub-agent id>.jsonl
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from footfall.errors import InputError
from footfall.formats.builder import MISSING_TRANSCRIPT, Session, Thread
from footfall.formats.content import nanoseconds, spelled
from footfall.formats.entries import documents, each_of, first_of
from footfall.formats.files import LogFile, open_log
from footfall.formats.gemini_cli.results import settle
from footfall.formats.naming import PLAIN_ID, Unsettled
from footfall.model.span import Span

NAME = "gemini-cli"


class _Response(msgspec.Struct, gc=False):
    response: dict[str, Any] = {}


class _Part(msgspec.Struct, gc=False, rename="camel"):
    text: str | None = None
    thought: bool | None = None
    function_call: Any = None
    function_response: _Response | None = None


_Parts = str | _Part | list[str | _Part] | None


class _ToolCall(msgspec.Struct, gc=False, rename="camel"):
    name: str
    id: str = ""
    args: Any = None
    result: _Parts = None
    status: str | None = None
    timestamp: str | None = None
    agent_id: str | None = None


class _Thought(msgspec.Struct, gc=False):
    subject: str = ""
    description: str = ""


class _Tokens(msgspec.Struct, gc=False):
    input: int | None = None
    output: int | None = None
    cached: int | None = None
    thoughts: int | None = None


class _Record(msgspec.Struct, gc=False, rename="camel"):
    """The session, a message or a change."""

    session_id: str | None = None
    kind: str | None = None
    start_time: str | None = None
    messages: list[msgspec.Raw] | None = None
    change: _Record | None = msgspec.field(default=None, name="$set")
    rewind_to: str | None = msgspec.field(default=None, name="$rewindTo")
    patch: Any = msgspec.field(default=None, name="$patch")
    id: str | None = None
    type: str = ""
    timestamp: str | None = None
    content: _Parts = None
    model: str | None = None
    thoughts: list[_Thought] | None = None
    tokens: _Tokens | None = None
    tool_calls: list[_ToolCall] | None = None


_decode = msgspec.json.Decoder(_Record, strict=False).decode


def recognises(record: Any) -> bool:
    header = first_of(record)
    return isinstance(header, dict) and "sessionId" in header and "projectHash" in header


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    header, messages = _conversation(log)
    folder = Path(log.path).resolve().parent
    is_filed = header.kind == "subagent" and folder.parent.name == "chats"
    session = Session(NAME, folder.name if is_filed else str(header.session_id), provider="gcp.gemini")
    log.unsettled[session.trace_id] = Unsettled(renames=False)  # a call gets another key once it names a sub-agent
    _converse(log, session, header, messages)
    if header.kind != "subagent":
        _read_sub_agents(log, session, folder, messages)
    yield from session.finish()


def _conversation(log: LogFile) -> tuple[_Record, list[_Record]]:
    """A message is written again each time it gains a part, and the last copy is the whole one."""
    header, messages = None, {}
    for record in documents(log, _decode):
        if record.session_id:
            if header and header.session_id != record.session_id:
                raise InputError("the file holds several Gemini CLI sessions; give each its own", log.path, log.line)
            header = header or record
            for place, message in enumerate(each_of(log, record.messages, _decode)):
                messages[message.id or f"{record.session_id}:{place}"] = message
        elif record.id:
            messages[record.id] = record
        elif record.change:
            # This is the history as the model sees it, with old results masked. What it leaves out still happened.
            for message in each_of(log, record.change.messages, _decode):
                messages.setdefault(message.id or "", message)
        elif record.rewind_to is None and record.patch is None:  # these too change only what the model sees
            log.skip("a record that is neither a message nor a change")
    if header is None:
        raise InputError("a Gemini CLI session without the record that names it", log.path, log.first_line)
    for key, message in messages.items():
        message.id = key
    return header, list(messages.values())


def _read_sub_agents(log: LogFile, session: Session, folder: Path, messages: list[_Record]) -> None:
    """Their files give the same spans when they are read on their own, so reading both counts nothing twice."""
    for agent in dict.fromkeys(call.agent_id for message in messages for call in message.tool_calls or ()):
        if agent is not None:
            path = folder / session.id / f"{agent}.jsonl"
            if not (PLAIN_ID.fullmatch(agent) and PLAIN_ID.fullmatch(session.id) and path.is_file()):
                log.note(MISSING_TRANSCRIPT)
                continue
            try:
                with open_log(str(path), log.audit) as file:
                    _converse(file, session, *_conversation(file))
            except InputError as error:
                log.audit.note(str(path), error.line, error.reason)


def _converse(log: LogFile, session: Session, header: _Record, messages: list[_Record]) -> None:
    name, asked = str(header.session_id), nanoseconds(header.start_time)
    thread = Thread(session, agent="subagent" if header.kind == "subagent" else NAME, conversation=name)
    if header.kind == "subagent":
        caller = None if name == session.id else session.span_id("tool", f"agent:{name}")
        thread.begin_agent(f"{name}:{header.start_time}", asked, parent_id=caller)
    for message in messages:
        key, at = str(message.id), nanoseconds(message.timestamp)
        if message.type == "gemini":
            # History that the program wrote itself, such as a summary, has parts and nothing else.
            if isinstance(message.content, str) or message.model or message.tokens or message.tool_calls:
                asked = _answer(thread, message, at, asked)
        elif message.type == "user":
            if text := _said(message.content):
                thread.begin_turn(key, at)
                thread.hear("user", text, at)
                asked = at
        elif message.type == "error" and (text := _said(message.content)).startswith("[API Error"):
            reply = thread.reply(key, at, since=asked)
            reply.say(text)
            reply.span.status, asked = "error", at
        elif message.type not in ("info", "warning", "error"):
            log.skip(f"unknown message type {message.type!r}")


def _answer(thread: Thread, message: _Record, at: int | None, asked: int | None) -> int | None:
    """Returns when the last result came."""
    thread.model = message.model or thread.model
    reply = thread.reply(str(message.id), at, since=asked)
    for thought in message.thoughts or ():
        reply.say(f"{thought.subject}\n{thought.description}".strip(), kind="reasoning")
    reply.say(_said(message.content))
    if used := message.tokens:
        output = None if used.output is None else used.output + (used.thoughts or 0)  # thinking is billed as output
        reply.meter(input=used.input, output=output, cache_read=used.cached, cache_write=None)
    ended = at
    for place, made in enumerate(message.tool_calls or ()):
        key = f"agent:{made.agent_id}" if made.agent_id else f"{message.id}:{place}"
        if call := thread.call(reply, key, made.id or key, made.name, made.args, at):
            text, ended = _result(made.result), nanoseconds(made.timestamp) or at
            thread.answer(key, made.id or key, text, ended)
            settle(call, text, made.status, ended)
    return ended


def _listed(content: _Parts) -> list[_Part]:
    parts = content if isinstance(content, list) else [content] if content else []
    return [_Part(part) if isinstance(part, str) else part for part in parts]


def _said(content: _Parts) -> str:
    """Results come again as a user's message, and calls as the model's."""
    parts = [part for part in _listed(content) if not (part.thought or part.function_call or part.function_response)]
    return "\n".join(["[file]" if part.text is None else part.text for part in parts])


def _result(content: _Parts) -> str:
    responses = [part.function_response.response for part in _listed(content) if part.function_response]
    values = [response.get("output", response.get("error", response)) for response in responses]
    return "\n".join(filter(None, (*map(spelled, values), _said(content))))
