"""Where one session ran into a fault of its environment, and how it got round it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from debriefd.core.events import Call, Result
from debriefd.core.shell import Step, step_only_looks, steps
from debriefd.core.text import one_line
from debriefd.processors.session import Session, calls_with_results
from debriefd.reflect.errors.signs import Sign, sign_in

_AHEAD = 8
"""Calls within which a way round must come."""
_SHOWN = 240
_SUBCOMMAND = re.compile(r"[a-z][a-z-]*")
_PARTICULAR = re.compile(r"\S*[/\\]\S*|\d+")
_NO_RUNNERS = frozenset({"bash", "sh", "zsh", "env", "time", "timeout", "nohup", "nice", "!"})
_INSTALLS = frozenset({"install", "add", "sync", "ci"})
_ASKS_IF_THERE = (("--version",), ("-v",), ("-V",), ("version",))
# Getting past a guard is no remedy to write down.
_FORCES = re.compile(r"\bsudo\b|--no-verify|--force|--break-system-packages|\brm -")

_Ended = tuple[Call, Result | None]


@dataclass(frozen=True)
class Stumble:
    """These are kept for longer than transcripts, so a new field needs a default."""

    key: str
    """The same for every sighting of one fault."""
    moment: str
    time: str
    turn: int
    """Of the main thread: for a sub-agent's call, the turn that started it, or 0."""
    subject: str
    rule: str
    error: str
    failed: str
    worked: str = ""
    """The call that did the same job soon after, if one did."""
    remedy: list[str] = field(default_factory=list)
    """The words of the part of it that matters, if a rule may cite them."""


def find_stumbles(session: Session) -> list[Stumble]:
    """The first sighting of each fault, in the session or its sub-agents."""
    launches = {event.key: event.turn for event in session.main.events if type(event) is Call}
    found = list(_in_thread(calls_with_results(session.main.events), None))
    for child in session.children:
        found += _in_thread(calls_with_results(child.events), launches.get(child.identity.call, 0))
    first: dict[str, Stumble] = {}
    for stumble in sorted(found, key=lambda each: each.time):
        first.setdefault(stumble.key, stumble)
    return list(first.values())


def _in_thread(calls: Sequence[_Ended], turn: int | None) -> Iterator[Stumble]:
    for at, (call, result) in enumerate(calls):
        if not result or result.outcome not in ("failed", "cancelled"):
            continue
        if not (seen := sign_in(f"{result.text}\n{result.reason}", shell=call.shell)):
            continue
        sign, name, line = seen
        step = _culprit(sign, name, line, _as_run(call.text)) if call.shell else None
        if sign.shell and (not step or _is_probe(sign, step)):
            continue
        command = ""
        if step and sign.blames == "argument":
            command, name = _refused(step, name)
        # Calls of the same turn were made before the failure was seen.
        later = [each for each in calls[at + 1 : at + 1 + _AHEAD] if each[0].turn > call.turn]
        if sign.kind == "hook" and any(_passed(call, *each) for each in later):
            continue
        worked, remedy = _way_round(sign, name, call, step, later) if step else ("", [])
        yield Stumble(
            key=" ".join((sign.kind, command, _PARTICULAR.sub("_", name) if sign.kind == "hook" else name)),
            moment=call.moment,
            time=call.time,
            turn=call.turn if turn is None else turn,
            subject=one_line(sign.subject.format(name=name, command=command), 120),
            rule=one_line(sign.rule.format(name=name, command=command), 400),
            error=one_line(line, 300),
            failed=one_line(call.text if call.shell else f"{call.tool} {call.text}", _SHOWN),
            worked=one_line(worked, _SHOWN),
            remedy=remedy if sign.cites_remedy and not _FORCES.search(worked) else [],
        )


def _as_run(command: str) -> list[Step]:
    """Its steps, each with the runner in front of it: that may be the fault, or the remedy."""
    flat = []
    for step in steps(command):
        runners = [word for each in step.wrappers if each[0] not in _NO_RUNNERS for word in each]
        flat.append(step._replace(words=(*runners, *step.words), wrappers=()))
    return flat


def _culprit(sign: Sign, name: str, line: str, parts: Sequence[Step]) -> Step | None:
    """The step that the error is about."""
    if sign.blames == "argument":
        return next((step for step in parts if _place_of(name, step)), None)
    if sign.kind == "glob":
        name = line.partition("no matches found: ")[2]
    named = [step for step in parts if name and name in (step.program, *step.words) and step.program != "cd"]
    runs = [step for step in named if step.program == name]
    working = [step for step in parts if not (step.nested or step_only_looks(step))]
    return next(iter([*runs, *named, *working, *parts]), None)


def _place_of(name: str, step: Step) -> int:
    """Which of the step's words holds an argument that an error names, with or without its dashes; or 0."""
    for at, word in enumerate(step.words[1:], 1):
        among_letters = len(name) == 1 and re.fullmatch(r"-[A-Za-z]+", word) and name in word
        if among_letters or name.lstrip("-") in word.partition("=")[0].lstrip("-").split(","):
            return at
    return 0


def _refused(step: Step, name: str) -> tuple[str, str]:
    """The program with its subcommands, and the argument as it was written."""
    at = _place_of(name, step)
    before = () if step_only_looks(step) and step.program != "git" else step.words[1:at][:2]
    dashes = re.split(r"[^-]", step.words[at])[0]
    return " ".join([step.program, *takewhile(_SUBCOMMAND.fullmatch, before)]), dashes + name.lstrip("-")


def _is_probe(sign: Sign, step: Step) -> bool:
    """Whether the failure only answers a question, such as whether something is there."""
    if sign.kind == "glob":
        return step.program in ("ls", "for")
    if sign.kind == "module":
        return bool(re.fullmatch(r"import [\w., ]+(?:; *print\(.*\))?", step.words[-1]))
    return step.program in ("which", "type", "command") or step.words[1:] in _ASKS_IF_THERE


def _passed(refused: Call, call: Call, result: Result | None) -> bool:
    """Whether a refused call was let through after all, as by a hook that only warns once."""
    same = call.digest == refused.digest or (
        call.kind == refused.kind == "edit" and call.targets == refused.targets
    )
    return same and result is not None and result.outcome == "ok"


def _way_round(
    sign: Sign, name: str, call: Call, step: Step, later: Sequence[_Ended]
) -> tuple[str, list[str]]:
    """The first later command that does the step's job and succeeds, and the words that matter in it."""
    before = [each.words for each in _as_run(call.text)]
    prepared: list[Step] = []
    for tried, result in later:
        if not (tried.shell and result and result.outcome == "ok" and result.certain):
            continue
        parts = _as_run(tried.text)
        for at, part in enumerate(parts):
            if part.words == step.words:
                if settings := [each for each in part.settings if each not in step.settings]:
                    return tried.text, [*settings, *part.words]
                # The same again: what matters is what was done first.
                if new := [each for each in parts[:at] if each.words not in before and _prepares(each)]:
                    return tried.text, [*new[-1].words, "&&", *part.words]
                if prepared:
                    words = [*prepared[-1].words, "&&", *part.words]
                    return " ".join(words), words
                # Behind a pipe, it may have failed as before.
                if sign.blames == "" and tried.text != call.text and not result.mentions_error:
                    return tried.text, []
            elif _does_the_job(sign, name, step, part):
                return tried.text, list(part.words)
        prepared += [part for part in parts if _INSTALLS & set(part.words[1:3]) and part.program != "git"]
    return "", []


def _prepares(step: Step) -> bool:
    return step.program == "cd" or not step_only_looks(step)


def _does_the_job(sign: Sign, name: str, failed: Step, other: Step) -> bool:
    if (sign.blames == "program" and other.words[0] == name) or other.program in ("which", "type", "command"):
        return False
    if sign.blames == "argument" and other.program == failed.program and _place_of(name, other):
        return False
    if "--help" in other.words or _INSTALLS & (set(other.words[1:3]) - set(failed.words)):
        return False
    asked = {word for word in failed.words if not word.startswith("-")}
    shared = asked & {other.program, *other.words}
    if sign.blames == "program" and failed.program == name:
        return other.program.startswith(name) or (bool(shared) and 2 * len(shared) >= len(asked) - 1)
    # A wrapper may go, and a path or an id may change, but the job's own words stay.
    job = {word for word in asked if _SUBCOMMAND.fullmatch(word)} - {failed.words[0], name}
    return job <= shared and 3 * len(shared) >= 2 * len(asked) > 0
