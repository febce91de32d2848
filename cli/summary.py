"""The commands that look across sessions: `summary`, `list`, `search` and `export`."""

import shutil
import socket
import sys
import time
from collections.abc import Iterable
from contextlib import ExitStack
from datetime import timedelta
from difflib import get_close_matches
from importlib.util import find_spec
from itertools import groupby
from pathlib import Path
from typing import Any, TypeVar

import click

from debriefd.cli.common import Screen, json_text, length_option
from debriefd.config import Config, load_config
from debriefd.core.errors import Problem, reason
from debriefd.core.options import FOREVER, show_duration
from debriefd.core.text import one_line
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import count_unread, is_current, sync
from debriefd.outputs.phrasing import day, plural
from debriefd.search.query import Hit, search
from debriefd.sources.registry import AGENTS
from debriefd.summary.queries import SORTS, Filter, Overview, Summary
from debriefd.summary.text import render_list, render_summary, session_json, short_ids, summary_json
from debriefd.summary.wording import Fix

T = TypeVar("T", bound=Overview)
_WHO = {"message": "you", "reply": "agent", "command": "ran", "path": "file", "feedback": "told"}
_NOUNS = {"sessions": "session", "usage": "response", "findings": "finding", "corrections": "correction"}

_agent_option = click.option("--agent", type=click.Choice(AGENTS), help="Keep this agent's sessions only.")
_project_option = click.option(
    "--project", metavar="NAME", help="Keep this project's only. `.` is the one that you are in."
)
_since_option = length_option("--since", metavar="7d|all", default="7d", help="How far back. Default: 7d.")


def _catch_up(config: Config, since: timedelta) -> None:
    """Have the store hold all that there is since then. A failure is only a warning."""
    if not is_current(config):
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


def _look(
    kind: type[T], config: Config, since: timedelta, project: str | None, agent: str | None
) -> tuple[T, str]:
    """With what it covers, in words."""
    _catch_up(config, since)
    seen = kind(config, Filter.last(since, time.time(), project=project, agent=agent))
    if project and seen.projects and not seen.project:
        close = get_close_matches(project, seen.projects, cutoff=0.5) or seen.projects[:10]
        click.echo(one_line(f"No project is called {project}. Try {', '.join(close)}.", 500), err=True)
    period = "All time" if since >= FOREVER else f"Last {show_duration(since)}"
    return seen, ", ".join(filter(None, (period, seen.project or project, agent)))


def _nothing(overview: Overview, scope: str) -> str:
    if not overview.projects:
        return "No session has been found yet. `debriefd doctor` says where debriefd looks."
    return one_line(f"{scope}: no sessions.", 300) + " Try --since all." * (not scope.startswith("All time"))


def _width() -> int:
    """A pipe gets the same lines wherever it is run."""
    return max(shutil.get_terminal_size().columns, 40) if sys.stdout.isatty() else 120


def _print(blocks: Iterable[list[str]]) -> None:
    """Each has its heading first, which may be empty."""
    for number, (heading, *lines) in enumerate(blocks):
        headed = [click.style(heading, bold=True), *lines] if heading else lines
        click.echo("\n" * bool(number) + "\n".join(headed))


@click.command("summary")
@_since_option
@_project_option
@_agent_option
@click.option("--json", "as_json", is_flag=True, help="Print every project, model and day as JSON.")
def summary_command(since: timedelta, project: str | None, agent: str | None, as_json: bool) -> None:
    """Show which sessions went worst, what to fix, and where time and money went.

    If no daemon runs, what is new is read first.

    $ debriefd summary
    $ debriefd summary --since all --project shop
    """
    from debriefd.reflect.triage import open_fixes

    config = load_config()
    summary, scope = _look(Summary, config, since, project, agent)
    fixes: list[Fix] | None = []
    shortfall = ""
    try:
        fixes, shortfall = open_fixes(config)
    except (Problem, OSError) as error:
        click.echo(f"Warning: the open fixes are left out: {reason(error)}.", err=True)
    if fixes and project:
        fixes = [fix for fix in fixes if summary.filed_as & {*fix.project.split(", ")}]
    if as_json:
        whole = summary_json(summary, fixes or []) | {"unfinished": shortfall or None}
        click.echo(json_text(whole), nl=False)
    elif summary.rows or summary.spend.responses:
        _print(render_summary(summary, fixes, scope, _width(), shortfall))
    else:
        click.echo(_nothing(summary, scope))


@click.command("list")
@_since_option
@_project_option
@_agent_option
@click.option(
    "--sort", type=click.Choice([*SORTS]), default="recent", help="What comes first. Default: recent."
)
@click.option(
    "--json", "as_json", is_flag=True, help="Print an array, with each session's tokens and reasons."
)
def list_command(since: timedelta, project: str | None, agent: str | None, sort: str, as_json: bool) -> None:
    """List sessions, with what each cost and how many things went wrong in it.

    If no daemon runs, what is new is read first.

    $ debriefd list --project .
    $ debriefd list --since 30d --sort worst
    """
    overview, scope = _look(Overview, load_config(), since, project, agent)
    sessions = overview.sessions(sort)
    if as_json:
        click.echo(json_text([session_json(row) for row in sessions]), nl=False)
    elif sessions:
        _print([render_list(sessions, short_ids(overview.ids), _width())])
    else:
        click.echo(_nothing(overview, scope), err=not sys.stdout.isatty())


@click.command("search", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@_project_option
@_agent_option
@length_option(
    "--since",
    metavar="7d",
    help="Only what is this recent. Default: all that is stored. `all` reads older transcripts too.",
)
@click.option(
    "--sort", type=click.Choice(("best", "recent")), default="best", help="What comes first. Default: best."
)
@click.option(
    "--limit", type=click.IntRange(1), default=30, show_default=True, help="The most hits to print."
)
@click.option("--json", "as_json", is_flag=True, help="Print the hits as JSON.")
def search_command(
    words: tuple[str, ...],
    project: str | None,
    agent: str | None,
    since: timedelta | None,
    sort: str,
    limit: int,
    as_json: bool,
) -> None:
    """Find the sessions in which these words were said, run or printed by a failure.

    A hit is one message, reply, plan, error, command, path or title that has every word. A hit on an
    error shows what worked next. Punctuation is just text.

    $ debriefd search alembic downgrade --project shop
    """
    config = load_config()
    _catch_up(config, since or timedelta(0))
    wanted = Filter(time.time() - since.total_seconds() if since is not None else None, None, project, agent)
    screen, showing = Screen(), ExitStack()

    def progress(done: int, total: int) -> None:
        if not done:  # Only now, since most searches have nothing to index.
            showing.close()
            showing.enter_context(screen.working("Indexing"))
        screen.step("Indexing", done, total)

    with showing:
        hits = search(config, " ".join(words), wanted, limit + 1, progress, sort)
    hits, has_more = hits[:limit], len(hits) > limit
    if as_json:
        click.echo(json_text({"hits": list(map(_as_json, hits)), "more": has_more}), nl=False)
    else:
        more = f"\n\nThese are the first {plural(limit, 'hit')}. Add a word, or raise --limit." * has_more
        blocks = (_as_text(list(own)) for _, own in groupby(hits, lambda hit: (hit.agent, hit.session)))
        click.echo("\n\n".join(blocks) + more or "Nothing was found.")


def _as_json(hit: Hit) -> dict[str, Any]:
    return {name: getattr(hit, name) for name in ("agent", "session", "project", "title", "snippet")} | {
        "turn": hit.found.turn,
        "kind": hit.found.kind,
        "time": hit.found.time or None,
        "sub_agent": hit.found.in_sub_agent,
        "worked": hit.found.worked or None,
    }


def _as_text(hits: list[Hit]) -> str:
    """One session's, with styles, which click drops where there is no terminal."""
    first = hits[0]
    title = click.style(one_line(first.title, 70) or "(no title)", bold=True)
    about = one_line(f"{first.project} · {day(first.found.time)} · {first.agent} {first.session}", 200)
    more = [click.style(f"  and {first.of - len(hits):,} more here", dim=True)] * (first.of > len(hits))
    return "\n".join([title, click.style(about, dim=True), *map(_line, hits), *more])


def _line(hit: Hit) -> str:
    found, text, end = hit.found, "", 0
    for start, stop in hit.marks:
        text += hit.snippet[end:start] + click.style(hit.snippet[start:stop], "yellow", bold=True)
        end = stop
    who = "sub" if found.in_sub_agent else _WHO.get(found.kind, found.kind)
    line = click.style(f"  turn {found.turn:<4}{who:<6}", dim=True) + text + hit.snippet[end:]
    return line + f"\n{'':17}{click.style('Then worked:', 'green')} {found.worked}" * bool(found.worked)


@click.command("export")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
@click.option("--machine", metavar="NAME", help="This machine's name in the export. Default: its host name.")
@click.option("--text", is_flag=True, help="Include sessions' titles and the words of corrections.")
def export_command(folder: Path, machine: str | None, text: bool) -> None:
    """Add what is new to a folder of Parquet files, for questions across machines.

    It has no conversation text unless you ask. It needs the `export` extra.

    $ debriefd export ~/team/exports
    """
    if not find_spec("pyarrow"):
        raise Problem("pyarrow is not installed; install debriefd with its `export` extra")

    from debriefd.summary.export import export

    config = load_config()
    _catch_up(config, timedelta(0))
    added = export(config, folder, machine or socket.gethostname().partition(".")[0], time.time(), text=text)
    counts = ", ".join(plural(count, _NOUNS[table]) for table, count in added.items() if count)
    click.echo(f"Added {counts}." if counts else "Nothing new.")
