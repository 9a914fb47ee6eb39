"""The findings report: each detector over the runs in scope, beside how all those runs ended."""

from __future__ import annotations

from collections.abc import Sequence

import msgspec
import numpy as np

from footfall.analysis.detectors import SEVERITIES, Detector, Severity
from footfall.analysis.hits import Hit
from footfall.analysis.rates import Outcomes
from footfall.analysis.scope import Scope, newest
from footfall.analysis.survey import MOST_OCCURRENCES, OCCURRENCES_LISTED, Coverage, Survey, narrowed_to
from footfall.analysis.view import View
from footfall.deadline import Deadline
from footfall.tql.matching.program import program_of
from footfall.tql.parser import parse

_EXAMPLES = 5


class Finding(msgspec.Struct):
    name: str
    title: str
    severity: Severity
    summary: str
    query: str
    runs_matched: int
    runs_inexact: int
    occurrences: int  # at most 1,000 are counted in one run
    outcomes: Outcomes
    success_rate: float | None
    success_interval: tuple[float, float] | None
    last_seen_ns: int | None
    examples: list[Hit]


class Findings(Coverage, kw_only=True):
    detectors: list[Finding]  # those that found something first, by severity and then by runs
    runs_checked: int
    baseline: Outcomes
    baseline_success_rate: float | None
    baseline_success_interval: tuple[float, float] | None


def _finding(survey: Survey, number: int, detector: Detector, listed: int) -> Finding:
    counts = survey.counts(number)
    outcomes = survey.outcomes(counts)
    matched = outcomes.known + outcomes.unknown
    examples = survey.hits(number, newest(survey.selections, [part.runs for part in counts], _EXAMPLES), listed)
    for example in examples:
        example.severity = detector.severity_when(example.outcome == "success")
    return Finding(
        name=detector.name,
        title=detector.title,
        severity=detector.severity_when(0 < matched == outcomes.success),
        summary=detector.summary,
        query=detector.query,
        runs_matched=matched,
        runs_inexact=sum(part.inexact for part in counts),
        occurrences=sum(int(np.sum(part.occurrences)) for part in counts),
        outcomes=outcomes,
        success_rate=outcomes.success_rate,
        success_interval=outcomes.success_interval,
        last_seen_ns=examples[0].last_activity_ns if examples else None,
        examples=examples,
    )


def findings(
    view: View, detectors: Sequence[Detector], scope: Scope, deadline: Deadline, run: str | None = None
) -> Findings:
    if run is not None:
        view, scope = narrowed_to(run, view, scope)
    programs = [program_of(parse(detector.query)) for detector in detectors]
    survey = Survey(view, scope, programs, MOST_OCCURRENCES, deadline, [detector.query for detector in detectors])
    listed = 1 if run is None else OCCURRENCES_LISTED
    found = [_finding(survey, number, detector, listed) for number, detector in enumerate(detectors)]
    found.sort(key=lambda each: (not each.runs_matched, SEVERITIES.index(each.severity), -each.runs_matched))
    baseline = survey.baseline()
    coverage = survey.coverage(None, None, sum(each.runs_inexact for each in found))
    return Findings(
        detectors=found,
        runs_checked=coverage.runs_scanned,
        baseline=baseline,
        baseline_success_rate=baseline.success_rate,
        baseline_success_interval=baseline.success_interval,
        **msgspec.structs.asdict(coverage),
    )
