"""What the hooks and the clients' own files tell the daemon of a wait."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from debriefd.hooks import signals
from debriefd.hooks.answer import hook
from debriefd.ingest.waits import Presence
from support.claude import SESSION, Transcript
from support.cli import run
from support.daemon import resident
from support.waits import ask, begin, finish, open_call

PUSH = {"tool_name": "Bash", "tool_input": {"command": "git push"}}
READ = {"tool_name": "Read", "tool_input": {"file_path": "/srv/shop/a.py"}}
CHILD = {"agent_id": "a1"}
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


@pytest.fixture
def data(home):
    folder = home / ".local/share/debriefd"
    signals.folder(folder).mkdir(parents=True)
    return folder


def fire(data, event, **fields):
    request = {"session_id": SESSION, "hook_event_name": event, "cwd": "/srv/shop", **fields}
    return hook(request, data, time.time())


def asked(data, agent="claude"):
    return signals.read(data, agent, SESSION, "asked")


def kinds(data):
    return {each.kind for each in signals.listing(data)}


def asks(daemon, **fields):
    data = daemon.work().config.data_dir
    fire(data, "PermissionRequest", **fields)
    daemon.touch(next(signals.folder(data).glob("*.asked")))
    return daemon.work().after(seconds=3)


@pytest.mark.parametrize(
    ("tool", "given", "text"),
    [
        ("Bash", {"command": "cd api &&\n  make"}, "cd api && make"),
        ("Bash", {"command": "x" * 130 + " API_KEY=q8Zr41LmXw93TtYb07KdPa55"}, "API_KEY={REDACTED"),
        ("Edit", {"file_path": "/srv/shop/cart.py"}, "Edit cart.py"),
        ("AskUserQuestion", {"questions": [{"question": "Which one?"}]}, "Which one?"),
        ("mcp__mail__send", None, "mcp__mail__send"),
    ],
)
def test_a_request_is_kept_masked_and_on_one_line(data, tool, given, text):
    assert fire(data, "PermissionRequest", tool_name=tool, tool_input=given) == ""
    assert text in asked(data).text
    assert "q8Zr" not in asked(data).text


@pytest.mark.parametrize(
    ("by", "event", "fields", "ends"),
    [
        ({}, "PostToolUse", PUSH, True),
        ({}, "PostToolUseFailure", PUSH, True),
        ({}, "UserPromptSubmit", {}, True),
        ({}, "PostToolUse", READ, False),
        ({}, "PostToolUse", PUSH | CHILD, False),
        ({}, "SubagentStop", CHILD, False),
        (CHILD, "PostToolUse", PUSH | CHILD, True),
        (CHILD, "SubagentStop", CHILD, True),
        (CHILD, "SessionEnd", {}, True),
        (CHILD, "PostToolUse", PUSH, False),
        (CHILD, "UserPromptSubmit", {}, False),
    ],
)
def test_only_what_shows_that_a_request_is_over_ends_it(daemon, by, event, fields, ends):
    data = daemon.work().config.data_dir
    fire(data, "PermissionRequest", **PUSH, **by)
    fire(data, event, **fields)
    assert asked(data).text == ("" if ends else "git push")


def test_a_servers_dialog_is_told_until_it_is_answered(daemon, home):
    open_call(begin(daemon), "mcp__deploy__release").write(home)
    data = daemon.work().config.data_dir
    fire(data, "Elicitation", mcp_server_name="deploy", message="Release to staging?")
    assert daemon.work().after(seconds=9).shown[0].body == "Needs your answer\ndeploy: Release to staging?"
    fire(data, "ElicitationResult", mcp_server_name="deploy", action="accept")
    assert len(daemon.work().withdrawn) == 1


def test_two_copies_of_the_hook_leave_one_request(data):
    fire(data, "PermissionRequest", **PUSH)
    first = asked(data)
    request = {"session_id": SESSION, "hook_event_name": "PermissionRequest", **PUSH}
    file = next(signals.folder(data).iterdir())
    inode = file.stat().st_ino
    hook(request, data, first.time + 0.1)
    assert file.stat().st_ino == inode


@pytest.mark.parametrize(("reviewer", "text"), [("user", "git push"), ("auto_review", "")])
def test_a_request_that_codex_has_a_model_review_is_none(data, home, reviewer, text):
    rollout = home / "rollout-1.jsonl"
    rollout.write_text("".join(f'{{"approvals_reviewer":"{each}"}}\n' for each in ("user", reviewer)))
    fire(data, "PermissionRequest", **PUSH, turn_id="t", transcript_path=str(rollout))
    assert asked(data, "codex").text == text
    fire(data, "SessionEnd", transcript_path=str(rollout))
    assert [(each.agent, each.kind) for each in signals.listing(data)] == [("codex", "closed")]


def test_a_request_outlasts_the_result_of_another_call(daemon, home):
    session = begin(daemon)
    session.respond(session.use("WebFetch", url="https://example.com"), session.use("Read", file_path="/a"))
    session.write(home)
    session.now = asks(daemon, tool_name="WebFetch").clock.now
    session.result("text").write(home)
    assert (daemon.work().alerts, daemon.withdrawn) == (["D-WAIT-01"], [])


def test_a_sub_agents_request_outlasts_its_parents_turn(daemon, home):
    session = begin(daemon).launch("Look")
    session.write(home)
    session.now = asks(daemon, **PUSH, **CHILD).clock.now
    finish(session.read("a.py")).write(home)
    assert (daemon.work().after(minutes=9).alerts, daemon.withdrawn) == (["D-WAIT-01"], [])
    fire(daemon.config.data_dir, "PostToolUse", **PUSH, **CHILD)
    assert len(daemon.work().withdrawn) == 1


def test_one_call_that_asks_twice_is_told_twice(daemon, home):
    open_call(begin(daemon), "Bash", command="git push").write(home)
    assert asks(asks(daemon, **PUSH).after(minutes=1), **READ).alerts == ["D-WAIT-01"] * 2


def test_an_answer_that_a_hook_sees_first_is_no_new_wait(daemon, home):
    session = begin(daemon)
    session.write(home)
    asks(daemon, tool_name="AskUserQuestion")
    ask(session).write(home)
    fire(daemon.after(minutes=9).config.data_dir, "PostToolUse", tool_name="AskUserQuestion")
    assert (daemon.work().alerts, len(daemon.withdrawn)) == (["D-WAIT-01"], 1)


def test_a_headless_run_asks_nobody(daemon, home):
    open_call(begin(daemon).user("Go", entrypoint="sdk-cli"), "Bash", command="git push").write(home)
    assert asks(daemon, **PUSH).alerts == []


def test_a_request_that_is_ahead_of_its_transcript_is_told(daemon, home):
    session = open_call(begin(daemon), "Bash", command="git push")
    asks(daemon, **PUSH)
    session.write(home)
    assert daemon.work().alerts == ["D-WAIT-01"]


def test_forget_clears_a_sessions_signals(daemon, home):
    ask(begin(daemon)).write(home)
    data = asks(daemon, **PUSH).config.data_dir
    fire(data, "UserPromptSubmit")
    daemon.close()
    run("forget", SESSION, input="y\n")
    assert kinds(data) == set()


def test_the_running_daemon_hears_a_hook(home):
    with resident(home) as daemon:
        session = Transcript(start=time.time() - 20).user("Fix the cart")
        open_call(session, "Bash", command="git push").write(home)
        fire(home / ".local/share/debriefd", "PermissionRequest", **PUSH)
        assert daemon.next_notice()["evidence"].endswith("git push")


def process_file(home, **fields):
    started = Path("/proc/self/stat").read_text().rpartition(")")[2].split()[19]
    file = home / f".claude/sessions/{os.getpid()}.json"
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps({"sessionId": SESSION, "procStart": started, "status": "waiting", **fields}))
    return file


@on_linux
@pytest.mark.parametrize(
    ("first", "then", "closed"),
    [
        ({}, Path.unlink, True),
        ({}, lambda file: file.write_text(file.read_text().replace(SESSION, "cleared")), True),
        ({}, lambda file: file.write_text('{"sessionI'), False),
        ({}, Path.touch, False),
        ({"procStart": "1"}, Path.unlink, False),
    ],
    ids=["quit", "cleared", "half written", "still open", "another machine's"],
)
def test_a_session_is_closed_only_if_it_was_open_here_and_is_not_now(data, home, first, then, closed):
    presence, file = Presence(data), process_file(home, **first)
    presence.look(time.time())
    then(file)
    presence.look(time.time())
    assert ("closed" in kinds(data)) == closed
    process_file(home)
    presence.look(time.time())
    assert not signals.read(data, "claude", SESSION, "closed").time


@on_linux
@pytest.mark.parametrize(
    ("status", "entrypoint", "told"),
    [("busy", "cli", 0), ("waiting", "cli", 1), ("busy", "claude-vscode", 1)],
)
def test_a_request_that_another_hook_has_granted_is_not_told(daemon, home, status, entrypoint, told):
    open_call(begin(daemon), "Bash", command="git push").write(home)
    process_file(home, status=status, entrypoint=entrypoint)
    assert len(asks(daemon, **PUSH).alerts) == told


@on_linux
def test_a_codex_session_is_closed_when_its_locks_holder_is_gone(data, home):
    locks, presence = home / ".codex/thread-writer-locks", Presence(data)
    locks.mkdir(parents=True)
    (locks / "synced.lock").touch()
    holder = ["flock", "--no-fork", locks / "here.lock", "sh", "-c", "echo held; read line"]
    with subprocess.Popen(holder, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        presence.look(time.time())
        assert kinds(data) == set()
    presence.look(time.time())
    assert [(each.session, each.kind) for each in signals.listing(data)] == [("here", "closed")]
