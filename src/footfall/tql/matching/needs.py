"""What later atoms need of a capture's value, as a further sieve on the steps that could give it."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from footfall.model import bits
from footfall.model.bits import Mask
from footfall.tql.fields import type_of
from footfall.tql.matching import engine
from footfall.tql.matching.conditions import binds, conditions_of
from footfall.tql.matching.values import KEY_DOMAINS, Values, domain_of
from footfall.tql.syntax import Atom, Capture, Compare, Field

_ANY_REACH = 2**31
_WINDOW = 32  # the longest reach at which looking at every step of the window pays


class Need(NamedTuple):
    """Every way to complete the pattern takes one of `steps`, and that step passes `comparison`."""

    comparison: Compare
    capture: Capture
    steps: Mask


def needs_of(atom: Atom, steps: Mask) -> tuple[Need, ...]:
    return tuple(
        Need(condition, condition.value, steps)
        for condition in conditions_of(atom)
        if isinstance(condition, Compare)
        and isinstance(condition.value, Capture)
        and condition.operator in ("=", ">", ">=", "<", "<=")
    )


def meeting(values: Values, own: tuple[Need, ...], later: tuple[Need, ...], within: int | None) -> Mask:
    """Those of an atom's steps that may meet the most telling of the later needs. `own` is not empty."""
    steps = own[0].steps
    pairs = [
        (binding.comparison.field, need)
        for need in later
        for binding in own
        if binds(binding.comparison)
        and binding.capture.name == need.capture.name
        and (domain := domain_of(need.comparison.field)) == domain_of(binding.comparison.field) is not None
        and (domain == "number" or binds(need.comparison))
    ]
    if not pairs:
        return steps
    # Numbers and digests tell more steps apart than names do. Of equals, the nearest comes first.
    field, need = max(pairs, key=lambda pair: domain_of(pair[0]) == "number" or pair[0].name in KEY_DOMAINS)
    reach = min(within or _ANY_REACH, _ANY_REACH + 1) - 1
    return (_exceeded if domain_of(field) == "number" else _equalled)(values, steps, field, need, reach)


def _exceeded(values: Values, steps: Mask, field: Field, need: Need, reach: int) -> Mask:
    if (count := bits.count(steps)) < engine.TUNING.pairing_steps:
        return steps
    numbers, later = values.numbers(field.name), values.numbers(need.comparison.field.name)
    scale = float(1 if need.capture.scale is None else need.capture.scale)
    sign = -1.0 if need.comparison.operator[0] == "<" else 1.0
    if engine.is_worth_compiling(count):
        from footfall.tql.matching import pairing

        sides = (steps := steps.copy()).view(np.int64), numbers, need.steps.view(np.int64), later
        pairing.keep_exceeded(*_frozen(sides), values.segment.first_steps.view(np.int64), scale, sign)
    if reach > _WINDOW:
        return steps
    rows = bits.to_rows(steps)
    wanted, reached = numbers[rows].astype(np.float64) * scale, np.zeros(len(rows), np.bool_)
    for distance in range(1, reach + 1):
        reached |= (np.less_equal if sign < 0 else np.greater_equal)(later.take(rows + distance, mode="clip"), wanted)
    return bits.from_rows(rows[reached], len(numbers))


def _equalled(values: Values, steps: Mask, field: Field, need: Need, reach: int) -> Mask:
    if not engine.is_worth_compiling(bits.count(steps)):
        return steps
    from footfall.tql.matching import pairing

    kept, firsts = steps.copy(), values.segment.first_steps.view(np.int64)
    sides = kept.view(np.int64), _keys(values, field), need.steps.view(np.int64), _keys(values, need.comparison.field)
    pairing.keep_equal(*_frozen(sides), firsts, reach, np.zeros(pairing.SLOTS + 1, np.int64))
    if type_of(field) == "list":  # lists of several items can share one without being equal
        several = values.several(field.name)
        kept |= steps & (several | bits.spread_back(several & need.steps, values.segment.continuing_steps))
    return kept


def _keys(values: Values, field: Field) -> NDArray[Any]:
    if field.name in KEY_DOMAINS:
        return values.steps.keys("digest" if field.name == "fingerprint" else field.name).short
    return values.coded(field.name).codes


def _frozen(arrays: tuple[NDArray[Any], ...]) -> list[NDArray[Any]]:
    """All but the first as read-only. Numba compiles anew for each mix of arrays that can and cannot be written."""
    views = [array.view() for array in arrays]
    for view in views[1:]:
        view.flags.writeable = False
    return views
