"""What the two kinds of event stream have in common."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import msgspec

from footfall.formats import litellm
from footfall.formats.builder import ORPHAN_RESULT, Thread
from footfall.formats.steps import Call, Reply
from footfall.model import codec
from footfall.model.span import FOLDER

# The agent asks the model for these with every call. They are no part of what the tool is to do.
_REMARKS = ("security_risk", "summary")


class _Cost(msgspec.Struct, gc=False):
    cost: float = 0


class Metrics(msgspec.Struct, gc=False):
    accumulated_cost: float | None = None
    accumulated_token_usage: litellm.Usage | None = None
    token_usages: list[litellm.Usage] = []
    costs: list[_Cost | float] = []


class Run(ABC):
    """A run being read. A subclass handles one kind of event stream."""

    def __init__(self, thread: Thread, note: Callable[[str], None]) -> None:
        self.thread, self.note = thread, note
        self.metrics: list[Metrics] = []  # one for each model in use
        self.replies: list[tuple[str | None, Reply]] = []  # each with its response id
        self.at: int | None = None
        self._since: int | None = None
        self._folder: str | None = None  # where the last command left the shell

    @abstractmethod
    def add(self, event: dict[str, Any], key: str) -> str | None:
        """Returns the event's kind if it is unknown. Raises ValidationError."""

    def advance(self, at: int | None) -> None:
        self._since, self.at = self.at, at or self.at

    def prompt(self, text: str, key: str) -> None:
        self.thread.begin_turn(key, self.at)
        self.thread.hear("user", text, self.at)

    def reply(self, key: str, response_id: str | None) -> Reply:
        reply = self.thread.reply(key, self.at, since=self._since)
        self.replies.append((response_id, reply))
        return reply

    def call(self, reply: Reply, key: str, call_id: str, name: str, arguments: Any) -> None:
        arguments = codec.parsed(arguments)
        if type(arguments) is dict and not arguments.keys().isdisjoint(_REMARKS):
            arguments = {name: value for name, value in arguments.items() if name not in _REMARKS} or arguments
        call = self.thread.call(reply, key, call_id, name, arguments, self.at)
        if call and self._folder:
            call.span.attributes[FOLDER] = self._folder

    def answer(self, key: str, text: str) -> Call | None:
        waiting = self.thread.session.calls.get(key)
        if waiting is None:
            self.note(ORPHAN_RESULT)
            return None
        waiting.write(text, self.at)
        return self.thread.answer(key, waiting.span.attributes["gen_ai.tool.call.id"], text, self.at)

    def end_command(self, call: Call, metadata: dict[str, Any], exit_code: Any, *, failed: bool = False) -> None:
        """OpenHands writes -1 when it stops waiting for a command, or is still busy with the one before."""
        if type(folder := metadata.get("working_dir")) is str:
            self._folder = folder
        if exit_code != -1:
            call.end(failed=failed, exit_code=exit_code if type(exit_code) is int else None)
        elif "is NOT executed" in str(metadata.get("suffix")):
            call.reject()
        else:
            call.end(failed=True)

    def condense(self, summary: str | None) -> None:
        if summary:
            self.thread.hear("user", summary, self.at)

    def account(self) -> None:
        """Give the model calls the usage that the run's metrics hold for them."""
        known: dict[str | None, tuple[litellm.Usage, float | None]] = {}
        for metrics in self.metrics:
            # Costs have no response id. They are in the order of the usages, unless a call had no price.
            costs = [each.cost if isinstance(each, _Cost) else each for each in metrics.costs]
            for number, usage in enumerate(metrics.token_usages):
                if usage.response_id:
                    known[usage.response_id] = usage, costs[number] if len(costs) == len(metrics.token_usages) else None
        for response_id, reply in self.replies:
            if found := known.pop(response_id, None):
                litellm.meter(reply, None if reply.metered else found[0], cost=found[1])
                if found[0].model:
                    reply.span.attributes.setdefault("gen_ai.request.model", found[0].model)
        totals = [each.accumulated_token_usage for each in self.metrics if each.accumulated_token_usage]
        total = litellm.Usage(
            sum(each.prompt_tokens or 0 for each in totals), sum(each.completion_tokens or 0 for each in totals)
        )
        cost = sum(each.accumulated_cost or 0 for each in self.metrics)
        litellm.reconcile(self.thread.session, [reply for _, reply in self.replies], total, cost)
