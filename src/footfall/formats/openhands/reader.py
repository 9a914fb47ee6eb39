"""Finds the runs in a file: an array of events, an evaluation's line, or single events with their companions."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from footfall.errors import InputError
from footfall.formats.builder import Session, Thread
from footfall.formats.content import object_at
from footfall.formats.files import LogFile, open_log
from footfall.formats.naming import Unsettled, run_id
from footfall.formats.openhands import classic, layout, sdk
from footfall.formats.openhands.run import Metrics, Run
from footfall.model import codec
from footfall.model.span import Span

NAME = "openhands"
_LISTS = ("history", "trajectory", "events", "items")  # an evaluation, then what the servers return
_VERDICTS = ("resolved", "score", "result", "success", "passed")


def recognises(record: Any) -> bool:
    if _is_event(record) or (type(record) is dict and record.keys() >= {"history", "instruction", "metrics"}):
        return True
    return any(map(_is_event, (_events_of(record) or ())[:1]))


def _is_event(record: Any) -> bool:
    return classic.is_event(record) or sdk.is_event(record)


def _events_of(record: Any) -> list[Any] | None:
    if type(record) is dict:
        record = next((record[name] for name in _LISTS if type(record.get(name)) is list), None)
    if type(record) is not list:
        return None
    if record and type(record[0]) is list:  # evaluations used to pair each action with its observation
        return [event for pair in record for event in (pair if type(pair) is list else [pair])]
    return record


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    loose = []
    for record in log.records(codec.decode):
        if _is_event(record):
            loose.append(record)
        elif events := _events_of(record):
            yield from _read_run(log, events, record if type(record) is dict else {}, None)
        elif type(record) is dict and "history" in record:
            log.note("a run without steps")
        else:
            log.skip("neither an event nor a run")
    state = None
    for path in companions:
        try:
            with open_log(path, log.audit) as file:
                if os.path.basename(path) == layout.STATE:
                    state = next(file.records(msgspec.json.Decoder(sdk.State).decode), None)
                else:
                    loose += file.records(codec.decode)
        except InputError as error:
            log.audit.skipped += 1
            log.audit.note(path, error.line, error.reason)
    if loose:
        yield from _read_run(log, loose, {}, state)


def _read_run(log: LogFile, events: list[Any], result: dict[str, Any], state: sdk.State | None) -> Iterator[Span]:
    first = events[0] if type(events[0]) is dict else {}
    task = None if result.get("instance_id") is None else str(result["instance_id"])
    mark = [first.get("id"), first["timestamp"]] if first.get("timestamp") else events
    is_sdk = "kind" in first
    # A fork begins with copies of its parent's events, so only the state tells the two apart.
    session = Session(f"{NAME}-sdk" if is_sdk else NAME, (state and state.id) or run_id(NAME, task, mark))
    log.unsettled[session.trace_id] = Unsettled(renames=mark is events or is_sdk)  # the state may come late
    thread = Thread(session, agent=NAME, conversation=session.id)
    run: Run = sdk.SdkRun(thread, log.note) if is_sdk else classic.ClassicRun(thread, log.note)
    if state and isinstance(run, sdk.SdkRun):
        run.adopt(state)
    metadata = object_at(result, "metadata")
    if model := object_at(metadata, "llm_config") or object_at(metadata, "llm"):
        thread.model = str(model.get("model") or "") or None
        thread.sample(model)
    for number, event in enumerate(events):
        try:
            if type(event) is not dict:
                log.skip("an event that is no object")
            elif unknown := run.add(event, str(number)):
                log.skip(f"an event of the unknown kind {unknown!r}")
        except msgspec.ValidationError as error:
            log.skip(f"unexpected event: {error}")
    if not run.replies:
        if result:  # an idle conversation is usual; an evaluation that did nothing is not
            log.note("a run without steps")
        return
    if metrics := object_at(result, "metrics"):
        try:
            run.metrics = [msgspec.convert(metrics, Metrics)]
        except msgspec.ValidationError as error:
            log.note(f"unexpected metrics: {error}")
    run.account()
    session.conclude(_verdict(result), task=task)
    yield from session.finish()


def _verdict(result: dict[str, Any]) -> str | None:
    """Each benchmark words its own. Only a plain true or false is taken."""
    tests = object_at(result, "test_result")
    for holder in (object_at(result, "report"), object_at(tests, "report"), tests):
        for name in _VERDICTS:
            if type(holder.get(name)) is bool:
                return "success" if holder[name] else "failure"
    return None
