"""The command that tries a guard's rules on past runs."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from footfall.cli import options, render
from footfall.cli.terminal import clipped, counted, moment, plain, styled, table, width

if TYPE_CHECKING:
    from footfall.guard.backtest import Backtest, Stop


@click.command()
@click.argument("rules")
@options.source
@click.option("--baseline", metavar="NAME", help="Judge by this baseline too: a name, an id or a JSON file.")
@click.option("--min-severity", type=click.Choice(["HIGH", "MEDIUM", "LOW"], False), default="HIGH", show_default=True)
@options.limit(10)
@options.filters
@options.as_json
def backtest(rules: str, baseline: str | None, min_severity: str, as_json: bool, **rest: Any) -> None:
    """Show which calls a guard would have stopped in past runs, and how those runs ended.

    RULES is a TOML file with [rules.NAME] tables, one TQL query or one assertion; give '' to judge by a baseline alone.
    Exits with 0 whatever it finds, 2 for a bad rule or option, and 3 for input that cannot be read.

    \b
    Examples:
      footfall backtest footfall.toml --since 30d
      footfall backtest 'never_before("refund", "get_order")' logs/
    """
    from footfall.guard import Guard
    from footfall.testing.baselines import BaselineModel

    model = None if baseline is None else BaselineModel.load(baseline, data_dir=rest["data_dir"])
    guard = Guard(rules or [], baseline=model, min_severity=min_severity, config=rest["config"])  # before any reading
    history = options.history_of(rest)
    result = history.backtest(guard, **rest)
    if not result.runs_checked:
        options.check_agent(history, rest)
    options.answer(result, as_json, _lines)


def _stop(stop: Stop) -> Iterator[str]:
    details = f"{stop.agent}  {moment(stop.last_activity_ns)}  at step {stop.step} of {stop.steps:,}"
    outcome = "" if stop.outcome == "unknown" else "  " + render.outcome_word(stop.outcome)
    yield f"{styled(stop.run, bold=True)}{outcome}  {styled(details, dim=True)}"
    for alert in stop.alerts:
        words = f"{'cannot decide' if alert.undecided else alert.action}: {alert.rule}"
        yield styled(clipped(f"  {words}{f' - {alert.message}' * bool(alert.message)}", width()), "yellow")
    yield from render.matched_steps(stop.spans, "", 6)
    yield ""


def _lines(result: Backtest) -> Iterator[str]:
    for stop in result.stops:
        yield from _stop(stop)
    rows = [
        [
            plain(clipped(rule.name, width() - 50)),
            rule.action,
            *(
                f"{n:,}"
                for n in (rule.runs_stopped, rule.outcomes.success, rule.outcomes.known - rule.outcomes.success)
            ),
            f"{rule.outcomes.unknown:,}",
        ]
        for rule in result.rules
    ]
    yield from table(("rule", "action", "runs", "succeeded", "did not", "unknown"), rows, 2)
    yield ""
    ended = f"; {render.how_ended(result.outcomes)}" if result.outcomes.known else ""
    yield f"{result.runs_stopped:,} of {counted(result.runs_checked, 'run')} would have been stopped{ended}."
    if result.other_outcomes.known:
        yield f"Of the others, {render.how_ended(result.other_outcomes)}."
    if result.next_cursor:
        yield styled(f"Showing the newest {len(result.stops):,} (--limit).", dim=True)
    for rule in result.rules:
        if rule.runs_undecided:
            runs = counted(rule.runs_undecided, "run")
            yield styled(f"{rule.name} could not be judged in {runs}, which stops a call too.", "yellow")
    yield from render.left_out(result.runs_outside_window, result.spans_skipped)


COMMANDS = [backtest]
