"""Where an emitter's `to=` sends a trace."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from footfall.trace import Trace

if TYPE_CHECKING:
    from footfall.stored import Stored

type Target = str | os.PathLike[str] | Stored


def deliver(trace: Trace, to: Target) -> None:
    """A path that ends in `.json` is a trace file, where `{id}` stands for the trace's id. For the rest see `send`."""
    name = os.fspath(to) if isinstance(to, str | os.PathLike) else ""
    if name.lower().endswith(".json") and "://" not in name:
        trace.save(name.replace("{id}", trace.id))
    else:
        trace.send(to)
