"""Where a session stands, and the event that brings the time to a processor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

State = Literal["working", "waiting", "stopped", "finished"]
Need = Literal["question", "plan", "permission", "file", "shell", "limit", "error", "reply", "agent", "job"]
"""`file` and `shell` are calls with no result, which may only be slow. `permission` is known for sure.
With `agent` and `job`, the turn has ended, and a sub-agent or a command may yet set it going again."""


@dataclass(frozen=True, slots=True)
class Tick:
    """What a transcript cannot say: the time, and what the client's hooks said last. It is never stored.

    Times are seconds since the epoch, and 0 is never.
    """

    now: float
    woke: float = 0
    """When the machine last woke from sleep."""
    prompted: float = 0
    """When a hook saw the user's last prompt, which shows that the hooks are in place."""
    asked: float = 0
    """When the client asked for permission, unless the session is known to have moved on."""
    asked_for: str = ""
    closed: float = 0
    sub_agent_asked: bool = False
    """The request is a sub-agent's, so the main agent can go on while it is open."""
    tool_asked: bool = False
    """The request is a question from a tool's server."""
    helped: Callable[[], float] = float
    """Finds when a sub-agent or a possible teammate last wrote anything."""


@dataclass(frozen=True, slots=True)
class Wait:
    need: Need
    moment: str
    """The same for as long as it lasts, and in every copy of the transcript."""
    since: str
    detail: str = ""
    """The question, the command or path, the error, or the end of the last reply."""
    ran: float = 0
    """After a turn, the seconds that the agent had worked by itself."""
    allowed: float = 0
    """For `shell`, the seconds that the command may take, if nothing would show that it has started."""
    resets: str = ""
    announced: bool = False
    """A hook has said so."""
    in_reply: bool = False
    """The question ends a reply, which takes time to read."""

    def as_json(self) -> dict[str, str | None]:
        return {"need": self.need, "since": self.since, "detail": self.detail, "resets": self.resets or None}


@dataclass(slots=True)
class Standing:
    """As of the last tick."""

    state: State = "working"
    since: str = ""
    wait: Wait | None = None
    due: float = 0
    """When a rule wants the next tick; 0 if none does."""
    is_watched: bool = False
    """A rule has told of the wait, or will."""
    doing: str = ""
    """For `working`, the call that has no result yet."""
    is_interrupted: bool = False
    """For `finished`: it was the user who ended the turn."""

    def __post_init__(self) -> None:
        if isinstance(self.wait, dict):
            self.wait = Wait(**self.wait)
