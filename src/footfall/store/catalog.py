"""The catalog: the journal of acknowledged batches, and the list of packs. Any change is one commit here."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from secrets import randbits
from time import time_ns
from typing import Any, NamedTuple

import msgspec

from footfall.errors import BusyError, StoreError
from footfall.model.tools import ToolRules
from footfall.store.address import Address
from footfall.store.database import Sql

FORMAT = 1
_EXPIRY, _IDENTITY = 0, 1  # the keys of the rows of `sources` that are no files
_PROPOSED = b"proposed"

_SCHEMA = f"""
CREATE TABLE IF NOT EXISTS store (format INTEGER PRIMARY KEY, version INTEGER, epoch INTEGER, rules BLOB);
INSERT INTO store VALUES ({FORMAT}, 0, 0, CAST('{{}}' AS BLOB)) ON CONFLICT DO NOTHING;
CREATE TABLE IF NOT EXISTS journal (
    id INTEGER PRIMARY KEY AUTOINCREMENT, received INTEGER, spans INTEGER, size INTEGER, tenant TEXT, body BLOB);
CREATE TABLE IF NOT EXISTS packs (name TEXT PRIMARY KEY, entry BLOB);
CREATE TABLE IF NOT EXISTS tombstones (key INTEGER PRIMARY KEY, until INTEGER);
CREATE TABLE IF NOT EXISTS erasures (
    id INTEGER PRIMARY KEY AUTOINCREMENT, subject BLOB, spans INTEGER, runs INTEGER, scrubbed INTEGER DEFAULT 0);
CREATE TABLE IF NOT EXISTS sources (key INTEGER PRIMARY KEY, stamp INTEGER, digests BLOB)
"""
# What another catalog needs to stand for this one: the table, its columns, and which rows in what order.
_DUMPED = (
    ("journal", "received, spans, size, tenant, body", "ORDER BY id"),
    ("tombstones", "key, until", "ORDER BY key"),
    ("erasures", "subject", "WHERE subject NOTNULL ORDER BY id"),
    ("sources", "key, stamp, digests", f"WHERE key != {_IDENTITY} ORDER BY key"),
)


class Entry(msgspec.Struct, frozen=True):
    """One pack. Of two spans with one identity, that in the pack with the greater `position` is the newer."""

    name: str
    position: int
    derivation: tuple[int, int]  # the version of the derivation, and a hash of the user's rules
    runs: int
    spans: int  # revisions included
    underived: int
    size: int  # of the payloads before compression
    files: dict[str, tuple[int, int]]  # for each suffix, the length and the CRC-32
    oldest: int  # the least of its runs' `retained_from`
    moved: tuple[int, ...] = ()  # the runs that now live in a later pack, joined with their other pieces
    moved_spans: int = 0

    @property
    def live_spans(self) -> int:
        return self.spans - self.moved_spans

    @property
    def file_bytes(self) -> int:
        return sum(length for length, _ in self.files.values())


class Head(NamedTuple):
    """A batch in the journal, without its body."""

    id: int
    received: int
    spans: int
    size: int


class Batch(NamedTuple):
    received: int
    tenant: str | None  # for the spans that name none
    body: bytes  # a JSON batch as it was sent, under zstd


class State(NamedTuple):
    version: int  # grows with every change of the packs, the rules or the tombstones
    rules: ToolRules
    entries: Sequence[Entry]  # by position
    tombstones: dict[int, int]
    journal: Sequence[Head]
    erasures: Sequence[tuple[int, bytes]]  # those that are yet to be carried out

    @property
    def last_batch(self) -> int:
        """Its id, or 0 if the journal is empty."""
        return self.journal[-1].id if self.journal else 0


class Change(msgspec.Struct):
    put: Sequence[Entry] = ()
    drop: Sequence[Entry] = ()
    indexed: Sequence[Head] = ()
    tombstones: dict[int, int] = {}
    erased: tuple[int, int, int] | None = None  # the spans and the runs that an erasure took, and its id


class Dump(msgspec.Struct):
    """A catalog at one instant."""

    rules: bytes
    entries: list[Entry]
    rows: dict[str, list[tuple[Any, ...]]]

    @property
    def spans(self) -> int:
        """With their earlier revisions, and those in the journal."""
        waiting: int = sum(spans for _, spans, *_ in self.rows["journal"])
        return waiting + sum(entry.live_spans for entry in self.entries)

    @property
    def is_empty(self) -> bool:
        return not (self.entries or any(self.rows.values()))


def _entries(sql: Sql) -> list[Entry]:
    entries = [_decode_entry(entry) for (entry,) in sql.execute("SELECT entry FROM packs")]
    return sorted(entries, key=lambda entry: (entry.position, entry.name))


def _put(sql: Sql, entries: Iterable[Entry]) -> None:
    rows = [(entry.name, msgspec.json.encode(entry)) for entry in entries]
    sql.executemany("INSERT INTO packs VALUES (?, ?) ON CONFLICT (name) DO UPDATE SET entry = excluded.entry", rows)


def _dump(sql: Sql) -> Dump:
    rows = {name: sql.execute(f"SELECT {columns} FROM {name} {which}").fetchall() for name, columns, which in _DUMPED}
    return Dump(sql.execute("SELECT rules FROM store").fetchone()[0], _entries(sql), rows)


def _new_version(sql: Sql, epoch: int) -> None:
    if not sql.execute("UPDATE store SET version = version + 1 WHERE epoch = ?", (epoch,)).rowcount:
        raise Overtaken


class Catalog:
    def __init__(self, address: Address) -> None:
        self.database = address.database("catalog", _SCHEMA, durable=True)
        self._known: State | None = None
        with self.database.reading() as sql:
            (found,) = sql.execute("SELECT max(format) FROM store").fetchone()
        if found > FORMAT:
            self.database.close()
            raise StoreError(f"{address} has format {found}, and this footfall reads up to {FORMAT}: upgrade footfall")

    def state(self) -> State:
        with self.database.reading() as sql:
            version, rules = sql.execute("SELECT version, rules FROM store").fetchone()
            known = self._known
            if known is None or known.version != version:
                entries, tombstones = _entries(sql), dict(sql.execute("SELECT key, until FROM tombstones"))
                known = State(version, msgspec.json.decode(rules, type=ToolRules), entries, tombstones, (), ())
                self._known = known
            journal = list(map(Head._make, sql.execute("SELECT id, received, spans, size FROM journal ORDER BY id")))
            erasures = sql.execute("SELECT id, subject FROM erasures WHERE subject NOTNULL ORDER BY id").fetchall()
        return known._replace(journal=journal, erasures=erasures)

    def pack_names(self) -> set[str]:
        with self.database.reading() as sql:
            return {name for (name,) in sql.execute("SELECT name FROM packs")}

    def tombstones(self) -> dict[int, int]:
        """As in `state`, but without its cost in a store that has none."""
        with self.database.reading() as sql:
            has_any = sql.execute("SELECT 1 FROM tombstones LIMIT 1").fetchone()
        return self.state().tombstones if has_any else {}

    def backlog(self) -> tuple[int, int]:
        """The spans in the journal, and their size as JSON."""
        with self.database.reading() as sql:
            spans, size = sql.execute("SELECT sum(spans), sum(size) FROM journal").fetchone()
        return int(spans or 0), int(size or 0)

    def append(self, body: bytes, spans: int, size: int, tenant: str | None) -> int:
        with self.database.writing() as sql:
            received = time_ns()
            row = received, spans, size, tenant, body
            sql.execute("INSERT INTO journal (received, spans, size, tenant, body) VALUES (?, ?, ?, ?, ?)", row)
        return received

    def batch(self, head: Head) -> Batch:
        with self.database.reading() as sql:
            statement = "SELECT received, tenant, body FROM journal WHERE id = ? AND received = ?"
            found = sql.execute(statement, (head.id, head.received)).fetchone()  # any catalog has the same ids
        if found is None:
            raise Overtaken
        return Batch(*found)

    def set_rules(self, rules: ToolRules) -> None:
        with self.database.writing() as sql:
            sql.execute("UPDATE store SET rules = ?, version = version + 1", (msgspec.json.encode(rules),))

    def epoch(self) -> int:
        with self.database.reading() as sql:
            return int(sql.execute("SELECT epoch FROM store").fetchone()[0])

    def new_epoch(self, above: int = 0) -> int:
        """Refuse all further commits of whoever was the indexer before."""
        with self.database.writing() as sql:
            sql.execute("UPDATE store SET epoch = 1 + CASE WHEN epoch > ? THEN epoch ELSE ? END", (above, above))
            return int(sql.execute("SELECT epoch FROM store").fetchone()[0])

    def commit(self, epoch: int, change: Change) -> None:
        with self.database.writing() as sql:
            _new_version(sql, epoch)
            sql.executemany("DELETE FROM packs WHERE name = ?", [(entry.name,) for entry in change.drop])
            _put(sql, change.put)
            sql.executemany("DELETE FROM journal WHERE id = ?", [(head.id,) for head in change.indexed])
            sql.executemany(
                "INSERT INTO tombstones VALUES (?, ?) ON CONFLICT (key)"
                " DO UPDATE SET until = excluded.until WHERE excluded.until > tombstones.until",
                change.tombstones.items(),
            )
            if change.erased:
                sql.execute("UPDATE erasures SET subject = NULL, spans = ?, runs = ? WHERE id = ?", change.erased)

    def settle(self) -> None:
        """Wait until any commit whose answer was lost has either happened or failed."""
        with self.database.writing():
            pass

    def dump(self) -> Dump:
        with self.database.reading() as sql:
            return _dump(sql)

    def load(self, dump: Dump, epoch: int) -> Dump:
        """Fill an empty catalog. It is read back, and committed only if it is the same."""
        with self.database.writing() as sql:
            _new_version(sql, epoch)
            sql.execute("UPDATE store SET rules = ?", (dump.rules,))
            _put(sql, dump.entries)
            for name, columns, _ in _DUMPED:
                marks = ", ".join("?" for _ in columns.split())
                sql.executemany(f"INSERT INTO {name} ({columns}) VALUES ({marks})", dump.rows[name])
            if (loaded := _dump(sql)) != dump:
                raise StoreError(f"{self.database} is not empty any more, so nothing was copied to it")
        return loaded

    def identity(self, claim: Callable[[int], bool] | None) -> int | None:
        """See `pairing`. A catalog that has none, and has never been used, takes one if `claim` accepts it.

        It is committed as a proposal first, so that the same one is claimed again after a crash.
        """
        query = f"SELECT stamp FROM sources WHERE key = {_IDENTITY} AND digests = ?"
        with self.database.reading() as sql:
            found = sql.execute(query, (b"",)).fetchone()
        if claim and not found:
            with self.database.writing() as sql:
                row = _IDENTITY, randbits(63), _PROPOSED
                sql.execute("INSERT INTO sources VALUES (?, ?, ?) ON CONFLICT DO NOTHING", row)
            with self.database.writing() as sql:
                proposed = sql.execute(query, (_PROPOSED,)).fetchone()
                if proposed and _dump(sql).is_empty and claim(proposed[0]):
                    sql.execute("UPDATE sources SET digests = ? WHERE key = ?", (b"", _IDENTITY))
                found = sql.execute(query, (b"",)).fetchone()
        return int(found[0]) if found else None

    def request_erasure(self, subject: bytes) -> int:
        with self.database.writing() as sql:
            sql.execute("INSERT INTO erasures (subject) VALUES (?)", (subject,))
            return int(sql.execute("SELECT max(id) FROM erasures").fetchone()[0])

    def erased(self, erasure: int) -> tuple[int, int] | None:
        """The spans and runs that an erasure took, once it has been carried out."""
        with self.database.reading() as sql:
            found = sql.execute("SELECT spans, runs FROM erasures WHERE id = ? AND subject ISNULL", (erasure,))
            return found.fetchone()  # type: ignore[no-any-return]

    def unscrubbed(self) -> list[tuple[int]]:
        """The erasures that have been carried out, but whose bytes may linger in the catalog's own files."""
        with self.database.reading() as sql:
            return sql.execute("SELECT id FROM erasures WHERE subject ISNULL AND scrubbed = 0").fetchall()

    def shrink(self) -> bool:
        """Give back the room of deleted rows, and clear what erasures left. False if it must be tried again."""
        erasures = self.unscrubbed()
        done = self.database.shrink(scrub=bool(erasures))
        if done and erasures:
            with self.database.writing() as sql:
                sql.executemany("UPDATE erasures SET scrubbed = 1 WHERE id = ?", erasures)
        return done

    def close(self) -> None:
        self.database.close()

    def source_stamps(self) -> dict[int, int]:
        """For each file that was imported, by a hash of its path, its stamp (see `ledger`)."""
        with self.database.reading() as sql:
            return dict(sql.execute(f"SELECT key, stamp FROM sources WHERE key NOT IN ({_EXPIRY}, {_IDENTITY})"))

    def source_digests(self, key: int) -> bytes:
        with self.database.reading() as sql:
            return b"".join(digests for (digests,) in sql.execute("SELECT digests FROM sources WHERE key = ?", (key,)))

    def note_sources(self, sources: Iterable[tuple[int, int, bytes]]) -> None:
        """Each is a key, a stamp and an encoded `Ledger`."""
        with self.database.writing() as sql:
            sql.executemany(
                "INSERT INTO sources VALUES (?, ?, ?) ON CONFLICT (key)"
                " DO UPDATE SET stamp = excluded.stamp, digests = excluded.digests",
                sources,
            )

    def expired_before(self) -> int:
        """The latest cutoff at which retention removed anything, or 0."""
        with self.database.reading() as sql:
            return int(sql.execute("SELECT max(stamp) FROM sources WHERE key = ?", (_EXPIRY,)).fetchone()[0] or 0)

    def note_expiry(self, cutoff_ns: int) -> None:
        self.note_sources([(_EXPIRY, max(cutoff_ns, self.expired_before()), b"")])


class Overtaken(BusyError):
    """Another process has done this work, or has taken the indexer's role."""

    def __str__(self) -> str:
        return "another process has taken over the indexing"


_decode_entry = msgspec.json.Decoder(Entry).decode
