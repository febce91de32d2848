"""The last two questions: which missing rules are one rule, and does one hold in every project?

A correction is put in a group once, and stays there. A group keeps its first wording.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from debriefd.core.secrets import mask
from debriefd.core.text import digest, one_line
from debriefd.llm.schema import NUMBER, TEXT, array_of, object_of
from debriefd.reflect.causes.plain_text import terms
from debriefd.reflect.judge.asking import Asker, Batch, Question, Reader, by_id, size_of, split
from debriefd.reflect.judge.cases import Case
from debriefd.reflect.judge.passages import Passages
from debriefd.reflect.judge.tracing import TRACING, Shelved, sound_rule
from debriefd.store.verdicts import Answer

_FRAME = 40
_RIVALS = 12
"""Lines that a rule is compared with before it is called global."""

GROUPING = Question(
    "grouping",
    "Grouping rules",
    """\
Each of `new` is a rule for a coding agent, drawn from one correction by its user. `known` are rules drawn \
from earlier ones. Put every id of `new` in exactly one group, with the others that express the same \
expectation, so that one line of instructions would do for them all. Sharing a topic is not enough, and \
rules that disagree never share a group. Many groups have one member.

If a known rule already expresses a group's expectation, give its id as `known`; otherwise 0. `subject` \
names the expectation in two to six words. `rule` is the one line for the group, in its members' language: \
one or two imperative sentences that say when they apply, are clear by themselves, and ask for no more than \
the members do.""",
    object_of(groups=array_of(object_of(new=array_of(NUMBER), known=NUMBER, subject=TEXT, rule=TEXT))),
    most=100,
)
SCOPE = Question(
    "scope",
    "Checking rules across projects",
    """\
Each `rule` is what a person asked of a coding agent in several of their projects. It may be put in their \
global instructions, which apply to all of their projects. `elsewhere` holds lines from their instructions \
and their other corrections. For every id, say whether the rule is `contradicted`: whether any of those \
lines asks for something that an agent following the rule could not do.""",
    object_of(rules=array_of(object_of(id=NUMBER, contradicted={"type": "boolean"}))),
    most=30,
)


@dataclass
class Expectation:
    """The corrections that one missing rule would have prevented."""

    id: str
    subject: str
    rule: str
    cases: list[Case] = field(default_factory=list)


def expectations(asker: Asker, shelved: Shelved) -> tuple[list[Expectation], list[Case]]:
    """The groups, and the corrections that want a rule and are in none yet."""
    verdicts, placed = asker.answers(TRACING), asker.kept.answers(GROUPING.name)
    groups: dict[str, Expectation] = {}
    loose = []
    for case in shelved:
        if verdicts.get(case.moment, {}).get("verdict") != "missing":
            continue
        if place := placed.get(case.moment):
            new = Expectation(place["group"], place["subject"], place["rule"])
            groups.setdefault(new.id, new).cases.append(case)
        else:
            loose.append(case)
    return list(groups.values()), loose


def group_rules(asker: Asker, shelved: Shelved) -> None:
    room, verdicts = asker.model.context_chars, asker.answers(TRACING)
    groups, loose = expectations(asker, shelved)
    if len(loose) == 1 and not groups:
        own = verdicts[loose[0].moment]
        place = {"group": digest(loose[0].moment), "subject": own["subject"], "rule": own["rule"]}
        asker.kept.put(GROUPING.name, "", {loose[0].moment: place})
        return

    def request(batch: Batch) -> tuple[object, Reader]:
        rules = [verdicts[case.moment]["rule"] for case in batch]
        new = [{"id": id, "rule": rule} for id, rule in enumerate(rules, 1)]
        known = _likeliest(expectations(asker, shelved)[0], rules, room - size_of(new) - _FRAME)
        data = {"known": [{"id": id, "rule": one.rule} for id, one in enumerate(known, 1)], "new": new}
        return data, lambda answer: _places(answer, batch, known, verdicts)

    def cost(case: Case) -> int:
        return size_of(verdicts[case.moment]["rule"]) + _FRAME

    asker.ask(GROUPING, loose, lambda due: split(due, GROUPING.most, room // 2, cost), request)


def _likeliest(groups: list[Expectation], rules: list[str], room: int) -> list[Expectation]:
    about = [terms(rule) for rule in rules]
    chosen = []
    for group in sorted(groups, key=lambda one: -max(len(terms(one.rule) & each) for each in about)):
        room -= size_of(group.rule) + _FRAME
        if room < 0:
            break
        chosen.append(group)
    return chosen


def _places(
    answer: Answer, batch: Batch, known: list[Expectation], verdicts: Mapping[str, Answer]
) -> dict[str, Answer]:
    places: dict[str, Answer] = {}
    for row in answer["groups"]:
        ids = sorted(set(row["new"]))
        if not ids or ids[0] < 1 or ids[-1] > len(batch) or not 0 <= row["known"] <= len(known):
            continue
        members = [batch[id - 1].moment for id in ids if batch[id - 1].moment not in places]
        if not members:
            continue
        if row["known"]:
            group = known[row["known"] - 1]
        else:
            own = [verdicts[moment] for moment in members]
            rule = sound_rule(row["rule"], " ".join(each["rule"] for each in own)) if own[1:] else ""
            subject = one_line(mask(row["subject"]), 80) or own[0]["subject"]
            group = Expectation(digest(members[0]), subject, rule or own[0]["rule"])
        for moment in members:
            places[moment] = {"group": group.id, "subject": group.subject, "rule": group.rule}
    return places


def global_rules(asker: Asker, shelved: Shelved, everywhere: Iterable[Passages]) -> set[str]:
    """The groups that several projects show and none contradicts. One not yet checked is not among them."""
    groups, _ = expectations(asker, shelved)
    shared = {one.cases[0]: one for one in groups if len(_projects(one, shelved)) > 1}
    if not shared:
        return set()
    room = asker.model.context_chars
    cited = [one for each in everywhere for one in each.by_name.values() if not one.document.former]
    lines = [*(one.passage.statement for one in cited), *(one.rule for one in groups)]
    about = {text: terms(text) for text in lines}
    rows = {
        case: {"rule": one.rule, "elsewhere": _rivals(one.rule, about, room // 2)}
        for case, one in shared.items()
    }
    asked = {case: digest(repr(row)) for case, row in rows.items()}

    def request(batch: Batch) -> tuple[object, Reader]:
        def read(answer: Answer) -> dict[str, Answer]:
            return {
                case.moment: {"asked": asked[case], "contradicted": row["contradicted"]}
                for case, row in by_id(batch, answer["rules"])
            }

        return {"rules": [{"id": id, **rows[case]} for id, case in enumerate(batch, 1)]}, read

    def checked() -> dict[Case, bool]:
        answers = asker.answers(SCOPE)
        return {
            case: bool(rows[case]["elsewhere"]) and answers[case.moment]["contradicted"]
            for case in shared
            if not rows[case]["elsewhere"] or answers.get(case.moment, {}).get("asked") == asked[case]
        }

    known = checked()
    due = [case for case in shared if case not in known]
    asker.ask(
        SCOPE, due, lambda some: split(some, SCOPE.most, room, lambda c: size_of(rows[c]) + _FRAME), request
    )
    return {shared[case].id for case, contradicted in checked().items() if not contradicted}


def _projects(group: Expectation, shelved: Shelved) -> set[str]:
    """By name, so that two clones of one project are not several."""
    return {shelved[case].shelf.project for case in group.cases} - {""}


def _rivals(rule: str, about: Mapping[str, frozenset[str]], room: int) -> list[str]:
    """The lines most likely to bear on `rule`: those that share its rarer words."""
    own = about[rule]
    counts = {term: sum(term in each for each in about.values()) for term in own}
    scores = {text: sum(1 / counts[term] for term in sorted(own & each)) for text, each in about.items()}
    ranked = sorted((text for text in about if text != rule and scores[text]), key=lambda t: (-scores[t], t))
    return sorted(text[: room // _RIVALS - _FRAME][:400] for text in ranked[:_RIVALS])
