"""What an erasure or the retention period takes from which packs."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import msgspec
import numpy as np
import polars as pl

from footfall.errors import UsageError
from footfall.model.bits import Flags, Rows
from footfall.model.codec import decode
from footfall.model.copies import dropped_by
from footfall.model.directory import Keys, Kind, is_run_key
from footfall.model.facts import Facts
from footfall.model.identity import TRACE_PREFIX
from footfall.model.offsets import offsets_of, rows_in
from footfall.model.segment import Part, Segment
from footfall.model.span import TRACE_SOURCE
from footfall.model.table import schema_of
from footfall.store import layout
from footfall.store.limits import check_tenant
from footfall.store.packs import Pack
from footfall.store.scanning import by_pack
from footfall.store.splits import Splits
from footfall.store.tombstones import Tombstones, tombstone

# Every process keeps all tombstones in memory. A tenant with more traces than this gets one for all its timed spans.
_MOST_LISTED = 20_000
_IDS = ["tenant", "trace_id", "span_id"]


class Subject(msgspec.Struct):
    """Without an id: everything of the tenant."""

    tenant: str
    run: str | None = None
    trace: str | None = None
    span: str | None = None

    @classmethod
    def of(cls, tenant: str | None, run: str | None, trace: str | None, span: str | None) -> Subject:
        check_tenant(tenant)
        given = (run is not None, trace is not None, span is not None)
        is_tenant = not any(given) and tenant is not None
        if not is_tenant and given not in ((True, False, False), (False, True, False), (False, True, True)):
            raise UsageError("name what to erase: a run, a trace, a trace and one of its spans, or a tenant alone")
        if "" in (run, trace, span):
            raise UsageError("an id to erase must not be empty")
        return cls(tenant or "", *decode(json.dumps([run, trace, span])))  # each id as ingest would read it


class Erased(msgspec.Struct):
    spans: int
    runs: int  # that lost some or all of their spans


class Plan(NamedTuple):
    erased: Erased
    tombstones: Tombstones
    runs: list[tuple[Pack, Rows]]  # also those that have moved on, whose bytes are still there
    covered_by: Tombstones | None  # what goes of those runs; None for all


def _ids(parts: Iterable[tuple[Segment, Rows]], tenant: str) -> pl.DataFrame:
    """The spans of some runs, without reading their payloads."""
    frames = [pl.DataFrame(schema=schema_of(Facts)).select(*_IDS, "start")]
    for segment, chosen in by_pack(Part(each, np.isin(np.arange(each.runs.size), runs)) for each, runs in parts):
        for table, offsets in segment.tables:
            if (only := np.repeat(chosen, np.diff(offsets))).any():
                frames.append(table.select(*map(pl.col, (*_IDS, "start")), only=only))
    return pl.concat(frames).filter(pl.col("tenant") == tenant)


def _sharing(segment: Segment, traces: Keys) -> Rows:
    return np.unique(segment.directory.find(traces)[1])


def plan(subject: Subject, parts: Sequence[Part], splits: Splits, now_ns: int) -> Plan:
    tenant = subject.tenant
    if subject.run is None and subject.trace is None:
        return _tenant_plan(tenant, parts, splits, now_ns)

    def named(kind: Kind, name: str) -> list[tuple[Segment, Rows]]:
        return [(part.segment, runs) for part in parts if len(runs := part.runs_named(kind, name, tenant))]

    trace, homes = subject.trace, [] if subject.run is None else named("run", subject.run)
    if subject.run is not None and not homes and subject.run.startswith(TRACE_PREFIX):
        trace = subject.run.removeprefix(TRACE_PREFIX)  # a late root has moved it to a session
    if trace is not None:
        homes = named("trace", trace)
    found = np.concatenate([np.zeros(0, np.uint64), *(segment.directory.keys_of(runs)[0] for segment, runs in homes)])
    traces, spans = np.unique(found[~is_run_key(found)]), _ids(homes, tenant)
    dropped: list[tuple[str, str]] = []  # they get no tombstones, since a later version of the trace may have them
    if trace is not None and subject.span is not None:
        dropped = [(trace, each) for each in _dropped(parts, tenant, trace, subject.span)]
        spans = spans.filter(pl.col("span_id").is_in([subject.span, *(ids[1] for ids in dropped)]), trace_id=trace)
        keys = _keys(tenant, [], [(trace, subject.span)])
    elif trace is not None:
        spans, keys = spans.filter(trace_id=trace), _keys(tenant, [trace], [])
    else:  # a trace may have spans in other runs too
        related = ((segment, runs[current[runs]]) for segment, current in parts for runs in [_sharing(segment, traces)])
        staying = _ids((pair for pair in related if len(pair[1])), tenant).join(spans, _IDS, "anti")
        is_shared = pl.col("trace_id").is_in(staying["trace_id"].unique().implode())
        whole, singles = spans.filter(~is_shared)["trace_id"].unique(), spans.filter(is_shared)
        keys = _keys(tenant, whole, singles.select("trace_id", "span_id").rows())

    bundles = splits.bundles if len(spans) else ()
    holders, is_clean = _holders(
        (each for bundle in bundles for each in bundle.in_packs(_sharing(bundle, traces))), spans
    )
    lasting = keys if subject.run is None else [*keys, tombstone("run", tenant, subject.run)]
    until = int(spans["start"].to_numpy().max(initial=now_ns))
    runs = sum(len(runs) for _, runs in homes) if trace is not None and subject.span is None else int(len(spans) > 0)
    covered_by = None if is_clean else dict.fromkeys([*keys, *_keys(tenant, [], dropped)], 2**63 - 1)
    return Plan(Erased(len(spans), runs), dict.fromkeys(lasting, until), holders, covered_by)


def _dropped(parts: Sequence[Part], tenant: str, trace: str, span: str) -> list[str]:
    """If the span is the root of a trace that was sent again, those that would be steps again without it."""
    held = [each for part in parts for each in part.spans_named("trace", trace, tenant)]
    roots = (each for each in held if each.span_id == span and each.members and each.source == TRACE_SOURCE)
    return [each.span_id for root in roots for each in dropped_by(root, held)]


def _keys(tenant: str, traces: Iterable[str], singles: Sequence[tuple[str, ...]]) -> list[int]:
    """The tombstones of some whole traces, and of single spans of others."""
    return [
        *(tombstone("trace", tenant, trace) for trace in traces),
        *(tombstone("span", tenant, *ids) for ids in singles),
        *(tombstone("spans", tenant, trace) for trace in {ids[0] for ids in singles}),
    ]


def _holders(related: Iterable[tuple[Pack, Rows]], spans: pl.DataFrame) -> tuple[list[tuple[Pack, Rows]], bool]:
    """The runs to cut, out of those that share a trace with the spans; and whether it is enough to leave them out.

    It is not if one keeps some of its spans, or if a run that is named after its trace stays: with one session fewer
    in that trace, its spans may belong to another.
    """
    touched, going, is_clean = [], [], True
    marked = spans.select(*_IDS, goes=True)
    for pack, runs in related:
        held, sizes = pack.frame(layout.SPANS, *_IDS)[rows_in(pack.offsets, runs)], np.diff(pack.offsets)[runs]
        goes = held.join(marked, _IDS, "left", maintain_order="left")["goes"].is_not_null().to_numpy()
        if goes.any():
            lost = np.add.reduceat(goes, offsets_of(sizes)[:-1], dtype=np.int64)
            is_unnamed = pack.frame(layout.RUNS, "run").to_series().gather(runs).str.starts_with(TRACE_PREFIX)
            is_clean &= bool(np.all((lost == sizes) | ((lost == 0) & ~is_unnamed.to_numpy())))
            touched.append((pack, runs))
            going.append((pack, runs[lost > 0]))
    return going if is_clean else touched, is_clean


def _traces(segment: Segment, runs: Flags) -> set[str]:
    found: set[str] = set()
    for table, offsets in segment.tables if runs.any() else ():
        if len(rows := np.flatnonzero(np.repeat(runs, np.diff(offsets)))):
            found.update(table.series("trace_id").gather(rows).unique())
    return found


def _tenant_keys(tenant: str, parts: Sequence[Part], runs: int) -> list[int]:
    """Tombstones for the traces that the tenant held, so that it can still be given others of any age."""
    if runs <= _MOST_LISTED:
        traces = {name for part in parts for name in _traces(part.segment, part.of_tenant(tenant))}
        if len(traces) <= _MOST_LISTED:
            return [tombstone("trace", tenant, name) for name in traces]
    untimed = (_traces(part.segment, part.of_tenant(tenant) & part.segment.run_flag("untimed")) for part in parts)
    return [tombstone("tenant", tenant), *(tombstone("trace", tenant, name) for names in untimed for name in names)]


def _tenant_plan(tenant: str, parts: Sequence[Part], splits: Splits, now_ns: int) -> Plan:
    erased, until = Erased(0, 0), now_ns
    for part in parts:
        own, runs = part.of_tenant(tenant), part.segment.runs
        erased.runs += int(own.sum())
        erased.spans += int(runs.integers("steps")[own].sum() + runs.integers("others")[own].sum())
        until = int(runs.integers("last_start")[own].max(initial=until))
    owned = ((bundle, np.flatnonzero(bundle.runs.coded("tenant").equal_to(tenant))) for bundle in splits.bundles)
    holders = [pair for bundle, runs in owned for pair in bundle.in_packs(runs)]
    return Plan(erased, dict.fromkeys(_tenant_keys(tenant, parts, erased.runs), until), holders, None)


def expired(splits: Splits, cutoff_ns: int) -> Iterator[tuple[Pack, Rows]]:
    """The runs that ended before the cutoff. One that is in pieces waits until they are joined."""
    for bundle, taken in zip(splits.bundles, splits.taken, strict=True):
        for pack, split in bundle.with_packs(taken):
            if pack.entry.oldest < cutoff_ns:
                old = pack.frame(layout.RUNS, layout.RETAINED_FROM).to_series().to_numpy() < cutoff_ns
                if len(runs := np.flatnonzero(old & ~split)):
                    yield pack, runs
