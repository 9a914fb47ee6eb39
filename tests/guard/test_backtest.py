import json

import pytest
from click.testing import CliRunner
from spans import agent, bash, edit, llm, run, tool, write
from trace_steps import llm as model
from trace_steps import trace

import footfall
from footfall import BaselineModel, DeadlineError
from footfall.assertions import max_tokens, never_before
from footfall.cli import command
from footfall.guard import Guard
from footfall.guard import backtest as module
from footfall.guard.screening import Screened

VERIFIED = 'never_before("delete", "verify")'
RUNS = [
    *run("good", llm(), tool("verify"), llm(), tool("delete"), outcome="success"),
    *run("together", llm(), tool("verify"), tool("delete"), at=100, outcome="success"),
    *run("unchecked", llm(), tool("delete"), llm(), tool("delete"), at=200, outcome="failure"),
]


def stops(rules, *steps):
    return [stop.step for stop in footfall.load(spans=run("run", *steps)).backtest(rules).stops]


def test_it_gives_the_first_stop_of_each_run_and_how_the_runs_ended():
    result = footfall.load(spans=RUNS).backtest({"checked": VERIFIED, "twice": "tool(delete) ..> tool(delete)"})
    assert [(stop.run, stop.step, stop.outcome) for stop in result.stops] == [
        ("unchecked", 1, "failure"),
        ("together", 2, "success"),
    ]
    assert (result.runs_checked, result.runs_stopped, result.success_rate, result.other_success_rate) == (3, 2, 0.5, 1)
    assert [(rule.name, rule.runs_stopped, rule.success_rate) for rule in result.rules] == [
        ("checked", 2, 0.5),
        ("twice", 1, 0),
    ]


def test_filters_pages_and_the_deadline():
    history = footfall.load(spans=RUNS)
    first = history.backtest(VERIFIED, limit=1)
    assert [stop.run for stop in history.backtest(VERIFIED, cursor=first.next_cursor).stops] == ["together"]
    assert history.backtest(VERIFIED, outcome="success", limit=0).runs_stopped == 1
    assert history.backtest(VERIFIED, agent="nobody").runs_checked == 0
    with pytest.raises(DeadlineError):
        history.backtest(VERIFIED, deadline_ms=1e-9)


def test_what_had_not_ended_is_hidden():
    rule = "step[error] ..> tool(ship)"
    assert stops(rule, bash("pytest", error=True, until=2.5), tool("ship"), tool("ship"), tool("ship")) == [3]
    assert stops(rule, agent("root", error=True, until=9), tool("ship", parent=0)) == []
    assert stops(rule, llm(), bash("pytest", error=True), tool("ship"), llm(), tool("ship")) == [4]


def test_what_only_the_result_showed_is_hidden():
    steps = bash("./check.sh", "3 passed in 0.2s"), tool("ship")
    assert stops("test -> tool", *steps) == [1]
    assert stops("test", *steps) == []


def test_a_call_that_a_person_declined_is_judged_as_it_was_asked_for():
    declined = edit("a.py", attributes={"footfall.tool.declined": True})
    assert stops("edit", declined) == stops("edit[added=@x]", declined) == [0]
    assert stops("edit -> tool", declined, tool("ship")) == []


def test_budgets():
    used = {"input": 90, "output": 10}
    steps = llm(**used), tool("a"), llm(**used), tool("a"), llm(**used)
    assert [stops(max_tokens(limit), *steps) for limit in (99, 100, 200)] == [[1], [3], []]
    assert stops(max_tokens(150), llm(**used, until=9), llm(**used), tool("a")) == []
    spans = [*run("unknown", llm(), tool("a")), *run("no model", tool("a")), *run("no call", llm())]
    (rule,) = footfall.load(spans=spans).backtest(max_tokens(100)).rules
    assert (rule.runs_stopped, rule.runs_undecided) == (2, 2)


def test_the_command(tmp_path):
    logs, rules, baseline = str(write(tmp_path / "runs.jsonl", RUNS)), tmp_path / "rules.toml", tmp_path / "usual.json"
    rules.write_text(f"[rules.checked]\nassertion = '{VERIFIED}'\nmessage = \"Ask \\u001b[31mfirst\"")
    BaselineModel.learn([trace(model(), "verify", model(), "delete")] * 20).save(baseline)

    def backtest(*arguments):
        return CliRunner().invoke(command, ["backtest", *map(str, arguments)], color=True, env={"NO_COLOR": "1"})

    shown = backtest(rules, logs)
    assert (shown.exit_code, "\x1b" in shown.stdout) == (0, False)
    assert "2 of 3 runs would have been stopped; 1 of 2 succeeded" in shown.stdout
    (stop,) = json.loads(backtest("", logs, "--baseline", baseline, "--json").stdout)["stops"]
    assert (stop["run"], stop["step"], stop["alerts"][0]["severity"]) == ("unchecked", 1, "HIGH")
    refused = backtest("tool[error]", tmp_path / "missing")
    assert (refused.exit_code, "has not run yet" in refused.stderr) == (2, True)


def test_the_store_gives_what_the_files_give(tmp_path):
    rules = ["edit[file=@f] not preceded by tool[read, file=@f, not error]", "test", never_before("delete", "verify")]
    with footfall.open(tmp_path / "store") as store:
        store.add(RUNS + run("edits", llm(), bash("pytest"), edit("a.py"), at=300))
        store.export(tmp_path / "spans.jsonl")
        assert store.backtest(rules) == footfall.load(tmp_path / "spans.jsonl").backtest(rules)
        assert store.backtest(rules).runs_stopped == 3


def test_on_real_logs_screening_agrees_with_replaying_every_call(corpus, monkeypatch):
    history = footfall.load(*(path for path in corpus.iterdir() if path.name.startswith(("claude", "codex", "tau"))))
    guard = Guard(
        [
            "edit[file=@f] not preceded by tool[read, file=@f, not error]",
            "test[tests_failed] ..[not test or error]> edit[test_file, not own_test]",
            "tool[error, fingerprint=@c] ..> tool[fingerprint=@c]",
            "tool[error] ..[kind=llm]> tool[error] ..[kind=llm]> tool",
            "edit ..[not test]> tool[commit]",
            "edit -> test",
            "edit[creates]",
            never_before("cancel_reservation", "get_reservation_details", same="reservation_id"),
        ]
    )
    screened = history.backtest(guard, limit=30)
    monkeypatch.setattr(module, "screen", lambda check, masks, chosen: Screened(chosen & False, chosen))
    assert history.backtest(guard, limit=30) == screened
    assert screened.runs_stopped > 10


@pytest.mark.parametrize("at", [63, 64, 65, 127, 128, 129, 400])
def test_a_stop_late_in_a_run_names_its_own_steps(at):
    steps = [*(tool("idle") for _ in range(at)), tool("quote", {"id": 7}), tool("idle"), tool("pay", {"id": 7})]
    history = footfall.load(spans=run("run", *steps))
    (stop,) = history.backtest("tool(quote)[args.id=@n] ..> tool(pay)[args.id=@n] within 1h").stops
    assert (stop.alerts[0].steps, stop.alerts[0].captures) == ([at, at + 2], {"n": "7"})
    assert not history.backtest("(^tool(quote) | tool(quote)[args.id=@n]) ..> tool(pay)[args.id!=@n]").stops
