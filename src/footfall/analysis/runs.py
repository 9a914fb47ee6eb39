"""The list of runs, and their totals."""

from __future__ import annotations

from collections import Counter

import msgspec
import numpy as np
from numpy.typing import NDArray

from footfall.analysis.options import check_count
from footfall.analysis.rates import Outcomes
from footfall.analysis.scope import Ranked, Scope, Selection, newest
from footfall.analysis.strips import strip
from footfall.analysis.trials import TaskRate, reliability
from footfall.analysis.view import View, in_threads
from footfall.model.prices import Prices
from footfall.model.run_costs import run_costs
from footfall.model.run_facts import OUTCOMES
from footfall.model.segment import Segment
from footfall.model.table import NO_KEY

_COUNTS = ("steps", "model_calls", "tool_calls", "tool_errors", "tools_declined", "calls_with_usage")
_TOKENS = ("input_tokens", "output_tokens", "cache_read", "cache_write", "context")


class Totals(msgspec.Struct, kw_only=True):
    """Sums over what was reported. None means that nothing was; the `calls_` counts say how much is covered."""

    steps: int
    model_calls: int
    tool_calls: int
    tool_errors: int
    tools_declined: int
    calls_with_usage: int
    calls_priced: int
    input_tokens: int | None  # as each provider counts them
    output_tokens: int | None
    cache_read_tokens: int | None
    cache_write_tokens: int | None
    context_tokens: int | None  # all input, cached or not
    cost_usd: float | None
    cost_partial: bool  # some model call has no price, or only a rough one


class RunSummary(Totals, kw_only=True):
    run: str
    tenant: str
    agent: str
    source: str | None
    outcome: str
    task: str | None
    trial: int | None
    start_ns: int | None
    last_activity_ns: int | None
    duration_ns: int | None
    tools: dict[str, int]


class RunPage(msgspec.Struct):
    total: int
    runs: list[RunSummary]  # newest first
    next_cursor: str | None
    strips: list[str]  # one for each of `runs`


class RunList(msgspec.Struct):
    total: int
    runs: list[RunSummary]  # newest first
    next_cursor: str | None
    totals: Totals  # this and the outcomes cover all `total` runs
    outcomes: Outcomes
    success_rate: float | None
    success_interval: tuple[float, float] | None
    pass_k: list[float] | None  # from k = 1: the chance that k trials of a task all succeed; None if none was repeated
    pass_k_tasks: list[int] | None  # how many tasks each of those rests on
    tasks_repeated: int
    tasks: list[TaskRate]  # the least successful of the repeated tasks, worst first
    trials_unplaced: int  # that may repeat another run of their task, but whose model is not known
    since_ns: int | None
    until_ns: int | None
    runs_outside_window: int


def _totals(chosen: list[tuple[Segment, NDArray[np.int64]]], prices: Prices) -> Totals:
    def known(name: str) -> int | None:
        values = [some[some != NO_KEY] for some in (segment.runs.integers(name)[runs] for segment, runs in chosen)]
        return sum(int(some.sum(dtype=np.float64)) for some in values) if any(map(len, values)) else None

    def costs_of(pair: tuple[Segment, NDArray[np.int64]]) -> list[float]:
        segment, runs = pair
        return [float(column[runs].sum()) for column in run_costs(segment, prices)]

    counts = {name: known(name) or 0 for name in _COUNTS}
    tokens = {name.removesuffix("_tokens") + "_tokens": known(name) for name in _TOKENS}
    costs = in_threads(costs_of, chosen, (segment for segment, _ in chosen))
    usd, spans_priced, calls_priced, rough = np.reshape(costs, (-1, 4)).sum(axis=0).tolist()
    return Totals(
        **counts,
        **tokens,  # type: ignore[arg-type]
        calls_priced=int(calls_priced),
        cost_usd=round(usd, 10) if spans_priced else None,
        cost_partial=rough > 0 or calls_priced < counts["model_calls"],
    )


def summary(selection: Selection, run: int, prices: Prices) -> RunSummary:
    segment, row = selection.part.segment, np.array([run])
    (facts,) = segment.runs.records(row)
    steps = np.arange(segment.offsets[run], segment.offsets[run + 1])
    kinds, names = segment.steps.coded("kind").at(steps), segment.steps.coded("name").at(steps)
    tools = Counter(name for kind, name in zip(kinds, names, strict=True) if kind == "tool")
    return RunSummary(
        run=facts.run,
        tenant=facts.tenant,
        agent=facts.agent,
        source=facts.source,
        outcome=OUTCOMES[selection.outcomes[run]],
        task=facts.task,
        trial=facts.trial,
        start_ns=None if facts.untimed else facts.start,
        last_activity_ns=None if facts.untimed else int(selection.activity[run]),
        duration_ns=None if facts.untimed else facts.end - facts.start,
        tools=dict(sorted(tools.items(), key=lambda item: (-item[1], item[0]))),
        **msgspec.structs.asdict(_totals([(segment, row)], prices)),
    )


def summary_of_only(view: View) -> RunSummary:
    """Of a view that holds one run alone."""
    return summary(Scope(keeps_untimed=True).select(view.parts[0], view.now_ns), 0, view.prices)


def _page(view: View, scope: Scope, limit: int) -> tuple[RunPage, list[Selection], list[Ranked]]:
    check_count("limit", limit)
    selections = scope.select_all(view)
    chosen = [np.flatnonzero(selection.chosen) for selection in selections]
    total, ranked = sum(map(len, chosen)), newest(selections, chosen, limit)
    runs = [summary(selections[entry.selection], entry.run, view.prices) for entry in ranked]
    cursor = scope.cursor(view, ranked[-1].place) if 0 < len(ranked) < total else None
    return RunPage(total, runs, cursor, []), selections, ranked


def run_page(view: View, scope: Scope, limit: int) -> RunPage:
    """Without the totals, which have to price every run in scope."""
    page, selections, ranked = _page(view, scope, limit)
    page.strips = [strip(selections[entry.selection].part.segment, entry.run) for entry in ranked]
    return page


def list_runs(view: View, scope: Scope, limit: int) -> RunList:
    page, selections, _ = _page(view, scope, limit)
    chosen = [np.flatnonzero(selection.chosen) for selection in selections]
    outcomes = Outcomes.count(selection.outcomes[selection.chosen] for selection in selections)
    pairs = [(selection.part.segment, runs) for selection, runs in zip(selections, chosen, strict=True) if len(runs)]
    totals = _totals(pairs, view.prices)
    return RunList(
        total=page.total,
        runs=page.runs,
        next_cursor=page.next_cursor,
        totals=totals,
        outcomes=outcomes,
        success_rate=outcomes.success_rate,
        success_interval=outcomes.success_interval,
        **reliability(selections)._asdict(),
        since_ns=scope.since_ns,
        until_ns=scope.until_ns,
        runs_outside_window=sum(selection.outside_window for selection in selections),
    )
