"""Guards in the real clients, with no daemon."""

import json

import pytest

from support.clients import Claude, Codex, OpenCode1, OpenCode2
from support.scripted_model import ScriptedModel
from support.tmux import on_terminal, until

GUARDS = """
[[guard]]
id = "no-touch"
forbid = "touch forbidden"
say = "No, don't use touch, that's wrong."
mode = "block"

[[guard]]
id = "generated"
protect = "gen/**"
say = "Regenerate it."
mode = "block"

[[guard]]
id = "gently"
forbid = "mkdir"
say = "Folders are frowned upon."
mode = "warn"

[[guard]]
id = "checked"
require = "sh check.sh"
before = "git tag"
say = "Check before you tag."
mode = "block"
"""
BEFORE_STOP = """
[[guard]]
id = "lint"
require = "make lint"
after = "*.py"
say = "No, stop, you forgot the linter."
mode = "block"
"""
every_client = pytest.mark.parametrize(
    "kind", [Claude, Codex, OpenCode1, OpenCode2], ids=lambda kind: kind.name
)


def guarded(client, guards, *steps, interactive=False):
    """Gives the text of the model's last request, how many it had, and the session's report."""
    client.write(".config/debriefd/guards.toml", guards)
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    command = client.session("Fix the cart")
    if interactive:
        command = client.interactive()
    elif client.agent == "opencode":
        client.allow_plugins()
    else:
        command += {"claude": ["Bash", "Write"], "codex": ["--dangerously-bypass-hook-trust"]}[client.agent]
    script = iter(steps)
    with ScriptedModel(lambda request: next(script, "Done.") if request.tools else "A title") as server:
        if interactive:
            with on_terminal(client, server, *command) as terminal:
                terminal.shows(client.READY)
                terminal.type("Fix the cart")
                terminal.shows(steps[-1])
                until(lambda: len(breaks(report_of(client))) > 1)
        else:
            client.run(server, *command)
    asked = [request for request in server.requests if request.tools]
    return asked[-1].text, len(asked), report_of(client)


def report_of(client):
    return json.loads(client.run(ScriptedModel(), "debriefd", "report", "--json"))


def breaks(report):
    return [(each["guard"], each["refused"]) for each in report["guardBreaks"]]


@every_client
def test_a_blocked_call_does_not_run_and_its_reason_reaches_the_model(kind, home):
    client = kind(home)
    steps = [
        *(client.shell("touch forbidden"), client.create("gen/api.txt", "x"), client.shell("mkdir made")),
        *(client.shell("git tag early"), client.shell("sh check.sh"), client.shell("git tag failing")),
        *(client.shell("echo true > check.sh"), client.shell("sh check.sh"), client.shell("git tag passing")),
    ]
    seen, _, report = guarded(client, GUARDS, *steps)
    assert sorted(path.name for path in client.project.iterdir()) == [".git", "check.sh", "made"]
    assert [path.name for path in (client.project / ".git/refs/tags").iterdir()] == ["passing"]
    for said in (
        "No, don't use touch",
        "Regenerate it",
        "Folders are frowned upon.",
        "Check before you tag",
    ):
        assert said in seen
    refused = [("no-touch", True), ("generated", True), ("gently", False), *[("checked", True)] * 2]
    assert breaks(report) == refused
    assert report["verdict"] == "What went wrong: 5 guard breaks."
    assert "- Failed calls: 1\n" in client.run(ScriptedModel(), "debriefd", "report")


@every_client
def test_a_skipped_step_refuses_the_stop_once(kind, home):
    client = kind(home)
    steps = (client.create("cart.py", "total = 1"), "Done.", client.create("tax.py", "rate = 2"), "Over.")
    # `opencode run` of 1.x exits as soon as the agent stops.
    seen, requests, report = guarded(client, BEFORE_STOP, *steps, interactive=kind is OpenCode1)
    assert ("you forgot the linter" in seen, requests) == (True, 4)
    assert breaks(report)[0] == ("lint", True)
    assert "correction" not in report["verdict"]


@every_client
def test_a_broken_file_blocks_nothing(kind, home):
    client = kind(home)
    steps = (client.shell("touch forbidden"), client.create("cart.py", "total = 1"))
    seen, requests, _ = guarded(client, f'{GUARDS}{BEFORE_STOP}\n[[guard]]\nid = "unfinished', *steps)
    assert (client.project / "forbidden").exists()
    assert ("debriefd" in seen.replace(str(home.parent), ""), requests) == (False, 3)
