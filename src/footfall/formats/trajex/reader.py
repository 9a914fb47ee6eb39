"""From one trace to spans. A call and its result may be one step of the trace, or two."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

from footfall.formats.builder import ORPHAN_RESULT, Session, Thread
from footfall.formats.chat import reads_as_failure
from footfall.formats.content import nanoseconds, spelled
from footfall.formats.files import LogFile
from footfall.formats.steps import Call, Reply, stretch
from footfall.formats.trajex import metering
from footfall.formats.trajex.records import AS_BEFORE, Step, Trace, name_in
from footfall.model import codec
from footfall.model.identity import TRACE_PREFIX
from footfall.model.span import COPY_SERVICE, DELTA, MEMBERS, TRACE_SOURCE, Span
from footfall.model.tools.arguments import is_shell_call

_OUTCOMES = {"success": "success", "error": "failure", "interrupted": "abandoned"}
# Trajex's decorators record positional arguments without their names.
_POSITIONS = {"read_file": ("path",), "write_file": ("path", "content"), "create_file": ("path", "content")}


class Reader:
    """Once `spans` is used up, `places` gives by span id the place of the step that began each span."""

    def __init__(self, trace: Trace, steps: list[Step], log: LogFile | None = None) -> None:
        self.trace, self.steps, self.log, self.about = trace, steps, log, trace.metadata or {}
        run = trace.id or f"{TRACE_SOURCE}-{codec.digest((trace.prompt, trace.started_at, trace.status, steps))[:12]}"
        self.session = Session(TRACE_SOURCE, str(run))
        self.keys = [str(place) for place in range(len(steps))]
        if steps and steps[0].origin:
            self._name_as_copy()
        if self.session.id.startswith(TRACE_PREFIX):  # such an id is good only for the spans of the trace it names
            self.session.trace_id = self.session.id.removeprefix(TRACE_PREFIX) or self.session.trace_id
        agent = name_in(self.about, "agent_name") or TRACE_SOURCE
        self.thread = Thread(self.session, agent=agent, conversation=self.session.id)
        self.thread.model = name_in(self.about, "model")
        self.places: dict[str, int] = {}
        self.by_index: dict[int, Span] = {}
        self.replies: dict[int, Reply] = {}  # by index
        self.asking: Reply | None = None  # a model call whose response is a later step
        self.latest: Reply | None = None  # the last model call, while later tool calls may still be its requests
        self.catalog: str | None = None
        # Calls that a later step may end, by id and by name; under True, those that have a result of their own.
        self.waiting: dict[tuple[str, bool], deque[Call]] = defaultdict(deque)
        self.calls: list[tuple[Call, Step]] = []
        self.results_apart = any(step.step_type == "tool_result" for step in steps)
        self.parents = {parent for step in steps if type(parent := step.about.get("parent")) is int}

    def _name_as_copy(self) -> None:
        """A step keeps its id when the log that it came from grows and moves it. `model.copies` has the rest."""
        origins = {step.origin: place for place, step in enumerate(self.steps)}
        for origin, place in origins.items():
            self.keys[place] = origin or self.keys[place]
        self.session.source = COPY_SERVICE
        if self.about.get("framework") == TRACE_SOURCE:  # or it would replace the verdict of the trace that it copies
            self.session.trace_id += "-copy"

    def spans(self) -> Iterator[Span]:
        trace, thread, about = self.trace, self.thread, self.about
        starts = [nanoseconds(step.started_at) for step in self.steps]
        # Some emitters time the trace and not its steps.
        begun = (nanoseconds(trace.started_at) or next(filter(None, starts))) if any(starts) else None
        thread.begin_turn("", begun)
        scope = thread.scope
        assert scope is not None
        scope.attributes |= {"input.value": trace.prompt, "output.value": trace.final_output}
        thread.hear("user", spelled(trace.prompt), begun)
        for place, (step, at) in enumerate(zip(self.steps, starts, strict=True)):
            index = place if step.index is None else step.index
            if span := self._step(self.keys[place], index, step, at):
                self.places.setdefault(span.span_id, place)
                if step.metadata:
                    self._place(span, step)
                self.by_index[index] = span
        for call, step in self.calls:
            if call.open and (step.is_answered or step.ended_at or step.duration_ms is not None):
                _end(call, step)
        thread.end_turn(begun and nanoseconds(trace.ended_at))
        metering.add_remainder(self.session, about, self.steps)
        if (status := trace.status or "success") not in _OUTCOMES and self.log:
            self.log.note(f"unknown status {status!r}")
        outcome = _OUTCOMES.get(status)
        trial = about["trial"] if type(about.get("trial")) is int else None
        self.session.conclude(outcome, task=name_in(about, "task"), trial=trial)
        spans = list(self.session.finish())
        if self.session.source != COPY_SERVICE:  # a copy may be of just one file of its run, so copies add up
            scope.attributes[MEMBERS] = " ".join([span.span_id for span in spans])
        yield from spans

    def _step(self, key: str, index: int, step: Step, at: int | None) -> Span | None:
        kind = step.step_type
        if kind == "tool_call" and not step.about.get("pending"):
            return self._tool_call(key, step, at)
        if kind in ("llm_call", "llm_response"):
            reply = self.latest = self.replies[index] = self._model_call(key, step, at)
            return reply.span
        if kind in ("tool_result", "error") and (call := self._asked(step)):
            stretch(call.span, step.ended(at))
            if at is None and self.thread.clock > call.span.start_time_ns:  # it outlasted the start of a later step
                stretch(call.span, self.thread.clock + 1)
            _end(call, step)
        elif kind in ("handoff", "error", "agent_action", "agent_finish", "tool_call"):
            return self._other(key, index, step, at)
        elif self.log and kind == "tool_result":
            self.log.note(ORPHAN_RESULT)
        elif self.log:
            self.log.skip(f"unknown step type {kind!r}")
        return None

    def _place(self, span: Span, step: Step) -> None:
        """Give a span the agent, the parent and the attributes that its step names."""
        about, attributes = step.about, span.attributes
        if (agent := name_in(about, "agent")) and attributes.get("gen_ai.operation.name") != "invoke_agent":
            attributes["gen_ai.agent.name"] = agent
        if type(index := about.get("parent")) is int and (parent := self.by_index.get(index)):
            attributes["gen_ai.conversation.id"] = f"{self.session.id}/{index}"
            if self.thread.scope and span.parent_span_id == self.thread.scope.span_id and index not in self.replies:
                span.parent_span_id = parent.span_id
        if step.is_copy:
            attributes |= about["attributes"]

    def _tool_call(self, key: str, step: Step, at: int | None) -> Span:
        name, call_id = step.name or "unknown", step.call_id
        arguments = step.input if step.is_copy else _arguments(name, step.input)
        call = self.thread.call(self._asker(step, at), key, call_id or key, name, arguments, at)
        assert call is not None
        stretch(call.span, step.ended(at))
        self.calls.append((call, step))
        if step.about.get("declined"):
            call.write(spelled(step.error or step.output), None)
            call.decline()
        elif step.failed or step.is_copy or (step.is_answered and not self.results_apart):
            _end(call, step)
        if call.open or self.results_apart:
            for handle in filter(None, (call_id, name)):
                self.waiting[handle, step.is_answered].append(call)
        return call.span

    def _asker(self, step: Step, at: int | None) -> Reply | None:
        """The model call that asked for a tool.

        Where the step does not say, the last one asked for the first tool after it and for those that began before
        that one had ended. Calls that merely follow one another may be a program's doing, so they get none.
        """
        if type(turn := step.about.get("turn")) is int:
            return self.replies.get(turn)
        if self.latest and self.calls and (last := self.calls[-1][0]).span.parent_span_id == self.latest.span.span_id:
            overlaps = at < last.span.end_time_ns - 1000 if at else False
            if not (overlaps or (self.results_apart and last.open and not self.calls[-1][1].is_answered)):
                self.latest = None
        return None if step.is_copy else self.latest

    def _asked(self, result: Step) -> Call | None:
        """The earliest open call with the result's id or else its name. An error ends only one without a result."""
        for handle in filter(None, (result.call_id, result.name)):
            for answered in (False,) if result.step_type == "error" else (False, True):
                calls = self.waiting[handle, answered]
                while calls:
                    if (call := calls.popleft()).open or answered:
                        return call
        return None

    def _model_call(self, key: str, step: Step, at: int | None) -> Reply:
        reply = self.asking if step.step_type == "llm_response" else None
        if reply is None:
            if step.input is not None and not step.is_copy:
                self.thread.hear("user", spelled(step.input), at)
            reply = self.thread.reply(key, at)
            if self.thread.model is None and step.name:
                reply.span.name = step.name
        self.asking = reply if step.step_type == "llm_call" else None
        attributes = reply.span.attributes
        reply.say(step.reasoning, kind="reasoning")
        reply.say(spelled(step.error or step.output))
        stretch(reply.span, step.ended(at))
        if step.failed:
            reply.span.status = "error"
        if step.is_copy or _is_conversation(step.input):
            attributes["gen_ai.input.messages"], attributes[DELTA] = step.input, False
        if step.is_copy:
            attributes["gen_ai.output.messages"] = step.output
        if step.metadata:
            metering.describe(reply, step.metadata)
            if type(tools := step.metadata.get("tools")) is list:
                self.catalog = codec.encode(tools).decode()  # as text, it is parsed once for all model calls
            if type(tools) is list or (tools == AS_BEFORE and self.catalog):
                attributes["gen_ai.tool.definitions"] = self.catalog
        return reply

    def _other(self, key: str, index: int, step: Step, at: int | None) -> Span:
        """A handoff, a sub-agent or a graph's node is a step of the run. The rest is kept beside the steps."""
        kind, name, scope = step.step_type, step.name or "unknown", self.thread.scope
        own = {"input.value": step.input, "output.value": step.output if step.is_copy else step.error or step.output}
        role = step.about.get("kind") or (index in self.parents and "agent") if kind == "agent_action" else None
        if kind == "handoff" or role == "agent":
            own |= {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": name}
        elif role == "node":
            own |= {"openinference.span.kind": "CHAIN", "gen_ai.task.name": name}
        elif kind == "tool_call":
            # It never ran, so it is only a request. Its span has the id that the call will have once it has run.
            if reply := self._asker(step, at):
                reply.parts.append({"type": "tool_call", "id": step.call_id, "name": name, "arguments": step.input})
            kind, name = "tool", f"{name} (pending)"
        span = self.thread.span(kind, key, f"{kind} {name}", at, scope.span_id if scope else None, own)
        span.status = "error" if step.failed else "ok"
        stretch(span, step.ended(at))
        self.session.done.append(span)
        return span


def _is_conversation(value: Any) -> bool:
    return type(value) is list and bool(value) and all(type(each) is dict and "role" in each for each in value)


def _arguments(name: str, given: Any) -> Any:
    """Bare text or a list of words would be taken for a command, which it is only for a tool that runs one."""
    given = codec.parsed(given)
    if not isinstance(given, (str, list)):
        return given
    values, names = [given] if isinstance(given, str) else given, _POSITIONS.get(name, ())
    if names and len(values) == len(names):
        return dict(zip(names, values, strict=True))
    return given if is_shell_call(name, given) or "test" in name else {"input": given}


def _end(call: Call, step: Step) -> None:
    result = step.about.get("output_data", step.output) if type(step.output) is str else step.output
    text = spelled(step.error if step.failed and step.error and not step.is_copy else result)
    call.write(text, None)
    call.end(failed=step.failed or (not step.is_copy and reads_as_failure(text)))
