"""One run, opened for reading any of its steps without the payloads of the others."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

import numpy as np

from footfall.analysis.runs import RunSummary, summary_of_only
from footfall.analysis.tapes import only
from footfall.analysis.view import View
from footfall.errors import UsageError
from footfall.model.facts import Facts


class OpenRun:
    """Raises NotFoundError. It can be used for as long as its view."""

    def __init__(self, view: View, run: str, tenant: str | None) -> None:
        self._view, self.run, self.tenant = view, run, tenant
        self._segment, row = view.home_of(run, tenant) or (self.alone.parts[0].segment, 0)
        self._begin, self.rules = int(self._segment.offsets[row]), self._segment.rules
        self.size = int(self._segment.offsets[row + 1]) - self._begin

    @cached_property
    def alone(self) -> View:
        return only(self._view, self.run, self.tenant)

    def summary(self) -> RunSummary:
        return summary_of_only(self.alone)

    def steps(self, indices: Iterable[int]) -> list[Facts]:
        """Those of them that the run has. The indices ascend."""
        rows = np.array([index for index in indices if 0 <= index < self.size], np.int64)
        return list(self._segment.steps.records(rows + self._begin))

    def check(self, index: int) -> None:
        if not 0 <= index < self.size:
            raise UsageError(f"there is no step {index}: the run has {self.size:,} steps, counted from 0")
