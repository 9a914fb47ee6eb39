"""The tests against SciPy's, and a slice of the simulation."""

import importlib
from pathlib import Path

import numpy as np
import pytest
from effort import cases
from scipy import stats
from scipy.spatial.distance import jensenshannon

from footfall.analysis.radar import statistics


def flags(count, size):
    return np.arange(size) < count


def test_rates():
    rng, sparse = np.random.default_rng(0), []
    for _ in range(150):
        sizes = rng.integers(1, 80, 2)
        counts = rng.integers(0, sizes + 1)
        table = np.array([counts, sizes - counts])
        sparse.append(stats.contingency.expected_freq(table).min() < 5)
        expected = stats.fisher_exact(table) if sparse[-1] else stats.chi2_contingency(table, correction=False)
        assert statistics.of_rates(*map(flags, counts, sizes)).p_value == pytest.approx(expected.pvalue, rel=1e-9)
    assert 30 < sum(sparse) < 120


def test_published_values_for_rates():
    assert statistics.of_rates(flags(1, 1), flags(0, 10)).p_value == pytest.approx(1 / 11)
    # Newcombe's first example: 56/70 less 48/80.
    assert statistics.of_rates(flags(48, 80), flags(56, 70)).interval == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_means():
    rng = np.random.default_rng(0)
    for _ in range(30):
        before, after = (rng.normal(rng.random(), rng.random() + 0.5, rng.integers(2, 60)) for _ in "ab")
        ours, welch = statistics.of_means(before, after), stats.ttest_ind(after, before, equal_var=False)
        assert (ours.p_value, *ours.interval) == pytest.approx((welch.pvalue, *welch.confidence_interval()))
        assert ours.effect == pytest.approx(
            stats.ttest_ind(after, before)[0] * np.hypot(len(before) ** -0.5, len(after) ** -0.5)
        )
    assert statistics.of_means(np.ones(1), np.ones(5)) is None


def test_tasks_on_both_sides_give_the_paired_test_of_their_means():
    rng, tasks = np.random.default_rng(0), np.arange(20).repeat(3)
    before, after = (tasks + rng.normal(shift, 1, 60) for shift in (0, 0.4))
    ours = statistics.by_task(statistics.of_means(before, after), (before, after), (tasks, tasks))
    paired = stats.ttest_rel(*(side.reshape(20, 3).mean(axis=1) for side in (after, before)))
    assert (ours.units, ours.p_value, *ours.interval) == pytest.approx(
        (20, paired.pvalue, *paired.confidence_interval())
    )


def test_holm_steps_down_and_stops_at_the_first_failure():
    assert statistics.holm([0.04, 0.012, 0.03, 0.016]) == [False, True, False, True]
    assert (statistics.holm([0.05, 0.02]), statistics.holm([])) == ([True, True], [])


def test_the_distance_between_paths_and_its_permutation_test():
    before, after = np.repeat([0, 1], (20, 10)), np.repeat([0, 1], (14, 16))
    distance, p_value = statistics.js_test(before, after)
    assert distance == pytest.approx(jensenshannon([20, 10], [14, 16], base=2))
    assert p_value == pytest.approx(stats.fisher_exact([[20, 10], [14, 16]]).pvalue, abs=0.08)
    assert statistics.js_test(1 - before, 1 - after) == (distance, p_value)


def test_a_slice_of_the_simulation(monkeypatch):
    """Too few trials to measure a rate: each case may go wrong once."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    simulation, trials = importlib.import_module("radar_simulation"), cases(3)
    found = {case: simulation.count(case, trials, seed=1) for case in simulation.CASES}
    wrong = {case.name: trials - count if case.least else count for case, count in found.items()}
    assert max(wrong.values()) <= cases(1), wrong
