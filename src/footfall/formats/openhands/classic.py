"""The event stream of OpenHands 0.x: actions, and observations that name their cause."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import msgspec

from footfall.formats import litellm
from footfall.formats.builder import Thread
from footfall.formats.chat import Message
from footfall.formats.content import nanoseconds, text_of
from footfall.formats.openhands.run import Metrics, Run
from footfall.formats.steps import Reply

# The tool behind each action, for logs from before function calling, which name none.
_TOOLS = {
    "run": "execute_bash",
    "run_ipython": "execute_ipython_cell",
    "browse": "web_read",
    "browse_interactive": "browser",
    "edit": "edit_file",
    "write": "write_file",
    **{
        name: name
        for name in ("read", "delegate", "think", "call_tool_mcp", "task_tracking", "add_task", "modify_task")
    },
}
_ARGUMENTS = ("command", "code", "path", "url", "browser_actions", "agent", "inputs", "name", "arguments", "task_list")
_EDIT_ARGUMENTS = ("content", "file_text", "old_str", "new_str")
_BOOKKEEPING = frozenset(
    ("null", "change_agent_state", "agent_state_changed", "recall", "start", "init", "pause", "resume", "stop")
) | {"push", "send_pr", "condensation_request", "loop_recovery", "loop_detection", "chat", "message"}


class _Choice(msgspec.Struct, gc=False):
    message: Message


class _Response(msgspec.Struct, gc=False):
    id: str | None = None
    model: str | None = None
    choices: list[_Choice] = []
    usage: litellm.Usage | None = None


class _Origin(msgspec.Struct, gc=False):
    function_name: str
    tool_call_id: str = ""
    model_response: _Response = msgspec.field(default_factory=_Response)
    total_calls_in_response: int = 1


class _Action(msgspec.Struct, gc=False):
    action: str
    id: int | None = None
    source: str | None = None
    timestamp: str | None = None
    args: dict[str, Any] | None = None
    tool_call_metadata: _Origin | None = None
    llm_metrics: Metrics | None = None


class _Observation(msgspec.Struct, gc=False):
    observation: str
    cause: int | None = None
    timestamp: str | None = None
    content: str | None = None
    extras: dict[str, Any] | None = None


def is_event(record: Any) -> bool:
    if type(record) is not dict:
        return False
    if type(record.get("action")) is str:
        return type(record.get("args")) is dict and ("source" in record or "message" in record)
    return type(record.get("observation")) is str and type(record.get("extras")) is dict and "content" in record


class ClassicRun(Run):
    def __init__(self, thread: Thread, note: Callable[[str], None]) -> None:
        super().__init__(thread, note)
        self._calls_left = 0  # of the latest model call
        self._latest: str | None = None  # the key of the latest action, if that was a tool call
        self._keys: dict[int | None, str] = {}  # of tool calls, by event id
        self._unconfirmed: dict[str, str] = {}  # the keys of calls that the person was asked about, by call id

    def add(self, event: dict[str, Any], key: str) -> str | None:
        # The issue resolver writes arguments and extras at the top level.
        if "action" in event:
            action = msgspec.convert(event, _Action, strict=False)
            self.advance(nanoseconds(action.timestamp))
            return self._act(action, event if action.args is None else action.args, key)
        observation = msgspec.convert(event, _Observation, strict=False)
        self.advance(nanoseconds(observation.timestamp))
        self._observe(observation, event if observation.extras is None else observation.extras)
        return None

    def _act(self, action: _Action, args: dict[str, Any], key: str) -> str | None:
        kind, text = action.action, str(args.get("content") or "")
        self._latest = None
        if kind == "system":
            self.thread.session.describe(version=args.get("openhands_version"), folder=None)
            self.thread.hear("system", text, self.at)
            self.thread.offer(args.get("tools"))
        elif kind == "condensation":
            self.condense(args.get("summary"))
        elif kind == "message" and (action.source == "user" or (action.source is None and not self.replies)):
            self.prompt(text, key)
        elif action.source in ("user", "environment"):  # a command that the person typed is not the agent's
            pass
        elif action.tool_call_metadata:
            self._call(action, action.tool_call_metadata, args, key)
        elif kind in _TOOLS:
            self._call(action, _Origin(_TOOLS[kind]), args, key)
        elif kind in ("message", "finish", "reject"):
            self._begin(action, _Response(), key).say(text or args.get("final_thought") or args.get("thought"))
        elif kind not in _BOOKKEEPING:
            return kind
        return None

    def _begin(self, action: _Action, response: _Response, key: str) -> Reply:
        reply = self.reply(key, response.id)
        self._calls_left, cost = 0, None
        if response.model:
            reply.span.attributes["gen_ai.response.model"] = response.model
        if action.llm_metrics:  # a running total
            before = self.metrics[0].accumulated_cost if self.metrics else None
            cost = max((action.llm_metrics.accumulated_cost or 0) - (before or 0), 0)
            self.metrics = [action.llm_metrics]
        litellm.meter(reply, response.usage, cost=cost)
        return reply

    def _call(self, action: _Action, origin: _Origin, args: dict[str, Any], key: str) -> None:
        state, handle = args.get("confirmation_state") or args.get("is_confirmed"), origin.tool_call_id
        if state in ("confirmed", "rejected") and handle in self._unconfirmed:  # the same action, with the answer
            key = self._unconfirmed.pop(handle)
        else:
            self._add_call(action, origin, args, key)
        self._keys[action.id] = self._latest = key
        if state == "awaiting_confirmation":
            self._unconfirmed[handle] = key
        elif call := self.thread.session.calls.get(key):
            if state == "rejected":
                call.decline()
            elif action.action == "finish":  # nothing answers it
                call.end()

    def _add_call(self, action: _Action, origin: _Origin, args: dict[str, Any], key: str) -> None:
        response = origin.model_response
        message = response.choices[0].message if response.choices else Message(content=args.get("thought"))
        if self._calls_left > 0 and self.replies[-1][0] == response.id:
            reply = self.replies[-1][1]
        else:
            reply = self._begin(action, response, key)
            reply.say(message.reasoning_content, kind="reasoning")
            reply.say(text_of(message.content))
            self._calls_left = origin.total_calls_in_response
        self._calls_left -= 1
        asked = next((each.function for each in message.tool_calls or () if each.id == origin.tool_call_id), None)
        names = _ARGUMENTS + _EDIT_ARGUMENTS if action.action in ("edit", "write") else _ARGUMENTS
        arguments = asked.arguments if asked else {name: args[name] for name in names if args.get(name)}
        self.call(reply, key, origin.tool_call_id or key, origin.function_name, arguments)

    def _observe(self, observation: _Observation, extras: dict[str, Any]) -> None:
        kind, text, calls = observation.observation, observation.content or "", self.thread.session.calls
        if kind == "agent_state_changed" and extras.get("agent_state") == "error":
            self.thread.fail_turn()
        has_cause = observation.cause is not None and observation.cause >= 0
        key = self._keys.get(observation.cause) if has_cause else self._latest
        if kind in _BOOKKEEPING:
            return
        if key not in calls:  # such as the complaint about an answer that could not be used
            if text:
                self.thread.hear("user", text, self.at)
            return
        if call := self.answer(key or "", text):
            metadata = extras["metadata"] if type(extras.get("metadata")) is dict else extras
            if kind == "user_rejected":
                call.decline()
            elif kind == "run":
                self.end_command(call, metadata, metadata.get("exit_code"))
            else:
                call.end(failed=kind == "error" or extras.get("error") is True or text.startswith("ERROR:"))
