"""The whole `footfall search` process on one small log, and the start of `footfall demo`, with bytecode compiled."""

from __future__ import annotations

import compileall
import subprocess
import sys
from pathlib import Path

from timing import Report, best_of

import footfall

QUERIES = ("test[error] ..> edit ..> test[not error]", "edit[file=@f] not preceded by tool(read)[file=@f]")


def main() -> None:
    compileall.compile_dir(footfall.__path__[0], quiet=1)
    examples = Path(__file__).parents[1] / "examples/sessions/claude-code/shop"
    log = sys.argv[1] if sys.argv[1:] else min(examples.glob("*.jsonl"))
    report = Report()
    for query in QUERIES:
        command = [sys.executable, "-m", "footfall", "search", query, log]
        seconds, done = best_of(7, lambda command=command: subprocess.run(command, capture_output=True))
        report.row(query, f"{seconds:.2f} s (0.6 allowed)", seconds < 0.6 and done.returncode in (0, 1))
    with subprocess.Popen([sys.executable, "-m", "footfall", "demo", "--no-open"], stdout=subprocess.PIPE) as demo:
        report.row("the demo, until it gives its address", f"{best_of(1, demo.stdout.readline)[0]:.1f} s")
        demo.terminate()
    sys.exit(bool(report.missed))


if __name__ == "__main__":
    main()
