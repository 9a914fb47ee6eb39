"""What an import remembers of each file, so that it reads only changed files and sends only changed spans.

It is all hashes: the store never learns a path. A span that is sent twice counts once without it. But it is what
keeps out the spans that retention has removed, and what knows a run again that has grown into another id.
"""

from __future__ import annotations

import os
from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

import msgspec

from footfall import formats
from footfall.formats import Source
from footfall.formats.claude_code.layout import session_id
from footfall.model.facts import key_of
from footfall.store.catalog import Catalog
from footfall.store.drafts import Draft

UNFINISHED = 0  # the stamp of a file that has not been read to its end


class Ledger(msgspec.Struct, array_like=True):
    """What a file gave when it was last read."""

    latest: int = -1  # the latest start of any span that it has ever given
    spans: bytes = b""  # of an agent's log: a hash of each span
    blocks: list[tuple[int, int]] = []  # of a span file: for each block in turn, its number of spans and their hash
    drafts: list[Draft] | None = None  # of the runs whose ids may change. None in a ledger from before there were any

    @classmethod
    def of(cls, data: bytes) -> Ledger:
        return msgspec.msgpack.decode(data, type=cls) if data else cls()

    def row(self, key: int, stamp: int) -> tuple[int, int, bytes]:
        """For `Catalog.note_sources`."""
        return key, stamp, msgspec.msgpack.encode(self)


class Stamped(NamedTuple):
    source: Source
    key: int  # of its path
    stamp: int
    folder_stamp: int  # used instead for a sub-agent's log that awaits its parent's, which may appear beside it

    def ledger(self, catalog: Catalog) -> Ledger:
        """Of a pipe only the drafts count: all its spans are sent each time, but no run is stored twice."""
        found = Ledger.of(catalog.source_digests(self.key))
        return Ledger(drafts=found.drafts) if self.source.piped else found


@cache
def _readers() -> int:
    """Stands for the readers' code. Any change to it may improve the spans, so files are read again."""
    return key_of(b"".join(path.read_bytes() for path in sorted(Path(formats.__file__).parent.rglob("*.py"))))


def _files_of(source: Source) -> Iterator[str]:
    """All that a reader may open for a source, which finds a session's sub-agents even if they were not asked for."""
    path = Path(source.path).absolute()
    yield from (source.path, *source.companions)
    for folder, _, names in os.walk(path.parent / session_id(path) / "subagents"):
        yield from (os.path.join(folder, name) for name in names)
    if path.parent.name == "agent":  # a Harbor trial is graded after its trajectory has been written
        yield from (
            str(path.parents[1] / name) for name in ("result.json", "verifier/reward.json", "verifier/reward.txt")
        )
    if path.parent.name == "simulations":  # tau2-bench keeps the agent's name and settings apart
        yield str(path.parents[1] / "results.json")
    if path.name.startswith("agent-"):
        yield str(path.with_name(session_id(path) + ".meta.json"))


def _neighbours(source: Source) -> Iterator[str]:
    """Patterns for what a named file's reader may find beside it. A folder gives those as sources or companions."""
    path = Path(source.path)
    if source.named:
        yield "agent-*"  # the sub-agents of an older Claude Code session
        if path.name.startswith("session-"):  # those of Gemini CLI
            yield "*/*.jsonl"
        if ".json" in path.suffixes:  # an ATIF trajectory may refer to any other
            yield from ("*.json", "*.json.*")


def _stamp(paths: Iterable[str | Path]) -> int:
    states = set()
    for path in paths:
        with suppress(OSError):
            found = os.stat(path)
            states.add((found.st_size, found.st_mtime_ns, found.st_ctime_ns))
    return key_of(repr((_readers(), sorted(states))).encode())


def stamped(sources: Sequence[Source], tenant: str | None) -> list[Stamped]:
    """To be taken before reading: whatever is written meanwhile then shows as a change the next time."""
    matching = cache(lambda folder, pattern: _stamp(Path(folder).glob(pattern)))

    def stamp_of(source: Source) -> int:
        around = [matching(os.path.dirname(source.path), pattern) for pattern in _neighbours(source)]
        return key_of(repr((_stamp(_files_of(source)), [each for each in around if each != _stamp(())])).encode())

    stamps = list(map(stamp_of, sources))
    folders: dict[str, int] = defaultdict(int)
    for source, stamp in zip(sources, stamps, strict=True):
        folders[os.path.dirname(source.path)] ^= stamp

    def key(source: Source) -> int:
        path = source.path if source.piped else os.path.realpath(source.path)
        return key_of(os.fsencode(f"{tenant or ''}\0{path}"))

    return [
        Stamped(source, key(source), stamp, ~folders[os.path.dirname(source.path)])
        for source, stamp in zip(sources, stamps, strict=True)
    ]


class LogSieve:
    """An agent's log gives each span once, but in an order that shifts as it grows. So each span is looked up."""

    only_grew = False  # a span that passes may be new, or a new version of an old one

    def __init__(self, old: Ledger) -> None:
        self._old = set(array("q", old.spans))
        self._new = array("q")

    def unsent(self, block: Sequence[bytes]) -> Sequence[int]:
        digests = list(map(key_of, block))
        self._new.extend(digests)
        return [at for at, digest in enumerate(digests) if digest not in self._old]

    def ledger(self, latest: int, *, complete: bool) -> Ledger:
        digests = self._new if complete else array("q", self._old.union(self._new))
        return Ledger(latest, spans=digests.tobytes())


class SpanFileSieve:
    """A span file may be huge, and may revise a span and then revise it back. So what counts is a common beginning."""

    def __init__(self, old: Ledger) -> None:
        self.only_grew = True
        self._old = old.blocks
        self._new: list[tuple[int, int]] = []

    def unsent(self, block: Sequence[bytes]) -> Sequence[int]:
        at, whole = len(self._new), key_of(b"".join(block))
        self._new.append((len(block), whole))
        if self.only_grew and at < len(self._old):
            count, digest = self._old[at]
            if digest == (whole if count == len(block) else key_of(b"".join(block[:count]))):
                return range(count, len(block))
            self.only_grew = False
        return range(len(block))

    def ledger(self, latest: int, *, complete: bool) -> Ledger:
        unread = self._old[len(self._new) :] if self.only_grew and not complete else []
        return Ledger(latest, blocks=self._new + unread)
