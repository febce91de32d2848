"""Learns without hooks that a session has been closed, from what its client keeps while it runs.

Only a session that was seen open on this machine, and then no longer, counts as closed. So one of a client
that keeps no such sign, or one that is synced from elsewhere, is never silenced.
"""

from contextlib import suppress
from pathlib import Path

from debriefd.daemon.storage import signals
from debriefd.sources.registry import AGENTS, client_for

_SHOWN = 1.5
"""Seconds within which a client shows the request that its hook has reported."""


class Presence:
    def __init__(self, data: Path) -> None:
        self._data = data
        self._open: dict[str, dict[str, bool]] = {agent: {} for agent in AGENTS}

    def look(self, now: float) -> None:
        """Leave the signals that a hook would."""
        for agent, before in self._open.items():
            with suppress(OSError, ValueError):  # Caught while it was being written: look again later.
                present = client_for(agent).open_sessions()
                for session in before.keys() - present.keys():
                    signals.leave(self._data, agent, session, "closed")
                    signals.clear(self._data, agent, session, "asked")
                for session in present.keys() - before.keys():
                    signals.clear(self._data, agent, session, "closed")
                for session, is_free in present.items():
                    # No hook tells of a refusal, nor of an approval until the call has ended.
                    if is_free and 0 < signals.read(self._data, agent, session, "asked").time < now - _SHOWN:
                        signals.clear(self._data, agent, session, "asked")
                self._open[agent] = present
