import time
from datetime import timedelta

import click

from debriefd.cli.options import duration as parse


@click.command("mute")
@click.argument("duration", default="1h", callback=lambda ctx, option, value: parse(ctx, option, _off(value)))
def command(duration: timedelta) -> None:
    """Silence notifications for a while (1h by default), `forever`, or with `off` no longer.

    Findings are still recorded and reported. Those of a muted time are not sent later.

    \b
    Example:
      debriefd mute 30m
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.delivery.notifier import mute
    from debriefd.outputs.status import mute_ends

    until = time.time() + duration.total_seconds() if duration else 0
    mute(load_config().data_dir, until)
    click.echo(f"Muted {mute_ends(until)}." if duration else "Notifications are on.")


def _off(value: str) -> str:
    return "0" if value.lower() == "off" else value
