"""How much of real transcripts the mask hides, and what it costs.

python benchmarks/masking.py FOLDER [--sample 60] [--seed 1]

It masks every string in every .jsonl file below FOLDER, and every .py file outside site-packages.
The sample is of distinct masked lines, and shows what was masked,: do not publish it.
"""

import argparse
import random
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import orjson

from debriefd.core.secrets import mask

REPEATED = (
    *("eyJhbGciOi-", "-----BEGIN PRIVATE KEY ", "PRIVATE KEY -----BEGIN ", "SG.aaaaaaaaaaaaaaaa-", "Bearer "),
    *("key", "key=", "key: ", 'key="\\', "key=a,", "password=$", "pass_", "key     ", "token=a.", "key=/"),
    *("://a:", "://a:b@", "curl ", "curl -u ", "mysql -p-", "Authorization:", "Cookie: a", "\x1b[1;"),
    "token=a" + ".A_B" * 45 + "!! ",
)


def strings(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


def texts(folder: Path) -> Iterator[str]:
    for path in sorted(folder.rglob("*.py")):
        if "site-packages" not in path.relative_to(folder).parts:
            yield path.read_text(encoding="utf-8", errors="replace")
    for path in sorted(folder.rglob("*.jsonl")):
        with path.open("rb") as file:
            for line in file:
                with suppress(orjson.JSONDecodeError):
                    yield from strings(orjson.loads(line))


def slowest_repetition() -> str:
    """Ten times the text should take ten times as long, whichever cue it is made of."""

    def cost(text: str) -> float:
        start = time.process_time()
        mask(text)
        return time.process_time() - start

    costs = {
        unit: [cost(f"{unit * (size // len(unit))} @-_:/") for size in (20_000, 200_000)] for unit in REPEATED
    }
    unit = max(costs, key=lambda unit: costs[unit][1])
    return (
        f"slowest repetition, {unit!r}: {costs[unit][0]:.3f} s for 20 kB, {costs[unit][1]:.3f} s for 200 kB"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--sample", type=int, default=0)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    lines = characters = hidden = 0
    seconds, changed = 0.0, set[tuple[str, str]]()
    for text in set(texts(options.folder)):
        start = time.process_time()
        masked = mask(text)
        seconds += time.process_time() - start
        lines, characters = lines + text.count("\n") + 1, characters + len(text)
        if masked != text:
            kept = set(masked.split("\n"))
            lost = [line for line in text.split("\n") if line not in kept]
            hidden += len(lost)
            changed |= {(line, mask(line)) for line in lost}
    print(f"{hidden:,} of {lines:,} lines changed ({hidden / lines:.3%}), {len(changed):,} of them distinct")
    print(f"{characters / seconds / 1e6:.0f} million characters per CPU second")
    print(slowest_repetition())
    for line, masked in random.Random(options.seed).sample(
        sorted(changed), min(options.sample, len(changed))
    ):
        at = next((n for n, (a, b) in enumerate(zip(line, masked, strict=False)) if a != b), 0)
        print(ascii(f"{line[max(0, at - 50) : at]}>>>{line[at : at + 50]}"))


if __name__ == "__main__":
    main()
