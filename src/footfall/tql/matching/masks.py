"""Predicates as masks. One request evaluates each distinct predicate once, whichever patterns use it."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl

from footfall.model import bits
from footfall.model.bits import Flags, Mask, Rows
from footfall.model.facts import SEPARATOR
from footfall.model.table import Coded
from footfall.tql.fields import type_of
from footfall.tql.matching import texts
from footfall.tql.matching.conditions import Name, has_captures
from footfall.tql.matching.values import KEY_DOMAINS, Values, is_coded, is_numeric, reads_payload, scalars, text_of
from footfall.tql.measures import walk
from footfall.tql.syntax import (
    And,
    Boolean,
    Capture,
    Compare,
    Duration,
    Field,
    Leaf,
    Not,
    Number,
    Or,
    OtherField,
    Predicate,
    Regex,
    Text,
    Truthy,
)

POSITIVE: dict[str, Any] = {"!=": "=", "!~": "~"}

_SMALL_DICTIONARY = 512  # up to here, testing every entry costs less than finding the entries in use
_FEW_CODES = 8  # up to here, a vector comparison for each code beats a look-up for each row


@lru_cache(maxsize=4096)
def _leaves(predicate: Predicate) -> tuple[Leaf, ...]:
    return tuple(node for node in walk(predicate) if isinstance(node, Truthy | Compare))


class Masks:
    def __init__(self, values: Values) -> None:
        self.values, self.segment = values, values.segment
        self.nothing = bits.empty(self.segment.steps.size)
        self._cheap: dict[Predicate, Mask] = {}
        self._costly: dict[Leaf, tuple[Mask, Mask]] = {}  # the steps that were tested, and those that passed

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts afresh: a mask is quicker to make than to send."""
        return Masks, (self.values,)

    @property
    def everything(self) -> Mask:
        return self.segment.every_step

    def define(self, leaf: Truthy, steps: Mask) -> None:
        """Give a mask to a field that no column holds, before any predicate uses it."""
        self._cheap[leaf] = steps

    def is_costly(self, predicate: Predicate) -> bool:
        """Whether it is worth testing only on the steps that everything else leaves open."""
        return any(not has_captures(leaf) and self._is_costly(leaf) for leaf in _leaves(predicate))

    def _is_costly(self, leaf: Leaf) -> bool:
        field = leaf.field
        if isinstance(leaf, Truthy):
            return reads_payload(field) and field.name not in KEY_DOMAINS
        if isinstance(leaf.value, OtherField):
            return not (is_numeric(field) and is_numeric(leaf.value.field))
        if is_coded(field):
            return self.values.coded(field.name).size > _SMALL_DICTIONARY
        return not (is_numeric(field) or type_of(field) == "bool")

    def of(self, predicate: Predicate, among: Mask | None, assume: bool = True) -> Mask:
        """The steps that can satisfy a predicate. Bits outside `among` mean nothing.

        A comparison with a capture is taken to be `assume`, which flips under `not`, so that the mask errs only by
        being too large. Without `among`, so is every costly condition.
        """
        if (known := self._cheap.get(predicate)) is not None:
            return known
        mask = self._evaluate(predicate, among, assume)
        if not has_captures(predicate) and not self.is_costly(predicate):
            self._cheap[predicate] = mask
        return mask

    def _evaluate(self, predicate: Predicate, among: Mask | None, assume: bool) -> Mask:
        if isinstance(predicate, Not):
            return self.everything ^ self.of(predicate.operand, among, not assume)
        if isinstance(predicate, And | Or):
            both = isinstance(predicate, And)
            mask = neutral = self.everything if both else self.nothing
            for operand in sorted(predicate.operands, key=self.is_costly):
                still_open = (
                    among & (mask if both else ~mask) if among is not None and self.is_costly(operand) else None
                )
                other = self.of(operand, still_open, assume)
                if other is not neutral:
                    mask = other if mask is neutral else mask & other if both else mask | other
            return mask
        if isinstance(predicate, Compare) and predicate.operator in POSITIVE:
            positive = Compare(predicate.field, POSITIVE[predicate.operator], predicate.value)
            return self._evaluate(Not(positive), among, assume)
        if not has_captures(predicate):
            if not self._is_costly(predicate):
                return self._everywhere(predicate)
            if among is not None:
                return self._among(predicate, among)
        elif assume and predicate.field.name in self.values.steps.row_type.__struct_fields__:
            return self.values.capturable(predicate.field)
        return self.everything if assume else self.nothing

    def _everywhere(self, leaf: Leaf) -> Mask:
        field, values = leaf.field, self.values
        if type_of(field) == "bool":
            flag = values.flag(field.name)
            wants_false = isinstance(leaf, Compare) and leaf.value == Boolean(False)
            return values.present(field.name) ^ flag if wants_false else flag
        if is_numeric(field):
            return bits.pack(self._compare_numbers(leaf))
        if field.name in KEY_DOMAINS:
            return self.everything if field.name == "fingerprint" else values.present(field.name)
        coded = values.coded(field.name)
        if isinstance(leaf, Compare) and isinstance(leaf.value, Text) and type_of(field) == "text":
            invert, codes = False, coded.codes_of(leaf.value.value, any_case=isinstance(leaf.value, Name))
        else:
            passing = self._test_entries(leaf, coded, None)
            invert = bool(np.count_nonzero(passing) * 2 > len(passing))
            if len(codes := np.flatnonzero(passing != invert).tolist()) > _FEW_CODES:
                return bits.pack(passing.take(coded.codes))
        mask = self.everything if invert else self.nothing
        for code in codes:
            mask = mask ^ bits.pack(coded.codes == code)
        return mask

    def _compare_numbers(self, leaf: Leaf) -> Flags:
        numbers = self.values.numbers(leaf.field.name)
        if isinstance(leaf, Truthy):
            return np.asarray(np.abs(numbers) > 0)
        other: Any
        if isinstance(leaf.value, OtherField):
            other = self.values.numbers(leaf.value.field.name)
            if leaf.value.scale is not None:
                other = other * np.float64(leaf.value.scale)
        else:
            assert isinstance(leaf.value, Number | Duration)
            other = np.float64(texts.number_of(leaf.value))
            if abs(other) < 2**24 and np.float32(other) == other:
                other = np.float32(other)  # spares a single-precision column being widened
        return np.asarray(texts.ORDERINGS[leaf.operator](numbers, other))

    def _among(self, leaf: Leaf, among: Mask) -> Mask:
        tested, passed = self._costly.get(leaf, (self.nothing, self.nothing))
        rows = bits.to_rows(among & ~tested)
        if len(rows):
            passed = passed | bits.from_rows(self._passing_rows(leaf, rows), self.segment.steps.size)
            self._costly[leaf] = tested | among, passed
        return passed

    def _passing_rows(self, leaf: Leaf, rows: Rows) -> Rows:
        field, values = leaf.field, self.values
        if isinstance(leaf, Truthy):
            found = [
                some[np.array(list(map(bool, cells)), np.bool_)] for some, cells in values.from_payload(field, rows)
            ]
        elif isinstance(leaf.value, OtherField):
            found = [self._compare_fields(field, leaf.operator, leaf.value, some) for some in values.batches(rows)]
        elif is_coded(field):
            coded = values.coded(field.name)
            codes = coded.codes.take(rows).astype(np.intp)  # or NumPy would convert them for each use
            passing = np.zeros(coded.size, np.bool_)
            passing[codes] = True
            passing[np.flatnonzero(passing)] = self._test_entries(leaf, coded, passing)
            return rows.compress(passing.take(codes))
        else:
            literal, test = leaf.value, self._test(leaf)
            hint = literal.literal if isinstance(literal, Regex) else literal.value if isinstance(literal, Text) else ""
            found = [some[test(cells)] for some, cells in values.texts(field, rows, hint)]
        return np.concatenate([rows[:0], *found])

    def _test(self, leaf: Leaf) -> Callable[[pl.Series], Flags]:
        if isinstance(leaf, Truthy):
            return lambda cells: (cells != "").fill_null(False).to_numpy()
        literal = leaf.value
        assert not isinstance(literal, Capture | OtherField)
        if isinstance(literal, Name):
            return lambda cells: texts.equal_but_for_case(cells, literal.value)
        return lambda cells: texts.compare(cells, leaf.operator, literal, self.values.deadline)

    def _test_entries(self, leaf: Leaf, coded: Coded, entries: Flags | None) -> Flags:
        """Test a dictionary's entries, or some of them. A list passes if any of its items does."""
        test = self._test(leaf)
        cells = coded.values if entries is None else coded.values.filter(entries)
        passing = test(cells).copy()
        if type_of(leaf.field) == "list":
            lengths = coded.list_lengths if entries is None else coded.list_lengths.compress(entries)
            passing[lengths == 0] = False
            if len(long := np.flatnonzero(lengths > 1)):
                items = test(cells.gather(long).str.split(SEPARATOR).explode())
                passing[long] = np.logical_or.reduceat(items, np.cumsum(lengths[long]) - lengths[long])
        return passing

    def _compare_fields(self, field: Field, op: str, other: OtherField, rows: Rows) -> Rows:
        sides = zip(rows.tolist(), self.values.at(field, rows), self.values.at(other.field, rows), strict=True)
        pairs = [(row, text_of(a), text_of(b)) for row, x, y in sides for a in scalars(x) for b in scalars(y)]
        if op == "~":
            passing = [b in a for _, a, b in pairs]
        elif op == "=" and other.scale is None:
            passing = [a == b for _, a, b in pairs]
        else:
            left, right = (texts.as_numbers(pl.Series([pair[at] for pair in pairs], dtype=pl.String)) for at in (1, 2))
            passing = texts.ORDERINGS[op](left, right * (1 if other.scale is None else other.scale))
        return np.array([pair[0] for pair, passes in zip(pairs, passing, strict=True) if passes], np.int64)
