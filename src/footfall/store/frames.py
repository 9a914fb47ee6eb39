"""The zstd frames of a block of payloads."""

from __future__ import annotations

from collections.abc import Callable

from zstandard import (
    DICT_TYPE_RAWCONTENT,
    ZstdCompressionDict,
    ZstdCompressionParameters,
    ZstdCompressor,
    ZstdDecompressor,
)

_ON_OUTPUTS = b"\0"  # before a frame that refers to its block's outputs. No frame begins so by itself


def _dictionary(data: bytes | None) -> ZstdCompressionDict | None:
    return None if data is None else ZstdCompressionDict(data, dict_type=DICT_TYPE_RAWCONTENT)


def _frame(data: bytes, usual_bytes: int, known: bytes | None = None) -> bytes:
    far = {"enable_ldm": True, "window_log": 26} if len(data) > 2 * usual_bytes else {}
    level = 3 if far or known else 2  # 2 takes a quarter less time for 5% more bytes, but misses distant repeats
    parameters = ZstdCompressionParameters.from_level(
        level, source_size=len(data), dict_size=len(known or b""), write_content_size=True, write_checksum=True, **far
    )
    return ZstdCompressor(compression_params=parameters, dict_data=_dictionary(known)).compress(data)


def compressed(inputs: bytes, outputs: bytes, rests: bytes, usual_bytes: int) -> tuple[bytes, bytes, bytes]:
    """Inputs that dwarf the outputs are conversations, which repeat those outputs, and so refer to them."""
    repeats = len(inputs) > max(usual_bytes // 2, 2 * len(outputs))
    first = _ON_OUTPUTS + _frame(inputs, usual_bytes, outputs) if repeats else _frame(inputs, usual_bytes)
    return first, _frame(outputs, usual_bytes), _frame(rests, usual_bytes)


def decompressed(frame: bytes, outputs: Callable[[], bytes]) -> bytes:
    known = outputs() if frame.startswith(_ON_OUTPUTS) else None
    return ZstdDecompressor(_dictionary(known)).decompress(frame.removeprefix(_ON_OUTPUTS))
