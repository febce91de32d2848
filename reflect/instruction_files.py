"""Reading instruction files as they are now: each once, and masked."""

import os
import re
import stat
from collections.abc import Callable
from difflib import SequenceMatcher
from functools import cache
from glob import iglob
from itertools import islice
from pathlib import Path

from debriefd.core.secrets import mask
from debriefd.reflect.markdown import Document, parse
from debriefd.sources.base import SourceError, unreadable
from debriefd.sources.jsonl import open_regular, walk

_LARGEST = 1 << 20
_MOST_MATCHES = 200


class InstructionFiles:
    """What `sources.instructions.Files` asks for, and documents."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.unread: set[Path] = set()
        """The files that are or may be there, and could not be read."""
        self.exists, self.text, self.below = cache(self._exists), cache(self._text), cache(self._below)
        self.matching, self.document = cache(self._matching), cache(self._document)
        self._by_target: dict[str, Document] = {}

    def _exists(self, path: Path) -> bool:
        return _may_be(stat.S_ISREG, path)

    def _text(self, path: Path) -> str:
        try:
            data = bytes_of(path) if self.exists(path) else b""
        except (OSError, SourceError) as error:
            self.unread.add(path)
            self._warn(path, unreadable(error))
            return ""
        return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="replace").replace("\0", ""))

    def prose(self, path: Path) -> list[str]:
        return [passage.text for passage in self.document(path).passages if passage.kind in ("text", "row")]

    def _below(self, folder: Path) -> list[Path]:
        closed: list[Path] = []

        def failed(path: str, why: str) -> None:
            self._warn(Path(path), why)
            if os.path.isdir(path) or not os.path.lexists(path):
                closed.append(Path(path))

        listed = [Path(entry.path) for entry in walk(str(folder), lambda n: n.endswith(".md"), failed)]
        self.unread.update(closed)
        return sorted([*closed, *listed])

    def _matching(self, folder: Path, pattern: str) -> list[Path]:
        matches = islice(iglob(pattern, root_dir=folder, recursive=True), _MOST_MATCHES)
        return sorted(filter(self.exists, (Path(os.path.normpath(folder / match)) for match in matches)))

    def _document(self, path: Path) -> Document:
        """Empty if there is no file. Links to one file give one document, so whoever loads a link has it."""
        target = os.path.realpath(path) if (text := self.text(path)) else str(path)
        if target not in self._by_target:
            beside = text and os.path.dirname(target) == os.path.realpath(path.parent)
            name = path.with_name(os.path.basename(target)) if beside else path
            self._by_target[target] = parse(str(name), "\n".join(masked_lines(text)))
        return self._by_target[target]

    def _warn(self, path: Path, why: str) -> None:
        """Of `path`, or of the folder above it that we may not enter."""
        closed = next((each for each in (path, *path.parents) if os.path.lexists(each)), path)
        if (warning := f"{closed} was not searched for rules: {why}") not in self.warnings:
            self.warnings.append(warning)


def masked_lines(text: str) -> list[str]:
    """Masked as a whole, since a secret can span lines, but with every line still at its number."""
    lines, masked = text.split("\n"), mask(text).split("\n")
    if len(lines) == len(masked):
        return masked
    kept: list[str] = []
    for _, start, stop, first, last in SequenceMatcher(None, lines, masked).get_opcodes():
        part = masked[first:last][: stop - start]
        kept += part + [""] * (stop - start - len(part))
    return kept


def may_be_folder(path: str) -> bool:
    return os.path.isabs(path) and _may_be(stat.S_ISDIR, path)


def _may_be(is_of_kind: Callable[[int], bool], path: str | Path) -> bool:
    """Whether it is there, or may be in a folder that is closed to us."""
    try:
        return is_of_kind(os.stat(path).st_mode)
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)


def bytes_of(path: Path) -> bytes:
    """Raises `OSError` or `SourceError`."""
    with open_regular(str(path)) as file:
        if len(data := file.read(_LARGEST + 1)) > _LARGEST:
            raise SourceError("it is over 1 MiB")
    return data
