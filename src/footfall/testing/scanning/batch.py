"""The runs of one segment while they are scanned. Checks work on whole columns, and word only what they find."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from footfall.model import bits
from footfall.model.bits import Flags, Rows
from footfall.model.conventions import TOOL
from footfall.model.segment import Segment
from footfall.model.span import COPY_SERVICE, TRACE_SOURCE
from footfall.testing.scanning.reports import Level, ScanFinding, ScanReport
from footfall.testing.scanning.schema import Schema


class Batch:
    """`reports` has one for each run to scan. `numbers` gives a trace's own index for each row of the steps."""

    def __init__(
        self,
        segment: Segment,
        reports: dict[int, ScanReport],
        schema: Schema,
        include_info: bool,
        numbers: Sequence[int] | None = None,
    ) -> None:
        self.segment, self.steps, self.reports, self.schema = segment, segment.steps, reports, schema
        self.include_info, self.numbers = include_info, numbers
        self.other_numbers: dict[int, int] = {}  # likewise, for the rows of the spans that are no steps
        # For each run, whether it began as a trace. In any other, an input may just have been left out.
        self.is_trace = segment.runs.coded("source").equal_to(TRACE_SOURCE)
        if self.is_trace.any():
            self.is_trace = self.is_trace & ~segment.runs_with(
                bits.pack(self.steps.coded("service").equal_to(COPY_SERVICE))
            )
        self.chosen = np.zeros(segment.runs.size, np.bool_)
        self.chosen[list(reports)] = True
        self.run = np.repeat(np.arange(segment.runs.size), np.diff(segment.offsets))  # of each step
        self.name = self.steps.coded("name")
        self.is_tool = self.steps.coded("kind").equal_to(TOOL)
        self.ran = self.chosen[self.run] & ~self.steps.flags("declined")
        self.failed = self.ran & self.steps.flags("error")
        self.calls = np.flatnonzero(self.is_tool & self.ran)

    @cached_property
    def names(self) -> list[str]:
        """By code."""
        return self.name.values.to_list()

    @cached_property
    def keys(self) -> Rows:
        """For each step, a number that it shares with the steps of its run that have its name."""
        return np.asarray(self.run * self.name.size + self.name.codes)

    @cached_property
    def tallies(self) -> tuple[Rows, Rows]:
        """The keys of the tool calls, ascending, and how many calls have each."""
        return np.unique(self.keys[self.calls], return_counts=True)

    def times_called(self, rows: Rows) -> Rows:
        """For some tool calls, how often their runs call that tool."""
        keys, counts = self.tallies
        return counts[np.searchsorted(keys, self.keys[rows])]

    def name_at(self, row: int) -> str:
        return self.names[self.name.codes[row]]  # type: ignore[no-any-return]

    def cells(self, column: str, rows: Iterable[int]) -> dict[int, str | None]:
        """The "input" or "output" of some steps. Each call reads from the disk, so ask for all at once."""
        wanted = np.unique(np.fromiter(rows, np.int64))
        chunks = self.steps.chunks(column, wanted) if len(wanted) else ()
        return {row: cell for some, cells in chunks for row, cell in zip(some.tolist(), cells.to_list(), strict=True)}

    def named(self, names: Iterable[str]) -> Flags:
        """For each step, whether it has one of these names."""
        wanted = np.zeros(self.name.size, np.bool_)
        wanted[[code for name in names for code in self.name.codes_of(name)]] = True
        return wanted.take(self.name.codes)

    def indices(self, rows: Sequence[int]) -> list[int]:
        """What the user calls some steps of one run."""
        if self.numbers is not None:
            return [self.numbers[row] for row in rows]
        begin = int(self.segment.offsets[self.run[rows[0]]])
        return [row - begin for row in rows]

    def add(self, run: int, finding: ScanFinding) -> None:
        if self.include_info or finding.level != "INFO":
            self.reports[run].findings.append(finding)

    def note(self, rows: Sequence[int], level: Level, check: str, title: str, detail: str, fix: str = "") -> None:
        """A finding about some steps of one run."""
        self.add(int(self.run[rows[0]]), ScanFinding(level, check, title, detail, self.indices(rows), fix))


def groups(rows: Rows, keys: Rows, least: int = 1) -> list[list[int]]:
    """Each stretch of at least so many rows that follow one another with equal keys."""
    cuts = np.flatnonzero(np.diff(keys, prepend=-1, append=-1))
    long = np.flatnonzero(np.diff(cuts) >= least)
    return [rows[begin:end].tolist() for begin, end in zip(cuts[long].tolist(), cuts[long + 1].tolist(), strict=True)]


def last_of(rows: Rows, keys: Rows, wanted: Rows) -> Rows:
    """For each wanted key, the last of the rows that has it, or -1."""
    known, places = np.unique(keys[::-1], return_index=True)
    at = np.searchsorted(known, wanted)
    return np.where(np.append(known, -1)[at] == wanted, np.append(rows[::-1][places], -1)[at], -1)
