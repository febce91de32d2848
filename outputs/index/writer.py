"""Appends to the error index, exactly once, and says what it holds.

The file is the truth. The ledger keeps digests of what the file held when it was last seen, so that
it is parsed again only after another program, or an append that was cut short, has changed it.
"""

import math
import os
import re
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

from debriefd.config import Config
from debriefd.core.errors import Problem, reason
from debriefd.core.events import narrative
from debriefd.core.secrets import mask
from debriefd.core.text import digest, one_line, writable
from debriefd.outputs.index.document import (
    Contents,
    IndexEntry,
    IndexLayout,
    Unusable,
    find_patterns,
    parse,
    render,
)
from debriefd.outputs.shared_file import SharedFile, read_shared
from debriefd.processors.session import Session
from debriefd.store.ledger import Ledger

_CONTEXT = 120
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_SEEN = "index.end"


def root_of(config: Config, agent: str, transcript: str) -> str:
    """The folder of transcripts that it is under."""
    path, roots = Path(transcript), config.roots_of(agent)
    return str(next((root for root in roots if path.is_relative_to(os.path.abspath(root))), path.parent))


def entry_for(session: Session, root: str) -> IndexEntry:
    main = session.main
    context = one_line(main.facts.request or main.facts.title, _CONTEXT)
    errors = list(session.conclusions.errors)
    told = (event.offset or 0 for event in reversed(main.events) if narrative([event]))
    who, reach = main.identity, next(told, 0)
    return IndexEntry(who.agent, who.id, root, main.path, main.size, context, errors, reach)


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
        if not entries:
            return 0
        seen = index.catch_up(parse_limit)
        layout, batches = IndexLayout(*seen["layout"]), index.news(entries)
        if lines := [line for batch in batches for line in render(batch, today, sample, seed, layout)]:
            index.append(lines, seen)
        return sum(map(len, batches))


def note_contents(path: Path, data_dir: Path) -> str:
    """Parse the index, so that the next append need not. Gives what went wrong, if anything did."""
    try:
        with Ledger(data_dir) as ledger, _named(path):
            stamp, contents = _stamp(path), _parsed(path)  # The lock is not held meanwhile.
            with ledger.writing():
                index = _Index(path, ledger)
                if _stamp(path) == stamp:
                    index.note(stamp, contents)
    except (Problem, OSError, sqlite3.Error) as error:
        return reason(error)
    return ""


def indexed_in(path: Path, ledger: Ledger | None) -> Callable[[str, str, str], bool]:
    """Tells whether the index holds an agent's session, by its id or its path. Raises `Problem`."""
    with ledger.writing() if ledger else nullcontext(), _named(path):
        known = _known(parse(index_file(path, ledger).read() if ledger else read_shared(path)), {})
    return lambda agent, session, path: mark_of(path) in known or mark_of(agent, session) in known


@dataclass(frozen=True, slots=True)
class RecurringPattern:
    pattern: str
    """One line: the error's type, then its cause."""
    sessions: list[str]
    """Their paths, two or more, in the index's order."""
    last: str
    """The date on which one of them was last indexed, as YYYY-MM-DD; empty if the index gives none."""


def recurring_patterns(config: Config) -> list[RecurringPattern]:
    """Across all batches, commonest first. An index that is absent or broken has none."""
    try:
        contents = parse(read_shared(config.index_file))
    except (Unusable, OSError):
        return []
    paths = list(contents.errors)
    patterns = []
    for each in find_patterns(contents.errors.values()):
        members = [paths[number - 1] for number in each.sessions]
        last = max((found[0] for path in members if (found := _DATE.match(contents.dates[path]))), default="")
        patterns.append(RecurringPattern(one_line(mask(each.pattern), 200), members, last))
    return patterns


def index_file(path: Path, ledger: Ledger) -> SharedFile:
    return SharedFile(path, ledger.path.with_name(f"index-{mark_of(os.path.realpath(path))}.redo"))


def _parsed(path: Path) -> Contents | Unusable:
    try:
        return parse(read_shared(path))
    except Unusable as error:
        return error


def mark_of(*names: object) -> str:
    return digest(writable("\0".join(map(str, names))))


def _known(contents: Contents, before: dict[str, str]) -> dict[str, str]:
    """The marks of all that the file holds, each with the mark of the path that it is listed under."""
    known = {mark: before.get(mark, "") for mark in contents.marks}
    for path, errors in contents.errors.items():
        owner = mark_of(path)
        known[owner] = owner
        known |= {mark_of(path, error.type, error.line): owner for error in errors}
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
        self._file, self._ledger = index_file(path, ledger), ledger
        self._name = mark_of(os.path.realpath(path))
        self._marks = f"index.marks.{self._name}"
        self._added: dict[str, str] = {}
        self._file.recover()

    def catch_up(self, parse_limit: float) -> dict[str, Any]:
        """Bring the marks in line with the file, and give the note of how it ends."""
        stamp = _stamp(self._file.path)
        seen: dict[str, Any] | None = self._ledger.get(_SEEN, self._name)
        if seen is None or seen["stamp"] != stamp:
            if stamp[0] > parse_limit:
                raise MustParse
            seen = self.note(stamp, _parsed(self._file.path))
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

    def news(self, entries: Sequence[IndexEntry]) -> list[dict[str, IndexEntry]]:
        """What it lacks, in a batch for each agent and root.

        Each session is given by its marks: digests that stand for it and its errors in any copy of it.
        """
        batches: dict[tuple[str, str], dict[str, IndexEntry]] = {}
        # An error listed at its position, though without our mark, is indexed for its copies too.
        for entry in entries:
            for error in entry.errors:
                if self._has(mark_of(entry.path, error.type, error.line)):
                    self._added[mark_of(error.key)] = mark_of(entry.path)
        unlisted = {mark for entry in entries for key in entry.faults if not self._has(mark := mark_of(key))}
        for entry in entries:
            owner, session = mark_of(entry.path), mark_of(entry.agent, entry.session)
            errors = {mark: error for error in entry.errors if not self._has(mark := mark_of(error.key))}
            faults = {mark: text for key, text in entry.faults.items() if (mark := mark_of(key)) in unlisted}
            if errors or faults or not (self._has(owner) or self._has(session)):
                marks = [session, *errors, *faults]
                self._added |= dict.fromkeys([owner, *marks], owner)
                batch = batches.setdefault((entry.agent, entry.root), {})
                batch[" ".join(marks)] = replace(entry, errors=[*errors.values()], faults=faults)
        return list(batches.values())

    def append(self, lines: list[str], seen: dict[str, Any]) -> None:
        if seen["closed"]:
            raise Unusable(seen["closed"])
        layout = IndexLayout(*seen["layout"])
        size = seen["stamp"][0] + self._file.append([*layout.lead.splitlines(), *lines])
        stamp = _stamp(self._file.path)
        now = seen | {"stamp": stamp, "layout": list(layout._replace(lead=""))} if stamp[0] == size else None
        marks = {(self._marks, mark): owner for mark, owner in self._added.items()}
        self._ledger.update({**marks, (_SEEN, self._name): now})


def _stamp(path: Path) -> list[int]:
    """The file's size, then whatever else shows that it has changed."""
    try:
        status = path.stat()
    except FileNotFoundError:
        return [0]
    return [status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns]
