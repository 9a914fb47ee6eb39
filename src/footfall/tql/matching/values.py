"""What each TQL field reads from a segment."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.deadline import Deadline
from footfall.model import bits, payload
from footfall.model.bits import Flags, Mask, Rows
from footfall.model.codec import canonical, decode, digest
from footfall.model.facts import SEPARATOR, fingerprint, key_of
from footfall.model.prices import Prices
from footfall.model.segment import Segment
from footfall.model.table import NO_KEY, Coded, narrowed
from footfall.model.tools import command_of, edited_text
from footfall.model.tools.traits import BY_FIELD
from footfall.tql.fields import type_of
from footfall.tql.syntax import Field

_SIDES = {"args": "input", "result": "output"}
# Text that is too large for a dictionary, but has a 64-bit key. Fields of one domain compare by their keys.
KEY_DOMAINS = {"digest": "digest", "fingerprint": "fingerprint", "added": "lines", "removed": "lines"}
_FROM_PAYLOAD = {*_SIDES, "attr", "command", "digest", "added", "removed"}
_PLAIN = re.compile(r"[A-Za-z_ ]{3,}")


def reads_payload(field: Field) -> bool:
    return field.name in _FROM_PAYLOAD


def is_coded(field: Field) -> bool:
    return type_of(field) in ("text", "list") and not reads_payload(field) and field.name not in KEY_DOMAINS


def is_numeric(field: Field) -> bool:
    return type_of(field) in ("number", "duration")


def domain_of(field: Field) -> str | None:
    """Fields of one domain can be compared without reading their text."""
    if is_numeric(field):
        return "number"
    return field.name if is_coded(field) else KEY_DOMAINS.get(field.name)


def scalars(value: Any) -> list[Any]:
    """The things that a comparison tries: an array's items, or the one value. A structure counts as its JSON."""
    if type(value) is list and not any(isinstance(item, dict | list) for item in value):
        return [item for item in value if item is not None]
    return [canonical(value).decode()] if isinstance(value, dict | list) else [] if value is None else [value]


def text_of(scalar: Any) -> str:
    return scalar if type(scalar) is str else canonical(tidy(scalar)).decode()


def tidy(scalar: Any) -> Any:
    """42.0 as 42, so that equal numbers are spelled alike."""
    return int(scalar) if type(scalar) is float and scalar.is_integer() and abs(scalar) < 2**63 else scalar


def _descend(value: Any, path: tuple[str, ...]) -> Any:
    for key in path:
        if type(value) is dict:
            value = value.get(key)
        elif type(value) is list and key.isdecimal() and len(key) < 10 and int(key) < len(value):
            value = value[int(key)]
        else:
            return None
    return value


class Values:
    """One request's view of one segment."""

    def __init__(self, segment: Segment, prices: Prices, deadline: Deadline) -> None:
        self.segment, self.steps, self.prices, self.deadline = segment, segment.steps, prices, deadline

    def __reduce__(self) -> tuple[Any, ...]:
        return Values, (self.segment, self.prices, self.deadline)

    def coded(self, name: str) -> Coded:
        steps = self.steps
        if name == "signature":
            return steps.keep(name, self._signatures)
        if name == "tool":
            kinds, names = steps.coded("kind"), steps.coded("name")
            return steps.keep(name, lambda: Coded(names.codes * kinds.equal_to("tool"), names.values))
        return steps.coded(name)

    def _signatures(self) -> Coded:
        """Every kind with every name, which spares joining the two texts of each step."""
        kinds, names = self.steps.coded("kind"), self.steps.coded("name")
        values = pl.concat(
            [pl.Series([None], dtype=pl.String), *(kind + ":" + names.values[1:] for kind in kinds.values[1:])]
        )
        kind_codes = kinds.codes.astype(np.min_scalar_type(len(values))) - 1
        return Coded(kind_codes * (names.size - 1) + names.codes, values.rechunk())

    def numbers(self, name: str) -> NDArray[np.floating[Any]]:
        steps, offsets = self.steps, self.segment.offsets
        if name == "cost":
            return self.prices.costs(steps).usd
        if name == "index":
            return steps.keep(name, lambda: narrowed(np.arange(steps.size) - np.repeat(offsets[:-1], np.diff(offsets))))
        if name == "duration":
            return steps.keep(name, self._durations)
        return steps.numbers(name)

    def _durations(self) -> NDArray[np.float64]:
        unknown = pl.when(pl.col("untimed") | pl.col("unfinished")).then(np.nan)
        return self.steps.column(unknown.otherwise((pl.col("end") - pl.col("start")).cast(pl.Float64))).to_numpy()

    def flag(self, name: str) -> Mask:
        """The steps on which a boolean field is true."""
        return self._traits()[BY_FIELD[name].bit_length() - 1] if name in BY_FIELD else self.segment.flag(name)

    def _traits(self) -> tuple[Mask, ...]:
        """A mask for each bit. All at once, since reading the column costs more than splitting it."""

        def split() -> tuple[Mask, ...]:
            traits = self.steps.column(pl.col("traits").cast(pl.UInt16)).to_numpy()
            return tuple(bits.pack(traits & (1 << bit) != 0) for bit in range(max(BY_FIELD.values()).bit_length()))

        return self.steps.keep("traits", split)

    def present(self, name: str) -> Mask:
        """The steps that have a value in this column."""
        if name in BY_FIELD:
            return self.segment.every_step
        return self.steps.keep(("present", name), lambda: bits.pack(self.steps.present(name)))

    def capturable(self, field: Field) -> Mask:
        """As `present`, but from the form in which captures compare the column, so that it is read only once."""
        name = field.name

        def flags() -> Flags:
            return self.coded(name).codes > 0 if is_coded(field) else ~np.isnan(self.numbers(name))

        if name in KEY_DOMAINS and (present := self.steps.keys(name).present) is not None:
            return present
        if is_coded(field) or is_numeric(field):
            return self.steps.keep(("present", name), lambda: bits.pack(flags()))
        return self.present(name)

    def several(self, name: str) -> Mask:
        """The steps whose list in this column has more than one item."""
        coded = self.coded(name)
        return self.steps.keep(("several", name), lambda: bits.pack((coded.list_lengths > 1).take(coded.codes)))

    def keys(self, name: str, rows: Rows) -> NDArray[np.int64]:
        if name != "fingerprint":
            return self.steps.keys(name).at(rows)
        signatures = self.coded("signature")
        salts = [key_of(signature.encode()) for signature in signatures.values.fill_null("")]
        return np.asarray(self.keys("digest", rows) ^ np.array(salts, np.int64)[signatures.codes[rows]])

    def at(self, field: Field, rows: Rows) -> list[Any]:
        """The field's value at each of `rows`, which ascend; None where a step has none."""
        name = field.name
        if reads_payload(field):
            found: dict[int, Any] = {}
            for some, values in self.from_payload(field, rows):
                found.update(zip(some.tolist(), values, strict=True))
            return list(map(found.get, rows.tolist()))
        if name == "fingerprint":
            pairs = zip(self.coded("signature").at(rows), self.keys("digest", rows).tolist(), strict=True)
            return [fingerprint(signature, None if key == NO_KEY else key) for signature, key in pairs]
        if is_numeric(field):
            return [None if number != number else tidy(number) for number in self.numbers(name)[rows].tolist()]
        if type_of(field) == "bool":
            return np.where(bits.at(self.present(name), rows), bits.at(self.flag(name), rows), None).tolist()  # type: ignore[call-overload,no-any-return]
        texts = self.coded(name).at(rows)
        return [text.split(SEPARATOR) if text else None for text in texts] if type_of(field) == "list" else texts

    def texts(self, field: Field, rows: Rows, hint: str = "") -> Iterator[tuple[Rows, pl.Series]]:
        """Each text that the field offers for comparison, beside its row. Texts without `hint` may be left out."""
        if field.name in _SIDES and not field.path:
            column = _SIDES[field.name]
            plain = self._forms(column, rows) == payload.TEXT
            yield from self.steps.chunks(column, rows[plain])
            rows = rows[~plain]
        batches = self.from_payload(field, rows, hint) if reads_payload(field) else [(rows, self.at(field, rows))]
        for some, values in batches:
            offered = list(map(scalars, values))
            texts = [text_of(scalar) for several in offered for scalar in several]
            yield np.repeat(some, list(map(len, offered))), pl.Series(texts, dtype=pl.String)

    def from_payload(self, field: Field, rows: Rows, hint: str = "") -> Iterator[tuple[Rows, list[Any]]]:
        """The values of a field that only the payload holds, in batches. Rows without one may be left out."""
        name = field.name
        if name == "attr":
            yield from self._attribute(field.path[0], rows)
        elif name in ("added", "removed"):
            for some, values in self.side("input", rows[bits.at(self.present(name), rows)]):
                edits = map(edited_text, self.coded("name").at(some), values, repeat(self.segment.rules))
                yield some, [edit[name == "removed"] for edit in edits]
        else:
            read: Callable[[Any], Any] = payload.as_text
            if name == "digest":
                read, hint = digest, ""
            elif name == "command":
                read, rows = command_of, rows[self.coded("tool").codes[rows] > 0]
                hint = max(hint.split(" "), key=len)  # an argument list gets its spaces only when it is joined
            elif field.path:
                read = lambda value: _descend(value, field.path)  # noqa: E731
            for some, values in self.side(_SIDES.get(name, "input"), rows, hint):
                yield some, list(map(read, values))

    def _forms(self, column: str, rows: Rows) -> NDArray[np.int8]:
        name = column + "_form"
        return self.steps.keep(name, lambda: self.steps.column(pl.col(name).cast(pl.Int8)).to_numpy())[rows]

    def side(self, column: str, rows: Rows, hint: str = "") -> Iterator[tuple[Rows, list[Any]]]:
        """The steps' "input" or "output" as values, in batches."""
        forms = self._forms(column, rows)
        # Letters stand for themselves in JSON, unless a writer escaped them: a cell without them needs no parsing.
        letters = max(_PLAIN.findall(hint), key=len, default="")
        for some, cells in self.steps.chunks(column, rows[(forms != payload.ABSENT) & (forms != payload.COMPOSED)]):
            self.deadline.check()
            if letters:
                possible = cells.str.contains_any([letters, "\\u00"])
                some, cells = some[possible.to_numpy()], cells.filter(possible)
            yield some, list(map(payload.cell_value, self._forms(column, some).tolist(), cells.to_list()))
        for some in self.batches(rows[forms == payload.COMPOSED]):
            yield some, [payload.value_of(step, column) for step in self.steps.records(some)]

    def _attribute(self, key: str, rows: Rows) -> Iterator[tuple[Rows, list[Any]]]:
        moved = (self.coded("input_key").equal_to(key) | self.coded("output_key").equal_to(key))[rows]
        for some in self.batches(rows[moved]):
            yield some, [payload.restore(step).attributes[key] for step in self.steps.records(some)]
        for some, cells in self.steps.chunks("rest", rows[~moved]):
            self.deadline.check()
            possible = cells.bin.contains(canonical(key))
            yield some[possible.to_numpy()], [decode(rest)[0].get(key) for rest in cells.filter(possible).to_list()]

    def batches(self, rows: Rows) -> Iterator[Rows]:
        for begin in range(0, len(rows), 512):
            self.deadline.check()
            yield rows[begin : begin + 512]
