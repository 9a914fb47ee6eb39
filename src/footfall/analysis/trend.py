"""Runs, outcomes, errors and cost over time."""

from __future__ import annotations

import msgspec
import numpy as np
from numpy.typing import NDArray

from footfall.analysis.rates import Outcomes
from footfall.analysis.scope import Scope, Selection
from footfall.analysis.view import View, in_threads
from footfall.model.prices import Prices
from footfall.model.run_costs import run_costs
from footfall.model.run_facts import OUTCOMES

_MINUTE, _HOUR, _DAY = (seconds * 10**9 for seconds in (60, 3600, 86_400))
_WIDTHS = (
    *(10**9, 10**10, _MINUTE, 5 * _MINUTE, 15 * _MINUTE, _HOUR, 3 * _HOUR, 6 * _HOUR, 12 * _HOUR),
    *(days * _DAY for days in (1, 2, 7, 30, 91, 365, 3650)),
)
_MOST_BUCKETS = 48


class Activity(msgspec.Struct, kw_only=True):
    runs: int
    outcomes: Outcomes
    success_rate: float | None
    success_interval: tuple[float, float] | None
    runs_errored: int  # those in which any step failed
    error_rate: float | None
    cost_usd: float | None  # None where nothing has a price
    cost_partial: bool  # some model call has no price, or only a rough one


class Bucket(Activity, kw_only=True):
    start_ns: int


class Trend(msgspec.Struct):
    total: Activity
    buckets: list[Bucket]  # from the first run to the last, without gaps. A run counts where it was last active
    bucket_ns: int | None
    runs_untimed: int  # these are in the total and in no bucket
    since_ns: int | None
    until_ns: int | None
    runs_outside_window: int


def _sums(selection: Selection, places: NDArray[np.int64], size: int, prices: Prices) -> NDArray[np.float64]:
    """A row for each place: its runs by outcome, then errored runs, cost, priced spans and runs priced in part."""
    segment, chosen = selection.part.segment, selection.chosen
    costs = run_costs(segment, prices)
    is_partial = (costs.rough > 0) | (costs.calls_priced < segment.runs.integers("model_calls"))
    ended = np.bincount(places * len(OUTCOMES) + selection.outcomes[chosen], minlength=size * len(OUTCOMES))
    columns = segment.run_flag("errored"), costs.usd, costs.spans_priced, is_partial
    return np.column_stack([ended.reshape(size, -1), *(np.bincount(places, each[chosen], size) for each in columns)])


def _activity(sums: NDArray[np.float64]) -> Activity:
    *ended, errored, usd, priced, partial = sums.tolist()
    runs, outcomes = int(sum(ended)), Outcomes(*map(int, ended))
    return Activity(
        runs=runs,
        outcomes=outcomes,
        success_rate=outcomes.success_rate,
        success_interval=outcomes.success_interval,
        runs_errored=int(errored),
        error_rate=errored / runs if runs else None,
        cost_usd=round(usd, 10) if priced else None,
        cost_partial=partial > 0,
    )


def _timed(selection: Selection) -> NDArray[np.bool_]:
    return selection.chosen & ~selection.part.segment.run_flag("untimed")


def bucket_width(earliest: int, latest: int, *, unit: int = 1) -> int:
    """The least round length, in nanoseconds and a multiple of `unit`, that cuts a time into few enough buckets."""
    return next(each for each in _WIDTHS if each % unit == 0 and latest // each - earliest // each < _MOST_BUCKETS)


def trend(view: View, scope: Scope) -> Trend:
    selections = scope.select_all(view)
    times = [some for selection in selections if len(some := selection.activity[_timed(selection)])]
    earliest, latest = min((int(t.min()) for t in times), default=0), max((int(t.max()) for t in times), default=-1)
    width = bucket_width(earliest, latest)
    first = earliest // width
    count = latest // width - first + 1

    def sums_of(selection: Selection) -> NDArray[np.float64]:
        places = np.where(_timed(selection), selection.activity // width - first, count)  # the last is for the untimed
        return _sums(selection, places[selection.chosen], count + 1, view.prices)

    occupied = [selection for selection in selections if selection.chosen.any()]
    by_part = in_threads(sums_of, occupied, (selection.part.segment for selection in occupied))
    sums = sum(by_part, np.zeros((count + 1, len(OUTCOMES) + 4)))
    return Trend(
        total=_activity(sums.sum(axis=0)),
        buckets=[
            Bucket(start_ns=(first + place) * width, **msgspec.structs.asdict(_activity(sums[place])))
            for place in range(count)
        ],
        bucket_ns=width if count else None,
        runs_untimed=_activity(sums[count]).runs,
        since_ns=scope.since_ns,
        until_ns=scope.until_ns,
        runs_outside_window=sum(selection.outside_window for selection in selections),
    )
