"""How soon `debriefd setup` tells a new user something, and the longest that it is silent."""

import os
import pty
import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from benchmarks.homes import environment
from benchmarks.processes import debriefd

_FACT = re.compile(r".*(of your messages read|agents sat idle|is proven in|interrupted an agent|  1\. ).*\n")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_SETUP = debriefd("setup", "--since=all", "--judge=none", "--no-service", "--no-hooks", "--no-mcp")


class Timing(NamedTuple):
    first_fact: float
    fact: str
    silence: float


def time_setup(home: Path, *, terminal: bool) -> Timing:
    """On a pseudo-terminal, or through a pipe."""
    ours, theirs = pty.openpty() if terminal else os.pipe()
    began = last = time.monotonic()
    process = subprocess.Popen(
        _SETUP,
        stdin=theirs if terminal else subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
        env=environment(home) | {"TERM": "xterm"},
        cwd=home,
    )
    os.close(theirs)
    output, first_fact, fact, silence = b"", float("inf"), "", 0.0
    with suppress(OSError):  # How Linux ends a pseudo-terminal.
        while chunk := os.read(ours, 1 << 16):
            now = time.monotonic()
            output, silence, last = output + chunk, max(silence, now - last), now
            text = _ESCAPE.sub("", output[-(len(chunk) + 400) :].decode(errors="replace")).replace("\r", "\n")
            if not fact and (found := _FACT.search(text)):
                first_fact, fact = now - began, found[0].strip()
    os.close(ours)
    if process.wait():
        raise RuntimeError(f"setup failed:\n{output[-2000:].decode(errors='replace')}")
    return Timing(first_fact, fact, max(silence, time.monotonic() - last))
