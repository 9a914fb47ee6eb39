"""Pairing the steps of two runs: a longest common subsequence of their signatures.

Agents repeat a few signatures, so there are many longest subsequences. Of those, the one is taken whose pairs are most
alike, and then the one that pairs earliest.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.deadline import Deadline

WINDOW = 5000  # steps of each run; the table of moves takes a byte for each pair of them
_SKIP_A, _SKIP_B, _PAIR = range(3)
_MOST_ALIKE = 4


class Item(NamedTuple):
    family: Hashable  # steps of one family can be paired, where that costs no pair of equal signatures
    signature: Hashable
    input: Hashable
    output: Hashable


class Alignment(NamedTuple):
    pairs: list[tuple[int | None, int | None]]  # every step of both runs, in order; None where it has no partner
    approximate: bool  # a longer subsequence may exist


def _numbered(a: Sequence[Item], b: Sequence[Item]) -> list[NDArray[np.int32]]:
    """For each run, a row of numbers for each field."""
    numbers: dict[Hashable, int] = {}
    flat = ([numbers.setdefault(value, len(numbers)) for item in run for value in item] for run in (a, b))
    return [np.array(each, np.int32).reshape(-1, len(Item._fields)).T.copy() for each in flat]


def _moves(a: NDArray[np.int32], b: NDArray[np.int32], is_cut: bool, deadline: Deadline) -> NDArray[np.int8]:
    """The best move from each pair of places, found from the ends backwards, a row at a time."""
    rows, columns = a.shape[1], b.shape[1]
    # Near a window's far edges the path is bent by where it was cut, so only its first half is kept.
    moves = np.empty((-(-rows // 2), -(-columns // 2)) if is_cut else (rows, columns), np.int8)
    # One equal signature outweighs all likeness. But a cut window always has most pairs along its diagonal, and only
    # likeness can show that the runs have moved against each other.
    full = 1 if is_cut else _MOST_ALIKE * min(rows, columns) + 1
    score = np.int16 if (full + _MOST_ALIKE) * min(rows, columns) < 2**15 else np.int32
    families, signatures, inputs, outputs = b[:, ::-1].copy()

    @lru_cache(maxsize=64)
    def gains(family: int, signature: int) -> NDArray[Any]:
        """Steps that cannot be paired lose by it."""
        return np.where(families == family, (signatures == signature) * full + 1, -_MOST_ALIKE).astype(score)

    def likeness(values: NDArray[np.int32], worth: int) -> Callable[[int], NDArray[Any] | int]:
        held = set(values.tolist())
        return lru_cache(maxsize=64)(lambda value: (values == value) * score(worth) if value in held else 0)

    of_input, of_output = likeness(inputs, 2), likeness(outputs, 1)
    below, kept = np.zeros(columns + 1, score), slice(None, -moves.shape[1] - 1, -1)
    for row, (family, signature, request, response) in reversed(list(enumerate(a.T.tolist()))):
        deadline.check()
        paired = below[:-1] + gains(family, signature) + of_input(request) + of_output(response)
        best = np.maximum.accumulate(np.maximum(paired, below[1:]))
        if row < len(moves):
            moves[row] = np.maximum((paired == best) * np.int8(_PAIR), best != below[1:])[kept]
        below[1:] = best
    return moves


def align(a: Sequence[Item], b: Sequence[Item], deadline: Deadline) -> Alignment:
    """Exact if what follows the runs' common beginning fits one window. Longer runs take linear time, by windows."""
    left, right = _numbered(a, b)
    pairs: list[tuple[int | None, int | None]] = []
    i = j = 0
    approximate = False
    while i < len(a) and j < len(b):
        if a[i] == b[j]:
            pairs.append((i, j))
            i, j = i + 1, j + 1
            continue
        rows, columns = len(a) - i, len(b) - j
        if is_cut := rows * columns > WINDOW**2:
            rows, columns, approximate = min(rows, WINDOW), min(columns, WINDOW), True
        top, begin, moves = i, j, _moves(left[:, i : i + rows], right[:, j : j + columns], is_cut, deadline)
        while i - top < moves.shape[0] and j - begin < moves.shape[1]:
            move = moves[i - top, j - begin]
            pairs.append((None if move == _SKIP_B else i, None if move == _SKIP_A else j))
            i, j = i + int(move != _SKIP_B), j + int(move != _SKIP_A)
    pairs += [(place, None) for place in range(i, len(a))]
    pairs += [(None, place) for place in range(j, len(b))]
    return Alignment(pairs, approximate)
