"""Two real clients in one repository, in two panes. A click on a real notification selects the right one."""

import json
import os
import signal

import pytest

from support.cli import write_config
from support.clients import Claude, Codex, OpenCode1
from support.daemon import resident
from support.scripted_model import ScriptedModel
from support.tmux import attached, on_terminal, until

QUESTION = "Shall I run $(touch pwned); touch pwned?"


def reply(request):
    return QUESTION if "Fix the cart" in json.dumps(request.body) else "Done."


@pytest.mark.parametrize("kind", [Claude, Codex, OpenCode1], ids=lambda kind: kind.name)
def test_a_click_selects_the_pane_of_the_session_that_asks(kind, home, dunst, monkeypatch):
    client = kind(home)
    monkeypatch.chdir(client.project)
    command = client.interactive()
    write_config(home, '[rules.D-WAIT-01]\nreply_after = "1s"')
    client.run(ScriptedModel(), "debriefd", "hooks", "install", "--yes")
    client.run(ScriptedModel(), "debriefd", "run", "--once")
    with ScriptedModel(reply) as model, on_terminal(client, model, *command) as terminal:
        if kind is Codex:
            terminal.choose("2", "Trust all and continue")
        terminal.shows(client.READY)
        terminal.type("Fix the cart")
        terminal.shows("Shall I run")
        (noted,) = until(lambda: list(home.glob(".local/share/debriefd/signals/*.prompted")))
        assert noted.read_text().split("\t")[-1] == terminal.tell("display", "-p", "#{pane_tty}").strip()
        window = ("new-window", "-PF#{pane_pid}", "-c", client.project, "env", f"PATH={client.env['PATH']}")
        other = int(terminal.tell(*window, *command))
        try:
            terminal.shows(client.READY)
            terminal.type("Mend the tax")
            terminal.shows("Done.")
            with attached(terminal.socket), resident(home, DBUS_SESSION_BUS_ADDRESS=dunst.address) as daemon:
                assert daemon.next_notice()["detail"] == QUESTION
                until(lambda: int(dunst("count", "displayed").stdout) == 1, daemon.log)
                assert until(lambda: terminal.tell("list-clients", "-F#{pane_id}")) == "%1\n"
                dunst("action", "0")
                until(lambda: terminal.tell("list-clients", "-F#{pane_id}") == "%0\n", daemon.log)
        finally:
            os.killpg(other, signal.SIGKILL)
    assert not list(home.parent.rglob("pwned"))
