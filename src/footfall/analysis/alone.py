"""One run of a segment, as a segment of its own."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from footfall.model.assembly import Run
from footfall.model.bits import Rows
from footfall.model.facts import Facts
from footfall.model.run_facts import RunFacts
from footfall.model.segment import Part, Segment
from footfall.model.table import ListTable, Table
from footfall.store.bundles import Bundle
from footfall.store.scanning import by_pack

LONG_RUN = 2000  # spans, which take as long to read as objects as the columns of a question do from a full pack


class _Stretch(Table[Facts]):
    """Some neighbouring rows of another table."""

    def __init__(self, table: Table[Facts], begin: int, size: int) -> None:
        super().__init__(Facts, size)
        self._table, self._begin = table, begin

    def series(self, name: str) -> pl.Series:
        return self._table.texts(name).slice(self._begin, self.size)

    def records(self, rows: Rows) -> Iterator[Facts]:
        return self._table.records(rows + self._begin)

    def chunks(self, name: str, rows: Rows) -> Iterator[tuple[Rows, pl.Series]]:
        return ((some - self._begin, cells) for some, cells in self._table.chunks(name, rows + self._begin))


def alone(segment: Segment, run: int) -> Segment:
    """A long stored run stays in its pack, of which a question then reads only the columns and the rows it needs."""
    (facts,) = segment.runs.records(np.array([run]))
    if not isinstance(segment, Bundle):
        spans = (list(table.records(np.arange(table.size))) for table in _tables(segment, run, facts))
        return Segment.of([Run(facts, *spans)], segment.rules)
    if facts.steps + facts.others > LONG_RUN:
        ((segment, is_it),) = by_pack([Part(segment, np.arange(segment.runs.size) == run)])
        return Segment(ListTable(RunFacts, [facts]), *_tables(segment, int(is_it.argmax()), facts), segment.rules)
    ((pack, place),) = segment.in_packs(np.array([run]))
    rows = [stub.whole() for stub in pack.spans_of(place)]  # one read for all three tables
    revised, stepped = facts.revisions, facts.revisions + facts.steps
    return Segment.of([Run(facts, rows[revised:stepped], rows[stepped:], rows[:revised])], segment.rules)


def _tables(segment: Segment, run: int, facts: RunFacts) -> tuple[_Stretch, _Stretch, _Stretch]:
    """The run's steps, other spans and revisions."""
    revised = int(segment.runs.integers("revisions")[:run].sum()) if facts.revisions else 0
    steps, others = (_Stretch(table, int(at[run]), int(at[run + 1] - at[run])) for table, at in segment.tables)
    return steps, others, _Stretch(segment.revisions, revised, facts.revisions)
