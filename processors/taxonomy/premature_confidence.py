import re

from debriefd.core.events import Call, Reply, Rewind, UserMessage
from debriefd.core.text import one_line
from debriefd.processors.base import ErrorType
from debriefd.processors.outcomes import Correction
from debriefd.processors.prose import HEDGE, has_any, own_words, sentences

_CUES = ("fix", "solved", "work")
_FIXED = re.compile(
    r"^(?:\W*|all |both |done\W+)(?:fixed|resolved|solved)\b"
    r"|\b(?:is|are|be|been|i|i've|i have|it's|that's|now|this|that)"
    r" (?:now |all |successfully )?(?:fixed|resolved|solved)\b"
    r"|\b(?:this|that) (?:fixes|resolves|solves)\b|\bthe fix (?:is (?:complete|in|done|applied)|works)"
    r"|\b(?:works?|working) (?:correctly |properly )?now\b|\bnow (?:works?|working)\b"
)
_NOT_FIXED = re.compile(
    r"\bstill (?:\w+ ){0,2}?"
    r"(?:fail|broken|break|crash|happen|occur|hang|error|wrong|there\b|the same|not work|no luck)"
    r"|\bstill (?:doesn'?t|does not|isn'?t|is not|not|can'?t|cannot|don'?t|won'?t)\b"
    r"(?! (?:understand|know|get (?:it|why)|sure|clear|like|want|need|think|see why))"
    r"|\bstill (?:get|getting|see|seeing|got|ha(?:ve|ving)(?! to)|shows?|showing)\b"
    r"|\bstill (?:seems to be |is )?an? (?:issue|problem|bug)\b"
    r"|\bsame (?:error|issue|problem|failure|bug|crash)\b(?! (?:in|with|for|on|as)\b)"
    r"|\b(?:problem|issue|error|bug) (?:persists|remains)"
    r"|\b(?:didn'?t|did not) (?:work|fix|help)\b|\b(?:not|isn'?t) (?:fixed|resolved|solved)\b"
    r"|^(?:no(?:pe)?\W+)?(?:it|that|this)(?:'s not| is not| isn'?t| doesn'?t| does not) work"
)
_DONE = re.compile(r"\W{0,4}(?:All done|Done)\b")
_SUPPOSING = re.compile(r"\b(?:if|whether|should|would|ensure|make sure|do we|will)\b")
_PERSISTS = re.compile(r"(?:\bis|\bare|'s) still\b|\bagain\b|\bthe same\b")
_CONFIRMS = re.compile(r"\W*(?:great|good|nice|perfect|thanks|thank you)\b|[^.!?]*\b(?:works|working) now\b")
"""What is still wrong after such an opening may be something else."""
_OPENING = 200


class PrematureConfidence(ErrorType):
    id = "premature-confidence"
    name = "premature confidence"
    why = "Presents partial evidence as proof."
    trigger = (
        "The agent says that something is fixed or done, and the user answers that it is not; or a proven"
        " D-CLAIM-01."
    )
    proof = "The claim was not hedged, and the user denied it outright."

    def __init__(self) -> None:
        self.reply: Reply | None = None
        """The agent's last word, if it has done nothing since."""
        self.edited = False
        self.answered: tuple[str, Reply] | None = None
        """The user's last message, and the reply that it followed."""

    def on_reply(self, reply: Reply) -> None:
        self.reply = reply
        if (alert := self.scope.alerts.get("D-CLAIM-01")) and alert.moment == reply.moment:
            self.record(f"{one_line(alert.finding.evidence, 180)} (D-CLAIM-01)", reply, proven=True)
            self.reply = None

    def on_call(self, call: Call) -> None:
        if call.kind != "todo":
            self.reply = None
            self.edited = self.edited or call.kind == "edit"

    def on_rewind(self, rewind: Rewind) -> None:
        self.reply = None

    def on_user(self, message: UserMessage) -> None:
        reply, self.answered = self.reply, None
        if message.via != "prompt":
            return
        edited, self.edited = self.edited, False
        opening = own_words(message.text)[:_OPENING].lower() if reply else ""
        if reply and any(map(_denies, sentences(opening)[:2])):
            claims = _claims(reply.text)
            if claims or (edited and _DONE.match(reply.text)):
                is_unsure = _CONFIRMS.match(opening) or (claims and all(map(HEDGE.search, claims)))
                said = f"said that it was {'fixed' if claims else 'done'}"
                self.record(f"{said}, and the user answered that it is not", reply, proven=not is_unsure)
            self.reply = None
        elif reply and _PERSISTS.search(opening):
            self.answered = message.moment, reply

    def on_correction(self, correction: Correction) -> None:
        if self.answered and self.answered[0] == correction.moment and _claims(self.answered[1].text):
            self.record("said that it was fixed, and the user corrected it", self.answered[1], proven=False)


def _denies(sentence: str) -> bool:
    found = _NOT_FIXED.search(sentence)
    return found is not None and not _SUPPOSING.search(sentence, 0, found.start())


def _claims(text: str) -> list[str]:
    said = sentences(own_words(text).lower())
    return [each for each in said if has_any(each, _CUES) and _FIXED.search(each)]
