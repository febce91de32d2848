"""How many of a project's known lessons `reflect` states, night by night, and what it sends to do so.

    python benchmarks/lessons.py CORPUS HOME OWNER/PROJECT [--url URL --name MODEL] [--keep FOLDER] [--show]

HOME is the corpus's home.tar.xz, unpacked. The project's sessions are fed in three nights, without the
exchanges that edit an instruction file, to a home that has its instructions as they were before the first.
With no URL, no model is used, and the recurring errors that are named count too.
"""

import argparse
import csv
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from homes import environment

from debriefd.config import load_config
from debriefd.llm import models, url
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.reflection import catch_up, reflect
from debriefd.sources.projects import guess_root

_INSTRUCTION_FILE = re.compile(r"(?:CLAUDE|AGENTS)(?:\.local)?\.md$|/\.claude/rules/")


class Meter:
    """Stands before the real back end, and counts what goes through it."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()

    def __call__(self, settings: Any, system: str, prompt: str, schema: Any) -> object:
        self.counts.update(requests=1, sent=len(system) + len(prompt))
        answer = url.ask(settings, system, prompt, schema)
        self.counts.update(received=len(json.dumps(answer, ensure_ascii=False, separators=(",", ":"))))
        return answer


def configure(home: Path, arguments: argparse.Namespace) -> None:
    model = {"backend": "url", "url": arguments.url, "name": arguments.name, "timeout": "2h"}
    model |= {"context_chars": arguments.context, "daily_cap": 1000}
    lines = [f"{key} = {json.dumps(value)}" for key, value in model.items() if arguments.url]
    (home / ".config/debriefd").mkdir(parents=True)
    (home / ".config/debriefd/config.toml").write_text(
        "\n".join(['[daemon]\nsince = "all"\n[model]', *lines])
    )


def add_model_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--url", help="an OpenAI-compatible server")
    parser.add_argument("--name", default="model", help="the model's name on that server")
    parser.add_argument("--context", type=int, default=200_000, help="model.context_chars")
    parser.add_argument("--show", action="store_true", help="also list what was found and missed")


def table(path: Path, repository: str) -> list[dict[str, str]]:
    with open(path, encoding="utf-8") as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        return [row for row in rows if row["repository"] == repository]


def records_of(path: Path) -> list[dict[str, Any]]:
    """Without the exchanges in which an instruction file is edited."""
    exchanges: list[list[dict[str, Any]]] = [[]]
    edits = set()
    for line in path.read_bytes().splitlines():
        try:
            record = json.loads(line)
        except ValueError:
            continue
        content = record.get("message", {}).get("content") or []
        blocks = [{"type": "text"}] if isinstance(content, str) else content
        if (
            record.get("type") == "user"
            and not record.get("isMeta")
            and blocks[:1]
            and blocks[0].get("type") != "tool_result"
        ):
            exchanges.append([])
        exchanges[-1].append(record)
        for block in blocks:
            if block.get("name") in ("Edit", "Write", "MultiEdit") and _INSTRUCTION_FILE.search(
                str(block["input"].get("file_path"))
            ):
                edits.add(len(exchanges) - 1)
    return [record for at, exchange in enumerate(exchanges) if at not in edits for record in exchange]


def copy_session(path: Path, records: list[dict[str, Any]], home: Path, checkout: Path) -> None:
    """As if it had run in `checkout`."""
    root = guess_root(next((each["cwd"] for each in records if each.get("cwd")), str(checkout)))
    for source in (path, *path.with_suffix("").glob("subagents/*.jsonl")):
        text = "".join(
            json.dumps(each) + "\n" for each in (records if source == path else records_of(source))
        )
        target = home / ".claude/projects/project" / source.relative_to(path.parent)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_text(text.replace(json.dumps(root)[1:-1], str(checkout)))


def states(text: str, label: dict[str, str]) -> bool:
    return all(re.search(key, text, re.IGNORECASE) for key in label["keys"].split(";"))


def names_error(lesson: Lesson, label: dict[str, str]) -> bool:
    """It has the label's example session, and a word of the label's first key in what it shows."""
    shown = " ".join(
        [lesson.title, *(f"{each.error.failed} {each.text}" for each in lesson.evidence if each.error)]
    )
    is_there = label["example_session"].removesuffix(".jsonl") in lesson.sessions
    return (
        lesson.kind == "error"
        and is_there
        and bool(re.search(label["keys"].split(";")[0], shown, re.IGNORECASE))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure which known lessons reflection finds.")
    parser.add_argument("corpus", type=Path)
    parser.add_argument("home", type=Path)
    parser.add_argument("project")
    parser.add_argument("--nights", type=int, default=3)
    parser.add_argument("--keep", type=Path, help="a new folder to work in, which is left there")
    add_model_options(parser)
    arguments = parser.parse_args()
    corpus, project, meter = arguments.corpus.absolute(), arguments.project, Meter()
    paths = [arguments.home / row["path"] for row in table(corpus / "SOURCES.tsv", project)]
    sessions = {path: records_of(path) for path in paths if path.match(".claude/projects/*/*.jsonl")}
    ordered = sorted(
        sessions, key=lambda p: next((r["timestamp"] for r in sessions[p] if "timestamp" in r), "")
    )
    with tempfile.TemporaryDirectory() as folder:
        home = (arguments.keep or Path(folder)).absolute()
        (checkout := home / project.partition("/")[2] / ".git").mkdir(parents=True)
        for file in (corpus / "lessons/instructions" / project.replace("/", "+")).glob("*.txt"):
            shutil.copy(file, checkout.parent / file.stem)
        configure(home, arguments)
        with patch.dict(os.environ, environment(home), clear=True), patch.dict(models._BACKENDS, url=meter):
            for night in range(arguments.nights):
                first, last = (len(ordered) * at // arguments.nights for at in (night, night + 1))
                for path in ordered[first:last]:
                    copy_session(path, sessions[path], home, checkout.parent)
                done = reflect(load_config(), unread=catch_up(load_config(), "", "", lambda *_: None))
            requests = meter.counts["requests"]
            reflect(load_config())
    lines = [each for each in done.lessons if each.awaits_answer and each.text]
    best, labels = lines[: 10 + len(ordered) // 6], table(corpus / "lessons/lessons.tsv", project)
    stated = [label for label in labels if any(states(each.text, label) for each in best)]
    errors = [label for label in labels if label["kind"] == "error"]
    named = [label for label in errors if any(names_error(each, label) for each in done.lessons)]
    if arguments.show:
        for each in (one for one in done.lessons if one.awaits_answer):
            line = each.text or f"[{each.title}]"
            print(f"{'*' if each in best else ' '} {each.rank:2} {each.kind} ({len(each.sessions)}) {line}")
        for label in (each for each in labels if each not in stated):
            where = "below the best" if any(states(each.text, label) for each in lines) else "missed"
            print(f"{where}{', but named' * (label in named)}: {label['kind']}: {label['lesson']}")
    print(*done.warnings, done.shortfall, sep="\n")
    print(f"{project}: {len(ordered)} sessions, {len(lines)} lines.")
    print(f"The best {len(best)} state {len(stated)} of {len(labels)} lessons.")
    print(f"Of {len(errors)} errors, they state {sum(e in stated for e in errors)}; {len(named)} are named.")
    print(f"{dict(meter.counts)}; {meter.counts['requests'] - requests} more requests with nothing new.")


if __name__ == "__main__":
    main()
