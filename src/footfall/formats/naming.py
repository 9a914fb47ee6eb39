"""The ids in logs, and run ids for logs that have none of their own."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import PurePath
from typing import Any, NamedTuple

from footfall.model import codec

UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
PLAIN_ID = re.compile(r"[\w-]{1,64}")  # an id from a log names a file only if it cannot lead to another folder
_TRAJECTORY = re.compile(r"(.+)\.traj(?:\.json)?(?:\.gz|\.zst)?")


class Unsettled(NamedTuple):
    """How a run's ids may change when its log grows. A store must know, or it would keep the run under both."""

    renames: bool  # its own id may change, as a hash of its content does. If not, only its spans' ids may
    stem: str = ""  # what the log calls the run, if anything. Under another name the same work is a rerun
    # For a store that was filled before ledgers had drafts:
    formerly: str | None = None  # the trace id that it was given then
    shorter: Iterable[str] = ()  # the trace ids that it had as it grew


def run_id(source: str, task: str | None, mark: Any) -> str:
    """`mark` is something from the log that tells this run from a rerun. Without a task it must tell it from all."""
    return f"{task}-{codec.digest(mark)[:8]}" if task else f"{source}-{codec.digest(mark)[:12]}"


def task_named_by(path: str) -> str | None:
    """SWE-agent and mini-swe-agent name a file after its task."""
    found = _TRAJECTORY.fullmatch(PurePath(path).name)
    return found[1] if found else None
