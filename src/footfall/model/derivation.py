"""From spans to their facts: everything that can be told from one span alone, worked out once when it arrives."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import batched
from operator import attrgetter
from typing import Any

from zlib_ng.zlib_ng import crc32

from footfall.model import caching, catalogs, messages, payload, setup
from footfall.model.codec import canonical
from footfall.model.conventions import (
    LLM,
    NODE,
    TOOL,
    Attributes,
    Layout,
    amount,
    count,
    is_node,
    kind_of,
    layout_of,
    names_of,
    node_name,
    text,
)
from footfall.model.facts import Facts, joined, key_of
from footfall.model.span import (
    CACHE_WRITE_1H,
    DECLINED,
    DELTA,
    EXIT_CODE,
    FOLDER,
    INPUT_HOLDS_CACHE,
    MEMBERS,
    REJECTED,
    SOURCE,
    STATUS_DESCRIPTION,
    UNFINISHED,
    UNTIMED,
    Span,
)
from footfall.model.tools import DEFAULT, ToolFacts, ToolRules, tool_facts
from footfall.model.tools.knowledge import MEMORY_SPANS
from footfall.model.tools.traits import OF_IDLE_CALL

# Frameworks raise these to pause for approval or to hand over to another agent. Nothing has failed.
_CONTROL_FLOW = frozenset(
    ("GraphInterrupt", "NodeInterrupt", "GraphBubbleUp", "ParentCommand", "ApprovalRequired", "CallDeferred")
)
_LEADING_NAME = re.compile(r"^[\w.]+")
_BY_NAME = attrgetter("span.name")
_AT_ONCE = 200  # spans, which stay in the processor's cache from one stage to the next


class _Work:
    """A span on its way through the stages."""

    __slots__ = ("facts", "layout", "request", "response", "span")
    request: Any
    response: Any

    def __init__(self, span: Span) -> None:
        self.span, self.layout = span, layout_of(tuple(span.attributes))
        self.facts = Facts(
            span.tenant,
            span.trace_id,
            span.span_id,
            span.parent_span_id or None,
            span.name,
            span.service,
            span.status,
            span.start_time_ns,
            span.end_time_ns,
        )
        _read_identity(self.facts, span.attributes, self.layout)


def derive(span: Span, rules: ToolRules = DEFAULT) -> Facts:
    try:
        return _derive([span], rules)[0]
    except Exception:  # one odd span must not block all that come after it
        work = _Work(span)
        work.facts.name, work.facts.underived = span.name, True
        payload.split(span, work.layout, work.facts)
        return work.facts


def derive_all(spans: Iterable[Span], rules: ToolRules = DEFAULT) -> list[Facts]:
    """As `derive` of each, in two thirds of the time."""
    found = []
    for some in batched(spans, _AT_ONCE, strict=False):
        try:
            found += _derive(some, rules)
        except Exception:
            found += [derive(span, rules) for span in some]
    return found


def _derive(spans: Sequence[Span], rules: ToolRules) -> list[Facts]:
    """One stage at a time, and like spans together: the processor then predicts the interpreter's branches."""
    works = list(map(_Work, spans))
    alike = sorted(works, key=_BY_NAME)
    for work in alike:
        _read_kind(work.facts, work.span, work.layout, rules)
    for work in alike:
        work.request, work.response = payload.split(work.span, work.layout, work.facts)
    for work in alike:
        if work.request is not None:
            work.facts.digest = key_of(canonical(work.request))
    calls = []
    for work in alike:
        facts = work.facts
        if facts.span_kind == LLM:
            _read_request(facts, work.span.attributes, work.layout, work.request)
            if facts.output is None or "tool" in facts.output or "function" in facts.output:
                facts.calls = joined(messages.requested(work.response)) or None
        elif work.layout.setup:
            facts.setup = setup.of_span(work.span.attributes, work.layout.setup)
        if facts.span_kind == TOOL:
            calls.append(work)
    for work, did in zip(calls, [_judged(work, rules) for work in calls], strict=True):
        _read_call(work.facts, work.span.attributes, did)
    return [work.facts for work in works]


def _read_kind(facts: Facts, span: Span, layout: Layout, rules: ToolRules) -> None:
    attributes = span.attributes
    kind = facts.span_kind = kind_of(attributes, layout)
    tool, facts.own_agent = names_of(attributes, layout)
    if kind == LLM or layout.model or layout.input_tokens or layout.output_tokens or layout.tokens or layout.cost:
        _read_usage(facts, attributes, layout)
    facts.name = (facts.model if kind == LLM else tool if kind == TOOL else facts.own_agent) or span.name
    if rules.nodes and kind is None and is_node(span.name, attributes, layout):
        facts.span_kind, facts.name = NODE, node_name(span.name, attributes, layout)
    if layout.unfinished:
        facts.unfinished = attributes[UNFINISHED] is True
    if layout.dropped:
        facts.incomplete = bool(count(attributes, layout.dropped))
    if span.status != "ok" and span.status.lower() == "error":
        facts.error = not _is_control_flow(span)
    if type(operation := attributes.get("gen_ai.operation.name")) is str and operation in MEMORY_SPANS:
        facts.memory = MEMORY_SPANS[operation]


def _judged(work: _Work, rules: ToolRules) -> ToolFacts:
    attributes = work.span.attributes
    failed = work.facts.error or attributes.get(EXIT_CODE) not in (None, 0, "0", "")
    if work.layout.failure and not failed and not _is_control_flow(work.span):
        failed = attributes.get("gen_ai.tool.status") == "error" or bool(attributes.get("error.type"))
    folder = folder if type(folder := attributes.get(FOLDER)) is str else ""
    return tool_facts(work.facts.name, work.request, work.response, rules, folder, failed)


def _read_call(facts: Facts, attributes: Attributes, did: ToolFacts) -> None:
    facts.declined = attributes.get(DECLINED) is True
    if not facts.declined and attributes.get(REJECTED) is not True:
        facts.edit, facts.test, facts.traits = did.edit, did.test, did.traits
        if did.deleted or did.skills or did.memory:
            facts.deleted, facts.skill = joined(did.deleted) or None, joined(did.skills) or None
            facts.memory = facts.memory or did.memory
    else:
        facts.traits = did.traits & OF_IDLE_CALL
    if facts.output is not None:
        facts.result_checksum = crc32(facts.output.encode(errors="replace"))
    if did.files:
        facts.file = joined(did.files)
    if facts.edit:
        facts.added = key_of(did.added.encode()) if did.added else None
        facts.removed = key_of(did.removed.encode()) if did.removed else None
    facts.error = did.failed and not facts.declined


def _read_request(facts: Facts, attributes: Attributes, layout: Layout, request: Any) -> None:
    catalog = None
    if layout.catalog or type(request) is dict:
        catalog = catalogs.offered(attributes, layout.catalog, request, incomplete=facts.incomplete)
    if catalog is not None and catalog.names is not None:
        facts.own_catalog = joined(catalog.names)
    prompt = setup.prompt_label(request, is_delta=bool(facts.source) or DELTA in attributes)
    facts.setup = setup.of_call(attributes, layout.setup, prompt, catalog, facts.incomplete)


def _read_identity(facts: Facts, attributes: Attributes, layout: Layout) -> None:
    facts.session = text(attributes, layout.session)
    if layout.conversation:
        facts.conversation = text(attributes, layout.conversation)
    if layout.association:
        facts.association = text(attributes, layout.association)
    if layout.outcome:
        facts.declared_outcome = text(attributes, layout.outcome)
    if layout.grade or layout.task:
        facts.grade, facts.task = text(attributes, layout.grade), text(attributes, layout.task)
        facts.trial = count(attributes, layout.trial)
    if SOURCE in attributes:
        facts.source = str(attributes[SOURCE])
        facts.untimed = attributes.get(UNTIMED) is True
        if MEMBERS in attributes:
            facts.members = text(attributes, (MEMBERS,))


def _read_usage(facts: Facts, attributes: Attributes, layout: Layout) -> None:
    facts.model = text(attributes, layout.model)
    facts.provider = text(attributes, layout.provider)
    sent = facts.context = facts.input_tokens = count(attributes, layout.input_tokens)
    received = facts.output_tokens = count(attributes, layout.output_tokens)
    if layout.tokens:
        facts.tokens = count(attributes, layout.tokens)
    if facts.tokens is None and sent is not None and received is not None:
        facts.tokens = sent + received
    if layout.cost:
        facts.metered_cost = amount(attributes, layout.cost)
    if layout.cache_read or layout.cache_write:
        facts.cache_read = count(attributes, layout.cache_read)
        facts.cache_write = count(attributes, layout.cache_write)
        if CACHE_WRITE_1H in attributes:
            facts.cache_write_1h = count(attributes, (CACHE_WRITE_1H,))
        cached = (facts.cache_read or 0) + (facts.cache_write or 0)
        if cached and sent is not None:
            inclusive = attributes.get(INPUT_HOLDS_CACHE)
            if inclusive is None and layout.cache_breakdown:
                inclusive = cached <= sent
            elif inclusive is None:
                inclusive = caching.counts_cache_as_input(facts.provider, facts.model)
            if inclusive is None and facts.tokens == sent + cached + (received or 0):
                inclusive = False
            facts.context = None if inclusive is None else sent if inclusive else sent + cached


def _is_control_flow(span: Span) -> bool:
    raised = [event.attributes.get("exception.type") for event in span.events if event.name == "exception"]
    raised = [name for name in (*raised, span.attributes.get("error.type")) if name]
    # Some instrumentors keep only the exception's text, such as `GraphInterrupt((Interrupt(...),))`.
    raised = raised or _LEADING_NAME.findall(str(span.attributes.get(STATUS_DESCRIPTION, "")))
    return bool(raised) and all(str(name).rpartition(".")[2] in _CONTROL_FLOW for name in raised)
