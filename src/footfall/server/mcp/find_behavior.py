"""The tool that searches runs with TQL or a detector."""

from __future__ import annotations

from typing import Annotated, Any

import msgspec
from msgspec import Meta

from footfall.analysis.detectors import pick
from footfall.analysis.hits import Hit, MatchedStep
from footfall.analysis.search import SearchResult
from footfall.errors import UsageError
from footfall.server.mcp.answers import Answer, Masked, facts_of, most_that_fit, shortened
from footfall.server.mcp.captures import masked_captures
from footfall.server.mcp.steps import glimpse
from footfall.server.mcp.tools import Call, Tool, Window, window_notes
from footfall.tql.fields import FIELDS

_QUERY_ECHOED = 400
# How much of each match is shown, as steps and as characters of each text: the first that lets the page fit.
# The last is for one match that is too large even alone.
_WHOLE, _BRIEF, _LEAST = (100, 1024), (8, 200), (1, 12)

# Clients cut a description at about 2,000 characters, so the language is split over the tool and its argument.
_DESCRIPTION = """
Find recorded agent runs in which a pattern of steps occurs, newest first. Give `query` (TQL) or `detector` (a ready \
query), never both; give neither to list the detectors. Follow a match with read_run(run, first_step).

TQL is a regex whose letters are steps. One step is kind(names)[conditions]; only the kind is required.
Kinds: step, tool, llm, agent, edit (a tool call that changes a file), test (one that runs tests).
Names: tool(bash|grep), tool("a b"), llm(/^claude/), edit(/\\.py$/). They ignore case.
Links: A -> B is the very next step, which after a tool is usually an llm call, so prefer A ..> B (later). \
A ..[cond]> B: every step between meets cond. A ..{0,5}> B: so many steps between.
Repeats: A+ A? A{3,} are adjacent; A (..> A){2,} are not. A | B. ^A is the run's first step, A$ its last.
At the end: within 10 (steps) or within 5m; then not preceded by X, not followed by X (a longer X in parentheses).
@x captures a value where it first appears, and stands for it afterwards.

Examples:
tool(bash)[command~"rm -rf|git push.*--force"]
tool[error, result~"(?i)permission denied"]
test[error] ..> edit[file~"(^|/)tests?/"] ..> test[not error]
edit[file=@f] (..> edit[file=@f]){4,} within 20
tool(@t)[error] (..[kind=llm]> tool(@t)[error]){2,}
edit[file=@f] not preceded by tool(read)[file=@f]
edit not followed by test[not error]
llm[context=@c] ..> llm[context>=2*@c] within 6
"""
_QUERY = f"""
A TQL pattern. A condition is a field alone (present and true) or `field OP value`, with = != > >= < <= and the regex \
searches ~ !~ (no lookaround or backreferences; (?i) ignores case). Combine with a comma (and), or, not and \
parentheses. Values: word, "string", number, duration (500ms, 30s), true, false, @capture, field(other). = is exact. \
A missing field fails every comparison except != and !~.
Fields: {", ".join(FIELDS)}; args.<key>, result.<key> and attr.<span attribute>.
args and result are a step's input and output as text. command is a shell command. file lists the paths a call names. \
added and removed are an edit's text. error is a failure by status, exit code or result; declined, a call the person \
refused. cost is in USD. context is a model call's whole prompt in tokens. digest is equal for equal inputs. calls \
lists the tools a model asked for, and offered those it had.
"""


class FindBehavior(Window, kw_only=True):
    query: Annotated[str | None, Meta(description=_QUERY.strip())] = None
    detector: Annotated[str | None, Meta(description="A detector's name, such as test_tampering.")] = None
    limit: Annotated[int, Meta(ge=1, le=50, description="Matching runs to return.")] = 10


def _step(call: Call, step: MatchedStep) -> dict[str, Any]:
    fields = ("step_index", "kind", "name", "trace_id", "span_id")
    shown = {name: call.masked(getattr(step, name)) for name in fields}
    # The search has masked these while they were whole.
    lines = {name: call.masked(text) for name in ("input", "output") if (text := getattr(step, name))}
    return shown | glimpse(call, step) | lines


def _match(call: Call, query: str, hit: Hit) -> dict[str, Any]:
    fields = ("run", "tenant", "agent", "outcome", "steps", "last_activity_ns", "count", "first_step", "last_step")
    flags = ("count_capped", "inexact", "spans_truncated", "captures_truncated")
    return (
        {name: call.masked(getattr(hit, name)) for name in fields}
        | {"spans": [_step(call, step) for step in hit.spans], "captures": masked_captures(call, query, hit)}
        | {flag: True for flag in flags if getattr(hit, flag)}
    )


def _within(match: dict[str, Any], detail: tuple[int, int]) -> Masked:
    steps, length = detail
    if len(match["spans"]) > steps:
        match = match | {"spans": match["spans"][:steps], "spans_truncated": True}
    return shortened(Masked(match), length)


def _answer(result: SearchResult, matches: list[dict[str, Any]], detail: tuple[int, int], wanted: int) -> Answer:
    """`wanted` is how many matches an earlier search gave, if they did not fit."""
    shown = [_within(match, detail) for match in matches]
    sentences = [f"{result.runs_matched:,} of {result.runs_scanned:,} runs matched; {len(shown)} listed, newest first."]
    if was_cut := shown != list(map(Masked, matches)) or wanted > len(shown):
        sentences.append("This page was cut to fit the size limit; read_run shows a run's steps in full.")
    if result.stopped == "deadline":
        sentences.append(f"Partial answer: time ran out before all {result.runs_in_window:,} runs were checked.")
    if result.runs_inexact:
        sentences.append(f"Partial answer: {result.runs_inexact:,} runs reached the path cap, and may hold a match.")
    facts = facts_of(result, "matches")
    facts |= {"query": shortened(Masked(result.query), _QUERY_ECHOED), "cut_to_fit": was_cut}
    return Answer(sentences + window_notes(result.runs_outside_window, result.next_cursor), facts, {"matches": shown})


def _library(call: Call) -> Answer:
    detectors = call.history.detectors().detectors

    def listing(count: int) -> Answer:
        """The first `count` in full, and the others by name."""
        lines = [f"{d.name} ({d.severity}): {d.title}. {d.summary}\n  {d.query}" for d in detectors[:count]]
        others = [detector.name for detector in detectors[count:]]
        lines += [f"Cut to fit the size limit, so only named: {', '.join(others)}"] * bool(others)
        listed = [*msgspec.to_builtins(detectors[:count]), *({"name": name} for name in others)]
        return Answer(["Pass one of these as `detector`, or adapt its query.", *lines], {"detectors": listed})

    return listing(most_that_fit(len(detectors), listing))


def find_behavior(call: Call, asked: FindBehavior) -> Answer:
    if asked.query is not None and asked.detector is not None:
        raise UsageError("give query or detector, not both")
    if asked.query is not None:
        query = asked.query
    elif asked.detector is not None:
        chosen = pick(call.history.detectors().detectors, [asked.detector])
        if len(chosen) != 1 or not asked.detector.strip(" ,"):
            raise UsageError("detector: name exactly one; leave out both query and detector to list them")
        query = chosen[0].query
    else:
        return _library(call)

    # A cursor continues after the last run that a search listed. So a page is never cut after the search: if it is too
    # large, the search is made again for fewer runs.
    limit, wanted = asked.limit, 0
    while True:
        filters = asked.filters(call.caller.tenant)
        result = call.history.search(
            query, limit=limit, mask_secrets=call.masks, deadline_ms=call.deadline_ms, **filters
        )
        matches = [_match(call, query, hit) for hit in result.matches]
        for detail in (_WHOLE, _BRIEF):
            if (answer := _answer(result, matches, detail, wanted)).fits():
                return answer
        if len(matches) == 1:
            return _answer(result, matches, _LEAST, wanted)
        wanted = len(matches)
        limit = _fewer(result, matches)


def _fewer(result: SearchResult, matches: list[dict[str, Any]]) -> int:
    return most_that_fit(len(matches) - 1, lambda count: _answer(result, matches[:count], _BRIEF, len(matches))) or 1


TOOL = Tool("find_behavior", "Find a behaviour in agent runs", _DESCRIPTION, FindBehavior, find_behavior)
