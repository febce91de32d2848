"""How well causes are found, from log entries and an instruction file alone.

    python benchmarks/causes.py CORPUS [--show PROJECT]

Each project's labelled triggers are its log, and its instruction file the CLAUDE.md of an empty home.
"""

import argparse
import json
import os
import shutil
import tempfile
from collections import Counter
from itertools import combinations
from pathlib import Path
from typing import Any
from unittest.mock import patch

from debriefd.config import Config
from debriefd.processors.triggers.detector import quote_of
from debriefd.reflect.causes.types import Group, Remark
from debriefd.reflect.tracing import trace

Message = dict[str, Any]


def labelled(corpus: Path) -> dict[str, list[Message]]:
    projects: dict[str, list[Message]] = {}
    for line in (corpus / "messages.jsonl").read_text(encoding="utf-8").split("\n"):
        if line.strip() and (message := json.loads(line)).get("cause"):
            projects.setdefault(message["project"], []).append(message)
    return dict(sorted(projects.items()))


def traced(corpus: Path, project: str, messages: list[Message]) -> tuple[Group, ...]:
    remarks = [
        Remark(number, "", project, message["trigger"], quote_of(message["text"]), message["session"])
        for number, message in enumerate(messages)
    ]
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, {"HOME": home}, clear=True):
        Path(home, ".claude").mkdir()
        shutil.copy(corpus / "instructions" / f"{project.replace('/', '+')}.txt", f"{home}/.claude/CLAUDE.md")
        return trace(remarks, Config()).groups


def lines_of(message: Message) -> set[int]:
    spans = [span.split("-") for span in (message.get("lines") or "").split(",") if span.strip()]
    return {line for span in spans for line in range(int(span[0]), int(span[-1]) + 1)}


def tally(groups: tuple[Group, ...], messages: list[Message]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for group in groups:
        members = [messages[remark.number] for remark in group.remarks]
        given, ignored = group.cause.verdict != "none", group.cause.verdict == "ignored"
        for message in members:
            standing = message["cause"] != "one-off"
            counts.update(
                given=given,
                standing=standing,
                found=given and standing,
                ignored=ignored,
                cited=ignored and group.cause.line in lines_of(message),
            )
        counts.update(
            findings=ignored, sound=ignored and any(group.cause.line in lines_of(m) for m in members)
        )
        topics = [message["topic"] for message in members if message["cause"] != "one-off"]
        for one, other in combinations(topics, 2):
            counts.update(pairs=1, alike=one == other)
    return counts


def row(name: str, counts: Counter[str]) -> str:
    shares = ("found/given", "found/standing", "cited/ignored", "sound/findings", "alike/pairs")
    cells = [
        f"{counts[part] / counts[whole]:.0%} ({counts[part]}/{counts[whole]})" if counts[whole] else "-"
        for part, whole in (share.split("/") for share in shares)
    ]
    return f"| {name} | {' | '.join(cells)} |"


def show(groups: tuple[Group, ...], messages: list[Message]) -> None:
    for group in groups:
        cause = group.cause
        if cause.verdict != "none" or any(
            messages[one.number]["cause"] != "one-off" for one in group.remarks
        ):
            print(f"{cause.verdict}: {group.subject} | {cause.line or ''} {cause.quoted or cause.rule}")
            for remark in group.remarks:
                message = messages[remark.number]
                print(f"    {message['cause']} {message.get('lines') or ''} | {remark.quote}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how well causes are found.")
    parser.add_argument("corpus", type=Path, help="the folder with messages.jsonl and instructions/")
    parser.add_argument("--show", metavar="PROJECT", help="list this project's causes and misses instead")
    arguments = parser.parse_args()
    if not (arguments.corpus / "messages.jsonl").is_file():
        parser.error(f"{arguments.corpus} has no messages.jsonl")
    projects = labelled(arguments.corpus)
    if arguments.show:
        if arguments.show not in projects:
            parser.error(f"no such project; there are: {', '.join(projects)}")
        messages = projects[arguments.show]
        show(traced(arguments.corpus, arguments.show, messages), messages)
        return
    print("| Project | Precision | Recall | Right line, by entry | Right line, by finding | Same topic |")
    print("|---|--:|--:|--:|--:|--:|")
    total: Counter[str] = Counter()
    for project, messages in projects.items():
        counts = tally(traced(arguments.corpus, project, messages), messages)
        print(row(project, counts))
        total += counts
    print(row("All", total))


if __name__ == "__main__":
    main()
