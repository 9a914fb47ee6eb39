"""The trace. Whatever is heavy is imported by the method that needs it."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from footfall.errors import InputError
from footfall.trace import document, files
from footfall.trace.files import StrPath
from footfall.trace.step import Step, StepType

if TYPE_CHECKING:
    from footfall.model.span import Span
    from footfall.stored import Stored


@dataclass
class Trace:
    """One run. `status` is "success", "error", "interrupted" or, for a log that does not say, "unknown".

    >>> Trace("Delete user 42", steps=[Step(0, StepType.TOOL_CALL, "delete_user", {"id": 42})]).tool_names()
    ['delete_user']
    """

    prompt: str
    id: str = field(default_factory=lambda: str(uuid4()))
    trajex_version: str = "1"
    steps: list[Step] = field(default_factory=list)
    final_output: Any = None
    status: str = "success"
    started_at: datetime | None = None
    ended_at: datetime | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    extra: dict[str, Any] = field(default_factory=dict, repr=False, compare=False)

    @classmethod
    def from_dict(cls, data: Mapping[str, Any]) -> Trace:
        return cls(**document.read_trace(data))

    @classmethod
    def from_json_string(cls, s: str | bytes) -> Trace:
        try:
            return cls.from_dict(json.loads(s))
        except (ValueError, RecursionError) as error:
            raise InputError(f"not valid JSON: {error}") from None

    @classmethod
    def from_json(cls, path: StrPath, *, run: str | None = None, nodes: bool = False) -> Trace:
        """Read a trace file, or a log in any format that footfall reads. `run` picks one of several by its id.

        With `nodes`, the nodes of graphs and chains are steps too. Raises InputError.
        """
        if run is None and (data := files.own_document(path)) is not None:
            try:
                return cls.from_dict(document.identified(data))
            except InputError as error:
                raise InputError(error.reason, os.fspath(path)) from None

        from footfall.trace.runs import read_trace

        return read_trace(path, run, nodes)

    def to_dict(self) -> dict[str, Any]:
        """A copy that holds only what JSON can."""
        return document.write_trace(self)

    def to_json(self, indent: int | None = 2) -> str:
        return json.dumps(self.to_dict(), indent=indent)  # in ASCII, so half a surrogate pair survives

    def save(self, path: StrPath) -> None:
        """Write the whole trace, or else leave the file as it was."""
        files.write(path, self.to_json() + "\n")

    def to_spans(self) -> list[Span]:
        """The spans that reading the saved trace would give."""
        from footfall.trace.spans import records_of, spans_of

        return spans_of(*records_of(self)).spans

    def send(
        self, target: Stored | StrPath | None = None, *, token: str | None = None, timeout_seconds: float = 30
    ) -> int:
        """Add the run to an open store, a data folder (the usual one by default) or the server at a URL.

        Returns the number of spans, once they are durable. A server's token defaults to $FOOTFALL_TOKEN.
        """
        from footfall.trace.sending import send

        return send(self.to_spans(), target, token, timeout_seconds)

    def gaps(self) -> list[str]:
        """The reasons why the trace may lack some of the run's steps."""
        reasons = (self.metadata or {}).get("incomplete") or []
        return [str(reason) for reason in (reasons if isinstance(reasons, list) else [reasons])]

    def get_step(self, index: int) -> Step | None:
        return next((step for step in self.steps if step.index == index), None)

    def steps_by_type(self, step_type: StepType) -> list[Step]:
        return [step for step in self.steps if step.step_type == step_type]

    def tool_calls(self) -> list[Step]:
        """The calls that ran. `steps_by_type` also has those that were declined or are pending."""
        return [step for step in self.steps if step.step_type == StepType.TOOL_CALL and step.ran]

    def tool_names(self) -> list[str]:
        return [step.name for step in self.tool_calls()]

    def tool_call_counts(self) -> dict[str, int]:
        return dict(Counter(self.tool_names()))

    def unique_tools_called(self) -> list[str]:
        return list(self.tool_call_counts())

    def total_tool_calls(self) -> int:
        return len(self.tool_calls())

    def llm_steps(self) -> list[Step]:
        return [step for step in self.steps if step.step_type in (StepType.LLM_CALL, StepType.LLM_RESPONSE)]

    def error_steps(self) -> list[Step]:
        return [step for step in self.steps if step.failed]

    def reasoning_text(self) -> list[str]:
        return [step.reasoning for step in self.steps if step.reasoning]

    def total_duration_ms(self) -> float | None:
        if self.started_at is None or self.ended_at is None:
            return None
        return (in_zone(self.ended_at) - in_zone(self.started_at)).total_seconds() * 1000

    def token_estimate(self) -> int | None:
        """The tokens that the steps report, which may be only some of those used. None if no step reports any."""
        from footfall.formats.trajex.records import usage_of

        counts = [usage.total for step in self.steps if (usage := usage_of(step.metadata)) is not None]
        return sum(counts) if counts else None

    def summary(self) -> str:
        counts = f"{len(self.steps)} steps, {self.total_tool_calls()} tool calls, {len(self.error_steps())} errors"
        if (duration_ms := self.total_duration_ms()) is not None:
            counts += f", {duration_ms:.0f} ms"
        return f"[{self.status}] {counts}; tools: {', '.join(self.unique_tools_called()) or 'none'}"


def in_zone(moment: datetime) -> datetime:
    """A time without a zone is in UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


def seconds_of(moment: datetime | None) -> float | None:
    return in_zone(moment).timestamp() if isinstance(moment, datetime) else None
