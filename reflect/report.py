"""The reflection report: one HTML file that leads with the best few lessons of each project.

What it takes from a session, beyond the log's words, is fenced so that it can be taken out again.
"""

import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from markupsafe import Markup
from msgspec.structs import replace

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.core.files import file_name, write_whole
from debriefd.core.text import digest, epoch
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.index.writer import RecurringPattern
from debriefd.outputs.log.entries import UNKNOWN, LogEntry
from debriefd.outputs.pages import by_name, over_time, render_page
from debriefd.outputs.phrasing import day, local, plural
from debriefd.outputs.report.page import render_excerpt, render_session_page
from debriefd.reflect import text
from debriefd.reflect.digest import Digest
from debriefd.reflect.history import Evidence, History
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.patch import has_patch
from debriefd.reflect.records import ANSWERS, LESSONS, Answer, Cause, Record, load, save
from debriefd.reflect.verdicts import READ, VERDICTS, Verdict
from debriefd.store.journal import Damaged
from debriefd.store.ledger import Ledger
from debriefd.store.write_ups import note_reports_folder
from debriefd.summary.session import Figures

_LEADING = 3
"""Of each project's lessons, those that are shown in full. The others open on a click."""
_BY_MODEL = "A model read the sessions. What it cites was checked against them."
# Values are escaped, so no text can close a fence. A lesson's may hold those of sessions.
_FENCES = [
    re.compile(rb"<!--%s ([0-9a-f]{12})-->.*?<!--/%s-->" % (tag, tag), re.DOTALL)
    for tag in (b"lesson", b"session")
]


def render(
    sessions: Sessions,
    lessons: Sequence[Lesson],
    history: History,
    patterns: Sequence[RecurringPattern],
    now: datetime,
    shortfall: str,
    warnings: list[str],
) -> str:
    """It writes a page for each session that it links to, and adds to `warnings` if it cannot."""
    config, heads = sessions.config, set(history.heads)
    standing = (each for each in lessons if each.said != "wrong")
    entries = [(entry, each.cause.verdict != "none") for each in standing for entry in each.entries]
    waiting: dict[str, list[Lesson]] = {}
    for each in text.to_fix(lessons):
        waiting.setdefault(each.project, []).append(each)
    singles: dict[str, list[Lesson]] = {}
    causeless = [each for each in lessons if each.verdict == "none"]
    for each in (one for one in causeless if len(one.entries) == 1):
        singles.setdefault(each.project, []).append(each)
    tracked = [each for each in lessons if each.verdict == "tracked"]

    cited: dict[Digest, set[int]] = {}
    pageless: set[Digest] = set()

    def address(evidence: Evidence) -> str:
        who, turn = evidence.session, evidence.item.turn
        if who not in heads or who in pageless:
            return ""
        cited.setdefault(who, set()).add(turn or 0)
        return _page_path(config, who).absolute().as_uri() + f"#turn-{turn}" * bool(turn)

    def fence(tag: str, session: Digest | None, html: str) -> str:
        if not session or session not in heads:
            return html
        return Markup("<!--{0} {1}-->{2}<!--/{0}-->").format(tag, session.mark, html)

    page = partial(
        render_page,
        "reflection.html",
        text=text,
        has_patch=has_patch,
        fence=fence,
        now=now.isoformat(),
        headline=text.headline(lessons, shortfall),
        extent=_extent([entry for entry, _ in entries]),
        waiting=waiting,
        leading=_LEADING,
        mended=[each for each in lessons if each.awaits_answer and each.mended],
        over_time=over_time([(when.date(), caused) for e, caused in entries if (when := local(e.timestamp))]),
        by_context=by_name((entry.context, caused) for entry, caused in entries),
        by_trigger=by_name((entry.trigger, caused) for entry, caused in entries),
        patterns=patterns,
        watched=[each for each in tracked if text.is_followed(each)],
        filed=[each for each in tracked if each.answer and not text.is_followed(each)],
        earlier=[each for each in tracked if not each.answer],
        repeated=[each for each in causeless if len(each.entries) > 1],
        singles=sorted(singles.items(), key=lambda item: -len(item[1])),
        log=str(config.reflection_log),
        method=text.WITH_A_MODEL if config.model.backend == "none" else _BY_MODEL,
        address=address,
    )
    whole = page(warnings=[*filter(None, [shortfall]), *dict.fromkeys(warnings)])
    for who, turns in cited.items():
        try:
            if not _write_page(sessions, who, turns):
                pageless.add(who)
        except (OSError, Problem) as error:
            warnings.append(reason(error))
            pageless.add(who)
    return page(warnings=[*filter(None, [shortfall]), *dict.fromkeys(warnings)]) if pageless else whole


def _page_path(config: Config, who: Digest) -> Path:
    return config.reports_dir / who.agent / f"{file_name(who.id)}.html"


def _write_page(sessions: Sessions, who: Digest, turns: set[int]) -> bool:
    """Whether it has one. The first has only these turns, which is quick. Earlier reports link to that, so
    it is never replaced but by the whole session."""
    config, path = sessions.config, _page_path(sessions.config, who)
    old = path.read_bytes() if os.path.exists(path) else b""
    if not old or any(b' id="turn-%d"' % turn not in old for turn in turns - {0}):
        with suppress(Damaged):
            if session := sessions.load(who.agent, who.id):
                note_reports_folder(config)
                figures = old and Figures(config, session)
                page = render_session_page(session, figures) if figures else render_excerpt(session, turns)
                write_whole(path, page.encode(errors="replace"), sync=False)
    return path.exists()


def _extent(entries: Sequence[LogEntry]) -> str:
    """What the log holds, in a sentence."""
    if not entries:
        return ""
    sessions = {entry.session for entry in entries} - {UNKNOWN}
    words = f"The log holds {plural(len(entries), 'correction')}"
    words += f" from {plural(len(sessions), 'session')}" if sessions else ""
    if dated := [entry.timestamp for entry in entries if local(entry.timestamp)]:
        first, last = day(min(dated, key=epoch)), day(max(dated, key=epoch))
        words += f", on {last}" if first == last else f", between {first} and {last}"
    return f"{words}."


def write(config: Config, page: str, now: datetime) -> Path:
    """The log points to earlier reports, so none is ever overwritten."""
    while (path := config.reflection_reports / f"{now.astimezone(UTC):%Y-%m-%dT%H-%M-%S}.html").exists():
        now += timedelta(seconds=1)
    write_whole(path, page.encode(errors="replace"))
    return path


def scrub(config: Config, keeps: Callable[[str], bool]) -> None:
    """Take out of earlier reports what they show of each session whose mark it does not keep."""
    for report in config.reflection_reports.glob("*.html"):
        page = scrubbed = report.read_bytes()
        for fence in _FENCES:
            scrubbed = fence.sub(lambda found: found[0] if keeps(found[1].decode()) else b"", scrubbed)
        if scrubbed != page:
            write_whole(report, scrubbed)


def forget_session(config: Config, ledger: Ledger, agent: str, session: str) -> None:
    """Remove its verdicts, its excerpts, and the wording of each lesson that rested on it alone."""
    with ledger.writing():
        changed: dict[str, Record | None] = {}
        answers = load(ledger, ANSWERS, Answer)
        for id, record in load(ledger, LESSONS, Record).items():
            rest = [each for each in record.evidence if each.session != session]
            if len(rest) < len(record.evidence):
                # An error's wording may be from any two of its sessions. The next reflection finds it anew.
                is_derived = record.errors and not record.by_model and id not in answers
                if not rest or is_derived or any(each.session == session for each in record.quotes):
                    record.title = record.text = ""
                    record.cause = Cause()
                    save(ledger, ANSWERS, {id: replace(answers[id], patch="")} if id in answers else {})
                record.evidence = rest
                changed[id] = record if rest else None
        save(ledger, LESSONS, changed)
        verdicts = load(ledger, VERDICTS, Verdict)
        save(ledger, VERDICTS, {moment: None for moment, each in verdicts.items() if each.session == session})
        ledger.put(READ, session, None)
    scrub(config, lambda mark: mark != digest(f"{agent}:{session}"))
