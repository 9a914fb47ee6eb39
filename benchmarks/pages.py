"""How soon the web app's pages can be used, in Chromium, and how smoothly a run of 20,000 steps scrolls."""

from __future__ import annotations

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from urllib.parse import urlencode

import msgspec
from playwright.sync_api import Browser, Page, sync_playwright
from serving import Server, batched, serving
from timing import Report

QUIET = ["gpu", "quic", "background-networking", "component-update", "sync"]
QUERY = "test[error] ..> edit ..> test[not error]"
# By the page's clock, which starts with the navigation: on busy cores, Playwright is slow to report an element.
SHOWN_AT = "ready => document.querySelector(ready) && performance.now()"
SCROLL = """async () => {
  const box = document.querySelector("[role=grid]"), gaps = [];
  for (let last = await new Promise(requestAnimationFrame); gaps.length < 300; ) {
    box.scrollTop += 60;
    const now = await new Promise(requestAnimationFrame);
    gaps.push(now - last);
    last = now;
  }
  return gaps;
}"""


def long_run(steps: int) -> list[dict]:
    def span(index: int) -> dict:
        call = {"gen_ai.operation.name": "chat", "gen_ai.request.model": "gpt-4o", "output.value": "Next. " * 60}
        shell = {
            "gen_ai.tool.name": "Bash",
            "gen_ai.tool.call.arguments": {"command": f"pytest tests/test_{index}.py"},
            "gen_ai.tool.call.result": "a line of output\n" * 60,
        }
        start = 1_772_323_200 * 10**9 + index * 10**9
        ids = {"trace_id": "long", "span_id": str(index), "name": "step", "service": "coder"}
        attributes = {"session.id": "long"} | (shell if index % 2 else call)
        return ids | {"start_time_ns": start, "end_time_ns": start + 10**8, "attributes": attributes}

    return list(map(span, range(steps)))


def cpu_clock(page: Page) -> Callable[[], float]:
    """Seconds of CPU that the page's main thread uses from now on, which other work on the machine does not inflate."""
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    return lambda: next(
        m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime"
    )


def load(browser: Browser, server: Server, report: Report, what: str, view: str, ready: str) -> Page:
    """Five times, each with an empty browser cache. The first may have to read the store's columns from disk."""
    seconds, spent, drawn = [], [], []
    for attempt in range(5):
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        clock = cpu_clock(page)
        before = sum(server.process.cpu_times()[:2])
        page.goto(f"{server.url}/#{view}", wait_until="commit")
        seconds.append(page.wait_for_function(SHOWN_AT, arg=ready, timeout=120_000).json_value() / 1000)
        spent.append(sum(server.process.cpu_times()[:2]) - before)
        drawn.append(clock())
        page.wait_for_load_state("networkidle")
        if attempt < 4:
            page.close()
    figures = f"{median(seconds):.2f} s (1.5); CPU: page {median(drawn):.2f} s, server {median(spent):.2f} s"
    report.row(what, f"{figures}; first {seconds[0]:.2f} s, server CPU {spent[0]:.2f} s", median(seconds) < 1.5)
    return page


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", help="a store, such as the one that million.py fills")
    folder, report = parser.parse_args().folder, Report()
    with sync_playwright() as playwright:
        flags = [f"--disable-{name}" for name in QUIET]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        with TemporaryDirectory() as scratch, serving(scratch) as server:
            server.post_all(map(msgspec.json.encode, batched(long_run(20_000))))
            server.search("llm", limit=0)
            page = load(browser, server, report, "a run of 20,000 steps", "/run?id=long", ".gist code")
            clock = cpu_clock(page)
            began, gaps = clock(), page.evaluate(SCROLL)
            busy = (clock() - began) / len(gaps) * 1000
            slow = quantiles(gaps, n=20)[-1]
            figures = f"frames {median(gaps):.0f} ms, 95th percentile {slow:.0f} ms (34); page CPU {busy:.1f} ms each"
            report.row("scrolling it", figures, slow < 34)
            page.close()
        if folder:
            with serving(folder) as server:
                a, b = (hit["run"] for hit in server.search("tool", limit=2)["matches"])
                for what, view, ready in (
                    ("Overview: figures and charts", "/overview", ".tiles .chart"),
                    ("Overview: every card", "/overview", ".page:has(.overview):not(:has(.loading, [role=alert]))"),
                    ("Radar", "/radar", ".radar"),
                    ("Features: list", "/features", "tbody tr"),
                    ("Features: by trajectory", "/features?by=run", "tbody tr"),
                    ("Features: log", "/features?view=log", ".event-log li"),
                    ("Features: report", "/features?view=report", ".bars"),
                    ("Search", f"/search?{urlencode({'q': QUERY})}", ".hits"),
                    ("Runs", "/runs", "tbody tr"),
                    ("Run", f"/run?{urlencode({'id': a})}", ".gist code"),
                    ("Two runs", f"/compare?{urlencode({'a': a, 'b': b})}", ".gist code"),
                ):
                    load(browser, server, report, what, view, ready).close()
    sys.exit(report.missed > 0)


if __name__ == "__main__":
    main()
