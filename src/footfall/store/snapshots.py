"""From the state of the catalog to the segments that a query reads."""

from __future__ import annotations

from collections.abc import Sequence
from copy import copy
from threading import RLock
from time import time_ns

from footfall.model.assembly import assemble
from footfall.model.facts import Facts
from footfall.model.segment import Part, Segment
from footfall.store import compaction, journal
from footfall.store.bundles import Bundle, rebundled
from footfall.store.catalog import Catalog, Head, State
from footfall.store.folder import Folder
from footfall.store.splits import Splits
from footfall.store.tombstones import surviving
from footfall.store.workers import Workers

_MOST_IN_PIECES = 100_000  # spans, which a reader holds as objects of about 2 KB each


class Snapshots:
    """Keeps what one process has loaded, from one version of the store to the next."""

    def __init__(self, catalog: Catalog, folder: Folder, workers: Workers) -> None:
        self._catalog, self._folder, self._workers = catalog, folder, workers
        self._lock = RLock()
        self._bundles: list[Bundle] = []
        self._version = -1
        self._splits: Splits | None = None
        self._batches: dict[Head, list[Facts]] = {}
        self._latest: tuple[tuple[int, Sequence[Head]], list[Part]] = (-1, ()), []

    def splits(self, state: State) -> Splits:
        """Every pack of the state must have today's derivation."""
        with self._lock:
            if self._splits is None or state.version != self._version:
                bundles = rebundled(self._bundles, self._folder, state.entries, state.rules, self._workers)
                self._splits = Splits(bundles, state.entries)
                self._bundles, self._version, self._batches = bundles, state.version, {}
            return self._splits.copy()

    def is_scattered(self, state: State, most: int | None) -> bool:
        """Whether so many spans are in pieces, as after a large resend, that the indexer had better join some first."""
        with self._lock:
            if self._latest[0][0] == state.version:  # they are in memory already
                return False
        splits = self.splits(state)
        return splits.size() > (most or _MOST_IN_PIECES) and bool(compaction.to_join(splits, time_ns()))

    def parts(self, state: State, tail: Sequence[Head]) -> list[Part]:
        """The packs, and these batches of the journal. Runs that are in pieces make up the last part."""
        key = state.version, tail
        with self._lock:
            if self._latest[0] != key:
                self._latest = key, self._parts(state, tail)
            return self._latest[1]

    def _parts(self, state: State, tail: Sequence[Head]) -> list[Part]:
        splits = self.splits(state)
        for head in tail:
            if head not in self._batches:
                self._batches[head] = journal.facts_of(self._catalog, [head], state.rules)
        # Assembly writes to its spans, which an earlier snapshot may still be using.
        fresh = surviving([copy(span) for head in tail for span in self._batches[head]], state.tombstones)
        if fresh:
            splits.take(Segment.of(assemble(fresh), state.rules).directory.keys)
        while True:
            joined = Segment.of(assemble(splits.spans() + fresh), state.rules)
            # Joining can give a run another id, under which there may be yet more pieces.
            if not joined.runs.size or not splits.take(joined.directory.keys):
                break
        stored = zip(splits.bundles, splits.live, splits.taken, strict=True)
        parts = [Part(bundle, live & ~taken) for bundle, live, taken in stored]
        return [*parts, Part.whole(joined)] if joined.runs.size else parts
