"""The catalogue of standing expectations. Its format is described at the top of expectations.txt."""

import re
from configparser import ConfigParser
from dataclasses import dataclass
from functools import cache
from importlib.resources import files

_WORD = r"(?:(?![.?] )\S+ )"


@dataclass(frozen=True, eq=False)
class Expectation:
    subject: str
    section: str
    rule: str
    enforce: str
    said: tuple[re.Pattern[str], ...]
    unless: tuple[re.Pattern[str], ...]
    stated: tuple[re.Pattern[str], ...]
    opposed: tuple[re.Pattern[str], ...]
    kinds: tuple[re.Pattern[str], ...]

    def kinds_in(self, text: str) -> set[int]:
        return {at for at, kind in enumerate(self.kinds) if kind.search(text)}


@cache
def catalogue() -> tuple[Expectation, ...]:
    parser = ConfigParser(interpolation=None, delimiters=("=",), comment_prefixes=("#",))
    parser.read_string(files(__package__).joinpath("expectations.txt").read_text(encoding="utf-8"))
    names = parser.defaults()

    def patterns(lines: str) -> tuple[re.Pattern[str], ...]:
        named = re.sub(r"\{([a-z]+)\}", lambda name: f"(?:{names[name[1]]})", lines)
        gapped = re.sub(r"(~~?) ?", lambda gap: f"{_WORD}{{0,{3 if gap[1] == '~' else 10}}}?", named)
        return tuple(re.compile(rf"(?<!\w)(?:{line})(?!\w)") for line in gapped.splitlines())

    return tuple(
        Expectation(
            subject,
            entry["section"],
            entry["rule"],
            entry.get("enforce", ""),
            *(patterns(entry.get(key, "")) for key in ("said", "unless", "stated", "opposed", "kinds")),
        )
        for subject, entry in parser.items()
        if subject != parser.default_section
    )


def shown_by(text: str) -> Expectation | None:
    """The expectation that `plain` text shows."""
    return next((each for each in catalogue() if _any(each.said, text) and not _any(each.unless, text)), None)


def _any(patterns: tuple[re.Pattern[str], ...], text: str) -> bool:
    return any(pattern.search(text) for pattern in patterns)
