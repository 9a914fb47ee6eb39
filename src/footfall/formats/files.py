"""The one place that opens input, and cuts its bytes into JSON records."""

from __future__ import annotations

import io
import json
import re
import sys
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain, islice
from shutil import copyfileobj
from typing import Any, NamedTuple, cast

import msgspec

from footfall.errors import InputError
from footfall.formats import compressed
from footfall.formats.audit import Audit
from footfall.formats.naming import Unsettled
from footfall.model import codec

STDIN = "-"
HALF_WRITTEN = "the last line is half written"
HEAD_LINES = 1000  # how far into a file its format is looked for

_LARGE, _ENTRIES = 1 << 18, 32
_ZIP = b"PK\x03\x04"
_GAP = re.compile(r"[\s\x00\ufeff]*")  # a crash leaves NULs, and joining files leaves byte-order marks
_NAN = re.compile(rb"NaN(?=,?\r?\n)")  # no JSON string holds a line end, so this one is a number
_check_syntax = msgspec.json.Decoder(msgspec.Raw).decode
_decode_top = msgspec.json.Decoder(
    list[msgspec.Raw] | dict[str, list[msgspec.Raw] | dict[str, Any] | str | int | float | bool | None]
).decode
_scan = json.JSONDecoder().raw_decode


class Excerpt(NamedTuple):
    """Whole lines of a plain JSON Lines file."""

    format: str  # the whole file's, by its title
    begin: int
    end: int
    line: int  # the number of the first


class LogFile:
    """An open file as a series of JSON records: one on each line, or documents that take many lines."""

    def __init__(self, path: str, stream: io.BufferedReader, audit: Audit, excerpt: Excerpt | None = None) -> None:
        self.path, self.audit = path, audit
        self.line = 0  # where the record in hand begins
        self.number = 0  # its place among the records: unlike the line, the same however the file was saved
        self.unsettled: dict[str, Unsettled] = {}  # by trace id. A reader enters a run before it yields its spans
        self.binary = b"\0" in stream.peek(8)[:8] or stream.peek(8).startswith(b"SQLite")
        self.zipped = stream.peek(4).startswith(_ZIP)
        self.is_lines = False  # whether it is JSON Lines, once a record has been looked at
        if excerpt:
            stream.seek(excerpt.begin)
            self._rest = _lines(io.BytesIO(stream.read(excerpt.end - excerpt.begin)), excerpt.line)
        elif self.zipped:  # its records have no line
            from footfall.formats.inspect_ai import archive  # few files are, and zipfile is slow to import

            self._rest = ((0, record + b"\n") for record in archive.records(stream))
        else:
            self._rest = iter(()) if self.binary else self._chunks(stream)
        self._head: list[tuple[int, bytes]] = []

    def head(self, decode: Callable[[bytes], Any] = codec.decode) -> Iterator[Any]:
        """The first records that are JSON objects or arrays, as plain values. Looking at them does not use them up."""
        for index in range(HEAD_LINES):
            if index == len(self._head):
                self._head += islice(self._rest, 1)
            if index == len(self._head):
                return
            chunk = self._head[index][1]
            if not chunk[:256].lstrip().startswith((b"{", b"[")):
                continue
            try:
                yield decode(chunk)
            except ValueError:
                try:
                    yield from (decode(part) for _, part in _split(chunk))
                except ValueError:
                    continue

    @property
    def first_line(self) -> int | None:
        """The first line that `head` found not to be blank."""
        return self._head[0][0] if self._head else None

    def opening(self) -> bytes:
        """The lines that `head` has looked at, whether or not they are JSON."""
        return b"".join(chunk for _, chunk in self._head)

    def chunks(self) -> Iterator[tuple[int, bytes]]:
        """The undecoded records from the start, each with its line."""
        head, self._head = self._head, []
        return chain(head, self._rest)

    def records[T](self, decode: Callable[[bytes], T]) -> Iterator[T]:
        """Every record that `decode` accepts; the others go into the audit."""
        self.audit.files += 1
        for line, chunk in self.chunks():
            self.line = line
            try:
                record = decode(chunk)
            except (ValueError, RecursionError):
                yield from self._salvage(chunk, decode)
            else:
                self.number += 1
                yield record
        self.audit.records += self.number

    def skip(self, cause: str, line: int | None = None) -> None:
        """Report a record as not read: the one in hand, unless another's line is given."""
        self.audit.skipped += 1
        self.note(cause, line)

    def note(self, cause: str, line: int | None = None) -> None:
        self.audit.note(self.path, line or self.line, cause)

    def _salvage[T](self, chunk: bytes, decode: Callable[[bytes], T]) -> Iterator[T]:
        """Read a line that the fast decoder refused: it may hold several records, NaN or half a surrogate pair."""
        try:
            for _, part in _split(chunk):
                self.number += 1
                try:
                    yield decode(part if _is_strict_json(part) else codec.encode(codec.decode(part)))
                except (ValueError, RecursionError) as error:
                    self.skip(f"unexpected record: {error}")
        except ValueError as error:
            self.number += 1
            if not chunk.endswith(b"\n"):
                self.skip(HALF_WRITTEN)
            else:
                self.skip("not UTF-8 text" if isinstance(error, UnicodeError) else "not valid JSON")

    def _chunks(self, stream: io.BufferedReader) -> Iterator[tuple[int, bytes]]:
        if stream.peek(3).startswith(BOM_UTF8):
            stream.read(3)
        lines = _lines(stream, 1)
        opening = list(islice(lines, 2))
        if not _opens_document([line for _, line in opening]):
            self.is_lines = True
            yield from opening
            yield from lines
            return
        first, last = opening[0][0], opening[-1][0]
        whole = io.BytesIO()  # it grows in place, where joining would copy the document twice
        whole.write((b"\n" * (last - first - 1)).join(line for _, line in opening))
        copyfileobj(stream, whole)
        data = whole.getvalue()
        if _is_strict_json(data) or _is_strict_json(data := _NAN.sub(b"null", data)):
            yield first, data
            return
        try:
            yield from ((first + offset, part) for offset, part in _split(data))
        except ValueError as error:
            line = first + getattr(error, "lineno", 1) - 1
            raise InputError(f"not valid JSON: {getattr(error, 'msg', error)}", self.path, line) from None


@contextmanager
def open_log(path: str, audit: Audit, excerpt: Excerpt | None = None) -> Iterator[LogFile]:
    """Open a file, or standard input for `-`. Whatever stops it from being read is raised as InputError."""
    try:
        with ExitStack() as stack:
            raw = sys.stdin.buffer if path == STDIN else stack.enter_context(open(path, "rb", compressed.BUFFER))
            yield LogFile(path, compressed.decompressed(cast(io.BufferedReader, raw)), audit, excerpt)
    except compressed.FAULTS as error:
        raise InputError(f"cannot be read: {getattr(error, 'strerror', None) or error}", path) from None


def cut_up(path: str, format: str, size: int) -> Iterator[Excerpt]:
    """A JSON Lines file in excerpts of about this size. There are none if it is compressed. Raises OSError."""
    with open(path, "rb") as file:
        if compressed.is_compressed(file):
            return
        begin, line = len(BOM_UTF8) if file.peek(3).startswith(BOM_UTF8) else 0, 1
        while data := file.read(size):
            lines = data.count(b"\n") + file.readline().count(b"\n")
            yield Excerpt(format, begin, file.tell(), line)
            begin, line = file.tell(), line + lines


def _lines(stream: Iterable[bytes], first: int) -> Iterator[tuple[int, bytes]]:
    return ((number, line) for number, line in enumerate(stream, first) if not line.isspace())


def outline(data: bytes) -> Any:
    """Enough of a record to tell its format. Of a large one, only the first entries of each long list are decoded."""
    if len(data) > _LARGE:
        with suppress(ValueError, RecursionError):
            top = _decode_top(data)
            return (
                {key: _first_entries(value) for key, value in top.items()} if type(top) is dict else _first_entries(top)
            )
    return codec.decode(data)


def _first_entries(value: Any) -> Any:
    return [codec.decode(bytes(entry)) for entry in value[:_ENTRIES]] if type(value) is list else value


def _opens_document(lines: list[bytes]) -> bool:
    """Whether a file's first two lines begin a pretty-printed document, rather than being (broken) JSON Lines."""
    if not lines or lines[0].lstrip()[:1] not in (b"{", b"["):
        return False
    if lines[0].rstrip().endswith((b"{", b"[")):
        return True
    return len(lines) == 2 and not any(map(_holds_records, lines))


def _holds_records(line: bytes) -> bool:
    try:
        return _is_strict_json(line) or bool(list(_split(line)))
    except ValueError:
        return False


def _is_strict_json(data: bytes) -> bool:
    try:
        _check_syntax(data)
    except (ValueError, RecursionError):
        return False
    return True


def _split(data: bytes) -> Iterator[tuple[int, bytes]]:
    """Each of the JSON values that follow one another in `data`, with the number of line ends before it."""
    text = data.decode()
    start = end = lines = 0
    while (gap := _GAP.match(text, end)) and gap.end() < len(text):
        lines += text.count("\n", start, gap.end())
        start = gap.end()
        try:
            _, end = _scan(text, start)
        except RecursionError:
            raise ValueError("nested too deeply") from None
        yield lines, text[start:end].encode()
