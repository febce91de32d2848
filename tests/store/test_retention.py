import os
import random

import pytest

from debriefd.config import load_config
from debriefd.search import index
from debriefd.store import retention
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.daemon import corrected


def written(home, daemon, name, days, text="Done."):
    session = corrected(Transcript(name).user("Fix it")).say(text)
    os.utime(session.write(home), (daemon.clock.now - days * 86400,) * 2)
    return session


def enforce(daemon):
    return retention.enforce(daemon.config, daemon.parts.scheduler.store, daemon.clock.now)


def test_old_sessions_go_and_are_not_read_again_until_they_resume(daemon, home):
    write_config(home, '[retention]\nkeep = "7d"')
    old = written(home, daemon, "old", 8)
    written(home, daemon, "new", 6)
    assert enforce(daemon.work()) == 1
    daemon.restart().idle()
    assert [file.name for file in sorted(daemon.config.reports_dir.rglob("*.*"))] == [
        "new.md",
        "new.timeline.json",
    ]
    assert daemon.parts.scheduler.store.journal(1) == []
    old.say("Back.").write(home)
    assert "6 records" in daemon.idle().report("old")
    assert len(daemon.log()) == 2


def test_a_size_limit_takes_the_oldest_first(daemon, home):
    write_config(home, "[retention]\nmax_mb = 1")
    choose = random.Random(1)
    for days in range(1, 5):
        session = Transcript(f"day-{days}").user("Talk")
        for _ in range(150):
            session.say(choose.randbytes(1990).hex())
        os.utime(session.write(home), (daemon.clock.now - days * 86400,) * 2)
    assert enforce(daemon.work()) == 2
    assert sorted(file.stem for file in daemon.config.reports_dir.rglob("*.md")) == ["day-1", "day-2"]
    assert (daemon.config.data_dir / "store.db").stat().st_size < 1 << 20


def test_nothing_goes_by_default(daemon, home):
    written(home, daemon, "old", 29)
    assert enforce(daemon.work().after(days=4000)) == 0


def test_forget_leaves_no_trace_in_our_folder_and_lasts(daemon, home):
    session = Transcript().user("Plan the surprise party").launch("Find a surprise venue")
    session.write(home)
    session.child("Find a surprise venue").say("Done.").write(home)
    written(home, daemon, "other", 1)
    daemon.idle().close()
    assert f"Forgot {SESSION}" in run("forget", SESSION[:8]).stdout
    assert not any(b"surprise" in file.read_bytes() for file in daemon.config.data_dir.rglob("*.*"))
    session.say("More.").write(home)
    (daemon.config.data_dir / "store.db").unlink()
    assert not daemon.restart().idle().report_path().exists()
    assert [row.name for row in daemon.parts.scheduler.store.streams()] == ["other"]


def test_a_start_does_not_purge_a_forgotten_session_again(daemon, home, monkeypatch):
    written(home, daemon, SESSION, 1)
    daemon.idle().close()
    run("forget", SESSION)
    monkeypatch.setattr(index, "remove", lambda *_: pytest.fail("it was purged again"))
    daemon.restart().work()


def test_forget_takes_the_projects_folder_out_of_the_ledger(daemon, home):
    corrected(Transcript(cwd="/srv/merger/plans").user("Fix it")).write(home)
    daemon.idle().close()
    ledger = daemon.config.data_dir / "ledger.db"
    assert b"merger" in ledger.read_bytes()
    run("forget", SESSION)
    assert b"merger" not in ledger.read_bytes()


def test_forget_needs_one_known_session(daemon, home):
    written(home, daemon, "abc1", 1)
    written(home, daemon, "abc2", 1)
    assert "ambiguous" in run("forget", "abc", ok=False).stderr
    assert "not found" in run("forget", "xyz", ok=False).stderr
    assert "not found" in run("forget", "", ok=False).stderr


def test_a_cold_sessions_derived_state_is_shed_and_comes_back_when_it_is_needed(daemon, home):
    session = (
        Transcript().user("Fix it").launch("Mend it").read("aa.py").read("bb.py").read("cc.py").read("aa.py")
    )
    session.write(home)
    child = session.child("Mend it")
    child.write(home)
    enforce(daemon.idle())
    assert daemon.sql("SELECT count(*) FROM rows") == [(0,)]
    assert daemon.restart().work().parts.scheduler.written == 0

    child.edit("tax.py").write(home)
    assert "`tax.py`" in daemon.idle().report()
    assert "missed parallelism (WARN, proven)" in daemon.report()
    enforce(daemon)
    session.read("aa.py").write(home)
    assert "redundant read (WARN, proven)" in daemon.idle().report()


@pytest.mark.parametrize("keep", ["0", "0d", "6m", "120m", "30s", "0.1h", "6M"])
def test_a_time_to_keep_that_cannot_be_meant_is_refused(home, keep):
    write_config(home, f'[retention]\nkeep = "{keep}"')
    assert f"retention.keep is '{keep}', which would delete" in run("run", "--once", ok=False).stderr


@pytest.mark.parametrize(("keep", "hours"), [("12h", 12), ("1h30m", 1.5), ("180d", 4320), ("all", 8760000)])
def test_hours_and_days_are_taken(home, keep, hours):
    write_config(home, f'[retention]\nkeep = "{keep}"')
    assert load_config().retention.keep.total_seconds() == hours * 3600


def test_retention_says_what_it_removed(daemon, home, capfd):
    write_config(home, '[retention]\nkeep = "7d"')
    gone = written(home, daemon, "gone", 9).path(home)
    written(home, daemon, "old", 8)
    daemon.work()
    gone.unlink()
    enforce(daemon)
    old, gone = capfd.readouterr().err.splitlines()
    assert 'retention.keep = "7d" removed claude session old' in old
    assert old.endswith("its transcript remains")
    assert gone.endswith("its transcript is gone too")


@pytest.mark.parametrize("store", ["kept", "lost"])
@pytest.mark.parametrize("how", ["forget", "retention"])
def test_reports_are_removed_wherever_they_were_written(daemon, home, how, store):
    session = written(home, daemon, "old", 1)
    for paths in ("", 'reports = "~/first"', 'reports = "~/second"'):
        write_config(home, f"[paths]\n{paths}")
        session.say("More.").write(home)
        daemon.restart().idle().close()
    others = [home / "second/claude/notes.md", home / "first/claude/older.md"]
    for file in (*others, home / "first/claude/old.html", home / "first/claude/.old.md.tmp"):
        file.write_text("Text")
    assert len(list(home.rglob("old.md"))) == 3
    session.path(home).unlink()
    if store == "lost":
        (daemon.config.data_dir / "store.db").unlink()
    write_config(home, '[paths]\nreports = "~/third"\n[retention]\nkeep = "7d"')
    if how == "forget":
        run("forget", "old")
    else:
        assert enforce(daemon.restart().after(days=6)) == 0
        assert enforce(daemon.after(days=2)) == 1
    assert sorted(file for file in home.glob("**/claude/*")) == sorted(others)


@pytest.mark.parametrize(
    "copy",
    ["-srv-shop/{}.sync-conflict-20260101-101010-ABCDEFG.jsonl", ".stversions/{}~20260101-101010.jsonl"],
)
def test_a_sync_tools_copy_does_not_undo_forget(daemon, home, copy):
    path = written(home, daemon, SESSION, 1).path(home)
    daemon.idle().close()
    run("forget", SESSION)
    copy = home / ".claude/projects" / copy.format(SESSION)
    copy.parent.mkdir(exist_ok=True)
    copy.write_bytes(path.read_bytes())
    assert daemon.restart().idle().sql("SELECT name FROM streams") == []


@pytest.mark.parametrize("is_stored", [False, True])
def test_forget_names_a_fork_that_holds_the_same_messages_or_takes_it_too(daemon, home, is_stored):
    original = daemon.session("original").user("Draft the PRIVATEWORD letter").say("Done.")
    for session in (
        original,
        original.fork("fork").user("Go on").say("Yes."),
        daemon.session("other").user("Hi"),
    ):
        session.write(home)
    if is_stored:
        daemon.idle().close()
    said = run("forget", "original").stdout
    assert ("also in fork." in said, "other" in said) == (True, False)
    assert "Forgot fork" in run("forget", "original", "--forks").stdout
    assert "PRIVATEWORD" not in run("search", "letter").stdout


@pytest.mark.parametrize("damaged", ["ledger.db", "forgotten.txt"])
def test_damage_to_one_file_brings_no_forgotten_session_back(daemon, home, config, damaged):
    daemon.session().user("Draft the PRIVATEWORD letter").say("Done.").write(home)
    daemon.idle().close()
    run("forget", SESSION)
    with (config.data_dir / damaged).open("r+b") as file:
        file.write(bytes(100))
    assert daemon.restart().idle().sql("SELECT count(*) FROM streams") == [(0,)]
