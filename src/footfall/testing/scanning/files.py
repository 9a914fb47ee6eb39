"""Scanning files, on all cores where that repays starting them."""

from __future__ import annotations

import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from itertools import takewhile
from queue import SimpleQueue

import numpy as np

from footfall.formats import Audit, Source, discover
from footfall.formats.parallel import WORTH_WORKERS, Progress, in_workers
from footfall.machine import cores
from footfall.model.offsets import even_parts
from footfall.testing.inputs import TraceFiles, read_logs
from footfall.testing.scanning.reports import Scans
from footfall.testing.scanning.scanner import Scanner
from footfall.trace.files import StrPath

_FILE_WEIGHT, _TASK_WEIGHT = 4 << 10, 6 << 20  # as bytes; even a small file costs a run's overhead
_WORTH_WORKERS_FILES = 4000

_Result = tuple[Scans, list[Source]]  # with the files that are no traces


def scan_files(scanner: Scanner, paths: Sequence[StrPath], progress: Progress | None) -> Scans:
    scans, logs = Scans([]), []
    for some, others in _of_traces(scanner, paths):
        scans.reports += some.reports
        scans.audit.merge(some.audit)
        logs += others
    for segment in read_logs(logs, scanner.rules, scans.audit, progress):
        scans.reports += scanner.of_segment(segment, segment.has_steps, logs[0].path if len(logs) == 1 else None)
    return scans


def _of_traces(scanner: Scanner, paths: Sequence[StrPath]) -> list[_Result]:
    """Trace files are scanned where they are read, so a worker sends back only its reports. This process works too."""
    with closing(_Workers(scanner)) as workers:
        # Looking thousands of files over takes as long as starting a worker, so empty tasks have that done meanwhile.
        listed = sum(name.endswith(".json") for path in paths for *_, names in os.walk(path) for name in names)
        if cores() > 1 and listed >= _WORTH_WORKERS_FILES:
            workers.give([()] * (listed * _FILE_WEIGHT // _TASK_WEIGHT))
        sources = discover(paths)
        weights = np.array([source.size + _FILE_WEIGHT for source in sources], np.int64)
        tasks = [sources[part] for part in even_parts(weights, _TASK_WEIGHT)]
        small = [source.size for source in sources if source.path.endswith(".json")]
        is_large, own = len(small) >= _WORTH_WORKERS_FILES or sum(small) >= WORTH_WORKERS, len(tasks)
        if is_large and min(cores(), len(tasks)) > 1 and not any(source.named and source.piped for source in sources):
            own = min(len(tasks) // cores() + (not workers.have_started), own - 1)  # one more while they start
        workers.give(tasks[own:])
        return [_of_trace_files(task, scanner) for task in tasks[:own]] + workers.results()


def _of_trace_files(sources: Sequence[Source], scanner: Scanner) -> _Result:
    files = TraceFiles(sources, Audit())
    return Scans(scanner.of_traces(list(files)), files.audit), files.others


class _Workers:
    """The other processes. They take their tasks from a queue, so that they can start before the tasks are known."""

    def __init__(self, scanner: Scanner) -> None:
        self._scanner, self._thread, self._is_closed = scanner, ThreadPoolExecutor(1), False
        self._queue: SimpleQueue[Sequence[Source] | None] = SimpleQueue()
        self._results: Future[list[_Result]] | None = None

    @property
    def have_started(self) -> bool:
        return self._results is not None

    def give(self, tasks: Sequence[Sequence[Source]]) -> None:
        if tasks and not self.have_started:
            given = takewhile(lambda _: not self._is_closed, iter(self._queue.get, None))
            results = in_workers(_of_trace_files, given, min(cores() - 1, len(tasks)), self._scanner)
            self._results = self._thread.submit(lambda: list(results))
        for task in tasks:
            self._queue.put(task)

    def results(self) -> list[_Result]:
        self._queue.put(None)
        return self._results.result() if self._results else []

    def close(self) -> None:
        self._is_closed = True
        self._queue.put(None)
        self._thread.shutdown()
