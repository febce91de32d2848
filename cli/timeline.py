"""`debriefd timeline`."""

from pathlib import Path

import click

from debriefd.cli.terminal import write_output


@click.command("timeline")
@click.option(
    "--session",
    metavar="ID|PATH",
    help="An id, an id's start, or a transcript. Default: the live session, or this project's newest.",
)
@click.option("--full", is_flag=True, help="Cut no text, and include what each tool returned.")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="Write to this file.",
)
@click.option("--schema", is_flag=True, help="Give the timeline's JSON Schema instead.")
def command(session: str | None, full: bool, output: Path | None, schema: bool) -> None:
    """Give every event of a session as one JSON document, for an audit.

    \b
    Example:
      debriefd timeline | jq .statistics
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.repo.timeline_facts import TimelineFacts
    from debriefd.daemon.sessions.lookup import find_session
    from debriefd.outputs.session import timeline

    if schema:
        data = timeline.schema()
    else:
        config = load_config()
        found = find_session(session, config, full=full)
        data = TimelineFacts(config).timeline(found, full=full)
        if note := timeline.deletion_note(found, full):
            click.echo(note, err=True)
    if output is None or str(output) == "-":
        click.echo(data, nl=False)
    else:
        write_output(load_config(), output, data)
