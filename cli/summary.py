"""The commands that look across sessions: `summary`, `list` and `export`."""

import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterable
from datetime import timedelta
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import click

from debriefd.cli.common import duration, json_text
from debriefd.core.errors import Problem, reason
from debriefd.outputs.phrasing import plural
from debriefd.sources.registry import AGENTS

if TYPE_CHECKING:
    from debriefd.config import Config
    from debriefd.summary.queries import Overview


def filter_options(function: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--agent", type=click.Choice(AGENTS), help="Keep this agent's sessions only."),
        click.option(
            "--project", metavar="NAME", help="Keep this project's only. `.` is the one that you are in."
        ),
        click.option(
            "--since", metavar="7d|all", default="7d", callback=duration, help="How far back. Default: 7d."
        ),
    ):
        function = option(function)
    return function


def catch_up(config: "Config", since: timedelta) -> None:
    """Have the store hold all that there is since then. A failure is only a warning."""
    from debriefd.ingest.sessions import Sessions
    from debriefd.ingest.sync import count_unread, is_current, sync

    if not is_current(config):
        from debriefd.cli.common import Screen

        screen, doing = Screen(), "Reading transcripts"
        try:
            with screen.working(doing):
                if sync(config, lambda done, total: screen.step(doing, done, total), since):
                    return
        except (Problem, OSError) as error:
            screen.warn(f"this may be out of date: {reason(error)}.")
            return
    with Sessions(config) as sessions:
        older = count_unread(config, sessions.store, time.time() - since.total_seconds(), time.time())
    if older:
        left_out = plural(older, "transcript")
        click.echo(f"Warning: the daemon has left out {left_out} from before `daemon.since`.", err=True)
        click.echo('To read them, set `daemon.since = "all"` and restart it.', err=True)


def look(config: "Config", since: timedelta, project: str | None, agent: str | None) -> "Overview":
    from debriefd.summary.queries import Filter, Overview

    catch_up(config, since)
    overview = Overview(config, Filter.last(since, time.time(), project=project, agent=agent))
    if project and overview.projects and not overview.project:
        from difflib import get_close_matches

        from debriefd.core.text import one_line

        close = get_close_matches(project, overview.projects, cutoff=0.5) or overview.projects[:10]
        click.echo(one_line(f"No project is called {project}. Try {', '.join(close)}.", 500), err=True)
    return overview


def scope(overview: "Overview", since: timedelta, project: str | None, agent: str | None) -> str:
    from debriefd.core.options import FOREVER, show_duration

    period = "All time" if since >= FOREVER else f"Last {show_duration(since)}"
    return ", ".join(filter(None, (period, overview.project or project, agent)))


def nothing(overview: "Overview", scope: str) -> str:
    from debriefd.core.text import one_line

    if not overview.projects:
        return "No session has been found yet. `debriefd doctor` says where debriefd looks."
    return one_line(f"{scope}: no sessions.", 300) + " Try --since all." * (not scope.startswith("All time"))


def screen_width() -> int:
    """A pipe gets the same lines wherever it is run."""
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else 120


def print_blocks(blocks: Iterable[list[str]]) -> None:
    """Each has its heading first, which may be empty."""
    for number, (heading, *lines) in enumerate(blocks):
        headed = [click.style(heading, bold=True), *lines] if heading else lines
        click.echo("\n" * bool(number) + "\n".join(headed))


@click.command("summary")
@filter_options
@click.option("--json", "as_json", is_flag=True, help="Print every project, model and day as JSON.")
def summary_command(since: timedelta, project: str | None, agent: str | None, as_json: bool) -> None:
    """Show which sessions went worst, what to fix, and where time and money went.

    If no daemon runs, what is new is read first.

    \b
    Examples:
      debriefd summary
      debriefd summary --since all --project shop
    """
    from debriefd.config import load_config
    from debriefd.core.errors import Problem, reason
    from debriefd.reflect.triage import open_fixes
    from debriefd.summary.figures import Fix
    from debriefd.summary.text import render_summary, short_ids
    from debriefd.summary.wording import summary_json

    config = load_config()
    overview = look(config, since, project, agent)
    summary, title = overview.summary(), scope(overview, since, project, agent)
    fixes: list[Fix] | None = []
    shortfall = ""
    try:
        fixes, shortfall = open_fixes(config)
    except (Problem, OSError) as error:
        click.echo(f"Warning: the open fixes are left out: {reason(error)}.", err=True)
    if fixes and project:
        fixes = [fix for fix in fixes if overview.filed_as & {*fix.project.split(", ")}]
    if as_json:
        click.echo(
            json_text(summary_json(summary, fixes or []) | {"unfinished": shortfall or None}), nl=False
        )
    elif summary.sessions or summary.spend.responses:
        print_blocks(
            render_summary(summary, fixes, title, short_ids(overview.ids), screen_width(), shortfall)
        )
    else:
        click.echo(nothing(overview, title))


@click.command("list")
@filter_options
@click.option(
    "--sort",
    type=click.Choice(("recent", "worst", "cost", "tokens", "working", "waiting")),
    default="recent",
    help="What comes first. Default: recent.",
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print an array, with each session's tokens and reasons."
)
def list_command(since: timedelta, project: str | None, agent: str | None, sort: str, as_json: bool) -> None:
    """List sessions, with what each cost and how many things went wrong in it.

    If no daemon runs, what is new is read first.

    \b
    Examples:
      debriefd list --project .
      debriefd list --since 30d --sort worst
    """
    from debriefd.config import load_config
    from debriefd.summary.text import render_list, short_ids
    from debriefd.summary.wording import session_json

    overview = look(load_config(), since, project, agent)
    sessions = overview.sessions(sort)
    if as_json:
        click.echo(json_text([session_json(row) for row in sessions]), nl=False)
    elif sessions:
        print_blocks([render_list(sessions, short_ids(overview.ids), screen_width())])
    else:
        click.echo(nothing(overview, scope(overview, since, project, agent)), err=not sys.stdout.isatty())


_NOUNS = {"sessions": "session", "usage": "response", "findings": "finding", "corrections": "correction"}


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--machine", metavar="NAME", help="This machine's name in the export. Default: its host name.")
@click.option("--text", is_flag=True, help="Include sessions' titles and the words of corrections.")
def export_command(folder: Path, machine: str | None, text: bool) -> None:
    """Add what is new to a folder of Parquet files, for questions across machines.

    It has no conversation text unless you ask. It needs the `export` extra.

    \b
    Example:
      debriefd export ~/team/exports
    """
    if not find_spec("pyarrow"):
        raise Problem("pyarrow is not installed; install debriefd with its `export` extra")

    from debriefd.config import load_config
    from debriefd.summary.export import export

    config = load_config()
    catch_up(config, timedelta(0))
    added = export(config, folder, machine or socket.gethostname().partition(".")[0], time.time(), text=text)
    counts = ", ".join(plural(count, _NOUNS[table]) for table, count in added.items() if count)
    click.echo(f"Added {counts}." if counts else "Nothing new.")
