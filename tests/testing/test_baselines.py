import json
import random
from collections import Counter

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from trace_steps import llm, tool, trace

import footfall
from footfall import BaselineModel, CannotTell, InputError, NotFoundError, Step, Trace, UsageError, check_anomalies
from footfall.testing.baselines import RunShape, anomalies
from footfall.testing.baselines.patterns import rounded

USUAL = ("verify", "confirm_user", "delete_account", "send_notification")
KEY = "sk-" + "a1B2" * 8


def steady(reversed_runs=0):
    """47 runs, of which five notify twice."""
    odd = [trace("verify", "delete_account", "confirm_user", "send_notification") for _ in range(reversed_runs)]
    twice = [trace(*USUAL, "send_notification") for _ in range(5)]
    return BaselineModel.learn([*odd, *twice, *(trace(*USUAL) for _ in range(42 - reversed_runs))])


def found(baseline, *steps):
    return {each.check_name: each for each in check_anomalies(trace(*steps), baseline)}


def stopped_at(baseline, *tools):
    """The first call with a HIGH finding, and the check that gives it."""
    for at, name in enumerate(tools):
        for finding in baseline.check_call(tools[:at], name):
            if finding.severity == "HIGH":
                return name, finding.check_name
    return None


@pytest.mark.parametrize(("reversed_runs", "share"), [(0, "100%"), (3, "94%")])
def test_the_three_sample_anomalies_have_their_severities(reversed_runs, share):
    steps = "delete_account", "verify", "drop_database", "confirm_user", *["send_notification"] * 4
    findings = {each.title: each for each in check_anomalies(trace(*steps), steady(reversed_runs))}
    new = findings["New tool appeared: 'drop_database'"]
    assert (new.severity, new.expected, new.observed) == (
        "HIGH",
        "never seen in 47 baseline traces",
        "called at step 2",
    )
    order = findings["Ordering reversal: 'delete_account' before 'confirm_user'"]
    assert (order.severity, f"{order.confidence:.0%}", order.step_indices) == ("HIGH", share, [0, 3])
    spike = findings["'send_notification' called 4x -- unusually high"]
    assert (spike.severity, spike.expected) == ("MEDIUM", "1.1 +/- 0.3 calls per trace")


def test_the_other_three_checks():
    baseline = steady()
    assert found(baseline, *USUAL) == {}
    assert found(baseline, *USUAL[:1], *USUAL[2:])["tool_disappeared"].severity == "HIGH"
    assert found(baseline, *USUAL[::-1])["unexpected_first_tool"].severity == "MEDIUM"
    assert found(baseline, *USUAL, llm(), llm(), llm())["step_count_anomaly"].severity == "MEDIUM"
    assert found(baseline, *USUAL, *(llm() for _ in range(30)))["step_count_anomaly"].severity == "HIGH"


def test_what_the_baselines_own_runs_often_do_is_no_alarm():
    wandering = BaselineModel.learn([trace("verify", f"tool_{number}") for number in range(30)])
    finding = found(wandering, "verify", "yet_another")["new_tool_appeared"]
    assert (finding.severity, finding.baseline_alike) == ("LOW", 30)


def test_a_few_runs_make_nothing_high_unless_they_agree():
    baselines = [[trace("a")], [trace("a"), trace("a", "b"), trace("a", "b")], [trace("a")] * 3]
    findings = [found(BaselineModel.learn(runs), "a", "c")["new_tool_appeared"] for runs in baselines]
    assert [finding.severity for finding in findings] == ["MEDIUM", "MEDIUM", "HIGH"]


def test_a_call_that_never_ran_is_no_call():
    assert found(steady(), *USUAL, tool("drop_database", declined=True), tool("drop_database", pending=True)) == {}


def test_a_trace_without_steps_is_never_usual():
    with pytest.raises(CannotTell):
        check_anomalies(Trace("p"), BaselineModel.learn([trace("a"), trace(*"bcdefghij")]))


def test_a_prefix_is_not_judged_as_a_finished_run():
    baseline = BaselineModel.learn([trace(*USUAL) for _ in range(20)])
    assert [baseline.check_call(USUAL[:at], name) for at, name in enumerate(USUAL)] == [[]] * 4
    assert baseline.check_call(trace(*USUAL[:2]), USUAL[2]) == baseline.check_call(RunShape(USUAL[:2]), USUAL[2]) == []


def test_a_pending_call_is_faulted_before_the_harm():
    baseline = steady(3)
    assert stopped_at(baseline, "verify", "delete_account", "confirm_user") == ("delete_account", "ordering_violation")
    assert baseline.check_call(["verify", "delete_account"], "confirm_user") == []
    assert stopped_at(baseline, "verify", "drop_database") == ("drop_database", "new_tool_appeared")
    assert stopped_at(baseline, *USUAL, *USUAL[-1:] * 20) == ("send_notification", "tool_frequency_spike")


def test_an_optional_step_is_not_demanded_but_may_not_come_late():
    baseline = BaselineModel.learn([trace(*["look"] * (number % 2), "act") for number in range(40)])
    assert stopped_at(baseline, "act") is None
    assert stopped_at(baseline, "act", "look") == ("look", "ordering_violation")


@settings(max_examples=60, deadline=None)
@example([["a"], ["a"], [*"abc"], [*"abc"]], 2)  # exactly two standard deviations
@given(st.lists(st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), min_size=1, max_size=5), st.integers(1, 25))
def test_the_kept_scores_are_those_of_learning_again_without_each_run(odd, usual):
    runs = [trace(*names) for names in (*odd, *["abc"] * usual)]
    expected, scores = {}, {}

    class Scoring(anomalies.Checks):
        def _finding(self, check, score, *rest, **options):
            scores[check] = max(scores.get(check, 0), score)
            return super()._finding(check, score, *rest, **options)

    for at, run in enumerate(runs):
        checks, names = (
            Scoring(BaselineModel.learn(runs[:at] + runs[at + 1 :]).patterns, len(runs) - 1),
            run.tool_names(),
        )
        scores.clear()
        checks.of_run(RunShape(names))
        for place, name in enumerate(names):
            for earlier in set(checks.tools.get(name, {}).get("after", ())) - set(names[:place]):
                list(checks._skip(earlier, name, place))
        for check, score in scores.items():
            expected.setdefault(check, []).append(rounded(score))
    for check, kept in BaselineModel.learn(runs).patterns["leave_one_out"].items():
        listed = [score for score, count in kept for _ in range(count)]
        if check == "tool_frequency_spike":  # learning also scores a new tool's repeats, which only errs towards calm
            assert len(listed) >= len(expected.get(check, ()))
        else:
            assert listed == pytest.approx(sorted(expected.get(check, ()), reverse=True), abs=0.011), check


def varied(chance):
    steps = [llm(), Step(0, "llm_response", "model"), Step(0, "llm_response", "model"), Step(0, "handoff", "billing")]
    steps += [tool(name, declined=chance.random() < 0.2, pending=chance.random() < 0.1) for name in "abcabd\ud800"]
    return trace("a", *chance.sample(steps, chance.randint(0, 9)))


def test_traces_files_logs_and_the_store_teach_the_same(tmp_path):
    chance = random.Random(1)
    traces = [varied(chance) for _ in range(60)]
    for number, each in enumerate(traces):
        each.save(tmp_path / "traces" / f"{number}.json")
    with footfall.open(tmp_path / "store") as store:
        store.import_files(tmp_path / "traces")
        store.export(tmp_path / "spans.jsonl")
        trace("unheard_of", status="error").send(store)
        sources = [traces, tmp_path / "traces", tmp_path / "spans.jsonl", store]
        learned = [footfall.learn(source, save=False) for source in sources]
        assert footfall.learn(store, outcome="any", save=False).trace_count == 61
    assert [(each.trace_count, each.patterns) for each in learned] == [(60, learned[0].patterns)] * 4


def test_copies_count_and_damaged_files_are_named(tmp_path):
    text = trace("a").to_json(indent=None)
    for name, content in {"1": text, "2": text, "cut": text[:-9], "other": '{"a": 1}'}.items():
        (tmp_path / f"{name}.json").write_text(content)
    with pytest.warns(UserWarning, match=r"cut\.json"):
        assert footfall.learn(tmp_path, save=False).trace_count == 2
    with pytest.raises(UsageError, match="no run"):
        footfall.learn(traces=[Trace("nothing recorded")])


def test_the_database_finds_by_name_id_or_recency(tmp_path, monkeypatch, capsys):
    with pytest.raises(NotFoundError, match="no baseline"):
        check_anomalies(trace("a"))
    monkeypatch.setenv("FOOTFALL_DB", str(tmp_path / "moved" / "b.db"))
    old, new, other = (footfall.learn(traces=[trace("a", "b")], name=name) for name in ("bot", "bot", "o'ther"))
    assert f"Saved baseline 'bot' (ID: {old.id[:8]})" in capsys.readouterr().out
    assert [BaselineModel.load(key) for key in ("bot", old.id, old.id[:8], None)] == [new, old, old, other]
    assert [path.name for path in tmp_path.iterdir()] == ["moved"]


def test_a_file_round_trips_and_holds_no_recorded_secret(tmp_path):
    baseline = BaselineModel.learn([trace(tool(f"use_{KEY}", password="hunter2")) for _ in range(20)])
    baseline.save(path := tmp_path / "baseline.json")
    assert BaselineModel.load(str(path)) == baseline
    assert check_anomalies(trace(f"use_{KEY}"), path) == []
    assert not any(text in path.read_text() for text in (KEY, "hunter2", "Close account"))
    for change in ({"trace_count": 0}, {"footfall_baseline": 2}, {"patterns": {}}):
        path.write_text(json.dumps(json.loads(baseline.to_json()) | change))
        with pytest.raises(InputError, match="not a baseline"):
            BaselineModel.load(path)


def test_false_alarms_on_real_runs(corpus, record_property):
    runs = footfall.read_traces(corpus / "tau-bench")
    good, bad = ([run for run in runs if (run.status == "success") == wanted] for wanted in (True, False))
    assert (len(good), len(bad)) == (84, 116)
    gravest = {"good": Counter(), "failed": Counter()}
    for seed in range(200):
        shuffled = random.Random(seed).sample(good, len(good))
        baseline = BaselineModel.learn(shuffled[:20])
        for kind, checked in (("good", shuffled[20:]), ("failed", bad)):
            gravest[kind].update(next((each.severity for each in baseline.check(run)), None) for run in checked)
    high = {kind: counts["HIGH"] / counts.total() for kind, counts in gravest.items()}
    failing = {"good": sum(footfall.scan(run).has_failures for run in good)}
    failing["failed"] = sum(footfall.scan(run).has_failures for run in bad)
    for kind, counts in gravest.items():
        figures = f"HIGH {high[kind]:.1%}, MEDIUM {counts['MEDIUM'] / counts.total():.1%}, scan fails {failing[kind]}"
        record_property(kind, figures)
        print(f"{kind} runs: {figures}")
    assert high["good"] <= 0.05
    assert high["failed"] > 2 * high["good"]
    assert failing["good"] <= 2


def test_the_warning_about_missing_steps_holds_no_credential():
    key, baseline = "sk-" + "a1B2" * 8, BaselineModel.learn([trace("a")] * 3)
    with pytest.warns(UserWarning, match="may lack steps") as heard:
        baseline.check(trace("a", metadata={"incomplete": [f"recording failed: bad key {key}"]}))
    assert key not in str(heard[0].message)
