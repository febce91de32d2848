"""One damaged page costs at most what was on it."""

import json
import shutil
import sqlite3
from contextlib import closing

from debriefd.ingest.sessions import Sessions
from support.claude import Transcript
from support.cli import run
from support.daemon import stuck

NAMES = ["a", "b", "c"]


def stored_and_deleted(daemon, home):
    paths = [
        stuck(daemon.session(name).user(f"Plan migration {name}"), f"make {name}").write(home)
        for name in NAMES
    ]
    daemon.idle().close()
    for path in paths:
        path.unlink()
    return daemon.config.data_dir / "store.db"


def first_pages(store):
    with closing(sqlite3.connect(store)) as db:
        return dict(db.execute("SELECT name, rootpage FROM sqlite_master WHERE rootpage"))


def zero(store, page):
    with store.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))


def test_sessions_whose_transcripts_are_gone_outlive_damage_to_any_table_but_their_journal(daemon, home):
    store = stored_and_deleted(daemon, home)
    sound, pages = store.read_bytes(), first_pages(store)
    assert {"streams", "spend", "conclusions", "digests"} <= pages.keys()
    for name in (name for name in pages if name != "journal" and "autoindex" not in name):
        shutil.rmtree(store.parent)
        store.parent.mkdir()
        store.write_bytes(sound)
        zero(store, pages[name])
        assert daemon.restart(crashed=True).idle().problems == {}, name
        with Sessions(daemon.config) as sessions:
            loaded = [sessions.load("claude", each) for each in NAMES]
            assert [who.id for who, _ in sessions.digests()] == NAMES, name
        assert [each.conclusions.findings[0].id for each in loaded] == ["D-STUCK-01"] * 3, name
        assert daemon.sql("SELECT count(*) FROM findings WHERE name = 'D-STUCK-01'") == [(3,)], name
        daemon.close()


def test_the_corrupt_file_is_not_kept_if_nothing_was_lost(daemon, home):
    store = stored_and_deleted(daemon, home)
    zero(store, first_pages(store)["spend"])
    run("run", "--once")
    assert len(json.loads(run("search", "migration", "--json").stdout)["hits"]) == 3
    assert list(store.parent.glob("*corrupt*")) == []


def test_a_lost_journal_is_read_again_from_a_transcript_that_is_left(daemon, home):
    Transcript("left").user("Plan the party").say("Done.").write(home)
    store = stored_and_deleted(daemon, home)
    zero(store, first_pages(store)["journal"])
    run("run", "--once")
    assert len(json.loads(run("search", "party", "--json").stdout)["hits"]) == 1
    assert len(list(store.parent.glob("*corrupt*[0-9]"))) == 1


def test_damaged_conclusions_are_drawn_again_from_the_journal(daemon, home):
    store = stored_and_deleted(daemon, home)
    for value in (b"[]", b"{", b'{"findings": [1]}', 7):
        with closing(sqlite3.connect(store)) as db, db:
            db.execute("UPDATE conclusions SET data = ?", (value,))
            db.execute("UPDATE streams SET resumable = 0")
        assert "D-STUCK-01" in run("report", "--session", "a").stdout


def test_a_damaged_digest_is_made_again_from_the_journal(daemon, home):
    store = stored_and_deleted(daemon, home)
    with Sessions(daemon.config) as sessions:
        sound = list(sessions.digests())
    with closing(sqlite3.connect(store)) as db, db:
        db.execute("UPDATE digests SET data = substr(data, 1, 40) WHERE name = 'b'")
    with Sessions(daemon.config) as sessions:
        assert list(sessions.digests()) == sound
