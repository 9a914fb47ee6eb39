"""What a guard adds to a call, and a backtest against a search. Times are CPU time.

python benchmarks/guard.py [--runs 200000]
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Callable, Iterator
from itertools import count
from random import Random
from statistics import mean, quantiles
from time import process_time
from typing import Any

import columns
from timing import Report

from footfall.assertions import call, max_steps, never_before, no_loop, tool_never_called
from footfall.config import Config
from footfall.emitters.recorder import Recorder
from footfall.formats import Audit
from footfall.guard import Guard
from footfall.loading import Loaded
from footfall.model.prices import Prices

TARGET_MS = 2
Call = tuple[str, dict[str, Any], str]

MIXED = [
    never_before("refund", "get_order", same="order"),
    never_before("delete_account", "verify", same="user"),
    never_before(call("refund", where="args.amount>500"), "approve"),
    never_before("send_email", "verify"),
    no_loop("refund", 1000),
    no_loop("delete_account"),
    tool_never_called("drop_table"),
    max_steps(100_000),
    "tool[destructive]",
    "tool[in_catalog=false]",
    'tool(bash)[command~"git push.*--force|sudo "]',
    'tool[args~"BEGIN [A-Z ]*PRIVATE KEY"]',
    "edit[file=@f] not preceded by tool[read, file=@f, not error]",
    "test[tests_failed] ..[not test]> tool[commit]",
    "test[tests_failed] ..[not test or error]> edit[weakens]",
    "tool[error, fingerprint=@c] (..> tool[error, fingerprint=@c]){2} ..> tool[fingerprint=@c]",
    "tool(refund)[args.order=@o] ..> tool(refund)[args.order=@o]",
    "tool(get_order)[result.card=@c] ..> tool(send_email)[args~@c]",
    "tool(verify)[args.user=@u] ..> tool(refund)[args.user!=@u]",
    "tool[error] (..[kind=llm]> tool[error]){4} ..> tool within 20",
]
# Every one of these can end at `pay` and has captures, and half of them need the kernel on every call.
WORST = [
    *(never_before("pay", "quote", same=f"key{n}") for n in range(10)),
    *(f"tool(pay)[args.key{n}=@k] ..> tool(pay)[args.key{n}=@k]" for n in range(5)),
    *(f"tool(quote)[args.key{n}=@k, result.price=@p] ..> tool(pay)[args.key{n}=@k, args.sum>@p]" for n in range(5)),
]


def support(random: Random) -> Iterator[Call]:
    """Every call has arguments that were not seen before, and none breaks a rule."""
    yield "verify", {"user": 7}, "ok"
    while True:
        n = random.randrange(10**9)
        yield "get_order", {"order": n}, f'{{"card": "4000-{n}", "items": "{"pen, " * 100}"}}'
        yield "refund", {"order": n, "user": 7, "amount": n % 500}, "done"
        yield "send_email", {"to": f"{n}@example.com", "body": "Your refund is on its way. " * 10}, "sent"
        yield "read_file", {"path": f"src/m{n}.py"}, "x = 1\n" * 200
        yield "edit_file", {"path": f"src/m{n}.py", "old_string": "x = 1", "new_string": f"x = {n}"}, "ok"
        yield "bash", {"command": f"pytest -q tests/test_m{n}.py"}, "3 passed in 0.2s"


def payments(random: Random) -> Iterator[Call]:
    while True:
        keys = {f"key{n}": f"id-{random.randrange(10**9)}" for n in range(10)}
        yield "quote", keys, '{"price": 20}'
        yield "pay", keys | {"sum": 20}, "paid"


def costs_ms(guard: Guard, calls: Iterator[Call], steps: int, only: str | None) -> dict[int, float]:
    """By step, what judging each call took. That includes reading the steps since the call before."""
    recorder, costs = Recorder("Help me"), {}
    names = ("verify", "get_order", "refund", "send_email", "read_file", "edit_file", "bash", "quote", "pay")
    catalog = [{"name": name, "description": "Does a thing. " * 10, "parameters": {}} for name in names]
    for step, (name, arguments, result) in zip(range(1, steps, 2), calls, strict=False):
        model = recorder.model(model="gpt-4o", tools=catalog, usage={"input_tokens": 900, "output_tokens": 40})
        model.begin()
        model.answer("On it.")
        entry = recorder.ask(model, f"call-{step}", name, arguments)
        entry.begin()
        began = process_time()
        assert not guard.judge(recorder, entry)
        if only in (None, name):
            costs[step] = (process_time() - began) * 1000
        entry.end(result)
    return costs


def live(
    report: Report, what: str, rules: list[Any], calls: Callable[[Random], Iterator[Call]], only: str | None
) -> None:
    guard, seeds = Guard(rules), count()
    costs_ms(guard, calls(Random(-1)), 30, only)  # a process's first calls compile regexes
    for around, runs, margin in ((10, 50, 6), (2000, 3, 100)):
        timed = [costs_ms(guard, calls(Random(next(seeds))), around + margin, only) for _ in range(runs)]
        costs = [cost for run in timed for step, cost in run.items() if step > around - margin]
        figures = f"mean {mean(costs):.2f} ms, p95 {quantiles(costs, n=20)[-1]:.2f} ms"
        report.row(f"20 rules, {what}, around step {around:,}", figures, mean(costs) < TARGET_MS)


def past(report: Report, runs: int) -> None:
    history = Loaded(columns.segments(runs, 1, 90_000), Audit(), Config(), Prices())
    for rule in (
        "test[error] ..> edit[test_file]",
        "edit[file=@f] not preceded by tool[read, file=@f, not error]",
        "tool[error, digest=@d] ..> tool[digest=@d]",
    ):
        seconds = []
        for verb in (history.search, history.backtest):
            timings = []
            for _ in range(4):
                began = process_time()
                verb(rule, limit=10)
                timings.append(process_time() - began)
            seconds.append(min(timings))
        report.row(f"{runs:,} runs: {rule}", "search {:.2f} s, backtest {:.2f} s".format(*seconds))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200_000)
    runs, report = parser.parse_args().runs, Report()
    live(report, "mixed", MIXED, support, None)
    live(report, "all ending at the pending tool", WORST, payments, "pay")
    if runs:
        past(report, runs)
    return bool(report.missed)


if __name__ == "__main__":
    sys.exit(main())
