"""A LangGraph thread's messages as a recording. The messages are the truth, so any process can resume the thread."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from threading import Lock
from typing import Any

from footfall.emitters.entry import Entry
from footfall.emitters.langchain import messages as said
from footfall.emitters.recorder import Recorder
from footfall.trace.values import plain

TIMES = "footfall"  # the key in a ToolMessage's `response_metadata`; messages have no times of their own
_KEPT = 256


class Conversation:
    def __init__(self) -> None:
        self.lock = Lock()
        self._forget()

    def _forget(self) -> None:
        self.recorder, self._turn = Recorder(""), list[Entry]()
        self._messages: list[Any] = []

    def entries(self, messages: list[Any], calls: Sequence[Any], catalog: list[dict[str, Any]]) -> list[Entry]:
        """Take in the messages up to the model's last, and give the entries of those calls."""
        # Lists compare by identity first, so this is quick unless the thread has been loaded anew.
        if not (goes_on := messages[: len(self._messages)] == self._messages):
            messages = self._with_trimmed(messages)
            goes_on = messages[: len(self._messages)] == self._messages
        end = len(messages) - len(said.newest(messages))
        if len(self._messages) > end or not goes_on:
            self._forget()
        self._read(messages[len(self._messages) : end], catalog)
        if None in self._asked(calls):  # the message was changed in place, or the calls came without one
            self._forget()
            self._read(messages[:end], catalog)
        entries = []
        for call, entry in zip(calls, self._asked(calls), strict=True):
            if entry is None:
                entry = self.recorder.start(None, call["id"], call["name"], call["args"])
                self._messages.append(None)  # no thread's messages are like these any more
            entries.append(entry)
        return entries

    def leads_to(self, messages: list[Any]) -> bool:
        """Whether the message that was judged last is among these."""
        latest = next(filter(None, reversed(self._messages)), None)
        return bool(latest and latest.id) and latest in reversed(messages)

    def _with_trimmed(self, messages: list[Any]) -> list[Any]:
        """A turn that is missing before a known message was only trimmed. One that is missing after all was undone."""
        present, gone, is_gone = {message.id for message in messages}, list[Any](), False
        before: dict[str, list[Any]] = {}
        for message in filter(None, self._messages):
            if said.kind_of(message) != "tool":  # a result goes with its call: if that is there, it was replaced
                is_gone = bool(message.id) and message.id not in present
            if is_gone:
                gone.append(message)
            elif gone and message.id and message.id in present:
                before[message.id], gone = gone, []
        return [each for message in messages for each in (*before.get(message.id, ()), message)]

    def _asked(self, calls: Sequence[Any]) -> list[Entry | None]:
        left = {entry: (entry.step.metadata.get("call_id"), entry.step.name, entry.step.input) for entry in self._turn}
        found = []
        for call in calls:
            wanted = call["id"] or None, call["name"], plain(call["args"])
            found.append(entry := next((each for each, asked in left.items() if asked == wanted), None))
            if entry:
                del left[entry]
        return found

    def _read(self, messages: list[Any], catalog: list[dict[str, Any]]) -> None:
        recorder, heard = self.recorder, list[Any]()
        for message in messages:
            if said.kind_of(message) == "ai":
                is_last, before = message is messages[-1], len(recorder.entries)
                # Earlier turns may have been another agent's, with other tools.
                model = recorder.model(said.joined(heard, "human"), agent=message.name, tools=is_last and catalog)
                said.answer(recorder, model, message)
                model.step.started_at = datetime.now(UTC) if is_last else None
                heard, self._turn = [], recorder.entries[before + 1 :]
            elif said.kind_of(message) != "tool":
                heard.append(message)
            elif call := recorder.find(None, message.tool_call_id, message.name):
                if times := message.response_metadata.get(TIMES):
                    call.step.started_at, call.step.duration_ms = datetime.fromisoformat(times["at"]), times["ms"]
                    if call.turn:
                        call.turn.step.started_at = call.turn.step.started_at or call.step.started_at
                said.settle(recorder, call, message)
        self._messages += messages


class Conversations:
    """Those judged last. One that is not among them is read again from its messages."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, Hashable], Conversation] = OrderedDict()
        self._lock = Lock()

    @contextmanager
    def holding(self, thread: str, messages: list[Any]) -> Iterator[Conversation]:
        """A thread may hold several conversations, which differ in their first message until that is trimmed away."""
        with self._lock:
            before = key = thread, (messages[0].id or id(messages[0])) if messages else None
            if key not in self._kept:
                others = (old for old, kept in self._kept.items() if old[0] == thread and kept.leads_to(messages))
                before = next(others, key)
            conversation = self._kept[key] = self._kept.pop(before) if before in self._kept else Conversation()
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        with conversation.lock:
            try:
                yield conversation
            except BaseException:
                conversation._forget()
                raise
