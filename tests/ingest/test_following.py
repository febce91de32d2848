"""Finding transcripts, reading on in them, and writing them up."""

import json
import os
import shutil
import stat
from datetime import timedelta

from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.daemon import corrected, stuck

OTHER = "99999999-2222-4333-8444-555555555555"


def age(path, days):
    then = path.stat().st_mtime - days * 86400
    os.utime(path, (then, then))


def test_a_session_is_written_up_when_idle_and_again_when_it_resumes(daemon, home):
    session = daemon.session().user("Fix it").read("cart.py")
    path = session.write(home)
    assert not daemon.work().after(minutes=9).report_path().exists()
    assert "(1 tool calls)" in daemon.after(minutes=2).report()
    session.edit("cart.py").write(home)
    os.utime(path, (daemon.clock.now, daemon.clock.now))
    assert "(1 tool calls)" in daemon.after(minutes=9).report()
    assert "(2 tool calls)" in daemon.after(minutes=2).report()
    assert json.loads(daemon.report_path().with_suffix(".timeline.json").read_text())["timeline"]


def test_a_session_without_a_reply_gets_no_report(daemon, home):
    daemon.session().user("Hello?").write(home)
    assert not daemon.idle().report_path().exists()


def test_a_write_up_that_was_due_survives_a_restart(daemon, home):
    daemon.session().user("Fix it").say("Done.").write(home)
    assert daemon.work().restart().after(minutes=11).report_path().exists()


def test_a_second_run_changes_nothing(home):
    corrected(stuck(Transcript().user("Fix it"))).write(home)
    write_config(home, "[index]\nmin_bytes = 0")

    def written():
        files = [file for file in home.rglob("*") if file.suffix in (".md", ".json", ".yaml")]
        files = [file for file in files if file.name != "status.json"]
        return {file: (file.read_bytes(), file.stat().st_mtime_ns) for file in files}

    assert "1 session written up" in run("run", "--once", "--idle-after", "0s").stderr
    first = written()
    assert len(first) == 5
    assert "0 sessions written up" in run("run", "--once", "--idle-after", "0s").stderr
    assert written() == first


def test_all_that_we_create_is_private(daemon, home):
    corrected(daemon.session().user("Fix it")).write(home)
    daemon.idle()
    made = [
        *(home / ".local/share/debriefd").rglob("*"),
        home / ".local/share/debriefd",
        daemon.config.reflection_log,
    ]
    assert len(made) > 6
    assert {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in made} == {0}


def test_activity_in_a_sub_agent_keeps_its_parent_awake(daemon, home):
    session = daemon.session().user("Fix it").launch("Mend the tax")
    session.write(home)
    daemon.work().after(minutes=8)
    path = session.child("Mend the tax").edit("tax.py").write(home)
    os.utime(path, (daemon.clock.now, daemon.clock.now))
    assert not daemon.after(minutes=8).report_path().exists()
    assert "| Mend the tax | `tax.py` |" in daemon.after(minutes=3).report()
    assert len(list(daemon.config.reports_dir.rglob("*.md"))) == 1


def test_a_half_written_line_waits_and_a_whole_one_counts_at_idle(daemon, home):
    session = daemon.session().user("Fix it")
    path = session.write(home)
    whole = b"".join(stuck(session).lines())
    path.write_bytes(whole[:-40])
    assert daemon.work().alerts == []
    path.write_bytes(whole[:-1])
    assert "D-STUCK-01" in daemon.idle().report()
    assert "Skipped" not in daemon.report()
    path.write_bytes(whole + session.say("Done.").lines()[-1])
    assert "8 records" in daemon.idle().report()


def test_a_transcript_that_is_cut_short_and_rewritten_in_place_is_still_followed(daemon, home):
    session = corrected(daemon.session().user("Fix it")).read("cart.py").read("tax.py")
    path = session.write(home)
    daemon.idle()
    path.write_bytes(b"".join(session.lines()[:-2]))
    assert "tax.py" in daemon.restart().idle().report()
    path.write_bytes(
        b"".join(session.lines()[:-2]).replace(b"some text", b"more text").replace(b"cart", b"kart")
    )
    os.utime(path, (1, daemon.clock.now))
    assert "kart.py" in daemon.idle().report()
    assert len(daemon.log()) == 1


def test_a_deleted_transcript_is_still_written_up_and_reported(daemon, home):
    path = stuck(daemon.session().user("Fix it")).write(home)
    expected = json.loads(run("report", "--session", path, "--json").stdout)
    daemon.work()
    path.unlink()
    assert "transcript has been deleted" in daemon.idle().report()
    assert daemon.problems == {}
    for reference in (SESSION[:8], path):
        kept = json.loads(run("report", "--session", reference, "--json").stdout)
        assert kept == expected | {"transcriptDeleted": True}
    timeline = run("timeline", "--session", SESSION)
    assert json.loads(timeline.stdout)["statistics"]["tool_uses"] == {"Bash": 3}
    assert "deleted" in timeline.stdout


def test_what_was_written_up_outlives_a_change_of_settings(daemon, home):
    path = stuck(daemon.session().user("Fix it")).write(home)
    daemon.idle()
    path.unlink()
    write_config(home, "[rules.D-STUCK-01]\nsame = 9")
    assert "D-STUCK-01" in daemon.restart().idle().report()
    assert "D-STUCK-01" in run("report", "--session", SESSION).stdout


def test_a_change_of_settings_replays_sessions_in_silence(daemon, home):
    corrected(stuck(daemon.session().user("Fix it"))).write(home)
    assert "D-RED-02" in daemon.work().restart(idle_after=timedelta()).after(seconds=1).report()
    write_config(home, "[rules.D-RED-02]\nenabled = false")
    assert "D-RED-02" not in daemon.restart(idle_after=timedelta()).work().report()
    assert daemon.alerts == ["D-STUCK-01"]
    assert len(daemon.log()) == 1


def test_a_root_that_appears_later_and_a_file_beside_one_that_stopped(daemon, home):
    assert daemon.work().problems == {}
    daemon.session().user("Fix it").say("Done.").write(home)
    daemon.work()
    stuck(daemon.session(OTHER).user("Again")).write(home)
    assert [notice["session"] for notice in daemon.work().echoed] == [OTHER]


def test_since_leaves_old_files_until_they_change(daemon, home):
    session = daemon.session().user("Fix it").say("Done.")
    age(session.write(home), 31)
    assert not daemon.idle().report_path().exists()
    session.user("More").write(home)
    assert "3 records" in daemon.idle().report()


def test_a_session_brings_its_old_sub_agents(daemon, home):
    session = Transcript(start=daemon.clock.now - 40 * 86400).user("Fix it").launch("Mend the tax")
    age(session.child("Mend the tax").edit("tax.py").write(home), 40)
    session.write(home)
    assert "`tax.py`" in daemon.idle().report()


def test_a_session_in_two_roots_or_moved_is_one_session(daemon, home):
    write_config(home, '[roots]\nclaude = ["~/.claude/projects", "~/synced"]\n[index]\nmin_bytes = 0')
    session = corrected(daemon.session().user("Fix it"))
    path = session.write(home)
    shutil.copytree(path.parent, home / "synced/project")
    session.read("cart.py").write(home)
    daemon.idle()
    shutil.move(path.parent, path.parent.with_name("-srv-moved"))
    assert "(1 tool calls)" in daemon.idle().report()
    assert len(daemon.log()) == len(daemon.indexed()) == 1
    assert daemon.problems == {}


def test_an_excluded_project_is_never_stored(daemon, home):
    write_config(home, '[daemon]\nexclude = ["/srv/secret*"]')
    session = corrected(stuck(daemon.session(cwd="/srv/secret-lab/api").user("Fix it")))
    session.write(home)
    session.child("Look").say("Done.").write(home)
    daemon.idle().close()
    assert (daemon.alerts, daemon.log()) == ([], [])
    assert not any(b"secret" in file.read_bytes() for file in daemon.config.data_dir.rglob("*.*"))


def test_a_backlog_never_holds_up_a_live_session(daemon, home):
    session = daemon.session().user("Fix it")
    session.write(home)
    daemon.work().parts.pool.stalled = True
    for number in range(12):
        age(Transcript(f"old-{number}").user("Hi").say("Hello.").write(home), 1)
    daemon.work()
    corrected(stuck(session)).write(home)
    assert daemon.work().alerts == ["D-STUCK-01"]
    assert len(daemon.log()) == 1
    assert daemon.parts.scheduler.backlog == 12


def test_a_fork_logs_and_notifies_only_its_own_turns(daemon, home):
    original = corrected(stuck(daemon.session().user("Fix it")))
    original.write(home)
    daemon.work()
    fork = original.fork(OTHER)
    fork.now = original.now
    corrected(fork, "no, stop, don't touch the lock file").write(home)
    assert daemon.idle().alerts == ["D-STUCK-01"]
    assert [line.rpartition("session: ")[2] for line in daemon.log()] == [SESSION, OTHER]
    assert "(3 tool calls)" in daemon.report(OTHER)


def test_copied_history_belongs_to_the_original_whoever_is_read_first(daemon, home):
    original = corrected(Transcript().user("Fix it"))
    fork = original.fork("00000000-2222-4333-8444-555555555555").user("Go on").say("Done.")
    fork.records.insert(
        0, {"type": "queue-operation", "operation": "enqueue", "timestamp": "2026-07-11T00:00:00.000Z"}
    )
    age(fork.write(home), 2)
    age(original.write(home), 1)
    (line,) = daemon.work().log()
    assert line.endswith(SESSION)


def test_a_live_session_leaves_a_compact_journal(daemon, home):
    session = daemon.session().user("Fix it")
    for number in range(12):
        session.read(f"{number}.py").write(home)
        daemon.work()
    assert len(daemon.parts.scheduler.store.journal(1)) == 12
    assert len(daemon.idle().parts.scheduler.store.journal(1)) == 1
    session.path(home).unlink()
    assert "(12 tool calls)" in run("report", "--session", SESSION).stdout
