"""`reflect` and `triage`."""

import os
import shlex
import sys
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from debriefd.config import Config
    from debriefd.reflect.lesson import Lesson
    from debriefd.reflect.triage import Choice

_KEYS: "dict[str, Choice]" = {"s": "story", "f": "fixed", "d": "declined", "w": "wrong"}
_IN_FULL = 5
"""Of each project's lessons, those that a listing shows with their evidence."""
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
@click.option("--wrong", is_flag=True, help="These messages were not corrections, or the lesson is untrue.")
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
    """Answer the lessons of the latest reflection report.

    With no FINDING, it asks about each open one in turn, or lists them if this is not a terminal.

    \b
    Examples:
      debriefd triage 3f9c01ab --patch | git apply
      debriefd triage 3f9c01ab --story SHOP-142
    """
    from debriefd.config import load_config
    from debriefd.reflect.triage import find_lesson, remove_entry, stored_lessons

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
    latest, lessons = stored_lessons(config)
    lessons = lessons if finding is None else [find_lesson(latest, lessons, finding)]
    waiting = [each for each in lessons if each.awaits_answer]
    if drop is not None:
        remove_entry(config, latest.report, lessons[0], drop, datetime.now(UTC))
        click.echo(f"The entry is taken out of finding {lessons[0].id}.")
    elif patch:
        _print_patch(lessons[0])
    elif answers:
        caveat = _answer(config, latest.report, lessons[0], answers[0], story or "")
        click.echo(f"Finding {lessons[0].id} {_DONE[answers[0]]}.{caveat and ' '}{caveat}")
    else:
        if latest.shortfall:
            click.echo(f"Warning: {latest.shortfall}", err=True)
        if not waiting:
            none_yet = "There is no report yet. Run `debriefd reflect`."
            click.echo("Nothing is waiting for an answer." if latest.report else none_yet)
        elif on_a_terminal():
            ask_about(config, latest.report, waiting)
        else:
            _list(waiting)


def _list(lessons: "list[Lesson]") -> None:
    from debriefd.core.text import one_line
    from debriefd.reflect.text import best_few, describe, spread

    best = best_few(lessons, _IN_FULL)
    click.echo("\n\n".join(map(describe, best)))
    if rest := [each for each in lessons if each not in best]:
        click.echo("\nThese would save less. The report has their evidence.")
    for each in rest:
        click.echo(
            f"{each.id}  {one_line(f'{each.text or each.title} ({spread(each)}, {each.project})', 400)}"
        )


def _print_patch(lesson: "Lesson") -> None:
    from debriefd.core.text import one_line
    from debriefd.reflect.patch import patch_for

    patch = patch_for(lesson.cause)
    click.echo(patch.diff, nl=False)
    apply = f"git -C {shlex.quote(str(patch.folder))} apply"
    click.echo(one_line(f"To apply it: debriefd triage {lesson.id} --patch | {apply}", 5000), err=True)


def _answer(config: "Config", report: str, lesson: "Lesson", choice: "Choice", story: str) -> str:
    """Record it, and give what the user should know."""
    from debriefd.core.text import one_line
    from debriefd.outputs.phrasing import from_home
    from debriefd.reflect.triage import answer_lesson, is_unchanged

    answer_lesson(config, report, lesson, choice, datetime.now(UTC), story)
    if choice == "fixed" and is_unchanged(lesson):
        file = one_line(from_home(lesson.cause.file_to_edit), 1000)
        return f"Note that {file} has not changed since it was reported."
    return ""


def on_a_terminal() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stderr.isatty()


def ask_about(config: "Config", report: str, lessons: "list[Lesson]") -> None:
    """Each answer is written as it is given, so leaving early loses none."""
    import shutil

    from debriefd.reflect.text import describe

    width = min(100, shutil.get_terminal_size().columns)
    choices = click.Choice([*_KEYS, "l", "q"], case_sensitive=False)
    left = len(lessons)
    for number, lesson in enumerate(lessons, 1):
        title, _, rest = describe(lesson, width).partition("\n")
        click.echo(f"\n{click.style(title, bold=True)}  ({number} of {len(lessons)})\n{rest}\n", err=True)
        try:
            key = click.prompt(_QUESTION, "l", type=choices, show_choices=False, err=True)
            story = click.prompt("Story id", "", show_default=False, err=True) if key == "s" else ""
        except click.Abort:
            click.echo(err=True)
            break
        if key == "q":
            break
        if key in _KEYS and (key != "s" or story.strip()):
            if caveat := _answer(config, report, lesson, _KEYS[key], story):
                click.echo(caveat, err=True)
            left -= 1
    if left:
        click.echo(f"{left} left open for `debriefd triage`.", err=True)


@click.command("reflect")
@click.option("--json", "as_json", is_flag=True, help="Print the report's path and its lessons as JSON.")
@click.option("--no-input", is_flag=True, help="Ask nothing. Lessons stay open for `triage`.")
@click.option(
    "--restore", is_flag=True, help="First put back the entries that last went missing from the log."
)
def reflect_command(as_json: bool, no_input: bool, restore: bool) -> None:
    """Find what your sessions should have taught the next one, and print the report's path.

    It first reads the recent sessions, so it needs no daemon. If you have set a model, that
    reads whatever is new, up to `model.daily_cap`. It never edits an instruction file.

    \b
    Example:
      debriefd reflect
    """
    import json

    from debriefd.config import load_config
    from debriefd.core.text import one_line
    from debriefd.reflect import text
    from debriefd.reflect.reflection import catch_up, reflect, restore_entries
    from debriefd.sources.registry import live_session

    config = load_config()
    if restore:
        click.echo("Entries put back in the log: {} of {}.".format(*restore_entries(config)), err=True)
    try:
        folder = os.getcwd()
    except FileNotFoundError:
        folder = ""
    steps = _show_progress if sys.stderr.isatty() else lambda *_: None
    done = reflect(config, steps=steps, unread=catch_up(config, folder, live_session(), steps))
    for warning in filter(None, (*done.warnings, done.shortfall)):
        click.echo(f"Warning: {one_line(warning, 1000)}", err=True)
    if as_json:
        findings = [text.as_json(each) for each in done.lessons if each.kind != "error"]
        faults = [text.as_json(each) for each in done.lessons if each.kind == "error"]
        click.echo(json.dumps({"report": str(done.report), "findings": findings, "faults": faults}, indent=2))
        return
    click.echo(text.headline(done.lessons, done.shortfall), err=True)
    click.echo(done.report)
    if waiting := [each for each in done.lessons if each.awaits_answer]:
        if on_a_terminal() and not no_input:
            ask_about(config, str(done.report), waiting)
        else:
            for told in text.highlights(done.lessons):
                click.echo(f"- {told}", err=True)
            click.echo("Answer with `debriefd triage`.", err=True)
    if config.model.backend == "none":
        click.echo(text.WITH_A_MODEL, err=True)


def _show_progress(doing: str, done: int, total: int) -> None:
    text = f"{doing}: {done:,} of {total:,}"
    click.echo(f"\r{text}" if done < total else f"\r{' ' * len(text)}\r", err=True, nl=False)
