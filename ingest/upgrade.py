"""Converts what earlier releases stored, once. Nothing else knows their formats.

Version 1 is the first store. Version 2 added the plain tables, and kept `notes/` and `verdicts.db` beside it.
Each step is safe to repeat, so a kill at any point loses nothing.
"""

import os
import shutil
import sqlite3
from contextlib import closing, suppress

from debriefd.config import Config
from debriefd.core.files import Busy
from debriefd.ingest.sync import sole_writer
from debriefd.store import database
from debriefd.store.journal import pack_bytes
from debriefd.store.ledger import Ledger
from debriefd.store.schema import SCHEMA, VERSION, store_path
from debriefd.store.writer import Store

_VERDICTS = ("verdicts.db", "verdicts.db-journal", "reflection.json")
_CONVERTED = "notes.converted"
"""What `notes/` is renamed to, in one step, once all of it and of the verdicts is converted."""

# Where version 1 left each stream. Version 2 noted the same when it upgraded a store.
_FROM_1 = """
    CREATE TABLE upgraded AS SELECT id AS stream, size, written = revision AND stamp != '' AS written,
        coalesce(json_extract(CAST(tally AS TEXT), '$.last'), '') AS last
    FROM streams WHERE revision AND NOT expired
"""
# The plain tables are carried over, as a damaged journal cannot give them again. Triggers make `spend` anew.
_FROM_2 = """
    DROP INDEX editions_by_stream; ALTER TABLE editions RENAME TO snapshots;
    CREATE TABLE old_sessions AS SELECT * FROM sessions; CREATE TABLE old_usage AS SELECT * FROM usage;
    DROP VIEW members; DROP TABLE sessions; DROP TABLE usage; DROP TABLE spend; UPDATE old_usage SET copy = 0;
    ALTER TABLE findings ADD label TEXT;
    UPDATE findings SET label = iif(kind IN ('rule', 'error'), kind || ':' || name, kind)
    WHERE kind != 'rejection' AND (kind != 'failure' OR turn NOTNULL)
        AND severity IS NOT 'INFO' AND certainty IS NOT 'hypothesis'
"""
_BACK_FROM_2 = """
    INSERT INTO sessions
    SELECT stream, agent, name, project, root, branch, title, started, ended, turns, calls FROM old_sessions;
    INSERT INTO usage SELECT * FROM old_usage; DROP TABLE old_sessions; DROP TABLE old_usage
"""
_ERRORS_WITH_CERTAINTY = """
    UPDATE {0} SET data = CAST(json_set(CAST(data AS TEXT), '$.errors', (
        SELECT json_group_array(json_remove(
            json_insert(value, '$.certainty', json_extract(value, '$.evidence')), '$.evidence'
        )) FROM json_each(CAST({0}.data AS TEXT), '$.errors')
    )) AS BLOB) WHERE json_valid(CAST(data AS TEXT)) AND instr(data, CAST('"evidence"' AS BLOB)) AND {1}
"""
# What version 1 had dealt with is not delivered, whatever later code finds in it. A session's last
# corrections were undecided until its write-up, and a small session was never indexed.
_TO_3 = """
    INSERT INTO delivered SELECT stream, 'notify', last FROM upgraded
    UNION ALL SELECT stream, 'log', last FROM upgraded WHERE written
    UNION ALL SELECT stream, 'index', last FROM upgraded WHERE written AND size >= {:d};
    DROP TABLE upgraded;
    DELETE FROM outbox WHERE kind = 'notify' AND substr(CAST(data AS TEXT), 1, 1) = '[';
    DELETE FROM checkpoints; DELETE FROM rows;
    UPDATE streams SET held = 0, resumable = 0, stale = revision AND NOT expired
"""


def upgrade_if_free(config: Config) -> None:
    """For a command that only reads. A daemon of this release has done it; one of an earlier forbids it."""
    if _version(config) or _has_old_reflection(config):
        with suppress(Busy), sole_writer(config.data_dir, is_command=True, waiting=lambda: None):
            upgrade(config)


def upgrade(config: Config) -> None:
    """Call it with the lock."""
    if version := _version(config):
        with Ledger(config.data_dir) as ledger:
            ledger.forget()
            _convert_index_notes(config, ledger)
        steps = (
            _FROM_1 if version == 1 else _FROM_2,
            "ALTER TABLE streams ADD stale INTEGER NOT NULL DEFAULT 0",
            SCHEMA,
            "" if version == 1 else _BACK_FROM_2,
            _ERRORS_WITH_CERTAINTY.format("conclusions", "1"),
            _ERRORS_WITH_CERTAINTY.format("outbox", "kind = 'index'"),
            _TO_3.format(config.index.min_bytes),
        )
        with closing(sqlite3.connect(store_path(config.data_dir), isolation_level=None, timeout=10)) as db:
            db.execute("PRAGMA secure_delete = ON")
            db.executescript(f"BEGIN IMMEDIATE; {';'.join(steps)}; PRAGMA user_version = {VERSION}; COMMIT")
    if _has_old_reflection(config):
        notes, converted = config.data_dir / "notes", config.data_dir / _CONVERTED
        if not converted.exists():
            _convert_reflection(config)
            notes.mkdir(exist_ok=True)
            notes.rename(converted)
        for name in _VERDICTS:
            (config.data_dir / name).unlink(missing_ok=True)
        shutil.rmtree(converted)


def _version(config: Config) -> int:
    """The store's, if it is an earlier one."""
    if not (path := store_path(config.data_dir)).exists():
        return 0
    with closing(database.open_for_reading(path)) as db:
        return version if (version := database.version_of(db)) < VERSION else 0


def _convert_index_notes(config: Config, ledger: Ledger) -> None:
    """An append that was cut short was noted in the ledger, and now is in a redo file."""
    from debriefd.outputs.index.writer import index_file, mark_of

    with ledger.writing():
        if note := ledger.get("index.pending", name := mark_of(os.path.realpath(config.index_file))):
            index_file(config.index_file, ledger).note(note["offset"], b"", note["text"].encode())
            ledger.put("index.pending", name, None)


def _has_old_reflection(config: Config) -> bool:
    return any((config.data_dir / name).exists() for name in ("notes", _CONVERTED, *_VERDICTS))


def _convert_reflection(config: Config) -> None:
    from debriefd.reflect.upgrade import convert

    with Ledger(config.data_dir) as ledger, Store(config.data_dir) as store:
        ledger.forget()
        digests, forgotten = list(convert(config, ledger)), ledger.forgotten()
        with store.transaction():
            for who, active, data in digests:
                row = store.stream_of(who)
                if not (row and row.revision) and f"{who.agent}:{who.id}" not in forgotten:
                    store.put_digest(who, active, pack_bytes(data))
        store.shrink()  # This also puts them on the disk, before their source goes.
