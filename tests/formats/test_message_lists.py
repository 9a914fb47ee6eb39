import gzip
import json

import pytest
from formats.documents import heard, listed, only_run, result, save
from formats.logs import calls, load, notes, steps, write

import footfall
from footfall.formats import message_lists
from footfall.model.span import UNFINISHED

ASK = {"role": "user", "content": "Run the tests"}
DONE = {"role": "assistant", "content": "Done."}
LONG_ID = "call_Zt7qLw0pXe3mNb5cRk8yHd2f"


def asks(*ids, name="bash", arguments='{"command": "pytest"}'):
    made = [{"id": each, "type": "function", "function": {"name": name, "arguments": arguments}} for each in ids]
    return {"role": "assistant", "content": None, "tool_calls": made}


def answer(call_id, text):
    return {"role": "tool", "tool_call_id": call_id, "content": text}


CHAT = [ASK, asks("a"), answer("a", "1 failed in 0.1s"), DONE]


@pytest.mark.parametrize("records", [[CHAT], [{"messages": CHAT}], CHAT, [[CHAT]], [[{"messages": CHAT}]]])
def test_every_layout_gives_the_same_run(tmp_path, records):
    run = only_run(write(tmp_path / "chat.jsonl", records))
    assert run == only_run(save(tmp_path / "chat.json", CHAT))
    assert (run.model_calls, run.tools, run.tool_errors) == (2, {"bash": 1}, 1)
    assert (run.outcome, run.duration_ns, run.input_tokens) == ("unknown", None, None)


def test_results_go_to_their_calls_in_any_order_and_ids_may_come_again(tmp_path):
    chat = [ASK, asks("a", "b", "c"), answer("b", "B"), answer("a", "Error: A"), asks("c"), answer("c", "C")]
    spans, audit = load(save(tmp_path / "chat.json", [*chat, answer("z", "Z")]))
    made = steps(spans, "execute_tool")
    assert [(result(span), span.status) for span in made] == [
        ("Error: A", "error"),
        ("B", "ok"),
        (None, ""),
        ("C", "ok"),
    ]
    assert made[2].attributes[UNFINISHED]
    assert notes(audit) == [(1, "a tool result whose call is not in the log", 1)]


def test_the_older_function_call_is_paired_by_name(tmp_path):
    call = {"role": "assistant", "content": None, "function_call": {"name": "lookup", "arguments": "{}"}}
    spans, _ = load(save(tmp_path / "chat.json", [ASK, call, {"role": "function", "name": "lookup", "content": "7"}]))
    assert [result(span) for span in steps(spans, "execute_tool")] == ["7"]


def test_an_anthropic_request_keeps_its_prompt_catalog_and_settings(tmp_path):
    uses = [{"type": "tool_use", "id": name, "name": name, "input": {}} for name in ("look", "made_up")]
    results = [
        {"type": "tool_result", "tool_use_id": "look", "content": [{"type": "text", "text": "Error: a quote"}]},
        {"type": "tool_result", "tool_use_id": "made_up", "content": "No such tool", "is_error": True},
    ]
    messages = [ASK, {"role": "assistant", "content": uses}, {"role": "user", "content": results}, DONE]
    body = {"model": "model-a", "system": [{"type": "text", "text": "Be brief"}], "tools": [{"name": "look"}]}
    path = save(tmp_path / "body.json", body | {"temperature": 0, "messages": messages})
    spans, _ = load(path)
    first, second = steps(spans, "chat")
    assert heard(first) == [("system", "Be brief"), ("user", "Run the tests")]
    assert heard(second) == [("tool", "Error: a quote"), ("tool", "No such tool")]
    assert (second.attributes["gen_ai.request.model"], second.attributes["gen_ai.request.temperature"]) == (
        "model-a",
        0,
    )
    assert {name: span.status for name, span in calls(spans).items()} == {"look": "ok", "made_up": "error"}
    (hit,) = footfall.load(path).search("tool[in_catalog=false]").matches
    assert (hit.count, hit.spans[0].name) == (1, "made_up")


def test_responses_items_in_a_row_are_one_model_call(tmp_path):
    items = [
        ASK,
        {"type": "reasoning", "id": "rs_1", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"type": "web_search_call", "id": "ws_1", "status": "completed", "action": {"query": "q"}},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Looking"}]},
        {"type": "function_call", "id": "fc_1", "call_id": "a", "name": "one", "arguments": "{}"},
        {"type": "custom_tool_call", "call_id": "b", "name": "two", "input": "text"},
        {"type": "custom_tool_call_output", "call_id": "b", "output": "B"},
        {"type": "function_call_output", "call_id": "a", "output": [{"type": "input_text", "text": "A"}]},
        {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Done"}]},
    ]
    spans, audit = load(save(tmp_path / "body.json", {"instructions": "Be brief", "input": items}))
    assert (len(steps(spans, "chat")), audit.notes) == (2, [])
    assert {name: result(span) for name, span in calls(spans).items()} == {"ws_1": "", "a": "A", "b": "B"}


def test_an_odd_message_is_reported_and_the_others_are_read(tmp_path):
    path = save(tmp_path / "chat.json", [*CHAT, {"role": "user", "content": 7}, {"role": "critic", "content": "No"}])
    history = footfall.load(path)
    assert (history.runs().totals.steps, len(history.audit.notes)) == (3, 2)


def test_reruns_are_runs_of_their_own_even_when_they_are_alike(tmp_path):
    opening = [ASK, asks(LONG_ID)]
    records = [CHAT, CHAT, [*opening, answer(LONG_ID, "1")], [*opening, answer(LONG_ID, "2")]]
    assert listed(write(tmp_path / "chats.jsonl", records)).total == 4


def test_a_log_of_requests_counts_each_step_once(tmp_path):
    other = [{"role": "user", "content": "Hello"}, DONE]
    records = [{"messages": chat} for chat in (CHAT[:3], other, CHAT, [*CHAT, ASK, DONE])]
    assert sorted(run.steps for run in listed(write(tmp_path / "requests.jsonl", records)).runs) == [1, 4]


def test_a_conversation_keeps_its_id_as_it_grows(tmp_path):
    chat = [ASK, asks(LONG_ID), answer(LONG_ID, "ok"), DONE]
    assert only_run(save(tmp_path / "a.json", chat[:2])).run == only_run(save(tmp_path / "b.json", chat)).run


def test_a_data_set_s_verdict_and_task_are_kept(tmp_path):
    run = only_run(write(tmp_path / "set.jsonl", [{"instance_id": "lib-12", "resolved": False, "messages": CHAT}]))
    assert (run.task, run.outcome) == ("lib-12", "failure")


def test_a_request_may_open_with_a_compaction(tmp_path):
    asked = {"type": "function_call", "call_id": "a", "name": "find", "arguments": "{}"}
    body = {"model": "m", "input": [{"type": "compaction", "encrypted_content": "x"}, asked]}
    assert only_run(save(tmp_path / "body.json", body)).tools == {"find": 1}


def test_a_result_whose_id_is_no_text_is_reported(tmp_path):
    odd = {"type": "function_call_output", "id": {"n": 1}, "output": "lost"}
    _, audit = load(save(tmp_path / "chat.json", [ASK, asks("a"), answer("a", "A"), odd]))
    assert notes(audit) == [(1, "a tool result whose call is not in the log", 1)]


def test_logs_of_requests_that_begin_alike_are_runs_of_their_own(tmp_path):
    for name in ("1 failed", "1 passed"):
        write(tmp_path / f"{name}.jsonl", [CHAT[:2], [*CHAT[:2], answer("a", name), DONE]])
    assert [run.steps for run in listed(tmp_path).runs] == [3, 3]


def test_reruns_may_take_turns_in_one_log_of_requests(tmp_path):
    ends = [[*CHAT[:2], answer("a", text), DONE] for text in ("1 failed", "1 passed")]
    assert [run.steps for run in listed(write(tmp_path / "log.jsonl", [CHAT[:2], CHAT[:2], *ends])).runs] == [3, 3]


def test_a_conversation_that_goes_on_much_later_in_its_file_is_one_run(tmp_path, monkeypatch):
    monkeypatch.setattr(message_lists, "_HELD_BYTES", 0)
    assert only_run(write(tmp_path / "log.jsonl", [CHAT[:2], CHAT])).steps == 3


def test_the_conversations_before_a_file_breaks_off_are_read(tmp_path):
    line = json.dumps([ASK | {"content": "x" * 200_000}, DONE]).encode() + b"\n"
    (tmp_path / "chats.jsonl.gz").write_bytes(gzip.compress(line * 4)[:-20])
    assert listed(tmp_path).total == 3
