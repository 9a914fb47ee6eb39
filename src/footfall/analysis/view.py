"""What an analysis looks at: segments that do not change under it, and the prices and the time of the request."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from copy import copy
from time import time_ns
from typing import Any

import numpy as np

from footfall.analysis.alone import alone
from footfall.machine import cores
from footfall.model.assembly import assemble_run
from footfall.model.directory import Kind
from footfall.model.identity import TRACE_PREFIX
from footfall.model.prices import Prices
from footfall.model.segment import Part, Segment

_TASKS_AT_ONCE = 256


def in_threads[T, U](work: Callable[[T], U], items: Sequence[T], segments: Iterable[Segment] = ()) -> list[U]:
    """NumPy, Polars and the compiled kernel all let go of the interpreter's lock.

    If the work is done `near` some `segments` on other machines, the threads only wait, and so there are more of them.
    """
    if len(items) < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(_TASKS_AT_ONCE if any(each.is_remote for each in segments) else cores()) as pool:
        return list(pool.map(work, items))


def spread[U, T](work: Callable[..., U], items: Sequence[T], home: Callable[[T], Segment], *arguments: Any) -> list[U]:
    """The map of every analysis: `work(item, *arguments)` for each item, `near` the segment whose spans it reads."""
    return in_threads(lambda item: home(item).near(work, item, *arguments), items, map(home, items))


def _named(run: str) -> tuple[Kind, str]:
    return "trace" if run.startswith(TRACE_PREFIX) else "run", run.removeprefix(TRACE_PREFIX)


class View:
    def __init__(self, parts: Sequence[Part], prices: Prices, now_ns: int | None = None) -> None:
        """`parts` come least recently active first."""
        self.parts, self.prices = parts, prices
        self.now_ns = time_ns() if now_ns is None else now_ns

    def has_run(self, run: str, tenant: str | None) -> bool:
        return any(len(part.runs_named(*_named(run), tenant)) for part in self.parts)

    def home_of(self, run: str, tenant: str | None) -> tuple[Segment, int] | None:
        """The segment and the row of the run, if what `of_run` gives is just one of this view's runs."""
        kind, name = _named(run)
        homes = [(part.segment, row) for part in self.parts for row in part.runs_named(kind, name, tenant).tolist()]
        if len(homes) != 1:
            return None
        ((segment, row),) = homes
        if kind == "run":
            return segment, row
        (facts,) = segment.runs.records(np.array([row]))
        return (segment, row) if (facts.run, facts.traces) == (run, name) and tenant in (None, facts.tenant) else None

    def of_run(self, run: str, tenant: str | None) -> View | None:
        """One run alone. `trace:<id>` is all of that trace, and an id that tenants share is all of theirs."""
        if home := self.home_of(run, tenant):
            return View([Part.whole(alone(*home))], self.prices, self.now_ns)
        spans = [copy(span) for part in self.parts for span in part.spans_named(*_named(run), tenant)]
        if not spans:
            return None
        tenants = {span.tenant for span in spans}
        whole = assemble_run(tenants.pop() if len(tenants) == 1 else "", run, spans)
        return View([Part.whole(Segment.of([whole], self.parts[0].segment.rules))], self.prices, self.now_ns)

    def runs_starting_with(self, prefix: str, tenant: str | None) -> list[str]:
        ids = [part.segment.runs.texts("run").filter(part.of_tenant(tenant)) for part in self.parts]
        return sorted({run for some in ids for run in some.filter(some.str.starts_with(prefix))})
