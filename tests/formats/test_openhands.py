"""OpenHands events, classic and from the SDK."""

import json

import pytest
from formats.documents import listed, only_run, save
from formats.logs import load, notes, stamp, steps, write

import footfall
from footfall.model.derivation import derive
from footfall.model.span import DECLINED, REJECTED, UNFINISHED


def numbered(*events, start=0):
    return [{"id": number, "timestamp": stamp(start + number)} | event for number, event in enumerate(events)]


def action(kind, source="agent", **args):
    return {"source": source, "action": kind, "args": args}


def tool_call(call_id="a", response="r1", total=1, kind="run", name="execute_bash", **args):
    asked = {"id": call_id, "function": {"name": name, "arguments": '{"command": "ls", "security_risk": "LOW"}'}}
    usage = {"prompt_tokens": 100, "completion_tokens": 10}
    model_response = {"id": response, "choices": [{"message": {"tool_calls": [asked]}}], "usage": usage}
    origin = {"function_name": name, "tool_call_id": call_id, "total_calls_in_response": total}
    return action(kind, **args) | {"tool_call_metadata": origin | {"model_response": model_response}}


def observation(cause, kind="run", content="out", **extras):
    return {"source": "agent", "cause": cause, "observation": kind, "content": content, "extras": extras}


TASK = action("message", "user", content="Fix the shop")


def marks(span):
    return span.status, *(name for name in (DECLINED, REJECTED, UNFINISHED) if name in span.attributes)


def calls(tmp_path, *events):
    spans, audit = load(save(tmp_path / "run.json", numbered(*events)))
    assert not audit.notes
    return steps(spans, "execute_tool")


@pytest.mark.parametrize(
    ("seen", "expected"),
    [
        (observation(1, metadata={"exit_code": 0}, content="ERROR: only output"), ("ok",)),
        (observation(1, exit_code=2), ("error",)),
        (observation(1, metadata={"exit_code": -1}), ("error",)),
        (
            observation(1, metadata={"exit_code": -1, "suffix": '[Your command "ls" is NOT executed.'}),
            ("error", REJECTED),
        ),
        (observation(1, "edit", "ERROR:\nNo replacement was performed"), ("error",)),
        (observation(1, "error"), ("error",)),
        (observation(1, "user_rejected"), ("", DECLINED)),
        (observation(1, "null"), ("", UNFINISHED)),
    ],
)
def test_how_a_classic_call_ends(tmp_path, seen, expected):
    (call,) = calls(tmp_path, TASK, tool_call(), seen)
    assert (marks(call), call.attributes["gen_ai.tool.call.arguments"]) == (expected, {"command": "ls"})


def test_the_calls_of_one_answer_share_it_and_its_usage(tmp_path):
    both = [tool_call("a", total=2), observation(1), tool_call("b", total=2), observation(3)]
    run = only_run(save(tmp_path / "run.json", numbered(TASK, *both, tool_call(kind="finish", name="finish"))))
    assert (run.model_calls, run.input_tokens, run.tools) == (2, 200, {"execute_bash": 2, "finish": 1})


@pytest.mark.parametrize(("answer", "expected"), [("confirmed", ("ok",)), ("rejected", ("", DECLINED))])
def test_an_action_that_is_logged_again_with_the_persons_answer_is_one_call(tmp_path, answer, expected):
    twice = [tool_call(confirmation_state=state) for state in ("awaiting_confirmation", answer)]
    assert [*map(marks, calls(tmp_path, TASK, *twice, observation(2)))] == [expected]


def test_a_command_that_the_person_typed_is_no_call(tmp_path):
    assert len(calls(tmp_path, TASK, action("run", "user", command="ls"), observation(1), tool_call())) == 1


def test_an_old_evaluation_has_pairs_without_tool_names(tmp_path):
    pairs = [[TASK, observation(None, "null")], [action("run", command="pytest"), observation(None, exit_code=1)]]
    path = write(tmp_path / "output.jsonl", [{"instance_id": 7, "history": pairs, "metrics": {"accumulated_cost": 2}}])
    run = only_run(path)
    assert (run.tools, run.tool_errors, run.cost_usd, run.task) == ({"execute_bash": 1}, 1, 2, "7")


def test_an_evaluation_has_a_run_on_each_line_with_its_verdict_and_totals(tmp_path):
    metrics = {"accumulated_token_usage": {"prompt_tokens": 130, "completion_tokens": 10}}
    line = {"instance_id": "shop-1", "instruction": "", "metrics": metrics}
    lines = [
        line | {"history": None, "error": "no sandbox"},
        line | {"history": numbered(TASK, tool_call()), "report": {"resolved": True}},
        line | {"history": numbered(TASK, tool_call(), start=9), "test_result": {"report": {"resolved": False}}},
    ]
    history = footfall.load(write(tmp_path / "output.jsonl", lines))
    assert [(run.outcome, run.input_tokens) for run in history.runs().runs] == [("failure", 130), ("success", 130)]
    assert notes(history.audit) == [(1, "a run without steps", 1)]


def test_a_classic_folder_is_one_run_in_the_order_of_its_numbers(tmp_path):
    events = numbered(TASK, *(each for n in range(6) for each in (tool_call(), observation(2 * n + 1, exit_code=0))))
    for event in events:
        save(tmp_path / "s" / "events" / f"{event['id']}.json", event)
    save(tmp_path / "s" / "event_cache" / "5-9.json", events[5:9])
    assert only_run(tmp_path / "s") == only_run(save(tmp_path / "whole.json", events))


def test_numbered_files_of_another_format_stay_apart(tmp_path):
    for number in range(2):
        save(tmp_path / "events" / f"{number}.json", numbered(TASK, tool_call(), start=number))
    assert listed(tmp_path).total == 2


def test_unknown_and_broken_events_are_counted(tmp_path):
    events = [*numbered(TASK, action("teleport"), {"action": 5}, tool_call()), "text"]
    history = footfall.load(save(tmp_path / "run.json", events))
    assert (history.audit.skipped, history.runs().totals.tool_calls) == (3, 1)


def sdk(*events):
    return [{"id": f"{n:08x}", "timestamp": stamp(n), "source": "agent"} | event for n, event in enumerate(events)]


def sdk_call(call_id="a", response="r1", **fields):
    call = {"tool_name": "terminal", "tool_call_id": call_id, "tool_call": {"arguments": '{"command": "ls"}'}}
    return {"kind": "ActionEvent", "llm_response_id": response, "action": {}} | call | fields


def sdk_result(kind="ObservationEvent", **fields):
    return {"kind": kind, "tool_call_id": "a"} | fields


def conversation(folder, events, **state):
    for number, event in enumerate(events):
        save(folder / "events" / f"event-{number:05}-{event['id']}.json", event)
    if state:
        save(folder / "base_state.json", state)
    return folder


@pytest.mark.parametrize(
    ("call", "seen", "expected"),
    [
        (sdk_call(), sdk_result(observation={"content": [{"text": "ok"}], "exit_code": 0}), ("ok",)),
        (sdk_call(), sdk_result(observation={"output": "no", "metadata": {"exit_code": 1}}), ("error",)),
        (sdk_call(), sdk_result(observation={"content": [], "is_error": True}), ("error",)),
        (sdk_call(), sdk_result("AgentErrorEvent", error="It raised"), ("error",)),
        (sdk_call(action=None), sdk_result("AgentErrorEvent", error="No such tool"), ("error", REJECTED)),
        (sdk_call(), sdk_result("AgentErrorEvent", error="Tool call cancelled by interrupt."), ("", DECLINED)),
        (sdk_call(), sdk_result("UserRejectObservation"), ("", DECLINED)),
        (sdk_call(), sdk_result("UserRejectObservation", rejection_source="hook"), ("error", REJECTED)),
        (sdk_call(), {"kind": "PauseEvent"}, ("", UNFINISHED)),
    ],
)
def test_how_an_sdk_call_ends(tmp_path, call, seen, expected):
    spans, audit = load(conversation(tmp_path, sdk(call, seen)))
    assert ([*map(marks, steps(spans, "execute_tool"))], audit.notes) == ([expected], [])


def test_the_state_beside_the_events_gives_the_id_the_model_and_the_usage(tmp_path):
    usages = [{"response_id": each, "prompt_tokens": 100, "completion_tokens": 1} for each in ("r1", "r2")]
    metrics = {"accumulated_cost": 3, "token_usages": usages, "costs": [{"cost": 1}, {"cost": 2}]}
    stats = {"usage_to_metrics": {"agent": metrics, "condenser": {"accumulated_cost": 0.5}}}
    events = sdk(sdk_call("a"), sdk_call("b"), sdk_call("c", "r2"))
    conversation(tmp_path / "one", events, id="one", agent={"llm": {"model": "gpt-x"}}, stats=stats)
    conversation(tmp_path / "fork", events, id="fork")
    run = only_run(tmp_path / "one" / "events")
    assert (run.run, run.model_calls, run.tool_calls, run.input_tokens, run.cost_usd) == ("one", 2, 3, 200, 3.5)
    assert {each.run for each in listed(tmp_path).runs} == {"one", "fork"}


def test_a_damaged_event_file_is_reported_and_the_others_are_read(tmp_path):
    conversation(tmp_path, sdk(sdk_call("a"), sdk_call("b"), sdk_call("c")))
    next(tmp_path.glob("events/event-00001*")).write_text('{\n"kind": ')
    history = footfall.load(tmp_path)
    assert (history.runs().totals.tool_calls, history.audit.skipped) == (2, 1)


@pytest.mark.parametrize(("title", "catalog"), [("file_editor", "file_editor"), ("Edit files", None)])
def test_the_catalog_is_kept_only_if_every_name_is_certain(tmp_path, title, catalog):
    prompt = {"kind": "SystemPromptEvent", "tools": [{"kind": "FileEditorTool", "title": title}]}
    spans, _ = load(write(tmp_path / "events.jsonl", sdk(prompt, sdk_call())))
    assert derive(steps(spans, "chat")[0]).own_catalog == catalog


def test_real_evaluations_use_the_tokens_that_they_state(corpus):
    path = corpus / "openhands" / "openhands" / "output.jsonl"
    lines = map(json.loads, path.read_bytes().splitlines())
    stated = {line["instance_id"]: line["metrics"]["accumulated_token_usage"]["prompt_tokens"] for line in lines}
    assert {run.task: run.input_tokens for run in listed(path).runs} == stated
