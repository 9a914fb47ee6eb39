import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from trace_steps import llm, tool, trace

import footfall
from footfall import Step
from footfall.cli import command

KEY = "sk-" + "a1B2" * 8
SESSIONS = Path(__file__).parents[2] / "examples" / "sessions"
NAMES = [
    "send",
    "a\"\"\"'''\nraise SystemExit(9) #\\",
    "{0} {x} %s ]]> <b> & \x00\x1b[2J\u2028\r\n::error::forged",
    "half \ud800 名",
    f"use_{KEY}",
    "x" * 5000,
    "##[error]forged ##vso[task.complete]",
]


@pytest.fixture(autouse=True)
def in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cli(*arguments, typed=None):
    return CliRunner().invoke(command, [*map(str, arguments)], typed, catch_exceptions=False)


def save(path, *steps, prompt="Close account 7"):
    made = trace(*steps, Step(0, "agent_finish", "finish"))
    made.prompt = prompt
    made.save(path)
    return path


def looping(name, times):
    return [tool(name, text=name, api_key=KEY) for _ in range(times)] + [tool(name, other=True)]


def test_exit_codes_of_scan_and_check():
    good, bad = save("good.json", "a"), save("bad.json", "a", "a", "a")
    assert [cli(verb, path).exit_code for verb in ("scan", "check") for path in (good, bad)] == [0, 1, 0, 1]
    assert (cli("check", good).output, cli("check", bad).stdout) == ("", "")
    assert "-> fix: no_loop('a', max_calls=1)" in cli("scan", bad, "--no-color").stdout
    assert [cli(verb, "absent.json").exit_code for verb in ("scan", "init", "info", "learn", "check")] == [2] * 4 + [3]
    assert [cli("check", good, *more).exit_code for more in (["--nope"], ["--baseline", "x"], ["--schema", "x"])] == [
        3
    ] * 3


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"trajex_version": "1", "prompt": "p", "actions": []}', "has no `steps`"),
        ('{"trajex_version": "1", "prompt": "p", "steps": [7]}', "step 0 must be an object"),
        ('{"trajex_version": "1", "prompt": "p", "steps": [{"step_type": "tool_call"}]}', "has no `name`"),
        ('{"trajex_version": "1", "prompt": "p", "steps": [', "not valid JSON"),
    ],
)
def test_a_damaged_trace_is_named_and_is_no_pass_and_no_finding(content, cause):
    save("traces/good.json", "a")
    Path("traces/bad.json").write_text(content)
    for verb in ("scan", "check", "info", "init"):
        result = cli(verb, "traces/bad.json")
        assert (result.exit_code, "bad.json" in result.stderr) == (3, True), verb
    result = cli("scan", "traces", "--junit", "out.xml")
    assert (result.exit_code, cause in result.stderr, "1 file not wholly read" in result.stdout) == (3, True, True)
    assert ElementTree.parse("out.xml").getroot().attrib == {
        "name": "footfall scan",
        "tests": "2",
        "failures": "0",
        "errors": "1",
    }


def test_nothing_to_judge_is_no_pass():
    Path("empty").mkdir()
    footfall.Trace("hi").save("bare.json")
    assert [cli("scan", path).exit_code for path in ("empty", "bare.json")] == [3, 3]
    assert [cli("learn", path).exit_code for path in ("empty", "bare.json")] == [2, 2]
    assert cli("scan", save("good.json", "a"), "--agent", "nobody").exit_code == 3


def test_logs_and_the_store_are_scanned_and_learned_from():
    from_files = json.loads(cli("scan", SESSIONS, "--json").stdout)
    assert "test_tampering" in {each["check_name"] for report in from_files["reports"] for each in report["findings"]}
    cli("import", SESSIONS)
    assert json.loads(cli("scan", "--json").stdout) == from_files
    assert cli("learn", "--outcome", "any", "--out", "b.json").exit_code == 0
    checked = [json.loads(cli("check", *paths, "--baseline", "b.json", "--json").stdout) for paths in ([], [SESSIONS])]
    assert checked[0] == checked[1]
    assert len(json.loads(cli("info", SESSIONS, "--json").stdout)) == len(from_files["reports"])


@pytest.mark.parametrize("name", NAMES, ids=range(len(NAMES)))
def test_recorded_text_stays_text_and_credentials_stay_out(name):
    path = save("a,b%.json", *looping(name, 3), tool(name, error=f"{name} {KEY}"), prompt=f"{name} {KEY}")
    shown = cli("scan", path, "--junit", "out.xml", "--github").stdout
    outputs = [shown, cli("info", path).stdout, cli("scan", path, "--json").stdout, Path("out.xml").read_text("utf-8")]
    assert not any(text in output for output in outputs for text in (KEY, "\x1b", "\x00", "\u2028"))
    assert not any(text in shown for text in ("##[", "##vso["))
    commands = [line.split("::")[1] for line in shown.splitlines() if line.lstrip().startswith("::")]
    assert commands[0] == "error file=a%2Cb%25.json,title=loop_detection"
    assert all(" file=" in each for each in commands)
    assert ElementTree.parse("out.xml").find("*/testcase/failure").get("type") == "loop_detection"


def outcomes():
    """Whether each generated test passes, by its file."""
    plugins = "--disable-plugin-autoload", "-p", "footfall"  # the others take seconds to import
    command = sys.executable, "-m", "pytest", "-q", *plugins, "tests", "--junitxml=r.xml"
    subprocess.run(command, capture_output=True, check=False)
    results = {}
    for case in ElementTree.parse("r.xml").iter("testcase"):
        assert case.find("error") is None
        failure = case.find("failure")
        assert failure is None or "assert" in failure.get("message").lower()
        results.setdefault(case.get("classname"), set()).add(failure is None)
    return results


def test_generated_tests_fail_on_the_bad_trace_and_pass_on_the_fixed_one():
    schema = {"destructive_tools": ["drop"], "guard_tools": ["ask", "verify"]}
    Path("schema.json").write_text(json.dumps(schema | {"commit_tools": ["commit"], "validation_tools": ["checks"]}))
    pairs = [(looping(name, 4), looping(name, 1)) for name in NAMES]
    pairs += [([tool(name, error=KEY)], [tool(name, error=KEY), tool(name, n=2)]) for name in NAMES]
    pairs += [
        (["write", "commit"], ["write", "checks", "commit"]),
        (["drop", "ask"], ["verify", "drop"]),
        (["a", "a"], ["a"]),
        (["a", Step(0, "error", "crash", error="boom")], ["a"]),
        ([llm(tools=[{"name": "a"}]), tool("b", turn=0)], [llm(tools=[{"name": "a"}]), tool("a", turn=0)]),
    ]
    for number, (bad, _) in enumerate(pairs):
        path = save(f"it's {number}.json", *bad, prompt=NAMES[1] + KEY)
        assert cli("init", path, "--out", f"tests/test_{number}.py", "--schema", "schema.json").exit_code == 0
        assert KEY not in Path(f"tests/test_{number}.py").read_text("utf-8")
    files = [f"tests.test_{number}" for number in range(len(pairs))]
    assert outcomes() == {file: {False} for file in files}
    for number, (_, fixed) in enumerate(pairs):
        save(f"it's {number}.json", *fixed)
    assert outcomes() == {file: {True} for file in files}


def test_a_clean_trace_gets_tests_that_can_fail():
    cli("init", save("t.json", *NAMES), "--out", "tests/test_clean.py")
    assert outcomes() == {"tests.test_clean": {True}}
    save("t.json", "other", "other", "other")
    assert outcomes() == {"tests.test_clean": {False}}
    trace(*NAMES, metadata={"incomplete": ["a sub-agent ran unseen"]}).save("t.json")
    assert outcomes() == {"tests.test_clean": {True, False}}


def test_init_picks_the_faulty_runs_of_a_log_and_replaces_nothing_unasked():
    assert cli("init", SESSIONS, "--out", "tests/test_logs.py").exit_code == 0
    assert outcomes() == {"tests.test_logs": {False}}
    Path("test_agent.py").write_text("mine")
    assert (cli("init", save("t.json", "a")).exit_code, Path("test_agent.py").read_text()) == (2, "mine")
    assert cli("init", "t.json", "--force").exit_code == 0


def test_a_run_that_is_named_by_a_credential_is_tested_and_reported_without_it():
    runs = [trace("a", id=f"good-{KEY}"), trace("a", "a", "a", id=f"bad-{KEY}")]
    Path("runs.jsonl").write_text("\n".join(each.to_json(None) for each in runs))
    cli("init", "runs.jsonl", "--out", "tests/test_runs.py")
    assert KEY not in Path("tests/test_runs.py").read_text("utf-8") + cli("scan", "runs.jsonl", "--json").stdout
    assert outcomes() == {"tests.test_runs": {False}}


def test_a_baseline_from_learning_to_deleting():
    for number in range(20):
        save(f"passing/{number}.json", "a", "b")
    assert "Saved baseline 'bot'" in cli("learn", "passing", "--name", "bot").stdout
    runs = [save("usual.json", "a", "b"), save("high.json", "a", "b", "c"), save("medium.json", "a", "b", "b")]
    assert [cli("check", path, "--baseline", "bot").exit_code for path in runs] == [0, 1, 2]
    assert "[HIGH] New tool appeared: 'c'" in cli("check", "high.json", "--baseline", "bot").stdout
    cli("learn", "passing", "--name", "bot")
    newer, older = (each["id"] for each in json.loads(cli("baseline", "list", "--json").stdout)["baselines"])
    assert [cli("baseline", "delete", name, "--yes").exit_code for name in ("bot", "absent")] == [1, 1]
    cli("baseline", "delete", newer[:8], typed="n\n")
    cli("baseline", "delete", older[:8], typed="y\n")
    listed = cli("baseline", "list").stdout
    assert (newer[:8] in listed, older[:8] in listed) == (True, False)


def test_a_diff_keeps_credentials_out_of_a_ci_log():
    before = save("before.json", tool("a", text=f"{KEY} one"))
    after = save("after.json", tool("a", text=f"{KEY} two"), tool("b", text="x" * 180 + f" {KEY}"))
    shown = cli("diff", before, after).stdout
    assert ("a1B2" in shown, "[masked] two" in shown) == (False, True)
    assert "a1B2 two" in cli("diff", before, after, "--show-secrets").stdout


def test_exit_codes_of_diff():
    short, long = save("short.json", "a"), save("long.json", "a", "a")
    Path("broken.json").write_text("{")
    pairs = [(long, short), (short, long), (short, "absent.json"), (short, "broken.json")]
    assert [cli("diff", *pair, "--no-color").exit_code for pair in pairs] == [0, 1, 2, 3]
    assert "REGR  [tool_call_count_increased]" in cli("diff", short, long).stdout
