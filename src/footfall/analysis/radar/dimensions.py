"""One dimension of one agent's configuration, run by run."""

from __future__ import annotations

from collections import defaultdict

import numpy as np

from footfall.analysis.radar import takeovers
from footfall.analysis.radar.cohorts import Cohort
from footfall.analysis.radar.stretches import recent
from footfall.model import setup
from footfall.model.bits import Flags, Rows

_VOLATILE_RUNS = 20
_AROUND, _MOST_PASSED = 50, 3


class Dimension:
    """`numbers` has each run's value, or -1 where that is not known.

    `places` are the runs whose value is known, and `values` is beside them. `history` counts in those runs.
    """

    def __init__(self, cohort: Cohort, name: str) -> None:
        self.cohort, self.name, codes = cohort, name, cohort.codes(name)
        counts = np.bincount(codes)
        present = np.flatnonzero(counts[1:]) + 1
        self._sets = cohort.population.sets(name)
        is_whole, has_gap = self._sets.ranks[present] >= 0, self._sets.has_gap
        self._ranks, known = np.unique(self._sets.ranks[present[is_whole]], return_inverse=True)
        number_of = np.full(len(counts), -1, np.int64)
        number_of[present[is_whole]] = known
        self.numbers: Rows = number_of.take(codes)

        carrying, runs_of = counts[present].sum(), np.bincount(number_of[present[is_whole]], counts[present[is_whole]])
        mostly_unique = carrying >= _VOLATILE_RUNS and 2 * np.count_nonzero(runs_of == 1) > carrying
        self.volatile = bool(mostly_unique or 2 * runs_of.sum() < carrying)
        if len(known) > 1 and not self.volatile:
            self._forget_fragments(has_gap.take(codes) | ~cohort.finished)
        self.places = np.flatnonzero(self.numbers >= 0)
        self.values = self.numbers[self.places]
        self.history = takeovers.History([0, len(self.places)])
        if self.is_searched and cohort.is_timed:
            found = takeovers.history(self.values, lambda value: len(setup.members(self.text(value))))
            self.volatile, self.history = found is None, found or self.history

    def _forget_fragments(self, is_partial: Flags) -> None:
        """A run that is still going, or lost some attributes, may show only part of the set that it really has."""
        doubtful = np.unique(self.numbers[is_partial & (self.numbers >= 0)]).tolist()
        sets = [frozenset(setup.members(text)) for text in self._sets.texts.gather(self._ranks)] if doubtful else []
        holding = defaultdict(list)
        for members in sets:
            for member in members:
                holding[member].append(members)
        fragments = [each for each in doubtful if any(sets[each] < other for other in holding[min(sets[each])])]
        self.numbers[is_partial & np.isin(self.numbers, fragments)] = -1

    @property
    def is_searched(self) -> bool:
        return bool(len(self.places)) and not self.volatile

    @property
    def varies(self) -> bool:
        return self.is_searched and bool(self.values.min() < self.values.max())

    def place(self, index: int) -> int:
        """From a count of the runs that have a value to a place among all of the agent's runs."""
        return int(self.places[index]) if index < len(self.places) else self.cohort.size

    @property
    def edges(self) -> Rows:
        """The places at which the mix of values changed."""
        return self.places[np.array(self.history.edges[1:-1], np.int64)]

    def text(self, value: int) -> str:
        return str(self._sets.texts[int(self._ranks[value])])

    def passed_through(self, old: int, at: int) -> list[str]:
        """The values that came and went between the last run on `old` and a takeover from it."""
        last = at - 1 - int(np.argmax(self.numbers[:at][::-1] == old))
        between = self.numbers[last + 1 : at]
        if not len(between):
            return []
        around = np.concatenate(([-1], self.numbers[max(last - _AROUND, 0) : last], self.numbers[at : at + _AROUND]))
        passed = dict.fromkeys(between[~np.isin(between, around)].tolist())
        return [setup.shown(self.text(value)) for value in list(passed)[:_MOST_PASSED]]

    def current(self) -> str:
        since = max([0, len(self.values) - recent(len(self.values)), *(each.at for each in self.history.takeovers)])
        latest = self.values[since:][::-1]
        return setup.shown(self.text(int(latest[np.argmax(np.bincount(latest)[latest])])))
