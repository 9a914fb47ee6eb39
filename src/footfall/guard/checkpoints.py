"""What a LangGraph thread's checkpoints know of the messages that were trimmed from its state.

Reading every checkpoint would cost the square of the thread's length. So the node numbers the turns that it runs, and
notes in their results where it ran them. A missing number shows that something is gone, and the next one where it is.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Mapping
from importlib import import_module
from itertools import pairwise
from typing import Any, NamedTuple

from footfall.emitters.langchain import messages as said
from footfall.guard.alerts import Undecided
from footfall.guard.trimming import has_calls, ids_of, note_of, remembered, restored, turns_of, without_copies

_PAUSE_S, _MOST_PAUSES = 0.005, 400  # a graph saves its checkpoint while the next node is already running


class _Place(NamedTuple):
    checkpoint_ns: str
    checkpoint_id: str | None  # None for the last that was saved

    def precedes(self, other: _Place) -> bool:
        return str(self.checkpoint_id) < str(other.checkpoint_id)


class _Saved(NamedTuple):
    place: _Place
    messages: list[Any]
    parent: _Place | None
    outer: _Place | None  # that of the graph which ran this one as a subgraph


class _Turn(NamedTuple):
    """One that was numbered, and is among the messages with its calls."""

    number: int
    place: _Place
    lacking: int  # how many of the model's messages before it are missing


class Checkpoints:
    """Those before one run of a node. Unless `is_async`, its coroutines never suspend."""

    def __init__(self, settings: Mapping[str, Any], key: str, *, is_async: bool) -> None:
        self._saver, self._thread, self._is_async = settings["__pregel_checkpointer"], settings["thread_id"], is_async
        self._key, self._channel = key, settings["__pregel_read"].args[1][key]
        self._is_saving = settings.get("__pregel_durability") != "exit"
        self._graphs = [_Place(*each) for each in settings["checkpoint_map"].items()]  # the innermost is last

    @classmethod
    def holding(cls, settings: Mapping[str, Any], key: str, message: Any, *, is_async: bool) -> Checkpoints | None:
        """None if the graph keeps none, or if the node was handed other messages than the graph's."""
        try:
            found = cls(settings, key, is_async=is_async)
        except KeyError:
            return None
        held = found._channel.get() if found._saver and found._channel.is_available() else ()
        return found if message.id and any(getattr(each, "id", None) == message.id for each in reversed(held)) else None

    def note(self, messages: list[Any]) -> dict[str, Any]:
        """For the results of the turn that these messages end with."""
        replies, last = 0, {"turn": 0, "replies": 0}
        for message in reversed(messages):
            replies += said.kind_of(message) == "ai"
            if note := self._own_note(message):
                last = note
                break
        counts = {"turn": last["turn"] + 1, "replies": last["replies"] + replies}
        return {"thread": str(self._thread), "checkpoint": list(self._graphs[-1]), **counts}

    async def recall(self, messages: list[Any]) -> list[Any]:
        """The whole thread, given its state. Raises Undecided if turns are missing for good."""
        saved = own = await self._own()
        for graph in reversed(self._graphs):  # the last that was saved may be on a branch that was given up
            saved = saved or await self._load(graph._replace(checkpoint_id=None))
        while saved:
            earlier = without_copies(saved.messages, messages)
            messages = restored(earlier, messages) if own else remembered(earlier, messages)
            saved = await self._before(saved, messages)
        latest = max((note["turn"] for note in map(self._own_note, messages) if note), default=0)
        if lost := latest - len({turn.number for turn in self._turns(messages)}):
            raise Undecided(
                f"the guard cannot judge this thread: the calls of {lost} of its turns were trimmed from the state and "
                "are in no checkpoint; keep all checkpoints, or give the node recall=False to go on without those calls"
            )
        return messages

    async def _before(self, saved: _Saved, messages: list[Any]) -> _Saved | None:
        """The next checkpoint that may hold something new."""
        turns = list(self._turns(messages))
        if not turns and any(note_of(message) and not self._own_note(message) for message in messages):
            return None  # these were not numbered, so nothing would tell where to stop
        if turns and not turns[-1].place.precedes(saved.parent or saved.place):  # all since that turn has been read
            pairs = pairwise([_Turn(0, saved.place, 0), *turns])
            gaps = [now.place for last, now in pairs if now.number > last.number + 1 or now.lacking > last.lacking]
            if not gaps:
                return None
            if gaps[-1].precedes(saved.place) and (found := await self._load(gaps[-1])):
                return found
        if saved.parent:
            return await self._load(saved.parent)
        outer = await self._load(saved.outer) if saved.outer else None
        return outer if outer and ids_of(outer.messages) & ids_of(messages) else None  # it may have other messages

    def _own_note(self, message: Any) -> dict[str, Any] | None:
        return note if (note := note_of(message)).get("thread") == str(self._thread) else None

    def _turns(self, messages: list[Any]) -> Iterator[_Turn]:
        replies = 0
        for message, *results in turns_of(messages):
            replies += said.kind_of(message) == "ai"
            if has_calls(message) and (note := next(filter(None, map(self._own_note, results)), None)):
                yield _Turn(note["turn"], _Place(*note["checkpoint"]), note["replies"] - replies)

    async def _own(self) -> _Saved | None:
        for _ in range(_MOST_PAUSES):
            if (saved := await self._load(self._graphs[-1])) or not self._is_saving:
                return saved
            await asyncio.sleep(_PAUSE_S) if self._is_async else time.sleep(_PAUSE_S)
        return None

    async def _load(self, place: _Place) -> _Saved | None:
        saver, config = self._saver, {"configurable": {"thread_id": self._thread, **place._asdict()}}
        if (found := await saver.aget_tuple(config) if self._is_async else saver.get_tuple(config)) is None:
            return None
        # A channel may be saved as its changes, which only LangGraph can put together.
        graphs = import_module("langgraph.pregel._checkpoint")
        read = graphs.achannels_from_checkpoint if self._is_async else graphs.channels_from_checkpoint
        channels = read({self._key: self._channel}, found.checkpoint, saver=saver, config=found.config)
        channel = (await channels if self._is_async else channels)[0][self._key]
        own, parent = (each and _place(each["configurable"]) for each in (found.config, found.parent_config))
        outer = max(found.metadata.get("parents", {}).items(), default=None)  # the longest name is the nearest graph
        messages = said.as_messages(channel.get()) if channel.is_available() else []
        return _Saved(own, messages, parent, outer and _Place(*outer))


def _place(settings: Mapping[str, Any]) -> _Place:
    return _Place(settings.get("checkpoint_ns", ""), settings["checkpoint_id"])
