"""The work that makes packs. A job only writes new files, so any process can do it, and repeating it is harmless."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import closing

import numpy as np

from footfall.formats.native import decode_batch
from footfall.model import payload
from footfall.model.assembly import assemble
from footfall.model.bits import Rows
from footfall.model.derivation import derive_all
from footfall.model.facts import Facts
from footfall.model.offsets import even_parts
from footfall.model.span import Span, UnusualSpan
from footfall.store import journal
from footfall.store.address import Address
from footfall.store.bundles import Bundle
from footfall.store.catalog import Catalog, Entry, Head
from footfall.store.packs import Pack, live_runs
from footfall.store.splits import Splits
from footfall.store.tombstones import Tombstones, surviving
from footfall.store.writing import Content, Writer

TASK_SPANS, TASK_BYTES = 20_000, 24 << 20  # what one job holds in memory as Python objects


def index(writer: Writer, position: int, home: Address, heads: Sequence[Head], tombstones: Tombstones) -> list[Entry]:
    with closing(Catalog(home)) as catalog:
        spans = surviving(journal.facts_of(catalog, heads, writer.rules), tombstones)
    return writer.write([Content.of(assemble(spans))], position)


def merge(writer: Writer, position: int, entries: Sequence[Entry]) -> list[Entry]:
    """One pack for several that are neighbours. Runs that are in pieces among them are joined."""
    bundle = Bundle([Pack(writer.folder, entry) for entry in entries], writer.rules)
    splits = Splits([bundle], entries)
    whole = bundle.with_packs(splits.live[0] & ~splits.taken[0])
    copies = [pack.copy(runs) for pack, runs in whole if runs.any()]
    return writer.write([*copies, Content.of(assemble(splits.spans()))], position)


def join(writer: Writer, position: int, pieces: Sequence[tuple[Entry, Rows]]) -> list[Entry]:
    spans = [span for entry, runs in pieces for span in Pack(writer.folder, entry).spans_of(runs)]
    return writer.write([Content.of(assemble(spans))], position)


def cut(writer: Writer, position: int, entry: Entry, runs: Rows, tombstones: Tombstones | None) -> list[Entry]:
    """A pack without some runs; or, given tombstones, without what they cover of those runs."""
    pack, untouched = Pack(writer.folder, entry), live_runs(entry)
    spans = [] if tombstones is None else surviving(pack.spans_of(runs[untouched[runs]]), tombstones)
    untouched[runs] = False
    return writer.write([pack.copy(untouched), Content.of(assemble(spans))], position)


def rederive(writer: Writer, position: int, entry: Entry) -> list[Entry]:
    """A pack made anew from its spans alone."""

    def as_sent(stored: Facts) -> Span:
        span = payload.restore(stored.whole())
        if isinstance(span, UnusualSpan) and span.sent:  # only the text as sent still has a NaN
            (span,) = decode_batch(b"[%b]" % span.sent)
            span.tenant = stored.tenant
        return span

    def again(stored: Sequence[Facts]) -> list[Facts]:
        derived = derive_all(map(as_sent, stored), writer.rules)
        for facts, old in zip(derived, stored, strict=True):
            facts.received = old.received
        return derived

    pack, runs = Pack(writer.folder, entry), np.flatnonzero(live_runs(entry))
    parts = even_parts(np.diff(pack.offsets)[runs], min(TASK_SPANS, TASK_BYTES * entry.spans / entry.size))
    contents = (Content.of(assemble(again(pack.spans_of(runs[part])))) for part in parts)
    return [new for content in contents for new in writer.write([content], position)]
