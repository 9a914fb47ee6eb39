"""mini-swe-agent trajectories of versions 1 and 2."""

import json

import pytest
from formats.documents import only_run, result, save
from formats.logs import load, steps

from footfall.model.span import DECLINED, EXIT_CODE, UNFINISHED

START = 1_772_323_200
PROMPTS = [{"role": "system", "content": "Be brief"}, {"role": "user", "content": "Fix the shop"}]
USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 80}}


def trajectory(tmp_path, *messages, cost=0):
    info = {"model_stats": {"instance_cost": cost}, "config": {"model": {"model_name": "anthropic/claude-x"}}}
    return save(tmp_path / "shop-1.traj.json", {"info": info, "messages": [*PROMPTS, *messages]})


def calls(tmp_path, *messages):
    spans, audit = load(trajectory(tmp_path, *messages))
    assert not audit.notes
    return steps(spans, "execute_tool")


def written(*commands, **fields):
    return {"role": "assistant", "content": "".join(f"Try\n```bash\n{each}\n```\n" for each in commands)} | fields


def told(text, **extra):
    return {"role": "user", "content": text} | ({"extra": extra} if extra else {})


def asked(*ids, second=1):
    function = {"name": "bash", "arguments": json.dumps({"command": "ls"})}
    extra = {"response": {"created": START, "usage": USAGE}, "cost": 0.25, "timestamp": START + second}
    return {"role": "assistant", "tool_calls": [{"id": each, "function": function} for each in ids], "extra": extra}


def returned(call_id, code, **extra):
    extra |= {"returncode": code, "timestamp": START + 2}
    return {"role": "tool", "tool_call_id": call_id, "content": "out", "extra": extra}


@pytest.mark.parametrize(
    ("text", "status", "code"),
    [
        ("<returncode>0</returncode>\n<output>ok</output>", "ok", 0),
        ("<returncode>2</returncode>\n<output>no</output>", "error", 2),
        ("Observation: {'output': 'no', 'returncode': 1}", "error", 1),
        ("The last command <command>make</command> timed out and has been killed.", "error", None),
        ("Command not executed. The user rejected your command", "", None),
    ],
)
def test_version_1_answers_a_block_of_text_with_a_user_message(tmp_path, text, status, code):
    (call,) = calls(tmp_path, written("make"), told(text))
    assert call.attributes["gen_ai.tool.call.arguments"] == {"command": "make"}
    assert (call.status, call.attributes.get(EXIT_CODE), DECLINED in call.attributes) == (status, code, not status)


def test_an_answer_without_exactly_one_block_runs_nothing(tmp_path):
    run = only_run(trajectory(tmp_path, written("ls", "pwd"), told("One, please"), written(), told("One, please")))
    assert (run.model_calls, run.tool_calls, run.duration_ns, run.input_tokens) == (2, 0, None, None)


def test_version_2_has_times_usage_and_return_codes(tmp_path):
    ending = {"role": "exit", "content": "the patch", "extra": {"exit_status": "Submitted"}}
    timeout = returned("b", -1, exception_info="timed out")
    skipped = returned("c", -1, exception_info="action was not executed")
    messages = [asked("a", "b", "c"), returned("a", 1), timeout, skipped, asked("d", second=5), ending]
    run = only_run(trajectory(tmp_path, *messages, cost=0.5))
    assert (run.tool_calls, run.tool_errors, run.tools_declined, run.outcome) == (4, 2, 1, "unknown")
    assert (run.context_tokens, run.cache_read_tokens, run.cost_usd) == (200, 160, 0.5)
    assert (run.start_ns, round(run.duration_ns / 1e9)) == (START * 10**9, 5)
    assert result(calls(tmp_path, *messages)[-1]) == "the patch"


def test_a_call_that_a_crash_cut_off_is_unfinished(tmp_path):
    (call,) = calls(tmp_path, asked("a"), {"role": "exit", "content": "boom", "extra": {"exit_status": "OSError"}})
    assert call.attributes[UNFINISHED]


def test_an_answer_that_version_2_dropped_was_a_model_call(tmp_path):
    complaint = told("No tool call", interrupt_type="FormatError", cost=0.5, response={"usage": USAGE})
    run = only_run(trajectory(tmp_path, complaint, asked("a"), cost=0.75))
    assert (run.model_calls, run.input_tokens, run.cost_usd) == (2, 200, 0.75)


def test_version_2_with_commands_in_text(tmp_path):
    answer = {"role": "assistant", "content": "any syntax", "extra": {"actions": [{"command": "make"}]}}
    assert [call.status for call in calls(tmp_path, answer, told("no", returncode=2))] == ["error"]


def test_an_answer_of_the_responses_api_is_one_model_call(tmp_path):
    output = [{"type": "reasoning"}, {"type": "function_call", "call_id": "a", "name": "bash", "arguments": "{}"}]
    answer = {"object": "response", "output": output, "usage": {"input_tokens": 7, "output_tokens": 0}}
    outcome = {"type": "function_call_output", "call_id": "a", "output": "no", "extra": {"returncode": 1}}
    run = only_run(trajectory(tmp_path, answer, outcome))
    assert (run.model_calls, run.tool_errors, run.input_tokens, run.output_tokens) == (1, 1, 7, 0)


def test_a_total_cost_is_not_added_to_prices_from_the_table(tmp_path):
    answer = written("ls", extra={"response": {"model": "gpt-4o", "usage": USAGE}})
    assert only_run(trajectory(tmp_path, answer, told("a"), answer, cost=3)).cost_usd == 3


def test_a_run_keeps_its_id_as_it_grows_and_a_rerun_has_another(tmp_path):
    def run_id(*messages):
        return only_run(trajectory(tmp_path, *messages)).run

    assert run_id(asked("a")) == run_id(asked("a"), returned("a", 0)) != run_id(asked("a", second=2))


def test_real_runs_cost_what_their_logs_say(corpus):
    for path in (corpus / "mini-swe-agent").glob("*/*.traj.json"):
        stated = json.loads(path.read_bytes())["info"]["model_stats"]["instance_cost"]
        assert only_run(path).cost_usd == pytest.approx(stated)


def test_a_number_that_is_written_as_text_is_read(tmp_path):
    assert only_run(trajectory(tmp_path, written("make"), cost="0.5")).cost_usd == 0.5
