"""`run`, and `service`, which has the system run it."""

import gc
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click
import orjson

from debriefd.cli.common import FILE, Screen, destination, length_option
from debriefd.config import Config, load_config
from debriefd.config.destinations import output_paths
from debriefd.core import locations
from debriefd.core.errors import Problem, escape_controls
from debriefd.core.files import Busy
from debriefd.core.logs import Health, LogFile, logger
from debriefd.core.options import FOREVER, show_duration

if TYPE_CHECKING:
    from debriefd.ingest.syncer import Syncer


@click.command("run")
@click.option("--once", is_flag=True, help="Catch up, write up the idle sessions, and exit.")
@length_option(
    "--since",
    metavar="30d|all",
    help="Leave transcripts unread that have not been modified for this long. Default: 30d.",
)
@length_option(
    "--idle-after",
    metavar="10m",
    help="Write a session up when it has not changed for this long. Default: 10m.",
)
@click.option("--json", "as_json", is_flag=True, help="Also print each notification as one line of JSON.")
@click.option(
    "--log-file",
    type=FILE,
    callback=destination,
    help="Log to this file, kept under 1 MB with one older copy, instead of stderr.",
)
def run_command(
    once: bool, since: timedelta | None, idle_after: timedelta | None, as_json: bool, log_file: Path | None
) -> None:
    """Follow the agents' sessions: notify when one goes wrong, and write it up when it goes idle.

    $ debriefd run --once --since all
    """
    if not once:
        _load_lightly()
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
            lock = sole_writer(config.data_dir, is_command=once, waiting=partial(_waiting, count()))
            crashed = stack.enter_context(lock)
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
        os.execv(sys.executable, [*locations.command(), *sys.argv[1:]])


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


def _waiting(times: Iterator[int]) -> None:
    """Called again and again while another command catches up."""
    from debriefd.daemon.loop import tell_systemd

    if not next(times):
        logger().info("waiting for another debriefd command to finish reading")
    tell_systemd("EXTEND_TIMEOUT_USEC=30000000")


def _catch_up(syncer: "Syncer") -> None:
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


@click.group("service")
def service_command() -> None:
    """Run the daemon from login on, under systemd or launchd.

    $ debriefd service install
    """


@service_command.command()
@click.option("--print", "only_print", is_flag=True, help="Show the service's file, and change nothing.")
@click.option(
    "--platform", type=click.Choice(["systemd", "launchd"]), help="With --print: which file to show."
)
def install(only_print: bool, platform: str | None) -> None:
    """Install the service and start it. Run it again after changing where the agents keep their history.

    $ debriefd service install --print --platform launchd
    """
    from debriefd.daemon.service import secrets_left_out, service_for
    from debriefd.ingest.sync import running_pid
    from debriefd.llm.clis import CLIS

    config, service = load_config(), service_for(platform)
    text = service.render(model=config.model.backend != "none")
    if config.model.backend in CLIS and (note := secrets_left_out()):
        click.echo(f"Warning: {note}", err=True)
    if only_print:
        click.echo(text, nl=False)
        return
    if type(service) is not type(service_for()):
        raise click.UsageError(f"this machine does not use {platform}; add --print to see its file")
    if not service.file.exists() and (pid := running_pid(config.data_dir)) is not None:
        raise Problem(f"a debriefd that is not the service is running (pid {pid}); stop it first")
    _tell_plan(config)
    service.install(text, config.data_dir)
    click.echo(f"Installed {service.file}, and started it. Its log: {service.logs}\n{service.hint}".rstrip())


def _tell_plan(config: Config) -> None:
    from debriefd.ingest.catalog import roots_of

    since = config.daemon.since
    history = "all history" if since >= FOREVER else f"the last {show_duration(since)} of history"
    click.echo(f"debriefd will read {history}, and then every new session, in:")
    click.echo("".join(f"  {root.folder}\n" for root in roots_of(config)) + "It will write to:")
    click.echo("\n".join(f"  {path}" for path in output_paths(config).values()))


@service_command.command()
def uninstall() -> None:
    """Stop the service and remove it. What it has written stays.

    $ debriefd service uninstall
    """
    from debriefd.daemon.service import service_for

    service = service_for()
    if not service.file.exists():
        click.echo("The service is not installed.")
        return
    service.uninstall()
    click.echo(f"Stopped the service and removed {service.file}. Your reports, log and index are untouched.")


@service_command.command()
def status() -> None:
    """Say whether the service is installed, and what the service manager makes of it.

    $ debriefd service status
    """
    from debriefd.daemon.service import NOT_LOADED, service_for

    service = service_for()
    if not service.file.exists():
        click.echo("The service is not installed. Install it with `debriefd service install`.")
    elif (state := service.state()) == NOT_LOADED:
        click.echo(f"launchd has not loaded {service.file}. Run `debriefd service install`.\nState: {state}")
    else:
        click.echo(f"Installed: {service.file}\nState: {state}\nLog: {service.logs}")
