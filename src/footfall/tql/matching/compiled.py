"""The kernel under Numba. Importing this module takes about a second, and some more the first time ever."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import cgutils
from numba.extending import intrinsic, overload, register_jitable

from footfall.tql.matching import kernel

# The kernel allocates nothing, and counting references to its arrays would cost more than its own work.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
_Stopped = ctypes.CFUNCTYPE(ctypes.c_int)
_ZERO_IS_DEFINED = cgutils.false_bit


def jit(function: Callable[..., None]) -> Callable[..., None]:
    """Numba keeps the result beside the source or else in the user's cache, and refuses if both are read-only."""
    compiling = partial(numba.njit, function, nogil=True, **OPTIONS)
    try:
        made: Callable[..., None] = compiling(cache=True)
    except RuntimeError:
        made = compiling()
    return made


def _word_operation(plain: Callable[[int, int], int], emit: Callable[[Any, Any, Any], Any]) -> None:
    """Give one of the kernel's two word operations the processor's instruction for it."""

    def typed(context: Any, word: Any, place: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            word, place = arguments
            return emit(builder, word, builder.lshr(word.type(-1), place))

        return numba.int64(numba.int64, numba.int64), generate

    instruction = intrinsic(typed)
    overload(plain, inline="always", jit_options=OPTIONS)(
        lambda word, place: lambda word, place: instruction(word, place)
    )


_word_operation(kernel.zeros_from, lambda b, word, rest: b.ctlz(b.and_(word, rest), _ZERO_IS_DEFINED))
_word_operation(kernel.ones_before, lambda b, word, rest: b.ctpop(b.and_(word, b.not_(rest))))

for _name in ("has", "find", "slots", "has_key", "holds", "new_era", "gap_end", "horizon", "has_room", "walk"):
    register_jitable(forceinline=True, **OPTIONS)(getattr(kernel, _name))
for _name in ("look_up", "recall", "is_excluded"):
    register_jitable(**OPTIONS)(getattr(kernel, _name))

_scan = jit(kernel.scan)


def scan(machine: kernel.Machine, stopped: Callable[[], int], *arguments: Any) -> None:
    _scan(machine, _Stopped(stopped), *arguments)
