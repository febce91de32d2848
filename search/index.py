"""What can be searched in a session, and `search.db`, which holds it and may be deleted at any time."""

import shutil
import sqlite3
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple, get_args

import msgspec
import zstandard

from debriefd.core import events
from debriefd.core.errors import Problem
from debriefd.core.events import Call, Plan, Reply, Result, Turn
from debriefd.core.text import one_line, plain
from debriefd.processors.session import Session, calls_with_results
from debriefd.reflect.errors import Ended, errors_in, may_come_between, shows_its_exit, succeeded
from debriefd.reflect.words import bypasses
from debriefd.search.words import as_indexed
from debriefd.store import database

Kind = Literal["title", "message", "error", "plan", "reply", "feedback", "command", "path"]
"""The likeliest to be looked for first."""
_KINDS = get_args(Kind)
_UNQUOTED = str.maketrans("", "", "'\"\\")
_AHEAD = 12
"""Calls within which a failed job must succeed, for the two to be put together."""


class Text(NamedTuple):
    kind: Kind
    moment: str
    turn: int
    """A message has the turn that answers it, and a sub-agent's text the turn that was under way."""
    in_sub_agent: bool
    text: str
    worked: str = ""
    """For an error: how the same job then succeeded, if it soon did."""

    @property
    def time(self) -> str:
        return self.moment.rpartition("@")[2]


def texts_of(session: Session) -> Iterator[Text]:
    turns = [event for event in session.main.events if type(event) is Turn]
    times, last = [each.time for each in turns], turns[-1].turn if turns else 0
    for stream in (session.main, *session.children):
        calls, turn = calls_with_results(stream.events), 0
        places = {call.key: place for place, (call, _) in enumerate(calls)}
        other_ways = {each.moment: f"`{each.worked}`" for each in errors_in(calls, None, "") if each.worked}
        for event in stream.events:
            turn = event.turn if type(event) is Turn else turn
            if not (found := _text_of(event)):
                continue
            (kind, text), own, worked = found, turn, ""
            if type(event) is Result and (place := places.get(event.key)) is not None:
                own, worked = calls[place][0].turn, _same_call_worked(calls[place : place + 1 + _AHEAD])
                worked = other_ways.get(calls[place][0].moment, worked)
            elif isinstance(event, Reply | Call):
                own = event.turn
            elif kind == "message" or (type(event) is Plan and event.approved):
                own = min(turn + 1, last)
            if stream is not session.main:
                own = turns[begun - 1].turn if (begun := bisect_right(times, event.time)) else 0
            yield Text(kind, event.moment, own, stream is not session.main, text, worked)
    if title := session.main.facts.title:
        yield Text("title", f"title@{session.main.tally.first}", min(1, last), False, title)


def _text_of(event: events.Event) -> tuple[Kind, str] | None:
    match event:
        case Call(shell=True):
            return "command", event.text
        case Call() if event.questions:
            return "reply", "\n".join(" / ".join(each) for each in event.questions)
        case Call() if event.targets:
            return "path", " ".join(event.targets)
        case Result() if event.error_lines or event.outcome in ("failed", "cancelled"):
            start, lines = plain(event.text), (*event.error_lines, *event.other_errors, plain(event.reason))
            text = "\n".join([*dict.fromkeys(line for line in lines if line not in start), start]).strip()
            return ("error", text) if text else None
        case Reply():
            return "reply", event.text
        case events.UserMessage() | events.Brief() | events.Notice(kind="command") if event.text:
            return "message", event.text
        case events.ApiError(retrying=False):
            return "error", event.text
        case Plan():
            return "plan", event.text
        case events.Feedback():
            return "feedback", event.text
    return None


def _same_call_worked(calls: Sequence[Ended]) -> str:
    """If the first call was made again and surely succeeded: that, with the last things done in between.

    As with an error's `worked`, nothing is said of what was refused, or may be a way round a safeguard.
    """
    (failed, ending), *later = calls
    if not ending or ending.outcome not in ("ok", "failed") or (failed.shell and bypasses(failed.text)):
        return ""
    between: list[str] = []
    for call, result in later:
        is_requoted = call.shell and call.text.translate(_UNQUOTED) == failed.text.translate(_UNQUOTED)
        is_same = is_requoted or call.digest == failed.digest
        if call.shell and not (is_same or may_come_between(call.command, result)):
            break
        # A call of the same turn was made before the failure was seen.
        if not (result and succeeded(result)) or call.turn <= failed.turn:
            continue
        if call.shell and is_same and (result.mentions_error or not shows_its_exit(call.command)):
            break
        if is_same:
            what = "the same call" if call.text == failed.text else f"`{one_line(call.text, 200)}`"
            return what + f", after {', '.join([*dict.fromkeys(between)][-3:])}" * bool(between)
        if call.kind == "edit" or (call.kind == "read" and call.targets == failed.targets):
            between += (f"{call.kind}ing {one_line(Path(target).name, 60)}" for target in call.targets)
        elif call.shell and call.writes:
            between.append(f"`{one_line(call.text, 60)}`")
    return ""


_FORMAT = 300 + int(unicodedata.unidata_version.partition(".")[0])
"""Add 100 when `as_indexed`, `Text` or what is indexed changes: a text is deleted by repeating its words."""
_SCHEMA = """
    CREATE TABLE IF NOT EXISTS sessions (
        id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, version TEXT NOT NULL
    );
    CREATE TABLE IF NOT EXISTS texts (id INTEGER PRIMARY KEY, data BLOB NOT NULL);
    CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5(text, content='', columnsize=0, tokenize='ascii')
"""
_PRAGMAS = "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON"
SESSION_BITS, KIND_BITS = 28, 24
"""A text's id is its session's and its kind's, each shifted by so many bits, plus its place in that kind."""
NO_FTS5 = "this Python's SQLite was built without FTS5, which search needs"


def has_fts5() -> bool:
    with closing(sqlite3.connect(":memory:")) as db, suppress(sqlite3.OperationalError):
        return bool(db.executescript(_SCHEMA))
    return False


def _drop(data_dir: Path) -> None:
    for name in ("search.db-journal", "search.db"):
        (data_dir / name).unlink(missing_ok=True)


@contextmanager
def opened(data_dir: Path) -> Iterator["Index"]:
    """A file that proves damaged, or of another format, is deleted, and `database.Corrupt` raised."""
    if (data_dir / "search/lock").exists():  # Earlier releases kept the index in this folder.
        shutil.rmtree(data_dir / "search", ignore_errors=True)
    path, db = data_dir / "search.db", None
    try:
        pragmas = _PRAGMAS if path.exists() else f"PRAGMA auto_vacuum = FULL; {_PRAGMAS}"
        with closing(db := database.open_for_writing(path, _SCHEMA, _FORMAT, pragmas)):
            yield Index(db)
    except (sqlite3.DatabaseError, database.Corrupt, Problem) as error:
        if not (database.is_corruption(error) or (isinstance(error, Problem) and db is None)):
            raise
        _drop(data_dir)
        raise database.Corrupt from error


class Index:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def sessions(self) -> dict[str, tuple[int, str]]:
        """By name, each one's id and version."""
        return {name: (id, version) for id, name, version in self._db.execute("SELECT * FROM sessions")}

    def texts(self, name: str) -> dict[int, Text]:
        """By id."""
        row = self._db.execute("SELECT data FROM sessions JOIN texts USING (id) WHERE name = ?", (name,))
        if not (packed := row.fetchone()):
            return {}
        try:
            return msgspec.msgpack.decode(zstandard.decompress(*packed), type=dict[int, Text])
        except (zstandard.ZstdError, msgspec.MsgspecError) as error:
            raise database.Corrupt from error

    def matching(self, expression: str) -> list[int]:
        """The ids of the texts, in order."""
        query = "SELECT json_group_array(rowid) FROM words WHERE words MATCH ?"
        return sorted(msgspec.json.decode(self._db.execute(query, (expression,)).fetchone()[0]))

    def put(self, entries: Iterable[tuple[str, str, Sequence[Text]]]) -> None:
        """Each is `AGENT:ID`, a version, and the texts. Only those that have changed are indexed."""
        with database.transaction(self._db):
            for name, version, texts in entries:
                self._db.execute(
                    "INSERT INTO sessions VALUES (NULL, ?1, ?2) ON CONFLICT DO UPDATE SET version = ?2",
                    (name, version),
                )
                (id,) = self._db.execute("SELECT id FROM sessions WHERE name = ?", (name,)).fetchone()
                old, new = self.texts(name), dict[int, Text]()
                for rank, kind in enumerate(_KINDS):
                    own = (each for each in texts if each.kind == kind)
                    new.update(enumerate(own, id << SESSION_BITS | rank << KIND_BITS))
                same = {key for key in old.keys() & new.keys() if old[key].text == new[key].text}
                self._write("delete", {key: each.text for key, each in old.items() if key not in same})
                self._write(None, {key: each.text for key, each in new.items() if key not in same})
                packed = zstandard.ZstdCompressor(write_checksum=True).compress(msgspec.msgpack.encode(new))
                self._db.execute("REPLACE INTO texts VALUES (?, ?)", (id, packed))

    def _write(self, command: str | None, texts: dict[int, str]) -> None:
        rows = ((command, id, as_indexed(text)) for id, text in texts.items())
        self._db.executemany("INSERT INTO words (words, rowid, text) VALUES (?, ?, ?)", rows)

    def remove(self, names: Iterable[str]) -> bool:
        """Gives False, and does nothing, if they are most of it: to make it anew is then less work."""
        with database.transaction(self._db):
            held = self.sessions()
            if not (gone := held.keys() & names):
                return True
            if 2 * len(gone) > len(held):
                return False
            for name in sorted(gone, key=held.__getitem__):
                self._write("delete", {id: each.text for id, each in self.texts(name).items()})
                for table in ("sessions", "texts"):
                    self._db.execute(f"DELETE FROM {table} WHERE id = ?", held[name][:1])
            # Until it is rewritten as a whole, FTS5 only notes which words are deleted.
            self._db.execute("INSERT INTO words (words) VALUES ('optimize')")
        return True


def add(data_dir: Path, session: Session, version: str) -> None:
    """For the write-up. If this fails, the next search does it, or says why it cannot."""
    who = session.main.identity
    entry = f"{who.agent}:{who.id}", version, list(texts_of(session))
    with suppress(sqlite3.Error, database.Corrupt, OSError), opened(data_dir) as index:
        index.put([entry])


def remove(data_dir: Path, names: Iterable[str]) -> None:
    """Leave no word of these sessions, if need be by leaving no index."""
    with suppress(sqlite3.Error, database.Corrupt), opened(data_dir) as index:
        if index.remove(names):
            return
    _drop(data_dir)
