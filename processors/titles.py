"""A title for a session that its client gave none. Each source replaces only a weaker one."""

import re

from debriefd.core.events import Call
from debriefd.core.text import one_line
from debriefd.processors.base import Facts
from debriefd.processors.triggers.cues import own_words
from debriefd.sources.registry import AGENTS

NONE, WEAK, COMMAND, EDIT, GOOD = range(5)
_STANDS_ALONE = 6
"""Words that need no command before them to be understood."""
_LENGTH = 60
_HOUSEKEEPING = re.compile(
    r"/(?:clear|compact|model|effort|fast|resume|login|logout|config|status|usage|cost|context|mcp|plugins?"
    r"|permissions|help|exit|ide|rename|add-dir)\b(?![-:])|[^/]"
)
_BOILERPLATE = re.compile(
    r"You are (?:an?|the) .{0,200}|\w{1,20}:|[-=#]{3} ?[\w #]{1,30}(?:[-=]{3}|:)|[\u2500-\u259f⎿].*|\W*"
)
_FILLERS = frozenset(
    (*AGENTS, *"hi hello hey there ok yes please go on this it that these your the then".split())
)
_OBJECTION = re.compile(r"\b(?:no|not|never|stop|wait|wrong|again|instead|still)\b|n['’]t\b", re.IGNORECASE)
_PASTED = re.compile(r"\[(?:Image|Pasted text) #\d+[^\]]{0,20}\]|^#+ ")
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


def without_links(text: str) -> str:
    return _LINK.sub(r"\1", _MARKDOWN_LINK.sub(r"\1", text))


def _gist(text: str) -> str:
    lines = (_PASTED.sub("", line.strip()) for line in text[:1500].splitlines())
    said = " ".join(line for line in lines if not _BOILERPLATE.fullmatch(line))
    said = _PATH.sub(r"\1", without_links(said)).strip()
    courtesy = _COURTESY.match(said) if len(said) > _LENGTH else None
    return one_line(said[courtesy.end() :] if courtesy else said, _LENGTH)


def from_plan(facts: Facts, text: str) -> None:
    """Its heading, or else its first words."""
    heading = _HEADING.match(text)
    if facts.titled < GOOD and (said := _gist(heading[1] if heading else re.sub(r"(?m)^#.*", "", text))):
        facts.title, facts.titled = said, GOOD


def from_message(facts: Facts, text: str) -> None:
    """The first message that says something, without what all sessions of its kind begin with."""
    if facts.calls or (facts.turn and _OBJECTION.search(text[:200])):
        return  # It is about the agent's work, not the task.
    said = _gist(own_words(text)) if "\n" in text else ""
    said = said if len(said.split()) >= _STANDS_ALONE else _gist(text)
    words = sum(word.strip(".,!") not in _FILLERS for word in said.lower().split())
    words += sum(char > "\u2e7f" for char in said) // 3  # Chinese and Japanese have no spaces.
    if facts.titled == COMMAND and said and words < _STANDS_ALONE:
        facts.title, facts.titled = one_line(f"{facts.title} {said}", _LENGTH), GOOD
    elif words > 1:
        facts.title, facts.titled = said, GOOD
    elif facts.titled == NONE:
        facts.title, facts.titled = said or one_line(text, _LENGTH), WEAK


def from_command(facts: Facts, name: str) -> None:
    if facts.titled < COMMAND and name and not _HOUSEKEEPING.match(name):
        facts.title, facts.titled = one_line(name, _LENGTH), COMMAND


def from_reply(facts: Facts, text: str) -> None:
    """Better than nothing, until anything else is found."""
    facts.title = one_line(text, _LENGTH)


def from_call(facts: Facts, call: Call) -> None:
    """Where the user has said next to nothing, the first edit serves until a commit says more."""
    if call.kind == "edit" and call.targets and facts.titled < EDIT and "/plans/" not in call.targets[0]:
        change, rank = "edits " + re.split(r"[/\\]", call.targets[0])[-1], EDIT
    elif call.shell and (found := _COMMIT.search(call.command)):
        change, rank = found[1], GOOD
    else:
        return
    title = f"{facts.title}: {change}" if NONE < facts.titled < EDIT else change[0].upper() + change[1:]
    facts.title, facts.titled = one_line(title, _LENGTH), rank
