"""Scratch home folders for the benchmarks, filled by the tests' own transcript builder."""

import os
import random
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from support import opencode
from support.claude import Transcript
from support.daemon import Stepped
from support.stories import act, story
from support.waits import ask

__all__ = ["Stepped", "Transcript", "ask", "environment", "opencode", "sized_session", "story"]

_CODE = Path(os.__file__).read_text(encoding="utf-8")


def environment(home: Path) -> dict[str, str]:
    """All that a measured process gets to see."""
    return {"HOME": str(home), "PATH": os.environ.get("PATH", os.defpath), "LANG": "C.UTF-8"}


def sized_session(home: Path, name: str, size: int, start: float = 1.78e9) -> Transcript:
    """Write a session of about `size` bytes, with lines of about a real session's mean length."""
    choose = random.Random(name)
    session = Transcript(name, f"/srv/project-{choose.randrange(500)}", start).user("Fix the cart total")
    while session.say("On to the next part.").write(home).stat().st_size < size:
        session.forget_written()
        for _ in range(1 + min(size >> 17, 20)):
            for _ in range(4):
                begin = choose.randrange(len(_CODE) - 12_000)
                file, text = (
                    f"src/module_{choose.randrange(size >> 12 or 1)}.py",
                    _CODE[begin : begin + 12_000],
                )
                session.call(
                    "Read", {"file_path": session.file(file)}, text, extra={"file": {"content": text}}
                )
                session.edit(file, old=text[:200], new=text[200:500]).bash(
                    f"make check PART={begin}", text[:900]
                )
            act(session, choose)
    return session
