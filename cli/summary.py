from datetime import timedelta

import click

from debriefd.cli.overview import filter_options, look, nothing, print_blocks, scope, screen_width
from debriefd.cli.terminal import json_text


@click.command("summary")
@filter_options
@click.option("--json", "as_json", is_flag=True, help="Print every project, model and day as JSON.")
def command(since: timedelta, project: str | None, agent: str | None, as_json: bool) -> None:
    """Show which sessions went worst, what to fix, and where time and money went.

    If no daemon runs, what is new is read first.

    \b
    Examples:
      debriefd summary
      debriefd summary --since all --project shop
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.errors import Problem, reason
    from debriefd.daemon.reflect.open_fixes import open_fixes
    from debriefd.outputs.overview.data import summary_json
    from debriefd.outputs.overview.text import render_summary, short_ids

    config = load_config()
    overview = look(config, since, project, agent)
    summary, title = overview.summary(), scope(overview, since, project, agent)
    try:
        fixes = open_fixes(config)
    except (Problem, OSError) as error:
        fixes = []
        click.echo(f"Warning: the open fixes are left out: {reason(error)}.", err=True)
    if fixes and project:
        fixes = [fix for fix in fixes if overview.filed_as & {*fix.project.split(", ")}]
    if as_json:
        click.echo(json_text(summary_json(summary, fixes or [])), nl=False)
    elif summary.sessions or summary.spend.responses:
        print_blocks(render_summary(summary, fixes, title, short_ids(overview.ids), screen_width()))
    else:
        click.echo(nothing(overview, title))
