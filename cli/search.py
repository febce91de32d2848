"""`debriefd search`, and what it prints."""

import time
from contextlib import ExitStack
from datetime import timedelta
from itertools import groupby
from typing import TYPE_CHECKING, Any

import click

from debriefd.cli.common import duration, json_text
from debriefd.cli.summary import catch_up
from debriefd.core.text import one_line
from debriefd.outputs.phrasing import day, plural
from debriefd.sources.registry import AGENTS

if TYPE_CHECKING:
    from debriefd.cli.common import Screen
    from debriefd.search.query import Found, Hit

_WHO = {"message": "you", "reply": "agent", "command": "ran", "path": "file", "feedback": "told"}


@click.command("search", context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, required=True)
@click.option("--project", metavar="NAME", help="Keep this project's only. `.` is the one that you are in.")
@click.option("--agent", type=click.Choice(AGENTS), help="Keep this agent's sessions only.")
@click.option(
    "--since",
    metavar="7d",
    callback=duration,
    help="Only what is this recent. Default: all that is stored. `all` reads older transcripts too.",
)
@click.option(
    "--sort",
    type=click.Choice(("best", "recent")),
    default="best",
    help="What comes first. Default: best.",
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

    \b
    Example:
      debriefd search alembic downgrade --project shop
    """
    from debriefd.config import load_config
    from debriefd.search.query import search
    from debriefd.summary.queries import Filter

    config = load_config()
    catch_up(config, since or timedelta(0))
    wanted = Filter(time.time() - since.total_seconds() if since is not None else None, None, project, agent)
    with ExitStack() as stack:
        screens: list[Screen] = []

        def progress(done: int, total: int) -> None:
            if not screens:  # Only now, since most searches have nothing to index.
                from debriefd.cli.common import Screen

                screens.append(Screen())
                stack.enter_context(screens[0].working("Indexing"))
            screens[0].step("Indexing", done, total)

        found = search(config, " ".join(words), wanted, limit, progress, best_first=sort == "best")
    if as_json:
        click.echo(json_text({"hits": list(map(_as_json, found.hits)), "more": found.has_more}), nl=False)
    else:
        click.echo(_as_text(found) or "Nothing was found.")


def _as_json(hit: "Hit") -> dict[str, Any]:
    return {name: getattr(hit, name) for name in ("agent", "session", "project", "title", "snippet")} | {
        "turn": hit.found.turn,
        "kind": hit.found.kind,
        "time": hit.found.time or None,
        "sub_agent": hit.found.in_sub_agent,
        "worked": hit.found.worked or None,
    }


def _as_text(found: "Found") -> str:
    """With styles, which click drops where there is no terminal."""
    blocks = []
    for _, group in groupby(found.hits, lambda hit: (hit.agent, hit.session)):
        first, *_ = hits = list(group)
        title = click.style(one_line(first.title, 70) or "(no title)", bold=True)
        about = one_line(f"{first.project} · {day(first.found.time)} · {first.agent} {first.session}", 200)
        lines = [title, click.style(about, dim=True), *map(_line, hits)]
        if first.of > len(hits):
            lines.append(click.style(f"  and {first.of - len(hits):,} more here", dim=True))
        blocks.append("\n".join(lines))
    if found.has_more:
        blocks.append(f"These are the first {plural(len(found.hits), 'hit')}. Add a word, or raise --limit.")
    return "\n\n".join(blocks)


def _line(hit: "Hit") -> str:
    found, text, end = hit.found, "", 0
    for start, stop in hit.marks:
        text += hit.snippet[end:start] + click.style(hit.snippet[start:stop], "yellow", bold=True)
        end = stop
    who = "sub" if found.in_sub_agent else _WHO.get(found.kind, found.kind)
    line = click.style(f"  turn {found.turn:<4}{who:<6}", dim=True) + text + hit.snippet[end:]
    return line + f"\n{'':17}{click.style('Then worked:', 'green')} {found.worked}" * bool(found.worked)
