"""Each real client, on a terminal, comes to need its user in each way, with the hooks and without.

The daemon is stepped, and its clock is put forward for a moment wherever minutes must pass.
"""

import json
import queue
import sys
import time
from contextlib import closing

import pytest

from debriefd.processors.standing import Standing
from debriefd.store.reader import StoreReader
from debriefd.store.records import facts_of
from support.cli import write_config
from support.clients import Claude, Codex, Copilot, OpenCode1, OpenCode2, Pi
from support.daemon import Stepped
from support.scripted_model import Raw, ScriptedModel, failure
from support.tmux import on_terminal, until
from support.wire import Call

SLOW = "touch started; for _ in $(seq 1200); do [ -e released ] && break; sleep 0.1; done"
LIMIT = Raw(
    429,
    json.dumps({"error": {"type": "usage_limit_reached", "code": "insufficient_quota", "message": "Spent"}}),
    (("Content-Type", "application/json"), ("retry-after-ms", "1")),
)


class Watching(Stepped):
    terminal = None

    def standing(self):
        self.clock.now = time.time()
        with StoreReader.open(self.work().config.data_dir) as store:
            return next((facts_of(row).standing for row in store.sessions() if not row.parent), Standing())

    def sees(self, *needs, announced=False):
        """Wait until the session waits for one of these; with none, for nothing."""

        def is_so():
            wait = self.standing().wait
            return wait and wait.need in needs and wait.announced == announced if needs else not wait

        until(is_so, self.explain)

    def explain(self):
        return f"{self.standing()}\n{self.terminal.screen()}"

    def tells(self, **time_passed):
        """What is new once that time has passed."""
        told = [(each["id"], each["evidence"]) for each in self.after(**time_passed).echoed]
        self.echoed.clear()
        return told

    def tells_once(self, rule, words, **time_passed):
        [(told, evidence)] = until(lambda: self.standing() and self.tells(**time_passed), self.explain)
        assert (told, words in evidence) == (rule, True), evidence
        assert self.tells(minutes=10) == []


@pytest.fixture
def daemon(home):
    write_config(home, '[rules.D-DONE-01]\nrun = "1s"\n[daemon]\nidle_after = "1d"')
    with closing(Watching(home).work()) as stepped:
        yield stepped


def is_for_a_title(request):
    return not request.tools or "title" in json.dumps(request.body.get("text"))


def long_in_coming(reply):
    time.sleep(1.1)
    return reply


@pytest.mark.parametrize("hooks", [True, False], ids=["hooks", "no hooks"])
@pytest.mark.parametrize("kind", [Claude, Codex, OpenCode1, OpenCode2], ids=lambda kind: kind.name)
def test_each_wait_gives_one_alert(kind, hooks, home, daemon):
    client, replies = kind(home), queue.Queue()
    command = client.interactive()
    (client.project / "slow.sh").write_text(SLOW)
    if hooks:
        client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    (home.parent / "bin/debriefd").unlink()
    with (
        ScriptedModel(lambda request: "A title" if is_for_a_title(request) else replies.get()()) as model,
        on_terminal(client, model, *command) as terminal,
    ):
        daemon.terminal = terminal
        if hooks and kind is Codex:
            terminal.choose("2", "Trust all and continue")
        terminal.shows(client.READY)

        terminal.type("Fix the cart")
        replies.put(lambda: client.asked_shell("sh slow.sh"))
        terminal.shows(client.ASKING)
        daemon.sees("permission" if hooks else "shell", announced=hooks)
        daemon.tells_once("D-WAIT-01", "sh slow.sh", seconds=3 if hooks else 301)

        terminal.press_until((client.project / "started").exists, "Enter")
        shows_approval = hooks or kind is not OpenCode2
        if shows_approval:
            daemon.sees()
        assert (daemon.tells(minutes=30), len(daemon.withdrawn)) == ([], int(shows_approval))

        (client.project / "released").touch()
        replies.put(client.question)
        if kind is Codex:
            replies.put(lambda: "Tell me when you know.")
            terminal.shows("Tell me when you know.")  # An answer before that would join the same turn.
        terminal.shows("Postgres")
        announced = hooks and kind is not Codex
        daemon.sees("question", announced=announced)
        daemon.tells_once("D-WAIT-01", "Which database?", seconds=3 if announced else 181)

        if kind is Codex:
            terminal.type("The first one")
        else:
            terminal.enter()
        daemon.sees()
        replies.put(lambda: long_in_coming("The total is right now."))
        daemon.sees("reply")
        daemon.tells_once("D-DONE-01", "The total is right now.", seconds=181)

        terminal.type("And the tax")
        for _ in range(20):
            replies.put(lambda: LIMIT)
        daemon.sees("limit")
        daemon.tells_once("D-STOP-01", "limit", seconds=0)

        if hooks or kind in (Claude, Codex):
            terminal.close()
            daemon.sees()
            assert daemon.standing().state == "finished"


ASKING_SERVER = """
import json, sys

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

for request in map(json.loads, sys.stdin):
    method, id = request.get("method"), request.get("id")
    if method == "initialize":
        own = {"capabilities": {"tools": {}}, "serverInfo": {"name": "deploy", "version": "1"}}
        send(id=id, result={"protocolVersion": "2025-06-18", **own})
    elif method == "tools/list":
        send(id=id, result={"tools": [{"name": "release", "inputSchema": {"type": "object"}}]})
    elif method == "tools/call":
        form = {"message": "Release to staging?", "requestedSchema": {"type": "object", "properties": {}}}
        send(id="ask", method="elicitation/create", params=form)
    elif method and id is not None:
        send(id=id, error={"code": -32601, "message": "Unknown"})
"""


def test_an_mcp_servers_dialog_is_told_while_it_is_open(home, daemon):
    client, replies = Claude(home), queue.Queue()
    server = {"command": sys.executable, "args": [str(client.write("server.py", ASKING_SERVER))]}
    servers = client.write("servers.json", {"mcpServers": {"deploy": server}})
    command = [*client.interactive(), "--allowedTools=mcp__deploy", f"--mcp-config={servers}"]
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    with (
        ScriptedModel(lambda request: "A title" if is_for_a_title(request) else replies.get()) as model,
        on_terminal(client, model, *command) as terminal,
    ):
        daemon.terminal = terminal
        terminal.shows(client.READY)
        terminal.type("Release it")
        replies.put(Call("mcp__deploy__release", {}))
        terminal.shows("Release to staging?")
        daemon.sees("question", announced=True)
        daemon.tells_once("D-WAIT-01", "deploy: Release to staging?", seconds=4)
        assert daemon.withdrawn == []
        terminal.press("Escape")
        daemon.sees()


def test_each_wait_of_copilot_gives_one_alert_from_its_transcript(home, daemon):
    client, replies = Copilot(home), queue.Queue()
    (client.project / "slow.sh").write_text(SLOW)
    with (
        ScriptedModel(lambda request: "A title" if is_for_a_title(request) else replies.get()()) as model,
        on_terminal(client, model, *client.interactive()) as terminal,
    ):
        daemon.terminal = terminal
        terminal.shows(client.READY)
        terminal.type("Fix the cart")
        replies.put(lambda: client.shell("sh slow.sh"))
        daemon.sees("permission")
        daemon.tells_once("D-WAIT-01", "sh slow.sh", seconds=181)

        terminal.press_until((client.project / "started").exists, "Enter")
        daemon.sees()
        assert (daemon.tells(minutes=30), len(daemon.withdrawn)) == ([], 1)

        (client.project / "released").touch()
        replies.put(client.question)
        daemon.sees("question")
        daemon.tells_once("D-WAIT-01", "Which database?", seconds=181)

        terminal.enter()
        replies.put(lambda: long_in_coming("The total is right now."))
        daemon.sees("reply")
        daemon.tells_once("D-DONE-01", "The total is right now.", seconds=181)

        terminal.type("And the tax")
        for _ in range(20):
            replies.put(lambda: LIMIT)
        daemon.sees("limit")
        daemon.tells_once("D-STOP-01", "limit", seconds=0)

        terminal.close()
        daemon.sees()


def test_pi_is_told_of_once_it_has_given_up_retrying(home, daemon):
    client, replies = Pi(home), queue.Queue()
    busy = failure(429, "Too many requests")
    with (
        ScriptedModel(lambda request: replies.get()()) as model,
        on_terminal(client, model, *client.interactive()) as terminal,
    ):
        daemon.terminal = terminal
        terminal.shows(client.READY)
        time.sleep(2)  # A prompt that comes sooner is taken for a script's.
        terminal.type("Fix the cart")
        for _ in range(3):
            replies.put(lambda: busy)
        until(lambda: len(model.requests) == 4, terminal.screen)
        assert daemon.tells(minutes=3) == []
        replies.put(lambda: long_in_coming("The total is right now."))
        daemon.sees("reply")
        daemon.tells_once("D-DONE-01", "The total is right now.", seconds=181)

        terminal.type("And the tax")
        for _ in range(4):
            replies.put(lambda: busy)
        daemon.sees("limit")
        daemon.tells_once("D-STOP-01", "Too many requests", seconds=0)
        assert len(model.requests) == 8
