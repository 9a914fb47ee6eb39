"""A baseline, and the two verbs: `learn` and `check_anomalies`."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Unpack
from uuid import uuid4

import msgspec

from footfall.errors import InputError, UsageError
from footfall.testing.baselines.anomalies import AnomalyFinding, Checks
from footfall.testing.baselines.database import Baselines, Entry
from footfall.testing.baselines.patterns import Patterns, Runs
from footfall.testing.baselines.shapes import RunShape, tool_key
from footfall.testing.listing import gaps_of
from footfall.testing.results import NO_STEPS, CannotTell
from footfall.trace import Trace, files
from footfall.trace.files import StrPath

if TYPE_CHECKING:
    from footfall.analysis.scope import Filters
    from footfall.history import History
    from footfall.testing.baselines.learning import Sample


@dataclass(kw_only=True)
class BaselineModel:
    """What an agent usually does. It holds tools' names and counts, and no prompt, argument or result."""

    footfall_baseline: Literal[1] = field(default=1, repr=False)  # the version of the file format
    id: str
    name: str
    created_at: datetime
    trace_count: Runs
    agent_name: str | None = None
    description: str = ""
    patterns: Patterns = field(repr=False)

    @classmethod
    def learn(cls, traces: Iterable[Trace], name: str | None = None, description: str = "") -> BaselineModel:
        """Nothing is saved."""
        return learn(traces=traces, name=name, description=description, save=False)

    @classmethod
    def of(cls, sample: Sample, name: str | None, description: str) -> BaselineModel:
        if not sample.runs:
            raise UsageError("there is no run with a model call or a tool call to learn from")
        now = datetime.now(UTC)
        agent = next(iter(sample.agents)) if len(sample.agents) == 1 else None
        return cls(
            id=str(uuid4()),
            name=_storable(name or f"baseline-{now:%Y%m%d-%H%M%S}"),
            created_at=now,
            trace_count=sample.runs,
            agent_name=agent and tool_key(agent),
            description=_storable(description),
            patterns=sample.patterns(),
        )

    @classmethod
    def load(cls, baseline_id: StrPath | None = None, *, data_dir: StrPath | None = None) -> BaselineModel:
        """A saved baseline by its name or id, the newest by default; or a file, by a Path or a name ending in .json."""
        if isinstance(baseline_id, os.PathLike) or (baseline_id and baseline_id.lower().endswith(".json")):
            place = os.fspath(baseline_id)
            try:
                document: str | bytes = Path(place).expanduser().read_bytes()
            except OSError as error:
                raise InputError(f"cannot be read: {error.strerror}", place) from None
        else:
            saved = Baselines(data_dir)
            place, document = str(saved.path), saved.document(saved.find(baseline_id))
        try:
            return msgspec.json.decode(document, type=cls)
        except (ValueError, RecursionError) as error:
            raise InputError(f"not a baseline that this version of footfall reads: {error}", place) from None

    def to_json(self) -> str:
        return msgspec.json.format(msgspec.json.encode(self)).decode() + "\n"

    def save(self, path: StrPath | None = None, *, data_dir: StrPath | None = None) -> str:
        """Keep it in the database, or else as a JSON file at `path`. Returns its id."""
        if path is None:
            about = self.created_at.isoformat(), self.trace_count, self.agent_name, self.description
            Baselines(data_dir).put(Entry(self.id, self.name, *about), self.to_json())
        else:
            files.write(path, self.to_json())
        return self.id

    def check(self, trace: Trace) -> list[AnomalyFinding]:
        """How a finished run departs from the baseline, gravest first. Raises CannotTell if it has no steps."""
        if not isinstance(trace, Trace):
            raise UsageError(f"a baseline checks a Trace, not {type(trace).__name__}; Trace.from_json reads a file")
        found = Checks(self.patterns, self.trace_count).of_run(RunShape.of(trace.steps))
        if not (found or trace.steps):
            raise CannotTell(NO_STEPS)
        if gaps := gaps_of(trace):
            warnings.warn(f"the trace may lack steps, and so anomalies: {gaps}", stacklevel=2)
        return found

    def check_call(
        self, so_far: RunShape | Trace | Iterable[str], tool: str, *, index: int | None = None
    ) -> list[AnomalyFinding]:
        """How a call that is about to run would depart from the baseline, gravest first.

        `so_far` is what has run: a trace, the tools' names, or a RunShape, with which the cost does not grow with the
        run. Nothing is held against a run for being short or for lacking a tool, since it may go on. `index` is the
        call's step number, for the wording.
        """
        if isinstance(so_far, Trace):
            index = len(so_far.steps) if index is None else index
            so_far = RunShape.of(so_far.steps)
        run = so_far if isinstance(so_far, RunShape) else RunShape(so_far)
        return Checks(self.patterns, self.trace_count).of_call(
            run, tool_key(tool), run.steps if index is None else index
        )

    def summary(self) -> str:
        steps, tools = self.patterns["step_count"], self.patterns["tool_frequency"]
        return (
            f"Baseline {self.name!r} (ID: {self.id[:8]}): {self.trace_count:,} traces, {len(tools):,} tools, "
            f"{steps['mean']:.1f} +/- {steps['std']:.1f} model and tool calls per trace"
        )


def _storable(text: str) -> str:
    return text.encode(errors="replace").decode()


def learn(
    traces_dir: StrPath | History | Iterable[Any] | None = None,
    traces: Iterable[Trace] | None = None,
    name: str | None = None,
    description: str = "",
    save: bool = True,
    **filters: Unpack[Filters],
) -> BaselineModel:
    """Learn from runs that went well: a file, folder or glob in any format, traces, or an open store.

    >>> baseline = learn("tests/passing_traces", name="support-bot")
    >>> baseline = learn(footfall.open(), agent="support-bot", since="7d")

    Files and traces are all learned from. From a store, runs that failed or were abandoned are left out unless
    `outcome` is given. A file that cannot be read is left out with a warning.
    """
    from footfall.formats import Audit
    from footfall.testing.baselines.gathering import gather

    audit = Audit()
    sample = gather(traces_dir, traces or (), audit, filters)
    for note in audit.notes[:10]:
        warnings.warn(str(InputError(note.cause, note.path, note.line)), stacklevel=2)
    baseline = BaselineModel.of(sample, name, description)
    if save:
        baseline.save()
        print(f"Saved baseline {baseline.name!r} (ID: {baseline.id[:8]})")
    return baseline


def check_anomalies(trace: Trace, baseline: BaselineModel | StrPath | None = None) -> list[AnomalyFinding]:
    """How a finished run departs from a baseline: an object, a name, an id, a JSON file, or the newest saved.

    >>> [finding.title for finding in check_anomalies(trace, "support-bot") if finding.severity == "HIGH"]
    """
    return (baseline if isinstance(baseline, BaselineModel) else BaselineModel.load(baseline)).check(trace)
