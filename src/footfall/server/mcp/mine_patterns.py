"""The tool that mines patterns."""

from __future__ import annotations

from typing import Annotated

import msgspec
from msgspec import Meta

from footfall.analysis.mining.results import SERVED_SAMPLE, MinedPattern
from footfall.model.codec import encode
from footfall.server.mcp.answers import Answer, Masked, facts_of, most_that_fit, shortened
from footfall.server.mcp.tools import Call, TenantName, TimeRange, Tool, window_notes

_NAME_LENGTH, _SIMILAR = 200, 2
_DESCRIPTION = """
Find short TQL patterns that tell failing runs from succeeding ones, for when you do not yet know what to search for. \
With change, it compares the runs after a change in an agent with those before. Each pattern has passed a test on \
held-out runs that allows for run length and agent, and find_behavior takes its query as it stands. A pattern is an \
association, not a cause. It needs a few hundred runs, and without change their outcomes must be known.
"""


class MinePatterns(TimeRange, kw_only=True):
    tenant: TenantName = None
    change: Annotated[
        str | None, Meta(description='"worst", or the dimension that changed, such as system_prompt or tool_catalog.')
    ] = None
    at: Annotated[str | int | None, Meta(description="Of several changes, the one nearest to this time.")] = None


def _described(call: Call, pattern: MinedPattern) -> Masked:
    """A query is never shortened, since it would no longer parse."""
    recorded = {
        "query": call.masked(pattern.query),
        "similar": call.masked(pattern.similar[:_SIMILAR]),
        "example_runs": shortened(call.masked(pattern.example_runs), _NAME_LENGTH),
    }
    return Masked(msgspec.to_builtins(pattern) | recorded)


def mine_patterns(call: Call, asked: MinePatterns) -> Answer:
    filters = asked.filters(call.caller.tenant_for(asked.tenant))
    result = call.history.mine(
        change=asked.change, at=asked.at, sample=SERVED_SAMPLE, deadline_ms=call.deadline_ms, **filters
    )
    facts = facts_of(result, "patterns")
    about = {name: shortened(call.masked(facts.pop(name)), _NAME_LENGTH) for name in ("agent", "tenant", "change")}
    patterns = [_described(call, pattern) for pattern in result.patterns]

    def answer(count: int) -> Answer:
        sentences = [
            result.summary,
            *result.notes,
            *[result.caveat] * bool(patterns),
            *[f"Only the first {count} fit the size limit."] * (count < len(patterns)),
            f"Window mined: {encode({name: facts[name] for name in ('since_ns', 'until_ns')}).decode()}",
            *window_notes(result.runs_outside_window, None),
        ]
        recorded: dict[str, Masked | list[Masked]] = {"compared": Masked(about), "patterns": patterns[:count]}
        return Answer(sentences, facts | {"cut_to_fit": count < len(patterns)}, recorded)

    return answer(most_that_fit(len(patterns), answer))


TOOL = Tool("mine_patterns", "Mine patterns that go with failure", _DESCRIPTION, MinePatterns, mine_patterns)
