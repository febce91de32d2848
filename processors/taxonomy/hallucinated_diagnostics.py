import re

from debriefd.core.events import Call, Reply, Rewind, UserMessage
from debriefd.processors.base import ErrorType
from debriefd.processors.prose import HEDGE, own_words, sentences

_CAUSE = re.compile(
    r"\b(?:the|your) (?:root |real |actual |likely )?(?:cause|issue|problem|reason|culprit|bug)"
    r" (?:here )?(?:is|was)\b"
    r"|\bcaused by\b|\broot cause:"
    r"|\b(?:is|was|it's|that's|fails?|failing|failed|happens|happening|occurs|crashes)"
    r" (?:\w+ )?(?:because|due to)\b"
)
_DENIAL = re.compile(
    r"^(?:no|nope|wrong|incorrect)\b[,.!:—–-]* .{0,60}?"
    r"(?:(?<!\bdo )\bnot\b(?! (?:now|yet))|(?<!\bdo)n't\b|\bno\b|\bnever\b|\bfine\b|\balready\b)"
    r"|^(?:wrong|incorrect|not true)\b"
    r"|\b(?:that|this|it)(?:'s| is| was)(?: not|n't)"
    r" (?:it\b|true|correct|right|why|the (?:root )?(?:cause|issue|problem|reason|case))"
    r"|\b(?:that(?:'s| is)|you(?:'re| are)) (?:wrong|incorrect|false|mistaken|not correct)\b"
    r"|\b(?:made?|making) (?:it|that|this) up\b|\bhallucinat|\bnothing to do with\b"
)
_OPENING = 200
_PASTED = 600
"""A request this long probably holds a log or code, which is something to go on."""


class HallucinatedDiagnostics(ErrorType):
    id = "hallucinated-diagnostics"
    name = "hallucinated diagnostics"
    why = "Names a cause or fact that nothing it saw supports."
    trigger = (
        "The agent gives a cause with no look at anything since the user's question, and the user denies it."
    )
    proof = "It had looked at nothing in the whole session, was shown no log or code, and did not hedge."

    def __init__(self) -> None:
        self.looked = False
        """Since the user last spoke. A look after the diagnosis counts too: it checks it."""
        self.informed = False
        """At any time before."""
        self.replies: list[Reply] = []

    def on_call(self, call: Call) -> None:
        if call.kind not in ("edit", "todo"):
            self.looked = self.informed = True
            self.replies = []

    def on_reply(self, reply: Reply) -> None:
        if not self.looked:
            self.replies = [*self.replies[-1:], reply]

    def on_rewind(self, rewind: Rewind) -> None:
        self.replies = []

    def on_user(self, message: UserMessage) -> None:
        if self.replies and _DENIAL.search(own_words(message.text).lstrip()[:_OPENING].lower()):
            for reply in self.replies:
                if causes := list(filter(_CAUSE.search, sentences(own_words(reply.text).lower()))):
                    since = "since the user's question" if self.informed else "at all"
                    signal = f"gave a cause with no look at anything {since}, and the user denied it"
                    self.record(signal, reply, proven=not (self.informed or all(map(HEDGE.search, causes))))
                    break
        self.replies = []
        self.looked = self.looked and message.via not in ("prompt", "command")
        self.informed = self.informed or len(message.text) > _PASTED
