"""Each result as lines for a person to read."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from footfall.cli.terminal import amount, clipped, counted, lasting, moment, plain, styled, table, width

if TYPE_CHECKING:
    from footfall.analysis.detectors import DetectorList
    from footfall.analysis.excerpts import Excerpt
    from footfall.analysis.findings import Finding, Findings
    from footfall.analysis.hits import Hit, MatchedStep, Occurrence
    from footfall.analysis.rates import Outcomes
    from footfall.analysis.runs import RunList, Totals
    from footfall.analysis.search import SearchResult
    from footfall.analysis.survey import Coverage
    from footfall.analysis.tapes import Tape
    from footfall.tql.explain import Explanation

_OUTCOME_COLOURS = {"success": "green", "failure": "red", "abandoned": "yellow"}
_SEVERITY_COLOURS = {"high": "red", "medium": "yellow", "low": "blue"}
_NAME_WIDTHS = 14, 28  # the least and the most
_MOST_K, _MOST_TASKS = 10, 10
NO_RUN = "No run passes the filters."


def outcome_word(outcome: str) -> str:
    return styled(outcome, _OUTCOME_COLOURS.get(outcome), dim=outcome == "unknown")


def _severity(severity: str) -> str:
    return styled(severity.upper().ljust(6), _SEVERITY_COLOURS[severity], bold=True)


def _rate(outcomes: Outcomes) -> str:
    if outcomes.success_interval is None:
        return "no known outcome"
    low, high = outcomes.success_interval
    rate = f"{outcomes.success_rate:.0%}, 95% CI {low:.0%}-{high:.0%}"
    return f"{outcomes.success:,} of {outcomes.known:,} succeeded ({rate})"


def how_ended(outcomes: Outcomes) -> str:
    return _rate(outcomes) + (f", {outcomes.unknown:,} unknown" if outcomes.known and outcomes.unknown else "")


def _column(names: Iterable[str]) -> list[str]:
    """The names of steps that are shown together, all of one width."""
    least, most = _NAME_WIDTHS
    cells = [clipped(plain(name), most) for name in names]
    widest = max([least, *map(len, cells)])
    return [cell.ljust(widest) for cell in cells]


def _step(indent: str, index: int, kind: str, name: str, step: Excerpt) -> Iterator[str]:
    doubt = "-" if step.declined else "?" if step.unfinished else " "
    mark = styled("✗", "red") if step.error else styled(doubt, "yellow")
    room = width() - len(indent) - len(name) - 9
    head = f"{indent}{styled(f'{index:>4}', dim=True)} {mark} {styled(name, 'cyan' if kind == 'tool' else 'magenta')} "
    files = clipped(", ".join(step.files), room, keep_end=True) if step.files else None
    command = step.command and clipped("$ " + step.command, room)
    if command and all(file.rpartition("/")[2] in command for file in step.files):
        files = None
    output = "declined or cancelled" if step.declined else step.output or ("no result" if step.unfinished else None)
    lines = [plain(text) for text in (command, files, step.input and clipped(step.input, room)) if text]
    lines += [styled(clipped(text, room), dim=True) for text in (*step.change, None if step.change else output) if text]
    lines += [styled("incomplete: the sender dropped attributes", "yellow")] * step.incomplete
    for number, line in enumerate(lines or [""]):
        yield head + line if number == 0 else f"{indent}{' ' * (len(name) + 8)}{line}"


def matched_steps(spans: list[MatchedStep], indent: str, most: int) -> Iterator[str]:
    shown = spans if len(spans) <= most else [*spans[: most - 1], spans[-1]]
    for step, name in zip(shown, _column(step.name for step in shown), strict=True):
        if step is spans[-1] and len(shown) < len(spans):
            yield styled(f"{indent}       … {counted(len(spans) - len(shown), 'more step')}", dim=True)
        yield from _step(indent, step.step_index, step.kind, name, step)


def _occurrence(found: Occurrence, indent: str, most: int) -> Iterator[str]:
    yield from matched_steps(found.spans, indent, most)
    if found.spans_truncated:
        yield styled(f"{indent}       … and on to step {found.last_step}", dim=True)
    if found.captures:
        values = "  ".join(
            f"@{name} = {clipped(str(value), 60, keep_end=True)}" for name, value in found.captures.items()
        )
        yield styled(f"{indent}       {values}", "yellow")


def _hit(hit: Hit, indent: str = "", most: int = 12) -> Iterator[str]:
    times = f", {hit.count:,}{'+' * hit.count_capped} times" if hit.count > 1 or hit.count_capped else ""
    where = f"steps {hit.first_step}-{hit.last_step}" if hit.last_step > hit.first_step else f"step {hit.first_step}"
    details = f"{hit.agent}  {moment(hit.last_activity_ns)}  {where} of {hit.steps:,}{times}"
    outcome = "" if hit.outcome == "unknown" else "  " + outcome_word(hit.outcome)
    inexact = styled("  (inexact: the path cap was reached)", "yellow") if hit.inexact else ""
    yield f"{indent}{styled(hit.run, bold=True)}{outcome}  {styled(details, dim=True)}{inexact}"
    for number, found in enumerate(hit.occurrences or [hit]):
        yield from [""] * bool(number)
        yield from _occurrence(found, indent, most)


def _caveats(coverage: Coverage, inexact: int) -> Iterator[str]:
    if coverage.stopped == "deadline":
        reached = f"{coverage.runs_scanned:,} of {counted(coverage.runs_in_window, 'run')}"
        advice = f"Raise --deadline-ms, or go on with --cursor {coverage.next_cursor}"
        yield styled(f"Partial answer: the deadline passed after {reached}. {advice}", "yellow")
    if inexact:
        yield styled(
            f"Partial answer: the path cap was reached in {counted(inexact, 'run')}, which may hold a match.", "yellow"
        )
    yield from left_out(coverage.runs_outside_window, coverage.spans_skipped)


def left_out(runs_outside_window: int, spans_skipped: int = 0) -> Iterator[str]:
    if runs_outside_window:
        yield styled(f"Outside the time window: {counted(runs_outside_window, 'run')}.", dim=True)
    if spans_skipped:
        spans = counted(spans_skipped, "span")
        yield styled(f"Left out: {spans} that could not be read, or whose session id names another trace.", "yellow")


def search(result: SearchResult) -> Iterator[str]:
    for hit in result.matches:
        yield from _hit(hit)
        yield ""
    listed = f" Showing the newest {len(result.matches):,} (--limit)." if result.stopped == "limit" else ""
    ended = f"; {how_ended(result.outcomes)}" if result.outcomes.known else ""
    yield f"{result.runs_matched:,} of {counted(result.runs_scanned, 'run')} matched{ended}.{listed}"
    yield from _caveats(result, result.runs_inexact)


def _finding(finding: Finding, checked: int, examples: int) -> Iterator[str]:
    indent = " " * 7
    yield f"{_severity(finding.severity)} {styled(finding.title, bold=True)}  {styled(finding.name, dim=True)}"
    ended = f"; {how_ended(finding.outcomes)}" if finding.outcomes.known else ""
    times = counted(finding.occurrences, "time")
    yield f"{indent}{finding.runs_matched:,} of {counted(checked, 'run')}, {times}{ended}"
    for example in finding.examples[:examples]:
        yield from _hit(example, indent, 4)
    if others := [example.run for example in finding.examples[examples:]]:
        yield styled(clipped(f"{indent}also in {', '.join(others)}", width()), dim=True)
    yield ""


def findings(report: Findings) -> Iterator[str]:
    if report.runs_in_window:
        yield styled(f"{counted(report.runs_checked, 'run')} checked: {how_ended(report.baseline)}", bold=True)
    yield "" if report.runs_in_window else NO_RUN
    for finding in report.detectors:
        if finding.runs_matched:
            yield from _finding(finding, report.runs_checked, 5 if len(report.detectors) == 1 else 1)
    silent = [finding.name for finding in report.detectors if not (finding.runs_matched or finding.runs_inexact)]
    if silent and report.runs_checked:
        yield from (styled(line, dim=True) for line in textwrap.wrap("Nothing found by: " + ", ".join(silent), width()))
    yield from _caveats(report, max((finding.runs_inexact for finding in report.detectors), default=0))


def _cost(totals: Totals) -> str:
    return (
        "?"
        if totals.cost_usd is None
        else f"${totals.cost_usd:,.{2 if totals.cost_usd >= 0.1 else 4}f}{'+' * totals.cost_partial}"
    )


def _totals(totals: Totals) -> Iterator[str]:
    declined = f", {totals.tools_declined:,} declined" if totals.tools_declined else ""
    tools = f"{counted(totals.tool_calls, 'tool call')} ({totals.tool_errors:,} failed{declined})"
    yield f"{counted(totals.model_calls, 'model call')}, {tools}"

    def coverage(calls: int) -> str:
        return (
            f" (known for {calls:,} of {counted(totals.model_calls, 'model call')})"
            if calls < totals.model_calls
            else ""
        )

    cached = f", {amount(totals.cache_read_tokens)} of them cached" if totals.cache_read_tokens else ""
    tokens = f"{amount(totals.context_tokens)} in{cached}; {amount(totals.output_tokens)} out"
    yield f"Tokens: {tokens}{coverage(totals.calls_with_usage)}. Cost: {_cost(totals)}{coverage(totals.calls_priced)}"


def _reliability(result: RunList) -> Iterator[str]:
    if not (result.pass_k and result.pass_k_tasks):
        return
    chances = [f"{chance:.3f}" for chance in result.pass_k[:_MOST_K]]
    rows = [("pass^k", *chances), ("tasks", *(f"{count:,}" for count in result.pass_k_tasks[:_MOST_K]))]
    yield ""
    yield styled("Chance that k trials of a task all succeed:", bold=True)
    yield from table(("k", *(str(k) for k, _ in enumerate(chances, 1))), rows, 1)
    worst = result.tasks[:_MOST_TASKS]
    listed = f" (the worst {len(worst)} are listed)" if len(worst) < result.tasks_repeated else ""
    yield ""
    yield styled(f"{counted(result.tasks_repeated, 'task')} tried more than once{listed}:", bold=True)
    names = ("task", "agent", "model") if any(each.model for each in worst) else ("task", "agent")
    rows = [
        (
            *(plain(clipped(getattr(each, name) or "?", 60 if name == "task" else 40)) for name in names),
            f"{each.successes:,} of {each.trials:,}",
            *(f"{each.success_rate:.0%}", "{:.0%}-{:.0%}".format(*each.success_interval)),
        )
        for each in worst
    ]
    yield from table((*names, "succeeded", "rate", "95% CI"), rows, len(names))


def runs(result: RunList) -> Iterator[str]:
    tasks = [name for name in ("task", "trial") if any(getattr(run, name) is not None for run in result.runs)]
    header = ("run", "agent", *tasks, "last active", "outcome", "steps", "tools", "errors", "tokens in", "out", "cost")
    rows = [
        (
            *(plain(run.run), plain(clipped(run.agent, 20))),
            *("" if (value := getattr(run, name)) is None else plain(clipped(str(value), 28)) for name in tasks),
            *(moment(run.last_activity_ns), outcome_word(run.outcome)),
            *(f"{count:,}" for count in (run.steps, run.tool_calls, run.tool_errors)),
            *(amount(run.context_tokens), amount(run.output_tokens), _cost(run)),
        )
        for run in result.runs
    ]
    yield from [*table(header, rows, 4 + len(tasks)), ""] if rows else ()
    listed = f" (the newest {len(rows):,} are listed)" if 0 < len(rows) < result.total else ""
    if result.total:
        yield styled(f"{counted(result.total, 'run')}{listed}: {how_ended(result.outcomes)}", bold=True)
        yield from _totals(result.totals)
    else:
        yield NO_RUN
    yield from _reliability(result)
    if result.trials_unplaced:
        unplaced = counted(result.trials_unplaced, "run")
        yield styled(f"Not counted as repeats of their task, since their model is not known: {unplaced}.", "yellow")
    yield from left_out(result.runs_outside_window)


def tape(result: Tape) -> Iterator[str]:
    run = result.summary
    details = f"{run.agent}  {moment(run.start_ns)}  {counted(run.steps, 'step')}"
    details += "" if run.duration_ns is None else f" in {lasting(run.duration_ns)}"
    yield f"{styled(result.run, bold=True)}  {outcome_word(run.outcome)}  {styled(details, dim=True)}"
    yield from _totals(run)
    yield ""
    names = (
        step.tool or step.node or (step.model if step.kind == "llm" else step.agent) or step.name
        for step in result.steps
    )
    for step, name in zip(result.steps, _column(names), strict=True):
        yield from _step("" if step.agent in (None, run.agent) else "    ", step.index, step.kind, name, step)
    if result.truncated:
        yield styled(f"… {counted(run.steps - len(result.steps), 'more step')}", dim=True)


def explanation(result: Explanation) -> Iterator[str]:
    yield styled(result.query, bold=True)
    least, most = result.min_steps, result.max_steps
    extent = f"{least} or more steps" if most is None else f"{least} to {most} steps"
    yield f"matches       {counted(least, 'step') if most == least else extent}"
    if within := result.within:
        yield f"within        {lasting(within.duration_ns) if within.steps is None else counted(within.steps, 'step')}"
    yield plain(f"fields        {', '.join(result.fields) or 'none'}")
    yield f"captures      {', '.join('@' + name for name in result.captures) or 'none'}"
    yield f"size          {counted(result.atoms, 'atom')}, {counted(result.instructions, 'instruction')}"


def detectors(result: DetectorList) -> Iterator[str]:
    for number, detector in enumerate(result.detectors):
        yield from [""] * bool(number)
        yield f"{_severity(detector.severity)} {styled(detector.name, bold=True)}  {plain(detector.title)}"
        yield from (" " * 7 + plain(line) for line in textwrap.wrap(detector.summary, width() - 8))
        yield " " * 7 + styled(detector.query.replace("\n", " "), "cyan")
