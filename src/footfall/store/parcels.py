"""From files to batches that are ready for the journal. Nothing here touches the store, so any process can do it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import chdir, suppress
from itertools import chain, groupby, islice
from time import monotonic
from typing import NamedTuple

import msgspec

from footfall.errors import InputError
from footfall.formats import Audit, Source, native, read
from footfall.formats.files import open_log, outline
from footfall.formats.naming import Unsettled
from footfall.model.span import SOURCE, UNTIMED, Span
from footfall.store import journal, limits
from footfall.store.drafts import Drafts, Outgrown
from footfall.store.ledger import UNFINISHED, Ledger, LogSieve, SpanFileSieve, Stamped, stamped
from footfall.store.tombstones import Tombstones, kept_out

BLOCK_SPANS, BLOCK_BYTES = 4_000, 4 << 20
_RECORDS_TO_JUDGE_BY = 8
_UNWRITABLE = b"null"  # in place of a span that is nested too deeply to encode, until the checks refuse it


class Terms(NamedTuple):
    tenant: str | None
    tombstones: Tombstones
    expired_before: int  # the latest cutoff at which retention removed anything
    lists_traces: bool = False


class Job(NamedTuple):
    file: Stamped
    ledger: Ledger


class Reading(msgspec.Struct):
    """The account of one source."""

    source: Source
    audit: Audit
    stamp: int = UNFINISHED
    error: InputError | None = None  # what ended it early
    seconds: float = 0
    known: int = 0  # spans that an earlier import of the file has dealt with
    erased: int = 0
    expired: int = 0
    refused: int = 0
    traces: set[str] = set()  # if the terms ask for them
    outgrown: tuple[int, Ledger, Outgrown] | None = None  # with the file's key, and its ledger once that has gone

    @property
    def noted_stamp(self) -> int:
        return self.stamp if self.error is None else UNFINISHED


class Parcel(NamedTuple):
    body: bytes  # compressed
    spans: int
    size: int
    ledgers: list[tuple[int, int, bytes]]  # for `note_sources`, once the batch is safe
    finished: list[Reading]
    progress: int  # roughly how many bytes of an unfinished source have been read


def _is_native(source: Source) -> bool:
    if source.piped:  # looking would use it up
        return False
    with suppress(InputError), open_log(source.path, Audit()) as log:  # reading it reports the fault
        return any(map(native.recognises, islice(log.head(outline), _RECORDS_TO_JUDGE_BY)))
    return False


def _body(encoded: Iterable[bytes]) -> bytes:
    return b"[%b]" % b",".join(encoded)


def _encoded(reading: Reading, unsettled: dict[str, Unsettled]) -> Iterator[tuple[Span, bytes]]:
    try:
        for span in read(reading.source, reading.audit, unsettled):
            try:
                data = native.encode_batch((span,))[1:-1]
            except InputError:
                data = _UNWRITABLE
            yield span, data
    except InputError as error:
        reading.error = error


def _drafted(reading: Reading, drafts: Drafts) -> Iterator[tuple[Span, bytes]]:
    unsettled: dict[str, Unsettled] = {}
    for trace_id, pairs in groupby(_encoded(reading, unsettled), lambda pair: pair[0].trace_id):
        if trace_id in unsettled:
            run = list(pairs)
            if writable := [pair for pair in run if pair[1] is not _UNWRITABLE]:
                drafts.add(writable, unsettled[trace_id])
            yield from run
        else:
            yield from pairs


def _blocks(pairs: Iterable[tuple[Span, bytes]]) -> Iterator[tuple[list[Span], list[bytes]]]:
    """Spans beside their JSON. The cuts depend only on what comes before them."""
    spans, encoded, size = [], [], 0
    for span, data in pairs:
        spans.append(span)
        encoded.append(data)
        if (size := size + len(data)) >= BLOCK_BYTES or len(spans) >= BLOCK_SPANS:
            yield spans, encoded
            spans, encoded, size = [], [], 0
    if spans:
        yield spans, encoded


def _fault(spans: list[Span], encoded: list[bytes], tenant: str | None, *, decoded: bool) -> str | None:
    """Why the store would not take these spans. Those that a reader has made up have yet to pass the decoder."""
    try:
        limits.check(spans, sum(map(len, encoded)), tenant)
        if not decoded or _UNWRITABLE in encoded or any(type(span) is not Span for span in spans):
            journal.admitted(_body(encoded))
    except InputError as error:
        return error.reason.removeprefix("spans[0]: ")
    return None


class _Packer:
    """Small files share a batch, because each commit waits for the disk."""

    def __init__(self, terms: Terms) -> None:
        self._terms = terms
        self._start()

    def _start(self) -> None:
        self._encoded: list[bytes] = []
        self._size = 0
        self._ledgers: list[tuple[int, int, bytes]] = []
        self._finished: list[Reading] = []

    def take(self, progress: int = 0) -> Parcel:
        body = _body(self._encoded)
        parcel = Parcel(
            journal.compressed(body), len(self._encoded), len(body), self._ledgers, self._finished, progress
        )
        self._start()
        return parcel

    def read(self, file: Stamped, old: Ledger) -> Iterator[Parcel]:
        began, reading = monotonic(), Reading(file.source, Audit())
        drafts = Drafts(old.drafts, old.spans, self._terms.tenant, self._terms.tombstones, is_pipe=file.source.piped)
        is_native, blocks = _is_native(file.source), _blocks(_drafted(reading, drafts))
        first = list(islice(blocks, 1))
        is_span_file = is_native or file.source.piped or not any(SOURCE in spans[0].attributes for spans, _ in first)
        sieve = SpanFileSieve(old) if is_span_file else LogSieve(old)
        latest, progress, awaits_parent = old.latest, 0, False
        for spans, encoded in chain(first, blocks):
            if self._terms.lists_traces:
                reading.traces.update(span.trace_id for span in spans)
            places = sieve.unsent(encoded)
            reading.known += len(spans) - len(places)
            if not sieve.only_grew:
                places = self._unexpired(spans, places, old, reading)
            places = self._unerased(spans, self._accepted(spans, encoded, places, reading, is_native), drafts, reading)
            self._encoded += [encoded[at] for at in places]
            latest = max(latest, *(span.start_time_ns for span in spans))
            awaits_parent |= not is_span_file and any(map(_is_orphan, spans))
            size = sum(map(len, encoded))
            self._size, progress = self._size + size, progress + size
            if self._size >= BLOCK_BYTES or len(self._encoded) >= BLOCK_SPANS:
                if is_span_file and places and not file.source.piped:
                    self._ledgers.append(sieve.ledger(old.latest, complete=False).row(file.key, UNFINISHED))
                yield self.take(min(progress, file.source.size))
        if not file.source.piped:
            reading.stamp = file.folder_stamp if awaits_parent else file.stamp
        if reading.audit.files:
            ledger = sieve.ledger(latest, complete=reading.error is None)
            ledger.drafts, outgrown = drafts.settle()
            if outgrown is None or reading.refused:
                self._ledgers.append(ledger.row(file.key, reading.noted_stamp))
            else:
                reading.outgrown = file.key, ledger, outgrown
                self._ledgers.append(msgspec.structs.replace(old, drafts=drafts.meanwhile()).row(file.key, UNFINISHED))
        reading.seconds = monotonic() - began
        self._finished.append(reading)

    def _unexpired(self, spans: list[Span], places: Sequence[int], old: Ledger, reading: Reading) -> list[int]:
        """Without new versions of spans that the file gave before, and that retention may have removed since."""

        def is_expired(span: Span) -> bool:
            is_old = span.start_time_ns <= old.latest and span.end_time_ns < self._terms.expired_before
            return is_old and UNTIMED not in span.attributes

        kept = [at for at in places if not is_expired(spans[at])]
        reading.expired += len(places) - len(kept)
        return kept

    def _accepted(
        self, spans: list[Span], encoded: list[bytes], places: Sequence[int], reading: Reading, decoded: bool
    ) -> Sequence[int]:
        def fault(some: Sequence[int]) -> str | None:
            return _fault([spans[at] for at in some], [encoded[at] for at in some], self._terms.tenant, decoded=decoded)

        if fault(places) is None:
            return places
        kept = []
        for at in places:
            if cause := fault([at]):
                reading.refused += 1
                reading.audit.note(reading.source.path, None, f"span {spans[at].span_id[:64]} was left out: {cause}")
            else:
                kept.append(at)
        return kept

    def _unerased(self, spans: list[Span], places: Sequence[int], drafts: Drafts, reading: Reading) -> Sequence[int]:
        some = [spans[at] for at in places]
        erased = kept_out(some, self._terms.tombstones, self._terms.tenant)
        if drafts.erased:
            erased |= {number for number, span in enumerate(some) if (span.trace_id, span.span_id) in drafts.erased}
        reading.erased += len(erased)
        return [at for number, at in enumerate(places) if number not in erased]


def _is_orphan(span: Span) -> bool:
    return span.parent_span_id is None and span.attributes.get("gen_ai.operation.name") == "invoke_agent"


def parcels(jobs: Sequence[Job], terms: Terms) -> Iterator[Parcel]:
    packer = _Packer(terms)
    for job in jobs:
        yield from packer.read(*job)
    yield packer.take()


def all_parcels(jobs: Sequence[Job], terms: Terms) -> list[Parcel]:
    return list(parcels(jobs, terms))


def parcels_if_seen(jobs: Sequence[Job], terms: Terms, folder: str) -> list[Parcel] | None:
    """On another machine. None unless it has the very same files, as on a shared disk, from this working folder."""
    with suppress(OSError), chdir(folder):
        files = [job.file for job in jobs]
        there = stamped([file.source for file in files], terms.tenant)
        if all((own.key, own.stamp) == (file.key, file.stamp) for own, file in zip(there, files, strict=True)):
            return all_parcels(jobs, terms)
    return None
