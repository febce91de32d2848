"""A guard, and how one is made from its table in a guards file."""

import re
from collections.abc import Mapping
from re import _parser  # type: ignore[attr-defined]
from typing import Any, Literal, NamedTuple
from zlib import crc32

from debriefd.core.acts import Edit
from debriefd.guards.engine.commands import pattern_words

LONGEST_LINE = 500
"""Characters of a line that are searched. Longer lines are data, and make a search slow."""
_MOST_GAPS = 3
_BEYOND = rf"(?m)^(.{{{LONGEST_LINE}}}).+"
_SPACES = "[\xa0\u2002-\u200a\u202f\u3000]"
"""Those that come with text from a web page or a chat, and look like the plain one."""


def check_expression(expression: str) -> None:
    """Raises `ValueError` for one that is invalid, matches anything, or can run for ever."""
    try:
        if re.search(expression, "", re.MULTILINE):
            raise ValueError("it matches empty text")
        gaps = _gaps(_parser.parse(expression), repeated=False)
    except (re.error, OverflowError, RecursionError) as error:
        raise ValueError(f"not a regular expression ({error})") from None
    if gaps > _MOST_GAPS:
        raise ValueError(f"more than {_MOST_GAPS} of .* and [^x]* make it too slow")


def _gaps(node: Any, repeated: bool) -> int:
    """How many repeats of nearly any character follow each other."""
    if not isinstance(node, tuple | list | _parser.SubPattern) or not len(node):
        return 0
    name = getattr(node[0], "name", "")
    if name in ("MAX_REPEAT", "MIN_REPEAT"):
        least, most, body = node[1]
        if repeated and least != most:
            raise ValueError("a repeat within a repeat can run for ever")
        wide = most > 10 and len(body) == 1 and re.search("ANY|NEGATE|NOT_LITERAL", repr(body[0]))
        return bool(wide) + _gaps(body, repeated or most > 3)
    if name == "BRANCH":
        if repeated:
            raise ValueError("a choice within a repeat can run for ever")
        return max(_gaps(each, repeated) for each in node[1][1])
    return sum(_gaps(each, repeated) for each in node)


def brought_in(expression: str, edit: Edit) -> str | None:
    """The line on which the edit adds a match. Text that it only keeps or moves does not count."""
    search, new = re.compile(expression, re.MULTILINE), re.sub(_BEYOND, r"\1", edit.new)
    found = list(search.finditer(new))
    if not found or len(found) <= len(search.findall(re.sub(_BEYOND, r"\1", edit.old))):
        return None
    lines = [new[new.rfind("\n", 0, each.end() - 1) + 1 :].partition("\n")[0] for each in found[:20]]
    return next((line for line in lines if line not in edit.old), lines[0]).strip()


Mode = Literal["watch", "warn", "ask", "block"]
MODES: tuple[Mode, ...] = ("watch", "warn", "ask", "block")
"""Weakest first."""
Kind = Literal["command", "path", "text", "before", "stop"]

LISTS = (
    *("forbid", "unless", "protect", "forbid_text", "files"),
    *("require", "after", "before", "projects", "branches"),
)
"""The keys that take one string or several. Several are alternatives."""
_TEXTS = ("id", "say", "mode", "source", "finding")
_KINDS = ("forbid", "protect", "forbid_text", "require")
_GOES_WITH = {
    "unless": ("forbid", "before"),
    "files": ("forbid_text",),
    "after": ("require",),
    "before": ("require",),
}
_ID = r"\w[\w.-]{0,63}"
_LONGEST = 1000


class BadGuard(ValueError):
    def __init__(self, key: str, message: str) -> None:
        super().__init__(message)
        self.key = key
        """The one at fault, by which its line is found."""


class Guard(NamedTuple):
    id: str
    forbid: tuple[str, ...] = ()
    unless: tuple[str, ...] = ()
    protect: tuple[str, ...] = ()
    forbid_text: tuple[str, ...] = ()
    files: tuple[str, ...] = ()
    require: tuple[str, ...] = ()
    after: tuple[str, ...] = ()
    before: tuple[str, ...] = ()
    projects: tuple[str, ...] = ()
    branches: tuple[str, ...] = ()
    say: str = ""
    mode: Mode = "watch"
    source: str = ""
    """The instruction line that it comes from, as FILE:LINE."""
    finding: str = ""
    """The id of the finding of reflection that it answers."""
    added: str = ""
    """Written like an event's time. Its record starts here."""

    @property
    def kind(self) -> Kind:
        if self.require:
            return "before" if self.before else "stop"
        return "command" if self.forbid else "path" if self.protect else "text"

    @property
    def check(self) -> str:
        """Equal for two guards that check the same, whatever they are called, say and do about it."""
        return f"{crc32(repr([getattr(self, key) for key in LISTS]).encode()):08x}"

    @property
    def rule(self) -> str:
        """What it checks, as a sentence."""
        edit = f"an edit of {_either(self.after)}" if self.after else "the last edit"
        until = _either(self.before) if self.before else "you stop"
        sentence = {
            "command": f"Do not run {_either(self.forbid)}",
            "path": f"Do not change {_either(self.protect)}",
            "text": f"Do not write {_either(self.forbid_text)}",
            "before": f"{_either(self.require)} must pass after {edit} and before {until}",
            "stop": f"Run {_either(self.require)} after {edit} and before {until}",
        }[self.kind]
        limits = (("in", self.files), ("unless with", self.unless), ("on branch", self.branches))
        return sentence + "".join(f" {word} {_either(each)}" for word, each in limits if each) + "."

    def table(self) -> dict[str, Any]:
        """As a guards file has it."""
        from datetime import datetime  # The hook has no time for it.

        given: dict[str, Any] = {key: value for key, value in self._asdict().items() if value}
        lists = {
            key: given[key][0] if len(given[key]) == 1 else [*given[key]] for key in given.keys() & LISTS
        }
        return given | lists | ({"added": datetime.fromisoformat(self.added)} if self.added else {})


def _either(values: tuple[str, ...]) -> str:
    wanted = " or ".join(f"`{value}`" for value in values if not value.startswith("!"))
    excepted = " or ".join(f"`{value[1:]}`" for value in values if value.startswith("!"))
    return f"{wanted or 'any'} (but not {excepted})" if excepted else wanted


def guard_from(table: Mapping[str, Any]) -> Guard:
    """Raises `BadGuard`."""
    values = {key: _value(key, value) for key, value in table.items()}
    if not re.fullmatch(_ID, values.get("id", "")):
        raise BadGuard("id", "a guard needs an id of at most 64 letters, digits, dots and dashes")
    if values.get("mode", "watch") not in MODES:
        raise BadGuard("mode", f'mode is {values["mode"]!r}, but must be "watch", "warn", "ask" or "block"')
    kinds = [key for key in values if key in _KINDS]
    if len(kinds) != 1:
        raise BadGuard(kinds[-1] if kinds else "", f"a guard needs exactly one of {', '.join(_KINDS)}")
    for key, partners in _GOES_WITH.items():
        if key in values and values.keys().isdisjoint(partners):
            raise BadGuard(key, f"{key} goes only with {' or '.join(partners)}")
    return Guard(**values)


def _value(key: str, value: object) -> Any:
    if key == "added":
        from datetime import UTC, date, datetime

        if not isinstance(value, date):
            raise BadGuard(key, "added must be a date or a time without quotes, as in 2026-07-10")
        moment = value if isinstance(value, datetime) else datetime.fromisoformat(value.isoformat())
        try:
            return moment.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        except (OverflowError, ValueError):
            raise BadGuard(key, "added is out of range") from None
    if key not in (*LISTS, *_TEXTS):
        from difflib import get_close_matches

        near = get_close_matches(key, Guard._fields, 1)
        raise BadGuard(key, f"unknown key {key!r}" + (f"; did you mean {near[0]}?" if near else ""))
    texts = value if key in LISTS and isinstance(value, list) and value else [value]
    texts = [_respaced(key, text) if isinstance(text, str) else text for text in texts]
    for text in texts:
        if not isinstance(text, str) or not (text.strip() or key in _TEXTS):
            raise BadGuard(key, f"{key} must be some text" + ", or a list of texts" * (key in LISTS))
        if len(text) > _LONGEST:
            raise BadGuard(key, f"{key} is over {_LONGEST} characters long")
        try:
            if key in ("forbid", "require", "before", "unless"):
                pattern_words(text)
            elif key == "forbid_text":
                check_expression(text)
        except ValueError as error:
            raise BadGuard(key, f"{key} {text!r}: {error}") from None
    return tuple(texts) if key in LISTS else texts[0]


def _respaced(key: str, text: str) -> str:
    """An expression or a file's name may hold a no-break space on purpose, so there it matches both."""
    if text.isascii() or key in ("say", "source"):
        return text
    if key == "forbid_text":
        return re.sub(rf"(?<=\w){_SPACES}|{_SPACES}(?=\w)", r"\\s", text)
    is_glob = key in ("protect", "files", "after", "projects")
    return re.sub(_SPACES, "?" if is_glob else " ", re.sub("[\u200b\u2060\ufeff]", "", text).strip())
