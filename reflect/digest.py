"""What reflection keeps of a session: what the user typed, what went wrong, and what was found out.

The store keeps digests for longer than transcripts, so a new field needs a default.
"""

import re
import zlib
from collections import deque
from collections.abc import Iterable
from typing import Literal

import msgspec
from msgspec import Struct

from debriefd.core import events
from debriefd.core.acts import GUARD_MARK
from debriefd.core.error_lines import error_lines
from debriefd.core.events import AgentReport, Call, Event, Notice, Reply, Result, UserMessage
from debriefd.core.text import digest, one_line
from debriefd.outputs.index.writer import entry_for
from debriefd.processors.session import Session, calls_with_results
from debriefd.processors.triggers.detector import quote_of
from debriefd.processors.triggers.features import OPENING, is_edit_of
from debriefd.reflect.errors import ErrorOccurrence, errors_in, succeeded, telling

PASTED = "pasted:"
"""Goes before a message's moment, to name the error that it holds."""
_MESSAGES, _ERRORS, _REMARKS, _COMMANDS, _FILES = 2000, 60, 3, 80, 200
_TEXT, _SAID, _REPLY, _DEED, _REMARK = 800, 240, 100, 110, 320
_INSTRUCTIONS = 100_000
"""The most characters kept of the instruction files that a transcript records."""
_MARKUP = re.compile(r"`?★ Insight[ ─]*`?|`?─{3,}`?|\*\*|^#+ |\|?-{3,}\|?|\|(?= )", re.MULTILINE)
_DIAGNOSIS = re.compile(
    r"root cause|found (?:it|the (?:issue|problem|bug|cause))|turns out"
    r"|the (?:real |actual )?(?:issue|problem|bug|cause)(?: is| was|:)"
    r"|(?:fail|fails|failed|failing) because|pre-?existing|原因"
    r"|(?:reviewer|review|bot|ci|hook) (?:is right|flagged|caught|found|blocked|requires)"
)
_INTENT = re.compile(r"(?<=[.:!])\s+(?:Now,? )?(?:[Ll]et me|I'll) ")
_OBJECTION = re.compile(r"must.fix|fix now|blocking(?: issues?)?\W*:|critical\W*:|changes requested")


class Message(Struct, tag="message", omit_defaults=True):
    moment: str
    turn: int
    """The last turn before it: 0 for what opens a session."""
    text: str
    quote: str = ""
    """For the log, if `text` is cut short."""
    line: int = 0
    offset: int | None = None
    via: str = "prompt"
    interrupted: bool = False
    """The user had just stopped the agent, or turned a call down."""
    skill: str = ""
    did: str = ""
    """The agent's last deed before it, as in "ran `make`"."""
    said: str = ""
    """The agent's last words, if they came after that."""
    reply: str = ""
    copies: list[str] = []
    """The moments at which it had been sent before, and was then taken back."""


class Remark(Struct, tag="remark"):
    """What the agent found to be a cause, or what a review or a hook told it."""

    moment: str
    turn: int
    text: str
    source: Literal["agent", "review"]


Item = Message | ErrorOccurrence | Remark


class FileMet(Struct, array_like=True):
    time: str
    path: str
    loaded: bool
    """The client loaded it as instructions. If not, the agent read or edited it."""
    packed: bytes | None = None

    @property
    def content(self) -> str | None:
        return None if self.packed is None else zlib.decompress(self.packed).decode()


class SessionHead(Struct, omit_defaults=True, eq=False):
    agent: str
    id: str
    project: str = ""
    root: str = ""
    cwd: str = ""
    started: str = ""
    ended: str = ""
    path: str = ""
    """From here on, what the error index needs."""
    size: int = 0
    reach: int = 0
    request: str = ""

    @property
    def mark(self) -> str:
        """Stands for the session where a report quotes it."""
        return digest(f"{self.agent}:{self.id}")


class Digest(SessionHead):
    items: list[Item] = []
    """In order of time."""
    files: list[FileMet] = []
    ran: list[str] = []
    """Shell commands that succeeded."""


def time_of(item: Item) -> str:
    return item.moment.rpartition("@")[2]


def shortened(text: str, width: int) -> str:
    """On one line: the start, and the end, where a message asks its question or makes its claim."""
    flat = one_line(text, len(text) + 1)
    return flat if len(flat) <= width else f"{flat[: width * 2 // 3]} … {flat[-(width // 3) :]}"


def digest_of(session: Session) -> bytes:
    return msgspec.msgpack.encode(summarise(session))


def summarise(session: Session) -> Digest:
    main, who, indexed = session.main, session.main.identity, entry_for(session, "")
    own = [event for event in main.events if not event.thread]
    calls, cwd = calls_with_results(own), who.cwd or main.facts.cwd
    conversation = _Conversation()
    for event in own:
        conversation.follow(event)
    errors = [*conversation.pasted, *errors_in(calls, None, cwd)]
    launches = {call.key: call.turn for call, _ in calls}
    for child in session.children:
        errors += errors_in(calls_with_results(child.events), launches.get(child.identity.call, 0), cwd)
    items: list[Item] = [*conversation.messages[-_MESSAGES:], *_distinct(errors), *_remarks(own)]
    # Of a command that only looks, the start is enough to tell that it can be run here.
    done = (call for call, result in calls if call.shell and succeeded(result))
    ran = (
        one_line(call.command, 160) if call.writes else " ".join(call.text.split()[:2])[:40] for call in done
    )
    return Digest(
        *(who.agent, who.id, main.facts.project, main.facts.root, cwd),
        started=who.started or main.tally.first,
        ended=main.tally.last,
        path=main.path,
        size=indexed.size,
        reach=indexed.reach,
        request=indexed.context,
        items=sorted(items, key=time_of),
        files=files_met(own) if items else [],
        ran=[*dict.fromkeys(ran)][-_COMMANDS:] if items else [],
    )


def _distinct(errors: Iterable[ErrorOccurrence]) -> list[ErrorOccurrence]:
    """One occurrence of each error, with the calls that all of them cost. One that was got round is best."""
    kept: dict[str, ErrorOccurrence] = {}
    for error in errors:
        key = error.keys[0]
        if (first := kept.setdefault(key, error)) is not error:
            kept[key] = error if error.worked and not first.worked else first
            kept[key].calls = first.calls + error.calls
    return list(kept.values())[:_ERRORS]


def _remarks(own: list[Event]) -> list[Remark]:
    """The first few of each source. The agent's words and its helpers' count only where they name a fault."""
    found: dict[str, list[Remark]] = {"agent": [], "review": []}
    turn = 0
    for event in own:
        texts: list[str] = []
        if type(event) is events.Turn:
            turn = event.turn
        elif type(event) is events.Feedback or (type(event) is Result and event.review):
            texts = event.review if isinstance(event, Result) else [event.text]
            texts = [each for each in texts if GUARD_MARK not in each]
        elif type(event) is Reply and len(found["agent"]) < _REMARKS:
            texts = _around(_DIAGNOSIS, event.text)
        elif type(event) is AgentReport or (type(event) is Notice and event.kind == "wake"):
            texts = _around(_OBJECTION, event.text)
        source: Literal["agent", "review"] = "agent" if type(event) is Reply else "review"
        for number, text in enumerate(texts):
            words = one_line(_MARKUP.sub("", text[: 2 * _REMARK]), _REMARK)
            if len(found[source]) < _REMARKS and all(words != each.text for each in found[source]):
                found[source].append(Remark(f"{source}{number}:{event.moment}", turn, words, source))
    return [*found["agent"], *found["review"]]


def _around(cue: re.Pattern[str], text: str) -> list[str]:
    """`text` from the sentence that has the cue, if one has, until it turns to what comes next."""
    if not (found := cue.search(text.lower())):
        return []
    start = max(text.rfind(mark, 0, found.start()) for mark in ("\n", ". "))
    intent = _INTENT.search(text, found.end())
    return [text[max(start + 1, found.start() - 100) : intent.start() if intent else None]]


def files_met(own: Iterable[Event]) -> list[FileMet]:
    """In order. They decide which instructions the session had at any time."""
    met: dict[tuple[str, bool, str | None], FileMet] = {}
    room, touched = _INSTRUCTIONS, 0
    for event in own:
        if isinstance(event, Notice) and event.kind == "instructions":
            content = event.content if isinstance(event, events.Instructions) else None
            if (event.text, True, content) not in met and len(met) < 2 * _FILES:
                room -= len(content or "")
                kept = content if room >= 0 else None
                packed = None if kept is None else zlib.compress(kept.encode(errors="replace"))
                met[event.text, True, content] = FileMet(event.time, event.text, True, packed)
        elif type(event) is Call and event.kind in ("read", "edit"):
            for path in event.targets:
                if touched < _FILES and (path, False, None) not in met:
                    met[path, False, None] = FileMet(event.time, path, False)
                    touched += 1
    return list(met.values())


class _Conversation:
    """Follows a session's own thread, and notes each typed message with what a reader needs to judge it."""

    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.pasted: list[ErrorOccurrence] = []
        self._turn = 0
        self._skill = self._acting_skill = self._said = self._last_text = ""
        self._interrupted = self._acted = self._headless = False
        self._deed: Call | None = None
        self._edited: set[str] = set()
        self._unanswered: deque[Message] = deque(maxlen=10)
        self._undone: list[Message] = []
        """What the last rewind took back."""

    def follow(self, event: Event) -> None:
        if type(event) is Call:
            self._act()
            self._said = ""
            self._edited.update(event.targets if event.kind == "edit" else ())
            if event.kind != "todo" and (
                event.writes or event.role or not (self._deed and self._deed.writes)
            ):
                self._deed = event
        elif type(event) is Result:
            self._interrupted |= event.outcome == "rejected"
        elif type(event) is events.Turn:
            self._turn = event.turn
        elif type(event) is Reply and (text := event.text.strip()):
            self._act()
            self._said = text
            # The rest of a response that was under way does not answer a message.
            while self._unanswered and event.turn > self._unanswered[0].turn:
                self._unanswered.popleft().reply = one_line(_MARKUP.sub("", text[: 4 * _REPLY]), _REPLY)
        elif type(event) is UserMessage and event.text.strip():
            # A script's prompt says nothing of the user.
            if self._turn or not self._headless:
                self._hear(event)
        elif type(event) is Notice and event.kind == "interrupt":
            self._interrupted = True
        elif type(event) is events.Rewind:
            undone = [one for one in self.messages[-20:] if one.line >= event.to_line]
            self._undone = undone if event.to_line else undone[-1:]
        elif type(event) is events.Skill:
            self._skill = event.name
        elif type(event) is events.Mode:
            self._headless = event.headless

    def _act(self) -> None:
        if not self._acted:
            self._deed, self._edited = None, set()
        self._acted, self._interrupted, self._acting_skill = True, False, self._skill

    def _hear(self, event: UserMessage) -> None:
        if self._acted:
            self._unanswered.clear()
        if message := self._first_sending(event.text):
            # What the agent had done is as it was the first time; the words that count are the last.
            message.copies.append(message.moment)
        else:
            message = Message(
                event.moment, self._turn, "", via=event.via, skill=self._skill or self._acting_skill
            )
            message.interrupted = self._interrupted or event.via == "rejection"
            message.did = _in_words(self._deed, len(self._edited)) if self._deed else ""
            message.said = shortened(_MARKUP.sub("", self._said), _SAID)
            self.messages.append(message)
            if "\n" in event.text and (lines := telling(error_lines(event.text))):
                self.pasted.append(ErrorOccurrence(PASTED + event.moment, self._turn, lines))
        is_long = len(event.text) > _TEXT
        message.text = f"{event.text[: _TEXT - 200]} … {event.text[-200:]}" if is_long else event.text
        message.quote = quote_of(event.text) if is_long else ""
        message.moment, message.line, message.offset = event.moment, event.line, event.offset
        message.turn = message.turn and self._turn
        self._unanswered.append(message)
        self._acted, self._last_text = False, event.text

    def _first_sending(self, text: str) -> Message | None:
        """A short message typed again after the agent acted is a repeat. A long one was resent."""
        if self._last_text == text and len(text) >= OPENING:
            return self.messages[-1]
        if self._last_text[:OPENING] == text[:OPENING] and not self._acted:
            return self.messages[-1]
        undone = next((one for one in self._undone if is_edit_of(one.text, text)), None)
        self._undone = [one for one in self._undone if one is not undone]
        return undone


def _in_words(call: Call, edited: int) -> str:
    text = one_line(call.text.replace("`", "'"), _DEED)
    if call.kind == "edit" and call.targets:
        name = one_line(call.targets[0].replace("\\", "/").rpartition("/")[2].replace("`", "'"), _DEED)
        return f"edited `{name}`" + (f" and {edited - 1} more" if edited > 1 else "")
    if call.shell:
        return f"ran `{text}`"
    asks = {"plan": "proposed a plan", "question": "asked you a question"}
    if call.role in asks or call.kind == "agent":
        return asks.get(call.role, "started a sub-agent")
    return f"called {one_line(call.tool, 60)}" + (f" on `{text}`" if text else "")
