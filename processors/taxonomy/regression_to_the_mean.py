import re
from collections.abc import Iterator
from dataclasses import dataclass

from debriefd.core.events import Call, Notice, Reply, Result, Rewind, UserMessage
from debriefd.core.rows import remember
from debriefd.core.shell import Step, steps
from debriefd.processors.base import ErrorType
from debriefd.processors.prose import ORDER, has_any, is_outright, orders, own_words
from debriefd.processors.wording import file_name, quoted

_CUES = ("don't", "dont", "not ", "never", "stop ", "avoid ", "instead of")
_COMMAND = (
    r"(?:`(?P<code>[^`]{1,60})`"
    r"|(?P<bare>(?:git [a-z-]+|[a-z][\w.+-]*\w)(?: (?:install|add|run|exec))?(?: --?[a-z][\w-]*)*))"
)
_GIT_VERB = r"(?:commit|push|rebase|stash|merge|amend|force[ -]push)"
_BANS = (
    re.compile(rf"{ORDER}(?:(?:run|running|use|using|call|calling) |(?=`|git )){_COMMAND}"),
    re.compile(rf"{ORDER}(?P<git>{_GIT_VERB}(?:t?ing)?(?:(?:, |,? or |/){_GIT_VERB}(?:t?ing)?)*)\b"),
    re.compile(
        rf"(?:^|[,;:] |\b(?:please|always|we) )use [\w`. -]{{1,30}}?,? (?:not|never|instead of) {_COMMAND}"
    ),
)
_GIT = {"amend": "git commit --amend", "force push": "git push --force", "force-push": "git push --force"}
_SHIPPING = re.compile(r"\b(?:ship|pr|pull request|release|publish|land|commit|push|merge)\b")
_STANDING = re.compile(r"\b(?:never|ever|always|from now on)\b")
_CONDITION = re.compile(r"(?:if|when|while|for|in) (?!now\b|this (?:repo|project))")
_RETRACTS = re.compile(
    r"\b(?:scratch that|never ?mind|(?:forget|ignore) (?:that|what i)|(?:do|use) (?:whatever|anything)"
    r"|take (?:that|it) back|changed my mind)\b"
)
_WORD = re.compile(r"[a-z][\w+-]*")
_HARMLESS = frozenset({"--help", "--version", "--dry-run", "list", "--abort"})
_MOST = 20


@dataclass(slots=True)
class _Ban:
    line: int
    certain: bool
    passing: bool
    """It may be meant only for the work at hand, as "don't commit" usually is."""


class RegressionToTheMean(ErrorType):
    id = "regression-to-the-mean"
    name = "regression to the mean"
    why = "A default habit beats a local instruction."
    trigger = "The agent runs a command that the user forbade earlier in the session."
    proof = "The prohibition had no condition, and nothing that the user said since may have lifted it."

    def __init__(self) -> None:
        self.bans: dict[str, _Ban] = {}
        self.offer = ""
        """The end of the last reply, which the user's next message may agree to."""

    def on_reply(self, reply: Reply) -> None:
        if self.bans:
            self.offer = reply.text[-300:]

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "command" and notice.text.startswith("/") and self.bans:
            self._lift(notice.text.lower())

    def on_rewind(self, rewind: Rewind) -> None:
        self.bans = {command: ban for command, ban in self.bans.items() if ban.line < rewind.to_line}

    def on_user(self, message: UserMessage) -> None:
        text = own_words(message.text).lower()
        if self.bans:
            self._lift(f"{text} {self.offer.lower() if '?' in self.offer else ''}")
        for command, sentence, rest in _prohibitions(text):
            for_now = command.startswith("git ") or has_any(rest, ("yet", "for now"))
            passing = for_now and not _STANDING.search(sentence)
            remember(self.bans, command, _Ban(message.line, is_outright(rest), passing), _MOST)

    def _lift(self, text: str) -> None:
        """Any later mention of a command may allow it. One that forbids it anew is noted afterwards."""
        if _RETRACTS.search(text):
            self.bans.clear()
        words = set(_WORD.findall(text))
        for command, ban in list(self.bans.items()):
            named = set(_WORD.findall(command)) - {"git"} or {"git"}
            if named <= words or (ban.passing and (not ban.certain or _SHIPPING.search(text))):
                del self.bans[command]
            elif ban.passing:
                ban.certain = False

    def on_result(self, result: Result, call: Call) -> None:
        if not self.bans or not call.shell:
            return
        for command, ban in list(self.bans.items()):
            if call.line > ban.line and _runs(call.command, command):
                verb = "ran" if result.outcome in ("ok", "failed") else "tried to run"
                signal = f"{verb} {quoted(command)}, which the user had forbidden"
                self.record(signal, call, proven=ban.certain)
                del self.bans[command]


def _prohibitions(text: str) -> Iterator[tuple[str, str, str]]:
    """Each command forbidden, with its sentence and what follows it there."""
    for sentence in orders(text, _CUES):
        condition = " if" if _CONDITION.match(sentence) else ""
        for found in (each for pattern in _BANS for each in pattern.finditer(sentence)):
            named, rest = found[found.lastgroup or 0].strip(), sentence[found.end() :] + condition
            if found.lastgroup == "git":
                for verb in re.findall(_GIT_VERB, named):
                    yield _GIT.get(verb, f"git {verb}"), sentence, rest
            elif named:
                yield named, sentence, rest


def _layers(step: Step) -> Iterator[tuple[str, ...]]:
    """The step by itself, and as each of its wrappers runs it: the user may have forbidden `npx`."""
    words = step.words
    yield words
    for wrapper in reversed(step.wrappers):
        yield (words := wrapper + words)


def _runs(script: str, command: str) -> bool:
    program, *arguments = command.split()
    if program not in script.lower():
        return False
    for first, *rest in (layer for step in steps(script) for layer in _layers(step)):
        words = [word.lower() for word in rest]
        words += ["--force"] * ("-f" in words)
        verbs = [word for word in words if not word.startswith("-")]
        wanted = [word for word in arguments if not word.startswith("-")]
        is_it = program in (file_name(first).lower(), first) and verbs[: len(wanted)] == wanted
        if is_it and set(arguments) <= set(words) and _HARMLESS.isdisjoint(set(words) - set(arguments)):
            return True
    return False
