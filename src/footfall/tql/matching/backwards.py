"""The sieve for a growing run: from the pending call backwards, to the steps that a match which ends there may take.

It keeps too many steps and never too few, and the kernel decides. A set of places has bit i for "just before step i".
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from functools import reduce
from itertools import filterfalse
from math import isnan, nan
from operator import and_, or_

from footfall.tql.matching.conditions import binds, has_captures
from footfall.tql.matching.growing import Answers, Growing, Question, rows_of
from footfall.tql.matching.pending import PENDING, fields_of, is_last
from footfall.tql.matching.texts import ORDERINGS
from footfall.tql.matching.values import reads_payload
from footfall.tql.measures import walk
from footfall.tql.syntax import (
    Anchor,
    And,
    Atom,
    Capture,
    Choice,
    Compare,
    Field,
    Gap,
    Leaf,
    Not,
    Or,
    Pattern,
    Predicate,
    Query,
    Repeat,
    Sequence,
)

Test = Callable[[Growing, int], int]  # from some steps to those of them that pass
Use = tuple[Compare, str, Question]  # a comparison with a capture, the capture's name, and the field's values

_MOST_VISITS = 20_000


class TooHard(Exception):
    """The matcher for whole segments has to take over."""


class Questions:
    """Equal leaves and fields are one question, whichever rule asks."""

    def __init__(self) -> None:
        self._known: dict[Leaf | Field, Question] = {}

    def of(self, subject: Leaf | Field) -> Question:
        return self._known.get(subject) or self._known.setdefault(subject, Question(subject))

    def test(self, predicate: Predicate, assume: bool = True) -> Test:
        """As in `Masks.of`, a comparison with a capture is taken to be `assume`."""
        if isinstance(predicate, Not):
            inner = self.test(predicate.operand, not assume)
            return lambda run, among: among ^ inner(run, among)
        if isinstance(predicate, And | Or):
            cheap_first = sorted(predicate.operands, key=lambda each: any(map(reads_payload, fields_of(each))))
            return (_all if isinstance(predicate, And) else _any)([self.test(each, assume) for each in cheap_first])
        if predicate == PENDING:
            return lambda run, among: among & run.call
        if has_captures(predicate):
            return lambda run, among: among if assume else 0
        leaf = self.of(predicate)
        return lambda run, among: run.passing(leaf, among)


def _all(tests: list[Test]) -> Test:
    def test(run: Growing, among: int) -> int:
        for each in tests:
            if not (among := each(run, among)):
                break
        return among

    return test


def _any(tests: list[Test]) -> Test:
    def test(run: Growing, among: int) -> int:
        left = among
        for each in tests:
            if not (left := left ^ each(run, left)):
                break
        return among ^ left

    return test


def _least_uses(pattern: Pattern) -> Counter[Atom]:
    """How many steps every match takes with each atom."""
    match pattern:
        case Atom():
            return Counter([pattern])
        case Sequence(items):
            return sum(map(_least_uses, items), Counter())
        case Choice(options):
            return reduce(and_, map(_least_uses, options))
        case Repeat():
            return Counter({atom: count * pattern.least for atom, count in _least_uses(pattern.body).items()})
    return Counter()


class Plan:
    """What the sieve needs of a query from `ending_at_call`. Nodes go by their ids."""

    def __init__(self, query: Query, questions: Questions) -> None:
        self.tests: dict[int, Test] = {}
        self.uses: dict[int, list[Use]] = {}  # those that must hold of the atom's step
        self.last: list[int] = []
        for node in walk(query):
            if isinstance(node, Atom):
                self.tests[id(node)] = questions.test(And(node.conditions))
                uses = [
                    (each, each.value.name, questions.of(each.field))
                    for each in node.conditions
                    if isinstance(each, Compare) and isinstance(each.value, Capture)
                ]
                # Before its atom binds a capture, `!=` may hold only because there is no value yet.
                bound = {name for each, name, _ in uses if binds(each)}
                self.uses[id(node)] = [use for use in uses if binds(use[0]) or use[1] not in bound]
                self.last += [id(node)] * is_last(node)
            elif isinstance(node, Gap) and node.predicate:
                self.tests[id(node)] = questions.test(node.predicate)
        counts = _least_uses(query.pattern).items()
        self.counts = [(questions.test(And(atom.conditions)), count) for atom, count in counts if count > 2]


class Backwards:
    """One look at one pending call. `ends` are the last atoms that can take it."""

    def __init__(self, plan: Plan, run: Growing, ends: list[int]) -> None:
        self._plan, self._run, self._ends, self._visits = plan, run, ends, _MOST_VISITS
        self._steps = 0
        self.viable: dict[int, int] = {}
        self.gap_ends: dict[int, int] = {}
        self.guards: dict[int, int] = {}

    def starts(self, pattern: Pattern, steps: int, places: int) -> int:
        """The steps from which the pattern can reach one of the places, taking only `steps`."""
        self._steps = steps
        return self._before(pattern, places)

    def _before(self, pattern: Pattern, onward: int) -> int:
        self._visits -= 1
        if self._visits < 0:
            raise TooHard
        if not onward:
            return 0
        if isinstance(pattern, Atom):
            return self._take(pattern, onward >> 1)
        if isinstance(pattern, Sequence):
            later: list[tuple[Use, int]] = []
            for item in reversed(pattern.items):
                if isinstance(item, Atom):
                    onward = self._take(item, onward >> 1, later)
                    later += [(use, onward) for use in self._plan.uses[id(item)] if id(item) not in self._plan.last]
                else:
                    onward = self._before(item, onward)
        elif isinstance(pattern, Gap):
            self.gap_ends[id(pattern)] = self.gap_ends.get(id(pattern), 0) | onward
            through = self._steps
            if pattern.predicate:
                through = self.guards[id(pattern)] = self._plan.tests[id(pattern)](self._run, through)
            onward = _skipping(onward, through, None if pattern.most is None else pattern.most - pattern.least)
            for _ in range(pattern.least):
                onward = onward >> 1 & through
        elif isinstance(pattern, Choice):
            return reduce(or_, [self._before(option, onward) for option in pattern.options])
        elif isinstance(pattern, Repeat):
            return self._before_repeat(pattern, onward)
        elif isinstance(pattern, Anchor):
            return onward & 1
        return onward

    def _before_repeat(self, repeat: Repeat, onward: int) -> int:
        optional = None if repeat.most is None else repeat.most - repeat.least
        if isinstance(repeat.body, Atom) and optional is None:
            onward = _skipping(onward, self._take(repeat.body, self._steps), None)
        else:
            new, rounds = onward, 0
            while new and rounds != optional:
                new, rounds = self._before(repeat.body, new) & ~onward, rounds + 1
                onward |= new
        for _ in range(repeat.least):
            onward = self._before(repeat.body, onward)
        return onward

    def _take(self, atom: Atom, among: int, later: Iterable[tuple[Use, int]] = ()) -> int:
        """`later` are comparisons that a step on the way to the pending call must pass, with the steps that can."""
        node = id(atom)
        if node in self._plan.last:  # it takes only the pending call, on which it has been tested
            steps = among & self._run.call if node in self._ends else 0
        elif steps := self._plan.tests[node](self._run, among & self._steps):
            for use in self._plan.uses[node]:
                steps = steps and self._answerable(use, steps)
                for other, theirs in later:
                    if steps and other[1] == use[1] and binds(use[0]):
                        steps = self._paired(self._run.column(use[2], steps), steps, other, theirs)
        self.viable[node] = self.viable.get(node, 0) | steps
        return steps

    def _paired(self, column: Answers, steps: int, later: Use, theirs: int) -> int:
        """As `pairing`: those steps whose value one of `theirs` can answer."""
        comparison, other, kept = later[0], self._run.column(later[2], theirs), 0
        assert isinstance(comparison.value, Capture)
        if binds(comparison):
            for text in column.steps_with.keys() & other.steps_with.keys():
                if answers := other.steps_with[text] & theirs:
                    kept |= column.steps_with[text] & (1 << answers.bit_length() - 1) - 1
            return steps & kept
        if comparison.operator[0] not in "<>":
            return steps
        numbers = [number for text, number in other.numbers.items() if other.steps_with[text] & theirs]
        best = (max if comparison.operator[0] == ">" else min)(filterfalse(isnan, numbers), default=nan)
        return steps & _ordered(column, comparison, [best])

    def _answerable(self, use: Use, steps: int) -> int:
        """Those steps that leave the capture a value which the pending call can go along with."""
        (comparison, capture, field), run = use, self._run
        theirs = [[each for each in self._plan.uses[end] if each[1] == capture] for end in self._ends]
        if not all(theirs):
            return steps
        if binds(comparison):
            column = run.column(field, steps)
            having = [reduce(and_, [self._having(column, steps, each) for each in uses]) for uses in theirs]
            return reduce(or_, having)
        if comparison.operator == "~" and all(binds(uses[0][0]) for uses in theirs):
            needles = {text for uses in theirs for _, text in run.texts(uses[0][2], run.call)}
            return sum({1 << row for row, text in run.texts(field, steps) for needle in needles if needle in text})
        return steps

    def _having(self, column: Answers, steps: int, last: Use) -> int:
        comparison, run = last[0], self._run
        assert isinstance(comparison.value, Capture)
        (row,), sign, scale = rows_of(run.call), comparison.operator, comparison.value.scale
        own = run.column(last[2], run.call).values[row]
        if binds(comparison):
            fitting = [text for text, _ in own]
        elif sign == "!=" and scale is None:
            return steps & ~sum(_only(column, text, steps) for text in {text for text, _ in own})
        elif sign == "~":
            fitting = [needle for text, _ in own for needle in column.steps_with if needle in text]
        elif sign in ORDERINGS:
            return steps & _ordered(column, comparison, [number for _, number in own])
        else:
            return steps
        return steps & reduce(or_, [column.steps_with.get(text, 0) for text in fitting], 0)


def _ordered(column: Answers, comparison: Compare, numbers: list[float]) -> int:
    """The steps with a value that one of the numbers stands to as the comparison asks."""
    assert isinstance(comparison.value, Capture)
    holds, scale = ORDERINGS[comparison.operator], 1 if comparison.value.scale is None else comparison.value.scale
    fitting = [text for each in numbers for text, number in column.numbers.items() if holds(each, number * scale)]
    return reduce(or_, map(column.steps_with.__getitem__, fitting), 0)


def _only(column: Answers, text: str, steps: int) -> int:
    """The steps that have this value and no other."""
    return column.steps_with.get(text, 0) & steps & ~column.several


def _skipping(places: int, through: int, most: int | None) -> int:
    """The places from which up to `most` steps of `through` lead to one of `places`."""
    if most is not None:
        for _ in range(most):
            places |= places >> 1 & through
        return places
    lowest = through & -through
    if not through & (through + lowest) and lowest <= places < 2 * (through + lowest):  # one stretch, as in a plain gap
        return places | through & (1 << places.bit_length() - 1) - 1
    length = 1
    while further := places >> length & through:  # `through` is the steps that begin a stretch of this length
        places, through, length = places | further, through & through >> length, 2 * length
    return places
