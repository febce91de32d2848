"""How many of the causes named without a model are deserved, from transcripts that nothing was tuned on.

    python benchmarks/causes_held_out.py CORPUS/more HOME [--show]

HOME is that folder's home.tar.xz, unpacked. The labels are in cause_labels.txt.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import tempfile
from collections import Counter
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

from debriefd.config import load_config
from debriefd.core import locations
from debriefd.core.text import digest
from debriefd.outputs.log.writer import read_entries
from debriefd.reflect.causes.types import Group, Remark
from debriefd.reflect.judge.gather import remarks_in_context
from debriefd.reflect.tracing import trace
from debriefd.store.ledger import Ledger
from debriefd.store.verdicts import Verdicts


def logged(transcripts: Path, home: Path) -> list[Remark]:
    config_file = home / ".config/debriefd/config.toml"
    config_file.parent.mkdir(parents=True)
    claude, codex = (json.dumps([str(transcripts / root)]) for root in (".claude/projects", ".codex"))
    config_file.write_text(f"[roots]\nclaude = {claude}\ncodex = {codex}\n")
    for words in ("run --once --since all --idle-after 0s", "reflect --json"):
        subprocess.run([*locations.command(), *words.split()], check=True, capture_output=True, cwd=home)
    config = load_config()
    with Ledger(config.data_dir) as ledger, Verdicts(config.data_dir) as kept:
        return remarks_in_context(read_entries(config, ledger), ledger, kept)


def in_checkouts(remarks: list[Remark], corpus: Path, home: Path) -> list[Remark]:
    """Give each project whose instruction file the corpus has a folder with it, for every agent."""
    with open(corpus / "SOURCES.tsv", encoding="utf-8") as file:
        sources = list(csv.DictReader(file, delimiter="\t"))
    moved = []
    for remark in remarks:
        repository = next((row["repository"] for row in sources if remark.session in row["path"]), "")
        instructions = corpus / "instructions" / f"{repository.replace('/', '+')}.txt"
        root = home / "code" / Path(remark.root).name
        if instructions.is_file() and not root.exists():
            root.mkdir(parents=True)
            shutil.copy(instructions, root / "AGENTS.md")
            (root / "CLAUDE.md").symlink_to("AGENTS.md")
        moved.append(replace(remark, root=str(root)) if instructions.is_file() else remark)
    return moved


def report(groups: tuple[Group, ...], show: bool) -> None:
    lines = Path(__file__).with_name("cause_labels.txt").read_text().splitlines()
    labels = dict(line.split() for line in lines if not line.startswith("#"))
    counts: Counter[str] = Counter()
    for group in groups:
        for remark in group.remarks:
            label = labels.get(digest(remark.session + remark.timestamp), "unlabelled")
            given, standing = group.cause.verdict != "none", label in ("stated", "missing")
            counts.update({"entries": 1, label: 1, "given": given, "standing": standing})
            counts.update(deserved=given and standing)
            if show and (given or standing):
                cause = group.cause
                print(f"{label} | {cause.verdict} {cause.quoted or cause.rule} | {remark.quote}")
    print("| Entries | Unlabelled | Given a cause | Deserved, of those | Found, of the deserving |")
    print("|--:|--:|--:|--:|--:|")
    row = "| {entries} | {unlabelled} | {given} | {deserved} of {given} | {deserved} of {standing} |"
    print(row.format_map(counts))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure causes on held-out transcripts.")
    parser.add_argument("corpus", type=Path, help="the folder with SOURCES.tsv and instructions/")
    parser.add_argument("home", type=Path, help="the folder with .claude and .codex")
    parser.add_argument("--show", action="store_true", help="also list the causes and the misses")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, {"HOME": home}, clear=True):
        remarks = logged(arguments.home.absolute(), Path(home))
        report(
            trace(in_checkouts(remarks, arguments.corpus, Path(home)), load_config()).groups, arguments.show
        )


if __name__ == "__main__":
    main()
