"""One run that grows a step at a time, with what has been worked out about its steps so far.

Here a set of steps is one Python integer, in which step i is bit i: for a single run, an operation on that takes a
twentieth of the time of a call into NumPy. `Masks` and `Values` still give every verdict and every value, on a
segment of just the steps that are new to a question.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from math import nan
from operator import attrgetter
from types import SimpleNamespace
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.deadline import Deadline
from footfall.model import bits, payload
from footfall.model.bits import Rows
from footfall.model.facts import Facts
from footfall.model.prices import Prices
from footfall.model.run_facts import RunFacts
from footfall.model.segment import Segment
from footfall.model.table import Coded, ListCoded, ListTable, SpanList
from footfall.model.tools import ToolRules
from footfall.model.tools.traits import BY_FIELD
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.pending import fields_of
from footfall.tql.matching.texts import as_numbers
from footfall.tql.matching.values import Values, scalars, text_of
from footfall.tql.syntax import Compare, Field, Leaf, Regex

_CALL = attrgetter("kind", "name", "digest")
_OF_THE_CALL = {"kind", "name", "tool", "signature", "fingerprint", "digest", "args", "command", "index"}
_COLUMNS = {"tool": ("kind", "name"), "signature": ("kind", "name")} | dict.fromkeys(BY_FIELD, ("traits",))
_REMEMBERED = 4096
_SHORT = 300


def rows_of(steps: int) -> list[int]:
    rows = []
    while steps:
        rows.append(row := steps.bit_length() - 1)
        steps ^= 1 << row
    return rows[::-1]


def one_run(steps: Sequence[Facts], rules: ToolRules) -> Segment:
    """Enough of a segment to match against."""
    none = SpanList([])
    runs = ListTable(RunFacts, [cast(RunFacts, SimpleNamespace(steps=len(steps)))])
    segment = Segment(runs, SpanList(steps), none, none, rules)
    segment.offsets = np.array([0, len(steps)])
    return segment


class _Some(Values):
    """Some of the run's steps. They are objects already, so reading them needs no detour through Polars."""

    def __init__(self, run: Growing, rows: list[int]) -> None:
        self.rows, self.facts, self.every = rows, [run.steps[row] for row in rows], np.arange(len(rows))
        super().__init__(one_run(self.facts, run.rules), run.prices, run.deadline)
        self._fields: dict[Field, list[Any]] = {}
        self._sides: dict[str, tuple[Rows, list[Any]]] = {}

    @cached_property
    def masks(self) -> Masks:
        return Masks(self)

    def of(self, field: Field) -> list[Any]:
        return self._fields.get(field) or self._fields.setdefault(field, self.at(field, self.every))

    def numbers(self, name: str) -> NDArray[np.floating[Any]]:
        return np.array(self.rows, np.float64) if name == "index" else super().numbers(name)

    def coded(self, name: str) -> Coded:
        if name == "signature":
            return ListCoded([step.signature for step in self.facts])
        return super().coded(name)

    def _forms(self, column: str, rows: Rows) -> NDArray[np.int8]:
        return np.array([getattr(self.facts[row], column + "_form") for row in rows.tolist()], np.int8)

    def side(self, column: str, rows: Rows, hint: str = "") -> Iterator[tuple[Rows, list[Any]]]:
        if rows is self.every and column in self._sides:  # rules mostly ask about several arguments of one call
            yield self._sides[column]
            return
        some = rows[self._forms(column, rows) != payload.ABSENT]
        found = some, [payload.value_of(self.facts[row].whole(), column) for row in some.tolist()]
        if rows is self.every:
            self._sides[column] = found
        yield found


class Question:
    """A leaf without captures, or a field whose values are wanted. Its answers so far serve every run."""

    def __init__(self, subject: Leaf | Field) -> None:
        self.subject, fields = subject, list(fields_of(subject))
        self.is_of_the_call = all(field.name in _OF_THE_CALL for field in fields)
        self.known: dict[Any, Any] = {}
        # Steps that agree in the columns that it reads get the same answer.
        columns = [name for field in fields for name in _COLUMNS.get(field.name, (field.name,))]
        self.key: Callable[[Facts], Any] | None = None
        if set(columns) <= set(Facts.__struct_fields__):
            self.key = attrgetter(*columns)
        is_argument = len(fields) == 1 and fields[0].name in ("args", "command") and not isinstance(subject, Field)
        self.by_value = fields[0] if is_argument else None
        takes_any = isinstance(subject, Compare) and isinstance(subject.value, Regex) and subject.value.source == "^"
        self._value_key = _has_value if takes_any else _spelling

    def answers(self, run: Growing, steps: int) -> dict[int, Any]:
        rows, known = rows_of(steps), self.known
        keys: list[Any]
        if self.key:
            keys = [(self.key(run.steps[row]),) for row in rows]
        elif self.by_value:
            keys = list(map(self._value_key, run.segment_of(steps).of(self.by_value)))
        else:
            return dict(zip(rows, self._ask(run, steps), strict=True))
        found, new = {}, {}
        for row, key in zip(rows, keys, strict=True):
            found[row] = known.get(key)
            if found[row] is None:
                new[row] = key
        if new:
            if len(known) > _REMEMBERED:
                known.clear()
            for (row, key), answer in zip(new.items(), self._ask(run, sum(1 << row for row in new)), strict=True):
                found[row] = answer
                if key is not None:
                    known[key] = answer
        return found

    def _ask(self, run: Growing, steps: int) -> list[Any]:
        some = run.segment_of(steps)
        if isinstance(self.subject, Field):
            return [list(map(_operand, scalars(value))) for value in some.of(self.subject)]
        return list(bits.at(some.masks.of(self.subject, some.masks.everything), some.every).tolist())


def _spelling(value: Any) -> object:
    return text if len(text := repr(value)) < _SHORT else None


def _has_value(value: Any) -> object:
    """All that `~"^"` tells apart, which is how TQL asks whether an argument is given."""
    return bool(scalars(value))


def _operand(scalar: Any) -> tuple[str, float]:
    """A value as the kernel compares it: by its text, and by the number that this spells, if any."""
    text = text_of(scalar)
    if type(scalar) is int and abs(scalar) < 2**53:
        return text, float(scalar)
    try:
        float(text)  # Python reads every number that Polars does, and is far quicker to refuse a word
    except ValueError:
        return text, nan
    return text, _number(text)


@lru_cache(maxsize=_REMEMBERED)
def _number(text: str) -> float:
    return float(as_numbers(pl.Series([text], dtype=pl.String))[0])


class Answers:
    """One question's answers in one run."""

    __slots__ = ("asked", "blocks", "numbers", "passed", "several", "steps_with", "values")

    def __init__(self) -> None:
        self.asked = self.passed = 0
        # For a field: each step's values, the steps that have each value, and where the kernel finds each 64 steps.
        self.values: dict[int, list[tuple[str, float]]] = {}
        self.steps_with: dict[str, int] = {}
        self.several = 0  # the steps that have, or once had, more than one value
        self.numbers: dict[str, float] = {}
        self.blocks: list[int] = []


class Growing:
    def __init__(self, rules: ToolRules, prices: Prices) -> None:
        self.rules, self.prices, self.deadline = rules, prices, Deadline()
        self.steps: list[Facts] = []
        self.times: list[int] = []
        self.call = 0  # the set of the one step that is pending
        # As `Machine.keys` and `Machine.numbers`, with every operand a list. The first list is empty.
        self.keys: list[Any] = [0, 0]
        self.numbers: list[float] = [nan, nan]
        self._answers: dict[Question, Answers] = {}
        self._segments: dict[int, _Some] = {}

    def append(self, step: Facts) -> None:
        self.steps.append(step)
        self.times.append(-1 if step.untimed else step.start)

    def replace(self, row: int, step: Facts) -> None:
        is_same_call, others = _CALL(step) == _CALL(self.steps[row]), ~(1 << row)
        self.steps[row] = step
        self._segments.clear()
        for question, answers in self._answers.items():
            if not (is_same_call and question.is_of_the_call) and answers.asked >> row & 1:
                answers.asked &= others
                answers.passed &= others
                for text, _ in answers.values.pop(row, ()):
                    answers.steps_with[text] &= others

    def begin(self, call: int, deadline: Deadline) -> None:
        self.call, self.deadline = 1 << call, deadline
        self._segments.clear()

    def segment_of(self, steps: int) -> _Some:
        self.deadline.check()
        return self._segments.get(steps) or self._segments.setdefault(steps, _Some(self, rows_of(steps)))

    def passing(self, leaf: Question, among: int) -> int:
        answers = self._answers.get(leaf) or self._answers.setdefault(leaf, Answers())
        if new := among & answers.asked ^ among:  # `~` on a long integer costs more than both of these
            row = new.bit_length() - 1
            # Nearly always one step is new, and one like it was seen before.
            if leaf.key and new == 1 << row and (known := leaf.known.get((leaf.key(self.steps[row]),))) is not None:
                answers.passed |= new if known else 0
            else:
                answers.passed |= sum(1 << row for row, passes in leaf.answers(self, new).items() if passes)
            answers.asked |= new
        return answers.passed & among

    def column(self, field: Question, among: int) -> Answers:
        """With the values of at least these steps."""
        answers = self._answers.get(field) or self._answers.setdefault(field, Answers())
        if new := among & answers.asked ^ among:
            for row, values in field.answers(self, new).items():
                answers.values[row] = values
                answers.several |= (len(values) > 1) << row
                self.lay_out(answers.blocks, row, values)
                for text, number in values:
                    answers.steps_with[text] = answers.steps_with.get(text, 0) | 1 << row
                    answers.numbers[text] = number
            answers.asked |= new
        return answers

    def lay_out(self, blocks: list[int], row: int, values: list[tuple[str, float]]) -> None:
        keys, numbers = self.keys, self.numbers
        while len(blocks) <= row >> 6:
            blocks.append(len(keys))
            keys += [0] * 64
            numbers += [nan] * 64
        keys[blocks[row >> 6] + (row & 63)] = at = len(keys)
        keys += [at + 2, at + 2 + len(values), *(text for text, _ in values)]
        numbers += [nan, nan, *(number for _, number in values)]

    def texts(self, field: Question, among: int) -> Iterator[tuple[int, str]]:
        values = self.column(field, among).values
        return ((row, text) for row in rows_of(among) for text, _ in values[row])
