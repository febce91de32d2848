"""The plain tables: sessions, usage and findings."""

import os

import pytest

from debriefd.processors.tables import Mark
from debriefd.store import retention, tables
from support import ROOT
from support.claude import SESSION, START, Transcript
from support.cli import run, write_config
from support.daemon import corrected, stuck

OWN = "FROM sessions JOIN members ON session = sessions.stream JOIN {} AS t ON t.stream = members.stream"


def output_by_session(daemon):
    return dict(daemon.sql(f"SELECT name, sum(output) {OWN.format('usage')} WHERE NOT copy GROUP BY name"))


def findings(daemon):
    query = f"SELECT sessions.name, kind, count(*) {OWN.format('findings')} WHERE NOT copy AND kind != 'rule'"
    return set(daemon.sql(f"{query} GROUP BY 1, 2"))


def test_a_live_session_has_its_rows_before_it_is_written_up(daemon, home):
    session = Transcript().user("Fix the cart").bash("make", code=2).delegate("Find the tests", "None.")
    session.child("Find the tests").read("test_cart.py").say("None.").write(home)
    session.now += 600
    session.interrupt().user("Go on").say("Done.").write(home)
    daemon.work()
    columns = "agent, name, project, root, branch, title, started, turns, calls"
    assert daemon.sql(f"SELECT {columns} FROM sessions") == [
        ("claude", SESSION, "shop", "/srv/shop", "main", "Fix the cart", START + 1, 3, 2)
    ]
    by_day = "SELECT project, model, date(time, 'unixepoch'), sum(input), sum(output), sum(cost)"
    assert daemon.sql(f"{by_day} {OWN.format('usage')} GROUP BY 1, 2, 3") == [
        ("shop", "test", "2026-07-10", 50, 25, None)
    ]
    assert daemon.sql("SELECT turn, worked, waited FROM usage WHERE turn ORDER BY turn") == [
        (1, 1, 0),
        (2, 2, 0),
        (3, 1, 0),
    ]
    assert findings(daemon) == {(SESSION, "failure", 1), (SESSION, "interruption", 1)}


def test_the_documented_query_counts_a_sub_agent_whose_session_was_never_seen(daemon, home):
    Transcript().user("Fix it").say("Done.").write(home)
    Transcript("unseen").child("Find the tests").say("None.").write(home)
    page = (ROOT / "docs/formats.md").read_text()
    query = page.partition("```sql")[2].partition("```")[0]
    assert daemon.work().sql(query) == [(None, "test", "2026-07-10", 5), ("shop", "test", "2026-07-10", 5)]


def test_the_rows_do_not_depend_on_how_the_lines_came(daemon, home):
    session = corrected(stuck(Transcript().user("Fix it"))).together(
        ("Bash", {"command": "a"}), ("Bash", {"command": "b"})
    )
    path = session.write(home)
    whole = [daemon.idle().sql(f"SELECT * FROM {table}") for table in ("sessions", "usage", "findings")]
    assert {row[3] for row in whole[2]} == {"rule", "correction", "failure"}
    daemon.close()
    (daemon.config.data_dir / "store.db").unlink()
    path.unlink()
    daemon.restart()
    for line in session.lines():
        with path.open("ab") as file:
            file.write(line)
        daemon.work()
    assert [
        daemon.idle().sql(f"SELECT * FROM {table}") for table in ("sessions", "usage", "findings")
    ] == whole


@pytest.mark.parametrize("how", ["forgotten", "expired"])
def test_what_forks_copy_counts_once_also_when_the_original_has_gone(daemon, home, how):
    write_config(home, '[retention]\nkeep = "7d"')
    original = corrected(Transcript("original").user("Fix it"))
    for days, session in (
        (8, original),
        (2, original.fork("first").say("One.")),
        (1, original.fork("second").say("Two.")),
    ):
        os.utime(session.write(home), (daemon.clock.now - days * 86400,) * 2)
    assert output_by_session(daemon.idle()) == {"original": 10, "first": 5, "second": 5}
    assert findings(daemon) == {("original", "correction", 1)}
    if how == "expired":
        retention.enforce(daemon.config, daemon.parts.scheduler.store, daemon.clock.now)
    else:
        daemon.close()
        run("forget", "original")
    assert output_by_session(daemon) == {"first": 15, "second": 5}
    assert findings(daemon) == {("first", "correction", 1)}
    for table in ("sessions", "usage", "findings"):
        assert daemon.sql(f"SELECT DISTINCT stream FROM {table} ORDER BY 1") == [(2,), (3,)]


def test_of_a_response_that_was_copied_unfinished_the_finished_one_counts(daemon, home):
    early = Transcript("early").user("Fix it").say("Looking.")
    late = early.fork("late")
    usage = {"usage": {"input_tokens": 10, "output_tokens": 90}}
    late.records[-1] = late.records[-1] | {"message": late.records[-1]["message"] | usage}
    early.write(home)
    daemon.work()
    late.write(home)
    assert output_by_session(daemon.idle()) == {"late": 90}


def test_a_write_up_rewrites_only_the_marks_that_have_changed(daemon, home):
    Transcript().user("Fix it").bash("make", code=2).bash("make all", code=2).say("No luck.").write(home)
    db = daemon.idle().parts.scheduler.store.db
    first, _ = (key for (key,) in daemon.sql("SELECT key FROM usage WHERE failed"))
    marks = {first: Mark(0.5, None, True)}
    tables.replace_marks(db, [1], marks)
    assert daemon.sql("SELECT key, cost FROM usage WHERE failed OR cost") == [(first, 0.5)]
    before = db.total_changes
    tables.replace_marks(db, [1], marks)
    assert db.total_changes == before
