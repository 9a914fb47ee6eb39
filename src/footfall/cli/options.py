"""The options that several commands share, and the runs that they name."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import click

from footfall.cli import terminal
from footfall.deadline import DEFAULT_DEADLINE_MS
from footfall.errors import FootfallError, InputError, UsageError

if TYPE_CHECKING:
    from footfall.formats import Audit
    from footfall.history import History
    from footfall.stored import Stored

_NOTES_SHOWN = 8


def _together[F: Callable[..., Any]](*options: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(function: F) -> F:
        for option in reversed(options):
            function = option(function)
        return function

    return decorate


def _age_ns(context: click.Context, parameter: click.Parameter, text: str | None) -> int | None:
    from footfall.analysis.times import duration_ns

    if text is None:
        return None
    if not (age := duration_ns(text)):
        raise click.BadParameter("give an age above zero, with its unit, such as 12h or 30d")
    return age


def _without_color(context: click.Context, parameter: click.Parameter, given: bool) -> None:
    if given:
        context.color = False


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
no_color = click.option(
    "--no-color", is_flag=True, expose_value=False, callback=_without_color, help="Print no colours."
)
output: Callable[[Any], Any] = _together(no_color, as_json)
show_secrets = click.option("--show-secrets", is_flag=True, help="Do not mask what looks like a credential.")
config = click.option("--config", metavar="FILE", help="Your detectors and tool rules.  [default: ./footfall.toml]")
pricing = click.option("--pricing", metavar="FILE", help="Model prices that replace the built-in ones.")
data_dir = click.option(
    "--data-dir", metavar="FOLDER", help="The store.  [default: $FOOTFALL_DATA_DIR, else your data folder]"
)
tenant = click.option("--tenant", help="Only this tenant's runs.")
ttl = click.option(
    "--ttl", "ttl_ns", metavar="AGE", callback=_age_ns, help="Drop runs that ended longer ago, such as 30d."
)
paths_and_store: Callable[[Any], Any] = _together(
    click.argument("paths", nargs=-1, metavar="[PATH]..."),
    config,
    pricing,
    data_dir,
)
outcomes = click.option(
    "--outcomes", metavar="FILE", multiple=True, help="A grader's verdicts: CSV, JSON or a SWE-bench report."
)
source: Callable[[Any], Any] = _together(
    paths_and_store,
    outcomes,
    click.option("--nodes", is_flag=True, help="Take the graph nodes in the files as steps too."),
)
window: Callable[[Any], Any] = _together(
    click.option("--since", metavar="TIME", help="From this time on: an age (7d), a date, RFC 3339 or nanoseconds."),
    click.option("--until", metavar="TIME", help="Up to this time."),
    click.option("--agent", help="Only this agent's runs."),
)
filters: Callable[[Any], Any] = _together(
    window,
    click.option(
        "--outcome",
        type=click.Choice(["success", "failure", "abandoned", "unknown", "any"]),
        help="Only the runs that ended so.",
    ),
    tenant,
    click.option("--cursor", help="Continue an answer from its next_cursor."),
)
deadline = click.option(
    "--deadline-ms",
    type=click.IntRange(1),
    default=DEFAULT_DEADLINE_MS,
    show_default=True,
    help="Stop matching after this long, and say so.",
)


def limit[F: Callable[..., Any]](default: int) -> Callable[[F], F]:
    return click.option("--limit", type=click.IntRange(0), default=default, show_default=True, help="Runs to list.")


def history_of(options: dict[str, Any]) -> History:
    """The runs that the `source` options name. Takes those options out of `options`."""
    from footfall.loading import load

    paths, folder = options.pop("paths"), options.pop("data_dir")
    settings = {name: options.pop(name) for name in ("config", "pricing")}
    if (nodes := options.pop("nodes", False)) and not paths:
        raise UsageError("--nodes goes with paths. For the store, set `nodes = true` under [tools] in footfall.toml")
    if (grades := options.pop("outcomes", ())) and not paths:
        raise UsageError("--outcomes goes with paths. For the store, run `footfall import --outcomes FILE` once")
    if not paths:
        return store_at(folder, **settings)
    with terminal.ProgressBar("Reading") as progress:
        loaded = load(*paths, outcomes=grades, nodes=nodes, progress=progress, **settings)
    report_faults(loaded.audit)
    return loaded


def located(
    names: Sequence[str], source: dict[str, Any], tenant: str | None, missing: type[FootfallError] = UsageError
) -> list[tuple[History, str]]:
    """The history and the id of each run that is named by its id, the start of its id, or a path that holds one run.

    Each such path is read alone, because two attempts at a task may well have the same id.
    """
    shared = cache(lambda: history_of(dict(source)))

    def is_path(name: str) -> bool:
        """A run's id may look like a path, or be one by chance."""
        from footfall.stored import address_of

        if source["paths"]:
            return os.path.isfile(name) and not shared().has_run(name, tenant=tenant)
        if name == "-" or os.path.isfile(name):
            return True
        if not (os.path.exists(name) or name.endswith((".json", ".jsonl"))):
            return False
        may_be_stored = not (source["nodes"] or source["outcomes"]) and address_of(source["data_dir"]).has_store()
        return not (may_be_stored and shared().has_run(name, tenant=tenant))

    @cache
    def locate(name: str) -> tuple[History, str]:
        if not is_path(name):
            return shared(), shared().full_id(name, tenant=tenant)
        if name != "-" and not os.path.exists(name):
            raise missing(f"{name}: no such file or folder")
        history = history_of(source | {"paths": (name,)})
        held = history.runs(limit=1, tenant=tenant)
        if held.total != 1:
            raise UsageError(f"{name} holds {held.total:,} runs: give the id of one, and then the path")
        return history, held.runs[0].run

    return list(map(locate, names))


def narrowed(options: dict[str, Any]) -> History:
    """As `history_of`. Completes the id in `run`, and warns if there is no such run."""
    history = history_of(options)
    if options.get("run"):
        options["run"] = history.full_id(options["run"], tenant=options["tenant"])
        if not history.has_run(options["run"], tenant=options["tenant"]):
            terminal.complain(f"no run has the id {options['run']!r}", "warning")
    return history


def check_agent(history: History, options: dict[str, Any]) -> None:
    """For an answer that covers no run: a misspelt `agent` is the likeliest cause."""
    from difflib import get_close_matches

    if agent := options["agent"]:
        known = history.vocabulary("agent", tenant=options["tenant"])
        names = [term.value for term in known.values["agent"]]
        if names and agent not in names and not known.truncated:
            close = get_close_matches(agent, names, 1)
            hint = f"Did you mean {close[0]!r}?" if close else f"The busiest are: {', '.join(names[:5])}"
            terminal.complain(f"no run is of the agent {agent!r}. {hint}", "warning")


def store_at(folder: str | None, *, create: bool = False, **settings: Any) -> Stored:
    """It is closed when the command ends."""
    from footfall import stored

    if not create and not (address := stored.address_of(folder)).has_store():
        advice = "Name the files or folders to read, or fill it with `footfall import`"
        raise UsageError(f"there is no store in {address}. {advice}")
    return click.get_current_context().with_resource(stored.open(folder, **settings))


def report_faults(audit: Audit) -> None:
    if audit.skipped:
        terminal.complain(f"skipped {audit.skipped:,} of {terminal.counted(audit.records, 'record')}", "warning")
    by_cause: dict[str, list[Any]] = {}
    for note in audit.notes:
        by_cause.setdefault(note.cause, []).append(note)
    for cause, notes in list(by_cause.items())[:_NOTES_SHOWN]:
        times, files = sum(note.count for note in notes), len({note.path for note in notes})
        extent = f" ({times:,} times{f' in {files:,} files' * (files > 1)})" if times > 1 else ""
        terminal.complain(f"{InputError(cause, notes[0].path, notes[0].line)}{extent}", "warning")
    if len(by_cause) > _NOTES_SHOWN:
        terminal.complain(f"and {terminal.counted(len(by_cause) - _NOTES_SHOWN, 'other kind')} of fault", "warning")


def answer[T](result: T, as_json: bool, render: Callable[[T], Iterable[str]], *, masks: bool = False) -> None:
    """`masks` is for the commands whose lines end up in CI logs. It is too late for text that was already cut."""
    if as_json:
        terminal.show_json(result)
    elif masks:
        from footfall.model.secrets import mask

        terminal.show(map(mask, render(result)))
    else:
        terminal.show(render(result))
