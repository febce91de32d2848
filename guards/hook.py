"""The hook's answer to a call or a stop, from the user's guards. It needs no daemon.

For guards that require a step, the hook keeps its own short notes of a session, sub-agents included.
They name guards by their checksums, and hold no path or text: the project may be an excluded one.
"""

import marshal
import os
import re
import zlib
from _blake2 import blake2b
from _json import scanstring
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from debriefd.core.acts import GUARD_MARK, Ending
from debriefd.core.checkout import branch_of, worktree_of
from debriefd.guards.engine import judge
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.judge import Chance, Owed
from debriefd.guards.engine.places import Place
from debriefd.guards.locations import LARGEST, files_at, user_file
from debriefd.sources.hooks import Attempt, HookInput, Hooks

_CPU = 0.5
"""Seconds that the guards of one file may take."""
_PARSED_BY = ("files.py", "hook.py", "engine/guard.py")
_QUOTE = r"""(?<!\\)(?='[^']*'|"(?:[^"\\]|\\["\\bfnrt]|\\u[0-9a-fA-F]{4})*+")"""
"""Wherever a string may open that has no escapes but those that TOML shares with JSON."""
_REASONS = (judge.FAILED, judge.NOT_YET, judge.RUNNING, judge.IGNORED)
_CANNOT_ASK = "This needs the user's consent, which cannot be asked for here. Leave it to the user."


def guard(hooks: Hooks, asked: HookInput, attempt: Attempt, folder: str) -> str:
    """What to print. Empty to allow."""
    notes = f"{folder}/{zlib.crc32(asked.session.encode(errors='replace')):08x}"
    known = _read(notes)
    owed, broken, warned = dict(known), list[Chance](), _read(f"{notes}.warn")
    if asked.step == "prompted":
        _follow_jobs(attempt, owed, list(owed))
    for guards, place in _placed(attempt, folder):
        made = judge.moves(attempt.act, place)
        # A file that takes too long costs only those of its own guards that were still to come.
        with suppress(TimeoutError), judge.cpu_limit(_CPU):
            if asked.step == "prompted":
                broken += (Chance(g, "stopped") for g in guards if g.mode == "warn" and g.check in warned)
            else:
                broken += (each for each in _judge(guards, asked, attempt, made, place, owed) if each.broke)
    answer = "" if attempt.again else _answer(hooks, asked, broken, notes)
    if asked.step == "call-begins" and any(each.guard.mode != "warn" for each in broken):
        return answer  # The call is held up, so no step has begun.
    changes = (f"{check} {_plain(why)}\n" for check, why in owed.items() if known.get(check) != _plain(why))
    _append(notes, "".join(changes))
    return answer


def _placed(attempt: Attempt, folder: str) -> Iterator[tuple[list[Guard], Place]]:
    """Each file's guards, with the slow kind last, and the place as its project sees it."""
    here = worktree_of(cwd := attempt.cwd)
    for file, top, root in files_at(cwd, attempt.began):
        name, foreign = os.path.basename(root).removesuffix(".git"), here not in (None, top)
        is_own, home = file == user_file(), os.path.expanduser("~")
        place = Place(cwd, top, branch_of(here or top), name, root, home, True, foreign, not is_own)
        guards = [each for each in _guards_in(file, folder) if judge.in_project(each, place)]
        yield sorted(guards, key=lambda each: bool(each.forbid_text)), place


def _guards_in(file: str, folder: str) -> Sequence[Guard]:
    """Once it has been parsed, only its texts are picked out, which takes a fifth off the hook's time.

    The project may be an excluded one, so what is kept is where each text stands in the file, and never
    the text. That is compressed for zlib's checksum, as `marshal` would believe a damaged copy.
    """
    with suppress(OSError, UnicodeDecodeError), open(file, "rb") as opened:
        if len(data := opened.read(LARGEST + 1)) > LARGEST:
            return ()
        code = [os.stat(f"{os.path.dirname(__file__)}/{name}").st_ctime_ns for name in _PARSED_BY]
        text = data.decode().removeprefix("\ufeff")
        name = blake2b(b"%a %b" % (code, data), digest_size=16).hexdigest()
        with suppress(OSError, zlib.error), open(cache := f"{folder}/{name}.places", "rb") as kept:
            tables = marshal.loads(zlib.decompress(kept.read()))
            return [Guard(**_mapped(table, partial(_quoted, text))) for table in tables]
        from debriefd.guards.files import parse

        guards = [each._replace(added="") for each in parse(file, text).guards]  # Only history needs it.
        places = {_quoted(text, quote.start()): quote.start() for quote in re.finditer(_QUOTE, text)}
        # A text that does not stand between quotes as it is read has no place. Its file is parsed each time.
        with suppress(OSError, KeyError):
            given = ({k: v for k, v in g._asdict().items() if v != g._field_defaults.get(k)} for g in guards)
            packed = zlib.compress(marshal.dumps([_mapped(table, places.__getitem__) for table in given]))
            _append(draft := f"{cache}.{os.getpid()}", packed)
            os.replace(draft, cache)
        return guards
    return ()


def _mapped(table: dict[str, Any], change: Callable[[Any], object]) -> dict[str, Any]:
    return {
        key: (*map(change, value),) if type(value) is tuple else change(value) for key, value in table.items()
    }


def _quoted(text: str, at: int) -> str:
    return text[at + 1 : text.index("'", at + 1)] if text[at] == "'" else scanstring(text, at + 1, False)[0]


def _judge(
    guards: list[Guard], asked: HookInput, attempt: Attempt, made: list[judge.Move], place: Place, owed: Owed
) -> Iterator[Chance]:
    steps = [each for each in guards if each.require]
    if asked.step == "started":
        judge.begin(steps, owed)
    elif asked.step == "stops":
        yield from (each for each in judge.at_stop(steps, place, owed) if each.guard.mode != "watch")
    elif asked.step == "call-ended":
        judge.after_call(steps, made, owed, attempt.ending())
    elif asked.step == "call-begins":
        if judge.jobs(owed):
            _follow_jobs(attempt, owed, [each.guard.check for each in judge.before_call(steps, made, owed)])
        yield from judge.before_call([each for each in guards if each.mode != "watch"], made, owed)
        if attempt.job:
            begun = dict(owed)
            judge.after_call(steps, made, begun, Ending(job=attempt.job))
            owed.update({check: why for check, why in begun.items() if not why or "\t" in why})


def _follow_jobs(attempt: Attempt, owed: Owed, checks: list[str]) -> None:
    for job in {job for check, job in judge.jobs(owed).items() if check in checks}:
        if ending := attempt.job_ending(job):
            judge.job_ended(owed, job, judge.job_failed(ending))


def _plain(why: str) -> str:
    return why if why.partition("\t")[0] in ("", *_REASONS) else judge.EDITED


def _answer(hooks: Hooks, asked: HookInput, broken: Sequence[Chance], notes: str) -> str:
    refusal, question, warning = (
        "\n".join(dict.fromkeys(_reason(each) for each in broken if each.guard.mode == mode))
        for mode in ("block", "ask", "warn")
    )
    if asked.step == "stops":  # No client can ask here, and nothing can be said if the stop is let through.
        _append(f"{notes}.warn", "".join(f"{e.guard.check}\n" for e in broken if e.guard.mode == "warn"))
        refusal, question, warning = f"{refusal}\n{question}".strip(), "", ""
    elif asked.step == "prompted" and warning:
        os.unlink(f"{notes}.warn")
        warning = f"When you last stopped:\n{warning}"
    if refusal:
        return hooks.refuse(asked, refusal)
    if question:
        return hooks.ask(asked, question) or hooks.refuse(asked, f"{question}\n{_CANNOT_ASK}")
    return hooks.add_context(asked, warning) if warning else ""


def _reason(chance: Chance) -> str:
    guard, broke = chance
    why = next((f" ({each.capitalize()}.)" for each in _REASONS if each in broke), "")
    return f"{GUARD_MARK}{guard.id}] {guard.say or guard.rule}{why if guard.require else ''}"


def _read(notes: str) -> Owed:
    """A later line replaces an earlier one. Lines are only appended, since hooks of parallel calls race."""
    with suppress(OSError, ValueError), open(notes, encoding="utf-8") as file:
        return {line[:8]: line[9:] for line in file.read().splitlines()}
    return {}


def _append(file: str, text: str | bytes) -> None:
    """Raises if it cannot: a stop that could not be noted would be refused again and again."""
    if text:
        for each in (os.path.dirname(folder := os.path.dirname(file)), folder):
            os.makedirs(each, 0o700, exist_ok=True)
        with open(os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "wb") as opened:
            opened.write(text.encode(errors="replace") if isinstance(text, str) else text)
