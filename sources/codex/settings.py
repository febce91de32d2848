"""What a rollout says of how Codex runs: its model, whether it asks leave, and its instructions."""

from dataclasses import dataclass

from debriefd.core.events import Mode
from debriefd.core.text import label
from debriefd.sources.base import Reading
from debriefd.sources.codex.conversation import KeyOf
from debriefd.sources.codex.tools import SCRIPT, SHELLS
from debriefd.sources.jsonl import Record
from debriefd.sources.records import At, instructions_loaded
from debriefd.sources.tools import absolute

INSTRUCTIONS = ("# AGENTS.md instructions", "<user_instructions>")
_PROJECT_PART = "\n\n--- project-doc ---\n\n"


@dataclass(slots=True)
class Settings:
    home: str = "~/.codex"
    model: str = ""
    tier: str = ""
    scripted: bool = False
    """`codex exec` began the session."""
    asks: bool = True
    yields: bool = False
    """The shell tool in use answers within seconds, even if its command goes on."""
    sent: tuple[bool, bool, bool] = (False, True, False)

    def turn_context(self, context: Record) -> None:
        self.model = label(context.get("model")) or self.model
        self.tier = label(context.get("service_tier", self.tier))
        if policy := context.get("approval_policy"):
            self.asks = policy != "never" and context.get("approvals_reviewer") in (None, "user")
            # `codex exec` never asks a person, so one has resumed the session.
            self.scripted &= not self.asks

    def calling(self, tool: str) -> None:
        if tool in SHELLS or tool == SCRIPT:
            self.yields = tool == "exec_command"

    def send_mode(self, key_of: KeyOf, at: At, reading: Reading) -> None:
        asks = self.asks and not self.scripted
        if (mode := (self.scripted, asks, asks and self.yields)) != self.sent:
            self.sent = mode
            reading.events.append(Mode(key_of(f"mode {mode}"), *at, *mode))

    def send_instructions(self, block: str, cwd: str, key_of: KeyOf, at: At, reading: Reading) -> None:
        """Codex joins a project's files, from its root down, and names only the working directory."""
        heading, _, body = block.partition("\n")
        folder = label(heading.partition(" for ")[2].strip())
        body = body.strip().removeprefix("<INSTRUCTIONS>")
        body = body.removesuffix("</INSTRUCTIONS>").removesuffix("</user_instructions>")
        personal, _, project = body.rpartition(_PROJECT_PART)
        if heading.strip() == INSTRUCTIONS[0] and not personal:
            personal, project = project, ""
        for place, content in ((self.home, personal), (folder or cwd, project)):
            if content or place == folder != "":
                path = absolute("AGENTS.md", place)
                key = key_of(f"instructions{path}")
                reading.events.append(instructions_loaded(key, path, content.strip("\n"), at))
