import json
import subprocess
import sys

import pytest

from debriefd.core import locations
from debriefd.hooks import answer
from support.claude import SESSION
from support.cli import write_config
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
    assert call("statusline", REQUEST) == "debriefd ⚠ D-STUCK-01\n"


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


def test_the_hook_imports_nothing_heavy():
    script = "import sys, debriefd.cli, debriefd.hooks.answer as hook"
    script += "; assert list(hook.hook_readers()); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True
    ).stdout
    assert {"click", "orjson", "dataclasses", "debriefd.processors"}.isdisjoint(modules.split())
