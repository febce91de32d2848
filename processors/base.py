"""The contract between the pipeline and a processor, and the one shape of a rule or an error type."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar

from debriefd.core.events import (
    AgentReport,
    Call,
    Event,
    Notice,
    Reply,
    Result,
    Rewind,
    Thinking,
    Usage,
    UserMessage,
)
from debriefd.core.rows import Rows
from debriefd.processors.changes import Changes
from debriefd.processors.outcomes import Alert, Certainty, Correction, SessionError
from debriefd.processors.standing import Standing, Tick

# The contract between the pipeline and a processor.

if TYPE_CHECKING:
    from debriefd.processors.settings import Settings


@dataclass(slots=True)
class Facts:
    """What is known of a stream so far."""

    cwd: str = ""
    branch: str = ""
    project: str = ""
    root: str = ""
    instructions: list[str] = field(default_factory=list)
    waives_hooks: bool = False
    title: str = ""
    """The client's own, or else what `titles` finds."""
    titled: int = 0
    """How good the title is, as `titles` ranks them."""
    request: str = ""
    """The start of the first thing that the user typed."""
    skill: str = ""
    turn: int = 0
    calls: int = 0
    changes: int = 0
    """How many of the calls may have changed something, for a sub-agent's parent to see."""
    broken: list[str] = field(default_factory=list)
    """A sentence for each processor that raised, and was left out from then on."""
    owed: dict[str, str] = field(default_factory=dict)
    """The steps that guards require, as the engine's `Owed`, for a sub-agent's parent to take over."""
    standing: Standing = field(default_factory=Standing)

    def __post_init__(self) -> None:
        if isinstance(self.standing, dict):
            self.standing = Standing(**self.standing)


@dataclass(slots=True)
class WholeTurn:
    """A response that can gain no more calls."""

    number: int
    time: str
    """When that became known."""
    key: str
    calls: list[Call] = field(default_factory=list)


@dataclass(slots=True)
class Scope:
    """All that a processor may reach besides its own fields."""

    settings: "Settings"
    rows: Rows
    """State that grows with the session. Name a table after its processor, and keep the name short."""
    facts: Facts
    changes: Changes
    emit: Callable[[Alert | Correction | SessionError], None]
    """An error emitted again under the same key replaces the first."""
    child: Callable[[str], Facts | None]
    """A sub-agent's facts, by its id or its call's key. None means unknown, not idle."""


class Processor:
    """Sees one thread's events in order. Override the hooks that you need.

    A processor's attributes are its checkpoint: they are pickled after every read, so they must
    stay small and bounded. Whatever grows belongs in `scope.rows`.
    """

    scope: Scope

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scope"}

    def on_event(self, event: Event) -> None:
        """Any event, before its own hook."""

    def on_tick(self, tick: Tick) -> None:
        """The daemon has read all that there is, or a deadline has come. One-shot commands send none."""

    def on_user(self, message: UserMessage) -> None: ...

    def on_thinking(self, thinking: Thinking) -> None: ...

    def on_reply(self, reply: Reply) -> None: ...

    def on_call(self, call: Call) -> None: ...

    def on_result(self, result: Result, call: Call) -> None: ...

    def on_report(self, report: AgentReport) -> None: ...

    def on_notice(self, notice: Notice) -> None: ...

    def on_usage(self, usage: Usage) -> None: ...

    def on_rewind(self, rewind: Rewind) -> None: ...

    def on_whole_turn(self, turn: WholeTurn) -> None:
        """The next response has begun, the user has spoken, or the session is idle."""

    def on_alert(self, alert: Alert) -> None:
        """A rule has proved an occurrence, on the event now being fed."""

    def on_correction(self, correction: Correction) -> None:
        """A message was judged a correction. That can be some events after the message itself."""

    def on_idle(self) -> None:
        """Decide what was waiting for more events. Runs on a copy that is then thrown away."""


# The one shape of a rule and an error type: what it declares, and how it records what it finds.


@dataclass(slots=True)
class Occurrence:
    evidence: str
    """What happened, in words."""
    proven: bool
    turns: list[int] = field(default_factory=list)
    subject: str = ""
    """What a rule's suggestion is about: a path or a command."""

    @property
    def certainty(self) -> Certainty:
        return "proven" if self.proven else "hypothesis"


class Detector(Processor):
    """Subclass `Rule` to reach the report and notifications, or `ErrorType` to reach the error index."""

    id: ClassVar[str]
    name: ClassVar[str]
    why: ClassVar[str]
    """What is wrong with it."""
    trigger: ClassVar[str]
    """What makes it a hypothesis. In a rule's, `{option}` stands for that option's value."""
    proof: ClassVar[str]
    """What else the transcript must show for it to be proven."""

    def record(self, found: Occurrence, at: Event | None, *, key: str = "", time: str = "") -> None:
        """Keep an occurrence, in place of any with the same key, which is by default the moment of `at`.

        `at` is the event that shows it, or None if only the session as a whole does. `time` is when
        it became known, if that is later than `at`.
        """
        raise NotImplementedError
