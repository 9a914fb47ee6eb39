"""Prometheus metrics. Labels come from the server's own tables, and never from a request or a span."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from footfall.errors import StoreError
from footfall.server.bodies import Intake
from footfall.server.pools import Pool
from footfall.store.store import holdup

if TYPE_CHECKING:
    from footfall.stored import Added, Stored

_SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_STORE = {
    "spans": "Spans in segments.",
    "bytes": "Size of the segments.",
    "segments": "Segments in use.",
    "journal_spans": "Spans that are acknowledged and not yet indexed.",
    "journal_bytes": "Size of the batches that are not yet indexed.",
    "unreadable_spans": "Spans that are kept, but from which no facts could be derived.",
}


def why_not_ready(store: Stored) -> str | None:
    """None if the store takes spans and answers queries."""
    try:
        return store.status().fault or holdup(store.store.state())
    except StoreError as error:
        return str(error)


class Metrics:
    def __init__(self, store: Stored, pools: Iterable[Pool], intake: Intake) -> None:
        self._store, self._pools, self._intake = store, pools, intake
        self._registry = registry = CollectorRegistry()
        self._requests = Counter("footfall_http_requests", "Requests answered.", ("route", "status"), registry=registry)
        self._seconds = Histogram(
            "footfall_http_request_seconds", "Time to answer.", ("route",), buckets=_SECONDS, registry=registry
        )
        self._accepted = {
            protocol: Counter(f"footfall_{protocol}_spans_accepted", f"Spans stored over {name}.", registry=registry)
            for protocol, name in (("http", "HTTP"), ("grpc", "gRPC"))
        }
        self._erased = Counter("footfall_spans_kept_out", "Spans that an erasure kept out.", registry=registry)
        self.late = Counter(
            "footfall_query_deadline_exceeded", "Queries that the deadline cut short or refused.", registry=registry
        )
        ProcessCollector(registry=registry)
        registry.register(self)

    def added(self, protocol: Literal["http", "grpc"], added: Added) -> None:
        self._accepted[protocol].inc(added.stored)
        self._erased.inc(added.erased)

    def answered(self, route: str, status: int, seconds: float) -> None:
        self._requests.labels(route, status).inc()
        self._seconds.labels(route).observe(seconds)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        yield GaugeMetricFamily("footfall_http_body_bytes", "Bytes of request bodies in memory.", self._intake.held)
        jobs = GaugeMetricFamily("footfall_http_jobs", "Requests running or waiting for a thread.", labels=["pool"])
        for pool in self._pools:
            jobs.add_metric([pool.work], pool.jobs)
        yield jobs
        yield GaugeMetricFamily("footfall_store_ready", "1 if /readyz answers 200.", not why_not_ready(self._store))
        with suppress(StoreError):  # the other metrics matter most at such a time
            status = self._store.status()
            for name, meaning in _STORE.items():
                yield GaugeMetricFamily(f"footfall_store_{name}", meaning, getattr(status, name))

    def text(self) -> bytes:
        return generate_latest(self._registry)
