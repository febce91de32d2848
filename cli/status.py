"""The commands that look in on the daemon: `status`, `doctor`, `watch` and `mute`."""

import os
import re
import sys
import time
from collections.abc import Generator
from contextlib import closing, suppress
from datetime import timedelta

import click

from debriefd.cli.common import duration as parse
from debriefd.cli.common import json_text
from debriefd.config import load_config
from debriefd.core.text import one_line
from debriefd.daemon import status
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import running_pid
from debriefd.outputs.notifications.notifier import mute
from debriefd.outputs.notifications.terminal import start_going


@click.command("status")
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def status_command(as_json: bool) -> None:
    """Say whether the daemon is running, what it follows, and what is waiting or wrong.

    $ debriefd status --json
    """
    facts = status.status_of(config := load_config(), now := time.time())
    if as_json:
        click.echo(json_text(facts), nl=False)
    else:
        click.echo(status.render_status(facts, status.allowances_in_words(config, now)))


_COLOURS = {"ok": "green", "note": "yellow", "FAIL": "red"}


@click.command("doctor")
@click.pass_context
def doctor_command(context: click.Context) -> None:
    """Check the roots, formats, store and outputs, and send a test notification.

    Each failure comes with its remedy, and makes the exit status 1.

    $ debriefd doctor
    """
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

    The arrows choose a session, Enter goes to its pane, terminal or page, and q or Ctrl-C ends it.
    When the output is not a terminal, it is printed once.

    $ debriefd watch
    """
    from rich.console import Console, RenderableType
    from rich.live import Live

    config = load_config()
    console = Console() if sys.stdout.isatty() else Console(width=200, height=1 << 20)
    has_keys, chosen = sys.stdout.isatty() and sys.stdin.isatty(), ""

    def view(move: int = 0) -> RenderableType:
        nonlocal chosen
        with Sessions(config) as stored:
            sessions = status.active_sessions(stored, now := time.time())
        running, left = running_pid(config.data_dir) is not None, status.allowances_in_words(config, now)
        # The choice stays with its session when the order changes.
        names = [f"{each.agent}:{each.id}" for each in sessions]
        at = max(0, min(len(names) - 1, (names.index(chosen) if chosen in names else 0) + move))
        chosen = names[at] if names else ""
        # A session takes at least four lines, so there is no use in laying more out.
        for count in range(min(len(names), console.height // 4 or 1), 0, -1) or (0,):
            first = max(0, at + 1 - count)
            rows = range(first, first + count)
            shown = status.render_watch(sessions, running, now, left, rows, at if has_keys and names else -1)
            if len(console.render_lines(shown)) <= console.height:
                break
        return shown

    if not sys.stdout.isatty():
        console.print(view())
        return
    live = Live(view(), console=console, screen=True, auto_refresh=False)
    with suppress(KeyboardInterrupt), live, closing(_keys()) as keys:
        for key in keys:
            if key == b"q":
                break
            if key == b"\n" and chosen:
                start_going(chosen)
            live.update(view(_MOVES.get(key, 0)), refresh=True)


_MOVES = {b"\x1b[A": -1, b"\x1bOA": -1, b"k": -1, b"\x1b[B": 1, b"\x1bOB": 1, b"j": 1}


def _keys() -> Generator[bytes, None, None]:
    """Each key as it is pressed, and an empty one each second."""
    import select
    import termios
    import tty

    while not sys.stdin.isatty():
        yield b""
        time.sleep(1)
    before = termios.tcgetattr(sys.stdin)
    tty.setcbreak(sys.stdin, termios.TCSANOW)
    try:
        while True:
            is_pressed = select.select([sys.stdin], [], [], 1)[0]
            pressed = (os.read(sys.stdin.fileno(), 100) or b"q") if is_pressed else b""
            yield from re.findall(rb"(?s)\x1b[\[O].|.", pressed) or [b""]
    finally:
        termios.tcsetattr(sys.stdin, termios.TCSANOW, before)


def _length(context: click.Context, option: click.Parameter, value: str) -> timedelta | None:
    return parse(context, option, "0" if value.lower() == "off" else value)


@click.command("mute")
@click.argument("duration", default="1h", callback=_length)
def mute_command(duration: timedelta) -> None:
    """Silence notifications for a while (1h by default), `forever`, or with `off` no longer.

    Findings are still recorded and reported. Those of a muted time are not sent later.

    $ debriefd mute 30m
    """
    until = time.time() + duration.total_seconds() if duration else 0
    mute(load_config().data_dir, until)
    click.echo(f"Muted {status.mute_ends(until)}." if duration else "Notifications are on.")
