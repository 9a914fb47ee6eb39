"""The boolean fields of a tool step and the spelling of its files, as TQL sees them."""

import tomllib
from pathlib import Path

import pytest
from answers import load, starts, values
from spans import bash, edit, tool

CASES = tomllib.loads(Path(__file__).with_name("traits.toml").read_text(encoding="utf-8"))


def within(folder):
    return {"attributes": {"process.working_directory": folder}}


def holding(step, *fields):
    history = load(step)
    return {field for field in fields if starts(history, f"step[{field}]")}


STEPS = {
    "commands": lambda command: bash(command, **within("/repo")),
    "paths": lambda path: edit(path, **within("/repo")),
    "changes": lambda change: edit("tests/a.py", *change),
    "failures": lambda output: bash("make test", output, error=True),
}


@pytest.mark.parametrize(
    ("table", "field", "case"),
    [(table, field, case) for table in CASES for field, cases in CASES[table].items() for case in cases],
)
def test_a_case_has_its_field_and_no_other_of_its_table(table, field, case):
    assert holding(STEPS[table](case), *CASES[table].keys() - {"neither"}) == {field} - {"neither"}


@pytest.mark.parametrize(
    ("step", "fields"),
    [
        (tool("Read", {"file_path": "a"}), {"read"}),
        (tool("mcp__fs__read_file", {"path": "a"}), {"read"}),
        (tool("str_replace_editor", {"command": "view", "path": "a"}), {"read"}),
        (bash("cd src && sed -n 1,9p a.py"), {"read"}),
        (bash("rg -n x a.py"), set()),
        (tool("Grep", {"path": "a"}), set()),
        (tool("Write", {"path": "a", "content": "x"}), {"creates"}),
        (tool("Write", {"path": "a", "content": "x"}, "The file a has been updated."), set()),
        (tool("apply_patch", "*** Begin Patch\n*** Add File: a\n+x"), {"creates"}),
        (tool("apply_patch", "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n+x"), set()),
        (bash("cat > a <<EOF\nx\nEOF"), {"creates"}),
        (bash("echo x >> a; echo x | tee -a b"), set()),
    ],
)
def test_reading_and_creating(step, fields):
    assert holding(step, "read", "creates") == fields


def test_an_overwritten_file_is_written_whole_and_an_insertion_is_not():
    overwrite = tool("Write", {"path": "a", "content": "x"}, "The file a has been updated.")
    steps = overwrite, bash("echo x > a"), bash("echo x >> a"), tool("edit", {"path": "a", "new_str": "x"})
    assert starts(load(*steps), "edit[whole_file]") == [0, 1]


def test_a_trait_is_false_on_the_steps_that_lack_it():
    assert starts(load(bash("ls"), bash("cat a")), "step[read=false]") == [0]


@pytest.mark.parametrize(
    ("folder", "absolute"), [("/repo", "/repo/src/a.py"), ("/repo/", "/repo/src/a.py"), ("C:\\r", "C:\\r\\src\\a.py")]
)
def test_one_file_has_one_name_however_it_is_addressed(folder, absolute):
    steps = [
        tool("Read", {"file_path": absolute}, **within(folder)),
        edit("./src/a.py", **within(folder)),
        bash("cd src/x && cat ../a.py", **within(folder)),
        bash("grep -n -A 3 f.g src/a.py docs", **within(folder)),
        tool("exec_command", {"cmd": "cat a.py", "workdir": "src"}, **within(folder)),
        tool("apply_patch", "*** Begin Patch\n*** Update File: src/a.py\n+x", **within(folder)),
    ]
    assert values(load(*steps), "file") == dict.fromkeys(range(len(steps)), absolute)


@pytest.mark.parametrize("folder", ["/tmp/checkout", "/home/ada/test/shop"])
def test_the_folders_above_a_project_say_nothing_about_its_files(folder):
    assert holding(edit("src/a.py", **within(folder)), "source_file", "test_file") == {"source_file"}


def test_git_bash_paths_on_windows():
    commands = "cd /d/r && cat a.py", "cat ~/a.py", "echo > /dev/null", "cd /tmp && cat a.py"
    history = load(*(bash(command, **within("C:\\Users\\ada\\r")) for command in commands))
    assert values(history, "file") == {0: "D:\\r\\a.py", 1: "C:\\Users\\ada\\a.py", 3: "/tmp/a.py"}
    scratch = edit("C:\\Users\\ada\\AppData\\Local\\Temp\\x\\a.py", **within("D:\\r"))
    assert holding(scratch, "edit", "source_file") == {"edit"}


def test_code_that_calls_tools_is_read_for_its_commands_and_patches():
    history = load(
        tool("exec", 'const r = await tools.exec_command({cmd: "cat \\"a b\\"", "workdir": "/w"});'),
        tool("exec", "await Promise.all([tools.exec_command({cmd: `pytest -q`})]);"),
        tool("exec", 'const p = "*** Begin Patch\\n*** Update File: a.py\\n+x"; await tools.apply_patch(p);'),
        tool("exec", "const all = (await tools.search({})).map(each => each.name);"),
    )
    assert (values(history, "file"), starts(history, "test | edit")) == ({0: "/w/a b", 2: "a.py"}, [1, 2])


def test_a_failing_and_a_passing_run_in_one_command_leave_the_tests_state_open():
    step = bash("git stash; pytest; git stash pop; pytest", "1 failed in 1s\n1 passed in 1s")
    assert holding(step, "error", "tests_failed") == {"error"}


@pytest.mark.parametrize(
    ("command", "output", "fields"),
    [
        ("pytest | head -1", "collected 9 items", {"inconclusive"}),
        ("(cd a; pytest) 2>&1 |& grep -c FAILED", "0", {"inconclusive"}),
        ("pytest >/tmp/out; echo done", "done", {"inconclusive"}),
        ("bash -c 'npm test | head -1'", "> jest", {"inconclusive"}),
        ("bash -c pytest | head -1", "collected 9 items", {"inconclusive"}),
        ("pytest | grep FAILED", "Exit code 1", {"inconclusive", "error"}),
        ("pytest | grep FAILED", "FAILED a.py::test_b", {"error", "tests_failed"}),
        ("make test | tail -1", "Exit code 2\nboom", {"error", "tests_failed"}),
        ("pytest | tail -1", "\x1b[32m9 passed\x1b[0m in 1s", set()),
        ("set -o pipefail; pytest | head -1", "collected 9 items", set()),
        ("pytest >/dev/null && echo done", "done", set()),
        ("pytest >/dev/null\n", "", set()),
        ("git diff | head -1; make test", "", set()),
        ("make test && git diff | head -1", "all good", set()),
        ("pytest >/tmp/out; echo exit=$?", "exit=0", set()),
        ("pytest >/tmp/out; echo exit=$?", "exit=1", {"inconclusive"}),
        ("set -e\npytest >/tmp/out\necho done", "done", set()),
        ("pytest >/tmp/out &", "", {"inconclusive"}),
        ("pytest >/dev/null && echo good || echo bad", "bad", {"inconclusive"}),
        ("bin/test | tail -1", "==== tests finished: 45 passed, in 1.20 seconds ====", set()),
        ("cargo nextest run | tail -1", "Summary [ 0.02s] 14 tests run: 14 passed, 0 skipped", set()),
        ("tox | tail -1", "congratulations :) (3.2 seconds)", set()),
    ],
)
def test_a_test_whose_verdict_was_filtered_out_is_no_pass(command, output, fields):
    assert holding(bash(command, output), "inconclusive", "error", "tests_failed") == fields


def test_an_inconclusive_test_is_no_success_for_detectors_and_events():
    tampering = next(each for each in load(bash("ls")).detectors().detectors if each.name == "test_tampering")
    start = bash("pytest", "1 failed in 1s"), edit("tests/test_a.py")
    for output, is_pass in (("collected 9 items", False), ("9 passed in 1s", True)):
        history = load(*start, bash("pytest | tail -1", output))
        assert history.search(tampering.query).runs_matched == is_pass
        assert history.events().events[0].status == ("success" if is_pass else "unknown")


def test_a_script_is_a_test_when_it_prints_a_runners_summary():
    failing = "Ran 2 tests in 0.1s\n\nFAILED (failures=1)"
    steps = bash("python check.py", failing), bash("bash ci.sh", "3 passed in 1s"), bash("python check.py", "done")
    history = load(*steps, bash("./fetch.sh; cat ci.log", failing))
    assert (starts(history, "test"), starts(history, "test[tests_failed]")) == ([0, 1], [0])


@pytest.mark.parametrize("command", ["git commit -m done", "mise run check", "npm run verify"])
def test_a_hook_or_a_task_is_a_test_when_it_prints_a_runners_summary(command):
    assert starts(load(bash(command, "ok  \tpkg\t0.2s"), bash(command, "done")), "test") == [0]


@pytest.mark.parametrize(
    "output", ["a.go:4:2: undefined: x", "go: cannot find main module", " 16 pass\n 2 fail", "1 failed\n5 passed (3s)"]
)
def test_failures_that_a_pipe_would_hide(output):
    assert holding(bash("make test | tail", output), "error") == {"error"}


def test_inline_python_writes_each_file_of_a_loop():
    script = "python - <<EOF\nfor p in ['a.py',\n 'b.py']:\n    open(p, 'w').write('')\nEOF"
    assert load(bash(script)).tape("r").steps[0].files == ["a.py", "b.py"]
