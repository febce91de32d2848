"""The events that every source yields, and all that a processor ever sees of a transcript.

Every string in an event is already masked and clipped (see `text.py`), except `Result.body` and
`Call.act`, which are never stored. Events are kept in the journal for longer than their transcripts, so a
field may be added, with a default, but never renamed or removed.
"""

from dataclasses import dataclass, field, fields
from typing import Any, ClassVar, Literal

from debriefd.core.acts import Act

Kind = Literal["read", "search", "edit", "shell", "agent", "todo", "skill", "other"]
Role = Literal["", "poll", "plan", "question"]
Outcome = Literal["ok", "failed", "rejected", "cancelled"]
Via = Literal["prompt", "queued", "rejection", "answer", "command"]
NoticeKind = Literal[
    "interrupt", "compaction", "command", "wake", "api-error", "instructions", "file-changed"
]
Awaited = Literal["", "agent", "job", "timer"]
EndReason = Literal["done", "interrupted", "error"]
ErrorCause = Literal[
    "usage-limit", "rate-limit", "overloaded", "auth", "billing", "context", "network", "other"
]
ActivityKind = Literal[
    "running", "queued", "dequeued", "closed", "asking", "answered", "job-passed", "job-failed"
]

EVENT_TYPES: dict[str, type["Event"]] = {}
"""By tag."""
UNCHANGED = "unchanged"
"""The digest of a read that the client answered with "same as last time" in place of the content."""


@dataclass(slots=True)
class Event:
    tag: ClassVar[str]
    """What the journal calls this type: its name, unless it gives another. A tag can never change."""
    key: str
    """A digest of the record's or call's own id, so a fork's copy has the same one."""
    time: str
    """As 2026-07-10T14:32:05.120Z. A record without one takes the last seen; empty if none was."""
    line: int
    """From 1. The message's number where the transcript is not made of lines."""
    offset: int | None
    """The byte at which the line starts; None where the transcript is not made of lines."""
    thread: str = field(default="", kw_only=True)
    """Empty, unless a sub-agent wrote this into its parent's file: then the sub-agent's id."""

    def __init_subclass__(cls) -> None:
        cls.tag = vars(cls).get("tag", cls.__name__)
        EVENT_TYPES[cls.tag] = cls

    @property
    def moment(self) -> str:
        """Names this event in every copy of it. Some providers reuse ids, hence the time."""
        return f"{self.key}@{self.time}"


@dataclass(slots=True)
class Context(Event):
    """Where the agent works from now on. Sent first, and when either value changes."""

    cwd: str
    branch: str


@dataclass(slots=True)
class Project(Event):
    """What the working directory belonged to when first seen. The reader adds it, not the source."""

    name: str
    root: str
    """The repository's main worktree, or else the working directory."""
    instructions: list[str] = field(default_factory=list)
    """The instruction files that were there."""
    waives_hooks: bool = False
    """One of them lets the agent skip git's hooks."""


@dataclass(slots=True)
class Title(Event):
    text: str
    by_model: bool = False
    """True only if it is certain that no person chose it."""


@dataclass(slots=True)
class UserMessage(Event):
    """Words that a person typed, and nothing else."""

    text: str
    via: Via = "prompt"
    """`queued` was typed mid-turn, `answer` answers a question tool, `command` is a command's arguments."""


@dataclass(slots=True)
class Brief(Event):
    """What a sub-agent was told by its parent."""

    text: str


@dataclass(slots=True)
class Turn(Event):
    """A model response begins. It precedes the response's other events."""

    turn: int


@dataclass(slots=True)
class Thinking(Event):
    turn: int
    chars: int


@dataclass(slots=True)
class Reply(Event):
    """Prose from the model."""

    turn: int
    text: str


@dataclass(slots=True)
class Call(Event):
    """A tool call, sent once however often the transcript repeats it."""

    turn: int
    tool: str
    """A label only: processors go by `kind` and `role`."""
    kind: Kind
    text: str
    """The main input: the command, path, pattern, sub-agent's prompt or skill's name."""
    input: dict[str, Any]
    digest: str
    """Equal for two calls that ask for the same thing. Descriptions and time limits are left out."""
    targets: list[str] = field(default_factory=list)
    """The files read or edited, or the folder searched; absolute where the transcript allows."""
    span: tuple[int, int] | None = None
    """The first and last line of a partial read; the last is 0 for "to the end"."""
    shell: bool = False
    """`text` is a shell command, whatever the kind."""
    writes: bool = False
    """It may change something. False only if it certainly does not."""
    role: Role = ""
    """`poll` waits or checks on a job; `plan` asks for approval of a plan; `question` asks the user."""
    label: str = ""
    """A sub-agent's type."""
    detail: str = ""
    """For an edit of a JSON file, the text written. For a todo call, one `[status] item` a line.
    For a question, one question a line."""
    outline: str = ""
    """For a shell command that `text` cuts short: its steps, without long quoted texts and here-documents."""
    questions: list[list[str]] = field(default_factory=list)
    """For a question tool: each question, followed by the options that it offers."""
    lines: dict[str, list[int]] = field(default_factory=dict)
    """For an edit, by target: how many lines it adds and removes, going by its input. Where its result has
    `lines` too, those are right: a call does not show what it overwrites, or how often its text occurs."""
    act: Act | None = field(default=None, repr=False, compare=False)
    """The whole command or edits, unmasked, for guards to look at and never keep. None once stored."""

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {f.name: getattr(self, f.name) for f in fields(self)} | {"act": None}

    @property
    def command(self) -> str:
        """A shell call's text, in the form that shows most of its steps."""
        return self.outline or self.text


@dataclass(slots=True)
class Result(Event):
    """How a call ended, sent at most once a call. `key` is the call's."""

    outcome: Outcome
    """A search that found nothing is `ok`. `rejected` is a person's no, `cancelled` anything else unrun."""
    size: int
    digest: str
    """Of the output alone: without timings or ids that the client wraps it in."""
    text: str = ""
    """The start of a failure's output. For a full read, all of any output."""
    mentions_error: bool = False
    certain: bool = True
    """False when `ok` says only that no failure is recorded: no exit code, or a job still running."""
    child: str = ""
    """The id of the sub-agent that the call started."""
    background: bool = False
    """The call only launched its work, which goes on."""
    job: str = ""
    """The name of a command that goes on, if an `Activity` will tell of its end."""
    reason: str = ""
    """The last line of a failure too long for `text`, or the start of why the call was cancelled, which
    may be a hook's words."""
    error_lines: list[str] = field(default_factory=list)
    """The few lines that say what went wrong, wherever they stand in the output. A call that is `ok` has
    some if its output plainly shows a failure, as when `| tail` hid the exit code. The most telling comes
    first; `error_lines.py` has the bounds. A failure whose output says nothing wrong has none."""
    other_errors: list[str] = field(default_factory=list)
    """More lines that report an error, of a failure too long for `text`. They are only for search."""
    lines: dict[str, list[int]] = field(default_factory=dict)
    """As `Call.lines`, if the client recorded what the edit did."""
    review: list[str] = field(default_factory=list)
    """The start of each review comment that the command fetched. Strangers may have written them."""
    body: str | None = field(default=None, repr=False, compare=False)
    """The whole output, unmasked, for a processor to look at and never keep. None once stored."""

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        return None, {f.name: getattr(self, f.name) for f in fields(self)} | {"body": None}


@dataclass(slots=True)
class AgentReport(Event):
    """A sub-agent's final report, bare of launch notices and wrapper text. `key` is its call's."""

    tag: ClassVar[str] = "Report"
    text: str
    child: str = ""
    completed: bool = True
    calls: int | None = None
    """How many calls the sub-agent made, if the parent's transcript says."""


@dataclass(slots=True)
class Plan(Event):
    """A plan, in Markdown. It has the key of the event before it: the call or reply that proposes it, or the
    `wake` notice that hands it over."""

    text: str
    approved: bool = False
    """The user has accepted it, and it stands in for their request, as in "Implement the following plan:"."""


@dataclass(slots=True)
class Feedback(Event):
    """What a hook, or the client's own reviewer, told the agent about its work. No person typed it.

    A refused call has the hook's words in `Result.reason`, and fetched comments are in `Result.review`.
    """

    source: Literal["hook", "review"]
    text: str


@dataclass(slots=True)
class Skill(Event):
    """A skill becomes active, or with an empty name, none is any longer."""

    name: str
    folder: str = ""


@dataclass(slots=True)
class HooksWaived(Event):
    """A skill's or a command's own text, which is not kept, lets the agent skip git's hooks."""


@dataclass(slots=True)
class Notice(Event):
    """Something that the client did or saw.

    `command` is a slash command, with `/name` as its text and any words for the agent in a `UserMessage`
    after it, or a shell command that the user ran, with `!` before it; `wake` is a prompt that no person
    typed; `file-changed` has the file's path as its text. Sources send `api-error` and `instructions`
    as the two subclasses below, but older journals hold them as plain notices.
    """

    kind: NoticeKind
    text: str = ""


@dataclass(slots=True)
class ApiError(Notice):
    """A request to the model failed. `kind` is `api-error`, and `text` the client's message."""

    cause: ErrorCause = "other"
    retrying: bool = False
    """The client tries again by itself. If not, the error ends the turn, and a `TurnEnd` follows."""
    resets: str = ""
    """When a limit lifts, written like `time`, if the transcript says."""


@dataclass(slots=True)
class Instructions(Notice):
    """The client loaded an instruction file. `kind` is `instructions`, and `text` the file's path."""

    content: str | None = None
    """What the model was given, with its lines intact. None if the transcript does not have it."""


@dataclass(slots=True)
class TurnEnd(Event):
    """The agent has handed back to its user, after any number of responses."""

    reason: EndReason
    certain: bool = True
    """False when the model only seems to have stopped: it may yet go on, and another end may follow."""
    wakes: bool = False
    """A sub-agent, job or timer is under way, and will set the agent going again without its user."""
    waits_for: Awaited = ""
    """Which of those it is. `timer` stands for anything that is sure to come."""


@dataclass(slots=True)
class Usage(Event):
    """What one response used. A later one with the same key replaces it.

    The key is the same in every copy of the response, whichever fork or sub-agent holds it, and
    differs between any two responses of any sessions.
    """

    turn: int
    model: str
    """Followed by what changes its price: `-fast`, `-ultrafast` or `-flex` for a tier, and then `-us` for
    inference in the US alone. `local/` comes before a model that ran on the user's own server."""
    input: int
    """Neither read from the cache nor written to it."""
    output: int
    """With reasoning."""
    cache_read: int = 0
    cache_write: int = 0
    """For the provider's usual lifetime, which is five minutes where there is a choice."""
    cache_write_1h: int = 0
    cost: float | None = None
    """In US dollars, if the client wrote one for this response."""
    exact: bool = True
    """False for a lower bound: it was recorded before the response ended, lacks the input, or searched
    the web for a fee."""
    aside: bool = False
    """Work beside a response, such as a summary or a sub-agent's. It costs, but is not its context."""


@dataclass(slots=True)
class Cost(Event):
    """The client's own total in US dollars so far. It covers sub-agents, and a fork inherits it."""

    total: float


@dataclass(slots=True)
class Rewind(Event):
    """The user went back: the model no longer sees the events from `to_line` up to this one."""

    to_line: int = 0
    """0 if the transcript does not say how far."""


@dataclass(slots=True)
class Mode(Event):
    """How the client runs from now on. Sent when a value changes from its default or its last."""

    headless: bool = False
    """A script started it, and it exits when its turn ends."""
    asks: bool = True
    """It may stop to ask leave for a call."""
    marks_starts: bool = False
    """It records `running` for a slow shell call, so that the lack of one means something."""


@dataclass(slots=True)
class Activity(Event):
    """A sign of whether anyone waits.

    `running`: the call with this key has been let through and is at work; sent once a call.
    `queued`: the user typed something that the agent will take up; `dequeued`: none is left.
    `closed`: the user has quit the client.
    `asking`: the client asks permission for `text`, until an `answered` with the same key. A sub-agent's
    request is the user's to answer too, so it has no `thread`.
    `job-passed`, `job-failed`: the background command that `text` names has ended.
    """

    kind: ActivityKind
    text: str = ""


@dataclass(slots=True)
class Break(Event):
    """A call or a stop broke one of the user's guards. `key` is the call's. The reader adds it."""

    turn: int
    guard: str
    mode: str
    what: str


_BOOKKEEPING = frozenset((Break, TurnEnd, Usage, Cost, Rewind, Mode, Activity, Plan, Feedback, HooksWaived))


def rewound(events: list[Event]) -> set[str]:
    """The `moment` of each of one thread's events that a later rewind took back."""
    standing: list[Event] = []
    undone = set()
    for event in events:
        if type(event) is not Rewind:
            standing.append(event)
            continue
        while standing and 0 < event.to_line <= standing[-1].line:
            undone.add(standing.pop().moment)
    return undone - {event.moment for event in standing} if undone else undone


def narrative(events: list[Event]) -> list[Event]:
    """The events that tell what was said and done: no accounting, no states, no errors that were retried.

    Nor plans and feedback, which spell out other events."""
    return [
        event
        for event in events
        if type(event) not in _BOOKKEEPING and not (type(event) is ApiError and event.retrying)
    ]
