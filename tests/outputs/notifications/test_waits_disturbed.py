"""A wait is told once, truly, and withdrawn, whatever befalls the daemon or the session meanwhile."""

import os
import sqlite3

import pytest

from debriefd.daemon.status import active_sessions
from debriefd.hooks import signals
from debriefd.ingest.sessions import Sessions
from debriefd.outputs.notifications.notifier import Notifier
from debriefd.processors.attention import Attention
from support.claude import SESSION
from support.cli import run, write_config
from support.waits import URL, ask, begin, finish, hook_says, open_call, slow_run


def told(daemon, home):
    session = ask(begin(daemon))
    daemon.touch(session.write(home))
    assert daemon.work().after(minutes=3).alerts == ["D-WAIT-01"]
    return session


def disk_full(*_):
    raise sqlite3.OperationalError("database or disk is full")


def test_it_is_withdrawn_after_the_store_has_failed(daemon, home):
    session = told(daemon, home)
    daemon.parts.attempt(disk_full)
    ask(begin(daemon.after(seconds=11), "other"), "And here?").write(home)
    daemon.work().after(minutes=3)
    session.result("Postgres").write(home)
    first, second = daemon.work().shown
    assert first.tag != second.tag
    assert daemon.withdrawn == [first.tag]


@pytest.mark.parametrize("killed", [False, True])
def test_one_that_ended_while_its_alert_lay_in_the_outbox_is_not_told(daemon, home, monkeypatch, killed):
    write_config(home, URL)
    session = ask(begin(daemon))
    session.write(home)
    with monkeypatch.context() as patch:
        patch.setattr(Notifier, "_claim", disk_full)
        daemon.work().after(minutes=3)
    session.result("Postgres").write(home)
    (daemon.restart(crashed=True) if killed else daemon).after(seconds=11).after(minutes=3)
    assert (daemon.shown, daemon.sent) == ([], [])


def test_one_that_still_stands_is_told_when_the_disk_has_room(daemon, home, monkeypatch):
    ask(begin(daemon)).write(home)
    with monkeypatch.context() as patch:
        patch.setattr(Notifier, "_claim", disk_full)
        daemon.work().after(minutes=3)
    assert daemon.after(minutes=9).alerts == ["D-WAIT-01"]


def test_it_is_over_when_its_transcript_is_deleted(daemon, home):
    write_config(home, URL)
    told(daemon, home).path(home).unlink()
    assert (daemon.work().after(minutes=3).sent, daemon.withdrawn) == ([], [daemon.shown[0].tag])
    assert active_sessions(Sessions(daemon.config), daemon.idle().clock.now) == []


ENDS = {
    "answered": lambda session, home: session.result("Postgres").write(home),
    "deleted": lambda session, home: session.path(home).unlink(),
    "forgotten": lambda session, home: run("forget", SESSION),
}


@pytest.mark.parametrize("end", ENDS)
def test_the_next_daemon_withdraws_one_that_ended_while_none_ran(daemon, home, end):
    session = told(daemon, home)
    daemon.close()
    ENDS[end](session, home)
    assert daemon.restart().work().withdrawn == [daemon.shown[0].tag]


def test_a_command_that_cannot_reach_the_desktop_leaves_that_to_the_next_daemon(daemon, home):
    told(daemon, home).result("Postgres").write(home)
    daemon.close()
    tag = daemon.shown[0].tag
    tag.write_text(f"{tag.read_text()}\na-bus :1.2\n7")
    assert "Fix the cart" in run("list").stdout
    assert daemon.restart().work().withdrawn == [tag]


def test_a_message_for_two_sessions_stands_through_a_restart_until_both_have_moved_on(daemon, home):
    sessions = {name: ask(begin(daemon, name), f"Question {name}?") for name in "abc"}
    for session in sessions.values():
        daemon.touch(session.write(home))
    first, joined = daemon.work().after(minutes=3).after(seconds=6).shown
    one, other = (session for name, session in sessions.items() if f"Question {name}?" in joined.body)
    one.result("Yes").write(home)
    assert daemon.work().restart().work().withdrawn == []
    other.result("Yes").write(home)
    assert (daemon.work().withdrawn, first.tag.exists()) == ([joined.tag], True)


def test_a_tag_that_a_power_cut_emptied_is_dropped(daemon, home):
    told(daemon, home)
    daemon.shown[0].tag.write_bytes(b"")
    assert daemon.restart().work().withdrawn == [daemon.shown[0].tag]


def test_it_stands_when_its_transcript_is_moved(daemon, home):
    path = told(daemon, home).path(home)
    path.parent.rename(path.parent.with_name("-srv-store"))
    assert (daemon.work().after(minutes=3).alerts, daemon.withdrawn) == (["D-WAIT-01"], [])


def test_a_url_is_not_told_as_the_machine_wakes(daemon, home):
    write_config(home, URL)
    told(daemon, home)
    daemon.clock.now += 200
    daemon.parts.scheduler.woke()
    assert daemon.work().sent == []
    assert len(daemon.after(minutes=2).after(minutes=3).sent) == 1


def test_what_a_hook_announced_is_not_told_again_when_the_transcript_is_read_anew(daemon, home):
    session = begin(daemon)
    session.write(home)
    hook_says(daemon.work(), "asked", "Which database?")
    ask(session).write(home)
    daemon.work()
    write_config(home, '[rules.D-DONE-01]\nrun = "9m"')
    assert daemon.restart().work().after(minutes=3).alerts == ["D-WAIT-01"]


@pytest.mark.parametrize("story", [ask, lambda session: finish(slow_run(session))])
def test_a_wait_that_was_closed_does_not_come_back_when_the_session_is_resumed(daemon, home, story):
    session = story(begin(daemon))
    daemon.clock.now = session.now + 5
    daemon.touch(session.write(home))
    hook_says(daemon.work(), "closed").after(minutes=10)
    signals.clear(daemon.config.data_dir, "claude", SESSION, "closed")
    assert hook_says(daemon, "prompted").alerts == []
    session.now = daemon.clock.now
    ask(session.user("Go on")).write(home)
    assert daemon.work().after(minutes=4).alerts == ["D-WAIT-01"]


def test_a_hook_s_word_during_a_worker_s_read_is_not_put_off(daemon, home):
    ask(begin(daemon)).write(home)
    pool = daemon.restart().parts.pool
    pool.stalled = True
    daemon.work()
    early = pool.run(pool.jobs[0])
    hook_says(daemon, "asked", "Which database?")
    pool.stalled, pool.run = False, lambda job: early
    assert daemon.work().after(seconds=1).alerts == ["D-WAIT-01"]


def test_a_hook_s_word_within_one_tick_of_the_folder_s_clock_is_heard(daemon, home):
    open_call(begin(daemon), "Bash", command="git push").write(home)
    folder = signals.folder(daemon.work().config.data_dir)
    daemon.touch(folder)
    stamp = folder.stat().st_mtime_ns
    signals.leave(daemon.work().config.data_dir, "claude", SESSION, "asked", "git push")
    daemon.touch(next(folder.iterdir()))
    os.utime(folder, ns=(stamp, stamp))
    assert daemon.after(seconds=3).alerts == ["D-WAIT-01"]


@pytest.mark.parametrize("keep", ["forever", "1d"])
def test_an_old_signal_does_not_have_its_session_read_and_written_up_again(daemon, home, keep):
    write_config(home, f'[retention]\nkeep = "{keep}"')
    daemon.touch(finish(begin(daemon)).write(home))
    hook_says(daemon.work(), "closed").idle().after(hours=30).parts.catch_up()
    before = daemon.sql("SELECT revision, resumable, expired FROM streams")
    daemon.restart().work()
    signals.prune(daemon.config.data_dir, daemon.after(hours=30).clock.now)
    assert daemon.work().sql("SELECT revision, resumable, expired FROM streams") == before


def test_it_is_withdrawn_when_its_session_is_closed_a_day_later(daemon, home):
    told(daemon, home)
    daemon.idle().after(hours=30).parts.catch_up()
    assert hook_says(daemon, "closed").withdrawn == [daemon.shown[0].tag]


def test_no_wait_outlives_the_processor_that_saw_it(daemon, home, monkeypatch):
    session = ask(begin(daemon))
    session.write(home)
    daemon.work()
    monkeypatch.setattr(Attention, "on_tick", lambda *_: 1 / 0)
    session.result("Postgres").write(home)
    daemon.work().after(minutes=3)
    assert (daemon.alerts, daemon.parts.scheduler.wait() > 0) == ([], True)


def test_a_request_is_told_after_the_clock_was_set_back(daemon, home):
    session = finish(begin(daemon))
    session.write(home)
    daemon.work().clock.now -= 3600
    session.now = daemon.clock.now - 10
    open_call(session.user("Push it"), "Bash", command="git push").write(home)
    assert hook_says(daemon.restart().work(), "asked", "git push").alerts == ["D-WAIT-01"]
