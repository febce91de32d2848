import json
import os
import subprocess
import sys

import pytest

from debriefd.core import locations
from debriefd.hooks import answer, signals
from support.claude import SESSION
from support.cli import run, write_config
from support.daemon import stuck

REQUEST = {"session_id": SESSION, "hook_event_name": "PostToolUseFailure"}


def call(command, request, *flags):
    data = request if isinstance(request, bytes) else json.dumps(request).encode()
    done = subprocess.run([*locations.command(), command, *flags], input=data, capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    return done.stdout.decode()


def test_a_proven_finding_reaches_the_agent_once(daemon, home):
    write_config(home, '[paths]\ndata = "~/elsewhere"')
    stuck(daemon.session().user("Fix it")).write(home)
    daemon.work()
    assert call("hook", REQUEST | {"agent_id": "a1"}) == call("hook", REQUEST | {"session_id": "other"}) == ""
    output = json.loads(call("hook", REQUEST))["hookSpecificOutput"]
    assert output["hookEventName"] == "PostToolUseFailure"
    assert "D-STUCK-01: `make check` failed the same way 3 times" in output["additionalContext"]
    assert "D-RED-02" not in output["additionalContext"]
    assert call("hook", REQUEST) == ""
    assert call("statusline", REQUEST) == "debriefd ⚠ keeps failing the same way\n"


def test_stale_advice_is_dropped(daemon, home):
    stuck(daemon.session().user("Fix it")).write(home)
    data = daemon.work().config.data_dir
    assert answer.hook(REQUEST, data, daemon.clock.now + 300) == ""
    assert answer.hook(REQUEST, data, daemon.clock.now) != ""


@pytest.mark.parametrize("command", ["hook", "statusline"])
def test_whatever_goes_wrong_is_silent(home, command):
    assert call(command, REQUEST) == call(command, b"\xff{") == call(command, b"[]", "--nonsense") == ""
    (home / ".local/share/debriefd").mkdir(parents=True)
    (home / ".local/share/debriefd/store.db").write_text("junk" * 500)
    assert call(command, REQUEST) == ""
    write_config(home, "= broken")
    assert call(command, REQUEST) == ""


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse", "PostToolBatch"])
def test_with_nothing_to_do_the_hook_imports_next_to_nothing(daemon, home, event):
    write_config(home, '[daemon]\nexclude = ["~/clients"]  # Their data.')
    daemon.session().user("Go").write(home)
    daemon.work()
    script = "import sys; known = {*sys.modules}; import debriefd.cli, debriefd.hooks.answer as a"
    script += f"; a.hook({REQUEST | {'hook_event_name': event}}, a._data_dir(), 0)"
    script += "; print(*sys.modules.keys() - known)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True)
    heavy = {"re", "json", "typing", "pathlib", "tomllib", "sqlite3", "debriefd.sources"}
    assert "debriefd.hooks.answer" in done.stdout.split()
    assert heavy.isdisjoint(done.stdout.split())


@pytest.mark.parametrize(
    "moment",
    [
        {"hook_event_name": "PostToolBatch"},
        {"hook_event_name": "PreToolUse", "tool_name": "apply_patch", "turn_id": "t"},
    ],
)
def test_advice_arrives_during_a_run_of_failed_edits(daemon, home, moment):
    stuck(daemon.session().user("Fix it")).write(home)
    data = daemon.work().config.data_dir
    assert "D-STUCK-01" in answer.hook(REQUEST | moment, data, daemon.clock.now)


def test_nothing_is_kept_of_an_excluded_or_a_forgotten_session(daemon, home):
    write_config(home, '[daemon]\nexclude = ["~/clients/*"]')
    daemon.session().user("Go").write(home)
    data = daemon.work().config.data_dir

    def kept(session, folder):
        for event in ("UserPromptSubmit", "PermissionRequest", "SessionEnd", "PermissionRequest"):
            request = {"session_id": session, "hook_event_name": event, "cwd": str(home / folder)}
            answer.hook(request | {"tool_name": "Bash", "tool_input": {"command": "psql"}}, data, 0)
        return {each.kind for each in signals.listing(data) if each.session == session}

    assert kept("other", "clients/acme") == set()
    assert kept(SESSION, "shop") == set(signals.KINDS)
    daemon.close()
    run("forget", SESSION)
    assert kept(SESSION, "shop") == set()


def test_the_status_line_notes_the_latest_allowance_of_a_session_that_is_followed(daemon, home):
    path = daemon.session().user("Go").write(home)
    data = daemon.work().config.data_dir

    def noted(used, time, session=SESSION):
        os.utime(path, (time, time))
        limits = {"five_hour": {"used_percentage": used, "resets_at": 9000}}
        answer.statusline({"session_id": session, "transcript_path": path, "rate_limits": limits}, data)
        return signals.allowances(data, 0)

    assert noted(10, 100, "excluded") == noted(None, 100) == []
    assert noted(40, 200) == noted(10, 100) == [("claude", ("5-hour", 40, 9000, 200))]
    assert signals.listing(data) == set()
