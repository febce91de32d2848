"""A real client on a terminal, as its user has it. The terminal is a tmux of the test's own."""

import os
import pty
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress
from tempfile import TemporaryDirectory
from threading import Thread

import pytest

from support.enclosure import LIMIT


def until(condition, explain=str):
    """Wait for `condition()` to be true, and give its value."""
    deadline = time.monotonic() + LIMIT
    while not (value := condition()):
        assert time.monotonic() < deadline, explain()
        time.sleep(0.1)
    return value


class Terminal:
    def __init__(self, socket, model):
        self.socket, self._tmux, self._model = socket, ["tmux", "-N", "-u", "-S", socket], model

    def tell(self, *words):
        return subprocess.run([*self._tmux, *words], capture_output=True, text=True, timeout=LIMIT).stdout

    def screen(self):
        return self.tell("capture-pane", "-p", "-J")

    def shows(self, text):
        until(lambda: text in self.screen(), lambda: f"no {text!r} in:\n{self.screen()}")

    def press(self, *keys):
        self.tell("send-keys", *keys)

    def press_until(self, condition, key):
        """A client that has only just drawn something can ignore a key."""

        def took():
            if not (done := condition()):
                self.press(key)
                time.sleep(0.3)
            return done

        until(took, self.screen)

    def choose(self, key, option):
        """In a menu that `key` moves its mark in. Enter waits for the mark, or it would take the first."""
        self.shows(option)
        self.press_until(lambda: re.search(rf"[›>❯] *{key}\. {option}", self.screen()), key)
        self.press_until(lambda: option not in self.screen(), "Enter")

    def enter(self):
        """Press Enter until the model hears of it."""
        heard = len(self._model.requests)
        self.press_until(lambda: len(self._model.requests) > heard, "Enter")

    def type(self, line):
        self.tell("set-buffer", line, ";", "paste-buffer", "-p")
        self.shows(line)
        self.enter()

    def close(self):
        """As when its window is closed."""
        self.tell("kill-pane")


@contextmanager
def attached(socket):
    """A terminal that shows the server's session."""
    ours, theirs = pty.openpty()

    def drain():
        with suppress(OSError), open(ours, "rb", buffering=0) as screen:
            while screen.read(1 << 16):
                pass

    Thread(target=drain, daemon=True).start()
    streams, env = (
        dict.fromkeys(("stdin", "stdout", "stderr"), theirs),
        {"TERM": "xterm", "PATH": os.environ["PATH"]},
    )
    with subprocess.Popen(["tmux", "-N", "-S", socket, "attach"], env=env, **streams) as process:
        os.close(theirs)
        try:
            yield
        finally:
            process.kill()


@contextmanager
def on_terminal(client, model, *command):
    if not shutil.which("tmux"):
        pytest.skip("tmux is not installed")
    with (
        TemporaryDirectory() as folder,
        client.start(model, "tmux", "-D", "-u", "-f", os.devnull, "-S", f"{folder}/tmux"),
    ):
        terminal = Terminal(f"{folder}/tmux", model)
        start = ("new-session", "-dP", "-F#{pane_pid}", "-x160", "-y60", "-c", client.project, "-E")
        pid = int(until(lambda: terminal.tell(*start, "env", f"PATH={client.env['PATH']}", *command)))
        try:
            yield terminal
        finally:
            with suppress(ProcessLookupError):
                os.killpg(pid, signal.SIGKILL)
