"""The stored sessions that may be searched or exported: none that is forgotten or excluded."""

from typing import NamedTuple

from debriefd.ingest.sessions import Sessions
from debriefd.store.tables import StoredSession
from debriefd.summary.projects import project_names


class Kept(NamedTuple):
    stored: StoredSession
    project: str
    """As it is shown."""
    version: str
    """Changes when the session or one of its sub-agents does."""

    @property
    def name(self) -> str:
        return f"{self.stored.agent}:{self.stored.id}"


def kept_sessions(sessions: Sessions) -> list[Kept]:
    """Newest first."""
    rows = [row for row in sessions.store.extracts.sessions() if row[0].stream not in sessions.hidden]
    names = project_names(sessions.config, ((each.project, each.root) for each, _ in rows))
    kept = [Kept(each, names[each.project, each.root], version) for each, version in rows]
    return sorted(kept, key=lambda each: -(each.stored.ended or 0))
