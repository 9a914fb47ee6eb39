"""The `footfall` command. Each subcommand reads its options, calls the library, and renders the result."""

from __future__ import annotations

import gc
import io
import sys
from typing import Any

import click

from footfall.cli import (
    backtest,
    baselines,
    changes,
    demo,
    diff,
    events,
    importing,
    mcp,
    mine,
    queries,
    scanning,
    serve,
    storage,
    terminal,
    view,
)
from footfall.errors import FootfallError, NotFoundError, UsageError

NOTHING_FOUND, BAD_USAGE, BAD_INPUT = 1, 2, 3


class _Commands(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except FootfallError as error:
            terminal.show_error(error)
            if isinstance(error, UsageError):
                context.exit(BAD_USAGE)
            context.exit(NOTHING_FOUND if isinstance(error, NotFoundError) else BAD_INPUT)

    def format_commands(self, context: click.Context, formatter: click.HelpFormatter) -> None:
        """In the order of use, and each with all of its first sentence."""
        with formatter.section("Commands"):
            formatter.write_dl([(name, each.get_short_help_str(200)) for name, each in self.commands.items()])


@click.group(
    cls=_Commands,
    commands=[
        *queries.COMMANDS,
        *view.COMMANDS,
        *diff.COMMANDS,
        *scanning.COMMANDS,
        *baselines.COMMANDS,
        *backtest.COMMANDS,
        *changes.COMMANDS,
        *events.COMMANDS,
        *mine.COMMANDS,
        *importing.COMMANDS,
        *storage.COMMANDS,
        *serve.COMMANDS,
        *demo.COMMANDS,
        *mcp.COMMANDS,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="footfall")
def command() -> None:
    """Tells you what your AI agents did.

    \b
    Examples:
      footfall findings ~/.claude/projects
      footfall search 'test[error] ..> edit ..> test[not error]' ~/.codex/sessions
    """


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")  # recorded text may hold what the terminal's encoding cannot
    gc.set_threshold(200_000)  # start-up and loading make many objects and next to no garbage
    try:
        command(prog_name="footfall")
    finally:
        gc.freeze()  # or Python searches every module's objects for cycles, several times, on its way out
