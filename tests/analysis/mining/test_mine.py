"""What the miner reports, and that its queries and counts are a search's."""

import random

import msgspec
import numpy as np
import pytest
from click.testing import CliRunner
from planted import planted, refund_first
from spans import EPOCH_NS, SECOND, bash, edit, llm, run, sample_sessions, tool, write

import footfall
from footfall import demo
from footfall.analysis.mining.groups import Groups
from footfall.analysis.scope import Scope
from footfall.assertions import never
from footfall.cli import command
from footfall.guard import Guard
from footfall.loading import Loaded
from footfall.model.assembly import assemble
from footfall.model.derivation import derive
from footfall.model.segment import Segment

HOSTILE = 'a") | tool("b\\n\n\x1b[2J'


def agrees_with_search(history, found):
    filters = {"since": found.since_ns, "until": found.until_ns, "agent": found.agent, "tenant": found.tenant}
    assert found.patterns
    for pattern in found.patterns:
        searched = history.search(pattern.query, limit=0, **filters)
        assert (searched.query, searched.runs_in_window) == (pattern.query, found.runs_scanned)
        assert (searched.runs_matched, searched.outcomes) == (pattern.runs_matched, pattern.outcomes)
    return True


PLANTS = {
    "tool(refund) ..> tool(verify)": ([tool("refund"), tool("verify")], [tool("verify"), tool("refund")]),
    "tool(pay)[error]": ([tool("pay", error=True)], [tool("pay")]),
    "edit[test_file]": ([edit("tests/test_a.py")], [edit("src/a.py")]),
    r'edit[file~"\.yml$"]': ([edit("ci/a.yml"), edit("a.py")], [edit("ci/a.toml"), edit("a.py")]),
    "tool(book)[args.cabin=basic]": ([tool("book", {"cabin": "basic"})], [tool("book", {"cabin": "first"})]),
    "tool(book)[args.seats=0]": ([tool("book", {"seats": 0})], [tool("book", {"seats": 2.5})]),
    'tool(book)[args."a.b"=true]': ([tool("book", {"a.b": True})], [tool("book", {"a.b": [1, 2]})]),
    r'tool[command~"\bgit stash\b"]': ([bash("cd x && git stash")], [bash("cd x && git status")]),
    "edit ..> test": ([edit("a.py"), bash("pytest")], [bash("pytest"), edit("a.py")]),
    "tool(retry) (..> tool(retry)){2}": ([tool("retry")] * 3, [tool("retry")] * 2),
}


@pytest.mark.parametrize("query", PLANTS)
def test_a_planted_pattern_is_the_one_result_and_search_never_and_the_guard_take_it(query, tmp_path):
    path = write(tmp_path / "spans.jsonl", planted(*PLANTS[query]))
    history = footfall.load(path)
    found = history.mine()
    assert [(each.query, each.goes_with, each.runs_matched) for each in found.patterns] == [(query, "failure", 75)]
    assert agrees_with_search(history, found)
    assert sum(not never(query).check(trace).passed for trace in footfall.read_traces(path)) == 75
    if query == "tool(pay)[error]":
        with pytest.raises(footfall.UsageError, match="cannot be judged before a call runs"):
            Guard([query])
    else:
        assert history.backtest(Guard([query])).runs_stopped == 75


@pytest.mark.parametrize(("side", "order"), [("preceded", 1), ("followed", -1)])
def test_what_did_not_happen_is_found(side, order):
    act, check = tool("deploy"), tool("check")
    spans = [
        *planted([act], [check, act][::order], runs=200),
        *planted([act, check][::order], [], runs=200, prefix="s", seed=1),
    ]
    assert footfall.load(spans=spans).mine().patterns[0].query == f"tool(deploy) not {side} by tool(check)"


def test_each_half_is_held_out_once_and_a_task_stays_on_one_side():
    trials = [(n, tool("a", attributes={"footfall.task.id": f"task-{n % 25}"})) for n in range(100)]
    history = footfall.load(spans=[s for n, step in trials for s in run(f"r{n}", step, outcome="success")])
    with history.view() as view:
        groups = Groups(view, Scope(), ("failure", "success"))
        assert (sum(split.held_out.astype(int) for split in groups.splits) == 1).all()
        tasks = groups.population.coded("task").codes
        assert [set(tasks[chosen_on]) & set(tasks[held_out]) for chosen_on, held_out in groups.splits] == [set(), set()]


def test_the_figures_describe_the_runs():
    spans = refund_first() + run("open", tool("refund"), tool("verify"), agent="bot", outcome="unknown")
    found = footfall.load(spans=spans).mine()
    (pattern,), (failing, succeeding) = found.patterns, found.groups
    assert (found.runs_scanned, failing.runs + succeeding.runs, pattern.runs_matched) == (301, 300, 76)
    assert found.runs_chosen_on == found.runs_held_out == 150
    assert found.baseline_success_rate == succeeding.runs / 300
    assert [(share.runs_matched, share.share) for share in pattern.shares] == [
        (pattern.outcomes.failure, pattern.outcomes.failure / failing.runs),
        (pattern.outcomes.success, pattern.outcomes.success / succeeding.runs),
    ]
    assert pattern.success_rate_without == (succeeding.runs - pattern.outcomes.success) / 225
    assert pattern.held_out.interval[0] < 0.8 < pattern.held_out.interval[1]
    assert pattern.p_value < 1e-9
    assert all(int(run_id[1:]) % 4 == 0 for run_id in pattern.example_runs)
    assert "not cause" in found.caveat
    assert "neither group: 1." in found.notes[0]


@pytest.mark.parametrize("text", [HOSTILE, "not", "@t", "/a/", "naïve tool\\"])
def test_recorded_text_is_quoted_as_data(text, tmp_path):
    for bad, fine in ((tool(text), tool("a")), (tool("t", {text: text}), tool("t", {text: None}))):
        path = write(tmp_path / "spans.jsonl", planted([bad], [fine], runs=160))
        history = footfall.load(path)
        assert agrees_with_search(history, found := history.mine())
        assert (found.patterns[0].runs_matched, found.patterns[0].goes_with) == (40, "failure")
        assert "\x1b" not in CliRunner().invoke(command, ["mine", str(path)]).stdout


def test_a_credential_never_becomes_a_query():
    secret = "sk-" + "a1B2" * 8
    spans = planted([tool("login", {"api_key": secret})], [tool("login", {"api_key": None})])
    assert secret.encode() not in msgspec.json.encode(footfall.load(spans=spans).mine())


def test_two_separate_patterns_are_both_reported():
    spans = refund_first() + planted([tool("pay", error=True)], [tool("pay")], prefix="s", seed=1)
    queries = {each.query for each in footfall.load(spans=spans).mine().patterns if each.goes_with == "failure"}
    assert queries == {"tool(refund) ..> tool(verify)", "tool(pay)[error]"}


def test_a_related_query_matches_like_runs():
    history = footfall.load(spans=demo.spans(EPOCH_NS))
    runs = [each.run for each in history.runs(limit=10_000).runs]

    def matched(query):
        return np.isin(runs, [hit.run for hit in history.search(query, limit=10_000).matches])

    pairs = [(each.query, other) for each in history.mine().patterns for other in each.similar]
    assert pairs and all(abs(np.corrcoef(matched(a), matched(b))[0, 1]) >= 0.4 for a, b in pairs)


@pytest.mark.parametrize("owner", ["agent", "tenant"])
def test_being_a_different_agent_is_no_pattern(owner):
    rng, spans = random.Random(0), []
    for number in range(400):
        name = "ab"[number % 2]
        outcome = "failure" if rng.random() < (0.9 if name == "a" else 0.1) else "success"
        spans += run(f"r{number}", tool(name), tool(rng.choice("xyz")), outcome=outcome, **{owner: name})
    found = footfall.load(spans=spans).mine()
    assert (found.enough_runs, found.patterns) == (True, [])


def test_many_trials_of_a_few_tasks_are_little_evidence():
    """Three tasks always fail, and each of them is the only one to call its tool."""
    spans = []
    for number in range(600):
        task = number % 30
        step = tool("rare" if task < 3 else "usual", attributes={"footfall.task.id": f"task-{task}"})
        spans += run(f"r{number}", step, outcome="failure" if task < 3 or number % 7 == 0 else "success")
    found = footfall.load(spans=spans).mine()
    assert (found.patterns, found.runs_held_out) == ([], 300)
    assert "only 15 tasks" in found.notes[-1]


def test_the_answer_does_not_depend_on_how_runs_are_stored(tmp_path):
    spans = refund_first() + planted([bash("git stash")], [tool("b", {"k": 1})], prefix="s", seed=1, agent="other")
    history = footfall.load(spans=spans)
    expected = [history.mine(), history.mine(sample=300)]
    assert all(found.patterns for found in expected)
    random.Random(0).shuffle(spans)
    with footfall.open(tmp_path / "store") as store:
        for begin in range(0, len(spans), 700):
            store.add(spans[begin : begin + 700])
        assert [store.mine(), store.mine(sample=300)] == expected

    runs = assemble([derive(msgspec.convert(span, footfall.Span)) for span in spans])
    segments = [Segment.of(runs[begin::3][::-1], history.config.tools) for begin in range(3)]
    scattered = Loaded(segments, history.audit, history.config, history.prices)
    assert [scattered.mine(), scattered.mine(sample=300)] == expected


def test_a_sample_is_the_newest_runs_and_says_so():
    history = footfall.load(spans=refund_first())
    found = history.mine(sample=200)
    assert (found.sampled, found.runs_scanned, found.runs_in_window) == (True, 200, 300)
    assert EPOCH_NS + 6000 * SECOND < found.since_ns < EPOCH_NS + 6060 * SECOND
    assert "newest 200 of the window's 300" in found.notes[0]
    assert agrees_with_search(history, found)
    assert not history.mine(sample=300).sampled


def deployed():
    """Version 2 starts to retry, and version 3 to escalate. Only the first of those hurts."""
    spans = []
    for number in range(450):
        version = 1 + number // 150
        steps = [llm(attributes={"service.version": f"v{version}"}), *(tool(name) for name in "abcd")]
        steps += [tool("retry" if version > 1 and number % 2 else "reply")]
        steps += [tool("escalate" if version > 2 and number % 3 else "close")]
        outcome = "failure" if version > 1 and number % 2 else "success"
        spans += run(f"r{number}", *steps, at=60 * number, agent="bot", outcome=outcome)
    return footfall.load(spans=spans + refund_first(agent="other", prefix="s"))


def test_the_sides_of_a_change_are_compared():
    history = deployed()
    found = history.mine(change="worst")
    assert (found.agent, found.change.to, found.change.verdict) == ("bot", "v2", "regression")
    assert [(group.name, group.runs) for group in found.groups] == [("after", 150), ("before", 150)]
    (pattern,) = found.patterns
    assert (pattern.query, pattern.goes_with) == ("tool(retry)", "after")
    assert [share.share for share in pattern.shares] == [0.5, 0]
    assert agrees_with_search(history, found)

    later = history.mine(change="service_version", at=EPOCH_NS + 290 * 60 * SECOND)
    assert (later.change.to, later.patterns[0].query) == ("v3", "tool(escalate)")
    with pytest.raises(footfall.NotFoundError, match="only of service_version"):
        history.mine(change="system_prompt")


@pytest.mark.parametrize("spans", [[], sample_sessions(), refund_first(outcome="success"), refund_first(outcome="?")])
def test_too_few_runs_is_not_the_same_as_no_pattern(spans):
    found = footfall.load(spans=spans).mine()
    assert (found.enough_runs, found.patterns) == (False, [])
    assert found.summary.startswith("Too few runs")


def test_runs_without_tool_calls_give_nothing():
    spans = [s for n in range(60) for s in run(f"r{n}", llm(), outcome=("success", "failure")[n % 2])]
    found = footfall.load(spans=spans).mine()
    assert (found.enough_runs, found.candidates, found.patterns) == (True, 0, [])


def test_an_outcome_that_was_guessed_from_an_error_is_pointed_out():
    spans = [s for n in range(100) for s in run(f"r{n}", tool("a"), tool("b", error=n % 2 == 0))]
    found = footfall.load(spans=spans).mine()
    assert found.patterns[0].query == "tool(b)[error]"
    assert "last span is an error: 50" in found.notes[0]


@pytest.mark.parametrize(
    ("options", "error", "words"),
    [
        ({"outcome": "failure"}, footfall.UsageError, "no `outcome`"),
        ({"sample": 5}, footfall.UsageError, "at least 100"),
        ({"at": "soon"}, footfall.UsageError, "at"),
        ({"change": "worst"}, footfall.NotFoundError, "no change"),
        ({"deadline_ms": 1e-6}, footfall.DeadlineError, "deadline"),
    ],
)
def test_refusals_name_their_cause(options, error, words):
    with pytest.raises(error, match=words):
        footfall.load(spans=refund_first(runs=100)).mine(**options)


def test_the_command_prints_the_pattern_and_its_caveat(tmp_path):
    path = write(tmp_path / "spans.jsonl", refund_first())
    shown = CliRunner().invoke(command, ["mine", str(path)]).stdout
    assert "Goes with failure\n 1. tool(refund) ..> tool(verify)\n    matches 75 runs" in shown
    assert "association, not cause" in shown
    printed = CliRunner().invoke(command, ["mine", str(path), "--sample", "200", "--json"]).stdout
    assert msgspec.json.decode(printed) == msgspec.json.decode(
        msgspec.json.encode(footfall.load(path).mine(sample=200))
    )


def test_fifty_tau_bench_tasks_confirm_nothing(corpus):
    found = footfall.load(corpus / "tau-bench").mine()
    assert (found.enough_runs, found.runs_held_out, found.patterns) == (True, 100, [])
