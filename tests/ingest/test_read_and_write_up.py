"""A session that is idle when first seen is read and written up in one job."""

import os

import pytest

from debriefd.ingest import write_up
from debriefd.store.ledger import Ledger
from support.claude import SESSION, Transcript
from support.cli import write_config
from support.daemon import corrected, stuck


def idle_session(home, daemon):
    write_config(home, "[index]\nmin_bytes = 0")
    session = corrected(stuck(Transcript().user("Fix it")).launch("Mend it"))
    os.utime(session.write(home), (daemon.clock.now - 3600,) * 2)
    return session


def written_up_but_not_committed(daemon):
    """The worker has done the job, and its answer is on the way."""
    pool = daemon.restart().parts.pool
    pool.stalled = True
    daemon.work()
    (job,) = pool.jobs
    done, run = pool.run(job), pool.run
    assert done.written
    pool.run, pool.stalled = lambda each: done if each is job else run(each), False


def outputs(daemon):
    files = sorted(daemon.config.reports_dir.rglob("*.*"))
    return [file.read_text() for file in files], daemon.log(), daemon.indexed()


def test_it_gives_what_a_read_and_a_later_write_up_give(daemon, home):
    session = idle_session(home, daemon)
    written_up_but_not_committed(daemon)
    at_once = outputs(daemon.work())
    assert daemon.parts.scheduler.written == 1
    assert daemon.restart().work().parts.scheduler.written == 0

    daemon.close()
    for file in (
        *daemon.config.data_dir.rglob("*.*"),
        daemon.config.reflection_log,
        daemon.config.index_file,
    ):
        file.unlink()
    os.utime(session.path(home), (daemon.clock.now,) * 2)
    assert outputs(daemon.restart().idle()) == at_once
    assert [len(each) for each in at_once] == [2, 1, 1]


@pytest.mark.parametrize(("who", "shown"), [("session", '"distinctEdits": 1'), ("sub-agent", "`tax.py`")])
def test_what_arrives_meanwhile_is_written_up_too(daemon, home, who, shown):
    session = idle_session(home, daemon)
    written_up_but_not_committed(daemon)
    (session if who == "session" else session.child("Mend it")).edit("tax.py").write(home)
    assert shown not in daemon.report()
    assert shown in daemon.idle().report()
    assert (len(daemon.log()), len(daemon.indexed())) == (1, 1)


def test_a_session_forgotten_meanwhile_leaves_no_report(daemon, home):
    idle_session(home, daemon)
    written_up_but_not_committed(daemon)
    with Ledger(daemon.config.data_dir) as ledger, ledger.writing():
        ledger.forget(f"claude:{SESSION}")
    assert not daemon.work().work().report_path().exists()


def test_a_fault_in_the_write_up_is_named_and_loses_no_correction(daemon, home, monkeypatch):
    idle_session(home, daemon)
    with monkeypatch.context() as patch:
        patch.setattr(write_up, "marks_of", None)
        assert len(daemon.work().log()) == 1
    assert "internal error" in daemon.problems[f"report on {SESSION}"]
    assert "D-STUCK-01" in daemon.idle().report()
