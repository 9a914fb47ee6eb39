"""From an emitter's recording to the steps that the guard judges, a step at a time and by the reader of traces."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace
from datetime import UTC, datetime
from threading import Lock

from footfall.deadline import Deadline
from footfall.emitters import capture
from footfall.emitters.delivery import Target
from footfall.emitters.entry import Entry
from footfall.emitters.recorder import Recorder
from footfall.formats.content import nanoseconds
from footfall.formats.trajex import records
from footfall.formats.trajex.reader import Reader
from footfall.guard.alerts import Undecided
from footfall.guard.prefix import Prefix
from footfall.model.assembly import begin_turn, join_turn
from footfall.model.conventions import LLM, TOOL
from footfall.model.derivation import derive
from footfall.model.facts import Facts
from footfall.model.span import Span
from footfall.trace import Step, StepType, Trace
from footfall.trace.spans import records_of

_NEVER = 2**62
_LINKED = ("kind", "agent", "turn", "parallel", "offered", "in_catalog", "span_id", "parent_id", "untimed")


class _StepReader(Reader):
    def __init__(self, agent: str | None) -> None:
        super().__init__(records.Trace(id="live", metadata={"agent_name": agent}), [])
        self._count = 0

    def read(self, step: records.Step) -> Span | None:
        assert step.index is not None
        self._count += 1
        if span := self._step(str(self._count), step.index, step, nanoseconds(step.started_at)):
            self._place(span, step)
            self.by_index[step.index] = span
        del self.calls[:-1]
        for done in (self.waiting, self.session.done, self.session.calls):
            done.clear()
        return span


class Follower:
    """Keeps a prefix in step with one recording. An entry is read when it is new, and again when it has ended."""

    def __init__(self, prefix: Prefix) -> None:
        self.prefix, self.lock = prefix, Lock()
        self.looks, self.is_broken = 0, False
        self._entries: list[Entry] = []
        self._places: dict[Entry | None, int] = {}
        self._rows: dict[Entry, int] = {}
        self._open: dict[Entry, tuple[Span, str, object]] = {}  # with the name and the input that were read
        self._turns: dict[str | None, Facts] = {}  # by span id
        self._calls: dict[int | None, list[int]] = {}  # by turn
        self._answered: set[int | None] = set()
        self._catalog: object = None
        self._readers: list[_StepReader] = []  # one for new entries, and one for those that are read again

    def follows(self, recorder: Recorder) -> bool:
        """False once an entry that was read has been dropped."""
        read = len(self._entries)
        return not self.is_broken and (not read or recorder.entries[read - 1 : read] == self._entries[-1:])

    def stand_at(self, recorder: Recorder, call: Entry, deadline_ms: float | None) -> Prefix:
        for entry, (_, name, given) in list(self._open.items()):
            # By identity, since an argument that went from 1 to True is still equal.
            if not entry.is_open or entry.step.name != name or entry.step.input is not given:
                self._read_again(entry, recorder)
        self._read_new(recorder.entries[len(self._entries) :])
        row, steps = self._rows[call], self.prefix.steps
        running = [*map(self._rows.__getitem__, self._open), *self._calls.get(steps[row].turn, ())]
        earlier = [each for each in running if each < row and each != steps[row].turn]
        self.prefix.stand_at(row, earlier, Deadline(deadline_ms))
        return self.prefix

    def _read_new(self, entries: list[Entry]) -> None:
        if not self._readers:
            agent = next((e.step.metadata.get("agent") for e in entries if e.step.step_type == StepType.LLM_CALL), None)
            self._readers = [_StepReader(agent), _StepReader(agent)]
        now, read = datetime.now(UTC), []
        for entry in entries:
            self._places[entry] = len(self._entries)
            self._entries.append(entry)
            is_open, step = entry.is_open, self._step(entry, now)
            if (tools := step.metadata.get("tools")) is not None:
                if tools == self._catalog:
                    step.metadata["tools"] = records.AS_BEFORE
                self._catalog = tools
            if span := self._span(self._readers[0], step, is_open):
                read.append((entry, span, step, is_open))
        for entry, span, step, is_open in read:  # only now does a model call's span list the calls that it asks for
            facts, row = self._facts(span), len(self.prefix.steps)
            if facts.kind is None:
                continue
            self._rows[entry] = row
            if facts.kind == LLM:
                begin_turn(facts, row)
                self._turns[facts.span_id] = facts
            elif facts.kind == TOOL and (request := self._turns.get(facts.parent_id)):
                join_turn(facts, request, self._answered)
                self._calls.setdefault(facts.turn, []).append(row)
            self.prefix.recall(row, facts, self.prefix.steps)
            self.prefix.add(facts)
            if is_open:
                self._open[entry] = span, step.name, step.input

    def _read_again(self, entry: Entry, recorder: Recorder) -> None:
        row, is_open, step, reader = self._rows[entry], entry.is_open, self._step(entry, None), self._readers[1]
        before, first = self.prefix.steps[row], self._open.pop(entry)[0]
        span = self._span(reader, step, is_open)
        assert span is not None
        if is_open:
            self._open[entry] = first, step.name, step.input
        else:
            first.end_time_ns = span.end_time_ns
        if before.kind == LLM:
            for later in recorder.entries[self._places[entry] :]:
                if later.turn is entry:
                    self._span(reader, replace(self._step(later, None), index=-1), True)
        facts = self._facts(span)
        for name in _LINKED if facts.kind == before.kind else ():
            setattr(facts, name, getattr(before, name))
        if facts.kind == LLM:
            begin_turn(facts, row)
        facts.start = before.start  # the run's steps stay in the order of their starts
        facts.end = before.start + round((step.duration_ms or 0) * 1e6)
        self.prefix.recall(row, facts, self.prefix.steps)
        self.prefix.update(row, facts)

    def _step(self, entry: Entry, now: datetime | None) -> Step:
        """A call that is still to run is read as one that has just begun."""
        step, places = entry.step, self._places
        about = step.metadata | {
            k: places[e] for k, e in (("turn", entry.turn), ("parent", entry.parent)) if e in places
        }
        started_at = now if about.pop("pending", None) and not step.started_at else step.started_at
        return replace(step, index=places.get(entry, -1), started_at=started_at, metadata=about)

    def _span(self, reader: _StepReader, step: Step, is_open: bool) -> Span | None:
        if is_open:
            step = replace(step, output=None, error=None)
        elif step.output is None and step.step_type == StepType.TOOL_CALL:
            step = replace(step, output="")  # or it would be taken for a call whose result is yet to come
        span = reader.read(records_of(Trace("", "live", steps=[step]))[1][0])
        if span and is_open and step.step_type == StepType.TOOL_CALL:
            span.end_time_ns = _NEVER  # the reader tells by overlap which calls without a turn were made together
        return span

    def _facts(self, span: Span) -> Facts:
        facts = derive(span, self.prefix.run.rules)
        if facts.underived:
            raise Undecided(f"the step {span.name!r} cannot be read, so the guard cannot decide")
        facts.kind, facts.agent, facts.offered = facts.span_kind, facts.own_agent, facts.own_catalog
        return facts


def resume(trace: Trace, *, to: Target | None = None) -> capture:
    """A capture that goes on where a trace ends, as after a pause for approval or an earlier turn of a conversation.

    >>> with resume(Trace.from_json("paused.json")) as run:
    ...     Runner.run_sync(agent, state)
    """
    run = capture(trace.prompt, to=to)
    recorder = run.recorder
    recorder.id, recorder.started_at = trace.id, trace.started_at
    recorder.framework = (trace.metadata or {}).get("framework")
    _add(recorder, trace.steps)
    for gap in trace.gaps():
        recorder.doubt(gap)
    return run


def _add(recorder: Recorder, steps: Iterable[Step]) -> None:
    entries: dict[object, Entry] = {}
    for step in steps:
        if step.step_type == StepType.TOOL_RESULT:
            recorder.doubt("the trace keeps its results apart from their calls, which no emitter of footfall does")
        elif step.step_type != StepType.AGENT_FINISH:
            about = dict(step.metadata or ())
            parent, turn = (entries.get(about.pop(key, None)) for key in ("parent", "turn"))
            entries[step.index] = entry = recorder.add(step.step_type, step.name, parent=parent, turn=turn)
            entry.step = replace(step, metadata=about)
