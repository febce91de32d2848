"""A fork, a resume and a rewind log, index and bill nothing twice."""

import json
import subprocess
import time
from contextlib import closing

import pytest

from debriefd.config import Config
from debriefd.core.events import narrative
from debriefd.core.locations import command
from debriefd.ingest.loading import load_session
from support.agents import BUILDERS, outcome, troubled
from support.claude import Transcript
from support.cli import run, write_config
from support.codex import Rollout
from support.daemon import Stepped

START = 1_780_000_000
AGENTS = [agent for agent, builder in BUILDERS.items() if hasattr(builder, "rewind")]
RESPONSE = (100, 10)
"""The tokens that these builders give each response."""


@pytest.fixture
def daemon(home):
    write_config(home, "[index]\nmin_bytes = 0")
    with closing(Stepped(home)) as stepped:
        yield stepped


def told(daemon):
    log, errors, _, tokens = outcome(daemon)
    return len(log), errors, tuple(total / each for total, each in zip(tokens, RESPONSE, strict=True))


@pytest.mark.parametrize("agent", AGENTS)
@pytest.mark.parametrize("seen_before", [True, False], ids=["parent seen before", "found together"])
def test_a_fork(agent, seen_before, home, daemon):
    parent = troubled(agent, START)
    parent.write(home)
    if seen_before:
        assert told(daemon) == (1, ["excessive-reading"], (10, 10))
    parent.fork().user("Add a test").say("Added.").write(home)
    parent.write(home)
    assert told(daemon) == (1, ["excessive-reading"], (11, 11))
    assert daemon.sql("SELECT count(*) FROM sessions") == [(2,)]


@pytest.mark.parametrize("agent", AGENTS)
def test_a_resume(agent, home, daemon):
    session = troubled(agent, START)
    session.write(home)
    told(daemon)
    session.resume().user("Add a test").say("Added.").write(home)
    assert told(daemon) == (1, ["excessive-reading"], (11, 11))


@pytest.mark.parametrize("agent", AGENTS)
def test_a_rewind_keeps_what_was_undone_and_a_correction_sent_again_counts_once(agent, home, daemon):
    session, words = troubled(agent, START), "no, don't use pip, use uv"
    session.write(home)
    told(daemon)
    session.rewind(words).user(words).say("You're right, sorry. Using uv.").write(home)
    assert told(daemon) == (1, ["excessive-reading"], (11, 11))


def catch_up():
    """In a process of its own, which remembers nothing of a deleted file."""
    subprocess.run([*command(), "run", "--once", "--idle-after", "0s"], check=True, capture_output=True)


def sdk_forks(home):
    """The files of a session with a correction, of its fork, and of that one's fork."""
    session = BUILDERS["claude"](time.time() - 9000).user("Install it").say("I ran pip.")
    paths = [session.user("no, don't use pip, use uv").say("Sorry.").write(home)]
    for name in ("second", "third"):
        fork = Transcript(name, start=session.now + 60)
        for record in session.records:
            origin = {"sessionId": session.session, "messageUuid": record["uuid"]}
            fork.raw(record | {"uuid": fork.new_id(), "sessionId": name, "forkedFrom": origin})
        paths.append((session := fork).user("Add a field").say("Added.").write(home))
    return paths


def test_a_fork_of_an_sdk_fork_logs_nothing_again(home):
    sdk_forks(home)
    with closing(Stepped(home)) as daemon:
        daemon.idle()
        assert len(daemon.log()) == 1


@pytest.mark.parametrize("seen_before", [True, False], ids=["first seen before", "found together"])
def test_nor_when_the_fork_between_is_deleted_before_it_is_read(home, seen_before):
    first, between, last = sdk_forks(home)
    between.unlink()
    if seen_before:
        aside = last.rename(home / "aside")
        catch_up()
        aside.rename(last)
    catch_up()
    assert Config().reflection_log.read_text().count("use uv") == 1
    assert json.loads(run("summary", "--json").stdout)["totals"]["corrections"] == 1
    original, fork = (
        [each.moment for each in narrative(load_session(path, Config()).main.events) if each.tag != "Context"]
        for path in (first, last)
    )
    assert set(original) < set(fork)


def test_nor_when_both_are_deleted_and_only_the_log_has_the_first(home):
    first, between, last = sdk_forks(home)
    between.unlink()
    aside = last.rename(home / "aside")
    catch_up()
    first.unlink()
    aside.rename(last)
    catch_up()
    assert Config().reflection_log.read_text().count("use uv") == 1


@pytest.mark.parametrize("kept", [0, 1], ids=["the first is deleted too", "the first is kept"])
def test_nor_when_it_is_read_again_after_the_fork_between_is_deleted(home, kept):
    *earlier, _ = sdk_forks(home)
    catch_up()
    log = Config().reflection_log.read_text()
    for path in earlier[kept:]:
        path.unlink()
    for reads in (5, 6):  # Other settings have every transcript read again.
        write_config(home, f"[rules.D-RED-01]\nreads = {reads}")
        catch_up()
        assert Config().reflection_log.read_text() == log
    assert log.count("use uv") == 1
    assert json.loads(run("summary", "--json").stdout)["totals"]["corrections"] == 1


def test_a_fork_that_an_old_codex_made_by_backtracking_logs_nothing_again(home):
    """Version 0.34 copies the items alone, at once, and names no parent."""
    session = (
        Rollout("legacy", start=time.time() - 9000, cli_version="0.34.0").user("Install it").say("I ran pip.")
    )
    session.user("no, don't use pip, use uv").say("Sorry.").write(home / ".codex")
    fork = Rollout("legacy", start=session.now + 60, cli_version="0.34.0")
    began = {"timestamp": fork.records[0]["timestamp"]}
    fork.records += [record | began for record in session.records if record["type"] == "response_item"]
    fork.now += 5
    fork.user("Add a field").say("Added.").write(home / ".codex")
    with closing(Stepped(home)) as daemon:
        daemon.idle()
        assert len(daemon.log()) == 1
        assert daemon.sql("SELECT turns FROM sessions ORDER BY turns") == [(1,), (2,)]
