"""What a LangGraph thread's checkpoints know of the messages that were trimmed from its state.

Reading every checkpoint would cost the square of the thread's length. So the node numbers the turns that it runs, and
notes in their results where it ran them. A missing number shows that something is gone, and the next one where it is.
"""

from __future__ import annotations

import re
from asyncio import InvalidStateError
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from footfall.emitters.langchain import messages as said
from footfall.guard.alerts import Undecided
from footfall.guard.saved import Place, Reader, Saved
from footfall.guard.trimming import has_calls, ids_of, note_of, restored, turns_of, without_copies

_TASK = re.compile(r":[^|]*")
# Without a reducer, each request brings the messages that it means, perhaps the same ones under new ids.
_REDUCING = ("BinaryOperatorAggregate", "DeltaChannel", "TranscriptChannel")
_FEW_STEPS = 16  # which are quicker to read than to sample


class _Turn(NamedTuple):
    """One that was numbered, and is among the messages with its calls."""

    number: int
    place: Place
    lacking: int  # how many of the model's messages before it are missing


class Checkpoints:
    """Those before one run of a node."""

    def __init__(self, reader: Reader, settings: Mapping[str, Any], unsaved: set[str]) -> None:
        self._reader, self._thread, self._unsaved = reader, str(reader.thread), unsaved
        places = [Place(*each) for each in settings["checkpoint_map"].items()]  # a task repeats its graph's checkpoint
        self._place = next(each for each in places if each.checkpoint_id == places[-1].checkpoint_id)
        self._path = _TASK.sub("", settings["checkpoint_ns"])  # the names of the nodes down to this one
        self.invocation = reader.channel  # which a graph makes anew each time that it is called

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], key: str, messages: list[Any], unsaved: set[str], is_async: bool
    ) -> Checkpoints | None:
        """None if the graph does not save each step, or if the node was handed other messages than the graph's.

        `unsaved` is the caller's to keep: the nodes that turned out to have no checkpoints that they can read.
        """
        saver, latest = settings.get("__pregel_checkpointer"), messages and messages[-1].id
        if not saver or not latest or settings.get("__pregel_durability") == "exit":
            return None
        channel = settings["__pregel_read"].args[1].get(key)
        held = channel.get() if type(channel).__name__ in _REDUCING and channel.is_available() else ()
        if not any(getattr(each, "id", None) == latest for each in reversed(held or ())):
            return None
        return cls(Reader(saver, settings.get("thread_id"), key, channel, is_async), settings, unsaved)

    def note(self, messages: list[Any]) -> dict[str, Any]:
        """For the results of the turn that these messages end with."""
        if self._path in self._unsaved:
            return {}
        replies, last = 0, {"turn": 0, "replies": 0}
        for message in reversed(messages):
            replies += said.kind_of(message) == "ai"
            if note := self._own_note(message):
                last = note
                break
        counts = {"turn": last["turn"] + 1, "replies": last["replies"] + replies}
        return {"thread": self._thread, "checkpoint": list(self._place), **counts}

    async def recall(self, messages: list[Any]) -> list[Any]:
        """The whole thread, given its state. Raises Undecided if turns are missing for good."""
        saved = await self._own()
        if saved is None and self._path not in self._unsaved and (gap := self._latest_gap(messages)):
            saved = await self._reader.at(gap)
        sampled: set[str] = set()
        while saved:
            present = ids_of(saved.messages)
            results = [each for each in messages if self._place_of(each) == saved.place and each.id not in present]
            messages = restored(without_copies(saved.messages + results, messages), messages)
            saved = await self._before(saved, messages, sampled)
        latest = max((note["turn"] for note in map(self._own_note, messages) if note), default=0)
        if (lost := latest - len({turn.number for turn in self._turns(messages)})) > 0:
            raise Undecided(
                f"the guard cannot judge this thread: the calls of {lost} of its turns were trimmed from the state and "
                "are in no checkpoint; keep all checkpoints, or give the node recall=False to go on without those calls"
            )
        return messages

    async def _own(self) -> Saved | None:
        """Nothing tells a node that its subgraph was compiled without checkpoints, so it waits in vain once."""
        read, place = self._reader, self._place
        try:
            saved = await (read.at if self._path in self._unsaved else read.awaited)(place)
        except (NotImplementedError, InvalidStateError):  # the node is called by hand, in a way that the saver lacks
            self._unsaved.add(self._path)
            return None
        if saved:
            self._unsaved.discard(self._path)
        elif place.checkpoint_ns and not await read.at(place._replace(checkpoint_id=None)):
            self._unsaved.add(self._path)
        return saved

    async def _before(self, saved: Saved, messages: list[Any], sampled: set[str]) -> Saved | None:
        """The next checkpoint that may hold something new."""
        places, parent = list(filter(None, map(self._place_of, messages))), saved.parent
        if places and not places[-1].precedes(parent or saved.place):  # all since the last numbered turn has been read
            if (gap := self._latest_gap(messages)) is None:
                return None
            if gap.precedes(saved.place) and (found := await self._reader.at(gap)):
                return found
        if not places and saved.step > _FEW_STEPS and saved.place.checkpoint_ns not in sampled:
            sampled.add(saved.place.checkpoint_ns)
            if await self._has_only_grown(saved, messages):
                parent = None
        if parent:
            return await self._reader.at(parent)
        outer = await self._reader.at(saved.outer) if saved.outer else None
        return outer if outer and ids_of(outer.messages) & ids_of(messages) else None  # it may have other messages

    async def _has_only_grown(self, saved: Saved, messages: list[Any]) -> bool:
        """Without numbers to go by, a few earlier states show whether a graph's messages have been trimmed."""
        is_innermost = saved.place.checkpoint_ns == self._place.checkpoint_ns
        if is_innermost and self._path.rpartition("|")[2] in saved.nodes and not any(map(note_of, messages)):
            return False  # the node has run, and its results are gone
        ids, step = [message.id for message in saved.messages], saved.step
        while step := step // 2:
            earlier = await self._reader.of_step(saved.place.checkpoint_ns, step)
            if earlier is None or [message.id for message in earlier.messages] != ids[: len(earlier.messages)]:
                return False
        return True

    def _latest_gap(self, messages: list[Any]) -> Place | None:
        """Where the node ran the last turn that lacks its calls, or that comes after something missing."""
        turns = list(self._turns(messages))
        whole = {turn.number for turn in turns}
        notes = (note for note in map(self._own_note, messages) if note and note["turn"] not in whole)
        bare = {note["turn"]: Place(*note["checkpoint"]) for note in notes}  # results without their calls
        gaps = [*bare.values()]
        for last, now in pairwise([_Turn(0, self._place, 0), *turns]):
            if now.number - 1 not in bare and (now.number > last.number + 1 or now.lacking > last.lacking):
                gaps.append(now.place)
        return max(gaps, key=lambda place: str(place.checkpoint_id), default=None)

    def _own_note(self, message: Any) -> dict[str, Any] | None:
        return note if (note := note_of(message)).get("thread") == self._thread else None

    def _place_of(self, message: Any) -> Place | None:
        return Place(*note["checkpoint"]) if (note := self._own_note(message)) else None

    def _turns(self, messages: list[Any]) -> Iterator[_Turn]:
        replies = 0
        for message, *results in turns_of(messages):
            replies += said.kind_of(message) == "ai"
            if has_calls(message) and (note := next(filter(None, map(self._own_note, results)), None)):
                yield _Turn(note["turn"], Place(*note["checkpoint"]), note["replies"] - replies)
