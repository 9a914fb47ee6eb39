"""The command that says what changed."""

from __future__ import annotations

from typing import Any

import click

from footfall.cli import options, terminal

_REGRESSED, _UNSETTLED = 1, 4


@click.command()
@options.source
@options.window
@options.tenant
@click.option("--environment", metavar="NAME", help="Only the runs that report this deployment environment.")
@click.option("--run", help="Only this run's agent, and which of its changes the run came after.")
@click.option(
    "--behavior-threshold",
    type=click.FloatRange(0, 1, min_open=True),
    help="The least Jensen-Shannon distance for a shift in paths.  [default: about 0.3]",
)
@click.option("--merge-agents", is_flag=True, help="Take all agents for one, such as one that is named by its model.")
@click.option("--fail-on", type=click.Choice(["regression"]), help="Exit with 1 if a change or a comparison is one.")
@options.show_secrets
@options.output
def changes(show_secrets: bool, as_json: bool, fail_on: str | None, **rest: Any) -> None:
    """Say what changed in each agent, and whether it hurt.

    With --fail-on, exits with 1 for a regression, and with 4 if there is none but no run, or not every agent, was
    analysed.

    \b
    Example:
      footfall changes --since 7d --environment prod --fail-on regression
    """
    from footfall.cli import render_changes  # SciPy is slow to import

    history = options.history_of(rest)
    if rest["run"]:
        rest["run"] = history.full_id(rest["run"], tenant=rest["tenant"])
    masks = not (show_secrets or as_json)
    result = history.changes(mask_secrets=masks, deadline_ms=None, **rest)
    if not result.agents:
        options.check_agent(history, rest)
    options.answer(result, as_json, render_changes.changes, masks=masks)
    if fail_on and result.regressions:
        click.get_current_context().exit(_REGRESSED)
    if fail_on and (result.truncated or not result.runs_scanned):
        terminal.complain(f"{'not every agent was' if result.truncated else 'no run was'} checked for regressions")
        click.get_current_context().exit(_UNSETTLED)


COMMANDS = [changes]
