"""The hook's answer to a call or a stop, from the user's guards. It needs no daemon.

For guards that require a step, the hook keeps its own short notes of a session, sub-agents included.
"""

import os
import signal
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING
from zlib import crc32

from debriefd.core.acts import GUARD_MARK
from debriefd.core.checkout import branch_of, main_worktree, worktree_of
from debriefd.guards import files as guard_files
from debriefd.sources.hooks import Attempt, HookInput, Hooks

if TYPE_CHECKING:
    from debriefd.core.shell import Step
    from debriefd.guards.engine.guard import Guard
    from debriefd.guards.engine.judge import Chance, Owed, Passed
    from debriefd.guards.engine.places import Place

_CPU = 0.05
"""Seconds that parsing a command and searching an edit may take."""
_PATIENCE = 3
"""Seconds by the clock, for a busy machine or a folder that does not answer."""
_KEPT = 30 * 86400
_STEPS = ("started", "prompted", "call-begins", "call-ended", "stops")


def guard(hooks: Hooks, asked: HookInput, attempt: Attempt, data: Path, now: float) -> str:
    """What to print. Empty to allow, and so whenever the answer is not known in time."""
    is_call = asked.step in ("call-begins", "call-ended")
    if asked.step not in _STEPS or (is_call and not (attempt.act.command or attempt.act.edits)):
        return ""
    notes = data / "guards" / f"{crc32(asked.session.encode(errors='replace')):08x}"
    if asked.step == "prompted":
        return _put_off_warning(hooks, asked, notes)
    top = worktree_of(attempt.cwd) or worktree_of(attempt.began) or attempt.began or attempt.cwd
    root = main_worktree(top)
    files = [
        each
        for each in (guard_files.user_file(), guard_files.project_file(top, root))
        if os.path.isfile(each)
    ]
    # Most calls end where no guard requires a step, and this spares them the imports.
    if not files or (asked.step != "call-begins" and not any(map(guard_files.may_require, files))):
        return ""

    def decide() -> str:
        from debriefd.guards.engine import judge
        from debriefd.guards.engine.places import Place

        guards = [each for file in files for each in guard_files.read(file).guards]
        name = os.path.basename(root).removesuffix(".git")
        place = Place(attempt.cwd, top, branch_of(top), name, root, os.path.expanduser("~"))
        guards = [each for each in guards if judge.in_project(each, place)]
        if asked.step == "started":
            _prune(notes.parent, now)
        return _answer(hooks, asked, _judge(guards, asked, attempt, place, notes), notes)

    return _in_time(decide)


def _judge(
    guards: "Sequence[Guard]", asked: HookInput, attempt: Attempt, place: "Place", notes: Path
) -> "list[Chance]":
    from debriefd.guards.engine import judge

    known = _read(notes)
    owed, found = dict(known), []
    if asked.step == "started":
        judge.begin(guards, owed)
    elif asked.step == "stops":
        found = judge.at_stop(guards, place, owed)
    elif asked.step == "call-ended":
        judge.after_call(guards, judge.moves(attempt.act, place), owed, _passed(attempt))
    elif enforced := [each for each in guards if each.mode != "watch"]:
        judge.moves(attempt.act._replace(command=":", edits=()), place)  # Loads the grammar.
        signal.setitimer(signal.ITIMER_PROF, _CPU)
        found = list(judge.before_call(enforced, judge.moves(attempt.act, place), owed))
        signal.setitimer(signal.ITIMER_PROF, 0)
    # The path of an edit is not kept: the project may be one that the user excludes.
    plain = ("", judge.NOT_YET, judge.FAILED)
    changes = (f"{check} {why if why in plain else judge.EDITED}\n" for check, why in owed.items())
    _append(notes, "".join(line for line in changes if known.get(line[:8], "") != line[9:-1]))
    return [] if attempt.again else [each for each in found if each.broke]


def _passed(attempt: Attempt) -> "Passed":
    def passed(step: "Step", later: "Sequence[Step]") -> bool:
        from debriefd.guards.engine.endings import passed_by

        return passed_by(attempt.failed(), attempt.output)(step, later)

    return passed


def _answer(hooks: Hooks, asked: HookInput, broken: "Sequence[Chance]", notes: Path) -> str:
    refusal, warning = (
        "\n".join(_reason(each) for each in broken if each.guard.mode == mode) for mode in ("block", "warn")
    )
    if warning and asked.step == "stops":  # Nothing can be said at a stop that is let through.
        _append(notes.with_suffix(".warn"), f"{warning}\n")
        warning = ""
    return hooks.refuse(asked, refusal) if refusal else hooks.add_context(asked, warning) if warning else ""


def _reason(chance: "Chance") -> str:
    from debriefd.guards.engine import judge

    guard, broke = chance
    why = next((f" ({each.capitalize()}.)" for each in (judge.FAILED, judge.NOT_YET) if each in broke), "")
    return f"{GUARD_MARK}{guard.id}] {guard.say or guard.rule}{why if guard.require else ''}"


def _put_off_warning(hooks: Hooks, asked: HookInput, notes: Path) -> str:
    file = notes.with_suffix(".warn")
    if asked.sub_agent or not file.exists():
        return ""
    text = file.read_text("utf-8")
    file.unlink()
    return hooks.add_context(asked, f"When you last stopped:\n{text.strip()}")


def _read(notes: Path) -> "Owed":
    """A later line replaces an earlier one. Lines are only appended, since hooks of parallel calls race."""
    with suppress(OSError, ValueError):
        return {line[:8]: line[9:] for line in notes.read_text("utf-8").splitlines()}
    return {}


def _append(file: Path, text: str) -> None:
    """Raises if it cannot: a stop that could not be noted would be refused again and again."""
    if text:
        for folder in (file.parent.parent, file.parent):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        with open(os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as opened:
            opened.write(text.encode(errors="replace"))


def _prune(folder: Path, now: float) -> None:
    with suppress(OSError):
        for file in folder.iterdir():
            if now - file.stat().st_mtime > _KEPT:
                file.unlink()


def _in_time(work: Callable[[], str]) -> str:
    """In a child that its timers kill: Python cannot interrupt the shell's grammar."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            for timer in (signal.SIGALRM, signal.SIGPROF):
                signal.signal(timer, signal.SIG_DFL)
            signal.alarm(_PATIENCE)
            with open(writer, "wb") as pipe:
                pipe.write(work().encode(errors="replace"))
            os._exit(0)
        finally:
            os._exit(1)
    os.close(writer)
    with open(reader, "rb") as answer:
        text = answer.read().decode()
    return text if os.waitpid(child, 0)[1] == 0 else ""
