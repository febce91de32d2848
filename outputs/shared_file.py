"""Appends to and edits a text file that other programs append to as well, without their taking a lock.

The file is edited in place. Replacing it would lose whatever another program writes through a
descriptor that it opened a moment before, or holds for good. An edit first appends as many
newlines as it adds bytes: later appends land beyond them, so all before them is ours to rewrite.

Each write is noted in a redo file first. After a crash in the middle of one, the next use
finishes it. Callers of ours must hold one lock from opening to closing.
"""

import errno
import os
import stat
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from debriefd.core.files import make_folder, write_whole

_ATTEMPTS = 5


class SharedFile:
    def __init__(self, path: Path, redo: Path) -> None:
        self.path = path
        self._redo = redo

    def read(self) -> bytes:
        self.recover()
        return read_shared(self.path)

    def append(self, lines: list[str]) -> int:
        """Add whole lines, ended as the file's are, and give their bytes. A failure leaves it as it was."""
        self.recover()
        make_folder(Path(os.path.realpath(self.path)).parent)
        with _open(self.path, os.O_RDWR | os.O_APPEND | os.O_CREAT) as file:
            tail = os.pread(file, 4096, max(0, os.fstat(file).st_size - 4096))
            ending = b"\r\n" if tail[: tail.rfind(b"\n") + 1].endswith(b"\r\n") else b"\n"
            unended = tail not in (b"", b"\xef\xbb\xbf") and not tail.endswith((b"\n", b"\r"))
            data = (ending if unended else b"") + b"".join(line.encode() + ending for line in lines)
            self.note(os.fstat(file).st_size, b"", data)
            _append(file, data)
            os.fsync(file)
        self._redo.unlink()
        return len(data)

    def edit(self, change: Callable[[bytes], bytes]) -> bool:
        """Apply a change that only lengthens the file, and say whether it changed anything."""
        for _ in range(_ATTEMPTS):
            old = self.read()
            new = change(old)
            if new == old:
                return False
            if self._swap(old, new):
                return True
        raise OSError(errno.EBUSY, "another program keeps rewriting it; try again", str(self.path))

    def _swap(self, old: bytes, new: bytes) -> bool:
        """False if another program rewrote or replaced the file meanwhile."""
        room = b"\n" * (len(new) - len(old))
        with _open(self.path, os.O_RDWR) as file, _open(self.path, os.O_WRONLY | os.O_APPEND) as end:
            self.note(0, old, new)
            swapped = os.path.sameopenfile(file, end) and _read(file).startswith(old)
            if swapped:
                held = _append(end, room)
                if held > len(new):
                    appended = _read(file)[len(old) : held - len(room)]
                    old, new = old + appended, new + appended
                    try:
                        self.note(0, old, new)
                    except OSError:
                        _take_back(end, held, len(room))
                        raise
                _overwrite(file, new, 0)
                swapped = os.path.samestat(os.fstat(file), os.stat(self.path))
        self._redo.unlink()
        return swapped

    def note(self, start: int, old: bytes, new: bytes) -> None:
        write_whole(self._redo, b"%d %d\n" % (start, len(old)) + old + new)

    def recover(self) -> None:
        """Finish a write that a crash cut short, if the file is still as that write left it."""
        try:
            header, _, body = self._redo.read_bytes().partition(b"\n")
        except FileNotFoundError:
            return
        with suppress(FileNotFoundError, ValueError):
            start, length = map(int, header.split())
            old, new = body[:length], body[length:]
            with _open(self.path, os.O_RDONLY) as file:
                found = _read(file)[start:]
            if old and not found.startswith(new):
                self._finish_edit(found[: len(new)], old, new)
            elif found and not found.startswith(new):
                self._finish_append(start, found, new)
        self._redo.unlink()

    def _finish_edit(self, found: bytes, old: bytes, new: bytes) -> None:
        padded = old.ljust(len(new), b"\n")
        if len(old) < len(found) < len(new) and padded.startswith(found):
            with _open(self.path, os.O_WRONLY) as file:
                _take_back(file, len(found), len(found) - len(old))
        elif _is_blend(found, padded, new):
            with _open(self.path, os.O_WRONLY) as file:
                _overwrite(file, new, 0)

    def _finish_append(self, start: int, found: bytes, new: bytes) -> None:
        ours = next((at for at, (a, b) in enumerate(zip(found, new, strict=False)) if a != b), len(found))
        if ours == len(found):
            with _open(self.path, os.O_WRONLY | os.O_APPEND) as file:
                _append(file, new[ours:])
                os.fsync(file)
        elif found.startswith((b"\n", b"\r", b"- "), ours):
            # Another's line follows our unfinished one, which can then only be blanked.
            whole = found.rfind(b"\n", 0, ours) + 1
            with _open(self.path, os.O_WRONLY) as file:
                _overwrite(file, b" " * (ours - whole), start + whole)


def read_shared(path: Path) -> bytes:
    """The file's bytes as they are now, which takes no lock; none if it is missing."""
    with suppress(FileNotFoundError), _open(path, os.O_RDONLY) as file:
        if (data := _read(file)).startswith((b"\xff\xfe", b"\xfe\xff")):
            raise OSError(errno.EILSEQ, "saved as UTF-16; save it as UTF-8")
        return data
    return b""


@contextmanager
def _open(path: Path, flags: int) -> Iterator[int]:
    file = os.open(path, flags | os.O_NONBLOCK, 0o600)
    try:
        if not stat.S_ISREG(os.fstat(file).st_mode):
            raise OSError(errno.EINVAL, "not a regular file")
        yield file
    except OSError as error:
        raise OSError(error.errno, error.strerror, error.filename or str(path)) from None
    finally:
        os.close(file)


def _read(file: int) -> bytes:
    with open(file, "rb", buffering=0, closefd=False) as stream:
        stream.seek(0)
        return stream.readall()


def _append(file: int, data: bytes) -> int:
    """Append in one call, so that no other line lands inside ours, and give the offset after it."""
    written = os.write(file, data)
    end = os.lseek(file, 0, os.SEEK_CUR)
    if written < len(data):
        more = 0
        try:
            more = os.write(file, data[written:])  # A short write gives no cause. The next one does.
        finally:
            _take_back(file, end + more, written + more)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    return end


def _take_back(file: int, end: int, length: int) -> None:
    if os.fstat(file).st_size == end:
        os.ftruncate(file, end - length)


def _overwrite(file: int, data: bytes, start: int) -> None:
    done = 0
    while done < len(data):
        done += os.pwrite(file, memoryview(data)[done:], start + done)
    os.fsync(file)


def _is_blend(found: bytes, before: bytes, after: bytes) -> bool:
    """Whether overwriting `before` with `after`, in part and in any order, can have left `found`."""
    return len(found) == len(before) == len(after) and all(
        byte in pair for byte, pair in zip(found, zip(before, after, strict=True), strict=True)
    )
