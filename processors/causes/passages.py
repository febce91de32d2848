"""An instruction file as headings and passages that can be cited by line."""

import re
from dataclasses import dataclass, field
from functools import cached_property

from debriefd.processors.causes.plain_text import plain, sentences, terms

_HEADING = re.compile(r" {0,3}(#{1,6})\s+(.*)")
_ITEM = re.compile(r"(?:[-*+]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_FENCE = re.compile(r"`{3,}(?!.*`)|~{3,}")
_NORMATIVE = re.compile(
    r"\b(always|never|must|should|shouldnt|dont|do not|avoid|prefer|instead of|rather than|required"
    r"|forbidden|mandatory|make sure|ensure|we use|not allowed|only (after|when|if|once)|go(es)? in)\b"
    r"|^(only|before|after|all|every|no|use|run|keep|write|add|put|call|check|follow|update|create|ask|read|include|name|wait"
    r"|place|store|return|wrap|start|end|list|sort|group|mention|link|set|leave|remove|delete|test|commit"
    r"|tag|bump|open|verify|confirm|reply|answer|respond|format|pin|make|stop|show|give|save|prefix)\b"
)
_BAN = re.compile(r"\b(never|dont|do not|must not|avoid|forbidden|donts|anti-?patterns)( (ever|do))?$")


@dataclass(frozen=True)
class Passage:
    """A paragraph, list item, table row or line of code."""

    line: int
    text: str
    section: str
    lead: str = ""
    """The line that introduces its list, as "Do not:" does; or else its heading."""
    code: bool = False
    """A line of a code block, which states a rule only together with its lead."""

    @cached_property
    def plain(self) -> str:
        ban = _BAN.search(plain(self.lead.rstrip("*_: ")))
        return f"never {plain(self.text)}" if ban else plain(self.text)

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(self.text)

    @cached_property
    def orders(self) -> tuple[frozenset[str], ...]:
        """The terms of each sentence that tells the agent what to do, and does not just describe."""
        banned = self.plain.startswith("never ")
        return tuple(
            terms(sentence)
            for sentence in ([] if self.code else sentences(self.text))
            if banned or any(_NORMATIVE.search(plain(clause)) for clause in re.split(r"[:,]\**\s", sentence))
        )


@dataclass(frozen=True, eq=False)
class Document:
    path: str
    headings: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = field(default=(), repr=False)


def parse(path: str, text: str) -> Document:
    """Front matter and comments are not passages: they state no rule."""
    lines = re.split(r"\r\n|\r|\n", text.removeprefix("\ufeff"))
    headings: list[str] = []
    passages: list[Passage] = []
    section = lead = ""
    previous = -1
    for number, line, code in _visible(lines):
        body = line.strip().lstrip("> ")
        adjacent = bool(passages) and number == previous + 1
        if code:
            passages.append(Passage(number, line.strip(), section, lead, code=True))
        elif heading := _HEADING.match(line):
            section = lead = heading[2].rstrip("# \t")
            headings.append(section)
        elif adjacent and re.fullmatch(r"={3,}|-{3,}", body) and passages[-1].line == previous:
            section = lead = passages.pop().text
            headings.append(section)
        elif any(char.isalnum() for char in body):
            previous = number
            if item := _ITEM.match(body):
                passages.append(Passage(number, body[item.end() :], section, lead))
            elif adjacent and _runs_on(passages[-1].text, body):
                last = passages.pop()
                passages.append(Passage(last.line, f"{last.text} {body}", section, last.lead))
            else:
                passages.append(Passage(number, body, section, section))
                lead = body if body.rstrip("*_").endswith(":") else section
    return Document(path, tuple(headings), tuple(passages))


def _visible(lines: list[str]) -> list[tuple[int, str, bool]]:
    """The numbered lines outside front matter and HTML comments, and whether each is code."""
    ends = (at for at, line in enumerate(lines) if at and line.strip() == "---")
    start = next(ends, -1) + 1 if lines[0].strip() == "---" else 0
    kept = []
    fence = ""
    in_comment = False
    for number, line in enumerate(lines[start:], start + 1):
        bare = line.strip()
        if fence:
            fence = "" if bare.startswith(fence) and not bare.strip(fence[0]) else fence
            if fence and bare:
                kept.append((number, line, True))
        elif in_comment or bare.startswith("<!--"):
            in_comment = "-->" not in bare
        elif opened := _FENCE.match(bare):
            fence = opened[0]
        else:
            kept.append((number, line, False))
    return kept


def _runs_on(before: str, line: str) -> bool:
    """Whether `line` is the rest of a sentence that was wrapped."""
    if before.rstrip("*_").endswith((".", "!", "?", ":", "|")) or len(before) > 2000:
        return False
    return line[0].islower() or (len(before) >= 60 and not line.startswith(("**", "|", "@")))
