"""Chooses a session's title. Each source of one replaces only a weaker one."""

import re

from debriefd.core.error_lines import error_lines
from debriefd.core.events import Call, Title
from debriefd.core.text import one_line
from debriefd.processors.base import Facts
from debriefd.processors.triggers.cues import own_words
from debriefd.sources.registry import AGENTS

NONE, WEAK, COMMAND, VAGUE, EDIT, GOOD, ARGUMENTS = range(7)
"""`VAGUE` is the client's, and `ARGUMENTS` a good one from the words that followed a slash command."""
_STANDS_ALONE = 6
"""Words that need no command before them to be understood."""
LENGTH = 60
_HOUSEKEEPING = re.compile(
    r"/(?:clear|(?:auto)?compact|model|effort|fast|resume|login|logout|config|status|cost|context|mcp|plugins?"
    r"|usage(?:-credits)?|permissions|help|exit|ide|rename|add-dir)\b(?![-:])|[^/]"
)
_BOILERPLATE = re.compile(
    r"You are (?:an?|the) [^#]{0,200}|\w{1,20}:|[-=#]{3} ?[\w #]{1,30}(?:[-=]{3}|:)|[\u2500-\u259f⎿].*|\W*"
)
"""A role that names an issue or a pull request says what the session is about."""
_FILLERS = frozenset(
    (*AGENTS, *"hi hello hey there ok yes please go on this it that these your the then".split())
)
_VAGUE = _FILLERS | frozenset(
    "a an and about for from in of to with i me my we you can could is what where next left off continue new"
    " pick up good morning afternoon evening previous last change make autocompact"
    " start started starting initial general quick simple one first some session conversation chat task work"
    " code coding codebase project repo repository file files github issue issues pr request question message"
    " response respond acknowledge confirm confirmation greeting help assistance assistant setup analysis"
    " analyze investigate investigation review discussion instruction instructions fix update changes".split()
)
"""A title of these words alone would fit any session."""
_TERMINAL = re.compile(r"[➜❯•⨯$%] |\S+@\S+.{0,80}[$%] ")
_OBJECTION = re.compile(r"\b(?:no|not|never|stop|wait|wrong|again|instead|still)\b|n['’]t\b", re.IGNORECASE)
_PASTED = re.compile(r"\[(?:Image|Pasted text) #\d+[^\]]{0,20}\]|\[\[ ## \w+ ## \]\]|^(?:#+|[-*]|\d\.) ")
_COURTESY = re.compile(
    rf"(?i)(?:(?:(?:hi|hey|hello)(?: (?:{'|'.join(AGENTS)}))?|ok(?:ay)?|so|now|please|help me"
    r"|(?:can|could|would) (?:you|we)|i(?:'d like| would like| want| need) (?:you )?to)[,!]? )+"
)
_HEADING = re.compile(
    r"^#{1,3} +(?!(?:Context|Summary|Overview|Goal|Problem|Plan)\W*$)(?:(?:\w+ )?Plan: )?(.+)", re.M
)
_MARKDOWN_LINK = re.compile(r"\[([^\]\n]{1,200})\]\([^)\s]{1,1000}\)")
_LINK = re.compile(r"https?://(?:github\.com/[^/\s]+/|www\.)?([^\s?#]+)\S*")
_PATH = re.compile(r"(?<!\S)(?:@[^\s/]*/|[~./][^\s/]*/)(?:[^\s/]+/)*(?:\d{4}-\d\d-\d\d-)?([^\s/]+)/?")
_COMMIT = re.compile(
    r"git commit\b[^\n]{0,40}? -\w*m\s*[\"'](?:\$\(cat <<-?\s*['\"]?\w+['\"]?\s*)?([^\n\"]{8,})"
)


def _without_links(text: str) -> str:
    return _LINK.sub(r"\1", _MARKDOWN_LINK.sub(r"\1", text))


def _gist(text: str) -> str:
    lines = (_PASTED.sub("", line.strip()) for line in text[:1500].splitlines())
    said = " ".join(line for line in lines if not _BOILERPLATE.fullmatch(line))
    said = _PATH.sub(r"\1", _without_links(said)).strip()
    courtesy = _COURTESY.match(said) if len(said) > LENGTH else None
    return one_line(said[courtesy.end() :] if courtesy else said, LENGTH)


def _telling(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower())) - _VAGUE


def from_client(facts: Facts, title: Title) -> None:
    """A vague one is followed by ours, as the user may have chosen it. A model's gives way to ours if it is
    vague, or if it is about a later message: the model skips a request that was a slash command."""
    said = one_line(_without_links(title.text), 80)
    is_vague = not _telling(said)
    is_off = facts.titled == ARGUMENTS and _telling(said).isdisjoint(_telling(facts.request))
    if title.by_model and (is_off or (is_vague and facts.titled >= COMMAND)):
        return
    if is_vague and facts.titled >= EDIT:
        facts.title = one_line(f"{said}: {facts.title}", 80)
    else:
        facts.title, facts.titled = said, VAGUE if is_vague else GOOD


def from_plan(facts: Facts, text: str) -> None:
    """Its heading, or else its first words."""
    heading = _HEADING.match(text)
    if facts.titled < GOOD and (said := _gist(heading[1] if heading else re.sub(r"(?m)^#.*", "", text))):
        facts.title, facts.titled = said, GOOD


def from_message(facts: Facts, text: str) -> None:
    """The first message that says something, without what all sessions of its kind begin with."""
    if facts.calls or (facts.turn and _OBJECTION.search(text[:200])):
        return  # It is about the agent's work, not the task.
    said = _gist(own_words(text)) if "\n" in text and not text.startswith("# ") else ""
    said = said if len(said.split()) >= _STANDS_ALONE else _gist(text)
    if _TERMINAL.match(text) and (errors := error_lines(text, failed=True)):
        said = _gist(errors[0])
    words = sum(word.strip(".,!") not in _FILLERS for word in said.lower().split())
    words += sum(char > "\u2e7f" for char in said) // 3  # Chinese and Japanese have no spaces.
    if facts.titled == VAGUE and words > 1:
        facts.title, facts.titled = one_line(f"{facts.title}: {said}", 80), GOOD
    elif facts.titled == COMMAND and said:
        stands_alone = words >= _STANDS_ALONE and _telling(said)
        facts.title = said if stands_alone else one_line(f"{facts.title} {said}", LENGTH)
        facts.titled = GOOD if facts.turn else ARGUMENTS
    elif words > 1 and _telling(said):
        facts.title, facts.titled = said, GOOD
    elif facts.titled == NONE and any(map(str.isalnum, text)):
        facts.title, facts.titled = said or one_line(text, LENGTH), WEAK


def from_command(facts: Facts, name: str) -> None:
    if facts.titled < COMMAND and name and not _HOUSEKEEPING.match(name):
        facts.title, facts.titled = one_line(name, LENGTH), COMMAND


def from_call(facts: Facts, call: Call) -> None:
    """Where the user has said next to nothing, the first edit serves until a commit says more."""
    if call.kind == "edit" and call.targets and facts.titled < EDIT and "/plans/" not in call.targets[0]:
        change, rank = "edits " + re.split(r"[/\\]", call.targets[0])[-1], EDIT
    elif call.shell and (found := _COMMIT.search(call.command)):
        change, rank = found[1], GOOD
    else:
        return
    is_added = facts.titled in (COMMAND, VAGUE) or (facts.titled == WEAK and len(facts.title) < LENGTH // 2)
    title = f"{facts.title}: {change}" if is_added else change[0].upper() + change[1:]
    facts.title, facts.titled = one_line(title, LENGTH), rank
