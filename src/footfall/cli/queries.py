"""The commands that ask questions of runs."""

from __future__ import annotations

from typing import Any

import click

from footfall.cli import options, render
from footfall.errors import NotFoundError


@click.command()
@click.argument("query")
@options.source
@options.limit(20)
@click.option("--run", help="Search this one run, and list every occurrence in it.")
@options.filters
@options.deadline
@options.output
def search(query: str, as_json: bool, **rest: Any) -> None:
    """Find the runs in which a TQL pattern occurs.

    Exits with 0 if some run matches, 1 if none does, 2 for a bad query or option, 3 for input that cannot be read,
    and 4 if nothing matched but the deadline or the path cap left runs unsettled.

    \b
    Example:
      footfall search 'edit[file=@f] not preceded by tool[file=@f]' ~/.claude/projects
    """
    from footfall.tql.parser import parse

    parse(query)  # refuse a bad query before reading any file
    history = options.narrowed(rest)
    result = history.search(query, **rest)
    if not result.runs_in_window:
        options.check_agent(history, rest)
    options.answer(result, as_json, render.search)
    click.get_current_context().exit(0 if result.runs_matched else 4 if result.truncated else 1)


@click.command()
@options.source
@click.option("--detector", multiple=True, metavar="NAME", help="Run only this detector. May be repeated.")
@click.option("--run", help="Check this one run, and list every occurrence in it.")
@options.filters
@options.deadline
@options.output
def findings(as_json: bool, **rest: Any) -> None:
    """Run the detectors, and compare how their runs ended with all runs.

    \b
    Example:
      footfall findings ~/.codex/sessions --since 7d
    """
    history = options.narrowed(rest)
    result = history.findings(**rest)
    if not result.runs_in_window:
        options.check_agent(history, rest)
    options.answer(result, as_json, render.findings)


@click.command()
@options.source
@options.limit(50)
@options.filters
@options.output
def runs(as_json: bool, **rest: Any) -> None:
    """List runs, newest first, with their totals.

    \b
    Example:
      footfall runs ~/.claude/projects --limit 10
    """
    history = options.history_of(rest)
    result = history.runs(**rest)
    if not result.total:
        options.check_agent(history, rest)
    options.answer(result, as_json, render.runs)


@click.command()
@click.argument("run")
@options.source
@click.option("--max-steps", type=click.IntRange(1), help="Stop after so many steps.")
@options.tenant
@options.output
def show(run: str, tenant: str | None, max_steps: int | None, as_json: bool, **source: Any) -> None:
    """Show one run step by step. RUN is its id, the start of its id, or a file that holds one run.

    \b
    Example:
      footfall show 4746b2b9 ~/.claude/projects
    """
    ((history, run),) = options.located([run], source, tenant, NotFoundError)
    options.answer(history.tape(run, tenant=tenant, max_steps=max_steps), as_json, render.tape)


@click.command()
@click.argument("query")
@options.output
def explain(query: str, as_json: bool) -> None:
    """Check a query and say how it is read, without running it.

    \b
    Example:
      footfall explain 'tool(a) -> tool(b) | llm'
    """
    from footfall.tql.explain import explain

    options.answer(explain(query), as_json, render.explanation)


@click.command()
@options.config
@options.output
def detectors(config: str | None, as_json: bool) -> None:
    """List the detectors with their queries."""
    from footfall.analysis.detectors import DetectorList
    from footfall.config import Config

    options.answer(DetectorList(Config.read(config).all_detectors()), as_json, render.detectors)


COMMANDS = [search, findings, runs, show, explain, detectors]
