"""The hook as a process, with no daemon and no store."""

import json
import subprocess
import sys

from debriefd.core import locations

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


def test_a_command_that_takes_too_long_to_parse_is_allowed(guards, shop):
    guards(PIP)
    assert hook("PreToolUse", "pip install x; " + "a|" * 4900) == {}


def test_with_no_guards_nothing_is_loaded_or_written(shop, home):
    script = "import sys, debriefd.hooks.answer as h; h.answer('hook'); print(*sys.modules)"
    request = json.dumps({"session_id": "s", "hook_event_name": "PreToolUse", **EDIT})
    done = subprocess.run([sys.executable, "-P", "-c", script], input=request, capture_output=True, text=True)
    assert "debriefd.guards.files" in done.stdout
    assert {"tomllib", "tree_sitter", "debriefd.processors"}.isdisjoint(done.stdout.split())
    assert not (home / ".local").exists()
