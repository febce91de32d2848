"""One process at a time reads transcripts, and the others wait for it."""

import json
import os
import subprocess

import pytest

from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.ingest import sync as module
from debriefd.ingest.sync import WriterStatus, publish, running_pid, sole_writer, sync
from debriefd.store.ledger import Ledger
from support.claude import Transcript
from support.cli import run
from support.daemon import caught_up_daemon, eventually


def test_a_daemon_that_starts_while_a_command_catches_up_waits_for_it(config):
    with sole_writer(config.data_dir, is_command=True):
        daemon = subprocess.Popen([*locations.command(), "run"], stderr=subprocess.PIPE, text=True)
        assert "waiting for another debriefd command" in daemon.stderr.readline()
        assert running_pid(config.data_dir) is None
    with daemon:
        try:
            eventually(lambda: running_pid(config.data_dir) == daemon.pid)
        finally:
            daemon.terminate()


def test_a_second_daemon_does_not_wait_for_the_first(config):
    with caught_up_daemon(config.data_dir):
        assert f"already running (pid {os.getpid()})" in run("run", ok=False).stderr


def test_a_command_follows_the_daemons_backlog_and_its_write_ups(config, monkeypatch):
    monkeypatch.setattr(module, "_POLL", 0)
    coming, seen = [(1, False), (0, True), (0, False)], []

    def progress(done, total):
        seen.append((done, total))
        if coming:
            publish(config.data_dir, WriterStatus(os.getpid(), 1, *coming.pop(0)))

    with sole_writer(config.data_dir):
        publish(config.data_dir, WriterStatus(os.getpid(), 1, 3))
        assert sync(config, progress) is False
        assert seen == [(0, 3), (2, 3), (2, 3), (3, 3)]
        publish(config.data_dir, WriterStatus(os.getpid(), 1, problems={"store": "the disk is full"}))
        with pytest.raises(Problem, match="held up: the disk is full"):
            sync(config)


@pytest.mark.parametrize("content", ["[]", "null", '{"pid": "x"}', "[" * 100_000, "\0"], ids=range(5))
def test_a_status_file_that_is_not_ours_is_no_status(config, home, content):
    Transcript().user("Hi").say("Hello.").write(home)
    with sole_writer(config.data_dir):
        (config.data_dir / "status.json").write_text(content)
        assert json.loads(run("status", "--json").stdout)["started"] is None


def test_a_session_that_is_forgotten_during_a_long_catch_up_is_never_written_out(daemon, home):
    for n in range(12):
        made = Transcript(f"s{n}", start=daemon.clock.now - 3600 * (n + 1)).user("Draft it").say("Done.")
        path = made.user(f"no, never use word{n}.").say("You're right, sorry.").write(home)
        os.utime(path, (made.now, made.now))
    syncer = daemon.restart().parts

    def forget_the_oldest(_):
        with Ledger(daemon.config.data_dir) as ledger:
            if syncer.pool.running() and not ledger.forgotten():
                ledger.forget("claude:s11")

    syncer.catch_up(forget_the_oldest)
    log, reports = daemon.config.reflection_log.read_text(), daemon.config.reports_dir / "claude"
    assert [n for n in range(12) if f"word{n}." not in log] == [11]
    assert [n for n in range(12) if not (reports / f"s{n}.md").exists()] == [11]
    assert daemon.sql("SELECT * FROM streams WHERE name = 's11'") == []
