import json
import os
import random
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.config import load_config
from debriefd.core.errors import Problem
from debriefd.daemon import nightly
from debriefd.daemon.doctor import examine
from debriefd.daemon.nightly import Nightly
from debriefd.ingest.forget import forget
from debriefd.ingest.sessions import Sessions
from debriefd.search import index
from debriefd.search.query import search, update_index
from debriefd.summary.queries import Filter
from support.claude import SESSION, Transcript
from support.cli import run, write_config


def hits(*words):
    return json.loads(run("search", "--json", *words).stdout)["hits"]


def places(*words):
    return [(hit["session"], hit["turn"], hit["kind"]) for hit in hits(*words)]


def data(home):
    return home / ".local/share/debriefd"


def on_disk(home, word):
    """The files that have it. FTS5 leaves out as much of a word's start as the word before it has too."""
    files = (file for file in data(home).rglob("*") if file.is_file())
    return [file.name for file in files if word[2:].encode() in file.read_bytes()]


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
        for hit in search(config, f"{query} heads", Filter(), 30):
            assert hit.found.kind == "reply"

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
    (data(home) / "search.db").unlink()
    assert places("wombat") == [("shop-1", 5, "message")]


@pytest.mark.parametrize("way", ["forget", "forget with the store lost", "exclude", "retention"])
def test_what_is_removed_leaves_no_word_behind_and_its_neighbours_stay(home, way):
    for neighbour in ("before", "later"):
        Transcript(neighbour).user(f"Keep the zebra {neighbour}").say("Kept.").write(home)
    path = Transcript("gone", "/srv/private").user("Hide the xylophone").say("Hidden.").write(home)
    os.utime(path, (time.time() - 9 * 86400,) * 2)
    assert len(hits("xylophone")) == 1
    assert "search.db" in on_disk(home, "xylophone")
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
    left = on_disk(home, "xylophone")
    # To exclude a project hides what is stored of it, and deletes nothing that cannot be had again.
    assert "search.db" not in left if way == "exclude" else left == []
    assert "search.db" in on_disk(home, "zebra")
    assert (hits("xylophone"), len(hits("zebra"))) == ([], 2)


@pytest.mark.parametrize("seed", range(8))
def test_no_word_that_a_session_ever_had_outlasts_it_in_the_index(tmp_path, seed):
    choose, ever, now = random.Random(seed), {}, {}
    for step in range(40):
        name = f"claude:{choose.randrange(8)}"
        if name in now and choose.random() < 0.4:
            index.remove(tmp_path, [name])
            written = b"".join(file.read_bytes() for file in tmp_path.glob("search*"))
            assert not [word for word in ever.pop(name)[::40] if word[8:].encode() in written]
            del now[name]
            now = now if (tmp_path / "search.db").exists() else {}
            continue
        words = [f"{choose.getrandbits(96):024x}" for _ in range(choose.choice((1, 5, 900)))]
        ever.setdefault(name, []).extend(words)
        now[name] = [*now.get(name, [])[: choose.randrange(4)], " ".join(words)]
        with index.opened(tmp_path) as opened:
            texts = [index.Text("reply", "key@", 1, False, text) for text in now[name]]
            opened.put([(name, str(step), texts)])
            assert all(len(opened.matching(text[:24])) == 1 for own in now.values() for text in own)


@pytest.mark.parametrize("damage", ["all", "later pages", "texts", "another format"])
def test_a_damaged_index_is_made_anew(shop, home, damage):
    file = data(home) / "search.db"
    if damage in ("all", "later pages"):
        file.write_bytes(file.read_bytes()[: 4096 * (damage != "all")].ljust(file.stat().st_size, b"?"))
    else:
        with closing(sqlite3.connect(file, isolation_level=None)) as db:
            db.execute("UPDATE texts SET data = x'00'" if damage == "texts" else "PRAGMA user_version = 9999")
    assert len(hits("alembic")) == 2


def test_the_write_up_indexes_so_that_a_search_loads_no_session(home, monkeypatch):
    Transcript("alone").user("Feed the quokka").say("Fed.").write(home)
    parent = Transcript("parent").user("Look").delegate("Find it", "None.")
    parent.write(home)
    parent.child("Find it").bash("rg quokka").write(home)
    run("run", "--once", "--idle-after", "0s")
    monkeypatch.setattr(Sessions, "load", lambda *_: pytest.fail("a session was loaded"))
    assert {hit.session for hit in search(load_config(), "quokka", Filter(), 30)} == {"alone", "parent"}


@pytest.mark.parametrize("command", [("search", "alembic"), ("forget", "shop-1")])
def test_the_index_of_an_earlier_release_is_removed(shop, home, command):
    (folder := data(home) / "search").mkdir()
    for name in ("lock", "07-1.db"):
        (folder / name).write_text("alembic")
    run(*command)
    assert not folder.exists()


def test_without_fts5_only_search_is_lost(daemon, home, monkeypatch):
    monkeypatch.setattr(index, "_SCHEMA", index._SCHEMA.replace("fts5", "missing"))
    Transcript(start=daemon.clock.now - 3600).user("Fix the cart").say("Fixed.").write(home)
    assert daemon.idle().report_path().exists()
    config = daemon.config
    assert isinstance(nightly._reflect(config, datetime.now().astimezone()), Nightly)
    assert [check.verdict for check in examine() if "without FTS5" in check.finding] == ["note"]
    with pytest.raises(Problem, match="without FTS5"):
        search(config, "cart", Filter(), 30)
    daemon.close()
    assert forget(config, "claude", SESSION)
    assert not daemon.report_path().exists()


def test_all_that_a_user_may_remember_is_found_once_the_transcript_is_gone(home):
    question = {"question": "Which queue?", "options": [{"label": "RabbitMQ"}, {"label": "Kafka"}]}
    session = Transcript("s").user("filler " * 1500 + "the okapi " + "filler " * 1500)
    session.read("UserProfileCard.tsx").call("ExitPlanMode", {"plan": "# Steps\n\nShard the ledger"})
    session.call("AskUserQuestion", {"questions": [question]})
    session.bash("make", "step\n" * 300 + "KeyError: 'tenant'\n" + "step\n" * 300, code=1)
    session.user("<command-name>/review-loop</command-name>").say("Reviewed.")
    session.raw({"type": "custom-title", "customTitle": "tangerine-rollout", "sessionId": "s"})
    path = session.write(home)
    run("run", "--once", "--idle-after", "0s")
    path.unlink()
    expected = {
        "okapi": (1, "message"),
        "ProfileCard": (1, "path"),
        "shard ledger": (2, "plan"),
        "kafka": (3, "reply"),
        "KeyError: 'tenant'": (4, "error"),
        "/review-loop": (5, "message"),
        "tangerine": (1, "title"),
    }
    assert {words: places(words) for words in expected} == {w: [("s", *at)] for w, at in expected.items()}
    assert "the okapi" in hits("okapi")[0]["snippet"]


def test_each_of_many_failures_is_found_and_what_else_was_printed_is_not_kept(home):
    failures = [f"FAILED tests/test_cart.py::test_case_{number:02}" for number in range(20)]
    output = "\n".join(
        [*["collecting"] * 50, "customer list", "(pass) errors are shown", *failures, "20 failed"]
    )
    Transcript("s").user("Test it").bash("pytest", output, code=1).bash("pytest", output, code=1).write(home)
    assert places(failures[12]) == [("s", 1, "error"), ("s", 2, "error")]
    assert places("customer") == places("errors are shown") == []


@pytest.mark.parametrize(
    "line",
    [
        "     | Cannot find path 'C:\\shop' because it does not exist.",
        "[14:09:00] web:build: Task 2 failed: no rate",
        '    raise RateError("no rate", country)',
        f"error: {'the rate of this country ' * 15}is missing",
    ],
)
def test_a_pasted_line_of_a_long_failure_is_found_whole_or_cut(home, line):
    output = "\n".join([*["collecting"] * 50, line, *(f"error: case {number}" for number in range(9))])
    Transcript("s").user("Test it").bash("make", output, code=1).write(home)
    assert places(line) == places(line[:209]) == [("s", 1, "error")]


GLOB, NO_MATCH = "grep -r tax --include=*.py .", "zsh: no matches found: --include=*.py"
QUOTED = "grep -r tax --include='*.py' ."


@pytest.mark.parametrize(
    ("then", "worked"),
    [
        (lambda s: s.bash("ls").bash(QUOTED), f"`{QUOTED}`"),
        (lambda s: s.edit("cart.py").bash(GLOB), "the same call, after editing cart.py"),
        (lambda s: s.edit("a.py").bash("uv sync").bash(GLOB), "the same call, after editing a.py, `uv sync`"),
        (lambda s: s.bash("git status").bash(GLOB), "the same call"),
        (lambda s: s.bash("touch a.py").bash(GLOB), None),
        (lambda s: s.bash("git reset --hard").bash(GLOB), None),
        (lambda s: s.bash("rm -rf data").edit("cart.py").bash(QUOTED), None),
        (lambda s: s.edit("a.py").bash("HUSKY=0 npm ci").bash(GLOB), None),
        (lambda s: s.bash("git stash && make", "make: *** no rule", code=2).bash(GLOB), None),
        (lambda s: s.bash("grep -r tax ."), None),
        (lambda s: s.bash("ls").bash("git status"), None),
        (lambda s: s.bash(QUOTED, "grep: broken", code=2), None),
        (lambda s: s.bash(f"{GLOB} | tail", "zsh: command not found: tail"), None),
        (lambda s: s.use("Bash", command=QUOTED), None),
    ],
)
def test_an_error_says_what_worked_only_if_the_same_job_succeeded(home, then, worked):
    session = Transcript("s").user("Why no matches found?").bash(GLOB, NO_MATCH, code=1)
    then(session)
    session.write(home)
    assert [hit["worked"] for hit in hits("no matches found") if hit["kind"] == "error"] == [worked]
    every = search(load_config(), "no matches found", Filter(project="shop"), 30)
    (hit,) = (each for each in every if each.found.kind == "error")
    assert (hit.found.turn, hit.found.worked) == (1, worked or "")


@pytest.mark.parametrize(
    ("command", "worked"),
    [
        ("cd api && make deploy", "the same call"),
        ("make deploy 2>&1 | tail -3", None),
        ("make deploy || true", None),
        ("make deploy; echo over", None),
        ("make deploy &", None),
        ("git push --force", None),
    ],
)
def test_the_same_call_worked_only_by_its_own_exit_code_and_past_no_safeguard(home, command, worked):
    Transcript("s").user("Ship it").bash(command, "fatal: the tide is out", code=1).bash(command).write(home)
    assert [hit["worked"] for hit in hits("tide is out")] == [worked]


def test_the_best_matches_come_first(home):
    for age, (name, asked, said) in enumerate(
        (
            ("apart", "The total of the cart", "Yes."),
            ("said", "Hi", "Cart total."),
            ("asked", "Cart total?", "No."),
        )
    ):
        Transcript(name, start=1.78e9 - 3600 * age).user(asked).say(said).write(home)
    assert [hit["session"] for hit in hits("cart total", "--sort", "recent")] == ["apart", "said", "asked"]
    assert [hit["session"] for hit in hits("cart total")] == ["asked", "said", "apart"]


def test_an_empty_home_has_nothing():
    assert hits("anything") == []
