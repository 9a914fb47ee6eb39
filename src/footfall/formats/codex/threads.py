"""Who a Codex thread is: its session, the call that spawned it, and the history that it only inherited."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from footfall.errors import InputError
from footfall.formats.audit import Audit
from footfall.formats.codex.records import Line
from footfall.formats.content import object_at
from footfall.formats.files import LogFile, open_log
from footfall.formats.naming import UUID

_UUID7 = re.compile(r"[0-9a-f]{8}-[0-9a-f]{4}-7")
_ROLLOUT = re.compile(rf"rollout-.*({UUID.pattern})\.jsonl(?:\.gz|\.zst)?")
_CALL_ID = re.compile(rb'"call_id":\s*"([\w-]+)"')
_PAUSE_NS = 500_000_000  # copying history takes microseconds a record, and no model answers this fast


class Header(msgspec.Struct):
    id: str
    timestamp: str | None = None
    cwd: str | None = None
    cli_version: str | None = None
    session_id: str | None = None
    parent_thread_id: str | None = None
    forked_from_id: str | None = None
    agent_role: str | None = None
    agent_nickname: str | None = None
    subagent_history_start_ordinal: int | None = None
    source: Any = None

    @property
    def agent_name(self) -> str:
        """A sub-agent's. Codex's own helpers have no role, only a purpose such as `{"subagent": "review"}`."""
        purpose = object_at(self.source, "subagent").get("other") or object_at(self.source).get("subagent")
        return self.agent_role or self.agent_nickname or (purpose if isinstance(purpose, str) else "") or "subagent"


def is_old_header(record: dict[str, Any]) -> bool:
    return (
        "type" not in record and {"id", "timestamp"} <= record.keys() and not {"instructions", "git"}.isdisjoint(record)
    )


def header(log: LogFile) -> Header | None:
    """The thread's own description. A fork has a second one, which is its parent's."""
    for record in log.head():
        if isinstance(record, dict) and (record.get("type") == "session_meta" or is_old_header(record)):
            fields = object_at(record, "payload") or record
            spawn = object_at(fields, "source", "subagent", "thread_spawn")
            try:
                return msgspec.convert(spawn | {k: v for k, v in fields.items() if v is not None}, Header)
            except msgspec.ValidationError:
                continue
    return None


def named_thread(path: Path) -> str | None:
    match = _ROLLOUT.fullmatch(path.name)
    return match[1] if match else None


class Relatives:
    """The logs of other threads, found by their names beside this one or in other days' folders."""

    def __init__(self, path: Path) -> None:
        self._folder = path.absolute().parent

    def find(self, thread: str) -> Path | None:
        return self._same_day.get(thread) or self._other_days.get(thread)

    def root(self, own: Header) -> str:
        """The thread at the top of a sub-agent's ancestry, as far as it can be followed."""
        if own.parent_thread_id and own.session_id and own.session_id != own.id:
            return own.session_id
        line, ancestor = [own.id], own
        while (parent := ancestor.parent_thread_id) and parent not in line:
            line.append(parent)
            ancestor = self._header(parent)
        return line[-1]

    def spawning_call(self, parent: str, child: str) -> str | None:
        """The id of the parent's call that spawned a thread: the first whose record mentions it."""
        if path := self.find(parent):
            needle = child.encode()
            try:
                with open_log(str(path), Audit()) as log:
                    mentions = (_CALL_ID.search(chunk) for _, chunk in log.chunks() if needle in chunk)
                    return next((match[1].decode() for match in mentions if match), None)
            except InputError:
                pass  # reported when that file is itself read
        return None

    def _header(self, thread: str) -> Header:
        if path := self.find(thread):
            try:
                with open_log(str(path), Audit()) as log:
                    return header(log) or Header(thread)
            except InputError:
                pass
        return Header(thread)

    @cached_property
    def _same_day(self) -> dict[str, Path]:
        return _by_thread(self._folder.glob("rollout-*"))

    @cached_property
    def _other_days(self) -> dict[str, Path]:
        if not all(part.isdigit() for part in self._folder.parts[-3:]):
            return {}
        return _by_thread(self._folder.parents[2].glob("*/*/*/rollout-*"))


class Inheritance:
    """Finds the end of the history that a fork copies from its parent, under new timestamps, before its own work."""

    def __init__(self, own: Header) -> None:
        self._own = own
        self._previous: int | None = None
        self._by_turn = False
        self.active = bool(own.forked_from_id or own.subagent_history_start_ordinal)

    def covers(self, line: Line, at: int | None) -> bool:
        own, turn = self._own, line.payload.turn_id if line.payload else None
        if own.subagent_history_start_ordinal is not None and line.ordinal is not None:
            self.active = line.ordinal < own.subagent_history_start_ordinal
        elif turn and _UUID7.match(turn) and _UUID7.match(own.id):
            # These ids begin with the time at which they were made, and copying does not change them.
            self._by_turn, self.active = True, turn[:13] < own.id[:13]
        elif not self._by_turn and at and self._previous:
            self.active = at - self._previous < _PAUSE_NS
        self._previous = at
        return self.active


def _by_thread(paths: Iterable[Path]) -> dict[str, Path]:
    return {thread: path for path in paths if (thread := named_thread(path))}
