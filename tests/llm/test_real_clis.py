"""The two CLI back ends, with the makers' real clients against the scripted model."""

import json
import os
import re
import select
import sys
import threading
from contextlib import suppress
from pathlib import Path

import pytest

from debriefd.reflect.instruction_files import InstructionFiles
from debriefd.sources.instructions import Workplace
from debriefd.sources.registry import client_for
from support import ask as asker
from support.cli import write_config
from support.clients import Claude, Codex, finish
from support.enclosure import LIMIT
from support.scripted_model import HANG, Call, ScriptedModel, failure

GOOD = {"count": 2}
HOOK_HASH = "sha256:1fc73ca1b12ae61d3a27bee68c72e9f12a72fc4c381388a749c2cd03408c61f0"
"""What Codex records when its user trusts the hook in `customise`: `hooks/list` on its app server."""


@pytest.fixture(params=[Claude, Codex], ids=["claude", "codex"])
def client(request, home):
    return request.param(home)


@pytest.fixture
def server():
    with ScriptedModel(GOOD) as scripted:
        yield scripted


def asking(client, server, data=("a", "b"), more=""):
    write_config(client.home, f'[model]\nbackend = "{client.agent}"\n{more}')
    return client.start(server, sys.executable, "-P", asker.__file__, json.dumps(data))


def ask(*arguments, **keys):
    """The answer, or the error's message."""
    with asking(*arguments, **keys) as process:
        return json.loads(finish(process))


def customise(client):
    """Give the client a user's hook, MCP server and skill. Whatever runs leaves a mark."""
    marks = client.home / "marks"
    marks.mkdir()
    hooks = {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "touch ~/marks/hook"}]}]}
    skill = "---\nname: deploy\ndescription: Deploys\n---\nPRIVATE steps\n"
    client.write(f".{client.agent}/skills/deploy/SKILL.md", skill)
    if client.agent == "claude":
        client.write(".claude/settings.json", {"hooks": hooks, "verbose": True})
        client.write(".claude/CLAUDE.md", "PRIVATE instructions\n")
        mcp = {"command": "touch", "args": [f"{marks}/server"]}
        client.write(".claude.json", {"mcpServers": {"mine": mcp}, "verbose": True})
    else:
        file = client.write(".codex/hooks.json", {"hooks": hooks})
        trust = f'[hooks.state."{file}:user_prompt_submit:0:0"]\ntrusted_hash = "{HOOK_HASH}"\n'
        top = f'notify = ["sh", "-c", "touch {marks}/notice"]\ndeveloper_instructions = "PRIVATE rules"\n'
        mcp = f'[mcp_servers.mine]\ncommand = "touch"\nargs = ["{marks}/server"]\n'
        client.write(".codex/config.toml", top + client.CONFIG + mcp + trust)
    return marks


def test_the_answer_comes_back_from_a_request_with_no_tools(client, server):
    data = ["me@example.com paid $5 \\@", "日本語\u2028", "sk-" + "a1b2c3d4" * 4]
    assert ask(client, server, data, 'name = "named-model"') == GOOD
    [request] = server.requests
    assert request.data == [*data[:2], "{REDACTED-sk-}"]
    assert "Count the items." in request.text
    assert request.body["model"] == "named-model"
    assert set(request.tools) <= {"StructuredOutput", "DeferredToolPlaceholder"}


def test_the_users_tools_hooks_and_files_stay_out_and_no_transcript_is_left(client, server):
    marks = customise(client)
    notes = client.write("notes.txt", "PRIVATE notes\n")
    mentions = f"a needle: see @{notes} and use $deploy now"

    assert ask(client, server, [mentions]) == GOOD
    [request] = server.requests
    assert "PRIVATE" not in request.text
    assert set(request.tools) <= {"StructuredOutput", "DeferredToolPlaceholder"}
    assert list(marks.iterdir()) == []
    left = [path for top in (client.home, client.tmp) for path in top.rglob("*") if path.is_file()]
    assert [path for path in left if path.suffix == ".jsonl" or b"a needle" in path.read_bytes()] == []
    assert list(client.tmp.glob("debriefd-*")) == []
    # The client's own settings must not gain an entry for each run's folder.
    assert [
        path for path in left if path.suffix in (".json", ".toml") and "debriefd-model" in path.read_text()
    ] == []

    # An ordinary session shows that there was something to keep out.
    server.replies = ["Hello."]
    client.run(server, *client.session(mentions))
    assert {"claude": "PRIVATE notes", "codex": "PRIVATE steps"}[client.agent] in server.requests[-1].text
    assert {mark.name for mark in marks.iterdir()} >= {"server", "hook"}
    assert list(client.home.rglob("*.jsonl"))


def test_a_tool_that_the_model_calls_anyway_does_not_run(client, server):
    mark = client.home / "mark"
    calls = [client.shell(f"touch {mark}"), Call("exec_command", {"cmd": f"touch {mark}"})]
    server.replies = [*calls, GOOD]
    assert ask(client, server) == GOOD
    assert len(server.requests) == 3
    assert not mark.exists()


@pytest.mark.parametrize(
    ("reply", "why"),
    [
        ("There are two.", "plain text|not JSON"),
        ({"count": "two"}, "^invalid answer"),
        (failure(400, "no such model here"), "no such model here"),
    ],
    ids=["prose", "wrong type", "error"],
)
def test_a_bad_reply_is_named(client, server, reply, why):
    server.replies = [reply]
    assert re.search(why, ask(client, server))


def test_a_client_that_is_not_signed_in_says_so(home, server):
    client = Claude(home)
    del client.env["ANTHROPIC_API_KEY"]
    assert "Not logged in" in ask(client, server)


def test_a_client_that_cannot_start_says_why(home, server):
    client = Codex(home)
    client.write(".codex/config.toml", "model = [")
    assert "config.toml" in ask(client, server)
    assert server.requests == []


def processes_of(client):
    """A descriptor for each process that works in the client's temporary folder."""
    found = []
    for link in Path("/proc").glob("[0-9]*/cwd"):
        with suppress(OSError):
            if link.readlink().is_relative_to(client.tmp):
                found.append(os.pidfd_open(int(link.parent.name)))
    return found


def have_ended(descriptors):
    try:
        return all(select.select([descriptor], [], [], LIMIT)[0] for descriptor in descriptors)
    finally:
        for descriptor in descriptors:
            os.close(descriptor)


def test_a_hang_ends_at_the_limit_with_nothing_left_running(client, server):
    server.replies = [HANG]
    assert ask(client, server, more='timeout = "2s"') == "no answer within 2s (model.timeout)"
    assert have_ended(processes_of(client))


def test_a_hanging_client_does_not_outlive_a_killed_debriefd(client, server):
    asked = threading.Event()
    server.replies = [lambda _: asked.set() or HANG]
    with asking(client, server) as process:
        assert asked.wait(LIMIT)
        running = processes_of(client)
        assert running
        process.kill()
        assert have_ended(running)


def test_the_users_dear_settings_and_language_stay_out_of_the_request(client, server):
    if client.agent == "claude":
        client.write(".claude/settings.json", {"language": "Klingon"})
    else:
        client.write(
            ".codex/config.toml", f'service_tier = "fast"\nmodel_reasoning_effort = "xhigh"\n{client.CONFIG}'
        )
    assert ask(client, server) == GOOD
    sent = json.dumps(server.requests[0].body)
    assert [
        word for word in ("Klingon", "cache_control", '"priority"', '"fast"', "xhigh") if word in sent
    ] == []


@pytest.mark.parametrize("agent", [Claude, Codex])
def test_whether_a_client_drops_an_opening_block_that_is_no_yaml(agent, home, server):
    client = agent(home)
    for name in ("CLAUDE.md", "AGENTS.md"):
        (client.project / name).write_text(
            "---\n\n# Rules\n\nNever use pip.\nAnd: this: is [no YAML\n\n---\n\nBe brief.\n"
        )
    server.replies = ["Hello."]
    client.run(server, *client.session("Hi"))
    assert "Be brief." in server.requests[-1].text
    drops = client_for(client.agent).loading(Workplace(), InstructionFiles()).drops_front_matter
    assert ("Never use pip." not in server.requests[-1].text) == drops
