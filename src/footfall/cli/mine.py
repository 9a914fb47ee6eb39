"""The command that mines patterns."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from footfall.cli import options
from footfall.cli.terminal import counted, moment, plain, styled, width

if TYPE_CHECKING:
    from footfall.analysis.mining.results import MinedPattern, Patterns

_HEADINGS = {
    "failure": "Goes with failure",
    "success": "Goes with success",
    "after": "More common after the change",
    "before": "More common before the change",
}
_RUNS = {"failure": "failing runs", "success": "succeeding runs", "after": "runs after", "before": "runs before"}
_SIMILAR_SHOWN = 2


def _points(difference: float) -> str:
    return f"{difference * 100:+.0f}"


def _pattern(number: int, found: MinedPattern, by_outcome: bool) -> Iterator[str]:
    yield f"{number:>2}. {styled(found.query, 'cyan', bold=True)}"
    shares = " and ".join(f"{each.share:.0%} of {_RUNS[each.group]} ({each.runs_matched:,})" for each in found.shares)
    yield f"    matches {counted(found.runs_matched, 'run')}: {shares}"
    if found.success_interval is not None and found.success_rate_without is not None:
        low, high = found.success_interval
        rate = f"{found.success_rate:.0%} with it (95% CI {low:.0%}-{high:.0%})"
        yield f"    success rate: {rate}, {found.success_rate_without:.0%} without"
    held = found.held_out
    yield (
        f"    held out: {'failure rate' if by_outcome else 'share of runs after'} {_points(held.difference)} points "
        f"(95% CI {' to '.join(map(_points, held.interval))}), {_points(held.adjusted_difference)} at like length and "
        f"agent; p {f'= {found.p_value:.1g}' if found.p_value >= 1e-12 else '< 1e-12'}"
    )
    for query in found.similar[:_SIMILAR_SHOWN]:
        yield styled(f"    related: {query}", dim=True)
    yield styled(f"    examples: {', '.join(found.example_runs)}", dim=True)


def _lines(result: Patterns) -> Iterator[str]:
    if change := result.change:
        values = f": {change.from_} -> {change.to}" if change.to else ""
        yield plain(f"{result.agent}, {moment(change.at_ns)}, {change.dimension}{values} ({change.verdict})")
    yield from textwrap.wrap(result.summary, width())
    for number, found in enumerate(result.patterns):
        if not number or found.goes_with != result.patterns[number - 1].goes_with:
            yield from ("", styled(_HEADINGS[found.goes_with], bold=True))
        yield from _pattern(number + 1, found, change is None)
    remarks = list(result.notes)
    if result.enough_runs:
        held_out = f"{result.runs_held_out:,} others" + ", and then the other way round" * result.halves_swapped
        remarks.append(
            f"Chosen on {result.runs_chosen_on:,} runs and tested on {held_out}: "
            f"{counted(result.candidates, 'candidate')} scored, {result.patterns_tested} tested."
        )
    if result.patterns:
        remarks.append(result.caveat)
    yield from [""] * bool(remarks)
    for remark in remarks:
        yield from textwrap.wrap(remark, width())


@click.command()
@options.source
@click.option(
    "--change",
    metavar="DIMENSION",
    help="Compare the runs after a change with those before: 'worst', or a dimension such as system_prompt.",
)
@click.option("--at", metavar="TIME", help="Of several changes, the one nearest to this time.")
@click.option("--sample", type=int, metavar="RUNS", help="Mine only the newest so many.  [default: 100000]")
@options.window
@options.tenant
@options.deadline
@options.output
def mine(as_json: bool, **rest: Any) -> None:
    """Find short TQL patterns that go with failure, or with a change.

    \b
    Example:
      footfall mine trajectories/ --outcomes results.json
    """
    history = options.history_of(rest)
    result = history.mine(**{name: value for name, value in rest.items() if value is not None})
    if not result.enough_runs:
        options.check_agent(history, rest)
    options.answer(result, as_json, _lines)


COMMANDS = [mine]
