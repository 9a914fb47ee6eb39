"""The command that lists, counts and explains events."""

from __future__ import annotations

from functools import partial
from typing import Any

import click
from click.core import ParameterSource

from footfall.cli import options, render_events
from footfall.errors import UsageError

_OWN_FILTERS = ("query", "type", "operation", "status", "model", "tool", "file", "skill", "run")
_NARROWING = (*_OWN_FILTERS, "since", "until", "agent", "outcome")
_PAGE = (*_NARROWING, "limit", "cursor")
# For each way of looking: the method of `History`, which is also its renderer's name, and the options that it takes.
_VIEWS: dict[str, tuple[str, tuple[str, ...]]] = {
    "": ("events", (*_PAGE, "order", "ids")),
    "log": ("event_log", (*_PAGE, "order", "ids")),
    "by": ("event_summary", (*_PAGE, "sort", "direction")),
    "report": ("event_report", (*_NARROWING, "top")),
    "facets": ("event_facets", (*_NARROWING, "top")),
    "id": ("event", ()),
    "evidence": ("evidence", ()),
    "fields": ("event_fields", ()),
}
_OF_SOME_VIEW = {name for _, names in _VIEWS.values() for name in names}


def _view(given: dict[str, Any]) -> tuple[str, Any]:
    """The chosen view and its option's value. Takes the options of the other views out of `given`."""
    context = click.get_current_context()
    chosen = {name: value for name in _VIEWS if name and (value := given.pop(name)) not in (None, False)}
    if len(chosen) > 1:
        raise UsageError(f"give only one of {', '.join('--' + name for name in chosen)}")
    view, value = next(iter(chosen.items()), ("", None))
    for name in sorted(_OF_SOME_VIEW.difference(_VIEWS[view][1])):
        if context.get_parameter_source(name) != ParameterSource.DEFAULT:
            raise UsageError(f"--{name} does not go with {'--' + view if view else 'a list of events'}")
        del given[name]
    return view, value


@click.command()
@options.source
@click.option("-q", "--query", default="", metavar="SEARCH", help="Such as 'status:error AND NOT tool:Bash'.")
@click.option("--type", help="tool, skill, memory, file, or the type of one of your rules.")
@click.option("--operation", help="Such as read, write, edit, delete or search.")
@click.option("--status", type=click.Choice(["success", "error", "completed", "unknown"]))
@click.option("--tool", help="Only the events of this tool's calls.")
@click.option("--model", help="Only those that this model asked for.")
@click.option("--file", metavar="PATH", help="Only those with exactly this file.")
@click.option("--skill", help="Only those of calls that loaded this skill.")
@click.option("--run", help="Only those of this run: its id, or the start of it.")
@options.filters
@click.option("--order", type=click.Choice(["newest", "oldest"]), default="newest", show_default=True)
@click.option("--limit", type=click.IntRange(0), default=20, show_default=True, help="Rows to list.")
@click.option("--ids", is_flag=True, help="Show each event's id.")
@click.option("--log", is_flag=True, help="List every version of each event.")
@click.option("--by", type=click.Choice(["run", "agent", "model", "tool"]), help="Count the events by this.")
@click.option("--sort", type=click.Choice(["events", "failures", "tool_calls"]), default="events", help="With --by.")
@click.option("--direction", type=click.Choice(["descending", "ascending"]), default="descending", help="With --by.")
@click.option("--report", is_flag=True, help="Give totals, distributions and a trend.")
@click.option("--facets", is_flag=True, help="Count the events for each value of each filter.")
@click.option("--top", type=click.IntRange(0), default=10, show_default=True, help="Values in each ranking.")
@click.option("--id", metavar="ID", help="Show one event with its linked events and its versions.")
@click.option("--evidence", metavar="ID", help="Show one event's input and output, as they were at its version.")
@click.option("--fields", is_flag=True, help="List the fields that a search can name.")
@options.deadline
@options.output
def events(as_json: bool, **rest: Any) -> None:
    """List or count what agents did with tools, skills, memory and files.

    Here --agent, --since and --until are about each event, and not about its run.

    \b
    Examples:
      footfall events ~/.claude/projects --report
      footfall events -q 'event_type:"file" AND file:*.env'
      footfall events --by agent --sort failures --since 7d
    """
    from footfall.analysis.events import fields, results, searchbox
    from footfall.analysis.events.rules import layers_of
    from footfall.config import Config

    view, value = _view(rest)
    verb, layers = _VIEWS[view][0], layers_of(Config.read(rest["config"]).events)
    render = getattr(render_events, verb)
    if view == "fields":
        options.answer(results.SearchFields(fields.searchable(layers)), as_json, render)
        return
    searchbox.parse_search(rest.get("query", ""), layers)  # refuse a bad search before reading any file
    if rest.pop("ids", False):
        render = partial(render, ids=True)
    history = options.narrowed(rest)
    if isinstance(value, str):
        rest["by" if view == "by" else "id"] = value
    options.answer(getattr(history, verb)(**rest), as_json, render)


COMMANDS = [events]
