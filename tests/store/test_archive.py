"""The journal is an archive: whatever happens to a transcript, what was read of it stays, once."""

import json
import os
import shutil
from contextlib import closing

import pytest

from debriefd.config import Config
from debriefd.core.options import FOREVER
from debriefd.ingest import scheduler
from debriefd.ingest.loading import load_session
from debriefd.store.journal import pack_events, unpack_events
from debriefd.store.write_ups import report_paths
from support import opencode
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.codex import Rollout
from support.daemon import corrected, stuck
from support.stories import story

STEPS = [f"make step-{number}" for number in range(6)]


def worked(commands=STEPS):
    session = Transcript().user("Build it")
    for command in commands:
        session.bash(command)
    return session


def counts(daemon, agent="claude", session=SESSION):
    """Those of the written report, which the command must agree with."""
    text = report_paths(daemon.config, agent, session)[0].read_text()
    written = json.loads(text.rpartition("```json")[2].rpartition("```")[0])
    printed = json.loads(run("report", "--session", session, "--json").stdout)["counts"]
    assert (printed["bashCmds"], printed["turnLens"]) == (written["bashCmds"], written["turnLens"])
    return written


@pytest.mark.parametrize("seed", range(5))
def test_a_compact_block_has_the_same_events_and_one_copy_of_what_they_repeat(home, seed):
    events = load_session(story(seed).write(home), Config()).main.events
    compact = unpack_events(block := pack_events(events), compact=True)
    assert repr(compact) == repr(unpack_events(block)) == repr(events)
    assert len({id(each.time) for each in compact}) == len({each.time for each in events})


def rewrite(daemon, path, lines):
    path.write_bytes(b"".join(lines))
    os.utime(path, (daemon.clock.now,) * 2)


@pytest.mark.parametrize("left", [0, 1, 4, -4])
@pytest.mark.parametrize("restart", ["no", "yes", "with other settings"])
def test_a_transcript_that_is_cut_short_erases_nothing_and_doubles_nothing_when_it_is_back(
    daemon, home, left, restart
):
    session = corrected(stuck(worked()))
    path = session.write(home)
    before = counts(daemon.idle())
    rewrite(daemon, path, session.lines()[:left])
    if restart == "with other settings":
        write_config(home, "[rules.D-RED-02]\nenabled = false")
    for _ in range(2):
        assert counts((daemon if restart == "no" else daemon.restart()).idle()) == before
        assert "D-STUCK-01" in daemon.report()
        assert daemon.sql("SELECT count(*) FROM usage") == [(11,)]
        assert daemon.sql("SELECT count(*) FROM findings WHERE kind = 'correction'") == [(1,)]
        rewrite(daemon, path, session.lines())
    assert daemon.sql("SELECT count(*) FROM snapshots") == [(0,)]
    assert len(daemon.log()) == 1


def test_a_stale_copy_in_another_root_takes_nothing_away(daemon, home):
    write_config(home, '[roots]\nclaude = ["~/.claude/projects", "~/sync"]')
    path = worked(STEPS[:2]).write(home)
    shutil.copytree(home / ".claude/projects", home / "sync")
    rewrite(daemon, path, worked().lines())
    daemon.idle()
    path.unlink()
    assert counts(daemon.restart().idle())["bashCmds"] == STEPS


def test_a_client_that_appends_to_a_deleted_transcript_adds_to_the_session(daemon, home):
    session = worked()
    path = session.write(home)
    daemon.idle()
    path.unlink()
    daemon.idle()
    session.user("One more thing").bash("make clean").write(home)
    assert counts(daemon.idle())["bashCmds"] == [*STEPS, "make clean"]
    path.unlink()
    assert counts(daemon.restart().idle())["turnLens"] == [1] * 7


def test_what_rewinds_take_out_of_the_file_stays_and_proves_no_repetition(daemon, home):
    session = Transcript().user("Build it").bash("make")
    path = session.write(home)
    for attempt in range(3):
        del session.records[3:]
        rewrite(
            daemon, path, session.user(f"Attempt {attempt}").read("cart.py").bash(f"make {attempt}").lines()
        )
        daemon.idle()
    assert counts(daemon)["bashCmds"] == ["make", "make 0", "make 1", "make 2"]
    assert "redundant read (WARN, proven)" not in daemon.report()


def test_a_reverted_opencode_session_goes_on(daemon, home):
    root = home / ".local/share/opencode"
    root.mkdir(parents=True)
    with closing(opencode.V1(root)) as database:
        session = database.session()
        for command in ("make", "make test"):
            session.user(f"Run {command}")
            session.respond(opencode.bash(command))
        daemon.restart(since=FOREVER).idle()
        session.revert(2)
        session.user("Lint instead")
        session.respond(opencode.bash("make lint"))
        assert counts(daemon.idle(), "opencode", session.id)["bashCmds"] == ["make", "make test", "make lint"]


def test_a_reply_that_was_written_up_unfinished_is_not_kept_beside_the_finished_one(daemon, home):
    root = home / ".local/share/opencode"
    root.mkdir(parents=True)
    with closing(opencode.V1(root)) as database:
        session = database.session()
        session.user("Build it")
        running = opencode.tool("bash", status="running", command="make")
        message = session.respond("I will bu", running, finish=False)
        daemon.restart(since=FOREVER).idle()
        session.part(message, 1, text="I will build it.")
        session.end_call(message, 2, running)
        session.finish(message)
        assert counts(daemon.idle(), "opencode", session.id)["turnLens"] == [1]
        assert daemon.sql("SELECT count(*) FROM snapshots") == [(0,)]


def test_a_migration_doubles_nothing(daemon, home):
    rollout = (
        Rollout("legacy").user("Build it").run("make").tokens().done().user("Test it").run("make test").done()
    )
    path = rollout.write(home / ".codex")
    before = counts(daemon.idle(), "codex", rollout.id)
    path.write_bytes(rollout.migrate().bytes())
    after = counts(daemon.idle(), "codex", rollout.id)
    assert (after["bashCmds"], after["turnLens"]) == (["make", "make test"], before["turnLens"])
    assert daemon.sql("SELECT count(*) FROM snapshots") == [(0,)]


def test_a_rewrite_with_new_ids_and_times_doubles_nothing(daemon, home):
    path = worked().write(home)
    daemon.idle()
    again = Transcript(start=daemon.clock.now)
    again._ids = 1000
    again.user("Build it")
    for command in STEPS:
        again.bash(command)
    rewrite(daemon, path, again.lines())
    assert counts(daemon.idle())["bashCmds"] == STEPS


def test_a_transcript_that_is_deleted_while_it_is_read_again_loses_nothing(daemon, home, monkeypatch):
    path = worked().write(home)
    daemon.idle()
    write_config(home, "[rules.D-RED-02]\nenabled = false")
    monkeypatch.setattr(scheduler, "_CHUNK", 1000)
    daemon.restart()
    while daemon.sql("SELECT count(*) FROM snapshots") == [(0,)]:
        daemon.parts.attempt(lambda each: each.step())
    path.unlink()
    assert counts(daemon.restart().idle())["bashCmds"] == STEPS


def test_forget_reaches_what_the_transcript_had_lost(daemon, home):
    path = worked().write(home)
    daemon.idle()
    rewrite(daemon, path, [])
    assert daemon.idle().sql("SELECT count(*) > 0 FROM snapshots") == [(1,)]
    daemon.close()
    run("forget", SESSION)
    assert daemon.sql("SELECT count(*) FROM snapshots") == [(0,)]
