"""A rule as a query whose matches end at the call that is about to run.

Two things are written into the tree, so that the matcher needs to know of neither. The atoms that can take a match's
last step get the condition `PENDING`. And a step that has not ended proves nothing: a condition on its outcome
neither lets an atom take it, nor lets it break a gap and so excuse the call.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TypeGuard

from msgspec.structs import replace

from footfall.errors import UsageError
from footfall.model.conventions import layout_of
from footfall.model.span import DECLINED, EXIT_CODE, STATUS_DESCRIPTION, UNFINISHED
from footfall.tql.matching.conditions import conditions_of
from footfall.tql.measures import min_steps, walk
from footfall.tql.syntax import (
    Anchor,
    And,
    Atom,
    Choice,
    Compare,
    Field,
    Gap,
    Leaf,
    Next,
    Node,
    Not,
    Or,
    Pattern,
    Predicate,
    Query,
    Repeat,
    Sequence,
    Text,
    Truthy,
)

PENDING = Truthy(Field("the pending call"))  # no query can spell it; whoever matches says which steps it holds for
RUNNING = Truthy(Field("unfinished"))

_OUTCOME = {"error", "status", "result", "duration", "tests_failed", "repeat", "calls", "unknown_calls", "cost"}
_OUTCOME |= {"tokens", "input_tokens", "output_tokens", "cache_read", "cache_write", "context", "inconclusive"}
_RAN = Not(Truthy(Field("declined")))
_OTHER_KINDS = {Compare(Field("kind"), "=", Text(kind)) for kind in ("llm", "agent", "node")}
_MOST_NODES = 20_000


def fields_of(node: Node) -> Iterator[Field]:
    return (part for part in walk(node) if isinstance(part, Field))


def is_outcome(field: Field) -> bool:
    """Whether the field has its value only once the step has ended."""
    if field.name != "attr":
        return field.name in _OUTCOME
    layout = layout_of(field.path)
    own = field.path[0] in (EXIT_CODE, STATUS_DESCRIPTION, DECLINED, UNFINISHED)
    return own or bool(layout.tool_output or layout.llm_output or layout.agent_output or layout.failure)


def is_last(node: Node) -> TypeGuard[Atom]:
    return isinstance(node, Atom) and node.conditions[:1] == (PENDING,)


def ending_at_call(query: Query) -> Query:
    """Raises UsageError for a query that cannot be judged before a call runs."""
    if any(clause.side == "followed" for clause in query.exclusions):
        raise UsageError("`not followed by` asks about steps that have not happened yet")
    if Anchor("end") in walk(query):
        raise UsageError("`$` asks whether the run ends here, which is not known yet")
    options = _endings(mapped(query, lambda atom: Atom("step", (), conditions_of(atom)), lambda gap: gap).pattern)
    if not options:
        raise UsageError("no match ends at a tool call, so there is no call to stop; end the pattern with `..> tool`")
    ended = replace(query, pattern=_either(options))
    if any(count == _MOST_NODES for count, _ in enumerate(walk(ended))):
        raise UsageError("the pattern can end in too many ways; write it as several rules")
    # What an exclusion finds excuses the call, so there a gap needs certainty too.
    main = mapped(replace(ended, exclusions=()), _settled, lambda gap: _settled_gap(gap, certain=False))
    return replace(mapped(query, _settled, lambda gap: _settled_gap(gap, certain=True)), pattern=main.pattern)


def mapped(query: Query, atom: Callable[[Atom], Atom], gap: Callable[[Gap], Gap]) -> Query:
    def each(pattern: Pattern) -> Pattern:
        match pattern:
            case Atom():
                return atom(pattern)
            case Gap():
                return gap(pattern)
            case Sequence(parts) | Choice(parts):
                return type(pattern)(tuple(map(each, parts)))
            case Repeat():
                return replace(pattern, body=each(pattern.body))
        return pattern

    exclusions = tuple(replace(clause, pattern=each(clause.pattern)) for clause in query.exclusions)
    return Query(each(query.pattern), query.within, exclusions)


def bounded(predicate: Predicate, doubt: Callable[[Leaf], Predicate | None], *, certain: bool) -> Predicate:
    """Three-valued logic: where `doubt` of a leaf holds, its value is unknown. The result holds where the predicate
    is certain to, or else wherever it may.
    """
    if isinstance(predicate, Not):
        return Not(bounded(predicate.operand, doubt, certain=not certain))
    if isinstance(predicate, And | Or):
        return type(predicate)(tuple(bounded(each, doubt, certain=certain) for each in predicate.operands))
    if (unknown := doubt(predicate)) is None:
        return predicate
    return And((Not(unknown), predicate)) if certain else Or((unknown, predicate))


def _while_running(leaf: Leaf) -> Predicate | None:
    return RUNNING if any(map(is_outcome, fields_of(leaf))) else None


def _settled(atom: Atom) -> Atom:
    conditions: list[Predicate] = []
    for condition in conditions_of(atom):
        if isinstance(condition, Compare) and _while_running(condition):
            conditions += (Not(RUNNING), condition)  # inside an `and` it would neither bind nor narrow the sieve
        else:
            conditions.append(bounded(condition, _while_running, certain=True))
    return Atom("step", (), tuple(conditions))


def _settled_gap(gap: Gap, *, certain: bool) -> Gap:
    return replace(gap, predicate=gap.predicate and bounded(gap.predicate, _while_running, certain=certain))


def _either(options: list[Pattern]) -> Pattern:
    return options[0] if len(options) == 1 else Choice(tuple(options))


def _endings(pattern: Pattern) -> list[Pattern]:
    """Patterns that together have those matches of this one that end at a tool call, with that step's atom marked."""
    match pattern:
        case Atom():
            return _pending(pattern.conditions)
        case Choice(options):
            return [ending for option in options for ending in _endings(option)]
        case Gap(most=0) | Repeat(most=0) | Next() | Anchor():
            return []
        case Gap() | Repeat():
            fewer = replace(pattern, least=max(pattern.least - 1, 0), most=pattern.most and pattern.most - 1)
            if isinstance(pattern, Repeat):
                last = _endings(pattern.body)
            else:  # inside an `and`, since a gap binds nothing
                last = _pending((And((pattern.predicate,)),) if pattern.predicate else ())
            return [Sequence((fewer, _either(last)))] if last else []
    endings: list[Pattern] = []
    for place in reversed(range(len(pattern.items))):
        if last := _endings(item := pattern.items[place]):
            endings.append(Sequence((*pattern.items[:place], _either(last))))
        if not _may_be_empty(item):
            break
    return endings


def _may_be_empty(pattern: Pattern) -> bool:
    """After at least one step, where `^` cannot hold."""
    match pattern:
        case Anchor():
            return False
        case Sequence(items):
            return all(map(_may_be_empty, items))
        case Choice(options):
            return any(map(_may_be_empty, options))
    return min_steps(pattern) == 0


def _pending(conditions: tuple[Predicate, ...]) -> list[Pattern]:
    if _OTHER_KINDS.intersection(conditions):
        return []
    kept = tuple(condition for condition in conditions if condition != _RAN)
    for field in fields_of(And(kept)):
        if is_outcome(field) or field.name in ("declined", "unfinished"):
            name = ".".join((field.name, *field.path))
            raise UsageError(f"the last step of a match has not run yet, so its `{name}` is not known")
    return [Atom("step", (), (PENDING, *kept))]
