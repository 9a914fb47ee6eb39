"""The verbs of the Python interface, which the commands and the routes call too."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Unpack

import polars as pl

from footfall.analysis import details, detectors, drafts, export, export_steps, findings, outlines, runs, search, tapes
from footfall.analysis.diff import Diff, diff
from footfall.analysis.events.verbs import EventVerbs
from footfall.analysis.mining.results import DEFAULT_SAMPLE, Patterns
from footfall.analysis.opened import OpenRun
from footfall.analysis.radar.results import Changes
from footfall.analysis.runs import RunPage
from footfall.analysis.scope import Filters, Scope
from footfall.analysis.times import Time
from footfall.analysis.trend import Trend, trend
from footfall.analysis.vocabulary import NAMED, Named, Vocabulary, vocabulary
from footfall.config import Config
from footfall.deadline import DEFAULT_DEADLINE_MS, Deadline
from footfall.model.prices import Prices

if TYPE_CHECKING:
    from footfall.guard import Guard
    from footfall.guard.backtest import Backtest
    from footfall.guard.rules import Rules


class History(EventVerbs):
    """Some runs to ask questions of.

    The verbs over many runs take the filters `since` and `until` (an age such as "7d", a date, RFC 3339 or
    nanoseconds), `agent`, `outcome`, `tenant`, and `cursor` (an earlier answer's `next_cursor`).
    """

    def __init__(self, config: Config, prices: Prices) -> None:
        self.config, self.prices, self._event_rules = config, prices, config.events

    def search(
        self,
        query: str,
        *,
        limit: int = 50,
        run: str | None = None,
        strips: bool = False,
        baseline: bool = False,
        mask_secrets: bool = False,
        deadline_ms: float | None = DEFAULT_DEADLINE_MS,
        **filters: Unpack[Filters],
    ) -> search.SearchResult:
        """The runs in which a TQL pattern occurs, newest first. With `run`: its occurrences in that run.

        >>> history.search("test[error] ..> edit ..> test[not error]").matches[0].first_step

        `strips` adds each run as a letter a step, and `baseline` how all the scanned runs ended.
        `mask_secrets` hides credentials in the steps' excerpts, but not in ids, names or captures.
        """
        with self.view() as view:
            scope = Scope.of(filters, view.now_ns)
            return search.search(
                view,
                query,
                scope,
                limit=limit,
                run=run,
                deadline=Deadline(deadline_ms),
                strips=strips,
                baseline=baseline,
                mask_secrets=mask_secrets,
            )

    def findings(
        self,
        *,
        detector: str | Iterable[str] = (),
        run: str | None = None,
        deadline_ms: float | None = DEFAULT_DEADLINE_MS,
        **filters: Unpack[Filters],
    ) -> findings.Findings:
        """What each detector (or each named one) finds, and how those runs ended against all runs.

        With `run`: what they find in that run, with the occurrences.
        """
        chosen = detectors.pick(self.config.all_detectors(), [detector] if isinstance(detector, str) else detector)
        with self.view() as view:
            return findings.findings(view, chosen, Scope.of(filters, view.now_ns), Deadline(deadline_ms), run)

    def changes(
        self,
        *,
        environment: str | None = None,
        run: str | None = None,
        behavior_threshold: float | None = None,
        merge_agents: bool = False,
        mask_secrets: bool = False,
        deadline_ms: float | None = DEFAULT_DEADLINE_MS,
        **filters: Unpack[Filters],
    ) -> Changes:
        """What changed in each agent, and whether it hurt. With `run`: the changes which that run came after.

        >>> history.changes(agent="support-bot").agents[0].summary

        `merge_agents` takes a tenant's agents for one. `mask_secrets` hides credentials in each change's `detail`.
        """
        from footfall.analysis.radar.report import changes  # SciPy is slow to import

        with self.view() as view:
            asked = view, Scope.of(filters, view.now_ns), self.config.all_detectors(), Deadline(deadline_ms)
            return changes(
                *asked,
                environment=environment,
                run=run,
                behavior_threshold=behavior_threshold,
                merge_agents=merge_agents,
                masks=mask_secrets,
            )

    def backtest(
        self,
        rules: Rules | Guard | None = None,
        *,
        limit: int = 10,
        deadline_ms: float | None = None,
        **filters: Unpack[Filters],
    ) -> Backtest:
        """Where some rules, or a guard with its baseline, would have stopped each run. By default, footfall.toml's.

        >>> history.backtest("edit[file=@f] not preceded by tool[read, file=@f]").stops[0].step
        """
        from footfall.guard.backtest import backtest, checks_for

        checks = checks_for(rules, self.config)
        with self.view() as view:
            return backtest(view, checks, Scope.of(filters, view.now_ns), limit, Deadline(deadline_ms))

    def mine(
        self,
        *,
        change: str | None = None,
        at: Time | None = None,
        sample: int = DEFAULT_SAMPLE,
        deadline_ms: float | None = DEFAULT_DEADLINE_MS,
        **filters: Unpack[Filters],
    ) -> Patterns:
        """Short TQL patterns that tell failing runs from succeeding ones, among the newest `sample` of those.

        >>> history.mine(agent="support-bot").patterns[0].query

        `change` compares the runs after one of the radar's changes with those before: "worst", or a dimension such
        as "system_prompt". Of several changes, `at` picks the one nearest to that time.
        """
        from footfall.analysis.mining.report import mine  # SciPy is slow to import

        with self.view() as view:
            scope = Scope.of(filters, view.now_ns)
            return mine(view, scope, Deadline(deadline_ms), change=change, at=at, sample=sample)

    def detectors(self) -> detectors.DetectorList:
        return detectors.DetectorList(self.config.all_detectors())

    def runs(self, *, limit: int = 50, **filters: Unpack[Filters]) -> runs.RunList:
        """The newest runs, and totals over all that pass the filters."""
        with self.view() as view:
            return runs.list_runs(view, Scope.of(filters, view.now_ns), limit)

    def run_page(self, *, limit: int = 50, **filters: Unpack[Filters]) -> RunPage:
        """The newest runs, each with its strip. It is quicker than `runs` on a large store, having no totals."""
        with self.view() as view:
            return runs.run_page(view, Scope.of(filters, view.now_ns), limit)

    def trend(self, **filters: Unpack[Filters]) -> Trend:
        """Runs, outcomes, errors and cost over time, in at most 48 buckets of one length."""
        with self.view() as view:
            return trend(view, Scope.of(filters, view.now_ns))

    def tape(self, run: str, *, tenant: str | None = None, max_steps: int | None = None) -> tapes.Tape:
        """One run's steps with their inputs and outputs. `run` may also be `trace:<trace id>`."""
        with self.view() as view:
            return tapes.tape(view, run, tenant, max_steps)

    @contextmanager
    def open_run(self, run: str, *, tenant: str | None = None) -> Iterator[OpenRun]:
        """One run, from which any steps can be read until the block ends."""
        with self.view() as view:
            yield OpenRun(view, run, tenant)

    def outline(self, run: str, *, tenant: str | None = None) -> outlines.Outline:
        """One run's totals, and all its steps without their text."""
        with self.open_run(run, tenant=tenant) as opened:
            return outlines.outline(opened)

    def step_lines(self, run: str, *, first: int = 0, limit: int = 100, tenant: str | None = None) -> details.StepLines:
        """A page of one run's steps, each in a line or two."""
        with self.open_run(run, tenant=tenant) as opened:
            return details.lines(opened, first, limit)

    def step(self, run: str, index: int, *, tenant: str | None = None) -> details.StepDetail:
        """One step in full."""
        with self.open_run(run, tenant=tenant) as opened:
            opened.check(index)
            return details.detail(index, opened.steps([index])[0], opened.rules)

    def draft(self, run: str, steps: Iterable[int], *, tenant: str | None = None) -> drafts.Draft:
        """A query that matches the steps with these indices, and runs like this one."""
        with self.open_run(run, tenant=tenant) as opened:
            return drafts.draft(opened, steps)

    def diff(
        self,
        a: str,
        b: str,
        *,
        tenant: str | None = None,
        other: History | None = None,
        mask_secrets: bool = False,
        deadline_ms: float | None = DEFAULT_DEADLINE_MS,
    ) -> Diff:
        """Two runs aligned step by step. With `other`, `b` is a run of that history.

        `mask_secrets` hides credentials in the excerpts of inputs and outputs.

        >>> history.diff("ticket-059", "ticket-060").first_divergence.explanation
        """
        with self.view() as first, (other or self).view() as second:
            sides = tapes.only(first, a, tenant), tapes.only(second, b, tenant)
            return diff(*sides, Deadline(deadline_ms), masks=mask_secrets)

    def steps(self, *, text: bool = True, **filters: Unpack[Filters]) -> pl.DataFrame:
        """A row for each step. Without `text`, it lacks the columns that need inputs and outputs, and is far smaller.

        >>> history.steps().filter("error").group_by("tool").len()
        """
        with self.view() as view:
            return export_steps.table(view, Scope.of(filters, view.now_ns), text=text)

    def export(
        self,
        out: export.Destination,
        *,
        format: export.Format | None = None,
        text: bool = True,
        replace: bool = False,
        **filters: Unpack[Filters],
    ) -> export.Exported:
        """Write "spans" as JSON Lines, or "steps" as Parquet, to a path or a binary stream.

        The default is steps for a path that ends in .parquet. A file appears whole or not at all.
        """
        with self.view() as view:
            return export.export(view, Scope.of(filters, view.now_ns), out, format, text=text, replace=replace)

    def vocabulary(self, *fields: Named, tenant: str | None = None) -> Vocabulary:
        """The agents, tools and models that occur, or only the named kinds: at most 500 of each."""
        with self.view() as view:
            return vocabulary(view, fields or NAMED, tenant)

    def has_run(self, run: str, *, tenant: str | None = None) -> bool:
        with self.view() as view:
            return view.has_run(run, tenant)

    def full_id(self, prefix: str, *, tenant: str | None = None) -> str:
        """The id of the one run that begins with `prefix` (four characters or more); else `prefix` itself.

        The `trace:` of an id may be left out.
        """
        with self.view() as view:
            return tapes.full_id(view, prefix, tenant)
