"""Finds the faults that several sessions of one project ran into."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from debriefd.core.text import digest, epoch
from debriefd.reflect.errors.notes import SessionNotes
from debriefd.reflect.errors.stumbles import Stumble

SESSIONS = 3
"""A fault recurs once this many sessions have had it."""
_WINDOW = 90 * 86400
"""Sightings count for this long before a project's latest session."""
_PLAIN_WORD = re.compile(r"&&|[\w@:=+./-]{1,60}")


@dataclass(frozen=True)
class Sighting:
    session: SessionNotes
    stumble: Stumble


@dataclass(frozen=True)
class Recurring:
    sightings: tuple[Sighting, ...]
    """One a session, oldest first."""

    @property
    def key(self) -> str:
        first = self.sightings[0]
        return digest(f"{first.session.root}|{first.stumble.key}")

    @property
    def project(self) -> str:
        return self.sightings[-1].session.project

    @property
    def subject(self) -> str:
        return self.sightings[-1].stumble.subject

    @property
    def latest(self) -> list[Sighting]:
        """The example, and the few newest others."""
        example = self.example
        return [example, *[each for each in reversed(self.sightings) if each is not example][:4]]

    @property
    def example(self) -> Sighting:
        """The latest that shows the usual way round, or any."""
        remedy = set(self.remedy)
        return max(
            reversed(self.sightings),
            key=lambda each: (remedy <= set(each.stumble.remedy), bool(each.stumble.worked)),
        )

    @property
    def remedy(self) -> list[str]:
        """What the commands that worked have in common, which leaves out each task's own arguments."""
        remedies = [each.stumble.remedy for each in self.sightings if each.stumble.remedy]
        usual = Counter(words[0] for words in reversed(remedies)).most_common(1)
        alike = [words for words in remedies if words[0] == usual[0][0]]
        if len(alike) < 2:
            return []
        counts = Counter(word for words in alike for word in set(words))
        common = {word for word, count in counts.items() if 2 * count > len(alike)}
        fullest = max(alike, key=lambda words: len(common & set(words)))
        kept = [word if word in common and _PLAIN_WORD.fullmatch(word) else "…" for word in fullest]
        words = [word for at, word in enumerate(kept) if word != "…" or kept[at - 1] != "…"]
        while words and words[-1] in ("…", "&&"):
            words.pop()
        return words if words and words[0] != "…" else []

    @property
    def rule(self) -> str:
        """The line that would save the detour."""
        works = f" What works: `{' '.join(self.remedy)}`." if self.remedy else ""
        return f"{self.sightings[-1].stumble.rule}{works}"

    @property
    def pattern(self) -> str:
        """For the error index."""
        works = f"; `{' '.join(self.remedy)}` works" if self.remedy else ""
        return f"In {self.project}, {self.subject}{works}"


def find_recurring(sessions: Iterable[SessionNotes]) -> list[Recurring]:
    """Commonest first. A sighting that a fork copied belongs to the session begun, or else given, first."""
    ordered = sorted(sessions, key=lambda each: each.started)
    latest = {session.root: epoch(session.started) for session in ordered}
    seen: set[str] = set()
    faults: dict[tuple[str, str], list[Sighting]] = {}
    for session in ordered:
        for stumble in session.stumbles if session.root else ():
            if stumble.moment not in seen and epoch(stumble.time) >= latest[session.root] - _WINDOW:
                seen.add(stumble.moment)
                faults.setdefault((session.root, stumble.key), []).append(Sighting(session, stumble))
    found = [
        Recurring(tuple(sorted(same, key=lambda each: each.stumble.time)))
        for same in faults.values()
        if len(same) >= SESSIONS
    ]
    return sorted(found, key=lambda each: (-len(each.sightings), each.key))
