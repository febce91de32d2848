"""Holds `debriefd summary` against a count of tokens made without the parsers, and against ccusage.

    python -m benchmarks.costs HOME [PATH/TO/ccusage]

HOME is a home folder with Claude Code's and Codex's transcripts, and is only read. It exits 1 if
the tokens differ.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.homes import environment
from debriefd.core.locations import command

_CLAUDE = {
    "input": "input_tokens",
    "output": "output_tokens",
    "cache_read": "cache_read_input_tokens",
    "cache_write": "cache_creation_input_tokens",
}


def records(file: Path) -> Iterator[dict[str, Any]]:
    for line in file.read_bytes().splitlines():
        if b"usage" in line:
            yield json.loads(line)


def claude_tokens(home: Path) -> Counter[str]:
    """The most that any line gives for each response."""
    responses: dict[str, Counter[str]] = {}
    for file in home.glob(".claude/projects/**/*.jsonl"):
        for record in records(file):
            if record.get("type") == "progress":  # It can hold a copy of a sub-agent's line.
                record = record["data"].get("message", {})
            if (
                isinstance(record, dict)
                and record.get("type") == "assistant"
                and (usage := record["message"].get("usage"))
            ):
                tokens = Counter({ours: usage.get(theirs) or 0 for ours, theirs in _CLAUDE.items()})
                id = record["message"]["id"]
                responses[id] = responses.get(id, Counter()) | tokens
    return sum(responses.values(), Counter())


def codex_tokens(home: Path) -> Counter[str]:
    """Each rise in a running total. A repeat or a fork's copy is known by the total that it reaches."""
    rises: dict[str, Counter[str]] = {}
    for file in home.glob(".codex/*sessions/**/*.jsonl"):
        before = None
        for record in records(file):
            if (info := record.get("payload", {}).get("info")) and "last_token_usage" in info:
                total = Counter(info["total_token_usage"])
                rises.setdefault(repr(total), total - before if before else Counter(info["last_token_usage"]))
                before = total
    used = sum(rises.values(), Counter())
    cached = used["cached_input_tokens"]
    return Counter(input=used["input_tokens"] - cached, output=used["output_tokens"], cache_read=cached)


def main(home: Path, ccusage: Path | None = None) -> int:
    differs = False
    with tempfile.TemporaryDirectory() as scratch:
        roots = {"CLAUDE_CONFIG_DIR": str(home / ".claude"), "CODEX_HOME": str(home / ".codex")}

        def ask(*words: str) -> Any:
            env = environment(Path(scratch)) | roots
            return json.loads(
                subprocess.run([*words, "--json"], env=env, check=True, capture_output=True).stdout
            )

        for agent, counted in (("claude", claude_tokens(home)), ("codex", codex_tokens(home))):
            ours = ask(*command(), "summary", "--since", "all", "--agent", agent)
            differs |= Counter(ours["totals"]["tokens"]) != counted
            print(f"{agent}\n  summary {ours['totals']['tokens']}\n  counted {dict(counted)}")
            if ccusage:
                theirs = ask(str(ccusage), agent, "daily", "--offline")
                total = theirs["totals"].get("totalCost") or theirs["totals"]["costUSD"]
                print(f"  summary ${ours['totals']['cost']:.2f}, ccusage ${total:.2f}")
                costs: Counter[str] = Counter()
                for day in theirs["daily"]:
                    costs.update({each["modelName"]: each["cost"] for each in day.get("modelBreakdowns", ())})
                for each in ours["models"] if costs else ():
                    print(f"    {each['model']:30}{each['cost'] or 0:10.2f}{costs[each['model']]:10.2f}")
    return int(differs)


if __name__ == "__main__":
    sys.exit(main(*(Path(each).absolute() for each in sys.argv[1:])))
