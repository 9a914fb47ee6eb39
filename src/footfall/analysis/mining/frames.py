"""Matching candidates in bulk.

The sieve gives the steps that could fill a frame's hole, and candidates that begin or end alike share that work.
Each step carries a bit for every term that it matches, so one pass over those steps settles the frame for all terms.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.analysis.mining.picked import mirrored
from footfall.analysis.mining.shapes import HOLE, LATER, LINKS, Shape
from footfall.model import bits
from footfall.model.bits import Flags, Mask, Rows
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.sieve import Sieve
from footfall.tql.matching.values import Values
from footfall.tql.syntax import Atom, Query

Totals = NDArray[np.float32]  # one for each term
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1).astype(np.float32)


class Matches(NamedTuple):
    """For some runs, a bit for each term with which the frame matches there. No term does in any other run."""

    runs: Rows
    terms: NDArray[np.uint64]
    term_count: int

    def totals(self, weights: NDArray[np.float32]) -> Totals:
        """The weights of the runs that match. Not by BLAS, whose threads wait for each other where cores are busy."""
        table = _BITS.take(self.terms.view(np.uint8), axis=0).reshape(len(self.runs), 64 * self.terms.shape[1])
        return np.asarray(np.einsum("r,rt->t", weights.take(self.runs), table))[: self.term_count]


def _words(table: Flags) -> NDArray[np.uint64]:
    padded = np.zeros((len(table), -(-table.shape[1] // 64) * 64), np.bool_)
    padded[:, : table.shape[1]] = table
    return np.packbits(padded, axis=1).view(np.uint64)


class Frames:
    def __init__(self, masks: Masks, terms: Sequence[Mask]) -> None:
        segment, values = masks.segment, masks.values
        self.segment, self._terms, self._size = segment, terms, segment.steps.size
        self._backwards, self._forwards = (
            Sieve(each, Query(Atom("step")), None)
            for each in (masks, Masks(Values(mirrored(segment), values.prices, values.deadline)))
        )
        self._run_of = np.repeat(np.arange(segment.runs.size), np.diff(segment.offsets))
        self._of_step = _words(np.array([self._flags(mask) for mask in terms]).T)
        self._of_any_term: Mask = np.bitwise_or.reduce(terms)
        self._nowhere = Matches(self._run_of[:0], self._of_step[:0], len(terms))
        self._known: dict[tuple[str, int, Shape], Mask] = {}

    def _flags(self, steps: Mask) -> Flags:
        return np.unpackbits(steps.astype(">u8").view(np.uint8), count=self._size).view(np.bool_)

    def _flipped(self, steps: Mask) -> Mask:
        return bits.pack(self._flags(steps)[::-1].copy())

    def _following(self, link: int, steps: Mask) -> Mask:
        return self._flipped(self._forwards.leading_to(LINKS[link], self._flipped(steps)))

    def _before(self, link: int, shape: Shape) -> Mask:
        """The steps from which the link leads to the start of a match."""
        if (key := ("before", link, shape)) not in self._known:
            steps = self._taken(shape, 0)
            self._known[key] = self._backwards.leading_to(LINKS[link], steps) if steps.any() else steps
        return self._known[key]

    def _after(self, link: int, shape: Shape) -> Mask:
        """The steps to which the link leads from the end of a match."""
        if (key := ("after", link, shape)) not in self._known:
            self._known[key] = self._following(link, self._taken(shape, len(shape.links)))
        return self._known[key]

    def _taken(self, shape: Shape, at: int) -> Mask:
        """The steps that the term at one place takes in some match."""
        steps = self._of_any_term if shape.terms[at] == HOLE else self._terms[shape.terms[at]]
        if at > 0:
            steps = steps & self._after(shape.links[at - 1], shape.head(at))
        elif shape.side == "preceded":
            steps = steps & ~self._after(LATER, Shape((shape.unless,)))
        if at < len(shape.links):
            steps = steps & self._before(shape.links[at], shape.tail(at + 1))
        elif shape.side == "followed":
            steps = steps & ~self._before(LATER, Shape((shape.unless,)))
        return steps

    def runs(self, candidate: Shape) -> Flags:
        return self.segment.runs_with(self._taken(candidate, 0))

    def _terms_among(self, steps: Mask) -> Matches:
        if not steps.any():
            return self._nowhere
        rows = bits.to_rows(steps)
        runs = self._run_of.take(rows)
        is_first = np.ones(len(runs), np.bool_)
        np.not_equal(runs[1:], runs[:-1], out=is_first[1:])
        firsts = np.flatnonzero(is_first)
        terms = np.bitwise_or.reduceat(self._of_step.take(rows, axis=0), firsts)
        return Matches(runs.take(firsts), terms, len(self._terms))

    def _excluding(self, frame: Shape) -> Matches:
        """Some match escapes `not preceded by` if the first one does, and `not followed by` if the last one does."""
        steps = self._taken(Shape(frame.terms, frame.links), 0 if frame.side == "preceded" else len(frame.links))
        earlier, later = self._backwards.leading_to(LINKS[LATER], steps), self._following(LATER, steps)
        outside = earlier & ~later if frame.side == "preceded" else later & ~earlier
        present = self._terms_among(outside & ~steps & self._of_any_term)
        runs = np.flatnonzero(self.segment.runs_with(steps))
        absent = np.full((len(runs), self._of_step.shape[1]), ~np.uint64(0))
        absent[np.searchsorted(runs, present.runs)] = ~present.terms
        return Matches(runs, absent, len(self._terms))

    def _repeating(self, frame: Shape) -> Matches:
        table = np.zeros((self.segment.runs.size, len(self._terms)), np.bool_)
        for term in range(len(self._terms)):
            if (steps := self._repeats(term, frame.links[0], len(frame.terms))).any():
                table[self._run_of.take(bits.to_rows(steps)), term] = True
        runs = np.flatnonzero(table.any(axis=1))
        return Matches(runs, _words(table[runs]), len(self._terms))

    def _repeats(self, term: int, link: int, count: int) -> Mask:
        """As `_taken`, but it stops at the first count that no run reaches."""
        steps = self._terms[term]
        for done in range(1, count):
            if not steps.any():
                break
            steps = steps & self._before(link, Shape((term,) * done, (link,) * (done - 1)))
        return steps

    def matches(self, frame: Shape) -> Matches:
        if frame.unless == HOLE:
            return self._excluding(frame)
        if frame.terms.count(HOLE) > 1:
            return self._repeating(frame)
        return self._terms_among(self._taken(frame, frame.terms.index(HOLE)))
