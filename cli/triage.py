"""`debriefd triage`, and the questions that `reflect` asks too."""

import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from debriefd.daemon.config import Config
    from debriefd.daemon.reflect.triage import Answer
    from debriefd.outputs.reflection.topics import Topic

_KEYS: "dict[str, Answer]" = {"s": "story", "f": "fixed", "d": "declined", "w": "wrong"}
_QUESTION = "[s]tory id, [f]ixed, [d]ecline, [w]rong (not a correction), [l]ater, [q]uit"
_DONE = {
    "story": "is tracked in that story",
    "fixed": "is marked fixed; a later report will say if it comes back",
    "declined": "is declined",
    "wrong": "is marked as not a correction",
}


@click.command("triage")
@click.argument("finding", required=False)
@click.option("--story", metavar="ID", help="It is tracked under this id in your own tracker.")
@click.option("--decline", is_flag=True, help="You will not act on it.")
@click.option("--fixed", is_flag=True, help="You have made the change. It is watched for recurrence.")
@click.option("--wrong", is_flag=True, help="These messages were not corrections.")
def command(finding: str | None, story: str | None, decline: bool, fixed: bool, wrong: bool) -> None:
    """Answer the findings of the latest reflection report.

    With no FINDING, it asks about each open one in turn, or lists them if this is not a terminal.

    \b
    Example:
      debriefd triage 3f9c01ab --story SHOP-142
    """
    from debriefd.daemon.config import load_config
    from debriefd.daemon.reflect.triage import answer_topic, find_topic, latest_report
    from debriefd.daemon.storage.ledger import Ledger
    from debriefd.outputs.reflection.text import describe

    flags = (story is not None, fixed, decline, wrong)
    answers = [answer for answer, given in zip(_KEYS.values(), flags, strict=True) if given]
    if len(answers) > 1:
        raise click.UsageError("give only one of --story, --decline, --fixed and --wrong")
    if answers and finding is None:
        raise click.UsageError("name the FINDING to answer; `debriefd triage` lists the open ones")
    if finding is not None and not answers and not on_a_terminal():
        raise click.UsageError("give one of --story, --decline, --fixed and --wrong")
    config = load_config()
    with Ledger(config.data_dir) as ledger:
        latest = latest_report(config, ledger)
        topics = latest.unanswered if finding is None else [find_topic(latest, finding)]
        if answers:
            answer_topic(config, ledger, latest.report, topics[0], answers[0], datetime.now(UTC), story or "")
            click.echo(f"Finding {topics[0].id} {_DONE[answers[0]]}.")
            return
    if not any(topic.awaits_answer for topic in topics):
        none_yet = "There is no report yet. Run `debriefd reflect`."
        click.echo("Nothing is waiting for an answer." if latest.report else none_yet)
    elif on_a_terminal():
        ask_about(config, latest.report, topics)
    else:
        click.echo("\n\n".join(describe(topic) for topic in topics))


def on_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask_about(config: "Config", report: str, topics: "list[Topic]") -> None:
    """Each answer is written as it is given, so leaving early loses none."""
    import shutil

    from debriefd.daemon.reflect.triage import answer_topic
    from debriefd.daemon.storage.ledger import Ledger
    from debriefd.outputs.reflection.text import describe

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
            with Ledger(config.data_dir) as ledger:
                answer_topic(config, ledger, report, topic, _KEYS[key], datetime.now(UTC), story)
            left -= 1
    if left:
        click.echo(f"{left} left open for `debriefd triage`.", err=True)
