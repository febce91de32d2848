import json
import os
import shutil
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.config import load_config
from debriefd.search.index import SHARDS, shard_of
from debriefd.search.query import search, update_index
from debriefd.summary.queries import Filter
from support.claude import Transcript
from support.cli import run, write_config


def hits(*words):
    return json.loads(run("search", "--json", *words).stdout)["hits"]


def places(*words):
    return [(hit["session"], hit["turn"], hit["kind"]) for hit in hits(*words)]


def on_disk(home, word):
    files = (home / ".local/share/debriefd/search").iterdir()
    return any(word.encode() in file.read_bytes() for file in files)


@pytest.fixture
def shop(home):
    session = Transcript("shop-1").user('Why does the "café" migration fail?').read("db/alembic.ini")
    session.bash("alembic downgrade -1 --sql").say("The revision has two heads.").user("合并这两个迁移")
    session.delegate("Find the tests", "None.").write(home)
    child = session.child("Find the tests").bash("rg quokka")
    child.write(home)
    run("run", "--once", "--idle-after", "0s")
    return session


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("migration fail", [(1, "message")]),
        ("FAIL cafe migrat", [(1, "message")]),
        ("alembic", [(1, "path"), (2, "command")]),
        ("db/alembic.ini", [(1, "path")]),
        ("--sql", [(2, "command")]),
        ("two heads", [(3, "reply")]),
        ("迁移", [(4, "message")]),
        ("quokka", [(4, "command")]),
        ('"café"', [(1, "message")]),
        ("migration heads", []),
        ("ini.alembic", []),
        ("alembic OR heads", []),
        ("text:alembic", []),
        ("*", []),
    ],
)
def test_a_hit_has_every_word_and_names_its_turn(shop, words, found):
    assert places(*words.split()) == [("shop-1", *each) for each in found]


def test_no_query_is_taken_for_syntax(shop):
    config = load_config()

    @given(st.text("\"'*():^+-{}\\ \0\udc80aNEARé迁_", max_size=12))
    def check(query):
        for hit in search(config, f"{query} heads", Filter()).hits:
            assert hit.kind == "reply"

    check()
    assert "may have 500" in run("search", "x" * 501, ok=False).stderr


def test_it_reads_well_and_shows_text_as_text(home):
    words = "filler " * 40 + "the \x1b[31m<b>wombat</b> is back, token=ghp_" + "a1B2" * 9 + " filler" * 40
    Transcript("s").user("Fix it").say(words).write(home)
    title, about, line = run("search", "wombat").stdout.splitlines()
    assert (title, about) == ("Fix it", "shop · 10 Jul 2026 · claude s")
    assert line.startswith("  turn 1   agent …filler ")
    assert "<b>wombat</b>" in line
    assert "\x1b" not in line
    assert "a1B2" not in line
    assert run("search", "a1B2a1B2").stdout == "Nothing was found.\n"


def test_newest_first_with_filters_a_limit_and_no_copies(home):
    old = Transcript("old", "/srv/blog").user("Add the wombat").say("Added.")
    old.write(home)
    new = Transcript("new", start=time.time() - 3600).user("Remove the wombat").say("Removed.")
    new.write(home)
    assert [hit["session"] for hit in hits("wombat")] == ["new", "old"]
    assert [hit["session"] for hit in hits("wombat", "--since", "1d")] == ["new"]
    assert [hit["project"] for hit in hits("wombat", "--project", "BLOG")] == ["blog"]
    assert hits("wombat", "--agent", "codex") == []
    assert json.loads(run("search", "wombat", "--limit", "1", "--json").stdout)["more"]
    old.fork("fork").say("More.").write(home)
    assert len(hits("wombat")) == 2


def test_it_follows_a_session_that_grows_and_outlives_its_transcript(shop, home):
    assert places("wombat") == []
    shop.user("Now the wombat").say("Yes.").write(home)
    assert places("wombat") == [("shop-1", 5, "message")]
    assert len(places("alembic")) == 2
    shutil.rmtree(home / ".claude/projects")
    shutil.rmtree(home / ".local/share/debriefd/search")
    assert places("wombat") == [("shop-1", 5, "message")]


@pytest.mark.parametrize("way", ["forget", "forget with the store lost", "exclude", "retention"])
def test_what_is_removed_leaves_no_word_behind_and_its_neighbours_stay(home, way):
    neighbour = next(f"n{n}" for n in range(99 * SHARDS) if shard_of(f"n{n}") == shard_of("gone"))
    Transcript(neighbour).user("Keep the zebra").say("Kept.").write(home)
    path = Transcript("gone", "/srv/private").user("Hide the xylophone").say("Hidden.").write(home)
    os.utime(path, (time.time() - 9 * 86400,) * 2)
    assert len(hits("xylophone")) == 1
    assert on_disk(home, "xylophone")
    if way == "exclude":
        write_config(home, '[daemon]\nexclude = ["/srv/private"]')
        update_index(load_config())
    elif way == "retention":
        write_config(home, '[retention]\nkeep = "7d"')
        run("run", "--once")
    else:
        for file in (home / ".local/share/debriefd").glob("store.db*") if "lost" in way else ():
            file.unlink()
        run("forget", "gone")
    assert not on_disk(home, "xylophone")
    assert (hits("xylophone"), len(hits("zebra"))) == ([], 1)


def test_a_corrupt_index_is_made_anew(shop, home):
    hits("alembic")
    for file in (home / ".local/share/debriefd/search").glob("*.db"):
        file.write_bytes(b"not a database" * 100)
    assert len(hits("alembic")) == 2


def test_an_empty_home_has_nothing():
    assert hits("anything") == []
