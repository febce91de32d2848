import re
from dataclasses import replace

from debriefd.core.events import Call, Event, Instructions, Notice, Plan, Reply, Rewind, TurnEnd, UserMessage
from debriefd.core.rows import remember
from debriefd.processors.base import ErrorType
from debriefd.processors.prose import ORDER, has_any, is_outright, orders, own_words, sentences, without_code
from debriefd.processors.wording import quoted

_LATIN = "Latin"
# Each script's runs of letters, and how many Latin letters one of its own is worth.
_SCRIPTS = {
    _LATIN: (re.compile(r"[A-Za-zÀ-ɏ]+"), 1),
    "Cyrillic": (re.compile(r"[\u0400-\u04ff]+"), 1),
    "Greek": (re.compile(r"[\u0370-\u03ff]+"), 1),
    "Hebrew": (re.compile(r"[\u0590-\u05ff]+"), 1),
    "Arabic": (re.compile(r"[\u0600-\u06ff]+"), 1),
    "Indic": (re.compile(r"[\u0900-\u0dff]+"), 1),
    "Thai": (re.compile(r"[\u0e00-\u0e7f]+"), 1),
    "Chinese or Japanese": (re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]+"), 3),
    "Korean": (re.compile(r"[\uac00-\ud7af]+"), 2),
}
_LATIN_WORD = re.compile(r"(?<!\S)[A-Za-zÀ-ɏ]+[,.!?]?(?!\S)")
_OTHER_LETTER = re.compile(r"[\u0370-\u0e7f\u3040-\u30ff\u4e00-\u9fff\uac00-\ud7af]")
_ABOUT_LANGUAGE = (
    *"translat english chinese japanese korean russian ukrainian greek hebrew arabic hindi thai".split(),
    *"англ перев 英文 英语 英語 翻译 翻譯 翻訳 영어 영문 번역 αγγλ אנגלית نجليز अंग्रे อังกฤษ".split(),
)
_COMMISSION = re.compile(
    r"\b(?:write|draft|compose|reply|answer|locali[sz]e)\b[^.?!\n]{0,60}"
    r"\b(?:e-?mail|letter|message|post|text|copy|greeting|announcement|customers?|clients?|audience)\b"
)
_TERM_CUES = ("say", "word", "term", "phrase")
_TERM = re.compile(
    rf"""{ORDER}(?:(?:say|saying) (?=["“'`])|(?:use|using|say|saying) the (?:word|term|phrase) )"""
    r"""(?:["“`]([^"”`]{2,40})["”`]|'(.{2,40}?)'(?!\w)|([\w-]{2,40}))"""
)
_MENTION = re.compile(r"""["“][^"”\n]{0,60}["”]""")
_PROMISES = ("won't", "will not", "avoid", "stop", "word", "term")
_SHORTEST_MESSAGE, _SHORTEST_REPLY = 12, 40


class LanguageLeakage(ErrorType):
    id = "language-leakage"
    name = "language leakage"
    why = "Leaves the user's language, or uses a forbidden term."
    trigger = "A closing reply is in a script that the user has not used, or any holds a term they forbade."
    proof = (
        "The agent had been writing in the user's script, and not for other readers; or the prohibition had"
        " no condition."
    )

    def __init__(self) -> None:
        self.script = ""
        """The one that the user writes in now."""
        self.known: list[str] = []
        """Every script but Latin that a message, plan or instruction had. A reply in it is no surprise."""
        self.followed = False
        """The agent has written in the user's, so no unseen instruction says otherwise."""
        self.reported = False
        self.free = False
        """The user has spoken of languages, and so may have asked for another."""
        self.for_others = False
        """The last message was a paste in another script, or asked for a text for other readers."""
        self.terms: dict[str, bool] = {}
        """Forbidden terms, each with whether the prohibition is outright."""
        self.stray: tuple[str, Reply, bool] | None = None
        """What to record of a reply in another script. If a call follows, it was only an aside."""

    def on_event(self, event: Event) -> None:
        if type(event) is Call:
            self.stray = None
        elif isinstance(event, (UserMessage, Plan, Notice)):
            self._see((event.content or "") if isinstance(event, Instructions) else event.text)
        if type(event) is UserMessage or (type(event) is TurnEnd and event.certain):
            self.on_idle()

    def on_idle(self) -> None:
        if self.stray:
            signal, reply, proven = self.stray
            self.record(signal, reply, proven=proven)
            self.stray, self.reported = None, True

    def _see(self, text: str) -> None:
        if _has_other_letters(text):
            shown = (name for name, (runs, _) in _SCRIPTS.items() if runs.search(text))
            self.known = sorted({*self.known, *shown} - {_LATIN})

    def on_rewind(self, rewind: Rewind) -> None:
        self.terms.clear()

    def on_user(self, message: UserMessage) -> None:
        text = own_words(message.text).lower()
        self.free = self.free or has_any(text, _ABOUT_LANGUAGE)
        script = _script(text, _SHORTEST_MESSAGE)
        # Pasted logs are Latin whatever the language, so only a short message changes to it.
        if script and script != self.script and (script != _LATIN or not self.script or len(text) < 200):
            self.script, self.followed, self.reported = script, False, False
        self.for_others = script not in ("", self.script) or _COMMISSION.search(text, 0, 500) is not None
        self.terms = {term: outright for term, outright in self.terms.items() if term not in text}
        for sentence in orders(text, _TERM_CUES):
            if found := _TERM.search(sentence):
                term = found[found.lastindex or 0].strip(" .,!")
                remember(self.terms, term, is_outright(sentence[found.end() :]), 10)

    def on_reply(self, reply: Reply) -> None:
        for term, outright in list(self.terms.items()):
            if term and term in reply.text.lower() and _uses(reply.text, term):
                self.record(f"said {quoted(term)}, which the user had forbidden", reply, proven=outright)
                del self.terms[term]
        if self.free or not self.script:
            self._see(reply.text)  # Something unseen has set the session's language.
            return
        plain = self.script == _LATIN and not _has_other_letters(reply.text)
        script = _LATIN if plain else _script(reply.text, _SHORTEST_REPLY)
        if script == self.script:
            self.followed, self.reported, self.stray = True, False, None
        elif script and script not in self.known and not (self.reported or self.stray):
            signal = f"replied in {script} script to a user who writes in {self.script} script"
            self.stray = signal, replace(reply, text=""), self.followed and not self.for_others


def _uses(reply: str, term: str) -> bool:
    """To quote it, or to promise not to use it, does not count."""
    said = sentences(_MENTION.sub(" ", without_code(reply).lower()))
    return any(re.search(rf"(?<!\w){re.escape(term)}(?!\w)", s) for s in said if not has_any(s, _PROMISES))


def _has_other_letters(text: str) -> bool:
    return not text.isascii() and _OTHER_LETTER.search(text) is not None


def _script(text: str, least: int) -> str:
    """The script of the prose, if it has `least` letters. Other languages borrow Latin words freely."""
    prose = without_code(text)
    if not _has_other_letters(prose):
        return _LATIN if len(_LATIN_WORD.findall(prose, 0, 1000)) * 4 >= least else ""
    counts = {name: sum(map(len, runs.findall(prose))) * worth for name, (runs, worth) in _SCRIPTS.items()}
    latin = counts.pop(_LATIN)
    other = max(counts, key=counts.__getitem__)
    return other if counts[other] >= max(least, latin) else ""
