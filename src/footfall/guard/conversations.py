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
from footfall.guard.trimming import has_calls, has_repeats, ids_of, note_of, remembered
from footfall.trace.values import plain

_KEPT = 256


class Conversation:
    def __init__(self) -> None:
        self.lock = Lock()
        self.invocation: object = None  # in which its messages were last compared with the thread's checkpoints
        self.recorder, self._turn = Recorder(""), list[Entry]()
        self.messages: list[Any] = []  # all that were read, trimmed or not
        self._state: list[Any] | None = []  # those that the graph held last; None if the recorder is out of step

    def follows(self, messages: list[Any]) -> bool:
        """Whether they have the message that was judged last."""
        latest = self._state is not None and self.latest
        return bool(latest) and any(message.id == latest for message in reversed(messages))

    def entries(
        self, messages: list[Any], whole: list[Any] | None, calls: Sequence[Any], catalog: list[dict[str, Any]]
    ) -> list[Entry]:
        """Take in the messages, which end with the model's, and give the entries of those calls.

        `whole` is the same with those that were trimmed, if they had to be looked up.
        """
        if (news := self._news(messages) if whole is None else None) is not None:
            self.messages += news
            self._read(news, catalog)
        if news is None or None in self._asked(calls):  # the message was changed in place, or the calls have none
            self.recorder, self._turn, self.messages = Recorder(""), [], whole or remembered(self.messages, messages)
            self._read(self.messages, catalog)
        entries, self._state = [], messages
        for call, entry in zip(calls, self._asked(calls), strict=True):
            if entry is None:
                entry, self._state = self.recorder.start(None, call["id"], call["name"], call["args"]), None
            entries.append(entry)
        return entries

    @property
    def latest(self) -> str | None:
        """The id of the message that was judged last."""
        return next((message.id for message in self.messages[-1:]), None)

    def _news(self, messages: list[Any]) -> list[Any] | None:
        """Those that have come since the last time. None if the earlier ones have changed, other than by trimming."""
        if (state := self._state) is None:
            return None
        # Lists compare by identity first, so this is quick unless the thread has been loaded anew.
        if messages[: len(state)] == state:
            return messages[len(state) :]
        ids = [message.id for message in messages]
        if not self.latest or self.latest not in ids[:-1] or has_repeats(messages):
            return None
        end, held = ids.index(self.latest) + 1, {message.id: message for message in state}
        # A summary stands for turns that are still in the recording, so it adds nothing.
        added = [message for message in messages[:end] if held.get(message.id) != message]
        has_lost_turn = not {message.id for message in state if said.kind_of(message) == "ai"}.issubset(ids)
        is_edited = bool(added) and (not has_lost_turn or any(map(_is_call_or_result, added)))
        return None if is_edited else messages[end:]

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
                if times := note_of(message):  # messages have no times of their own
                    call.step.started_at, call.step.duration_ms = datetime.fromisoformat(times["at"]), times["ms"]
                    if call.turn:
                        call.turn.step.started_at = call.turn.step.started_at or call.step.started_at
                said.settle(recorder, call, message)


def _is_call_or_result(message: Any) -> bool:
    return said.kind_of(message) == "tool" or has_calls(message)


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
                ids = ids_of(messages[:-1])
                others = (old for old, kept in self._kept.items() if old[0] == thread and kept.latest in ids)
                before = next(others, key)
            conversation = self._kept[key] = self._kept.pop(before) if before in self._kept else Conversation()
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        with conversation.lock:
            try:
                yield conversation
            except BaseException:
                conversation._state = None
                raise
