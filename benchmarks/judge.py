"""How well a model judges, from transcripts to findings, and what that costs.

    python benchmarks/judge.py CORPUS URL [--name MODEL] [--projects A/B[:SHARE] ...] [--show]

Each project's labelled messages are made into transcripts in an empty home, with its instruction file as
the project's CLAUDE.md. Then `reflect` runs as it does for a user, with the server at URL as its model.

A server that answers from files may reply 404 until it has an answer. The run then sends the other
requests of that question, scores nothing, and exits 3.
"""

import argparse
import json
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import Any
from unittest.mock import patch

from causes import Message, lines_of
from homes import Transcript, environment

from debriefd.config import load_config
from debriefd.core.text import digest, iso_time
from debriefd.llm import models, url
from debriefd.llm.base import ServerFault
from debriefd.reflect.reflection import reflect
from debriefd.reflect.report.topics import Topic

LEFT_OUT = ["entireio/cli", "melagiri/code-insights:-0.5", "PackmindHub/context-evaluator"]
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


class Meter:
    """Stands before the real back end, and counts what goes through it."""

    def __init__(self) -> None:
        self.counts: dict[str, Counter[str]] = {}
        self.unanswered: list[str] = []

    def __call__(self, settings: Any, system: str, prompt: str, schema: Any) -> object:
        question = next(iter(schema["properties"]))
        if self.unanswered and question != self.unanswered[0]:
            raise ServerFault("an earlier question awaits its answers")
        try:
            answer = url.ask(settings, system, prompt, schema)
        except ServerFault as fault:
            self.unanswered += [question] * str(fault).startswith("HTTP 404")
            raise
        received = len(json.dumps(answer, ensure_ascii=False, separators=(",", ":")))
        counts = self.counts.setdefault(question, Counter())
        counts.update(requests=1, sent=len(system) + len(prompt), received=received)
        return answer


def tally(message: Message, topic: Topic | None) -> Counter[str]:
    """`topic` is the finding that the message ended in, if any."""
    correction, found = message["trigger"] not in ("none", "machine"), topic is not None
    standing = message.get("cause") in ("stated", "missing")
    given = topic is not None and topic.awaits_answer
    line = topic.cause.line if topic else None
    counts = Counter(messages=1)
    counts.update(correction=correction, found=found, caught=correction and found)
    counts.update(standing=standing, given=given, deserved=given and standing)
    counts.update(cited=bool(line), right=line in lines_of(message))
    counts.update(given_to_other=given and not correction, cited_for_other=bool(line) and not correction)
    return counts


def row(name: str, counts: Counter[str]) -> str:
    def share(part: str, whole: str) -> str:
        return (
            f"{counts[part] / counts[whole]:.0%} ({counts[part]}/{counts[whole]})" if counts[whole] else "-"
        )

    f1 = 2 * counts["caught"] / max(1, counts["found"] + counts["correction"])
    caught = [share("caught", "found"), share("caught", "correction"), f"{f1:.2f}"]
    causes = [share("deserved", "given"), share("deserved", "standing"), share("right", "cited")]
    return f"| {' | '.join([name, str(counts['messages']), *caught, *causes])} |"


def show(messages: dict[str, Message], topics: dict[str, Topic]) -> None:
    for time, message in messages.items():
        topic = topics.get(time)
        counts = tally(message, topic)
        if counts["correction"] != counts["found"] or counts["given"] or counts["standing"]:
            said = f"{topic.verdict} {topic.cause.line or ''} {topic.subject}" if topic else "no correction"
            label = f"{message['trigger']} {message.get('cause') or ''} {message.get('lines') or ''}"
            print(f"{label} | {said} | {' '.join(message['text'].split())[:160]}")


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure how well a model judges.")
    parser.add_argument("corpus", type=Path, help="the folder with messages.jsonl and instructions/")
    parser.add_argument("url", help="an OpenAI-compatible server")
    parser.add_argument("--name", default="model", help="the model's name on that server")
    parser.add_argument("--projects", nargs="+", default=LEFT_OUT, help="each with the share of its sessions")
    parser.add_argument("--show", action="store_true", help="also list every cause and every miss")
    arguments = parser.parse_args()
    corpus, meter = arguments.corpus.absolute(), Meter()
    with tempfile.TemporaryDirectory() as folder:
        home, messages, sessions = Path(folder), {}, 0
        for project, _, share in (each.partition(":") for each in arguments.projects):
            root = home / project.partition("/")[2]
            root.mkdir()
            shutil.copy(corpus / "instructions" / f"{project.replace('/', '+')}.txt", root / "CLAUDE.md")
            for session in sample(corpus, project, float(share or 1)):
                sessions += 1
                messages |= write_session(home, root, session, _START + 3600 * sessions)
        settings = {"backend": "url", "url": arguments.url, "name": arguments.name}
        settings |= {"context_chars": 200_000, "daily_cap": 1000}
        (home / ".config/debriefd").mkdir(parents=True)
        (home / ".config/debriefd/config.toml").write_text(
            "[model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in settings.items())
        )
        with (
            patch.dict(os.environ, environment(home), clear=True),
            patch.dict(models._BACKENDS, url=meter),
            patch.object(models, "_PATIENCE", 1000),
        ):
            written = reflect(load_config(), datetime.now(UTC))
    if meter.unanswered:
        print(f"{len(meter.unanswered)} requests for {meter.unanswered[0]} await an answer.")
        sys.exit(3)
    topics = {entry.timestamp: topic for topic in written.topics for entry in topic.entries}
    if arguments.show:
        show(messages, topics)
    totals: dict[str, Counter[str]] = {}
    for time, message in messages.items():
        totals.setdefault(message["project"], Counter()).update(tally(message, topics.get(time)))
    print("| Project | Messages | Precision | Recall | F1 | Causes deserved | Causes found | Lines right |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    total = sum(totals.values(), Counter())
    for project, counts in [*totals.items(), ("All", total)]:
        print(row(project, counts))
    others = f"{total['given_to_other']} causes and {total['cited_for_other']} lines"
    print(f"\n{others} are for messages labelled as no correction.")
    print(f"{sessions} sessions.", *written.warnings, sep="\n")
    for question, counts in meter.counts.items():
        characters = f"{counts['sent']:,} characters sent, {counts['received']:,} received"
        print(f"{question}: {counts['requests']} requests, {characters}")


if __name__ == "__main__":
    main()
