"""The reflection report: one HTML file that leads with the fixes that matter most."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Protocol

from debriefd.core.text import epoch
from debriefd.outputs.charts import by_name, over_time
from debriefd.outputs.pages import render_page
from debriefd.outputs.phrasing import day, local, plural
from debriefd.reflect.errors.notes import SessionNotes
from debriefd.reflect.report import text as reflection_text
from debriefd.reflect.report.excerpts import fence
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.highlights import answered, is_followed, to_fix
from debriefd.reflect.report.topics import Topic

_LEADING = 3
"""Causes that are shown in full. The others open on a click."""


class ErrorPattern(Protocol):
    """What the error index shows in several sessions."""

    @property
    def pattern(self) -> str: ...

    @property
    def sessions(self) -> Sequence[str]: ...

    @property
    def last(self) -> str: ...


def render_reflection(
    topics: Sequence[Topic],
    now: datetime,
    *,
    log: Path,
    method: str,
    faults: Sequence[Fault] = (),
    links: Mapping[str, str] | None = None,
    patterns: Sequence[ErrorPattern] = (),
    warnings: Sequence[str] = (),
) -> str:
    """`topics` come in order of importance. `links` has the address of each session's page, by its mark."""
    real = [topic for topic in topics if not topic.wrong]
    entries = [(entry, topic.cause.verdict != "none") for topic in real for entry in topic.entries]
    causes = to_fix(topics, faults)
    causeless = [topic for topic in topics if topic.verdict == "none"]
    reported = [topic for topic in topics if topic.verdict == "tracked"]
    done = answered(topics, faults)
    singles: dict[str, list[Topic]] = {}
    for topic in causeless:
        if len(topic.entries) == 1:
            singles.setdefault(topic.context, []).append(topic)
    dated = [(when.date(), caused) for entry, caused in entries if (when := local(entry.timestamp))]
    return render_page(
        "reflection.html",
        text=reflection_text,
        now=now.isoformat(),
        headline=reflection_text.headline(topics, faults),
        fence=fence,
        turn_address=partial(_turn_address, links or {}),
        extent=_extent(real),
        leading=causes[:_LEADING],
        further=causes[_LEADING:],
        mended=[topic for topic in topics if topic.awaits_answer and topic.mended],
        over_time=over_time(dated),
        by_context=by_name((entry.context, caused) for entry, caused in entries),
        by_trigger=by_name((entry.trigger, caused) for entry, caused in entries),
        patterns=patterns,
        watched=[topic for topic in done if is_followed(topic)],
        filed=[topic for topic in done if not is_followed(topic)],
        earlier=[topic for topic in reported if not topic.answered],
        repeated=[topic for topic in causeless if len(topic.entries) > 1],
        singles=sorted(singles.items(), key=lambda item: -len(item[1])),
        log=reflection_text.from_home(str(log)),
        method=method,
        warnings=warnings,
    )


def _turn_address(links: Mapping[str, str], session: SessionNotes, turn: int) -> str:
    page = links.get(session.mark, "")
    return f"{page}#turn-{turn}" if page and turn else page


def _extent(topics: Sequence[Topic]) -> str:
    """What the log holds, in a sentence."""
    entries = [entry for topic in topics for entry in topic.entries]
    if not entries:
        return ""
    sessions = {session for topic in topics for session in topic.sessions}
    text = f"The log holds {plural(len(entries), 'correction')}"
    text += f" from {plural(len(sessions), 'session')}" if sessions else ""
    if dated := [entry.timestamp for entry in entries if local(entry.timestamp)]:
        first, last = day(min(dated, key=epoch)), day(max(dated, key=epoch))
        text += f", on {last}" if first == last else f", between {first} and {last}"
    return f"{text}."
