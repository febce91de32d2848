"""A real client gets stuck while the real daemon watches."""

import json
import socket
import threading
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest

from debriefd.config import Config
from debriefd.core.events import Mode
from debriefd.ingest.sessions import find_session
from debriefd.reflect.digest import summarise
from support.cli import write_config
from support.clients import ROOT, Claude, Codex, Copilot, OpenCode1, OpenCode2, Pi, finish
from support.enclosure import LIMIT
from support.scripted_model import ScriptedModel


@contextmanager
def watching(client):
    """The daemon, once it has told its service manager that it is ready."""
    write_config(client.home, "[notify]\ndesktop = false\n")
    with TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(f"{folder}/notify")
        manager.settimeout(LIMIT)
        command = ("env", f"NOTIFY_SOCKET={folder}/notify", "debriefd", "run", "--json")
        with client.start(ScriptedModel(), *command) as daemon:
            while b"READY=1" not in manager.recv(4096):
                pass
            yield daemon


def next_line(daemon):
    """Empty if the daemon ends, or says nothing for too long."""
    overdue = threading.Timer(LIMIT, daemon.kill)
    overdue.start()
    line = daemon.stdout.readline()
    overdue.cancel()
    return line


def stuck_session(client, *afterwards, options=()):
    """Fail one command three times, and go on only once the daemon has spoken.

    Gives the daemon's notice and the model's last request.
    """
    noticed = threading.Event()
    steps = [client.shell("sh check.sh")] * 3 + [*map(client.shell, afterwards), "I am stuck."]
    script = enumerate(steps)

    def reply(request):
        if not request.tools:
            return "A title"
        number, step = next(script)
        if number == 3:
            noticed.wait()
        return step

    with (
        watching(client) as daemon,
        ScriptedModel(reply) as server,
        client.start(server, *client.session("Fix the cart total"), *options) as session,
    ):
        try:
            line = next_line(daemon)
            assert session.poll() is None, session.communicate()
            assert line, daemon.stderr.read()
        finally:
            noticed.set()
        assert "I am stuck." in finish(session)
        daemon.terminate()
        assert daemon.wait(LIMIT) == 0
        assert daemon.stdout.read() == "", "one finding gives one notice"
    return json.loads(line), server.requests[-1]


@pytest.mark.parametrize(
    "kind", [Claude, Codex, OpenCode1, OpenCode2, Copilot, Pi], ids=lambda kind: kind.name
)
def test_the_finding_arrives_while_the_session_is_still_going(kind, home):
    client = kind(home)
    notice, _ = stuck_session(client)
    assert (notice["id"], notice["certainty"], notice["turns"]) == ("D-STUCK-01", "proven", [1, 2, 3])
    assert "sh check.sh" in notice["evidence"]
    assert "the cart total is wrong" in notice["evidence"]
    report = json.loads(client.run(ScriptedModel(), "debriefd", "report", "--json"))
    assert notice["session"] == report["counts"]["sessionId"]
    session = find_session(notice["session"], Config())
    assert {each.headless for each in session.main.events if type(each) is Mode} == {True}
    assert "Fix the cart total" not in [each.text for each in summarise(session).items]


@pytest.mark.parametrize("command", ["git status", "sh check.sh"], ids=["success", "failure"])
def test_the_hooks_advice_reaches_the_model_once(home, command):
    options = ("--plugin-dir", ROOT / "plugin")
    notice, last = stuck_session(Claude(home), command, command, options=options)
    assert last.text.count("hook additional context") == 1
    assert notice["id"] in last.text.partition("hook additional context")[2]


def test_the_advice_reaches_codexs_model_once(home):
    client = Codex(home)
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    options = ["--dangerously-bypass-hook-trust"]
    notice, last = stuck_session(client, "git status", "git status", options=options)
    assert last.text.count(f"- {notice['id']}: ") == 1
