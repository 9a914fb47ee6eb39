"""The span: what every source becomes, and the only thing that footfall takes as true."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec

Id = Annotated[str, msgspec.Meta(min_length=1)]
Nanoseconds = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Tenant = Annotated[str, msgspec.Meta(pattern=r"^([a-z0-9][a-z0-9._-]*)?\Z", max_length=64)]

# What a log's reader knows and the telemetry conventions have no attribute for.
SOURCE = "footfall.source"  # the log's format; such a run's outcome is never guessed from its last span
RUN_TOTAL = "total"  # the name of a reader's span for usage that its log gives only for the whole run
TRACE_SOURCE = "trajex"  # that of a trace, in which a tool call has a turn only if it sits under a model call
MEMBERS = "footfall.members"  # on a trace's root: the ids of its spans, with spaces between
COPY_SERVICE = "copy"  # that of a trace which was made from spans
COPY_OF = "footfall.copy_of"  # on a step of a trace that was made from spans: its span's ids
UNTIMED = "footfall.untimed"  # true: the times only keep the order, and say nothing about the clock
DECLINED = "footfall.tool.declined"  # true: the person refused the call or the harness cancelled it, so it did not run
REJECTED = "footfall.tool.rejected"  # true: the harness would not start the command; an error, though nothing ran
UNFINISHED = "footfall.tool.unfinished"  # true: the log never says how the call ended
CACHE_WRITE_1H = "footfall.usage.cache_write_1h_tokens"  # the part of the cache writes that is kept for an hour
TASK = "footfall.task.id"  # on any span of a run: what it attempted. Runs of one agent with one task are its trials
TRIAL = "footfall.task.trial"
GRADE = "footfall.grade"  # an outside grader's outcome, which beats the one that the run declares
REWARD = "footfall.reward"
INPUT_HOLDS_CACHE = "footfall.usage.input_includes_cache"  # true or false, whatever the provider's habit is
FOLDER = "process.working_directory"  # on a tool call: where its relative paths start
DELTA = "traza.input.delta"  # true: the input holds only what is new since the previous model call
EXIT_CODE = "process.exit.code"
DROPPED_ATTRIBUTES = "otel.dropped_attributes_count"  # above zero: the span is incomplete
STATUS_DESCRIPTION = "otel.status_description"


class Event(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    name: str
    timestamp_ns: Nanoseconds
    attributes: dict[str, Any] = {}


class Link(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    trace_id: Id
    span_id: Id
    attributes: dict[str, Any] = {}


class Span(msgspec.Struct, forbid_unknown_fields=True):
    """One timed operation. Its identity is (tenant, trace_id, span_id)."""

    trace_id: Id
    span_id: Id
    name: str
    service: str
    start_time_ns: Nanoseconds
    end_time_ns: Nanoseconds
    parent_span_id: str | None = None
    status: str = ""
    attributes: dict[str, Any] = {}
    events: tuple[Event, ...] = ()
    links: tuple[Link, ...] = ()
    tenant: Tenant = msgspec.field(default="", name="$tenant")


class UnusualSpan(Span):
    """A span that was sent with more than `Span` can hold."""

    extra: dict[str, Any] = {}  # keys that mean nothing to footfall, returned untouched
    sent: bytes | None = None  # the span as JSON, where decoding lost something (NaN, half a surrogate pair)
