"""The commands that look after a store, and the one that writes runs out."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import click

from footfall.cli import options
from footfall.cli.terminal import complain, counted, plain
from footfall.errors import InputError, NotFoundError, StoreError, UsageError

if TYPE_CHECKING:
    from footfall.store.erasure import Erased
    from footfall.store.verify import Verified
    from footfall.stored import Stored


def _as_it_is(data_dir: str | None) -> Stored:
    """Without the current folder's settings, whose tool rules the store would adopt."""
    return options.store_at(data_dir, config=os.devnull)


def _tidy_up_on_sigterm() -> None:
    usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
    click.get_current_context().call_on_close(lambda: signal.signal(signal.SIGTERM, usual))


def _megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB"


@click.command()
@options.source
@click.option("--out", metavar="FILE", help="Where to write.  [default: standard output]")
@click.option(
    "--format",
    type=click.Choice(["spans", "steps"]),
    help="JSON Lines of spans, or a Parquet table of steps.  [default: steps for *.parquet, else spans]",
)
@click.option("--text/--no-text", default=True, help="Whether the table of steps has their inputs and outputs.")
@click.option("--force", "replace", is_flag=True, help="Replace the file if it exists.")
@options.filters
@options.as_json
def export(out: str | None, as_json: bool, **rest: Any) -> None:
    """Write runs out as spans, which can be imported again, or as a table of steps.

    \b
    Examples:
      footfall export --since 7d --out week.jsonl
      footfall export ~/.claude/projects --out steps.parquet
    """
    from footfall.analysis.export import check_destination

    if out is not None and out != "-":
        check_destination(Path(out).expanduser(), replace=rest["replace"])  # before any file is read
        _tidy_up_on_sigterm()
        result = options.history_of(rest).export(out, **rest)
        summary = f"Wrote {counted(result.rows, result.format[:-1])} of {counted(result.runs, 'run')} to {plain(out)}."
        options.answer(result, as_json, lambda _: [summary])
        if out.lower().endswith((".csv", ".tsv", ".xlsx")) and not rest["format"]:
            complain(f"{out} holds spans as JSON Lines. For a table of steps, name a .parquet file", "warning")
        return
    if as_json or rest["format"] == "steps" or sys.stdout.isatty():
        raise UsageError("name a file with --out. Only spans can go to standard output, into a pipe and without --json")
    try:
        options.history_of(rest).export(sys.stdout.buffer, **rest)
        sys.stdout.buffer.flush()
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"cannot be written: {error.strerror}", "standard output") from None


def _extent(erased: Erased) -> str:
    return f"{counted(erased.spans, 'span')} of {counted(erased.runs, 'run')}"


@click.command()
@click.option("--run", metavar="ID", help="A run, by its whole id.")
@click.option("--trace", metavar="ID", help="A trace.")
@click.option("--span", metavar="ID", help="Only this span of the trace.")
@click.option("--tenant", metavar="NAME", help="Whose run or trace it is. Alone: everything of this tenant.")
@click.option("--yes", is_flag=True, help="Do not ask.")
@options.data_dir
@options.as_json
def erase(data_dir: str | None, yes: bool, as_json: bool, **subject: Any) -> None:
    """Remove a run, a trace, a span or a tenant from the disk, for good. An import does not bring it back.

    \b
    Example:
      footfall erase --run 4746b2b9-0f0e-4b6c-9d52-6a1c3f7e8b90
    """
    store, tenant = _as_it_is(data_dir), subject["tenant"]
    ids = [f"{kind} {subject[kind]!r}" for kind in ("span", "trace", "run") if subject[kind] is not None]
    what = " of ".join([*ids, f"tenant {tenant!r}" if tenant else "the default tenant"])
    if yes and tenant == "" and not ids:  # more likely a script's unset variable than a wish
        raise UsageError("an empty --tenant is the default tenant, and all of that is never erased without asking")
    if yes or (extent := store.would_erase(**subject)).spans:
        if not yes:
            click.confirm(plain(f"Erase {what} ({_extent(extent)}) for good?"), abort=True, err=True)
        extent = store.erase(**subject)
        options.answer(extent, as_json, lambda erased: [f"Erased {_extent(erased)}."])
    if not extent.spans:
        similar = subject["run"] and store.full_id(subject["run"], tenant=tenant or "")
        hint = f". Did you mean {similar!r}?" if similar != subject["run"] else ""
        raise NotFoundError(f"the store has nothing of {what}{hint}")


@click.command()
@click.argument("destination", metavar="DEST")
@options.data_dir
@options.as_json
def backup(destination: str, data_dir: str | None, as_json: bool) -> None:
    """Copy the store, even while it is in use, to a new or empty folder. The copy is itself a store.

    \b
    Example:
      footfall backup /mnt/backups/footfall-2026-03-01
    """
    _tidy_up_on_sigterm()
    result = _as_it_is(data_dir).backup(destination)
    summary = f"Copied {counted(result.spans, 'span')} ({_megabytes(result.bytes)}) to {plain(result.path)}."
    options.answer(result, as_json, lambda _: [summary])


@click.command()
@click.option("--to", required=True, type=click.Choice(["cluster", "embedded"]), help="Which store to fill.")
@options.data_dir
@options.as_json
def move(to: Literal["cluster", "embedded"], data_dir: str | None, as_json: bool) -> None:
    """Copy the embedded store to the one in $FOOTFALL_CATALOG_URL and $FOOTFALL_SEGMENTS_URL, or back.

    The destination must be empty. All of it is read back and compared, and the source is left as it is.

    \b
    Examples:
      footfall move --to cluster
      footfall move --to embedded --data-dir ~/footfall-again
    """
    from footfall import stored

    _tidy_up_on_sigterm()
    result = stored.move(data_dir, to=to)
    lines = [
        f"Copied {counted(result.spans, 'span')} in {counted(result.packs, 'pack')} ({_megabytes(result.bytes)}).",
        f"Both stores have the digest {result.digest}.",
        "The old store is still there, and later erasures will not reach it. Delete it when you no longer need it.",
    ]
    options.answer(result, as_json, lambda _: lines)


def _verdict(result: Verified) -> Iterator[str]:
    yield (
        f"Checked the catalog, {counted(result.packs, 'pack')} ({counted(result.spans, 'span')}, "
        f"{_megabytes(result.bytes)}) and {counted(result.journal_spans, 'span')} in the journal."
    )
    if result.underived_spans:
        yield f"Kept whole but not understood, and so counted as no step: {counted(result.underived_spans, 'span')}."
    yield from (plain(f"{damage.file}: {damage.fault}") for damage in result.damage)
    if result.ok:
        yield "No damage was found."


@click.command()
@options.data_dir
@options.as_json
def verify(data_dir: str | None, as_json: bool) -> None:
    """Check every file of the store, and name those that are damaged. Exits with 3 if any is."""
    result = _as_it_is(data_dir).verify()
    options.answer(result, as_json, _verdict)
    if not result.ok:
        files = len({damage.file for damage in result.damage})
        raise StoreError(f"the store has {counted(files, 'damaged file')}")


COMMANDS = [export, erase, backup, move, verify]
