"""The timeline as a JSON document, with a line for each event so that grep and diff work on it too."""

from collections import Counter
from dataclasses import dataclass
from importlib.resources import files
from typing import Any

import orjson

from debriefd.config.sections import TimelineSettings
from debriefd.core.errors import escape_controls
from debriefd.outputs.timeline.entries import Approvals, Entries
from debriefd.outputs.timeline.places import PlacePatterns, Places, Tree
from debriefd.outputs.timeline.states import Claims, States
from debriefd.outputs.timeline.survey import Survey, Thread, survey, threads_of
from debriefd.processors.session import Session


@dataclass(slots=True)
class Timeline:
    """All of it that the transcript alone decides."""

    threads: list[Thread]
    survey: Survey
    entries: Entries
    states: States

    @property
    def state(self) -> str | None:
        """Where the session left its own task."""
        return next(iter(self.states.tasks.values())).state

    def module(self) -> str | None:
        """The top folder with most edits: in task and agent worktrees, or failing those in the main one."""
        for kinds in (("task_worktree", "agent_worktree"), ("main_worktree",)):
            tops: Counter[str] = Counter()
            for place, edits in self.entries.edited.items():
                if place.tree.type in kinds and "/" in place.inside:
                    tops[place.inside.partition("/")[0]] += edits
            if tops:
                return tops.most_common(1)[0][0]
        return None


class Builder:
    """Holds the compiled settings. The survey comes first: it says which repository to ask about."""

    def __init__(self, settings: TimelineSettings) -> None:
        self._settings = settings
        self.layout = PlacePatterns(settings)
        self._claims, self._approvals = Claims(settings), Approvals(settings.approvals)

    def survey(self, session: Session) -> tuple[list[Thread], Survey]:
        threads = threads_of(session)
        return threads, survey(threads, self.layout, self._claims)

    def build(self, threads: list[Thread], found: Survey, trees: list[Tree], *, full: bool) -> Timeline:
        start = found.contexts[0].cwd if found.contexts else threads[0].stream.identity.cwd
        states = States(self._settings, found.task.name if found.task else "", found.delegations)
        entries = Entries(found, Places(self.layout, trees, start), states, self._approvals, full)
        entries.walk(threads)
        return Timeline(threads, found, entries, states)


VERSION = 1
_GONE = "The transcript has been deleted. This is what debriefd kept of it"
_GONE_FULL = ": --full cannot bring back text that was cut, nor the output of tools"


def schema() -> bytes:
    return files("debriefd.outputs.timeline").joinpath("timeline.schema.json").read_bytes()


def deletion_note(session: Session, full: bool) -> str | None:
    return f"{_GONE}{_GONE_FULL if full else ''}." if session.gone else None


def render(
    session: Session,
    timeline: Timeline,
    git_status: dict[str, Any],
    task_state: dict[str, Any],
    *,
    full: bool,
) -> bytes:
    sections = {
        "schema_version": VERSION,
        "session_metadata": _metadata(session, timeline, full),
        "timeline": timeline.entries.timeline,
        "notices": timeline.entries.notices,
        "git_status": git_status,
        "task_state": task_state,
        "statistics": _statistics(timeline),
    }
    parts: list[bytes | bytearray] = []
    for key, value in sections.items():
        parts.append(b'%b\n"%b":' % (b"," if parts else b"{", key.encode()))
        parts += (b"[", value, b"]") if isinstance(value, bytearray) else [orjson.dumps(value)]
    return escape_controls(b"".join([*parts, b"\n}\n"]))


def _file(path: str) -> str:
    """A file's name need not be UTF-8, but JSON must."""
    return path.encode(errors="replace").decode()


def _metadata(session: Session, timeline: Timeline, full: bool) -> dict[str, Any]:
    main, task = session.main, timeline.survey.task
    tallies = [thread.stream.tally for thread in timeline.threads]
    return {
        "session_id": _file(main.identity.id),
        "agent": main.identity.agent,
        "task_name": task.name if task else main.facts.title or None,
        "start_timestamp": min((tally.first for tally in tallies if tally.first), default=None),
        "end_timestamp": max(tally.last for tally in tallies) or None,
        "conversation_file": _file(main.path),
        "conversation_size_bytes": main.size,
        "sub_agents": [
            {
                "agent_id": thread.id,
                "actor": thread.actor,
                "call_seq": timeline.entries.seq_of(thread.parent, thread.stream.identity.call),
                "file": _file(thread.stream.path),
            }
            for thread in timeline.threads[1:]
        ],
        "skipped_records": sum(sum(tally.skipped.values()) for tally in tallies),
        "full": full and not session.gone,
        "transcript_deleted": session.gone,
        "note": deletion_note(session, full),
    }


def _statistics(timeline: Timeline) -> dict[str, Any]:
    entries = timeline.entries
    return {
        "total_events": entries.count,
        "user_messages": entries.kinds["user_message"],
        "tool_uses": dict(entries.tools.most_common()),
        "main_tool_uses": dict(entries.main_tools.most_common()),
        "state_transitions": entries.kinds["state_transition"],
        "agents_invoked": sorted(entries.agents),
        "approval_checkpoints": timeline.states.checkpoints,
    }
