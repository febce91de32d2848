"""`debriefd forget`: the request goes in the ledger, and whoever may write to the store carries it out."""

import os
import time
from contextlib import suppress
from urllib.parse import unquote

from debriefd.config import Config
from debriefd.core.files import Busy
from debriefd.hooks import signals
from debriefd.ingest import listing, loading, lookup
from debriefd.ingest.sync import sole_writer
from debriefd.outputs.log.writer import ORIGIN
from debriefd.reflect.catchup import CAUGHT_UP
from debriefd.reflect.notes import Notebook
from debriefd.store import retention
from debriefd.store.ledger import Ledger
from debriefd.store.reader import StoreReader
from debriefd.store.records import StreamRow
from debriefd.store.write_ups import SessionFiles
from debriefd.store.writer import Store

_PATIENCE = 10


def resolve(config: Config, reference: str) -> tuple[str, str]:
    """The agent and full id of a session that is stored, written up, or merely there."""
    stored = _stored(config)
    if os.sep in reference or os.path.exists(reference):
        path = os.path.abspath(os.path.expanduser(reference))
        identity = next((row.identity for row in stored if row.path == path), None)
        identity = identity or loading.load_session(path, config).main.identity
        return identity.agent, identity.parent or identity.id
    # Reports outlive a store that was corrupt or deleted.
    agents = {unquote(name): agent for agent, name in SessionFiles(config).rest()}
    agents |= {row.name: row.agent for row in stored}
    if reference not in agents:
        agents |= {each.id: each.agent for each in Notebook(config).everything}
        agents |= {each.identity.id: each.identity.agent for each in listing.list_sessions(config)}
    id = lookup.the_one(reference, agents if reference else ())
    return agents[id], id


def forget(config: Config, agent: str, session: str) -> bool:
    """Whether it is done by the time this returns."""
    with Ledger(config.data_dir) as ledger, ledger.writing():
        name = f"{agent}:{session}"
        request = {(retention.FORGOTTEN, name): int(time.time())}
        ledger.update({**request, (ORIGIN, session): None, (CAUGHT_UP, name): None})
    notebook = Notebook(config)
    notebook.remove(agent, session)
    notebook.scrub_reports()
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(Busy), sole_writer(config.data_dir), Store(config.data_dir) as store:
            retention.purge(config, store, [name])
            return True
        if not any((row.agent, row.name) == (agent, session) for row in _stored(config)):
            files = SessionFiles(config).take(agent, session)
            retention.remove_outside_store(config, session, files)
            return True
        signals.wake(config.data_dir)
        time.sleep(0.05)
    return False


def _stored(config: Config) -> list[StreamRow]:
    store = StoreReader.open(config.data_dir)
    if store is None:
        return []
    with store:
        return store.sessions()
