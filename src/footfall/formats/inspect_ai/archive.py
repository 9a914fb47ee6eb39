"""The `.eval` file: a zip archive with a header and a member for each sample."""

from __future__ import annotations

import io
import re
import zipfile
import zlib
from collections.abc import Callable, Iterator
from copy import copy
from typing import Any

import msgspec

from footfall.formats.compressed import from_zstd
from footfall.model import codec

_ZSTD = 93  # the zip method, which the standard library knows from Python 3.14
_HEADERS = ("header.json", "_journal/start.json")  # the first is written only when the evaluation ends
_SAMPLE = re.compile(r"(samples/.*_epoch_\d+)(?:\.json|/sample\.json|/(events|messages|attachments)/(\d+)\.json)", re.S)


def records(stream: io.BufferedReader) -> Iterator[bytes]:
    """The header and then each sample, as JSON. Nothing, for any other zip archive. Raises OSError."""
    try:
        with zipfile.ZipFile(stream if stream.seekable() else io.BytesIO(stream.read())) as archive:
            members = {info.filename: info for info in archive.infolist()}  # a sample that ran again is appended

            def member(name: str) -> bytes:
                return _read(archive, members[name])

            if header := next((name for name in _HEADERS if name in members), None):
                yield member(header)
                samples: dict[str, list[re.Match[str]]] = {}
                for found in filter(None, map(_SAMPLE.fullmatch, members)):
                    samples.setdefault(found[1], []).append(found)
                for parts in samples.values():
                    yield member(parts[0][0]) if len(parts) == 1 else _joined(parts, member)
    except (zipfile.BadZipFile, RuntimeError, ValueError) as error:
        raise OSError(f"a damaged or unfinished zip archive ({error})") from None


def _read(archive: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    if info.compress_type != _ZSTD:
        return archive.read(info)
    packed = copy(info)
    packed.compress_type, packed.file_size = zipfile.ZIP_STORED, info.compress_size
    del packed.CRC  # it is of the unpacked bytes
    data = from_zstd(archive.read(packed))
    if zlib.crc32(data) != info.CRC:
        raise zipfile.BadZipFile(f"bad checksum for {info.filename!r}")
    return data


def _joined(parts: list[re.Match[str]], member: Callable[[str], bytes]) -> bytes:
    """A large sample may be kept as a shell and numbered chunks."""
    shell: Any = {}
    lists: dict[str, list[Any]] = {"events": [], "messages": [], "attachments": []}
    for found in sorted(parts, key=lambda found: int(found[3] or 0)):
        if found[2]:
            lists[found[2]] += msgspec.convert(codec.decode(member(found[0])), list)
        else:
            shell = msgspec.convert(codec.decode(member(found[0])), dict)
    attachments = {str(index): text for index, text in enumerate(lists["attachments"])}
    pool = {"messages": lists["messages"]}
    return codec.encode(shell | {"events": lists["events"], "events_data": pool, "attachments": attachments})
