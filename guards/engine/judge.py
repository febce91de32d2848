"""Judges one call or one stop. The hook and the reader of transcripts both drive this."""

import re
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from debriefd.core import shell
from debriefd.core.acts import Act, Edit, patch_edits
from debriefd.core.shell import Step
from debriefd.guards.engine.commands import carries, runs
from debriefd.guards.engine.guard import Guard, brought_in
from debriefd.guards.engine.places import Place, named, written_by

_HERE_DOCUMENT = re.compile(r"^\$\(cat <<.*\n")

Owed = dict[str, str]
"""All that is remembered of a session: by `Guard.check`, why a required step is due; empty if it is not."""
NOT_YET = "it has not run in this session"
FAILED = "it failed when it last ran"
EDITED = "a file was edited since it last ran"


class Chance(NamedTuple):
    """A call or stop that could have broken the guard."""

    guard: Guard
    broke: str = ""
    """How it did, unmasked; empty if it kept to it."""


class Move(NamedTuple):
    """One step of a command, or one edit."""

    place: Place
    step: Step | None
    edits: tuple[Edit, ...]
    """With resolved paths."""


Passed = Callable[[Step, Sequence[Step]], bool]
"""Whether a step passed, given those after it."""


def moves(act: Act, place: Place) -> list[Move]:
    place = place.at(act.folder) if act.folder else place
    found = [Move(place, None, _resolved(act.edits, place))] if act.edits else []
    for step in shell.steps(act.command) if act.command else ():
        edits = patch_edits(act.command) if step.program == "apply_patch" else map(Edit, written_by(step))
        here = place.of(step)
        found.append(Move(here, step, _resolved(tuple(edits), here)))
        place = place.after(step)
    return found


def _resolved(edits: tuple[Edit, ...], place: Place) -> tuple[Edit, ...]:
    return tuple(edit._replace(path=path) for edit in edits if (path := place.resolve(edit.path)))


def in_project(guard: Guard, place: Place) -> bool:
    """`projects` has names, or folders."""
    if not guard.projects:
        return True
    folders = tuple(each for each in guard.projects if "/" in each)
    names = tuple(each for each in guard.projects if "/" not in each)
    nowhere = place._replace(top="", root="")
    return bool(names and named(place.project, names)) or any(
        nowhere.matches(place.resolve(top), folders) for top in (place.top, place.root) if top
    )


def begin(guards: Sequence[Guard], owed: Owed) -> None:
    """A session starts. A step that needs no edit to fall due is due from now."""
    owed.update({guard.check: NOT_YET for guard in guards if guard.before and not guard.after})


def before_call(guards: Sequence[Guard], made: Sequence[Move], owed: Owed) -> Iterator[Chance]:
    """At most one chance for each guard. Changes nothing: the call may never run."""
    for guard in guards:
        verdicts = list(_step_verdicts(guard, made, owed) if guard.require else _verdicts(guard, made))
        if verdicts:
            yield Chance(guard, next(filter(None, verdicts), ""))


def after_call(guards: Sequence[Guard], made: Sequence[Move], owed: Owed, passed: Passed) -> None:
    """The call has run. Of a step before a stop it is enough that it ran: the agent may report a failure."""
    for guard in guards:
        for at, move in enumerate(made if guard.require else ()):
            if move.step and _is_one_of(move.step, guard.require):
                later = [each.step for each in made[at + 1 :] if each.step]
                failed = guard.before and not passed(move.step, later)
                owed[guard.check] = FAILED if failed else ""
            elif why := _falls_due(guard, move):
                owed[guard.check] = why


def at_stop(guards: Sequence[Guard], place: Place, owed: Owed) -> list[Chance]:
    """The breaks. Each is then forgotten, so that one edit never costs two stops."""
    due = [guard for guard in guards if guard.kind == "stop" and owed.get(guard.check)]
    found = [Chance(guard, owed[guard.check]) for guard in due if _on_branch(guard, place)]
    owed.update({guard.check: "" for guard in due})
    return found


def _verdicts(guard: Guard, made: Sequence[Move]) -> Iterator[str]:
    for place, step, edits in made:
        if not _on_branch(guard, place):
            continue
        if guard.forbid and step:
            yield _shown(step) if _is_one_of(step, guard.forbid, guard.unless) else ""
        for edit in edits if not guard.forbid else ():
            path = place.inside(edit.path) or edit.path
            if guard.protect:
                yield (_shown(step) if step else path) if place.matches(edit.path, guard.protect) else ""
            elif edit.new and place.matches(edit.path, guard.files):
                lines = (brought_in(expression, edit) for expression in guard.forbid_text)
                yield next((f"{path}: {line}" for line in lines if line is not None), "")


def _step_verdicts(guard: Guard, made: Sequence[Move], owed: Owed) -> Iterator[str]:
    """A step earlier in the same command counts, since it cannot be known yet how it will end."""
    why = owed.get(guard.check, "")
    for move in made if guard.before else ():
        if move.step and _is_one_of(move.step, guard.require):
            why = ""
        elif move.step and _is_one_of(move.step, guard.before, guard.unless):
            elsewhere = move.place.cwd and move.place.inside(move.place.resolve(".")) is None
            if _on_branch(guard, move.place) and not elsewhere:
                yield f"{_shown(move.step)} ({why})" if why else ""
        else:
            why = _falls_due(guard, move) or why


def _falls_due(guard: Guard, move: Move) -> str:
    if move.step and not _edits_code(move.step):
        return ""
    path = next((edit.path for edit in move.edits if move.place.matches(edit.path, guard.after)), None)
    return EDITED.replace("a file", move.place.inside(path) or path) if path else ""


def _edits_code(step: Step) -> bool:
    """Logs, build products and their removal are most of what a shell writes, and call for no new check."""
    in_place = step.program in ("sed", "gsed", "perl", "apply_patch") or shell.git_verb(step) in ("rm", "mv")
    written = step.program in ("cat", "echo", "printf") and step.outputs
    return in_place or bool(written and not step.outputs[0].endswith((".log", ".out", ".tmp")))


def _is_one_of(step: Step, patterns: tuple[str, ...], unless: tuple[str, ...] = ()) -> bool:
    return any(runs(step, each) for each in patterns) and not any(carries(step, each) for each in unless)


def _on_branch(guard: Guard, place: Place) -> bool:
    return not guard.branches or named(place.branch, guard.branches)


def _shown(step: Step) -> str:
    words = (*(word for each in step.wrappers for word in each), *step.words)
    return " ".join((*map(_quoted, words), *(f"> {path}" for path in step.outputs)))


def _quoted(word: str) -> str:
    """A message or a script is cut short, so that the rest of the command shows."""
    text = " ".join(_HERE_DOCUMENT.sub("", word).split())
    return word if text == word and " " not in word else f'"{text[:50]}{"…" * (len(text) > 50)}"'
