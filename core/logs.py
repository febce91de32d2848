"""The daemon's own log, on stderr. It never holds a transcript's text or a local variable."""

import os
import sys
from collections.abc import MutableMapping
from datetime import datetime
from functools import cache
from pathlib import Path
from typing import Any

from debriefd.core.files import make_folder, open_descriptor
from debriefd.core.text import label, one_line

_PRIORITIES = {"error": 3, "warning": 4, "info": 6}
_LARGEST_FILE = 1 << 20
_LOGGED = 50


def _render(_: object, level: str, event: MutableMapping[str, Any]) -> str:
    parts = [event.pop("event"), *(f"{name}={value}" for name, value in event.items())]
    line = " ".join(one_line(label(str(part)), 600) for part in parts)
    if "JOURNAL_STREAM" in os.environ and not sys.stderr.isatty():
        return f"<{_PRIORITIES[level]}>{line}"
    return f"{datetime.now().astimezone():%Y-%m-%d %H:%M:%S} {level:7} {line}"


class _Stderr:
    def info(self, line: str) -> None:
        try:
            print(line, file=sys.stderr, flush=True)
        except OSError:  # A full disk or a closed pipe is no reason to stop.
            return

    warning = error = info


@cache
def logger() -> Any:
    """Imported on first use: structlog takes longer to load than a quiet `run --once` takes to run."""
    import structlog

    return structlog.wrap_logger(_Stderr(), processors=[_render], wrapper_class=structlog.BoundLogger)


def older_copy(log: Path) -> Path:
    """What rotation renames a log to. A link stays, and its target is renamed."""
    return Path(f"{os.path.realpath(log)}.1")


class LogFile:
    """Sends stderr to a file of bounded size, for a service manager that keeps no log of its own."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._is_stream = path.parts[1:2] in (("dev",), ("proc",)) and open_descriptor(path) is not None
        self._open()

    def _open(self) -> None:
        make_folder(self._path.parent)
        descriptor = os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        os.dup2(descriptor, 2)
        os.close(descriptor)
        self.rotate()

    def rotate(self) -> None:
        if not self._path.exists():
            self._open()
        elif self._path.stat().st_size > _LARGEST_FILE and not self._is_stream:
            os.replace(os.path.realpath(self._path), older_copy(self._path))
            self._open()


class Health:
    """What is wrong now. Each fault is logged when it begins and when it clears, not in between."""

    def __init__(self) -> None:
        self.problems: dict[str, str] = {}
        """By subject: a path, or the name of an output."""

    def warn(self, subject: str, problem: str) -> None:
        subject, problem = label(subject), label(problem.removeprefix(f"{subject}: "))
        if self.problems.get(subject) != problem:
            self.problems[subject] = problem
            if len(self.problems) <= _LOGGED:
                logger().warning(f"{subject}: {problem}")

    def clear(self, subject: str) -> None:
        if self.problems and self.problems.pop(label(subject), ""):
            logger().info(f"{subject}: no longer a problem")
