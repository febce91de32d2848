"""The one question that the model is asked about a project, and the form of its answer."""

import json
import os
import re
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
from debriefd.reflect.clusters import LONGEST_LINE, ErrorCluster, alike, sessions_in
from debriefd.reflect.digest import Message, shortened
from debriefd.reflect.errors import ErrorOccurrence
from debriefd.reflect.history import Evidence
from debriefd.reflect.instructions import Citation, InstructionSet
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.records import Kind
from debriefd.reflect.words import terms

T = TypeVar("T")

QUESTION = f"""\
You read what happened in a project's sessions with a coding agent. What should the next session know? Each \
answer is a lesson: one line for the project's instruction file.

`instructions` has numbered passages of today's files and skills, and `lessons` those found so far. The \
evidence is numbered too. `sessions` has the new sessions, oldest first: each typed message, at times with \
what the agent did before it (agent) and answered (reply); what the agent found out; what a review or a \
hook told it; and errors with the calls that came next. `errors` and `requests` recur across the project's \
sessions. A command that fails in several ways is followed by each form of its failure.

First give `corrections`: every user message which shows that the agent had got something wrong, or had \
done or proposed something that the person did not want. About one message in five does, and never one that \
opens a session. `label` is the first that fits:
- frustration: annoyance aimed at the agent.
- repeat: asks again for something that the agent skipped or failed at.
- prohibition: refuses, stops or undoes what the agent did or was about to do.
- correction: says that a claim or a result of the agent's is untrue, as "it still fails" does after a fix.
- pushback: objects to its approach, design or scope, even politely, by a pointed question, or by an order \
to do in another way what it has just done, or to see to something that it should have done.
These are none: new work, the next step, a further wish, a change of mind, an answer or a choice, a \
question asked to learn, a new bug report, a pasted log that contradicts nothing. `error` is the type that \
plainly describes the agent's mistake, or none; with a type, `mistake` says it in a few words.

Then give `lessons`. Search all the evidence for these kinds:
- correction: the user objected, and would again in other tasks.
- preference: the user said, with no complaint, how work is to be done here.
- gotcha: a fact about this project, its tools or its services that cost a detour or that a review caught. \
Of a bug that was fixed, give the trap behind it, if new work can fall into it too.
- error: a call that fails, its cause, and what works instead or avoids it. Give one for each cause that a \
habit would prevent, be it in the shell, a linter, a hook or the agent's own tools. Cite the forms that \
have that cause, or the command's own number for a habit that prevents them all. If no remedy follows, say \
what not to do, where that is plain.
- routine: a chore around the work that the user asks for, in whatever words, first messages too: keeping \
documents current, releasing, cleaning up, checking, reviewing. Give it even from one session, as it is \
offered only once another asks too. Say what it consists of and when it is due, never "when asked to X, do \
X". Chores that differ only in a name are one. A go-ahead to commit, push or carry on is none, nor is a \
prompt that a script sends from a template.
- ignored: the agent broke a passage that orders this very thing, or the user keeps having to ask for it. \
Give its number as `stated`, and as the line that rule alone, firmly. Cite only what plainly shows it \
broken: a question or a design remark on its topic does not.
One sighting is enough if it plainly holds beyond its task. Leave out decisions about one feature, what the \
code shows, what a passage says and the agent followed, platitudes, ordinary slips and harmless warnings. \
No two lessons may say the same, or pull against each other.

A `line` is an order to the agent that a maintainer could commit unchanged: one point (a second is a second \
lesson), with what to do instead of anything that it forbids, in at most {LONGEST_LINE} characters, in the \
language of the instructions (else the user's). Its `evidence` lists every number that makes this very \
point, and none that is only on its topic. Keep the user's own terms and conditions, and add no example, \
reason, ban or step of yours. Put each command, file or tool in backticks. A command that you recommend \
must have worked there. Give no figure that can change. Do not describe the user, the sessions or the \
product, or argue with another line: if a passage says otherwise, give its number as `replaces`. No \
address, host, home folder or person's name. Never teach a way round a hook, a review or another safeguard: \
say what it demands, or that it is broken.
`title` names it in two to six words. `section` is the heading in `instructions` that suits it, if any. \
`personal` is true if it concerns only this person's taste or machine. `basis` is `ordered` if the user \
laid it down for good, as "always" or "from now on" does; `inferred` if they only asked case by case; and \
`shown` if an objection or a failure makes it a rule. `worth` is high for the quarter that a maintainer \
would write down first: common work here goes wrong, or against the user's wish, without it. It is low for \
the third that are general advice, or will seldom apply again.

Go through `lessons` too. Where new evidence makes the point of one, in any words, give that one's number \
as `known` and add no second lesson. Leave its line and title empty, unless the evidence overturns or \
limits it: the user's last word counts. Judge its `worth` and `basis` anew: `reversed` if they now want the \
opposite. `withdrawn` lists those that a later session shows to be wrong, or that repeat another. A number \
that does not apply is 0."""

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
    basis: Literal["ordered", "shown", "inferred", "reversed"]
    worth: Literal["high", "medium", "low"]


class Reply(Struct):
    corrections: list[Marked]
    lessons: list[Worded]
    withdrawn: list[int]


_REPLY, _REMARK, _PASSAGE = 64, 180, 300
_PLAIN = 80
"""A message of this length that finds no fault is understood by itself."""
_MESSAGE, _SAID = (260, 360), 120
"""The characters of any message and of a likely correction, and of the agent's words before the latter."""
_INSTRUCTIONS = (1200, 3000)
"""The characters of instructions that go with a little evidence, and with much."""
_LESSONS, _FORMS, WORDINGS, _ONE_WORDING = 8000, 30, 4, 0.6
_TRIMMING = re.compile(r""" 2>&1(?: \| (?:head|tail) (?:-n )?-?\d+)?| "\$\(cat <<.*""")
_FAILURE = re.compile(r"(?i)\b(?:fail|but\b|hmm)")
"""In a message, it may contradict what the agent had just claimed."""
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
        yield [number, "error", story_of(evidence)]
    elif isinstance(item, Message):
        # What stands around a message serves to tell a correction, and seldom holds a lesson.
        concedes = not CONCEDING.isdisjoint(lexicons().reply.find(tokens_of(tone_of(item.reply))))
        hints = complaints(wording_of(item.text).cues) or _FAILURE.search(item.text, 0, 100)
        may_object = bool(evidence.entry or concedes or item.interrupted or hints)
        said = shortened(item.said, _SAID) if may_object else ""
        # With no hint of one, only a git command is worth its room: people object to those in few words.
        before = (
            item.did if not item.said or (item.did.startswith("ran `git") and len(item.said) < 150) else ""
        )
        context = ", then: ".join(filter(None, (call_text(evidence, before, 90), said)))
        if context and (may_object or (item.via != "answer" and len(item.text) < _PLAIN)):
            yield ["agent", context]
        who = _HOW.get(item.via, "user, stopping the agent" if item.interrupted else "user")
        who += f" (in /{item.skill})" if item.skill and not item.turn else ""
        yield [number, who, shortened(item.text, min(_MESSAGE[may_object], room // 10))]
        if item.reply and item.turn and concedes:
            yield ["reply", one_line(item.reply, _REPLY)]
    else:
        yield [number, "found" if item.source == "agent" else "review", one_line(item.text, _REMARK)]


def call_text(evidence: Evidence, text: str, width: int) -> str:
    """Without the session's folder, what only trims the output, and the text of a commit message."""
    cwd = evidence.session.cwd
    return one_line(_TRIMMING.sub("", text.replace(cwd, "/…") if len(cwd) > 1 else text), width)


def story_of(evidence: Evidence, width: int = 160) -> str:
    """Of an error: the call, what it said, and what came next. `width` is that of each line that it said."""
    error = evidence.error
    assert error
    then = [f"{call_text(evidence, call, 90)} ({'ok' if ok else 'failed'})" for call, ok in error.then]
    then = [f"{call_text(evidence, error.worked, 140)} (ok)"] if error.worked else [*dict.fromkeys(then)]
    failed = call_text(evidence, error.failed, 120) or "pasted"
    # In a long command, the step that failed may be far from the start.
    if len(error.failed) > 120 and not all(word in failed for word in error.step[:3]):
        failed = call_text(evidence, f"… {' '.join(error.step)}", 120)
    said = " / ".join(call_text(evidence, line, width) for line in error.lines[:2])
    return f"{failed} => {said}" + (f" THEN {' | '.join(then)}" if then else "")


def stories_of(errors: Iterable[Evidence]) -> Iterator[str]:
    """An error's words are given in full only the first time."""
    told = set()
    for each in errors:
        assert each.error
        yield story_of(each, 70 if each.error.keys[0] in told else 160)
        told.add(each.error.keys[0])


def cluster_rows(cluster: ErrorCluster, number: Callable[[ErrorCluster], int]) -> list[list[object]]:
    """The few occurrences that best show what helps, and then each of its forms."""
    helps = {
        e: (bool(e.error.worked), any(ok for _, ok in e.error.then)) for e in cluster.evidence if e.error
    }
    ranked = sorted(helps, key=helps.__getitem__)[::-1]
    rows = [[number(cluster), f"{len(cluster.evidence)} sessions", *stories_of(ranked[:3])]]
    for form in cluster.forms[:_FORMS]:
        rows.append([number(form), f"a form, in {len(form.evidence)}", one_line(form.latest_line, 140)])
    return rows


def numbered(items: Sequence[T], number: int) -> T | None:
    return items[number - 1] if 1 <= number <= len(items) else None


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

    @property
    def language(self) -> str:
        """A sample of the first instruction file."""
        first = (each for each in self.passages if each.document is self.passages[0].document)
        return " ".join(each.passage.text for each in first)

    def number(self, *evidence: Evidence) -> int:
        self.evidence.append(list(evidence))
        return len(self.evidence)

    def number_error(self, cluster: ErrorCluster) -> int:
        self.errors[number := self.number(*cluster.evidence)] = cluster
        return number

    def error_keys(self, numbers: Iterable[int], line: str) -> list[str]:
        """The errors on which it is safe to remind of a line that has this evidence."""
        cited = (self.errors[number] for number in numbers if number in self.errors)
        return [each.key for each in cited if not each.varied or each.job in line]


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
            alone = each.error and ErrorCluster(each.error.keys[0], [each])
            rows += rows_of(each, request.number_error(alone) if alone else request.number(each), room)
        sessions.append(rows)
    recurring, repeated = [row for each in errors for row in cluster_rows(each, request.number_error)], []
    for alike_in_words in requests:
        # Each wording has its own number, so that a line counts only the sessions that ask for its chore.
        for same in sorted(alike(alike_in_words, _ONE_WORDING), key=sessions_in)[::-1][:WORDINGS]:
            wording = shortened(same[-1].item.text, 110)
            repeated.append([request.number(*same), f"in {sessions_in(same)}", wording])
    evidence = {"errors": recurring, "requests": repeated, "sessions": sessions}
    about = [terms(each[-1].item.text) for each in request.evidence]
    left, topics = room - size_of(evidence) - 100, frozenset().union(*about)
    ranked = sorted(known, key=lambda each: len(terms(each.text) & topics) < 2)
    shown = fitting(ranked, min(_LESSONS, left // 3), lambda each: size_of(each.text) + 24)
    request.lessons = sorted(shown, key=lambda each: (each.evidence[0].time, each.id))
    lessons = [[number, each.text] for number, each in enumerate(request.lessons, 1)]
    share = min(max(_INSTRUCTIONS[0], size_of(evidence) // 6), _INSTRUCTIONS[1], left - size_of(lessons))
    request.passages = _chosen(instructions, about, share)
    request.data = {"instructions": _listing(request.passages), "lessons": lessons, **evidence}
    return request


def _chosen(instructions: InstructionSet, about: Sequence[frozenset[str]], room: int) -> list[Citation]:
    """As many as fit, in their order. Orders that share words with one of the texts get in first."""
    citations = [
        places[0]
        for places in instructions.by_name.values()
        if places[0].passage.terms and (places[0].passage.kind != "heading" or places[0].passage.speaks)
    ]
    if size_of(_listing(citations)) <= room:
        return citations

    def worth(at: int) -> float:
        passage = citations[at].passage
        shares = sorted(instructions.weight(both) for each in about if len(both := each & passage.terms) > 1)
        shared = sum(shares[-3:]) / 2 / (instructions.weight(passage.terms) + 2)
        return shared + 0.4 * bool(passage.orders) - 0.4 * passage.code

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
    listed: dict[str, list[list[object]]] = {}
    for number, each in enumerate(citations, 1):
        listed.setdefault(_under(each.document.path, each.passage.section), []).append(
            [number, each.passage.statement[:_PASSAGE]]
        )
    return listed
