"""The commands for CI: scan, check, info and init. Their flags and exit codes are Trajex's."""

from __future__ import annotations

import glob
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from footfall.cli import options, render_scan, terminal
from footfall.errors import FootfallError, UsageError

if TYPE_CHECKING:
    from footfall.history import History
    from footfall.testing.scanning import Scans

FAILED, UNUSUAL, CANNOT_TELL = 1, 2, 3
_CODES = {"pass": 0, "fail": FAILED, "cannot_tell": CANNOT_TELL}

_schema = click.option("--schema", metavar="FILE", help="Says which tools destroy, guard, pay or notify.")
_junit = click.option("--junit", metavar="FILE", help="Also write JUnit XML.")
_github = click.option("--github", is_flag=True, help="Also print annotations for GitHub Actions.")
_run = click.option("--run", metavar="ID", help="Only this run.")


def require_paths(paths: Iterable[str | None]) -> None:
    """A missing file is a fault of usage (2), so that it can be told from a damaged one (3)."""
    for path in filter(None, paths):
        if path != "-" and not os.path.exists(full := os.path.expanduser(path)) and not glob.glob(full, recursive=True):
            raise UsageError(f"{path}: no such file or folder")


def write(path: str, text: str) -> None:
    from footfall.trace import files

    try:
        files.write(path, text)
    except OSError as error:
        raise UsageError(f"{path}: cannot be written: {error.strerror}") from None


def runs_named(rest: dict[str, Any]) -> History | None:
    """None where the paths alone say which runs are meant. Otherwise this leaves only the filters in `rest`."""
    require_paths(rest["paths"])
    if rest["paths"] and not any(rest[key] for key in rest.keys() - {"paths", "config", "pricing", "data_dir"}):
        return None
    return options.history_of(rest)


def _scanned(history: History | None, rest: dict[str, Any], schema: str | None, info: bool) -> Scans:
    from footfall.testing.scanning import scan_all

    if history is not None:
        return scan_all(history, schema=schema, include_info=info, **rest)
    with terminal.ProgressBar("Reading") as progress:
        settings = {"config": rest["config"], "pricing": rest["pricing"], "progress": progress}
        return scan_all(*rest["paths"], schema=schema, include_info=info, **settings)


def _deliver(result: Scans, name: str, junit: str | None, github: bool, as_json: bool, *, strict: bool = False) -> None:
    from footfall.testing import ci

    if not result.reports:
        terminal.complain("no run passes the filters, so nothing was checked", "warning")
    if junit:
        write(junit, ci.junit(result, name, strict=strict))
    for line in ci.github_annotations(result) if github else ():
        click.echo(line, err=as_json)
    if as_json:
        reports = [replace(report, trace_id=report.shown_id) for report in result.reports]
        terminal.show_json({"verdict": result.verdict, "reports": reports, "unread": result.unread})


@click.command()
@options.source
@_schema
@click.option("--info", is_flag=True, help="Include the INFO findings.")
@options.limit(20)
@options.filters
@_junit
@_github
@options.no_color
@options.as_json
def scan(
    schema: str | None, info: bool, limit: int, junit: str | None, github: bool, as_json: bool, **rest: Any
) -> None:
    """Find loops, errors that runs ended on, what the detectors know, and what a schema forbids.

    Exits with 1 if a run fails, 2 for a missing file, and 3 if nothing fails but some input could not be judged.

    \b
    Example:
      footfall scan tests/traces --schema tools.json --junit scan.xml
    """
    require_paths([schema])
    history = runs_named(rest)
    result = _scanned(history, rest, schema, info)
    if history is None:
        options.report_faults(result.audit)
    if not as_json:
        terminal.show(render_scan.scans(result, limit))
    _deliver(result, "footfall scan", junit, github, as_json)
    click.get_current_context().exit(_CODES[result.verdict])


class _Check(click.Command):
    """Here 1 and 2 are verdicts, so every fault of input or usage exits with 3."""

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        try:
            return super().parse_args(context, args)
        except click.ClickException as error:
            error.show()
            context.exit(CANNOT_TELL)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except FootfallError as error:
            terminal.show_error(error)
            context.exit(CANNOT_TELL)


@click.command(cls=_Check)
@options.source
@_schema
@click.option("--baseline", metavar="NAME", help="Check against this baseline instead: a name, an id or a JSON file.")
@options.limit(20)
@options.filters
@_junit
@_github
@options.no_color
@options.as_json
def check(
    schema: str | None, baseline: str | None, limit: int, junit: str | None, github: bool, as_json: bool, **rest: Any
) -> None:
    """Scan, and print only the failures; or check runs against a baseline.

    Exits with 1 for a failure or a HIGH anomaly, 2 for a MEDIUM one, and 3 for any fault of input.

    \b
    Examples:
      footfall check tests/traces
      footfall check new_run.json --baseline support-bot
    """
    from footfall.testing.baselines import BaselineModel
    from footfall.testing.scanning.departures import check_all

    if schema and baseline is not None:
        raise UsageError("--schema goes with a scan, which --baseline replaces: run `check` once with each")
    model = None if baseline is None else BaselineModel.load(baseline, data_dir=rest["data_dir"])
    history = runs_named(rest)
    if model is None:
        result = _scanned(history, rest, schema, False)
    else:
        result = check_all(model, rest["paths"]) if history is None else check_all(model, history, **rest)
    if history is None:
        options.report_faults(result.audit)
    if model is not None and not as_json:
        terminal.show(render_scan.scans(result, limit, labels=False))
    elif not as_json and (lines := list(render_scan.failures(result))):
        click.echo("\n".join(lines), err=True)
    _deliver(result, "footfall check", junit, github, as_json, strict=model is not None)
    is_unusual = model is not None and any(report.warnings for report in result.reports)
    click.get_current_context().exit(_CODES[result.verdict] or UNUSUAL * is_unusual)


@click.command()
@click.argument("paths", nargs=-1, required=True, metavar="PATH...")
@_run
@options.as_json
def info(paths: tuple[str, ...], run: str | None, as_json: bool) -> None:
    """Sum up each run in some files: its prompt, steps, tools, duration, framework and model.

    \b
    Example:
      footfall info trace.json
    """
    from footfall.testing.overview import overviews

    require_paths(paths)
    options.answer(overviews(paths, run), as_json, render_scan.info)


@click.command()
@click.argument("path")
@click.option("--out", metavar="FILE", default="test_agent.py", show_default=True, help="Where to write; - prints.")
@_schema
@_run
@click.option("--force", is_flag=True, help="Replace the file if it exists.")
def init(path: str, out: str, schema: str | None, run: str | None, force: bool) -> None:
    """Write pytest tests that fail on a run's faults, and pass once they are fixed.

    \b
    Example:
      footfall init trace.json --out tests/test_agent.py
    """
    from footfall.testing.generating import tests_for

    require_paths([path, schema])
    code, failing = tests_for(path, out, schema, run=run)
    if out == "-":
        return click.echo(code.encode(), nl=False)
    if os.path.isfile(out) and not force and Path(out).read_bytes() not in (b"", code.encode()):
        raise UsageError(f"{out} exists; give another --out, or --force to replace it")
    write(out, code)
    tests = f"{terminal.counted(failing, 'test')} will fail until the agent is fixed"
    return terminal.show(
        [terminal.plain(f"Wrote {out}: {tests if failing else 'no fault was found, so its tests pass'}.")]
    )


COMMANDS = [scan, check, info, init]
