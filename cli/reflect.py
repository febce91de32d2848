"""`reflect` and `triage`."""

import json
import os
import shlex
import shutil
import stat
import sys
from contextlib import suppress
from datetime import UTC, datetime

import click

from debriefd.cli.common import on_a_terminal
from debriefd.config import Config, load_config
from debriefd.core.text import iso_time, one_line
from debriefd.hooks.install import lacking
from debriefd.outputs.phrasing import from_home
from debriefd.reflect import text, triage
from debriefd.reflect.holding import with_outcomes
from debriefd.reflect.lesson import BEST, Lesson
from debriefd.reflect.patch import patch_for
from debriefd.reflect.records import Place
from debriefd.reflect.triage import Choice
from debriefd.sources.projects import project_of
from debriefd.sources.registry import live_session

_KEYS: dict[str, Choice] = {"s": "story", "f": "fixed", "d": "declined", "w": "wrong", "r": "reminded"}
_QUESTION = "[s]tory id, [f]ixed, [d]ecline, [w]rong, [l]ater, [q]uit"
_DONE = {
    "story": "is tracked in that story",
    "fixed": "is marked fixed; a later report will say if it comes back",
    "declined": "is declined",
    "wrong": "is marked as wrong",
    "reminded": "is a reminder",
}
_CHOICES = "--story, --decline, --fixed, --wrong, --remind, --undo, --place, --drop, --patch and --message"
_PLACES = ("project", "paths", "local", "user", "skill", "reminder", "guard")


@click.command("triage")
@click.argument("findings", metavar="[LESSON]...", nargs=-1)
@click.option("--story", metavar="ID", help="It is tracked under this id in your own tracker.")
@click.option("--decline", is_flag=True, help="You will not act on it. It stays quiet from now on.")
@click.option("--fixed", is_flag=True, help="You have made the change. It is watched for recurrence.")
@click.option("--wrong", is_flag=True, help="These messages were not corrections, or the lesson is untrue.")
@click.option("--remind", is_flag=True, help="Have the agent told its line when the error next appears.")
@click.option("--undo", is_flag=True, help="Take your answer back, and its reminder with it.")
@click.option("--place", type=click.Choice(_PLACES), help="Where it should go, if not where it is proposed.")
@click.option("--drop", metavar="ENTRY", help="Take one entry out of it for good, by its id or timestamp.")
@click.option(
    "--patch", is_flag=True, help="Print their changes as one diff for `git apply`. Nothing is edited."
)
@click.option("--message", is_flag=True, help="Print a text for that diff's commit or pull request.")
@click.option("--here", is_flag=True, help="With no LESSON, only those of the project that you are in.")
def triage_command(
    findings: tuple[str, ...], story: str | None, place: Place | None, drop: str | None, **flags: bool
) -> None:
    """Answer the lessons of the latest reflection report. Any answer can be changed later.

    A LESSON is an id. With none, it asks about each open one, or lists them if this is not a terminal.

    $ debriefd triage 3f9c01ab 7be2c0d4 --patch | git apply
    $ debriefd triage 3f9c01ab --place user
    $ debriefd triage 3f9c01ab --story SHOP-142
    """
    here = flags.pop("here") and project_of(os.getcwd()).root
    given = (story is not None, *(flags[name] for name in ("fixed", "decline", "wrong", "remind")))
    answers = [answer for answer, is_given in zip(_KEYS.values(), given, strict=True) if is_given]
    asked = sum(flags.values()) + sum(each is not None for each in (story, place, drop))
    if asked > 1:
        raise click.UsageError(f"give only one of {_CHOICES}")
    if asked and not findings:
        raise click.UsageError("name the LESSON to answer; `debriefd triage` lists the open ones")
    if findings and not asked and not on_a_terminal():
        raise click.UsageError(f"give one of {_CHOICES}")
    if drop is not None and findings[1:]:
        raise click.UsageError("--drop takes an entry out of one LESSON")
    config, now = load_config(), datetime.now(UTC)
    latest, lessons = triage.stored_lessons(config)
    named = list(dict.fromkeys(triage.find_lesson(latest, lessons, each) for each in findings))
    if flags["patch"]:
        _print_patch(config, named)
    elif flags["message"]:
        click.echo(text.pull_request(named))
    elif not asked:
        if latest.shortfall:
            click.echo(f"Warning: {latest.shortfall}", err=True)
        own = [each for each in lessons if not here or any(e.project.root == here for e in each.evidence)]
        if not (waiting := with_outcomes(config, named or text.to_fix(own))):
            none_yet = "There is no report yet. Run `debriefd reflect`."
            click.echo("Nothing is waiting for an answer." if latest.report else none_yet)
        elif on_a_terminal():
            ask_about(config, latest.report, waiting)
        else:
            _list(waiting)
    for lesson in named:
        if drop is not None:
            triage.remove_entry(config, latest.report, lesson, drop, now)
            click.echo(f"The entry is taken out of lesson {lesson.id}.")
        elif place:
            triage.choose_place(config, lesson, place, now)
            click.echo(text.describe(lesson))
        elif flags["undo"]:
            triage.take_back(config, lesson)
            click.echo(f"Lesson {lesson.id} has no answer now.")
        elif answers:
            caveat = _answer(config, latest.report, lesson, answers[0], story or "")
            click.echo(f"Lesson {lesson.id} {_DONE[answers[0]]}.{caveat and ' '}{caveat}")


def _list(lessons: list[Lesson]) -> None:
    best = text.best_few(lessons, BEST)
    click.echo("\n\n".join(map(text.describe, best)))
    if rest := [each for each in lessons if each not in best]:
        click.echo("\nThese would save less. The report has their evidence.")
    for each in rest:
        said = f"{each.text or each.title} ({text.spread(each)}, {each.project})"
        click.echo(f"{each.id}  {one_line(said, 400)}")


def _print_patch(config: Config, lessons: list[Lesson]) -> None:
    patch, ids = patch_for(*(each.cause for each in lessons)), " ".join(each.id for each in lessons)
    if not sys.stdout.isatty():
        # If their lines then appear, this is when they did, whatever later edits do to the file's date.
        triage.amend_plans(config, lessons, patched=iso_time(datetime.now(UTC).timestamp()))
    click.echo(patch.diff, nl=False)
    with suppress(OSError):
        if stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
            return  # It is being applied, or read by a program.
    apply = f"git -C {shlex.quote(str(patch.folder))} apply"
    click.echo(one_line(f"To apply it: debriefd triage {ids} --patch | {apply}", 5000), err=True)


def _answer(config: Config, report: str, lesson: Lesson, choice: Choice, story: str) -> str:
    """Record it, and give what the user should know."""
    triage.answer_lesson(config, report, lesson, choice, datetime.now(UTC), story)
    if choice == "reminded":
        hooks = " That needs the hooks: see `debriefd hooks status`." if lacking() else ""
        return f"When the error next appears, the agent is told: “{one_line(lesson.reminder, 1000)}”{hooks}"
    if choice == "fixed" and triage.is_unchanged(lesson):
        file = one_line(from_home(lesson.cause.file_to_edit), 1000)
        return f"Note that {file} has not changed since it was reported."
    return ""


def ask_about(config: Config, report: str, lessons: list[Lesson]) -> None:
    """Each answer is written as it is given, so leaving early loses none."""

    width = min(100, shutil.get_terminal_size().columns)
    left = len(lessons)

    def ask(lesson: Lesson, number: int) -> str:
        title, _, rest = text.describe(lesson, width).partition("\n")
        click.echo(f"\n{click.style(title, bold=True)}  ({number} of {len(lessons)})\n{rest}\n", err=True)
        question = "[r]emind, " * bool(lesson.reminder) + "[p]lace, " * (len(lesson.places) > 1) + _QUESTION
        keys = click.Choice([each[0] for each in question.split("[")[1:]], case_sensitive=False)
        return str(click.prompt(question, "l", type=keys, show_choices=False, err=True))

    for number, lesson in enumerate(lessons, 1):
        try:
            while (key := ask(lesson, number)) == "p":
                place = click.prompt("Place", lesson.place, type=click.Choice(lesson.places), err=True)
                triage.choose_place(config, lesson, place, datetime.now(UTC))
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

    $ debriefd reflect
    """
    from debriefd.reflect.reflection import catch_up, reflect, restore_entries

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
        whole = {"report": str(done.report), "findings": findings, "faults": faults}
        click.echo(json.dumps(whole | {"unfinished": done.shortfall} if done.shortfall else whole, indent=2))
        return
    click.echo(text.headline(done.lessons, done.shortfall), err=True)
    click.echo(done.report)
    if waiting := text.to_fix(done.lessons):
        if on_a_terminal(stdout=False) and not no_input:
            ask_about(config, str(done.report), waiting)
        else:
            for told in text.highlights(done.lessons):
                click.echo(f"- {told}", err=True)
            click.echo("Answer with `debriefd triage`.", err=True)
    if config.model.backend == "none":
        click.echo(text.WITH_A_MODEL, err=True)


def _show_progress(doing: str, done: int, total: int) -> None:
    line = f"{doing}: {done:,} of {total:,}"
    click.echo(f"\r{line}" if done < total else f"\r{' ' * len(line)}\r", err=True, nl=False)
