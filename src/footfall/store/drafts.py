"""Telling, when a file has grown, which of its runs are earlier ones gone further.

Some logs have no ids, so their reader names a run after its content or numbers its steps (see `Unsettled`). Reading
such a log again can give the same work under other ids. So a file's ledger keeps a draft of each such run: hashes of
what was said and done in it. A run that has all of a draft's pieces is its heir. The heir takes over the draft's
erasures here, and its place in the store in `withdrawal`.
"""

from __future__ import annotations

from array import array
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import msgspec

from footfall.formats.naming import Unsettled
from footfall.model.codec import encode
from footfall.model.facts import key_of
from footfall.model.span import TASK, TRIAL, UNTIMED, Span
from footfall.store.tombstones import Tombstones, tombstone

MARK_LENGTH = 8
_MOST_HEIRLESS = 1_000  # drafts that are kept for a pipe
_INPUTS = ("gen_ai.input.messages", "gen_ai.tool.call.arguments")
_STATEMENTS = ("gen_ai.tool.call.result", "input.value", "session.outcome", TASK, TRIAL)

_Erasure = tuple[int, frozenset[int]]  # the latest start that is kept out of a run, and the pieces of single spans
_NO_ERASURE: _Erasure = -1, frozenset()


def packed(hashes: Iterable[int]) -> bytes:
    return array("q", hashes).tobytes()


def unpacked(data: bytes) -> Sequence[int]:
    return array("q", data)


class Draft(msgspec.Struct, array_like=True):
    """One run as a file gave it."""

    key: int  # that of its trace's tombstone
    mark: str  # enough of its trace id to look for it, and too little to be that id
    renames: bool
    spans: bytes  # the key of each span's tombstone
    pieces: bytes
    owners: bytes  # for each piece, its entry in `spans`
    # What was erased of the runs that it is the heir of.
    erased_until: int = -1
    erased_pieces: frozenset[int] = frozenset()
    is_echo: bool = False  # it is only the beginning of an erased run, as a file has in mid-rewrite

    def precedes(self, pieces: Collection[int]) -> bool:
        return self.renames and bool(self.pieces) and all(piece in pieces for piece in unpacked(self.pieces))


def _is_step(span: Span) -> bool:
    return "gen_ai.operation.name" in span.attributes


def _pieces(span: Span) -> Iterator[int]:
    """An answer may gain parts and a call its result, so each of those is a piece of its own."""
    attributes, is_step = span.attributes, _is_step(span)
    # An agent step's output is its latest answer, which the next one replaces.
    keys = _STATEMENTS if is_step else (*_STATEMENTS, "output.value")
    said: list[Any] = [value for value in map(attributes.get, keys) if value is not None]
    match attributes.get("gen_ai.output.messages"):
        case [{"parts": list(parts)}]:
            said += parts
        case other if other:
            said.append(other)
    start_ms = span.start_time_ns // 10**6 if is_step and UNTIMED not in attributes else None
    asked = key_of(encode((span.name, start_ms, *map(attributes.get, _INPUTS))))
    if is_step:
        yield asked
    yield from (key_of(encode((asked, each))) for each in said)


def pieces_of(spans: Iterable[Span]) -> dict[int, Span]:
    """What a run says, whatever its ids, each with its span. What it says twice is two pieces."""
    found, seen = {}, Counter[int]()
    for span in sorted(spans, key=lambda span: span.start_time_ns):
        for piece in _pieces(span):
            found[piece ^ seen[piece]] = span
            seen[piece] += 1
    return found


def _course(pieces: dict[int, Span], stem: str) -> dict[int, Span]:
    """More pieces, which tie each step without a time to all those before it in its thread.

    Without them a rerun that takes a detour would be the heir of the run that did not.
    """
    found, latest, previous = {}, dict[Any, int](), None
    for piece, span in pieces.items():
        if span is not previous and _is_step(span) and UNTIMED in span.attributes:
            thread, agent = map(span.attributes.get, ("gen_ai.conversation.id", "gen_ai.agent.name"))
            latest[thread] = key_of(encode((latest.get(thread, stem), agent, piece)))
            found[latest[thread]] = span
        previous = span
    return found


class Heirs:
    """The runs of a file that are new or changed, by their trace ids."""

    def __init__(self, runs: dict[str, Draft], given: Collection[int]) -> None:
        """`given` is the keys of all the file's runs."""
        self._runs, self._given = runs, given

    @cached_property
    def _having(self) -> dict[int | None, set[str]]:
        """The runs with each piece, and under None all."""
        found: dict[int | None, set[str]] = defaultdict(set)
        for trace_id, run in self._runs.items():
            for piece in (None, *unpacked(run.pieces)):
                found[piece].add(trace_id)
        return found

    def of(self, key: int, pieces: Iterable[int]) -> str | None:
        """The heir to these pieces of a run: that run itself if the file still has it, and else a renamed one."""
        rarest, *others = sorted((self._having.get(piece, set()) for piece in (None, *pieces)), key=len)
        for trace_id in sorted(rarest.intersection(*others)):
            run = self._runs[trace_id]
            if run.key == key or (run.renames and key not in self._given):
                return trace_id
        return None


class Outgrown(NamedTuple):
    """Spans that a file once gave, and that may now be in the store under other ids too."""

    spans: set[int]  # the key of each one's tombstone; or if the ledger has no drafts, the digest of its JSON
    marks: set[str] | None  # of their traces. None if the ledger has no drafts: any run of `sources` may hold them
    sources: set[str]
    heirs: Heirs
    unerased: dict[int, str]  # by their keys, the runs that had no tombstone when the file was read, and their heirs


class Drafts:
    """Those of one file while it is read."""

    def __init__(
        self, old: Sequence[Draft] | None, sent: bytes, tenant: str | None, tombstones: Tombstones, *, is_pipe: bool
    ) -> None:
        """`sent` is the digests of the last reading's spans. `old` is None if footfall kept no drafts then.

        Unrelated logs come through a pipe in turn, and `sent` is empty for it.
        """
        self._is_pipe = is_pipe
        self._old = {draft.key: draft for draft in old or ()}
        self._sent, self._is_undrafted = set(unpacked(sent)), old is None and bool(sent)
        self._is_first = old is None
        self._lost = set(self._sent if self._is_undrafted else ())  # as `Outgrown.spans`
        self._tenant, self._tombstones = tenant or "", tombstones
        self._new: dict[int, Draft] = {}
        self._changed: dict[str, Draft] = {}
        self._sources: set[str] = set()
        self.erased: set[tuple[str, str]] = set()  # the ids of spans that were erased under other ids

    def add(self, run: Sequence[tuple[Span, bytes]], unsettled: Unsettled) -> None:
        """Take in a run's spans, each beside its JSON."""
        spans = {span.span_id: span for span, _ in run}
        trace_id, digests, pieces = run[0][0].trace_id, [key_of(data) for _, data in run], pieces_of(spans.values())
        if unsettled.renames:
            pieces |= _course(pieces, unsettled.stem)
        keys = {span_id: tombstone("span", self._tenant, trace_id, span_id) for span_id in spans}
        draft = Draft(
            tombstone("trace", self._tenant, trace_id),
            trace_id[:MARK_LENGTH],
            unsettled.renames,
            packed(keys.values()),
            packed(pieces),
            packed(keys[span.span_id] for span in pieces.values()),
        )
        self._new[draft.key] = draft
        self._sources.add(run[0][0].service)
        same = self._old.get(draft.key) if self._is_pipe else None
        is_known = (same.spans, same.pieces) == (draft.spans, draft.pieces) if same else self._sent.issuperset(digests)
        if (self._old or self._is_undrafted) and not is_known:
            self._changed[trace_id] = draft
        if self._is_undrafted:
            self._lost.difference_update(digests)
        if not self._tombstones:
            return
        if self._is_first:
            has_grown = self._is_undrafted and self._sent.isdisjoint(digests)
            draft.erased_until = self._erased_until([unsettled.formerly, *(unsettled.shorter if has_grown else ())])
        else:
            until, draft.erased_pieces = self._inherited(draft, pieces)
            draft.erased_until = (
                until if draft.key in self._old else max(until, self._erased_until([unsettled.formerly]))
            )
        echoed = self._echoed(pieces)
        draft.is_echo = echoed is not None
        for until, gone in ((draft.erased_until, draft.erased_pieces), echoed or _NO_ERASURE):
            erased = [span for span in spans.values() if span.start_time_ns <= until]
            erased += [pieces[piece] for piece in gone & pieces.keys()]
            self.erased.update((trace_id, span.span_id) for span in erased)

    def _erased_until(self, traces: Iterable[str | None]) -> int:
        """Without a draft nothing tells which of a trace's spans went, so all stay out."""
        keys = (tombstone(kind, self._tenant, trace) for trace in traces if trace for kind in ("trace", "spans"))
        return max((self._tombstones.get(key, -1) for key in keys), default=-1)

    def _inherited(self, draft: Draft, pieces: Collection[int]) -> _Erasure:
        if same := self._old.get(draft.key):
            return same.erased_until, same.erased_pieces
        if not any(self._old[key].precedes(pieces) for key in self._erasures):
            return _NO_ERASURE
        # An erased run may be the mere beginning of another, which has grown.
        earlier = (old for old in self._old.values() if old.precedes(pieces))
        nearest = max(earlier, key=lambda old: (len(old.pieces), old.key in self._erasures))
        return self._erasures.get(nearest.key, _NO_ERASURE)

    def _echoed(self, pieces: Collection[int]) -> _Erasure | None:
        """The erasure of a run that says all of this and more. It is not inherited, since this may be a rerun."""
        for key, said in self._erased_said.items() if pieces else ():
            if said.issuperset(pieces):
                has_past = any(old.precedes(pieces) and not old.is_echo for old in self._old.values())
                return None if has_past else self._erasures[key]
        return None

    @cached_property
    def _erased_said(self) -> dict[int, set[int]]:
        return {key: set(unpacked(self._old[key].pieces)) for key in self._erasures if self._old[key].renames}

    @cached_property
    def _erasures(self) -> dict[int, _Erasure]:
        found = {}
        for key, draft in self._old.items():
            owned = zip(unpacked(draft.pieces), unpacked(draft.owners), strict=True)
            pieces = draft.erased_pieces.union(piece for piece, owner in owned if owner in self._tombstones)
            if (until := max(draft.erased_until, self._tombstones.get(key, -1))) >= 0 or pieces:
                found[key] = until, pieces
        return found

    def meanwhile(self) -> list[Draft] | None:
        """For the ledger until what is outgrown has left the store, so that a crash forgets none of them."""
        return None if self._is_undrafted else list((self._new | self._old).values())

    def settle(self) -> tuple[list[Draft], Outgrown | None]:
        """The drafts to keep. One without an heir stays, since the file may have been read in mid-rewrite."""
        heirs, kept, outgrown = Heirs(self._changed, set(self._new)), dict(self._new), []
        unerased = {}
        for key, old in self._old.items():
            new = self._new.get(key)
            has_lost = old.renames if new is None else not set(unpacked(new.spans)).issuperset(unpacked(old.spans))
            if has_lost and (heir := heirs.of(key, unpacked(old.pieces))):
                outgrown.append(old)
                if new is None and key not in self._tombstones:
                    unerased[key] = heir
            elif len(kept) < len(self._new) + _MOST_HEIRLESS if self._is_pipe else has_lost:
                kept.setdefault(key, old)
        lost = self._lost.union(*(unpacked(old.spans) for old in outgrown))
        if not self._changed or not (lost := lost.difference(*(unpacked(new.spans) for new in self._new.values()))):
            return list(kept.values()), None
        marks = None if self._is_undrafted else {old.mark for old in outgrown}
        return list(kept.values()), Outgrown(lost, marks, self._sources, heirs, unerased)
