import asyncio
import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

from emitted import calls, doubts

import footfall
from footfall.emitters.generic import capture, capture_trace, record_tool_call


@record_tool_call
def delete(user):
    return "deleted"


def run(to):
    agent = capture_trace("Delete user 42", to=to)(lambda: delete(42))
    assert agent() == "deleted"
    return agent.last_trace


def test_each_trace_to_a_file_of_its_own(tmp_path):
    traces = [run(tmp_path / "new" / "{id}.json") for _ in range(2)]
    assert [footfall.Trace.from_json(tmp_path / "new" / f"{trace.id}.json") for trace in traces] == traces


def test_a_file_in_the_home_folder_leaves_nothing_in_this_one(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    run("~/traces/last.json")
    assert [path.name for path in sorted(tmp_path.rglob("*"))] == ["home", "traces", "last.json"]


def test_to_a_data_folder_and_to_an_open_store(tmp_path):
    run(tmp_path / "data")
    with footfall.open(tmp_path / "data") as store:
        run(store)
        assert store.search('tool[name = "delete"]').runs_matched == 2


def test_to_a_server():
    received = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"accepted": 1}).encode())

    async def agent(url):
        async with capture("Delete user 42", to=url) as run:
            delete(42)
        return run.trace

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.handle_request, daemon=True).start()
        trace = asyncio.run(agent(f"http://127.0.0.1:{server.server_port}"))
    ((path, body),) = received
    assert (path, b"execute_tool delete" in body, doubts(trace)) == ("/v1/spans", True, "")


def test_a_failure_to_send_leaves_the_agent_alone(tmp_path, caplog):
    (tmp_path / "file").touch()
    trace = run(tmp_path / "file" / "trace.json")
    assert (calls(trace), doubts(trace).startswith("sending the trace failed")) == (["delete"], True)
    assert "sending the trace failed" in caplog.text
