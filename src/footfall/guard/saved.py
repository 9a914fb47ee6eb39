"""Reading the messages in a LangGraph thread's checkpoints."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Collection
from importlib import import_module
from typing import Any, NamedTuple

from footfall.emitters.langchain import messages as said

_PAUSE_S, _MOST_PAUSES = 0.005, 400


class Place(NamedTuple):
    checkpoint_ns: str  # `node:task|node:task` down to a subgraph, and empty for the outermost graph
    checkpoint_id: str | None  # None for the last that was saved

    def precedes(self, other: Place) -> bool:
        return str(self.checkpoint_id) < str(other.checkpoint_id)


class Saved(NamedTuple):
    place: Place
    step: int
    nodes: Collection[str]  # those of its graph that have run
    messages: list[Any]
    parent: Place | None
    outer: Place | None  # that of the graph which ran this one as a subgraph


class Reader(NamedTuple):
    """Unless `is_async`, its coroutines never suspend."""

    saver: Any
    thread: Any
    key: str
    channel: Any
    is_async: bool

    async def awaited(self, place: Place) -> Saved | None:
        """A graph saves its checkpoint while the next node is already running."""
        for _ in range(_MOST_PAUSES):
            if saved := await self.at(place):
                return saved
            await asyncio.sleep(_PAUSE_S) if self.is_async else time.sleep(_PAUSE_S)
        return None

    async def at(self, place: Place) -> Saved | None:
        config = {"configurable": {"thread_id": self.thread, **place._asdict()}}
        found = await self.saver.aget_tuple(config) if self.is_async else self.saver.get_tuple(config)
        return await self._read(found) if found else None

    async def of_step(self, graph: str, step: int) -> Saved | None:
        """On any of the thread's branches."""
        config = {"configurable": {"thread_id": self.thread, "checkpoint_ns": graph}}
        listed = (self.saver.alist if self.is_async else self.saver.list)(config, filter={"step": step}, limit=1)
        found = [each async for each in listed] if self.is_async else list(listed)
        return await self._read(found[0]) if found else None

    async def _read(self, found: Any) -> Saved:
        # A channel may be saved as its changes, which only LangGraph can put together.
        graphs = import_module("langgraph.pregel._checkpoint")
        read = graphs.achannels_from_checkpoint if self.is_async else graphs.channels_from_checkpoint
        channels = read({self.key: self.channel}, found.checkpoint, saver=self.saver, config=found.config)
        channel = (await channels if self.is_async else channels)[0][self.key]
        outer = max(found.metadata.get("parents", {}).items(), default=None)  # the longest name is the nearest graph
        return Saved(
            _place(found.config),
            found.metadata.get("step", 0),
            found.checkpoint["versions_seen"],
            said.as_messages(channel.get()) if channel.is_available() else [],
            _place(found.parent_config) if found.parent_config else None,
            Place(*outer) if outer else None,
        )


def _place(config: Any) -> Place:
    return Place(config["configurable"].get("checkpoint_ns", ""), config["configurable"]["checkpoint_id"])
