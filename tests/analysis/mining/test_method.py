"""The parts of the miner against independent references, and a slice of its simulation."""

import importlib
import random
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pytest
from effort import cases
from scipy import stats
from spans import llm, run, tool

import footfall
from footfall.analysis.mining.frames import Frames
from footfall.analysis.mining.picked import picked
from footfall.analysis.mining.shapes import HOLE, LINKS, SIDES, Shape
from footfall.analysis.mining.statistics import significant, within_strata
from footfall.deadline import Deadline
from footfall.tql.matching.conditions import predicate_of
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.matcher import match
from footfall.tql.matching.program import program_of
from footfall.tql.matching.values import Values
from footfall.tql.parser import parse
from footfall.tql.printer import canonical


@pytest.mark.parametrize("spare_terms", [0, 64])
def test_frames_agree_with_the_matcher(spare_terms):
    rng, spans = random.Random(spare_terms), []
    for number in range(40):
        length = rng.choice([1, 2, 5, 9, 14, 70])
        steps = [rng.choice([llm(), tool(rng.choice("abc"), error=rng.random() < 0.3)]) for _ in range(length)]
        spans += run(f"r{number}", *steps)
    history = footfall.load(spans=spans)
    with history.view() as view:
        segment = picked([(view.parts[0].segment, np.arange(0, 40, 2)), (view.parts[0].segment, np.arange(1, 20, 2))])
    masks = Masks(Values(segment, history.prices, Deadline()))
    texts = ["tool(absent)"] * spare_terms + ["tool(a)", "tool(b)", "tool(c)[error]", "tool[error]"]
    atoms, terms = [parse(text).pattern for text in texts], range(spare_terms, len(texts))
    frames = Frames(masks, [masks.of(predicate_of(atom), masks.everything) for atom in atoms])

    links, weights = range(len(LINKS)), np.array(rng.sample(range(1, 10**5), segment.runs.size), np.float32)
    pool = [Shape((HOLE,) * count, (link,) * (count - 1)) for count in (3, 5) for link in links]
    for size, side in product((1, 2, 3), (None, *SIDES)):
        for _ in range(2):
            chain = tuple(rng.choices(terms, k=size)), tuple(rng.choices(links, k=size - 1))
            pool += rng.sample(
                near := list(Shape(*chain, side, rng.choice(terms) if side else 0).neighbours(links)), min(8, len(near))
            )
    for frame in pool:
        found = frames.matches(frame)
        for term in terms:
            text = canonical(frame.filled(term).query(atoms))
            expected = sorted(match(program_of(parse(text)), masks, segment.has_steps).runs)
            assert found.totals(weights)[term] == weights[expected].sum(), text
            assert np.flatnonzero(frames.runs(frame.filled(term))).tolist() == expected, text


def test_small_strata_are_tested_exactly():
    """Against every way of placing each stratum's matches."""
    first, strata = np.array([1, 1, 0, 0, 0, 1, 1, 1, 0, 0, 1, 1], bool), np.repeat([0, 1, 2], [5, 5, 2])
    matched = np.array([1, 1, 0, 0, 0, 1, 1, 1, 0, 0, 1, 0], bool)
    ways = product(combinations(range(5), 2), combinations(range(5, 10), 3), combinations(range(10, 12), 1))
    counts = np.array([first[[*a, *b, *c]].sum() for a, b, c in ways])
    assert within_strata(matched, first, strata)[0] == pytest.approx(2 * np.mean(counts >= 6))


def test_one_large_stratum_is_a_chi_squared_test():
    rng = np.random.default_rng(0)
    matched = rng.random(4000) < 0.3
    first = rng.random(4000) < np.where(matched, 0.45, 0.4)
    p_value, difference = within_strata(matched, first, np.zeros(4000, np.int64))
    assert p_value == pytest.approx(
        stats.chi2_contingency(stats.contingency.crosstab(matched, first).count).pvalue, rel=0.01
    )
    assert difference == pytest.approx(first[matched].mean() - first[~matched].mean())


@pytest.mark.parametrize(
    ("p_values", "expected"),
    [
        ([0.006], [True]),
        ([0.006, 0.004, 0.5], [True, True, False]),
        ([0.007, 0.004, 0.5], [False, False, False]),
        ([0.5, 0.001, 0.003], [False, True, True]),
    ],
)
def test_the_likeliest_candidate_has_most_of_the_false_alarms_and_hands_them_on(p_values, expected):
    assert significant(p_values, 0.01) == expected


def test_a_slice_of_the_simulation(monkeypatch):
    """Too few trials to measure a rate: by default, one each of every third case."""
    monkeypatch.syspath_prepend(Path(__file__).parents[3] / "benchmarks")
    simulation, seeds = importlib.import_module("mining"), range(cases(1))
    judged = [case for case in simulation.CASES if case.least or case.most < 1][:: 3 // min(cases(1), 3)]
    found = {case: simulation.count(case, seeds) for case in judged}
    wrong = {case.name: len(seeds) - count if case.least else count for case, count in found.items()}
    assert sum(wrong.values()) < cases(1), wrong
