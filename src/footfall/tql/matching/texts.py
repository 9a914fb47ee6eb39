"""Comparing many texts with one literal."""

from __future__ import annotations

import operator
from collections.abc import Callable
from concurrent.futures import wait
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from footfall.deadline import Deadline
from footfall.model.bits import Flags
from footfall.model.offsets import even_parts
from footfall.tql.syntax import Boolean, Duration, Number, Regex, Text

ORDERINGS: dict[str, Callable[[Any, Any], Any]] = {
    "=": operator.eq,
    ">": operator.gt,
    ">=": operator.ge,
    "<": operator.lt,
    "<=": operator.le,
}

# A regex costs up to about 2 ns for each byte and instruction, and Polars cannot be interrupted during a call.
_WORK_PER_CALL = 100_000_000
_WORK_TO_ISOLATE = 500_000_000
_FEW_TEXTS = 8  # up to here, looking at them in Python costs less than a call into Polars


def _flags(result: pl.Series) -> Flags:
    return (result.fill_null(False) if result.null_count() else result).to_numpy()


def as_numbers(texts: pl.Series) -> NDArray[np.float64]:
    """NaN where a text is not a number."""
    numbers = texts.cast(pl.Float64, strict=False).to_numpy()
    return np.where(np.isfinite(numbers), numbers, np.nan)


def number_of(literal: Number | Duration) -> int | float:
    return literal.ns if isinstance(literal, Duration) else literal.value


def compare(
    texts: pl.Series, op: str, literal: Text | Number | Duration | Boolean | Regex, deadline: Deadline
) -> Flags:
    if isinstance(literal, Regex):
        return _search(texts, literal, deadline)
    if isinstance(literal, Text | Boolean):
        return _flags(texts == (literal.value if isinstance(literal, Text) else str(literal.value).lower()))
    number = number_of(literal)
    if op == "=" and type(number) is int and abs(number) >= 2**53:  # long ids, which a float would round
        return _flags(texts == str(number))
    return np.asarray(ORDERINGS[op](as_numbers(texts), float(number)))


def equal_but_for_case(texts: pl.Series, name: str) -> Flags:
    found = texts.str.contains_any([name], ascii_case_insensitive=True)
    return _flags(found & (texts.str.len_bytes() == len(name.encode())))


def _contains(texts: pl.Series, pattern: str) -> Flags:
    return _flags(texts.str.contains(pattern))


def _search(texts: pl.Series, regex: Regex, deadline: Deadline) -> Flags:
    deadline.check()
    instructions = max(regex.instructions, 1)
    if len(texts) <= _FEW_TEXTS:
        few = texts.to_list()
        possible = [text is not None and regex.literal in text for text in few]
        if not any(possible) or regex.source in (regex.literal, "^"):  # `^` is how a query asks for any value
            return np.array(possible, np.bool_)
        if 4 * sum(len(text or "") for text in few) * instructions <= _WORK_PER_CALL:
            return _contains(texts, regex.pattern)
    if texts.estimated_size() * instructions <= _WORK_PER_CALL:
        return _contains(texts, regex.pattern)
    sizes, found = texts.str.len_bytes().fill_null(0).to_numpy(), np.zeros(len(texts), np.bool_)
    for part in even_parts(sizes, _WORK_PER_CALL / instructions):
        deadline.check()
        if int(sizes[part.start]) * instructions > _WORK_TO_ISOLATE:
            found[part] = _search_apart(texts[part], regex.pattern, deadline)
        else:
            found[part] = _contains(texts[part], regex.pattern)
    return found


def _search_apart(texts: pl.Series, pattern: str, deadline: Deadline) -> Flags:
    """One huge text under a huge regex: only a process of its own can be stopped at the deadline."""
    from loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(1)
    try:
        future = pool.submit(_contains, texts, pattern)
        while not wait([future], timeout=0.02).done:
            deadline.check()
        return np.asarray(future.result())
    finally:
        pool.shutdown(kill_workers=True)
