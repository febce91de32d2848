"""What most deserves the user's time, among findings and faults alike."""

from collections.abc import Sequence

from debriefd.core.text import one_line
from debriefd.outputs.phrasing import plural
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.text import advice, place, stories_of
from debriefd.reflect.report.topics import Topic


def to_fix(topics: Sequence[Topic], faults: Sequence[Fault]) -> list[Topic | Fault]:
    """Best first. A correction took the user's attention, so it weighs more than the agent's detour."""

    def weight(each: Topic | Fault) -> tuple[bool, int]:
        sessions = len(set(each.sessions))
        return bool(each.came_back), 2 * sessions + len(each.entries) if isinstance(
            each, Topic
        ) else 2 * sessions

    found: list[Topic | Fault] = [topic for topic in topics if topic.awaits_answer and not topic.mended]
    found += [fault for fault in faults if fault.awaits_answer]
    return sorted(found, key=weight, reverse=True)


def unanswered(topics: Sequence[Topic], faults: Sequence[Fault]) -> list[Topic | Fault]:
    return [*to_fix(topics, faults), *(topic for topic in topics if topic.awaits_answer and topic.mended)]


def answered(topics: Sequence[Topic], faults: Sequence[Fault]) -> list[Topic | Fault]:
    found: list[Topic | Fault] = [topic for topic in topics if topic.verdict == "tracked" and topic.answered]
    return found + [fault for fault in faults if not fault.awaits_answer]


def is_followed(topic: Topic | Fault) -> bool:
    """It was answered as fixed or with a story, and not set aside."""
    return bool(topic.fixed or stories_of(topic))


def highlights(topics: Sequence[Topic], faults: Sequence[Fault], most: int = 3) -> list[str]:
    """The most useful things learned, each in a few sentences that are safe on a terminal."""
    told = (
        _finding(each) if isinstance(each, Topic) else _fault(each) for each in to_fix(topics, faults)[:most]
    )
    return [one_line(text, 1200) for text in told]


def _finding(topic: Topic) -> str:
    cause, count = topic.cause, len(topic.entries)
    others = f", one of {count} such corrections" if count > 1 else ""
    said = f"In {topic.context} you said “{one_line(topic.newest_first[0].quote, 120)}”{others}."
    if cause.verdict == "absent":
        return f"{said} {_to_add(topic)}"
    why = "the agent does not follow it" if cause.verdict == "ignored" else "this agent did not read it"
    return f"{said} {place(topic)} has the rule, but {why}."


def _fault(fault: Fault) -> str:
    error = one_line(fault.recurring.example.stumble.error, 120)
    seen = f"In {fault.context}, {plural(len(fault.sessions), 'session')} ran into “{error}”."
    return f"{seen} {_to_add(fault)}"


def _to_add(found: Topic | Fault) -> str:
    """The fix names each agent's file, and says what could not be checked."""
    rule = one_line(found.cause.rule.removeprefix("- "), 400)
    return f"Suggested rule: “{rule}” {advice(found)}" if rule else advice(found)
