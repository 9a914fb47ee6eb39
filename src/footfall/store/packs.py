"""Reading one pack."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack
from functools import cache, cached_property, partial
from itertools import starmap
from typing import IO, Any

import msgspec
import numpy as np
import polars as pl
import zstandard
from zlib_ng.zlib_ng import crc32

from footfall.errors import StoreError
from footfall.model import payload
from footfall.model.bits import Flags, Rows
from footfall.model.facts import Facts
from footfall.model.offsets import offsets_of, rows_in, split_by
from footfall.model.run_facts import RunFacts
from footfall.model.table import schema_of
from footfall.store import layout
from footfall.store.cache import ROWS, RUN_COLUMNS
from footfall.store.catalog import Entry
from footfall.store.folder import Folder, failing_as
from footfall.store.frames import decompressed
from footfall.store.layout import Cells
from footfall.store.stubs import Stub
from footfall.store.writing import Block, Content


def reading(what: str) -> AbstractContextManager[None]:
    faults = OSError, pl.exceptions.PolarsError, pl.exceptions.PanicException, zstandard.ZstdError, msgspec.DecodeError
    return failing_as(f"read {what} (`footfall verify` checks the store)", *faults, MemoryError)


def live_runs(entry: Entry) -> Flags:
    """For each run, that it has not moved to another pack."""
    live = np.ones(entry.runs, np.bool_)
    live[list(entry.moved)] = False
    return live


def scan(packs: Sequence[Pack], suffix: str) -> pl.LazyFrame:
    with ExitStack() as stack:
        sources: list[Any] = [stack.enter_context(pack.source(suffix)) for pack in packs]
        return pl.scan_parquet(sources, glob=False, hive_partitioning=False)


class Pack:
    """`entry` is as it was first seen: its `moved` may be out of date."""

    def __init__(self, folder: Folder, entry: Entry) -> None:
        self.folder, self.entry = folder, entry
        self._token, self.lasting = ROWS.token_for(self), RUN_COLUMNS.token_for(self)
        self._checked: set[str] = set()

    def source(self, suffix: str) -> AbstractContextManager[str | IO[bytes]]:
        """Of a Parquet file. Unlike a zstd frame it has no checksum, so it is checked whole when it is first read."""
        name = self.entry.name + suffix
        if suffix not in self._checked:
            data = self.folder.read(name)
            if (len(data), crc32(data)) != self.entry.files[suffix]:
                raise StoreError(f"{self.folder.place(name)} is damaged (`footfall verify` checks the store)")
            self._checked.add(suffix)
        return self.folder.source(name)

    def frame(self, suffix: str, *columns: str | pl.Expr) -> pl.DataFrame:
        with reading(self.entry.name + suffix):
            return scan([self], suffix).select(columns or pl.all()).collect()

    @cached_property
    def offsets(self) -> Rows:
        """Run r's spans are the rows from `offsets[r]` up to `offsets[r + 1]`."""
        return offsets_of(self.frame(layout.RUNS, layout.SPAN_COUNT).to_series().to_numpy())

    @cached_property
    def _blocks(self) -> tuple[Rows, Rows]:
        """The row at which each block begins, and the byte at which each frame does."""
        with reading(self.entry.name + layout.RUNS), self.source(layout.RUNS) as source:
            metadata = pl.read_parquet_metadata(source)
        index = np.array(msgspec.json.decode(metadata[layout.BLOCKS_KEY]))
        return offsets_of(index[:, 0]), offsets_of(index[:, 1:].ravel())

    def _frame(self, block: int, column: str) -> bytes:
        frame = block * len(payload.COLUMNS) + payload.COLUMNS.index(column)
        begin, end = self._blocks[1][frame : frame + 2].tolist()
        return self.folder.read(self.entry.name + layout.PAYLOADS, begin, end - begin)

    def _encoded(self, block: int, columns: Sequence[str]) -> Iterator[bytes]:
        outputs = cache(lambda: decompressed(self._frame(block, "output"), bytes))  # the inputs may need them too
        return (outputs() if each == "output" else decompressed(self._frame(block, each), outputs) for each in columns)

    def _block(self, block: int, columns: Sequence[str] = payload.COLUMNS) -> Cells:
        with reading(self.entry.name + layout.PAYLOADS):
            return tuple(map(msgspec.msgpack.decode, self._encoded(block, columns)))

    def _copied(self, block: int, places: Rows) -> Cells | Block:
        """A block that loses no row, and is not small, keeps its frames. Decompressing checks them."""
        if len(places) == self._block_rows[block + 1] - self._block_rows[block]:
            with reading(self.entry.name + layout.PAYLOADS):
                size = sum(map(len, self._encoded(block, payload.COLUMNS)))
            whole = Block(len(places), size, [self._frame(block, each) for each in payload.COLUMNS])
            if not whole.is_small:
                return whole
        return tuple(list(map(column.__getitem__, places.tolist())) for column in self._block(block))

    def payload_at(self, row: int) -> tuple[Any, Any, Any]:
        block = bisect_right(self._block_rows, row) - 1
        inputs, outputs, rests = ROWS.get(self._token, block, lambda: self._block(block))
        place = row - self._block_rows[block]
        return inputs[place], outputs[place], rests[place]

    @cached_property
    def _block_rows(self) -> list[int]:
        return self._blocks[0].tolist()  # type: ignore[no-any-return]

    def chunks(self, column: str, rows: Rows) -> Iterator[pl.Series]:
        """A payload column's cells at `rows`, which ascend, block by block."""

        def cells(block: int) -> pl.Series:
            return pl.Series(self._block(block, [column])[0], dtype=schema_of(Facts)[column])

        for block, places in split_by(self._blocks[0], rows):
            yield ROWS.get(self._token, (block, column), partial(cells, block)).gather(places)

    def _slice(self, row_type: type[msgspec.Struct], begin: int, length: int) -> pl.DataFrame:
        suffix = layout.RUNS if row_type is RunFacts else layout.SPANS
        with reading(self.entry.name + suffix):
            frame = scan([self], suffix).slice(begin, length).collect()
        # The payload is elsewhere, and a pack of an earlier derivation may lack other columns too.
        held, nulls = frame.to_dict(), pl.Series([None]).new_from_index(0, frame.height)
        return pl.DataFrame([held[name] if name in held else nulls.alias(name) for name in schema_of(row_type)])

    def _by_group(self, rows: Rows) -> Iterator[tuple[int, Rows]]:
        firsts = np.arange(0, self.entry.spans + layout.GROUP_ROWS, layout.GROUP_ROWS)
        return ((group * layout.GROUP_ROWS, places) for group, places in split_by(firsts, rows))

    def runs(self, rows: Rows) -> Iterator[RunFacts]:
        """Keeps the whole of each row group, since a page of runs asks for its neighbours one by one."""
        for first, places in self._by_group(rows):
            group = partial(self._slice, RunFacts, first, layout.GROUP_ROWS)
            yield from starmap(RunFacts, ROWS.get(self._token, (RunFacts, first), group)[places].rows())

    def _only(self, rows: Rows) -> list[tuple[Any, ...]]:
        frame: pl.DataFrame = self._slice(Facts, int(rows[0]), int(rows[-1] - rows[0]) + 1)[rows - rows[0]]
        return frame.rows()

    def stubs(self, rows: Rows) -> Iterator[Facts]:
        """Keeps only these rows, which ascend: the matches of a rare pattern each lie in another row group."""
        for first, places in self._by_group(rows):
            some = first + places
            fields = ROWS.get(self._token, some.tobytes(), partial(self._only, some))
            yield from (Stub(*each, self, row) for each, row in zip(fields, some.tolist(), strict=True))  # type: ignore[call-arg]

    def spans_of(self, runs: Rows) -> list[Facts]:
        """All spans of some runs, which ascend, with each span's revisions before it."""
        return list(self.stubs(rows_in(self.offsets, runs)))

    def copy(self, runs: Flags) -> Content:
        """Some runs as they are, for another pack."""
        kept = np.repeat(runs, np.diff(self.offsets))

        def payloads() -> Iterator[Cells | Block]:
            yield from starmap(self._copied, split_by(self._blocks[0], np.flatnonzero(kept)))

        spans = scan([self], layout.SPANS)
        if not runs.all():
            left_out = pl.Series(np.flatnonzero(~kept), dtype=pl.get_index_type()).implode()
            spans = spans.with_row_index("#").filter(~pl.col("#").is_in(left_out)).drop("#")
        return Content(self.frame(layout.RUNS).filter(runs), spans, payloads())
