import re

import duckdb
import pytest

from support import ROOT
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import corrected

PRICES = "[prices.test]\ninput = 1000000\noutput = 2000000"
DOCUMENTED = re.findall(r"```sql\n(.*?)```", (ROOT / "docs/export.md").read_text(), re.S)


@pytest.fixture
def out(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "exports"


def ask(query):
    with duckdb.connect() as db:
        db.execute(DOCUMENTED[0])
        return db.execute(query).fetchall()


def files(out):
    return {file: file.read_bytes() for file in out.rglob("*") if file.is_file()}


def test_two_homes_with_a_session_in_both_give_the_right_totals(out, tmp_path, monkeypatch):
    """Each response is 10 tokens in and 5 out, which is $20."""
    shared = corrected(Transcript("shared").user("Add babel to the shop"))
    homes = {"laptop": [shared, Transcript("own", "/srv/blog").user("Hi").bash("make", "boom", code=2)]}
    homes["desk"] = [corrected(Transcript("shared").user("Add babel to the shop")).say("One more.")]
    for machine, sessions in homes.items():
        monkeypatch.setenv("HOME", str(tmp_path / machine))
        write_config(tmp_path / machine, PRICES)
        for session in sessions:
            session.write(tmp_path / machine)
        run("run", "--once", "--idle-after", "0s")
        run("export", out, "--machine", machine)
    assert {path.name for path in out.glob("usage/*")} == {"machine=laptop", "machine=desk"}
    assert ask(DOCUMENTED[1]) == [("shop", 1, 45, 60.0), ("blog", 1, 15, 20.0)]
    assert [row[1:] for row in ask(DOCUMENTED[2])] == [("shop", 1)]
    assert ask("SELECT turns FROM sessions WHERE session = 'shared'") == [(3,)]
    assert ask("SELECT count(*) FROM findings WHERE kind = 'failure'") == [(1,)]
    assert ask(DOCUMENTED[3]) == []


def test_it_adds_only_what_is_new_and_text_only_when_asked(out, home):
    session = corrected(Transcript().user("Add babel to the shop"))
    session.write(home)
    run("run", "--once", "--idle-after", "0s")
    run("export", out)
    first = files(out)
    assert ask("SELECT title, quote FROM sessions, corrections") == [(None, None)]
    assert "Nothing new" in run("export", out).stdout
    assert files(out) == first

    session.say("Done.").write(home)
    assert "1 session, 1 response" in run("export", out).stdout
    assert first.items() < files(out).items()
    assert ask("SELECT count(*), count(cost) FROM usage") == [(3, 0)]

    run("run", "--once", "--idle-after", "0s")
    run("export", out, "--text")
    assert ask("SELECT title, quote FROM sessions, corrections") == [
        ("Add babel to the shop", "no, don't use pip, use uv")
    ]


def test_what_is_excluded_stays_out_and_a_damaged_file_is_named(out, home):
    Transcript(cwd="/srv/private").user("Hi").say("Hello.").write(home)
    run("run", "--once", "--idle-after", "0s")
    write_config(home, '[daemon]\nexclude = ["/srv/private"]')
    run("export", out)
    assert ask("SELECT * FROM sessions") == ask("SELECT * FROM usage") == []
    damaged = next(out.rglob("*.parquet"))
    damaged.write_text("oops")
    assert f"{damaged} is damaged" in run("export", out, ok=False).stderr
