import re
from dataclasses import dataclass

from debriefd.core.events import Call, Notice, Reply, Rewind, UserMessage
from debriefd.processors.base import ErrorType
from debriefd.processors.prose import has_any, orders, own_words, sentences

_CUES = ("json", "sentence", "bullet", "list")
_NUMBERS = {"a single": 1, "one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
_ANSWER = r"\b(?:respond|reply|answer|explain|summari[sz]e|describe|tell me|responses?|replies|answers)\b"
_JSON = re.compile(
    rf"(?:{_ANSWER}|^(?:output|return|give me|list|print|show)\b).{{0,40}}?"
    r"(?:\b(?:only|nothing but) (?:with |in |an? |the |valid |raw )*json\b|\bjson(?: object| array)? only\b)"
    r"|^(?:valid )?json only\b|^only (?:valid )?json\b"
)
_NO_LISTS = re.compile(
    r"\b(?:no|without|avoid|(?:don'?t|do not|never) use|stop using) (?:any |more )?"
    r"(?:bullet(?:ed)?[ -](?:points|lists)|bullets|lists)"
    r"(?= ?[,.;!]|$| or | please| in (?:your|the) (?:answer|repl|resp))"
)
_SENTENCES = re.compile(
    rf"(?:{_ANSWER}.{{0,80}}?\b(?:in|to|with)|^in) (?:exactly |at most |just |only |no more than )?"
    rf"(?:(?:\d|one|two|three)(?:-|–| or | to ))?({'|'.join(_NUMBERS)}|[1-9]) (?:short )?sentences?\b"
)
_PER_ITEM = re.compile(r"\b(?:each|every|per|then|first)\b")
_STANDING = re.compile(
    r"\b(?:from now on|always|never|going forward|(?:all|in) your (?:answers|replies|responses))\b"
)
_ITEM = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)]) +\S", re.MULTILINE)
_WRAPPER = re.compile(r"\A(?:```\w*|<\w+>)|(?:```|</\w+>)\Z")


@dataclass(frozen=True, slots=True)
class _Format:
    name: str
    cues: tuple[str, ...]
    standing: bool
    sentences: int = 0


class FormatLoss(ErrorType):
    """Judges the reply that ends an exchange, since those between calls only say what is going on."""

    id = "format-loss"
    name = "format loss"
    why = "Breaks the format that was asked for."
    trigger = "The user asked for JSON only, no lists or a number of sentences, and the last reply differs."
    proof = "The request was a standing one, or the agent wrote no file that it could have been about."

    def __init__(self) -> None:
        self.asked: list[_Format] = []
        self.reply: Reply | None = None
        self.wrote = False
        """The format may have been meant for what the agent wrote elsewhere."""

    def on_rewind(self, rewind: Rewind) -> None:
        self.asked, self.reply = [], None

    def on_user(self, message: UserMessage) -> None:
        text = own_words(message.text).lower()
        if message.via in ("prompt", "command"):
            self.on_idle()
            self.reply, self.wrote = None, False
            self.asked = [each for each in self.asked if each.standing]
        if has_any(text, _CUES):
            # A new word on a matter replaces the old.
            kept = [each for each in self.asked if not has_any(text, each.cues)]
            self.asked = kept + list({each.cues: each for each in _formats(text)}.values())
            self.reply = None

    def on_reply(self, reply: Reply) -> None:
        if self.asked:
            self.reply = reply

    def on_call(self, call: Call) -> None:
        self.reply = None
        self.wrote = self.wrote or call.kind == "edit"

    def on_notice(self, notice: Notice) -> None:
        if notice.kind in ("interrupt", "api-error"):
            self.reply = None
        elif notice.kind in ("wake", "command"):
            self.on_idle()
            self.reply, self.asked = None, [each for each in self.asked if each.standing]

    def on_idle(self) -> None:
        for asked in self.asked:
            if self.reply and (fault := _fault(self.reply.text.strip(), asked)):
                signal = f"the user asked for `{asked.name}`, and the reply {fault}"
                self.record(signal, self.reply, proven=asked.standing or not self.wrote)
                return


def _formats(text: str) -> list[_Format]:
    found = []
    for sentence in orders(text, _CUES):
        standing = _STANDING.search(sentence) is not None
        if _JSON.search(sentence):
            found.append(_Format("JSON only", ("json",), standing))
        if _NO_LISTS.search(sentence):
            found.append(_Format("no lists", ("bullet", "list"), standing))
        if (limit := _SENTENCES.search(sentence)) and not _PER_ITEM.search(sentence):
            most = _NUMBERS.get(limit[1]) or int(limit[1])
            found.append(_Format(f"{most} sentence{'s' * (most > 1)}", ("sentence",), standing, most))
    return found


def _fault(reply: str, asked: _Format) -> str:
    if asked.sentences:
        count = sum(len(each.split()) > 2 and not each.endswith(":") for each in sentences(own_words(reply)))
        return f"has {count}" if count > asked.sentences else ""
    if asked.name == "no lists":
        count = len(_ITEM.findall(own_words(reply)))
        return f"has {count} list items" if count > 1 else ""
    bare = _WRAPPER.sub("", _WRAPPER.sub("", reply).strip()).strip()
    return "" if bare[:1] + bare[-1:] in ("{}", "[]", "") else "has other text"
