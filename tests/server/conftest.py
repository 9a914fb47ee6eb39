"""Real servers on loopback, each with a store of its own."""

from contextlib import ExitStack, contextmanager
from unittest.mock import patch

import pytest
import requests

import footfall
from footfall.server.auth import Tokens
from footfall.server.running import listen, serving
from footfall.server.settings import Settings


class Server:
    """`url`, `grpc_port` and `store`, and a client: `server.get("/v1/runs", token="t", since=0)`."""

    def __init__(self, running, store, session):
        self.url, self.grpc_port, self.service, self.app = running.url, running.grpc_port, running.service, running.app
        self.port = int(self.url.rpartition(":")[2])
        self.store, self.session = store, session

    def request(self, method, path, *, token=None, headers=None, **options):
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        return self.session.request(method, self.url + path, headers=headers, timeout=60, **options)

    def get(self, path, *, token=None, headers=None, **parameters):
        return self.request("GET", path, token=token, headers=headers, params=parameters)

    def post(self, path, json=None, **options):
        return self.request("POST", path, json=json, **options)

    def ask(self, path, **parameters):
        """The JSON of a GET that must succeed."""
        reply = self.get(path, **parameters)
        assert reply.status_code == 200, reply.text
        return reply.json()

    def send(self, spans, **options):
        reply = self.post("/v1/spans", spans, **options)
        assert (reply.status_code, reply.json()) == (200, {"accepted": len(spans), "durability": "wal"})


@pytest.fixture(scope="session")
def started(tmp_path_factory):
    """For fixtures of a wider scope: `with started(tokens="rw:secret", grpc_port=0) as server`.

    Worker processes take seconds to start, so it indexes in its own. `store.serving` starts a real one.
    """

    @contextmanager
    def start(tokens="", **options):
        settings = Settings(port=0, tokens=Tokens.parse(tokens), **options)
        with (
            listen(settings) as listener,
            footfall.open(tmp_path_factory.mktemp("server") / "data") as store,
            patch.object(store.store.workers, "start"),
            serving(store, listener, settings) as running,
            requests.Session() as session,
        ):
            session.trust_env = False  # no proxy
            yield Server(running, store, session)

    return start


@pytest.fixture
def serve(started):
    """Starts a server that stops with the test. It takes `tokens` as text, and any field of Settings."""
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(started(**options))


@pytest.fixture
def server(serve):
    """An empty server without tokens."""
    return serve()
