"""Finding sessions and noticing their changes, at a cost that does not grow with the history."""

import json
import os
import sqlite3
from pathlib import Path

import pytest

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.events import Reply
from debriefd.ingest.loading import load_session
from debriefd.sources.base import SourceError
from debriefd.sources.opencode import files, session_list
from debriefd.sources.opencode.database import snapshot
from debriefd.sources.opencode.source import OpenCodeSource
from support.opencode import V1, V2, Shards, bash, tool
from support.streams import Follower, read_all


def talk(store, id="ses_main", rounds=1):
    session = store.session(id)
    for _ in range(rounds):
        session.user("Héllo")
        session.respond("Hi", bash("ls"))
    return session


def scan(source, root):
    return {entry.path: entry for entry in source.scan(root, lambda *problem: pytest.fail(str(problem)))}


def touched(source, store, side="-wal"):
    return [entry.path for entry in source.touched(store.root, f"{store.file}{side}", pytest.fail)]


@pytest.fixture
def work(monkeypatch):
    """Counts the instructions that SQLite runs on connections opened from now on."""
    steps, connect = [], sqlite3.connect

    def counting(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_progress_handler(lambda: steps.append(1), 1)
        return connection

    monkeypatch.setattr(sqlite3, "connect", counting)
    return steps


def test_roots_follow_the_environment(source, home, monkeypatch):
    assert source.default_roots() == [home / ".local/share/opencode"]
    monkeypatch.setenv("XDG_DATA_HOME", "/data")
    for chosen, more in [
        (":memory:", []),
        ("opencode-dev.db", []),
        ("mine.sqlite", ["/data/opencode/mine.sqlite"]),
        ("/else/opencode.db", ["/else/opencode.db"]),
    ]:
        monkeypatch.setenv("OPENCODE_DB", chosen)
        assert list(map(str, source.default_roots())) == ["/data/opencode", *more]


def test_a_data_folder_lists_every_generation_and_channel(source, make):
    stores = [make(Shards), make(V1), make(V2, name="opencode-nightly.db")]
    sessions = [talk(store, f"ses_{number}") for number, store in enumerate(stores)]
    stores[1].session("ses_empty")
    assert scan(source, stores[0].root).keys() == {session.path for session in sessions}
    assert all(source.recognises(session.path) for session in sessions)
    assert scan(source, stores[0].root / "absent") == {}


def test_a_root_may_be_one_database(source, make):
    store = make(V2, name="mine.sqlite")
    session = talk(store)
    assert source.watched(store.root / "not-yet.db") == [(store.root, False)]
    assert source.watched(store.file) == [(store.root, False)]
    assert [entry.path for entry in source.touched(store.file, f"{store.file}-wal", print)] == [session.path]
    assert list(scan(source, store.file)) == [session.path]


def test_a_database_with_both_sets_of_tables_gives_each_message_once(source, make):
    old = talk(make(V1))
    new = old.copy_to(make(V2), old.id)
    new.respond("After the upgrade")
    assert list(scan(source, old.store.root)) == [old.path]
    assert [each.text for each in read_all(source, old.path).of(Reply)] == ["Hi", "After the upgrade"]
    old.store.now = new.store.now
    old.respond("Back in 1.x")
    assert [each.text for each in read_all(source, old.path).of(Reply)] == ["Hi", "Back in 1.x"]


def test_size_is_the_bytes_of_messages_and_parts_however_they_came(source, store):
    session = talk(store)
    for step in range(9):
        source.stat(session.path)
        session.revert(3) if step == 6 else session.respond("é" * step, bash("ls"))
    if isinstance(store, Shards):
        ids = [message.id for message in session.messages]
        expected = sum(
            f.stat().st_size for f in store.root.rglob("*.json") if {f.stem, f.parent.name} & {*ids}
        )
    else:
        tables = ["session_message"] if isinstance(store, V2) else ["message", "part"]
        expected = sum(len(d.encode()) for t in tables for (d,) in store.db.execute(f"SELECT data FROM {t}"))
    assert source.stat(session.path).size == expected
    assert source.stat(session.path) == OpenCodeSource().stat(session.path)


def test_an_entry_changes_with_its_own_session_alone(source, store):
    quiet, busy = talk(store, "ses_quiet"), talk(store, "ses_busy")
    before = scan(source, store.root)
    stamps = [before[busy.path].stamp]
    store.after_write = lambda: stamps.append(source.stat(busy.path).stamp)
    busy.respond("More", bash("make"))
    busy.rename("Renamed")
    after = scan(source, store.root)
    assert len(set(stamps)) >= 8
    assert stamps[-1] != stamps[-2] != stamps[-3]
    assert after[quiet.path] == before[quiet.path]
    assert after[busy.path].mtime == busy.messages[-1].info["time"]["completed"] / 1000


def test_a_row_that_is_only_in_the_wal_is_seen(source, database):
    database.db.executescript("PRAGMA wal_checkpoint(TRUNCATE); PRAGMA wal_autocheckpoint = 0")
    main = database.file.stat()
    assert scan(source, database.root) == {}
    session = talk(database)
    assert touched(source, database) == [session.path]
    assert len(read_all(source, session.path).of(Reply)) == 1
    assert database.file.stat().st_mtime_ns == main.st_mtime_ns


def test_a_commit_names_the_sessions_that_it_changed(source, database):
    sessions = [talk(database, f"ses_{number}") for number in range(20)]
    scan(source, database.root)
    message = sessions[0].respond(tool("bash", status="running"), finish=False)
    assert touched(source, database) == [sessions[0].path]
    assert touched(source, database) == []
    sessions[0].end_call(message, 1, bash("make"))
    assert touched(source, database) == [sessions[0].path]
    sessions[0].revert(2)
    sessions[1].respond("This takes the freed rowid")
    assert touched(source, database) == [sessions[0].path, sessions[1].path]


def test_a_deleted_session_is_gone(source, database):
    session, kept = talk(database), talk(database, "ses_kept")
    scan(source, database.root)
    database.db.execute(f"DELETE FROM {database.sessions} WHERE id = ?", (session.id,))
    assert list(scan(source, database.root)) == [kept.path]
    assert source.stat(session.path) is None
    with pytest.raises(SourceError, match="no such session"):
        read_all(source, session.path)


@pytest.mark.parametrize("client_running", [True, False])
def test_an_idle_database_costs_nothing_and_our_read_does_not_wake_us(later, database, work, client_running):
    session = talk(database)
    if not client_running:
        database.close()
    files, listed = sorted(os.listdir(database.root)), scan(later, database.root)
    read_all(later, session.path)
    work.clear()
    assert [touched(later, database, side) for side in ("", "-wal", "-shm")] == [[], [], []]
    assert scan(later, database.root) == listed == {session.path: later.stat(session.path)}
    assert work == []
    assert sorted(os.listdir(database.root)) == files


def test_a_write_is_looked_at_again_until_its_commit_must_have_shown(database, work):
    talk(database)
    written = os.stat(f"{database.file}-wal").st_mtime
    source = OpenCodeSource(lambda: written + 0.1)
    scan(source, database.root)
    work.clear()
    touched(source, database)
    assert work


def test_the_work_of_a_commit_grows_with_neither_the_session_nor_the_database(source, database, work):
    def cost():
        scan(source, database.root)
        follower.read()
        work.clear()
        session.respond("One more", bash("ls"))
        assert touched(source, database) == [session.path]
        assert len(follower.read()) == 5
        return len(work)

    for number in range(10):
        talk(database, f"ses_early{number}", 3)
    session = talk(database, rounds=10)
    follower = Follower(source, session.path)
    small = cost()
    for number in range(100):
        talk(database, f"ses_{number}", 3)
        session.respond("Filler", bash("ls"))
    assert cost() < small * 1.2


def test_idle_shards_are_not_opened_again(later, make, monkeypatch):
    session = talk(make(Shards), rounds=5)
    listed = scan(later, session.store.root)
    monkeypatch.setattr(files, "open_regular", pytest.fail)
    assert scan(later, session.store.root) == listed != {}


def test_a_sessions_shard_wakes_it_and_parts_are_not_watched(source, make):
    session = talk(make(Shards))
    root = session.store.root
    assert source.watched(root) == [(root, False), (root / "storage/session", True)]
    (entry,) = source.touched(root, f"{root}/storage/session/project/{session.id}.json", print)
    assert entry.path == session.path


def test_only_session_tables_can_be_read(database):
    with pytest.raises(SourceError, match="prohibited"), snapshot(str(database.file)) as opened:
        opened.all("SELECT value FROM credential")


def test_no_lock_outlives_a_read(source, database):
    session = talk(database, rounds=5)
    session.respond("Unsettled", finish=False)
    for _ in range(5):
        session.user("Queued")
    Follower(source, session.path, limit=1).read()
    assert database.db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone() == (0, 0, 0)


def lock(store):
    store.db.executescript("PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE")


def rename_column(store):
    store.db.execute(f"ALTER TABLE {store.sessions} RENAME directory TO place")


def rename_table(store):
    store.db.execute(f"ALTER TABLE {store.sessions} RENAME TO session_v9")


def overwrite(store):
    store.close()
    store.file.write_bytes(b"not a database" * 500)


def damage(store):
    store.close()
    data = store.file.read_bytes()
    store.file.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))


@pytest.mark.parametrize(
    ("harm", "cause"),
    [
        (lock, "locked"),
        (rename_column, "unknown schema"),
        (rename_table, "unknown schema"),
        (overwrite, "corrupt"),
        (damage, "corrupt"),
    ],
)
def test_an_unreadable_database_is_a_warning_and_the_rest_goes_on(source, database, make, harm, cause):
    session, other = talk(database), talk(make(V2, name="opencode-dev.db"), "ses_other")
    before, warnings = scan(source, database.root), []
    harm(database)
    listed = source.scan(database.root, lambda path, problem: warnings.append((path, cause in problem)))
    assert warnings == [(str(database.file), True)]
    assert {entry.path for entry in listed} == {session.path, other.path}
    assert source.stat(session.path) == before[session.path]
    with pytest.raises(Problem, match=cause):
        load_session(session.path, Config())


def test_a_database_that_has_no_tables_yet_is_no_warning(source, tmp_path, make):
    (tmp_path / "new").mkdir()
    (tmp_path / "new/opencode.db").touch()
    assert scan(source, tmp_path / "new") == {}
    session = talk(make(V2, "new"))
    assert touched(source, session.store) == [session.path]


@pytest.mark.parametrize("name", ["opencode.db", "backup.sqlite"])
def test_a_bare_database_path_says_what_to_add(make, name):
    store = make(V1, name=name)
    store.close()
    with pytest.raises(Problem, match="add #ses_ID"):
        load_session(store.file, Config())


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: "\ufeff\r\n" + text.replace("\n", "\r\n") + "\r\n\r\n",
        lambda text: f"Exporting session: ses_main\n{text}",
        lambda text: json.dumps(dict(reversed(json.loads(text).items()))),
    ],
)
def test_an_export_reads_like_its_session_under_any_name(source, database, tmp_path, save):
    session = talk(database, rounds=2)
    file = tmp_path / "notes#1.txt"
    file.write_bytes(save(json.dumps(session.export(), indent=2)).encode())
    assert source.recognises(str(file))
    assert source.identify(str(file)) == source.identify(session.path)
    assert read_all(source, file).events == read_all(source, session.path).events
    assert source.stat(str(file)).mtime <= source.stat(session.path).mtime


def test_an_export_listed_by_wrapped_ids_is_ordered_by_time(source, make, tmp_path):
    session = talk(make(V1), rounds=2)
    export = session.export()
    export["messages"].reverse()
    (tmp_path / "a.json").write_text(json.dumps(export))
    assert read_all(source, tmp_path / "a.json").events == read_all(source, session.path).events


def test_a_root_lists_its_exports_and_nothing_else(source, make, tmp_path):
    store, root = make(V1), tmp_path / "exports"
    parent, child = talk(store), store.session("ses_kid", parentID="ses_main")
    root.mkdir()
    whole = json.dumps(parent.export())
    files = {"a": whole, "b": json.dumps(child.export()), "cut": whole[:-40], "auth": whole}
    for name, text in (files | {"api": '{"info": {"title": "An API"}}'}).items():
        (root / f"{name}.json").write_text(text)
    warnings = []
    listed = source.scan(root, lambda path, problem: warnings.append((Path(path).name, problem[:23])))
    assert [Path(entry.path).name for entry in listed] == ["a.json", "b.json"]
    assert warnings == [("cut.json", "the export is cut short")]
    assert source.stat(str(root / "cut.json")) is None
    assert [child.identity.id for child in load_session(root / "a.json", Config()).children] == ["ses_kid"]


@pytest.fixture
def small_slices(monkeypatch):
    """One session at a time."""
    monkeypatch.setattr(session_list, "_SLICE", 1)


def test_a_first_scan_is_prepared_in_slices_and_then_sizes_nothing_again(later, database, small_slices, work):
    sessions = [talk(database, f"ses_{number}", rounds=9) for number in range(200)]
    whole = scan(OpenCodeSource(), database.root)
    at_one_go = len(work)
    assert [later.prepare(database.root) for _ in sessions] == [False] * 199 + [True]
    work.clear()
    assert scan(later, database.root) == whole
    assert len(work) < at_one_go / 4


@pytest.mark.parametrize("slices", [1, 50, 100])
def test_what_changes_between_the_slices_is_in_the_scan(source, database, small_slices, slices):
    sessions = [talk(database, f"ses_{number}", rounds=2) for number in range(100)]
    for _ in range(slices):
        source.prepare(database.root)
    sessions[0].respond("More")
    sessions[1].rename("Renamed")
    talk(database, "ses_new")
    assert scan(source, database.root) == scan(OpenCodeSource(), database.root)
    assert source.prepare(database.root)


def test_a_database_that_cannot_be_read_is_left_to_the_scan_to_name(source, tmp_path):
    (tmp_path / "opencode.db").write_text("This is no database." * 99)
    assert source.prepare(tmp_path)
    warned = []
    assert list(source.scan(tmp_path, lambda path, _: warned.append(path))) == []
    assert warned == [str(tmp_path / "opencode.db")]
