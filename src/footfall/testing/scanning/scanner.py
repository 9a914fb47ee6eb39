"""Scanning one trace, files, or a store. All three become segments, and meet the same checks."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import batched, chain, islice, takewhile
from threading import Event
from typing import NamedTuple, Unpack

import numpy as np
from msgspec.structs import replace

from footfall.analysis.detectors import Detector
from footfall.analysis.scope import Filters, Scope
from footfall.config import Config, StrPath
from footfall.errors import InputError, UsageError
from footfall.formats import Audit, Source, discover
from footfall.formats.parallel import WORTH_WORKERS, Progress, in_workers
from footfall.formats.trajex import records
from footfall.formats.trajex.reader import Reader
from footfall.history import History
from footfall.machine import cores
from footfall.model.assembly import Run, assemble_run
from footfall.model.bits import Flags
from footfall.model.facts import derive_all
from footfall.model.offsets import even_parts
from footfall.model.prices import Prices
from footfall.model.secrets import mask
from footfall.model.segment import Segment
from footfall.model.tools import ToolRules
from footfall.testing.inputs import TraceFiles, read_logs
from footfall.testing.listing import gaps_of
from footfall.testing.results import NO_STEPS
from footfall.testing.scanning import extent, failures, loops, written
from footfall.testing.scanning.batch import Batch
from footfall.testing.scanning.queries import Queries
from footfall.testing.scanning.reports import LEVELS, ScanReport, Scans
from footfall.testing.scanning.schema import AnySchema, Schema
from footfall.trace import Trace
from footfall.trace.spans import records_of

_FILE_WEIGHT, _TASK_WEIGHT = 4 << 10, 6 << 20  # as bytes; even a small file costs a run's overhead
_WORTH_WORKERS_FILES = 4000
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
            batch.has_inputs = np.array([not (steps and steps[0].is_copy) for *_, steps in traces])
            self._run(batch)
        for report, (_, trace, _), own in zip(reports, traces, numbered, strict=True):
            has_failed = failures.has_failed(report)
            report.findings += written.check(trace, own, include_info=self.include_info, has_failed=has_failed)
        return _ranked(reports)

    def of_files(self, sources: Sequence[Source], progress: Progress | None) -> Scans:
        """Trace files are scanned where they are read, so a worker sends back only its reports."""
        weights = np.array([source.size + _FILE_WEIGHT for source in sources], np.int64)
        tasks = [sources[part] for part in even_parts(weights, _TASK_WEIGHT)]
        small = [source.size for source in sources if source.path.endswith(".json")]
        is_large = len(small) >= _WORTH_WORKERS_FILES or sum(small) >= WORTH_WORKERS
        results: Iterable[tuple[Scans, list[Source]]] = (_of_trace_files(task, self) for task in tasks)
        if is_large and min(cores(), len(tasks)) > 1 and not any(source.named and source.piped for source in sources):
            results = _shared_out(tasks, self)
        scans, logs = Scans([]), []
        for some, others in results:
            scans.reports += some.reports
            scans.audit.merge(some.audit)
            logs += others
        for segment in read_logs(logs, self.rules, scans.audit, progress):
            scans.reports += self.of_segment(segment, segment.has_steps, logs[0].path if len(logs) == 1 else None)
        return scans


def _assembled(traces: Sequence[_Given], rules: ToolRules) -> Iterator[tuple[Run, dict[str, int]]]:
    """Each with `Reader.places`. Several go through each stage together, which is quicker, as in `derive_all`."""
    for some in batched(traces, _AT_ONCE, strict=False):
        readers = [Reader(trace, steps) for _, trace, steps in some]
        spans = [list(reader.spans()) for reader in readers]
        facts = iter(derive_all(chain.from_iterable(spans), rules))
        for reader, own in zip(readers, spans, strict=True):
            yield assemble_run("", reader.session.id, list(islice(facts, len(own)))), reader.places


def _of_trace_files(sources: Sequence[Source], scanner: Scanner) -> tuple[Scans, list[Source]]:
    files = TraceFiles(sources, Audit())
    return Scans(scanner.of_traces(list(files)), files.audit), files.others


def _shared_out(tasks: list[Sequence[Source]], scanner: Scanner) -> list[tuple[Scans, list[Source]]]:
    """This process takes a share too. It has its imports behind it, so it is at work while the workers start."""
    own, stop = -(-len(tasks) // cores()), Event()
    theirs = takewhile(lambda _: not stop.is_set(), tasks[own:])
    with ThreadPoolExecutor(1) as thread:
        results = in_workers(_of_trace_files, theirs, min(cores() - 1, len(tasks) - own), scanner)
        rest = thread.submit(lambda: list(results))
        try:
            return [_of_trace_files(task, scanner) for task in tasks[:own]] + rest.result()
        finally:
            stop.set()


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


def scan(trace: Trace, schema: AnySchema = None, *, include_info: bool = False) -> ScanReport:
    """Look one trace over for loops, errors that it ended on, what the detectors know, and what the schema forbids.

    >>> scan(trace, {"destructive_tools": ["delete_user"], "guard_tools": ["confirm"]}).suggested_assertions()
    """
    if not isinstance(trace, Trace):
        raise UsageError(f"scan takes a Trace, not {type(trace).__name__}; scan_all takes paths or a store")
    return Scanner.of(schema, include_info, Config.read(), Prices()).of_traces([(None, *records_of(trace))])[0]


def scan_all(
    *sources: StrPath | History,
    schema: AnySchema = None,
    include_info: bool = False,
    config: StrPath | None = None,
    pricing: StrPath | None = None,
    progress: Progress | None = None,
    **filters: Unpack[Filters],
) -> Scans:
    """Scan every run in some files, folders or globs of any format, or in a store, which takes the usual filters.

    >>> [report.path for report in scan_all("tests/traces").reports if report.has_failures]

    Raises InputError if a file that was named cannot be read, or if the files hold no run.
    """
    named, scans = Schema.of(schema), Scans([])
    if paths := [source for source in sources if not isinstance(source, History)]:
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise UsageError("scan_all takes paths or a store; scan takes one Trace")
        if any(value is not None for value in filters.values()):
            raise UsageError("filters go with a store, or with footfall.load(paths)")
        scanner = Scanner.of(named, include_info, Config.read(config), Prices.read(pricing))
        scans = scanner.of_files(discover(paths), progress)
        require_runs(scans, paths)
    for history in sources:
        if isinstance(history, History):
            scanner = Scanner.of(named, include_info, history.config, history.prices)
            scans.audit.merge(getattr(history, "audit", Audit()))
            with history.view() as view:
                scope = Scope.of(filters, view.now_ns)
                for part in view.parts:
                    scans.reports += scanner.of_segment(part.segment, scope.select(part, view.now_ns).chosen)
    return scans


def require_runs(scans: Scans, paths: Sequence[StrPath]) -> None:
    if not scans.reports:
        causes = [f"{path}: {cause}" for path, cause in scans.unread[:10]]
        raise InputError("\n  ".join(["no trace or log with a step was found", *causes]), os.fspath(paths[0]))
