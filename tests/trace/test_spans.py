import json
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from trace_steps import llm, tool, trace

import footfall
from footfall import Step, StepType, StoreError, Trace, UsageError, assert_trajectory
from footfall.assertions import tool_never_called
from footfall.server.auth import Tokens
from footfall.server.running import listen, serving
from footfall.server.settings import Settings
from footfall.trace import sending

EXAMPLES = Path(__file__).parents[2] / "examples" / "sessions"
QUERIES = (
    *("tool", "llm", "agent", "edit", "test", "step[error]", "tool[declined]", "tool[unfinished]", "tool[parallel]"),
    *("tool[in_catalog]", "llm[calls]", "llm[cost>0.01]", "llm[context>5000]", "tool[duration>1s]", "tool[turn>3]"),
    *('step[result~"error"]', 'tool[command~"git"]', "tool[fingerprint=@f] ..> tool[fingerprint=@f]"),
)


def answers(history):
    found = {query: history.search(query, limit=1000).matches for query in QUERIES}
    return {query: sorted((hit.run, hit.first_step, hit.last_step) for hit in hits) for query, hits in found.items()}


def assert_same_as_its_traces(folder):
    saved = [Trace.from_json_string(each.to_json()) for each in footfall.read_traces(folder)]
    direct, copied = footfall.load(folder), footfall.load(spans=[span for each in saved for span in each.to_spans()])
    assert answers(copied) == answers(direct)
    assert copied.runs().totals == direct.runs().totals


def test_a_log_read_as_traces_answers_as_the_log_does():
    assert_same_as_its_traces(EXAMPLES)


@pytest.mark.parametrize("name", ["atif", "claude-code", "codex", "inspect", "langfuse", "otlp", "swe-agent"])
def test_real_logs_do_too(corpus, name):
    assert_same_as_its_traces(corpus / name)


def test_a_log_has_its_prompt_and_its_answer():
    loaded = Trace.from_json(min((EXAMPLES / "codex").rglob("*.jsonl")))
    assert loaded.metadata["framework"] == "codex"
    assert loaded.prompt in str(loaded.steps[0].input)
    assert loaded.final_output in str(loaded.llm_steps()[-1].output)


def test_a_log_with_a_broken_record_cannot_pass(tmp_path):
    (tmp_path / "cut.jsonl").write_bytes(min((EXAMPLES / "codex").rglob("*.jsonl")).read_bytes() + b'{"type": "resp')
    report = assert_trajectory(
        Trace.from_json(tmp_path / "cut.jsonl"), [tool_never_called("x")], raise_on_failure=False
    )
    assert report.verdict == "cannot_tell"


def delegating():
    catalog = [{"name": "research"}, {"name": "mail"}]
    usage = {"input_tokens": 100, "output_tokens": 10, "cache_read": 60}
    return trace(
        llm(model="gpt-4o", usage=usage, tools=catalog, system="Be brief.", params={"temperature": 0.2}),
        tool("research", turn=0),
        llm(agent="scout", parent=1, cost_usd=0.5),
        tool("fetch", turn=2, agent="scout", parent=1),
        tool("mail", turn=0, declined=True),
        llm(tools=list(catalog)),
        tool("invented", turn=5, error="no such tool"),
        tool("mail", turn=5, pending=True),
        Step(0, StepType.AGENT_ACTION, "review", metadata={"kind": "node"}),
        metadata={"agent_name": "desk", "usage": {"input_tokens": 130, "output_tokens": 10}},
    )


@pytest.mark.parametrize(
    ("query", "step"),
    [
        ('llm(gpt-4o)[context=100, cache_read=60, args~"Be brief", attr.gen_ai.request.temperature=0.2]', 0),
        ("llm[agent=scout, cost=0.5]", 2),
        ("tool[agent=scout, turn=2, not in_catalog]", 3),
        ("tool[agent=desk, parallel, turn=0, declined, in_catalog]", 4),
        ("llm[calls=mail, unknown_calls=invented]", 5),
        ("tool[error, in_catalog=false]$", 6),
    ],
)
def test_metadata_reaches_the_engine(query, step):
    assert [hit.first_step for hit in footfall.load(spans=delegating().to_spans()).search(query).matches] == [step]


def test_the_whole_runs_usage_is_not_added_to_its_steps():
    (run,) = footfall.load(spans=delegating().to_spans()).runs().runs
    assert (run.input_tokens, run.output_tokens, run.tool_calls, run.agent) == (130, 10, 4, "desk")


def test_a_saved_trace_gives_the_same_spans(tmp_path):
    (made := delegating()).save(tmp_path / "t.json")
    assert footfall.load(tmp_path).tape(made.id) == footfall.load(spans=made.to_spans()).tape(made.id)


def test_sending_again_changes_nothing_and_an_approved_call_replaces_its_request(tmp_path):
    made = delegating()
    made.send(tmp_path / "data")
    with footfall.open(tmp_path / "data") as store:
        made.send(store)
        assert store.runs().totals.tool_calls == 4
        del made.steps[7].metadata["pending"]
        made.send(store)
        assert (store.runs().total, store.runs().totals.tool_calls) == (1, 5)


@pytest.mark.parametrize("named", [{}, {"id": None}, {"id": ""}, {"id": 7}, {"id": "seven"}])
@pytest.mark.parametrize("read", [lambda path: [Trace.from_json(path)], footfall.read_traces])
def test_a_trace_file_that_is_imported_and_sent_is_one_run(tmp_path, named, read):
    steps = [{"step_type": "tool_call", "name": "a", "started_at": "2026-01-01T00:00:00Z", "duration_ms": 5}]
    (path := tmp_path / "t.json").write_text(json.dumps({"trajex_version": "1", "prompt": "", "steps": steps} | named))
    totals = footfall.load(path, spans=[span for each in read(path) + read(path) for span in each.to_spans()]).runs()
    assert (totals.total, totals.totals.tool_calls) == (1, 1)


def test_a_trace_goes_to_a_server_with_its_token(tmp_path, monkeypatch):
    settings = Settings(port=0, tokens=Tokens.parse("rw:secret"))
    with listen(settings) as listener, footfall.open(tmp_path) as store, serving(store, listener, settings) as running:
        with pytest.raises(UsageError, match=r"401.*FOOTFALL_TOKEN"):
            trace("a").send(running.url)
        trace("a").send(running.url + "/", token="secret")
        monkeypatch.setenv("FOOTFALL_TOKEN", "secret")
        trace("a").send(running.url + "/v1/spans")
        assert store.search("tool(a)").runs_matched == 2


@contextmanager
def answering(*replies):
    left = list(replies)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers["Content-Length"]))
            status, body = left.pop(0)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body)

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_a_busy_server_is_tried_again(monkeypatch):
    monkeypatch.setattr(sending, "sleep", lambda seconds: None)
    with answering((429, b""), (200, b'{"accepted": 3}')) as url:
        assert trace("a").send(url) == 3


def test_only_an_acknowledgement_counts_as_sent():
    with answering((200, b"<html>")) as url, pytest.raises(StoreError, match="did not acknowledge"):
        trace("a").send(url)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(StoreError, match="cannot be reached"):
            trace("a").send(f"http://127.0.0.1:{deaf.getsockname()[1]}", timeout_seconds=2)
