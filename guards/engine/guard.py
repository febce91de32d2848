"""A guard: what it checks, and its table in a guards file."""

import re
from typing import Any, Literal, NamedTuple
from zlib import crc32

from debriefd.core.acts import Edit

_BEYOND = r"(?m)^(.{500}).+"
"""The rest of a line is not searched. Longer lines are data, and make a search slow."""


def brought_in(expression: str, edit: Edit) -> str | None:
    """The line on which the edit adds a match. Text that it only keeps or moves does not count."""
    search, new = re.compile(expression, re.MULTILINE), re.sub(_BEYOND, r"\1", edit.new)
    found = list(search.finditer(new))
    if not found or len(found) <= len(search.findall(re.sub(_BEYOND, r"\1", edit.old))):
        return None
    lines = [new[new.rfind("\n", 0, each.end() - 1) + 1 :].partition("\n")[0] for each in found[:20]]
    return next((line for line in lines if line not in edit.old), lines[0]).strip()


Mode = Literal["watch", "warn", "ask", "block"]
MODES: tuple[Mode, ...] = ("watch", "warn", "ask", "block")
"""Weakest first."""
Kind = Literal["command", "path", "text", "before", "stop"]

LISTS = (
    *("forbid", "unless", "protect", "forbid_text", "files"),
    *("require", "after", "before", "projects", "branches"),
)
"""The keys that take one string or several. Several are alternatives."""


class Guard(NamedTuple):
    id: str
    forbid: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    forbid_text: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()
    say: str = ""
    mode: Mode = "watch"
    source: str = ""
    """The instruction line that it comes from, as FILE:LINE."""
    finding: str = ""
    """The id of the finding of reflection that it answers."""
    added: str = ""
    """Written like an event's time. Its record starts here."""

    @property
    def kind(self) -> Kind:
        if self.require:
            return "before" if self.before else "stop"
        return "command" if self.forbid else "path" if self.protect else "text"

    @property
    def check(self) -> str:
        """Equal for two guards that check the same, whatever they are called, say and do about it."""
        return f"{crc32(repr([getattr(self, key) for key in LISTS]).encode()):08x}"

    @property
    def rule(self) -> str:
        """What it checks, as a sentence."""
        edit = f"an edit of {_either(self.after)}" if self.after else "the last edit"
        until = _either(self.before) if self.before else "you stop"
        sentence = {
            "command": f"Do not run {_either(self.forbid)}",
            "path": f"Do not change {_either(self.protect)}",
            "text": f"Do not write {_either(self.forbid_text)}",
            "before": f"{_either(self.require)} must pass after {edit} and before {until}",
            "stop": f"Run {_either(self.require)} after {edit} and before {until}",
        }[self.kind]
        limits = (("in", self.files), ("unless with", self.unless), ("on branch", self.branches))
        return sentence + "".join(f" {word} {_either(each)}" for word, each in limits if each) + "."

    def table(self) -> dict[str, Any]:
        """As a guards file has it."""
        from datetime import datetime  # The hook has no time for it.

        given: dict[str, Any] = {key: value for key, value in self._asdict().items() if value}
        single = {key: given[key][0] for key in given.keys() & LISTS if len(given[key]) == 1}
        return given | single | ({"added": datetime.fromisoformat(self.added)} if self.added else {})


def _either(values: tuple[str, ...]) -> str:
    wanted = " or ".join(f"`{value}`" for value in values if not value.startswith("!"))
    excepted = " or ".join(f"`{value[1:]}`" for value in values if value.startswith("!"))
    return f"{wanted or 'any'} (but not {excepted})" if excepted else wanted
