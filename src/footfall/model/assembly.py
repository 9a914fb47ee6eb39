"""Run assembly: the facts that need the whole run, worked out from span facts and never from payloads."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from operator import attrgetter

import msgspec

from footfall.model import copies
from footfall.model.conventions import LLM, NODE, TOOL
from footfall.model.facts import SEPARATOR, Facts, joined
from footfall.model.identity import TRACE_PREFIX, Tree, group_runs, is_misfiled
from footfall.model.run_facts import RunFacts, summarise
from footfall.model.span import TRACE_SOURCE
from footfall.model.tools.traits import CREATES, NEW_TEST, OWN_TEST, REPEAT, TEST_FILE

_BY_START = attrgetter("start", "trace_id", "span_id")
_OWN_AGENT = attrgetter("own_agent")


class Run(msgspec.Struct):
    facts: RunFacts
    steps: list[Facts]
    others: list[Facts]
    revisions: Sequence[Facts]  # each span's are oldest first


def assemble(spans: Sequence[Facts]) -> list[Run]:
    """The runs that these spans make up, least recently active first. Resends come after what they replace."""
    groups, replaced = group_runs(spans)
    runs = [assemble_run(*key, members, replaced.get(key, ())) for key, members in groups.items()]
    return sorted(runs, key=lambda run: (run.facts.last_start, run.facts.tiebreak))


def assemble_run(tenant: str, run_id: str, spans: list[Facts], revisions: Sequence[Facts] = ()) -> Run:
    if not (aside := copies.set_aside(spans, lambda part: _assembled(tenant, run_id, part, ()).steps)):
        return _assembled(tenant, run_id, spans, revisions)
    ids = set(map(id, aside))
    run = _assembled(tenant, run_id, [span for span in spans if id(span) not in ids], revisions)
    for span in aside:
        span.kind, span.billed, span.set_aside = None, False, True
    run.others = sorted([*run.others, *aside], key=_BY_START)
    run.facts.others, run.facts.received = len(run.others), max(span.received for span in spans)
    run.facts.traces = joined(sorted({span.trace_id for span in spans}))
    return run


def _assembled(tenant: str, run_id: str, spans: list[Facts], revisions: Sequence[Facts]) -> Run:
    spans.sort(key=_BY_START)
    tree = Tree(spans)
    for span, agent in zip(spans, tree.nearest(_OWN_AGENT), strict=True):
        span.kind, span.agent, span.offered = span.span_kind, agent, span.own_catalog
        span.turn = span.in_catalog = span.unknown_calls = None
        span.parallel = span.set_aside = False
    misfiled = [span for span in spans if is_misfiled(span, run_id)] if run_id.startswith(TRACE_PREFIX) else []
    for span in misfiled:
        span.kind = None
    _fold_model_calls(tree)
    _mark_billed(tree)
    for span in misfiled:
        span.billed = False
    steps = _link_turns(tree)
    mark_recurrences(steps)
    facts = summarise(tenant, run_id, spans, steps)
    facts.revisions = len(revisions)
    return Run(facts, steps, [span for span in spans if span.kind is None], revisions)


def _fold_model_calls(tree: Tree) -> None:
    """Leave one step where a framework and a provider's client both recorded a model call."""
    spans, parents = tree.spans, tree.parents
    above_calls = {parent for span, parent in zip(spans, parents, strict=True) if span.kind == LLM and parent >= 0}
    if all(_is_apart(tree, parent) for parent in above_calls):
        return
    enclosing = tree.nearest(_as_call)
    inner_calls: dict[int, list[Facts]] = {}
    outer_call: dict[int, Facts] = {}
    for span, parent in zip(spans, parents, strict=True):
        outer = enclosing[parent] if span.kind == LLM and parent >= 0 else None
        # Some logs make each call the child of the one before it. Those do not overlap.
        if outer and outer is not span and outer.kind == LLM and (span.start < outer.end or span.start == outer.start):
            inner_calls.setdefault(id(outer), []).append(span)
            outer_call[id(span)] = outer
            if span.offered is None:
                span.offered = outer.offered
    for outer in outer_call.values():
        outer.kind = None
    for innermost in [span for span in spans if span.kind == LLM]:
        records = [innermost]
        while (outer := outer_call.get(id(records[-1]))) and len(inner_calls[id(outer)]) == 1:
            records.append(outer)
        # Of equals, `max` takes the innermost.
        usage = _usage(max(records, key=lambda call: (call.reports_usage, bool(call.cache_read or call.cache_write))))
        kept = max([call for call in records if _usage(call) == usage], key=_content)
        innermost.kind, kept.kind = None, LLM
        if kept.offered is None:
            kept.offered = innermost.offered


def _as_call(span: Facts) -> Facts | None:
    """Asking for graph nodes must not change how the other steps are read."""
    return span if span.kind and span.kind != NODE else None


def _usage(call: Facts) -> tuple[object, ...]:
    return call.reports_usage, call.input_tokens, call.output_tokens, call.cache_read or 0, call.cache_write or 0


def _content(call: Facts) -> tuple[bool, bool, bool]:
    return bool(call.calls), bool(call.output_form), bool(call.input_form)


def _is_apart(tree: Tree, parent: int) -> bool:
    """A quick sign that no model call encloses the children of `parent`."""
    kind = tree.spans[parent].kind
    return kind != LLM and (kind not in (None, NODE) or tree.parents[parent] < 0)


def _mark_billed(tree: Tree) -> None:
    """Choose the spans whose usage adds up to the run's: a parent's running total is not added to its children's."""
    others = []
    for at, span in enumerate(tree.spans):
        span.billed = span.kind == LLM
        # A framework's span around several model calls is no step, but may be the only one to report their usage.
        if not span.billed and (span.reports_usage or (span.metered_cost is not None and span.span_kind != LLM)):
            others.append(at)
    if others:
        totals: set[int] = set()
        for at, span in enumerate(tree.spans):
            if span.reports_usage or span.metered_cost is not None:
                list(tree.ancestors(at, totals))
        for at in others:
            tree.spans[at].billed = at not in totals
        if folded := [at for at in others if tree.spans[at].span_kind == LLM]:
            enclosing = tree.nearest(_as_call)
            for at in folded:
                if (step := enclosing[at]) and step.kind == LLM and step.reports_usage:
                    tree.spans[at].billed = False


def mark_recurrences(steps: list[Facts]) -> None:
    """Set the traits of tool steps that depend on earlier ones."""
    last: Facts | None = None
    seen: set[str] = set()  # test files that are known to exist
    own: set[str] = set()  # those in which the run has written a test
    for step in steps:
        if step.kind != TOOL:
            continue
        traits = step.traits & ~(OWN_TEST | REPEAT)
        if last and step.result_checksum == last.result_checksum is not None and step.digest == last.digest:
            traits |= REPEAT * (step.name == last.name and step.conversation == last.conversation)
        if traits & TEST_FILE and step.file and not step.declined and (step.test or not step.error):
            files = step.file.split(SEPARATOR)
            is_new = traits & (NEW_TEST | CREATES) and not (traits & CREATES and seen.issuperset(files))
            traits |= OWN_TEST * (step.edit and bool((is_new and traits & NEW_TEST) or own.intersection(files)))
            seen.update(files)
            if is_new:
                own.update(files)
        step.traits, last = traits, step


@lru_cache(maxsize=256)
def _folded(catalog: str) -> frozenset[bytes]:
    return frozenset(catalog.encode().lower().split(SEPARATOR.encode()))  # bytes.lower() knows only ASCII


def _link_turns(tree: Tree) -> list[Facts]:
    """The steps in order, each tool step tied to the model call that asked for it."""
    steps = [span for span in tree.spans if span.kind]
    for index, step in enumerate(steps):
        if step.kind == LLM:
            begin_turn(step, index)
    latest: dict[str | None, Facts] = {}
    answered: set[int | None] = set()
    for span, parent in zip(tree.spans, tree.parents, strict=True):
        if span.kind == LLM:
            latest[span.agent] = span
        elif span.kind == TOOL:
            likely = None if span.source == TRACE_SOURCE else latest.get(span.agent)
            request = tree.spans[parent] if parent >= 0 and tree.spans[parent].kind == LLM else likely
            if request is None:
                span.offered = None
                continue
            join_turn(span, request, answered)
    return steps


def begin_turn(request: Facts, index: int) -> None:
    request.turn = index
    if request.calls and request.offered is not None:
        known = _folded(request.offered)
        unknown = [name for name in request.calls.split(SEPARATOR) if name.encode().lower() not in known]
        request.unknown_calls = SEPARATOR.join(unknown) or None


def join_turn(call: Facts, request: Facts, answered: set[int | None]) -> None:
    """`answered` is the turns that have a tool call already."""
    call.turn, call.offered, call.parallel = request.turn, request.offered, request.turn in answered
    answered.add(request.turn)
    if request.offered is not None:
        call.in_catalog = call.name.encode().lower() in _folded(request.offered)
