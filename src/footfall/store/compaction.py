"""When packs are merged, and when the pieces of a run are joined. Both cost a span only a few rewrites in its life."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from footfall.store.catalog import Entry
from footfall.store.splits import Piece, Splits

PACK_SPANS, PACK_BYTES = 256_000, 256 << 20  # an erasure rewrites a whole pack
FAN_IN = 8
_JOIN_SPANS = 64_000
_QUIET_NS_PER_SPAN = 10**6  # joining takes a fiftieth of this, however often a long run pauses


def _share(entry: Entry) -> float:
    """How much of a full pack it would take up."""
    return (1 - entry.moved_spans / entry.spans) * max(entry.spans / PACK_SPANS, entry.size / PACK_BYTES)


def to_merge(entries: Sequence[Entry], fan_in: int) -> Sequence[Entry]:
    """Neighbours of about one size, or one pack that is mostly dead weight; nothing if no merge pays.

    Only neighbours may merge: otherwise a revision could get ahead of a newer one in between.
    """
    shares = list(map(_share, entries))
    for first, entry in enumerate(entries):
        if entry.moved_spans * 2 > entry.spans:
            return [entry]
        total = largest = 0.0
        best = first
        for end, share in enumerate(shares[first : first + 8 * FAN_IN], first + 1):
            total, largest = total + share, max(largest, share)
            if total > 1:
                break
            is_full = end < len(shares) and total + shares[end] > 1
            # The parts of a rebuilt pack share its position, so none may stay behind while older spans move up to it.
            is_tied = end < len(shares) and entry.position < entries[end - 1].position == entries[end].position
            if largest * 2 <= total and (end - first >= fan_in or is_full) and not is_tied:
                best = end
        if best > first:
            return entries[first:best]
    return ()


def to_join(splits: Splits, now_ns: int, jobs: int = 1) -> list[list[Piece]]:
    """For each job, the pieces of runs that have grown by a third since they were last joined, or have gone quiet."""
    chosen: list[list[Piece]] = []
    room = 0.0
    for group in splits.groups():
        sizes = np.array([splits.bundles[number].span_counts[run] for number, run in group])
        received = max(splits.bundles[number].runs.integers("received")[run] for number, run in group)
        total = int(sizes.sum())
        if sizes.max() * 4 <= total * 3 or abs(now_ns - received) > total * _QUIET_NS_PER_SPAN:
            if room <= 0:
                chosen.append([])
                room = _JOIN_SPANS / jobs
            chosen[-1] += group
            if (room := room - total) <= 0 and len(chosen) == jobs:
                break
    return chosen
