"""One table of a segment's spans, with its events as masks.

Events come from the steps, from the other spans (OpenTelemetry's memory operations), and from earlier versions of
both. Each table is presented as the steps of a segment, so that TQL's evaluator serves for all three.
"""

from __future__ import annotations

from functools import cached_property
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.analysis.events import fields
from footfall.analysis.events.revisions import Revisions
from footfall.analysis.events.rules import BUILT_IN, MEMORY, Layer, layers_of
from footfall.analysis.view import View
from footfall.deadline import Deadline
from footfall.model import bits
from footfall.model.bits import Mask, Rows
from footfall.model.facts import Facts
from footfall.model.run_facts import OUTCOMES
from footfall.model.segment import Segment
from footfall.model.table import Coded, Table, categorical
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.values import Values
from footfall.tql.syntax import Leaf, Predicate, Truthy

REVISIONS, STEPS, OTHERS = range(3)  # the order of spans that start together
_OWN_FIELDS = (fields.STATUS, fields.MODEL, fields.RUN, fields.OUTCOME, fields.TRACE, fields.SPAN)
_SPARSE = ("skill", "memory", "deleted")
_SUCCESS = "(?i)^(ok|success)$"


class _AsSteps(Segment):
    def __init__(self, home: Segment, table: Table[Facts], offsets: Rows) -> None:
        super().__init__(home.runs, table, home.others, home.revisions, home.rules)
        self.offsets, self.has_steps = offsets, np.diff(offsets) > 0


class Shapes(NamedTuple):
    """A code for each span's tool, agent and model together, so that one pass counts all three."""

    codes: NDArray[Any]
    values: pl.DataFrame  # a row for each code


def _shapes_of(columns: dict[str, Coded], size: int) -> Shapes:
    codes: NDArray[Any] = np.zeros(size, np.uint8)
    distinct = codes[:1]
    for coded in columns.values():
        keys = codes.astype(np.min_scalar_type(len(distinct) * coded.size)) * coded.size + coded.codes
        distinct = np.sort(pl.Series(keys).unique().to_numpy())
        codes = np.searchsorted(distinct, keys).astype(np.min_scalar_type(len(distinct)))
    examples = np.zeros(len(distinct), np.int64)
    examples[codes] = np.arange(size)
    values = pl.DataFrame({name: coded.gather(examples) for name, coded in columns.items()})
    return Shapes(codes, values)


class Sheet(Masks):
    """For one request. `segment` has the table as its steps, and `home` is the segment that it belongs to."""

    def __init__(self, view: View, home: Segment, table: int, deadline: Deadline) -> None:
        self.view, self.home, self.table = View([], view.prices, view.now_ns), home, table
        if table == REVISIONS:
            self.revisions = Revisions(home)
            segment: Segment = _AsSteps(home, self.revisions, self.revisions.offsets)
        else:
            segment = home if table == STEPS else _AsSteps(home, *home.tables[1])
        super().__init__(Values(segment, view.prices, deadline))
        self.spans = segment.steps

    def __reduce__(self) -> tuple[Any, ...]:
        known = {"bounds": self.bounds} if self.table == REVISIONS else {}  # the others' take no span to work out
        return Sheet, (self.view, self.home, self.table, self.values.deadline), known

    @classmethod
    def all_of(cls, view: View, home: Segment, deadline: Deadline, *, earlier: bool) -> list[Sheet]:
        """Those that may hold an event."""
        others = home.others
        has_memory = others.size and others.keep("has memory", lambda: bool(others.present("memory").any()))
        wanted = {REVISIONS: earlier and home.revisions.size, STEPS: home.steps.size, OTHERS: has_memory}
        return [cls(view, home, table, deadline) for table, has_rows in wanted.items() if has_rows]

    def events(self, number: int, layer: Layer, among: Mask) -> Mask | None:
        """The spans among some that have an event of this layer; None if there are none."""
        mask = self._built_in[number] if number < len(BUILT_IN) else None
        if layer.added is not None and self.table != OTHERS:
            added = self._of_rule(layer.added, among & self.values.present("kind"))
            mask = added if mask is None else mask | added
        return None if mask is None or not (mask := mask & among).any() else mask

    @cached_property
    def _built_in(self) -> tuple[Mask | None, ...]:
        def mask_of(layer: Layer) -> Mask | None:
            assert layer.built_in is not None
            mask = self.of(layer.built_in, self.everything)
            if self.table != STEPS:  # a call that assembly kept from being a step has no events either
                operations = ~self.values.present("span_kind") if layer.type == MEMORY else self.nothing
                mask = mask & (self.values.present("kind") | operations)
            return mask if mask.any() else None

        return self.spans.keep("events", lambda: tuple(map(mask_of, layers_of(()))))

    def _of_rule(self, rule: Predicate, among: Mask) -> Mask:
        """A rule may have to read payloads, so each span is tested when a request first needs it, and only then."""
        key = "events", rule, self.view.prices.key
        lock, tested, passed = self.spans.keep(key, lambda: (Lock(), self.nothing.copy(), self.nothing.copy()))
        with lock:
            untested = among & ~tested
        found = self.of(rule, untested) & untested if untested.any() else untested
        with lock:
            passed |= found
            tested |= untested
            return passed & among

    @cached_property
    def statuses(self) -> dict[str, Mask]:
        def split() -> tuple[Mask, ...]:
            error, flag = self.values.flag("error"), self.values.flag
            unknown = (flag("unfinished") | flag("inconclusive")) & ~error & ~flag("declined")
            said = Coded.of(self.spans.column(categorical("status")))
            is_ok = said.values.str.contains(_SUCCESS).fill_null(False).to_numpy()
            success = bits.pack(is_ok.take(said.codes)) & ~(error | unknown | flag("declined"))
            return success, error, self.everything & ~(success | error | unknown), unknown

        return dict(zip(fields.STATUSES, self.spans.keep("event statuses", split), strict=True))

    @cached_property
    def shapes(self) -> Shapes:
        def make() -> Shapes:
            names, is_call = self.spans.coded("name"), self.spans.coded("kind").equal_to("tool")
            tools = Coded(names.codes * is_call, names.values)
            return _shapes_of(
                {"tool": tools, "agent": self.spans.coded("agent"), "model": self._models()}, len(is_call)
            )

        return self.spans.keep("event shapes", make)

    def _models(self) -> Coded:
        """The model that asked for each call, or else the one that the span names."""
        if self.table == REVISIONS and self.home.steps.size:
            steps, rows = Sheet(self.view, self.home, STEPS, self.values.deadline).shapes, self.revisions.step_rows()
            asking = steps.values["model"].gather(steps.codes[rows]).set(pl.Series(rows < 0), None)
            return Coded.of(self.spans.series("model").fill_null(asking))
        models, turns = self.spans.select(categorical("model"), pl.col("turn").fill_null(-1).cast(pl.Int32))
        own, offsets = Coded.of(models), self.segment.offsets
        rows = np.repeat(offsets[:-1], np.diff(offsets))
        rows += turns.to_numpy()
        asking_codes = own.codes.take(rows, mode="clip") * (turns >= 0).to_numpy()
        return Coded(np.where(own.codes > 0, own.codes, asking_codes), own.values)

    @cached_property
    def bounds(self) -> tuple[Rows, Rows]:
        """For each run, times between which all its spans in this table start."""
        runs = self.home.runs
        if self.table != REVISIONS:
            return runs.integers("start"), runs.integers("last_start")
        first, last, some = runs.integers("start").copy(), runs.integers("last_start").copy(), self.segment.has_steps
        starts, begins = self.spans.integers("start"), self.segment.offsets[:-1][some]
        first[some], last[some] = np.minimum.reduceat(starts, begins), np.maximum.reduceat(starts, begins)
        return first, last

    def indices(self, rows: Rows) -> Rows:
        """Each span's place among the steps of its run as it is today; -1 if it is none of them."""
        if self.table == REVISIONS:
            return self.revisions.indices()[rows]
        return rows - self.home.offsets[self.home.run_of(rows)] if self.table == STEPS else np.full(len(rows), -1)

    def _is_costly(self, leaf: Leaf) -> bool:
        # Nearly every call is in question here, so finding the paths in use would cost more than testing them all.
        return (
            leaf.field not in (*_OWN_FIELDS, fields.FILE)
            and leaf.field.name not in _SPARSE
            and super()._is_costly(leaf)
        )

    def _everywhere(self, leaf: Leaf) -> Mask:
        field = leaf.field
        if field.name in _SPARSE:  # spares holding a column that is all but empty
            present = self.values.present(field.name)
            if isinstance(leaf, Truthy) or not present.any():
                return present
        if field not in _OWN_FIELDS:
            return super()._everywhere(leaf)
        test = self._test(leaf)
        if field == fields.STATUS:
            passing = zip(self.statuses.values(), test(pl.Series(fields.STATUSES)), strict=True)
            return np.bitwise_or.reduce([self.nothing, *(mask for mask, passes in passing if passes)])  # type: ignore[no-any-return]
        if field == fields.MODEL:
            return bits.pack(test(self.shapes.values["model"]).take(self.shapes.codes))
        if field in (fields.TRACE, fields.SPAN):
            return bits.pack(test(self.spans.series("trace_id" if field == fields.TRACE else "span_id")))
        if field == fields.RUN:
            runs = test(self.home.runs.texts("run"))
        else:
            runs = test(pl.Series(OUTCOMES)).take(self.home.outcomes(self.view.now_ns))
        return self.segment.steps_of(runs) if runs.any() else self.nothing
