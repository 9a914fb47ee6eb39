"""Tables of facts, and the forms in which their columns are worked on."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple, cast

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.model import bits
from footfall.model.bits import Flags, Mask, Rows
from footfall.model.facts import SEPARATOR, Facts
from footfall.model.offsets import even_parts, offsets_of

NO_KEY = np.iinfo(np.int64).min
_FEW_ROWS = 1000  # up to here, calling Polars costs more than making a column in Python
_CHUNK_CHARACTERS = 4 << 20
_DTYPES: dict[Any, type[pl.DataType]] = {
    str: pl.String,
    int: pl.Int64,
    float: pl.Float64,
    bool: pl.Boolean,
    bytes: pl.Binary,
}
_SCHEMAS: dict[type, dict[str, type[pl.DataType]]] = {}


def schema_of(row_type: type[msgspec.Struct]) -> dict[str, type[pl.DataType]]:
    if row_type not in _SCHEMAS:
        fields = msgspec.structs.fields(row_type)
        _SCHEMAS[row_type] = {field.name: _DTYPES[getattr(field.type, "__args__", [field.type])[0]] for field in fields}
    return _SCHEMAS[row_type]


def _own_categories() -> pl.Categorical:
    return pl.Categorical(pl.Categories.random())


def categorical(name: str) -> pl.Expr:
    """A column of repeated text, coded as it is read, so that its strings are never all in memory."""
    return pl.col(name).cast(_own_categories())


class Coded:
    """Repeated text as a code for each row and a dictionary. Code 0 is "missing", and `values[0]` is null."""

    def __init__(self, codes: NDArray[Any], values: pl.Series) -> None:
        self.codes, self.values = codes, values

    @classmethod
    def of(cls, texts: pl.Series) -> Coded:
        """From strings, or from what `categorical` made of them."""
        if not isinstance(dtype := texts.dtype, pl.Categorical):
            texts = texts.cast(dtype := _own_categories())
        codes = texts.to_physical()
        # `Categories.to_series` would go through Python for each entry.
        used = pl.Series(range(cast(int, codes.max()) + 1 if codes.count() else 0), dtype=pl.UInt32)
        values = pl.Series([None], dtype=pl.String).append(used.cat.to(dtype).cast(pl.String)).rechunk()
        narrow = pl.UInt8 if len(values) < 2**8 else pl.UInt16 if len(values) < 2**16 else pl.UInt32
        return cls((codes.cast(narrow) + 1).fill_null(0).to_numpy(writable=True), values)

    @property
    def size(self) -> int:
        """The dictionary's, with the missing entry."""
        return len(self.values)

    def _texts(self) -> list[Any]:
        return self.values.to_list()

    @cached_property
    def list_lengths(self) -> Rows:
        """For a column of joined lists, how many items each dictionary entry has."""
        lengths = (self.values.str.count_matches(SEPARATOR, literal=True) + 1) * (self.values != "")
        return lengths.fill_null(0).to_numpy().astype(np.int64)

    @cached_property
    def list_bounds(self) -> Rows:
        return offsets_of(self.list_lengths)

    @cached_property
    def list_items(self) -> Coded:
        """The items of all those entries, one entry after another."""
        return Coded.of(self.values.filter(self.list_lengths > 0).str.split(SEPARATOR).explode())

    @property
    def entries(self) -> Coded:
        """The dictionary itself as a column."""
        return Coded(np.arange(1, len(self.values)), self.values)

    @cached_property
    def _codes_by_folded_text(self) -> dict[bytes, dict[str, int]]:
        found: dict[bytes, dict[str, int]] = {}
        for code, text in enumerate(self._texts()[1:], 1):
            found.setdefault(text.encode().lower(), {})[text] = code  # bytes.lower() knows only ASCII
        return found

    def codes_of(self, text: str, *, any_case: bool = False) -> list[int]:
        """For small dictionaries, where each call into Polars would cost more than the comparing."""
        alike = self._codes_by_folded_text.get(text.encode(errors="replace").lower(), {})
        return [code for other, code in alike.items() if any_case or other == text]

    def equal_to(self, text: str) -> Flags:
        return np.asarray(self.codes == (self.codes_of(text) or [-1])[0])

    def gather(self, rows: Rows) -> pl.Series:
        return self.values.gather(self.codes[rows])

    def at(self, rows: Rows) -> list[Any]:
        return self.gather(rows).to_list()


class ListCoded(Coded):
    """Made from a few Python strings. Most questions about them never need the dictionary in Polars."""

    def __init__(self, cells: list[str | None]) -> None:
        known: dict[str | None, int] = {None: 0}
        codes = [known.setdefault(cell, len(known)) for cell in cells]
        self.codes, self._known = np.array(codes, np.min_scalar_type(len(known))), list(known)

    @cached_property
    def values(self) -> pl.Series:  # type: ignore[override]
        return pl.Series(self._known, dtype=pl.String)

    @property
    def size(self) -> int:
        return len(self._known)

    def _texts(self) -> list[Any]:
        return self._known

    @cached_property
    def list_lengths(self) -> Rows:
        return np.array([text.count(SEPARATOR) + 1 if text else 0 for text in self._known], np.int64)

    def at(self, rows: Rows) -> list[Any]:
        return [self._known[code] for code in self.codes[rows].tolist()]


class Keys(NamedTuple):
    """A column of 64-bit hashes. Most steps have none, so a long one keeps only those that there are."""

    short: NDArray[np.uint16]  # for every row, the last bits: enough to tell most values apart
    values: NDArray[np.int64]
    present: Mask | None = None  # None: `values` has one for every row
    ranks: Rows | None = None  # for each word of `present`, how many values come before it

    @classmethod
    def of(cls, keys: NDArray[np.int64]) -> Keys:
        if len(keys) <= _FEW_ROWS:
            return cls(keys.astype(np.uint16), keys)
        flags = keys != NO_KEY
        present = bits.pack(flags)
        return cls(
            keys.astype(np.uint16), np.append(keys[flags], NO_KEY), present, offsets_of(np.bitwise_count(present))
        )

    def at(self, rows: Rows) -> NDArray[np.int64]:
        """NO_KEY stands for a missing value."""
        if self.present is None or self.ranks is None:
            return self.values.take(rows)
        upto = self.present.take(rows >> 6) >> (~rows & 63).astype(np.uint64)
        places = self.ranks.take(rows >> 6) + np.bitwise_count(upto) - 1
        return self.values.take(np.where(upto & np.uint64(1), places, -1))


class Columns(ABC):
    """A column is loaded when it is first asked for, and kept."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.loaded: dict[Any, Any] = {}

    @abstractmethod
    def series(self, name: str) -> pl.Series:
        """A whole narrow column."""

    def select(self, *columns: pl.Expr, only: Flags | None = None) -> pl.DataFrame:
        """Expressions that take one row at a time, for all rows or `only` some. A store makes one pass for them all."""
        frame = pl.DataFrame({name: self.series(name) for name in names_in(columns)})
        return (frame if only is None else frame.filter(only)).select(columns)

    def column(self, column: pl.Expr) -> pl.Series:
        return self.select(column).to_series()

    def keep[T](self, key: Any, load: Callable[[], T]) -> T:
        value: T | None = self.loaded.get(key)
        if value is None:
            value = self.loaded[key] = load()
        return value

    def coded(self, name: str) -> Coded:
        return self.keep(("coded", name), lambda: Coded.of(self.column(categorical(name))))

    def texts(self, name: str) -> pl.Series:
        return self.keep(("texts", name), lambda: self.series(name))

    def flags(self, name: str) -> NDArray[np.bool_]:
        return self.series(name).fill_null(False).to_numpy()

    def present(self, name: str) -> NDArray[np.bool_]:
        return self.column(pl.col(name).is_not_null()).to_numpy()

    def integers(self, name: str) -> NDArray[np.int64]:
        """NO_KEY stands for a missing value."""
        return self.keep(("integers", name), lambda: self._integers(name))

    def _integers(self, name: str) -> NDArray[np.int64]:
        return self.column(pl.col(name).fill_null(NO_KEY)).to_numpy()

    def keys(self, name: str) -> Keys:
        return self.keep(("keys", name), lambda: Keys.of(self._integers(name)))

    def numbers(self, name: str) -> NDArray[np.floating[Any]]:
        """NaN stands for a missing value."""
        return self.keep(("numbers", name), lambda: narrowed(self.column(as_number(name)).to_numpy()))


class Frame(Columns):
    """What `select` gave, for work that is soon done with it."""

    def __init__(self, frame: pl.DataFrame) -> None:
        super().__init__(frame.height)
        self.frame = frame

    def series(self, name: str) -> pl.Series:
        return self.frame[name]

    def coded(self, name: str) -> Coded:
        return Coded.of(self.frame[name])

    def numbers(self, name: str) -> NDArray[np.floating[Any]]:
        return self.keep(name, self.frame[name].to_numpy)


class Table[Row: msgspec.Struct](Columns):
    """Rows of `Facts` or of `RunFacts`."""

    def __init__(self, row_type: type[Row], size: int) -> None:
        super().__init__(size)
        self.row_type = row_type

    @abstractmethod
    def records(self, rows: Rows) -> Iterator[Row]:
        """Whole rows. `rows` ascend."""

    @abstractmethod
    def chunks(self, name: str, rows: Rows) -> Iterator[tuple[Rows, pl.Series]]:
        """A payload column's cells at `rows`, which ascend, a few megabytes at a time."""


def names_in(columns: Iterable[pl.Expr]) -> list[str]:
    return list(dict.fromkeys(name for column in columns for name in column.meta.root_names()))


def as_number(name: str) -> pl.Expr:
    return pl.col(name).cast(pl.Float64).fill_null(np.nan)


def narrowed(numbers: NDArray[Any]) -> NDArray[np.floating[Any]]:
    """Single precision where it loses nothing, as with token counts: half the memory and half the time."""
    single = numbers.astype(np.float32)
    return single if ((single == numbers) | np.isnan(single)).all() else numbers.astype(np.float64, copy=False)


class ListTable[Row: msgspec.Struct](Table[Row]):
    """Rows that are Python objects, so that a small input pays only for the columns that a question needs."""

    def __init__(self, row_type: type[Row], rows: Sequence[Row]) -> None:
        super().__init__(row_type, len(rows))
        self.rows = rows

    def series(self, name: str) -> pl.Series:
        return pl.Series(name, self._cells(name), dtype=schema_of(self.row_type)[name])

    def _cells(self, name: str) -> list[Any]:
        return list(map(attrgetter(name), self.rows))

    def coded(self, name: str) -> Coded:
        if self.size > _FEW_ROWS:
            return super().coded(name)
        return self.keep(("coded", name), lambda: ListCoded(self._cells(name)))

    def flags(self, name: str) -> NDArray[np.bool_]:
        return super().flags(name) if self.size > _FEW_ROWS else np.array(self._cells(name), np.bool_)

    def _integers(self, name: str) -> NDArray[np.int64]:
        if self.size > _FEW_ROWS:
            return super()._integers(name)
        return np.array([NO_KEY if n is None else n for n in self._cells(name)], np.int64)

    def numbers(self, name: str) -> NDArray[np.floating[Any]]:
        if self.size > _FEW_ROWS:
            return super().numbers(name)
        return self.keep(("numbers", name), lambda: narrowed(np.array(self._cells(name), np.float64)))

    def present(self, name: str) -> NDArray[np.bool_]:
        if self.size > _FEW_ROWS:
            return super().present(name)
        return np.array([cell is not None for cell in self._cells(name)], np.bool_)

    def records(self, rows: Rows) -> Iterator[Row]:
        return map(self.rows.__getitem__, rows.tolist())

    def chunks(self, name: str, rows: Rows) -> Iterator[tuple[Rows, pl.Series]]:
        cells = list(map(attrgetter(name), self.records(rows)))
        for part in even_parts(np.array([len(cell or "") + 16 for cell in cells]), _CHUNK_CHARACTERS):
            yield rows[part], pl.Series(name, cells[part], dtype=schema_of(self.row_type)[name])


class SpanList(ListTable[Facts]):
    def __init__(self, rows: Sequence[Facts]) -> None:
        super().__init__(Facts, rows)

    def records(self, rows: Rows) -> Iterator[Facts]:
        return (span.whole() for span in super().records(rows))
