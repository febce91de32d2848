import time

import click

from debriefd.cli.terminal import json_text


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def command(as_json: bool) -> None:
    """Say whether the daemon is running, what it follows, and what is waiting or wrong.

    \b
    Example:
      debriefd status --json
    """
    from debriefd.daemon.admin.status import status_of
    from debriefd.daemon.config import load_config
    from debriefd.outputs.status import render_status

    status = status_of(load_config(), time.time())
    click.echo(json_text(status) if as_json else render_status(status), nl=not as_json)
