"""The timeline as a JSON document, with a line for each event so that grep and diff work on it too."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.resources import files
from io import BytesIO
from typing import Any

import orjson

from debriefd.config.sections import TimelineSettings
from debriefd.core.errors import escape_controls
from debriefd.outputs.timeline.entries import Approvals, Entries
from debriefd.outputs.timeline.places import PlacePatterns, Places, Tree
from debriefd.outputs.timeline.states import Claims, States
from debriefd.outputs.timeline.survey import Survey, Thread, survey, threads_of
from debriefd.processors.session import Session

# All of a timeline that the transcript alone decides.


@dataclass(slots=True)
class Timeline:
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
    # Each of orjson's results holds a page of memory, so they are not kept until the end.
    data = BytesIO()
    for number, (key, value) in enumerate(sections.items()):
        data.write(b'%b\n"%b":' % (b"," if number else b"{", key.encode()))
        data.writelines(_lines(value) if isinstance(value, list) and value else [orjson.dumps(value)])
    data.write(b"\n}\n")
    return escape_controls(data.getvalue())


def _lines(entries: list[dict[str, Any]]) -> Iterator[bytes]:
    for number, entry in enumerate(entries):
        yield b",\n" if number else b"[\n"
        yield orjson.dumps(entry)
    yield b"\n]"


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
    entries = timeline.entries.timeline
    kinds = Counter([entry["type"] for entry in entries])
    calls = [entry for entry in entries if "tool" in entry]
    return {
        "total_events": len(entries),
        "user_messages": kinds["user_message"],
        "tool_uses": _by_tool(calls),
        "main_tool_uses": _by_tool([call for call in calls if "agent_id" not in call]),
        "state_transitions": kinds["state_transition"],
        "agents_invoked": sorted(timeline.entries.agents),
        "approval_checkpoints": timeline.states.checkpoints,
    }


def _by_tool(calls: list[dict[str, Any]]) -> dict[str, int]:
    return dict(Counter([call["tool"]["name"] for call in calls]).most_common())
