"""Guards in the real clients, with no daemon."""

import json

import pytest

from debriefd.sources.claude.client import EVENTS
from debriefd.sources.hook_setup import appended
from support.clients import Claude, Codex, OpenCode1, OpenCode2
from support.scripted_model import ScriptedModel
from support.tmux import on_terminal, until
from support.wire import Call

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


def slowly(client, command):
    """A call that the client stops waiting for."""
    if client.agent == "codex":
        return client.shell(command, yield_time_ms=250)
    call = client.shell(command)
    return Call(call.name, call.input | {"timeout": 1000})


def tags(client):
    return [path.name for path in (client.project / ".git/refs/tags").iterdir()]


@every_client
def test_a_step_that_is_killed_unfinished_or_failing_behind_a_pipe_has_not_passed(kind, home):
    client = kind(home)
    steps = [
        *(client.shell("sh check.sh 2>&1 | tail -1"), client.shell("git tag piped")),
        client.shell("echo 'until [ -e go ]; do sleep 0.1; done' > check.sh"),
        *(slowly(client, "sh check.sh"), client.shell("git tag unfinished")),
        *(client.shell("touch go; sleep 1"), client.shell("git tag finished")),
    ]
    _, _, report = guarded(client, GUARDS, *steps)
    is_killed = client.agent == "opencode"  # The others let it run on, and it then passes.
    assert tags(client) == ["finished"] * (not is_killed)
    assert breaks(report) == [("checked", True)] * (2 + is_killed)


@every_client
def test_ask_puts_the_call_to_the_user_where_the_client_can(kind, home):
    client = kind(home)
    rule = '[[guard]]\nid = "tags"\nforbid = "git tag"\nsay = "Tags are public."\nmode = "ask"'
    if kind in (Codex, OpenCode1):
        seen, _, report = guarded(client, rule, client.shell("git tag v1"))
        assert ("Leave it to the user" in seen, tags(client), breaks(report)) == (True, [], [("tags", True)])
        return
    client.write(".config/debriefd/guards.toml", rule)
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    command = client.interactive() + ["--allowedTools", "Bash"] * (kind is Claude)
    if kind is OpenCode2:
        file = home / ".config/opencode/opencode.json"
        file.write_text(file.read_text().replace('"bash": "ask"', '"bash": "allow"'))
    script = iter([client.shell("git tag v1")])
    with (
        ScriptedModel(lambda request: next(script, "Done.") if request.tools else "A title") as server,
        on_terminal(client, server, *command) as terminal,
    ):
        terminal.shows(client.READY)
        terminal.type("Tag it")
        terminal.shows(client.ASKING)
        assert tags(client) == []
        terminal.press_until(lambda: tags(client) == ["v1"], "Enter")


def test_claude_tells_the_hook_of_an_edit_that_it_turns_down(home):
    client = Claude(home)
    logged = {"hooks": [{"type": "command", "command": f"cat >> {home}/told"}]}
    client.write(".claude/settings.json", {"hooks": {event: [logged] for event in EVENTS}})
    edit = {"file_path": str(client.project / "check.sh"), "old_string": "absent", "new_string": "x"}
    guarded(client, "", Call("Edit", edit))
    assert '"PostToolBatch"' in (home / "told").read_text()


def test_codex_counts_the_empty_group_that_uninstalling_leaves(home):
    client = Codex(home)
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    theirs = {"hooks": [{"type": "command", "command": f"touch {home}/ran"}]}
    file = home / ".codex/hooks.json"
    file.write_text(appended(file.read_text(), ["hooks", "UserPromptSubmit"], theirs))
    command = client.interactive()
    with ScriptedModel() as server, on_terminal(client, server, *command) as terminal:
        terminal.choose("2", "Trust all and continue")
        until(lambda: "user_prompt_submit:1:0" in (home / ".codex/config.toml").read_text())
    client.run(ScriptedModel(), "debriefd", "hooks", "uninstall", "--yes")
    with ScriptedModel(lambda request: "Done.") as server:
        client.run(server, *client.session("Go"))
    assert (home / "ran").exists()


@every_client
def test_a_broken_file_blocks_nothing(kind, home):
    client = kind(home)
    steps = (client.shell("touch forbidden"), client.create("cart.py", "total = 1"))
    seen, requests, _ = guarded(client, f'{GUARDS}{BEFORE_STOP}\n[[guard]]\nid = "unfinished', *steps)
    assert (client.project / "forbidden").exists()
    assert ("debriefd" in seen.replace(str(home.parent), ""), requests) == (False, 3)
