"""Each message typed in mid-session, with what a reader needs to judge it."""

import re
from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from debriefd.core.events import Call, Context, Event, Notice, Reply, Result, Rewind, Skill, Turn, UserMessage
from debriefd.core.text import one_line
from debriefd.processors.triggers.features import OPENING, is_edit_of

_SAID, _REPLY, _CALL, _EARLIER = 600, 300, 160, 200
_CALLS = 8
_GO_AHEAD = re.compile(
    r"(y|yes|yep|yeah|yes please|ok|okay|sure|go|go ahead|go on|continue|proceed|next|lgtm|approved"
    r"|looks good|sounds good|thanks|thank you|commit|push|commit and push|[1-9a-d])[.!]?"
)


@dataclass(slots=True)
class Episode:
    moment: str
    time: str
    text: str
    line: int = 0
    offset: int | None = None
    turn: int = 0
    """The last turn before the message."""
    via: str = "prompt"
    interrupted: bool = False
    """The user had just stopped the agent, or turned a call down."""
    cwd: str = ""
    skill: str = ""
    earlier: list[str] = field(default_factory=list)
    """The start of the user's two messages before."""
    said: str = ""
    """The end of the agent's last words."""
    did: list[str] = field(default_factory=list)
    """Its calls since the user last spoke. Of many, the last two and the latest that changed something."""
    reply: str = ""
    copies: list[str] = field(default_factory=list)
    """The moments at which it had been sent before, and was then taken back."""

    @property
    def is_go_ahead(self) -> bool:
        """Whether it is plainly no correction: nothing but a word of assent."""
        return not self.interrupted and bool(_GO_AHEAD.fullmatch(self.text.lower().strip()))

    def without_words(self) -> "Episode":
        return replace(self, text="", earlier=[], said="", did=[], reply="")


def opening_of(text: str) -> str:
    """A message as a later episode recalls it."""
    return one_line(text, _EARLIER)


def episodes_of(events: Iterable[Event]) -> list[Episode]:
    """Those of a session's own thread, in order."""
    conversation = _Conversation()
    for event in events:
        if not event.thread:
            conversation.follow(event)
    return conversation.episodes


class _Conversation:
    def __init__(self) -> None:
        self.episodes: list[Episode] = []
        self._turn = 0
        self._cwd = self._skill = self._acting_skill = self._said = ""
        self._interrupted = self._acted = False
        self._earlier: deque[str] = deque(maxlen=2)
        self._calls: dict[str, tuple[Call, str]] = {}
        self._unanswered: list[Episode] = []
        self._undone: list[Episode] = []
        """What the last rewind took back."""

    def follow(self, event: Event) -> None:
        if type(event) is Call:
            self._act()
            self._calls[event.key] = (event, "")
        elif type(event) is Result and event.outcome != "ok" and event.key in self._calls:
            self._calls[event.key] = (self._calls[event.key][0], event.outcome)
            self._interrupted |= event.outcome == "rejected"
        elif type(event) is Turn:
            self._turn = event.turn
        elif type(event) is Reply and (text := event.text.strip()):
            self._act()
            self._said = text if len(text) <= _SAID else f"…{text[-_SAID:]}"
            # The rest of a response that was under way does not answer a message.
            for episode in self._unanswered:
                episode.reply = one_line(text, _REPLY) if event.turn > episode.turn else episode.reply
            self._unanswered = [episode for episode in self._unanswered if event.turn <= episode.turn]
        elif type(event) is UserMessage and event.text.strip():
            self._hear(event)
        elif type(event) is Notice and event.kind == "interrupt":
            self._interrupted = True
        elif type(event) is Rewind:
            undone = [one for one in self.episodes[-20:] if one.line >= event.to_line]
            self._undone = undone if event.to_line else undone[-1:]
        elif type(event) is Skill:
            self._skill = event.name
        elif type(event) is Context:
            self._cwd = event.cwd

    def _act(self) -> None:
        if not self._acted:
            self._calls = {}
        self._acted, self._interrupted, self._acting_skill = True, False, self._skill

    def _hear(self, message: UserMessage) -> None:
        if self._acted:
            self._unanswered = []
        episode = self._first_sending(message.text)
        if episode:
            # What the agent had done is as it was the first time; the words that count are the last.
            episode.copies.append(episode.moment)
            episode.moment, episode.time, episode.text = message.moment, message.time, message.text
            episode.line, episode.offset, episode.turn = message.line, message.offset, self._turn
        elif self._turn:
            episode = Episode(
                *(message.moment, message.time, message.text, message.line, message.offset, self._turn),
                via=message.via,
                interrupted=self._interrupted or message.via == "rejection",
                cwd=self._cwd,
                skill=self._skill or self._acting_skill,
                earlier=list(self._earlier),
                said=self._said,
                did=self._deeds(),
            )
            self.episodes.append(episode)
        if episode:
            self._unanswered = [*self._unanswered[-9:], episode]
        self._earlier.append(opening_of(message.text))
        self._acted = False

    def _first_sending(self, text: str) -> Episode | None:
        """A short message typed again after the agent acted is a repeat. A long one was resent."""
        for last in self.episodes[-1:]:
            if last.text == text and (len(text) >= OPENING or not self._acted):
                return last
            if last.text[:OPENING] == text[:OPENING] and not self._acted:
                return last
        undone = next((one for one in self._undone if is_edit_of(one.text, text)), None)
        self._undone = [one for one in self._undone if one is not undone]
        return undone

    def _deeds(self) -> list[str]:
        calls = list(self._calls.values())
        telling = sorted(range(len(calls)), key=lambda at: (calls[at][0].writes or at >= len(calls) - 2, at))
        deeds = []
        for call, outcome in (calls[at] for at in sorted(telling[-_CALLS:])):
            text = call.text.replace(f"{self._cwd}/", "") if self._cwd else call.text
            deeds.append(one_line(f"{call.tool} {text}", _CALL) + (f" ({outcome})" if outcome else ""))
        return list(dict.fromkeys(deeds))
