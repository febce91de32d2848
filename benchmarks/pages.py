"""Times each page of `debriefd ui`, on a home of many generated sessions."""

import os
import re
import statistics
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

from benchmarks.homes import environment, story
from benchmarks.processes import debriefd, measure

_ROUNDS = 7
_PAGES = {
    "Now": "/now?",
    "Overview, 7 days": "/?",
    "Overview, all time": "/?since=all",
    "Overview, all time, of one model": "/?since=all&model=test",
    "Sessions, all time": "/sessions?sort=worst",
    "Sessions, searched for a word that most have": "/sessions?q=pytest",
    "The same search, sorted by cost": "/sessions?q=pytest&sort=cost",
    "The same search, of one model and worst first": "/sessions?q=pytest&model=test&sort=worst",
    "Session": "/sessions/claude/session-{round}?",
    "A row of it, unfolded": "{row}&part",
    "Its timeline": "/sessions/claude/session-1{round}/timeline?",
    "Fixes": "/fixes?",
}


def fill(home: Path, count: int, episodes: int = 25) -> None:
    """Sessions of a year in 50 projects, read and reflected on."""
    for number in range(count):
        start = time.time() - 86400 * (1 + 364 * number / count)
        options = {"session": f"session-{number}", "cwd": f"/srv/project-{number % 50}", "start": start}
        os.utime(story(number, episodes, **options).write(home), (start, start))
    measure(debriefd("run", "--once", "--since", "all", "--idle-after", "0s"), home)
    measure(debriefd("reflect", "--no-input"), home)


def page_times(home: Path) -> Iterator[tuple[str, float, float]]:
    """Each page, with the median time to its last byte after the store has changed, and when asked again."""
    command, opener = debriefd("ui", "--port", 0, "--no-browser"), build_opener(ProxyHandler({}))
    with subprocess.Popen(command, env=environment(home), stdout=subprocess.PIPE, text=True) as ui:
        try:
            assert ui.stdout
            start, _, token = ui.stdout.readline().strip().partition("/?")

            def get(path: str) -> bytes:
                with opener.open(f"{start}{path}&{token}") as response:
                    return response.read()

            def timed(path: str) -> float:
                began = time.perf_counter()
                get(path)
                return time.perf_counter() - began

            def last_row(round: int) -> str:
                page = get(_PAGES["Session"].format(round=round)).decode()
                return str(re.findall(r'data-whole href="(.*?)"', page)[-1])

            while b"data-reading" in get("/live?"):
                time.sleep(0.5)
            for path in ("/fixes?", "/sessions?q=x"):  # These wait for what the view loads as it starts.
                get(path)
            for name, path in _PAGES.items():
                first, again = [], []
                for round in range(_ROUNDS):
                    own = path.format(round=round, row=last_row(round) if "{row}" in path else "")
                    os.utime(home / ".local/share/debriefd/store.db")
                    first.append(timed(own))
                    again.append(timed(own))
                yield name, statistics.median(first), statistics.median(again)
        finally:
            ui.terminate()
