"""What each run cost, and how much of it has a price."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.model.prices import Prices, price_columns
from footfall.model.segment import Segment
from footfall.model.span import RUN_TOTAL
from footfall.model.table import Frame


class RunCosts(NamedTuple):
    usd: NDArray[np.float64]
    spans_priced: NDArray[np.int64]
    calls_priced: NDArray[np.int64]
    rough: NDArray[np.int64]


def run_costs(segment: Segment, prices: Prices) -> RunCosts:
    return RunCosts(*segment.per_run(prices.key, lambda some: _run_costs(some, prices)))


def _run_costs(segment: Segment, prices: Prices) -> RunCosts:
    size = segment.runs.size
    totals = RunCosts(np.zeros(size), *(np.zeros(size, np.int64) for _ in range(3)))
    is_totalled = np.zeros(size, bool)
    for table, offsets in segment.tables:
        if (is_billed := table.flags("billed")).any():
            billed = Frame(table.select(*price_columns(), pl.col("kind") == "llm", only=is_billed))
            usd, partial = prices.costs(billed)
            rows = np.flatnonzero(~np.isnan(usd))
            owners = np.repeat(np.arange(size), np.diff(offsets))[is_billed][rows]
            is_call = billed.flags("kind")[rows]
            for total, weights in zip(totals, (usd[rows], None, is_call, partial[rows]), strict=True):
                total += np.bincount(owners, weights, size).astype(total.dtype)
            if not is_call.all():
                is_total = pl.col("span").eq_missing(RUN_TOTAL) & pl.col("source").is_not_null()
                is_totalled[owners[table.column(is_total).to_numpy()[is_billed][rows] & ~is_call]] = True
    if is_totalled.any():
        totals.calls_priced[is_totalled] = segment.runs.integers("model_calls")[is_totalled]
    return totals
