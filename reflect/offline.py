"""The lessons that need no model. Their lines have only the user's words, or what was seen to work."""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from debriefd.core.text import digest, one_line
from debriefd.processors.triggers.cues import own_words
from debriefd.reflect.clusters import LONGEST_LINE, alike, error_clusters, routines, sessions_in
from debriefd.reflect.history import Evidence, Project
from debriefd.reflect.instructions import InstructionSet
from debriefd.reflect.orders import FOREVER, Order, bearing, opposes, order_in, repeats
from debriefd.reflect.records import Kind
from debriefd.reflect.words import bypasses, terms

_LASTING = re.compile(rf"(?i)\b(?:{FOREVER})\b")
_TAKES_BACK = re.compile(r"(?i)\b((forget|scratch|ignore|disregard) (that|what i)|my mind|take that back)\b")
_RELENTS = re.compile(r"(?i)\b(actually|no longer|after all|feel free|is fine|are fine|switched|moved to)\b")
_CHOICE = re.compile("Use |Always use ")
_SAME_SUBJECT = 0.45
_TRIED = 10
"""Of the orders on one subject, those that are tried as its wording."""


class Found(NamedTuple):
    kind: Kind
    evidence: list[Evidence]
    """The first is the one whose words `text` has."""
    title: str = ""
    text: str = ""
    stated: str = ""
    replaces: str = ""
    error: str = ""
    """The key of its cluster. `id` is the cluster's too."""
    id: str = ""


def recurring(evidence: Sequence[Evidence], unjudged: Sequence[Evidence]) -> Iterator[Found]:
    """The errors in one project's `evidence`, and the requests in what no model has read of it."""
    for cluster in error_clusters(evidence):
        key = digest(cluster.key)
        yield Found("error", cluster.evidence, cluster.title, cluster.rule, error=key, id=cluster.id)
    for same in routines(unjudged):
        yield Found("routine", same)


def said_by_user(
    unjudged: Mapping[Project, list[Evidence]], instructions: Mapping[Project, InstructionSet]
) -> Iterator[Found]:
    """The corrections that repeat a line of the instructions, and the orders that are meant to last."""
    ignored: dict[object, Found] = {}
    lasting: list[tuple[Order, list[Evidence]]] = []
    for project, given in instructions.items():
        said, rest = _Said(unjudged[project]), []
        for each, order in said.orders.items():
            lines = given.citations if each.entry else ()
            cited = [one for one in lines if bearing(order, one.passage) == "repeats"]
            seen = [one for one in cited if given.saw(each, one)]
            # One session may have ignored a rule that another never saw, or that was gone by then.
            if not (first := next(iter(seen or [one for one in cited if not one.document.former]), None)):
                rest.append(each)
            elif said.stands(each):
                passage, home = first.passage, None if seen else given.audiences[each].home.path
                title = one_line(passage.statement.replace("**", "").rstrip("."), 80)
                found = Found("ignored", [], title, stated=passage.name)
                ignored.setdefault((passage.name, first.document.path, home), found).evidence.append(each)
        lasting += _lasting(rest, said)
    yield from ignored.values()
    yield from _across_projects(lasting, instructions)


def order_of(evidence: Evidence) -> Order | None:
    """Outside a correction, "always" and "never" are mostly about the software that is being written."""
    if not (evidence.entry or (evidence.message and _LASTING.search(evidence.item.text))):
        return None
    text, typed = evidence.text, own_words(evidence.item.text)
    # The log has a message on one line, which runs its sentences together.
    order = order_in(typed if typed.split() == text.split() else own_words(text))
    return order if evidence.entry or (order and order.standing) else None


class _Said:
    """One project's messages, in order of time."""

    def __init__(self, evidence: list[Evidence]) -> None:
        self._terms = {each: terms(each.item.text) for each in evidence if each.message}
        self.orders = {each: order for each in self._terms if (order := order_of(each))}

    def bears_out(self, message: Evidence, order: Order) -> bool:
        own = self.orders.get(message)
        return own is not None and repeats(own.clauses, order.clauses)

    def stands(self, source: Evidence) -> bool:
        """Whether the last word on the subject of its order bears that out. Any other may have ended it."""
        order = self.orders[source]
        for each in takewhile(lambda one: one is not source, reversed(self._terms)):
            if self.bears_out(each, order):
                break
            own, text = self.orders.get(each), each.item.text
            share = len(order.terms & self._terms[each]) / len(order.terms)
            is_against = own.forbids != order.forbids if own else each.entry
            if share > 0.6 or (share >= 0.5 and is_against) or (share and _RELENTS.search(text)):
                return False
            # "Use pnpm" takes the place of "use npm", though they share no word.
            if own and all(map(_CHOICE.match, (own.rule, order.rule))) and (share or len(own.terms) == 1):
                return False
            if each.occasion == source.occasion and _TAKES_BACK.search(text):
                return False
        return True


def _lasting(evidence: list[Evidence], said: _Said) -> Iterator[tuple[Order, list[Evidence]]]:
    """Each order that is said to last, or that was a correction in two sessions, and still stands."""
    for similar in alike(evidence, _SAME_SUBJECT):
        fit = [each for each in similar if 0 < len(said.orders[each].rule) <= LONGEST_LINE]
        for source in sorted(fit, key=lambda each: said.orders[each].standing)[::-1][:_TRIED]:
            order = said.orders[source]
            same = [source, *(each for each in similar if each is not source and said.bears_out(each, order))]
            if (order.standing or sessions_in(same) > 1) and not bypasses(order.rule) and said.stands(source):
                yield order, same
                break


def _across_projects(
    orders: list[tuple[Order, list[Evidence]]], instructions: Mapping[Project, InstructionSet]
) -> Iterator[Found]:
    """An order is for all projects only if several show it, and none goes against it."""
    alike_orders: dict[object, list[tuple[Order, list[Evidence]]]] = {}
    for order, evidence in orders:
        alike_orders.setdefault(order.clauses, []).append((order, evidence))
    for same in alike_orders.values():
        first = same[0][0]
        is_shared = len({evidence[0].project.name for _, evidence in same}) > 1
        is_shared = is_shared and not any(opposes(first.clauses, order.clauses) for order, _ in orders)
        if is_shared and not any("overturns" in _lines_on(first, each) for each in instructions.values()):
            same = [(first, [each for _, evidence in same for each in evidence])]
        for order, evidence in same:
            lines = _lines_on(order, instructions[evidence[0].project])
            kind: Kind = "correction" if any(each.entry for each in evidence) else "preference"
            # Beside a line that may say the same or the opposite, it is not plain what to do with it.
            if lines.keys() - {""} != {"unclear"}:
                title = one_line(order.rule.rstrip("."), 80)
                yield Found(kind, evidence, title, order.rule, replaces=lines.get("overturns", ""))


def _lines_on(order: Order, instructions: InstructionSet) -> dict[str, str]:
    """For each bearing that `order` has on today's lines, the name of the first such line."""
    passages = (each.passage for each in reversed(instructions.citations) if not each.document.former)
    return {bearing(order, each): each.name for each in passages}


def without_cause(evidence: Sequence[Evidence]) -> Iterator[Found]:
    """One project's other corrections, by subject."""
    return (Found("correction", same) for same in alike(evidence, _SAME_SUBJECT))
