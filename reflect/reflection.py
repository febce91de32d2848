"""One reflection: ask the model, gather the lessons, write the report, and update the log and index."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.core.text import digest, epoch, iso_time
from debriefd.guards.offers import with_guards
from debriefd.ingest.listing import project_sessions
from debriefd.ingest.sessions import Sessions, find_session
from debriefd.ingest.sync import sync
from debriefd.outputs.index.document import IndexEntry
from debriefd.outputs.index.writer import append_sessions, entry_for, recurring_patterns, root_of
from debriefd.outputs.log import writer as log
from debriefd.outputs.log.entries import Cover
from debriefd.outputs.log.writer import LogItem
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Session
from debriefd.reflect import reminders, report
from debriefd.reflect.asking import Steps, consult
from debriefd.reflect.clusters import error_clusters
from debriefd.reflect.gathering import gather
from debriefd.reflect.history import FOLDERS, History
from debriefd.reflect.holding import with_outcomes
from debriefd.reflect.instructions import Library
from debriefd.reflect.lesson import Lesson, lessons_of
from debriefd.reflect.places import plans_in, with_places
from debriefd.reflect.records import ENTRY_ANSWERS, LESSONS, Answer, Record, load, save
from debriefd.reflect.text import to_fix
from debriefd.reflect.triage import LATEST, Latest, latest_in
from debriefd.reflect.verdicts import VERDICTS, Verdict
from debriefd.sources.projects import project_of
from debriefd.sources.registry import AGENTS
from debriefd.store.exclusions import Exclusions
from debriefd.store.journal import Damaged
from debriefd.store.ledger import Ledger
from debriefd.store.records import tally_of

INDEXED = "index.fault"
"""By a recurring error's key, or its lesson's id: the error index has it as a pattern."""
_LISTED = 10
"""Sessions that are listed in the index for one recurring error."""


@dataclass(frozen=True)
class Reflection:
    report: Path | None
    """None if the latest still says it all, and only a change was to be reported."""
    lessons: list[Lesson]
    """As the report shows them: before the entries with no cause became reported."""
    news: list[Lesson]
    """Those that the user has not been shown or answered, or that a fix failed to stop."""
    shortfall: str
    """What has yet to be read, and why."""
    warnings: list[str]


def catch_up(config: Config, folder: str, live: str, steps: Steps) -> str:
    """Read what is new, and also the caller's session and its project's last one. Gives what went wrong."""
    unread = ""
    try:
        sync(config, lambda done, total: steps("Reading sessions", done, total))
    except (Problem, OSError) as error:
        unread = f"New sessions were not read: {reason(error)}."
    here = project_sessions(config, folder) if folder else []
    others = [each for each in here if each.identity.id != live]
    with Ledger(config.data_dir) as ledger, Sessions(config) as sessions:
        # The last message of a session that is not yet idle is still undecided in the store.
        due = [(each, sessions.store.delivered(row.id).get("log", "")) for row, each in sessions.unwritten()]
        for name, id in [(live, live), *((each.entry.path, each.identity.id) for each in others[:1])]:
            if name and not any(sessions.row(agent, id) for agent in AGENTS):
                with suppress(Problem):
                    due.append((find_session(name, config), ""))
        items = [
            item
            for session, until in sorted(due, key=lambda pair: pair[0].main.identity.started)
            if not sessions.exclusions.covers(session)
            for item in _log_items(session)
            if not until or item.correction.time > until
        ]
        log.append_corrections(config, ledger, items)
        if folder:
            note_folder(config, ledger, folder)
    return unread


def _log_items(session: Session) -> list[LogItem]:
    who, root = session.main.identity, session.main.facts.root
    return [LogItem(who.agent, who.id, root, each, who.cwd) for each in session.conclusions.corrections]


def restore_entries(config: Config) -> tuple[int, int]:
    """Log again what last went missing from the log. Gives how many entries are back, and of how many."""
    with Ledger(config.data_dir) as ledger, Sessions(config) as sessions:
        missing, items = log.last_missing(ledger, sessions.exclusions.deleted), list[LogItem]()
        times = [moment.rpartition("@")[2] for moment in missing]
        for row, tally in ((row, tally_of(row)) for row in sessions.rows()):
            with suppress(Damaged):
                is_likely = any(tally.first <= time <= tally.last for time in times)
                if is_likely and (session := sessions.load(row.agent, row.name)):
                    items += (each for each in _log_items(session) if each.correction.moment in missing)
        return log.log_again(config, ledger, items), len(missing)


def note_folder(config: Config, ledger: Ledger, folder: str) -> None:
    """Keep what the working directory tells about entries of unknown sessions: the nightly run has none."""
    here, library = project_of(folder), Library(config)

    def is_here(context: str) -> bool:
        if not context.startswith("skill ") or Path.home().is_relative_to(here.root):
            return context == here.name
        skill = library.skill(AGENTS[0], context.removeprefix("skill ").strip(), here.root)
        return bool(skill and skill.path.is_relative_to(here.root))

    contexts = {entry.context for entry in log.read_entries(config, ledger)}
    ledger.update({(FOLDERS, context): here.root for context in filter(is_here, contexts)})


def reflect(
    config: Config,
    now: datetime | None = None,
    steps: Steps = lambda *_: None,
    wait: float | None = None,
    unread: str = "",
    *,
    only_changes: bool = False,
) -> Reflection:
    """From what the store and the log hold. `unread` says why the store is behind, if it is.

    `steps` is not called while a request to the model is under way, which can take minutes.
    `wait` bounds the seconds of all requests together: with 0, nothing is sent.
    """
    now, library, warnings = now or datetime.now(UTC), Library(config), list[str]()

    @contextmanager
    def warning(prefix: str = "") -> Iterator[None]:
        try:
            yield
        except (Problem, OSError) as error:
            warnings.append(prefix + reason(error))

    with Ledger(config.data_dir) as ledger, Sessions(config) as sessions:
        history, shortfall = History(sessions, ledger), "The model's answers could not be kept."
        with warning():
            answered, shortfall = consult(sessions, ledger, history, now.timestamp(), steps, wait)
            if answered:
                sessions.exclusions = Exclusions(config, ledger)
                history = History(sessions, ledger)
        shortfall = f"{unread} {shortfall}".strip()
        earlier, latest = load(ledger, LESSONS, Record), latest_in(ledger)
        records = gather(earlier, history, ledger, library, latest.at)
        with warning("the log was not updated: "):
            if _carry_answers_over(config, ledger, lessons_of(records, history, ledger)):
                history = History(sessions, ledger)
        lessons = with_guards(lessons_of(records, history, ledger))
        with_outcomes(config, with_places(lessons, plans_in(ledger)))
        if config.index.enabled:
            with warning():
                _index_mistakes(config, ledger, history, now.date())
                _index_recurring(sessions, ledger, history, lessons, now.date())
        patterns = recurring_patterns(config)
        states = {each: _state_of(each) for each in lessons if each.open or each.awaits_answer}
        recurring = {digest(each.pattern) for each in patterns}
        shown = sorted({*states.values(), *recurring, *filter(None, [shortfall[:9]])})
        waiting = {f"{each.id} {each.changed}": each for each in to_fix(lessons)}
        untold = (each for key, each in waiting.items() if key not in latest.told)
        news = [each for each in untold if each.came_back or not each.answer]
        warnings += library.files.warnings
        missing = log.warning_of_missing(ledger, sessions.exclusions.deleted)
        warnings += filter(None, [missing])
        page = None
        if not only_changes or missing or not set(shown) <= set(latest.shown):
            page = report.render(sessions, lessons, history, patterns, now, shortfall, warnings)
        with ledger.writing():
            if ledger.forgotten() - history.forgotten:
                raise Problem("a session was forgotten during the reflection. Run it again")
            path = report.write(config, page, now) if page else None
            _save_changes(ledger, earlier, records)
            if path or latest.report:
                cover = Cover(str(path or latest.report), iso_time(now.timestamp()))
                save(ledger, LATEST, {"": Latest(cover.report, cover.at, shortfall, shown, sorted(waiting))})
                causeless = [entry.key for each in lessons if each.verdict == "none" for entry in each.open]
                with warning("the log was not updated, so its entries stay open: "):
                    log.mark_reported(config, ledger, dict.fromkeys(causeless, cover))
        with warning():
            marks = {each.mark for each in history.heads}
            report.scrub(config, lambda mark: mark in marks)
    with warning():
        reminders.publish(config)
    return Reflection(path, lessons, news, shortfall, list(dict.fromkeys(warnings)))


def _state_of(lesson: Lesson) -> str:
    """What a report says is still to be done, less the line numbers, which any edit shifts."""
    cause, entries = lesson.cause, [entry.key for entry in lesson.open]
    said = (lesson.id, lesson.changed, lesson.text)
    return digest(repr((*said, cause.verdict, cause.file, cause.quoted, entries)))


def _save_changes(ledger: Ledger, earlier: dict[str, Record], records: list[Record]) -> None:
    """One that another process has changed meanwhile is left for the next reflection."""
    new, current = {each.id: each for each in records}, load(ledger, LESSONS, Record)
    ids = (id for id in new.keys() | earlier.keys() if new.get(id) != earlier.get(id) == current.get(id))
    save(ledger, LESSONS, {id: new.get(id) for id in ids})


def _carry_answers_over(config: Config, ledger: Ledger, lessons: list[Lesson]) -> bool:
    """Older corrections that a model finds are no reason to ask again. Nor are any, of a declined lesson."""
    notes, covers, noted = {}, {}, ledger.all(ENTRY_ANSWERS)
    for lesson in lessons:
        if (answer := lesson.answer) and (lesson.record.by_model or lesson.said == "declined"):
            page = max((entry.report for entry in lesson.entries), default="") or latest_in(ledger).report
            for entry in lesson.entries:
                is_covered = lesson.said == "declined" or epoch(entry.timestamp) < epoch(answer.at)
                if entry.open and entry.key not in noted and is_covered:
                    notes[entry.key] = Answer(answer.answer, answer.at, finding=lesson.id)
                    covers[entry.key] = Cover(page, answer.at, lesson.stories, declined=not lesson.stories)
    if covers:
        with ledger.writing():
            log.mark_reported(config, ledger, covers)
            save(ledger, ENTRY_ANSWERS, notes)
    return bool(covers)


def _index_mistakes(config: Config, ledger: Ledger, history: History, today: date) -> None:
    """Add each correction to which the model gave a type of the error index, once, as a hypothesis."""
    due = {moment: each for moment, each in load(ledger, VERDICTS, Verdict).items() if each.error}
    entries: dict[str, IndexEntry] = {}
    for moment, verdict in due.items():
        if (found := history.find(moment)) and (said := found.message) and (who := found.session).path:
            place = (root_of(config, who.agent, who.path), who.path, who.size, who.request)
            entry = entries.setdefault(who.id, IndexEntry(who.agent, who.id, *place, [], who.reach))
            told = (verdict.error, f"model: {verdict.mistake}")
            entry.errors.append(SessionError(moment, *told, "hypothesis", said.line, said.offset))
        verdict.error = verdict.mistake = ""
    if entries:
        with ledger.writing():
            sample = "corrected by the user"
            append_sessions(config.index_file, ledger, [*entries.values()], today=today, sample=sample)
            still_held = {moment: each for moment, each in due.items() if ledger.get(VERDICTS, moment)}
            save(ledger, VERDICTS, still_held)


def _index_recurring(
    sessions: Sessions, ledger: Ledger, history: History, lessons: list[Lesson], today: date
) -> None:
    """Add each recurring error to the index, once, as a pattern of the sessions that had it."""
    config, indexed = sessions.config, {key[:8] for key in ledger.all(INDEXED)}
    done = {
        each
        for lesson in lessons
        if lesson.id in indexed or (lesson.answer and lesson.answer.answer == "wrong")
        for each in lesson.evidence
    }
    for cluster in (each for evidence in history.by_project.values() for each in error_clusters(evidence)):
        if cluster.id[:8] not in indexed and done.isdisjoint(cluster.evidence):
            entries = []
            # A listed session counts as analysed, so it goes in with its errors.
            for each in cluster.evidence[-_LISTED:]:
                with suppress(Damaged):
                    if session := sessions.load(each.session.agent, each.session.id):
                        entry = entry_for(session, root_of(config, each.session.agent, session.main.path))
                        entries.append(replace(entry, faults={cluster.id: cluster.pattern}))
            with ledger.writing():
                append_sessions(config.index_file, ledger, entries, today=today, sample="a fault that recurs")
                ledger.put(INDEXED, cluster.id, True)
