"""The model's second look at a project's best lines, each beside all that it rests on.

A line is first worded among hundreds of clipped messages, and gains evidence on nights when its older
evidence is out of view. That is how it comes to drop a condition, or to say more than anyone did.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from debriefd.core.text import digest
from debriefd.reflect.checks import as_line, fault_of
from debriefd.reflect.clusters import LONGEST_LINE, sessions_in
from debriefd.reflect.digest import shortened
from debriefd.reflect.history import Evidence
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.question import Request, fitting, numbered, size_of, story_of
from debriefd.reflect.records import Record
from debriefd.reflect.words import terms

QUESTION = f"""\
Each of `lines` is a draft for a project's instruction file, which every session of a coding agent will \
obey. Check it as the maintainer would, who was there. It has a sample of its numbered evidence, and as \
`elsewhere` what else the user said in like words. `others` are the project's next best lines.

`unrelated` lists the evidence that does not make the line's point, as an error with another cause does \
not.
`line` is the line as it should be committed, unchanged if nothing is wrong. The evidence must show every \
clause: cut any reason, example, figure, ban or step that it does not. Put back a condition that the draft \
dropped, and name an exception that the user made. Say "every", "always" or "never" only if that is what \
they meant. It gives one order: of two, keep the one that is best shown. Widen it if all its evidence has \
one wider cause. Where the evidence disagrees, the latest counts. Spell a name as the agent's calls do, not \
as the user mistyped it. Keep the draft's language, and at most {LONGEST_LINE} characters, which a session \
that knows none of this can follow. Never teach a way round a safeguard.
`verdict` is `rule` if the maintainer would commit that line as it is. It is `weak` if they would not: it \
concerned one task or one bug, is vague, repeats or pulls against another line, or has the agent do unasked \
what the user asks for at a moment of their own choosing. It is `wrong` if the evidence does not bear it \
out."""

_BEST, _SHOWN, _ELSEWHERE = 5, 4, 2
"""The lines of a project that are checked, and for each its pieces of evidence and other messages."""
SIZE = 7000
"""About how many characters of data a check takes."""


class Checked(Struct):
    id: int
    unrelated: list[int]
    line: str
    verdict: Literal["rule", "weak", "wrong"]


class Checks(Struct):
    lines: list[Checked]


def request_for(lessons: Sequence[Lesson], allowed: Sequence[Evidence], now: float, room: int) -> Request:
    """For those of the best that were never checked in these words, or have twice the sessions since.

    Only the `allowed` evidence may be sent. A line can rest on more, from before a change of the config.
    """
    offered = (each for each in lessons if each.evidence and not (each.answer or each.cause.added))
    ranked = sorted(offered, key=lambda each: -each.saving(now))
    request, lines, may_send = Request(), list[object](), set(allowed)
    if not (due := [each for each in ranked[:_BEST] if len(each.sessions) >= 2 * each.record.checked]):
        return request
    about = {each: terms(each.item.text) for each in allowed if each.message}
    for lesson in due:
        if not (sendable := [each for each in lesson.evidence if each in may_send]):
            continue
        shown = _sample(sendable)
        rows = [row for each in shown for row in _rows(each, request.number(each), 700 // len(shown))]
        line = {"id": len(lines) + 1, "line": lesson.text, "sessions": len(lesson.sessions), "evidence": rows}
        line["elsewhere"] = [] if lesson.example else _elsewhere(lesson, about)
        if size_of([*lines, line]) > room * 3 // 4:
            break
        lines.append(line)
        request.lessons.append(lesson)
    others = [each.text for each in ranked[: _BEST + 2] if each not in request.lessons]
    request.data = {"lines": lines, "others": fitting(others, room // 5, size_of)}
    return request


def _elsewhere(lesson: Lesson, about: Mapping[Evidence, frozenset[str]]) -> list[str]:
    """The messages most like its line that it does not rest on, which may hold an exception to it."""
    own, cited = terms(lesson.text), {*lesson.evidence}
    shares = {each: len(own & its) for each, its in about.items() if each not in cited}
    alike = [each for each, share in shares.items() if share >= 2]
    alike.sort(key=lambda each: shares[each] ** 2 / (len(about[each]) + 4))
    return [shortened(each.item.text, 160) for each in alike[-_ELSEWHERE:]]


def _sample(evidence: Sequence[Evidence]) -> Sequence[Evidence]:
    """Spread from the first to the last, and of different sessions if there are enough."""
    ranked = sorted(evidence, key=lambda each: bool(each.entry))
    each_session = sorted({each.occasion: each for each in ranked}.values(), key=lambda each: each.time)
    pool = each_session if len(each_session) >= _SHOWN else evidence
    return [*dict.fromkeys(pool[at * (len(pool) - 1) // (_SHOWN - 1)] for at in range(_SHOWN))]


def _rows(evidence: Evidence, number: int, width: int) -> Iterator[list[object]]:
    if error := evidence.error:
        yield [number, "error", story_of(error)]
    elif message := evidence.message:
        if before := ", then: ".join(filter(None, (message.did, shortened(message.said, width // 2)))):
            yield ["agent", before]
        yield [number, "user", shortened(message.text, width + 100)]
        if message.reply and width > 300:
            yield ["reply", message.reply]
    else:
        yield [number, "found" if evidence.kind == "agent" else "review", evidence.item.text]


def checked(request: Request, answer: Checks) -> dict[str, Record | None]:
    """Each lesson's record as the answer leaves it. None for one that is not borne out."""
    records: dict[str, Record | None] = {}
    for said in answer.lines:
        if not (lesson := numbered(request.lessons, said.id)):
            continue
        unrelated = {each for at in said.unrelated for each in numbered(request.evidence, at) or ()}
        shown = {each for own in request.evidence for each in own} & {*lesson.evidence}
        record, loose = lesson.record, _loose_keys(shown, unrelated)
        unrelated |= {each for each in lesson.evidence if each not in shown and loose & _keys(each)}
        evidence = [each for each in lesson.evidence if each not in unrelated]
        if said.verdict == "wrong" or not evidence:
            records[lesson.id] = None
            continue
        line = as_line(said.line)
        if not fault_of(line, evidence, lesson.text, lesson.text):
            record.text = line
        gone = {each.moment for each in unrelated}
        record.evidence = [each for each in record.evidence if each.moment not in gone]
        record.errors = [key for key in record.errors if key not in loose]
        record.checked, record.doubted = sessions_in(evidence), said.verdict == "weak"
        records[lesson.id] = record
    return records


def _keys(evidence: Evidence) -> set[str]:
    return {digest(key) for key in evidence.error.keys} if evidence.error else set()


def _loose_keys(shown: set[Evidence], unrelated: set[Evidence]) -> set[str]:
    """Errors with another cause in half the cases shown. They neither count unseen, nor get a reminder."""
    seen = Counter(key for each in shown for key in _keys(each))
    other = Counter(key for each in shown & unrelated for key in _keys(each))
    return {key for key, count in other.items() if 2 * count >= seen[key]}
