"""Starting and stopping a server."""

from __future__ import annotations

import errno
import socket
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from ipaddress import ip_address
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI

from footfall.errors import FootfallError, UsageError
from footfall.machine import share_one_heap
from footfall.server.app import create_app
from footfall.server.auth import VARIABLE
from footfall.server.routing import Service
from footfall.server.settings import Settings
from footfall.stored import Stored

_GRACE_SECONDS = 10  # for the requests in progress, when the server stops
_IDLE_SECONDS = 120  # exporters send every 5 s and keep a connection for 90: closing first would race with a batch


class Running(NamedTuple):
    url: str
    grpc_port: int | None
    service: Service
    app: FastAPI
    thread: Future[None]

    def wait(self) -> None:
        """Block until the caller is interrupted. Raises if the server stops by itself."""
        while not wait([self.thread], 0.5).done:  # on Windows, Ctrl-C does not end a wait without a timeout
            pass
        raise FootfallError("the server stopped") from self.thread.exception()


def listen(settings: Settings) -> socket.socket:
    """The server's socket. Raises UsageError if it cannot be had, or would open the store to the network."""
    try:
        # IPv4 first: to most clients, localhost is 127.0.0.1.
        family, _, _, _, address = min(socket.getaddrinfo(settings.host, settings.port, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise UsageError(f"the host {settings.host!r} is not an address or a known name") from None
    if not (ip_address(address[0]).is_loopback or settings.tokens or settings.open_to_network):
        raise UsageError(
            f"anyone who reaches {settings.host} could read and erase every run: set {VARIABLE}, "
            "or pass --allow-unauthenticated-non-loopback"
        )
    try:
        listener = socket.create_server(address, family=family)
    except OSError as error:
        in_use = error.errno == errno.EADDRINUSE
        cause = "the port is in use; choose another with --port" if in_use else error.strerror
        raise UsageError(f"cannot listen on {settings.host}, port {settings.port}: {cause}") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # else a small answer can wait 40 ms for an ACK
    return listener


@contextmanager
def serving(store: Stored, listener: socket.socket, settings: Settings) -> Iterator[Running]:
    """Index and serve in the background until the block ends. Requests in progress are then finished first."""
    share_one_heap()
    host, port = listener.getsockname()[:2]
    with ExitStack() as stack:
        stack.enter_context(store.serving(ttl_ns=settings.ttl_ns))
        service, grpc_port = Service(store, settings), None
        for pool in service.pools.values():
            stack.callback(pool.close)
        if settings.grpc_port is not None:
            from footfall.server import grpc

            grpc_port = stack.enter_context(grpc.serving(service, host, settings.grpc_port))
        app = create_app(service)
        config = uvicorn.Config(
            app,
            lifespan="on",
            ws="none",
            log_config=None,
            access_log=False,  # URLs hold queries and run ids
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_GRACE_SECONDS,
        )
        server = uvicorn.Server(config)
        thread = stack.enter_context(ThreadPoolExecutor(1, "footfall-http")).submit(server.run, [listener])
        stack.callback(setattr, server, "should_exit", True)
        while not server.started:
            if wait([thread], 0.005).done:
                raise FootfallError("the server could not start") from thread.exception()
        url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
        yield Running(url, grpc_port, service, app, thread)
