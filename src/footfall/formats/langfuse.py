"""Langfuse traces: the web app's download, the API's answers, and exported lists of observations."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec

from footfall.formats.content import nanoseconds
from footfall.formats.files import LogFile
from footfall.formats.steps import COST
from footfall.model import codec
from footfall.model.caching import bucket_of
from footfall.model.conventions import LLM, TOOL, kind_of, layout_of
from footfall.model.span import INPUT_HOLDS_CACHE, SOURCE, STATUS_DESCRIPTION, UNFINISHED, Span

NAME = "langfuse"
_OPERATIONS = {"GENERATION": "chat", "TOOL": "execute_tool", "AGENT": "invoke_agent", "EMBEDDING": "embeddings"}
_SIDES = {
    LLM: ("gen_ai.input.messages", "gen_ai.output.messages"),
    TOOL: ("gen_ai.tool.call.arguments", "gen_ai.tool.call.result"),
}
_TOOL_PREFIXES = ("execute_tool ", "running tool: ")
_SAMPLING = ("temperature", "top_p", "top_k", "max_tokens", "seed", "frequency_penalty", "presence_penalty")
_decode = msgspec.json.Decoder().decode


class _Observation(msgspec.Struct, rename="camel", gc=False):
    id: str
    type: str
    start_time: str
    trace_id: str | None = None
    parent_observation_id: str | None = None
    session_id: str | None = None
    end_time: str | None = None
    name: str | None = None
    level: str | None = None
    status_message: str | None = None
    input: Any = None
    output: Any = None
    metadata: Any = None
    model: str | None = None
    provided_model_name: str | None = None
    model_parameters: Any = None
    usage_details: dict[str, float | None] | None = None
    usage: dict[str, Any] | None = None
    provided_cost_details: dict[str, float | None] | None = None


# Exports to blob storage spell the same fields with underscores.
_CAMEL = dict(zip(_Observation.__struct_fields__, _Observation.__struct_encode_fields__, strict=True))


def recognises(record: Any) -> bool:
    return any(map(_is_observation, next(_traces(record), ({}, []))[1][:1]))


def read(log: LogFile, companions: Sequence[str]) -> Iterator[Span]:
    for record in log.records(_decode):
        spans = []
        for trace, observations in _traces(record):
            if not observations:
                log.note("a trace without observations")
            for item in observations:
                try:
                    spans.append(_span(_observation(item), trace))
                except ValueError as error:
                    log.skip(f"not an observation: {error}")
        _order(spans)
        yield from spans


def _order(spans: list[Span]) -> None:
    """Langfuse keeps milliseconds, so starts often tie. Move them by nanoseconds until they follow cause and effect."""
    children: dict[tuple[str, str | None], list[Span]] = {}
    for span in spans:
        children.setdefault((span.trace_id, span.parent_span_id), []).append(span)
        if span.start_time_ns == span.end_time_ns > 0:  # it was over before whatever else began in that millisecond
            span.start_time_ns = span.end_time_ns = span.start_time_ns - 1
    known = {(span.trace_id, span.span_id) for span in spans}
    parents = [span for span in spans if (span.trace_id, span.parent_span_id) not in known]
    for parent in parents:
        for child in children.pop((parent.trace_id, parent.span_id), ()):
            if (lag := parent.start_time_ns + 1 - child.start_time_ns) > 0:
                child.start_time_ns, child.end_time_ns = child.start_time_ns + lag, child.end_time_ns + lag
            parents.append(child)


def _is_observation(item: Any) -> bool:
    has_parent = isinstance(item, dict) and ("parentObservationId" in item or "parent_observation_id" in item)
    has_trace = isinstance(item, dict) and "traceId" in item and "startTime" in item
    return (has_parent or has_trace) and "id" in item and str(item.get("type")).isupper()


def _traces(record: Any) -> Iterator[tuple[dict[str, Any], list[Any]]]:
    """Each trace's own fields, which a bare observation lacks, and its observations."""
    if isinstance(record, dict):
        record = next((record[key] for key in ("data", "traces") if isinstance(record.get(key), list)), record)
    for item in record if isinstance(record, list) else [record]:
        trace = _object(_object(item).get("trace")) or _object(item)
        held = _object(item).get("observations", trace.get("observations"))
        yield (trace, held) if isinstance(held, list) else ({}, [item])


def _observation(item: Any) -> _Observation:
    if isinstance(item, dict) and "start_time" in item:
        item = {_CAMEL.get(key, key): value for key, value in item.items()}
    return msgspec.convert(item, _Observation, strict=False)


def _unquoted(value: Any) -> Any:
    """The download holds values as JSON text, so a plain string may have gained quotes."""
    if isinstance(value, str) and value[:1] == value[-1:] == '"':
        with suppress(ValueError):
            return codec.decode(value)
    return value


def _object(value: Any) -> dict[str, Any]:
    return found if isinstance(found := codec.parsed(_unquoted(value)), dict) else {}


def _span(seen: _Observation, trace: dict[str, Any]) -> Span:
    trace_id, start, end = seen.trace_id or trace.get("id"), nanoseconds(seen.start_time), nanoseconds(seen.end_time)
    if not (trace_id and seen.id) or start is None:
        raise ValueError("startTime is no ISO 8601 time" if trace_id and seen.id else "no id or no traceId")
    metadata = _object(seen.metadata)
    resource = _object(metadata.get("resourceAttributes"))
    # What came in over OpenTelemetry keeps its own attributes here.
    attributes = dict(_object(metadata.get("attributes")))
    session = seen.session_id or trace.get("sessionId") or trace.get("session_id") or attributes.get("session.id")
    attributes |= {SOURCE: NAME, "session.id": str(session or trace_id)}
    optional = {
        "langgraph_node": metadata.get("langgraph_node"),
        "service.version": trace.get("release") or trace.get("version") or resource.get("service.version"),
        "deployment.environment.name": trace.get("environment"),
        STATUS_DESCRIPTION: seen.status_message,
        UNFINISHED: end is None and (seen.type != "TOOL" or (seen.output is None and seen.level != "ERROR")),
    }
    attributes |= {key: value for key, value in optional.items() if value}

    name, kind = seen.name or seen.type.lower(), _set_kind(seen, attributes)
    for key, value in zip(
        _SIDES.get(kind or "", ("input.value", "output.value")), (seen.input, seen.output), strict=True
    ):
        # Langfuse takes the empty request of Google's ADK for a tool's; the real one is among the attributes.
        if value is not None and not (value in ("{}", {}) and "gcp.vertex.agent.tool_response" in attributes):
            attributes[key] = _unquoted(value)
    if kind == LLM:
        _set_request(seen, metadata, attributes)
        _set_usage(seen, attributes)
    elif seen.type == "TOOL" and "tool.name" not in attributes:
        prefix = next(filter(name.startswith, _TOOL_PREFIXES), "")
        attributes.setdefault("gen_ai.tool.name", name.removeprefix(prefix))
    elif seen.type == "AGENT" and "agent.name" not in attributes:
        attributes.setdefault("gen_ai.agent.name", name.removeprefix("invoke_agent "))

    service = str(resource.get("service.name") or "unknown_service")
    service = str(trace.get("name") or NAME) if service.startswith("unknown_service") else service
    status = "error" if seen.level == "ERROR" else "" if end is None else "ok"
    return Span(
        str(trace_id),
        seen.id,
        name,
        service,
        start,
        end or start,
        seen.parent_observation_id or None,
        status,
        attributes,
    )


def _set_kind(seen: _Observation, attributes: dict[str, Any]) -> str | None:
    """In older traces tool calls and agents have the type SPAN, so for those the rest of the record decides."""
    if seen.type in _OPERATIONS:
        attributes["gen_ai.operation.name"] = _OPERATIONS[seen.type]
    elif seen.type == "SPAN" and "langgraph_node" in attributes and _is_tool_message(seen):
        attributes["gen_ai.operation.name"] = "execute_tool"
    layout = layout_of(tuple(attributes))
    kind = kind_of(attributes, layout)
    if seen.type != "GENERATION" and (kind == LLM or (kind is None and not layout.kind)):
        attributes.pop("gen_ai.operation.name", None)
        attributes["openinference.span.kind"] = "CHAIN" if seen.type in ("SPAN", "CHAIN") else "PROMPT"
        return None
    return kind


def _is_tool_message(seen: _Observation) -> bool:
    output = _object(seen.output)
    message = _object(output.get("kwargs")) or output
    return "tool_call_id" in message and message.get("name") == seen.name


def _set_request(seen: _Observation, metadata: dict[str, Any], attributes: dict[str, Any]) -> None:
    if model := seen.model or seen.provided_model_name:
        attributes.setdefault("gen_ai.request.model", model)
        attributes.setdefault("gen_ai.response.model", model)
    for key, value in _object(seen.model_parameters).items():
        if key in _SAMPLING and value is not None:
            attributes.setdefault(f"gen_ai.request.{key}", value)
    # `toolDefinitions` is left alone: it is empty also where tools were offered, and leaves out built-in ones.
    tools = _object(seen.input).get("tools") or metadata.get("tools")
    if tools and isinstance(tools, list):
        attributes.setdefault("gen_ai.tool.definitions", tools)


def _set_usage(seen: _Observation, attributes: dict[str, Any]) -> None:
    if cost := (seen.provided_cost_details or {}).get("total"):
        attributes[COST] = cost
    if layout_of(tuple(attributes)).input_tokens:
        return  # the instrumentor's own counts, in a convention that says how to read them
    usage = seen.usage if not seen.usage_details and seen.usage and seen.usage.get("unit") in (None, "TOKENS") else None
    counts = {key: int(n) for key, n in (seen.usage_details or usage or {}).items() if isinstance(n, int | float)}
    if not any(counts.values()):
        return  # Langfuse writes zeros for a call without usage
    # Langfuse prices each key once, so `input` leaves out `input_cached_tokens`, and `output` its reasoning.
    buckets: dict[str, int] = {}
    for key, number in counts.items():
        side = next((side for side in ("input", "output") if key == side or key.startswith(side + "_")), None)
        if bucket := bucket_of(key) or side:
            buckets[bucket] = buckets.get(bucket, 0) + number
    cached = buckets.get("read", 0) + buckets.get("write", 0)
    sent, received = buckets.get("input"), buckets.get("output")
    if cached and sent is not None:
        # Older SDKs left the cached tokens in `input` as well, which shows in the total.
        attributes[INPUT_HOLDS_CACHE] = cached <= sent and counts.get("total") == sent + counts.get("output", 0)
    if received is not None and counts.get("total") == counts.get("input", 0) + counts.get("output", 0):
        received = counts.get("output", received)
    keys = ("input_tokens", "output_tokens", "cache_read.input_tokens", "cache_creation.input_tokens")
    for key, value in zip(keys, (sent, received, buckets.get("read"), buckets.get("write")), strict=True):
        if value is not None:
            attributes[f"gen_ai.usage.{key}"] = value
