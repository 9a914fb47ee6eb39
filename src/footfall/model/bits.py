"""Sets of steps as bit masks, 64 steps to a word.

Step i is bit 63 - i % 64 of word i // 64. Earlier steps are the more significant bits, so that the carry of an
addition travels back through a run, which is the direction that `spread_back` needs. A mask always has one spare
word at its end.
"""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

Mask = NDArray[np.uint64]
Rows = NDArray[np.int64]
Flags = NDArray[np.bool_]

_FULL = np.uint64(2**64 - 1)


def empty(size: int) -> Mask:
    return np.zeros(size // 64 + 1, np.uint64)


def pack(flags: Flags) -> Mask:
    packed = np.zeros(len(flags) // 64 + 1, ">u8")
    packed.view(np.uint8)[: (len(flags) + 7) // 8] = np.packbits(flags)
    return packed.astype(np.uint64)


def from_rows(rows: NDArray[Any], size: int) -> Mask:
    if len(rows) < size // 64:  # so few are not worth a byte for every step
        mask = empty(size)
        np.bitwise_or.at(mask, rows >> 6, np.uint64(1) << (~rows & 63).astype(np.uint64))
        return mask
    flags = np.zeros(size, np.bool_)
    flags[rows] = True
    return pack(flags)


def to_rows(mask: Mask) -> Rows:
    octets = mask.astype(">u8").view(np.uint8)
    if count(mask) > 7 * len(mask):
        return np.flatnonzero(np.unpackbits(octets).view(np.bool_))
    # NumPy is three times as slow on flags of which under a tenth are set, so leave the empty bytes out.
    used = np.flatnonzero(octets != 0)
    places = np.flatnonzero(np.unpackbits(octets.take(used)).view(np.bool_))
    rows = used.take(places >> 3)
    rows <<= 3
    rows |= places & 7
    return rows


def at(mask: Mask, rows: Rows) -> Flags:
    return np.asarray((mask.view(np.int64)[rows >> 6] << (rows & 63)) < 0)


def count(mask: Mask) -> int:
    return int(np.bitwise_count(mask).sum())


def count_between(mask: Mask, offsets: Rows) -> Rows:
    """How many steps of the mask each of some consecutive stretches holds."""
    in_word = np.bitwise_count(mask)
    words = offsets >> 6
    from_there = np.bitwise_count(mask.take(words) << (offsets & 63).astype(np.uint64))
    return np.asarray(np.diff(np.cumsum(in_word, dtype=np.int64).take(words) - from_there))


def back(mask: Mask, distance: int = 1) -> Mask:
    """The steps that lie `distance` (1 to 63) before a step of `mask`."""
    moved = mask << np.uint64(distance)
    moved[:-1] |= mask[1:] >> np.uint64(64 - distance)
    return moved


def _as_integer(flags: Flags) -> int:
    return int.from_bytes(np.packbits(flags).tobytes())


def spread_back(marks: Mask, through: Mask) -> Mask:
    """`marks`, and each step from which an unbroken stretch of `through` leads up to a mark.

    Adding a bit at the end of a stretch of ones clears the stretch, so one long addition finds them all (the
    MatchStar of Cameron et al., "Bitwise data parallelism in regular expression matching", 2014).
    """
    seeds = back(marks)
    seeds &= through
    total = seeds + through
    # The carries between words obey the same rule, and are few enough to be one Python integer.
    passes_on = _as_integer(total == _FULL)
    carries = ((_as_integer(total < through) << 1) + passes_on) ^ passes_on
    carried = np.frombuffer(carries.to_bytes((len(total) + 7) // 8 + 1), np.uint8)
    total += np.unpackbits(carried[1:], count=len(total))
    total ^= through
    total &= through
    total |= seeds
    total |= marks
    return total


def reach_back(marks: Mask, through: Mask, most: int) -> Mask:
    """As `spread_back`, over at most `most` (up to 126) steps."""
    stretches = [(1, through)]  # for each power of two, the steps that begin a stretch that long
    while most > 0:
        while stretches[-1][0] > most:
            stretches.pop()
        length, stretch = stretches[-1]
        marks = marks | (stretch & back(marks, length))
        most -= length
        if length < 32 and most >= 2 * length:
            stretches.append((2 * length, stretch & back(stretch, length)))
    return marks
