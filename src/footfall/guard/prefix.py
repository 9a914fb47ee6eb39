"""A run as it stood when one of its calls was about to start. The live guard and the backtest both judge this."""

from __future__ import annotations

from collections.abc import Collection
from copy import copy

from msgspec.structs import replace

from footfall.deadline import Deadline
from footfall.model import payload
from footfall.model.assembly import mark_recurrences
from footfall.model.conventions import LLM, TOOL
from footfall.model.derivation import derive
from footfall.model.facts import Facts
from footfall.model.prices import Prices
from footfall.model.span import DECLINED
from footfall.model.tools import ToolRules
from footfall.model.tools.traits import BY_FIELD, OF_IDLE_CALL, TEST_FILE
from footfall.testing.baselines import RunShape
from footfall.tql.matching.growing import Growing

# What a call does is told from its arguments, but a result can add to it, and a call that is declined does nothing.
_EFFECT_COLUMNS = ("edit", "test", "added", "removed", "deleted", "skill", "memory")
EFFECTS = {*_EFFECT_COLUMNS, *(name for name, bit in BY_FIELD.items() if not bit & OF_IDLE_CALL)}


class Prefix:
    """`fields` are those that the rules read. What only other fields would show is not worked out."""

    def __init__(self, fields: Collection[str], rules: ToolRules, prices: Prices) -> None:
        self.run = Growing(rules, prices)  # with the running steps hidden
        self.steps: list[Facts] = []  # all that is known
        self.call = 0
        self.running: set[int] = set()
        self.model_calls: list[int] = []  # each time that one is added, changed, hidden or shown
        self._reads_effects, self._reads_history = bool(EFFECTS & {*fields}), bool({"own_test", "repeat"} & {*fields})
        self._test_files: list[int] = []
        self._shape, self._shaped = RunShape(), 0

    def add(self, step: Facts) -> None:
        row = len(self.steps)
        self.steps.append(step)
        self.run.append(step)
        if step.kind == LLM:
            self.model_calls.append(row)
        elif step.traits & TEST_FILE:
            self._test_files.append(row)

    def update(self, row: int, step: Facts) -> None:
        """The step has ended, or is about to run with other arguments than it was asked for with."""
        if step.traits & TEST_FILE and row not in self._test_files:
            self._test_files = sorted([*self._test_files, row])
        self.steps[row] = step
        self.running.discard(row)
        self._show(row, step)

    def stand_at(self, call: int, running: Collection[int], deadline: Deadline) -> None:
        """`running` are the earlier steps whose outcome is not known to this call."""
        hidden = {*running, call}
        for row in self.running - hidden:
            self._show(row, self.steps[row])
        for row in sorted(hidden - self.running):
            self._show(row, self._unfinished(row))
        self.call, self.running = call, hidden
        self.run.begin(call, deadline)

    def _show(self, row: int, step: Facts) -> None:
        shown = self.run.steps[row]
        if step.kind == LLM:
            self.model_calls.append(row)
        if row < self._shaped and (step.kind, step.name, step.declined) != (shown.kind, shown.name, shown.declined):
            self._shape, self._shaped = RunShape(), 0
        self.run.replace(row, step)

    def _unfinished(self, row: int) -> Facts:
        """The fields of the outcome stay: `ending_at_call` has seen to it that no rule reads them on such a step."""
        step = self.steps[row]
        hidden = replace(step.whole(), unfinished=True, declined=False, error=False, result_checksum=None)
        if step.kind == TOOL and self._reads_effects and (step.output_form or step.declined):
            span = payload.restore(hidden)
            span.events = tuple(event for event in span.events if hidden.input_key is None)
            for key in (hidden.output_key, DECLINED):
                span.attributes.pop(str(key), None)
            asked = derive(span, self.run.rules)
            for name in (*_EFFECT_COLUMNS, "traits"):
                setattr(hidden, name, getattr(asked, name))
        self.recall(row, hidden, self.run.steps)
        return hidden

    def recall(self, row: int, step: Facts, earlier: list[Facts]) -> None:
        """Set the traits of a tool call that depend on earlier ones."""
        if self._reads_history and step.kind == TOOL:
            previous = next(([each] for each in range(row - 1, -1, -1) if earlier[each].kind == TOOL), [])
            tests = [each for each in self._test_files if each < row] if step.traits & TEST_FILE else []
            mark_recurrences([*(copy(earlier[each]) for each in sorted({*tests, *previous})), step])

    def shape(self) -> RunShape:
        """Of the steps before the call."""
        if self._shaped > self.call:
            self._shape, self._shaped = RunShape(), 0
        for row in range(self._shaped, self.call):
            if (step := self.run.steps[row]).kind == LLM:
                self._shape.add_model_call()
            elif step.kind == TOOL and not step.declined:
                self._shape.add_call(step.name, row)
        self._shaped = self.call
        return self._shape
