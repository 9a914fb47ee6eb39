"""A trace as a segment of one run, which all the assertions of one check share."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache

import numpy as np
from msgspec.structs import replace

from footfall.config import FILE_NAME, Config
from footfall.deadline import DEFAULT_DEADLINE_MS, Deadline
from footfall.errors import DeadlineError
from footfall.model import bits
from footfall.model.assembly import assemble_run
from footfall.model.derivation import derive_all
from footfall.model.prices import Prices
from footfall.model.segment import Segment
from footfall.model.tools import ToolRules
from footfall.testing import unrecorded
from footfall.testing.results import CannotTell
from footfall.tql.matching import kernel
from footfall.tql.matching.conditions import has_captures, predicate_of
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.matcher import Tally, match
from footfall.tql.matching.program import program_of
from footfall.tql.matching.values import Values
from footfall.tql.syntax import Atom, Query
from footfall.trace import Trace
from footfall.trace.spans import records_of, spans_of

_THE_RUN = np.ones(1, np.bool_)


def folder_rules() -> ToolRules:
    """Those of the current folder, so that `edit` and `test` mean in a test what they mean in a search."""
    try:
        return _rules_at(os.path.abspath(FILE_NAME), os.stat(FILE_NAME).st_mtime_ns)
    except FileNotFoundError:
        return _rules_at(None, 0)


@lru_cache(maxsize=8)
def _rules_at(path: str | None, modified_ns: int) -> ToolRules:
    return replace((Config.read(path) if path else Config()).tools, nodes=True)  # a trace holds only nodes it asked for


@contextmanager
def _in_time(masks: Masks) -> Iterator[None]:
    masks.values.deadline = Deadline(DEFAULT_DEADLINE_MS)
    try:
        yield
    except DeadlineError:
        raise CannotTell("matching ran out of time") from None


class Indexed:
    """Steps are named by their places in `trace.steps`. A question that cannot be settled raises CannotTell."""

    def __init__(self, trace: Trace) -> None:
        rules = folder_rules()
        run, spans, places = spans_of(*records_of(trace))
        facts = derive_all(spans, rules)
        if any(span.underived for span in facts):
            raise CannotTell("a step of the trace cannot be read")
        self.run = assemble_run("", run, facts)
        self.trace, self.segment = trace, Segment.of([self.run], rules)
        self.places = [places[step.span_id] for step in self.run.steps]
        self.masks = Masks(Values(self.segment, Prices(), Deadline(DEFAULT_DEADLINE_MS)))

    def count(self, query: Query, most: int = 2**31) -> int:
        if isinstance(atom := query.pattern, Atom) and query == Query(atom) and not has_captures(atom):
            with _in_time(self.masks):  # each step is an occurrence of its own
                return min(bits.count(self.masks.of(predicate_of(atom), self.masks.everything)), most)
        return int(self._tally(query, most, 0).counts.sum())

    def require_recorded(self, query: Query, times: int = 1) -> None:
        unrecorded.require_recorded(self, query, times)

    def find(self, query: Query, most: int = 1) -> list[list[int]]:
        """The steps that the atoms took in each of the first occurrences."""
        most = min(most, len(self.places))
        found = self._tally(query, most, most).occurrences if most else []
        return [[self.places[row] for row in sorted({*each.listed, each.last})] for some in found for each in some]

    def _tally(self, query: Query, most: int, keep: int) -> Tally:
        with _in_time(self.masks):
            tally = match(program_of(query), self.masks, _THE_RUN, most=most, keep=keep, captures=False)
        # A match that was found stands, unless it rests on an exclusion's having found nothing.
        if len(tally.runs) and tally.verdicts[0] != kernel.DECIDED and (query.exclusions or not tally.counts[0]):
            raise CannotTell("matching reached its limit on time or on candidates")
        return tally
