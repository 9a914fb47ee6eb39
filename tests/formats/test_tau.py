import json

import pytest
from formats.documents import heard, listed, only_run, result, save
from formats.logs import calls, load, stamp, steps

import footfall

POLICY = {"role": "system", "content": "# Hotel Agent Policy\nBe kind."}


def trial(number, reward, *messages):
    traj = [POLICY, {"role": "user", "content": "A room"}, *(messages or [{"role": "assistant", "content": "Yes"}])]
    return {"task_id": 0, "trial": number, "reward": reward, "info": {}, "traj": traj}


def test_a_trial_that_crashed_is_a_failure_among_the_others(tmp_path):
    crashed = {"task_id": 0, "trial": 0, "reward": 0.0, "info": {"error": "context too long"}, "traj": []}
    runs = listed(save(tmp_path / "results.json", [crashed, trial(1, 1.0), trial(2, 0.5)]))
    assert sorted((run.trial, run.task, run.outcome) for run in runs.runs) == [
        (0, "0", "failure"),
        (1, "0", "success"),
        (2, "0", "failure"),
    ]
    assert runs.pass_k == pytest.approx([1 / 3, 0, 0])


def test_two_models_results_are_not_trials_of_one_another(tmp_path):
    save(tmp_path / "tool-calling-model-a-0.0_range_0--1_user-x-llm_0101.json", [trial(0, 1.0)])
    save(tmp_path / "model-b-retail.json", [trial(0, 0.0, {"role": "assistant", "content": "No"})])
    runs = listed(tmp_path)
    assert ({run.agent for run in runs.runs}, runs.pass_k) == ({"hotel/model-a", "hotel/model-b"}, None)


def test_calls_written_into_the_text_are_tool_calls(tmp_path):
    said = {"role": "assistant", "content": 'Thought:\nLook.\nAction:\n{"name": "find", "arguments": {"beds": 2}}'}
    told = {"role": "user", "content": "API output: Error: no room"}
    run = only_run(save(tmp_path / "results.json", [trial(0, 0.0, said, told)]))
    assert (run.tools, run.tool_errors) == ({"find": 1}, 1)


INFO = {
    "agent_info": {"implementation": "llm_agent", "llm": "model-a", "llm_args": {"temperature": 0.5}},
    "environment_info": {"domain_name": "hotel", "policy": "Be kind."},
}


def simulation(**fields):
    def call(role, name):
        return {"role": role, "tool_calls": [{"id": name, "name": name, "arguments": {}, "requestor": role}]}

    messages = [
        {"role": "assistant", "content": "Hi!", "cost": 0.0, "usage": None},
        call("user", "restart"),
        {"role": "tool", "id": "restart", "content": "No", "requestor": "user", "error": True},
        {"role": "user", "content": "Help", "usage": {"prompt_tokens": 900, "completion_tokens": 9}},
        call("assistant", "find") | {"cost": 0.25, "usage": {"prompt_tokens": 10, "completion_tokens": 2}},
        {"role": "tool", "id": "find", "content": "None left", "requestor": "assistant", "error": True},
    ]
    timed = [message | {"timestamp": stamp(second)} for second, message in enumerate(messages)]
    own = {"id": "s1", "task_id": "t", "trial": 0, "termination_reason": "user_stop", "reward_info": {"reward": 1.0}}
    return own | {"messages": timed} | fields


def test_the_greeting_and_the_simulated_user_s_work_are_not_the_agent_s(tmp_path):
    path = save(tmp_path / "results.json", {"info": INFO, "simulations": [simulation()]})
    run = only_run(path)
    assert (run.run, run.agent, run.outcome, run.task) == ("s1", "hotel/model-a", "success", "t")
    assert (run.model_calls, run.tools, run.tool_errors, run.input_tokens, run.cost_usd) == (
        1,
        {"find": 1},
        1,
        10,
        0.25,
    )
    (asked,) = steps(load(path)[0], "chat")
    assert heard(asked) == [("system", "Be kind."), ("assistant", "Hi!"), ("user", "Help")]
    assert (asked.attributes["gen_ai.request.temperature"], asked.end_time_ns - asked.start_time_ns) == (0.5, 10**9)


def test_a_folder_of_simulations_reads_like_one_file(tmp_path):
    whole = save(tmp_path / "whole.json", {"info": INFO, "simulations": [simulation()]})
    save(tmp_path / "split" / "results.json", {"info": INFO, "tasks": []})
    save(tmp_path / "split" / "simulations" / "s1.json", simulation())
    assert only_run(tmp_path / "split") == only_run(whole)


def test_results_that_name_their_one_task_are_no_simulation(tmp_path):
    assert only_run(save(tmp_path / "results.json", {"task_id": "t", "simulations": [simulation()]})).run == "s1"


def test_a_fault_of_the_benchmark_is_no_verdict(tmp_path):
    broken = simulation(messages=[], termination_reason="infrastructure_error", reward_info={"reward": 0.0})
    assert only_run(save(tmp_path / "results.json", {"info": INFO, "simulations": [broken]})).outcome == "unknown"


def test_a_voice_simulation_is_read_from_its_ticks(tmp_path):
    ticks = [
        {"user_chunk": {"role": "user", "content": "A ro"}},
        {"user_chunk": {"role": "user", "contains_speech": True}},
        {"user_chunk": {"role": "user", "content": "om"}},
        {"agent_tool_calls": [{"id": "c", "name": "find", "arguments": {}}]},
        {"agent_tool_results": [{"role": "tool", "id": "c", "content": "Room 4"}]},
    ]
    spans, _ = load(save(tmp_path / "s1.json", simulation(messages=None, ticks=ticks)))
    assert (heard(steps(spans, "chat")[0]), result(calls(spans)["c"])) == ([("user", "A room")], "Room 4")


def test_the_published_airline_row_is_reproduced(corpus):
    runs = listed(corpus / "tau-bench" / "tau-bench" / "gpt-4o-airline.json")
    assert ([round(chance, 3) for chance in runs.pass_k], runs.pass_k_tasks) == ([0.42, 0.273, 0.22, 0.2], [50] * 4)


@pytest.mark.parametrize("indent", [None, 2])
def test_a_trailing_comma_is_reported_as_broken_json(tmp_path, indent):
    text = json.dumps([{"info": {}, "task_id": 1, "reward": 1.0, "traj": []}], indent=indent)
    (path := tmp_path / "results.json").write_text(text[:-1] + ",]")
    with pytest.raises(footfall.InputError, match="not valid JSON" + ("" if indent else ".* at column 5")):
        footfall.load(path)
