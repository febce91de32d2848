"""Appends to the error index, exactly once.

The file is the truth. The ledger keeps digests of what the file held when it was last seen, so that
it is parsed again only after another program has changed it. An append goes: note its text in the
ledger, write it, then replace the note by its digests. Whoever finds the note finishes the write.
"""

import math
import os
import stat
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Any

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import narrative
from debriefd.core.files import make_folder
from debriefd.core.text import digest, one_line
from debriefd.outputs.index.document import (
    Batch,
    Contents,
    IndexLayout,
    NewSession,
    Unusable,
    parse,
    render,
    writable,
)
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Session
from debriefd.store.ledger import Ledger

# What the index needs to know of a session.

_CONTEXT = 120


@dataclass(frozen=True)
class IndexEntry:
    agent: str
    session: str
    root: str
    path: str
    """As the listing gives it."""
    size: int
    context: str
    errors: list[SessionError]
    """All of the session's errors, indexed or not."""
    reach: int = 0
    """The offset of the last event, which is beyond `size` if the file is compressed."""
    faults: dict[str, str] = field(default_factory=dict)
    """By key, the words for each recurring fault that it had."""


def root_of(session: Session, config: Config) -> str:
    """The folder of transcripts that it is under."""
    path = Path(session.main.path)
    roots = config.roots_of(session.main.identity.agent)
    return str(next((root for root in roots if path.is_relative_to(os.path.abspath(root))), path.parent))


def entry_for(session: Session, root: str) -> IndexEntry:
    main = session.main
    context = one_line(main.facts.request or main.facts.title, _CONTEXT)
    errors = list(session.conclusions.errors)
    told = narrative(main.events)
    who, reach = main.identity, (told[-1].offset or 0) if told else 0
    return IndexEntry(who.agent, who.id, root, main.path, main.size, context, errors, reach)


_SEEN, _PENDING = "index.seen", "index.pending"


class MustParse(Exception):
    """The index has changed, and is larger than the caller would parse. Call `note_contents` elsewhere."""


def append_sessions(
    path: Path,
    ledger: Ledger,
    entries: Sequence[IndexEntry],
    *,
    today: date,
    sample: str = "went idle",
    seed: int | None = None,
    parse_limit: float = math.inf,
) -> int:
    """Append what the index lacks of these sessions, and say how many that was. Raises `Problem`.

    After any failure, calling again with the same entries loses and doubles nothing.
    """
    with ledger.writing(), _named(path):
        index = _Index(path, ledger)
        index.finish_append()
        if not entries:
            return 0
        seen = index.catch_up(parse_limit)
        batches: dict[tuple[str, str], Batch] = {}
        for entry, session in index.news(entries):
            batch = Batch(today, entry.agent, entry.root, sample, seed, [])
            batches.setdefault((entry.agent, entry.root), batch).sessions.append(session)
        if batches:
            index.append(list(batches.values()), seen)
        return sum(len(batch.sessions) for batch in batches.values())


def note_contents(path: Path, ledger: Ledger) -> None:
    """Parse the index, so that the next append need not. The lock is not held meanwhile. Raises `Problem`."""
    with _named(path):
        stamp, contents = _stamp(path), _parsed(path)
        with ledger.writing():
            if _stamp(path) == stamp:
                _Index(path, ledger).note(stamp, contents)


def read_index(path: Path) -> Contents:
    """The whole index; a missing one is empty. Raises `Problem`."""
    with _named(path):
        return parse(_read(path))


class Indexed:
    """Tells which sessions the index holds, also those that have moved since. Raises `Problem`."""

    def __init__(self, path: Path, ledger: Ledger | None) -> None:
        if ledger:
            with ledger.writing(), _named(path):
                _Index(path, ledger).finish_append()
                self._known = _known(read_index(path), {})
        else:
            self._known = _known(read_index(path), {})

    def holds(self, agent: str, session: str, path: str) -> bool:
        return _mark(path) in self._known or _mark(agent, session) in self._known


def _parsed(path: Path) -> Contents | Unusable:
    try:
        return parse(_read(path))
    except Unusable as error:
        return error


def _mark(*names: object) -> str:
    return digest(writable("\0".join(map(str, names))))


def _known(contents: Contents, before: dict[str, str]) -> dict[str, str]:
    """The marks of all that the file holds, each with the mark of the path that it is listed under."""
    known = {mark: before.get(mark, "") for mark in contents.marks}
    for session in contents.sessions:
        owner = _mark(session.path)
        known[owner] = owner
        known |= {_mark(session.path, error.type, error.line): owner for error in session.errors}
    # A program that loads and saves the file drops our comments, but the sessions are still there.
    return known | {mark: owner for mark, owner in before.items() if owner in known}


@contextmanager
def _named(path: Path) -> Iterator[None]:
    try:
        yield
    except Unusable as error:
        raise Problem(f"{path}: {error}. The index was left as it is") from None
    except OSError as error:
        raise Problem(f"{path}: {error.strerror or error}") from None


class _Index:
    """One index file and the ledger's notes on it. Use it only while holding the ledger's lock."""

    def __init__(self, path: Path, ledger: Ledger) -> None:
        self._path = Path(os.path.realpath(path))
        self._ledger = ledger
        self._name = _mark(self._path)
        self._marks = f"index.marks.{self._name}"
        self._added: dict[str, str] = {}

    def finish_append(self) -> None:
        pending = self._ledger.get(_PENDING, self._name)
        if pending is None:
            return
        text, written = pending["text"].encode(), _read(self._path, pending["offset"])
        # If none of it arrived, or others have written since, the file itself shows what is missing.
        if written and written != text and text.startswith(written):
            with _appending(self._path) as descriptor:
                _write(descriptor, text[len(written) :])
        self._ledger.update({(_PENDING, self._name): None, (_SEEN, self._name): None})

    def catch_up(self, parse_limit: float) -> dict[str, Any]:
        """Bring the marks in line with the file, and give the note of how it ends."""
        stamp = _stamp(self._path)
        seen: dict[str, Any] | None = self._ledger.get(_SEEN, self._name)
        if seen is None or seen["stamp"] != stamp:
            if stamp[0] > parse_limit:
                raise MustParse
            seen = self.note(stamp, _parsed(self._path))
        if "broken" in seen:
            raise Unusable(seen["broken"])
        return seen

    def note(self, stamp: list[int], contents: Contents | Unusable) -> dict[str, Any]:
        changes: dict[tuple[str, str], Any] = {}
        if isinstance(contents, Unusable):
            seen: dict[str, Any] = {"stamp": stamp, "broken": str(contents)}
        else:
            seen = {"stamp": stamp, "layout": list(contents.layout), "closed": contents.closed}
            before = self._ledger.all(self._marks)
            known = _known(contents, before)
            changes = {
                (self._marks, mark): known.get(mark)
                for mark in before.keys() | known.keys()
                if before.get(mark) != known.get(mark)
            }
        self._ledger.update(changes | {(_SEEN, self._name): seen})
        return seen

    def _has(self, mark: str) -> bool:
        return mark in self._added or self._ledger.get(self._marks, mark) is not None

    def news(self, entries: Sequence[IndexEntry]) -> Iterable[tuple[IndexEntry, NewSession]]:
        # An error listed at its position, though without our mark, is indexed for its copies too.
        for entry in entries:
            for error in entry.errors:
                if self._has(_mark(entry.path, error.type, error.line)):
                    self._added[_mark(error.key)] = _mark(entry.path)
        unlisted = {mark for entry in entries for key in entry.faults if not self._has(mark := _mark(key))}
        for entry in entries:
            owner, session = _mark(entry.path), _mark(entry.agent, entry.session)
            errors = {mark: error for error in entry.errors if not self._has(mark := _mark(error.key))}
            faults = {mark: text for key, text in entry.faults.items() if (mark := _mark(key)) in unlisted}
            if errors or faults or not (self._has(owner) or self._has(session)):
                marks = [session, *errors, *faults]
                self._added |= dict.fromkeys([owner, *marks], owner)
                new, shared = list(errors.values()), list(faults.values())
                yield (
                    entry,
                    NewSession(entry.path, entry.size, entry.context, new, marks, entry.reach, shared),
                )

    def append(self, batches: list[Batch], seen: dict[str, Any]) -> None:
        if seen["closed"]:
            raise Unusable(seen["closed"])
        layout = IndexLayout(*seen["layout"])
        text, offset = render(batches, layout), seen["stamp"][0]
        with _appending(self._path) as descriptor:
            self._ledger.put(_PENDING, self._name, {"offset": offset, "text": text.decode()})
            try:
                _write(descriptor, text)
            except OSError:
                with suppress(Exception):  # The note can wait; the write's own error says more.
                    self.finish_append()
                raise
        stamp = _stamp(self._path)
        alone = stamp[0] == offset + len(text)
        now = seen | {"stamp": stamp, "layout": list(layout._replace(lead=""))} if alone else None
        marks = {(self._marks, mark): owner for mark, owner in self._added.items()}
        self._ledger.update({**marks, (_SEEN, self._name): now, (_PENDING, self._name): None})


def _stamp(path: Path) -> list[int]:
    """The file's size, then whatever else shows that it has changed."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return [0]
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]


def _read(path: Path, offset: int = 0) -> bytes:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise OSError("not a regular file")
        with path.open("rb") as file:
            file.seek(offset)
            return file.read()
    except FileNotFoundError:
        return b""


@contextmanager
def _appending(path: Path) -> Iterator[int]:
    make_folder(path.parent)
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _write(descriptor: int, data: bytes) -> None:
    """Append all of `data` or, if the disk fills up, take back the part that fitted."""
    start, written = os.fstat(descriptor).st_size, 0
    try:
        while written < len(data):
            written += os.write(descriptor, data[written:])
        os.fsync(descriptor)
    except OSError:
        if os.fstat(descriptor).st_size == start + written:
            os.ftruncate(descriptor, start)
        raise
