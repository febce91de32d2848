"""Tells what a person typed from all else that OpenCode stores as a user's message."""

import re

from debriefd.sources.acts import GUARD_MARK

_BARE_QUOTE = re.compile(r'(?<!\\)"')
_PLUGINS_MARK = re.compile(r"<!-- ?\w{0,40}INTERNAL_(?:INITIATOR|NOREPLY)\w{0,20} ?-->\Z")
_PLUGINS_OPENINGS = ("[SYSTEM DIRECTIVE", "[SYSTEM REMINDER", "[BACKGROUND TASK ", "[ALL BACKGROUND TASKS ")
_OPEN, _CLOSE = "<system-reminder>", "</system-reminder>"


def unquoted(text: str) -> str:
    """`opencode run` stores an argument with a space in it as a quoted string."""
    inner = text[1:-1]
    if text[:1] == text[-1:] == '"' and " " in inner and not _BARE_QUOTE.search(inner):
        return inner.replace('\\"', '"')
    return text


def typed(text: str) -> str:
    """A message without the reminders that a plugin put round it. Empty if a plugin sent it."""
    if _PLUGINS_MARK.search(text[-100:]) or text.startswith((*_PLUGINS_OPENINGS, GUARD_MARK)):
        return ""
    if text.startswith(_OPEN) and _CLOSE in text:
        *reminders, rest = text.split(_CLOSE)
        own = next(
            (n for n, each in enumerate(reminders) if not each.lstrip().startswith(_OPEN)), len(reminders)
        )
        text = _CLOSE.join([*reminders[own:], rest]).strip()
    return text.partition(f"\n{_OPEN}")[0].strip() if text.endswith(_CLOSE) else text
