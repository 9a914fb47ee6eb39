"""The guard as LangGraph's tool node. It judges all of its calls before it runs any, and then runs all or none."""

from __future__ import annotations

from collections.abc import Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from importlib import import_module
from inspect import signature
from typing import TYPE_CHECKING, Any

import msgspec

from footfall.emitters.entry import definition
from footfall.emitters.langchain import messages as said
from footfall.emitters.witness import optional, require
from footfall.errors import UsageError
from footfall.guard.alerts import Action, Alert, Undecided, refusal, strictest
from footfall.guard.checkpoints import Checkpoints
from footfall.guard.conversations import Conversations
from footfall.guard.core import Guard
from footfall.guard.rules import Rules
from footfall.guard.trimming import NOTE, note_of, remembered
from footfall.trace.files import StrPath

if TYPE_CHECKING:
    from footfall.testing.baselines import BaselineModel

WARNINGS = "trajex_warnings"

_prebuilt = optional("langgraph.prebuilt", distribution="langgraph", having="ToolNode")
Base: Any = _prebuilt.ToolNode if _prebuilt else object
_graph, _messages, _runnables = (
    import_module(name) if _prebuilt else Base
    for name in ("langgraph.types", "langchain_core.messages", "langchain_core.runnables")
)


class FootfallGuardNode(Base):  # type: ignore[misc]
    """A `ToolNode` behind a guard. Other options are those of `Guard` and of `ToolNode`.

    With `recall`, it looks in the thread's checkpoints for messages that were trimmed from the state.

    >>> graph.add_node("tools", FootfallGuardNode(rules=[no_loop("refund")], tools=tools, on_anomaly="interrupt"))
    >>> app.invoke(Command(resume={"approved": True}), thread)
    """

    def __init__(
        self,
        baseline: BaselineModel | StrPath | None = None,
        tools: Sequence[Any] = (),
        on_anomaly: Action = "interrupt",
        min_severity: str = "HIGH",
        *,
        rules: Rules | None = None,
        guard: Guard | None = None,
        recall: bool = True,
        **options: Any,
    ) -> None:
        require(_prebuilt, "langchain")
        own = {name: options.pop(name) for name in signature(Guard).parameters if name in options}
        if guard and (own or rules is not None or baseline is not None or on_anomaly != "interrupt"):
            raise UsageError("give the node either a Guard or a guard's options, not both")
        super().__init__(tools, **options)
        self.guard = guard or Guard(rules, baseline=baseline, on_anomaly=on_anomaly, min_severity=min_severity, **own)
        self._catalog = [definition(name, None, {}) for name in self.tools_by_name]
        described = import_module("langchain_core.utils.function_calling").convert_to_openai_function
        self._schemas = {name: described(tool).get("parameters") for name, tool in self.tools_by_name.items()}
        self._conversations, self._recalls = Conversations(), recall
        self._unsaved: set[str] = set()

    def __call__(self, state: Any, config: Any = None) -> Any:
        """For use by hand, inside a node of one's own or outside any graph."""
        config = _runnables.ensure_config(config)
        if "__pregel_runtime" in config["configurable"]:
            return self.invoke(state, config)
        return self.invoke(state, config, runtime=import_module("langgraph.runtime").Runtime())

    def invoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        declined, finish = _at_once(self._admit(input, config, is_async=False))
        return finish(declined or super().invoke(input, config, **options))

    async def ainvoke(self, input: Any, config: Any = None, **options: Any) -> Any:
        declined, finish = await self._admit(input, config, is_async=True)
        return finish(declined or await super().ainvoke(input, config, **options))

    def _run_one(self, call: Any, *rest: Any) -> Any:
        return _timed(call, datetime.now(UTC), super()._run_one(call, *rest))

    async def _arun_one(self, call: Any, *rest: Any) -> Any:
        return _timed(call, datetime.now(UTC), await super()._arun_one(call, *rest))

    async def _admit(self, given: Any, config: Any, *, is_async: bool) -> tuple[Any, Callable[[Any], Any]]:
        """The node's output if a person declined the calls, and what adds the notes and warnings to an output."""
        config = config or _runnables.ensure_config()  # that of the node which calls this one by hand
        (calls, form), state = self._parse_input(given), self._extract_state(given, config)
        settings, declined = config.get("configurable") or {}, None
        alerts, note = await self._judge(calls, state, settings, is_async)
        if (action := strictest(alerts)) == "interrupt":
            answer = self._ask(calls, alerts)
            is_declined = answer is not True and not (isinstance(answer, Mapping) and answer.get("approved") is True)
        else:
            self.guard.announce(alerts)
            if action == "block":
                raise refusal(alerts)
            # A node runs again from its start on resuming. A refusal stands even if no rule fires this time.
            answer = _resumed_with(settings) if self.guard.may_interrupt else None
            is_declined = answer is False or (isinstance(answer, Mapping) and answer.get("approved", True) is not True)
        if is_declined:
            reason = answer.get("reason") if isinstance(answer, Mapping) else None
            text = f"User rejected the tool calls of this turn, so none ran. {reason or '; '.join(map(str, alerts))}"
            said_no = [_messages.ToolMessage(text, name=c["name"], tool_call_id=c["id"], status="error") for c in calls]
            declined = self._combine_tool_outputs(said_no, form)
        warnings = msgspec.to_builtins([alert for alert in alerts if alert.action == "warn"])

        def finish(output: Any) -> Any:
            for own in map(note_of, said.newest(said.messages_in(output)) if note else ()):
                own.update(note | own)
            return _warned(output, state, warnings, settings) if warnings else output

        return declined, finish

    async def _judge(
        self, calls: list[Any], state: Any, settings: Mapping[str, Any], is_async: bool
    ) -> tuple[list[Alert], dict[str, Any]]:
        """With the note for the calls' results."""
        try:
            held = said.as_messages(state if isinstance(state, list) else _held(state, self._messages_key) or [])
            messages, thread = held[: len(held) - len(said.newest(held))], str(settings.get("thread_id"))
            saved = self._recalls and Checkpoints.of(settings, self._messages_key, messages, self._unsaved, is_async)
            whole = await self._recalled(saved, thread, held, messages) if saved else None
            with self._conversations.holding(thread, held) as conversation:
                alerts = [
                    alert
                    for entry in conversation.entries(messages, whole, calls, self._catalog)
                    for alert in self.guard.judge(conversation.recorder, entry, self._schemas.get(entry.step.name))
                ]
                return alerts, saved.note(conversation.messages) if saved else {}
        except Undecided:
            raise
        except Exception as error:
            raise Undecided(f"the guard cannot read the graph's messages: {error!r}") from error

    async def _recalled(
        self, saved: Checkpoints, thread: str, held: list[Any], messages: list[Any]
    ) -> list[Any] | None:
        """The whole thread, unless the node's own memory of it will do."""
        with self._conversations.holding(thread, held) as conversation:
            follows = conversation.follows(messages)
            if follows and conversation.invocation is saved.invocation:  # so no other process has had the thread
                return None
            known = remembered(conversation.messages, messages)
        whole = await saved.recall(known)  # without the lock, which other tasks of the loop may need
        conversation.invocation = saved.invocation
        return None if follows and len(whole) == len(known) else whole

    def _ask(self, calls: list[Any], alerts: list[Alert]) -> Any:
        question = {
            "message": str(refusal(alerts)),
            "alerts": msgspec.to_builtins(alerts),
            "tool_calls": [{key: call[key] for key in ("id", "name", "args")} for call in calls],
        }
        try:
            return _graph.interrupt(question)
        except BaseException:  # the pause; on resuming, the same alerts are found again
            self.guard.announce(alerts)
            raise


def _at_once[T](work: Coroutine[Any, Any, T]) -> T:
    """The result of a coroutine that never suspends."""
    try:
        work.send(None)
    except StopIteration as done:
        result: T = done.value
        return result
    raise AssertionError("it suspended")


def _held(state: Any, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


def _timed(call: Any, began: datetime, output: Any) -> Any:
    times = {"at": began.isoformat(), "ms": (datetime.now(UTC) - began).total_seconds() * 1000}
    for message in said.messages_in(output):
        if said.kind_of(message) == "tool" and message.tool_call_id == call["id"]:
            message.response_metadata.setdefault(NOTE, times)
    return output


def _resumed_with(settings: Mapping[str, Any]) -> Any:
    if (notes := settings.get("__pregel_scratchpad")) is None:
        return None
    return notes.resume[0] if notes.resume else notes.get_null_resume(False)


def _warned(output: Any, state: Any, warnings: list[Any], settings: Mapping[str, Any]) -> Any:
    """The state ends up with the earlier warnings and the new ones, whether or not its key has a reducer."""
    if isinstance(state, list):
        return output
    has_reducer = False
    with suppress(KeyError):
        has_reducer = hasattr(settings["__pregel_read"].args[1][WARNINGS], "operator")
    update = {WARNINGS: warnings if has_reducer else [*(_held(state, WARNINGS) or ()), *warnings]}
    return output | update if isinstance(output, dict) else [*output, _graph.Command(update=update)]
