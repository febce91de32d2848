"""Follows the conversation, and judges each message once the agent has begun to respond to it."""

import re
from dataclasses import dataclass, replace

from debriefd.core.events import Call, Notice, Reply, Result, Rewind, UserMessage
from debriefd.core.rows import remember
from debriefd.core.text import PROSE, TYPED, clip_prose, digest, full_length, one_line
from debriefd.processors.base import Processor
from debriefd.processors.outcomes import Correction
from debriefd.processors.triggers import features
from debriefd.processors.triggers.cues import complaints, lexicons, own_words, tokens_of, tone_of
from debriefd.processors.triggers.features import AFTER, BEFORE, EARLIER, OPENING, Exchange, Gist
from debriefd.processors.triggers.model import shipped_model

# The quote of a message that goes into the log.

LONGEST = 240

_SENTENCE_END = re.compile(r"(?<=[.?!])\s+|\n")
_SENTENCES = 12


def quote_of(text: str) -> str:
    """The user's own words on one line; the whole message's, if all of it was pasted.

    A long message is quoted from its start, unless its first complaint would then be cut off.
    """
    words = own_words(text) or text.strip()
    if len(words) > LONGEST:
        start = 0
        for sentence in _SENTENCE_END.split(words)[:_SENTENCES]:
            start = words.index(sentence, start)
            if complaints(lexicons().user.find(tokens_of(tone_of(sentence)))):
                if start > LONGEST // 4 and start + len(sentence) >= LONGEST:
                    words = f"… {words[start:]}"
                break
            start += len(sentence)
    return one_line(words, LONGEST)


@dataclass(slots=True)
class Waiting:
    message: UserMessage
    exchange: Exchange
    turn: int
    context: str


class TriggerDetector(Processor):
    """A message is decided at the next response's first words or call, the next message, or idle."""

    def __init__(self) -> None:
        self.earlier: tuple[Gist, ...] = ()
        self.said = ""
        self.working = False
        self.interrupted = False
        self.last, self.cut_short = "", False
        """A digest of the last message, and whether an interruption or an API error ended its answer."""
        self.skill = ""
        """The one that was active when the agent last acted."""
        self.waiting: Waiting | None = None
        self.logged = ""
        """The start of the last message, while sending that again would not be a second correction."""
        self.corrections: dict[str, int] = {}
        """The line of each of the latest, by its start; 0 once a rewind has taken it back."""

    def on_user(self, message: UserMessage) -> None:
        # An answer to a question tool is mostly a label that the agent wrote.
        if message.via == "answer":
            return
        self._decide()
        size = len(message.text)
        if size > TYPED or size == full_length(message.text) > PROSE:  # However much of it was kept.
            message = replace(message, text=clip_prose(message.text))
        facts, wording = self.scope.facts, features.wording_of(message.text)
        words = digest(" ".join(filter(str.isalpha, wording.tokens)))
        # Who stops the agent to type a short correction again has seen it go on with the same thing.
        insists = self.interrupted and size < OPENING and message.text in self.corrections
        retried = words == self.last and ((self.cut_short and not insists) or message.via == "queued")
        self.last, self.cut_short = words, False
        is_new = not self._is_sent_again(message) and not retried and message.text[:OPENING] != self.logged
        if is_new and facts.turn:
            self.logged = ""
            rejection = message.via == "rejection"
            stopped = self.interrupted or rejection
            exchange = Exchange(wording, self.earlier, self.said, self.working, stopped, rejection)
            context = f"skill {skill}" if (skill := facts.skill or self.skill) else facts.project
            self.waiting = Waiting(message, exchange, facts.turn, context)
        self.earlier = (*self.earlier, features.gist_of(wording))[-EARLIER:]

    def on_reply(self, reply: Reply) -> None:
        text = reply.text.strip()
        self._acted(reply.turn, text[:AFTER])
        self.said, self.working = text[-BEFORE:], False

    def on_call(self, call: Call) -> None:
        self._acted(call.turn, "")
        self.working = True

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome == "rejected":
            self.interrupted = True

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "interrupt":
            self.interrupted = True
        self.cut_short |= notice.kind in ("interrupt", "api-error")

    def on_rewind(self, rewind: Rewind) -> None:
        self._decide()
        self.corrections |= {start: 0 for start, line in self.corrections.items() if line >= rewind.to_line}

    def on_idle(self) -> None:
        self._decide()

    def _is_sent_again(self, message: UserMessage) -> bool:
        for start, line in self.corrections.items():
            if not line and features.is_edit_of(start, message.text):
                self.corrections[start] = message.line
                return True
        return False

    def _acted(self, turn: int, words: str) -> None:
        if self.waiting:
            # The rest of a response that was under way does not answer the message.
            if turn <= self.waiting.turn:
                return
            self.waiting.exchange.after = words
            self._decide()
        self.interrupted, self.cut_short, self.skill = False, False, self.scope.facts.skill
        # A short message typed again after the agent acted is a repeat. A long one was rewound and edited.
        if len(self.logged) < OPENING:
            self.logged = ""

    def _decide(self) -> None:
        waiting, self.waiting = self.waiting, None
        if waiting and (verdict := shipped_model().judge(waiting.exchange, self.scope.settings.triggers)):
            message = waiting.message
            self.logged = message.text[:OPENING]
            remember(self.corrections, self.logged, message.line, 5)
            place = (message.moment, message.time, message.line, waiting.turn)
            self.scope.emit(Correction(*place, *verdict, quote_of(message.text), waiting.context))
