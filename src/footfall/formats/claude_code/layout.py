"""Where Claude Code keeps a session's sub-agent transcripts.

<project>/<session>.jsonl
<project>/<session>/subagents/**/agent-<id>.jsonl, with agent-<id>.meta.json
<project>/agent-<id>.jsonl    (version 2.0)
"""

from __future__ import annotations

import re
from collections.abc import Container, Iterable
from pathlib import Path

import msgspec

from footfall.errors import InputError
from footfall.formats.audit import Audit
from footfall.formats.files import open_log
from footfall.formats.naming import PLAIN_ID, UUID

_ENDINGS = (".jsonl", ".jsonl.gz", ".jsonl.zst")
_TRANSCRIPT = re.compile(r"agent-(.+)\.jsonl(?:\.gz|\.zst)?")


class Meta(msgspec.Struct, rename="camel"):
    agent_type: str | None = None
    tool_use_id: str | None = None


def agent_id(path: Path) -> str | None:
    match = _TRANSCRIPT.fullmatch(path.name)
    return match[1] if match else None


def session_id(path: Path) -> str:
    """The session that a file is named after."""
    return path.name.partition(".")[0]


def filed_under(path: Path) -> str | None:
    """The session of a file that still has the name, or lies in the folder, that Claude Code gave it."""
    name = session_id((agent_id(path) and _session_folder(path)) or path)
    return name if UUID.fullmatch(name) else None


def session_file(path: Path, candidates: Container[str]) -> str | None:
    """Which of the candidates is the session that this file is a sub-agent transcript of, if any."""
    if agent_id(path) is None:
        return None
    stem = _session_folder(path) or path.parent / _declared_session(path)
    files = (f"{stem}{ending}" for ending in _ENDINGS)
    return next((file for file in files if file in candidates and agent_id(Path(file)) is None), None)


class Transcripts:
    """The sub-agent files of one session, by agent id."""

    def __init__(self, session: Path, companions: Iterable[str]) -> None:
        self._session = session
        self.asked_for = _by_agent(map(Path, companions))
        folder = session.parent / session_id(session) / "subagents"
        self.paths = _by_agent(sorted(folder.rglob("agent-*"))) | self.asked_for

    def has(self, agent: str) -> bool:
        if agent not in self.paths and PLAIN_ID.fullmatch(agent) and agent != agent_id(self._session):
            beside = (self._session.with_name(f"agent-{agent}{ending}") for ending in _ENDINGS)
            self.paths |= _by_agent(path for path in beside if path.is_file())
        return agent in self.paths


def meta(transcript: Path, audit: Audit) -> Meta:
    path = transcript.with_name(f"agent-{agent_id(transcript)}.meta.json")
    if not path.is_file():
        return Meta()
    try:
        with open_log(str(path), audit) as file:
            return msgspec.convert(next(file.head(), None), Meta)
    except (InputError, ValueError):
        audit.note(str(path), None, "the sub-agent's description cannot be read")
        return Meta()


def _by_agent(paths: Iterable[Path]) -> dict[str, Path]:
    return {agent: path for path in paths if (agent := agent_id(path))}


def _session_folder(transcript: Path) -> Path | None:
    return next((folder.parent for folder in transcript.parents if folder.name == "subagents"), None)


def _declared_session(path: Path) -> str:
    try:
        with open_log(str(path), Audit()) as log:
            return next((str(r["sessionId"]) for r in log.head() if isinstance(r, dict) and "sessionId" in r), "")
    except InputError:
        return ""  # it stays a source of its own, and reading that reports the fault
