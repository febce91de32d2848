"""Follows which skill is active."""

import ntpath
from dataclasses import dataclass

from debriefd.sources.base import Reading
from debriefd.sources.records import ActiveSkill, At
from debriefd.sources.text import label

SKILL_BODY = "Base directory for this skill:"


@dataclass(slots=True)
class Skills(ActiveSkill):
    is_attributed: bool = False
    invoked: str = ""
    """The last skill or command asked for, whose body may follow."""

    def loaded(self, body: str, at: At, reading: Reading) -> None:
        folder = label(body[len(SKILL_BODY) : 1000].strip().partition("\n")[0].strip())
        self.activate(self.invoked or ntpath.basename(folder), folder, at, reading)
        self.invoked, self.is_attributed = "", False

    def attribute(self, name: str, at: At, reading: Reading) -> None:
        """Newer versions name the skill on each response that is made under it."""
        if name or self.is_attributed:
            self.activate(name, "", at, reading)
            self.is_attributed = bool(name)
