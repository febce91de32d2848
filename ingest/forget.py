"""`debriefd forget`: the request goes in the ledger, and whoever may write to the store carries it out."""

import os
import time
from contextlib import suppress
from urllib.parse import unquote

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import Event, UserMessage
from debriefd.core.files import Busy
from debriefd.core.text import epoch
from debriefd.hooks import signals
from debriefd.ingest import listing, loading
from debriefd.ingest.sessions import Sessions, the_one
from debriefd.ingest.stored import kept_session
from debriefd.ingest.sync import sole_writer
from debriefd.outputs.log.writer import ORIGIN
from debriefd.reflect import reminders
from debriefd.reflect.report import forget_session
from debriefd.search import index as search_index
from debriefd.store import retention
from debriefd.store.journal import Damaged
from debriefd.store.ledger import Ledger
from debriefd.store.records import StreamRow
from debriefd.store.write_ups import SessionFiles, remove_files
from debriefd.store.writer import Store

_PATIENCE = 10
_SHARING_RESPONSES = "SELECT DISTINCT stream FROM usage WHERE key IN (SELECT key FROM usage WHERE stream = ?)"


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
        with Sessions(config) as sessions:
            agents |= {who.id: who.agent for who, _, _ in sessions.store.digests()}
        agents |= {each.identity.id: each.identity.agent for each in listing.list_sessions(config)}
    id = the_one(reference, agents if reference else ())
    return agents[id], id


def copies_of(config: Config, agent: str, id: str) -> list[str]:
    """The ids of the forks, or the original, that hold some of what the user typed in this session."""
    with Sessions(config) as sessions:
        store = sessions.store
        rows = {row.name: row for row in store.sessions() if row.agent == agent}
        listed = {each.identity.id: each for each in listing.list_sessions(config, [agent])}

        def messages(name: str) -> list[UserMessage]:
            events: list[Event] = []
            with suppress(Problem, Damaged):
                if name in rows and rows[name].revision and not rows[name].expired:
                    events = kept_session(store, rows[name], config.settings).main.events
                elif name in listed:
                    events = loading.load_session(listed[name].entry.path, config).main.events
            return [event for event in events if type(event) is UserMessage]

        if not (own := messages(id)):
            return []
        # A copy keeps the times of what it copied, or else the keys of its responses.
        first, last = epoch(own[0].time), own[-1].time
        sharing = store.column(_SHARING_RESPONSES, rows[id].id) if id in rows else []
        spans = {name: (row.identity, row.active) for name, row in rows.items()}
        spans |= {name: (each.identity, each.entry.mtime) for name, each in listed.items()}
        said = {(each.key, each.text) for each in own}
        return [
            name
            for name, (who, active) in spans.items()
            if name != id and not sessions.exclusions.is_forgotten(who)
            if (who.started <= last and active >= first) or (name in rows and rows[name].id in sharing)
            if any((each.key, each.text) in said for each in messages(name))
        ]


def forget(config: Config, agent: str, session: str) -> bool:
    """Whether it is done by the time this returns."""
    with Ledger(config.data_dir) as ledger, ledger.writing():
        ledger.forget(name := f"{agent}:{session}")
        ledger.put(ORIGIN, session, None)
        forget_session(config, ledger, agent, session)
    reminders.publish(config)
    deadline = time.monotonic() + _PATIENCE
    while time.monotonic() < deadline:
        with suppress(Busy), sole_writer(config.data_dir, is_command=True), Store(config.data_dir) as store:
            retention.purge(config, store, [name])
            return True
        if not any((row.agent, row.name) == (agent, session) for row in _stored(config)):
            remove_files(SessionFiles(config).take(agent, session))
            search_index.remove(config.data_dir, [name])
            return True
        signals.wake(config.data_dir)
        time.sleep(0.05)
    return False


def _stored(config: Config) -> list[StreamRow]:
    with Sessions(config) as sessions:
        return sessions.store.sessions()
