"""The commands about one session: `report`, `timeline`, `triggers` and `forget`; and `rules`."""

import os
import sys
from contextlib import suppress
from dataclasses import asdict, fields
from datetime import datetime, timedelta
from itertools import groupby
from pathlib import Path
from typing import Any

import click

from debriefd.cli.common import FILE, json_text, print_markdown, write_output
from debriefd.config import Config, load_config
from debriefd.core.errors import Problem, without_controls
from debriefd.core.files import file_name
from debriefd.core.options import show_duration
from debriefd.core.text import one_line
from debriefd.ingest import listing
from debriefd.ingest.listing import Listed, originals_first
from debriefd.ingest.loading import load_session
from debriefd.ingest.sessions import find_session
from debriefd.outputs.report.text import render_report, report_json
from debriefd.processors.rules import RULES
from debriefd.processors.session import Session
from debriefd.store.database import set_aside_in
from debriefd.store.exclusions import Exclusions
from debriefd.store.write_ups import SessionFiles
from debriefd.summary.session import Figures
from debriefd.summary.text import short_ids

_LISTED = 5
_FILE_OR_STDOUT = click.Path(dir_okay=False, allow_dash=True, path_type=Path)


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
@click.option("-o", "--output", type=FILE, help="Write to this file.")
def report_command(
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

    $ debriefd report --session 3a54f5b2 --verbose
    """
    config = load_config()
    if listing:
        _list(config, all_projects)
        return
    if as_json and html:
        raise click.UsageError("choose --json or --html, not both")
    found = find_session(session, config)
    figures = Figures(config, found)
    if html:
        from debriefd.outputs.report.page import render_session_page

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


def _list(config: Config, all_projects: bool) -> None:
    here = os.getcwd()
    sessions = listing.list_sessions(config) if all_projects else listing.project_sessions(config, here)
    if not sessions and all_projects:
        raise Problem("no agent has any sessions here")
    if not sessions:
        raise listing.no_sessions_here(config, here)
    ids, withheld = short_ids(each.identity.id for each in sessions), _withheld(config, sessions[:_LISTED])
    for listed in sessions[:_LISTED]:
        own = listed.identity.id
        modified = datetime.fromtimestamp(listed.entry.mtime).astimezone()
        said = "(excluded or forgotten)" if own in withheld else listing.first_request(listed, 60)
        click.echo(without_controls(f"{ids[own]}  {modified:%Y-%m-%d %H:%M}  {said}"))


def _withheld(config: Config, listed: list[Listed]) -> set[str]:
    exclusions = Exclusions(config)
    found = {each.identity.id for each in listed if each.identity in exclusions}
    for each in listed if config.daemon.exclude else ():
        with suppress(Problem):  # Only a read shows whether it went into an excluded folder later.
            if each.identity.id not in found and exclusions.covers(load_session(each.entry.path, config)):
                found.add(each.identity.id)
    return found


def _stamp() -> str:
    return f"{datetime.now().astimezone():%Y%m%d-%H%M%S}"


def _save(config: Config, session: Session, text: str) -> Path:
    folder = Path.cwd() / ".hatch3r" / "reports"
    path = folder / f"{file_name(session.main.identity.id[:8])}-{_stamp()}.md"
    if path.exists():
        click.confirm(f"Overwrite {path}?", abort=True, err=True)
    # A cloned project can bring this folder along, with a link in it that leads anywhere.
    if not os.path.lexists(folder / ".gitignore"):
        write_output(config, folder / ".gitignore", b"*\n", "--save")
    write_output(config, path, text.encode(), "--save")
    return path


@click.command("timeline")
@click.option(
    "--session",
    metavar="ID|PATH",
    help="An id, an id's start, or a transcript. Default: the live session, or this project's newest.",
)
@click.option("--full", is_flag=True, help="Cut no text, and include what each tool returned.")
@click.option("-o", "--output", type=_FILE_OR_STDOUT, help="Write to this file.")
@click.option("--schema", is_flag=True, help="Give the timeline's JSON Schema instead.")
def timeline_command(session: str | None, full: bool, output: Path | None, schema: bool) -> None:
    """Give every event of a session as one JSON document, for an audit.

    $ debriefd timeline | jq .statistics
    """
    from debriefd.outputs.timeline import document
    from debriefd.outputs.timeline.facts import TimelineFacts

    if schema:
        data = document.schema()
    else:
        config = load_config()
        found = find_session(session, config, full=full)
        data = TimelineFacts(config).timeline(found, full=full)
        if note := document.deletion_note(found, full):
            click.echo(note, err=True)
    if output is None or str(output) == "-":
        click.echo(data, nl=False)
    else:
        write_output(load_config(), output, data)


def explain(id: str, options: Any | None = None) -> str:
    """As Markdown, with the thresholds of `options`, or else the defaults."""
    rule = RULES[id]
    values = {
        name: f'"{show_duration(value)}"' if isinstance(value, timedelta) else value
        for name, value in asdict(options or rule.Options()).items()
    }
    plain = {name: str(value).strip('"') for name, value in values.items()}
    settings = [
        f"`{item.name} = {values[item.name]}`" for item in fields(rule.Options) if item.name != "enabled"
    ]
    lines = [f"- **Trigger:** {rule.trigger.format(**plain)}", f"- **Proof:** {rule.proof.format(**plain)}"]
    if settings:
        lines.append(f"- **Settings,** under `[rules.{id}]`: {', '.join(settings)}")
    if not values["enabled"]:
        lines.append("- **It is switched off** in your config.")
    return f"### {id}: {rule.name} ({rule.severity})\n\n{rule.why}\n\n" + "\n".join(lines) + "\n"


@click.command("rules")
@click.argument("id", required=False)
def rules_command(id: str | None) -> None:
    """Explain the diagnostic rules, or one of them, with your thresholds.

    $ debriefd rules D-STUCK-01
    """
    if id and id.upper() not in RULES:
        raise Problem(f"there is no rule {id!r}; the rules are {', '.join(RULES)}")
    options = load_config().rules
    print_markdown("\n".join(explain(each, options.get(each)) for each in ([id.upper()] if id else RULES)))


@click.command("triggers")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print an array with an object for each correction.")
def triggers_command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Show the corrections in these transcripts that would be logged, without writing anything.

    $ debriefd triggers ~/.claude/projects/-srv-shop/*.jsonl
    """
    config = load_config()
    if not config.triggers.enabled:
        click.echo("triggers.enabled is false in the config, so nothing would be logged.", err=True)
    read = []
    for path in paths:
        try:
            session = load_session(path, config)
        except Problem as problem:
            click.ClickException(str(problem)).show()
            continue
        if skipped := sum(session.main.tally.skipped.values()):
            click.echo(f"{click.format_filename(path)}: unreadable records skipped: {skipped}", err=True)
        read.append((session.main.identity, session.main.path, session.conclusions.corrections))
    # What a fork copied is logged once, so it is shown once.
    owned = {each.moment: each for *_, own in originals_first(read, lambda e: e[:2])[::-1] for each in own}
    found = [
        {"path": click.format_filename(path), "line": each.line, "timestamp": each.time, "session": who.id}
        | {"trigger": each.trigger, "score": each.score, "quote": each.quote}
        for who, path, own in read
        for each in own
        if owned[each.moment] is each
    ]
    if read:
        click.echo(json_text(found) if as_json else _listing(found), nl=False)
    if len(read) < len(paths):
        raise click.exceptions.Exit(1)


def _listing(entries: list[dict[str, Any]]) -> str:
    line = "  line {line:<6}{trigger:<12} {score:.2f}  {quote}\n".format_map
    files = groupby(entries, lambda entry: entry["path"])
    blocks = (f"{one_line(path, len(path))}\n{''.join(map(line, own))}" for path, own in files)
    return "\n".join(blocks) or "No corrections found.\n"


@click.command("forget")
@click.argument("session")
@click.option(
    "--forks", is_flag=True, help="Also forget the sessions that share its history, without asking."
)
def forget_command(session: str, forks: bool) -> None:
    """Remove all that debriefd holds of a session, and never store it again.

    SESSION is an id, a unique prefix of one, or a transcript's path. The transcript is left alone,
    and so are lines already in the reflection log and the error index, which are yours to edit.

    $ debriefd forget 3a54f5b2
    """
    from debriefd.ingest.forget import copies_of, forget, resolve

    config = load_config()
    agent, id = resolve(config, session)
    copies = copies_of(config, agent, id)
    named = without_controls(", ".join(copies))
    if copies and not forks and sys.stdin.isatty():
        forks = click.confirm(f"Some of its messages are also in {named}. Forget those too?", err=True)
    for each in (id, *(copies if forks else ())):
        if forget(config, agent, each):
            click.echo(without_controls(f"Forgot {each}: its journal, report and timeline are gone."))
        else:
            click.echo(without_controls(f"The daemon will forget {each} as soon as it can."))
    if copies and not forks:
        click.echo(f"Some of its messages are also in {named}. To forget those, run this again with --forks.")
    untouched = [config.reflection_log, config.reflection_reports, config.index_file]
    click.echo("Whatever these hold of it is still there:")
    for path in (*untouched, *set_aside_in(config.data_dir), *SessionFiles(config).unreadable):
        click.echo(f"  {path}")
