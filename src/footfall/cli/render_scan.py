"""Scans, baselines and verdicts as lines for a terminal."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from footfall.cli.terminal import clipped, counted, plain, styled, table

if TYPE_CHECKING:
    from footfall.testing.baselines import BaselineModel
    from footfall.testing.baselines.database import Entry
    from footfall.testing.regressions import TraceDiff
    from footfall.testing.scanning import ScanReport, Scans

_COLOURS = {"FAIL": "red", "WARN": "yellow", "INFO": "cyan"}
_VERDICTS = {"regression": ("REGR", "red"), "improvement": ("IMPR", "green"), "change": ("CHNG", "cyan")}
_INDENT = " " * 8
_TOOLS_SHOWN = 15


def _name(report: ScanReport, *, alone: bool = True) -> str:
    from footfall.testing.listing import inert

    # A recorded id never begins a line, where a CI runner might read it as a command.
    run = f"run {inert(report.shown_id)}"
    return run if report.path is None else report.path if alone else f"{report.path}, {run}"


def _report(report: ScanReport, *, alone: bool, labels: bool) -> Iterator[str]:
    from footfall.testing.listing import shown
    from footfall.testing.scanning.reports import explanation

    about = [counted(report.steps, "step"), counted(report.tool_calls, "tool call")]
    about += [shown(report.prompt)] * bool(report.prompt)
    yield f"{styled(_name(report, alone=alone), bold=True)}  {styled(', '.join(about), dim=True)}"
    for finding in report.findings:
        colour = _COLOURS[finding.level]
        title = f"{styled(finding.level, colour, bold=True)}  {plain(finding.title)}"
        yield from ("", f"  {title if labels else styled(finding.title, colour)}")
        yield from (_INDENT + plain(line) for line in explanation(finding))
    yield from (f"  {styled('CANNOT TELL', 'magenta', bold=True)}  {plain(why)}" for why in report.unknown)
    yield ""


def scans(result: Scans, limit: int, *, labels: bool = True) -> Iterator[str]:
    """Without `labels`, for anomalies, whose titles carry their severities."""
    reports, files = result.reports, Counter(report.path for report in result.reports)
    noted = [report for report in reports if report.findings or report.unknown or len(reports) == 1]
    noted.sort(key=lambda report: (not report.has_failures, not report.unknown, not report.warnings))
    for report in noted[:limit]:
        yield from _report(report, alone=files[report.path] == 1, labels=labels)
    if len(noted) > limit:
        yield from (
            styled(f"… and {counted(len(noted) - limit, 'more run')} with findings (see --limit)", dim=True),
            "",
        )
    if len(noted) > 1:
        runs = Counter(key for report in noted for key in {(f.level, f.check_name) for f in report.findings})
        names = dict(zip(_COLOURS, _COLOURS if labels else ("HIGH", "MEDIUM", "LOW"), strict=True))
        ranked = sorted(runs, key=lambda key: ([*_COLOURS].index(key[0]), -runs[key], key[1]))
        rows = [
            (styled(names[level], _COLOURS[level]), plain(name), f"{runs[level, name]:,}") for level, name in ranked
        ]
        yield from (*table(("level", "check", "runs"), rows, 2), "")
    failed, warned = sum(report.has_failures for report in noted), sum(bool(report.warnings) for report in noted)
    counts = (
        f"{failed:,} failed, {warned:,} with warnings" if labels else f"{failed:,} with HIGH, {warned:,} with MEDIUM"
    )
    if unsettled := sum(bool(report.unknown) for report in noted):
        counts += f", {unsettled:,} unsettled"
    if unread := {path for path, _ in result.unread}:
        counts += f"; {counted(len(unread), 'file')} not wholly read"
    yield styled(f"{counted(len(reports), 'run')}: {counts}.", bold=True)
    if failed and labels and all(report.path for report in noted):
        yield "`footfall init` writes tests that catch the failures."


def failures(result: Scans) -> Iterator[str]:
    files = Counter(report.path for report in result.reports)
    for report in result.reports:
        if report.verdict != "pass":
            name = _name(report, alone=files[report.path] == 1)
            yield from (plain(f"FAIL  {name}: {finding.title}") for finding in report.failures)
            yield from (plain(f"CANNOT TELL  {name}: {why}") for why in report.unknown)


def info(traces: Sequence[dict[str, Any]]) -> Iterator[str]:
    for number, facts in enumerate(traces):
        rows = {
            "Trace ID": facts["id"],
            "Prompt": clipped(str(facts["prompt"]), 200),
            "Status": facts["status"],
            "Steps": f"{facts['steps']:,} ({counted(facts['tool_calls'], 'tool call')}, {facts['errors']:,} failed)",
            "Tools called": ", ".join(facts["tools"]) or "none",
            "Duration": None if facts["duration_ms"] is None else f"{facts['duration_ms']:.0f}ms",
            "Framework": facts["framework"],
            "Model": facts["model"],
        }
        yield from [""] * bool(number)
        yield from (
            styled(f"{key}:".ljust(15), dim=True) + plain(value or "not recorded") for key, value in rows.items()
        )


def learned(baseline: BaselineModel) -> Iterator[str]:
    tools = sorted(baseline.patterns["tool_frequency"].items(), key=lambda entry: -entry[1]["runs"])
    rows = [
        (plain(clipped(name, 60)), f"{use['present_in_pct']:.0%}", f"{use['mean']:.1f}", f"{use['max']:,}")
        for name, use in tools[:_TOOLS_SHOWN]
    ]
    yield from (plain(baseline.summary()), "", *table(("tool", "in runs", "mean calls", "most"), rows, 1))
    if len(tools) > _TOOLS_SHOWN:
        yield styled(f"… and {len(tools) - _TOOLS_SHOWN:,} more", dim=True)
    yield ""


def baselines(entries: Sequence[Entry]) -> Iterator[str]:
    rows = [
        (each.id[:8], plain(each.name), plain(each.agent_name or "-"), each.created_at[:19], f"{each.trace_count:,}")
        for each in entries
    ]
    yield from table(("id", "name", "agent", "created", "traces"), rows, 4) if rows else ["No baseline is saved."]


def verdicts(result: TraceDiff) -> Iterator[str]:
    yield ""
    for finding in (*result.regressions, *result.improvements, *result.changes):
        label, colour = _VERDICTS[finding.severity]
        yield f"  {styled(label, colour, bold=True)}  [{finding.check}] {plain(finding.title)}"
    yield styled(f"Verdict on b against a: {result.summary()}.", bold=True)
