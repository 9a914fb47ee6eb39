"""The server under pressure, and what it tells an operator."""

import socket
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from http.client import HTTPResponse
from threading import Event

import pytest
from msgspec.json import encode
from msgspec.structs import replace
from prometheus_client.parser import text_string_to_metric_families
from spans import llm, run

from footfall.errors import BusyError, StoreError
from footfall.store.erasure import Subject
from footfall.store.limits import BODY_BYTES


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


@contextmanager
def upload(server, announced, sent=0):
    """A connection on which a batch has begun to arrive."""
    with socket.create_connection(("127.0.0.1", server.port), 30) as connection:
        head = f"POST /v1/spans HTTP/1.1\r\nHost: localhost\r\nContent-Length: {announced}\r\n\r\n"
        connection.sendall(head.encode() + b" " * sent)
        yield connection


def reply_on(connection):
    with HTTPResponse(connection) as reply:
        reply.begin()
        reply.read()
        return reply.status, reply.headers["Retry-After"]


def failing(error):
    def fail(*arguments, **options):
        raise error

    return fail


def metrics(server):
    families = text_string_to_metric_families(server.get("/metrics").text)
    return {(each.name, *each.labels.values()): each.value for family in families for each in family.samples}


def test_slow_queries_stall_nothing_else(server, monkeypatch):
    search, released, pool = server.store.search, Event(), server.service.pools["query"]
    monkeypatch.setattr(server.store, "search", lambda *args, **options: released.wait(60) and search(*args, **options))
    with ThreadPoolExecutor(pool.capacity) as clients:
        try:
            slow = [
                clients.submit(server.ask, "/v1/trajectories/search", q="llm", since=0) for _ in range(pool.capacity)
            ]
            eventually(lambda: pool.jobs == pool.capacity)
            server.send(run("meanwhile", llm()))
            for path in ("/healthz", "/readyz", "/metrics", "/v1/tapes/meanwhile", "/v1/trajectories/explain?q=llm"):
                assert server.get(path).status_code == 200
            surplus = server.get("/v1/runs")
            assert (surplus.status_code, surplus.headers["Retry-After"]) == (503, "1")
            assert not any(query.done() for query in slow)
        finally:
            released.set()
        assert {query.result()["runs_matched"] for query in slow} == {1}


def test_an_announced_size_is_refused_before_the_body_is_sent(server):
    with upload(server, BODY_BYTES + 1) as connection:
        assert reply_on(connection) == (413, None)


def test_the_bytes_in_flight_are_bounded_and_come_back(serve):
    server = serve(bytes_in_flight=10_000)
    intake = server.service.intake
    with upload(server, 9000) as silent, upload(server, 8002, 8000) as first:
        eventually(lambda: intake.held == 8000)
        server.send(run("small", llm()))  # what `silent` announced keeps nobody out
        with upload(server, 3000) as second:
            assert reply_on(second) == (429, "1")
        silent.sendall(b" " * 3000)
        assert reply_on(silent) == (429, "1")
        first.sendall(b"[]")
        assert reply_on(first) == (200, None)
    with upload(server, 9000, 5000):
        eventually(lambda: intake.held == 5000)
    eventually(lambda: intake.held == 0)


def test_a_body_that_stalls_is_given_up(serve):
    server = serve(body_seconds=0.05)
    with upload(server, 100, 50) as connection:
        assert reply_on(connection) == (408, None)
    assert server.service.intake.held == 0


def test_ingest_is_refused_while_indexing_is_behind(server, monkeypatch):
    with monkeypatch.context() as stalled:
        stalled.setattr("footfall.store.store.BACKLOG_SPANS", 2)
        stalled.setattr(server.store.store, "catch_up", lambda *_: None)
        server.send(run("first", llm(), llm()))
        reply = server.post("/v1/spans", run("second", llm()))
        assert (reply.status_code, reply.headers["Retry-After"]) == (429, "1")
    assert server.ask("/v1/runs", since=0)["total"] == 1
    server.send(run("second", llm()))
    assert server.ask("/v1/runs", since=0)["total"] == 2


def test_a_request_in_progress_is_finished_when_the_server_stops(started):
    with ExitStack() as running, ThreadPoolExecutor(1) as stopper:
        server = running.enter_context(started())
        with upload(server, 3, 1) as connection, socket.create_connection(("127.0.0.1", server.port), 30) as idle:
            idle.sendall(b"GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
            assert reply_on(idle) == (200, None)
            eventually(lambda: server.service.intake.held)
            stopped = stopper.submit(running.close)
            assert idle.recv(1) == b""  # the server has begun to stop
            connection.sendall(b"[]")
            assert reply_on(connection) == (200, None)
        stopped.result()


def test_a_query_that_waited_too_long_for_the_indexer(server, monkeypatch):
    monkeypatch.setattr(server.store, "view", failing(BusyError("indexing is behind")))
    reply = server.get("/v1/runs")
    assert (reply.status_code, reply.headers["Retry-After"], reply.json()) == (
        503,
        "1",
        {"error": "indexing is behind"},
    )


def test_a_bug_is_logged_but_not_shown(server, monkeypatch, caplog):
    monkeypatch.setattr(server.store, "view", failing(KeyError("recorded text")))
    reply = server.get("/v1/runs")
    assert reply.status_code == 500
    assert "recorded text" not in reply.json()["error"]
    assert "KeyError" in caplog.text


def test_probes_and_metrics(server):
    eventually(lambda: server.get("/readyz").status_code == 200)
    assert (server.ask("/healthz"), server.ask("/readyz")) == ({"status": "ok"}, {"status": "ready"})
    server.send(run("r", llm(), llm()))
    server.get("/v1/tapes/absent")
    found = metrics(server)
    assert found["footfall_http_spans_accepted_total",] == 2
    assert found["footfall_store_spans",] + found["footfall_store_journal_spans",] == 2
    assert found["footfall_http_requests_total", "/v1/tapes/{run}", "404"] == 1
    assert found["footfall_http_request_seconds_count", "/v1/spans"] == found["footfall_store_ready",] == 1


@pytest.mark.parametrize("answers", [True, False])
def test_a_faulty_store_is_alive_but_not_ready_and_only_the_operator_learns_why(serve, monkeypatch, answers):
    server = serve(tokens="ro:operator,ro@acme:acme")
    faulty = replace(server.store.status(), ready=False, fault="/data is full")
    monkeypatch.setattr(server.store, "status", (lambda: faulty) if answers else failing(StoreError("/data is full")))
    assert server.get("/healthz").status_code == 200
    for token in (None, "acme", "operator"):
        reply = server.get("/readyz", token=token)
        assert (reply.status_code, "/data is full" in reply.text) == (503, token == "operator")
    assert "footfall_store_ready 0.0" in server.get("/metrics", token="operator").text


@pytest.mark.parametrize("cause", ["an erasure is yet to be finished", "1 of 1 packs are yet to be rebuilt"])
def test_the_server_is_not_ready_while_queries_would_wait(server, monkeypatch, cause):
    store = server.store.store
    server.send(run("r", llm()))
    store.flush()
    with monkeypatch.context() as patch:
        patch.setattr(store, "as_indexer", lambda work: False)  # as if another process had the role
        if "erasure" in cause:
            store.catalog.request_erasure(encode(Subject.of(None, "r", None, None)))
        else:
            store.catalog.set_rules(replace(store.state().rules, nodes=True))
        reply = server.get("/readyz")
        assert (reply.status_code, reply.json()["error"]) == (503, f"the store is not ready: {cause}")
        assert metrics(server)["footfall_store_ready",] == 0
    eventually(lambda: server.get("/readyz").status_code == 200)
