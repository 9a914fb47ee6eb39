"""From a Codex rollout, which is the log of one thread, to spans."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from footfall.errors import InputError
from footfall.formats.builder import MISSING_TRANSCRIPT, ORPHAN_RESULT, Session, Thread
from footfall.formats.codex import completed, records, threads
from footfall.formats.codex.records import Line, Payload, TokenInfo, Tokens
from footfall.formats.codex.results import Results, output_text
from footfall.formats.content import nanoseconds, text_of
from footfall.formats.files import LogFile
from footfall.formats.naming import Unsettled
from footfall.formats.steps import Reply
from footfall.model import codec
from footfall.model.span import FOLDER, Span

NAME = "codex"
FORKED_FROM = "footfall.forked_from"  # the thread whose history this one began with
UNSETTLED = "a turn that has not ended holds only interface events, which are read once it ends"
_LINES = ("session_meta", "response_item", "event_msg", "turn_context", "compacted")


def recognises(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    wrapped = record.get("type") in _LINES and isinstance(record.get("payload"), dict)
    return wrapped or record.get("record_type") == "state" or threads.is_old_header(record)


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    header = threads.header(log)
    if header is None:
        named = threads.named_thread(Path(log.path))
        if named is None:
            raise InputError("a Codex log without the session_meta record that names it", log.path, log.first_line)
        header = threads.Header(named)
    reader = _Reader(log, header)
    session = reader.session
    if header.parent_thread_id and header.session_id in (None, header.id):  # its root shows once its parent's log does
        log.unsettled[session.trace_id] = Unsettled(renames=True)
    for line in log.records(records.decode):
        reader.line(line)
        if len(session.done) > 64:
            yield from session.drain()
    reader.finish()
    yield from session.finish()


def _meter(reply: Reply, used: Tokens) -> None:
    reply.meter(
        input=used.input_tokens,
        output=used.output_tokens,
        cache_read=used.cached_input_tokens,
        cache_write=used.cache_write_input_tokens,
    )


class _Reader:
    def __init__(self, log: LogFile, header: threads.Header) -> None:
        self.log, self.id, self.folder = log, header.id, header.cwd
        self.relatives = threads.Relatives(Path(log.path))
        self.inheritance = threads.Inheritance(header)
        self.session = Session(NAME, self.relatives.root(header), provider="openai")
        self.session.describe(version=header.cli_version, folder=header.cwd)
        if header.forked_from_id:
            self.session.attributes[FORKED_FROM] = header.forked_from_id
        self.results = Results(self.session)
        self.thread = self._thread(header)
        self.asked: int | None = None  # when the model was last given something to answer
        self.answering: str | None = None  # the key of the model call whose items are arriving
        self.latest: Reply | None = None
        self.total: Tokens | None = None
        self.marks_turns = False  # older versions do not, and a turn is then what follows a user's message
        self.answered = False  # whether this turn has any of the model's own items
        self.in_turn = False
        # With record number, line and time: usage that has no model call yet, and `item_completed` events.
        self.held: list[tuple[Tokens | completed.Item, int, int, int | None]] = []

    def _thread(self, header: threads.Header) -> Thread:
        session, parent, at = self.session, header.parent_thread_id, nanoseconds(header.timestamp)
        name = header.agent_name if parent else NAME
        thread = Thread(session, agent=name, conversation=self.id, after=max((at or 0) - 1, 0))
        if parent:
            call_id = self.relatives.spawning_call(parent, self.id)
            thread.begin_agent(self.id, at, parent_id=call_id and session.span_id("tool", f"{parent}:{call_id}"))
        return thread

    def line(self, line: Line) -> None:
        kind, payload, at = line.type, line.payload, nanoseconds(line.timestamp)
        if payload is None:
            if kind:
                self._item(line, at)
            elif not (line.record_type or line.id):
                self.log.skip("a record without a type")
        elif kind == "session_meta":
            self.inheritance.active |= payload.id != self.id and self.latest is None
        elif self.inheritance.active and self.inheritance.covers(line, at):
            if kind == "turn_context":
                self.thread.model = payload.model
            if payload.info:
                self.total = payload.info.total_token_usage
        elif kind == "response_item":
            self._item(payload, at)
        elif kind == "event_msg":
            self._event(payload, at)
        elif kind == "turn_context":
            self.thread.model = payload.model or self.thread.model
            self.folder = payload.cwd if isinstance(payload.cwd, str) else self.folder
        elif kind == "inter_agent_communication":
            self._hear(payload, at)
        elif kind == "compacted":
            self._compact(payload, at)
        elif kind not in records.BOOKKEEPING_LINES:
            self.log.skip(f"unknown record type {kind!r}")

    def finish(self) -> None:
        """The log may yet grow, and a span cannot be taken back: leave out events that an item could still replace."""
        for place, (entry, _, line, _) in enumerate(self.held):
            if isinstance(entry, completed.Item):
                self.log.note(UNSETTLED, line)
                del self.held[place:]
        self.end_turn(None)

    def end_turn(self, at: int | None) -> None:
        self._release()
        self.answering, self.answered, self.in_turn = None, False, False
        self.thread.end_turn(at)

    def _release(self) -> None:
        """Make steps of what was held back in case one of the model's own items would account for it."""
        for entry, number, _, at in self.held:
            if isinstance(entry, Tokens):
                # Usage that no answer accounts for is a call all the same, such as the one that writes a compaction.
                if self.latest is None or self.latest.metered:
                    self.latest = self.thread.reply(f"{self.id}:{number}", at)
                _meter(self.latest, entry)
            elif not self.answered:
                self.latest = completed.add(self.thread, self.id, entry, number, at, self.folder)
        self.held.clear()

    def _begin_turn(self, turn_id: str | None, at: int | None) -> None:
        self.end_turn(None)
        self.thread.begin_turn(f"{self.id}:{turn_id or self.log.number}", at)
        self.asked, self.in_turn = at, True

    def _event(self, event: Payload, at: int | None) -> None:
        """Most events repeat an item or serve the interface, so an unfamiliar one is not reported."""
        kind = event.type
        if kind == "token_count" and event.info:
            self._usage(event.info, at)
        elif kind in ("exec_command_end", "patch_apply_end"):
            self.results.event(f"{self.id}:{event.call_id}", event, at)
        elif kind in ("task_started", "turn_started"):
            self.marks_turns = True
            self._begin_turn(event.turn_id, at)
        elif kind in ("task_complete", "turn_complete", "turn_aborted"):
            if event.error:
                self.thread.fail_turn()
            self.end_turn(at)
        elif kind == "item_completed" and not self.answered:
            try:
                if completed.is_step(item := completed.decode(event.item)):
                    self.held.append((item, self.log.number, self.log.line, at))
            except ValueError as error:
                self.log.skip(f"unexpected record: {error}")

    def _usage(self, info: TokenInfo, at: int | None) -> None:
        used, total = info.last_token_usage, info.total_token_usage
        repeated = total is not None and total == self.total
        carried_over = self.latest is None and self.total is None and total not in (None, used)
        self.total = total
        if used is None or repeated or carried_over or not (used.input_tokens or used.output_tokens):
            return
        if self.answered and self.latest and not self.latest.metered:
            _meter(self.latest, used)
            self.answering, self.asked = None, at
        else:
            self.held.append((used, self.log.number, self.log.line, at))

    def _item(self, item: Payload, at: int | None) -> None:
        kind = item.type
        if kind in records.OUTPUTS:
            self._output(item, at)
        elif kind == "agent_message" or (kind == "message" and item.role != "assistant"):
            if item.role == "user" and not self.marks_turns and (self.answered or not self.in_turn):
                self._begin_turn(None, at)
            self._hear(item, at)
        elif kind in records.ITEMS:
            self.answered = True
            reply = self._reply(at)
            if kind == "message":
                reply.say(text_of(item.content))
            elif kind == "reasoning":
                reply.say(text_of(item.summary) or text_of(item.content), kind="reasoning")
            else:
                self._call(reply, item, at)
        elif kind not in records.BOOKKEEPING_ITEMS:
            self.log.skip(f"unknown record type {kind!r}")

    def _reply(self, at: int | None) -> Reply:
        ahead = None
        if self.answering is None:
            number = self.log.number
            if self.held and not self.marks_turns:
                # Older versions write a call's usage before its items, so a log that ends there has the call already.
                ahead, number, _, _ = self.held.pop()
            self.answering = f"{self.id}:{number}"
            self._release()
        self.latest = self.thread.reply(self.answering, at, since=self.asked)
        if isinstance(ahead, Tokens):
            _meter(self.latest, ahead)
        return self.latest

    def _hear(self, message: Payload, at: int | None) -> None:
        role = "system" if message.role == "developer" else message.role or "user"
        self.thread.hear(role, text_of(message.content), at)
        self.answering, self.asked = None, at

    def _call(self, reply: Reply, item: Payload, at: int | None) -> None:
        call_id = str(item.call_id or item.id or self.log.number)
        key, name = f"{self.id}:{call_id}", item.name or item.type.removesuffix("_call")
        if item.namespace and item.namespace.startswith("mcp__"):
            name = f"{item.namespace.removesuffix('__')}__{name}"
        arguments = codec.parsed(item.arguments) if item.arguments is not None else item.action or item.input
        call = self.thread.call(reply, key, call_id, name, arguments, at)
        if call and self.folder:
            call.span.attributes[FOLDER] = self.folder
        if call and item.type in records.HOSTED_CALLS and item.status in ("completed", "failed"):
            self.session.calls.pop(key).end(failed=item.status == "failed")

    def _output(self, item: Payload, at: int | None) -> None:
        key, text = f"{self.id}:{item.call_id}", output_text(item.output)
        self.answering, self.asked = None, at
        call = self.thread.answer(key, item.call_id or "", text, at)
        if call is None:
            if not self.session.has_call(key):
                self.log.note(ORPHAN_RESULT)
            return
        self.results.settle(key, call, item, text, at)
        if call.name == "spawn_agent" and isinstance(spawned := codec.parsed(text), dict):
            child = spawned.get("agent_id")
            if isinstance(child, str) and not self.relatives.find(child):
                self.log.note(MISSING_TRANSCRIPT)

    def _compact(self, compaction: Payload, at: int | None) -> None:
        self._release()
        self.thread.compact()
        self.answering, self.asked = None, at
        for item in compaction.replacement_history or ():
            if item.type == "message":
                self._hear(item, at)
        if not compaction.replacement_history and compaction.message:
            self.thread.hear("user", str(compaction.message), at)
