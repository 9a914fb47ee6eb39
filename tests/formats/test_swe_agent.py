"""SWE-agent trajectories of versions 0 and 1."""

import json

import pytest
from formats.documents import heard, only_run, save
from formats.logs import load, notes, steps

import footfall
from footfall.model.derivation import derive
from footfall.model.span import REJECTED

STATE = {"open_file": "/repo/shop.py", "working_dir": "/repo"}
HISTORY = [
    {"role": "system", "content": "You are a programmer"},
    {"role": "user", "content": "A demonstration", "is_demo": True},
    {"role": "assistant", "content": "rm -rf demo", "is_demo": True},
    {"role": "user", "content": "Fix the shop"},
    {"role": "assistant", "content": "Looking"},
]


def old(action, observation="[File: /repo/shop.py (1 lines total)]\n1:x"):
    return {"action": action, "observation": observation, "thought": "Next", "state": json.dumps(STATE)}


def new(action, observation="done", **fields):
    return old(action, observation) | {"state": STATE, "execution_time": 0.25} | fields


def document(*trajectory, **fields):
    return {"environment": "main", "trajectory": trajectory, "history": HISTORY, "info": {}} | fields


def tools(tmp_path, *trajectory):
    spans, audit = load(save(tmp_path / "shop-1.traj", document(*trajectory)))
    assert not audit.notes
    return steps(spans, "execute_tool")


@pytest.mark.parametrize(
    ("action", "arguments", "is_edit"),
    [
        ("edit 1:2\nx = 1\n\nend_of_edit\n", {"lines": "1:2", "new_str": "x = 1\n"}, True),
        ("edit 'a = 1' 'it'\"'\"'s\n2'", {"old_str": "a = 1", "new_str": "it's\n2"}, True),
        ("edit 'a = 1' ''", {"old_str": "a = 1"}, True),
        ("edit 'the whole window'", {"new_str": "the whole window"}, True),
        ("insert 'b = 2' 7", {"new_str": "b = 2", "line": "7"}, True),
        ("create shop.py", {"file_text": ""}, True),
        ('open "./shop.py" 40', {"line": "40"}, False),
        ("goto 3", {"line": "3"}, False),
        ('search_file "a b"', {"search_term": "a b"}, False),
        (
            "str_replace_editor view /repo/shop.py --view_range 1 9",
            {"command": "view", "view_range": ["1", "9"]},
            False,
        ),
        (
            "str_replace_editor str_replace /repo/shop.py --new_str '' --old_str 'a b'",
            {"command": "str_replace", "old_str": "a b", "new_str": ""},
            True,
        ),
    ],
)
def test_a_command_on_a_file_names_it_in_full(tmp_path, action, arguments, is_edit):
    (span,) = tools(tmp_path, old(action))
    facts = derive(span)
    assert span.attributes["gen_ai.tool.call.arguments"] == {"path": "/repo/shop.py"} | arguments
    assert (facts.name, facts.file, facts.edit, facts.error) == (action.split()[0], "/repo/shop.py", is_edit, False)


def test_version_1_records_the_state_after_the_action(tmp_path):
    moved = {"open_file": "/repo/shop.py", "working_dir": "/repo/src"}
    spans = tools(tmp_path, new("ls"), new("cd src && cat a.py", state=moved), new("open b.py", state=moved))
    assert [derive(span).file for span in spans[1:]] == ["/repo/src/a.py", "/repo/src/b.py"]


@pytest.mark.parametrize(
    ("action", "observation", "failed"),
    [
        ("edit 1:1\nx(\nend_of_edit", "Your proposed edit has introduced new syntax error(s).\n[File: a]", True),
        ("edit 1:1\nx\nend_of_edit", "Traceback:\nSyntaxError: in the linter\n[File: a]\nFile updated.", False),
        ("edit shop.py", "Usage: edit <start_line>:<end_line>", True),
        ("edit 'a' 'b'", "Your edit was not applied (file not modified): Text 'a' not found", True),
        ("create a/b.py", "defaults.sh: line 1: a/b.py: No such file or directory\nFile a/b.py not found", True),
        ("open gone.py", "File gone.py not found", True),
        ("open a.py", "[File: /repo/a.py (2 lines total)]\nError: only the file's text", False),
        ("str_replace_editor str_replace /a --old_str x", "No replacement was performed, old_str `x`", True),
        ('find_file "a.py"', 'No matches found for "a.py" in /repo', False),
        ("make", "building\nEXECUTION TIMED OUT", True),
        ("make", "The command 'make' was cancelled because it took more than 30 seconds.", True),
        ("tool --help", "Usage: tool [options]", False),
        ("pytest", "=== 1 failed, 2 passed in 0.1s ===", True),
    ],
)
def test_failures_are_told_from_the_text(tmp_path, action, observation, failed):
    (span,) = tools(tmp_path, old(action, observation))
    assert derive(span).error == failed


def test_what_the_harness_refused_or_wrote_itself(tmp_path):
    refused = {"state": {}, "execution_time": 0.0}
    trajectory = [
        new("vim a", "", **refused),
        new("", "", **refused),
        new("", "Exited", thought="Exit due to cost limit"),
    ]
    spans, _ = load(save(tmp_path / "a.traj", document(*trajectory)))
    (call,) = steps(spans, "execute_tool")
    assert (call.attributes[REJECTED], len(steps(spans, "chat"))) == (True, 2)


def test_the_prompts_and_settings_are_kept_and_the_demonstration_is_not(tmp_path):
    config = {"agent": {"model": {"name": "gpt-x", "temperature": 0.5}}, "problem_statement": {"id": "shop-9"}}
    path = save(tmp_path / "a.json", document(new("ls"), replay_config=json.dumps(config)))
    (first,) = steps(load(path)[0], "chat")
    assert heard(first) == [("system", "You are a programmer"), ("user", "Fix the shop")]
    assert [first.attributes[f"gen_ai.request.{name}"] for name in ("model", "temperature")] == ["gpt-x", 0.5]
    assert only_run(path).run.startswith("shop-9-")


@pytest.mark.parametrize(("sent", "cost", "expected"), [(900, 0.5, (900, 0.5)), (0, 0, (None, None))])
def test_usage_is_the_runs_and_submitting_is_no_verdict(tmp_path, sent, cost, expected):
    info = {"exit_status": "submitted", "model_stats": {"tokens_sent": sent, "instance_cost": cost, "total_cost": 99}}
    run = only_run(save(tmp_path / "shop-1.traj", document(old("submit"), info=info)))
    assert (run.input_tokens, run.cost_usd) == expected
    assert (run.steps, run.outcome, run.duration_ns, run.task) == (2, "unknown", None, "shop-1")


def test_a_run_keeps_its_id_as_it_grows_and_a_rerun_has_another(tmp_path):
    def run_id(*trajectory):
        return only_run(save(tmp_path / "shop-1.traj", document(*trajectory))).run

    assert run_id(new("ls")) == run_id(new("ls"), new("submit")) != run_id(new("ls", execution_time=0.3))
    assert run_id(old("ls"), old("submit")) != run_id(old("ls"), old("pwd"))


def test_the_attempts_of_a_retrying_agent_count_once_each(tmp_path):
    attempts = [document(new("ls"), new("submit")), document(new("pwd"))]
    best = attempts[1] | {"info": {"model_stats": {"tokens_sent": 70}}}
    run = only_run(save(tmp_path / "a.traj", {"attempts": attempts} | best))
    assert (run.tools, run.input_tokens) == ({"bash": 2, "submit": 1}, 70)


def test_a_run_without_steps_is_reported(tmp_path):
    save(tmp_path / "a.traj", document())
    save(tmp_path / "b.traj", document(old("ls")))
    assert notes(footfall.load(tmp_path).audit) == [(1, "a run without steps", 1)]
