import random
from math import comb

import pytest
from spans import agent as agent_step
from spans import llm, run

import footfall
from footfall.analysis.trials import MAX_K, MAX_TASKS
from footfall.cli import render
from footfall.model.span import TASK, TRIAL

WORDS = {"+": "success", "-": "failure", "x": "abandoned", "?": "unknown"}


def tried(task, marks, *, agent="a", tenant=None):
    return [
        span
        for trial, mark in enumerate(marks)
        for span in run(
            f"{agent}-{task}-{trial}",
            llm(attributes={TASK: task, TRIAL: trial}),
            agent=agent,
            outcome=WORDS[mark],
            tenant=tenant,
        )
    ]


def runs_of(*groups, **options):
    return footfall.load(spans=[span for group in groups for span in group]).runs(**options)


def test_nine_passes_in_ten_have_an_interval():
    listed = runs_of(tried("case", "+++++++++-"))
    (task,) = listed.tasks
    assert (task.task, task.trials, task.successes, task.success_rate) == ("case", 10, 9, 0.9)
    assert task.success_interval == pytest.approx((0.5958, 0.9821), abs=1e-4)
    assert sorted((each.task, each.trial) for each in listed.runs) == [("case", trial) for trial in range(10)]
    lines = [" ".join(line.split()) for line in render.runs(listed)]
    assert any("case a model-a 9 of 10 90% 60%-98%" in line for line in lines)
    assert any(line.startswith("pass^k 0.900 0.800 0.700") for line in lines)


def test_each_k_rests_on_the_tasks_with_that_many_known_outcomes():
    listed = runs_of(tried("once", "+"), tried("twice", "+?x"), tried("thrice", "++-"), tried("never", "??"))
    assert listed.pass_k == pytest.approx([(1 + 1 / 2 + 2 / 3) / 3, (0 + 1 / 3) / 2, 0])
    assert (listed.pass_k_tasks, [task.task for task in listed.tasks]) == ([3, 2, 1], ["twice", "thrice"])


def test_other_agents_and_tenants_make_no_trials():
    listed = runs_of(tried("t", "+?"), tried("t", "+", agent="b"), tried("t", "+", tenant="other"), run("plain", llm()))
    assert (listed.pass_k, listed.pass_k_tasks, listed.tasks_repeated, listed.tasks) == (None, None, 0, [])


def attempts(*runs):
    """Runs at one task. Each is its models, its mark, and perhaps its trial's number."""
    return runs_of(
        *(
            run(
                f"r{number}",
                agent_step("a", attributes={TASK: "t"} | ({TRIAL: trial[0]} if trial else {})),
                *map(llm, models),
                outcome=WORDS[mark],
            )
            for number, (models, mark, *trial) in enumerate(runs)
        )
    )


@pytest.mark.parametrize(
    ("runs", "repeats"),
    [
        pytest.param([("a", "+"), ("b", "-")], {}, id="two models"),
        pytest.param([("a", "+"), ("b", "-"), ("a", "+"), ("b", "+")], {"a": (2, 2), "b": (1, 2)}, id="each twice"),
        pytest.param([("a", "+"), ("ah", "-"), ("b", "+")], {"a + h": (1, 2)}, id="a helper in some runs"),
        pytest.param([("ra", "+"), ("rb", "-"), ("r", "-")], {}, id="a router in front of both"),
        pytest.param([("jj", "+"), ("jbb", "-")], {}, id="one model judges itself and another"),
        pytest.param(
            [("a", "+"), ("aab", "-"), ("bba", "+"), ("b", "-")], {"a + b": (1, 2)}, id="each helps the other"
        ),
        pytest.param([("a", "+"), ("", "-")], {"a": (1, 2)}, id="a crash of the only model"),
        pytest.param([("a", "+"), ("b", "+"), ("", "-"), ("", "-")], {}, id="crashes of either model"),
        pytest.param([("", "+"), ("", "-")], {None: (1, 2)}, id="no model call is recorded"),
        pytest.param([([None], "+"), ([None], "-")], {}, id="unnamed"),
        pytest.param([([None], "+", 0), ([None], "+", 1), ("", "-", 2)], {None: (2, 3)}, id="unnamed and numbered"),
        pytest.param([([None], "+", 0), ([None], "-", 0)], {}, id="unnamed, from two experiments"),
        pytest.param([([None], "+", 0), ("a", "-", 1)], {}, id="unnamed beside named"),
    ],
)
def test_only_runs_with_the_same_models_repeat_one_another(runs, repeats):
    assert {task.model: (task.successes, task.trials) for task in attempts(*runs).tasks} == repeats


def test_a_trial_that_cannot_be_placed_still_counts_once():
    listed = attempts(("a", "+"), ("a", "+"), ("b", "+"), ("", "-"))
    assert (listed.pass_k, listed.pass_k_tasks) == (pytest.approx([2 / 3, 1]), [3, 1])
    assert list(render.runs(listed))[-1].count("their model is not known: 1 run.") == listed.trials_unplaced == 1
    assert [attempts(*[([None], "+")] * count).trials_unplaced for count in (1, 2)] == [0, 2]


def test_the_formula_holds_across_segments_and_beyond_the_page(monkeypatch):
    monkeypatch.setattr("footfall.loading.SEGMENT_STEPS", 16)
    chance = random.Random(1)
    marks = [chance.choices("+-", (3, 1), k=chance.randint(2, 6)) for _ in range(40)]
    listed = runs_of(*(tried(str(task), each) for task, each in enumerate(marks)), limit=1)
    for k, found in enumerate(listed.pass_k, 1):
        ratios = [comb(each.count("+"), k) / comb(len(each), k) for each in marks if len(each) >= k]
        assert found == pytest.approx(sum(ratios) / len(ratios))
    rates = sorted(each.count("+") / len(each) for each in marks)
    assert (len(listed.pass_k), listed.tasks_repeated) == (6, 40)
    assert [task.success_rate for task in listed.tasks] == pytest.approx(rates[:MAX_TASKS])


def test_the_list_of_k_is_bounded():
    assert runs_of(tried("t", "+" * (MAX_K + 1))).pass_k == [1] * MAX_K
