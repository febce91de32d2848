"""Checks every session's timeline, and prints their sizes and cost. Exits with 1 if one is wrong.

python benchmarks/timelines.py HOME_FOLDER_OF_THE_CORPUS
"""

import argparse
import json
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator

from debriefd.config import Config
from debriefd.core.events import Call, Result
from debriefd.ingest.loading import load_session
from debriefd.outputs.report.text import counts_of
from debriefd.outputs.timeline.document import schema
from debriefd.outputs.timeline.facts import TimelineFacts
from debriefd.processors.session import Session


def transcripts(home: Path, every: int) -> list[str]:
    globs = (".claude/projects/*/*.jsonl", ".codex/sessions/**/*.jsonl", "opencode-exports/*.json")
    groups = (
        sorted(path for path in home.glob(glob) if not path.name.startswith("agent-")) for glob in globs
    )
    return [str(path) for group in groups for path in group[::every]]


def faults(session: Session, document: dict[str, Any]) -> Iterator[str]:
    entries = document["timeline"]
    if [entry["seq"] for entry in entries] != list(range(1, document["statistics"]["total_events"] + 1)):
        yield "seq has a gap"
    for id, stream in [(None, session.main), *((child.identity.id, child) for child in session.children)]:
        for kind, name in ((Call, "tool_use"), (Result, "tool_result")):
            shown = [each["line"] for each in entries if each["type"] == name and each.get("agent_id") == id]
            if shown != [event.line for event in stream.events if type(event) is kind]:
                yield f"{name} entries differ from the transcript's"
    results = [entry for entry in entries if entry["type"] == "tool_result"]
    answered = [entry["call_seq"] for entry in results if entry["call_seq"]]
    if len(set(answered)) < len(answered) or any(entries[seq - 1]["type"] != "tool_use" for seq in answered):
        yield "a result is tied to the wrong call"
    counts = counts_of(session)
    outcomes = [entry["outcome"] for entry in results if entry["actor"] == "main"]
    if (
        document["statistics"]["main_tool_uses"]
        != {row["tool"]: row["count"] for row in counts["toolCounts"]}
        or len(outcomes) != counts["totalResults"]
        or outcomes.count("failed") != counts["failedResults"]
    ):
        yield "counts differ from the report's"
    if document["statistics"]["state_transitions"]:
        yield "it has state transitions, though the corpus has no task with states"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take only each Nth session of each agent")
    parser.add_argument(
        "--no-schema", action="store_true", help="skip the schema, which takes most of the time"
    )
    arguments = parser.parse_args()
    config, validator = Config(), Draft202012Validator(json.loads(schema()))
    auditor = TimelineFacts(config)
    agents: Counter[str] = Counter()
    shares: list[tuple[str, float]] = []
    wrong = events = seconds = 0.0
    for path in transcripts(arguments.home.absolute(), arguments.every):
        session = load_session(path, config)
        start = time.process_time()
        data = auditor.timeline(session)
        seconds += time.process_time() - start
        document = json.loads(data)
        found = list(faults(session, document))
        if not arguments.no_schema:
            found += [f"{error.json_path}: {error.message}" for error in validator.iter_errors(document)]
        for fault in found:
            print(f"{path}: {fault}", file=sys.stderr)
        wrong += bool(found)
        events += len(document["timeline"])
        agents[session.main.identity.agent] += 1
        if session.main.size > 1_000_000:
            shares.append((session.main.identity.agent, len(data) / session.main.size))
    if not agents:
        parser.error(f"{arguments.home} holds no session")
    print("sessions:", ", ".join(f"{count} {agent}" for agent, count in agents.items()))
    print(f"wrong: {wrong:.0f}")
    print(f"CPU: {seconds:.2f} s for {events:.0f} events, {seconds / events * 1e6:.1f} µs each")
    for name in ("all", *agents):
        if own := [share for agent, share in shares if name in ("all", agent)]:
            print(f"over 1 MB, {name} ({len(own)}): median {statistics.median(own):.2%}, most {max(own):.1%}")
    return int(wrong > 0)


if __name__ == "__main__":
    sys.exit(main())
