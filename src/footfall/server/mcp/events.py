"""The tools that list, count and read events."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any, Literal, cast

import msgspec
from msgspec import Meta

from footfall.analysis.events import results
from footfall.analysis.events.results import EventFilters, FeatureEvent, Grouping, Measure, Order
from footfall.model.codec import encode
from footfall.server.mcp.answers import Answer, Masked, facts_of, fitting_page, shortened
from footfall.server.mcp.read_step import text_page
from footfall.server.mcp.steps import as_text, glimpse
from footfall.server.mcp.tools import Arguments, Call, TenantName, Tool, Window, window_notes

_TEXT_LENGTH, _ID_LENGTH, _VALUE_LENGTH = 100, 400, 80
_LINKED = 8
_FIELDS = ("type", "operation", "status", "name", "tool", "agent", "model", "run", "tenant", "step", "start_ns")
_RANKINGS = ("by_tool", "by_agent", "by_model", "by_file", "by_skill")
_SEARCH = """
field:"exact value", or field:word with * and ? in any case. Combine with AND, OR, NOT and parentheses. A bare word \
is looked for in names, files, inputs and outputs. Fields: event_type (tool, skill, memory, file), operation (read, \
write, edit, delete, search, ...), status (success, error, completed, unknown), tool, model, file, skill, \
trajectory_id (the run), command, input, output, input.<key>, duration:>30s. Example: event_type:file AND file:*.env
"""
_ABOUT = """Each tool call is one `tool` event, and may also have `skill`, `memory` and `file` events, so never add \
them up as calls. The status `unknown` is neither a success nor a failure."""


class Search(Window, kw_only=True):
    query: Annotated[str, Meta(description=_SEARCH.strip())] = ""
    agent: Annotated[str | None, Meta(description="Only the events that ran under exactly this agent.")] = None
    tenant: TenantName = None

    def narrowing(self, call: Call) -> EventFilters:
        return cast(EventFilters, self.filters(call.caller.tenant_for(self.tenant)))


def _described(call: Call, event: FeatureEvent) -> Masked:
    facts = {name: call.masked(value) for name in _FIELDS if (value := getattr(event, name)) not in (None, "")}
    shown = {name: shortened(value, _TEXT_LENGTH) for name, value in (facts | glimpse(call, event)).items()}
    version = (
        {"version": event.version, "superseded": event.superseded} if event.version > 1 or event.superseded else {}
    )
    # An id spells out its trace's, so it would give away one that is masked.
    own_id = shortened(Masked(event.id), _ID_LENGTH) if call.masked(event.trace_id) == Masked(event.trace_id) else None
    return Masked({"id": own_id, **shown, **version})


_Paged = results.EventList | results.EventLog | results.EventSummary


def _page(ask: Callable[[int], tuple[_Paged, list[Masked]]], key: str, noun: str, limit: int) -> Answer:
    def answer(result: _Paged, rows: list[Masked], was_cut: bool) -> Answer:
        sentences = [
            f"{result.total:,} {noun}; {len(rows)} listed.",
            *["This page was cut to fit the size limit."] * was_cut,
            *window_notes(result.runs_outside_window, result.next_cursor),
        ]
        facts = facts_of(result, "events", "entries", "groups") | {"cut_to_fit": was_cut}
        return Answer(sentences, facts, {key: rows})

    return fitting_page(ask, answer, limit)


class ListEvents(Search, kw_only=True):
    order: Order = "newest"
    all_versions: Annotated[bool, Meta(description="Also the events of spans that were later sent again.")] = False
    limit: Annotated[int, Meta(ge=1, le=100, description="Events to return.")] = 20


def list_events(call: Call, asked: ListEvents) -> Answer:
    def ask(limit: int) -> tuple[_Paged, list[Masked]]:
        verb = call.history.event_log if asked.all_versions else call.history.events
        result = verb(
            asked.query, order=asked.order, limit=limit, deadline_ms=call.deadline_ms, **asked.narrowing(call)
        )
        listed = result.entries if isinstance(result, results.EventLog) else result.events
        return result, [_described(call, event) for event in listed]

    return _page(ask, "events", "events", asked.limit)


class CountEvents(Search, kw_only=True):
    by: Annotated[Grouping | None, Meta(description="Omitted: a report with totals, top lists and a trend.")] = None
    sort: Annotated[Measure, Meta(description="With `by`: most of this first.")] = "events"
    limit: Annotated[int, Meta(ge=1, le=50, description="Groups to return, or values in each top list.")] = 10


def _group(call: Call, group: results.EventGroup) -> Masked:
    facts = {name: value for name, value in facts_of(group, "query").items() if value is not None or name == "value"}
    return shortened(call.masked(facts), _VALUE_LENGTH)


def _report(call: Call, asked: CountEvents) -> Answer:
    def answer(top: int) -> Answer:
        result = call.history.event_report(asked.query, top=top, deadline_ms=call.deadline_ms, **asked.narrowing(call))
        rankings: dict[str, results.EventRanking] = {name: getattr(result, name) for name in _RANKINGS}
        remainders = {name: msgspec.to_builtins(ranking.remainder) for name, ranking in rankings.items()}
        facts = facts_of(result, *_RANKINGS) | {"remainders": remainders, "cut_to_fit": top < asked.limit}
        sentences = [
            f"{result.total_events:,} events in {result.trajectories:,} runs.",
            f"{result.failed_tool_events:,} of {result.tool_events:,} tool calls failed.",
            *(f"{name}: {encode(facts[name]).decode()}" for name in ("by_status", "by_operation", "trend")),
            f"Beyond each top list: {encode(remainders).decode()}",
            *window_notes(result.runs_outside_window, None),
        ]
        listed = {name: [_group(call, group) for group in ranking.top] for name, ranking in rankings.items()}
        whole = Answer(sentences, facts, listed)
        return whole if whole.fits() or not top else answer(top // 2)

    return answer(asked.limit)


def count_events(call: Call, asked: CountEvents) -> Answer:
    if (by := asked.by) is None:
        return _report(call, asked)

    def ask(limit: int) -> tuple[_Paged, list[Masked]]:
        result = call.history.event_summary(
            asked.query, by=by, sort=asked.sort, limit=limit, deadline_ms=call.deadline_ms, **asked.narrowing(call)
        )
        return result, [_group(call, group) for group in result.groups]

    return _page(ask, "groups", f"{by}s with events", asked.limit)


class ReadEvent(Arguments, kw_only=True):
    id: Annotated[str, Meta(description="An event's id, from list_events.")]
    part: Literal["input", "output"] = "output"
    offset: Annotated[int, Meta(ge=0, description="The character to start at.")] = 0
    tenant: TenantName = None


def read_event(call: Call, asked: ReadEvent) -> Answer:
    tenant = call.caller.tenant_for(asked.tenant)
    evidence = call.history.evidence(asked.id, tenant=tenant, deadline_ms=call.deadline_ms)
    linked = call.history.event(asked.id, tenant=tenant, deadline_ms=call.deadline_ms).linked[:_LINKED]
    others = [{name: call.masked(getattr(each, name)) for name in ("type", "operation", "name")} for each in linked]
    about = {"event": _described(call, evidence.event), "linked": shortened(Masked(others), _TEXT_LENGTH)}
    return text_page(as_text(call, getattr(evidence, asked.part)), asked.part, asked.offset, about)


TOOLS: tuple[Tool[Any], ...] = (
    Tool(
        "list_events",
        "List tool, skill, memory and file events",
        f"List what agents did with tools, skills, memory and files, in order of time. {_ABOUT} Use read_event for an "
        "event's input and output, and read_run(run, first_step=step) for what came around it.",
        ListEvents,
        list_events,
    ),
    Tool(
        "count_events",
        "Count events",
        "Count what agents did with tools, skills, memory and files, and how much of it failed: as one report, or by "
        f"run, agent, model or tool. A good start when you do not know what to search for. {_ABOUT}",
        CountEvents,
        count_events,
    ),
    Tool(
        "read_event",
        "Read an event's evidence",
        "Read one event's whole input or output as it was at that version, and the other events of its call. A long "
        "text comes in pages: continue from next_offset. A version that is gone is an error, never a newer version.",
        ReadEvent,
        read_event,
    ),
)
