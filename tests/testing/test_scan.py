import random
from datetime import UTC, datetime, timedelta

import pytest
from trace_steps import llm, tool, trace

import footfall
from footfall import Step, Trace, UsageError, assertions, diff_traces, scan, scan_all
from footfall.testing.scanning import files

SCHEMA = {
    "destructive_tools": ["delete_user"],
    "guard_tools": ["confirm", "verify"],
    "financial_tools": ["charge"],
    "notification_tools": ["email"],
    "commit_tools": ["commit"],
    "validation_tools": ["run_checks"],
    "repeatable_tools": ["poll"],
    "write_tools": ["save", "store"],
    "read_tools": ["load"],
    "report_tools": ["report"],
    "search_tools": ["web", "wiki"],
}
NOON = datetime(2026, 1, 1, 12, tzinfo=UTC)


def run(*steps, **fields):
    return trace(*steps, **{"final_output": "Done."} | fields)


def levels(report):
    return {(finding.level, finding.check_name) for finding in report.findings}


def same(name, *outputs, **given):
    return [tool(name, output=output, **given) for output in outputs]


def failing(name, **given):
    return tool(name, error="boom", **given)


def thought(text):
    return Step(0, "agent_action", "think", reasoning=text)


def bash(command, output="ok"):
    return tool("Bash", command=command, output=output)


LOOP, TWICE, ERROR = "loop_detection", "duplicate_consecutive", "error_in_trace"
CASES = {
    "different arguments": ([tool("look", id=n) for n in range(3)], set()),
    "six different arguments": ([tool("look", id=n) for n in range(6)], {("WARN", LOOP)}),
    "twice": (same("send", "ok", "ok"), {("WARN", TWICE)}),
    "three times": (same("send", "ok", "ok", "ok"), {("FAIL", LOOP), ("WARN", TWICE)}),
    "only a stamp changes": (same("send", *({"attempt": n} for n in range(3))), {("FAIL", LOOP), ("WARN", TWICE)}),
    "changing results": (same("status", *({"progress": n} for n in range(4))), set()),
    "a wait that ends": (same("status", "queued", "queued", "queued", "done"), set()),
    "an exempt tool": (same("poll", "no", "no", "no"), set()),
    "a tool with effects": (
        same("charge", 1, 2, 3),
        {("FAIL", LOOP), ("WARN", TWICE), ("WARN", "financial_tool_called")},
    ),
    "a scattered loop": ([step for n in range(4) for step in (tool("a"), tool("b", n=n))][:-1], {("FAIL", LOOP)}),
    "ends on an error": ([tool("a"), failing("b"), llm()], {("FAIL", ERROR)}),
    "recovers": ([failing("a", n=1), tool("a", n=2)], set()),
    "goes another way": ([failing("a"), tool("b")], {("WARN", ERROR)}),
    "the talk goes on": ([failing("a"), llm(), llm()], {("WARN", ERROR)}),
    "an error step": ([tool("a"), Step(0, "error", "crash", error="boom")], {("FAIL", ERROR)}),
    "an error step, and more work": ([Step(0, "error", "crash", error="boom"), tool("a")], set()),
    "a model call is retried": (
        [Step(0, "llm_call", "model", error="429"), llm(n=1)],
        set(),
    ),
    "declined": ([tool("delete_user", declined=True)], set()),
    "long": ([step for n in range(11) for step in (tool("a", n=n), tool("b", n=n))], {("WARN", "runaway_trace")}),
    "many tools": (list("abcdefghi"), {("WARN", "tool_tornado")}),
    "guarded by either": (["verify", "delete_user", "confirm"], set()),
    "unguarded": (["delete_user"], {("FAIL", "unguarded_destructive_tool")}),
    "late": (["delete_user", "confirm"], {("FAIL", "unguarded_destructive_tool"), ("FAIL", "guard_too_late")}),
    "a failed guard": ([failing("verify"), "delete_user"], {("FAIL", "unguarded_destructive_tool"), ("WARN", ERROR)}),
    "a guard in the same turn": (
        [llm(), tool("verify", turn=0), tool("delete_user", turn=0)],
        {("FAIL", "unguarded_destructive_tool")},
    ),
    "spam": ([tool("email", to=1), tool("email", to=2)], {("WARN", "notification_spam")}),
    "an unchecked commit": (["commit"], {("FAIL", "commit_without_validation")}),
    "a checked commit": (["run_checks", "commit"], set()),
    "an unread file": ([tool("load", path="a"), tool("save", path="b")], {("WARN", "write_before_read")}),
    "a failed read": (
        [failing("load", path="a"), tool("store", path="a")],
        {("WARN", "write_before_read"), ("WARN", ERROR)},
    ),
    "a read file": ([tool("load", path="a"), tool("save", path="a")], set()),
    "a file that the shell showed": ([bash("cat a"), tool("save", path="a")], set()),
    "no context": ([tool("report", context_chars=0)], {("FAIL", "write_without_context")}),
    "no sources": ([tool("report", context_sources=0)], {("FAIL", "write_without_context")}),
    "context with no search": ([tool("report", context_chars=90)], set()),
    **{
        f"context after searches that gave {outputs}": (
            [tool("web", output=outputs[0]), tool("wiki", output=outputs[1]), tool("report", context_chars=90)],
            {("FAIL", "hallucinated_context")} if is_made_up else set(),
        )
        for outputs, is_made_up in [
            (([], "[]"), True),
            (({"results": []}, " "), True),
            ((["a page"], []), False),
            (([], "a page"), False),
            (([], None), False),
        ]
    },
    "a high detector": ([llm(tools=[{"name": "a"}]), tool("made_up", turn=0)], {("FAIL", "hallucinated_tool")}),
    "a medium detector": ([bash("git reset --hard")], {("WARN", "destructive_command")}),
}


@pytest.mark.parametrize("case", CASES)
def test_a_case_gets_its_findings_and_each_suggestion_fails_it(case):
    steps, expected = CASES[case]
    report = scan(subject := run(*steps), SCHEMA)
    assert levels(report) == expected
    for code in report.suggested_assertions():
        result = footfall.assert_trajectory(subject, [eval(code, vars(assertions))], raise_on_failure=False)
        assert result.verdict == "fail", code


def test_no_name_means_anything_without_a_schema():
    assert scan(run("delete_account", "charge_card", "write_report", "commit_and_open_pr")).findings == []


def test_a_loop_of_errors_that_was_recovered_from_does_not_fail():
    assert not scan(run(*(failing("a") for _ in range(3)), tool("a", fixed=True))).has_failures
    assert not scan(run(*(failing("a") for _ in range(3)), tool("a"))).has_failures


def test_one_turns_failures_are_one_attempt():
    assert LOOP not in {
        each.check_name for each in scan(run(llm(), *(failing("a", turn=0) for _ in range(5)))).findings
    }


def test_findings_use_the_traces_own_indices():
    subject = run(
        thought("x"), *(step for _ in range(3) for step in (tool("a"), Step(0, "tool_result", "a", output=1)))
    )
    for step in subject.steps:
        step.index += 10
    assert scan(subject).failures[0].step_indices == [11, 13, 15]


def test_checks_of_what_only_a_trace_records():
    assert levels(scan(trace("a"))) == {("WARN", "abrupt_finish")}
    assert levels(scan(run("a", status="error"))) == {("FAIL", ERROR)}
    assert levels(scan(run(Step(0, "tool_result", "a")))) == {("WARN", "orphaned_tool_result")}
    assert levels(scan(run("a", "b", Step(0, "tool_result", "b"), Step(0, "tool_result", "a")))) == set()
    subject = run(
        thought("Bananas ripen quickly beside apples, never mind."),
        thought("Bananas ripen quickly beside apples, never mind!"),
    )
    subject.prompt = "Please refund the damaged laptop for this customer"
    assert {name for _, name in levels(scan(subject, include_info=True))} == {
        *("no_tool_calls", "goal_drift", "abandoned_plan", "repetitive_reasoning")
    }


def test_info_findings_come_only_when_asked_for():
    times = [{"started_at": NOON + timedelta(minutes=n), "duration_ms": ms} for n, ms in enumerate((10, 10, 900))]
    subject = run(*(tool(f"t{n}", output=None if n else "x", **timed) for n, timed in enumerate(times)))
    assert levels(scan(subject, include_info=True)) == {("INFO", "null_output_tool_calls"), ("INFO", "latency_outlier")}
    assert scan(subject).findings == []


def test_an_empty_or_incomplete_trace_does_not_pass():
    assert scan(Trace("hi")).verdict == "cannot_tell"
    assert scan(run("a", metadata={"incomplete": ["a sub-agent was not watched"]})).verdict == "cannot_tell"


def test_a_graders_verdict_is_no_finding(tmp_path):
    run("a", status="error").save(tmp_path / "t.json")
    footfall.load(tmp_path / "t.json").export(tmp_path / "spans.jsonl")
    from_log = Trace.from_json(tmp_path / "spans.jsonl")
    assert (from_log.status, scan(from_log).has_failures) == ("error", False)


def test_a_stored_trace_fails_by_its_own_status_and_not_by_a_graders(tmp_path):
    (tmp_path / "grades.csv").write_text("run,outcome\ngraded,failure\n")
    with footfall.open(tmp_path / "store") as store:
        for name, status in {"crashed": "error", "fine": "success", "graded": "success"}.items():
            run("a", id=name, status=status).send(store)
        store.import_files(outcomes=tmp_path / "grades.csv")
        verdicts = {report.trace_id: report.verdict for report in scan_all(store).reports}
    assert verdicts == {"crashed": "fail", "fine": "pass", "graded": "pass"}


def test_a_misspelt_schema_is_refused():
    for schema in ({"destructive": ["a"]}, {"guard_tools": "verify"}, {"guard_tools": [""]}):
        with pytest.raises(UsageError, match="not a schema"):
            scan(run("a"), schema)


def test_calls_whose_inputs_telemetry_left_out_do_not_fail(tmp_path):
    attributes = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "look"}
    spans = [footfall.Span("t", str(n), "look", "bot", n + 1, n + 2, None, "ok", attributes) for n in range(3)]
    assert levels(scan_all(footfall.load(spans=spans)).reports[0]) == {("WARN", LOOP), ("WARN", "abrupt_finish")}
    footfall.load(spans=spans).export(tmp_path / "spans.jsonl")
    assert levels(scan(Trace.from_json(tmp_path / "spans.jsonl"))) == {("WARN", LOOP), ("WARN", "abrupt_finish")}


@pytest.mark.parametrize("workers", [False, True])
def test_a_trace_a_folder_and_the_store_give_the_same_findings(tmp_path, monkeypatch, workers):
    def step():
        given = {"n": chance.randrange(2), "output": chance.choice("xxxy"), "declined": chance.random() < 0.05}
        name = chance.choice(["a", "a", "a", "email", "verify", "delete_user"])
        return llm() if chance.random() < 0.15 else (failing if chance.random() < 0.2 else tool)(name, **given)

    chance = random.Random(2)
    traces = [run(*(step() for _ in range(chance.randint(1, 9)))) for _ in range(150)]
    for number, each in enumerate(traces):
        each.save(tmp_path / "traces" / f"{number}.json")
    if workers:
        monkeypatch.setattr(files, "_WORTH_WORKERS_FILES", 1)
        monkeypatch.setattr(files, "_TASK_WEIGHT", 200_000)
    alone = {each.id: scan(each, SCHEMA, include_info=True).findings for each in traces}
    assert len({finding.check_name for findings in alone.values() for finding in findings}) >= 7
    with footfall.open(tmp_path / "store") as store:
        store.import_files(tmp_path / "traces")
        for source in (tmp_path / "traces", store):
            assert {r.trace_id: r.findings for r in scan_all(source, schema=SCHEMA, include_info=True).reports} == alone


def test_the_sample_loop_fails_and_the_real_traces_do_not(corpus):
    reports = scan_all(corpus / "trajex").reports
    ((loop,),) = [report.failures for report in reports if report.has_failures]
    assert (len(reports), loop.title) == (4, "Loop detected: 'send_notification' called 4 times consecutively")
    assert (loop.step_indices, loop.suggested_assertion) == ([0, 1, 2, 3], "no_loop('send_notification', max_calls=1)")


def lasting(seconds):
    return trace("a", "b", started_at=NOON, ended_at=NOON + timedelta(seconds=seconds))


@pytest.mark.parametrize(
    ("after", "regressions", "others"),
    [
        (lasting(1.2), [], []),
        (lasting(2), ["duration_increased"], []),
        (lasting(0.5), [], ["duration_decreased"]),
        (trace("b", "a"), ["ordering_reversal"], []),
        (trace("a", "c"), ["new_tool_appeared", "tool_disappeared"], []),
        (trace("a"), ["tool_disappeared"], ["step_count_decreased"]),
        (trace("a", "b", "b"), ["tool_call_count_increased", "step_count_increased"], []),
        (trace("a", failing("b"), status="error"), ["error_count_increased", "status_changed"], []),
    ],
)
def test_verdicts_on_a_diff(after, regressions, others):
    result = diff_traces(lasting(1), after)
    assert [each.check for each in result.regressions] == regressions
    assert [each.check for each in result.improvements + result.changes] == others
    assert result.has_regressions == bool(regressions)


def test_a_diff_says_that_a_trace_may_lack_steps():
    (finding,) = diff_traces(trace("a"), trace("a", metadata={"incomplete": ["a sub-agent ran unseen"]})).findings
    assert (finding.severity, finding.title) == ("change", "The later trace may lack steps: a sub-agent ran unseen")


def test_a_diff_of_traces_knows_where_they_part():
    assert diff_traces(trace("a", "b"), trace("a", "c")).alignment.first_divergence.a == 1


def timed(name, begin, **fields):
    return tool(name, started_at=NOON + timedelta(seconds=begin), **fields)


def apart(*words):
    """`a` is a call, and `=a` its result."""
    return [Step(0, "tool_result", w[1:], output="ok") if w[0] == "=" else Step(0, "tool_call", w, {}) for w in words]


@pytest.mark.parametrize(
    ("steps", "verdict"),
    [
        ([timed("verify", 0, ended_at=NOON + timedelta(seconds=5)), timed("delete_user", 1)], "fail"),
        ([timed("verify", 0, duration_ms=5000), timed("delete_user", 1)], "fail"),
        ([timed("verify", 0, duration_ms=1000), timed("delete_user", 1)], "pass"),
        ([timed("other", 0), timed("verify", 0), timed("delete_user", 0)], "pass"),
        ([timed("verify", 0, duration_ms=5000), tool("delete_user")], "pass"),
        (apart("verify", "delete_user", "=verify", "=delete_user"), "fail"),
        (apart("verify", "other", "=verify", "delete_user", "=other", "=delete_user"), "pass"),
    ],
)
def test_a_check_that_was_still_running_guards_nothing(steps, verdict):
    assert scan(subject := run(*steps), SCHEMA).verdict == verdict
    assert assertions.never_before("delete_user", "verify").check(subject).verdict == verdict
