"""The contract between the pipeline and a processor, and the one shape of a rule or an error type."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any, ClassVar

from debriefd.core import events as e
from debriefd.core.options import Section, option
from debriefd.core.rows import Rows
from debriefd.core.text import one_line
from debriefd.processors.changes import Changes
from debriefd.processors.outcomes import Alert, Certainty, Correction, SessionError
from debriefd.processors.standing import Standing, Tick
from debriefd.processors.wording import quoted, relative

SIGNAL = 200
"""The longest signal of an error, in characters."""
_PATH = 90
TRIGGERS = ("frustration", "repeat", "prohibition", "correction", "pushback")
"""Where several fit a message, it gets the first."""


class TriggerSettings(Section):
    """The `[triggers]` section of the config."""

    enabled: bool = option(True, "Look for corrections, and log them.")
    threshold: float = option(
        0.5,
        "The score from which a message is logged. Raise it for fewer false alarms, lower it to miss less."
        " At 1, only your own phrases count.",
        least=0,
        most=1,
    )
    phrases: dict[str, tuple[str, ...]] = option(
        {},
        "Your own phrases, in any language, by type of trigger, such as"
        ' `{ prohibition = ["lass das"] }`. A message in which you type one is always logged.',
    )

    def __post_init__(self) -> None:
        for trigger, phrases in self.phrases.items():
            if trigger not in TRIGGERS:
                raise ValueError(f"phrases has the unknown type {trigger!r}; allowed: {', '.join(TRIGGERS)}")
            if not all(phrase.strip() for phrase in phrases):
                raise ValueError(f"phrases.{trigger} has an empty phrase, which would match every message")


@dataclass(frozen=True)
class Settings:
    """What decides the processors' conclusions. A change to it replays the stored sessions."""

    rules: Mapping[str, Any] = field(default_factory=dict)
    """Each rule's `Options` by its id; a rule that is missing has its defaults."""
    triggers: TriggerSettings = field(default_factory=TriggerSettings)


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


Child = Callable[[str], Facts | None]


@dataclass(slots=True)
class WholeTurn:
    """A response that can gain no more calls."""

    number: int
    time: str
    """When that became known."""
    key: str
    calls: list[e.Call] = field(default_factory=list)


@dataclass(slots=True)
class Scope:
    """All that a processor may reach besides its own fields."""

    settings: Settings
    rows: Rows
    """State that grows with the session. Name a table after its processor, and keep the name short."""
    facts: Facts
    changes: Changes
    emit: Callable[[Alert | Correction | SessionError], None]
    """An error emitted again under the same key replaces the first."""
    child: Child
    """A sub-agent's facts, by its id or its call's key. None means unknown, not idle."""
    alerts: dict[str, Alert] = field(default_factory=dict)
    """The last that each rule has raised in this read. Rules see an event before error types do."""


class Processor:
    """Sees one thread's events in order. Override the hooks that you need.

    A processor's attributes are its checkpoint: they are pickled after every read, so they must
    stay small and bounded. Whatever grows belongs in `scope.rows`.
    """

    scope: Scope

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "scope"}

    def on_event(self, event: e.Event) -> None:
        """Any event, before its own hook."""

    def on_tick(self, tick: Tick) -> None:
        """The daemon has read all that there is, or a deadline has come. One-shot commands send none."""

    def on_user(self, message: e.UserMessage) -> None: ...

    def on_thinking(self, thinking: e.Thinking) -> None: ...

    def on_reply(self, reply: e.Reply) -> None: ...

    def on_call(self, call: e.Call) -> None: ...

    def on_result(self, result: e.Result, call: e.Call) -> None: ...

    def on_report(self, report: e.AgentReport) -> None: ...

    def on_notice(self, notice: e.Notice) -> None: ...

    def on_usage(self, usage: e.Usage) -> None: ...

    def on_rewind(self, rewind: e.Rewind) -> None: ...

    def on_whole_turn(self, turn: WholeTurn) -> None:
        """The next response has begun, the user has spoken, or the session is idle."""

    def on_correction(self, correction: Correction) -> None:
        """A message was judged a correction. That can be some events after the message itself."""

    def on_idle(self) -> None:
        """Decide what was waiting for more events. Runs on a copy that is then thrown away."""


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


class ErrorType(Detector):
    """A detector whose occurrences are each an entry of the error index."""

    def record(self, signal: str, at: e.Event, *, proven: bool) -> None:
        """`at` shows it. A known cause is the signal's first quoted text: see `patterns`."""
        found = (self.id, one_line(signal, SIGNAL), certainty(proven), at.line, at.offset)
        self.scope.emit(SessionError(at.moment, *found))

    def named(self, path: str) -> str:
        """A path, quoted as it is in every worktree of its project and in no other project."""
        facts = self.scope.facts
        top = facts.root if facts.cwd.startswith(facts.root) and "worktree" not in facts.cwd else facts.cwd
        name = relative(path, top or facts.cwd).replace("\\", "/")
        if facts.project and name[:1] not in "/~$" and name[1:2] != ":":
            name = f"{facts.project}/{name}"
        return quoted(name if len(name) <= _PATH else f"…{name[1 - _PATH :]}", _PATH)


def certainty(proven: bool) -> Certainty:
    return "proven" if proven else "hypothesis"


def detectors_in(package: str, files: str) -> dict[str, Any]:
    """By id, in the order of the files and of their classes."""
    modules = [import_module(f"{package}.{name}") for name in files.split()]
    kinds: list[Any] = [each for module in modules for each in vars(module).values() if type(each) is type]
    return {kind.id: kind for kind in kinds if "proof" in vars(kind)}
