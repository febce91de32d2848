"""Advisory locks, which the kernel releases however their holder dies."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from debriefd.outputs.files import make_folder


class Busy(Exception):
    """Another process holds the lock."""


def lock_path(data_dir: Path) -> Path:
    """The daemon's lock, whose holder alone writes to the store."""
    return data_dir / "daemon.lock"


@contextmanager
def locked(path: Path, *, wait: bool) -> Iterator[int]:
    """Hold the lock on `path`, and give its descriptor."""
    make_folder(path.parent)
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        except BlockingIOError:
            raise Busy from None
        yield descriptor
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    """Whether some process holds the lock. It needs no right to write."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False
