import gc
import os
import signal
import sys
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from debriefd.cli.common import destination, duration
from debriefd.core.errors import escape_controls

if TYPE_CHECKING:
    from debriefd.ingest.syncer import Syncer


@click.command("run")
@click.option("--once", is_flag=True, help="Catch up, write up the idle sessions, and exit.")
@click.option(
    "--since",
    metavar="30d|all",
    callback=duration,
    help="Leave transcripts unread that have not been modified for this long. Default: 30d.",
)
@click.option(
    "--idle-after",
    metavar="10m",
    callback=duration,
    help="Write a session up when it has not changed for this long. Default: 10m.",
)
@click.option("--json", "as_json", is_flag=True, help="Also print each notification as one line of JSON.")
@click.option(
    "--log-file",
    type=click.Path(dir_okay=False, path_type=Path),
    callback=destination,
    help="Log to this file, kept under 1 MB with one older copy, instead of stderr.",
)
def run_command(
    once: bool, since: timedelta | None, idle_after: timedelta | None, as_json: bool, log_file: Path | None
) -> None:
    """Follow the agents' sessions: notify when one goes wrong, and write it up when it goes idle.

    \b
    Example:
      debriefd run --once --since all
    """
    if not once:
        _load_lightly()
    from debriefd.config import load_config
    from debriefd.core.errors import Problem
    from debriefd.core.files import Busy
    from debriefd.core.locations import command as own_command
    from debriefd.core.logs import Health, LogFile
    from debriefd.ingest.sync import running_pid, sole_writer
    from debriefd.ingest.syncer import Syncer
    from debriefd.outputs.notifications.sender import NotificationSender

    log = LogFile(log_file) if log_file else None
    config = load_config()
    given: dict[str, Any] = {"since": since, "idle_after": idle_after}
    flags = {name: value for name, value in given.items() if value is not None}
    config = replace(config, daemon=replace(config.daemon, **flags))
    with ExitStack() as stack:
        try:
            crashed = stack.enter_context(sole_writer(config.data_dir, is_command=once, waiting=_Waiting()))
        except Busy:
            pid = running_pid(config.data_dir)
            raise Problem(f"another debriefd is already running (pid {pid}); see `debriefd status`") from None
        health = Health()
        sender = NotificationSender(config.notify, health)
        stack.callback(sender.close, 20 if once else 2)
        echo = _print_line if as_json else None
        syncer = Syncer(config, sender, echo=echo, crashed=crashed, check=True, health=health)
        stack.callback(syncer.close)
        if once:
            _catch_up(syncer)
            return
        import asyncio

        from debriefd.daemon.loop import ResidentLoop

        resident = ResidentLoop(syncer, log)
        gc.freeze()  # Or each full collection would hold the loop while it walks every module.
        asyncio.run(resident.serve())
    if resident.restarts:
        os.execv(sys.executable, [*own_command(), *sys.argv[1:]])


def _load_lightly() -> None:
    """These two load others that they can do without, and which the daemon would hold for years unused."""
    absent: dict[str, Any] = dict.fromkeys({"rich", "greenlet", "ssl"} - sys.modules.keys())
    sys.modules.update(absent)
    import asyncio  # noqa: F401

    import structlog  # noqa: F401

    for name in absent:
        del sys.modules[name]


def _print_line(notice: dict[str, Any]) -> None:
    try:
        click.echo(escape_controls(orjson.dumps(notice)))
    except BrokenPipeError:  # Whoever was reading has gone, as `head` does.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        signal.raise_signal(signal.SIGTERM)


class _Waiting:
    """Called again and again while another command catches up."""

    _told = False

    def __call__(self) -> None:
        from debriefd.core.logs import logger
        from debriefd.daemon.loop import SdNotify

        if not self._told:
            self._told = True
            logger().info("waiting for another debriefd command to finish reading")
        SdNotify().tell("EXTEND_TIMEOUT_USEC=30000000")


def _catch_up(syncer: "Syncer") -> None:
    from debriefd.cli.common import Screen
    from debriefd.ingest.sync import counting_down

    screen, doing = Screen(), "Reading transcripts"
    previous = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with screen.working(doing) if sys.stderr.isatty() else nullcontext():
            syncer.catch_up(counting_down(lambda done, total: screen.step(doing, done, total)))
    finally:
        signal.signal(signal.SIGTERM, previous)
    written = syncer.scheduler.written if syncer.scheduler else 0
    where = f"; reports are in {syncer.config.reports_dir}" if written else ""
    click.echo(f"Up to date. {written} session{'s' * (written != 1)} written up{where}.", err=True)
