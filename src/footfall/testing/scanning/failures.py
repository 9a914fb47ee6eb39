"""Steps that failed. What counts is what came after: only an error that the run ended on fails it."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from footfall.model import codec
from footfall.model.conventions import LLM
from footfall.model.offsets import offsets_of, owners_of
from footfall.model.run_facts import FAILURE
from footfall.testing.calls import Calls, text_of
from footfall.testing.listing import shown
from footfall.testing.scanning.batch import Batch, last_of
from footfall.testing.scanning.reports import Level, ScanFinding, ScanReport, quoted, suggestion
from footfall.tql.syntax import Atom, Exclusion, Field, Not, Query, Truthy

CHECK = "error_in_trace"
_ERROR = Truthy(Field("error"))
_A_CALL_WORKS = Exclusion("followed", Atom("tool", (), (Not(_ERROR), Not(Truthy(Field("declined"))))))


class _Sequel:
    """What worked in each run, from some step on."""

    def __init__(self, batch: Batch) -> None:
        self.batch, self.ends = batch, batch.segment.offsets[1:]
        self.is_model, worked = batch.steps.coded("kind").equal_to(LLM), batch.ran & ~batch.failed
        self._tools, self._answers = offsets_of(worked & batch.is_tool), offsets_of(worked & self.is_model)

    def after(self, run: int, end_ns: int) -> int:
        """For a span that may enclose steps: the row of the first one to begin once it had ended."""
        begin = self.batch.segment.offsets[run]
        return int(begin + np.searchsorted(self.batch.steps.integers("start")[begin : self.ends[run]], end_ns))

    def went_on(self, run: int, row: int, *, of_model: bool) -> bool:
        """A final answer makes up for a failed model call, and for nothing else."""
        end = self.ends[run]
        return bool(self._tools[end] > self._tools[row] or self._answers[end] - self._answers[row] > (not of_model))


def check(batch: Batch) -> None:
    if (batch.chosen & batch.segment.run_flag("errored")).any():
        sequel = _Sequel(batch)
        _beside_steps(batch, sequel, _of_steps(batch, sequel))


def ended_badly() -> ScanFinding:
    return ScanFinding("FAIL", CHECK, "The run ended with the status 'error'")


def has_failed(report: ScanReport) -> bool:
    return any(each.check_name == CHECK for each in report.failures)


def check_status(batch: Batch) -> None:
    """For traces in the store, where the status is the outcome unless a grader's verdict has replaced it."""
    segment = batch.segment
    if len(runs := np.flatnonzero(batch.chosen & batch.is_trace & (segment.runs.integers("outcome") == FAILURE))):
        others, offsets = segment.tables[1]
        grades = offsets_of(others.present("grade"))[offsets]
        for run in runs[np.diff(grades)[runs] == 0].tolist():
            if not has_failed(batch.reports[run]):
                batch.add(run, ended_badly())


def _of_steps(batch: Batch, sequel: _Sequel) -> set[int]:
    """A finding for the last failure of each tool, model or agent in a run. Returns the runs that fail."""
    failed, worked, keys = np.flatnonzero(batch.failed), np.flatnonzero(batch.ran & ~batch.failed), batch.keys
    rows = np.sort(last_of(failed, keys[failed], np.unique(keys[failed])))
    retried = last_of(worked, keys[worked], keys[rows]) > rows
    levels: dict[int, Level] = {}
    for row, run, works_later in zip(rows.tolist(), batch.run[rows].tolist(), retried.tolist(), strict=True):
        is_model, later = sequel.is_model[row], row + 1
        if not (is_model or batch.is_tool[row]):
            later = max(later, sequel.after(run, batch.steps.integers("end")[row]))
        went_on = works_later or sequel.went_on(run, later, of_model=is_model)
        level: Level = "FAIL" if not went_on else "INFO" if works_later or is_model else "WARN"
        if batch.include_info or level != "INFO":
            levels[row] = level
    endings = {"FAIL": "and the run ended on that", "WARN": "and never worked again", "INFO": "and the run recovered"}
    for row, output in batch.cells("output", levels).items():
        level, name = levels[row], batch.name_at(row)
        fix = _fix(name) if level == "FAIL" and batch.is_tool[row] else ""
        detail = f"Result: {shown(codec.parsed(output))}" if output else ""
        batch.note([row], level, CHECK, f"{quoted(name)} failed, {endings[level]}", detail, fix)
    return {int(batch.run[row]) for row, level in levels.items() if level == "FAIL"}


def _beside_steps(batch: Batch, sequel: _Sequel, failing: set[int]) -> None:
    """A crash is often recorded on a span that is no step, such as the root or a trace's `error` step."""
    others, offsets = batch.segment.tables[1]
    rows = np.flatnonzero(others.flags("error"))
    if not len(rows):
        return
    is_model, ends, names = others.coded("span_kind").equal_to(LLM), others.integers("end"), others.coded("name")
    # A framework's span around a model call can fail by itself. Any other call here is no part of what the run did.
    rows = rows[((is_model | ~others.present("span_kind")) & ~others.flags("set_aside"))[rows]]
    runs = owners_of(offsets, rows).tolist()
    for row, run, name in zip(rows.tolist(), runs, names.at(rows), strict=True):
        if batch.chosen[run] and run not in failing:
            at = [batch.other_numbers[row]] if row in batch.other_numbers else []
            if sequel.went_on(run, sequel.after(run, ends[row]), of_model=is_model[row]):
                batch.add(run, ScanFinding("INFO", CHECK, f"The run recovered from {quoted(name)}", "", at))
            else:
                batch.add(run, ScanFinding("FAIL", CHECK, f"The run ended on an error: {quoted(name)}", "", at))
                failing.add(run)


@lru_cache(maxsize=1024)
def _fix(tool: str) -> str:
    query = text_of(Query(Calls(tool).atom(_ERROR), None, (_A_CALL_WORKS,)))
    return suggestion("never({})", query) if query and suggestion("{}", tool) else ""
