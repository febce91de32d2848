"""The stored sessions that may be searched or exported: none that is forgotten or excluded."""

from typing import NamedTuple

from debriefd.config import Config
from debriefd.sources.base import Identity
from debriefd.store.exclusions import Exclusions
from debriefd.store.ledger import Ledger
from debriefd.store.reader import StoreReader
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


def kept_sessions(config: Config, store: StoreReader) -> list[Kept]:
    """Newest first."""
    with Ledger(config.data_dir) as ledger:
        exclusions = Exclusions(config, ledger)
    keeps_all = not (exclusions.forgotten or config.daemon.exclude)
    rows = store.extracts.sessions()
    names = project_names(config, ((each.project, each.root) for each, _, _ in rows))
    kept = [
        Kept(each, names[each.project, each.root], version)
        for each, cwd, version in rows
        if keeps_all or Identity(each.agent, each.id, cwd=cwd) not in exclusions
    ]
    return sorted(kept, key=lambda each: -(each.stored.ended or 0))
