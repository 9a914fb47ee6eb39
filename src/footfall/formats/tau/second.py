"""From tau2-bench's results to spans: one file with all simulations, or `results.json` and a file for each."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec

from footfall.formats.builder import Session, Thread
from footfall.formats.chat import Chat, Message, ToolCall
from footfall.formats.content import nanoseconds, text_of, verdict
from footfall.formats.entries import documents, each_of, first_of, read_beside
from footfall.formats.files import LogFile
from footfall.formats.steps import COST
from footfall.model.span import Span

NAME = "tau2-bench"
_USUAL_AGENT = "llm_agent"


class _Usage(msgspec.Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Message(Message, gc=False):
    timestamp: str | None = None
    requestor: str = "assistant"
    cost: float | None = None
    usage: _Usage | None = None
    tool_messages: list[_Message] | None = None
    contains_speech: bool | None = None


class _Tick(msgspec.Struct, gc=False):
    """A moment of a voice simulation, in which both sides may speak."""

    timestamp: str | None = None
    user_chunk: _Message | None = None
    agent_chunk: _Message | None = None
    agent_tool_calls: list[ToolCall] = []
    agent_tool_results: list[_Message] = []


class _Reward(msgspec.Struct):
    reward: float | None = None


class _Simulation(msgspec.Struct):
    id: str
    task_id: str | int
    trial: int | None = None
    start_time: str | None = None
    termination_reason: str | None = None
    reward_info: _Reward | None = None
    agent_cost: float | None = None
    policy: str | None = None
    messages: list[msgspec.Raw] | None = None
    ticks: list[msgspec.Raw] | None = None


class _Agent(msgspec.Struct):
    implementation: str = _USUAL_AGENT
    llm: str | None = None
    llm_args: dict[str, Any] | None = None


class _Environment(msgspec.Struct):
    domain_name: str = NAME
    policy: str | None = None


class _Info(msgspec.Struct):
    agent_info: _Agent = msgspec.field(default_factory=_Agent)
    environment_info: _Environment = msgspec.field(default_factory=_Environment)

    @property
    def agent(self) -> str:
        """Task ids repeat across domains, and two models' attempts are not trials of one another."""
        variant = None if self.agent_info.implementation == _USUAL_AGENT else self.agent_info.implementation
        return "/".join(filter(None, (self.environment_info.domain_name, variant, self.agent_info.llm)))


class _Results(msgspec.Struct):
    info: _Info | None = None
    simulations: list[msgspec.Raw] | None = None
    task_id: Any = None  # mostly, only a simulation has one


_decode_results = msgspec.json.Decoder(_Results).decode
_decode_simulation = msgspec.json.Decoder(_Simulation, strict=False).decode
_decode_message = msgspec.json.Decoder(_Message, strict=False).decode
_decode_tick = msgspec.json.Decoder(_Tick, strict=False).decode


def recognises(record: Any) -> bool:
    first = first_of(record)
    if not isinstance(first, dict):
        return False
    if isinstance(simulations := first.get("simulations"), list):
        first = first_of(simulations)
    return isinstance(first, dict) and {"id", "task_id", "termination_reason"} <= first.keys()


def _decode(data: bytes | msgspec.Raw) -> _Results | _Simulation:
    results = _decode_results(data)
    return results if results.task_id is None or results.simulations else _decode_simulation(data)


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    for document in documents(log, _decode):
        if isinstance(document, _Results):
            for simulation in each_of(log, document.simulations, _decode_simulation):
                yield from _run(log, simulation, document.info or _Info())
        else:
            folder = Path(log.path).resolve().parent
            is_filed = folder.name == "simulations"
            shared = read_beside(log, folder.parent / "results.json", _decode_results) if is_filed else None
            yield from _run(log, document, (shared and shared.info) or _Info())


def _run(log: LogFile, simulation: _Simulation, info: _Info) -> Iterator[Span]:
    session = Session(NAME, simulation.id)
    before = nanoseconds(simulation.start_time)
    thread = Thread(session, agent=info.agent, conversation=session.id, after=before or 0)
    thread.model = info.agent_info.llm
    thread.sample(info.agent_info.llm_args or {})
    chat = Chat(thread, note=log.note)
    if policy := simulation.policy or info.environment_info.policy:
        chat.hear("system", policy)
    messages = each_of(log, simulation.messages, _decode_message)
    priced = False
    for place, message in enumerate(messages if simulation.messages else _spoken(log, simulation.ticks)):
        at = nanoseconds(message.timestamp)
        if message.role == "tool":
            for result in message.tool_messages or (message,):
                at = nanoseconds(result.timestamp)
                if result.requestor == "assistant":  # the simulated user has tools too, which the agent cannot see
                    chat.result(result.id or None, text_of(result.content), at, flagged=bool(result.error))
        elif message.role != "assistant":
            chat.add(message, at)
        elif place == 0 and not (message.usage or message.tool_calls):
            chat.hear("assistant", text_of(message.content), at)  # the scripted greeting
        elif reply := chat.add(message, at, since=before):
            if used := message.usage:
                reply.meter(input=used.prompt_tokens, output=used.completion_tokens, cache_read=None, cache_write=None)
            if message.cost:  # 0 stands for a model without a price
                reply.span.attributes[COST], priced = message.cost, True
        before = at
    if chat.latest is None:
        thread.crash(simulation.termination_reason, before)
    elif simulation.agent_cost and not priced:
        session.total(cost=simulation.agent_cost)
    # The benchmark leaves a fault of its own out of its figures.
    graded = simulation.reward_info and simulation.termination_reason != "infrastructure_error"
    reward = simulation.reward_info.reward if simulation.reward_info and graded else None
    session.conclude(verdict(reward), task=str(simulation.task_id), trial=simulation.trial, reward=reward)
    yield from session.finish()


def _spoken(log: LogFile, ticks: list[msgspec.Raw] | None) -> list[_Message]:
    """A voice simulation as messages: what one side says without a break is one."""
    messages: list[_Message] = []
    speaking: dict[str, _Message] = {}
    for tick in each_of(log, ticks, _decode_tick):
        for role, chunk in (("user", tick.user_chunk), ("assistant", tick.agent_chunk)):
            if not (chunk and (chunk.content or chunk.contains_speech)):
                speaking.pop(role, None)
            elif role in speaking:
                speaking[role].content = text_of(speaking[role].content) + text_of(chunk.content)
            else:
                speaking[role] = _Message(role=role, content=chunk.content, timestamp=tick.timestamp)
                messages.append(speaking[role])
        if tick.agent_tool_calls:
            messages.append(_Message(role="assistant", tool_calls=tick.agent_tool_calls, timestamp=tick.timestamp))
        messages += tick.agent_tool_results
    return messages
