"""footfall's matcher beside ClickHouse's sequenceMatch, with the columns in memory and nothing else cached."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable

import columns
from clickhouse import QUESTIONS, THREE_ATOMS, ClickHouse, clickhouse
from timing import Report, best_of

from footfall.config import Config
from footfall.formats import Audit
from footfall.loading import Loaded
from footfall.model.prices import Prices
from footfall.model.segment import SEGMENT_STEPS

CAPTURE_QUERIES = (
    "edit[file=@f] ..> edit[file=@f]",
    "edit[file=@f] (..> edit[file=@f]){4,} within 10",
    "edit[file=@f, added=@x] ..> edit[file=@f, removed=@x] ..> edit[file=@f, added=@x]",
    "tool(@t)[error] (-> tool(@t)[error]){2,}",
    "step[error, digest=@d] (..[kind=llm]> step[digest=@d]){1,}",
    "tool(read)[file=@f] -> edit[file=@f]",
    "agent(@a) (..[kind!=agent]> agent(@b)[name!=@a] ..[kind!=agent]> agent(@a)){3,}",
    "llm[context>=1000, context=@c] ..> llm[context>=2*@c] within 6",
    "tool(@t)[error, fingerprint=@c] (..[not (name=@t and not error)]> tool[error, fingerprint=@c]){2,}"
    " ..[not (name=@t and not error)]> llm$",
)
OTHER_QUERIES = (
    "edit[file=@f] not preceded by tool(read)[file=@f]",
    "tool(read)[file=@f] ..> edit[file=@f] not followed by test[not error]",
)


def compare(report: Report, peer: ClickHouse, search: Callable[[str], int], findings: Callable[[], object]) -> None:
    """`search` gives the number of runs that match a query."""
    yardstick = 0.0
    for question in QUESTIONS:
        (ours, count), (theirs, their_count) = best_of(6, lambda q=question: search(q.tql)), peer.best(question)
        counts = f"{count:,} runs" if count == their_count else f"COUNTS DIFFER: {count:,} and {their_count:,}"
        figures = (
            f"{ours * 1000:5.0f} ms, ClickHouse {theirs * 1000:5.0f} ms: {theirs / ours:4.1f}x (3x wanted); {counts}"
        )
        report.row(question.tql, figures, theirs >= 3 * ours and count == their_count)
        yardstick = theirs if question is THREE_ATOMS else yardstick
    for query in (*CAPTURE_QUERIES, *OTHER_QUERIES):
        ours, count = best_of(4, lambda query=query: search(query))
        figures = f"{ours * 1000:5.0f} ms: {ours / yardstick:.2f} of ClickHouse's first query; {count:,} runs"
        report.row(query, figures, ours <= yardstick if query in CAPTURE_QUERIES else None)
    ours, _ = best_of(4, findings)
    report.row(
        "all detectors", f"{ours * 1000:5.0f} ms: {ours / yardstick:.2f} of it (4 allowed)", ours <= 4 * yardstick
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000_000)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    segments = columns.segments(arguments.runs, arguments.seed, SEGMENT_STEPS // 45)
    history = Loaded(segments, Audit(), Config(), Prices())
    print(f"{arguments.runs:,} runs, {sum(segment.steps.size for segment in segments):,} steps")
    report = Report()

    def findings() -> None:
        for segment in segments:  # forget what the detectors found last time
            segment.runs.loaded = {key: kept for key, kept in segment.runs.loaded.items() if key[0] != "found"}
        history.findings()

    with history.view() as view, clickhouse(view.parts) as peer:
        compare(report, peer, lambda query: history.search(query).runs_matched, findings)
    sys.exit(bool(report.missed))


if __name__ == "__main__":
    main()
