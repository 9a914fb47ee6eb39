"""Mining from end to end: choose on one half of the runs, count with the matcher, test on the other half, and fold."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from footfall.analysis.mining import wording
from footfall.analysis.mining.choosing import ALIKE, Choice, choose
from footfall.analysis.mining.groups import WORST, Groups, Split, by_change, by_outcome
from footfall.analysis.mining.picked import picked
from footfall.analysis.mining.results import SMALLEST_SAMPLE, Group, HeldOut, MinedPattern, Patterns, Share
from footfall.analysis.mining.statistics import Association, Target, association, overlap, significant, within_strata
from footfall.analysis.radar.statistics import LEAST_RUNS
from footfall.analysis.rates import Outcomes
from footfall.analysis.scope import Scope
from footfall.analysis.survey import Survey
from footfall.analysis.times import Time, instant_ns
from footfall.analysis.view import View
from footfall.deadline import Deadline
from footfall.errors import DeadlineError, UsageError
from footfall.model.bits import Flags
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.program import program_of
from footfall.tql.matching.values import Values
from footfall.tql.printer import canonical

# Over all splits. A test is two-sided but passes only in the direction chosen, so a false report is half as likely.
_FALSE_ALARMS = 0.02
_SAME_RUNS = 0.8  # the `overlap` from which two patterns say one thing
_ADDS_SOMETHING = 0.001  # a p-value, strict because it is taken on runs that the pattern was chosen on
_EXAMPLES = 3


class _Passed(NamedTuple):
    choice: Choice
    matched: Flags
    tested: Association
    split: Split


def _matched(groups: Groups, choices: Sequence[Choice], deadline: Deadline) -> list[Flags]:
    """The very code that answers a search, so the counts are a search's."""
    survey = Survey(groups.view, groups.scope, [program_of(choice.query) for choice in choices], 1, deadline)
    if survey.stopped_at is not None:
        raise DeadlineError("the deadline passed before the patterns were counted; mine a smaller sample")
    return [groups.flags([part.runs for part in survey.counts(number)]) for number in range(len(choices))]


def _passing(groups: Groups, split: Split, choices: Sequence[Choice], deadline: Deadline) -> list[_Passed]:
    runs = np.flatnonzero(split.held_out)
    runs = runs[np.lexsort((groups.population.integers("tiebreak")[runs], groups.units[runs]))]  # sums in one order
    given = groups.first[runs], groups.strata(runs), groups.units[runs]
    tried = [
        _Passed(choice, matched, association(matched[runs], *given), split)
        for choice, matched in zip(choices, _matched(groups, choices, deadline), strict=True)
    ]
    p_values = [
        test.p_value if min(choice.sign * test.difference, choice.sign * test.adjusted_difference) > 0 else 1.0
        for choice, _, test, _ in tried
    ]
    return list(compress(tried, significant(p_values, _FALSE_ALARMS / len(groups.splits))))


def _folded(groups: Groups, passed: Sequence[_Passed]) -> list[tuple[_Passed, list[str]]]:
    """The strongest first, judged on all the runs. One that the stronger ones account for goes under its likest."""
    runs = np.flatnonzero(groups.compared)
    first, strata = groups.first[runs], groups.strata(runs)
    target = Target(first, strata)

    def strength(each: _Passed) -> float:
        matched = each.matched[runs]
        evidence = target.evidence(np.array(matched.sum()), np.array(target.residuals[matched].sum(dtype=np.float64)))
        return float(evidence) - each.choice.cost

    def plainest(each: _Passed, others: Sequence[_Passed]) -> _Passed:
        """Of the ways to say nearly the same, one that names the trouble, and with no part that it can do without.

        Trimming a few runs off a pattern often looks like a gain by chance, so here each part costs double.
        """
        same = [other for other in others if overlap(other.matched[runs], each.matched[runs]) >= _SAME_RUNS]
        return max([each, *same], key=lambda other: (other.choice.sign, strength(other) - other.choice.cost))

    left = sorted(passed, key=lambda each: (each.choice.sign, strength(each)), reverse=True)
    kept: list[tuple[_Passed, list[str]]] = []
    while left:
        each = plainest(left[0], left[1:])
        left, matched = [other for other in left if other is not each], each.matched[runs]
        if kept:
            likeness = [overlap(matched, other.matched[runs]) for other, _ in kept]
            p_value, difference = within_strata(matched, first, strata)
            if max(likeness) >= _SAME_RUNS or p_value > _ADDS_SOMETHING or difference * each.choice.sign < 0:
                if max(likeness) >= ALIKE:  # else it is only what several of them leave over
                    kept[int(np.argmax(likeness))][1].append(canonical(each.choice.query))
                continue
        kept.append((each, []))
        strata = np.unique(2 * strata + matched, return_inverse=True)[1]
    return kept


def _sides(groups: Groups) -> tuple[Flags, Flags]:
    return groups.first, groups.compared & ~groups.first


def _described(groups: Groups, passed: _Passed, similar: list[str]) -> MinedPattern:
    (choice, matched, tested, split), population = passed, groups.population
    outcomes, side = Outcomes.count([groups.outcomes[matched]]), int(choice.sign < 0)
    counts = [(int((matched & runs).sum()), int(runs.sum())) for runs in _sides(groups)]
    examples = np.flatnonzero(matched & _sides(groups)[side])
    newest = np.lexsort([population.integers(name)[examples] for name in ("tiebreak", "last_start")])[::-1]
    return MinedPattern(
        query=canonical(choice.query),
        goes_with=groups.names[side],
        runs_matched=int(matched.sum()),
        outcomes=outcomes,
        success_rate=outcomes.success_rate,
        success_interval=outcomes.success_interval,
        success_rate_without=Outcomes.count([groups.outcomes[~matched]]).success_rate,
        shares=[Share(name, count, count / size) for name, (count, size) in zip(groups.names, counts, strict=True)],
        held_out=HeldOut(int((matched & split.held_out).sum()), *tested[1:]),
        p_value=tested.p_value,
        similar=similar,
        example_runs=population.ids(examples[newest[:_EXAMPLES]]),
    )


def _has_enough(groups: Groups) -> bool:
    if min(np.count_nonzero(side) for side in _sides(groups)) < LEAST_RUNS:
        return False
    halves = [groups.first[half] for half in groups.splits[0]]
    is_mixed = all(half.any() and not half.all() for half in halves)
    return is_mixed and len(np.unique(groups.units[groups.compared])) >= 2 * LEAST_RUNS


def _group(groups: Groups, side: int) -> Group:
    runs = np.flatnonzero(_sides(groups)[side])
    median = float(np.median(groups.population.integers("steps")[runs])) if len(runs) else None
    return Group(groups.names[side], len(runs), median)


def mine(view: View, scope: Scope, deadline: Deadline, *, change: str | None, at: Time | None, sample: int) -> Patterns:
    """Raises DeadlineError rather than give a partial answer, in which a missing pattern would read as none."""
    if scope.outcome is not None or scope.after is not None:
        raise UsageError("mining compares runs over a whole window, so it takes no `outcome` and no `cursor`")
    if sample < SMALLEST_SAMPLE:
        raise UsageError(f"sample must be at least {SMALLEST_SAMPLE} runs")
    window = scope.select_all(view)
    if change is None and at is None:
        groups = by_outcome(view, scope, window, sample)
    else:
        at_ns = None if at is None else instant_ns(at, view.now_ns, "at")
        groups = by_change(view, scope, window, change or WORST, at_ns, deadline)
    in_window = sum(int(np.count_nonzero(selection.chosen)) for selection in window)
    sampled = groups.change is None and groups.population.size < in_window
    filters = groups.scope if sampled or groups.change else scope
    answer = Patterns(
        patterns=[],
        baseline_success_rate=Outcomes.count([groups.outcomes]).success_rate,
        summary="",
        notes=[],
        groups=[_group(groups, 0), _group(groups, 1)],
        change=groups.change,
        since_ns=filters.since_ns,
        until_ns=filters.until_ns,
        agent=filters.agent,
        tenant=filters.tenant,
        runs_in_window=in_window,
        runs_outside_window=sum(selection.outside_window for selection in window),
        runs_scanned=groups.population.size,
        sampled=sampled,
        enough_runs=_has_enough(groups),
    )
    if answer.enough_runs:
        passed: dict[str, _Passed] = {}
        for split in groups.splits:
            runs = split.chosen_on
            masks = Masks(Values(picked(list(groups.population.in_segments(runs))), view.prices, deadline))
            choices, scored = choose(masks, groups.units[runs], Target(groups.first[runs], groups.strata(runs)))
            answer.candidates += scored
            answer.patterns_tested += len(choices)
            for each in _passing(groups, split, choices, deadline) if choices else ():
                passed.setdefault(canonical(each.choice.query), each)
        chosen_on, held_out = groups.splits[0]
        answer.runs_chosen_on, answer.runs_held_out = len(chosen_on), int(held_out.sum())
        answer.halves_swapped = len(groups.splits) > 1
        answer.patterns = [_described(groups, *each) for each in _folded(groups, list(passed.values()))]
    answer.summary, answer.notes = wording.summary(answer), list(wording.notes(answer, groups))
    return answer
