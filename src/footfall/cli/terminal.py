"""Writing to a terminal. Recorded text passes through `plain`, so that it can never act as a control sequence."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

import click
import msgspec

from footfall.errors import FootfallError, QueryError

# Control characters, and the marks that reorder or break a line.
_LEGAL_IN_JSON = "\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069"
_CONTROL = re.compile(f"[\x00-\x08\x0a-\x1f{_LEGAL_IN_JSON}]")
_JSON_CONTROL = re.compile(f"[{_LEGAL_IN_JSON}]")


def plain(text: object) -> str:
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text)).replace("\t", " ")


def styled(text: object, colour: str | None = None, *, bold: bool = False, dim: bool = False) -> str:
    if os.environ.get("NO_COLOR"):
        return plain(text)
    return _style(colour, bold, dim).format(plain(text))


@cache
def _style(colour: str | None, bold: bool, dim: bool) -> str:
    return click.style("{}", fg=colour, bold=bold or None, dim=dim or None)


def width() -> int:
    return max(60, shutil.get_terminal_size((120, 24)).columns)


def clipped(text: str, room: int, *, keep_end: bool = False) -> str:
    room = max(room, 10)
    return text if len(text) <= room else "…" + text[1 - room :] if keep_end else text[: room - 1] + "…"


def show(lines: Iterable[str]) -> None:
    click.echo("\n".join(lines))


def show_json(result: Any, indent: int = 2) -> None:
    text = msgspec.json.format(msgspec.json.encode(result), indent=indent).decode()
    click.echo(_JSON_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text).encode())


def complain(message: str, label: str = "error") -> None:
    # Later lines are indented, so that a quoted line break cannot forge a message.
    lines = "\n  ".join(plain(line.removeprefix("  ")) for line in message.split("\n"))
    click.echo(styled(f"{label}: ", "red" if label == "error" else "yellow", bold=True) + lines, err=True)


def show_error(error: FootfallError) -> None:
    complain(str(error))
    if isinstance(error, QueryError):
        click.echo(caret(error.query, error.column, error.length), err=True)


def caret(query: str, column: int, length: int) -> str:
    """The line of a query that holds a column, with a mark under it."""
    begin = max(query.rfind("\n", 0, column - 1) + 1, column - 80)
    line = query[begin : column + 80].split("\n")[0]
    indent = len(plain(line[: column - 1 - begin]))
    mark = "^" * max(1, min(length, len(plain(line)) - indent))
    return f"  {plain(line)}\n  {' ' * indent}{styled(mark, 'red', bold=True)}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], left: int) -> list[str]:
    """Cells are styled already. The first `left` columns are text, and the others numbers."""
    every = [[styled(title, dim=True) for title in header], *rows]
    widths = [max(len(click.unstyle(row[at])) for row in every) for at in range(len(header))]

    def padded(cell: str, at: int) -> str:
        padding = " " * (widths[at] - len(click.unstyle(cell)))
        return cell + padding if at < left else padding + cell

    return ["  ".join(padded(cell, at) for at, cell in enumerate(row)).rstrip() for row in every]


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def moment(ns: int | None) -> str:
    return "no time" if ns is None else datetime.fromtimestamp(ns // 10**9, UTC).strftime("%Y-%m-%d %H:%MZ")


def lasting(ns: int | None) -> str:
    if ns is None:
        return "?"
    seconds = ns / 1e9
    return (
        f"{seconds:.1f}s" if seconds < 100 else f"{seconds / 60:.0f}m" if seconds < 6000 else f"{seconds / 3600:.1f}h"
    )


def amount(number: int | None) -> str:
    if number is None:
        return "?"
    return f"{number / 1e6:,.1f}M" if number >= 10**6 else f"{number / 1e3:.0f}k" if number >= 10**4 else f"{number:,}"


class ProgressBar:
    """Shows how many bytes were read, on a terminal and once the work has proved long enough to need it."""

    def __init__(self, label: str) -> None:
        self._label = label
        self._bar: Any = None

    def __enter__(self) -> ProgressBar:
        return self

    def __call__(self, done: int, total: int) -> None:
        if self._bar is None and done < total and sys.stderr.isatty():
            self._bar = click.progressbar(length=total, label=self._label, file=sys.stderr)
        if self._bar is not None:
            self._bar.update(done - self._bar.pos)

    def finish(self) -> None:
        if self._bar is not None:
            self._bar.render_finish()
            self._bar = None

    def __exit__(self, *_: object) -> None:
        self.finish()
