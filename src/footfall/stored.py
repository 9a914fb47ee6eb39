"""Runs that are kept in a store."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from importlib import import_module
from itertools import batched
from pathlib import Path
from threading import Event, Timer
from time import time_ns
from typing import Any, Literal, NamedTuple, Self

import msgspec
import platformdirs

from footfall.analysis.options import check_choice
from footfall.analysis.view import View
from footfall.config import Config, StrPath
from footfall.errors import BusyError, StoreError, UsageError
from footfall.formats import discover
from footfall.formats.native import encode_batch
from footfall.formats.outcomes import Files, Outcomes
from footfall.formats.parallel import Progress
from footfall.history import History
from footfall.model.prices import Prices
from footfall.model.span import Span
from footfall.model.tools import DEFAULT
from footfall.store import backup, erasure, journal, limits, moving, verify
from footfall.store.address import CATALOG_URL, SEGMENTS_URL, Address
from footfall.store.erasure import Erased, Subject
from footfall.store.grading import grades
from footfall.store.importing import Imported, Importer, nothing_found, own_log_folders
from footfall.store.jobs import TASK_SPANS
from footfall.store.keeper import Keeper
from footfall.store.parcels import BLOCK_SPANS
from footfall.store.splits import Splits
from footfall.store.store import Store, holdup
from footfall.store.tombstones import kept_out
from footfall.store.watching import Watcher

_SERVER_PATIENCE_SECONDS = 30
_LARGE_STORE_SPANS = 1_000_000
_KERNEL_DELAY_SECONDS = 8  # the first queries need the processors more, to read their columns


class Added(NamedTuple):
    stored: int
    erased: int  # kept out by an erasure


class Status(msgspec.Struct):
    ready: bool  # a query would not have to wait for an erasure or for packs to be rebuilt, and indexing works
    fault: str | None
    journal_spans: int
    journal_bytes: int
    segments: int
    spans: int  # those in packs, with their earlier revisions
    bytes: int
    unreadable_spans: int


class Stored(History):
    """Safe to share between threads. Every answer includes each span that was acknowledged before it was asked for."""

    def __init__(self, store: Store, config: Config, prices: Prices) -> None:
        super().__init__(config, prices)
        self.store = store
        self._keeper: Keeper | None = None
        self._has_added = False

    @contextmanager
    def view(self) -> Iterator[View]:
        with self.store.snapshot() as parts:
            yield View(parts, self.prices)

    def add(self, spans: Iterable[Span | Mapping[str, Any]], *, tenant: str | None = None) -> int:
        """Store one batch of spans, all or none, and return their number once they are safe on the disk.

        A span replaces an earlier one with the same ids. With `tenant`, they all become that tenant's.
        Spans that were erased are left out, and not counted.
        """
        body = encode_batch(list(spans))
        while True:
            if self._keeper is None and self.store.catalog.backlog()[0] >= 4 * TASK_SPANS:
                self._settle()
            try:
                return self.add_json(body, tenant=tenant).stored
            except BusyError:
                self.store.flush()

    def add_json(self, body: bytes, *, tenant: str | None = None) -> Added:
        """As `add`, for a batch as JSON. Raises BusyError rather than wait for the indexer."""
        limits.check_size(len(body))
        return self._append(body, tenant)

    def add_spans(self, spans: Sequence[Span], *, tenant: str | None = None) -> Added:
        """As `add_json`, for spans from one of footfall's own decoders."""
        return self._append(encode_batch(spans), tenant)

    def _append(self, body: bytes, tenant: str | None) -> Added:
        spans = journal.admitted(body)
        limits.check_tenant(tenant)
        limits.check(spans, len(body), tenant)
        if erased := kept_out(spans, self.store.catalog.tombstones(), tenant):
            spans = [span for at, span in enumerate(spans) if at not in erased]
            body = encode_batch(spans)
        added = Added(len(spans), len(erased))
        del spans  # now, while they are in the processor's cache, and so that the next batch reuses their memory
        if added.stored:
            self.store.append(journal.compressed(body), added.stored, len(body), tenant)
            self._has_added = True
        return added

    def import_files(
        self,
        *paths: StrPath,
        outcomes: Files = None,
        tenant: str | None = None,
        ttl_ns: int | None = None,
        progress: Progress | None = None,
    ) -> Imported:
        """Store what is new in some files, folders or globs; without any, in this user's Claude Code and Codex logs.

        >>> history.import_files("examples/sessions").spans_added

        `outcomes` grades the runs in these files; without paths, it grades the stored runs and imports no log.
        With `ttl_ns`, it then drops the runs that ended longer ago. Raises InputError if a file that was named cannot
        be read, or if there is no log at all. What was read until then stays.
        """
        importer = Importer(self.store, self.prices, tenant, ttl_ns)
        grader, report = Outcomes(outcomes), Imported()
        if paths or not grader:
            # A report names tasks, and the store may hold other attempts at them.
            importer.traces = set() if grader else None
            sources = grader.without_own(discover(paths or filter(os.path.isdir, own_log_folders())))
            with self._indexing():
                report = importer.run(sources, progress)
            if not (report.files or report.files_unchanged):
                raise nothing_found(report, list(map(os.fsdecode, paths)) or own_log_folders())
        if grader:
            spans = grades(self.store, grader, importer.traces, tenant, report)
            report.runs_graded = sum(map(self.add, batched(spans, BLOCK_SPANS, strict=False)))
        report.runs_expired = importer.expire()
        return report

    def watch(
        self,
        *paths: StrPath,
        tenant: str | None = None,
        ttl_ns: int | None = None,
        stop: Event | None = None,
        each_time: Callable[[Imported], object] | None = None,
        progress: Progress | None = None,
    ) -> Imported:
        """As `import_files`, again whenever the files change, until `stop` is set. The paths need not exist yet.

        `each_time` gets the account of the first import, and of each later one that has news. Their sum is returned.
        """
        importer = Importer(self.store, self.prices, tenant, ttl_ns, stop)
        watcher = Watcher(importer, list(map(os.fsdecode, paths)) or own_log_folders())
        with self._indexing():
            return watcher.follow(each_time, progress)

    def _indexing(self) -> AbstractContextManager[None]:
        # Without retention, which in mid-import would take the beginning of a run whose end is yet to be read.
        self._has_added = True
        return nullcontext() if self._keeper else Keeper(self.store, None).running()

    def backup(self, destination: StrPath) -> backup.BackedUp:
        """Copy the store to a new or empty folder, which is then a store itself. Others may go on using this one."""
        from footfall.testing.baselines.database import Baselines

        result = backup.backup(self.store, Path(destination).expanduser().absolute())
        Baselines(self.store.address.path).back_up(result.path)
        return result

    def verify(self) -> verify.Verified:
        """Read every file of the store, and name those that are damaged."""
        return verify.verify(self.store)

    def would_erase(
        self, *, run: str | None = None, trace: str | None = None, span: str | None = None, tenant: str | None = None
    ) -> Erased:
        """What `erase` would take if it were called now."""
        subject = Subject.of(tenant, run, trace, span)
        with self.store.snapshot() as parts:
            return erasure.plan(subject, parts, Splits([], []), time_ns()).erased

    def erase(
        self, *, run: str | None = None, trace: str | None = None, span: str | None = None, tenant: str | None = None
    ) -> Erased:
        """Erase a run, a trace, or one span of a trace; or, with `tenant` alone, all of that tenant.

        Returns when the bytes have left the store. What was erased cannot be added again.
        """
        return self.store.erase(Subject.of(tenant, run, trace, span))

    @contextmanager
    def serving(self, *, ttl_ns: int | None = None) -> Iterator[None]:
        """Index and compact in the background, and drop the runs that ended more than `ttl_ns` ago."""
        self.store.patience_seconds = _SERVER_PATIENCE_SECONDS
        self.store.workers.start()
        if self.status().spans > _LARGE_STORE_SPANS:  # a query with a capture will want the compiled kernel
            loading = Timer(_KERNEL_DELAY_SECONDS, import_module, ["footfall.tql.matching.pairing"])
            loading.daemon = True
            loading.start()
        self._keeper = Keeper(self.store, ttl_ns)
        try:
            with self._keeper.running():
                yield
        finally:
            self._keeper, self._has_added = None, False

    def status(self) -> Status:
        state, fault = self.store.state(), self._keeper.fault if self._keeper else None
        return Status(
            ready=not (fault or holdup(state)),
            fault=fault,
            journal_spans=sum(head.spans for head in state.journal),
            journal_bytes=sum(head.size for head in state.journal),
            segments=len(state.entries),
            spans=sum(entry.live_spans for entry in state.entries),
            bytes=sum(entry.file_bytes for entry in state.entries),
            unreadable_spans=sum(entry.underived for entry in state.entries),
        )

    def _settle(self) -> None:
        self.store.flush()
        self.store.compact()
        self.store.catalog.shrink()

    def close(self) -> None:
        """Index what this handle added, so that the next reader need not."""
        if self._has_added:
            self._has_added = False
            with suppress(StoreError):  # it is safe in the journal either way
                self._settle()
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def data_folder(data_dir: StrPath | None = None) -> Path:
    named = data_dir or os.environ.get("FOOTFALL_DATA_DIR") or platformdirs.user_data_dir("footfall", appauthor=False)
    return Path(named).expanduser().absolute()


def address_of(data_dir: StrPath | None = None) -> Address:
    address = Address.from_environment(data_folder(data_dir))
    if data_dir and address.catalog_url and Address(address.path).has_store():
        raise UsageError(f"{address.path} holds a store, and {CATALOG_URL} names another: give only one of them")
    return address


def move(data_dir: StrPath | None = None, *, to: Literal["cluster", "embedded"]) -> moving.Moved:
    """Copy the store in a data folder to the one that the environment names, or the other way round.

    The destination must be empty, and nothing may write to the source meanwhile. The source is left as it is.
    """
    folder = data_folder(data_dir)
    places = Address(folder), Address.from_environment(folder).without_ray()
    if places[1].uses_path:
        raise UsageError(f"set both {CATALOG_URL} and {SEGMENTS_URL} to name the cluster's store")
    check_choice("to", to, ("cluster", "embedded"))
    source, destination = places if to == "cluster" else places[::-1]
    if not source.has_store():
        raise UsageError(f"there is no store in {source}")
    with closing(Store(source)) as old, closing(Store(destination)) as new:
        return moving.move(old, new)


def open(data_dir: StrPath | None = None, *, config: StrPath | None = None, pricing: StrPath | None = None) -> Stored:
    """Open the store in a folder, or start one there. The default is $FOOTFALL_DATA_DIR, else the user's data folder.

    >>> with open() as history:
    ...     history.findings(since="7d")

    $FOOTFALL_CATALOG_URL, $FOOTFALL_SEGMENTS_URL and $FOOTFALL_RAY_ADDRESS put it on a cluster instead.
    If the settings have a `[tools]` table, the store adopts it, for the runs that it already holds too.
    """
    settings, prices = Config.read(config), Prices.read(pricing)
    store = Store(address_of(data_dir))
    if settings.tools is not DEFAULT and settings.tools != store.state().rules:
        store.catalog.set_rules(settings.tools)
    return Stored(store, settings, prices)
