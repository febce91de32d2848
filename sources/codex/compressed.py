"""Reads a Zstandard file as if it were the plain one, holding only a few megabytes of it."""

import io
import os
from typing import Any, BinaryIO

import zstandard

from debriefd.sources.base import SourceError

_HEAD = 1024
_BEHIND = 2 << 20
_PIECE = 512
"""Compressed bytes a step. Nothing bounds a step's output but this: at the very worst, 16 MiB."""


class _Progress:
    """How far one file has been decompressed, with its first bytes and its latest."""

    def __init__(self) -> None:
        self.frame = zstandard.ZstdDecompressor().decompressobj()
        self.consumed = 0
        self.head = b""
        self.latest = bytearray()
        self.end = 0
        """The plain offset just after `latest`."""

    def step(self, file: BinaryIO) -> bool:
        """Decompress a little more. False at the end of the file."""
        file.seek(self.consumed)
        piece = file.read(_PIECE)
        if not piece:
            if not self.frame.eof:
                raise SourceError("the compressed data is cut short")
            return False
        if self.frame.eof:
            self.frame = zstandard.ZstdDecompressor().decompressobj()
        try:
            plain = self.frame.decompress(piece)
        except zstandard.ZstdError:
            raise SourceError("the compressed data is damaged") from None
        self.consumed += len(piece) - len(self.frame.unused_data)
        self.head += plain[: _HEAD - len(self.head)]
        del self.latest[:-_BEHIND]
        self.latest += plain
        self.end += len(plain)
        return True


_parked: dict[tuple[int, ...], _Progress] = {}
"""Where the last large file was left unfinished, so that its next read need not start over."""


class _Plain(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        self._file, self._size, self._position = file, status.st_size, 0
        self._version = (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns)
        parked = _parked.pop(self._version, None)
        self._progress = parked or _Progress()

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            raise io.UnsupportedOperation("the plain size is not known")
        self._position = offset + (self._position if whence == os.SEEK_CUR else 0)
        return self._position

    def readinto(self, buffer: Any) -> int:
        view, progress = memoryview(buffer), self._progress
        data: bytes | bytearray = progress.head[self._position : self._position + len(view)]
        if not data:
            if self._position < progress.end - len(progress.latest):
                progress = self._progress = _Progress()
            while progress.end <= self._position:
                if not progress.step(self._file):
                    return 0
            start = len(progress.latest) - (progress.end - self._position)
            data = progress.latest[start : start + len(view)]
        view[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if not self.closed and self._progress.end > _BEHIND and self._progress.consumed < self._size:
            _parked.clear()
            _parked[self._version] = self._progress
        self._file.close()
        super().close()


def decompressed(file: BinaryIO) -> BinaryIO:
    """The plain bytes of `file`, seekable. Closing them closes it."""
    return io.BufferedReader(_Plain(file), 1 << 16)
