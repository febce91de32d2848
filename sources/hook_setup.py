"""Where a client's hooks are declared, and how ours are put there.

Our MCP server is declared in the same way. Nothing here writes a file. `hooks/install.py` does, once the
user has seen the change.
"""

import json
import re
import shlex
import tomllib
from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

# Adds to and removes from a JSON text, and leaves every other character of it as it was.

Place = Sequence[str | int]
"""The keys and indices that lead to a value."""

_BETWEEN = re.compile(r"[\ufeff\s,:]*")
_decode = json.JSONDecoder().raw_decode


class _Member(NamedTuple):
    key: str | int
    start: int
    value: int
    end: int


def _skip(text: str, at: int) -> int:
    return found.end() if (found := _BETWEEN.match(text, at)) else at


def _members(text: str, opening: int) -> tuple[list[_Member], int]:
    """What the object or array holds, and where its closing bracket is."""
    members: list[_Member] = []
    at = _skip(text, opening + 1)
    while text[at] not in "]}":
        key, after_key = _decode(text, at) if text[opening] == "{" else (len(members), at)
        value = _skip(text, after_key)
        members.append(_Member(key, at, value, _decode(text, value)[1]))
        at = _skip(text, members[-1].end)
    return members, at


def _find(text: str, place: Place) -> int:
    at = _skip(text, 0)
    for step in place:
        at = {each.key: each.value for each in _members(text, at)[0]}[step]
    return at


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def appended(text: str, place: Place, value: object, key: str | None = None) -> str:
    """`text` with `value` at the end of the array at `place`, or under `key` in the object there."""
    opening = _find(text, place)
    members, closing = _members(text, opening)
    label = "" if key is None else f"{json.dumps(key)}: "
    if members and "\n" not in text[opening:closing]:
        end = members[-1].end
        return f"{text[:end]}, {label}{json.dumps(value, ensure_ascii=False)}{text[end:]}"
    step = found[1] if (found := re.search(r"\n([ \t]+)\S", text)) else "  "
    outer = ("\r\n" if "\r\n" in text else "\n") + _margin(text, opening)
    inner = outer.rstrip(" \t") + _margin(text, members[-1].start) if members else outer + step
    new = inner + label + json.dumps(value, indent=step, ensure_ascii=False).replace("\n", inner)
    if members:
        return f"{text[: members[-1].end]},{new}{text[members[-1].end :]}"
    return text[: opening + 1] + new + outer + text[closing:]


def replaced(text: str, place: Place, value: object) -> str:
    start = _find(text, place)
    return text[:start] + json.dumps(value, ensure_ascii=False) + text[_decode(text, start)[1] :]


def removed(text: str, place: Place) -> str:
    """`text` without the value at `place`."""
    opening = _find(text, place[:-1])
    members, closing = _members(text, opening)
    index = {each.key: index for index, each in enumerate(members)}[place[-1]]
    if len(members) == 1:
        return text[: opening + 1] + text[closing:]
    if index:
        return text[: members[index - 1].end] + text[members[index].end :]
    return text[: members[0].start] + text[members[1].start :]


# No guard is about a read or a search, so those start no process.
_MATCHERS = {"PreToolUse": "Bash|Edit|MultiEdit|Write|NotebookEdit|apply_patch"}
_NEW_FILE = "{}\n\n"
"""The blank line shows that the file is of our making, and so ours to delete."""
SILENTLY = " 2>/dev/null || true"
_OURS = re.compile(r"""(?:[^;&|']|'[^']*')* -m debriefd\.cli hook""" + re.escape(SILENTLY))
_OUR_TABLE = re.compile(r"(?m)(?:^\r?\n)?^\[\w+\.debriefd(?:\.[\w.]+)?\]\r?\n(?:[^\[#\r\n].*\n?)*")
_RUNS_US = re.compile(r"""\bdebriefd(\.cli)?["']? hook\b""")


class Unusable(ValueError):
    """The file is left alone, for the reason given."""


class Installed(NamedTuple):
    text: str
    """Of the file, with our hooks in it."""
    note: str = ""
    """What the user should know, or has still to do."""
    is_off: bool = False
    """The client's settings turn all hooks off."""


class _Handler(NamedTuple):
    event: str
    group: int
    number: int
    command: str
    matcher: object


def settings_of(text: str) -> dict[str, Any]:
    try:
        settings = json.loads(text.removeprefix("\ufeff").strip() or "{}")
    except json.JSONDecodeError as error:
        line = error.lineno + text[: len(text) - len(text.lstrip())].count("\n")
        if error.doc.startswith(("//", "/*"), error.pos):
            raise Unusable(f"line {line} has a comment, which JSON does not allow") from None
        raise Unusable(f"line {line} is not valid JSON ({error.msg})") from None
    if not isinstance(settings, dict):
        raise Unusable("it does not hold a JSON object")
    return settings


def _handlers(text: str) -> Iterator[_Handler]:
    """Those of `{"hooks": {EVENT: [{"hooks": [HANDLER]}]}}`, a form that several clients share."""
    events = settings_of(text).get("hooks", {})
    if not isinstance(events, dict):
        raise Unusable('its "hooks" is not an object')
    for event, groups in events.items():
        for at, group in enumerate(groups if isinstance(groups, list) else ()):
            if isinstance(group, dict) and isinstance(handlers := group.get("hooks"), list):
                for number, handler in enumerate(handlers):
                    if isinstance(handler, dict):
                        yield _Handler(event, at, number, str(handler.get("command")), group.get("matcher"))


def events_served(text: str) -> set[str]:
    """The events at which the file always runs `debriefd hook`, whoever wrote that."""
    return {
        each.event
        for each in _handlers(text)
        if _RUNS_US.search(each.command) and each.matcher in (None, "", "*", _MATCHERS.get(each.event))
    }


def _with_object(text: str, key: str) -> str:
    if not text.removeprefix("\ufeff").strip():
        text = "{}\n" if text else _NEW_FILE
    return text if key in settings_of(text) else appended(text, [], {}, key)


def with_handlers(text: str, command: Sequence[str], timeouts: dict[str, int]) -> str:
    """Our handler at just the events of `timeouts`, except where the user has written one for us."""
    line = shlex.join(command) + SILENTLY
    for each in _handlers(text):  # In place, so that no hook of the user's moves.
        if _OURS.fullmatch(each.command) and each.command != line and each.event in timeouts:
            text = replaced(text, ["hooks", each.event, each.group, "hooks", each.number, "command"], line)
    text = without_handlers(text, keep={(event, line) for event in timeouts})
    served = events_served(text)
    for event in (event for event in timeouts if event not in served):
        text = _with_object(text, "hooks")
        matcher = {"matcher": _MATCHERS[event]} if event in _MATCHERS else {}
        handler = {"type": "command", "command": line, "timeout": timeouts[event]}
        group: dict[str, object] = {**matcher, "hooks": [handler]}
        events = settings_of(text)["hooks"]
        if event not in events:
            text = appended(text, ["hooks"], [group], event)
        elif not isinstance(events[event], list):
            raise Unusable(f'its "hooks.{event}" is not a list')
        elif (vacant := group | {"hooks": []}) in events[event]:
            text = appended(text, ["hooks", event, events[event].index(vacant), "hooks"], handler)
        else:
            text = appended(text, ["hooks", event], group)
    return text


def has_followers(text: str) -> bool:
    """Whether a handler of the user's comes after ours in one group."""
    pairs = pairwise(_handlers(text))
    return any(_OURS.fullmatch(ours.command) and following.number for ours, following in pairs)


def without_handlers(text: str, keep: Collection[tuple[str, str]] = (), *, keep_places: bool = False) -> str:
    """Whatever held only our handlers goes with them. With `keep_places`, a group before others stays."""
    for each in reversed(list(_handlers(text))):
        if _OURS.fullmatch(each.command) and (each.event, each.command) not in keep:
            events = settings_of(text)["hooks"]
            place: list[str | int] = ["hooks", each.event, each.group, "hooks", each.number]
            stays = keep_places and each.group + 1 < len(events[each.event])
            if len(events[each.event][each.group]["hooks"]) == 1 and not stays:
                place = place[: 3 if len(events[each.event]) > 1 else 2 if len(events) > 1 else 1]
            text = removed(text, place)
            if text == _NEW_FILE:
                return ""
    return text


class McpServer(NamedTuple):
    """Our entry among a client's MCP servers. One of our name that the user has written is left as it is."""

    file: Path
    table: str
    fields: dict[str, object]

    def _servers(self, text: str) -> dict[str, Any]:
        is_toml = self.file.suffix == ".toml"
        settings = tomllib.loads(text.removeprefix("\ufeff")) if is_toml else settings_of(text)
        if not isinstance(servers := settings.get(self.table, {}), dict):
            raise Unusable(f'its "{self.table}" is not a table')
        return servers

    def put_in(self, text: str) -> Installed:
        present = self._servers(text).get("debriefd")
        is_current = isinstance(present, dict) and present | self.fields == present
        if is_current or "debriefd" in self._servers(text := self.take_out(text).text):
            return Installed(text)
        if self.file.suffix == ".toml":
            lines = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in self.fields.items())
            text += ("\r\n" if "\r\n" in text else "\n").join(["", f"[{self.table}.debriefd]", *lines, ""])
            self._servers(text)  # An inline table cannot be added to.
        else:
            text = appended(_with_object(text, self.table), [self.table], self.fields, "debriefd")
        return Installed(text, "It starts with the next session.")

    def take_out(self, text: str) -> Installed:
        others = self._servers(text)
        if "'debriefd.cli', 'mcp']" not in str(others.pop("debriefd", "")):
            return Installed(text)
        place = [self.table, "debriefd"] if others else [self.table]
        text = _OUR_TABLE.sub("", text) if self.file.suffix == ".toml" else removed(text, place)
        if self._servers(text) != others:
            raise Unusable("our server's table has been rewritten. Take it out by hand")
        return Installed("" if text == _NEW_FILE else text)
