"""Whether error lines lead back to their turn once the transcripts are deleted, and what the index weighs.

    python -m benchmarks.search HOME [--lines N] [--seed N]

A copy of HOME is read. Failed calls are drawn at random, and from the whole output of each one line that
has a word such as "error" or "not found", whether or not debriefd would keep it. The line's first 200
characters are searched for. It exits 1 if under nine in ten lead to their call.
"""

import argparse
import os
import random
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from itertools import cycle
from pathlib import Path

from benchmarks.homes import environment
from benchmarks.processes import debriefd, measure
from debriefd.config import Config, load_config
from debriefd.core.events import Result
from debriefd.core.text import plain
from debriefd.ingest.sessions import Sessions, find_session
from debriefd.search import index
from debriefd.search.query import Matches, search, with_matches
from debriefd.summary.queries import Filter

_ERROR = re.compile(
    r"(?i)\b(?:\w*error|\w*exception|fail(?:ed|ure)?|fatal|panic|denied|cannot|invalid|not found|no such"
    r"|no matches|does not exist|has not been|timed out)\b"
)
_NO_ERROR = re.compile(r"\s*(?:\(pass\)|[✓✔]|\d+ +[|│])")
"""A passing test's name, or a line of a source listing."""


def failures(config: Config) -> Iterator[tuple[str, list[str]]]:
    """Each failed call's moment, with the error lines of its whole output."""
    with Sessions(config) as sessions:
        paths = sorted(row.path for row in sessions.rows())
    for path in paths:
        session = find_session(path, config, full=True)
        for event in (event for stream in (session.main, *session.children) for event in stream.events):
            if type(event) is Result and event.outcome == "failed":
                lines = filter(_ERROR.search, plain(event.text).splitlines())
                yield event.moment, [line for line in lines if not _NO_ERROR.match(line)]


def leads_to(config: Config, line: str, moment: str) -> tuple[bool, bool]:
    """Whether the call is among all the hits, and among the 30 best."""
    query = line.strip()[:200]

    def has_it(matches: Matches) -> bool:
        return any(text.moment == moment for name in matches.sessions for text in matches.texts(name))

    best = search(config, query, Filter(), 30)
    return with_matches(config, query, Filter(), has_it), any(hit.found.moment == moment for hit in best)


def removal(data: Path, large: Path, sessions: int = 5000) -> str:
    """What it takes to remove one session from an index of many, which are copies of those in `data`."""
    with index.opened(data) as own:
        texts = cycle([list(own.texts(name).values()) for name in own.sessions()])
    with index.opened(large) as own:
        own.put((str(number), "", next(texts)) for number in range(sessions))
    began, size = time.process_time(), (large / "search.db").stat().st_size
    index.remove(large, ["1"])
    return f"To remove one of {sessions} ({size / 1e6:.0f} MB): {time.process_time() - began:.1f} s of CPU"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--lines", type=int, default=30)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(shutil.copytree(arguments.home, Path(scratch, "home")))
        folders = [home / ".claude", home / ".codex"]
        size = sum(file.stat().st_size for folder in folders for file in folder.rglob("*.jsonl"))
        measure(debriefd("run", "--once", "--since", "all"), home)
        for name in ("store.db", "search.db"):
            stored = (home / ".local/share/debriefd" / name).stat().st_size
            print(f"{name}: {stored / 1e6:.1f} MB, {stored / size:.1%} of {size / 1e6:.0f} MB")
        own = environment(home)
        os.environ.clear()
        os.environ.update(own)
        config, choose = load_config(), random.Random(arguments.seed)
        calls = [(moment, lines) for moment, lines in dict(failures(config)).items() if lines]
        for folder in folders:
            shutil.rmtree(folder, ignore_errors=True)
        drawn = [(choose.choice(lines), moment) for moment, lines in choose.sample(calls, len(calls))]
        results = [leads_to(config, *each) for each in drawn]
        print(removal(config.data_dir, Path(scratch, "large")))
    for some in (results[: arguments.lines], results):
        found, best = map(sum, zip(*some, strict=True))
        print(f"Of {len(some)} lines, {found} lead to their call, and {best} within the 30 best hits")
    return int(10 * sum(found for found, _ in results[: arguments.lines]) < 9 * arguments.lines)


if __name__ == "__main__":
    sys.exit(main())
