"""From tau-bench's results, an array with one entry for each trial of a task, to spans."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

import msgspec

from footfall.formats.builder import Session, Thread
from footfall.formats.chat import Chat, Message
from footfall.formats.content import text_of, verdict
from footfall.formats.entries import documents, each_of, first_of
from footfall.formats.files import LogFile
from footfall.formats.steps import Call, Reply
from footfall.model import codec
from footfall.model.span import Span

NAME = "tau-bench"
_API_OUTPUT = "API output: "
_DOMAIN = re.compile(r"\s*# (\w+) agent policy", re.IGNORECASE)
# Only the file's name tells the model: as the benchmark writes it, or as its published results are called.
_MODEL = re.compile(r"(?:tool-calling-)?(.+?)(?:-[\d.]+_range_|-(?:airline|retail)\.)")


class _Info(msgspec.Struct):
    error: str | None = None


class _Trial(msgspec.Struct):
    task_id: int | str
    traj: list[msgspec.Raw]
    reward: float | None = None
    trial: int | None = None
    info: _Info | None = None


_decode_trial = msgspec.json.Decoder(_Trial, strict=False).decode
_decode_message = msgspec.json.Decoder(Message).decode


def recognises(record: Any) -> bool:
    first = first_of(record)
    return isinstance(first, dict) and "task_id" in first and isinstance(first.get("traj"), list)


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    model, agent = _MODEL.match(Path(log.path).name), None
    trials = list(documents(log, _decode_trial))
    # A trial that crashed has no messages, but counts with the others.
    for opening in each_of(log, [trial.traj[0] for trial in trials if trial.traj][:1], _decode_message):
        agent = _DOMAIN.match(text_of(opening.content))
    name = (agent[1].lower() if agent else NAME) + (f"/{model[1]}" if model else "")
    for trial in trials:
        yield from _run(log, trial, name, model[1] if model else None)


def _settle(call: Call, text: str, flagged: bool | None) -> None:
    call.end(failed=text.startswith(("Error", "Unknown action ")))


def _run(log: LogFile, trial: _Trial, agent: str, model: str | None) -> Iterator[Span]:
    messages = list(each_of(log, trial.traj, _decode_message))
    digest = sha256(codec.encode(messages or trial.info)).hexdigest()[:8]
    session = Session(NAME, f"tau-{trial.task_id}-{trial.trial or 0}-{digest}")
    chat = Chat(Thread(session, agent=agent, conversation=session.id), note=log.note, settle=_settle)
    chat.thread.model = model
    for message in messages:
        text = message.content
        if message.role == "user" and isinstance(text, str) and text.startswith(_API_OUTPUT) and chat.latest:
            _written_call(chat, chat.latest, text.removeprefix(_API_OUTPUT))
        else:
            chat.add(message)
    if chat.latest is None:
        chat.thread.crash(trial.info.error if trial.info else None)
    session.conclude(verdict(trial.reward), task=str(trial.task_id), trial=trial.trial, reward=trial.reward)
    yield from session.finish()


def _written_call(chat: Chat, reply: Reply, result: str) -> None:
    """The `act` and `react` agents write a call into their text, and get its result as a user's message."""
    action = codec.parsed(reply.parts[-1].get("content", "").rpartition("Action:")[2]) if reply.parts else None
    if isinstance(action, dict) and isinstance(name := action.get("name"), str):
        chat.call(reply, None, name, action.get("arguments"))
        chat.result(name, result)
    else:
        chat.hear("user", _API_OUTPUT + result)
