"""Calls that repeat. A loop is one call, with one input, that keeps getting the same answer."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import takewhile

import numpy as np

from footfall.model import codec
from footfall.model.bits import Rows
from footfall.model.table import NO_KEY
from footfall.model.tools.traits import POLLING
from footfall.testing.listing import shown
from footfall.testing.scanning.batch import Batch, groups, last_of
from footfall.testing.scanning.reports import Level, quoted, suggestion

_LOOP, _STREAK = 3, 6
_MOST_OF_RUN = 0.4
# What a service stamps on every answer is no sign of progress.
_STAMP = re.compile(
    r"""(["'])(?:attempts?|retry|retries|try|id|uuid|timestamp|\w{1,40}(?:_id|_at|_ms))\1\s?:\s?"""
    r"""(?:[\d.]+|"[^"]{0,80}"|'[^']{0,80}')"""
)


def check(batch: Batch) -> None:
    steps, calls = batch.steps, batch.calls
    is_free = batch.named(batch.schema.repeatable_tools)[calls] | (steps.integers("traits")[calls] & POLLING > 0)
    if len(calls) < 2:
        return
    keys, digests, voices = batch.keys[calls], steps.integers("digest")[calls], steps.coded("conversation").codes[calls]
    tool_changes = np.r_[True, (keys[1:] != keys[:-1]) | (voices[1:] != voices[:-1])] | is_free
    call_changes = tool_changes | np.r_[True, digests[1:] != digests[:-1]]
    stretch = np.cumsum(call_changes)
    repeats = groups(calls, stretch, 2)
    scattered = _scattered(batch, calls[~is_free], stretch[~is_free])
    judge = _Judge(batch, repeats + scattered)
    for rows in repeats:
        judge.repeat(rows)
    for rows in scattered:
        judge.scatter(rows)
    longest: dict[int, list[int]] = {}
    for rows in groups(calls[call_changes], np.cumsum(tool_changes)[call_changes], _STREAK):
        run = int(batch.run[rows[0]])
        longest[run] = max(longest.get(run, rows), rows, key=len)
    for rows in longest.values():
        title = f"{quoted(batch.name_at(rows[0]))} called with {len(rows):,} inputs in a row"
        batch.note(rows, "WARN", "loop_detection", title, "Each input differs from the last, so this may be a search.")


def _scattered(batch: Batch, calls: Rows, stretch: Rows) -> list[list[int]]:
    """Equal calls that make up much of their run, with other calls between them."""
    least = np.maximum(np.ceil(_MOST_OF_RUN * np.diff(batch.segment.offsets)) + 1, _LOOP)[batch.run[calls]]
    often = batch.times_called(calls) >= least
    calls, stretch, least = calls[often], stretch[often], least[often]
    keys, digests = batch.keys[calls], batch.steps.integers("digest")[calls]
    order = np.lexsort((digests, keys))
    changes = (np.diff(keys[order], prepend=-1) != 0) | (digests[order] != np.roll(digests[order], 1))
    found = groups(order, np.cumsum(changes), _LOOP)
    return [
        calls[at].tolist()
        for at in found
        if len(at) >= least[at[0]] and np.bincount(stretch[at] - stretch[at[0]]).max() < _LOOP
    ]


class _Judge:
    """Reads the few inputs and outputs that the columns leave open, and words the findings."""

    def __init__(self, batch: Batch, found: Sequence[list[int]]) -> None:
        self.batch, steps, schema = batch, batch.steps, batch.schema
        rows = np.unique(np.array([row for each in found for row in each], np.int64))
        self.times = dict(zip(rows.tolist(), batch.times_called(rows).tolist(), strict=True))
        worked, failed = batch.calls[~batch.failed[batch.calls]], rows[batch.failed[rows]]
        self.failed = set(failed.tolist())
        self.recovered = set(failed[last_of(worked, batch.keys[worked], batch.keys[failed]) > failed].tolist())
        self.same_attempt = set(failed[steps.flags("parallel")[failed]].tolist())
        self.unrecorded = set(
            rows[(steps.integers("digest")[rows] == NO_KEY) & ~batch.is_trace[batch.run[rows]]].tolist()
        )

        # Where the schema says that a tool has effects, each repeat has them, whatever it answers.
        has_effects = batch.named((*schema.destructive_tools, *schema.financial_tools, *schema.notification_tools))
        checksums = dict(zip(rows.tolist(), steps.integers("result_checksum")[rows].tolist(), strict=True))
        varied = (
            row
            for each in found
            if (each[-1] in self.failed) == (each[-2] in self.failed)
            and not has_effects[each[0]]
            and len({checksums[row] for row in each}) > 1
            for row in each
        )
        self.answers = {row: _STAMP.sub("", text or "") for row, text in batch.cells("output", varied).items()}
        worded = (each[0] for each in found if batch.include_info or len(self._stuck(each)) > 1)
        self.inputs = batch.cells("input", worded)

    def _answer(self, row: int) -> tuple[bool, str | None]:
        return row in self.failed, self.answers.get(row)

    def _stuck(self, rows: list[int]) -> list[int]:
        """The last of some equal calls, as far back as their answers agree. One turn's failures are one attempt."""
        last = self._answer(rows[-1])
        first, *rest = [*takewhile(lambda row: self._answer(row) == last, reversed(rows))][::-1]
        return [first, *(row for row in rest if row not in self.same_attempt)]

    def _loop(self, rows: list[int], how: str, detail: str) -> None:
        level: Level = "WARN" if rows[0] in self.unrecorded or rows[-1] in self.recovered else "FAIL"
        title = f"Loop detected: {quoted(self.batch.name_at(rows[0]))} called {len(rows):,} times {how}"
        self.batch.note(rows, level, "loop_detection", title, detail, self._fix(rows))

    def _fix(self, rows: list[int]) -> str:
        """It allows the run's other calls of the tool, so that it passes once the repeats are gone."""
        return suggestion("no_loop({}, max_calls={})", self.batch.name_at(rows[0]), self.times[rows[0]] - len(rows) + 1)

    def repeat(self, rows: list[int]) -> None:
        batch, stuck = self.batch, self._stuck(rows)
        if rows[0] in self.unrecorded:
            if len(stuck) >= _LOOP:
                self._loop(stuck, "consecutively", "The inputs were not recorded, so they may have differed.")
            return
        if len(stuck) >= _LOOP:
            self._loop(stuck, "consecutively", "The input never changed, and the answers showed no progress.")
        if rows[0] in self.inputs:
            title = f"{quoted(batch.name_at(rows[0]))} called twice in a row with identical inputs"
            detail = f"Input: {shown(codec.parsed(self.inputs[rows[0]]))}"
            if len(stuck) > 1:
                batch.note(stuck[:2], "WARN", "duplicate_consecutive", title, detail, self._fix(stuck))
            else:
                batch.note(rows[-2:], "INFO", "duplicate_consecutive", title, f"{detail}\nIt may be a retry or a poll.")

    def scatter(self, rows: list[int]) -> None:
        if rows[0] not in self.unrecorded and self._stuck(rows) == rows:
            self._loop(rows, "with one input", "These calls are much of the run, and their answers showed no progress.")
