"""`debriefd reflect`."""

import os
import sys

import click


@click.command("reflect")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the report's path, its findings and its faults as JSON."
)
@click.option("--no-input", is_flag=True, help="Ask nothing. Findings with a cause stay open for `triage`.")
def command(as_json: bool, no_input: bool) -> None:
    """Trace your corrections to the instructions that should change, and print the report's path.

    It first logs the corrections in recent sessions, so it needs no daemon. If you have set a
    model, that judges whatever is new, up to `model.daily_cap`. It never edits an instruction file.

    \b
    Example:
      debriefd reflect
    """
    import json

    from debriefd.cli.triage import ask_about, on_a_terminal
    from debriefd.daemon.config import load_config
    from debriefd.daemon.reflect.catchup import Caller
    from debriefd.daemon.reflect.reflection import reflect
    from debriefd.outputs.reflection.highlights import highlights, unanswered
    from debriefd.outputs.reflection.text import headline
    from debriefd.sources.registry import live_session
    from debriefd.sources.text import one_line

    config = load_config()
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        folder = ""
    caller = Caller(folder, live_session())
    written = reflect(config, caller=caller, steps=_show_progress if sys.stderr.isatty() else None)
    for warning in written.warnings:
        click.echo(f"Warning: {one_line(warning, 1000)}", err=True)
    if as_json:
        findings = [topic.as_json() for topic in written.topics]
        faults = [fault.as_json() for fault in written.faults]
        click.echo(
            json.dumps({"report": str(written.report), "findings": findings, "faults": faults}, indent=2)
        )
        return
    click.echo(headline(written.topics, written.faults), err=True)
    click.echo(written.report)
    if waiting := unanswered(written.topics, written.faults):
        if on_a_terminal() and not no_input:
            ask_about(config, str(written.report), waiting)
        else:
            for told in highlights(written.topics, written.faults):
                click.echo(f"- {told}", err=True)
            click.echo("Answer with `debriefd triage`.", err=True)


def _show_progress(doing: str, done: int, total: int) -> None:
    text = f"{doing}: {done:,} of {total:,}"
    click.echo(f"\r{text}" if done < total else f"\r{' ' * len(text)}\r", err=True, nl=False)
