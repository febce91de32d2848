"""What the store alone can tell a new user, before any cause or fault is known."""

import sqlite3
from collections import Counter
from contextlib import suppress

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.text import one_line
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.phrasing import from_home, plural, span, times
from debriefd.processors.attention import AWAY
from debriefd.processors.rules import RULES
from debriefd.store.records import Total

_SHORTEST_PAUSE = 60
_WORTH_TELLING = 300
"""Seconds of pauses, in all."""


def stored_facts(config: Config) -> list[str]:
    """The most useful first, each in a sentence or two. There is none for what did not happen."""
    totals: list[Total] = []
    with suppress(sqlite3.Error, Problem), Sessions(config) as sessions:
        stored = sessions.store.totals(_SHORTEST_PAUSE, AWAY)
        totals = [each for each in stored if each.stream not in sessions.hidden]
    kinds: dict[str, list[Total]] = {"correction": [], "pause": [], "rule": [], "interruption": []}
    for each in totals:
        kinds[each.kind].append(each)
    facts = (
        _corrections(kinds["correction"], from_home(str(config.reflection_log))),
        _pauses(kinds["pause"]),
        *_proven(kinds["rule"]),
        _interruptions(kinds["interruption"]),
    )
    return [one_line(fact, 600) for fact in facts if fact]


def _corrections(totals: list[Total], log: str) -> str:
    count = sum(each.amount for each in totals)
    said = "reads as a correction" if count == 1 else "read as corrections"
    return f"{count:,} of your messages {said}{_where(totals)}. See {log}." if count else ""


def _interruptions(totals: list[Total]) -> str:
    count = sum(each.amount for each in totals)
    return f"You interrupted an agent at work {times(count)}{_where(totals)}." if count else ""


def _where(totals: list[Total]) -> str:
    projects: Counter[str] = Counter()
    for each in totals:
        projects[each.project or ""] += each.amount
    sessions = f", in {plural(len(totals), 'session')}"
    for project, count in projects.most_common(1):
        if project and len(projects) == 1:
            return f"{sessions} of {project}"
        if project and count > 1:
            return f"{sessions}; {project} alone has {count:,}"
    return sessions


def _pauses(totals: list[Total]) -> str:
    seconds = sum(each.seconds for each in totals)
    if seconds < _WORTH_TELLING:
        return ""
    pauses = plural(sum(each.amount for each in totals), "pause")
    return (
        f"Your agents sat idle for {span(seconds)} until you answered, in {pauses} of a"
        " minute to an hour. The daemon tells you when one ends a long run or needs you."
    )


def _proven(totals: list[Total]) -> list[str]:
    """What would have been worth a notification comes first, and then the commonest."""
    sessions: dict[str, list[Total]] = {}
    for each in totals:
        if each.rule in RULES:
            sessions.setdefault(each.rule, []).append(each)
    ranked = sorted(sessions, key=lambda id: (not RULES[id].interrupts, -len(sessions[id]), id))
    return [
        f"“{RULES[id].name.capitalize()}” is proven in {plural(len(sessions[id]), 'session')}."
        f" {RULES[id].why} See `debriefd report --session {sessions[id][0].session}`."
        for id in ranked
    ]
