"""Judges one call or one stop. The hook and the reader of transcripts both drive this."""

import _signal  # type: ignore[import-not-found]  # `signal` would first build its enums.
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from debriefd.core.acts import Act, Edit, Ending, patch_edits
from debriefd.core.shell_parser import Step, fitted, git_verb, steps
from debriefd.guards.engine.commands import carries, runs
from debriefd.guards.engine.guard import Guard, brought_in
from debriefd.guards.engine.places import Place, named, removed_by, written_by

Owed = dict[str, str]
"""All that is remembered of a session: by `Guard.check`, why a required step is due; empty if it is not.

While the step runs in the background, a tab and the job's name follow.
"""
NOT_YET = "it has not run in this session"
FAILED = "it failed when it last ran"
EDITED = "a file was edited since it last ran"
RUNNING = "it was not seen to finish"
IGNORED = "this command would go on if it failed; run it by itself first"
_CUT_SHORT = (
    r"(?mi)^exit code (?:124|137|143)$|command timed out|command after exceeding timeout|during collection"
    r"|^(?:\S+: line \d+: +\d+ )?(?:terminated|killed|segmentation fault)(?:$|:| {2}| \(core)"
)
_STARTUP = r"(?m)^\S*/\.\w*(?:rc|profile|env):.*"
"""A complaint of the user's own shell files, which comes with every command."""
_QUIET = frozenset(": . source export set cd pwd echo ls tail".split())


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


@contextmanager
def cpu_limit(seconds: float) -> Iterator[None]:
    """Raises `TimeoutError`. Anyone can commit a guard, and no check finds every slow expression."""

    def overdue(*_: object) -> None:
        raise TimeoutError

    try:
        before = _signal.signal(_signal.SIGVTALRM, overdue)
    except ValueError:  # Only a main thread has timers.
        yield
        return
    _signal.setitimer(_signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        _signal.setitimer(_signal.ITIMER_VIRTUAL, 0)
        _signal.signal(_signal.SIGVTALRM, before)


def moves(act: Act, place: Place) -> list[Move]:
    place = place.at(act.folder) if act.folder else place
    found = [Move(place, None, _resolved(act.edits, place))] if act.edits else []
    places: dict[tuple[int, ...], Place] = {(): place}
    """Where the shell is, and each of its subshells."""
    for step in steps(fitted(act.command)) if act.command else ():
        around = [step.shells[:depth] for depth in range(len(step.shells), -1, -1)]
        place = next(places[each] for each in around if each in places)
        edits = patch_edits(act.command) if step.program == "apply_patch" else map(Edit, written_by(step))
        here = place.of(step)
        found.append(Move(here, step, _resolved(tuple(edits), here)))
        places[step.shells] = after = place.after(step)
        for each in around:  # A change of branch outlasts its subshell.
            if each in places and places[each].cwd == place.cwd == after.cwd:
                places[each] = after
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


def after_call(guards: Sequence[Guard], made: Sequence[Move], owed: Owed, ending: Ending) -> None:
    """The call has run. Of a step before a stop it is enough that it ran: the agent may report a failure."""
    for guard in guards:
        for at, move in enumerate(made if guard.require else ()):
            if not (move.step and _is_one_of(move.step, guard.require)):
                if why := _falls_due(guard, move):
                    owed[guard.check] = why
                continue
            earlier, later = _steps(made[:at]), _steps(made[at + 1 :])
            is_left = move.step.detached and not any(each.program == "wait" for each in later)
            if not guard.before:
                owed[guard.check] = ""
            elif ending.job is None and not is_left:
                owed[guard.check] = "" if _passed(earlier, move.step, later, ending) else FAILED
            else:
                has_passed = owed.get(guard.check, RUNNING).partition("\t")[0] == ""  # Since the last edit.
                owed[guard.check] = f"{'' if has_passed else RUNNING}\t{'' if is_left else ending.job}"


def jobs(owed: Owed) -> dict[str, str]:
    """By check, the job whose end is awaited."""
    return {check: job for check, why in owed.items() if (job := why.partition("\t")[2])}


def job_ended(owed: Owed, job: str, failed: bool) -> None:
    owed.update({check: FAILED if failed else "" for check, each in jobs(owed).items() if each == job})


def _steps(made: Sequence[Move]) -> list[Step]:
    return [each.step for each in made if each.step]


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
                is_removed = step and edit.path in map(place.resolve, removed_by(step))
                hit = place.matches(edit.path, guard.protect) or (
                    is_removed and place.holds(edit.path, guard.protect)
                )
                yield (_shown(step) if step else path) if hit else ""
            elif edit.new and place.matches(edit.path, guard.files):
                lines = (brought_in(expression, place.with_old(edit)) for expression in guard.forbid_text)
                yield next((f"{path}: {line}" for line in lines if line is not None), "")


def _step_verdicts(guard: Guard, made: Sequence[Move], owed: Owed) -> Iterator[str]:
    """A step earlier in the same command counts, if its failure would stop the command."""
    why, ran = owed.get(guard.check, "").partition("\t")[0], None
    for at, move in enumerate(made if guard.before else ()):
        if move.step and _is_one_of(move.step, guard.require):
            ran = at
        elif move.step and _is_one_of(move.step, guard.before, guard.unless):
            if why and ran is not None:
                why = "" if _decides(_steps(made[:ran]), _steps(made[ran : at + 1])) else IGNORED
            elsewhere = move.place.cwd and move.place.inside(move.place.resolve(".")) is None
            if _on_branch(guard, move.place) and not elsewhere:
                yield f"{_shown(move.step)} ({why})" if why else ""
        elif due := _falls_due(guard, move):
            why, ran = due, None


def _falls_due(guard: Guard, move: Move) -> str:
    if move.step and not _edits_code(move.step):
        return ""
    path = next((edit.path for edit in move.edits if move.place.matches(edit.path, guard.after)), None)
    return EDITED.replace("a file", move.place.inside(path) or path) if path else ""


def _edits_code(step: Step) -> bool:
    """Logs, build products and their removal are most of what a shell writes, and call for no new check."""
    in_place = step.program in ("sed", "gsed", "perl", "apply_patch") or git_verb(step) in ("rm", "mv")
    written = step.program in ("cat", "echo", "printf") and step.outputs
    return in_place or bool(written and not step.outputs[0].endswith((".log", ".out", ".tmp")))


def _is_one_of(step: Step, patterns: tuple[str, ...], unless: tuple[str, ...] = ()) -> bool:
    return any(runs(step, each) for each in patterns) and not any(carries(step, each) for each in unless)


def _on_branch(guard: Guard, place: Place) -> bool:
    """A guard that is confined to projects says nothing of another repository's branches."""
    is_beyond = place.foreign and (place.confined or guard.projects)
    return not guard.branches or (named(place.branch, guard.branches) and not is_beyond)


def _shown(step: Step) -> str:
    words = (*(word for each in step.wrappers for word in each), *step.words)
    return " ".join((*map(_quoted, words), *(f"> {path}" for path in step.outputs)))


def _quoted(word: str) -> str:
    """A message or a script is cut short, so that the rest of the command shows."""
    text = " ".join(re.sub(r"^\$\(cat <<.*\n", "", word).split())
    return word if text == word and " " not in word else f'"{text[:50]}{"…" * (len(text) > 50)}"'


def _decides(earlier: Sequence[Step], steps: Sequence[Step]) -> bool:
    """Whether a failure of the first of `steps` would end the command before anything else succeeds."""
    options = " ".join(word for each in earlier if each.program == "set" for word in each.words)
    joins = [each.joined_by for each in steps[1:] if not each.nested]
    if steps[0].detached or (joins[:1] == ["|"] and "pipefail" not in options):
        return False
    is_handled = steps[0].nested or any(each.program in ("exit", "return") for each in steps)
    return is_handled or {*joins} <= {"&&", "|", *(";\n" if re.search(r" -[a-z]*e", options) else "")}


def _passed(earlier: Sequence[Step], step: Step, later: Sequence[Step], ending: Ending) -> bool:
    """In doubt it passed: another step of the command may be the one that failed."""
    if ending.certain and all(each.joined_by == "&&" for each in later) and not (ending.failed and later):
        return not ending.failed  # The exit code is its own, and the hook is spared the imports.
    from debriefd.core.error_lines import error_lines
    from debriefd.core.shell import SEARCHERS, step_only_looks
    from debriefd.processors import checks

    check, output = checks.check_of(step), re.sub(_STARTUP, "", ending.output)
    if check and check not in map(checks.check_of, later) and checks.reports_failure(output, check):
        return False
    is_last = all(step_only_looks(each) or each.program == "tee" for each in later)
    if re.search(_CUT_SHORT, f"{output[:200]}\n{output[-500:]}"):
        return not is_last and checks.reports_success(output)
    if not is_last:
        return True
    if ending.failed and all(e.joined_by in ("&&", "|") and e.program not in SEARCHERS for e in later):
        return False
    # An error may be that of an earlier step that this one does not need, or a line that was searched for.
    is_alone = step.joined_by == "&&" or all(e.program in _QUIET for e in earlier)
    is_alone &= all(e.program in _QUIET or (e.joined_by == "|" and e.program not in SEARCHERS) for e in later)
    is_empty = check and checks.reports_no_run(output) and not checks.reports_success(output)
    return not (is_alone and (is_empty or error_lines(output)))


def job_failed(ending: Ending) -> bool:
    """Of a job that ended in the background, whose steps are no longer at hand."""
    from debriefd.core.error_lines import error_lines

    return ending.failed or bool(error_lines(ending.output))
