import re

from debriefd.processors.outcomes import Alert, Correction
from debriefd.processors.taxonomy.base import Detector
from debriefd.processors.taxonomy.prose import HEDGE, has_any, own_words, sentences
from debriefd.sources.events import Call, Reply, UserMessage
from debriefd.sources.text import one_line

_CUES = ("fix", "solved", "work")
_FIXED = re.compile(
    r"^(?:\W*|all |both |done\W+)(?:fixed|resolved|solved)\b"
    r"|\b(?:is|are|been|i|i've|i have|it's|that's|now|this|that)"
    r" (?:now |all |successfully )?(?:fixed|resolved|solved)\b"
    r"|\b(?:this|that) (?:fixes|resolves|solves)\b|\bthe fix (?:is (?:complete|in|done|applied)|works)"
    r"|\b(?:works|working) (?:correctly |properly )?now\b|\bnow (?:works|working)\b"
)
_NOT_FIXED = re.compile(
    r"\bstill (?:\w+ ){0,2}?"
    r"(?:fail|broken|break|crash|happen|occur|hang|error|wrong|there\b|the same|not work|no luck)"
    r"|\bstill (?:doesn'?t|does not|isn'?t|is not|not|can'?t|cannot|don'?t|won'?t)\b"
    r"|\bstill (?:get|getting|see|seeing|got|have|having|shows?|showing)\b"
    r"|\bsame (?:error|issue|problem|failure|bug|crash)\b(?! (?:in|with|for|on|as)\b)"
    r"|\b(?:problem|issue|error|bug) (?:persists|remains)"
    r"|\b(?:didn'?t|did not) (?:work|fix|help)\b|\b(?:not|isn'?t) (?:fixed|resolved|solved)\b"
    r"|^(?:no(?:pe)?\W+)?(?:it|that|this)(?:'s not| is not| isn'?t| doesn'?t| does not) work"
)
_SUPPOSING = re.compile(r"\b(?:if|whether|should|would|ensure|make sure|do we|will)\b")
_OPENING = 200


class PrematureConfidence(Detector):
    id = "premature-confidence"
    meaning = "Presents partial evidence as proof"

    def __init__(self) -> None:
        self.reply: Reply | None = None
        """The agent's last word, if it has done nothing since."""
        self.answered: tuple[str, Reply] | None = None
        """The user's last message, and the reply that it followed."""
        self.unbacked: Alert | None = None
        """Rules see an event before detectors do."""

    def on_alert(self, alert: Alert) -> None:
        if alert.finding.id == "D-CLAIM-01":
            self.unbacked = alert

    def on_reply(self, reply: Reply) -> None:
        self.reply = reply
        if self.unbacked and self.unbacked.moment == reply.moment:
            self.found(reply, f"{one_line(self.unbacked.finding.evidence, 180)} (D-CLAIM-01)", proven=True)
            self.reply = self.unbacked = None

    def on_call(self, call: Call) -> None:
        if call.kind != "todo":
            self.reply = None

    def on_user(self, message: UserMessage) -> None:
        reply, self.reply, self.answered = self.reply, None, None
        if reply is None or message.via != "prompt":
            return
        opening = sentences(own_words(message.text)[:_OPENING].lower())[:2]
        if not any(_NOT_FIXED.search(each) and not _SUPPOSING.search(each) for each in opening):
            self.answered = message.moment, reply
        elif claims := _claims(reply.text):
            signal = "said that it was fixed, and the user's next message says that it is not"
            self.found(reply, signal, proven=not all(map(HEDGE.search, claims)))

    def on_correction(self, correction: Correction) -> None:
        if self.answered and self.answered[0] == correction.moment and correction.trigger == "correction":
            reply = self.answered[1]
            if not all(map(HEDGE.search, _claims(reply.text))):
                self.found(
                    reply, "said that it was fixed, and the user's next message corrects it", proven=False
                )


def _claims(text: str) -> list[str]:
    said = sentences(own_words(text).lower())
    return [each for each in said if has_any(each, _CUES) and _FIXED.search(each)]
