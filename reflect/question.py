"""The one question that the model is asked about a project, and the form of its answer."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import TYPE_CHECKING, Literal, TypeVar

from msgspec import Struct

from debriefd.core.text import one_line
from debriefd.processors.base import TRIGGERS
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.processors.triggers.cues import complaints, lexicons, tokens_of, tone_of
from debriefd.processors.triggers.features import CONCEDING, wording_of
from debriefd.reflect.clusters import LONGEST_LINE, ErrorCluster, sessions_in
from debriefd.reflect.digest import Message, shortened
from debriefd.reflect.errors import ErrorOccurrence
from debriefd.reflect.history import Evidence
from debriefd.reflect.instructions import Citation, InstructionSet
from debriefd.reflect.lesson import Kind, Lesson
from debriefd.reflect.words import terms

T = TypeVar("T")

QUESTION = f"""\
You read what happened in a project's sessions with a coding agent. What should the next session know? \
Each answer is a lesson: one line for the project's instruction file.

`instructions` has numbered passages of today's files and skills, and `lessons` those found so far. The \
evidence is numbered too. `sessions` has the new sessions, oldest first: each typed message (user), what the \
agent had done and said before it (agent), some of its answers (reply), what it found out (found), what a \
review or a hook told it (review), and errors with the calls that came next. `errors` and `requests` recur \
across the project's sessions; requests are grouped by their words, so some only seem alike.

First give `corrections`: every user message which shows that the agent had got something wrong, or had done \
or proposed something that the person did not want. About one message in five does, and never one that opens \
a session. `label` is the first that fits:
- frustration: annoyance aimed at the agent.
- repeat: asks again for something that the agent skipped or failed at.
- prohibition: refuses, stops or undoes what the agent did or was about to do.
- correction: says that a claim or a result of the agent's is untrue, as "it still fails" does after a fix.
- pushback: objects to its approach, design or scope, even politely, by a pointed question, or by an order \
to do in another way what it has just done, or to see to something that it should have done.
These are none: new work, the next step, a further wish, a change of mind, an answer or a choice, a question \
asked to learn, a new bug report, a pasted log that contradicts nothing. `error` is the type that plainly \
describes the agent's mistake, or none; with a type, `mistake` says it in a few words.

Then give `lessons`. Go through every session, error and request for these kinds:
- correction: the user objected, and would again in other tasks.
- preference: the user said, with no complaint, how work is to be done here.
- gotcha: a fact about this project, its tools or its services that cost a detour or that a review caught.
- error: a call that fails, its cause, and what works instead or avoids it. Give one for each cause in \
`errors` that a habit would prevent, be it in the shell, a linter, a hook or the agent's own tools. If no \
remedy follows, say what not to do, where that is plain.
- routine: a step that the user asks for in two sessions or more, in whatever words, first messages too.
- ignored: the agent broke a passage that orders this very thing, or the user keeps having to ask for it. \
Give its number as `stated`, and as the line that rule alone, firmly. One on the same topic is not enough.
One sighting is enough if it plainly holds beyond its task. Leave out decisions about one feature, bugs that \
are fixed for good, what the code shows, what a passage says and the agent followed, platitudes, ordinary \
slips and harmless warnings.

A `line` is an order to the agent that a maintainer could commit unchanged: one point, as short as it can \
be, at most {LONGEST_LINE} characters, in the language of the instructions (else the user's). A second step \
is a second lesson. It will be checked clause by clause against its `evidence`, which lists every number \
that makes this very point, and none that is only on its topic. So keep to the user's own terms and \
conditions, and add no example, reason, ban or step of yours. Its occasion is the one that the evidence \
shows: a request is no wish to have a thing done always, or unasked. Name the real command, file or tool, in \
backticks and exactly as the evidence has it. A command that you recommend must have worked there. Do not \
describe the user, the sessions or the product, or argue with another line: if a passage says otherwise, \
give its number as `replaces`. No address, host, home folder or person's name. Never teach a way round a \
hook, a review or another safeguard: say to heed it, or that it is broken and the user must be told.
`title` names it in two to six words. `section` is the heading in `instructions` that suits it, if any. \
`personal` is true if it concerns only this person's taste or machine. `inferred` is true if the user only \
asked case by case, and neither their words nor a failure make it a rule. `worth` is high for the quarter \
that a maintainer would write down first: the user laid it down for good, or common work here goes wrong \
without it. It is low for the third that are general advice, or will seldom apply again.

Where new evidence bears on one of `lessons`, give that one's number as `known` and add no second lesson. \
Leave its line and title empty, unless the evidence overturns or sharpens it: the user's last word counts. \
Judge its `worth` and `inferred` anew. `withdrawn` lists those that a later session shows to be wrong, or \
that repeat another. A number that does not apply is 0."""

if TYPE_CHECKING:
    Label = str
    ErrorType = str
else:
    Label, ErrorType = Literal[TRIGGERS], Literal[("none", *ERROR_TYPES)]


class Marked(Struct):
    id: int
    label: Label
    error: ErrorType
    mistake: str


class Worded(Struct):
    known: int
    kind: Kind
    evidence: list[int]
    title: str
    line: str
    stated: int
    replaces: int
    section: str
    personal: bool
    inferred: bool
    worth: Literal["high", "medium", "low"]


class Reply(Struct):
    corrections: list[Marked]
    lessons: list[Worded]
    withdrawn: list[int]


_MESSAGE, _REPLY, _REMARK, _PASSAGE = 380, 64, 260, 300
_PLAIN = 150
"""A message of this length that finds no fault is understood by itself."""
_SAID = (75, 160)
"""The characters of the agent's last words before any message, and before a likely correction."""
_INSTRUCTIONS = (3000, 8000)
"""The characters of instructions that go with a little evidence, and with much."""
_LESSONS = 8000
_HOW = {
    "queued": "user, while the agent worked",
    "rejection": "user, refusing a call",
    "answer": "user, answering",
}


def size_of(data: object) -> int:
    return len(json.dumps(data, ensure_ascii=False, separators=(",", ":")))


def rows_of(evidence: Evidence, number: int, room: int) -> Iterator[list[object]]:
    item = evidence.item
    if isinstance(item, ErrorOccurrence):
        yield [number, "error", _error(item)]
    elif isinstance(item, Message):
        # What stands around a message serves to tell a correction, and seldom holds a lesson.
        concedes = not CONCEDING.isdisjoint(lexicons().reply.find(tokens_of(tone_of(item.reply))))
        may_object = evidence.entry or concedes or item.interrupted or complaints(wording_of(item.text).cues)
        said = shortened(item.said, _SAID[bool(may_object)])
        before = item.did if not said or (item.did.startswith("ran `git") and len(item.said) < 150) else ""
        context = ", then: ".join(filter(None, (one_line(before, 90), said)))
        if context and (may_object or (item.via != "answer" and len(item.text) < _PLAIN)):
            yield ["agent", context]
        who = _HOW.get(item.via, "user, stopping the agent" if item.interrupted else "user")
        who += f" (in /{item.skill})" if item.skill and not item.turn else ""
        yield [number, who, shortened(item.text, min(_MESSAGE, room // 10))]
        if item.reply and item.turn and concedes:
            yield ["reply", one_line(item.reply, _REPLY)]
    else:
        yield [number, "found" if item.source == "agent" else "review", one_line(item.text, _REMARK)]


def _error(error: ErrorOccurrence) -> str:
    then = [f"{one_line(call, 110)} ({'ok' if ok else 'failed'})" for call, ok in error.then]
    if error.worked:
        then = [f"{one_line(error.worked, 140)} (ok)"]
    said = " / ".join(one_line(line, 160) for line in error.lines[:2])
    return f"{one_line(error.failed, 130) or 'pasted'} => {said}" + (
        f" THEN {' | '.join(then)}" if then else ""
    )


def examples_of(cluster: ErrorCluster) -> list[str]:
    """The few occurrences that best show what helps, and each of its forms."""
    ranked = sorted(cluster.errors, key=lambda e: (bool(e.worked), any(ok for _, ok in e.then)))[::-1]
    forms = {each.keys[0]: each for each in reversed(ranked)}
    ranked.sort(key=lambda each: each is not forms[each.keys[0]])
    return [_error(each) for each in ranked[: min(max(len(forms), 3), 5)]]


def fitting(items: Iterable[T], room: int, cost: Callable[[T], int]) -> list[T]:
    """Those that fit, taken in their order."""
    kept = []
    for item in items:
        if (needed := cost(item)) <= room:
            kept.append(item)
            room -= needed
    return kept


@dataclass
class Request:
    """What is sent, and what each number in it stands for. All are numbered from 1."""

    data: dict[str, object] = field(default_factory=dict)
    evidence: list[list[Evidence]] = field(default_factory=list)
    errors: dict[int, ErrorCluster] = field(default_factory=dict)
    passages: list[Citation] = field(default_factory=list)
    lessons: list[Lesson] = field(default_factory=list)

    def number(self, *evidence: Evidence) -> int:
        self.evidence.append(list(evidence))
        return len(self.evidence)

    def support(self, numbers: Iterable[int], line: str) -> tuple[list[Evidence], list[str]]:
        """Of the evidence with these numbers, what `line` is about, and the keys of its errors."""
        parts = [
            self.errors[number].part_for(line) if number in self.errors else (self.evidence[number - 1], [])
            for number in numbers
        ]
        return [each for own, _ in parts for each in own], [key for _, keys in parts for key in keys]


def request_for(
    new: Sequence[Evidence],
    errors: Sequence[ErrorCluster],
    requests: Sequence[Sequence[Evidence]],
    known: Sequence[Lesson],
    instructions: InstructionSet,
    room: int,
) -> Request:
    """`new` and the clusters are to take at most half of `room`. `known` come best first."""
    request, sessions = Request(), []
    for _, own in groupby(new, lambda each: each.session):
        rows: list[list[object]] = []
        for each in own:
            rows += rows_of(each, number := request.number(each), room)
            request.errors |= {number: ErrorCluster(each.error.keys[0], [each])} if each.error else {}
        sessions.append(rows)
    recurring, repeated = [], []
    for cluster in errors:
        request.errors[number := request.number(*cluster.evidence)] = cluster
        recurring.append([number, f"{len(cluster.evidence)} sessions", *examples_of(cluster)])
    for same in requests:
        wordings = [*dict.fromkeys(shortened(each.item.text, 120) for each in same)][-2:]
        repeated.append([request.number(*same), f"{sessions_in(same)} sessions", *wordings])
    evidence = {"errors": recurring, "requests": repeated, "sessions": sessions}
    about = frozenset().union(*(terms(each[-1].item.text) for each in request.evidence))
    left = room - size_of(evidence) - 100
    ranked = sorted(known, key=lambda each: len(terms(each.text) & about) < 2)
    request.lessons = fitting(ranked, min(_LESSONS, left // 3), lambda each: size_of(each.text) + 24)
    lessons = [[number, each.kind, each.text] for number, each in enumerate(request.lessons, 1)]
    share = min(max(_INSTRUCTIONS[0], size_of(evidence) // 3), _INSTRUCTIONS[1], left - size_of(lessons))
    request.passages = _chosen(instructions, about, share)
    request.data = {"instructions": _listing(request.passages), "lessons": lessons, **evidence}
    return request


def _chosen(instructions: InstructionSet, about: frozenset[str], room: int) -> list[Citation]:
    """As many as fit, in their order. Orders that share words with the evidence get in first."""
    citations = [
        places[0]
        for places in instructions.by_name.values()
        if places[0].passage.terms and (places[0].passage.kind != "heading" or places[0].passage.speaks)
    ]
    if size_of(_listing(citations)) <= room:
        return citations

    def worth(at: int) -> float:
        passage = citations[at].passage
        shared = instructions.weight(about & passage.terms) / (instructions.weight(passage.terms) + 2)
        return shared + 0.5 * bool(passage.orders) - 0.4 * passage.code

    kept, headed = set[int](), set[tuple[str, str]]()
    for at in sorted(range(len(citations)), key=worth, reverse=True):
        place = (citations[at].document.path, citations[at].passage.section)
        text = citations[at].passage.statement[:_PASSAGE]
        if (cost := size_of(text) + 8 + (0 if place in headed else size_of(_under(*place)) + 4)) <= room:
            room -= cost
            kept.add(at)
            headed.add(place)
    return [citations[at] for at in sorted(kept)]


def _under(path: str, section: str) -> str:
    """A file is named without its folders, which are no business of the model's."""
    folder, name = os.path.split(path)
    return f"{os.path.basename(folder) + ' skill' if name == 'SKILL.md' else name} # {section[:80]}"


def _listing(citations: Sequence[Citation]) -> dict[str, list[list[object]]]:
    listing: dict[str, list[list[object]]] = {}
    for number, each in enumerate(citations, 1):
        listing.setdefault(_under(each.document.path, each.passage.section), []).append(
            [number, each.passage.statement[:_PASSAGE]]
        )
    return listing
