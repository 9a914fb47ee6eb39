"""From an ATIF trajectory, with its continuations and its sub-agents' trajectories, to spans."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from footfall.formats.atif import layout, records
from footfall.formats.atif.records import Extra, Metrics, Reference, Result, Step, Totals, Trajectory
from footfall.formats.atif.results import paired, settle
from footfall.formats.builder import MISSING_TRANSCRIPT, ORPHAN_RESULT, Session, Thread
from footfall.formats.claude_code.results import Results
from footfall.formats.content import nanoseconds, text_of, verdict
from footfall.formats.entries import documents, each_of, first_of, read_beside
from footfall.formats.files import LogFile
from footfall.formats.naming import UUID, Unsettled
from footfall.formats.steps import COST, Reply
from footfall.model import codec
from footfall.model.span import Span

NAME = "atif"
MISSING_CONTINUATION = "the trajectory goes on in a file that is missing"
_MAX_DEPTH = 64


def recognises(record: Any) -> bool:
    first = first_of(record)
    if not isinstance(first, dict) or not isinstance(first.get("steps"), list):
        return False
    if "schema_version" in first:
        return str(first["schema_version"]).upper().startswith("ATIF")
    step = first_of(first["steps"])
    return isinstance(first.get("agent"), dict) and isinstance(step, dict) and {"step_id", "source"} <= step.keys()


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    trajectories = list(documents(log, records.decode))
    # An array holds a session's sub-agents beside it.
    pool = {name: each for each in trajectories for name in (each.session_id, each.trajectory_id) if name}
    steps = {id(each): list(each_of(log, each.steps, records.decode_step)) for each in trajectories}
    delegated = {
        id(child)
        for each in trajectories
        for step in steps[id(each)]
        for result in step.results
        for reference in result.subagent_trajectory_ref or ()
        if (child := _named(reference, pool)) and child is not each
    }
    opened = {Path(log.path).resolve()}
    for trajectory in [each for each in trajectories if id(each) not in delegated] or trajectories[:1]:
        yield from _Run(log, companions, trajectory, steps, pool, opened).spans()
    log.audit.passed_over += len({Path(path).resolve() for path in companions} - opened)


def _named(reference: Reference, pool: dict[str, Trajectory]) -> Trajectory | None:
    return pool.get(reference.trajectory_id or reference.session_id or "")


def _session(log: LogFile, trajectory: Trajectory, steps: list[Step]) -> Session:
    """A session id alone will not do: it may be a constant, or that of the log which this was converted from."""
    name = trajectory.session_id or trajectory.trajectory_id or NAME
    # The file is rewritten as the agent works, so where the beginning tells reruns apart, only that is used.
    answer = next((place for place, step in enumerate(steps) if step.source == "agent"), 0)
    opening = [(step.timestamp, step.message) for step in steps[: answer + 1]]
    content = opening if UUID.search(name) or any(time for time, _ in opening) else steps
    session = Session(NAME, f"{name}-{codec.digest((trajectory.trajectory_id, trajectory.agent.name, content))[:8]}")
    # Even under a lasting id, a sub-agent that comes late renumbers the steps.
    log.unsettled[session.trace_id] = Unsettled(renames=content is steps, stem=name)
    return session


class _Run:
    def __init__(
        self,
        log: LogFile,
        companions: Sequence[str],
        root: Trajectory,
        steps: dict[int, list[Step]],
        pool: dict[str, Trajectory],
        opened: set[Path],
    ) -> None:
        self.log, self.companions, self.root, self.steps, self.opened = log, companions, root, steps, opened
        self.pool = pool
        self.session = _session(log, root, steps[id(root)])
        self.session.describe(version=(root.agent.version or "").partition("\n")[0], folder=None)
        self.results = Results(self.session)
        self.taken: dict[int, Trajectory] = {}
        self.count = 0
        self.answers: dict[Thread, tuple[tuple[int | None, ...], Reply]] = {}  # the latest, with its input counts
        self.metered = self.priced = False

    def spans(self) -> Iterator[Span]:
        session = self.session
        thread = Thread(session, agent=self.root.agent.name or NAME, conversation=session.id)
        totals = self._follow(thread, self.root, 0) or Totals()
        task, reward = layout.trial(self.log)
        if reward is not None and not session.made:
            thread.crash(None)
        # Each part's totals include those of the parts before it, and of its sub-agents.
        if not self.metered:
            cost = None if self.priced else totals.total_cost_usd or None
            tokens = totals.total_prompt_tokens or None, totals.total_completion_tokens or None
            session.total(input=tokens[0], output=tokens[1], cost=cost)
        session.conclude(verdict(reward), task=task, reward=reward)
        yield from session.finish()

    def _follow(self, thread: Thread, first: Trajectory, depth: int) -> Totals | None:
        """Read a trajectory and its continuations. Returns the last one's totals."""
        parts, totals = deque([first]), None
        while parts:
            part = parts.popleft()
            self.taken[id(part)], totals = part, part.final_metrics or totals
            embedded = part.subagent_trajectories or []
            pool = {name: each for each in embedded for name in (each.session_id, each.trajectory_id) if name}
            self._part(thread, part, pool, depth)
            for child in embedded:
                if id(child) not in self.taken:
                    self._sub_agent(thread, child, None, depth)
            reference = part.continued_trajectory_ref
            path = reference.trajectory_path if isinstance(reference, Reference) else reference
            if path and (following := self._open(path, MISSING_CONTINUATION)):
                thread.compact()
                parts.append(following)
        return totals

    def _open(self, reference: str, complaint: str) -> Trajectory | None:
        path = layout.referred_to(reference, Path(self.log.path), self.companions)
        if path is None:
            self.log.note(complaint)
        if path is None or path in self.opened:
            return None
        self.opened.add(path)
        self.log.audit.files += 1
        return read_beside(self.log, path, records.decode)

    def _steps(self, trajectory: Trajectory) -> list[Step]:
        steps = self.steps.pop(id(trajectory), None)
        return list(each_of(self.log, trajectory.steps, records.decode_step)) if steps is None else steps

    def _part(self, main: Thread, part: Trajectory, pool: dict[str, Trajectory], depth: int) -> None:
        steps = self._steps(part)
        main.offer(part.agent.tool_definitions)
        main.sample(part.agent.extra or {})
        at = self._beginning(main, steps)
        sidechains: dict[str, Thread] = {}
        for step in steps:
            before, at, thread = at, _time(step) or at, main
            if step.extra and step.extra.is_sidechain is True:
                thread = sidechains.get(name := str(step.extra.agent_id)) or self._sidechain(main, at)
                sidechains[name] = thread
            if step.source == "agent" and not step.is_copied_context:
                thread.model = step.model_name or part.agent.model_name
                produced = self._act(thread, step, at, before)
            elif step.source in ("agent", "user", "system"):
                thread.hear("assistant" if step.source == "agent" else step.source, text_of(step.message), at)
                produced = [(None, result) for result in step.results]
            else:
                self.log.skip(f"unknown step source {step.source!r}")
                continue
            for caller, result in produced:
                if caller is None and result.content:
                    thread.hear("user", text_of(result.content), at)
                for reference in () if step.is_copied_context else result.subagent_trajectory_ref or ():
                    self._delegate(thread, reference, pool, caller, depth)

    def _beginning(self, thread: Thread, steps: list[Step]) -> int | None:
        return next(filter(None, map(_time, steps)), None) or (thread.clock if self.session.is_timed else None)

    def _sidechain(self, main: Thread, at: int | None) -> Thread:
        key = self._key()
        thread = Thread(self.session, agent="subagent", conversation=key, after=main.clock)
        thread.begin_agent(key, at, parent_id=None)
        return thread

    def _act(self, thread: Thread, step: Step, at: int | None, before: int | None) -> list[tuple[str | None, Result]]:
        """Returns the step's results, each with the span of its call."""
        reply = None
        if step.llm_call_count != 0:
            reply = thread.reply(self._key(), at, since=before)
            reply.say(step.reasoning_content, kind="reasoning")
            reply.say(text_of(step.message))
            if step.metrics:
                self._meter(thread, reply, step.metrics)
        owned, others = paired(step)
        produced: list[tuple[str | None, Result]] = [(None, result) for result in others]
        if any(result.source_call_id for result in others):
            self.log.note(ORPHAN_RESULT)
        for made, results in zip(step.tool_calls or (), owned, strict=True):
            key = self._key()
            call = thread.call(reply, key, made.tool_call_id or key, made.function_name, _arguments(made.arguments), at)
            if call and results:
                text = "\n".join([text_of(result.content) for result in results])
                thread.answer(key, made.tool_call_id or key, text, at)
                settle(call, text, results, step, self.results)
                produced += [(call.span.span_id, result) for result in results]
        return produced

    def _meter(self, thread: Thread, reply: Reply, used: Metrics) -> None:
        sent, written = used.prompt_tokens, (used.extra or Extra()).cache_creation_input_tokens
        written = written if type(written) is int else None
        if sent and written is not None:
            # Harbor may make a step of each part of one of Claude's answers, and give each the whole answer's usage.
            counts, earlier = (sent, used.cached_tokens, written), self.answers.get(thread)
            reply = earlier[1] if earlier and earlier[0] == counts else reply
            self.answers[thread] = counts, reply
        reply.meter_inclusive(
            input=sent, output=used.completion_tokens, cache_read=used.cached_tokens, cache_write=written
        )
        self.metered |= used.prompt_tokens is not None or used.completion_tokens is not None
        if used.cost_usd:  # 0 stands for a model without a price
            reply.span.attributes[COST], self.priced = used.cost_usd, True

    def _delegate(
        self, thread: Thread, reference: Reference, pool: dict[str, Trajectory], caller: str | None, depth: int
    ) -> None:
        child = _named(reference, pool) or _named(reference, self.pool)
        if child is None or (child is self.root and reference.trajectory_path):
            child = self._open(reference.trajectory_path or "", MISSING_TRANSCRIPT)
        if child and id(child) not in self.taken:
            self._sub_agent(thread, child, caller, depth)

    def _sub_agent(self, parent: Thread, child: Trajectory, caller: str | None, depth: int) -> None:
        if depth >= _MAX_DEPTH:
            self.log.skip(f"sub-agents nested more than {_MAX_DEPTH} deep")
            return
        name = child.trajectory_id or child.session_id or self._key()
        thread = Thread(self.session, agent=child.agent.name or "subagent", conversation=name, after=parent.clock)
        steps = self.steps[id(child)] = self._steps(child)
        scope = parent.scope.span_id if parent.scope else None
        thread.begin_agent(self._key(), self._beginning(thread, steps), parent_id=caller or scope)
        self._follow(thread, child, depth + 1)
        parent.clock = thread.clock

    def _key(self) -> str:
        self.count += 1
        return f"#{self.count}"


def _time(step: Step) -> int | None:
    return None if step.is_copied_context else nanoseconds(step.timestamp)


def _arguments(given: Any) -> Any:
    """Terminus calls its command `keystrokes`."""
    if isinstance(given := codec.parsed(given), dict) and "keystrokes" in given and "command" not in given:
        return {"command" if key == "keystrokes" else key: value for key, value in given.items()}
    return given
