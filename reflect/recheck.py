"""The model's second look at a project's best lines, each beside all that it rests on.

A line is first worded among hundreds of clipped messages, and gains evidence on nights when its older
evidence is out of view. That is how it comes to drop a condition, or to say more than anyone did.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from debriefd.core.secrets import mask
from debriefd.core.text import digest, one_line
from debriefd.reflect.checks import fault_of
from debriefd.reflect.clusters import LONGEST_LINE
from debriefd.reflect.digest import shortened
from debriefd.reflect.history import Evidence
from debriefd.reflect.instructions import InstructionSet
from debriefd.reflect.lesson import Lesson, Record
from debriefd.reflect.question import Request, listing, numbered, passages_for, size_of, story_of
from debriefd.reflect.words import terms

QUESTION = f"""\
Each of `lines` is a draft for a project's instruction file, which every session of a coding agent will \
obey. Check it against its numbered evidence as the maintainer would, who was there. `instructions` has \
passages of today's file.

`unrelated` lists the evidence that does not make the line's point, as an error with another cause does \
not.
`line` is the line as it should be committed, unchanged if nothing is wrong. The evidence must show every \
clause: cut any reason, example, figure, ban or step that it does not, and put back a condition that the \
draft dropped. Of several points, keep the one that is best shown. Widen it if all its evidence has one \
wider cause. Where the evidence disagrees, the latest counts. Spell a name as the agent's calls do, not as \
the user mistyped it. Keep the draft's language, and one concrete order of at most {LONGEST_LINE} \
characters, which a session that knows none of this can follow. Never teach a way round a safeguard.
`stated` is the passage that orders this very thing already, or 0.
`verdict` is `rule` if the maintainer would commit that line as it is. It is `weak` if it is true but they \
would not: it concerned one task, says only to do what was asked, is vague, or makes a rule of what they \
may want only sometimes. It is `wrong` if the evidence does not bear it out."""

_BEST, _SHOWN = 5, 4
"""The lines of a project that are checked, and the pieces of evidence that go with each."""
SIZE = 7000
"""About how many characters of data a check takes."""


class Checked(Struct):
    id: int
    unrelated: list[int]
    line: str
    stated: int
    verdict: Literal["rule", "weak", "wrong"]


class Checks(Struct):
    lines: list[Checked]


def due(lessons: Sequence[Lesson], now: float) -> list[Lesson]:
    """Of the best, those that were never checked in these words, or have twice the sessions since."""
    offered = (each for each in lessons if each.evidence and not (each.answer or each.cause.added))
    best = sorted(offered, key=lambda each: -each.saving(now))[:_BEST]
    return [each for each in best if len(each.sessions) >= 2 * each.record.checked]


def request_for(lessons: Sequence[Lesson], instructions: InstructionSet, room: int) -> Request:
    request, lines = Request(), list[object]()
    for lesson in lessons:
        shown = _sample(lesson.evidence)
        rows = [row for each in shown for row in _rows(each, request.number(each), 800 // len(shown))]
        line = {"id": len(lines) + 1, "line": lesson.text, "sessions": len(lesson.sessions), "evidence": rows}
        if size_of([*lines, line]) > room * 3 // 4:
            break
        lines.append(line)
        request.lessons.append(lesson)
    about = [terms(each.text) for each in request.lessons]
    request.passages = passages_for(instructions, about, min(150 * len(lines), room // 5))
    request.data = {"instructions": listing(request.passages), "lines": lines}
    return request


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
        line = one_line(mask(said.line), 1000).removeprefix("- ")
        if not fault_of(line, evidence, lesson.text, request.language):
            record.text = line
        if stated := numbered(request.passages, said.stated):
            record.stated, record.kind = stated.passage.name, "error" if record.kind == "error" else "ignored"
        gone = {each.moment for each in unrelated}
        record.evidence = [each for each in record.evidence if each.moment not in gone]
        record.errors = [key for key in record.errors if key not in loose]
        record.checked, record.doubted = len({each.occasion for each in evidence}), said.verdict == "weak"
        records[lesson.id] = record
    return records


def _keys(evidence: Evidence) -> set[str]:
    return {digest(key) for key in evidence.error.keys} if evidence.error else set()


def _loose_keys(shown: set[Evidence], unrelated: set[Evidence]) -> set[str]:
    """Errors with another cause in half the cases shown. They neither count unseen, nor get a reminder."""
    seen = Counter(key for each in shown for key in _keys(each))
    other = Counter(key for each in shown & unrelated for key in _keys(each))
    return {key for key, count in other.items() if 2 * count >= seen[key]}
