"""Prints how often each rule fires on the sessions in a home folder, and with --show what it proves.

python -m benchmarks.rules HOME [--show]
"""

import sys
from collections import Counter
from pathlib import Path

from debriefd.config import Config
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.loading import load_session
from debriefd.outputs.phrasing import table
from debriefd.processors.rules import RULES


def main(home: Path, show: bool) -> None:
    config = Config(roots={"claude": (home / ".claude/projects",), "codex": (home / ".codex",)})
    fired: Counter[tuple[str, str, bool]] = Counter()
    sessions: Counter[str] = Counter()
    for listed in list_sessions(config, config.roots):
        agent, findings = listed.identity.agent, load_session(listed.entry.path, config).conclusions.findings
        proven = [finding for finding in findings if finding.certainty == "proven"]
        sessions[agent] += 1
        fired.update((finding.id, agent, False) for finding in findings)
        fired.update((finding.id, agent, True) for finding in proven)
        fired["Any WARN", agent, False] += any(finding.severity == "WARN" for finding in findings)
        fired["Any WARN", agent, True] += any(finding.severity == "WARN" for finding in proven)
        for finding in proven if show else ():
            print(finding.id, listed.entry.path, finding.evidence, sep="\t")
    columns = [(agent, proven) for agent in sorted(sessions) for proven in (False, True)]
    heading = [
        f"{agent} ({sessions[agent]}): {'proven' if proven else 'triggered'}" for agent, proven in columns
    ]
    rows = [
        (id, *(f"{fired[id, agent, proven] / sessions[agent]:.1%}" for agent, proven in columns))
        for id in (*RULES, "Any WARN")
    ]
    print(table(("Rule", *heading), rows))


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), "--show" in sys.argv)
