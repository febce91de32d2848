import os
import time
from collections.abc import Callable
from datetime import timedelta
from functools import partial
from typing import Any

import click

from debriefd.cli.common import Screen, json_text, length_option, on_a_terminal
from debriefd.config import load_config
from debriefd.core.errors import without_controls
from debriefd.core.text import iso_time
from debriefd.guards import editing, suggestions
from debriefd.guards.engine.guard import MODES, Guard
from debriefd.guards.files import Filed, guard_from, guards_for, shared_file, user_file
from debriefd.guards.history import records_of
from debriefd.guards.record import Record
from debriefd.hooks.install import unenforced
from debriefd.llm.models import open_model
from debriefd.outputs.phrasing import day, from_home
from debriefd.reflect.triage import find_lesson, stored_lessons
from debriefd.sources.projects import project_of
from debriefd.store.ledger import Ledger

_KEYS = {
    "forbid": ("COMMAND", "A command that must not run."),
    "unless": ("WORDS", "Allow the command if it has these words."),
    "protect": ("GLOB", "Files that must not change."),
    "forbid-text": ("REGEX", "Text that an edit must not add."),
    "files": ("GLOB", "The files that --forbid-text holds in."),
    "require": ("COMMAND", "A step that must follow an edit."),
    "after": ("GLOB", "The files whose edit calls for that step."),
    "before": ("COMMAND", "What the step must pass before. Default: the agent's stop."),
    "projects": ("NAME", "Hold only in this project, by name or folder."),
    "branches": ("GLOB", "Hold only on this branch."),
}
_SHOWN = 20
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON, with every break.")
_shared = click.option("--shared", is_flag=True, help="Use this project's .debriefd/guards.toml.")


def _keys(function: Callable[..., None]) -> Callable[..., None]:
    for key, (metavar, text) in reversed(_KEYS.items()):
        function = click.option(f"--{key}", multiple=True, metavar=metavar, help=text)(function)
    return function


@click.group("guard")
def guard_command() -> None:
    """Turn a rule into a check: try it on your history, then have it watch, warn, ask or block.

    $ debriefd guard try --forbid "pip install"
    """


@guard_command.command("try")
@click.argument("id", required=False)
@_keys
@length_option("--since", metavar="AGE", help="Only this far back, as in 30d.")
@_json
def try_(id: str | None, since: timedelta | None, as_json: bool, **keys: tuple[str, ...]) -> None:
    """Replay a guard over your history: the one that the options describe, or the one with this ID.

    With neither, all of yours and this project's. Repeat an option to give alternatives.

    $ debriefd guard try --require pytest --before "git commit" --after "*.py"
    """
    if given := {key: value for key, value in keys.items() if value}:
        tried = [Filed(guard_from({"id": id or "trial", **given}))]
    else:
        tried = [editing.the_guard(id, os.getcwd())] if id else guards_for(os.getcwd())
    start = iso_time(max(1, time.time() - since.total_seconds())) if since is not None else ""
    _show(_replay(tried, start), as_json, "In your history", _SHOWN if len(tried) > 1 else None)


@guard_command.command("list")
@_json
def list_(as_json: bool) -> None:
    """Show your guards and this project's, each with its record since it was added.

    $ debriefd guard list
    """
    _show(_replay(guards_for(os.getcwd())), as_json, "", 3)


@guard_command.command("add")
@click.argument("id")
@_keys
@click.option("--say", metavar="TEXT", help="What the agent is told.")
@click.option("--mode", type=click.Choice(MODES), help="Record a break (the default), warn, ask, or refuse.")
@click.option("--source", metavar="FILE:LINE", help="The instruction that it comes from.")
@click.option("--finding", metavar="ID", help="The lesson that it answers.")
@_shared
def add(id: str, shared: bool, **keys: Any) -> None:
    """Add a guard. With only --mode, --say, --source or --finding, change the one that has this ID.

    $ debriefd guard add uv --forbid "pip install" --say "Use uv add."
    $ debriefd guard add uv --mode block
    """
    given = {key: value for key, value in keys.items() if value}
    if given and all(isinstance(value, str) for value in given.values()):
        file = editing.change(id, os.getcwd(), given, shared=shared).file
        _say(f"Changed {id} in {from_home(file)}.")
        _mind_hooks(given.get("mode", "watch"))
    else:
        _add(guard_from({"id": id, **given}), shared)


@guard_command.command("remove")
@click.argument("id")
@_shared
def remove(id: str, shared: bool) -> None:
    """Take a guard out of its file.

    $ debriefd guard remove uv
    """
    file = editing.change(id, os.getcwd(), None, shared=shared).file
    _say(f"Removed {id} from {from_home(file)}.")


@guard_command.command("suggest")
@click.argument("finding", metavar="[LESSON]", required=False)
@_shared
@_json
def suggest(finding: str | None, shared: bool, as_json: bool) -> None:
    """Draft guards from the lessons and this project's instruction files, or from the LESSON with that id.

    Each is shown with its record on your history, and added only if you say yes. With no model, only
    what is certain is offered.

    $ debriefd guard suggest
    """
    drafts, has_model = _drafts(finding)
    if shared:
        here = project_of(shared_file(os.getcwd())[1]).name
        drafts = [each for each in drafts if here in each.projects]
    ranked = sorted(_replay([*map(Filed, drafts)]), key=lambda each: not each[1].breaks)
    if as_json:
        _show(ranked, True, "", None)
        return
    for (guard, _, _), record in ranked:
        guard = guard._replace(projects=()) if shared else guard
        _say(f"{editing.as_toml(guard)}\nIn your history: {record}")
        _say("".join(f"{line}\n" for line in record.listing(5)))
        if not on_a_terminal():
            _say(f"To add it: {editing.add_command(guard)}{' --shared' * shared}\n")
            continue
        choices = click.Choice(["y", "n", "q"], case_sensitive=False)
        answer = click.prompt("Add it, to watch? Yes, no or quit", type=choices, err=True)
        if answer == "q":
            return
        if answer == "y":
            _add(guard, shared)
        _say("")
    if not ranked:
        _say("There is no new guard to suggest.")
    if not has_model:
        _say("With no model, only one tool in place of another is offered. `debriefd setup` chooses a model.")


def _drafts(finding: str | None) -> tuple[list[Guard], bool]:
    """The new ones, and whether there is a model."""
    config, screen = load_config(), Screen()
    known = [each.guard for each in guards_for(os.getcwd())]
    latest, lessons = stored_lessons(config)
    with Ledger(config.data_dir) as ledger, screen.working("Drafting guards"):
        model = open_model(config, ledger)
        if finding:
            lessons = [find_lesson(latest, lessons, finding)]
        else:
            lessons = [e for e in lessons if e.awaits_answer and e.text + e.cause.quoted and not e.guard]
        drafts = [*suggestions.for_lessons(model, lessons, screen.warn)]
        drafts += () if finding else suggestions.for_instructions(model, config, os.getcwd(), screen.warn)
    return suggestions.new_ones(drafts, known), model is not None


def _add(guard: Guard, shared: bool) -> None:
    file = shared_file(os.getcwd())[0] if shared else user_file()
    editing.add(file, guard._replace(added=iso_time(int(time.time()))))
    _say(f"Added {guard.id} to {from_home(file)}: {guard.rule}")
    if guard.mode == "watch":
        _say(f"It only watches. To enforce: debriefd guard add {guard.id} --mode block{' --shared' * shared}")
    _mind_hooks(guard.mode)


def _mind_hooks(mode: str) -> None:
    if mode != "watch" and (why := unenforced()):
        _say(why)


def _replay(filed: list[Filed], since: str | None = None) -> list[tuple[Filed, Record]]:
    """By default, each since it was added."""
    dated = (e if since is None else e._replace(guard=e.guard._replace(added=since)) for e in filed)
    with (screen := Screen()).working(doing := "Replaying sessions"):
        records = records_of(load_config(), dated, partial(screen.step, doing), screen.warn)
    return [*zip(filed, records, strict=True)]


def _show(replayed: list[tuple[Filed, Record]], as_json: bool, span: str, most: int | None) -> None:
    """`span` says what the records cover, if that is not the time since each guard was added."""
    blocks, objects = [], []
    for (guard, file, _), record in replayed:
        since = span or (f"Since {day(guard.added)}" if guard.added else "In your history")
        about = (guard.mode, from_home(file), *guard.projects, guard.source and f"from {guard.source}")
        title = f"{guard.id}  ({', '.join(filter(None, about))})" if file else guard.id
        blocks.append("\n  ".join([title, guard.rule, f"{since}: {record}", *record.listing(most)]))
        keys = {key: value for key, value in guard._asdict().items() if value}
        counts = {"chances": record.chances, "sessions": record.sessions}
        breaks = [each.as_json() for each in record.breaks]
        objects.append({"guard": keys, "file": file or None, **counts, "breaks": breaks})
    if as_json:
        click.echo(json_text(objects), nl=False)
    else:
        _say("\n\n".join(blocks) or "There are no guards yet. `debriefd guard suggest` drafts some.")


def _say(text: str) -> None:
    click.echo(without_controls(text))
