"""What `setup` reads, and what it ends on."""

import os
import select
import signal
import time
from contextlib import ExitStack

import pytest

from debriefd.cli import setup_steps
from debriefd.config import load_config
from debriefd.ingest import sync
from debriefd.ingest.sync import sole_writer
from support.cli import run, write_config
from support.daemon import PATIENCE, corrected, eventually, resident, stuck
from support.faults import session, stumbling
from support.judge import Judge, messages_in
from support.scripted_model import HANG, ScriptedModel, failure
from support.terminal import on_terminal

NO_OFFERS = ("--no-service", "--no-hooks", "--no-mcp")
FAULT = "3 sessions ran into"
REMARK = "hmm, the totals want to be in cents"


def write(home, *sessions, days_ago=1):
    for each in sessions:
        then = time.time() - days_ago * 86400
        os.utime(each.write(home), (then, then))


def learned(text):
    return text.partition("What debriefd learned:\n")[2].splitlines()


def reports(home):
    return len(list(home.glob(".local/share/debriefd/reports/*/*.md")))


@pytest.fixture
def past(home):
    """Three sessions with one fault, and a message that only a model takes for a correction."""
    write(home, *map(stumbling, range(3)), session(3).say("Done.").user(REMARK).say("Changed."))


def test_an_empty_home_is_told_where_was_looked_and_gets_no_filler(home):
    said = run("setup").stdout
    assert "none in ~/.claude/projects" in said
    assert said.endswith("`debriefd demo` shows what you will get.\n")
    write(home, session(1).say("Done."))
    said = run("setup").stdout
    assert "1 session since" in said
    assert said.splitlines()[-1].startswith("Nothing to tell yet")


def test_with_no_cause_or_fault_it_ends_on_facts_from_the_store(home):
    slow = corrected(session(1), "no, that's wrong, the total is off").say("Anything else?")
    for seconds in (599, 1199, 7200):  # The last is a break.
        slow.add("system", subtype="turn_duration").now += seconds
        slow.user("Now the next part.").say("Done.")
    write(home, slow, stuck(session(2)))
    first, second, third = learned(run("setup").stdout)
    assert "1 of your messages reads as a correction, in 1 session of shop" in first
    assert "idle for 30m until you answered, in 2 pauses" in second
    assert "“Stuck” is proven in 1 session" in third
    assert "D-STUCK-01" in run(*third.split("`")[1].split()[1:]).stdout
    write_config(home, '[daemon]\nexclude = ["shop"]')
    said = run("setup").stdout
    assert "excluded or forgotten: 2 sessions" in said
    assert learned(said) == []


def test_a_long_read_tells_once_of_the_newest_sessions_while_it_goes_on(home, monkeypatch):
    write_config(home, "[daemon]\nworkers = 1")
    write(home, corrected(session(1, "/srv/new")))
    write(home, *(session(number).say("Done.") for number in range(2, 8)), days_ago=2)
    write(home, corrected(session(8, "/srv/old")), days_ago=3)
    monkeypatch.setattr(setup_steps, "_LONG_READ", 1000)
    said = run("setup").stdout
    assert said.count("So far") == 1
    assert "So far, 1 of your messages reads as a correction, in 1 session of new." in said
    assert "2 of your messages" in learned(said)[0]
    assert "So far" not in run("setup").stdout


def test_a_fault_comes_before_the_facts(home, past):
    write(home, stuck(session(4)))
    first, *rest = learned(run("setup").stdout)
    assert FAULT in first
    assert "is proven" in rest[-1]


@pytest.mark.parametrize("by", ["flag", "answer"])
def test_older_history_is_mentioned_and_can_be_asked_for(home, by):
    write(home, *map(stumbling, range(3)), days_ago=45)
    said = run("setup").stdout
    assert "3 of them have not changed in the last 30d" in said
    assert (reports(home), learned(said)) == (0, [])
    with on_terminal("setup", *NO_OFFERS, *(["--since", "all"] if by == "flag" else [])) as terminal:
        if by == "answer":
            terminal.answer("this once? [y/n]:", "y")
        assert terminal.expect(FAULT).finish() == 0
    assert reports(home) == 3
    assert "have not changed" not in run("setup").stdout


def test_a_running_daemon_is_waited_for(home, past):
    with resident(home) as daemon:
        assert FAULT in learned(run("setup").stdout)[0]
        assert reports(home) == 4
        assert "get no write-up" in run("setup", "--since", "all").stdout
        assert daemon.poll() is None


def test_it_takes_over_when_the_lock_is_let_go(home, past):
    with ExitStack() as lock:
        lock.enter_context(sole_writer(load_config().data_dir))
        with on_terminal("setup", *NO_OFFERS) as terminal:
            terminal.expect("Reading transcripts").expect("0:00:01")
            lock.close()
            assert terminal.finish() == 0
    assert reports(home) == 4


def test_a_daemon_that_does_nothing_is_named_and_gives_no_all_clear(home, past, monkeypatch):
    monkeypatch.setattr(sync, "_STALLED", 0)
    with sole_writer(load_config().data_dir):
        result = run("setup", ok=False)
    assert f"(pid {os.getpid()}) is not getting on" in result.stderr
    assert "Nothing to tell" not in result.stdout


def test_a_daemon_that_cannot_use_its_store_is_not_called_up_to_date(home, past):
    (load_config().data_dir / "store.db").mkdir(parents=True)
    with resident(home):
        result = run("setup", ok=False)
    assert "is held up" in result.stderr
    assert "Up to date" not in result.stdout
    assert "Nothing to tell" not in result.stdout


def test_ctrl_c_while_it_reads_loses_and_doubles_nothing(home):
    write(home, *(corrected(session(number), f"no, don't touch table {number}") for number in range(40)))
    with on_terminal("setup") as terminal:
        terminal.expect(" of 40").process.send_signal(signal.SIGINT)
        assert terminal.expect("nothing is lost").finish() == 130
    run("setup")
    assert reports(home) == load_config().reflection_log.read_text().count("touch table") == 40


def test_what_the_model_finds_is_told_and_a_second_run_sends_nothing(home, past):
    with ScriptedModel(Judge({REMARK: {}}, {REMARK: {"line": "Keep money in cents."}})) as model:
        write_config(home, model.config())
        first = learned(run("setup").stdout)
        assert any("Keep money in cents." in line for line in first)
        assert messages_in(model.requests).count(REMARK) == 1
        model.requests.clear()
        assert learned(run("setup").stdout) == first
    assert model.requests == []


@pytest.mark.parametrize(("reply", "why"), [(HANG, "time to wait for it is up"), (failure(401), "401")])
def test_a_model_that_hangs_or_fails_leaves_a_result_and_its_backlog(home, past, reply, why):
    with ScriptedModel(reply) as model:
        write_config(home, model.config())
        result = run("setup", "--wait", "1s" if reply is HANG else "1m")
        assert "4 sessions to read still" in result.stderr
        assert why in result.stderr
        assert FAULT in learned(result.stdout)[0]
        model.replies = [Judge({REMARK: {}}, {REMARK: {"line": "Keep money in cents."}})]
        assert "Keep money in cents." in run("setup").stdout


def test_ctrl_c_ends_the_wait_for_a_client_and_the_client_too(home, past, programs, lifeline):
    programs("claude", f"exec 3>{home}/lifeline; : > {home}/running; exec sleep 600")
    with on_terminal("setup", "--judge", "claude", *NO_OFFERS) as terminal:
        terminal.expect(FAULT).expect("Ctrl-C ends the wait")
        eventually((home / "running").exists)
        terminal.process.send_signal(signal.SIGINT)
        assert terminal.expect("you stopped it").expect("learned:").expect(FAULT).finish() == 0
    assert select.select([lifeline], [], [], PATIENCE)[0]
