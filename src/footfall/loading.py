"""Runs that are read from files, or given as spans, and held in memory."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np
from msgspec.structs import replace

from footfall.analysis.view import View
from footfall.config import Config, StrPath
from footfall.formats import Audit, discover
from footfall.formats.native import decode_batch, encode_batch
from footfall.formats.outcomes import Files, Gradable, Outcomes
from footfall.formats.parallel import Progress, read_facts
from footfall.history import History
from footfall.model.assembly import Run, assemble, assemble_run
from footfall.model.derivation import derive, derive_all
from footfall.model.offsets import even_parts
from footfall.model.prices import Prices
from footfall.model.segment import SEGMENT_STEPS, Part, Segment
from footfall.model.span import Span


class Loaded(History):
    """`audit` says what was read, and what was skipped and why."""

    def __init__(self, segments: Iterable[Segment], audit: Audit, config: Config, prices: Prices) -> None:
        super().__init__(config, prices)
        self.audit = audit
        self._parts = [Part.whole(segment) for segment in segments]

    def view(self) -> AbstractContextManager[View]:
        return nullcontext(View(self._parts, self.prices))


def load(
    *paths: StrPath,
    spans: Iterable[Span | Mapping[str, Any]] = (),
    config: StrPath | None = None,
    pricing: StrPath | None = None,
    outcomes: Files = None,
    nodes: bool = False,
    progress: Progress | None = None,
) -> Loaded:
    """Read logs or span files, given as files, folders or globs. Nothing is stored.

    >>> load("examples/sessions").findings().detectors[0].name

    `outcomes` is a grader's file, or several. With `nodes`, the nodes of graphs and chains are steps too.
    Raises InputError if a file that was named cannot be read, or if the files hold no step at all.
    """
    settings, audit = Config.read(config), Audit()
    if nodes:
        settings = replace(settings, tools=replace(settings.tools, nodes=True))
    prices = Prices.read(pricing)
    grader = Outcomes(outcomes)
    facts = read_facts(grader.without_own(discover(paths)), settings.tools, audit, progress)
    facts += derive_all(decode_batch(encode_batch(list(spans))), settings.tools)
    runs = assemble(facts)
    if paths and not any(run.steps for run in runs):
        raise audit.refusal(_why_no_steps(audit), paths)
    if grader:
        runs = _graded(runs, grader, audit)
    parts = even_parts(np.array([len(run.steps) for run in runs], np.int64), SEGMENT_STEPS)
    return Loaded([Segment.of(runs[part], settings.tools) for part in parts], audit, settings, prices)


def _graded(runs: list[Run], grader: Outcomes, audit: Audit) -> list[Run]:
    gradable = [
        Gradable.of(run.facts, next((span.trace_id for span in run.others if span.grade), None)) for run in runs
    ]
    grades = grader.spans(gradable, audit)

    def with_grade(run: Run, grade: Span) -> Run:
        others = [span for span in run.others if span.span_id != grade.span_id]  # an export keeps the earlier one
        return assemble_run(grade.tenant, run.facts.run, [*run.steps, *others, derive(grade)], run.revisions)

    return [with_grade(run, grades[key]) if key in grades else run for run, key in zip(runs, gradable, strict=True)]


def _why_no_steps(audit: Audit) -> str:
    return (
        f"no model call, tool call or agent step was found (logs read: {audit.files}, other files: "
        f"{audit.passed_over}, records: {audit.records}, skipped: {audit.skipped}, spans: {audit.spans})"
    )
