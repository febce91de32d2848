"""Indexes every session, checks the index and prints the errors by type. Exits with 1 if it is wrong.

python benchmarks/error_index.py HOME_FOLDER_OF_THE_CORPUS
"""

import argparse
import re
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from datetime import date
from pathlib import Path
from typing import Any

import yaml

from debriefd.config import Config
from debriefd.config.sections import PathSettings
from debriefd.outputs.index.analyze import Analyser, candidates
from debriefd.outputs.index.document import IndexEntry
from debriefd.outputs.index.writer import append_sessions
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.store.ledger import Ledger

TODAY = date(2026, 1, 1)


def unindexed(config: Config) -> list[str]:
    wanted = (config.index.min_bytes, config.index_file, None, print)
    return [each.entry.path for agent in config.roots for each in candidates(config, agent, *wanted)]


def misplaced(sessions: list[dict[str, Any]]) -> Iterator[str]:
    """Positions whose offset is not the start of their line."""
    for session in sessions:
        for error in session["errors"]:
            if found := re.match(r"line (\d+), offset (\d+)", error["position"]):
                before = Path(session["id"]).read_bytes()[: int(found[2])]
                if before.count(b"\n") + 1 != int(found[1]) or before[-1:] not in (b"\n", b""):
                    yield f"{session['id']}: wrong position: {error['position']}"


def append_costs(ledger: Ledger, path: Path) -> str:
    entries = [IndexEntry("claude", str(n), "/r", f"/r/{n}.jsonl", 1, "A request", []) for n in range(5001)]
    times = [time.process_time()]
    for batch in (entries[1:], entries[:1]):
        append_sessions(path, ledger, batch, today=TODAY)
        times.append(time.process_time())
    return f"Appending 5,000 sessions: {times[1] - times[0]:.2f} CPU s; one more: {times[2] - times[1]:.4f} s"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    home = parser.parse_args().home.absolute()
    roots = {"claude": (home / ".claude/projects",), "codex": (home / ".codex",)}
    with tempfile.TemporaryDirectory() as folder, Ledger(Path(folder)) as ledger:
        config = Config(roots=roots, paths=PathSettings(data=Path(folder), index=Path(folder, "index.yaml")))
        paths = unindexed(config) + [str(path) for path in sorted(home.glob("opencode-exports/*.json"))]
        analyser = Analyser(config, "all", paths)
        analyser.analyse(None, lambda _: None, named=True)
        analyser.index(config.index_file, ledger, TODAY)
        batches = yaml.safe_load(config.index_file.read_bytes())["batches"]
        sessions = [session for batch in batches for session in batch["sessions"]]
        faults = [*misplaced(sessions), *(f"{path}: still listed" for path in unindexed(config))]
        if sorted(session["id"] for session in sessions) != sorted(paths):
            faults.append("the sessions are not each indexed once")
        print(append_costs(ledger, Path(folder, "large.yaml")))
    print(dict(Counter(session["ide"] for session in sessions)))
    print(f"{'type':26} proven  in sessions  hypotheses")
    for kind in ERROR_TYPES.values():
        found = [
            (each["id"], e["evidence"]) for each in sessions for e in each["errors"] if e["type"] == kind.id
        ]
        proven = [path for path, evidence in found if evidence == "proven"]
        share = f"{len(set(proven))} ({len(set(proven)) / len(sessions):.1%})"
        print(f"{kind.id:26} {len(proven):6} {share:>12} {len(found) - len(proven):11}")
    print("\n".join(faults) or "No fault.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
