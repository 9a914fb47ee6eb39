"""What a guard would have stopped in past runs, and how those runs ended."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import compress
from typing import NamedTuple

import msgspec
import numpy as np

from footfall.analysis.excerpts import excerpt
from footfall.analysis.hits import MatchedStep
from footfall.analysis.options import check_count
from footfall.analysis.rates import Outcomes
from footfall.analysis.scope import Scope, Selection, newest
from footfall.analysis.view import View, spread
from footfall.config import Config
from footfall.deadline import Deadline
from footfall.guard.alerts import Action, Alert
from footfall.guard.checks import Check, PatternCheck, checks_of
from footfall.guard.core import Guard
from footfall.guard.prefix import Prefix
from footfall.guard.rules import Rules, read_rules, rules_in
from footfall.guard.screening import last_unaware, screen, suspects
from footfall.model import bits
from footfall.model.bits import Flags, Mask
from footfall.model.facts import Facts
from footfall.model.prices import Prices
from footfall.model.run_facts import OUTCOMES
from footfall.model.segment import Part, Segment
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.values import Values

_STRETCH = 2048


class Stop(msgspec.Struct, kw_only=True):
    """A run, and the first of its calls that the guard would have objected to."""

    run: str
    tenant: str
    agent: str
    outcome: str
    steps: int
    last_activity_ns: int | None
    step: int
    tool: str
    alerts: list[Alert]
    spans: list[MatchedStep]  # the steps that the alerts name, as they turned out


class RuleResult(msgspec.Struct, kw_only=True):
    """As if it were the only rule."""

    name: str
    action: Action
    runs_stopped: int
    runs_undecided: int  # of those, the ones that it would have stopped because it could not decide
    outcomes: Outcomes
    success_rate: float | None


class Backtest(msgspec.Struct, kw_only=True):
    runs_checked: int
    runs_stopped: int  # by any rule, whatever its action
    outcomes: Outcomes  # of those
    success_rate: float | None
    other_outcomes: Outcomes  # of the runs that would have gone through
    other_success_rate: float | None
    rules: list[RuleResult]
    stops: list[Stop]  # newest first
    next_cursor: str | None
    runs_outside_window: int
    spans_skipped: int


class _Tested(NamedTuple):
    selection: Selection
    stopped: list[Flags]  # for each check
    undecided: list[int]
    suspects: list[Mask]


class _Replay:
    """One past run, shown to the checks call by call as the live guard would have."""

    def __init__(self, segment: Segment, run: int, checks: Sequence[Check], prices: Prices, deadline: Deadline) -> None:
        self._table, self._checks = segment.steps, checks
        self._rows = rows = np.arange(segment.offsets[run], segment.offsets[run + 1])
        self._lasts: list[int] = (last_unaware(segment, rows) - rows[0]).tolist()
        self.prefix = Prefix({field for check in checks for field in check.fields}, segment.rules, prices)
        self._deadline = self.prefix.run.deadline = deadline

    def _steps(self) -> Iterator[Facts]:
        """They are read a growing stretch at a time, since a long run is mostly stopped early."""
        steps = self.prefix.steps
        while (read := len(steps)) < len(self._rows):
            for step in self._table.records(self._rows[read : read + min(read + 128, _STRETCH)]):
                self.prefix.add(step)
            for check in self._checks:
                if isinstance(check, PatternCheck):
                    check.lookout.keep_up(self.prefix.run, calls_too=True)
            yield from steps[read:]

    def calls(self, among: Iterable[Mask]) -> Iterator[Prefix]:
        """The run at each call that is in any of the masks."""
        steps, recent = self.prefix.steps, list[int]()
        wanted = np.logical_or.reduce([bits.at(mask, self._rows) for mask in among]).tolist()
        for row, call in enumerate(self._steps()):
            if wanted[row]:
                recent = [each for each in recent if self._lasts[each] >= row]
                together = {each for each in recent if steps[each].turn == call.turn is not None}
                running = together.union(each for each in recent if steps[each].end > call.start)
                self.prefix.stand_at(row, running.difference([call.turn]), self._deadline)
                yield self.prefix
                self._deadline.check()
            recent.append(row)


def _test(
    part: Part, now_ns: int, prices: Prices, scope: Scope, checks: Sequence[Check], deadline: Deadline
) -> _Tested:
    selection = scope.select(part, now_ns)
    tested = _Tested(selection, [selection.chosen] * len(checks), [0] * len(checks), [])
    if not selection.chosen.any():
        return tested
    masks = Masks(Values(part.segment, prices, deadline))
    screened = [screen(check, masks, selection.chosen) for check in checks]
    tested.stopped[:] = [each.stopped for each in screened]
    tested.suspects[:] = [suspects(check, masks) for check in checks]
    for run in np.flatnonzero(np.logical_or.reduce([each.doubtful for each in screened])).tolist():
        left = {number: check for number, check in enumerate(checks) if screened[number].doubtful[run]}
        replay = _Replay(part.segment, run, list(left.values()), prices, deadline)
        for prefix in replay.calls([tested.suspects[number] for number in left]):
            for number, check in list(left.items()):
                if alerts := check.alerts(prefix):
                    tested.stopped[number][run] = True
                    tested.undecided[number] += alerts[0].undecided
                    del left[number]
            if not left:
                break
    deadline.check()
    return tested


def _stop(tested: _Tested, run: int, checks: Sequence[Check], prices: Prices, deadline: Deadline) -> Stop:
    selection, segment = tested.selection, tested.selection.part.segment
    firing = [stopped[run] for stopped in tested.stopped]
    checks = list(compress(checks, firing))
    replay = _Replay(segment, run, checks, prices, deadline)
    calls = replay.calls(compress(tested.suspects, firing))
    alerts = next(filter(None, ([each for check in checks for each in check.alerts(prefix)] for prefix in calls)))
    deadline.check()
    (facts,), steps = segment.runs.records(np.array([run])), replay.prefix.steps
    spans = [
        MatchedStep(
            step_index=row,
            kind=str(steps[row].kind),
            name=steps[row].name,
            trace_id=steps[row].trace_id,
            span_id=steps[row].span_id,
            **msgspec.structs.asdict(excerpt(steps[row], segment.rules)),
        )
        for row in sorted({row for alert in alerts for row in alert.steps})
    ]
    return Stop(
        run=facts.run,
        tenant=facts.tenant,
        agent=facts.agent,
        outcome=OUTCOMES[selection.outcomes[run]],
        steps=facts.steps,
        last_activity_ns=None if facts.untimed else int(selection.activity[run]),
        step=alerts[0].step,
        tool=alerts[0].tool,
        alerts=alerts,
        spans=spans,
    )


def checks_for(rules: Rules | Guard | None, config: Config) -> list[Check]:
    if isinstance(rules, Guard):
        return rules.checks
    return checks_of(rules_in(config) if rules is None else read_rules(rules), None, "block", "HIGH")


def backtest(view: View, checks: Sequence[Check], scope: Scope, limit: int, deadline: Deadline) -> Backtest:
    """Raises DeadlineError rather than give a part of the answer."""
    check_count("limit", limit)
    parts = spread(_test, view.parts, lambda part: part.segment, view.now_ns, view.prices, scope, checks, deadline)
    selections = [part.selection for part in parts]

    def ended(runs: Sequence[Flags]) -> Outcomes:
        return Outcomes.count(selection.outcomes[some] for selection, some in zip(selections, runs, strict=True))

    def result(number: int, check: Check) -> RuleResult:
        outcomes = ended([part.stopped[number] for part in parts])
        return RuleResult(
            name=check.name,
            action=check.action,
            runs_stopped=outcomes.known + outcomes.unknown,
            runs_undecided=sum(part.undecided[number] for part in parts),
            outcomes=outcomes,
            success_rate=outcomes.success_rate,
        )

    stopped = [np.logical_or.reduce(part.stopped) for part in parts]
    outcomes, others = ended(stopped), ended([s.chosen & ~some for s, some in zip(selections, stopped, strict=True)])
    ranked = newest(selections, [np.flatnonzero(some) for some in stopped], limit + 1)
    return Backtest(
        runs_checked=sum(int(np.count_nonzero(selection.chosen)) for selection in selections),
        runs_stopped=outcomes.known + outcomes.unknown,
        outcomes=outcomes,
        success_rate=outcomes.success_rate,
        other_outcomes=others,
        other_success_rate=others.success_rate,
        rules=[result(number, check) for number, check in enumerate(checks)],
        stops=[_stop(parts[each.selection], each.run, checks, view.prices, deadline) for each in ranked[:limit]],
        next_cursor=scope.cursor(view, ranked[limit - 1].place) if 0 < limit < len(ranked) else None,
        runs_outside_window=sum(selection.outside_window for selection in selections),
        spans_skipped=sum(selection.spans_skipped for selection in selections),
    )
