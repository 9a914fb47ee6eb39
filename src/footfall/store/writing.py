"""Writing a pack."""

from __future__ import annotations

import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, groupby
from operator import attrgetter, length_hint
from typing import Any, NamedTuple, cast
from uuid import uuid4

import msgspec
import numpy as np
import polars as pl
from zlib_ng.zlib_ng import crc32

from footfall.model import payload
from footfall.model.assembly import Run
from footfall.model.bits import Rows
from footfall.model.facts import Facts
from footfall.model.run_facts import RunFacts
from footfall.model.table import schema_of
from footfall.model.tools import ToolRules
from footfall.store import layout
from footfall.store.catalog import Entry
from footfall.store.folder import Folder
from footfall.store.frames import compressed
from footfall.store.layout import Cells
from footfall.store.stubs import filled

_BLOCK_BYTES = 2 << 20  # a block ends with the run that takes it past this
_LARGEST_BLOCK = 64 << 20
_CHUNK_ROWS = 128


class Block(NamedTuple):
    rows: int
    size: int  # before compression
    frames: Sequence[bytes]

    @classmethod
    def of(cls, cells: Cells) -> Block:
        inputs, outputs, rests = encoded = list(map(msgspec.msgpack.encode, cells))
        return cls(len(cells[0]), sum(map(len, encoded)), compressed(inputs, outputs, rests, _BLOCK_BYTES))

    @property
    def is_small(self) -> bool:
        return self.size < _BLOCK_BYTES // 2


class Content(NamedTuple):
    """Whole runs. The payloads are read as they are written, so that they are never all in memory."""

    runs: pl.DataFrame
    spans: pl.LazyFrame
    payloads: Iterable[Cells | Block]

    @classmethod
    def of(cls, runs: Sequence[Run]) -> Content:
        spans = [span for run in runs for table in (run.revisions, run.steps, run.others) for span in table]
        return cls(_frame(RunFacts, [run.facts for run in runs]), _frame(Facts, spans).lazy(), _cells(spans))


def _frame(row_type: type[msgspec.Struct], rows: Sequence[msgspec.Struct]) -> pl.DataFrame:
    # A few rows at a time stay in the processor's cache while they are turned into columns.
    names, schema = row_type.__struct_fields__, schema_of(row_type)
    columns: dict[int, list[Any]] = {at: [] for at, name in enumerate(names) if name not in payload.COLUMNS}
    for begin in range(0, len(rows), _CHUNK_ROWS):
        cells: list[Any] = []
        for row in map(msgspec.structs.astuple, rows[begin : begin + _CHUNK_ROWS]):
            cells += row[: len(names)]
        for at, column in columns.items():
            column += cells[at :: len(names)]
    return pl.DataFrame([_series(names[at], column, schema[names[at]]) for at, column in columns.items()])


def _series(name: str, cells: list[Any], dtype: type[pl.DataType]) -> pl.Series:
    if len(cells) > 64 and cells[0] == cells[-1] == cells[len(cells) // 2] and cells.count(cells[0]) == len(cells):
        return pl.Series(name, cells[:1], dtype).new_from_index(0, len(cells))
    return pl.Series(name, cells, dtype, strict=False)


def _cells(spans: Sequence[Facts]) -> Iterator[Cells]:
    for some in filled(spans):
        for begin in range(0, len(some), 8 * _CHUNK_ROWS):
            chunk = some[begin : begin + 8 * _CHUNK_ROWS]
            yield tuple(list(map(attrgetter(name), chunk)) for name in payload.COLUMNS)


def _blocks(payloads: Iterable[Cells | Block], run_ends: Rows) -> Iterator[Block]:
    first = 0
    for is_made, some in groupby(payloads, lambda each: isinstance(each, Block)):
        for block in cast("Iterable[Block]", some) if is_made else map(Block.of, _cut(some, run_ends - first)):
            first += block.rows
            yield block


def _cut(chunks: Iterable[Any], run_ends: Rows) -> Iterator[Cells]:
    held: Cells = tuple([] for _ in payload.COLUMNS)
    first, sizes = 0, np.zeros(0, np.int64)
    for chunk in chunks:
        for column, cells in zip(held, chunk, strict=True):
            column += cells
        lengths = [np.fromiter(map(length_hint, cells), np.int64, len(cells)) for cells in chunk]
        sizes = np.concatenate((sizes, np.sum(lengths, axis=0) + 8))
        while (totals := np.cumsum(sizes)).size and totals[-1] >= _BLOCK_BYTES:
            full, too_large = np.searchsorted(totals, (_BLOCK_BYTES, _LARGEST_BLOCK)) + 1
            if (cut := int(min(run_ends[np.searchsorted(run_ends, first + full)] - first, too_large))) > len(sizes):
                break
            yield tuple(column[:cut] for column in held)
            held, first, sizes = tuple(column[cut:] for column in held), first + cut, sizes[cut:]
    if len(sizes):
        yield held


def _parquet(frame: pl.LazyFrame, metadata: dict[str, str] | None = None) -> list[bytes]:
    buffer = io.BytesIO()
    frame.sink_parquet(
        buffer, compression_level=1, statistics=False, row_group_size=layout.GROUP_ROWS, metadata=metadata
    )
    return [buffer.getvalue()]


class Writer(NamedTuple):
    folder: Folder
    epoch: int
    rules: ToolRules

    def write(self, contents: Iterable[Content], position: int) -> list[Entry]:
        """One pack, durable but not yet in the catalog; or none, if there is no run."""
        if not (contents := [content for content in contents if content.runs.height]):
            return []
        name = f"{self.epoch}-{uuid4().hex}"
        runs, spans = (
            pl.concat(each.runs for each in contents),
            pl.concat((each.spans for each in contents), parallel=False),
        )
        counts, retained_from = runs.select(layout.SPAN_COUNT, retained_from=layout.RETAINED_FROM)
        files: dict[str, tuple[int, int]] = {}
        index: list[list[int]] = []
        sizes: list[int] = []

        def frames() -> Iterator[bytes]:
            payloads = chain.from_iterable(each.payloads for each in contents)
            for block in _blocks(payloads, np.cumsum(counts.to_numpy(), dtype=np.int64)):
                sizes.append(block.size)
                index.append([block.rows, *map(len, block.frames)])
                yield from block.frames

        def counted(suffix: str, chunks: Iterable[bytes]) -> Iterator[bytes]:
            for chunk in chunks:
                length, checksum = files.get(suffix, (0, 0))
                files[suffix] = length + len(chunk), crc32(chunk, checksum)
                yield chunk

        def put(suffix: str, chunks: Iterable[bytes]) -> None:
            self.folder.write(name + suffix, counted(suffix, chunks))

        put(layout.PAYLOADS, frames())
        put(layout.SPANS, _parquet(spans))
        put(layout.RUNS, _parquet(runs.lazy(), {layout.BLOCKS_KEY: msgspec.json.encode(index).decode()}))
        self.folder.sync()
        underived, oldest = int(spans.select(pl.sum("underived")).collect().item()), int(retained_from.to_numpy().min())
        derivation = layout.derivation_of(self.rules)
        return [Entry(name, position, derivation, runs.height, int(counts.sum()), underived, sum(sizes), files, oldest)]
