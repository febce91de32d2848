"""How well a model marks corrections, and whether the lines that it cites for them are right.

    python benchmarks/corrections.py CORPUS OWNER/PROJECT[:SHARE] --url URL [--name MODEL] [--show]

The project's labelled messages are made into transcripts in an empty home, with its instruction file as
the project's CLAUDE.md. Then `reflect` runs as it does for a user, with the server at URL as its model.
"""

import argparse
import json
import os
import re
import shutil
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any
from unittest.mock import patch

from homes import Transcript, environment
from lessons import add_model_options, configure

from debriefd.config import load_config
from debriefd.core.text import digest, iso_time
from debriefd.reflect.reflection import catch_up, reflect

Message = dict[str, Any]
_CALLS = re.compile(r" ?\[calls ([^\]]*)\]")
_START = 1.78e9


def sample(corpus: Path, project: str, share: float) -> list[list[Message]]:
    """Whole sessions, drawn by their ids alone. A negative share is drawn from the other end."""
    sessions: dict[str, list[Message]] = {}
    for line in filter(bytes.strip, (corpus / "messages.jsonl").read_bytes().splitlines()):
        if (message := json.loads(line))["project"] == project:
            sessions.setdefault(message["session"], []).append(message)
    drawn = range(100)[: round(share * 100)] if share > 0 else range(100)[round(share * 100) :]
    return [messages for id, messages in sessions.items() if int(digest(id), 16) % 100 in drawn]


def write_session(home: Path, root: Path, messages: list[Message], start: float) -> dict[str, Message]:
    """Gives the messages by their time. The corpus has the agent's words, and only the names of its calls."""
    session = Transcript(messages[0]["session"], str(root), start)
    for text in messages[0]["earlier"] or ["Begin."]:
        session.user(text)
    by_time = {}
    for message in messages:
        for at, part in enumerate(_CALLS.split(message["agent_before"])):
            if at % 2:
                session.call(part, {})
            elif part.strip():
                session.say(part.strip())
        if not message["agent_before"].strip():
            session.call("Tool", {})
        if message["via"] == "rejection":
            session.reject("Tool", {}, message["text"])
        else:
            (session.interrupt() if message["interrupted"] else session).user(message["text"])
        by_time[iso_time(session.now)] = message
        if message["agent_after"].strip():
            session.say(message["agent_after"])
    session.write(home)
    return by_time


def lines_of(message: Message) -> set[int]:
    """Its label gives them as numbers and ranges."""
    spans = re.findall(r"(\d+)(?:-(\d+))?", str(message.get("lines") or ""))
    return {line for first, last in spans for line in range(int(first), int(last or first) + 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how well a model marks corrections.")
    parser.add_argument("corpus", type=Path, help="the folder with messages.jsonl and instructions/")
    parser.add_argument("project", help="with the share of its sessions, as in entireio/cli:0.3")
    add_model_options(parser)
    arguments = parser.parse_args()
    corpus, (project, _, share) = arguments.corpus.absolute(), arguments.project.partition(":")
    with tempfile.TemporaryDirectory() as folder:
        home, messages = Path(folder), {}
        (root := home / project.partition("/")[2]).mkdir()
        shutil.copy(corpus / "instructions" / f"{project.replace('/', '+')}.txt", root / "CLAUDE.md")
        for number, session in enumerate(sample(corpus, project, float(share or 1))):
            messages |= write_session(home, root, session, _START + 3600 * number)
        configure(home, arguments)
        with patch.dict(os.environ, environment(home), clear=True):
            done = reflect(load_config(), unread=catch_up(load_config(), "", "", lambda *_: None))
    lessons = {entry.timestamp: each for each in done.lessons for entry in each.entries}
    counts = Counter(messages=len(messages))
    for time, message in messages.items():
        labelled, found = message["trigger"] not in ("none", "machine"), time in lessons
        line = lessons[time].cause.line if found else None
        counts.update(labelled=labelled, found=found, both=labelled and found)
        counts.update(cited=bool(line), cited_for_labelled=bool(line and labelled))
        counts.update(right=line in lines_of(message))
        if arguments.show and (labelled != found or line):
            words = " ".join(message["text"].split())[:160]
            print(f"{message['trigger']} {message.get('lines') or ''} | {found} {line or ''} | {words}")
    print(*done.warnings, done.shortfall, sep="\n")
    print(f"{project}: {dict(counts)}")
    print(f"F1 {2 * counts['both'] / max(1, counts['found'] + counts['labelled']):.2f}")


if __name__ == "__main__":
    main()
