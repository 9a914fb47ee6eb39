"""The files that a scan or a baseline is given.

A trace file holds whole runs, so each is taken by itself: two copies of a trace are two runs, and a finding can name
its file. The logs of other formats are read together, because one run may lie in several.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import msgspec

from footfall.errors import InputError
from footfall.formats import Audit, Source
from footfall.formats.trajex import records

if TYPE_CHECKING:
    from footfall.formats.parallel import Progress
    from footfall.model.segment import Segment
    from footfall.model.tools import ToolRules

_SMALL_BYTES = 8 << 20
_OPENING = re.compile(rb'\s*\{\s*"trajex_version"')


class _Plain(records.Trace, kw_only=True):
    trajex_version: str
    steps: list[records.Step]


_decode_plain = msgspec.json.Decoder(_Plain).decode


class TraceFiles:
    """The traces among some files, each with its path. Once they are used up, `others` holds the remaining files.

    A damaged trace raises InputError if its file was named, and is otherwise counted in the audit as skipped.
    """

    def __init__(self, sources: Sequence[Source], audit: Audit) -> None:
        self.sources, self.audit = sources, audit
        self.others: list[Source] = []

    def __iter__(self) -> Iterator[tuple[str, records.Trace, list[records.Step]]]:
        for source in self.sources:
            try:
                traces = _plain(source) or _unusual(source)
            except InputError as error:
                if source.named:
                    raise
                self.audit.records += 1
                self.audit.skipped += 1
                self.audit.note(source.path, error.line, error.reason)
                continue
            if traces is None:
                self.others.append(source)
                continue
            self.audit.files += 1
            self.audit.records += len(traces)
            for trace, steps in traces:
                yield source.path, trace, steps


def _plain(source: Source) -> list[tuple[records.Trace, list[records.Step]]] | None:
    """The quick way, for the usual file: one trace, with nothing wrong or odd about it."""
    if not 0 < source.size < _SMALL_BYTES or source.companions:
        return None
    try:
        with open(source.path, "rb", buffering=0) as file:
            trace = _decode_plain(data := file.read())
    except OSError:
        return None
    except (ValueError, RecursionError) as error:
        # No format claims a line that was cut short, so in a folder it would pass for some other JSON file.
        if _OPENING.match(data) and "truncated" in str(error):
            raise InputError("not valid JSON: the trace is cut short", source.path) from None
        return None
    return None if any(s.name is None and s.step_type == "tool_call" for s in trace.steps) else [(trace, trace.steps)]


def _unusual(source: Source) -> list[tuple[records.Trace, list[records.Step]]] | None:
    from footfall.trace.runs import own_traces
    from footfall.trace.spans import records_of

    traces = own_traces(source)
    return None if traces is None else [records_of(trace) for trace in traces]


def read_logs(
    sources: Sequence[Source], rules: ToolRules, audit: Audit, progress: Progress | None = None
) -> list[Segment]:
    from footfall.formats.parallel import read_facts
    from footfall.model.assembly import assemble
    from footfall.model.segment import Segment

    runs = assemble(read_facts(sources, rules, audit, progress))
    return [Segment.of(runs, rules)] if runs else []
