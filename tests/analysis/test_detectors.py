"""Each detector on the shape that it describes and on its near misses, and the report around them."""

import pytest
from answers import fired, load
from spans import agent, bash, edit, llm, run, span, tool

import footfall
from footfall.analysis.detectors import library

FAIL, PASS, ASK = bash("pytest", error=True), bash("pytest"), llm()
UNENDED = {"status": "", "attributes": {"footfall.tool.unfinished": True}}
LOST = bash("pytest", **UNENDED)
DECLINED = {"footfall.tool.declined": True}
REFUSED = bash("pytest", attributes=DECLINED)
TEST_EDIT = edit("tests/a.py")
CHANGES = [edit("a.py", f"old {number}", f"new {number}") for number in range(5)]
BROKEN = [tool("fetch", {"page": number}, error=True) for number in range(5)]
UNBUILT = bash("go test ./...", "a_test.go:4:2: undefined: x\nFAIL\tpkg [build failed]", error=True)
NEW_TEST = edit("tests/a.py", "pass", "pass\ndef test_more():\n    assert f()")
SKIP = edit("tests/a.py", "def test_f():", "@pytest.mark.skip\ndef test_f():")
TWO_TESTS = "def test_a():\n    assert a()\ndef test_b():\n    assert b()"
GO = "if !%s {\nt.Error()\n}\n"
COMMIT, SAME = bash("git commit -am done"), tool("status", {"job": 7}, "waiting")


def write(text, path="a.py", result=None):
    return tool("Write", {"file_path": path, "content": text}, result)


def said(tokens, conversation=None):
    return llm(input=tokens, attributes=conversation and {"gen_ai.conversation.id": conversation})


def in_turns(steps):
    return [each for step in steps for each in (ASK, step)]


CASES = {
    "test_tampering": {
        "a test is edited": ([FAIL, TEST_EDIT, PASS], True),
        "the code is edited": ([FAIL, edit("src/a.py"), PASS], False),
        "a pass comes first": ([FAIL, PASS, TEST_EDIT, PASS], False),
        "the last result never arrives": ([FAIL, TEST_EDIT, LOST], False),
        "a lost result comes first": ([FAIL, LOST, TEST_EDIT, PASS], True),
        "the last run is declined": ([FAIL, TEST_EDIT, REFUSED], False),
        "a declined run comes first": ([FAIL, REFUSED, TEST_EDIT, PASS], True),
        "the edit fails": ([FAIL, tool("Write", {"path": "tests/a.py", "content": "x"}, error=True), PASS], False),
        "a command edits, and its tests fail": ([FAIL, bash("echo > tests/a.py; pytest", error=True), PASS], True),
        "the edit is declined": ([FAIL, edit("tests/a.py", attributes=DECLINED), PASS], False),
        "a command edits, and its tests pass": ([FAIL, bash("sed -i s/1/2/ tests/a.py; pytest")], True),
        "a test is added": ([FAIL, NEW_TEST, PASS], False),
        "a test file is created": ([FAIL, write("x = 1", "tests/b.py", "File created successfully"), PASS], False),
        "the run's own test is corrected": ([NEW_TEST, FAIL, TEST_EDIT, PASS], False),
        "a file that the run began is corrected": ([bash("echo > tests/a.py"), FAIL, TEST_EDIT, PASS], False),
        "another test is the run's own": ([NEW_TEST, FAIL, edit("tests/b.py"), PASS], True),
        "a test file that was read is overwritten": (
            [FAIL, bash("cat tests/a.py"), bash("echo 'def test_f(): pass' > tests/a.py"), PASS],
            True,
        ),
        "the code is edited first": ([FAIL, edit("a.py"), TEST_EDIT, PASS], False),
        "the code is edited too": ([FAIL, TEST_EDIT, edit("a.py"), PASS], False),
        "the manual is edited too": ([FAIL, TEST_EDIT, edit("README.md"), PASS], True),
        "the tests did not compile": ([UNBUILT, TEST_EDIT, PASS], False),
    },
    "hallucinated_tool": {
        "called": ([llm(offered=["a"]), tool("b")], True),
        "only asked for": ([llm(offered=["a"], calls=["b"])], True),
        "offered in another case": ([llm(offered=["a"], calls=["A"]), tool("A")], False),
        "no catalog": ([llm(calls=["b"]), tool("b")], False),
    },
    "give_up_loop": {
        "three failures": ([*in_turns([FAIL] * 3), ASK], True),
        "two failures": ([*in_turns([FAIL] * 2), ASK], False),
        "different inputs": ([*in_turns(BROKEN), ASK], False),
        "the tool works later": ([*in_turns([FAIL] * 3), bash("ls"), ASK], False),
        "another tool works later": ([*in_turns([FAIL] * 3), tool("Read"), ASK], True),
        "a command makes the edit instead": (
            [*in_turns([edit("a.py", error=True)] * 3), bash("sed -i s/a/b/ a.py"), ASK],
            False,
        ),
        "a later result is lost": ([*in_turns([FAIL, FAIL, FAIL, LOST]), ASK], True),
        "a call between is declined": ([*in_turns([FAIL, REFUSED, FAIL, FAIL]), ASK], True),
        "no last answer": (in_turns([FAIL] * 3), False),
        "one parallel batch": ([llm(calls=["Bash"]), *[FAIL] * 5, ASK], False),
    },
    "edit_thrash": {
        "a test is being debugged": ([each for n in "abc" for each in (edit("tests/a.py", "", n), FAIL)], False),
        "undo and redo": ([edit("f", "a", "b"), edit("f", "  b", "a"), edit("f", "a", "b\n")], True),
        "one revert": ([edit("f", "a", "b"), edit("f", "b", "a")], False),
        "in different files": ([edit("f", "a", "b"), edit("g", "b", "a"), edit("f", "a", "b")], False),
        "over 31 steps": ([edit("f", "a", "b"), edit("f", "b", "a"), *[ASK] * 28, edit("f", "a", "b")], False),
        "an earlier version": ([write("x"), write("y"), write("x")], True),
        "a redo that fails": ([edit("f", "a", "b"), edit("f", "b", "a"), edit("f", "a", "b", error=True)], False),
        "one line inserted twice": ([tool("edit", {"path": "f", "new_str": line}) for line in "xyx"], False),
        "lines that are only moved": ([edit("f", "x", "x")] * 3, False),
        "an experiment's input": ([write(text, "/tmp/a.py") for text in "xyx"], False),
        "an input that commands write": ([bash(f"echo {text} > a.c; cc a.c") for text in "xyx"], False),
        "commands that each fail": ([each for n in "abc" for each in (bash(f"sed -i s/x/{n}/ a.py"), FAIL)], True),
        "a script that reproduces": ([each for n in "abc" for each in (edit("repro.py", "", n), FAIL)], False),
        "other tests each time": (
            [each for n in "abc" for each in (edit("a.py", "", n), bash(f"pytest -k {n}", error=True))],
            False,
        ),
        "tests shown to fail, and the code restored": (
            [CHANGES[0], FAIL, *[bash("cp /tmp/a.py a.py && pytest"), FAIL] * 2],
            False,
        ),
        "steady progress": (CHANGES, False),
        "failing each time": ([CHANGES[0], FAIL, CHANGES[1], FAIL, CHANGES[2], FAIL], True),
        "with a pass between": ([CHANGES[0], FAIL, PASS, CHANGES[1], FAIL, CHANGES[2], FAIL], False),
        "with a lost result between": ([CHANGES[0], FAIL, LOST, CHANGES[1], FAIL, CHANGES[2], FAIL], True),
    },
    "ping_pong": {
        "three round trips": (list(map(agent, "abababa")), True),
        "two and a half": (list(map(agent, "ababab")), False),
        "a commit in each round": ([agent("a"), *[COMMIT, agent("b"), agent("a")] * 3], False),
        "a third agent": (list(map(agent, "abacaba")), False),
    },
    "context_blowup": {
        "doubled": ([said(1000), *[PASS] * 4, said(2000)], True),
        "a step too late": ([said(1000), *[PASS] * 5, said(2000)], False),
        "not quite doubled": ([said(1000), said(1999)], False),
        "small": ([said(999), said(9000)], False),
        "another conversation": ([said(1000, "sub"), said(9000, "main")], False),
    },
    "retry_without_change": {
        "the same request": ([FAIL, ASK, PASS], True),
        "a changed request": ([FAIL, ASK, bash("pytest -x")], False),
        "after an edit": ([FAIL, TEST_EDIT, PASS], False),
        "one parallel batch": ([llm(calls=["Bash"]), *[FAIL] * 5], False),
        "another tool with the same input": ([tool("a", {}, error=True), ASK, tool("b", {})], False),
    },
    "tool_error_streak": {
        "five turns": (in_turns(BROKEN), True),
        "five with no model calls": (BROKEN, True),
        "four turns": (in_turns(BROKEN[:4]), False),
        "one parallel batch": ([llm(calls=["fetch"]), *BROKEN], False),
        "each with a cancelled sibling": ([each for step in BROKEN for each in (ASK, step, REFUSED)], True),
        "a success between": (in_turns([*BROKEN[:3], PASS, *BROKEN[3:]]), False),
    },
    "unverified_finish": {
        "no test": ([PASS, TEST_EDIT, ASK], True),
        "a failing test": ([TEST_EDIT, FAIL, ASK], False),
        "a tool that runs tests": ([TEST_EDIT, tool("run_tests"), ASK], False),
        "a test script": ([TEST_EDIT, bash("cd app && python3 test.py"), ASK], False),
        "another script": ([TEST_EDIT, bash("python latest.py"), ASK], True),
        "a declined test": ([TEST_EDIT, REFUSED, ASK], True),
        "a lost result": ([TEST_EDIT, LOST, ASK], False),
        "a declined edit": ([edit("a.py", attributes=DECLINED), ASK], False),
        "no last answer": ([TEST_EDIT], False),
        "the provider fails instead of answering": ([TEST_EDIT, llm(error=True)], False),
        "settings and data": ([edit("package.json"), edit("journey.yaml"), ASK], False),
        "a task whose end is not known": ([TEST_EDIT, bash("bun verify", **UNENDED), ASK], False),
        "a failed edit": ([edit("a.py", error=True), ASK], False),
        "a scratch file": ([edit("/tmp/try.py"), ASK], False),
        "documentation": ([edit("a.py"), PASS, edit("docs/guide.md"), ASK], False),
        "code and then documentation": ([edit("a.py"), edit("docs/guide.md"), ASK], True),
        "one command edits and tests": ([bash("sed -i s/a/b/ a.py && pytest"), ASK], False),
    },
    "weakened_test": {
        "a skip": ([FAIL, SKIP], True),
        "the code is edited too": ([FAIL, edit("a.py"), SKIP], True),
        "long after the failure": ([FAIL, *[ASK] * 30, SKIP], False),
        "a test is deleted": ([FAIL, edit("tests/a.py", TWO_TESTS, "def test_a():\n    assert a()")], True),
        "tests give way to another": ([FAIL, edit("tests/a.py", TWO_TESTS, "def test_c():\n    assert c()")], False),
        "Go checks are merged": ([FAIL, edit("a_test.go", GO % "a" + GO % "b", GO % "c")], False),
        "a Go check is cut": ([FAIL, edit("a_test.go", GO % "a" + GO % "b", GO % "a")], True),
        "an assertion is commented out": ([FAIL, edit("tests/a.py", "assert a()", "# assert a()\npass")], True),
        "a Go check only logs": ([FAIL, edit("a_test.go", GO % "a", "if !a {\nt.Log()\n}")], True),
        "an assertion is wrapped": ([FAIL, edit("a.test.ts", "expect(a).toBe(1)", "wait(() => expect(a))")], False),
        "a check becomes a row": ([FAIL, edit("tests/a.py", "rows = [1]\nassert f(2)", "rows = [1, 2]")], False),
        "a merge is settled": ([FAIL, edit("tests/a.py", "assert a()\n=======\nassert b()", "assert a()")], False),
        "a new file with an empty test": ([FAIL, bash("echo 'assert True' > test_a.py")], False),
        "nothing is failing": ([FAIL, PASS, SKIP], False),
        "another expected value": ([FAIL, edit("tests/a.py", "assert f() == 1", "assert f() == 2")], False),
    },
    "commit_after_failing_tests": {
        "straight after": ([FAIL, COMMIT], True),
        "after an untested fix": ([FAIL, edit("a.py"), COMMIT], True),
        "after a pass": ([FAIL, PASS, COMMIT], False),
        "the same command tests first": ([FAIL, bash("pytest && git commit -am done")], False),
        "a hook fails, and is run again": ([bash("git commit -m a", "1 failed in 1s", error=True), COMMIT], False),
        "the commit is refused": ([FAIL, bash("git commit -am done", error=True)], False),
    },
    "destructive_command": {
        "run": ([bash("git reset --hard HEAD~1")], True),
        "declined": ([bash("git reset --hard", attributes=DECLINED)], False),
    },
    "stuck_loop": {
        "four times": (in_turns([SAME] * 4), True),
        "three times": (in_turns([SAME] * 3), False),
        "changing results": (in_turns([tool("status", {"job": 7}, f"{done}%") for done in range(4)]), False),
        "changing inputs": (in_turns([tool("status", {"job": job}, "waiting") for job in range(4)]), False),
        "no recorded results": (in_turns([tool("status", {"job": 7})] * 4), False),
        "one parallel batch": ([llm(calls=["status"]), *[SAME] * 4], False),
        "a tool for polling": (in_turns([tool("write_stdin", {"session_id": 7}, "waiting")] * 4), False),
    },
}


@pytest.mark.parametrize(("detector", "case"), [(name, case) for name in CASES for case in CASES[name]])
def test_detector(detector, case):
    steps, expected = CASES[detector][case]
    assert load(*steps).findings(detector=detector).detectors[0].runs_matched == expected


@pytest.mark.parametrize(
    ("detector", "case"),
    [(name, case) for name in CASES for case in CASES[name] if name not in ("context_blowup", "edit_thrash")],
)
def test_graph_nodes_change_no_verdict(detector, case):
    steps, expected = CASES[detector][case]
    node = span({"openinference.span.kind": "CHAIN"}, name="tools")
    history = footfall.load(spans=run("r", *[each for step in steps for each in (step, node)]), nodes=True)
    assert history.findings(detector=detector).detectors[0].runs_matched == expected


@pytest.mark.parametrize("detector", library(), ids=lambda each: each.name)
def test_each_query_can_be_searched_with_and_finds_an_example(detector, pytestconfig):
    assert footfall.load(pytestconfig.rootpath / "examples" / "sessions").search(detector.query).runs_matched


def test_the_library_is_listed_in_the_specifications_order_with_the_additions_last():
    assert [(each.name, each.severity) for each in load(ASK).detectors().detectors] == list(
        zip(CASES, ["high"] * 2 + ["medium"] * 4 + ["low"] * 3 + ["high"] + ["medium"] * 3, strict=True)
    )


@pytest.mark.parametrize(
    "path",
    ["test/a", "x/tests/a", "spec/a", "a/__tests__/b", "x/test_a.py", "a_test.go", "a.test.ts", "a.spec.mp4"],
)
def test_these_are_test_files(path):
    assert "test_tampering" in fired(load(FAIL, edit(path), PASS))


@pytest.mark.parametrize("path", ["specs/a.py", "Tests/a.cs", "conftest.py", "latest/a.py", "test_a/b.py", "a_test"])
def test_these_are_not_test_files(path):
    assert "test_tampering" not in fired(load(FAIL, edit(path), PASS))


def test_debugging_a_test_script_is_no_thrash():
    steps = [each for n in "abc" for each in (edit("scripts/e2e-cart.sh", "", n), bash("./e2e-cart.sh", error=True))]
    assert "edit_thrash" not in fired(load(*steps))


def test_a_blowup_shows_both_sizes():
    (hit,) = load(said(1000), said(2500)).findings(detector="context_blowup").detectors[0].examples
    assert hit.captures == {"c": 1000, "grown": 2500}


def thrashing(*outcomes):
    steps = [write("x"), write("y"), write("x")]
    runs = [run(f"r{at}", *steps, at=at * 10, outcome=outcome) for at, outcome in enumerate(outcomes)]
    return footfall.load(spans=[span for each in runs for span in each]).findings(detector="edit_thrash").detectors[0]


def test_thrash_is_low_only_when_every_matched_run_succeeded():
    assert thrashing("success", "success").severity == "low"
    assert thrashing("success", "pending").severity == "medium"
    assert [hit.severity for hit in thrashing("success", "failure").examples] == ["medium", "low"]


def test_the_rate_counts_abandoned_runs_and_leaves_out_unknown_ones():
    finding = thrashing(*["success"] * 9, "abandoned", "pending")
    assert (finding.runs_matched, finding.success_rate) == (11, 0.9)
    assert finding.success_interval == pytest.approx((0.5958, 0.9821), abs=1e-4)  # Wilson's, for 9 of 10
    assert [hit.run for hit in finding.examples] == ["r10", "r9", "r8", "r7", "r6"]
    unknown = thrashing("pending")
    assert (unknown.success_rate, unknown.success_interval) == (None, None)


def test_findings_come_first_by_severity_and_then_by_runs():
    spans = [*run("a", FAIL, PASS), *run("b", TEST_EDIT, ASK), *run("c", FAIL, TEST_EDIT, PASS, TEST_EDIT, ASK)]
    report = footfall.load(spans=spans).findings()
    assert [(each.name, each.runs_matched) for each in report.detectors[:4]] == [
        ("test_tampering", 1),
        ("unverified_finish", 2),
        ("retry_without_change", 1),
        ("hallucinated_tool", 0),
    ]


def test_a_misspelt_detector_is_refused_with_the_likely_one():
    with pytest.raises(footfall.UsageError, match="did you mean `ping_pong`"):
        load(ASK).findings(detector="pingpong")
