"""The second question: what caused each correction? Nothing that the model cites is used unchecked."""

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from debriefd.core.secrets import mask
from debriefd.core.text import iso_time, one_line
from debriefd.llm.schema import NUMBER, TEXT, array_of, object_of, one_of
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.reflect.causes.plain_text import terms
from debriefd.reflect.causes.shelf import Citation
from debriefd.reflect.causes.verdicts import SECTIONS
from debriefd.reflect.judge.asking import Asker, Batch, Question, Reader, by_id, size_of, split
from debriefd.reflect.judge.cases import Case, shown_in_order
from debriefd.reflect.judge.passages import Passages, listing, name_of
from debriefd.store.verdicts import Answer

_LONGEST_RULE = 400
_SURE = 50
"""Percent. A cause of which the model is less sure is not named."""
_FRAME = 80
_RECALLED = 1000
"""Of a project's earlier corrections, the most that are searched for ones like a new one."""

_ERRORS = "\n".join(f"  {kind.id}: {kind.why}" for kind in ERROR_TYPES.values())
_INSTRUCTIONS = f"""\
In each episode a person sends a coding agent a `message`, in any language. A quick first reading took it \
for a correction, and is wrong about one time in five. Around it is what the agent had just done and said, \
and the start of its reply. `instructions` holds the numbered passages of the files that tell the agent how \
to work in this project. The person wants to know which corrections a line in those files would spare them \
in future. A wrong cause costs more than a missed one. For every id, give in this order:

`mistake`: what the agent had done, proposed or skipped that the person objects to, in one short sentence. \
Both the act and the objection must show in the episode. Do not work back from a request to a failure to \
foresee it, nor from the reply: agents apologise for nothing. Empty if there is none.

`subject`: the expectation that the agent broke, or else the matter, in two to six words.

`verdict`, the first that fits:
- no-correction: the person finds no fault with what the agent did. They order the next step (test, \
commit, review, update the docs), add a wish, change their mind, set terms for work not yet begun, answer \
the agent's question, ask in order to learn, or pass on a log, a bug or someone's review. That holds even \
if the order is a good habit, or a passage gives it too. But an order is a correction if it stops or \
replaces what the agent was doing, has to be repeated, or disputes the agent's word that the work is done.
- stated: the agent broke a passage that orders the very thing that the person now asks for. Read alone, \
the passage would have told the agent to act otherwise at that moment, and the message would not have been \
needed. Not enough are a passage on the same topic, one that describes the project or lists a command, a \
broad principle that has to be stretched to fit, and a step that was not due yet. Give its number as \
`passage`, and the few words of it that give the order, exactly, as `quote`. Where several would do, take \
the most direct. If the person wants the opposite of a passage, do not cite it: the verdict is missing if \
they mean that to last, and one-off otherwise.
- missing: the agent broke a standing expectation that no passage states. The person held it before this \
task, would hold it in later, unrelated ones, and one specific line would have led the agent to meet it. \
They seldom say "always"; one message can be enough, and the same objection in several sessions settles it. \
Typical are: which tool, command or library to use; what to read or check first; what to run before calling \
work done; what may be committed, and when; when to ask first; where a kind of code belongs; what not to \
add, such as workarounds, duplicates or compatibility layers; conventions of code, tests, comments and \
writing.
- one-off: it is about the task at hand: a decision on this feature's design, a bug, a fact, a \
misunderstanding, a matter of taste in this one place, a step overlooked in a situation that seldom comes \
up. So is talk of how the software being written should behave, a preference that you would have to guess \
at, and anything that only a platitude would cover ("keep it simple", "be careful"). Most corrections are \
one-off.

Where a message makes several points, judge it by the one that objects to a broken standing expectation, if \
any does. A general wish that the agent has not yet gone against does not count.

`sure`: for stated and missing, the chance in percent that a careful second reader would agree both that \
this is a correction and that the expectation is a standing one; for stated, also that this passage orders \
it. Use the whole range.
`rule`: for missing, one or two imperative sentences to paste into the instructions, in their language and \
rightly spelt. Say when it applies ("Before committing, …", "In tests, …"). It must be clear to a reader \
who has never seen this conversation, and ask for no more than the person did. For stated, a firmer wording \
of the passage if it is soft.
`kind`: what the rule is about.
`in_skill`: true only if the episode names a `skill`, and the rule concerns that skill's own procedure.
`error`: the type that plainly describes the agent's mistake, or else none:
{_ERRORS}

Where they do not apply, `passage` and `sure` are 0, `quote` and `rule` are empty, and `kind` is other."""

_VERDICT = object_of(
    id=NUMBER,
    mistake=TEXT,
    subject=TEXT,
    verdict=one_of("no-correction", "stated", "missing", "one-off"),
    passage=NUMBER,
    quote=TEXT,
    sure=NUMBER,
    rule=TEXT,
    kind=one_of(*(kind or "other" for kind in SECTIONS)),
    in_skill={"type": "boolean"},
    error=one_of("none", *ERROR_TYPES),
)
TRACING = Question(
    "tracing", "Tracing causes", _INSTRUCTIONS, object_of(verdicts=array_of(_VERDICT)), most=50
)

Shelved = Mapping[Case, Passages]
"""Each correction, oldest first, with the instructions of its project."""


def untraced(asker: Asker, shelved: Shelved) -> list[Case]:
    answers = asker.answers(TRACING)
    return [
        case
        for case, passages in shelved.items()
        if not asker.is_current(TRACING, answer := answers.get(case.moment))
        or (answer and passages.is_whole and _is_touched(case, answer, passages))
    ]


def _is_touched(case: Case, answer: Answer, passages: Passages) -> bool:
    """Whether the line that it cites has gone, or a line on its subject has come."""
    if answer["verdict"] == "stated":
        return answer["passage"] not in passages.by_name
    return not set(_near(case, answer, passages)) <= set(answer["near"])


def _near(case: Case, answer: Answer, passages: Passages) -> list[str]:
    about = terms(case.episode.text) | terms(f"{answer['subject']} {answer['rule']}")
    return passages.sharing(about, 2 if answer["verdict"] == "missing" else 3)


def tracing_batches(cases: Sequence[Case], room: int) -> Iterator[Batch]:
    """Of one project's cases. Half of the room is for the instructions."""
    return split(cases, TRACING.most, room // 2, lambda case: size_of(case.shown(room)) + _FRAME)


def trace_causes(asker: Asker, shelved: Shelved) -> None:
    room, earlier = asker.model.context_chars, asker.answers(TRACING)

    def batches(due: list[Case]) -> Iterator[Batch]:
        projects: dict[Passages, list[Case]] = {}
        for case in due:
            projects.setdefault(shelved[case], []).append(case)
        for cases in projects.values():
            yield from tracing_batches(cases, room)

    def request(batch: Batch) -> tuple[object, Reader]:
        passages = shelved[batch[0]]
        episodes = shown_in_order(batch, room)
        for row, case in zip(episodes, batch, strict=True):
            row |= {"skill": case.episode.skill} if case.episode.skill else {}
        data: dict[str, Any] = {"episodes": episodes}
        others = [case for case, own in shelved.items() if own is passages and case.moment in earlier]
        if alike := _recalled(batch, others[-_RECALLED:], earlier, room // 20):
            data["mistakes_corrected_in_other_sessions"] = alike
        said = frozenset().union(*(terms(case.episode.text) for case in batch))
        shown = passages.chosen(said, room - size_of(data) - _FRAME)

        def read(answer: Answer) -> dict[str, Answer]:
            return {
                case.moment: verdict
                for case, row in by_id(batch, answer["verdicts"])
                if (verdict := _checked(case, row, shown, passages, earlier.get(case.moment)))
            }

        return {"instructions": listing(shown), **data}, read

    asker.ask(TRACING, untraced(asker, shelved), batches, request)


def _recalled(batch: Batch, others: list[Case], answers: Mapping[str, Answer], room: int) -> list[str]:
    """A night's few corrections do not show what recurs, so the earlier ones most like them are added."""
    sessions = {case.origin.id for case in batch}
    said = [terms(case.episode.text) for case in batch]
    scored = []
    for other in others:
        if other.origin.id not in sessions:
            mistake = answers[other.moment]["mistake"]
            about = terms(mistake) | terms(other.episode.text)
            scored.append((max(len(about & each) for each in said), mistake))
    recalled = []
    for shared, mistake in sorted(scored, reverse=True)[:20]:
        room -= size_of(mistake) + 1
        if shared >= 2 and room >= 0:
            recalled.append(mistake)
    return recalled


def _checked(
    case: Case, row: dict[str, Any], shown: list[Citation], passages: Passages, before: Answer | None
) -> Answer | None:
    has_cause = row["verdict"] in ("stated", "missing") and row["sure"] >= _SURE
    verdict = row["verdict"] if has_cause else "one-off"
    rule = sound_rule(row["rule"], case.episode.text) if has_cause else ""
    answer = {
        "verdict": verdict,
        "mistake": one_line(mask(row["mistake"]), 190),
        "subject": one_line(mask(row["subject"]), 80),
        "rule": rule,
        "kind": row["kind"].replace("other", ""),
        "in_skill": row["in_skill"] and bool(case.episode.skill),
        "error": "none" if row["verdict"] == "no-correction" else row["error"],
    }
    if verdict == "missing" and not rule:
        return None
    if verdict != "stated":
        return answer | {"near": _near(case, answer, passages)}
    cited = shown[row["passage"] - 1] if 1 <= row["passage"] <= len(shown) else None
    if not cited or not _is_quoted(row["quote"], cited):
        return None
    name, added = name_of(cited), (before or {}).get("added", "")
    if (
        before
        and before["verdict"] == "missing"
        and name in {*_near(case, before, passages)} - {*before["near"]}
    ):
        added = last_changed(cited)
    return answer | {"passage": name, "added": added}


def last_changed(cited: Citation) -> str:
    """For a line that was not there when its rule was found missing: the latest that it can be from."""
    try:
        return iso_time(os.path.getmtime(cited.document.path))
    except OSError:
        return ""


def _is_quoted(quote: str, cited: Citation) -> bool:
    """Letters and digits are compared: a model drops Markdown's marks, and changes quotation marks."""
    words, text = ("".join(filter(str.isalnum, each.casefold())) for each in (quote, cited.passage.statement))
    return words in text and (bool(terms(quote)) or words == text)


def sound_rule(rule: str, given: str) -> str:
    """A rule gets pasted into instructions, so it may hold no link or import that is not in `given`.

    Empty if it does.
    """
    rule = one_line(mask(rule), 2 * _LONGEST_RULE).removeprefix("- ")
    links = [word.strip("`.,;()<>") for word in rule.split() if "://" in word or word.startswith("@")]
    return rule if len(rule) <= _LONGEST_RULE and all(link in given for link in links) else ""
