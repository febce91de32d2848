"""What an agent's `hook.py` provides, if the agent can run a command at points of a session.

The agent waits for that command, so neither this nor a `hook.py` may import anything heavy.
"""

from typing import Any, NamedTuple, Protocol


class HookInput(NamedTuple):
    session: str
    event: str
    """The client's own name for the moment; empty for a status line."""
    after_call: bool
    """A tool call has just ended."""
    in_sub_agent: bool


class Hooks(Protocol):
    def read_input(self, request: dict[str, Any]) -> HookInput | None:
        """What the client wrote to the command's stdin, or None if another agent wrote it."""

    def add_context(self, asked: HookInput, text: str) -> str:
        """What to print so that the model is given `text`."""
