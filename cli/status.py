"""The commands that look in on the daemon: `status`, `doctor`, `watch` and `mute`."""

import sys
import time
from contextlib import suppress
from datetime import timedelta

import click

from debriefd.cli.common import duration as parse
from debriefd.cli.common import json_text


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def status_command(as_json: bool) -> None:
    """Say whether the daemon is running, what it follows, and what is waiting or wrong.

    \b
    Example:
      debriefd status --json
    """
    from debriefd.config import load_config
    from debriefd.daemon.status import status_of
    from debriefd.outputs.status import render_status

    status = status_of(load_config(), time.time())
    click.echo(json_text(status) if as_json else render_status(status), nl=not as_json)


_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@click.command("doctor")
@click.pass_context
def doctor_command(context: click.Context) -> None:
    """Check the roots, formats, store and outputs, and send a test notification.

    Each failure comes with its remedy, and makes the exit status 1.

    \b
    Example:
      debriefd doctor
    """
    from debriefd.core.text import one_line
    from debriefd.daemon.doctor import examine

    failed = False
    for check in examine():
        failed |= check.verdict == "FAIL"
        click.echo(click.style(f"{check.verdict:<5}", _COLOURS[check.verdict]) + one_line(check.finding, 800))
        if check.remedy:
            click.echo(f"     {one_line(check.remedy, 800)}")
    context.exit(int(failed))


@click.command("watch")
def watch_command() -> None:
    """Show which sessions work and which need you, with their proven findings, live.

    Ctrl-C ends it. When the output is not a terminal, it is printed once.

    \b
    Example:
      debriefd watch
    """
    from rich.console import Console, RenderableType
    from rich.live import Live

    from debriefd.config import load_config
    from debriefd.daemon.status import active_sessions
    from debriefd.ingest.sessions import Sessions
    from debriefd.ingest.sync import running_pid
    from debriefd.outputs.status import render_watch

    config = load_config()
    console = Console() if sys.stdout.isatty() else Console(width=200, height=1 << 20)

    def view() -> RenderableType:
        with Sessions(config) as stored:
            sessions = active_sessions(stored, now := time.time())
        running = running_pid(config.data_dir) is not None
        # A session takes at least four lines, so there is no use in laying more out.
        surplus = max(0, len(sessions) - (console.height // 4 or 1))
        for hidden in range(surplus, len(sessions) or 1):
            shown = render_watch(sessions, running, now, hidden)
            if len(console.render_lines(shown)) <= console.height:
                break
        return shown

    if not sys.stdout.isatty():
        console.print(view())
        return
    with suppress(KeyboardInterrupt), Live(view(), console=console, screen=True, auto_refresh=False) as live:
        while True:
            live.update(view(), refresh=True)
            time.sleep(1)


@click.command("mute")
@click.argument("duration", default="1h", callback=lambda ctx, option, value: parse(ctx, option, _off(value)))
def mute_command(duration: timedelta) -> None:
    """Silence notifications for a while (1h by default), `forever`, or with `off` no longer.

    Findings are still recorded and reported. Those of a muted time are not sent later.

    \b
    Example:
      debriefd mute 30m
    """
    from debriefd.config import load_config
    from debriefd.outputs.notifications.notifier import mute
    from debriefd.outputs.status import mute_ends

    until = time.time() + duration.total_seconds() if duration else 0
    mute(load_config().data_dir, until)
    click.echo(f"Muted {mute_ends(until)}." if duration else "Notifications are on.")


def _off(value: str) -> str:
    return "0" if value.lower() == "off" else value
