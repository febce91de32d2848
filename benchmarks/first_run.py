"""How soon `debriefd setup` tells a new user something, and the longest that it is silent.

    python benchmarks/first_run.py HOME

HOME is a home folder with agents' transcripts. They are copied, and the copy is set up twice from
nothing: on a pseudo-terminal, and through a pipe. The judge is a stand-in that never answers, so
nothing is sent. No service or hook is installed. It exits 1 if a target is missed.
"""

import argparse
import os
import pty
import re
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from debriefd.core.locations import command

FIRST_FACT, SILENCE = 60, 2
_TRANSCRIPTS = (".claude/projects", ".codex/sessions", ".codex/archived_sessions", ".local/share/opencode")
_FACT = re.compile(r".*(of your messages read|agents sat idle|is proven in|interrupted an agent|  1\. ).*\n")
_ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_JUDGE = '#!/bin/sh\n[ "$1" = auth ] || exec sleep 600\n'


class Timing(NamedTuple):
    first_fact: float
    fact: str
    silence: float
    total: float


def measure(source: Path, home: Path, *, terminal: bool) -> Timing:
    for name in _TRANSCRIPTS:
        if (source / name).is_dir():
            shutil.copytree(source / name, home / name)
    (home / "bin").mkdir()
    (home / "bin/claude").write_text(_JUDGE)
    (home / "bin/claude").chmod(0o755)
    env = {"HOME": str(home), "PATH": f"{home}/bin:{os.defpath}", "LANG": "C.UTF-8", "TERM": "xterm"}
    flags = [
        "--since=all",
        "--no-service",
        "--no-hooks",
        "--wait=5s",
        *([] if terminal else ["--judge=claude"]),
    ]
    ours, theirs = pty.openpty() if terminal else os.pipe()
    began = last = time.monotonic()
    process = subprocess.Popen(
        [*command(), "setup", *flags],
        stdin=theirs if terminal else subprocess.DEVNULL,
        stdout=theirs,
        stderr=theirs,
        env=env,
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
            if text.endswith("[y/n]: "):
                os.write(ours, b"y\n")
    os.close(ours)
    if process.wait():
        sys.exit(f"setup failed:\n{output[-2000:].decode(errors='replace')}")
    ended = time.monotonic()
    return Timing(first_fact, fact, max(silence, ended - last), ended - began)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("home", type=Path)
    source, missed = parser.parse_args().home, False
    for name, terminal in (("On a terminal", True), ("Through a pipe", False)):
        with tempfile.TemporaryDirectory() as home:
            took = measure(source, Path(home), terminal=terminal)
        print(
            f"{name}: first fact after {took.first_fact:.1f} s (target {FIRST_FACT}),"
            f" longest silence {took.silence:.2f} s (target {SILENCE}), {took.total:.0f} s in all"
        )
        print(f"  {took.fact}")
        missed |= took.first_fact > FIRST_FACT or took.silence > SILENCE
    sys.exit(missed)


if __name__ == "__main__":
    main()
