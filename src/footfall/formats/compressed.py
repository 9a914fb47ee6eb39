"""Input under gzip or zstd."""

from __future__ import annotations

import gzip
import io
import zlib
from typing import Any, cast

import zstandard

BUFFER = 1 << 18
FAULTS = (OSError, EOFError, zlib.error, zstandard.ZstdError)  # what reading may raise
_GZIP, _ZSTD = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def is_compressed(stream: io.BufferedReader) -> bool:
    return stream.peek(4).startswith((_GZIP, _ZSTD))


def decompressed(stream: io.BufferedReader) -> io.BufferedReader:
    """The stream itself, if it is not compressed."""
    if not is_compressed(stream):
        return stream
    raw = gzip.GzipFile(fileobj=stream) if stream.peek(4).startswith(_GZIP) else _Zstd(stream)
    return io.BufferedReader(cast(io.RawIOBase, raw), BUFFER)


def from_zstd(data: bytes) -> bytes:
    return _Zstd(io.BytesIO(data)).readall()


class _Zstd(io.RawIOBase):
    """Decompresses zstd frames. The library's own stream reader takes a file cut short for a whole one."""

    def __init__(self, stream: io.BufferedIOBase) -> None:
        self._stream = stream
        self._frame = zstandard.ZstdDecompressor().decompressobj()
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (count := self._ready.readinto(buffer)):
            data = self._frame.unused_data or self._stream.read(1 << 14)
            if self._frame.eof:
                if not data:
                    break
                self._frame = zstandard.ZstdDecompressor().decompressobj()
            elif not data:
                raise EOFError("the compressed file is cut short")
            self._ready = io.BytesIO(self._frame.decompress(data))
        return count
