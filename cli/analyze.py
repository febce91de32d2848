"""`sessions` and `analyze`, which keep the error index."""

import os
import random
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from debriefd.cli.common import FILE, destination, json_text, print_markdown
from debriefd.config import Config, load_config
from debriefd.core.errors import Problem, reason
from debriefd.core.text import one_line, writable
from debriefd.ingest.listing import Listed, list_sessions
from debriefd.llm.models import open_model
from debriefd.outputs.index.analysis import analysis_json, render_analysis
from debriefd.outputs.index.analyze import Analyser, candidates
from debriefd.outputs.phrasing import plural
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.sources.registry import AGENTS
from debriefd.store.ledger import Ledger


def listing_options(function: Callable[..., None]) -> Callable[..., None]:
    """The options that choose sessions, which `analyze` shares."""
    folder = click.Path(path_type=Path)
    for option in (
        click.option("--cwd", type=folder, metavar="DIR", help="Keep this project's only."),
        click.option("--all", "everything", is_flag=True, help="Include sessions that the index has."),
        click.option("--index", type=FILE, callback=destination, help="Use this error index."),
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
def sessions_command(as_json: bool, **choice: Any) -> None:
    """List the sessions that the error index lacks, largest first.

    For a list of all sessions, see `debriefd list`.

    $ debriefd sessions --ide claude --cwd .
    """
    listed = _chosen(load_config(), **choice)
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
        lacking = "" if choice["everything"] else " that the error index lacks"
        hint = "See --all and --min-bytes, or `debriefd list` for every session."
        click.echo(f"No session to list: there is none{lacking} of the size asked for. {hint}", err=True)


def _chosen(
    config: Config,
    ide: str | None,
    min_bytes: int | None,
    index: Path | None,
    everything: bool,
    cwd: Path | None,
) -> list[Listed]:

    def warn(path: str, problem: str) -> None:
        click.echo(one_line(f"Warning: {path}: {problem}", 1000), err=True)

    floor = config.index.min_bytes if min_bytes is None else min_bytes
    index = None if everything else index or config.index_file
    return candidates(config, ide or _ask_for_agent(config), floor, index, cwd, warn)


def _ask_for_agent(config: Config) -> str:
    counts = {agent: count for agent in AGENTS if (count := len(list_sessions(config, [agent])))}
    if not counts:
        roots = ", ".join(str(root) for agent in AGENTS for root in config.roots_of(agent))
        raise Problem(f"no agent has history here (looked in {roots}), and --ide was not given")
    found = ", ".join(f"{agent} ({plural(count, 'session')})" for agent, count in counts.items())
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise click.UsageError(f"say whose sessions with --ide. Agents with history here: {found}")
    click.echo(f"Agents with history here: {found}", err=True)
    return str(click.prompt("Which", type=click.Choice(list(counts)), err=True))


class _WithTaxonomy(click.Command):
    """The index names this command's help as the place where its error types are defined."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Error types"):
            formatter.write_dl([(kind.id, kind.why) for kind in ERROR_TYPES.values()])


@click.command("analyze", cls=_WithTaxonomy)
@click.argument("paths", nargs=-1, metavar="[PATH]...")
@listing_options
@click.option("--sample", type=click.IntRange(min=1), metavar="N", help="Take this many at random.")
@click.option("--seed", type=click.IntRange(0, 2**53), metavar="S", help="Draw the same sample again.")
@click.option("--no-index", is_flag=True, help="Append nothing to the index.")
@click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
def analyze_command(
    paths: tuple[str, ...], sample: int | None, seed: int | None, no_index: bool, as_json: bool, **choice: Any
) -> None:
    """Find the agent's errors in past sessions, and append them to the error index.

    $ debriefd analyze --ide claude --sample 10
    """
    if seed is not None and sample is None:
        raise click.UsageError("--seed needs --sample")
    if paths and (choice["cwd"] or choice["min_bytes"] is not None):
        raise click.UsageError("--cwd and --min-bytes choose from the listing, so they do not go with a PATH")
    config = load_config()
    index = choice["index"] = (choice["index"] or config.index_file).absolute()
    if paths:
        analyser = Analyser(config, "given by path", list(dict.fromkeys(paths)))
    else:
        which = "all sessions" if choice["everything"] else "sessions not yet indexed"
        analyser = Analyser(config, which + " of one project" * bool(choice["cwd"]), [])
        analyser.take_idle(_chosen(config, **choice), time.time())
    if sample:
        analyser.sample(sample, random.randrange(1_000_000) if seed is None else seed)
    with ExitStack() as stack:
        stack.callback(_progress, "")
        uses_model = config.model.backend != "none"
        model = open_model(config, stack.enter_context(Ledger(config.data_dir))) if uses_model else None
        analyser.analyse(model, _progress, named=bool(paths), agent=choice["ide"])
    failure = ""
    if not no_index and analyser.result.sessions:
        try:
            with Ledger(config.data_dir) as ledger:
                analyser.index(index, ledger, datetime.now().astimezone().date())
        except (Problem, OSError) as error:
            failure = reason(error)
        except sqlite3.Error as error:
            failure = f"the ledger in {config.data_dir} cannot be written: {error}"
    if as_json:
        click.echo(json_text(analysis_json(analyser.result)), nl=False)
    else:
        print_markdown(render_analysis(analyser.result))
    if failure:
        raise Problem(f"{failure}. Run this again once that is put right")


def _progress(message: str) -> None:
    if sys.stderr.isatty():
        click.echo(f"\r\x1b[K{message}", nl=False, err=True)
