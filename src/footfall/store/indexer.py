"""One turn in the indexer's role: all that changes the list of packs.

Each step writes and syncs new files, and then commits them in place of what they came from. A crash in between
leaves files that the catalog does not name, and `sweep` deletes those.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from itertools import chain
from time import time_ns
from typing import TYPE_CHECKING, Any

import msgspec
import numpy as np

from footfall.errors import StoreError
from footfall.model.bits import Rows
from footfall.store import compaction, erasure, jobs
from footfall.store.catalog import Change, Entry, Head, State
from footfall.store.layout import RUNS, derivation_of
from footfall.store.packs import Pack
from footfall.store.tombstones import Tombstones
from footfall.store.writing import Writer

if TYPE_CHECKING:
    from footfall.store.store import Store

LEAST_TASK = 4_000  # while spans keep coming, fewer are not worth a pack
_WORTH_WORKERS = 50_000
_PACKS_IN_A_ROUND = 64


def stale(state: State) -> list[Entry]:
    current = derivation_of(state.rules)
    return [entry for entry in state.entries if entry.derivation != current]


def elsewhere(place: object) -> StoreError:
    return StoreError(f"a worker does not see {place} as this process does: all need the same PostgreSQL and S3")


def _task(heads: Sequence[Head], workers: int) -> Sequence[Head]:
    """The batches of the next pack. Tasks shrink with the backlog, so that all workers finish together."""
    wanted = min(max(sum(head.spans for head in heads) // (workers + 1), LEAST_TASK), jobs.TASK_SPANS)
    spans = size = 0
    for count, head in enumerate(heads, 1):
        spans, size = spans + head.spans, size + head.size
        if spans >= wanted or size >= jobs.TASK_BYTES:
            return heads[:count]
    return heads


class Indexer:
    def __init__(self, store: Store) -> None:
        self._store, self._catalog, self._workers = store, store.catalog, store.workers
        self.epoch = store.catalog.new_epoch()
        self.futures: list[Future[list[Entry]]] = []
        self._state = store.catalog.state()
        self._position = max((entry.position for entry in self._state.entries), default=0)

    def _submit(self, job: Callable[..., list[Entry]], position: int | None, *arguments: Any) -> Future[list[Entry]]:
        """Without a position, the pack comes after all others."""
        if position is None:
            position = self._position = self._position + 1
        writer = Writer(self._store.folder, self.epoch, self._state.rules)
        self.futures.append(self._workers.submit(job, writer, position, *arguments))
        return self.futures[-1]

    def _commit(self, change: Change) -> None:
        if self._workers.is_remote:  # to which the same path, or the same bucket's name, may mean another place
            known = {entry.name for entry in self._state.entries}
            for name in {entry.name for entry in change.put} - known:
                try:
                    self._store.folder.read(name + RUNS, 0, 1)
                except StoreError as error:
                    if isinstance(error.__cause__, FileNotFoundError):
                        raise elsewhere(self._store.folder.place()) from error
                    raise
        self._catalog.commit(self.epoch, change)
        self._state = self._catalog.state()
        self._store.progressed()

    def index(self, through: int | None = None) -> None:
        """Turn the journal into packs: up to a batch, or else for as long as spans keep coming, within reason."""
        running: deque[tuple[Sequence[Head], Future[list[Entry]]]] = deque()
        state, submitted, started = self._catalog.state(), 0, 0
        due = state.last_batch if through is None else through
        if sum(head.spans for head in state.journal) > _WORTH_WORKERS:
            self._workers.start()
        while True:
            busy = [future for _, future in running if not future.done()]
            # Commits keep the journal's order, so that a later revision lands in a later pack.
            while running and running[0][1].done():
                heads, future = running.popleft()
                self._commit(Change(put=future.result(), indexed=heads))
            if len(busy) <= self._workers.count and not self._store.stopping:
                state = self._catalog.state()
                waiting = [head for head in state.journal if head.id > submitted]
                is_wanted = bool(waiting) and waiting[0].id <= max(due, self._store.awaited)
                is_plenty = through is None and not state.erasures and sum(head.spans for head in waiting) >= LEAST_TASK
                if (is_wanted or is_plenty) and (through is not None or started < _PACKS_IN_A_ROUND):
                    heads = _task(waiting, self._workers.count)
                    future = self._submit(jobs.index, None, self._store.address, heads, self._state.tombstones)
                    running.append((heads, future))
                    submitted, started = heads[-1].id, started + 1
                    continue
            if not running:
                return
            wait(busy, 0.02, FIRST_COMPLETED)

    def rederive(self) -> None:
        """Rebuild a few of the packs that were derived under other rules, or by an earlier version."""
        entries = stale(self._state)
        if sum(entry.spans for entry in entries) > _WORTH_WORKERS:
            self._workers.start()
        entries = entries[: 2 * self._workers.count]
        for entry, future in [(entry, self._submit(jobs.rederive, entry.position, entry)) for entry in entries]:
            self._commit(Change(put=future.result(), drop=[entry]))

    def _cut(self, holders: Sequence[tuple[Pack, Rows]], covered_by: Tombstones | None) -> Change:
        by_name = {entry.name: entry for entry in self._state.entries}
        pairs = [(by_name[pack.entry.name], runs) for pack, runs in holders]
        futures = [self._submit(jobs.cut, entry.position, entry, runs, covered_by) for entry, runs in pairs]
        return Change(put=[entry for future in futures for entry in future.result()], drop=[pair[0] for pair in pairs])

    def cut(self, holders: Sequence[tuple[Pack, Rows]], covered_by: Tombstones | None) -> None:
        """Remove some runs; or, given tombstones, what those cover of them."""
        self._commit(self._cut(holders, covered_by))

    def erase(self) -> None:
        """Carry out the erasures that were asked for. What was acknowledged before them is indexed first."""
        state = self._catalog.state()
        self.index(state.last_batch)
        for number, subject in state.erasures:
            if stale(self._state) or self._store.stopping:
                return
            parts, splits = self._store.snapshots.parts(self._state, []), self._store.snapshots.splits(self._state)
            plan = erasure.plan(msgspec.json.decode(subject, type=erasure.Subject), parts, splits, time_ns())
            change = self._cut(plan.runs, plan.covered_by)
            change.tombstones, change.erased = plan.tombstones, (plan.erased.spans, plan.erased.runs, number)
            self._commit(change)

    def expire(self, cutoff_ns: int) -> None:
        self.index(self._catalog.state().last_batch)  # the journal may hold a run's latest activity
        if stale(self._state) or self._store.stopping:
            return
        if holders := list(erasure.expired(self._store.snapshots.splits(self._state), cutoff_ns)):
            self._catalog.note_expiry(cutoff_ns)
            self.cut(holders, None)

    def merge(self, fan_in: int) -> bool:
        """Do a few merges. False if none pays."""
        left = list(self._state.entries)
        started: list[tuple[Sequence[Entry], Future[list[Entry]]]] = []
        while len(started) < self._workers.count and (entries := compaction.to_merge(left, fan_in)):
            started.append((entries, self._submit(jobs.merge, entries[-1].position, entries)))
            left = left[left.index(entries[-1]) + 1 :]
        for entries, future in started:
            self._commit(Change(put=future.result(), drop=entries))
        return bool(started)

    def join(self, now_ns: int) -> bool:
        """Move some runs that are in pieces to new packs. False if none is due."""
        splits = self._store.snapshots.splits(self._state)
        if not (shares := compaction.to_join(splits, now_ns, self._workers.count)):
            return False
        by_name = {entry.name: entry for entry in self._state.entries}
        futures = [
            self._submit(jobs.join, None, [(by_name[pack.entry.name], runs) for pack, runs in splits.in_packs(share)])
            for share in shares
        ]
        left = []
        for pack, runs in splits.in_packs(chain(*shares)):
            old, spans = by_name[pack.entry.name], int(np.diff(pack.offsets)[runs].sum())
            moved = (*old.moved, *runs.tolist())
            left.append(msgspec.structs.replace(old, moved=moved, moved_spans=old.moved_spans + spans))
        joined = [entry for future in futures for entry in future.result()]
        self._commit(Change(put=[*joined, *(e for e in left if e.live_spans)], drop=left))
        return True
