"""Scanning files, on all cores where that repays starting them."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import takewhile
from threading import Event

import numpy as np

from footfall.formats import Audit, Source
from footfall.formats.parallel import WORTH_WORKERS, Progress, in_workers
from footfall.machine import cores
from footfall.model.offsets import even_parts
from footfall.testing.inputs import TraceFiles, read_logs
from footfall.testing.scanning.reports import Scans
from footfall.testing.scanning.scanner import Scanner

_FILE_WEIGHT, _TASK_WEIGHT = 4 << 10, 6 << 20  # as bytes; even a small file costs a run's overhead
_WORTH_WORKERS_FILES = 4000


def scan_files(scanner: Scanner, sources: Sequence[Source], progress: Progress | None) -> Scans:
    """Trace files are scanned where they are read, so a worker sends back only its reports."""
    weights = np.array([source.size + _FILE_WEIGHT for source in sources], np.int64)
    tasks = [sources[part] for part in even_parts(weights, _TASK_WEIGHT)]
    small = [source.size for source in sources if source.path.endswith(".json")]
    is_large = len(small) >= _WORTH_WORKERS_FILES or sum(small) >= WORTH_WORKERS
    results: Iterable[tuple[Scans, list[Source]]] = (_of_trace_files(task, scanner) for task in tasks)
    if is_large and min(cores(), len(tasks)) > 1 and not any(source.named and source.piped for source in sources):
        results = _shared_out(tasks, scanner)
    scans, logs = Scans([]), []
    for some, others in results:
        scans.reports += some.reports
        scans.audit.merge(some.audit)
        logs += others
    for segment in read_logs(logs, scanner.rules, scans.audit, progress):
        scans.reports += scanner.of_segment(segment, segment.has_steps, logs[0].path if len(logs) == 1 else None)
    return scans


def _of_trace_files(sources: Sequence[Source], scanner: Scanner) -> tuple[Scans, list[Source]]:
    files = TraceFiles(sources, Audit())
    return Scans(scanner.of_traces(list(files)), files.audit), files.others


def _shared_out(tasks: list[Sequence[Source]], scanner: Scanner) -> list[tuple[Scans, list[Source]]]:
    """This process takes a share too. It is a task larger, which is done while the workers start."""
    own, stop = min(len(tasks) // cores() + 1, len(tasks) - 1), Event()
    theirs = takewhile(lambda _: not stop.is_set(), tasks[own:])
    with ThreadPoolExecutor(1) as thread:
        results = in_workers(_of_trace_files, theirs, min(cores() - 1, len(tasks) - own), scanner)
        rest = thread.submit(lambda: list(results))
        try:
            return [_of_trace_files(task, scanner) for task in tasks[:own]] + rest.result()
        finally:
            stop.set()
