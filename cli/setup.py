"""The commands that put debriefd into this machine's agents and take it out, and what those then run."""

import shutil
import sys
from contextlib import suppress
from typing import Any

import click

from debriefd.cli.common import Screen, length_option
from debriefd.config import Config, load_config
from debriefd.config.destinations import output_paths
from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.files import Busy
from debriefd.hooks import install
from debriefd.hooks.answer import answer
from debriefd.llm.clis import CLIS
from debriefd.sources.registry import AGENTS

_agents = click.option(
    "--agent", "agents", multiple=True, type=click.Choice(AGENTS), help="Only this agent. Can be repeated."
)
_yes = click.option("-y", "--yes", is_flag=True, help="Make the changes without asking.")


@click.command("setup")
@click.option(
    "--judge",
    type=click.Choice([*CLIS, "none"]),
    help="The model: a signed-in CLI that may be sent your messages, or none. It is saved in the config.",
)
@click.option("--service/--no-service", default=None, help="Run the daemon now and from each login on.")
@click.option("--hooks/--no-hooks", default=None, help="Add debriefd's hooks to the agents' settings.")
@click.option("--mcp/--no-mcp", default=None, help="Add the MCP server, whose answers go to the providers.")
@length_option("--since", metavar="30d|all", help="How far back to read, this once. Default: 30d.")
@length_option(
    "--wait",
    metavar="2m",
    default="2m",
    help="How long to wait for the model. What it has not reached is left to a later run. Default: 2m.",
)
def setup_command(**flags: Any) -> None:
    """Start here: read your history, choose a model, the service and hooks, and see what was learned.

    A flag answers its question. With no terminal and no flag, the answer is no. It is safe to stop
    it, and to run it again.

    $ debriefd setup
    $ debriefd setup --judge claude --service --no-hooks --since all
    """
    try:
        click.echo("Looking for your coding agents' sessions.")
        with (screen := Screen()).working("Starting"):
            from debriefd.cli.setup_steps import set_up

        set_up(screen, **flags)
    except (KeyboardInterrupt, click.Abort):
        click.echo("\nStopped, and nothing is lost. `debriefd setup` goes on from here.", err=True)
        sys.exit(130)
    sys.exit(1 if screen.has_failed else 0)


@click.group("hooks")
def hooks_command() -> None:
    """Have the agents tell debriefd at once when they ask for permission, and take its advice.

    $ debriefd hooks install
    """


@hooks_command.command("install")
@_agents
@_yes
def install_hooks(agents: tuple[str, ...], yes: bool) -> None:
    """Add the hooks to each agent on this machine. Each change is shown first.

    $ debriefd hooks install --agent codex --yes
    """
    _change(install.plan("hooks", agents=agents), yes)


@hooks_command.command("uninstall")
@_agents
@_yes
def uninstall_hooks(agents: tuple[str, ...], yes: bool) -> None:
    """Take out what `hooks install` added, and nothing else. Each change is shown first.

    $ debriefd hooks uninstall
    """
    _change(install.plan("hooks", agents=agents, remove=True), yes)


@hooks_command.command()
def status() -> None:
    """Say for each agent whether the hooks are in place.

    $ debriefd hooks status
    """
    plans = install.plan("hooks")
    for plan in plans:
        click.echo(plan.summary())
    if any(plan.changes for plan in plans):
        click.echo("Run `debriefd hooks install` to put them in place.")


@click.command("mcp")
@click.argument("change", required=False, type=click.Choice(["install", "uninstall"]))
@_agents
@_yes
def mcp_command(change: str | None, agents: tuple[str, ...], yes: bool) -> None:
    """Let an agent search this project's history, look up an error and list the lessons.

    Alone, it is the read-only MCP server, on stdin and stdout. `install` registers it with each agent on
    this machine, and `uninstall` takes it out. What it returns goes to that agent's provider.

    $ debriefd mcp install --agent codex
    """
    if change:
        _change(install.plan("mcp", agents=agents, remove=change == "uninstall"), yes)
    else:
        from debriefd.search.mcp_server import serve

        serve()


@click.command("hook")
def hook_command() -> None:
    """What an agent's hooks run: enforce guards, tell of a wait, and hand over reminders and findings.

    `debriefd hooks install` sets it up. Guards and reminders work without a running daemon. Whatever goes
    wrong, it prints nothing and exits 0.

    $ echo '{"session_id": "ID", "hook_event_name": "PostToolUse"}' | debriefd hook
    """
    answer("hook")


@click.command("statusline")
def statusline_command() -> None:
    """Show the session's proven warnings in Claude Code's status line, and note the allowance.

    It needs a running daemon. With no warning, or if anything goes wrong, it prints nothing and exits 0.

    $ echo '{"session_id": "ID"}' | debriefd statusline
    """
    answer("statusline")


def _change(plans: list[install.Plan], yes: bool) -> None:
    screen = Screen()
    for plan in plans:
        for line in plan.diff().splitlines():
            click.secho(line, fg={"+": "green", "-": "red"}.get(line[:1]))
        try:
            is_agreed = yes or not plan.changes or click.confirm(f"Make this change for {plan.title}?")
        except click.Abort:
            raise Problem("no answer, so that was not changed. In a script, add --yes") from None
        if is_agreed:
            with screen.attempt():
                screen.say(install.apply(plan))
    sys.exit(1 if screen.has_failed else 0)


@click.command("uninstall")
@click.option("--delete-data", is_flag=True, help="Also delete the store, your answers and the reports.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def uninstall_command(delete_data: bool, yes: bool) -> None:
    """Remove the service, the hooks and the MCP server's entry, and say where the data is.

    Run it before you uninstall the package, whose hooks would otherwise fail in every session.

    $ debriefd uninstall --delete-data
    """
    from debriefd.daemon.service import service_for

    if delete_data and not yes:
        if not sys.stdin.isatty():
            raise click.UsageError("--delete-data needs --yes when there is no terminal to ask on")
        question = "The store may hold the only copy of sessions whose transcripts are gone. Delete it?"
        click.confirm(question, abort=True)
    screen = Screen()
    with screen.attempt():
        if (service := service_for()).file.exists():
            service.uninstall()
            click.echo(f"Stopped the service, and removed {service.file}.")
    for plan in install.plan(*install.PARTS, remove=True):
        with screen.attempt():
            said = install.apply(plan)
            if plan.changes or plan.note:
                click.echo(said)
            if "debriefd statusline" in plan.after:
                click.echo(f"{plan.title}: take `debriefd statusline` out of {plan.file} yourself.")
    with screen.attempt():
        config = load_config()
        with screen.attempt():
            if delete_data:
                _delete_data(config)
        paths = dict.fromkeys((*output_paths(config).values(), locations.config_file().parent))
        left = [path for path in paths if path.exists() and config.data_dir not in path.parents]
        if left:
            click.echo("These are still there, and are yours to delete:\n  " + "\n  ".join(map(str, left)))
    if screen.has_failed:
        sys.exit(1)
    click.echo("Now uninstall the package, as with `pipx uninstall debriefd`.")


def _delete_data(config: Config) -> None:
    """Other programs write to the log and the index, and may to a folder that the user has chosen."""
    from debriefd.ingest.sync import sole_writer
    from debriefd.store.write_ups import SessionFiles, remove_files

    try:
        with sole_writer(config.data_dir, is_command=True, waiting=lambda: None):
            remove_files(file for files in SessionFiles(config).rest().values() for file in files)
            remove_files(config.reflection_reports.glob("20??-??-??T??-??-??.html"))
            data = config.data_dir
            holds_more = data in (*config.reflection_log.parents, *config.index_file.parents)
            if config.paths.data or data.is_symlink() or holds_more:
                names = ("store.db*", "ledger.db*", "search.db*", "reminders.json", "*.redo")
                remove_files(file for name in names for file in data.glob(name))
            else:
                shutil.rmtree(data)
    except Busy:
        raise Problem("the data was not deleted, as a debriefd is still running. Stop it first") from None
    with suppress(OSError):
        config.reflection_reports.rmdir()
    click.echo("Deleted the store, your answers and the reports.")
