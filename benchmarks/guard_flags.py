"""How many real breaks of instruction files are found by guards that were written for those rules.

    HOME=CORPUS_HOME python -m benchmarks.guard_flags FLAGS.tsv

It also prints every other break that they flag, with the verdict that FLAGS.tsv has for it, if any.
"""

import csv
import sys
from collections import Counter
from pathlib import Path

from debriefd.config import load_config
from debriefd.guards.engine.guard import Guard
from debriefd.guards.files import Filed
from debriefd.guards.history import records_of

_CODE = ("*.{ts,tsx,js,jsx,css,json}",)
_BUN = Guard("", after=_CODE, projects=("/**/agents-md-evaluator*", "/**/context-evaluator*"))
_MISE = Guard("", after=("*.go",), before=("git commit",), projects=("/**/cli*",))
# Each with the repository and the lines, in its several versions, that state the rule.
GUARDS = {
    _BUN._replace(id="bun-test", require=("bun test",)): ("context-evaluator", {11}),
    _BUN._replace(id="bun-lint", require=("bun lint*",)): ("context-evaluator", {18}),
    _MISE._replace(id="fmt", require=("mise fmt", "gofmt")): ("cli", {55, 77, 396}),
    _MISE._replace(id="lint", require=("mise lint*", "golangci-lint")): ("cli", {56, 78}),
    _MISE._replace(id="test", require=("mise test*",)): ("cli", {57, 79, 394}),
    Guard("hooks", forbid_text=(r"git (show|patch-id)",), files=("*.sh",), projects=("/**/spotter*",)): (
        "spotter",
        {38},
    ),
    Guard("master", forbid=("git commit",), branches=("master",), projects=("/**/code-insights*",)): (
        "code-insights",
        {446},
    ),
}


def main() -> None:
    with open(sys.argv[1], newline="") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    records = records_of(load_config(), map(Filed, GUARDS), warn=print)
    counts: Counter[str] = Counter(real=sum(row["verdict"] == "real" for row in rows))
    for (guard, (repository, lines)), record in zip(GUARDS.items(), records, strict=True):
        own = [r for r in rows if r["repository"].endswith(f"/{repository}") and int(r["rule_line"]) in lines]
        others = list(record.breaks)
        for row in own:
            session, line = Path(row["session"]).stem, int(row["transcript_line"])
            # A skipped step is labelled at the turn's last edit, and found at the stop that follows.
            slack = 20 if guard.kind == "stop" else 0
            found = [e for e in record.breaks if e.session == session and 0 <= e.line - line <= slack]
            others = [each for each in others if each not in found]
            counts[f"{row['verdict']} found"] += bool(found)
            if row["verdict"] == "real" and not found:
                print("MISSED", guard.id, session, line)
        counts["unlabelled"] += len(others)
        counts["chances"] += record.chances
        for each in others:
            print("ALSO", guard.id, each.session[:8], each.line, " ".join(each.what.split())[-110:])
    print(dict(counts))


if __name__ == "__main__":
    main()
