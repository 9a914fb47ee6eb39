"""Whether a match of one rule ends at the pending call of a growing run.

Three stages, each rarer than the one before: the last atoms' conditions on that one step, the backward sieve, and
the kernel, which reads the run's growing arrays as they are.
"""

from __future__ import annotations

import sys
from array import array
from bisect import bisect_left
from functools import reduce
from operator import attrgetter, or_
from typing import NamedTuple

import numpy as np

from footfall.errors import FootfallError
from footfall.model import bits
from footfall.tql.matching import kernel as k
from footfall.tql.matching.backwards import Backwards, Plan, Questions, TooHard
from footfall.tql.matching.growing import Growing, one_run
from footfall.tql.matching.masks import Masks
from footfall.tql.matching.matcher import PATH_CAP, match
from footfall.tql.matching.pending import PENDING, ending_at_call
from footfall.tql.matching.program import MaskName, Program
from footfall.tql.matching.values import Values, text_of
from footfall.tql.measures import walk
from footfall.tql.syntax import Duration, Query, Steps

_REVERSED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))
_START = attrgetter("start")
_FUEL = 20_000
_FRAMES = 1024


class Unsettled(FootfallError):
    """The path cap or the deadline kept the matcher from an answer."""


class Sighting(NamedTuple):
    steps: list[int]  # those that atoms took, at most 100, and the pending call
    captures: dict[str, str]


class Lookout:
    """Raises UsageError for a query that needs the future."""

    def __init__(self, query: Query, questions: Questions) -> None:
        self.query = ending_at_call(query)
        self.program = program = Program(self.query)
        self._plan = Plan(self.query, questions)
        self._code, self._tests, self._scales, self._exclusions = (
            part.tolist() for part in (program.code, program.tests, program.scales, program.exclusions)
        )
        self._fields = [questions.of(operand.field) for operand in program.operands]
        self._operand_masks = [[program.masks[name] for name in names] for names in program.operand_rows]
        # The kernel looks a predicate up only on the steps of the atoms and gaps that hold it.
        nodes = [node for node in walk(self.query) if id(node) in self._plan.tests]
        self._exact = {
            name: (questions.test(name), {id(node) for node in nodes if name in walk(node)})
            for name in program.masks
            if not isinstance(name, MaskName)
        }

    def keep_up(self, run: Growing, *, calls_too: bool = False) -> None:
        """Test the steps that no call has yet made this rule look at, so that the one that does has little to do."""
        everything, plan = (1 << len(run.steps)) - 1, self._plan
        run.call = everything
        for node, test in plan.tests.items():
            if (calls_too or node not in plan.last) and (steps := test(run, everything)):
                for _, _, field in plan.uses.get(node, ()):
                    run.column(field, steps)

    def look(self, run: Growing) -> Sighting | None:
        """Raises Unsettled or DeadlineError."""
        plan, call = self._plan, run.call
        if not (ends := [end for end in plan.last if plan.tests[end](run, call)]):
            return None
        steps = self._reach(run)
        if any(test(run, steps).bit_count() < count for test, count in plan.counts):
            return None
        sieve = Backwards(plan, run, ends)
        try:
            if not (first := sieve.starts(self.query.pattern, steps, call << 1)):
                return None
            earlier = [sieve.starts(clause.pattern, call - 1, 2 * call - 1) for clause in self.query.exclusions]
            return self._walk(run, sieve, [first, *earlier])
        except TooHard:
            return self._match_whole(run)

    def _reach(self, run: Growing) -> int:
        """The steps that `within` leaves to a match."""
        within, row, first = self.query.within, run.call.bit_length() - 1, 0
        if isinstance(within, Steps):
            first = max(row + 1 - within.count, 0)
        elif isinstance(within, Duration) and run.times[row] >= 0:
            first = bisect_left(run.steps, run.times[row] - within.ns, hi=row, key=_START)
        return 2 * run.call - (1 << first)

    def _walk(self, run: Growing, sieve: Backwards, starts: list[int]) -> Sighting | None:
        """The kernel is spared the words before the first start. One step before it stays, for `^` to fail on."""
        program, anywhere = self.program, reduce(or_, starts)
        skipped = max((anywhere & -anywhere).bit_length() - 2, 0) // 64
        words = run.call.bit_length() // 64 + 1 - skipped
        masks = []
        for name in program.masks:
            if isinstance(name, MaskName):
                part, role, node = name
                masks.append(starts[part] if role == "starts" else getattr(sieve, role).get(node, 0))
            else:
                test, nodes = self._exact[name]
                among = 0
                for node in nodes:
                    among |= sieve.viable.get(node, 0) | sieve.guards.get(node, 0)
                masks.append(test(run, among))
        octets = b"".join([(mask >> 64 * skipped).to_bytes(8 * words, "little") for mask in masks])
        packed = array("Q", octets.translate(_REVERSED))
        if sys.byteorder == "little":
            packed.byteswap()

        covered = [reduce(or_, map(masks.__getitem__, numbers)) for numbers in self._operand_masks]
        blocks = [run.column(field, steps).blocks for field, steps in zip(self._fields, covered, strict=True)]
        lasting = len(run.keys)
        try:
            for number, operand in enumerate(program.operands):
                if operand.containing is not None:
                    blocks[number] = self._contained(run, number, operand.containing, covered)
            ranks: list[int] = []
            for some in blocks:
                ranks += (some[skipped:] + [0] * words)[:words]
            return self._scan(run, packed, ranks, words, 64 * skipped)
        finally:
            del run.keys[lasting:], run.numbers[lasting:]

    def _contained(self, run: Growing, number: int, capture: str, covered: list[int]) -> list[int]:
        """As in `Operands`: a step's values are those of the capture that its text contains."""
        binders = [self.program.operands[binder] for binder in self.program.binders[capture]]
        needles = {text for binder in binders for _, text in run.texts(self._fields[binder], covered[binder])}
        found: dict[int, list[tuple[str, float]]] = {covered[number].bit_length(): []}  # so that no block is missing
        for row, text in run.texts(self._fields[number], covered[number]):
            run.deadline.check()
            found.setdefault(row, []).extend((needle, 0) for needle in needles if needle in text)
        blocks: list[int] = []
        for row, values in found.items():
            run.lay_out(blocks, row, values)
        return blocks

    def _scan(self, run: Growing, masks: array[int], ranks: list[int], words: int, first: int) -> Sighting | None:
        names, size = self.program.captures, run.call.bit_length() - first
        machine = k.Machine(
            *(self._code, self._tests, self._scales, self._exclusions, masks, words),
            operands=[0, 1] * len(self._fields),
            covered=[-1] * len(ranks),
            ranks=ranks,
            keys=run.keys,
            numbers=run.numbers,
            times=run.times[first:] if self.program.is_timed else (),
            index=(),
            registers=[0, 0, 0],
            stack=memoryview(np.empty(k.FRAME * _FRAMES, np.int64)),
            trail=memoryview(np.empty(2 * size + 1, np.int64)),
            bindings=[0] * (k.BINDING * len(names)),
            memo=(),
            paths=(),
            captures=len(names),
            careful=False,
            path_cap=PATH_CAP,
            tank=_FUEL,
        )
        results, record = [0, k.UNDECIDED], [0] * (k.RECORD_HEAD + k.LISTED + k.BINDING * len(names))
        k.scan(machine, bool, (0, size), 1, 1, results, record)
        if results[1] != k.DECIDED:
            raise TooHard
        if not results[0]:
            return None
        _, last, listed, bound = record[: k.RECORD_HEAD]
        slots = record[k.RECORD_HEAD + k.LISTED :: k.BINDING]
        captures = {name: run.keys[slots[number]] for number, name in enumerate(names) if bound >> number & 1}
        rows = {*record[k.RECORD_HEAD : k.RECORD_HEAD + min(listed, k.LISTED)], last}
        return Sighting(sorted(first + row for row in rows), captures)

    def _match_whole(self, run: Growing) -> Sighting | None:
        """The careful walk needs an index by value and a memo, which are not worth keeping up for so rare a case."""
        size = run.call.bit_length()
        masks = Masks(Values(one_run(run.steps[:size], run.rules), run.prices, run.deadline))
        masks.define(PENDING, bits.from_rows(np.array([size - 1]), size))
        tally = match(self.program, masks, np.ones(1, np.bool_), keep=1)
        if not len(tally.runs):
            return None
        # A match that was found stands, unless it rests on an exclusion's having found nothing.
        if tally.verdicts[0] != k.DECIDED and (self.query.exclusions or not tally.counts[0]):
            run.deadline.check()
            raise Unsettled(f"more than {PATH_CAP:,} candidate matches pass through one step")
        (found,) = tally.occurrences[0]
        captures = {name: text_of(value) for name, value in found.captures.items()}
        return Sighting(sorted({*found.listed, found.last}), captures)
