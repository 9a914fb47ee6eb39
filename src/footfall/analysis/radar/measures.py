"""What is measured on the sides of the contrasts. Steps are read here, and only those of the runs on some side."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from footfall.analysis.detectors import Detector
from footfall.analysis.radar.cohorts import Population
from footfall.analysis.radar.results import Kind
from footfall.analysis.radar.statistics import Numbers
from footfall.analysis.view import in_threads, spread
from footfall.deadline import Deadline
from footfall.model.bits import Flags, Rows
from footfall.model.offsets import rows_in
from footfall.model.prices import Prices
from footfall.model.run_costs import run_costs
from footfall.model.run_facts import SUCCESS, UNKNOWN
from footfall.model.segment import Segment
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.matcher import match
from footfall.tql.matching.program import Program, program_of
from footfall.tql.matching.values import Values
from footfall.tql.parser import parse

_HOME = itemgetter(0)


class Metric(NamedTuple):
    name: str
    label: str
    kind: Kind
    worse: int  # the sign of a move for the worse
    logarithm: Callable[[Numbers], Numbers] | None = None  # a mean is tested on this scale; None for a rate


METRICS = (
    Metric("error_rate", "error rate", "quality", 1),
    Metric("success_rate", "success rate", "quality", -1),
    Metric("cost_per_run", "cost per run", "efficiency", 1, np.log),
    Metric("steps_per_run", "steps per run", "efficiency", 1, np.log1p),
    Metric("duration_ns_per_run", "duration", "efficiency", 1, lambda ns: np.log1p(ns / 1e6)),
)


class Findings(NamedTuple):
    """The flags have a row for each detector, and a column for each of `runs`, which ascend."""

    detectors: Sequence[Detector]
    runs: Rows
    matched: Flags
    unsettled: Flags  # the path cap may have hidden a match


def _tool_calls(piece: tuple[Segment, Rows], prices: Prices, deadline: Deadline) -> Counter[str]:
    segment, rows = piece
    tools = Values(segment, prices, deadline).coded("tool")
    counts = np.bincount(tools.codes[rows_in(segment.offsets, rows)])
    codes = np.flatnonzero(counts[1:]) + 1
    return Counter(dict(zip(tools.values.gather(codes), counts[codes].tolist(), strict=True)))


def _findings(piece: tuple[Segment, Rows], programs: Sequence[Program], prices: Prices, deadline: Deadline) -> Flags:
    segment, rows = piece
    masks, chosen = Masks(Values(segment, prices, deadline)), np.zeros(segment.runs.size, np.bool_)
    chosen[rows] = True
    found = np.zeros((2, len(programs), len(rows)), np.bool_)
    for matched, unsettled, program in zip(*found, programs, strict=True):
        tally = match(program, masks, chosen)  # which names only the runs that match or are unsettled
        deadline.check()
        columns = np.searchsorted(rows, tally.runs)
        matched[columns], unsettled[columns] = tally.counts > 0, tally.counts == 0
    return found


class Measures:
    def __init__(self, population: Population, prices: Prices, deadline: Deadline) -> None:
        self.population, self._prices, self.deadline = population, prices, deadline

    def values(self, metric: str, runs: Rows) -> Numbers:
        """NaN where a run does not tell."""
        population = self.population
        if metric == "error_rate":
            return population.flags("errored")[runs].astype(np.float64)
        if metric == "success_rate":
            outcomes = population.integers("outcome")[runs]
            return np.where(outcomes == UNKNOWN, np.nan, outcomes == SUCCESS)
        if metric == "steps_per_run":
            return population.integers("steps")[runs].astype(np.float64)
        if metric == "duration_ns_per_run":
            lasted = population.integers("end")[runs] - population.integers("start")[runs]
            return np.where(population.flags("untimed")[runs] | (lasted < 0), np.nan, lasted)
        order, costs = np.argsort(runs), np.zeros(len(runs))
        pieces = list(population.in_segments(runs[order]))
        priced = in_threads(lambda piece: self._costs(*piece), pieces, map(_HOME, pieces))
        costs[order] = np.concatenate([costs[:0], *priced])
        return costs

    def _costs(self, segment: Segment, rows: Rows) -> Numbers:
        """A total that leaves some calls out would pass for a saving."""
        costs = run_costs(segment, self._prices)
        is_whole = costs.calls_priced[rows] >= segment.runs.integers("calls_with_usage")[rows]
        return np.where(is_whole & (costs.usd[rows] > 0), costs.usd[rows], np.nan)

    def tool_calls(self, runs: Rows) -> Counter[str]:
        pieces = list(self.population.in_segments(np.sort(runs)))
        return sum(spread(_tool_calls, pieces, _HOME, self._prices, self.deadline), Counter[str]())

    def findings(self, detectors: Sequence[Detector], runs: Rows) -> Findings:
        programs = [program_of(parse(detector.query)) for detector in detectors] if len(runs) else []
        pieces = list(self.population.in_segments(runs))
        parts = spread(_findings, pieces, _HOME, programs, self._prices, self.deadline)
        return Findings(detectors, runs, *np.concatenate([np.zeros((2, len(detectors), 0), np.bool_), *parts], axis=2))
