"""A reminder and the MCP server in the real clients, with no daemon."""

import json
import subprocess
import time
from datetime import UTC, datetime

import pytest

from debriefd.config import load_config
from debriefd.hooks.reminders import PREFACE
from debriefd.reflect import reminders
from debriefd.reflect.triage import stored_lessons
from support.cli import run, write_config
from support.clients import Claude, Codex, Copilot, OpenCode1, OpenCode2, Pi
from support.faults import NO_PYTHON, session, stumbling
from support.scripted_model import ScriptedModel
from support.wire import Call

CLIENTS = [Claude, Codex, OpenCode1, OpenCode2, Copilot, Pi]
FLAGS = {"claude": ["Bash", "mcp__debriefd"], "codex": ["--dangerously-bypass-hook-trust"]}


def converse(client, reply):
    """The text of each request that the model has in one session."""
    with ScriptedModel(lambda request: reply(request) if request.tools else "A title") as server:
        client.run(server, *client.session("Fix the cart"), *FLAGS.get(client.agent, ()))
    return [request.text for request in server.requests if request.tools]


def requests_of(client, *steps):
    script = iter(steps)
    return converse(client, lambda _: next(script, "Done."))


def hooked(client):
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    if client.agent == "opencode":
        client.allow_plugins()
    return client


@pytest.mark.parametrize("kind", CLIENTS, ids=lambda kind: kind.name)
def test_an_error_of_three_sessions_is_reminded_of_once_in_the_fourth(kind, home):
    client = hooked(kind(home))
    for _ in range(3):
        seen = requests_of(client, client.shell("md5 check.sh"), client.shell("md5sum check.sh"))
        assert PREFACE not in seen[-1]
    run("reflect")
    [lesson] = [each for each in stored_lessons(load_config())[1] if reminders.wording(each)]
    text = reminders.accept(load_config(), lesson, reminders.wording(lesson), datetime.now(UTC)).text
    assert "what works is `md5sum" in text
    steps = ("git status", "md5 cart 2>&1 | tail -1", "md5 again")
    assert [each.count(text) for each in requests_of(client, *map(client.shell, steps))] == [0, 0, 1, 1]
    assert [each.count(text) for each in requests_of(client, client.shell("md5 cart"))] == [0, 1]
    # The transcripts hold the reminder now, and it passes neither for the user's words nor for an error.
    run("reflect")
    [after] = [each for each in stored_lessons(load_config())[1] if each.kind != "routine"]
    assert (after.id, len(after.sessions)) == (lesson.id, 5)
    assert json.loads(run("search", "what works", "--json", ok=None).stdout)["hits"] == []


@pytest.mark.parametrize("kind", [OpenCode1, OpenCode2, Copilot, Pi], ids=lambda kind: kind.name)
def test_a_tools_own_error_is_reminded_of_too(kind, home):
    client = hooked(kind(home))
    file = str(client.project / "check.sh")
    read = {
        "opencode1": Call("read", {"filePath": file, "offset": 99}),
        "copilot": Call("view", {"path": file, "view_range": [99, 100]}),
    }.get(client.name, Call("read", {"path": file, "offset": 99}))
    for _ in range(3):
        requests_of(client, read)
    run("reflect")
    [lesson] = [each for each in stored_lessons(load_config())[1] if each.kind == "error"]
    lesson.record.text = text = "Count the lines first."
    reminders.accept(load_config(), lesson, text, datetime.now(UTC))
    assert [each.count(text) for each in requests_of(client, read, read)] == [0, 1, 1]


def tool_call(client, tool, arguments):
    """Several clients have a model write a script to reach such a tool."""
    given = json.dumps(arguments)
    return {
        "claude": Call(f"mcp__debriefd__{tool}", arguments),
        "codex": Call("exec", f"text(await tools.mcp__debriefd__{tool}({given}))"),
        "opencode1": Call(f"debriefd_{tool}", arguments),
        "opencode2": Call("execute", {"code": f"return await tools.debriefd.{tool}({given})"}),
        "copilot": Call(f"debriefd-{tool}", arguments),
        "pi": Call("codemode", {"code": f"return await tools.mcp__debriefd__{tool}({given})"}),
    }[client.name]


@pytest.mark.parametrize("kind", CLIENTS, ids=lambda kind: kind.name)
def test_each_client_calls_the_tools_and_gets_its_own_project_alone(kind, home):
    client = kind(home)
    subprocess.run(["git", "init", "-q", other := home / "other/shop"], check=True)
    for n in (1, 2, 3):
        stumbling(n, client.project).say("The zebra is ours.").write(home)
    session(4, other).say("The zebra is theirs.").write(home)
    session(5, client.project / "secret").say("The zebra is excluded.").write(home)
    run("reflect")
    write_config(home, f'[daemon]\nexclude = ["{client.project}/secret"]')
    client.run(ScriptedModel(), "debriefd", "mcp", "install", "--yes", "--agent", client.agent)
    calls = {"search_history": {"words": "zebra"}, "look_up_error": {"error": NO_PYTHON}, "list_lessons": {}}
    tries = iter(range(20))

    def reply(request):
        """A client begins while the server is starting, so a call that is not answered is made again."""
        answered = request.text.count("Quoted from the user")
        if answered == len(calls) or (tried := next(tries, None)) is None:
            return "Done."
        time.sleep(1 if tried > answered else 0)
        return tool_call(client, *[*calls.items()][answered])

    seen = converse(client, reply)[-1]
    assert "The zebra is ours." in seen
    assert "Then worked: `python3 tools/job3.py`" in seen
    assert seen.count("what works is `python3`") == 2
    assert "zebra is theirs" not in seen
    assert "zebra is excluded" not in seen
