"""Each agent's runs in the order of their start, read from the tables of runs."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.analysis.scope import Selection
from footfall.model import setup
from footfall.model.bits import Flags, Rows
from footfall.model.offsets import offsets_of, split_by
from footfall.model.run_facts import UNKNOWN
from footfall.model.segment import IDLE_NS, Segment
from footfall.model.table import Coded

MOST_AGENTS = 100  # in which changes are looked for
_MOST_NAMED = 4  # of merged agents


class Sets(NamedTuple):
    """The values of one of `setup.DIMENSIONS`. The arrays have an entry for each code."""

    texts: pl.Series  # distinct and in order
    ranks: Rows  # places in `texts`; -1 for none, and for a set with more members than it shows
    has_gap: Flags


class Population:
    """The chosen runs of all segments as one table. A run's number is its row here."""

    def __init__(self, selections: Sequence[Selection], horizon_ns: int) -> None:
        self.selections = [selection for selection in selections if selection.chosen.any()]
        self.segments = [selection.part.segment for selection in self.selections]
        self._rows = [np.flatnonzero(selection.chosen) for selection in self.selections]
        self._offsets = offsets_of(np.array([len(rows) for rows in self._rows], np.int64))
        self.size, self._horizon_ns = int(self._offsets[-1]), horizon_ns
        self._columns: dict[str, Any] = {}
        self._sets: dict[str, Sets] = {}

    def _gathered(self, columns: Sequence[NDArray[Any]]) -> NDArray[Any]:
        return np.concatenate([column.take(rows) for column, rows in zip(columns, self._rows, strict=True)])

    def integers(self, name: str) -> Rows:
        if name not in self._columns:
            self._columns[name] = self._gathered([segment.runs.integers(name) for segment in self.segments])
        return self._columns[name]  # type: ignore[no-any-return]

    def flags(self, name: str) -> Flags:
        if name not in self._columns:
            self._columns[name] = self._gathered([segment.run_flag(name) for segment in self.segments])
        return self._columns[name]  # type: ignore[no-any-return]

    def coded(self, name: str) -> Coded:
        """With codes in the order of their texts, so that no tie is broken by how the runs are stored."""
        if name not in self._columns:
            own = [segment.runs.coded(name) for segment in self.segments]
            texts = pl.concat([coded.values for coded in own])
            codes = texts.rank("dense").fill_null(0).to_numpy().astype(np.int32)
            tables = np.split(codes, np.cumsum([len(coded.values) for coded in own])[:-1])
            values = texts.gather(np.unique(codes, return_index=True)[1])
            merged = self._gathered([table.take(coded.codes) for table, coded in zip(tables, own, strict=True)])
            self._columns[name] = Coded(merged, values)
        return self._columns[name]  # type: ignore[no-any-return]

    def sets(self, name: str) -> Sets:
        """Worked out for all agents at once: with many small ones, the calls into Polars would cost most."""
        if name not in self._sets:
            texts = self.coded(name).values
            known = texts.str.strip_suffix(setup.GAP).set(texts.str.ends_with(setup.MORE).fill_null(False), None)
            ranks = known.rank("dense").fill_null(0).to_numpy().astype(np.int64) - 1
            has_gap = texts.str.ends_with(setup.GAP).fill_null(False).to_numpy()
            self._sets[name] = Sets(known.drop_nulls().unique().sort(), ranks, has_gap)
        return self._sets[name]

    @cached_property
    def finished(self) -> Flags:
        """A run that has declared no outcome and was active just now may be going on, so its totals are partial."""
        is_idle = self.flags("untimed") | (self.integers("end") <= self._horizon_ns - IDLE_NS)
        if is_idle.all():
            return np.asarray(is_idle)
        is_open_log = (self.integers("outcome") == UNKNOWN) & (self.coded("source").codes > 0)
        return np.asarray(is_idle | ~(self.flags("provisional") | is_open_log))

    def in_segments(self, runs: Rows) -> Iterator[tuple[Segment, Rows]]:
        """Some runs, which ascend, as rows of their segments."""
        for number, places in split_by(self._offsets, runs):
            yield self.segments[number], self._rows[number][places]

    def ids(self, runs: Rows) -> list[str]:
        found = [run for s, rows in self.in_segments(np.sort(runs)) for run in s.runs.texts("run").gather(rows)]
        return [found[place] for place in np.argsort(np.argsort(runs)).tolist()]

    def named(self, run: str) -> Rows:
        return np.flatnonzero(self._gathered([(s.runs.texts("run") == run).to_numpy() for s in self.segments]))

    def cohorts(self, among: Flags, *, merge_agents: bool) -> list[Cohort]:
        """The busiest first."""
        keys = {"tenant": self.coded("tenant").codes, "agent": self.coded("agent").codes * (not merge_agents)}
        frame = pl.DataFrame(keys | {name: self.integers(name) for name in ("start", "tiebreak")}).with_row_index()
        order = frame.filter(among).sort("tenant", "agent", "start", "tiebreak")["index"].to_numpy().astype(np.int64)
        cuts = np.flatnonzero(np.diff(keys["tenant"][order]) | np.diff(keys["agent"][order])) + 1
        return [Cohort(self, runs) for runs in sorted(np.split(order, cuts), key=len, reverse=True) if len(runs)]


class Cohort:
    """One tenant's runs of one agent. A run's place is its index in `runs`."""

    def __init__(self, population: Population, runs: Rows) -> None:
        self.population, self.all_runs = population, runs
        untimed = population.flags("untimed")[runs]
        self.untimed = int(np.count_nonzero(untimed))
        self.is_timed = self.untimed < len(runs)
        self.runs = runs[~untimed] if self.is_timed and self.untimed else runs
        self.size = len(self.runs)
        self._codes: dict[str, Rows] = {}

    @cached_property
    def tenant(self) -> str:
        return self._names("tenant")

    @cached_property
    def agent(self) -> str:
        return self._names("agent")

    def codes(self, name: str) -> Rows:
        if name not in self._codes:
            self._codes[name] = self.population.coded(name).codes.take(self.runs)
        return self._codes[name]

    def text(self, name: str, code: int) -> str:
        return self.population.coded(name).values[int(code)] or ""

    def _names(self, column: str) -> str:
        codes = np.flatnonzero(np.bincount(self.population.coded(column).codes.take(self.all_runs))).tolist()
        return " + ".join(
            [self.text(column, code) for code in codes[:_MOST_NAMED]] + ["…"] * (len(codes) > _MOST_NAMED)
        )

    def start_ns(self, place: int) -> int | None:
        return int(self.population.integers("start")[self.runs[place]]) if self.is_timed else None

    @cached_property
    def finished(self) -> Flags:
        return self.population.finished[self.runs]

    @cached_property
    def tasks(self) -> Rows | None:
        """A number for each run, which only trials of one task share. None if no task was repeated."""
        codes = self.codes("task")
        if not codes.any() or np.bincount(codes)[1:].max() < 2:
            return None
        return np.where(codes > 0, codes, codes.max() + 1 + np.arange(self.size))

    def fewest_tasks(self, sides: Sequence[Rows]) -> int | None:
        return None if self.tasks is None else min(len(np.unique(self.tasks[side])) for side in sides)
