"""What goes into tracing, and what comes out."""

from dataclasses import dataclass
from typing import Literal

Verdict = Literal["ignored", "unloaded", "absent", "none"]


@dataclass(frozen=True)
class Remark:
    """One entry of the reflection log."""

    number: int
    """Its index in the log."""
    timestamp: str
    context: str
    trigger: str
    quote: str
    session: str = "unknown"
    agent: str = ""
    """Empty if the session is not known."""
    root: str = ""
    """The project's folder; empty if it is not known."""
    cwd: str = ""
    """Where the session began, if that is known."""
    recorded: tuple[tuple[str, str | None], ...] = ()
    """The instruction files that the transcript says were loaded by then, with their text if it has it."""
    touched: tuple[str, ...] = ()
    """The files that the session had read or edited by then."""


@dataclass(frozen=True)
class Cause:
    verdict: Verdict = "none"
    file: str = ""
    """An absolute path. For `absent`, the file may not exist yet."""
    section: str = ""
    """The heading above the rule, or to put it under, without its `#`."""
    line: int | None = None
    """From 1. Only a rule that is stated has one."""
    quoted: str = ""
    """The stated rule, as the file has it, masked."""
    fix: str = ""
    """What to do, in plain text that stands by itself."""
    rule: str = ""
    """Markdown to paste: the rule to add or, where one is stated, what to put in its place, if anything."""
    added: str = ""
    """When the stated rule was added (ISO, UTC), if that was after some of the remarks."""
    target: str = ""
    """The file to edit, where that is not `file`."""


NO_CAUSE = Cause()


@dataclass(frozen=True)
class Group:
    """Remarks on one subject. Every remark is in exactly one group."""

    context: str
    """If several projects share the subject, their names joined by commas."""
    subject: str
    remarks: tuple[Remark, ...]
    """In the log's order."""
    cause: Cause = NO_CAUSE
    judged: bool = False
    """A model gave the verdict, and not word matching."""


@dataclass(frozen=True)
class Tracing:
    groups: tuple[Group, ...]
    method: str
    """How the groups and causes were found, in words."""
    warnings: tuple[str, ...] = ()
