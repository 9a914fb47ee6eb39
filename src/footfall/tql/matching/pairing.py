"""Two compiled passes that drop a step if no later step of its run has the value that a capture would need.

They only narrow the sieve's masks, so they may keep too many steps and never too few. Small jobs go without them.
Both read masks from the last step to the first, and give each step a position that is far from those of other runs.
"""

from __future__ import annotations

from math import inf
from typing import Any

import numba
from numba.extending import register_jitable

from footfall.tql.matching.compiled import OPTIONS, jit
from footfall.tql.matching.kernel import ones_before

SLOTS = 4096


@register_jitable(forceinline=True, **OPTIONS)  # type: ignore[untyped-decorator]
def _last(steps: int, word: int, firsts: int, runs_before: int) -> tuple[int, int, int]:
    """The bit, the row and the position of the last of a word's steps."""
    bit = steps & -steps
    place = 63 - ones_before((bit - 1) << 1, 63)
    row = 64 * word + place
    return bit, row, row + ((runs_before + ones_before(firsts, place) + ((firsts & bit) != 0)) << 32)


@jit
def keep_equal(steps: Any, keys: Any, later: Any, later_keys: Any, firsts: Any, reach: int, seen: Any) -> None:
    """Keep the steps whose key some step of `later` has, at most `reach` steps on. `seen` is SLOTS + 1 zeros."""
    runs = 2**30
    for word in range(len(steps) - 1, -1, -1):
        runs -= ones_before(firsts[word], 63) + (firsts[word] & 1)
        left, kept, others = steps[word] | later[word], 0, later[word]
        while left:
            bit, row, position = _last(left, word, firsts[word], runs)
            left ^= bit
            # Keys that share a slot overwrite it with a nearer position, which can only keep more steps.
            distance = seen[_slot(keys[row])] - position
            kept |= bit if (distance > 0) & (distance <= reach) else 0
            seen[_slot(later_keys[row]) if others & bit else SLOTS] = position
        steps[word] &= kept


@register_jitable(forceinline=True, **OPTIONS)  # type: ignore[untyped-decorator]
def _slot(key: int) -> int:
    return ((numba.int64(key) * 0x2545F4914F6CDD1D) >> 40) & (SLOTS - 1)  # type: ignore[no-any-return]


@jit
def keep_exceeded(
    steps: Any, numbers: Any, later: Any, later_numbers: Any, firsts: Any, scale: float, sign: float
) -> None:
    """Keep the steps whose number times `scale` is reached by some step of `later`; from above if `sign` is -1."""
    runs, run, best = 2**30, 0, -inf
    for word in range(len(steps) - 1, -1, -1):
        runs -= ones_before(firsts[word], 63) + (firsts[word] & 1)
        left, kept, others = steps[word] | later[word], 0, later[word]
        while left:
            bit, row, position = _last(left, word, firsts[word], runs)
            left ^= bit
            best, run = best if position >> 32 == run else -inf, position >> 32
            kept |= bit if best >= sign * (numbers[row] * scale) else 0
            number = sign * later_numbers[row]
            best = number if (number > best) & ((others & bit) != 0) else best
        steps[word] &= kept
