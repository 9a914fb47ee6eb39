"""What every log reader builds on: a session's spans, with their ids, nesting and order.

    turn or sub-agent > model call > tool call > sub-agent

Spans are handed over as soon as they are complete, so a long log is never held in memory. Ids depend only
on keys found in the log, so reading a file again after it has grown gives the same spans the same ids.
Every `at` is in Unix nanoseconds, or None where the log has no time.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from hashlib import sha256
from pathlib import PureWindowsPath
from typing import Any

from footfall.formats.steps import COST, Call, Reply, stretch
from footfall.model import codec
from footfall.model.span import DELTA, REWARD, RUN_TOTAL, SOURCE, TASK, TRIAL, UNTIMED, Span

ORPHAN_RESULT = "a tool result whose call is not in the log"
MISSING_TRANSCRIPT = "a sub-agent's transcript is missing"
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "seed")
_OPEN_REPLIES = 4  # the pieces of one answer can be interleaved with those of its neighbours


class Session:
    """One run: a main thread and its sub-agents, in one trace."""

    def __init__(self, source: str, session_id: str, *, provider: str | None = None) -> None:
        self.source, self.id, self.provider = source, session_id, provider
        self.attributes: dict[str, Any] = {SOURCE: source, "session.id": session_id}  # for every later span
        self.calls: dict[str, Call] = {}  # by key, those still waiting for their first result
        self.threads: list[Thread] = []
        self.done: list[Span] = []
        self.made: set[tuple[str, str]] = set()  # kinds and keys; logs repeat records, and each step counts once
        self.running: list[Call] = []  # answered, but going on in the background
        self.is_timed = False
        self._prefix = f"traza-import/1\0{source}\0{session_id}\0"
        self.trace_id = sha256(f"{self._prefix}trace\0".encode()).hexdigest()[:32]

    def describe(self, *, version: str | None, folder: str | None) -> None:
        if version:
            self.attributes["service.version"] = version
        if folder and "code.project" not in self.attributes:
            self.attributes["code.project"] = PureWindowsPath(folder).name or folder  # it splits on either slash

    def span_id(self, kind: str, key: str) -> str:
        return sha256(f"{self._prefix}{kind}\0{key}".encode()).hexdigest()[:16]

    def has_call(self, key: str) -> bool:
        return ("tool", key) in self.made

    def drain(self) -> list[Span]:
        """The spans completed since the last time."""
        spans = self.done[:]
        self.done.clear()
        return spans

    def finish(self) -> Iterator[Span]:
        """All that is left, when the log has ended."""
        for call in (*self.calls.values(), *self.running):
            call.close()
        for thread in self.threads:
            thread.close()
        yield from self.drain()

    def conclude(
        self, outcome: str | None, *, task: str | None = None, trial: int | None = None, reward: float | None = None
    ) -> None:
        """Say what the run attempted and how it ended, as far as the log tells. Call it after the last step."""
        own = {"session.outcome": outcome, TASK: task, TRIAL: trial, REWARD: reward}
        if own := {key: value for key, value in own.items() if value is not None}:
            main = self.threads[0]
            self.done.append(main.span("verdict", "", "verdict", main.clock if self.is_timed else None, None, own))

    def total(self, *, input: int | None = None, output: int | None = None, cost: float | None = None) -> None:
        """Record usage that the log gives only for the whole run. Leave out what the model calls already carry."""
        own = {"gen_ai.usage.input_tokens": input, "gen_ai.usage.output_tokens": output, COST: cost}
        if own := {key: value for key, value in own.items() if value is not None}:
            main = self.threads[0]
            kind = {"traceloop.span.kind": "workflow"}  # or its token counts would make it a model call
            self.done.append(main.span("total", "", RUN_TOTAL, main.clock if self.is_timed else None, None, kind | own))


class Thread:
    """One conversation. Its steps start in the order in which they are added, whatever their timestamps say."""

    def __init__(self, session: Session, *, agent: str, conversation: str, after: int = 0) -> None:
        self.session = session
        self.model: str | None = None
        self.clock = after  # every later span of the thread starts after this
        self._attributes = {"gen_ai.agent.name": agent, "gen_ai.conversation.id": conversation}
        self._agent: Span | None = None
        self._turn: Span | None = None
        self._replies: dict[str, Reply] = {}
        self._unheard: list[dict[str, Any]] = []  # the next model call's input
        self._delta = True
        self.request: dict[str, Any] = {}  # attributes for every later model call
        session.threads.append(self)

    @property
    def scope(self) -> Span | None:
        """The span that the next model call goes under."""
        return self._agent or self._turn

    def crash(self, cause: str | None, at: int | None = None) -> None:
        """Give a run that ended before its first model call one failed step, so that it is counted with the others."""
        self.begin_agent("crash", at, parent_id=None)
        if scope := self._agent:
            scope.status, scope.attributes["output.value"] = "error", cause

    def begin_agent(self, key: str, at: int | None, *, parent_id: str | None) -> None:
        """Make this a sub-agent's thread: all that follows sits under one agent span."""
        name = f"invoke_agent {self._attributes['gen_ai.agent.name']}"
        self._agent = self.span("agent", key, name, at, parent_id, {"gen_ai.operation.name": "invoke_agent"})

    def begin_turn(self, key: str, at: int | None) -> None:
        if self._agent is None and ("turn", key) not in self.session.made:
            self.end_turn(None)
            self._turn = self.span("turn", key, "turn", at, None, {})

    def end_turn(self, at: int | None) -> None:
        self._reach(at)
        if self._turn is not None:
            self.session.done.append(self._turn)
            self._turn = None

    def fail_turn(self) -> None:
        if scope := self._agent or self._turn:
            scope.status = "error"

    def offer(self, tools: Any) -> None:
        """Keep the tool catalog for every later model call. As text, it is parsed once and not for each of them."""
        if tools and isinstance(tools, list):
            self.request["gen_ai.tool.definitions"] = codec.encode(tools).decode()

    def sample(self, settings: Mapping[str, Any]) -> None:
        """Keep the sampling parameters among a model's settings, for every later model call."""
        for name in _SAMPLING:
            if type(value := settings.get(name)) in (int, float):
                self.request[f"gen_ai.request.{name}"] = value

    def hear(self, role: str, text: str, at: int | None) -> None:
        """Add a message to what the model is told next."""
        self._unheard.append({"role": role, "parts": [{"type": "text", "content": text}]})
        self._reach(at)

    def compact(self) -> None:
        """The history was replaced: what the model hears from here on is its whole input."""
        self._unheard, self._delta = [], False

    def reply(self, key: str, at: int | None, *, since: int | None = None) -> Reply:
        """The model call with this key, which is begun (at `since`, if that is known) when it is new."""
        reply = self._replies.get(key)
        if reply is None:
            repeated = ("llm", key) in self.session.made
            scope = self._agent or self._turn
            name = f"chat {self.model}" if self.model else "chat"
            start = at if since is None or (at is not None and at < since) else since
            reply = Reply(self.span("llm", key, name, start, scope.span_id if scope else None, {}))
            if repeated:
                return reply  # handed over long ago: this copy only lends its id to new tool calls
            self._open(key, reply)
        stretch(reply.span, at)
        self._reach(at)
        return reply

    def call(
        self, reply: Reply | None, key: str, call_id: str, name: str, arguments: Any, at: int | None
    ) -> Call | None:
        """Add a tool call that `reply` (if the log has one) asks for. None if the log has told of it before."""
        session = self.session
        if session.has_call(key):
            return None
        if reply is not None:
            reply.parts.append({"type": "tool_call", "id": call_id, "name": name, "arguments": arguments})
        parent = self.scope if reply is None else reply.span
        attributes = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": name,
            "gen_ai.tool.call.id": call_id,
        }
        if arguments is not None:
            attributes["gen_ai.tool.call.arguments"] = arguments
        span = self.span("tool", key, f"execute_tool {name}", at, parent.span_id if parent else None, attributes)
        session.calls[key] = call = Call(span, name, arguments, session.done)
        return call

    def answer(self, key: str, call_id: str, text: str, at: int | None) -> Call | None:
        """Tell the model a result. Returns its call, which the reader ends, declines or adds to `session.running`."""
        part = {"type": "tool_call_response", "id": call_id, "response": text}
        self._unheard.append({"role": "tool", "parts": [part]})
        self._reach(at)
        return self.session.calls.pop(key, None)

    def close(self) -> None:
        self.end_turn(None)
        replies = list(self._replies.values())
        self.session.done += [reply.span for reply in replies]
        if self._agent is not None:
            if replies and replies[-1].parts and replies[-1].parts[-1]["type"] == "text":
                self._agent.attributes["output.value"] = replies[-1].parts[-1]["content"]
            self.session.done.append(self._agent)

    def _open(self, key: str, reply: Reply) -> None:
        attributes = reply.span.attributes
        attributes["gen_ai.operation.name"] = "chat"
        attributes |= self.request
        if self.session.provider:
            attributes["gen_ai.provider.name"] = self.session.provider
        if self.model:
            attributes["gen_ai.request.model"] = self.model
        attributes["gen_ai.input.messages"], attributes[DELTA] = self._unheard, self._delta
        if (scope := self._agent or self._turn) and "input.value" not in scope.attributes:
            # The task is the last thing said before the first answer; the agent's own preamble comes earlier.
            for message in self._unheard:
                if message["role"] == "user":
                    scope.attributes["input.value"] = message["parts"][0]["content"]
        self._unheard, self._delta = [], True
        self._replies[key] = reply
        if len(self._replies) > _OPEN_REPLIES:
            self.session.done.append(self._replies.pop(next(iter(self._replies))).span)

    def _reach(self, at: int | None) -> None:
        if scope := self._agent or self._turn:
            stretch(scope, at)

    def span(self, kind: str, key: str, name: str, at: int | None, parent: str | None, own: dict[str, Any]) -> Span:
        session = self.session
        attributes = {**session.attributes, **self._attributes, **own}
        if at is None:
            attributes[UNTIMED] = True
        else:
            session.is_timed = True
        start = self.clock = at if at is not None and at > self.clock else self.clock + 1
        self._reach(start)
        span_id = session.span_id(kind, key)
        session.made.add((kind, key))
        return Span(session.trace_id, span_id, name, session.source, start, start, parent, "", attributes)
