"""What the commands that look across sessions share."""

import shutil
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from debriefd.cli.options import duration
from debriefd.daemon.errors import Problem, reason
from debriefd.sources.registry import AGENTS

if TYPE_CHECKING:
    from debriefd.daemon.config import Config
    from debriefd.daemon.overview.queries import Overview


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
    """Read what is new, back to `since`, unless a daemon does. A failure is only a warning."""
    from debriefd.daemon.admin.freshness import is_followed, left_out_by_daemon

    if is_followed(config):
        if lacks := left_out_by_daemon(config, time.time() - since.total_seconds(), time.time()):
            click.echo(f"Warning: {lacks}.", err=True)
    else:
        from debriefd.cli.progress import Screen
        from debriefd.daemon.admin.history import read_history

        config = replace(config, daemon=replace(config.daemon, since=max(since, config.daemon.since)))
        screen, doing = Screen(), "Reading transcripts"
        try:
            with screen.working(doing):
                read_history(config, lambda done, total: screen.step(doing, done, total))
        except (Problem, OSError) as error:
            screen.warn(f"this may be out of date: {reason(error)}.")


def look(config: "Config", since: timedelta, project: str | None, agent: str | None) -> "Overview":
    from debriefd.daemon.overview.queries import Filter, Overview

    catch_up(config, since)
    overview = Overview(config, Filter.last(since, time.time(), project=project, agent=agent))
    if project and overview.projects and not overview.project:
        from difflib import get_close_matches

        from debriefd.sources.text import one_line

        close = get_close_matches(project, overview.projects, cutoff=0.5) or overview.projects[:10]
        click.echo(one_line(f"No project is called {project}. Try {', '.join(close)}.", 500), err=True)
    return overview


def scope(overview: "Overview", since: timedelta, project: str | None, agent: str | None) -> str:
    from debriefd.processors.durations import FOREVER, show_duration

    period = "All time" if since >= FOREVER else f"Last {show_duration(since)}"
    return ", ".join(filter(None, (period, overview.project or project, agent)))


def nothing(overview: "Overview", scope: str) -> str:
    from debriefd.sources.text import one_line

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
