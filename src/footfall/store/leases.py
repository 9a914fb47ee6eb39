"""Leases: who indexes, which versions are being read, and who keeps copies. They lapse soon after their holder dies.

No answer's correctness rests on a lease. They only keep two indexers from doing the same work, keep files from being
deleted under a reader, and tell an erasure whom to wait for. So their commits do not wait for the disk.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from math import inf
from threading import Lock, Thread
from time import sleep
from uuid import uuid4

from footfall.errors import StoreError
from footfall.store.address import Address

_SCHEMA = "CREATE TABLE IF NOT EXISTS leases (name TEXT PRIMARY KEY, holder TEXT, version INTEGER, expires REAL)"
_ROLE = "indexer"
_ROLE_SECONDS, _READER_SECONDS, _RENEWAL_SECONDS = 3.0, 15.0, 0.5
_COPIES, _COPIES_SECONDS = "copies of ", 15.0  # Ray runs its workers at a low priority, so they may be held up


class Leases:
    def __init__(self, address: Address) -> None:
        self.database = address.database("leases", _SCHEMA, durable=False)
        self._held: dict[str, float] = {}  # for each holder in this process, how long a renewal lasts
        self._lock = Lock()
        self._renewing = False

    def role(self) -> AbstractContextManager[bool]:
        """Yields whether the indexer's role was free."""
        return self._lease(_ROLE, None, _ROLE_SECONDS)

    @contextmanager
    def reading(self, version: int) -> Iterator[None]:
        """Keep the files of this version and of all later ones."""
        with ExitStack() as stack:
            with suppress(StoreError):  # a full disk must not stop queries, and nothing gets replaced on one
                stack.enter_context(self._lease(uuid4().hex, version, _READER_SECONDS))
            yield

    def oldest_read(self) -> float:
        with self.database.reading() as sql:
            now = self.database.now(sql)
            (version,) = sql.execute("SELECT min(version) FROM leases WHERE expires > ?", (now,)).fetchone()
        return inf if version is None else int(version)

    def note_copies(self, holder: str, drop_old: Callable[[], object]) -> None:
        """Say that a process keeps copies, but none of a pack that had left the catalog when this call began."""
        with self.database.reading() as sql:
            row = _COPIES + holder, holder, self.database.now(sql) + _COPIES_SECONDS
        drop_old()
        with self.database.writing() as sql:
            sql.execute(
                "INSERT INTO leases VALUES (?, ?, NULL, ?) ON CONFLICT (name) DO UPDATE SET expires = excluded.expires",
                row,
            )

    def await_copies(self) -> None:
        """Until no living process has a copy of a pack that has left the catalog by now."""
        renewed = inf
        while True:
            with self.database.reading() as sql:
                now = self.database.now(sql)
                renewed = min(renewed, now + _COPIES_SECONDS)
                behind = "SELECT 1 FROM leases WHERE name = ? || holder AND expires BETWEEN ? AND ?"
                if not sql.execute(behind, (_COPIES, now, renewed)).fetchone():
                    return
            sleep(0.1)

    def release(self, holder: str) -> None:
        with self.database.writing() as sql:
            sql.execute("DELETE FROM leases WHERE holder = ?", (holder,))

    def close(self) -> None:
        self.database.close()

    @contextmanager
    def _lease(self, name: str, version: int | None, seconds: float) -> Iterator[bool]:
        with self.database.writing() as sql:
            holder, now = uuid4().hex, self.database.now(sql)
            # One that expires far ahead was taken before the clock was set back.
            sql.execute("DELETE FROM leases WHERE expires NOT BETWEEN ? AND ?", (now, now + 10 * _READER_SECONDS))
            row = name, holder, version, now + seconds
            taken = sql.execute("INSERT INTO leases VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING", row).rowcount
        if not taken:
            yield False
            return
        with self._lock:
            self._held[holder] = seconds
            if not self._renewing:
                self._renewing = True
                Thread(target=self._renew, name="footfall-leases", daemon=True).start()
        try:
            yield True
        finally:
            with self._lock:
                del self._held[holder]
            with suppress(StoreError):
                self.release(holder)

    def _renew(self) -> None:
        while True:
            sleep(_RENEWAL_SECONDS)
            with self._lock:
                held = list(self._held.items())
                self._renewing = bool(held)
            if not held:
                return
            with suppress(StoreError), self.database.writing() as sql:
                now = self.database.now(sql)
                renewed = [(now + seconds, holder) for holder, seconds in held]
                sql.executemany("UPDATE leases SET expires = ? WHERE holder = ?", renewed)
