"""The names of threads, which Codex keeps apart from the rollouts, a line for each naming."""

import os
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import decode, open_regular
from debriefd.sources.text import label, string


def thread_name(home: Path, thread: str) -> str:
    """The latest, masked. Empty if there is none, or the index cannot be read."""
    path = f"{home}/session_index.jsonl"
    with suppress(OSError, SourceError):
        status = os.stat(path)
        return label(_names(path, status.st_size, status.st_mtime_ns).get(thread, "").strip())
    return ""


@lru_cache(maxsize=2)
def _names(path: str, size: int, modified: int) -> dict[str, str]:
    with open_regular(path) as file:
        records = (record for line in file for record in decode(line) or ())
        return {string(record.get("id")): string(record.get("thread_name")) for record in records}
