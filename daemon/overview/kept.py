"""The stored sessions that may be searched or exported: none that is forgotten or excluded."""

from typing import NamedTuple

from debriefd.daemon.config import Config
from debriefd.daemon.overview.projects import project_names
from debriefd.daemon.sessions.exclusion import Unwanted
from debriefd.daemon.storage.ledger import Ledger
from debriefd.daemon.storage.store import StoreReader
from debriefd.daemon.storage.tables import StoredSession
from debriefd.sources.base import Identity


class Kept(NamedTuple):
    stored: StoredSession
    project: str
    """As it is shown."""
    version: str
    """Changes when the session or one of its sub-agents does."""

    @property
    def name(self) -> str:
        return f"{self.stored.agent}:{self.stored.id}"


def kept_sessions(config: Config, store: StoreReader) -> list[Kept]:
    """Newest first."""
    with Ledger(config.data_dir) as ledger:
        unwanted = Unwanted(config, ledger)
    keeps_all = not (unwanted.forgotten or config.daemon.exclude)
    rows = store.extracts.sessions()
    names = project_names(config, ((each.project, each.root) for each, _, _ in rows))
    kept = [
        Kept(each, names[each.project, each.root], version)
        for each, cwd, version in rows
        if keeps_all or Identity(each.agent, each.id, cwd=cwd) not in unwanted
    ]
    return sorted(kept, key=lambda each: -(each.stored.ended or 0))
