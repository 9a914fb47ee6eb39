"""The tool that lists runs."""

from __future__ import annotations

from functools import partial
from typing import Annotated

from msgspec import Meta

from footfall.analysis.runs import RunList, RunSummary
from footfall.model.codec import encode
from footfall.server.mcp.answers import Answer, Masked, facts_of, fitting_page, shortened
from footfall.server.mcp.tools import Call, TenantName, Tool, Window, window_notes

_TOOLS, _NAME_LENGTH, _ID_LENGTH = 8, 40, 200
_FIELDS = (
    *("run", "tenant", "agent", "outcome", "last_activity_ns", "duration_ns", "steps", "model_calls", "tool_calls"),
    *("tool_errors", "tools_declined", "calls_with_usage", "input_tokens", "output_tokens", "cost_usd", "cost_partial"),
)
_DESCRIPTION = """
List recorded agent runs, most recently active first: each run's id, agent, outcome, steps, errors, tokens, cost and \
most used tools, with totals over all runs that pass the filters. A null is unknown, not zero. Use read_run to see \
inside a run, and find_behavior to pick runs by what happened in them.
"""


class ListRuns(Window, kw_only=True):
    tenant: TenantName = None
    limit: Annotated[int, Meta(ge=1, le=50, description="Runs to return.")] = 20


def described(call: Call, run: RunSummary) -> Masked:
    tools = [[call.masked(name), count] for name, count in list(run.tools.items())[:_TOOLS]]
    facts = {name: shortened(call.masked(getattr(run, name)), _ID_LENGTH) for name in _FIELDS}
    return Masked(facts | {"top_tools": shortened(Masked(tools), _NAME_LENGTH)})


def _answer(call: Call, result: RunList, runs: list[Masked], was_cut: bool) -> Answer:
    sentences = [
        f"{result.total:,} runs; {len(runs)} listed, newest first.",
        f"Outcomes of all of them: {encode(result.outcomes).decode()}",
        f"Totals of all of them: {encode(result.totals).decode()}",
        *["This page was cut to fit the size limit."] * was_cut,
        *window_notes(result.runs_outside_window, result.next_cursor),
    ]
    # No more tasks than runs, so that a page that is cut gets smaller by both.
    tasks = [shortened(call.masked(facts_of(task)), _NAME_LENGTH) for task in result.tasks[: len(runs)]]
    return Answer(
        sentences, facts_of(result, "runs", "tasks") | {"cut_to_fit": was_cut}, {"runs": runs, "tasks": tasks}
    )


def list_runs(call: Call, asked: ListRuns) -> Answer:
    def ask(limit: int) -> tuple[RunList, list[Masked]]:
        result = call.history.runs(limit=limit, **asked.filters(call.caller.tenant_for(asked.tenant)))
        return result, [described(call, run) for run in result.runs]

    return fitting_page(ask, partial(_answer, call), asked.limit)


TOOL = Tool("list_runs", "List agent runs", _DESCRIPTION, ListRuns, list_runs)
