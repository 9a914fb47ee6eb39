"""Many runs held against a baseline, in the form of a scan, so that both are reported alike."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Unpack

import numpy as np

from footfall.analysis.scope import Filters, Scope
from footfall.config import Config, StrPath
from footfall.formats import Audit, discover
from footfall.history import History
from footfall.model.bits import Flags
from footfall.model.conventions import LLM, TOOL
from footfall.model.segment import Segment
from footfall.testing.baselines import BaselineModel, RunShape
from footfall.testing.baselines.anomalies import SEVERITIES, Checks
from footfall.testing.inputs import TraceFiles, read_logs
from footfall.testing.listing import inert
from footfall.testing.scanning.reports import LEVELS, ScanFinding, ScanReport, Scans
from footfall.testing.scanning.scanner import report_of, reports_of
from footfall.testing.scanning.verbs import require_runs


def check_all(baseline: BaselineModel, source: Sequence[StrPath] | History, **filters: Unpack[Filters]) -> Scans:
    """A HIGH anomaly is a FAIL, a MEDIUM one a WARN, and a LOW one an INFO."""
    scans, checks = Scans([]), Checks(baseline.patterns, baseline.trace_count)
    runs = _of_history(source, scans.audit, filters) if isinstance(source, History) else _of_files(source, scans.audit)
    for report, shape in runs:
        for found in checks.of_run(shape):
            level, title = LEVELS[SEVERITIES.index(found.severity)], f"[{found.severity}] {found.title}"
            detail = f"Expected: {found.expected}\nObserved: {found.observed}\nConfidence: {found.confidence:.0%}"
            report.findings.append(
                ScanFinding(level, found.check_name, inert(title), inert(detail), found.step_indices)
            )
        scans.reports.append(report)
    if not isinstance(source, History):
        require_runs(scans, source)
    return scans


def _of_files(paths: Sequence[StrPath], audit: Audit) -> Iterator[tuple[ScanReport, RunShape]]:
    files = TraceFiles(discover(paths), audit)
    for path, trace, steps in files:
        yield report_of(path, trace, steps, str(trace.id or "")), RunShape.of(steps)
    for segment in read_logs(files.others, Config.read().tools, audit):
        yield from _of_segment(segment, segment.has_steps, files.others[0].path if len(files.others) == 1 else None)


def _of_history(history: History, audit: Audit, filters: Filters) -> Iterator[tuple[ScanReport, RunShape]]:
    audit.merge(getattr(history, "audit", Audit()))
    with history.view() as view:
        scope = Scope.of(filters, view.now_ns)
        for part in view.parts:
            yield from _of_segment(part.segment, scope.select(part, view.now_ns).chosen, None)


def _of_segment(segment: Segment, chosen: Flags, path: str | None) -> Iterator[tuple[ScanReport, RunShape]]:
    kinds, names, offsets = segment.steps.coded("kind"), segment.steps.coded("name"), segment.offsets
    is_call, is_model = kinds.equal_to(TOOL) & ~segment.steps.flags("declined"), kinds.equal_to(LLM)
    tools = names.values.to_list()
    for run, report in zip(np.flatnonzero(chosen), reports_of(segment, chosen, path), strict=True):
        rows, shape = slice(offsets[run], offsets[run + 1]), RunShape()
        calls = np.flatnonzero(is_call[rows])
        for index, code in zip(calls.tolist(), names.codes[rows][calls].tolist(), strict=True):
            shape.add_call(tools[code], index)
        shape.steps += int(is_model[rows].sum())
        yield report, shape
