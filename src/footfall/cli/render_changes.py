"""The radar's answer as a timeline for a person to read."""

from __future__ import annotations

import shlex
import textwrap
from collections.abc import Iterator, Sequence

from footfall.analysis.radar.measures import METRICS
from footfall.analysis.radar.results import AgentChanges, Change, Changes, Detail, PlacedRun
from footfall.analysis.radar.wording import LABELS, chance, listed, quantity, way
from footfall.cli.render import NO_RUN, left_out
from footfall.cli.terminal import clipped, counted, moment, plain, styled, table, width

_VERDICTS = {
    "regression": ("REGRESSION", "red"),
    "improvement": ("IMPROVEMENT", "green"),
    "neutral": ("NEUTRAL", None),
    "insufficient_data": ("TOO FEW RUNS", "yellow"),
}
_DIFF_COLOURS = {"-": "red", "+": "green"}
_BARS = "▁▂▃▄▅▆▇█"
_INDENT = "    "
_LABEL_WIDTH = 15
_MOST_IN_FULL = 5  # of more agents, one without a change gets a single line


def _wrapped(text: str, colour: str | None = None, *, dim: bool = False) -> list[str]:
    lines = textwrap.wrap(plain(text), width() - len(_INDENT), break_on_hyphens=False)
    return [styled(line, colour, dim=dim) for line in lines]


def _verdict(verdict: str) -> str:
    word, colour = _VERDICTS[verdict]
    return styled(word.ljust(12), colour, bold=True)


def _sparklines(agent: AgentChanges) -> Iterator[str]:
    """The metrics that vary, each from zero to its own peak."""
    periods = agent.timeline
    for metric in METRICS:
        values = [getattr(period, metric.name, None) for period in periods]
        known = [value for value in values if value is not None]
        if known and min(known) < (top := max(known)):
            bars = "".join(" " if value is None else _BARS[round(value / top * (len(_BARS) - 1))] for value in values)
            extremes = " to ".join(dict.fromkeys(quantity(metric, value) for value in (min(known), max(known))))
            yield f"{metric.label:{_LABEL_WIDTH}}{bars}  {styled(extremes, dim=True)}"


def _marks(agent: AgentChanges) -> list[str]:
    times = [change.at_ns or 0 for change in agent.changes]
    marks = "".join("▲" if any(each.start_ns <= at <= each.end_ns for at in times) else " " for each in agent.timeline)
    return [" " * _LABEL_WIDTH + marks.rstrip()] * bool(times)


def _detail(detail: Detail) -> Iterator[str]:
    for line in detail.lines or ():
        if line == "@@":
            yield styled("  …", dim=True)
            continue
        for part in textwrap.wrap(plain(line[1:]), width() - len(_INDENT) - 2) or [""]:
            yield styled(f"{line[0]} {part}", _DIFF_COLOURS.get(line[0]), dim=line[0] == " ")
    if detail.lines_truncated:
        yield styled("  … the diff is cut short", "yellow")
    for sign, names in (("-", detail.removed), ("+", detail.added)):
        yield from _wrapped(f"{sign} {', '.join(names)}", _DIFF_COLOURS[sign]) if names else ()
    if detail.definitions_changed:
        yield "the same tools, with other definitions"
    for each in detail.changed or ():
        yield plain(f"{each.key}: {each.before or '(unset)'} → {each.after or '(unset)'}")
    for path in detail.paths or ():
        yield f"{path.before_share:>4.0%} → {path.after_share:>4.0%}  {clipped(plain(path.path), width() - 18)}"


def _metrics(change: Change) -> list[str]:
    rows, notes = [], [""]
    for metric in METRICS:
        delta = getattr(change.deltas, metric.name)
        if delta.before is not None or delta.after is not None:
            is_worse = delta.significant and (delta.after - delta.before) * metric.worse > 0
            colour = "red" if is_worse else "green" if delta.significant else None
            cells = [metric.label, quantity(metric, delta.before), quantity(metric, delta.after)]
            cells += [f"{delta.n_before:,} / {delta.n_after:,}", chance(delta.p_value)]
            rows.append([styled(cell, colour) for cell in cells])
            notes.append(styled("  worse" if is_worse else "  better", colour) if delta.significant else "")
    sides = ("the other", "this") if change.is_comparison else ("before", "after")
    return [line + note for line, note in zip(table(("", *sides, "runs", "test"), rows, 1), notes, strict=True)]


def _effects(change: Change) -> Iterator[str]:
    yield from _metrics(change) if change.decided_by else _wrapped(change.explanation, dim=True)
    if change.blame:
        yield from _wrapped(f"Blame: {change.blame.explanation}.")
    for moved in change.detectors:
        rates = f"{moved.before:.0%} → {moved.after:.0%} of runs ({chance(moved.p_value)})"
        yield from _wrapped(f"{moved.title}: {rates}, such as {', '.join(moved.example_runs)}")
        yield "  " + styled(moved.query.replace("\n", " "), "cyan")
    if change.detectors_inexact:
        names = ", ".join(change.detectors_inexact)
        yield from _wrapped(f"The path cap left some runs unsettled, and out of the rates, for: {names}", "yellow")
    before, after = change.example_runs.before, change.example_runs.after
    if before and after and change.verdict != "neutral":
        yield styled(f"Compare: footfall diff {shlex.join((before[0], after[0]))}", dim=True)


def _heading(change: Change) -> str:
    old, new = (clipped(plain(value), 60) for value in (change.from_, change.to))
    values = f"{new} beside {old}" if change.is_comparison else f"{old} → {new}{plain(way(change))}"
    return styled(LABELS[change.dimension], bold=True) + f"  {values}" * (change.dimension != "behavior")


def _entries(changes: Sequence[Change]) -> Iterator[str]:
    """Oldest first. Changes that were judged on the same runs are one entry."""
    groups: dict[object, list[Change]] = {}
    for change in sorted(changes, key=lambda change: change.at_ns or 0):
        groups.setdefault((change.at_ns, repr(change.deltas), repr(change.example_runs)), []).append(change)
    for group in groups.values():
        first = group[0]
        when = moment(first.at_ns) + (f" to {moment(first.until_ns)}" if isinstance(first.until_ns, int) else "")
        yield ""
        for change in group:
            lead = f"{when}  {_verdict(first.verdict)}" if change is first else " " * (len(when) + 14)
            yield f"{lead}  {_heading(change)}"
        shown = {change.dimension for change in group}
        body = [line for change in group if change.detail for line in _detail(change.detail)]
        if others := [name for name in first.co_changes if name not in shown]:
            body += _wrapped(f"Together with {listed(others)}.")
        yield from (_INDENT + line for line in (*body, *_effects(first)))


def _agent(agent: AgentChanges) -> Iterator[str]:
    moments = dict.fromkeys(map(moment, (agent.first_run_ns, agent.last_run_ns)))
    times = "" if agent.first_run_ns is None else f", {' to '.join(moments)}"
    tenant = f"tenant {agent.tenant}, " if agent.tenant else ""
    yield f"{styled(agent.agent, bold=True)}  {styled(tenant + counted(agent.runs, 'run') + times, dim=True)}"
    summary = agent.summary.removeprefix(f"{agent.agent}: ")
    yield from _wrapped(summary[0].upper() + summary[1:])
    if len(agent.timeline) >= 4 and (sparklines := list(_sparklines(agent))):
        yield from ("", *sparklines, *_marks(agent))
    yield from _entries(agent.changes)
    if agent.comparisons:
        yield from ("", styled("Side by side", bold=True), *list(_entries(agent.comparisons))[1:])
    yield from [""] * bool(agent.changes or agent.comparisons)
    if agent.current:
        yield from _wrapped(
            "Lately: " + "; ".join(f"{LABELS[name]} {to}" for name, to in agent.current.items()), dim=True
        )
    if agent.varied and (agent.changes or agent.comparisons):
        yield from _wrapped(f"Also varied, with no value taking over: {listed(agent.varied)}.", dim=True)
    if agent.volatile and listed(agent.volatile) not in summary.rpartition(". ")[2]:
        yield from _wrapped(f"Too volatile to search: {listed(agent.volatile)}.", "yellow")
    if 0 < agent.runs_untimed < agent.runs:
        yield styled(f"Left out: {counted(agent.runs_untimed, 'run')} without times.", "yellow")
    if agent.truncated:
        yield styled("There are more changes than are listed; these rank highest.", "yellow")


def _placed(run: PlacedRun) -> Iterator[str]:
    yield f"{styled(run.run, bold=True)}  {styled(f'{moment(run.start_ns)}  {run.outcome}', dim=True)}"
    yield "It ran downstream of:" if run.downstream_of else "It ran downstream of no change in this window."
    for each in run.downstream_of:
        yield f"{moment(each.at_ns)}  {_verdict(each.verdict)}  {LABELS[each.dimension]}  {plain(each.to)}"


def _is_quiet(agent: AgentChanges) -> bool:
    """Whether its summary says all that was found, and all that was left out."""
    return not (agent.changes or agent.comparisons or 0 < agent.runs_untimed < agent.runs)


def changes(result: Changes) -> Iterator[str]:
    is_crowded = len(result.agents) > _MOST_IN_FULL
    in_full = [agent for agent in result.agents if not (is_crowded and _is_quiet(agent))]
    for number, agent in enumerate(in_full):
        yield from [""] * bool(number)
        yield from _agent(agent)
    if quiet := [agent for agent in result.agents if is_crowded and _is_quiet(agent)]:
        yield from ("", styled("The other agents", bold=True)) if in_full else ()
        for agent in quiet:
            text = f"tenant {agent.tenant}, " * bool(agent.tenant) + agent.summary
            yield from textwrap.wrap(plain(text), width(), subsequent_indent=_INDENT, break_on_hyphens=False)
    if result.run:
        yield from ("", *_placed(result.run))
    if not result.agents:
        yield NO_RUN
    if len(result.agents) > 1 and not any(agent.changes or agent.comparisons for agent in result.agents):
        yield from ("", styled("Each agent was analysed alone. To compare them as one, add --merge-agents.", dim=True))
    if result.truncated:
        yield styled(f"Partial answer: only the {len(result.agents)} busiest agents were analysed.", "yellow")
    yield from left_out(result.runs_outside_window)
