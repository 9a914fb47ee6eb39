"""Every command, route, Python verb and MCP tool, on real logs and on awkward inputs. Prints tables of milliseconds."""

from __future__ import annotations

import argparse
import io
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from time import perf_counter
from urllib.parse import quote

import msgspec
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from serving import WORKLOAD, serving
from shapes import shapes
from timing import best_of

import footfall
from footfall.stored import Stored

QUERY, TEXT = "tool[error] ..> edit ..> tool[not error]", "tool[result ~ /Error: [a-z]+/]"
RULE = "edit[file=@f] not preceded by tool[read, file=@f]"


def questions(history: Stored, a: str, b: str) -> dict[str, tuple[Callable[[], object], str | None, dict, list | None]]:
    """For each: the verb, the route with its parameters, and the command."""
    event, everything = history.events(limit=1).events[0].id, {"since": "all"}

    def plain(verb: Callable[[], object], route: str, *command: str) -> tuple:
        return verb, route, everything, list(command) or None

    return {
        "search": (
            partial(history.search, QUERY),
            "trajectories/search",
            {"q": QUERY, **everything},
            ["search", QUERY],
        ),
        "search in text": (
            partial(history.search, TEXT),
            "trajectories/search",
            {"q": TEXT, **everything},
            ["search", TEXT],
        ),
        "findings": plain(history.findings, "detectors/findings", "findings"),
        "changes": plain(history.changes, "changes", "changes"),
        "mine": plain(history.mine, "patterns", "mine"),
        "runs": plain(history.runs, "runs", "runs"),
        "page of runs": plain(history.run_page, "run-page"),
        "trend": plain(history.trend, "trend"),
        "vocabulary": (history.vocabulary, "vocabulary", {}, None),
        "show": (partial(history.tape, a), f"tapes/{quote(a)}", {}, ["show", a]),
        "outline": (partial(history.outline, a), "outline", {"run": a}, None),
        "page of steps": (partial(history.step_lines, a), "steps", {"run": a}, None),
        "step": (partial(history.step, a, 1), "step", {"run": a, "index": 1}, None),
        "draft": (partial(history.draft, a, [1]), "draft", {"run": a, "step": 1}, None),
        "diff": (partial(history.diff, a, b), "diff", {"a": a, "b": b}, ["diff", a, b]),
        "events": plain(history.events, "events", "events"),
        "event log": plain(history.event_log, "events/log"),
        "event summary": plain(history.event_summary, "events/summary"),
        "event facets": plain(history.event_facets, "events/facets"),
        "event report": plain(history.event_report, "events/report", "events", "--report"),
        "event fields": (history.event_fields, "events/fields", {}, None),
        "event": (partial(history.event, event), f"events/{quote(event)}", {}, None),
        "evidence": (partial(history.evidence, event), f"events/{quote(event)}/evidence", {}, None),
        "backtest": (partial(history.backtest, [RULE]), None, {}, ["backtest", "rules.toml"]),
        "export": (lambda: history.export(io.BytesIO()), None, {}, ["export"]),
        "table of steps": (history.steps, None, {}, ["export", "--out", "steps.parquet"]),
        "verify": (history.verify, None, {}, ["verify"]),
        "detectors": (history.detectors, "detectors", {}, ["detectors"]),
        "explain": (partial(footfall.explain, QUERY), "trajectories/explain", {"q": QUERY}, ["explain", QUERY]),
    }


def tools(environment: dict[str, str], run: str, event: str) -> Iterator[tuple[str, str, float]]:
    """Through the SDK's client, on standard input and output."""
    everything, began = {"since": "all"}, perf_counter()
    server = StdioServerParameters(command=sys.executable, args=["-m", "footfall", "mcp"], env=environment)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(Client(server)) as client:
        yield "mcp, until it answers", "command", perf_counter() - began
        for name, arguments in {
            "find_behavior": {"query": QUERY, **everything},
            **dict.fromkeys(("list_runs", "what_changed", "mine_patterns", "list_events", "count_events"), everything),
            "read_run": {"run": run},
            "read_step": {"run": run, "step": 1},
            "read_event": {"id": event},
        }.items():
            seconds, result = best_of(2, partial(portal.call, client.call_tool, name, arguments))
            if result.is_error:
                raise RuntimeError(f"{name}: {result.content[0].text}")
            yield name, "MCP tool", seconds


def timings(logs: Path, folder: Path) -> Iterator[tuple[str, str, float]]:
    """A command runs once, in a new process. A route or a verb is the better of two calls."""
    environment = {"FOOTFALL_DATA_DIR": str(store := folder / "store"), "HOME": str(folder)}
    (folder / "rules.toml").write_text(f"[rules.unread]\nquery = '{RULE}'\n")

    def command(*arguments: object) -> float:
        call = partial(subprocess.run, cwd=folder, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        seconds, done = best_of(1, lambda: call([sys.executable, "-m", "footfall", *arguments]))
        if done.returncode > 1:  # 1 is a verdict
            raise RuntimeError(f"{arguments}: {done.stderr.decode()[-500:]}")
        return seconds

    yield "search the files", "command", command("search", QUERY, logs)
    yield "search the files", "Python", best_of(1, lambda: footfall.load(logs).search(QUERY))[0]
    yield "import", "command", command("import", logs)
    yield "import again", "command", command("import", logs)
    began = perf_counter()
    with serving(store) as server, footfall.open(store) as history:
        yield "serve, until it answers", "command", perf_counter() - began
        a, b = (each.run for each in sorted(history.runs(limit=1000).runs, key=lambda each: -each.steps)[:2])
        for name, (verb, route, parameters, arguments) in questions(history, a, b).items():
            if arguments:
                yield name, "command", command(*arguments)
            if route:
                yield name, "route", best_of(2, partial(server.get, f"/v1/{route}", **parameters))[0]
            yield name, "Python", best_of(2, verb)[0]
        for name in ("healthz", "readyz", "metrics"):
            yield name, "route", best_of(2, partial(server.ask, "GET", f"/{name}"))[0]
        yield from tools(environment, a, history.events(limit=1).events[0].id)
        yield "erase", "route", best_of(1, lambda: server.post(_erasure(b), "/v1/erasures"))[0]
    for arguments in (
        ("view", a, "--out", "run.html", "--no-open"),
        ("scan",),
        ("check",),
        ("learn", "--name", "usual"),
        ("baseline", "list"),
        ("info", logs),
        ("init", logs, "--out", "test_agent.py"),
        ("backup", "copy"),
        ("erase", "--run", a, "--yes"),
    ):
        yield arguments[0], "command", command(*arguments)


def _erasure(run: str) -> bytes:
    return msgspec.json.encode({"subject": {"kind": "session", "session_id": run}})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", nargs="?", type=Path, default=WORKLOAD.parents[1] / "corpus", help="real logs")
    parser.add_argument("--workload", type=Path, default=WORKLOAD)
    parser.add_argument("--seed", type=int, default=11)
    parser.add_argument("--only", default="", help="only the inputs whose name has this text")
    arguments, table = parser.parse_args(), defaultdict(lambda: defaultdict(list))
    inputs = {"real logs": None, **shapes(arguments.workload, arguments.seed)}
    inputs = {name: spans for name, spans in inputs.items() if arguments.only in name}
    for shape, spans in inputs.items():
        with tempfile.TemporaryDirectory() as folder:
            logs = arguments.logs.resolve() if spans is None else Path(folder, "spans.jsonl")
            if spans is not None:
                logs.write_bytes(msgspec.json.Encoder().encode_lines(spans))
            for name, interface, seconds in timings(logs, Path(folder)):
                table[interface][name].append(f"{seconds * 1000:,.0f}")
                print(shape, name, interface, table[interface][name][-1], sep="\t", file=sys.stderr)
    for interface, rows in table.items():
        print(f"\n| {interface} | {' | '.join(inputs)} |\n|---|{'--:|' * len(inputs)}")
        print(*(f"| {name} | {' | '.join(cells)} |" for name, cells in rows.items()), sep="\n")


if __name__ == "__main__":
    main()
