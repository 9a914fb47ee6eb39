"""One process's handle on a store. Any number of processes and threads may use the same one."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, wait
from contextlib import contextmanager, suppress
from math import inf
from threading import Condition, Lock
from time import monotonic, sleep, time_ns

import msgspec

from footfall.errors import BusyError, StoreError
from footfall.model.segment import Part
from footfall.store import compaction, layout
from footfall.store.address import Address
from footfall.store.catalog import Catalog, Head, Overtaken, State
from footfall.store.erasure import Erased, Subject
from footfall.store.folder import LocalFolder
from footfall.store.indexer import Indexer, elsewhere, stale
from footfall.store.leases import Leases
from footfall.store.pairing import check_pair
from footfall.store.snapshots import Snapshots
from footfall.store.sweeping import Sweeper
from footfall.store.workers import workers_at

BACKLOG_SPANS, BACKLOG_BYTES = 500_000, 512 << 20  # of the journal, above which nothing more is taken
_TAIL_SPANS, _TAIL_BYTES = 2_000, 8 << 20  # of the journal, which a reader derives rather than wait for the indexer
_JOINING_SECONDS = 60  # that a reader gives to having scattered runs joined, before it takes them as they are


def _is_short(tail: Sequence[Head]) -> bool:
    return sum(head.spans for head in tail) <= _TAIL_SPANS and sum(head.size for head in tail) <= _TAIL_BYTES


def holdup(state: State) -> str | None:
    """What has to be finished before any query is answered."""
    if entries := stale(state):
        return f"{len(entries):,} of {len(state.entries):,} packs are yet to be rebuilt"
    return "an erasure is yet to be finished" if state.erasures else None


class Store:
    def __init__(self, address: Address) -> None:
        address.prepare()
        self.address, self.folder, self.workers = address, address.folder(), workers_at(address)
        self.catalog, self.leases = Catalog(address), Leases(address)
        check_pair(address, self.catalog, self.folder)
        self.snapshots = Snapshots(self.catalog, self.folder, self.workers)
        self.sweeper = Sweeper(self.catalog, self.folder, self.leases)
        self.patience_seconds = inf  # how long a reader waits for the indexer
        self.awaited = 0  # the latest batch that a reader of this process waits for
        self.stopping = False
        self.is_damaged = False  # by `verify`: a file that the catalog does not name may then be worth keeping
        self._indexing, self._progress = Lock(), Condition()
        self._version = self.state().version
        if address.uses_path:
            LocalFolder(address.path).sync()

    def state(self) -> State:
        state = self.catalog.state()
        if any(entry.derivation[0] > layout.DERIVATION for entry in state.entries):
            raise StoreError(f"{self.address} was indexed by a newer footfall: upgrade this one")
        self._version = state.version
        return state

    def append(self, body: bytes, spans: int, size: int, tenant: str | None) -> int:
        """Commit a checked and compressed batch, and return its spans' `received`. `size` is what it took before."""
        waiting_spans, waiting_size = self.catalog.backlog()
        if waiting_spans >= BACKLOG_SPANS or waiting_size >= BACKLOG_BYTES:
            raise BusyError(f"indexing is {waiting_spans:,} spans behind; nothing of this batch was stored")
        return self.catalog.append(body, spans, size, tenant)

    def progressed(self) -> None:
        with self._progress:
            self._progress.notify_all()

    def as_indexer(self, work: Callable[[Indexer], object]) -> bool:
        """Do some work in the indexer's role. If another has the role, give it a moment and return False."""
        if self._indexing.acquire(blocking=False):
            try:
                with suppress(Overtaken), self.leases.role() as taken:
                    if taken:
                        self._turn(work)
                        return True
            finally:
                self._indexing.release()
                self.progressed()
        with self._progress:
            self._progress.wait(0.02)
        return False

    def _turn(self, work: Callable[[Indexer], object]) -> None:
        indexer = Indexer(self)
        try:
            work(indexer)
        except BrokenExecutor as error:
            self.workers.stop()
            raise StoreError("a worker process ended while it was indexing, perhaps for want of memory") from error
        except Exception as error:
            wait(indexer.futures)  # or they would write after the sweep, and perhaps after an erasure
            if self.catalog.epoch() != indexer.epoch:  # its successor may have deleted the files that it was reading
                raise Overtaken from error
            if isinstance(error, Overtaken):  # yet nobody has, so a job looked for its batch in another catalog
                raise elsewhere(self.catalog.database) from error
            raise
        finally:
            self.sweeper.sweep(indexer.epoch)

    def catch_up(self, state: State, through: int | None) -> bool:
        """Take one step towards a state that can be read, with the journal indexed up to a batch."""
        if stale(state):
            return self.as_indexer(Indexer.rederive)
        return self.as_indexer(Indexer.erase if state.erasures else lambda indexer: indexer.index(through))

    @contextmanager
    def snapshot(self, most_in_pieces: int | None = None) -> Iterator[list[Part]]:
        """Every span that was acknowledged before the call. The files stay until the block ends.

        A caller that will compact the store anyway can have that done first, rather than join the pieces in memory.
        """
        through, can_index, give_up = None, True, monotonic() + self.patience_seconds
        joins_until = monotonic() + min(self.patience_seconds / 2, _JOINING_SECONDS)
        while True:
            with self.leases.reading(self._version):
                state = self.state()
                if through is None:
                    through = state.last_batch
                tail = [head for head in state.journal if head.id <= through]
                is_readable, parts = not holdup(state), None
                is_indexed = is_readable and (_is_short(tail) or not can_index)
                may_join = is_indexed and can_index and monotonic() < joins_until
                joins = may_join and self.snapshots.is_scattered(state, most_in_pieces)
                if is_indexed and not joins:
                    with suppress(Overtaken):
                        parts = self.snapshots.parts(state, tail)
                if parts is not None:
                    yield parts
                    return
            if monotonic() > give_up:
                raise BusyError("the store is still being indexed")
            self.awaited = max(self.awaited, through)
            try:
                if joins:
                    self.as_indexer(lambda indexer: stale(self.state()) or indexer.join(time_ns()))
                else:
                    self.catch_up(state, through)
            except StoreError:
                if not (is_readable and can_index):
                    raise
                can_index = False  # the disk may be full; the journal can still be read

    def flush(self) -> None:
        """Index all that has been acknowledged."""
        state = self.state()
        through = state.last_batch
        while holdup(state) or (state.journal and state.journal[0].id <= through):
            self.catch_up(state, through)
            state = self.state()

    def compact(self, *, thoroughly: bool = False) -> bool:
        """Merge and join as long as it pays. Thoroughly: join every run. False if another has the role."""

        def work(indexer: Indexer) -> None:
            fan_in, now_ns = (2, 2**63 - 1) if thoroughly else (compaction.FAN_IN, time_ns())
            while not self.is_needed() and (indexer.merge(fan_in) or indexer.join(now_ns)):
                self.sweeper.sweep(indexer.epoch)

        return self.as_indexer(work)

    def is_needed(self) -> bool:
        """Whether someone is waiting for the indexer, or for it to stop."""
        state = self.state()
        is_awaited = bool(state.journal) and state.journal[0].id <= self.awaited
        return bool(self.stopping or holdup(state) or is_awaited)

    def erase(self, subject: Subject) -> Erased:
        """The request is committed first, so whoever has the role carries it out, even after a crash."""
        number = self.catalog.request_erasure(msgspec.json.encode(subject))
        while (counts := self.catalog.erased(number)) is None:
            self.catch_up(self.state(), None)
        # Files that another indexer is still writing look unused too, until it commits them.
        left = self.sweeper.unused(self.catalog.state())
        while left := left & self.sweeper.unused(self.catalog.state()):
            self.as_indexer(lambda indexer: None)
            sleep(0.02)
        self.leases.await_copies()
        while not self.catalog.shrink():
            sleep(0.02)
        return Erased(*counts)

    def _clear_up(self) -> None:
        """Delete what a crash left, or a reader held back. Without a server, nobody else may come to do it."""
        if not self.is_damaged and self.sweeper.unused(self.state()):
            self.as_indexer(lambda indexer: None)
        if self.catalog.unscrubbed():
            self.catalog.shrink()

    def close(self) -> None:
        self.workers.stop()
        with suppress(StoreError):
            self._clear_up()
        self.folder.close()
        self.catalog.close()
        self.leases.close()
