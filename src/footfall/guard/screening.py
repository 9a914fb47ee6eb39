"""Which runs of a segment a rule would have stopped, for all runs at once.

What the guard knew differs from what the log holds only around calls that overlap, that were made together, or whose
result changed what they count as. Calls away from those are *clear*, and one search settles them. A second search,
which gives every doubt the benefit, finds the few runs that have to be replayed call by call.
"""

from __future__ import annotations

from functools import reduce
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from footfall.guard.checks import BudgetCheck, Check, PatternCheck
from footfall.guard.prefix import EFFECTS
from footfall.model import bits
from footfall.model.bits import Flags, Mask, Rows
from footfall.model.conventions import LLM, TOOL
from footfall.model.offsets import stretches
from footfall.model.segment import Segment
from footfall.tql.matching import kernel
from footfall.tql.matching.conditions import has_captures
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.matcher import match
from footfall.tql.matching.pending import PENDING, bounded, fields_of, is_last, mapped
from footfall.tql.matching.program import Program
from footfall.tql.measures import walk
from footfall.tql.syntax import And, Atom, Compare, Field, Gap, Leaf, Not, Or, Predicate, Query, Text, Truthy

_DECLINED = Truthy(Field("declined"))
_IS_CALL = Compare(Field("kind"), "=", Text(TOOL))
_REWRITES = And((Truthy(Field("edit")), Not(Truthy(Field("removed")))))
# For each field, the steps on which it may have had another value before they ended.
_MAY_CHANGE: dict[str, Predicate] = {
    **dict.fromkeys((*EFFECTS - {"repeat", "tests_failed", "inconclusive"}, "declined"), _DECLINED),
    **dict.fromkeys(("creates", "whole_file", "weakens", "memory"), Or((_DECLINED, _REWRITES))),
    "test": Or((_DECLINED, Truthy(Field("test")))),
    "own_test": Or((_DECLINED, Truthy(Field("test_file")))),
    "unfinished": Not(Truthy(Field("unfinished"))),
}


class Screened(NamedTuple):
    stopped: Flags
    doubtful: Flags  # only a replay can tell


def last_unaware(segment: Segment, rows: Rows) -> Rows:
    """For each of some steps, the last step that began while it ran or that was asked for with it; else itself."""
    steps, offsets, runs = segment.steps, segment.offsets, segment.run_of(rows)
    starts, ends = steps.integers("start"), steps.integers("end")[rows]
    low, high = rows.copy(), offsets[runs + 1]
    going = np.flatnonzero(low + 1 < high)
    going = going[starts[low[going] + 1] < ends[going]]
    while len(going):  # a binary search in each one's own run
        middle = (low[going] + high[going]) >> 1
        is_inside = starts[middle] < ends[going]
        low[going[is_inside]], high[going[~is_inside]] = middle[is_inside], middle[~is_inside]
        going = going[low[going] + 1 < high[going]]
    if len(later := bits.to_rows(segment.flag("parallel"))):
        turns = steps.integers("turn")
        theirs = offsets[segment.run_of(later)] + turns[later]
        order, own = np.argsort(theirs, kind="stable"), offsets[runs] + turns[rows].clip(0)
        last = order[np.searchsorted(theirs[order], own, side="right") - 1]
        low = np.where((theirs[last] == own) & (own != rows) & (turns[rows] >= 0), np.maximum(low, later[last]), low)
    return low


def screen(check: Check, masks: Masks, chosen: Flags) -> Screened:
    if isinstance(check, PatternCheck):
        return _Screening(check, masks).over(chosen)
    segment = masks.segment
    calls = masks.of(_IS_CALL, None)
    if isinstance(check, BudgetCheck):
        return _screen_budget(check, segment, calls, chosen)
    return Screened(np.zeros_like(chosen), chosen & segment.runs_with(calls))


def suspects(check: Check, masks: Masks) -> Mask:
    """The calls that a check might object to, by their own cheap conditions. A replay need stop at no others."""
    calls = masks.of(_IS_CALL, None)
    # Whether a running call edits the run's own test was settled when that call was judged, so none may be left out.
    if not isinstance(check, PatternCheck) or "own_test" in check.fields:
        return calls
    ends = tuple(And(node.conditions[1:]) for node in walk(check.lookout.query) if is_last(node))
    return calls & masks.of(bounded(Or(ends), _may_change, certain=False), None)


def _screen_budget(check: BudgetCheck, segment: Segment, calls: Mask, chosen: Flags) -> Screened:
    """Spending only grows, so a run's last call tells."""
    early = bits.to_rows(bits.spread_back(calls, segment.continuing_steps))
    models = early[segment.steps.coded("kind").equal_to(LLM)[early]]
    runs, size = segment.run_of(models), segment.runs.size
    spent = np.bincount(runs, check.shares(segment.steps)[models], size)
    is_over = np.round(spent, 10) > check.budget.limit
    is_unsure = np.isnan(spent) | bits.at(_calls_before(segment, calls, models), segment.offsets[:-1])
    overlapped = runs[last_unaware(segment, models) > models]
    is_unsure[overlapped] |= is_over[overlapped]
    return Screened(chosen & is_over & ~is_unsure, chosen & is_unsure & segment.has_steps)


def _calls_before(segment: Segment, calls: Mask, models: Rows) -> Mask:
    """The steps from which a tool call comes before any model call does."""
    return bits.spread_back(calls, segment.continuing_steps & ~bits.from_rows(models, segment.steps.size))


def _may_change(node: Predicate) -> Predicate | None:
    changing = {_MAY_CHANGE[field.name]: None for field in fields_of(node) if field.name in _MAY_CHANGE}
    return Or(tuple(changing)) if changing else None


class _Screening:
    def __init__(self, check: PatternCheck, masks: Masks) -> None:
        self.check, self.query, self.masks, self.segment = check, check.lookout.query, masks, masks.segment
        self.is_loose = any(  # a capture's value itself may have been another, which no mask can stand for
            isinstance(node, Compare) and has_captures(node) and _may_change(node) for node in walk(self.query)
        )

    def _flag(self, name: str, steps: Mask) -> Truthy:
        self.masks.define(leaf := Truthy(Field(f"{name} for {id(self.check)}")), steps)
        return leaf

    def _swayed(self, predicate: Predicate) -> Mask:
        """The steps on which a predicate's verdict may have been another before they ended."""
        if (changing := _may_change(predicate)) is None:
            return self.masks.nothing
        steps = self.masks.of(changing, None)
        if self.is_loose:
            return steps
        possible = self.masks.of(bounded(predicate, _may_change, certain=False), None)
        return steps & possible & ~self.masks.of(bounded(predicate, _may_change, certain=True), None, False)

    def over(self, chosen: Flags) -> Screened:
        masks, segment, size = self.masks, self.segment, self.segment.steps.size
        earlier, pending = [masks.nothing], [masks.nothing]
        for node in walk(self.query):
            if isinstance(node, Atom):
                conditions = And(tuple(each for each in node.conditions if each != PENDING))
                (pending if is_last(node) else earlier).append(self._swayed(conditions))
            elif isinstance(node, Gap) and node.predicate:
                earlier.append(self._swayed(node.predicate))
        unclear, hidden = reduce(np.bitwise_or, pending), masks.nothing
        if len(rows := bits.to_rows(reduce(np.bitwise_or, earlier))):
            lasts = last_unaware(segment, rows)
            rows, reach = rows[lasts > rows], np.maximum.accumulate(lasts[lasts > rows]) + 1
            hidden = bits.from_rows(rows, size)
            begins = np.maximum(rows + 1, np.append(0, reach)[:-1])  # so that nested stretches are listed once
            unclear = unclear | bits.from_rows(stretches(begins, reach), size)

        calls = masks.of(_IS_CALL, None)
        stopped, unsettled = self._runs(self._ending(self.query, self._flag("clear", calls & ~unclear)), chosen)
        left = chosen & ~stopped & segment.runs_with(calls & unclear)
        if left.any() and not self.is_loose:
            doubting = self._doubting(self._flag("hidden", hidden))
            left = np.logical_or(*self._runs(self._ending(doubting, self._flag("unclear", calls & unclear)), left))
        return Screened(stopped, left | unsettled)

    def _runs(self, query: Query, chosen: Flags) -> tuple[Flags, Flags]:
        """The runs that match, and those that could not be settled."""
        tally = match(Program(query), self.masks, chosen)
        self.masks.values.deadline.check()
        matched, unsettled = np.zeros_like(chosen), np.zeros_like(chosen)
        matched[tally.runs], unsettled[tally.runs] = tally.counts > 0, tally.verdicts != kernel.DECIDED
        return matched & ~unsettled, unsettled

    @staticmethod
    def _ending(query: Query, calls: Truthy) -> Query:
        def atom(each: Atom) -> Atom:
            return replace(each, conditions=(calls, *each.conditions[1:])) if is_last(each) else each

        return mapped(query, atom, lambda gap: gap)

    def _doubting(self, hidden: Truthy) -> Query:
        """A query that matches wherever the rule may have fired."""

        def if_hidden(leaf: Leaf) -> Predicate | None:
            return (changing := _may_change(leaf)) and And((hidden, changing))

        def relaxed(certain: bool) -> Query:
            def atom(each: Atom) -> Atom:
                doubt = _may_change if is_last(each) else if_hidden
                return replace(each, conditions=tuple(bounded(c, doubt, certain=certain) for c in each.conditions))

            def gap(each: Gap) -> Gap:
                return replace(each, predicate=each.predicate and bounded(each.predicate, if_hidden, certain=certain))

            return mapped(self.query, atom, gap)

        return replace(relaxed(True), pattern=relaxed(False).pattern)
