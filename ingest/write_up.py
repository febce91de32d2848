"""Writes an idle session up: its files, and all that later readers need of it. Only workers do."""

from collections.abc import Iterator
from dataclasses import replace

import orjson

from debriefd.config import Config
from debriefd.core.errors import internal_error
from debriefd.core.files import write_whole
from debriefd.ingest.stored import Loaded
from debriefd.outputs.index.writer import entry_for
from debriefd.outputs.outbox import effects_of
from debriefd.outputs.report.text import render_report
from debriefd.outputs.timeline.facts import TimelineFacts
from debriefd.processors.session import Session
from debriefd.processors.tables import concluded_rows, marks_of, tabulate
from debriefd.reflect.digest import digest_of
from debriefd.search import index as search_index
from debriefd.sources.registry import source_for
from debriefd.store.exclusions import ExcludedFolders, folders_in
from debriefd.store.journal import pack_bytes, pack_events
from debriefd.store.records import Effects, OutboxItem, Rebuilt, WrittenUp
from debriefd.store.tables import version_of
from debriefd.store.write_ups import report_paths
from debriefd.summary.session import Figures

_BLOCK = 5000
"""Events in a repacked block of the journal. A session with more has its timeline written in pieces."""


def write_up(
    config: Config, loaded: Loaded, delivered: dict[str, str], timelines: TimelineFacts
) -> WrittenUp:
    row, main = loaded.parts[0].row, loaded.parts[0].current
    done = WrittenUp(effects_of(row, main.facts, loaded.emitted, delivered))
    for own, blocks, current, whole, spare in loaded.parts:
        done.revisions[own.id], done.spare_snapshots[own.id] = own.revision, spare
        # A live session leaves a block for every line or two, and small blocks compress badly.
        if blocks > 4 + len(current.events) // 500:
            starts = range(0, len(current.events), _BLOCK)
            done.repacked[own.id] = [pack_events(current.events[n : n + _BLOCK]) for n in starts]
        if whole is not current or own.stale:
            rows, folders = tabulate(whole), folders_in(whole.events)
            done.rebuilt[own.id] = Rebuilt(whole.facts, whole.tally, rows, folders)
    has_news = any(part.row.written < part.row.revision for part in loaded.parts)
    worked_in = (folder for part in loaded.parts for folder in folders_in(part.whole.events))
    if is_excluded := config.daemon.exclude and any(map(ExcludedFolders(config).excludes, worked_in)):
        has_news, done.effects = False, Effects()  # It was read before its project was excluded.
    if has_news and config.index.enabled and main.size >= config.index.min_bytes:
        entry = entry_for(Session(main, [], loaded.conclusions), row.root)
        if (until := delivered.get("index")) is not None:
            entry = replace(entry, errors=[e for e in entry.errors if e.moment.rpartition("@")[2] > until])
        if until is None or entry.errors:
            done.effects.items.append(OutboxItem("index", main.tally.last, orjson.dumps(entry)))
    session = loaded.whole()
    if not is_excluded:
        search_index.add(config.data_dir, session, version_of([part.row for part in loaded.parts]))
    done.conclusions = orjson.dumps(session.conclusions)
    done.findings = list(concluded_rows(session.main, session.conclusions))
    done.marks = marks_of(session)
    done.digest = pack_bytes(digest_of(session))
    if has_news and any(stream.facts.turn for stream in (session.main, *session.children)):
        session.gone = source_for(row.agent).stat(row.path) is None
        done.has_report, done.problem = True, _write_files(config, loaded, session, timelines)
    return done


def _write_files(config: Config, loaded: Loaded, session: Session, timelines: TimelineFacts) -> str:
    """Gives why one is missing, if it is."""
    who = session.main.identity

    def timeline() -> bytes | Iterator[bytes]:
        is_long = sum(len(stream.events) for stream in (session.main, *session.children)) > _BLOCK
        return timelines.pieces(session) if is_long else timelines.timeline(session)

    def report() -> bytes:
        figures = Figures(config, session, None if session.children else loaded.tables)
        return render_report(session, figures, raw_counts=True).encode()

    problem, (report_file, timeline_file) = "", report_paths(config, who.agent, who.id)
    # The timeline comes first, so that its peak does not come on top of the prices.
    for render, path in [(timeline, timeline_file)] * config.timeline.enabled + [(report, report_file)]:
        try:
            write_whole(path, render())
        except OSError as error:
            problem = problem or f"cannot write to {path.parent}: {error.strerror}"
        except Exception as error:  # One bad output must not stop the others.
            problem = problem or f"the {render.__name__} of {who.id}: {internal_error(error)}"
    return problem
