"""The timeline as a JSON document, with a line for each event so that grep and diff work on it too."""

from collections import Counter
from collections.abc import Iterator
from importlib.resources import files
from io import BytesIO
from typing import Any

import orjson

from debriefd.outputs.controls import escape_controls
from debriefd.processors.session import Session
from debriefd.processors.timeline.build import Timeline

VERSION = 1
_GONE = "The transcript has been deleted. This is what debriefd kept of it"
_GONE_FULL = ": --full cannot bring back text that was cut, nor the output of tools"


def schema() -> bytes:
    return files("debriefd.outputs.session").joinpath("timeline.schema.json").read_bytes()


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
