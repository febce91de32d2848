import os
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from debriefd.cli.terminal import json_text, print_markdown, write_output
from debriefd.outputs.controls import without_controls

if TYPE_CHECKING:
    from debriefd.daemon.config import Config
    from debriefd.processors.session import Session

_LISTED = 5


@click.command("report")
@click.option(
    "--session",
    metavar="ID|PATH",
    help="A session's id, a unique prefix of it, or a transcript's path. Default: the one in"
    " CLAUDE_CODE_SESSION_ID, else this project's newest.",
)
@click.option("--list", "listing", is_flag=True, help="List this project's 5 newest sessions instead.")
@click.option("--all-projects", is_flag=True, help="With --list, look in every project.")
@click.option("--verbose", is_flag=True, help="Add the hypotheses, and the turn-by-turn timeline.")
@click.option("--save", is_flag=True, help="Also write the report to .hatch3r/reports/ in this folder.")
@click.option("--json", "as_json", is_flag=True, help="Print counts and findings as JSON.")
@click.option("--html", is_flag=True, help="Print one self-contained page.")
@click.option("-o", "--output", type=click.Path(dir_okay=False, path_type=Path), help="Write to this file.")
def command(
    session: str | None,
    listing: bool,
    all_projects: bool,
    verbose: bool,
    save: bool,
    as_json: bool,
    html: bool,
    output: Path | None,
) -> None:
    """Report on one session: what the agent did, and what went wrong.

    \b
    Example:
      debriefd report --session 3a54f5b2 --verbose
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.overview.session import figures_of
    from debriefd.daemon.sessions.lookup import find_session
    from debriefd.outputs.session.report import render_report, report_json

    config = load_config()
    if listing:
        _list(config, all_projects)
        return
    if as_json and html:
        raise click.UsageError("choose --json or --html, not both")
    found = find_session(session, config)
    figures = figures_of(config, found)
    if html:
        from debriefd.outputs.session.page import render_session_page

        text = render_session_page(found, figures)
    elif as_json:
        text = json_text(report_json(found, figures))
    else:
        text = render_report(found, figures, verbose=verbose)
    if output:
        if write_output(config, output, text.encode()):
            click.echo(os.fsencode(output.absolute()))
    elif html or as_json:
        click.echo(text, nl=False)
    else:
        print_markdown(text)
    if save:
        saved = render_report(found, figures, verbose=verbose, raw_counts=True)
        click.echo(os.fsencode(_save(config, found, saved)), err=(as_json or html) and not output)


def _list(config: "Config", all_projects: bool) -> None:
    from debriefd.daemon.errors import Problem
    from debriefd.daemon.sessions import listing

    here = os.getcwd()
    sessions = listing.list_sessions(config) if all_projects else listing.project_sessions(config, here)
    if not sessions:
        raise (
            Problem("no agent has any sessions here")
            if all_projects
            else listing.no_sessions_here(config, here)
        )
    ids = [listed.identity.id for listed in sessions]
    for listed in sessions[:_LISTED]:
        own = listed.identity.id
        # Ids that begin with a clock share their first characters, so show enough to tell them apart.
        prefixes = (own[:length] for length in range(8, len(own)))
        short = next((each for each in prefixes if sum(id.startswith(each) for id in ids) == 1), own)
        modified = datetime.fromtimestamp(listed.entry.mtime).astimezone()
        click.echo(
            without_controls(f"{short}  {modified:%Y-%m-%d %H:%M}  {listing.first_request(listed, 60)}")
        )


def _stamp() -> str:
    return f"{datetime.now().astimezone():%Y%m%d-%H%M%S}"


def _save(config: "Config", session: "Session", text: str) -> Path:
    from debriefd.outputs.files import file_name

    folder = Path.cwd() / ".hatch3r" / "reports"
    path = folder / f"{file_name(session.main.identity.id[:8])}-{_stamp()}.md"
    if path.exists():
        click.confirm(f"Overwrite {path}?", abort=True, err=True)
    # A cloned project can bring this folder along, with a link in it that leads anywhere.
    if not os.path.lexists(folder / ".gitignore"):
        write_output(config, folder / ".gitignore", b"*\n", "--save")
    write_output(config, path, text.encode(), "--save")
    return path
