"""Leaving alone a user who is at the session's pane, and taking one who is not to it."""

import os
import shlex
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from debriefd.config import load_config
from debriefd.core.text import epoch
from debriefd.hooks import signals
from debriefd.outputs.notifications.desktop import notifier_command
from debriefd.outputs.notifications.terminal import go_to
from debriefd.outputs.notifications.wording import Message
from support.claude import SESSION
from support.cli import run, write_config
from support.daemon import eventually
from support.programs import script
from support.terminal import on_terminal
from support.tmux import attached
from support.waits import ask, begin, hook_says


@pytest.fixture
def tmux():
    """A server with the panes %0 and %1, in two windows, and a terminal that shows %1."""
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with TemporaryDirectory() as folder:

        def tell(*words):
            command = ["tmux", "-f", os.devnull, "-S", tell.socket, *words]
            return subprocess.run(command, capture_output=True, text=True).stdout.strip()

        tell.socket = f"{folder}/tmux"
        tell.shown = lambda: tell("list-clients", "-F", "#{pane_id}")
        tell("new-session", "-d", "cat", ";", "new-window", "cat")
        try:
            with attached(tell.socket):
                eventually(tell.shown)
                yield tell
        finally:
            tell("kill-server")


def sits_in(daemon, tmux, pane, pid=None, session=SESSION):
    place = f"{pid or os.getpid()}\t{tmux.socket},1,0\t{pane}"
    signals.leave(daemon.work().config.data_dir, "claude", session, "prompted", place)


@pytest.mark.parametrize(("pane", "at_once"), [("%1", 0), ("%0", 1)])
def test_an_alert_is_held_while_its_user_is_at_the_pane(daemon, home, tmux, pane, at_once):
    ask(begin(daemon)).write(home)
    sits_in(daemon, tmux, pane)
    daemon.clock.now = int(tmux("list-clients", "-F", "#{client_activity}"))
    assert len(hook_says(daemon, "asked", "Which?").after(seconds=20).shown) == at_once
    assert len(daemon.after(seconds=10).shown) == 1


@pytest.mark.parametrize(
    ("keys", "held"), [((), 0), ((5,), 0), ((110,), 20), ((110, 135, 160), 70), (range(110, 900, 20), 490)]
)
def test_outside_tmux_it_is_held_while_keys_come_but_not_for_good(daemon, home, keys, held):
    write_config(home, '[rules.D-WAIT-01]\nafter = "2m"')
    session, device = ask(begin(daemon)), home / "tty"
    session.write(home)
    device.touch()
    signals.leave(
        daemon.work().config.data_dir, "claude", SESSION, "prompted", f"{os.getpid()}\t\t\t\t\t{device}"
    )
    since = epoch(session.records[-1]["timestamp"])
    for second in range(120, 900, 10):
        os.utime(device, (since + max((key for key in keys if key <= second), default=0), 0))
        daemon.clock.now = since + second + 0.5
        if daemon.work().shown:
            break
    assert second - 120 == held


def test_enter_in_watch_goes_to_the_chosen_sessions_pane(daemon, home, tmux):
    ask(begin(daemon, "first")).write(home)
    begin(daemon).read("a.py").write(home)
    sits_in(daemon, tmux, "%1", session="first")
    sits_in(daemon, tmux, "%0")
    with on_terminal("watch") as terminal:
        terminal.answer("Enter goes to it", "\x1b[B")
        eventually(lambda: tmux.shown() == "%0")
        assert terminal.answer("", "q").finish() == 0


def test_once_its_client_has_ended_it_goes_to_the_page(daemon, home, tmux, monkeypatch):
    monkeypatch.setenv("BROWSER", str(script(home / "bin/browser", f'echo "$1" > {home}/opened')))
    ask(begin(daemon)).write(home)
    with subprocess.Popen(["true"]) as ended:
        pass
    sits_in(daemon, tmux, "%0", ended.pid)
    go_to(daemon.config, "claude", SESSION)
    page = daemon.report_path().with_suffix(".html")
    assert ((home / "opened").read_text().strip(), tmux.shown()) == (page.as_uri(), "%1")
    assert "Fix the cart" in page.read_text()


def test_macos_gives_a_shell_nothing_of_the_transcripts():
    command = notifier_command(Message("-execute", "$(say)", tag=Path("1"), subject="claude:'; say '"))
    assert command.count("-execute") == 1
    assert "say" not in command[-1]
    assert bytes.fromhex(shlex.split(command[-1])[-1]) == b"claude:'; say '"


@pytest.mark.parametrize("is_forgotten", [True, False])
def test_a_click_leaves_no_page_of_a_session_forgotten_or_excluded_since(
    daemon, home, monkeypatch, is_forgotten
):
    monkeypatch.setenv("BROWSER", "true")
    ask(begin(daemon)).write(home)
    daemon.work().close()
    if is_forgotten:
        run("forget", SESSION)
    else:
        write_config(home, '[daemon]\nexclude = ["/srv/shop"]')
    go_to(load_config(), "claude", SESSION)
    assert list(home.rglob("*.html")) == []
