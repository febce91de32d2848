"""How many breaking cases the model's guards catch, and how many near misses they flag.

    python -m benchmarks.guard_drafts FOLDER URL [--left-out] [--show]

FOLDER has `cases.jsonl` and `instructions/`; URL is an OpenAI-compatible server. Without `--left-out` it
runs on the files that the prompt was tuned on. `--show` prints the cases that went wrong.
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from debriefd.config import Config
from debriefd.config.sections import ModelSettings
from debriefd.core.acts import Act, Edit, Ending
from debriefd.guards.engine import judge
from debriefd.guards.engine.guard import Guard
from debriefd.guards.engine.places import Place
from debriefd.guards.suggestions import draft
from debriefd.llm.models import open_model
from debriefd.store.ledger import Ledger

TUNED_ON = (
    *("Effect-TS+", "PackmindHub+", "basecamp+", "bluet+", "crmne+", "entireio+"),
    *("lightfastai+", "marot+", "melagiri+", "modelcontextprotocol+"),
)
KINDS = (
    *("forbid_command", "use_instead", "protected_branch", "protected_path"),
    *("forbid_content", "run_before", "run_after"),
)
"""The cases' kinds that are a guard's."""


def broken(guards: list[Guard], case: dict[str, Any]) -> set[Guard]:
    place, found = Place("/repo", "/repo", case["branch"]), []
    owed: judge.Owed = {}
    judge.begin(guards, owed)
    for call in case["calls"]:
        edit = Edit(call.get("path", ""), call.get("new", call.get("content", "")), call.get("old", ""))
        made = judge.moves(Act(call["command"]) if "command" in call else Act(edits=(edit,)), place)
        found += judge.before_call(guards, made, owed)
        judge.after_call(guards, made, owed, Ending())
        for move in made:
            place = place._replace(branch=place.after(move.step).branch) if move.step else place
    return {each.guard for each in (*found, *judge.at_stop(guards, place, owed)) if each.broke}


def drafts_for(file: Path, url: str) -> list[tuple[int, Guard]]:
    config = Config(model=ModelSettings("url", "relay", url, context_chars=200_000))
    with tempfile.TemporaryDirectory() as data:
        model = open_model(config, Ledger(Path(data)))
        assert model
        drafts = draft(model, "AGENTS.md", file.read_text().split("\n"), print)
    print(f"{file.name}: {len(drafts)} guards")
    return drafts


def main() -> None:
    folder, url = Path(sys.argv[1]), sys.argv[2]
    cases = [json.loads(line) for line in (folder / "cases.jsonl").read_text().splitlines()]
    cases = [case for case in cases if case["file"].startswith(TUNED_ON) != ("--left-out" in sys.argv)]
    counts: Counter[tuple[str, str]] = Counter()
    for name in sorted({case["file"] for case in cases}):
        drafts = drafts_for(folder / "instructions" / name, url)
        for case in (case for case in cases if case["file"] == name):
            flagged = broken([guard for _, guard in drafts], case)
            cited = any(line in case["lines"] for line, guard in drafts if guard in flagged)
            for group in (case["kind"], "ALL", *["A GUARD'S KINDS"] * (case["kind"] in KINDS)):
                counts[group, "breaking" if case["breaks"] else "near"] += 1
                counts[group, "caught" if case["breaks"] else "flagged"] += bool(flagged)
                counts[group, "cited"] += cited
            if "--show" in sys.argv and (not cited if case["breaks"] else flagged):
                print("  ", json.dumps(case), [guard.rule for guard in flagged])
    for group in sorted({group for group, _ in counts}):
        caught, cited, breaking, flagged_near, near = (
            counts[group, what] for what in ("caught", "cited", "breaking", "flagged", "near")
        )
        print(
            f"{group:18} caught {caught}/{breaking}, by a guard from the labelled line {cited}/{breaking};"
            f" near misses flagged {flagged_near}/{near}"
        )


if __name__ == "__main__":
    main()
