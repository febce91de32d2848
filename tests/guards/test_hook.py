"""The hook as a process, with no daemon and no store."""

import json
import re
import subprocess
import zlib

import pytest

from debriefd.core import locations
from debriefd.guards.files import guards_in
from debriefd.guards.hook import _guards_in

PIP = '[[guard]]\nid = "uv"\nforbid = "pip install"\nsay = "Use uv add."\nmode = "block"\n'
LINT = '[[guard]]\nid = "lint"\nrequire = "make lint"\nafter = "*.py"\nmode = "block"\n'
TESTS = '[[guard]]\nid = "tests"\nrequire = "pytest"\nbefore = "git commit"\nmode = "block"\n'
EDIT = {"tool_name": "Edit", "tool_input": {"file_path": "cart.py", "new_string": "x"}}


def hook(event, command="", **more):
    request = {
        "session_id": "s",
        "hook_event_name": event,
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    done = subprocess.run(
        [*locations.command(), "hook"], input=json.dumps(request | more), capture_output=True, text=True
    )
    assert (done.returncode, done.stderr) == (0, "")
    answer = json.loads(done.stdout or "{}")
    return answer.get("hookSpecificOutput", answer)


def test_each_mode(guards, shop):
    guards(PIP)
    assert hook("PreToolUse", "pip install x") == {
        "hookEventName": "PreToolUse",
        "permissionDecision": "deny",
        "permissionDecisionReason": "[debriefd guard uv] Use uv add.",
    }
    assert hook("PreToolUse", "uv add x") == {}
    guards(PIP.replace("block", "warn"))
    assert [*hook("PreToolUse", "pip install x")] == ["hookEventName", "additionalContext"]
    guards(PIP.replace("block", "watch"))
    assert hook("PreToolUse", "pip install x") == {}


def test_a_projects_file_adds_guards_and_cannot_weaken_the_users(guards, shop):
    guards(PIP)
    for text in (
        "= broken",
        PIP.replace("block", "watch"),
        PIP.replace("pip install", "git commit") + 'branches = "main"',
    ):
        (shop / ".debriefd/guards.toml").write_text(text)
        assert hook("PreToolUse", "pip install x")["permissionDecision"] == "deny"
    (shop / "src").mkdir()
    assert hook("PreToolUse", "git commit", cwd=str(shop / "src"))["permissionDecision"] == "deny"


def test_a_step_is_asked_for_only_where_the_history_is_known(guards, shop):
    guards(TESTS)
    hook("SessionStart", source="resume")
    assert hook("PreToolUse", "git commit") == {}
    hook("SessionStart", source="startup")
    assert "has not run" in hook("PreToolUse", "git commit")["permissionDecisionReason"]
    assert hook("PreToolUse", "pytest && git commit") == {}
    hook("PostToolUseFailure", "pytest", error="Exit code 1")
    assert "failed" in hook("PreToolUse", "git commit")["permissionDecisionReason"]
    hook("PostToolUse", "pytest", agent_id="a1")
    assert hook("PreToolUse", "git commit") == {}


def test_a_stop_is_refused_once(guards, shop):
    guards(LINT)
    hook("PostToolUse", **EDIT)
    assert hook("Stop", background_tasks=[{"type": "subagent"}]) == {}
    assert hook("Stop")["decision"] == "block"
    assert hook("Stop") == {}
    hook("PostToolUse", **EDIT)
    assert hook("Stop", stop_hook_active=True) == {}


def test_a_warning_at_a_stop_comes_with_the_next_prompt(guards, shop):
    guards(LINT.replace("block", "warn"))
    hook("PostToolUse", **EDIT)
    assert hook("Stop") == {}
    assert "`make lint`" in hook("UserPromptSubmit")["additionalContext"]
    assert hook("UserPromptSubmit") == {}


def decision(command, **more):
    return hook("PreToolUse", command, **more).get("permissionDecision")


def test_with_no_guards_nothing_is_written(shop, home):
    assert hook("PreToolUse", **EDIT) == hook("PostToolUse", **EDIT) == {}
    assert not (home / ".local").exists()


def test_ask_puts_it_to_the_user_or_else_refuses(guards, shop):
    guards((PIP + LINT).replace("block", "ask"))
    assert decision("pip install x") == "ask"
    in_codex = hook("PreToolUse", "pip install x", turn_id="t")
    assert in_codex["permissionDecision"] == "deny"
    assert "Leave it to the user" in in_codex["permissionDecisionReason"]
    hook("PostToolUse", **EDIT)
    assert hook("Stop")["decision"] == "block"


def test_a_slow_expression_costs_no_other_guard(guards, shop):
    slow = f"[[guard]]\nid = 'slow'\nforbid_text = '{'a*' * 12}b'\nmode = 'warn'\n"
    (shop / ".debriefd/guards.toml").write_text(slow)
    guards(slow + '[[guard]]\nid = "gen"\nprotect = "gen"\nmode = "block"')
    assert decision("", tool_name="Write", tool_input={"file_path": "gen/a", "content": "a" * 200}) == "deny"


def test_guards_hold_in_a_nested_repository_and_with_a_broken_config(shop, home, guards, monkeypatch):
    guards("").with_name("config.toml").write_text("[paths]\ndata = 22:00-08:00")
    (shop / ".debriefd/guards.toml").write_text('[[guard]]\nid = "v"\nprotect = "vendor/**"\nmode = "block"')
    (shop / "vendor/lib/.git").mkdir(parents=True)
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(shop))
    assert decision("touch a.c", cwd=str(shop / "vendor/lib")) == "deny"
    assert not any(b"vendor" in each.read_bytes() for each in home.glob(".local/**/*") if each.is_file())


def test_a_projects_file_is_parsed_once_and_again_when_it_changes_or_its_copy_is_damaged(shop, home):
    (file := shop / ".debriefd/guards.toml").write_text(PIP)
    assert decision("pip install x") == "deny"
    [copy] = home.glob(".local/share/debriefd/guards/*")
    made = copy.stat().st_ino
    assert (decision("pip install x"), copy.stat().st_ino) == ("deny", made)
    copy.write_bytes(copy.read_bytes()[:20])
    assert decision("pip install x") == "deny"
    file.write_text(PIP.replace("pip install", "npm install"))
    assert (decision("pip install x"), decision("npm install x")) == (None, "deny")


def test_no_damage_to_the_parsed_copy_changes_a_guard(home):
    (file := home / "guards.toml").write_text(PIP)
    parsed = _guards_in(str(file), str(home / "kept"))
    [copy] = home.glob("kept/*")
    whole = copy.read_bytes()
    flipped = (whole[:at] + bytes([byte ^ 1]) + whole[at + 1 :] for at, byte in enumerate(whole))
    for damaged in (b"", bytes(len(whole)), *flipped):
        copy.write_bytes(damaged)
        assert [*_guards_in(str(file), str(home / "kept"))] == [*parsed] != []


@pytest.mark.parametrize(
    ("value", "is_kept"),
    [
        (r"'\bzebra\('", True),
        (r"""["\\bzebra\\(", 'it"s', "it's \"zebra\" \u00e9"]  # It's "odd""", True),
        ('"""zebra"""', True),
        ('"""\nzebra"""', False),
        ('"a\xa0zebra"', False),
    ],
)
def test_what_is_kept_gives_the_same_guards_and_holds_none_of_their_text(home, value, is_kept):
    text = f'\ufeff# é\r\n{PIP}added = 2026-07-10\n[[guard]]\nid = "zebras"\nforbid_text = {value}\n'
    (file := home / "guards.toml").write_text(text)
    expected = [each._replace(added="") for each in guards_in(str(file))]
    assert [_guards_in(str(file), str(home / "kept")) for _ in range(2)] == [expected] * 2
    kept = [zlib.decompress(each.read_bytes()) for each in home.glob("kept/*")]
    assert [re.search(b"zebra|pip|uv", each) for each in kept] == [None] * is_kept


def test_a_pause_for_a_workflow_is_no_stop(guards, shop):
    guards(LINT)
    hook("PostToolUse", **EDIT)
    assert hook("Stop", background_tasks=[{"type": "workflow"}]) == {}
    assert hook("Stop", background_tasks=[{"type": "shell"}])["decision"] == "block"


@pytest.mark.parametrize(
    ("status", "expected"), [("completed", None), ("failed", "deny"), ("killed", "deny")]
)
@pytest.mark.parametrize("told_in", ["prompt", "transcript"])
def test_a_step_in_the_background_counts_once_it_has_passed(guards, shop, home, status, expected, told_in):
    guards(TESTS)
    hook("PostToolUse", "pytest", tool_response={"stdout": "", "backgroundTaskId": "b1"})
    assert "not seen to finish" in hook("PreToolUse", "git commit")["permissionDecisionReason"]
    told = f"<task-notification>\n<task-id>b1</task-id>\n<status>{status}</status>\n</task-notification>"
    (home / "s.jsonl").write_text(json.dumps({"content": told}) if told_in == "transcript" else "")
    hook("UserPromptSubmit", prompt=told if told_in == "prompt" else "Go on")
    assert decision("git commit", transcript_path=str(home / "s.jsonl")) == expected


@pytest.mark.parametrize(
    ("code", "output", "expected"), [(0, "2 passed", None), (1, "", "deny"), (0, "1 failed in 0.1s", "deny")]
)
def test_a_step_that_codex_did_not_poll_is_looked_up(guards, shop, home, code, output, expected):
    guards(TESTS)
    codex = {"transcript_path": str(rollout := home / "rollout-1.jsonl")}
    hook("PreToolUse", "pytest | tail", tool_use_id="c1", **codex)
    assert decision("git commit", **codex) == "deny"
    item = {"type": "CommandExecution", "id": "c1", "aggregated_output": output, "exit_code": code}
    rollout.write_text(json.dumps({"payload": {"item": item}}, separators=(",", ":")) + "\n")
    assert decision("git commit", **codex) == expected
