import sys
from datetime import timedelta

import click

from debriefd.cli.overview import filter_options, look, nothing, print_blocks, scope, screen_width
from debriefd.cli.terminal import json_text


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
def command(since: timedelta, project: str | None, agent: str | None, sort: str, as_json: bool) -> None:
    """List sessions, with what each cost and how many things went wrong in it.

    If no daemon runs, what is new is read first.

    \b
    Examples:
      debriefd list --project .
      debriefd list --since 30d --sort worst
    """
    from debriefd.daemon.config import load_config
    from debriefd.outputs.overview.data import session_json
    from debriefd.outputs.overview.text import render_list, short_ids

    overview = look(load_config(), since, project, agent)
    sessions = overview.sessions(sort)
    if as_json:
        click.echo(json_text([session_json(row) for row in sessions]), nl=False)
    elif sessions:
        print_blocks([render_list(sessions, short_ids(overview.ids), screen_width())])
    else:
        click.echo(nothing(overview, scope(overview, since, project, agent)), err=not sys.stdout.isatty())
