"""Scanning one trace, files, or a store. All three become segments, and meet the same checks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import batched, chain, islice
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from footfall.analysis.detectors import Detector
from footfall.config import Config
from footfall.formats.trajex import records
from footfall.model.assembly import Run, assemble_run
from footfall.model.bits import Flags
from footfall.model.derivation import derive_all
from footfall.model.prices import Prices
from footfall.model.secrets import mask
from footfall.model.segment import Segment
from footfall.model.tools import ToolRules
from footfall.testing.listing import gaps_of
from footfall.testing.results import NO_STEPS
from footfall.testing.scanning import extent, failures, loops, written
from footfall.testing.scanning.batch import Batch
from footfall.testing.scanning.queries import Queries
from footfall.testing.scanning.reports import LEVELS, ScanReport
from footfall.testing.scanning.schema import AnySchema, Schema
from footfall.trace import Trace
from footfall.trace.spans import spans_of

_AT_ONCE = 32  # traces
_PROMPT = 200  # characters that a report keeps

_Given = tuple[str | None, records.Trace, list[records.Step]]


class Scanner(NamedTuple):
    schema: Schema
    include_info: bool
    detectors: Sequence[Detector]
    rules: ToolRules
    prices: Prices

    @classmethod
    def of(cls, schema: AnySchema, include_info: bool, settings: Config, prices: Prices) -> Scanner:
        return cls(Schema.of(schema), include_info, settings.all_detectors(), settings.tools, prices)

    def _run(self, batch: Batch) -> None:
        loops.check(batch)
        failures.check(batch)
        queries = Queries(batch, self.prices)
        queries.hold_to_schema()
        queries.detect(self.detectors)
        extent.check(batch)
        for run in np.flatnonzero(batch.chosen & (batch.segment.runs.integers("skipped") > 0)).tolist():
            batch.reports[run].unknown.append("some of the run's spans cannot be read")

    def of_segment(self, segment: Segment, chosen: Flags, path: str | None = None) -> list[ScanReport]:
        if not len(runs := np.flatnonzero(chosen)):
            return []
        reports = reports_of(segment, chosen, path)
        batch = Batch(segment, dict(zip(runs.tolist(), reports, strict=True)), self.schema, self.include_info)
        self._run(batch)
        failures.check_status(batch)
        extent.check_ends(batch)
        return _ranked(reports)

    def of_traces(self, traces: Sequence[_Given]) -> list[ScanReport]:
        """Each is a run of its own, whatever its id, and its findings name steps by its own indices."""
        rules = replace(self.rules, nodes=True)  # a trace holds only the nodes that it asked for
        runs, numbers, other_numbers, others = [], [], {}, 0
        numbered = [[(at if s.index is None else s.index, s) for at, s in enumerate(steps)] for *_, steps in traces]
        for (run, places), own in zip(_assembled(traces, rules), numbered, strict=True):
            runs.append(run)
            numbers += [own[places[step.span_id]][0] for step in run.steps]
            for row, span in enumerate(run.others, others):
                if span.error and span.span_id in places:
                    other_numbers[row] = own[places[span.span_id]][0]
            others += len(run.others)
        reports = [report_of(*given, run.facts.run) for given, run in zip(traces, runs, strict=True)]
        if runs:
            batch = Batch(Segment.of(runs, rules), dict(enumerate(reports)), self.schema, self.include_info, numbers)
            batch.other_numbers = other_numbers
            batch.is_trace = np.array([not (steps and steps[0].is_copy) for *_, steps in traces])
            self._run(batch)
        for report, (_, trace, _), own in zip(reports, traces, numbered, strict=True):
            has_failed = failures.has_failed(report)
            report.findings += written.check(trace, own, include_info=self.include_info, has_failed=has_failed)
        return _ranked(reports)


def _assembled(traces: Sequence[_Given], rules: ToolRules) -> Iterator[tuple[Run, dict[str, int]]]:
    """Each with `Spans.places`. Several go through each stage together, which is quicker, as in `derive_all`."""
    for some in batched(traces, _AT_ONCE, strict=False):
        read = [spans_of(trace, steps) for _, trace, steps in some]
        facts = iter(derive_all(chain.from_iterable(each.spans for each in read), rules))
        for run, spans, places in read:
            yield assemble_run("", run, list(islice(facts, len(spans)))), places


def report_of(path: str | None, trace: records.Trace, steps: Sequence[records.Step], run: str) -> ScanReport:
    """One with no findings yet."""
    prompt = trace.prompt if isinstance(trace.prompt, str) else ""
    prompt = mask(prompt[: 2 * _PROMPT], cut=len(prompt) > 2 * _PROMPT)[:_PROMPT]
    calls = sum(step.step_type == "tool_call" for step in steps)
    report = ScanReport(run, prompt, [], [] if steps else [NO_STEPS], path, len(steps), calls)
    if trace.metadata and (gaps := gaps_of(Trace("", "", metadata=trace.metadata))):
        report.unknown.append(f"the trace may lack steps: {gaps}")
    return report


def reports_of(segment: Segment, chosen: Flags, path: str | None) -> list[ScanReport]:
    ids = segment.runs.texts("run").filter(chosen).to_list()
    steps, calls = (segment.runs.integers(name)[chosen].tolist() for name in ("steps", "tool_calls"))
    return [ScanReport(run, "", [], [], path, *counts) for run, *counts in zip(ids, steps, calls, strict=True)]


def _ranked(reports: list[ScanReport]) -> list[ScanReport]:
    for report in reports:
        if len(report.findings) > 1:
            report.findings.sort(key=lambda finding: LEVELS.index(finding.level))
    return reports
