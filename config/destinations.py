"""Refuses an output path that would destroy something. Every path that a user can name is checked here."""

import errno
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.sources.base import SourceError
from debriefd.sources.registry import AGENTS, recognise, source_for

if TYPE_CHECKING:
    from debriefd.config import Config

_DATA_FILES = {
    "the store": ("store.db", "store.db-wal", "store.db-shm", "store.db-journal"),
    "the ledger": ("ledger.db", "ledger.db-journal", "ledger.lock"),
    "a file of debriefd's own": (
        *("daemon.lock", "status.json", "mute", "report-folders", "verdicts.db"),
        *("reflection.json", "reflection-log.redo"),
    ),
}
_HISTORY = re.compile(r"(?i).*\.(?:jsonl|zst|(?:db|sqlite)(?:-\w+)?)")
_REFLECTION_REPORT = re.compile(r"\d{4}(?:-\d\d){2}T\d\d(?:-\d\d){2}\.html")


def check_destination(config: "Config", path: Path, option: str) -> None:
    """Raise `Problem` if writing to `path` would harm a file, by whichever link it is reached.

    `option` is the flag or key that named it. `--index` and the two shared files' keys may name their own.
    """
    try:
        os.stat(path)
    except OSError as error:
        # A setting's loop harms nothing, and is reported when it is written to, so that other outputs go on.
        if error.errno == errno.ELOOP and option.startswith("-"):
            raise Problem(f"{path} is a loop of links: give {option} another path") from None
    if held := _what_is_at(config, path, option):
        raise Problem(f"{path} is {held}: give {option} another path")


def output_paths(config: "Config") -> dict[str, Path]:
    """Where the daemon writes, by key in `[paths]`."""
    return {
        "data": config.data_dir,
        "reports": config.reports_dir,
        "reflection_log": config.reflection_log,
        "reflection_reports": config.reflection_reports,
        "index": config.index_file,
    }


def check_paths(config: "Config") -> None:
    """Check every `[paths]` setting, the defaults too, since one of them may be a link."""
    for key, path in output_paths(config).items():
        check_destination(config, path, f"paths.{key}")


def _what_is_at(config: "Config", path: Path, option: str) -> str:
    real = Path(os.path.realpath(path))
    # By name first: closing a database that this process has open would drop its locks.
    for what, own in _own_files(config, option):
        if _same(path, own):
            return what
    folders = [above / agent for above in (config.reports_dir, config.data_dir / "notes") for agent in AGENTS]
    if real.suffix in (".md", ".json", ".html") and any(_same(real.parent, folder) for folder in folders):
        return "among the sessions' write-ups"
    if _REFLECTION_REPORT.fullmatch(real.name) and _same(real.parent, config.reflection_reports):
        return "a reflection report"
    if _HISTORY.fullmatch(real.name) or (real.suffix == ".json" and os.path.isfile(real)):
        for agent in AGENTS:
            if any(_same(above, root) for root in config.roots_of(agent) for above in (real, *real.parents)):
                return f"a transcript, or part of {source_for(agent).title}'s history"
    with suppress(OSError, SourceError):
        if real.is_file():
            with real.open("rb") as file:
                head = file.read(16)
            if head == b"SQLite format 3\0":
                return "a database"
            # Every command checks the log and the index, and must not load every agent's parser for that.
            if option.startswith("paths.") and head.startswith((b"- ", b"# ", b"title: ")):
                return ""
            if source := recognise(str(real)):
                return f"a transcript of {source.title}"
    return ""


def _own_files(config: "Config", option: str) -> Iterator[tuple[str, Path]]:
    yield "the config file", locations.config_file()
    if option != "paths.reflection_log":
        yield "the reflection log", config.reflection_log
    if option not in ("paths.index", "--index"):
        yield "the error index", config.index_file
    for what, names in _DATA_FILES.items():
        yield from ((what, config.data_dir / name) for name in names)


def _same(path: Path, other: Path) -> bool:
    """Whether two names are one file, or will be once it is made. Outputs can share /dev/null."""
    try:
        return os.path.samefile(path, other) and not os.path.samefile(path, os.devnull)
    except OSError:
        return os.path.realpath(path) == os.path.realpath(other)
