"""A `footfall serve` process to measure, and a lean client for any server with its protocol."""

from __future__ import annotations

import importlib.util
import re
import subprocess
import sys
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from http.client import HTTPConnection
from itertools import chain, islice
from pathlib import Path
from threading import Event, Lock, Thread
from time import sleep
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec
import psutil

WORKLOAD = Path(__file__).resolve().parents[2] / "shared/bench/workload.py"
BATCH_SPANS = 1000


def workload(path: Path, profile: str, runs: int, seed: int) -> Iterator[dict[str, Any]]:
    """The spans of a script with `generate(profile, runs, seed)`, which yields each run's list of spans."""
    spec = importlib.util.spec_from_file_location("workload", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return chain.from_iterable(module.generate(profile, runs, seed))


def batched(spans: Iterable[dict[str, Any]], size: int = BATCH_SPANS) -> Iterator[list[dict[str, Any]]]:
    spans = iter(spans)
    while batch := list(islice(spans, size)):
        yield batch


class Client:
    def __init__(self, url: str) -> None:
        self.url, self._connection = url, HTTPConnection(urlsplit(url).netloc, timeout=600)

    def ask(self, method: str, path: str, body: bytes | None = None, kind: str = "") -> bytes:
        while True:
            try:
                self._connection.request(method, path, body, {"Content-Type": kind} if kind else {})
                reply = self._connection.getresponse()
            except (BrokenPipeError, ConnectionResetError):  # the server closed an idle connection
                self._connection.close()
                continue
            data = reply.read()
            if reply.status == 200:
                return data
            if reply.status != 429:
                raise RuntimeError(f"{path}: {reply.status} {data[:300]!r}")
            sleep(float(reply.getheader("Retry-After", "1")))

    def get(self, path: str, **parameters: Any) -> Any:
        return msgspec.json.decode(self.ask("GET", f"{path}?{urlencode(parameters)}"))

    def search(self, query: str, **parameters: Any) -> Any:
        return self.get("/v1/trajectories/search", q=query, since=1, **parameters)

    def post(self, body: bytes, path: str = "/v1/spans", kind: str = "application/json") -> bytes:
        return self.ask("POST", path, body, kind)

    def post_all(self, bodies: Iterable[bytes], *route: str) -> None:
        """On two connections."""
        left, lock = iter(bodies), Lock()

        def send(client: Client) -> None:
            while True:
                with lock:
                    body = next(left, None)
                if body is None:
                    return
                client.post(body, *route)

        with ThreadPoolExecutor(2) as pool:
            list(pool.map(send, (self, Client(self.url))))


class Server(Client):
    """`peak_bytes` is the most memory that the server and its workers have had resident together."""

    def __init__(self, url: str, process: psutil.Process) -> None:
        super().__init__(url)
        self.process, self.peak_bytes = process, 0

    def watch_memory(self, stop: Event) -> None:
        family = [self.process, *self.process.children(recursive=True)]
        while not stop.wait(0.05):
            with suppress(psutil.Error):
                self.peak_bytes = max(self.peak_bytes, sum(each.memory_info().rss for each in family))


@contextmanager
def serving(folder: Path | str) -> Iterator[Server]:
    command = [sys.executable, "-m", "footfall", "serve", "--port", "0", "--data-dir", str(folder)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        stop = Event()
        try:
            server = Server(re.search(r"http://[\w.:]+", process.stdout.readline())[0], psutil.Process(process.pid))
            Thread(target=server.watch_memory, args=(stop,)).start()
            yield server
        finally:
            stop.set()
            process.terminate()


def size_of(folder: Path | str) -> int:
    return sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
