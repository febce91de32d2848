"""Prints the faults that recur in a home folder's sessions, each with its sightings, to be judged.

python -m benchmarks.faults HOME
"""

import sys
from pathlib import Path

from debriefd.config import Config
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.loading import load_session
from debriefd.reflect.errors.notes import notes_of
from debriefd.reflect.errors.recurrence import find_recurring
from debriefd.reflect.worktrees import with_project_roots


def main(home: Path) -> None:
    config = Config(roots={"claude": (home / ".claude/projects",), "codex": (home / ".codex",)})
    notes = [notes_of(load_session(each.entry.path, config)) for each in list_sessions(config, config.roots)]
    faults = find_recurring(with_project_roots(notes))
    for fault in faults:
        print(f"{fault.project}: {fault.rule}")
        for each in fault.sightings:
            seen = each.stumble
            print("", each.session.id[:8], seen.failed[:80], seen.error[:80], seen.worked[:80], sep="\t")
    stumbled = sum(bool(each.stumbles) for each in notes)
    print(f"{len(faults)} faults in {len(notes)} sessions; {stumbled} had a sign")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
