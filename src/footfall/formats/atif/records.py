"""The parts of an ATIF trajectory that matter. Later versions only add fields, so one shape fits them all."""

from __future__ import annotations

from typing import Any

import msgspec

from footfall.formats.content import Content


class Extra(msgspec.Struct, gc=False):
    """What Harbor's converters keep of an agent's own log. `extra` is free-form, so any of it may be anything."""

    is_error: Any = None
    tool_result_is_error: Any = None
    is_sidechain: Any = None
    agent_id: Any = None
    cache_creation_input_tokens: Any = None


class Reference(msgspec.Struct, gc=False):
    trajectory_id: str | None = None
    trajectory_path: str | None = None
    session_id: str | None = None


class Result(msgspec.Struct, gc=False):
    source_call_id: str | None = None
    content: Content = None
    subagent_trajectory_ref: list[Reference] | None = None
    extra: Extra | None = None


class Observation(msgspec.Struct, gc=False):
    results: list[Result] | None = None


class ToolCall(msgspec.Struct, gc=False):
    function_name: str
    tool_call_id: str | None = None
    arguments: Any = None


class Metrics(msgspec.Struct, gc=False):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    cached_tokens: int | None = None
    cost_usd: float | None = None
    extra: Extra | None = None


class Step(msgspec.Struct, gc=False):
    source: str
    timestamp: str | None = None
    model_name: str | None = None
    message: Content = None
    reasoning_content: str | None = None
    tool_calls: list[ToolCall] | None = None
    observation: Observation | None = None
    metrics: Metrics | None = None
    is_copied_context: bool | None = None
    llm_call_count: int | None = None
    extra: Extra | None = None

    @property
    def results(self) -> list[Result]:
        return (self.observation and self.observation.results) or []


class Agent(msgspec.Struct):
    name: str | None = None
    version: str | None = None
    model_name: str | None = None
    tool_definitions: Any = None
    extra: dict[str, Any] | None = None


class Totals(msgspec.Struct):
    total_prompt_tokens: int | None = None
    total_completion_tokens: int | None = None
    total_cost_usd: float | None = None


class Trajectory(msgspec.Struct):
    agent: Agent
    steps: list[msgspec.Raw]
    session_id: str | None = None
    trajectory_id: str | None = None
    final_metrics: Totals | None = None
    continued_trajectory_ref: str | Reference | None = None
    subagent_trajectories: list[Trajectory] | None = None


decode = msgspec.json.Decoder(Trajectory, strict=False).decode
decode_step = msgspec.json.Decoder(Step, strict=False).decode
