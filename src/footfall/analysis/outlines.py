"""The outline: every step of a run without its text, which is enough to draw a timeline."""

from __future__ import annotations

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.analysis.opened import OpenRun
from footfall.analysis.runs import RunSummary
from footfall.analysis.strips import strip
from footfall.model.bits import Flags
from footfall.model.conventions import AGENT
from footfall.model.facts import Facts
from footfall.model.identity import Tree
from footfall.model.segment import Segment


class OutlineStep(msgspec.Struct, omit_defaults=True):
    """What is unknown or false is left out."""

    name: str
    agent: str | None = None
    under: int | None = None  # the index of the agent step that it ran inside
    turn: int | None = None
    parallel: bool = False
    start_ms: float | None = None  # since the run began
    duration_ms: float | None = None
    tokens: int | None = None
    cost_usd: float | None = None


class Outline(msgspec.Struct):
    summary: RunSummary
    strip: str
    steps: list[OutlineStep]


def _agents_above(segment: Segment) -> list[int | None]:
    """For each step, the index of the nearest agent step above it."""
    if not segment.steps.coded("kind").equal_to(AGENT).any():
        return [None] * segment.steps.size
    columns = ("trace_id", "span_id", "parent_id", "kind")
    rows = (row for table, _ in segment.tables for row in zip(*(table.series(name) for name in columns), strict=True))
    spans = [Facts("", trace, span, parent, "", "", "", 0, 0, kind=kind) for trace, span, parent, kind in rows]
    tree, places = Tree(spans), {id(span): at for at, span in enumerate(spans) if span.kind == AGENT}
    agents = tree.nearest(lambda span: places.get(id(span)))
    return [agents[parent] if parent >= 0 else None for parent in tree.parents[: segment.steps.size]]


def outline(run: OpenRun) -> Outline:
    segment, summary = run.alone.parts[0].segment, run.summary()
    steps, start = segment.steps, segment.steps.integers("start")
    is_timed, is_billed = ~steps.flags("untimed") & (summary.start_ns is not None), steps.flags("billed")

    def known(values: NDArray[np.float64], where: Flags) -> list[float | None]:
        return pl.Series(np.where(where, values, np.nan), nan_to_null=True).to_list()

    columns = (
        *(steps.series(name).to_list() for name in ("name", "agent")),
        _agents_above(segment),
        *(steps.series(name).to_list() for name in ("turn", "parallel")),
        known(np.round((start - (summary.start_ns or 0)) / 1e6, 3), is_timed),
        known(np.round((steps.integers("end") - start) / 1e6, 3), is_timed & ~steps.flags("unfinished")),
        steps.series("tokens").set(pl.Series(~is_billed), None).to_list(),
        known(run.alone.prices.costs(steps).usd, is_billed),
    )
    return Outline(summary, strip(segment, 0), list(map(OutlineStep, *columns)))
