"""The command that writes one run as a web page."""

from __future__ import annotations

import os
import tempfile
import webbrowser
from pathlib import Path
from typing import Any

import click

from footfall.cli import options, scanning
from footfall.errors import NotFoundError, UsageError


@click.command()
@click.argument("run")
@options.source
@options.tenant
@click.option("--out", metavar="FILE", help="Where to write the page.  [default: a temporary file]")
@click.option("--no-open", is_flag=True, help="Only write the page.")
@options.show_secrets
def view(run: str, tenant: str | None, out: str | None, no_open: bool, show_secrets: bool, **source: Any) -> None:
    """Write one run as a self-contained HTML file, and open it in the browser.

    RUN is its id, the start of its id, or a file that holds one run. Ids are looked up in the paths, or else in the
    store. Exits with 2 if it is not found, and 3 if it cannot be read.

    \b
    Examples:
      footfall view trace.json
      footfall view 4746b2b9 ~/.claude/projects --out run.html
    """
    from footfall.server.standalone import html_of

    scanning.require_paths(source["paths"])
    logs = filter(os.path.exists, (run, *source["paths"]))
    if out and os.path.exists(out) and any(os.path.samefile(log, out) for log in logs):
        raise UsageError(f"{out}: the page would replace the log that it shows")
    ((history, run),) = options.located([run], source, tenant)
    try:
        page = html_of(history, run, tenant=tenant, masks=not show_secrets)
    except NotFoundError as error:  # Trajex's code for a missing file
        raise UsageError(str(error)) from None
    if out is None:
        descriptor, out = tempfile.mkstemp(".html", "footfall-")  # only its owner can read it
        os.close(descriptor)
    scanning.write(out, page)
    click.echo(out)
    if not no_open:
        webbrowser.open(Path(out).expanduser().resolve().as_uri())


COMMANDS = [view]
