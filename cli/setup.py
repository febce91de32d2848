"""`debriefd setup`: its flags. The steps are in `setup_steps.py`, and the questions in `setup_offers.py`."""

import sys
from datetime import timedelta
from typing import Literal

import click

from debriefd.cli.common import duration
from debriefd.llm.clis import CLIS, CliName


@click.command("setup")
@click.option(
    "--judge",
    type=click.Choice([*CLIS, "none"]),
    help="The model: a signed-in CLI that may be sent your messages, or none. It is saved in the config.",
)
@click.option("--service/--no-service", default=None, help="Run the daemon now and from each login on.")
@click.option("--hooks/--no-hooks", default=None, help="Add debriefd's hooks to the agents' settings.")
@click.option("--mcp/--no-mcp", default=None, help="Add the MCP server, whose answers go to the providers.")
@click.option(
    "--since", metavar="30d|all", callback=duration, help="How far back to read, this once. Default: 30d."
)
@click.option(
    "--wait",
    metavar="2m",
    default="2m",
    callback=duration,
    help="How long to wait for the model. What it has not reached is left to a later run. Default: 2m.",
)
def setup_command(
    judge: CliName | Literal["none"] | None,
    service: bool | None,
    hooks: bool | None,
    mcp: bool | None,
    since: timedelta | None,
    wait: timedelta,
) -> None:
    """Start here: read your history, choose a model, the service and hooks, and see what was learned.

    A flag answers its question. With no terminal and no flag, the answer is no. It is safe to stop
    it, and to run it again.

    \b
    Examples:
      debriefd setup
      debriefd setup --judge claude --service --no-hooks --since all
    """
    try:
        click.echo("Looking for your coding agents' sessions.")
        from debriefd.cli.progress import Screen

        screen = Screen()
        with screen.working("Starting"):
            from debriefd.cli.setup_steps import Flags, set_up

        is_whole = set_up(screen, Flags(judge, service, hooks, mcp, since, wait))
    except (KeyboardInterrupt, click.Abort):
        click.echo("\nStopped, and nothing is lost. `debriefd setup` goes on from here.", err=True)
        sys.exit(130)
    if not is_whole:
        sys.exit(1)
