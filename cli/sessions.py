import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from debriefd.cli.options import destination
from debriefd.cli.terminal import json_text
from debriefd.daemon.errors import Problem
from debriefd.sources.registry import AGENTS

if TYPE_CHECKING:
    from debriefd.daemon.config import Config
    from debriefd.daemon.sessions.listing import Listed


def listing_options(function: Callable[..., None]) -> Callable[..., None]:
    """The options that choose sessions, which `analyze` shares."""
    for option in (
        click.option(
            "--cwd", type=click.Path(path_type=Path), metavar="DIR", help="Keep this project's only."
        ),
        click.option("--all", "everything", is_flag=True, help="Include sessions that the index has."),
        click.option(
            "--index",
            type=click.Path(dir_okay=False, path_type=Path),
            callback=destination,
            help="Use this error index.",
        ),
        click.option(
            "--min-bytes",
            type=click.IntRange(min=0),
            metavar="N",
            help="Leave out smaller sessions. Default: `index.min_bytes`, which is 102400.",
        ),
        click.option("--ide", type=click.Choice(AGENTS), help="Whose sessions."),
    ):
        function = option(function)
    return function


@click.command("sessions")
@listing_options
@click.option("--json", "as_json", is_flag=True, help="Print an array of {ide, path, size_bytes}.")
def command(
    ide: str | None,
    min_bytes: int | None,
    index: Path | None,
    everything: bool,
    cwd: Path | None,
    as_json: bool,
) -> None:
    """List the sessions that the error index lacks, largest first.

    For a list of all sessions, see `debriefd list`.

    \b
    Example:
      debriefd sessions --ide claude --cwd .
    """
    from debriefd.daemon.config import load_config
    from debriefd.outputs.index.document import writable

    config = load_config()
    listed = chosen(config, ide, min_bytes, None if everything else index or config.index_file, cwd)
    if as_json:
        rows = [
            {"ide": each.identity.agent, "path": writable(each.entry.path), "size_bytes": each.entry.size}
            for each in listed
        ]
        click.echo(json_text(rows), nl=False)
        return
    for each in listed:
        click.echo(os.fsencode(each.entry.path))
    if not listed:
        lacking = "" if everything else " that the error index lacks"
        hint = "See --all and --min-bytes, or `debriefd list` for every session."
        click.echo(f"No session to list: there is none{lacking} of the size asked for. {hint}", err=True)


def chosen(
    config: "Config", agent: str | None, min_bytes: int | None, index: Path | None, cwd: Path | None
) -> "list[Listed]":
    from debriefd.daemon.analysis.listing import Filter, listing
    from debriefd.sources.text import one_line

    def warn(path: str, problem: str) -> None:
        click.echo(one_line(f"Warning: {path}: {problem}", 1000), err=True)

    floor = config.index.min_bytes if min_bytes is None else min_bytes
    return listing(config, Filter(agent or _ask_for_agent(config), floor, index, cwd), warn)


def _ask_for_agent(config: "Config") -> str:
    from debriefd.daemon.analysis.listing import history
    from debriefd.outputs.phrasing import plural

    counts = history(config)
    if not counts:
        roots = ", ".join(str(root) for agent in AGENTS for root in config.roots_of(agent))
        raise Problem(f"no agent has history here (looked in {roots}), and --ide was not given")
    found = ", ".join(f"{agent} ({plural(count, 'session')})" for agent, count in counts.items())
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.UsageError(f"say whose sessions with --ide. Agents with history here: {found}")
    click.echo(f"Agents with history here: {found}", err=True)
    return str(click.prompt("Which", type=click.Choice(list(counts)), err=True))
