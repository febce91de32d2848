"""The lessons that need no model. Their lines have only the user's words, or what was seen to work."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from debriefd.core.text import digest, one_line
from debriefd.processors.triggers.cues import own_words
from debriefd.reflect.clusters import LONGEST_LINE, alike, error_clusters, routines, sessions_in
from debriefd.reflect.history import Evidence, Project
from debriefd.reflect.instructions import InstructionSet
from debriefd.reflect.orders import (
    FOREVER,
    Order,
    bears_out,
    contradicts,
    objects,
    opposed_by,
    order_in,
    repeated_by,
)
from debriefd.reflect.records import Kind
from debriefd.reflect.words import bypasses, sentences

_LASTING = re.compile(rf"(?i)\b(?:{FOREVER})\b")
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
        yield Found(
            "error", cluster.evidence, cluster.title, cluster.rule, error=digest(cluster.key), id=cluster.id
        )
    for same in routines(unjudged):
        yield Found("routine", same)


def said_by_user(
    unjudged: Mapping[Project, list[Evidence]], instructions: Mapping[Project, InstructionSet]
) -> Iterator[Found]:
    """The corrections that repeat a line of the instructions, and the orders that are meant to last."""
    repeats: dict[object, Found] = {}
    orders: list[tuple[Order, list[Evidence]]] = []
    for project, evidence in unjudged.items():
        given, rest = instructions[project], []
        for each in evidence:
            cited = repeated_by(each.text, given) if each.entry else []
            seen = [one for one in cited if given.saw(each, one)]
            # One session may have ignored a rule that another never saw, or that was gone by then.
            if first := next(iter(seen or [one for one in cited if not one.document.former]), None):
                key = (
                    first.passage.name,
                    first.document.path,
                    None if seen else given.audiences[each].home.path,
                )
                title = one_line(re.sub(r"\*\*", "", first.passage.statement).rstrip("."), 80)
                repeats.setdefault(
                    key, Found("ignored", [], title, stated=first.passage.name)
                ).evidence.append(each)
            else:
                rest.append(each)
        orders += _standing(rest)
    yield from repeats.values()
    yield from _across_projects(orders, instructions)


def order_of(evidence: Evidence) -> Order | None:
    """Outside a correction, "always" and "never" are mostly about the software that is being written."""
    if evidence.entry:
        return order_in(evidence.text)
    if not evidence.message or not _LASTING.search(evidence.item.text):
        return None
    lasting = filter(_LASTING.search, sentences(own_words(evidence.text)))
    return next(filter(None, map(order_in, lasting)), None)


def _standing(evidence: list[Evidence]) -> Iterator[tuple[Order, list[Evidence]]]:
    """Each order that is said to last, or that found fault in two sessions, and was not reversed later."""
    orders = {each: order for each in evidence if (order := order_of(each))}
    latest = {order.terms: order for order in orders.values()}
    reversed_later = {each for each, order in orders.items() if contradicts(order, latest[order.terms])}
    for similar in alike([each for each in evidence if each not in reversed_later], _SAME_SUBJECT):
        fit = [each for each in similar if each in orders and 0 < len(orders[each].rule) <= LONGEST_LINE]
        for source in sorted(fit, key=lambda each: orders[each].standing)[::-1][:_TRIED]:
            order = orders[source]
            same = [each for each in similar if each is not source and bears_out(each.text, order)]
            is_repeated = sessions_in([source, *same]) > 1 and objects(source.text)
            if (order.standing or is_repeated) and not bypasses(order.rule):
                yield order, [source, *same]
                break


def _across_projects(
    orders: list[tuple[Order, list[Evidence]]], instructions: Mapping[Project, InstructionSet]
) -> Iterator[Found]:
    """An order is for all projects only if several show it, and none goes against it."""
    by_terms: dict[frozenset[str], list[tuple[Order, list[Evidence]]]] = {}
    for order, evidence in orders:
        by_terms.setdefault(order.terms, []).append((order, evidence))
    for same in by_terms.values():
        first = same[0][0]
        is_shared = len({evidence[0].project.name for _, evidence in same}) > 1
        is_shared = is_shared and not any(contradicts(first, order) for order, _ in same)
        if is_shared and not any(opposed_by(first, each) for each in instructions.values()):
            same = [(first, [each for _, evidence in same for each in evidence])]
        for order, evidence in same:
            against = opposed_by(order, instructions[evidence[0].project])
            kind: Kind = "correction" if any(each.entry for each in evidence) else "preference"
            title = one_line(order.rule.rstrip("."), 80)
            yield Found(
                kind, evidence, title, order.rule, replaces=against[0].passage.name if against else ""
            )


def without_cause(evidence: Sequence[Evidence]) -> Iterator[Found]:
    """One project's other corrections, by subject."""
    return (Found("correction", same) for same in alike(evidence, _SAME_SUBJECT))
