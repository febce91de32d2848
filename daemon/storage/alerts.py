"""A live session's alerts, for the hook. The agent waits for it, so this imports little."""

import json
from contextlib import closing
from pathlib import Path
from typing import Any

from debriefd.daemon.storage.schema import store_path

_ALERTS = """
    SELECT key, (julianday(time) - 2440587.5) * 86400, data FROM alerts JOIN streams ON streams.id = stream
    WHERE agent = ? AND parent = '' AND name = ? ORDER BY time
"""


def session_alerts(data_dir: Path, agent: str, session: str) -> list[tuple[str, float, dict[str, Any]]]:
    """Each alert's key, time and fields, oldest first. It does not wait for a lock."""
    import sqlite3

    with closing(sqlite3.connect(f"{store_path(data_dir).as_uri()}?mode=ro", uri=True, timeout=0.02)) as db:
        rows = db.execute(_ALERTS, (agent, session))
        return [(key, when or 0, json.loads(alert)) for key, when, alert in rows]
