import time
from contextlib import ExitStack
from datetime import timedelta
from typing import TYPE_CHECKING

import click

from debriefd.cli.options import duration
from debriefd.cli.terminal import json_text
from debriefd.sources.registry import AGENTS

if TYPE_CHECKING:
    from debriefd.cli.progress import Screen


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
    "--limit", type=click.IntRange(1), default=30, show_default=True, help="The most hits to print."
)
@click.option("--json", "as_json", is_flag=True, help="Print the hits as JSON.")
def command(
    words: tuple[str, ...],
    project: str | None,
    agent: str | None,
    since: timedelta | None,
    limit: int,
    as_json: bool,
) -> None:
    """Find the sessions in which these words were said, run or used in a path.

    A hit is one message, reply, command or path that has every word. Punctuation is just text.

    \b
    Example:
      debriefd search alembic downgrade --project shop
    """
    from debriefd.cli.overview import catch_up
    from debriefd.daemon.config import load_config
    from debriefd.daemon.overview.queries import Filter
    from debriefd.daemon.overview.search import search
    from debriefd.outputs.search import render_search, search_json

    config = load_config()
    catch_up(config, since or timedelta(0))
    wanted = Filter(time.time() - since.total_seconds() if since is not None else None, None, project, agent)
    with ExitStack() as stack:
        screens: list[Screen] = []

        def progress(done: int, total: int) -> None:
            if not screens:  # Only now, since most searches have nothing to index.
                from debriefd.cli.progress import Screen

                screens.append(Screen())
                stack.enter_context(screens[0].working("Indexing"))
            screens[0].step("Indexing", done, total)

        found = search(config, " ".join(words), wanted, limit, progress)
    if as_json:
        click.echo(json_text(search_json(found)), nl=False)
    else:
        click.echo(render_search(found) or "Nothing was found.")
