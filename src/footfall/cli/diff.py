"""The command that compares two runs."""

from __future__ import annotations

import os
from typing import Any

import click

from footfall.cli import options, render_diff, render_scan, scanning, terminal
from footfall.errors import NotFoundError, UsageError


@click.command()
@click.argument("a")
@click.argument("b")
@options.source
@options.tenant
@options.show_secrets
@options.output
def diff(a: str, b: str, tenant: str | None, show_secrets: bool, as_json: bool, **source: Any) -> None:
    """Align two runs step by step, and say where they first part.

    A and B are each a run's id, the start of its id, or a file that holds one run. Ids are looked up in the paths, or
    else in the store. Exits with 1 if B is a regression from A, 2 if either is not found, and 3 if it cannot be read.

    \b
    Examples:
      footfall diff ticket-059 ticket-060
      footfall diff before.json after.json
    """
    from footfall.testing.regressions import diff_traces, trace_in
    from footfall.trace import Trace
    from footfall.trace.files import own_document

    scanning.require_paths(source["paths"])
    found, masks = options.located((a, b), source, tenant), not (show_secrets or as_json)
    (first, one), (second, other) = found
    try:
        result = first.diff(one, other, tenant=tenant, other=second, mask_secrets=masks, deadline_ms=None)
    except NotFoundError as error:  # its usual exit code is a verdict here
        raise UsageError(str(error)) from None
    before, after = (
        Trace.from_json(name) if os.path.isfile(name) and own_document(name) else trace_in(history, run, tenant)
        for name, (history, run) in zip((a, b), found, strict=True)
    )
    verdicts = diff_traces(before, after)
    options.answer(result, as_json, render_diff.diff, masks=masks)
    if not as_json:
        terminal.show(render_scan.verdicts(verdicts))
    click.get_current_context().exit(verdicts.has_regressions * 1)


COMMANDS = [diff]
