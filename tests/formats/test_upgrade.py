"""From the stores of earlier releases to today's."""

import json
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from debriefd.store.ledger import Ledger
from debriefd.store.schema import VERSION
from debriefd.store.writer import Store
from debriefd.summary.queries import Filter, Summary
from support.agents import troubled
from support.claude import START, Transcript
from support.cli import run
from support.daemon import Stepped, caught_up_daemon, corrected

ONCE = ("run", "--once", "--idle-after", "0s")
TOKENS = """
    SELECT name, count(*), sum(output) FROM sessions JOIN members ON session = sessions.stream
    JOIN usage ON usage.stream = members.stream WHERE agent = 'claude' AND NOT copy GROUP BY name
"""


def test_old_sessions_gain_their_usage_and_that_of_deleted_ones_is_unknown(version_1):
    version_1.delete_half()
    run(*ONCE)
    tokens = {name: (responses, output) for name, responses, output in version_1.sql(TOKENS)}
    assert tokens == {"alive": (17, 85), "fork": (1, 5), "kept": (17, None), "waiting": (5, None)}
    assert {name for (name,) in version_1.sql("SELECT name FROM sessions")} == {
        *version_1.deleted,
        *version_1.left,
    }
    corrections = (
        "SELECT count(*) FROM findings JOIN sessions USING (stream) WHERE kind = 'correction' AND NOT copy"
    )
    assert version_1.sql(f"{corrections} AND sessions.name = 'kept'") == version_1.sql(
        f"{corrections} AND sessions.name = 'alive'"
    )
    assert version_1.sql(f"{corrections} AND sessions.name = 'fork'") == [(0,)]


def test_a_deleted_sessions_files_are_left_as_they_are_and_the_upgrade_is_done_once(version_1):
    files = [file for name in version_1.deleted for file in version_1.config.reports_dir.glob(f"*/{name}.*")]
    before = [file.read_bytes() for file in files]
    version_1.delete_half()
    run(*ONCE)
    assert len(files) == 8
    assert [file.read_bytes() for file in files] == before
    revisions = version_1.sql("SELECT revision FROM streams")
    run(*ONCE)
    assert version_1.sql("SELECT revision FROM streams") == revisions


def test_what_only_todays_code_finds_is_not_delivered_but_what_is_said_later_is(version_1, home):
    """To have found nothing, the release is given an empty log, index and ledger."""
    config = version_1.config
    version_1.sql("DELETE FROM outbox")
    for file in (config.reflection_log, config.index_file, config.data_dir / "ledger.db"):
        file.unlink()
    with Ledger(config.data_dir) as ledger:
        ledger.put("forgotten", "claude:forgotten", 1)
    daemon = Stepped(home)
    daemon.clock.now = START + 60
    assert daemon.restart().idle().alerts == []
    daemon.close()
    run(*ONCE, "--since", "all")
    assert not config.index_file.exists()
    run("reflect", "--json")
    assert not config.reflection_log.exists() or version_1.log() == []
    later = Transcript("alive", start=START + 9000)
    later._ids = 1000
    corrected(later, "no, I said to use tabs").write(home)
    run(*ONCE)
    assert ["use tabs" in line for line in version_1.log()] == [True]


def test_commands_leave_the_store_alone_while_an_earlier_daemon_has_it(version_1):
    version_1.delete_half()
    with caught_up_daemon(version_1.config.data_dir):
        assert "older release" in json.loads(run("status", "--json").stdout)["problems"]["store"]
        run("report", "--session", "alive")
        assert "older release" in run("report", "--session", "kept", ok=False).stderr
        run(*ONCE, ok=False)
    assert version_1.sql("PRAGMA user_version") == [(1,)]
    with Ledger(version_1.config.data_dir) as ledger:
        assert ledger.db.execute("PRAGMA user_version").fetchone() == (1,)


def test_forget_works_on_a_store_that_no_daemon_has_upgraded(version_1):
    version_1.delete_half()
    run("forget", "kept")
    assert "not found" in run("report", "--session", "kept", ok=False).stderr
    run("report", "--session", "waiting")


KILLED_AT = """
import os, sqlite3, sys
from debriefd.cli.group import debriefd
connect = sqlite3.connect
def traced(*arguments, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(lambda statement: sys.argv[1] in statement and os.kill(os.getpid(), 9))
    return db
sqlite3.connect = traced
debriefd(sys.argv[2:])
"""


@pytest.mark.parametrize(
    "statement", ["ADD stale", "user_version = 3", "INSERT INTO usage", "REPLACE INTO conclusions"]
)
def test_a_kill_during_the_upgrade_loses_nothing(version_1, statement):
    log = version_1.delete_half().log()
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, statement, *ONCE], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    run("report", "--session", "kept")
    run(*ONCE)
    assert version_1.sql("PRAGMA user_version") == [(VERSION,)]
    assert sorted(version_1.sql(TOKENS)) == [
        ("alive", 17, 85),
        ("fork", 1, 5),
        ("kept", 17, None),
        ("waiting", 5, None),
    ]
    assert len(version_1.log()) == len(log) + 1
    report = json.loads(run("report", "--session", "kept", "--json").stdout)
    assert report["findings"] == version_1.deleted["kept"]["report"]["findings"]


def test_the_history_of_agents_that_are_new_is_read_and_only_a_wait_under_way_is_told(version_1, home):
    with closing(Stepped(home)) as daemon:
        start = daemon.clock.now - 600
        troubled("pi", start).write(home)
        question = ("ask_user", {"question": "Which database?"})
        troubled("copilot", start + 10).use(*question).quit().write(home)
        troubled("copilot", start - 7200).use(*question).write(home)
        waiting = troubled("copilot", start + 20).use(*question)
        waiting.write(home)
        daemon.idle()
        assert [(each["id"], each["session"]) for each in daemon.echoed] == [("D-WAIT-01", waiting.id)]
    assert version_1.sql("SELECT count(*) FROM sessions WHERE agent IN ('copilot', 'pi')") == [(4,)]


@pytest.mark.parametrize("statement", ["RENAME TO snapshots", "DROP TABLE upgraded", "REPLACE INTO digests"])
def test_a_kill_during_the_upgrade_from_version_2_loses_nothing(judged, statement):
    log, index = judged.log(), judged.config.index_file.read_text()
    corrections = "SELECT stream, key, copy, time, turn, name FROM findings WHERE kind = 'correction'"
    figures = judged.sql("SELECT * FROM usage"), judged.sql(corrections)
    killed = subprocess.run([sys.executable, "-c", KILLED_AT, statement, *ONCE], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert run(*ONCE, "--json").stdout == ""
    assert (judged.log(), judged.config.index_file.read_text()) == (log, index)
    assert figures == (judged.sql("SELECT * FROM usage"), judged.sql(corrections))
    assert {name for (name,) in judged.sql("SELECT name FROM digests")} >= {*judged.deleted, *judged.left}


def test_the_figures_of_version_2_are_there_before_anything_is_derived_again(judged):
    def figures():
        summary = Summary(judged.config, Filter())
        return {row.id: (row.spend, row.trouble.labels.count("correction")) for row in summary.sessions()}

    carried = figures()
    assert any(corrections and spend.tokens for spend, corrections in carried.values())
    run(*ONCE)
    assert carried.items() <= figures().items()


def test_an_upgraded_store_has_the_tables_of_a_new_one(release, tmp_path):
    run(*ONCE)
    columns = """
        SELECT m.type, m.name, c.name, c.type, c."notnull", c.dflt_value, c.pk
        FROM sqlite_master AS m LEFT JOIN pragma_table_info(m.name) AS c ORDER BY 1, 2, c.cid
    """
    with Store(tmp_path / "new") as new:
        assert release.sql(columns) == new.db.execute(columns).fetchall()
