"""Choosing a few candidates, out of some hundred thousand, that are worth a test.

Every single term, pair and repeat is scored, and so are the triples of the commonest basic terms: a sequence can
matter although none of its parts does. The best are then varied one part at a time. Each round keeps the winner with
a few like it, and takes out what the winner explains, so that the next round finds something else. Patterns of the
first group come first, or one that goes with success could stand for the absence of several faults and hide them all.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice, product, takewhile
from math import isqrt
from typing import NamedTuple

import numpy as np

from footfall.analysis.mining.atoms import Term, vocabulary
from footfall.analysis.mining.frames import Frames, Matches, Totals
from footfall.analysis.mining.shapes import HOLE, LATER, NEXT_CALL, NEXT_STEP, SIDES, SOON, Shape
from footfall.analysis.mining.statistics import Target, overlap
from footfall.analysis.radar.statistics import Numbers
from footfall.model import bits
from footfall.model.bits import Flags, Rows
from footfall.tql.matching.masks import Masks
from footfall.tql.syntax import Query

_CONDITION_COST = 3.0
_REPEATS = (3, 4, 5, 7, 10)
_CORE_TERMS, _CORE_STEPS = 32, 200_000  # more steps than that make the core smaller
# How many to keep in each round, for each sign. Every one of them makes the test of the others stricter.
_KEPT = {1: (5, 3, 2, 2, 2), -1: (3, 1)}
_MOST_OF_THE_OTHERS = 0.75
_VARIED, _CLIMBS, _LOOKED_AT = 6, 3, 60
_LEAST_SCORE, _MARGIN = -2.0, 5.0
ALIKE = 0.4  # the `overlap` from which two patterns are variations of each other


class Choice(NamedTuple):
    query: Query
    cost: float
    sign: int  # 1 if it went with the first group, and -1 if with the second


class _Scored(NamedTuple):
    shape: Shape
    score: float


class _Entry(NamedTuple):
    frame: Shape
    cost: float
    matches: Matches
    counts: Totals  # of the runs that match


class _Scores(NamedTuple):
    """A row for each entry, and a column for each term."""

    scores: Numbers
    signs: Numbers  # as a `Choice` has them, or 0 for a candidate that is not worth a look


class _Search:
    def __init__(self, masks: Masks, terms: Sequence[Term], least: int) -> None:
        self._terms, self._least, self._deadline = terms, least, masks.values.deadline
        self._frames, self._steps = Frames(masks, [term.steps for term in terms]), masks.segment.steps.size
        self._term_costs = np.array([_CONDITION_COST * (not term.is_basic) for term in terms])
        calls = bits.pack(masks.values.coded("tool").codes > 0)
        only_calls = np.array_equal(calls, masks.everything)
        self._links = (LATER, NEXT_STEP, SOON) if only_calls else (LATER, NEXT_STEP, NEXT_CALL, SOON)
        self._seen: set[Shape] = set()
        self._varied: set[Shape] = set()
        self._entries: list[_Entry] = []
        self._known: dict[Target, _Scores] = {}
        self._ones = np.ones(masks.segment.runs.size, np.float32)
        self.runs = cache(self._frames.runs)

    @property
    def candidates(self) -> int:
        return len(self._seen) * len(self._terms)

    def cost(self, shape: Shape) -> float:
        terms = {*shape.terms, shape.unless if shape.side else HOLE} - {HOLE}
        return shape.cost + sum(self._term_costs[term] for term in terms)

    def openings(self) -> Iterator[Shape]:
        yield Shape((HOLE,))
        for term in range(len(self._terms)):
            yield from (Shape((HOLE, term), (link,)) for link in self._links)
            yield from (Shape((term,), (), side, HOLE) for side in SIDES)
        plain = [link for link in self._links if link != SOON]
        yield from (Shape((HOLE,) * count, (link,) * (count - 1)) for link in plain for count in _REPEATS)
        room = min(_CORE_TERMS, max(12, isqrt(_CORE_TERMS**2 * _CORE_STEPS // self._steps)))
        core = [at for at, term in enumerate(self._terms[:room]) if term.is_basic]
        yield from (Shape((HOLE, *pair), (link, link)) for link in plain for pair in product(core, repeat=2))

    def add(self, frames: Iterable[Shape]) -> None:
        for frame in frames:
            if frame not in self._seen:
                self._deadline.check()
                self._seen.add(frame)
                if len((matches := self._frames.matches(frame)).runs) >= self._least:
                    self._entries.append(_Entry(frame, self.cost(frame), matches, matches.totals(self._ones)))

    def _scores(self, target: Target) -> _Scores:
        """Those of every frame so far. Each is scored once for a target, and only when that target asks."""
        known = self._known.get(target) or _Scores(*np.empty((2, 0, len(self._terms))))
        if fresh := self._entries[len(known.scores) :]:
            self._deadline.check()
            counts = np.array([each.counts for each in fresh], np.float64)
            sums = np.array([each.matches.totals(target.residuals) for each in fresh], np.float64)
            scores = target.evidence(counts, sums) - np.add.outer([each.cost for each in fresh], self._term_costs)
            excess, others = target.excess(counts, sums), 1 - target.rate
            # What nearly all good runs do too names no fault, and is better said the other way round.
            is_usual = (excess > 0) & (counts * others - excess > _MOST_OF_THE_OTHERS * target.size * others)
            signs = np.sign(excess) * (~is_usual & (scores > _LEAST_SCORE - _MARGIN))
            known = self._known[target] = _Scores(*map(np.vstack, zip(known, (scores, signs), strict=True)))
        return known

    def _ranked(self, target: Target, sign: int) -> Iterator[_Scored]:
        """Those that go with one of the groups, the best first. A candidate that several frames hold comes once."""
        scores, signs = self._scores(target)
        places = np.flatnonzero(signs == sign)
        given = set()
        for place in places[np.argsort(-scores.ravel()[places], kind="stable")]:
            frame, term = divmod(int(place), len(self._terms))
            if (shape := self._entries[frame].frame.filled(term)) not in given:
                given.add(shape)
                yield _Scored(shape, float(scores[frame, term]))

    def _distinct(self, target: Target, sign: int) -> Iterator[tuple[_Scored, Flags]]:
        """Of the best candidates that match the same runs, only the first."""
        given = set()
        for scored in islice(self._ranked(target, sign), _LOOKED_AT):
            if (runs := self.runs(scored.shape)).tobytes() not in given:
                given.add(runs.tobytes())
                yield scored, runs

    def _climb(self, target: Target, sign: int) -> None:
        for _ in range(_CLIMBS):
            best = [each.shape for each, _ in islice(self._distinct(target, sign), _VARIED)]
            if not (best := [shape for shape in best if shape not in self._varied]):
                return
            self._varied.update(best)
            self.add(frame for shape in best for frame in shape.neighbours(self._links))

    def family(self, target: Target, sign: int) -> list[Shape]:
        """The best candidate, and those like it: which of them is the truest, only more runs can tell."""
        self._climb(target, sign)
        found = list(takewhile(lambda each: each[0].score >= _LEAST_SCORE, self._distinct(target, sign)))
        if not found:
            return []
        best, matched = found[0]
        least = min(best.score - _MARGIN, best.score * 0.8)
        return [each.shape for each, runs in found if each.score >= least and overlap(runs, matched) >= ALIKE]


def choose(masks: Masks, units: Rows, target: Target) -> tuple[list[Choice], int]:
    """The candidates to test, the likeliest first, and how many were scored."""
    if not (terms := vocabulary(masks, units, target)):
        return [], 0
    search, atoms = _Search(masks, terms, target.least), [term.atom for term in terms]
    search.add(search.openings())
    chosen: dict[Shape, Choice] = {}
    for sign, rounds in _KEPT.items():
        left = target  # anew for each sign, since a winner that fails its test must not take others with it
        for most in rounds:
            if not (family := search.family(left, sign)):
                break
            for shape in family[:most]:
                chosen.setdefault(shape, Choice(shape.query(atoms), search.cost(shape), sign))
            left = left.without(search.runs(family[0]))
    return list(chosen.values()), search.candidates
