"""Taking out of the store the spans that a grown file now gives under other ids. See `drafts`.

A span goes only if that file gave it, no other file did, and all that it says is in a run that the store now holds.
Unlike an erasure, this leaves no tombstone.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import msgspec
import numpy as np

from footfall.formats.native import encode_batch
from footfall.formats.outcomes import Gradable, grade_span
from footfall.model import payload
from footfall.model.bits import Rows
from footfall.model.facts import key_of
from footfall.model.segment import Part
from footfall.model.span import GRADE, Span
from footfall.store import journal
from footfall.store.catalog import Catalog
from footfall.store.drafts import Heirs, Outgrown, pieces_of, unpacked
from footfall.store.erasure import Subject
from footfall.store.indexer import Indexer, stale
from footfall.store.ledger import Ledger
from footfall.store.packs import Pack
from footfall.store.store import Store
from footfall.store.tombstones import tombstone

_Files = Mapping[int, tuple[Ledger, Outgrown]]  # by its key, the new ledger of each and what it has outgrown


class _Superseded(NamedTuple):
    trace_id: str
    spans: dict[tuple[int, int], Span]  # by the key of its tombstone and the digest of its JSON
    heir: str
    grade: Span | None


def withdraw(store: Store, files: _Files, tenant: str) -> None:
    """The new spans of the files must be in the store."""
    going: list[Span] = []
    grades = []
    with store.snapshot() as parts:
        found = list(_superseded(parts, files, tenant))
        _spare_shared(store.catalog, files, found, tenant)
        for trace_id, spans, heir, grade in found:
            if spans and (run := _run_with(parts, heir, tenant)):
                going += spans.values()
                if grade and heir != trace_id:
                    going.append(grade)
                    if not any(each.grade for part in parts for each in part.spans_named("trace", heir, tenant)):
                        grades.append(grade_span(run, grade.attributes[GRADE]))
    if grades:
        body = encode_batch(grades)
        store.flush()
        store.append(journal.compressed(body), len(grades), len(body), None)
    if going:
        _remove(store, going, tenant)
    _pass_on_erasures(store, files, tenant)


def _pass_on_erasures(store: Store, files: _Files, tenant: str) -> None:
    """A run that was erased while its file was being read has left an heir that does not know of it."""
    tombstones = store.state().tombstones
    for ledger, outgrown in files.values():
        for heir in {heir for key, heir in outgrown.unerased.items() if key in tombstones}:
            own = set(unpacked(b"".join(draft.spans for draft in ledger.drafts or ())))
            with store.snapshot() as parts:
                held = [span.span_id for part in parts for span in part.spans_named("trace", heir, tenant)]
            going = [each for each in held if tombstone("span", tenant, heir, each) in own]
            # A sub-agent's heir shares its trace with the logs of others.
            for span_id in [None] if going == held else going:
                store.erase(Subject(tenant, trace=heir, span=span_id))


def _superseded(parts: Sequence[Part], files: _Files, tenant: str) -> Iterator[_Superseded]:
    outgrown = [each for _, each in files.values()]
    givers = {name: each.heirs for each in outgrown for name in each.spans}
    marks = [mark for each in outgrown for mark in each.marks or ()]
    sources = [source for each in outgrown if each.marks is None for source in each.sources]
    given: dict[tuple[str, Heirs], dict[tuple[int, int], Span]] = defaultdict(dict)  # files may share a trace
    grades = {}
    for part in parts:
        runs = part.segment.runs
        likely = runs.series("source").is_in(sources).fill_null(False)
        if marks:
            likely |= runs.series("traces").str.contains_any(marks)
        for facts in part.segment.spans_of(np.flatnonzero(part.of_tenant(tenant) & likely.to_numpy())):
            span = msgspec.structs.replace(payload.restore(facts), tenant="")  # as its reader gave it
            names = tombstone("span", tenant, span.trace_id, span.span_id), key_of(encode_batch((span,))[1:-1])
            if facts.grade:
                grades[span.trace_id] = span
            elif giver := next(filter(None, map(givers.get, names)), None):
                given[span.trace_id, giver][names] = span
    for (trace_id, heirs), spans in given.items():
        if heir := heirs.of(tombstone("trace", tenant, trace_id), pieces_of(spans.values())):
            yield _Superseded(trace_id, spans, heir, grades.get(trace_id))


def _spare_shared(catalog: Catalog, files: _Files, found: Sequence[_Superseded], tenant: str) -> None:
    """A rerun in another file may have ended, or be waiting, just where this one was."""
    holders = {name: (each.spans, names) for each in found for names in each.spans for name in names}
    traces = {tombstone("trace", tenant, each.trace_id) for each in found}
    for key in catalog.source_stamps() if found else ():
        ledger = files[key][0] if key in files else Ledger.of(catalog.source_digests(key))
        given = [ledger.spans] if ledger.drafts is None else [old.spans for old in ledger.drafts if old.key in traces]
        for spans, names in map(holders.__getitem__, holders.keys() & unpacked(b"".join(given))):
            spans.pop(names, None)


def _run_with(parts: Sequence[Part], trace_id: str, tenant: str) -> Gradable | None:
    runs = (run for part in parts for run in part.segment.runs.records(part.runs_named("trace", trace_id, tenant)))
    return next((Gradable.of(run, trace_id) for run in runs if trace_id in run.traces), None)


def _remove(store: Store, spans: Sequence[Span], tenant: str) -> None:
    traces, is_done = {span.trace_id for span in spans}, False
    keys = [tombstone("spans", tenant, trace_id) for trace_id in traces]
    keys += [tombstone("span", tenant, span.trace_id, span.span_id) for span in spans]

    def cut(indexer: Indexer) -> None:
        nonlocal is_done
        if stale(state := store.state()):
            return
        holders: list[tuple[Pack, Rows]] = []
        for bundle in store.snapshots.splits(state).bundles:
            held = np.unique(np.concatenate([bundle.directory.named("trace", each, tenant) for each in traces]))
            holders += bundle.in_packs(held)
        indexer.cut(holders, dict.fromkeys(keys, 2**63 - 1))
        is_done = True

    while not is_done:
        store.flush()
        store.as_indexer(cut)
