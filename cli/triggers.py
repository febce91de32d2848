from pathlib import Path
from typing import Any

import click

from debriefd.cli.terminal import json_text


@click.command("triggers")
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print an array with an object for each correction.")
def command(paths: tuple[Path, ...], as_json: bool) -> None:
    """Show the corrections in these transcripts that would be logged, without writing anything.

    \b
    Example:
      debriefd triggers ~/.claude/projects/-srv-shop/*.jsonl
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.errors import Problem
    from debriefd.daemon.sessions.copies import originals_first
    from debriefd.daemon.sessions.loading import load_session

    config = load_config()
    if not config.triggers.enabled:
        click.echo("triggers.enabled is false in the config, so nothing would be logged.", err=True)
    read = []
    unread = 0
    for path in paths:
        try:
            session = load_session(path, config)
        except Problem as problem:
            click.ClickException(str(problem)).show()
            unread += 1
            continue
        if skipped := sum(session.main.tally.skipped.values()):
            click.echo(f"{click.format_filename(path)}: unreadable records skipped: {skipped}", err=True)
        entries = {}
        for each in session.conclusions.corrections:
            entries[each.moment] = {
                "path": click.format_filename(session.main.path),
                "line": each.line,
                "timestamp": each.time,
                "session": session.main.identity.id,
                "trigger": each.trigger,
                "score": each.score,
                "quote": each.quote,
            }
        read.append((session.main.identity, session.main.path, entries))
    # What a fork copied is logged once, so it is shown once.
    owned: dict[str, dict[str, Any]] = {}
    for _, _, entries in originals_first(read, lambda each: each[:2]):
        for moment, entry in entries.items():
            owned.setdefault(moment, entry)
    found = [entry for _, _, entries in read for moment, entry in entries.items() if owned[moment] is entry]
    if unread < len(paths):
        click.echo(json_text(found) if as_json else _listing(found), nl=False)
    if unread:
        raise click.exceptions.Exit(1)


def _listing(entries: list[dict[str, Any]]) -> str:
    from debriefd.sources.text import one_line

    lines, path = [], None
    for entry in entries:
        if entry["path"] != path:
            path = entry["path"]
            lines += ["", one_line(path, len(path))]
        lines.append("  line {line:<6}{trigger:<12} {score:.2f}  {quote}".format_map(entry))
    return "\n".join(lines[1:] or ["No corrections found."]) + "\n"
