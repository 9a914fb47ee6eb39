"""A store of a million runs, through the server's routes, beside ClickHouse and a plain Polars read."""

from __future__ import annotations

import argparse
import random
import sys
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter, sleep

import msgspec
from clickhouse import THREE_ATOMS, clickhouse
from engine import compare
from radar import radar
from repeating import repeat
from serving import WORKLOAD, Server, batched, serving, size_of, workload
from timing import Report, best_of

import footfall


def fill(folder: Path, arguments: argparse.Namespace, report: Report) -> None:
    spans = workload(arguments.workload, "lean", arguments.runs // arguments.repeat, arguments.seed)
    with serving(folder) as server:
        server.post_all(map(msgspec.json.encode, batched(spans)))
    repeat(folder, arguments.repeat)
    report.row("filling the store", f"{size_of(folder) / 1e6:,.0f} MB; peak memory {server.peak_bytes / 1e6:,.0f} MB")


def lookups(server: Server, runs: int, report: Report) -> None:
    rng = random.Random(0)
    times = sorted(best_of(1, lambda: server.get(f"/v1/tapes/task-{rng.randrange(runs):07d}"))[0] for _ in range(200))
    figures = f"median {median(times) * 1000:.1f} ms (20), 95th percentile {times[190] * 1000:.1f} ms"
    report.row("one tape, never read before", figures, median(times) < 0.02)

    warm, _ = best_of(5, lambda: server.search(THREE_ATOMS.tql))
    extra = []
    for _ in range(30):
        tape = server.get(f"/v1/tapes/task-{rng.randrange(runs):07d}", max_steps=1)
        step, attributes = tape["steps"][0], {"session.id": tape["run"]}
        times = {"start_time_ns": step["start_ns"], "end_time_ns": step["start_ns"]}
        late = {"trace_id": step["trace_id"], "span_id": "late", "name": "note", "service": "benchmark"}
        server.post(msgspec.json.encode([late | times | {"attributes": attributes}]))
        extra.append(best_of(1, lambda: server.search(THREE_ATOMS.tql))[0] - warm)
        sleep(rng.random())
    figures = f"median {median(extra) * 1000:.0f} ms more than warm (100), worst {max(extra) * 1000:.0f} ms"
    report.row("a query right after a late span of an old run", figures, median(extra) < 0.1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="the store; filled first if it does not exist, which is slow")
    parser.add_argument("--workload", type=Path, default=WORKLOAD)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--repeat", type=int, default=1, help="send only one run in so many, and copy the packs")
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--no-peer", action="store_true", help="leave out ClickHouse")
    arguments, report = parser.parse_args(), Report()
    if not arguments.folder.exists():
        fill(arguments.folder, arguments, report)

    began = perf_counter()
    with serving(arguments.folder) as server:
        first, _ = best_of(1, lambda: server.search(THREE_ATOMS.tql))
        figures = f"{first:.1f} s (5); {perf_counter() - began:.1f} s from the start of the process"
        report.row("the first query after a restart", figures, first < 5)
        sleep(5)
        findings = partial(server.get, "/v1/detectors/findings", since=1)
        first, found = best_of(1, findings)
        report.row(
            "all detectors, the first time; later, each run's counts are kept", f"{first:.1f} s", not found["stopped"]
        )
        if not arguments.no_peer:
            with footfall.open(arguments.folder) as history, history.view() as view, clickhouse(view.parts) as peer:
                compare(report, peer, lambda query: server.search(query)["runs_matched"], findings)
        radar(server, arguments.folder, arguments.runs, 3, report)
        first, _ = best_of(1, lambda: server.get("/v1/runs", since=1))
        listing, _ = best_of(3, lambda: server.get("/v1/runs", since=1))
        report.row("a page of runs, with totals", f"{listing * 1000:.0f} ms, at first {first * 1000:.0f}")
        lookups(server, arguments.runs, report)
    report.row("the server's peak memory", f"{server.peak_bytes / 1e9:.2f} GB (4)", server.peak_bytes < 4e9)
    sys.exit(bool(report.missed))


if __name__ == "__main__":
    main()
