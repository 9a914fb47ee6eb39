"""Packs as segments.

A pack is small enough to rewrite at once, and a segment must be large for vector work to pay. So a reader bundles
packs, and loads each column across a whole bundle.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from itertools import groupby
from operator import itemgetter
from typing import Any
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.model import bits
from footfall.model.bits import Flags, Mask, Rows
from footfall.model.directory import Keys
from footfall.model.facts import Facts
from footfall.model.offsets import offsets_of, owners_of, split_by
from footfall.model.run_facts import RunFacts
from footfall.model.segment import SEGMENT_STEPS, Segment
from footfall.model.table import Table, names_in, schema_of
from footfall.model.tools import ToolRules
from footfall.store import layout
from footfall.store.cache import RUN_COLUMNS, STEP_COLUMNS
from footfall.store.catalog import Entry
from footfall.store.folder import Folder
from footfall.store.packs import Pack, live_runs, reading, scan
from footfall.store.workers import Workers

_LOOSE_BUNDLES = 4  # of one size class; more are bundled together, which costs reading their columns again
_TEXT_BYTES = 32 << 20  # that make a bundle worth a processor of its own
_FLAGS = ("edit", "test", "error", "declined", "unfinished", "parallel")
_IN_EVERY_QUERY = ("start", "last_start", "end", "untimed", "outcome", "provisional", "skipped")


class _StoredTable[Row: msgspec.Struct](Table[Row]):
    def __init__(self, row_type: type[Row], size: int, packs: Sequence[Pack]) -> None:
        super().__init__(row_type, size)
        self.packs, self._cache = packs, RUN_COLUMNS if row_type is RunFacts else STEP_COLUMNS
        self._token = self._cache.token_for(self)

    def keep[T](self, key: Any, load: Callable[[], T]) -> T:
        return self._cache.get(self._token, key, load)

    def _select(self, suffix: str, columns: Sequence[pl.Expr], rows: pl.Series | None) -> pl.DataFrame:
        """Polars streams this, so nothing is held at the width and the length that it has in the files."""
        names = names_in(columns)
        with reading(f"the column{'s' * (len(names) > 1)} `{'`, `'.join(names)}`"):
            stored = scan(self.packs, suffix).select(names)
            return (stored if rows is None else stored.filter(pl.lit(rows))).select(columns).collect()

    def series(self, name: str) -> pl.Series:
        return self.column(pl.col(name))


class _Runs(_StoredTable[RunFacts]):
    def __init__(self, packs: Sequence[Pack]) -> None:
        self.pack_offsets = offsets_of(np.array([pack.entry.runs for pack in packs]))
        super().__init__(RunFacts, int(self.pack_offsets[-1]), packs)

    def select(self, *columns: pl.Expr, only: Flags | None = None) -> pl.DataFrame:
        if only is None and set(names_in(columns)) <= set(_IN_EVERY_QUERY):  # one scan costs a third of seven
            together = partial(self._select, layout.RUNS, list(map(pl.col, _IN_EVERY_QUERY)), None)
            return self.keep(_IN_EVERY_QUERY, lambda: together().rechunk()).select(columns)
        return self._select(layout.RUNS, columns, None if only is None else pl.Series(only)).rechunk()

    def records(self, rows: Rows) -> Iterator[RunFacts]:
        for pack, places in split_by(self.pack_offsets, rows):
            yield from self.packs[pack].runs(places)

    def chunks(self, name: str, rows: Rows) -> Iterator[tuple[Rows, pl.Series]]:
        yield rows, self.series(name).gather(rows)


class _Spans(_StoredTable[Facts]):
    """One of `layout.TABLES`. `counts` has a row for each run and a column for each table."""

    def __init__(self, packs: Sequence[Pack], counts: Rows, table: int) -> None:
        super().__init__(Facts, int(counts[:, table].sum()), packs)
        self._counts, self._table = counts, table
        self._pack_offsets = offsets_of(np.array([pack.entry.spans for pack in packs]))

    @cached_property
    def _shifts(self) -> tuple[Rows, Rows]:
        """Where each run begins in this table, and how much further on it lies in the files."""
        offsets = offsets_of(self._counts[:, self._table])
        return offsets, offsets_of(self._counts.ravel())[self._table : -1 : len(layout.TABLES)] - offsets[:-1]

    def _in_packs(self, rows: Rows) -> Iterator[tuple[Pack, Rows]]:
        offsets, shifts = self._shifts
        stored = rows + shifts[owners_of(offsets, rows)]
        return ((self.packs[pack], places) for pack, places in split_by(self._pack_offsets, stored))

    def _stored_rows(self, only: Flags | None = None) -> pl.Series:
        """For each row of the files, whether it is one of these."""
        rows = np.repeat(np.tile(np.arange(len(layout.TABLES)) == self._table, len(self._counts)), self._counts.ravel())
        if only is not None:
            rows[rows.copy()] = only
        return pl.Series(rows)

    def select(self, *columns: pl.Expr, only: Flags | None = None) -> pl.DataFrame:
        if not self.size:
            return pl.DataFrame(schema=schema_of(Facts)).select(columns)
        rows = self.keep("own rows", self._stored_rows) if only is None else self._stored_rows(only)
        return self._select(layout.SPANS, columns, rows)

    def records(self, rows: Rows) -> Iterator[Facts]:
        for pack, places in self._in_packs(rows):
            yield from (stub.whole() for stub in pack.stubs(places))

    def chunks(self, name: str, rows: Rows) -> Iterator[tuple[Rows, pl.Series]]:
        done = 0
        for pack, places in self._in_packs(rows):
            for cells in pack.chunks(name, places):
                yield rows[done : done + len(cells)], cells
                done += len(cells)


class Bundle(Segment):
    def __init__(self, packs: Sequence[Pack], rules: ToolRules, workers: Workers | None = None) -> None:
        self._workers, self.is_remote = workers, workers is not None and workers.is_remote
        runs = _Runs(packs)
        with reading("the table of runs"):
            counts = np.ascontiguousarray(scan(packs, layout.RUNS).select(layout.TABLES).collect().to_numpy())
        revisions, steps, others = (_Spans(packs, counts, table) for table in range(len(layout.TABLES)))
        super().__init__(runs, steps, others, revisions, rules)
        self.packs, self.pack_offsets = packs, runs.pack_offsets
        self.span_counts: Rows = counts.sum(axis=1)
        self.keys_shared_with: WeakKeyDictionary[Segment, Keys] = WeakKeyDictionary()

    def near[T](self, work: Callable[..., T], *arguments: Any) -> T:
        return self._workers.call(self, work, *arguments) if self._workers else work(*arguments)

    def flag(self, name: str) -> Mask:
        """A scan costs several times what one more flag in it does, so those that queries use are read together."""

        def masks() -> tuple[Mask, ...]:
            return tuple(bits.pack(each.to_numpy()) for each in self.steps.select(*map(pl.col, _FLAGS)))

        return self.steps.keep("flags", masks)[_FLAGS.index(name)] if name in _FLAGS else super().flag(name)

    def per_run(self, key: Any, compute: Callable[[Segment], tuple[NDArray[Any], ...]]) -> tuple[NDArray[Any], ...]:
        return self.runs.keep(key, lambda: self.near(Bundle._by_pack, self, key, compute))

    def _by_pack(self, key: Any, compute: Callable[[Segment], tuple[NDArray[Any], ...]]) -> tuple[NDArray[Any], ...]:
        """This takes little memory, and outlasts the bundle."""

        def of_pack(pack: Pack) -> tuple[NDArray[Any], ...]:
            return RUN_COLUMNS.get(pack.lasting, key, lambda: compute(Bundle([pack], self.rules)))

        return tuple(map(np.concatenate, zip(*map(of_pack, self.packs), strict=True)))

    def in_packs(self, runs: Rows) -> Iterator[tuple[Pack, Rows]]:
        """Some runs, which ascend, as places in their packs."""
        return ((self.packs[pack], places) for pack, places in split_by(self.pack_offsets, runs))

    def with_packs(self, flags: Flags) -> Iterator[tuple[Pack, Flags]]:
        """Each pack, beside its share of a flag for every run."""
        return zip(self.packs, np.split(flags, self.pack_offsets[1:-1]), strict=True)

    def pack_of(self, runs: NDArray[Any]) -> Rows:
        return owners_of(self.pack_offsets, runs)

    def live(self, entries: dict[str, Entry]) -> Flags:
        return np.concatenate([live_runs(entries[pack.entry.name]) for pack in self.packs])


def _size_class(entry: Entry) -> int:
    return min(entry.spans.bit_length() // 4, 4)


def rebundled(
    old: Sequence[Bundle], folder: Folder, entries: Sequence[Entry], rules: ToolRules, workers: Workers
) -> list[Bundle]:
    """Bundles for these entries, keeping as many of the old ones, and so of their loaded columns, as is useful.

    Small packs are soon merged away, so they never share a bundle with large ones.
    """
    names = {entry.name for entry in entries}
    known = {pack.entry.name: pack for bundle in old for pack in bundle.packs}
    kept: list[Bundle] = []
    loose: dict[int, list[Bundle]] = defaultdict(list)
    for bundle in old:
        if all(pack.entry.name in names for pack in bundle.packs):
            is_full = bundle.steps.size > SEGMENT_STEPS // 2
            (kept if is_full else loose[_size_class(bundle.packs[0].entry)]).append(bundle)
    kept += [bundle for some in loose.values() if len(some) <= _LOOSE_BUNDLES + workers.ways for bundle in some]
    bundled = {pack.entry.name for bundle in kept for pack in bundle.packs}
    left: dict[int, list[Pack]] = defaultdict(list)
    for entry in entries:
        if entry.name not in bundled:
            left[_size_class(entry)].append(known.get(entry.name) or Pack(folder, entry))
    for packs in left.values():
        sizes = np.array([pack.entry.spans for pack in packs])
        # Equal bundles keep the threads of a query equally busy.
        for_text = min(workers.ways, sum(pack.entry.size for pack in packs) // _TEXT_BYTES)
        count, middles = max(-(-sizes.sum() // SEGMENT_STEPS), for_text), np.cumsum(sizes) - sizes / 2
        parts = groupby(zip(middles * count // sizes.sum(), packs, strict=True), itemgetter(0))
        kept += [Bundle([pack for _, pack in part], rules, workers) for _, part in parts]
    return sorted(kept, key=lambda bundle: bundle.packs[-1].entry.position)
