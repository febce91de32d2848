"""Reading instruction files as they are now: each once, and masked."""

import os
import re
import stat
from difflib import SequenceMatcher
from glob import iglob
from itertools import islice
from pathlib import Path

from debriefd.core.secrets import mask
from debriefd.reflect.markdown import Document, parse
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import open_regular, walk

LARGEST = 1 << 20
_MOST_MATCHES = 200


class InstructionFiles:
    """What `sources.instructions.Files` asks for, and documents."""

    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.unread: set[Path] = set()
        """The files that are or may be there, and could not be read."""
        self._exists: dict[Path, bool] = {}
        self._texts: dict[Path, str | None] = {}
        self._documents: dict[Path, Document] = {}
        self._by_target: dict[str, Document] = {}
        self._below: dict[Path, list[Path]] = {}
        self._matching: dict[tuple[Path, str], list[Path]] = {}

    def exists(self, path: Path) -> bool:
        if path not in self._exists:
            try:
                self._exists[path] = stat.S_ISREG(os.stat(path).st_mode)
            except (OSError, ValueError) as error:
                self._exists[path] = isinstance(error, PermissionError)
        return self._exists[path]

    def text(self, path: Path) -> str:
        if path not in self._texts:
            self._texts[path] = None
            try:
                self._texts[path] = _text_of(path) if self.exists(path) else None
            except (OSError, SourceError) as error:
                self.unread.add(path)
                self._warn(_closed_folder(path), getattr(error, "strerror", None) or str(error))
        return self._texts[path] or ""

    def prose(self, path: Path) -> list[str]:
        return [passage.text for passage in self.document(path).passages if passage.kind in ("text", "row")]

    def below(self, folder: Path) -> list[Path]:
        if folder not in self._below:
            found: list[Path] = []

            def failed(path: str, why: str) -> None:
                self._warn(_closed_folder(Path(path)), why)
                if os.path.isdir(path) or not os.path.lexists(path):
                    self.unread.add(Path(path))
                    found.append(Path(path))

            listed = [Path(entry.path) for entry in walk(str(folder), lambda n: n.endswith(".md"), failed)]
            self._below[folder] = sorted([*found, *listed])
        return self._below[folder]

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        if (folder, pattern) not in self._matching:
            matches = islice(iglob(pattern, root_dir=folder, recursive=True), _MOST_MATCHES)
            paths = (Path(os.path.normpath(folder / match)) for match in matches)
            self._matching[folder, pattern] = sorted(filter(self.exists, paths))
        return self._matching[folder, pattern]

    def document(self, path: Path) -> Document:
        """Empty if there is no file. Links to one file give one document, so whoever loads a link has it."""
        if path not in self._documents:
            text = self.text(path)
            target = os.path.realpath(path) if text else str(path)
            if target not in self._by_target:
                beside = text and os.path.dirname(target) == os.path.realpath(path.parent)
                name = path.with_name(os.path.basename(target)) if beside else path
                self._by_target[target] = parse(str(name), "\n".join(masked_lines(text)))
            self._documents[path] = self._by_target[target]
        return self._documents[path]

    def _warn(self, path: Path, why: str) -> None:
        if (warning := f"{path} was not searched for rules: {why}") not in self.warnings:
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
    """Whether there is a folder, or may be one that is closed to us."""
    try:
        return os.path.isabs(path) and stat.S_ISDIR(os.stat(path).st_mode)
    except (OSError, ValueError) as error:
        return isinstance(error, PermissionError)


def _closed_folder(path: Path) -> Path:
    """`path`, or the folder above it that we may not enter."""
    return next((each for each in (path, *path.parents) if os.path.lexists(each)), path)


def _text_of(path: Path) -> str:
    with open_regular(str(path)) as file:
        data = file.read(LARGEST + 1)
    if len(data) > LARGEST:
        raise SourceError("it is over 1 MiB")
    return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig", errors="replace").replace("\0", ""))
