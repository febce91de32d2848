"""Files that only their owner can read, that are never seen half written, and locks on them."""

import fcntl
import os
import re
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from debriefd.core.errors import Problem

_BOM = "\ufeff"


def file_name(text: str) -> str:
    """A transcript's id as a file name that can lead nowhere else."""
    return re.sub(r"[^\w-]", lambda found: f"%{ord(found[0]):02X}", text, flags=re.ASCII)[:200]


def stat_of(path: Path | str) -> os.stat_result | None:
    with suppress(OSError, ValueError):
        return os.stat(path)
    return None


def make_folder(folder: Path) -> None:
    """Like `mkdir -p`, with every folder that it makes private."""
    if not folder.is_dir():
        make_folder(folder.parent)
        folder.mkdir(mode=0o700, exist_ok=True)


def open_descriptor(path: Path) -> int | None:
    """The descriptor that `path` stands for, as `/dev/stdout` does. Its file is the shell's, not ours."""
    if named := re.fullmatch(r"/(?:dev|proc/self)/fd/(\d{1,6})", os.path.abspath(path)):
        return int(named[1])
    for descriptor, name in ((1, "/dev/stdout"), (2, "/dev/stderr")):
        with suppress(OSError):
            if str(path) == name or os.path.samestat(os.stat(path), os.fstat(descriptor)):
                return descriptor
    return None


def write_whole(path: Path, data: bytes | Iterator[bytes], *, sync: bool = True) -> None:
    """Replace the file in one step, through any link. One that already holds `data` is left alone."""
    path = Path(os.path.realpath(path))
    try:
        size = path.stat().st_size
        if isinstance(data, bytes) and size == len(data) and path.read_bytes() == data:
            return
    except FileNotFoundError:
        make_folder(path.parent)
    # A fixed name, so that the next write clears up after a crash.
    draft = path.with_name(f".{path.name}.tmp")
    try:
        draft.unlink(missing_ok=True)  # It could be a link to something else.
        with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            file.writelines([data] if isinstance(data, bytes) else data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        os.replace(draft, path)
    except OSError as error:
        draft.unlink(missing_ok=True)
        raise OSError(error.errno, error.strerror, str(path)) from None


def rewrite(path: Path, change: Callable[[str], str], new_mode: int = 0o600) -> None:
    """Through any link. `change` is given the text with LF and no BOM; the file keeps what it had."""
    before = path.read_bytes().decode() if path.exists() else ""
    if path.exists() and not os.access(path, os.W_OK):
        raise Problem(f"{path} is read-only")
    line_end = "\r\n" if 0 < before.count("\n") == before.count("\r\n") else "\n"
    changed = change(before.removeprefix(_BOM).replace(line_end, "\n"))
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else new_mode
    write_whole(path, (_BOM * before.startswith(_BOM) + changed.replace("\n", line_end)).encode())
    path.chmod(mode)


class Busy(Exception):
    """Another process holds the lock. The kernel releases one however its holder dies."""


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
