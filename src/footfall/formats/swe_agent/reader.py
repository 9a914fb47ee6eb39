"""From a `.traj` document to spans. `trajectory` has the steps; `history` gives only the prompts."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from footfall.formats.builder import Session, Thread
from footfall.formats.content import Block, text_of, value_at
from footfall.formats.files import LogFile
from footfall.formats.naming import Unsettled, run_id, task_named_by
from footfall.formats.swe_agent import commands
from footfall.model import codec
from footfall.model.span import FOLDER, Span

NAME = "swe-agent"
_HARNESS_EXITS = ("Exit due to ", "Exiting due to ")


class _Stats(msgspec.Struct):
    instance_cost: float | None = None
    tokens_sent: int | None = None
    tokens_received: int | None = None


class _Info(msgspec.Struct):
    swe_agent_version: str | None = None
    model_stats: _Stats | None = None


class _Step(msgspec.Struct, gc=False):
    action: str | None = None
    observation: str | None = None
    thought: str | None = None
    execution_time: float | None = None
    state: dict[str, Any] | str | None = None


class _Message(msgspec.Struct, gc=False):
    role: str = ""
    content: str | list[Block] | None = None
    is_demo: bool = False


class _Attempt(msgspec.Struct):
    trajectory: list[_Step] = []
    history: list[_Message] = []
    info: _Info = msgspec.field(default_factory=_Info)
    replay_config: dict[str, Any] | str | None = None


class _Document(_Attempt):
    attempts: list[_Attempt] = []  # of an agent that retries; the top level then repeats the best one


_decode = msgspec.json.Decoder(_Document, strict=False).decode


def recognises(record: Any) -> bool:
    if type(record) is not dict:
        return False
    attempts = record.get("attempts")
    if type(attempts) is list and attempts and type(attempts[0]) is dict:
        record = attempts[0]
    steps = record.get("trajectory")
    if type(steps) is not list:
        return False
    if not steps:
        return "history" in record and "environment" in record
    return type(steps[0]) is dict and steps[0].keys() >= {"action", "observation", "thought"}


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    for document in log.records(_decode):
        attempts = document.attempts or [document]
        if not any(attempt.trajectory for attempt in attempts):
            log.note("a run without steps")
            continue
        config = codec.parsed(attempts[0].replay_config)
        task = value_at(config, "problem_statement", "id") or task_named_by(log.path)
        # The first step's running time tells a run from a rerun while the file is still being rewritten.
        steps = [step for attempt in attempts for step in attempt.trajectory]
        timed = next((step for step in steps if step.execution_time), None)
        session = Session(NAME, run_id(NAME, task, timed or [steps, attempts[0].info.model_stats]))
        log.unsettled[session.trace_id] = Unsettled(renames=timed is None)
        session.describe(version=attempts[0].info.swe_agent_version, folder=None)
        thread = Thread(session, agent=NAME, conversation=session.id)
        for number, attempt in enumerate(attempts):
            _read_attempt(thread, str(number), attempt)
        counted = [document] if document.info.model_stats else attempts
        stats = [each.info.model_stats for each in counted if each.info.model_stats]
        # A replay, or a person playing the model, leaves zeros.
        session.total(
            input=sum(each.tokens_sent or 0 for each in stats) or None,
            output=sum(each.tokens_received or 0 for each in stats) or None,
            cost=sum(each.instance_cost or 0 for each in stats) or None,
        )
        session.conclude(None, task=task)
        yield from session.finish()


def _read_attempt(thread: Thread, key: str, attempt: _Attempt) -> None:
    model = value_at(codec.parsed(attempt.replay_config), "agent", "model")
    thread.model = value_at(model, "name")
    thread.sample(model if type(model) is dict else {})
    thread.begin_turn(key, None)
    if key != "0":
        thread.compact()
    for message in attempt.history:
        if not message.is_demo:
            if message.role == "assistant":
                break
            thread.hear(message.role, text_of(message.content), None)
    state: Any = attempt.trajectory[0].state if attempt.trajectory else None
    for number, step in enumerate(attempt.trajectory):
        # Version 0 wrote the state before the action, as text; version 1 writes the state after it.
        if type(step.state) is str:
            state = codec.parsed(step.state)
        _read_step(thread, f"{key}.{number}", step, state)
        if type(step.state) is dict and step.state:
            state = step.state


def _read_step(thread: Thread, key: str, step: _Step, state: Any) -> None:
    action, observation, thought = step.action or "", step.observation or "", step.thought or ""
    if not action.strip() and thought.startswith(_HARNESS_EXITS):
        return
    reply = thread.reply(key, None)
    reply.say(thought)
    if not action.strip():  # the answer could not be parsed, and the model was asked again
        return
    open_file, folder = (str(value_at(state, name) or "") for name in ("open_file", "working_dir"))
    name, arguments = commands.parse(action, "" if open_file == "n/a" else open_file, folder)
    thread.call(reply, key, key, name, arguments, None)
    if call := thread.answer(key, key, observation, None):
        call.write(observation, None)
        if folder:
            call.span.attributes[FOLDER] = folder
        if step.execution_time == 0 and step.state == {} and not observation:  # blocked, or not valid shell
            call.reject()
        else:
            call.end(failed=commands.has_failed(name, observation))
