"""Where two texts, or two sets of parameters, differ."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from difflib import unified_diff
from itertools import islice
from typing import Any

import msgspec

from footfall.model import setup
from footfall.model.codec import canonical

_STRETCH, CONTEXT = 80, 24  # characters
_LINES_SHOWN, _LINES_COMPARED, _LINE = 60, 2000, 400


class TextDiff(msgspec.Struct):
    """The first stretch that differs, which begins `offset` characters in, just after `context`."""

    before: str
    after: str
    context: str
    offset: int


class ChangedParameter(msgspec.Struct):
    """The values are JSON. None where the parameter was not set."""

    key: str
    before: str | None
    after: str | None


def shared_length(before: Sequence[str], after: Sequence[str]) -> int:
    """Of the beginning that they have in common. Comparing whole slices is far quicker than a loop over items."""
    lengths = range(1, min(len(before), len(after)) + 1)
    return bisect_left(lengths, True, key=lambda length: before[:length] != after[:length])


def _trimmed(before: Sequence[str], after: Sequence[str]) -> tuple[int, int]:
    """How many items two sequences share at their beginning, and then at their end."""
    head = shared_length(before, after)
    return head, shared_length(before[head:][::-1], after[head:][::-1])


def first_difference(before: str, after: str) -> TextDiff:
    head, tail = _trimmed(before, after)
    old, new = (text[head : min(len(text) - tail, head + _STRETCH)] for text in (before, after))
    return TextDiff(old, new, before[max(head - CONTEXT, 0) : head], head)


def _lines(text: str) -> list[str]:
    """A long line is broken at its sentences, and a long sentence anywhere, so that no edit is lost in it."""
    sentences = (line.replace(". ", ".\n").split("\n") if len(line) > _LINE else [line] for line in text.split("\n"))
    parts = [part for some in sentences for part in some] if text else []
    return [part[at : at + _LINE] for part in parts for at in range(0, len(part) or 1, _LINE)]


def changed_lines(before: str, after: str) -> tuple[list[str], bool]:
    """Lines after "-", "+" or " ", with "@@" between the passages; and whether some were left out."""
    old, new = _lines(before), _lines(after)
    head, tail = (max(shared - 1, 0) for shared in _trimmed(old, new))
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    diff = unified_diff(old[:_LINES_COMPARED], new[:_LINES_COMPARED], n=1, lineterm="")
    lines = ["@@" if line.startswith("@@") else line for line in islice(diff, 3, 4 + _LINES_SHOWN)]
    return lines[:_LINES_SHOWN], len(lines) > _LINES_SHOWN or max(len(old), len(new)) > _LINES_COMPARED


def changed_parameters(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[ChangedParameter]:
    old, new = ({key: canonical(value).decode() for key, value in side.items()} for side in (before, after))
    return [
        ChangedParameter(key, *(setup.cut(side[key]) if key in side else None for side in (old, new)))
        for key in sorted({*old, *new})
        if old.get(key) != new.get(key)
    ]
