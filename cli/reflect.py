"""`reflect` and `triage`."""

import os
import shlex
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from debriefd.config import Config
    from debriefd.reflect.report.faults import Fault
    from debriefd.reflect.report.topics import Topic
    from debriefd.reflect.triage import Answer

_KEYS: "dict[str, Answer]" = {"s": "story", "f": "fixed", "d": "declined", "w": "wrong"}
_QUESTION = "[s]tory id, [f]ixed, [d]ecline, [w]rong, [l]ater, [q]uit"
_DONE = {
    "story": "is tracked in that story",
    "fixed": "is marked fixed; a later report will say if it comes back",
    "declined": "is declined",
    "wrong": "is marked as wrong",
}
_CHOICES = "--story, --decline, --fixed, --wrong, --drop and --patch"


@click.command("triage")
@click.argument("finding", required=False)
@click.option("--story", metavar="ID", help="It is tracked under this id in your own tracker.")
@click.option("--decline", is_flag=True, help="You will not act on it.")
@click.option("--fixed", is_flag=True, help="You have made the change. It is watched for recurrence.")
@click.option("--wrong", is_flag=True, help="These messages were not corrections, or this is no fault.")
@click.option("--drop", metavar="ENTRY", help="Take one entry out of it for good, by its id or timestamp.")
@click.option("--patch", is_flag=True, help="Print its change as a diff for `git apply`. Nothing is edited.")
def triage_command(
    finding: str | None,
    story: str | None,
    decline: bool,
    fixed: bool,
    wrong: bool,
    drop: str | None,
    patch: bool,
) -> None:
    """Answer the findings and faults of the latest reflection report.

    With no FINDING, it asks about each open one in turn, or lists them if this is not a terminal.

    \b
    Examples:
      debriefd triage 3f9c01ab --patch | git apply
      debriefd triage 3f9c01ab --story SHOP-142
    """
    from debriefd.config import load_config
    from debriefd.reflect.report.highlights import unanswered
    from debriefd.reflect.report.text import describe
    from debriefd.reflect.triage import find_finding, latest_report, remove_entry
    from debriefd.store.ledger import Ledger

    flags = (story is not None, fixed, decline, wrong)
    answers = [answer for answer, given in zip(_KEYS.values(), flags, strict=True) if given]
    asked = len(answers) + (drop is not None) + patch
    if asked > 1:
        raise click.UsageError(f"give only one of {_CHOICES}")
    if asked and finding is None:
        raise click.UsageError("name the FINDING to answer; `debriefd triage` lists the open ones")
    if finding is not None and not asked and not on_a_terminal():
        raise click.UsageError(f"give one of {_CHOICES}")
    config = load_config()
    with Ledger(config.data_dir) as ledger:
        latest, faults = latest_report(config, ledger)
        topics = (
            unanswered(latest.topics, faults)
            if finding is None
            else [find_finding(latest, faults, ledger, finding)]
        )
        if drop is not None:
            left = remove_entry(config, ledger, latest.report, topics[0], drop, datetime.now(UTC))
            renamed = f", which is now {left}" if left != topics[0].id else ""
            click.echo(f"The entry is taken out of finding {topics[0].id}{renamed}.")
            return
    if patch:
        _print_patch(topics[0])
    elif answers:
        caveat = _answer(config, latest.report, topics[0], answers[0], story or "")
        click.echo(f"Finding {topics[0].id} {_DONE[answers[0]]}.{caveat and ' '}{caveat}")
    elif not any(topic.awaits_answer for topic in topics):
        none_yet = "There is no report yet. Run `debriefd reflect`."
        click.echo("Nothing is waiting for an answer." if latest.report else none_yet)
    elif on_a_terminal():
        ask_about(config, latest.report, topics)
    else:
        click.echo("\n\n".join(describe(topic) for topic in topics))


def _print_patch(finding: "Topic | Fault") -> None:
    from debriefd.core.text import one_line
    from debriefd.reflect.patch import patch_for

    patch = patch_for(finding.cause)
    click.echo(patch.diff, nl=False)
    apply = f"git -C {shlex.quote(str(patch.folder))} apply"
    click.echo(one_line(f"To apply it: debriefd triage {finding.id} --patch | {apply}", 5000), err=True)


def _answer(config: "Config", report: str, finding: "Topic | Fault", answer: "Answer", story: str) -> str:
    """Record it, and give what the user should know."""
    from debriefd.core.text import one_line
    from debriefd.reflect.latest import load_latest
    from debriefd.reflect.report.patch import file_to_edit
    from debriefd.reflect.report.text import from_home
    from debriefd.reflect.triage import answer_finding
    from debriefd.store.ledger import Ledger

    with Ledger(config.data_dir) as ledger:
        answer_finding(config, ledger, report, finding, answer, datetime.now(UTC), story)
    if answer == "fixed" and load_latest(config, ()).is_unchanged(finding):
        file = one_line(from_home(file_to_edit(finding.cause)), 1000)
        return f"Note that {file} has not changed since it was reported."
    return ""


def on_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask_about(config: "Config", report: str, topics: "list[Topic | Fault]") -> None:
    """Each answer is written as it is given, so leaving early loses none."""
    import shutil

    from debriefd.reflect.report.text import describe

    width = min(100, shutil.get_terminal_size().columns)
    choices = click.Choice([*_KEYS, "l", "q"], case_sensitive=False)
    left = len(topics)
    for number, topic in enumerate(topics, 1):
        title, _, rest = describe(topic, width).partition("\n")
        click.echo(f"\n{click.style(title, bold=True)}  ({number} of {len(topics)})\n{rest}\n", err=True)
        try:
            key = click.prompt(_QUESTION, "l", type=choices, show_choices=False, err=True)
            story = click.prompt("Story id", "", show_default=False, err=True) if key == "s" else ""
        except click.Abort:
            click.echo(err=True)
            break
        if key == "q":
            break
        if key in _KEYS and (key != "s" or story.strip()):
            if caveat := _answer(config, report, topic, _KEYS[key], story):
                click.echo(caveat, err=True)
            left -= 1
    if left:
        click.echo(f"{left} left open for `debriefd triage`.", err=True)


@click.command("reflect")
@click.option(
    "--json", "as_json", is_flag=True, help="Print the report's path, its findings and its faults as JSON."
)
@click.option("--no-input", is_flag=True, help="Ask nothing. Findings with a cause stay open for `triage`.")
def reflect_command(as_json: bool, no_input: bool) -> None:
    """Trace your corrections to the instructions that should change, and print the report's path.

    It first logs the corrections in recent sessions, so it needs no daemon. If you have set a
    model, that judges whatever is new, up to `model.daily_cap`. It never edits an instruction file.

    \b
    Example:
      debriefd reflect
    """
    import json

    from debriefd.config import load_config
    from debriefd.core.text import one_line
    from debriefd.reflect.catchup import Caller
    from debriefd.reflect.reflection import reflect
    from debriefd.reflect.report.highlights import highlights, unanswered
    from debriefd.reflect.report.text import headline
    from debriefd.sources.registry import live_session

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
