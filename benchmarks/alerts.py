"""Replays a home folder's transcripts to the daemon on an injected clock, and counts its alerts.

    python -m benchmarks.alerts HOME [--labels signals.tsv] [--show]

Each line is written at its own time, all sessions on one clock, with the default settings and no hooks.
An alert is wanted if it is true and nothing followed within a minute anyway. What followed is computed.
It also shows some alerts to be false, and whether the others are true is for a reader of `--show` to say.
`question_waits.tsv` has labels for the other people's sessions, and names each file by a checksum.
"""

import argparse
import csv
import math
import os
import tempfile
from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

import orjson

from benchmarks.homes import Stepped, environment
from debriefd.core import events as e
from debriefd.core.options import FOREVER
from debriefd.core.rows import Rows
from debriefd.core.text import epoch
from debriefd.ingest.scheduler import Scheduler
from debriefd.processors.attention import AWAY
from debriefd.processors.rules import RULES
from debriefd.sources.base import Reading, Tally
from debriefd.sources.registry import source_for

_STEP = 10
"""Seconds of lines that are written at once, unless a deadline comes sooner."""
_SOON = 60
_VERDICTS = {
    "soon": "Something followed within a minute",
    "false": "The agent went on by itself within the hour",
    "doubtful": "A shell call, which may only have been slow",
    "wanted": "None of these",
}
_LABELLED = {
    "api_error_stop": "D-STOP-01",
    "bash_open_5min": "D-WAIT-01",
    "wait_turn_end": "D-DONE-01",
    "wait_": "D-WAIT-01",
}


class Line(NamedTuple):
    time: float
    name: str
    number: int
    text: bytes


def _time_of(text: bytes) -> float:
    with suppress(orjson.JSONDecodeError, AttributeError, TypeError):
        return epoch(orjson.loads(text).get("timestamp"))
    return 0


def lines_of(home: Path, path: Path) -> list[Line]:
    """A line with no time, or an earlier one, is written with the line before it."""
    texts = path.read_bytes().splitlines(keepends=True)
    times = list(map(_time_of, texts))
    first, name = next(filter(None, times), 0), str(path.relative_to(home))
    written = list(accumulate(times, max, initial=first))[1:]
    return [
        Line(time, name, n, text)
        for n, (time, text) in enumerate(zip(written, texts, strict=True), 1)
        if time
    ]


def replay(lines: list[Line], scratch: Path) -> list[dict[str, Any]]:
    """Each alert's line of `run --json`, with its transcript, and how many lines that had then."""
    daemon, reached, alerts = Stepped(scratch), dict[str, int](), []
    daemon.clock.now = lines[0].time
    scheduler: Scheduler = daemon.restart(idle_after=FOREVER).work().parts.scheduler
    position = 0
    while position < len(lines) or scheduler.wait() < AWAY:
        upcoming = lines[position].time + _STEP if position < len(lines) else float("inf")
        daemon.clock.now = min(upcoming, daemon.clock.now + scheduler.wait() + 0.001)
        grown = set()
        while position < len(lines) and (line := lines[position]).time <= daemon.clock.now:
            path = scratch / line.name
            if line.name not in reached:
                path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("ab") as file:
                file.write(line.text)
            reached[line.name], position = line.number, position + 1
            grown.add(path)
        for path in grown:
            daemon.touch(path)
            root = next(root for root in scheduler.catalog.roots if path.is_relative_to(root.folder))
            scheduler.catalog.touched(root, [str(path)])
        scheduler.step()
        while scheduler.busy:
            scheduler.step()
        for alert in daemon.echoed:
            row = scheduler.store.family(alert["agent"], alert["session"])[0]
            name = os.path.relpath(row.path, scratch)
            alerts.append(alert | {"name": name, "line": reached[name]})
        daemon.echoed.clear()
    daemon.close()
    return alerts


@cache
def moves_in(agent: str, path: Path) -> list[tuple[float, str]]:
    """When a session's user, a call's result or the agent by itself moved it on."""
    reading = Reading(Rows(), Tally(), final=True)
    source_for(agent).read(str(path), None, reading)
    movers = {e.UserMessage: "user", e.Rewind: "user", e.Result: "result", e.Turn: "agent"}
    kinds = {"command": "user", "interrupt": "user", "queued": "user", "wake": "agent"}
    moves = []
    for event in (each for each in reading.events if not each.thread):
        is_notice = isinstance(event, e.Notice | e.Activity)
        mover = kinds.get(event.kind) if is_notice else movers.get(type(event))
        if mover:
            moves.append(
                (epoch(event.time), "user" if getattr(event, "outcome", "") == "rejected" else mover)
            )
    return sorted(moves, key=lambda move: move[0])


def judge(home: Path, alert: dict[str, Any]) -> None:
    """Add the seconds until something followed, who that was, and a verdict."""
    told, need = epoch(alert["time"]), alert.get("need")
    moves = moves_in(alert["agent"], home / alert["name"])
    # After a fault the agent goes on regardless, so only its user counts.
    time, mover = next((m for m in moves if m[0] > told and (need or m[1] == "user")), (math.inf, "nobody"))
    if time - told <= _SOON:
        verdict = "soon"
    elif mover == "agent" and time - told < AWAY:
        verdict = "false"
    else:
        verdict = "doubtful" if need == "shell" and mover != "user" else "wanted"
    alert |= {"after": f"{time - told:.0f}", "mover": mover, "verdict": verdict}


def recall(labels: Path, files: dict[str, list[Line]], alerts: list[dict[str, Any]]) -> None:
    with labels.open(encoding="utf-8", newline="") as table:
        rows = [row for row in csv.DictReader(table, delimiter="\t") if row["right"] == "yes"]
    told = total = 0
    named = {f"{crc32(name.encode()):08x}": name for name in files}
    for row in rows:
        row["name"] = named.get(row["name"], row["name"])
        if rule := next((id for sign, id in _LABELLED.items() if row["signal"].startswith(sign)), None):
            began = files[row["name"]][int(row["line"]) - 1].time
            # A long run that ends on a question is told as a wait.
            kinds = (rule, "D-WAIT-01") if rule == "D-DONE-01" else (rule,)
            near = (each for each in alerts if each["id"] in kinds and each["name"] == row["name"])
            is_told = any(abs(epoch(each["since"]) - began) <= 60 for each in near)
            told, total = told + is_told, total + 1
            if not is_told:
                print("missed:", row["signal"], row["name"], row["line"])
    print(f"Labelled waits and stops that were told: {told} of {total}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--labels", type=Path)
    parser.add_argument("--show", action="store_true", help="print each alert")
    given = parser.parse_args()
    paths = [
        path for top in (".claude/projects", ".codex") for path in sorted((given.home / top).rglob("*.jsonl"))
    ]
    files = {lines[0].name: lines for path in paths if (lines := lines_of(given.home, path))}
    with tempfile.TemporaryDirectory() as scratch:
        bare = environment(Path(scratch))
        os.environ.clear()
        os.environ.update(bare)
        alerts = replay(sorted(line for lines in files.values() for line in lines), Path(scratch))
    for each in alerts:
        judge(given.home, each)
        if given.show:
            keys = ("id", "name", "line", "need", "since", "time", "evidence", "after", "mover", "verdict")
            print(*(each.get(key, "") for key in keys), sep="\t")
    sessions = [lines for name, lines in files.items() if not Path(name).name.startswith("agent-")]
    gaps = (later.time - earlier.time for lines in sessions for earlier, later in pairwise(lines))
    hours = sum(gap for gap in gaps if gap <= AWAY) / 3600
    print(f"{len(sessions)} sessions, {hours:.0f} active hours (gaps of over an hour left out)")
    counts = Counter(each["id"] for each in alerts)
    for id, count in counts.most_common():
        where = "" if RULES[id].interrupts else "  (not on the desktop)"
        print(f"{id:<12}{count:>5}{count / hours:>7.2f} an hour{where}")
    shown = sum(count for id, count in counts.items() if RULES[id].interrupts)
    print(f"{'Desktop':<12}{shown:>5}{shown / hours:>7.2f} an hour")
    verdicts = Counter(each["verdict"] for each in alerts if RULES[each["id"]].interrupts)
    for verdict, meaning in _VERDICTS.items():
        print(f"{meaning}: {verdicts[verdict]} of {shown} ({verdicts[verdict] / (shown or 1):.1%})")
    least, most = (verdicts["wanted"] + more for more in (0, verdicts["doubtful"]))
    print(f"Wanted, if what each quotes is true: {least / (shown or 1):.1%} to {most / (shown or 1):.1%}")
    if given.labels:
        recall(given.labels, files, alerts)


if __name__ == "__main__":
    main()
