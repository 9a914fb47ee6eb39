"""Importing files into a store.

Batches are appended in the order of the files, so the same revision of a span wins as when the files are read
directly. A file is noted as read only after its spans are safe, so a crash repeats work and loses none.
"""

from __future__ import annotations

import os
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from itertools import compress
from pathlib import Path
from threading import Event
from time import time_ns

import numpy as np

from footfall.errors import BusyError, InputError, UsageError
from footfall.formats import Audit, Source
from footfall.formats.parallel import WORTH_WORKERS, Progress, in_order, in_workers, tasks_of
from footfall.machine import cores
from footfall.model.conventions import LLM
from footfall.model.prices import Prices
from footfall.model.run_costs import run_costs
from footfall.model.segment import Part
from footfall.store import limits
from footfall.store.indexer import Indexer
from footfall.store.jobs import TASK_SPANS
from footfall.store.ledger import Stamped, stamped
from footfall.store.parcels import Job, Parcel, Reading, Terms, all_parcels, parcels, parcels_if_seen
from footfall.store.scanning import by_pack
from footfall.store.store import Store
from footfall.store.withdrawal import withdraw

_STREAMED_BYTES = 32 << 20  # a worker returns all of a task's batches at once, so it is not given more than this
_INFLATION = 10


class Imported(Audit):
    """Each of the `spans` that were read is in one of the five `spans_` counts."""

    files_unchanged: int = 0  # since the last import, and so not read
    spans_added: int = 0  # new to the store, or a new revision
    spans_merged: int = 0  # the store had been given them already
    spans_erased: int = 0  # kept out by an erasure
    spans_expired: int = 0  # kept out because retention had passed them
    spans_refused: int = 0  # past a limit of the store; each is counted in a note
    model_calls: int = 0  # among the spans that were added
    calls_unpriced: int = 0
    runs_graded: int = 0  # by `outcomes`
    runs_expired: int = 0  # removed by this import's retention period

    def add(self, other: Imported) -> None:
        for name in self.__struct_fields__:
            setattr(self, name, getattr(self, name) + getattr(other, name))


def own_log_folders() -> list[str]:
    """Where Claude Code and Codex keep this user's logs."""
    claude = Path(os.environ.get("CLAUDE_CONFIG_DIR") or "~/.claude").expanduser()
    codex = Path(os.environ.get("CODEX_HOME") or "~/.codex").expanduser()
    return [str(claude / "projects"), str(codex / "sessions"), str(codex / "archived_sessions")]


def _weight(source: Source) -> int:
    return source.size * (_INFLATION if source.path.endswith((".gz", ".zst")) else 1)


class Importer:
    """Someone must be indexing meanwhile, or each full journal is a wait."""

    def __init__(
        self, store: Store, prices: Prices, tenant: str | None, ttl_ns: int | None, stop: Event | None = None
    ) -> None:
        limits.check_tenant(tenant)
        if ttl_ns is not None and ttl_ns <= 0:
            raise UsageError("the retention period must be above 0")
        self.ttl_ns = ttl_ns
        self.traces: set[str] | None = None  # if set, it collects those of all files, so unchanged ones are read too
        self.store, self._prices, self._tenant, self.stop = store, prices, tenant, stop or Event()
        self._home = os.path.join(os.path.realpath(store.address.path), "")

    def is_own(self, path: str) -> bool:
        """Merely opening and closing one of the store's databases would drop this process's locks on it."""
        return os.path.realpath(path).startswith(self._home)

    def changed(self, sources: Iterable[Source], report: Imported) -> list[Stamped]:
        known, changed = self.store.catalog.source_stamps(), []
        for file in stamped([source for source in sources if not self.is_own(source.path)], self._tenant):
            if self.traces is None and known.get(file.key) in (file.stamp, file.folder_stamp):
                report.files_unchanged += 1 + len(file.source.companions)
            else:
                changed.append(file)
        return changed

    def send(self, files: Sequence[Stamped], report: Imported, progress: Progress | None = None) -> Generator[Reading]:
        """Yields each file's account once its spans are safe. What that says of faults is left to the caller."""
        total, done, sent = sum(file.source.size for file in files), 0, 0
        receipts: list[int] = []
        grown: list[Reading] = []
        if total >= WORTH_WORKERS:  # or the indexer would work in this process, and take turns with the reading
            self.store.as_indexer(lambda _: self.store.workers.start())
        with closing(self._parcels(files)) as stream:
            for parcel in stream:
                if parcel.spans:
                    receipts.append(self._append(parcel))
                    sent += parcel.spans
                if parcel.ledgers:
                    self.store.catalog.note_sources(parcel.ledgers)
                for reading in parcel.finished:
                    done += reading.source.size
                    report.spans_merged += reading.known
                    report.spans_erased += reading.erased
                    report.spans_expired += reading.expired
                    report.spans_refused += reading.refused
                    if reading.outgrown:
                        grown.append(reading)
                    yield reading
                if progress:
                    progress(done + parcel.progress, total)
                if self.stop.is_set():
                    break
        if grown:
            self._withdraw(grown)
        if receipts:
            added = report.spans_added
            with self.store.snapshot(most_in_pieces=TASK_SPANS) as parts:
                for part in by_pack(part for part in parts if _is_newer(part, min(receipts))):
                    if _is_newer(part, min(receipts)):
                        self._count(part, receipts, report)
            report.spans_merged += sent - (report.spans_added - added)

    def _withdraw(self, readings: Sequence[Reading]) -> None:
        files, rows = {}, []
        for reading in readings:
            assert reading.outgrown is not None
            key, ledger, outgrown = reading.outgrown
            files[key] = ledger, outgrown
            rows.append(ledger.row(key, reading.noted_stamp))
        withdraw(self.store, files, self._tenant or "")
        self.store.catalog.note_sources(rows)

    def _parcels(self, files: Sequence[Stamped]) -> Generator[Parcel]:
        catalog = self.store.catalog
        terms = Terms(self._tenant, self.store.state().tombstones, catalog.expired_before(), self.traces is not None)
        by_source = {file.source: file for file in files}

        def jobs(task: Sequence[Source]) -> list[Job]:
            return [Job(file, file.ledger(catalog)) for file in map(by_source.__getitem__, task)]

        tasks = list(tasks_of(list(by_source), scale=4))  # each ends with a commit, which waits for the disk
        is_small = [sum(map(_weight, task)) < _STREAMED_BYTES and not any(s.piped for s in task) for task in tasks]
        small = list(compress(tasks, is_small))
        workers, weight = self.store.workers, sum(_weight(source) for task in small for source in task)
        if len(small) < 2 or weight < WORTH_WORKERS or (cores() < 2 and not workers.is_remote):
            small, is_small = [], [False] * len(tasks)
        results: Generator[list[Parcel] | None] = in_workers(all_parcels, map(jobs, small), len(small), terms)
        if small and workers.is_remote:
            results = in_order(workers.submit, workers.count, parcels_if_seen, map(jobs, small), terms, os.getcwd())
        with closing(results):
            for task, is_sent_out in zip(tasks, is_small, strict=True):
                yield from (is_sent_out and next(results)) or parcels(jobs(task), terms)

    def _append(self, parcel: Parcel) -> int:
        while True:
            try:
                return self.store.append(parcel.body, parcel.spans, parcel.size, self._tenant)
            except BusyError:
                self.store.flush()

    def _count(self, part: Part, receipts: list[int], report: Imported) -> None:
        """A span keeps the time at which the store first took it, which tells this import's from all others."""
        segment = part.segment
        for name in ("steps", "others", "revisions"):
            table = getattr(segment, name)
            own = np.isin(table.integers("received"), receipts) & np.repeat(part.current, segment.runs.integers(name))
            report.spans_added += int(own.sum())
            if table is segment.steps and (calls := own & table.coded("kind").equal_to(LLM)).any():
                report.model_calls += int(calls.sum())
                if (unpriced := calls & np.isnan(self._prices.costs(table).usd)).any():
                    # A log may give the cost of the whole run instead.
                    is_short = run_costs(segment, self._prices).calls_priced < segment.runs.integers("model_calls")
                    report.calls_unpriced += int(is_short[segment.run_of(np.flatnonzero(unpriced))].sum())

    def run(self, sources: Sequence[Source], progress: Progress | None) -> Imported:
        """Import once. A file that the user named must be readable."""
        report = Imported()
        files = self.changed(sources, report)
        with closing(self.send(files, report, progress)) as readings:
            for reading in readings:
                if (error := reading.error) is not None:
                    if reading.source.named:
                        raise error
                    reading.audit.note(error.path or reading.source.path, error.line, error.reason)
                report.merge(reading.audit)
                if self.traces is not None:
                    self.traces |= reading.traces
        return report

    def expire(self) -> int:
        """Remove the runs that are past the retention period, and return their number."""
        if self.ttl_ns is None:
            return 0
        store, cutoff_ns, removed = self.store, time_ns() - self.ttl_ns, 0

        def runs() -> int:
            return sum(entry.runs - len(entry.moved) for entry in store.state().entries)

        def work(indexer: Indexer) -> None:
            nonlocal removed
            indexer.index()
            before = runs()
            indexer.expire(cutoff_ns)
            removed = max(before - runs(), 0)  # others may be adding runs

        store.flush()
        if any(entry.oldest < cutoff_ns for entry in store.state().entries):
            while not (store.compact(thoroughly=True) and store.as_indexer(work)):  # a run in pieces would be spared
                store.flush()
            store.catalog.shrink()
        return removed


def _is_newer(part: Part, received_ns: int) -> bool:
    return bool((part.segment.runs.integers("received")[part.current] >= received_ns).any())


def nothing_found(report: Imported, paths: Sequence[str]) -> InputError:
    return report.refusal(f"no log or span file was found (other files: {report.passed_over})", paths)
