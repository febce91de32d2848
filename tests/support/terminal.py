"""Runs a command of ours on a pseudo-terminal, as a person would."""

import os
import pty
import re
import select
import subprocess
import time
from contextlib import contextmanager

from debriefd.core import locations
from support.daemon import PATIENCE


class Terminal:
    def __init__(self, process, descriptor):
        self.process, self._descriptor, self._shown, self._seen = process, descriptor, b"", 0

    @property
    def text(self):
        """With no escape codes, and on one line."""
        return " ".join(re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", self._shown.decode(errors="ignore")).split())

    def _read(self, deadline):
        assert select.select([self._descriptor], [], [], max(0, deadline - time.monotonic()))[0], self.text
        try:
            chunk = os.read(self._descriptor, 1 << 16)
        except OSError:  # How Linux says that the other end has closed.
            return False
        self._shown += chunk
        return bool(chunk)

    def expect(self, words):
        deadline = time.monotonic() + PATIENCE
        while (at := self.text.find(words, self._seen)) < 0:
            assert self._read(deadline), self.text
        self._seen = at + len(words)
        return self

    def answer(self, question, reply):
        self.expect(question)
        os.write(self._descriptor, f"{reply}\n".encode())
        return self

    def finish(self):
        """Gives the exit status."""
        deadline = time.monotonic() + PATIENCE
        while self._read(deadline):
            pass
        assert "Traceback" not in self.text
        return self.process.wait(PATIENCE)


@contextmanager
def on_terminal(*arguments):
    ours, theirs = pty.openpty()
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    command, env = [*locations.command(), *arguments], os.environ | {"TERM": "xterm"}
    with subprocess.Popen(command, env=env, **streams) as process:
        os.close(theirs)
        try:
            yield Terminal(process, ours)
        finally:
            process.kill()
            os.close(ours)
