"""How strongly a pattern goes with a group, once each run is compared only with the runs of its own stratum."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from math import sqrt
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln, ndtr, rel_entr

from footfall.analysis.radar.statistics import FAMILY_ERROR, Difference, Numbers, by_task, holm, of_rates
from footfall.model.bits import Flags, Rows

_GRAIN = 256
_FIRST_SHARE = 2 / 3
_EXACT_VARIANCE = 25  # below this, the normal curve is too poor a guide to the tails


def _residuals(values: NDArray[Any], strata: Rows) -> Numbers:
    return np.asarray(values - (np.bincount(strata, values) / np.maximum(np.bincount(strata), 1))[strata])


class Target:
    """What is left to explain: for each run, whether it is in the first group, less what its stratum predicts."""

    def __init__(self, first: Flags, strata: Rows) -> None:
        self.size, self.rate = len(first), float(first.mean())
        self.least = max(5, self.size // 400)  # runs that a pattern must match, and must leave unmatched
        self._set(_residuals(first, strata))

    def _set(self, residuals: NDArray[Any]) -> None:
        # Whole numbers add up exactly, so the order in which runs are stored cannot break a tie.
        self.residuals = np.round(residuals * _GRAIN).astype(np.float32)
        self._mean = float(self.residuals.sum(dtype=np.float64)) / self.size

    def without(self, matched: Flags) -> Target:
        """What is left once a pattern has explained what it can."""
        left = copy(self)
        left._set(_residuals(self.residuals / _GRAIN, matched.astype(np.int64)))
        return left

    def excess(self, counts: NDArray[Any], sums: NDArray[Any]) -> Numbers:
        """How many more runs of the first group match than their strata predict. `sums` are of `residuals`."""
        return np.asarray((sums - counts * self._mean) / _GRAIN, np.float64)

    def evidence(self, counts: NDArray[Any], sums: NDArray[Any]) -> Numbers:
        """The log likelihood ratio of a 2 by 2 table with that excess. Unlike a z-score it does not favour the rare."""
        excess, total = self.excess(counts, sums), np.zeros(counts.shape)
        for size, sign in ((counts, 1), (self.size - counts, -1)):
            seen = np.clip(size * self.rate + sign * excess, 0, size)
            total += rel_entr(seen, size * self.rate) + rel_entr(size - seen, size * (1 - self.rate))
        return np.where(np.minimum(counts, self.size - counts) >= self.least, total, -np.inf)


def _exact(seen: int, sizes: Rows, matched: Rows, first: Rows) -> float:
    """Twice the smaller tail of a sum of hypergeometric counts, one for each stratum."""
    chances = np.ones(1)
    for size, drawn, marked in zip(sizes.tolist(), matched.tolist(), first.tolist(), strict=True):
        counts = np.arange(max(0, drawn + marked - size), min(drawn, marked) + 1)
        cells = np.array([counts, drawn - counts, marked - counts, size - drawn - marked + counts])
        logs = -gammaln(cells + 1).sum(axis=0)
        weights = np.exp(logs - logs.max())
        chances, seen = np.convolve(chances, weights / weights.sum()), seen - int(counts[0])
    return min(1.0, 2 * float(min(chances[: seen + 1].sum(), chances[seen:].sum())))


def within_strata(matched: Flags, first: Flags, strata: Rows) -> tuple[float, float]:
    """The Cochran-Mantel-Haenszel test, exact where counts are small, and the Mantel-Haenszel risk difference."""
    sizes, drawn, marked, both = (
        np.bincount(strata[flags], minlength=strata.max() + 1)
        for flags in (slice(None), matched, first, matched & first)
    )
    mixed = (drawn > 0) & (drawn < sizes)
    weight = float((drawn[mixed] * (1 - drawn[mixed] / sizes[mixed])).sum())
    telling = mixed & (marked > 0) & (marked < sizes)
    if not telling.any():
        return 1.0, 0.0
    sizes, drawn, marked, seen = sizes[telling], drawn[telling], marked[telling], int(both[telling].sum())
    excess = seen - float((drawn * marked / sizes).sum())
    variance = float((drawn * (1 - drawn / sizes) * marked * (1 - marked / sizes) / (sizes - 1)).sum())
    if variance < _EXACT_VARIANCE:
        return _exact(seen, sizes, drawn, marked), excess / weight
    return min(1.0, float(2 * ndtr((0.5 - abs(excess)) / sqrt(variance)))), excess / weight


class Association(NamedTuple):
    p_value: float
    difference: float
    interval: tuple[float, float]
    adjusted_difference: float


def association(matched: Flags, first: Flags, strata: Rows, units: Rows) -> Association:
    """The p-value is the larger of the plain comparison's and the stratified one's, each with the task as its unit."""
    if matched.all() or not matched.any():
        return Association(1.0, 0.0, (-1.0, 1.0), 0.0)

    def sides(values: NDArray[Any]) -> list[NDArray[Any]]:
        return [values[~matched], values[matched]]

    plain = by_task(of_rates(*sides(first)), sides(first.astype(np.float64)), sides(units))
    p_value, adjusted = within_strata(matched, first, strata)
    stratified = Difference(p_value, adjusted, None, plain.units, varies=p_value < 1)
    p_value = max(plain.p_value, by_task(stratified, sides(_residuals(first, strata)), sides(units)).p_value)
    low, high = plain.interval or (-1.0, 1.0)
    difference = float(first[matched].mean() - first[~matched].mean())
    return Association(p_value, difference, (max(low, -1.0), min(high, 1.0)), adjusted)


def significant(p_values: Sequence[float], false_alarms: float) -> list[bool]:
    """Which tests pass, with a chance of `false_alarms` at most that any does so wrongly. The likeliest comes first.

    The first has most of that chance to itself, and hands it on if it passes; the others share theirs by Holm's
    method. The order was fixed on other runs, so this is as safe as equal shares, and finds weaker patterns.
    """
    first_passes = p_values[0] <= _FIRST_SHARE * false_alarms
    left = false_alarms if first_passes else (1 - _FIRST_SHARE) * false_alarms
    return [first_passes, *holm([p_value * FAMILY_ERROR / left for p_value in p_values[1:]])]


def overlap(one: Flags, other: Flags) -> float:
    """The size of the correlation: 1 for the same runs, and for exactly the other runs."""
    size, first, second, both = len(one), *(int(np.count_nonzero(flags)) for flags in (one, other, one & other))
    spread = first * (size - first) * second * (size - second)
    return abs(size * both - first * second) / sqrt(spread) if spread else 0.0
