"""The matcher and the backtracking reference agree on every occurrence, listed step and capture."""

from pprint import pformat
from random import Random

import pytest
from effort import cases
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from tql import generate, harness, reference

from footfall.tql.matching import sieve
from footfall.tql.parser import parse

FEATURES = {
    "plain": {"within": 0.0},
    "within": {"within": 1.0},
    "one capture": {"captures": "x"},
    "three captures": {"captures": "xxyyz"},
    "exclusions": {"exclusions": 0.7},
    "exclusions with captures": {"captures": "xxy", "exclusions": 0.7},
}
SEEDED = settings(derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))


def check(loaded, runs, query):
    tree = parse(query)
    expected = {run: reference.occurrences(tree, steps) for run, steps in runs.items()}
    summaries = harness.summaries(loaded, query)
    for run in sorted(runs, key=lambda run: len(runs[run])):  # so that a failure shows the shortest run
        found = expected[run]
        listed, counted = harness.occurrences(loaded, query, run), summaries.get(run)
        assert listed == found, f"{query}\n{pformat(runs[run])}"
        assert counted == ((len(found), found[0]) if found else None), f"{query}\n{pformat(runs[run])}"


@pytest.mark.parametrize("features", FEATURES)
@settings(SEEDED, max_examples=cases(1), phases=[Phase.generate])
@given(random=st.randoms(use_true_random=True))
def test_many_queries_over_several_runs(engine, features, random):
    lengths = [1, 2, 4, 7, 12, 20, random.randint(62, 72)]  # the last lies across a 64-bit word wherever it starts
    random.shuffle(lengths)
    runs = {f"run-{number}": generate.run(random, length) for number, length in enumerate(lengths)}
    loaded = harness.load(runs)
    queries = generate.Queries(random, **FEATURES[features])
    for _ in range(8):
        query = queries.query()
        if not reference.occurrences(parse(query), max(runs.values(), key=len)):
            query = queries.query()  # half of all queries match nothing, and those show the least
        check(loaded, runs, query)


@pytest.mark.parametrize("engine", ["compiled"], indirect=True)
def test_the_pairing_passes_drop_steps_and_change_no_answer(engine, monkeypatch):
    from footfall.tql.matching import pairing

    dropped = dict.fromkeys(("keep_equal", "keep_exceeded"), 0)
    for name in dropped:

        def counting(steps, *rest, name=name, real=getattr(pairing, name)):  # noqa: B008
            before = steps.copy()
            real(steps, *rest)
            dropped[name] += (steps != before).any()

        monkeypatch.setattr(pairing, name, counting)
    for random in map(Random, range(12)):
        runs = {f"run-{length}": generate.run(random, length) for length in (3, 40, 1, 30, 9)}
        loaded = harness.load(runs)
        queries = generate.Pairs(random, captures=random.choice(["x", "xxy"]), within=0.5, exclusions=0.15)
        for _ in range(10):
            check(loaded, runs, queries.query())
    assert min(dropped.values()) >= 20, dropped


def test_deeply_nested_repeats_take_few_rounds_of_the_sieve(engine, monkeypatch):
    visits, real = iter(range(50_000)), sieve.Sieve._before
    monkeypatch.setattr(sieve.Sieve, "_before", lambda *arguments: (next(visits), real(*arguments))[1])
    runs = {"run": generate.run(Random(1), 100)}
    check(harness.load(runs), runs, "^step" + " (-> step -> step" * 20 + " -> tool)*" * 20 + " -> step$")


@settings(SEEDED, max_examples=30)
@given(random=st.randoms(use_true_random=False))
def test_small_cases_that_shrink(engine, random):
    query = generate.Queries(random, captures="xy", exclusions=0.2).query()
    runs = {f"run-{number}": generate.run(random, random.randint(1, 6)) for number in range(random.randint(1, 2))}
    check(harness.load(runs), runs, query)
