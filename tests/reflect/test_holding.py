"""Answers that change, and whether a change held."""

import os
import subprocess
import time
from datetime import UTC, datetime

import pytest

from debriefd.config import Config
from debriefd.core import locations
from debriefd.daemon.nightly import run_nightly
from debriefd.outputs.log.entries import parse_log
from debriefd.reflect import reminders
from support.causes import write
from support.cli import run
from support.faults import session, stumbling
from support.judge import reflected
from support.reflection import FORCE_PUSHES, line, write_log
from support.terminal import on_terminal


@pytest.fixture
def shop(home, monkeypatch):
    subprocess.run(["git", "init", "-q", home / "shop"], check=True)
    monkeypatch.chdir(home)
    return write(home / "shop/CLAUDE.md", "# Shop\n\n## Rules\n\n- Be brief.\n").parent


def correct(shop, number, words="no, never push unasked", command="git push", **when):
    session(number, shop, **when).bash(command).say("Done.").user(words).say("Sorry.").write(shop.parent)


def history(id):
    return " ".join(next(each for each in reflected()[0] if each["id"] == id)["history"])


def edit_later(shop, more):
    with open(shop / "CLAUDE.md", "a") as file:
        file.write(more)
    os.utime(shop / "CLAUDE.md", (0, time.time() + 9 * 3600))


@pytest.fixture
def id(shop):
    for number in (1, 2):
        correct(shop, number)
    return reflected()[0][0]["id"]


@pytest.mark.parametrize("reflects_between", [False, True])
def test_a_later_edit_does_not_hide_that_it_came_back(shop, id, reflects_between):
    subprocess.run(["git", "apply"], cwd=shop, input=run("triage", id, "--patch").stdout_bytes, check=True)
    if reflects_between:
        assert "too early" in history(id)
    correct(shop, 3, hours_ago=-1)
    run("run", "--once", "--idle-after", "0s")
    edit_later(shop, "- Be kind.\n")
    told = run_nightly(Config(), datetime.now(UTC)).summary
    assert told.startswith("Came back: Never push unasked (shop). The next firmer place is a guard")
    assert "It has come back once: in 2 of 2 sessions before, and in 1 of 1 since." in history(id)


def test_how_to_apply_a_patch_is_not_said_into_a_pipe(id, tmp_path):
    command = [*locations.command(), "triage", id, "--patch"]
    assert subprocess.run(command, capture_output=True, check=True).stderr == b""
    with open(tmp_path / "lessons.patch", "w") as file:
        assert b"To apply it" in subprocess.run(command, stdout=file, stderr=subprocess.PIPE).stderr


def test_it_says_so_if_a_line_that_was_typed_in_cannot_be_dated(shop, id):
    correct(shop, 3, hours_ago=-1)
    edit_later(shop, "- Never push unasked.\n")
    assert "Not checked: it came once after the file was last seen without the rule" in history(id)


def test_with_no_model_it_says_what_it_could_not_check(shop, id):
    run("triage", id, "--fixed")
    assert "Not checked" not in history(id)
    correct(shop, 3, "stop pushing, I didn't ask for that", hours_ago=-1)
    correct(shop, 4, "no, don't make the banner teal", hours_ago=-2)
    assert "no model has read 2 later corrections, such as “stop pushing, I didn't ask" in history(id)


def test_a_guard_without_hooks_is_not_said_to_block(shop, id):
    run("guard", "add", "no-push", "--forbid", "git push", "--mode", "block", "--finding", id)
    for number in range(3, 9):
        session(number, shop, hours_ago=-1).bash("git push").write(shop.parent)
    said = history(id)
    assert "is set to block, but is not enforced" in said
    assert ("6 chances in 6 sessions, 6 breaks" in said, "have stopped" in said) == (True, False)


def test_an_agent_that_never_had_the_trouble_needs_no_hooks(shop, id, home):
    run("hooks", "install", "--yes")
    (home / ".copilot").mkdir()
    run("guard", "add", "no-push", "--forbid", "git push", "--mode", "block", "--finding", id)
    assert "blocks it" in history(id)


def test_a_reminder_is_accepted_followed_and_taken_back(home, shop):
    for number in (1, 2, 3):
        stumbling(number, shop).write(home)
    [lesson] = reflected()[0]
    id = lesson["id"]
    assert (lesson["place"], lesson["file"]) == ("reminder", str(shop / "CLAUDE.local.md"))
    assert lesson["text"] in run("triage", id, "--remind").stdout
    stumbling(4, shop, hours_ago=-1).write(home)
    assert "(3 sessions) before the reminder, and 1.0 calls a session (1 session) since" in history(id)
    assert run("triage").stdout == "Nothing is waiting for an answer.\n"
    for change in (["--undo"], ["--decline"], ["--place", "user"]):
        run("triage", id, "--remind")
        assert list(reminders.accepted(Config())) == [id]
        run("triage", id, *change)
        assert reminders.accepted(Config()) == {}


def test_on_a_terminal_its_place_is_changed_and_a_reminder_accepted(home, shop):
    for number in (1, 2, 3):
        stumbling(number, shop).write(home)
    reflected()
    with on_terminal("triage") as terminal:
        terminal.answer("[r]emind, [p]lace", "?")
        terminal.answer("[r]emind, [p]lace", "p")
        terminal.answer("Place (", "user")
        terminal.answer("~/.claude/CLAUDE.md", "r")
        terminal.finish()
    assert len(reminders.accepted(Config())) == 1


@pytest.mark.parametrize("reply", ["y", "n"])
def test_setup_offers_the_best_reminders_together(home, shop, reply):
    for number in (1, 2, 3):
        made = stumbling(number, shop).bash("hub log --brief", "unknown flag: --brief", 1)
        made.bash("hub log --short").write(home)
    with on_terminal("setup", "--judge", "none", "--no-service", "--hooks", "--no-mcp") as terminal:
        terminal.answer("Accept these 2 reminders?", reply)
        terminal.finish()
    assert len(reminders.accepted(Config())) == 2 * (reply == "y")


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_an_answer_is_changed_repeated_and_taken_back_in_the_log_too(shop, ending):
    log = write_log(*FORCE_PUSHES, "A note of mine.")
    log.write_bytes(before := log.read_bytes().replace(b"\n", ending.encode()))
    id = reflected()[0][0]["id"]

    def after(*answer):
        run("triage", id, *answer)
        once = log.read_bytes()
        run("triage", id, *answer)
        assert log.read_bytes() == once
        return {(each.open, each.story, bool(each.declined)) for each in parse_log(once)}

    assert after("--story", "Füße-1") == {(False, "Füße-1", False)}
    assert after("--story", "B") == {(False, "B", False)}
    assert after("--decline") == {(False, "", True)}
    assert history(id).startswith("Declined on")
    assert after("--undo") == {(True, "", False)}
    assert [each.rstrip(b" ") for each in log.read_bytes().split(ending.encode())] == before.split(
        ending.encode()
    )
    assert run("triage").stdout.startswith(id)


def test_a_declined_lesson_stays_quiet(shop):
    log = write_log(*FORCE_PUSHES)
    run("triage", reflected()[0][0]["id"], "--decline")
    write_log(line("never force push to main", time="2099-01-01T00:00:00.000Z", session="session-9"))
    assert [(each["verdict"], len(each["entries"])) for each in reflected()[0]] == [("tracked", 4)]
    assert not any(each.open for each in parse_log(log.read_bytes()))
