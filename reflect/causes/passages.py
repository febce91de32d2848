"""An instruction file as headings and passages that can be cited by line."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from debriefd.core.text import digest
from debriefd.reflect.causes.plain_text import plain, sentences, terms

_BINDING = (
    r"\b(always|never|must|should|shouldnt|dont|do not|avoid|prefer|instead of|rather than|required"
    r"|forbidden|mandatory|make sure|ensure|we use|not allowed|only (after|when|if|once)|go(es)? in)\b"
)
_NORMATIVE = re.compile(
    rf"{_BINDING}|^(only|before|after|all|every|no|use|run|keep|write|add|put|call|check|follow|update|create"
    r"|ask|read|include|name|wait"
    r"|place|store|return|wrap|start|end|list|sort|group|mention|link|set|leave|remove|delete|test|commit"
    r"|tag|bump|open|verify|confirm|reply|answer|respond|format|pin|make|stop|show|give|save|prefix)\b"
)
# "Commit messages" and "Before you commit" name a topic. "No emojis" and "Run the tests first" are rules.
_RULING_HEADING = re.compile(rf"{_BINDING}|^(no|use|only) |^(?!before |after )(\S+ ){{3}}")


@dataclass(frozen=True)
class Passage:
    """A paragraph, list item, heading, table row or line of code."""

    line: int
    text: str
    section: str
    lead: str = ""
    """What introduces it, as "Do not:" does a list and a header does a table; or else its heading."""
    kind: Literal["text", "heading", "row", "code"] = "text"
    """A line of code states a rule only together with its lead."""
    in_full: str = ""
    """The text with the "Never" that its list or column gives it, where there is one."""

    @property
    def code(self) -> bool:
        return self.kind == "code"

    @property
    def speaks(self) -> bool:
        """Whether it can state a rule by itself."""
        return bool(self.orders) if self.kind == "heading" else not self.code

    @property
    def statement(self) -> str:
        """What it says, in words that stand alone."""
        return self.in_full or self.text

    @cached_property
    def plain(self) -> str:
        return plain(self.statement)

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(self.text)

    @cached_property
    def orders(self) -> tuple[frozenset[str], ...]:
        """The terms of each sentence that tells the agent what to do, and does not just describe."""
        if self.code or (self.kind == "heading" and not _RULING_HEADING.search(self.plain)):
            return ()
        banned = self.plain.startswith("never ")
        return tuple(
            terms(sentence)
            for sentence in sentences(self.statement)
            if banned or any(_NORMATIVE.search(plain(clause)) for clause in re.split(r"[:,]\**\s", sentence))
        )


@dataclass(frozen=True, eq=False)
class Document:
    path: str
    headings: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = field(default=(), repr=False)
    former: bool = False
    """It holds what a transcript recorded and no file has now, so its lines cannot be cited by number."""

    @cached_property
    def digest(self) -> str:
        return digest(repr((self.path, self.former, self.passages)))
