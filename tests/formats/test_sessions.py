"""Coding sessions through the public interface."""

import pytest
from answers import as_json, fired, starts
from formats.logs import CHILD, SESSION, THREAD, Claude, Codex
from spans import sample_sessions, write

import footfall
from footfall.formats import parallel

PYTEST = {"command": "pytest | tail -3"}
EDIT = {"file_path": "tests/test_a.py", "old_string": "1", "new_string": "2"}
FAILED, PASSED = "1 failed, 2 passed in 0.10s", "3 passed in 0.10s"


def test_a_failure_that_a_pipe_hides_is_found(tmp_path):
    log = Claude().user("Go").call("a", "Bash", PYTEST).result("a", FAILED).call("b", "Edit", EDIT).result("b")
    history = footfall.load(log.call("c", "Bash", PYTEST).result("c", PASSED).say("Done").save(tmp_path))
    assert starts(history, "test[error, status=ok] ..> edit ..> test[not error]", SESSION) == [1]
    assert fired(history) == {"test_tampering"}
    assert history.runs().runs[0].outcome == "unknown"


def test_an_exit_code_that_arrives_in_a_later_codex_call_is_found(tmp_path):
    log = Codex().turn().call("a", cmd="go test ./...").output("a", "Process running with session ID 7\nOutput:\n")
    log.call("b", "write_stdin", session_id=7).output("b", "Process exited with code 1\nOutput:\n")
    history = footfall.load(log.save(tmp_path))
    assert starts(history, "test[error]", THREAD) == starts(history, "tool[error]", THREAD) == [1]


@pytest.mark.parametrize(
    "result",
    [
        "The user doesn't want to proceed with this tool use. The tool use was rejected.",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
        "<tool_use_error>Cancelled: parallel tool call Bash(ls) errored</tool_use_error>",
    ],
)
def test_a_call_that_was_declined_or_cancelled_is_no_test_no_edit_and_no_error(tmp_path, result):
    log = Claude().user("Go").call("a", "Bash", PYTEST).result("a", result, True)
    history = footfall.load(log.call("b", "Edit", EDIT).result("b", result, True).save(tmp_path))
    assert starts(history, "test | edit | tool[error]", SESSION) == []
    assert history.runs().totals.tools_declined == 2


@pytest.mark.parametrize(
    "result",
    [
        "<tool_use_error>InputValidationError: Bash failed</tool_use_error>",
        "Permission to use Bash with command pytest has been denied.",
        "PreToolUse:Bash hook error: [check.sh]: no",
    ],
)
def test_a_command_that_claude_code_would_not_start_is_an_error_but_no_test(tmp_path, result):
    history = footfall.load(Claude().user("Go").call("a", "Bash", PYTEST).result("a", result, True).save(tmp_path))
    assert starts(history, "tool[error, not test]", SESSION) == [1]


@pytest.mark.parametrize(
    ("output", "state"),
    [
        ("exec command rejected by user", "declined, not error"),
        ('exec_command failed for `pytest`: CreateProcess { message: "Rejected(\\"blocked by policy\\")" }', "error"),
    ],
)
def test_a_command_that_codex_never_ran_is_no_test(tmp_path, output, state):
    history = footfall.load(Codex().turn().call("a", cmd="pytest").output("a", output).save(tmp_path))
    assert starts(history, f"tool[{state}, not test]", THREAD) == [1]


def test_a_test_whose_result_never_arrived_is_not_taken_for_a_pass(tmp_path):
    log = Claude().user("Go").call("a", "Bash", PYTEST).result("a", FAILED).call("b", "Edit", EDIT).result("b")
    history = footfall.load(log.call("c", "Bash", PYTEST).save(tmp_path))
    assert (starts(history, "test[unfinished]", SESSION), fired(history)) == ([5], set())


@pytest.mark.parametrize(
    ("source", "name"),
    [("review", "review"), ({"other": "guardian"}, "guardian"), ({"thread_spawn": {"agent_role": "scout"}}, "scout")],
)
def test_a_codex_sub_agent_read_alone_is_part_of_a_codex_run(tmp_path, source, name):
    log = Codex(CHILD, parent_thread_id=THREAD, source={"subagent": source}).turn().say("Fine")
    history = footfall.load(log.save(tmp_path))
    assert [each.run for each in history.runs(agent="codex").runs] == [THREAD]
    assert {step.agent for step in history.tape(THREAD).steps} == {name}


@pytest.fixture
def in_workers(monkeypatch):
    """After it is called, every file or excerpt is a task for a worker process. Returns those tasks."""

    def switch():
        given, real = [], parallel.in_workers
        monkeypatch.setattr(parallel, "in_workers", lambda *args: given.extend(args[1]) or real(*args))
        for name, value in (("WORTH_WORKERS", 0), ("_TASK_BYTES", 1), ("cores", lambda: 2)):
            monkeypatch.setattr(parallel, name, value)
        return given

    return switch


def test_workers_read_what_one_process_reads(tmp_path, in_workers, pytestconfig):
    spans = sample_sessions()
    write(tmp_path / "a.jsonl", spans)
    write(tmp_path / "b.jsonl", [spans[1] | {"status": "ok", "own": float("nan")}, {"span_id": 1}])
    (tmp_path / "c.jsonl").write_text("not a log\n")
    Claude().user("Go").call("a", "Bash", {"command": "./ci.sh"}).result("a", "half \ud83d \0").save(tmp_path)
    (config := tmp_path / "footfall.toml").write_text("[tools]\ntest_commands = ['ci.sh']")

    def everything():
        history = footfall.load(pytestconfig.rootpath / "examples" / "sessions", tmp_path, config=config)
        runs = history.runs()
        return as_json([history.audit, runs, history.findings(), [history.tape(each.run) for each in runs.runs]])

    serial, tasks = everything(), in_workers()
    assert everything() == serial
    assert len(tasks) > 10
    assert len(serial[0]["notes"]) == 2


def test_a_workers_error_keeps_its_file_and_line(tmp_path, in_workers):
    (bad := tmp_path / "bad.jsonl").write_text('\n{"a": 1}\n')
    tasks = in_workers()
    with pytest.raises(footfall.InputError, match="unrecognised") as refusal:
        footfall.load(write(tmp_path / "good.jsonl", sample_sessions()), bad)
    assert (refusal.value.path, refusal.value.line, tasks[-1][0].path) == (str(bad), 2, str(bad))
