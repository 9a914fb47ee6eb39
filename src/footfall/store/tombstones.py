"""What has been erased stays out. A tombstone holds a hash of the ids, so the ids themselves are gone too."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

from footfall.model.codec import encode
from footfall.model.derivation import derive_all
from footfall.model.facts import Facts, key_of
from footfall.model.identity import group_runs
from footfall.model.span import Span

Tombstones = dict[int, int]  # for each key, the latest start time of the spans that it keeps out


def tombstone(kind: str, tenant: str, *ids: str) -> int:
    """`kind` is "tenant", "run", "trace", "span", or "spans" for a trace of which some span has a tombstone."""
    return key_of(encode((kind, tenant, *ids)))


def surviving(spans: list[Facts], tombstones: Tombstones) -> list[Facts]:
    if not tombstones:
        return spans

    @cache
    def until(kind: str, tenant: str, *ids: str) -> int:
        return tombstones.get(tombstone(kind, tenant, *ids), -1)

    erased_runs = {
        (span.tenant, span.trace_id, span.span_id)
        for key, members in group_runs(spans)[0].items()
        if (latest := until("run", *key)) >= 0
        for span in members
        if span.start <= latest
    }

    def is_erased(span: Facts) -> bool:
        tenant, trace, start = span.tenant, span.trace_id, span.start
        return (
            (start <= until("tenant", tenant) and not span.untimed)
            or start <= until("trace", tenant, trace)
            or (start <= until("spans", tenant, trace) and start <= until("span", tenant, trace, span.span_id))
            or (tenant, trace, span.span_id) in erased_runs
        )

    return [span for span in spans if not is_erased(span)]


def kept_out(spans: Sequence[Span], tombstones: Tombstones, tenant: str | None) -> set[int]:
    """The places of the spans that were erased. The indexer would drop them too, but by then they were on the disk."""
    latest = max(tombstones.values(), default=-1)
    if all(span.start_time_ns > latest for span in spans):  # as in live traffic, which so pays nothing for this
        return set()
    facts = derive_all(spans)
    for each in facts:
        each.tenant = tenant or each.tenant
    alive = set(map(id, surviving(facts, tombstones)))
    return {at for at, each in enumerate(facts) if id(each) not in alive}
