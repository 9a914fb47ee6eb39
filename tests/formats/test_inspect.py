import io
import json
import struct
import sys
import zipfile
import zlib

import pytest
import zstandard
from formats.documents import heard, listed, only_run, save
from formats.logs import load, notes, stamp, steps

import footfall

HEADER = {"version": 2, "eval": {"task": "quiz", "model": "openai/m", "run_id": "r", "task_id": "t"}}
ASK = {"role": "user", "content": "Go"}


def answer(*calls):
    asked = [{"id": name, "function": name, "arguments": {"cmd": "attachment://1"}} for name in calls]
    return {"role": "assistant", "content": "" if calls else "Done", "tool_calls": asked}


def told(name, content="fine", **fields):
    return {"role": "tool", "tool_call_id": name, "content": content} | fields


def model(*input, calls=(), usage=None, **fields):
    output = {"choices": [{"message": answer(*calls)}], "usage": usage}
    return {"event": "model", "model": "openai/m", "input": input, "output": output} | fields


def tool(name, **fields):
    return {
        "event": "tool",
        "id": name,
        "function": name,
        "arguments": {"cmd": "attachment://1"},
        "result": "fine",
    } | fields


def begin(id, type, parent=None):
    return {"event": "span_begin", "id": id, "name": id, "type": type, "parent_id": parent}


def sample(*events, **fields):
    timed = [{"timestamp": stamp(second)} | event for second, event in enumerate(events or [model(ASK)])]
    return {"id": 1, "epoch": 1, "events": timed, "attachments": {"0": "Go", "1": "pytest"}} | fields


def log(tmp_path, *samples, name="log.json", **evaluation):
    return save(tmp_path / name, HEADER | {"eval": HEADER["eval"] | evaluation, "samples": samples})


def tape(path):
    return footfall.load(path).tape(only_run(path).run).steps


def deflated(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, value in members.items():
            archive.writestr(name, json.dumps(value))
    return data.getvalue()


def zstd_zipped(members):
    """Written by hand, as the standard library has no zstd before Python 3.14. Each member is two frames."""
    body = directory = b""
    for name, value in members.items():
        plain = json.dumps(value).encode()
        packed = zstandard.compress(plain[:9]) + zstandard.compress(plain[9:])
        common = struct.pack("<5H3L2H", 63, 0, 93, 0, 33, zlib.crc32(plain), len(packed), len(plain), len(name), 0)
        directory += b"PK\1\2?\0" + common + struct.pack("<3H2L", 0, 0, 0, 0, len(body)) + name.encode()
        body += b"PK\3\4" + common + name.encode() + packed
    return (
        body
        + directory
        + b"PK\5\6"
        + struct.pack("<4H2LH", 0, 0, len(members), len(members), len(directory), len(body), 0)
    )


WORK = sample(model(ASK, calls=["bash"]), tool("bash"), model(ASK, answer("bash"), told("bash")))
CHUNKS = {
    "sample.json": {"id": 1, "epoch": 1},
    "events/2.json": WORK["events"][2:],
    "events/0.json": WORK["events"][:2],
    "events/stats.json": {},
    "attachments/0.json": ["Go", "pytest"],
}


@pytest.mark.parametrize("pack", [deflated, zstd_zipped])
@pytest.mark.parametrize(
    "members",
    [
        {"samples/1_epoch_1.json": WORK, "summaries.json": [], "header.json": HEADER},
        {"_journal/start.json": HEADER, "samples/1_epoch_1.json": WORK},
        {"header.json": HEADER} | {f"samples/1_epoch_1/{name}": value for name, value in CHUNKS.items()},
    ],
    ids=["finished", "running", "chunked"],
)
def test_an_archive_gives_what_the_json_gives(tmp_path, monkeypatch, pack, members):
    (tmp_path / "log.eval").write_bytes(pack(members))
    monkeypatch.setattr(
        sys, "stdin", io.TextIOWrapper(io.BufferedReader(io.BytesIO(zstandard.compress(pack(members)))))
    )
    (spans, audit), expected = load(tmp_path / "log.eval"), load(log(tmp_path, WORK))[0]
    assert (spans, load("-")[0], audit.notes) == (expected, expected, [])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (deflated({"notes.json": {}}), "zip archive that is no Inspect log"),
        (deflated({"header.json": HEADER})[:-30], "damaged or unfinished"),
        (zstd_zipped({"header.json": HEADER}).replace(b'{"versio', b'{"versiO'), "checksum"),
    ],
    ids=["other", "cut", "changed"],
)
def test_an_archive_that_cannot_be_read_says_why(tmp_path, data, cause):
    (tmp_path / "log.eval").write_bytes(data)
    with pytest.raises(footfall.InputError, match=cause):
        load(tmp_path / "log.eval")


def test_attachments_are_resolved_and_a_call_hears_only_what_is_new(tmp_path):
    pool = [{"role": "user", "content": "attachment://0"}, answer("bash"), told("bash"), ASK | {"content": "Summary"}]
    events = [
        model(calls=["bash"], input_refs=[[0, 1]]),
        tool("bash"),
        model(input_refs=[[0, 3]]),
        model(input_refs=[[3, 4]]),
    ]
    path = log(tmp_path, sample(*events, events_data={"messages": pool}))
    calls = steps(load(path)[0], "chat")
    assert [heard(call) for call in calls] == [[("user", "Go")], [("tool", "fine")], [("user", "Summary")]]
    assert [call.attributes["traza.input.delta"] for call in calls] == [True, True, False]
    assert (tape(path)[1].command, tape(path)[1].test, tape(path)[1].turn) == ("pytest", True, 0)


def test_how_tool_calls_end(tmp_path):
    faults = [tool(kind, error={"type": kind, "message": "no"}) for kind in ("timeout", "approval", "parsing")]
    found = tape(log(tmp_path, sample(tool("a"), *faults, tool("b", pending=True))))
    assert [(step.error, step.declined, step.unfinished, step.test) for step in found] == [
        (False, False, False, True),
        (True, False, False, True),
        (False, True, False, False),
        (True, False, False, False),
        (False, False, True, True),
    ]


def test_what_is_typed_into_a_shell_session_is_its_command(tmp_path):
    typed = tool("bash_session", arguments={"action": "type_submit", "input": "pytest -q"})
    assert [step.test for step in tape(log(tmp_path, sample(typed)))] == [True]


def test_a_call_without_an_event_is_a_step_only_if_its_result_came(tmp_path):
    messages = [ASK, answer("ran"), told("ran"), answer("last", "never"), told("last", error={"message": "no"})]
    events = model(ASK, calls=["ran"]), model(*messages[:3], calls=["last", "never"])
    for fields in ({}, {"events": []}):
        found = tape(log(tmp_path, sample(*events, messages=messages, **fields)))
        assert [(step.tool, step.error) for step in found] == [
            (None, False),
            ("ran", False),
            (None, False),
            ("last", True),
        ]


NESTED = [
    {"event": "step", "action": "begin", "type": "solver", "name": "solve"},
    model(ASK, calls=["helper"]),
    tool("helper", events=[model(ASK)]),
    {"event": "step", "action": "end", "type": "solver", "name": "solve"},
    {"event": "step", "action": "begin", "type": "scorer", "name": "judge"},
    model(ASK),
]
SPANS = [
    begin("react", "agent"),
    model(ASK, calls=["helper"], span_id="react"),
    begin("call", "tool", "react"),
    tool("helper", span_id="react"),
    begin("helper", "agent", "call"),
    model(ASK, span_id="helper"),
    begin("judge", "scorer"),
    model(ASK, span_id="judge"),
]


@pytest.mark.parametrize("events", [NESTED, SPANS], ids=["nested", "spans"])
def test_sub_agents_and_scorers_own_their_model_calls(tmp_path, events):
    found = tape(log(tmp_path, sample(*events)))
    assert [step.agent for step in found] == ["openai/m"] * 2 + ["helper"] * 2 + ["scorer judge"] * 2
    assert [step.parent_span_id for step in found[1:4]] == [step.span_id for step in found[:3]]


@pytest.mark.parametrize(("sent", "total"), [(100, 105), (20, 105)])
def test_the_total_tells_whether_cached_tokens_are_in_the_input(tmp_path, sent, total):
    usage = {"input_tokens": sent, "output_tokens": 5, "total_tokens": total, "input_tokens_cache_read": 80}
    assert footfall.load(log(tmp_path, sample(model(ASK, usage=usage)))).search("llm[context=100]").runs_matched == 1


@pytest.mark.parametrize(
    ("outcome", "scores"),
    [
        ("success", ["C", 1, True, "yes"]),
        ("failure", ["I", "N", "P", 0, False]),
        ("unknown", [7, {"a": 1}, "?", float("nan")]),
    ],
)
def test_the_first_score_is_the_outcome(tmp_path, outcome, scores):
    for value in scores:
        assert only_run(log(tmp_path, sample(scores={"a": {"value": value}, "b": {"value": "C"}}))).outcome == outcome


def test_epochs_are_trials_and_another_evaluation_gives_other_runs(tmp_path):
    epochs = [sample(epoch=1, scores={"a": {"value": "C"}}), sample(epoch=2, events=[], error={"message": "Boom"})]
    runs = listed(log(tmp_path, *epochs), log(tmp_path, epochs[0], name="again", run_id="other")).runs
    assert sorted((run.task, run.trial, run.outcome) for run in runs) == [
        *[("quiz/1", 1, "success")] * 2,
        ("quiz/1", 2, "failure"),
    ]


def test_a_bad_sample_or_event_costs_only_itself(tmp_path):
    spans, audit = load(
        log(tmp_path, {"epoch": 1}, sample({"event": "model", "input": 7}, {"event": "new"}, model(ASK)))
    )
    assert len(steps(spans, "chat")) == 1
    assert [cause.split(":")[0] for _, cause, _ in notes(audit)] == ["unexpected sample", "unexpected event"]
