"""The model's second look at a project's best lines, each beside all that it rests on.

A line is first worded among hundreds of clipped messages, and gains evidence on nights when its older
evidence is out of view. That is how it comes to drop a condition, or to say more than anyone did.
"""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from debriefd.core.text import digest, epoch
from debriefd.outputs.phrasing import plural
from debriefd.reflect.checks import as_line, fault_of
from debriefd.reflect.clusters import LONGEST_LINE, sessions_in
from debriefd.reflect.digest import shortened
from debriefd.reflect.history import Evidence
from debriefd.reflect.instructions import InstructionSet
from debriefd.reflect.lesson import BEST, Lesson
from debriefd.reflect.question import Request, call_text, fitting, numbered, size_of, stories_of
from debriefd.reflect.records import Record
from debriefd.reflect.verdicts import mark_of
from debriefd.reflect.words import sentences, terms

QUESTION = f"""\
Each of `lines` is a draft for the instruction file of a project's coding agent. Its maintainer will hold \
each word against what happened. It has a clipped sample of its evidence, and `elsewhere` what may speak \
against it. Its names and paths are known to be real. `in_file` is the likest passage of today's file, and \
`others` are the other best lines.

`unrelated` lists the evidence that does not make the line's point, as an error with another cause does \
not. If `ignored` gives a rule, so does whatever following it would not have spared.
`flaws` says briefly what could be disputed: a reason, step or figure that is not shown, or is in only one \
of several sessions; a missing condition or exception; "always" or a ban where the opposite also works or \
is wanted; a remedy that was not seen to work, or also failed; a second order on another subject, in which \
case keep the one that the user insisted on. What to do instead of a banned thing is no second order.
`line` is the draft without those flaws, and otherwise unchanged. Make it no wider than the cases shown. Of \
trouble that comes only at times, say that it can come, and keep a harmless habit that prevents it. The \
latest evidence counts. Keep the language, and at most {LONGEST_LINE} characters. Never write "when asked \
to X, do X", or teach a way round a safeguard.
`verdict` is `rule` if that line is beyond dispute and fit to commit; `unsure` if its scope, cause or \
remedy is still a guess, it has the agent always do what was asked only now and then, or it adds little to \
the request, the error's own words or general knowledge; `weak` if it concerned one task or bug, is vague, \
or repeats or opposes another line or the file; `wrong` if the evidence does not bear it out."""

_MESSAGES, _ERRORS, _CHARGES = 4, 6, 8
"""How much of a line's evidence is shown: of messages, of errors, and for a rule that was ignored."""
_ELSEWHERE, _PASSAGE, _GROWN = 2, 240, 3
_JOB = re.compile(r"`([a-z][\w-]*(?: \w[\w:/.-]*){0,2})(?: [^`]*)?`")
"""The first words of a command in backticks."""
SIZE = 7000
"""About how many characters of data a check takes."""


class Checked(Struct):
    id: int
    unrelated: list[int]
    flaws: str
    """Nothing reads it. A model that has to name them first mends more of them."""
    line: str
    verdict: Literal["rule", "unsure", "weak", "wrong"]


class Checks(Struct):
    lines: list[Checked]


def request_for(
    lessons: Sequence[Lesson], allowed: Sequence[Evidence], instructions: InstructionSet, room: int
) -> Request:
    """For those of the best that were never checked in these words, or have many more sessions since.

    Only the `allowed` evidence may be sent. A line can rest on more, from before a change of the config.
    """
    offered = [each for each in lessons if each.evidence and not (each.answer or each.cause.added)]
    now = max((epoch(each.evidence[-1].time) for each in offered), default=0)
    due = {each for each in offered if len(each.sessions) >= _GROWN * each.record.checked}
    ranked = sorted((e for e in offered if e in due or not e.record.doubt), key=lambda e: -e.saving(now))
    request, lines, may_send = Request(), list[object](), set(allowed)
    if due.isdisjoint(ranked[:BEST]):
        return request
    about = {each: terms(each.item.text) for each in allowed if each.message}
    sessions = sessions_in(allowed)
    for lesson in filter(due.__contains__, ranked[:BEST]):
        if not (sendable := [each for each in lesson.evidence if each in may_send]):
            continue
        # Each piece of evidence for a rule that was ignored is a charge against the agent.
        has_error = any(each.error for each in sendable)
        shown = _sample(sendable, _CHARGES if lesson.record.stated else _ERRORS if has_error else _MESSAGES)
        line = {
            "id": len(lines) + 1,
            "line": lesson.text,
            "sessions": f"{len(lesson.sessions)} of {max(sessions, len(lesson.sessions))}",
            "evidence": list(_rows(shown, request)),
            "elsewhere": list(_other_calls(lesson, allowed)) if has_error else _elsewhere(lesson, about),
        }
        if stated := instructions.by_name.get(lesson.record.stated):
            line["ignored"] = stated[0].passage.statement[:_PASSAGE]
        elif passage := _likest_passage(lesson.text, instructions):
            line["in_file"] = passage
        if size_of([*lines, line]) > room * 3 // 4:
            break
        lines.append(line)
        request.lessons.append(lesson)
    others = [each.text for each in ranked[:BEST] if each not in request.lessons]
    request.data = {"lines": lines, "others": fitting(others, room // 5, size_of)}
    return request


def _likest_passage(line: str, instructions: InstructionSet) -> str:
    """The first reading saw only a part of a long file, so the line may be there already."""
    about = terms(line)
    shares = {
        each.passage.statement: instructions.weight(about & each.passage.terms)
        for each in instructions.citations
        if not each.document.former and len(about & each.passage.terms) > 2
    }
    likest = max(shares, key=shares.__getitem__, default="")
    if not likest or 3 * shares[likest] < instructions.weight(about):
        return ""
    return max(sentences(likest), key=lambda each: len(about & terms(each)))[:_PASSAGE]


def _other_calls(lesson: Lesson, allowed: Sequence[Evidence]) -> Iterator[str]:
    """Whether what its line bans has also worked, and whether what it recommends has also failed."""
    cited, latest = {*lesson.evidence}, {each.session: each for each in allowed}
    worked = [(each, call) for session, each in latest.items() for call in session.ran]
    errors = [(each, each.error) for each in allowed if each.error]
    failed = [(each, f"{error.failed} => {error.text}") for each, error in errors if each not in cited]
    failed += [(each, call) for each, error in errors for call, ok in error.then if not ok]
    for name in [*dict.fromkeys(_JOB.findall(lesson.text))][-_ELSEWHERE:]:
        step = re.compile(rf"(?:^|[;&|] ){re.escape(name)}(?![\w:-])")
        for outcome, calls in (("worked", worked), ("failed", failed)):
            if found := [(each, call[at.start() :]) for each, call in calls if (at := step.search(call))]:
                sessions = plural(sessions_in(each for each, _ in found), "session")
                yield f"`{name}` {outcome} in {sessions}, as in: {call_text(*found[-1], 120).lstrip(';&| ')}"


def _elsewhere(lesson: Lesson, about: Mapping[Evidence, frozenset[str]]) -> list[str]:
    """The messages most like its line that it does not rest on, which may hold an exception to it."""
    own, cited = terms(lesson.text), {*lesson.evidence}
    shares = {each: len(own & its) for each, its in about.items() if each not in cited}
    alike = [each for each, share in shares.items() if share >= 2]
    alike.sort(key=lambda each: shares[each] ** 2 / (len(about[each]) + 4))
    return [shortened(each.item.text, 160) for each in alike[-_ELSEWHERE:]]


def _sample(evidence: Sequence[Evidence], most: int) -> Sequence[Evidence]:
    """Spread from the first to the last, and of different sessions if there are enough."""
    ranked = sorted(evidence, key=lambda each: bool(each.entry))
    each_session = sorted({each.occasion: each for each in ranked}.values(), key=lambda each: each.time)
    pool = each_session if len(each_session) >= most else evidence
    return [*dict.fromkeys(pool[at * (len(pool) - 1) // (most - 1)] for at in range(most))]


def _rows(shown: Sequence[Evidence], request: Request) -> Iterator[list[object]]:
    width, stories = 700 // len(shown), stories_of(each for each in shown if each.error)
    for each in shown:
        number = request.number(each)
        if each.error:
            yield [number, "error", next(stories)]
        elif message := each.message:
            before = (call_text(each, message.did, 90), shortened(message.said, width // 2))
            if any(before):
                yield ["agent", ", then: ".join(filter(None, before))]
            yield [number, "user", shortened(message.text, max(width + 100, 240))]
            if message.reply and width > 300:
                yield ["reply", message.reply]
        else:
            yield [number, "found" if each.kind == "agent" else "review", each.item.text]


def checked(request: Request, answer: Checks) -> dict[str, Record | None]:
    """Each lesson's record as the answer leaves it. None for one that is not borne out."""
    records: dict[str, Record | None] = {}
    answers = {each.id: each for each in answer.lines}
    for id, lesson in enumerate(request.lessons, 1):
        # A line that the model passed over is not asked about again, and is no surer than it was.
        said = answers.get(id) or Checked(id, [], "", lesson.text, "unsure")
        unrelated = {each for at in said.unrelated for each in numbered(request.evidence, at) or ()}
        shown = {each for own in request.evidence for each in own} & {*lesson.evidence}
        record, loose = lesson.record, _loose_keys(shown, unrelated)
        unrelated |= {each for each in lesson.evidence if each not in shown and loose & _keys(each)}
        evidence = [each for each in lesson.evidence if each not in unrelated]
        if said.verdict == "wrong" or not evidence:
            records[lesson.id] = None
            continue
        line, record.doubt = as_line(said.line), "" if said.verdict == "rule" else said.verdict
        if not fault_of(line, evidence, lesson.text, lesson.text):
            record.text = line
        elif line != record.text:
            record.doubt = record.doubt or "unsure"
        gone = {each.moment for each in unrelated}
        record.evidence = [each for each in record.evidence if each.moment not in gone]
        record.unrelated = sorted(
            {*record.unrelated, *(mark_of(e.moment) for e in shown & unrelated if e.error)}
        )
        record.errors = [key for key in record.errors if key not in loose]
        record.checked = sessions_in(evidence)
        records[lesson.id] = record
    return records


def _keys(evidence: Evidence) -> set[str]:
    return {digest(key) for key in evidence.error.keys} if evidence.error else set()


def _loose_keys(shown: set[Evidence], unrelated: set[Evidence]) -> set[str]:
    """Errors with another cause in half the cases shown. They neither count unseen, nor get a reminder."""
    seen = Counter(key for each in shown for key in _keys(each))
    other = Counter(key for each in shown & unrelated for key in _keys(each))
    return {key for key, count in other.items() if 2 * count >= seen[key]}
