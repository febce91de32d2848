"""How Claude Code's records read: their keys, and who wrote what stands in the user's role."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Literal

from debriefd.core.events import ApiError, Notice, Reply, TurnEnd, UserMessage
from debriefd.core.rows import Table
from debriefd.core.text import dig, digest, string
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import MAX_LINE, Record, decode, open_regular
from debriefd.sources.records import typed_words, without_wrappers
from debriefd.sources.sender import Sender

SEEN = "source.seen"
"""The keys of all responses, calls and prompts so far: a file can repeat its own history."""
HANDOVER = "Implement the following plan:"
Author = Literal["person", "command", "interrupt", "task", "machine", "nobody"]

_OPENINGS: tuple[tuple[tuple[str, ...], Author], ...] = (
    (("<task-notification>",), "task"),
    (("[Request interrupted by user",), "interrupt"),
    (("<command-name>", "<command-message>", "<bash-input>", "<user-memory-input>"), "command"),
    (("<local-command-", "<bash-stdout>", "<bash-stderr>", "Caveat: The messages below"), "nobody"),
    (("This session is being continued from a previous conversation", "Unknown slash command:"), "nobody"),
    ((HANDOVER, "Operation stopped by hook", "<user-prompt-submit-hook>"), "machine"),
    (("<teammate-message", "<scheduled-task", "<ci-monitor-event", "<agent-notification"), "machine"),
    (("<bash-notification", "<post-tool-use-hook", "<session-start-hook", "<channel ", "<tick>"), "machine"),
    (("<cross-session-message", "<agent-message"), "machine"),
)
_HOOK_FEEDBACK = re.compile(r"[A-Z]\w+(?::\w+)? (?:hook feedback|hook blocking error|operation feedback)")
_IS_HOOKS = re.compile(f"Operation stopped by hook|<post-tool-use-hook|{_HOOK_FEEDBACK.pattern}")
_BANNER = re.compile(
    r"(?:Another Claude session|A peer session|The coordinator) sent a message(?: while you were working)?:"
    r"|A message arrived from \S+ while you were working:|A background agent completed a task:"
    r"|\[SYSTEM NOTIFICATION - NOT USER INPUT\]"
)
"""What the client puts above words that it passes on."""
_REJECTION_REASON = re.compile(r"(?:the user said|reason for the rejection):\s*")
_STOCK_NOTE = "Note: The user's next message may contain"


def key_of(record: Record) -> str:
    """For a fork's copy, the parser has put `first_key` in the place of `forkedFrom`."""
    return string(record.get("forkedFrom")) or digest(string(record.get("uuid")))


def first_key(record: Record, path: str, out: Sender) -> str:
    """The Agent SDK's fork gives its copies new uuids, and names the old ones, which may be copies' too.

    If a file on the way has been deleted, a record keeps the key that it was given while that was there,
    or else takes that of the original with its time and content.
    """
    uuid, origin, folder = record.get("uuid"), record["forkedFrom"], os.path.dirname(path)
    for _ in range(20):
        if not dig(origin, "messageUuid"):
            break
        uuid, origins = origin["messageUuid"], _origins(folder, string(origin.get("sessionId")))
        if origins is None:
            known = _earlier_keys(out).get(f"{out.line} {out.time}")
            return known or digest(_originals(path).get(_content(record)) or string(uuid))
        origin = dig(origins, string(uuid))
    return digest(string(uuid))


def _earlier_keys(out: Sender) -> Table[str]:
    """By line and time. They are taken once, since the first read's commit replaces the stored events."""
    table = out.rows["source.earlier"]
    if not table.get("taken"):
        table.put("taken", 1)
        for event in out.reading.earlier:
            if type(event) in (UserMessage, Reply, Notice, TurnEnd, ApiError):
                table.put(f"{event.line} {event.time}", event.key)
    return table


@lru_cache(maxsize=20)
def _origins(folder: str, session: str) -> dict[str, object] | None:
    """Of the records that a session copied, by their new uuids. They are all written as it begins."""
    path = os.path.join(folder, f"{os.path.basename(session)}.jsonl")
    copies = {string(each.get("uuid")): each.get("forkedFrom") for each in _records(path, b'"forkedFrom"')}
    return copies if os.path.isfile(path) else None


@lru_cache(maxsize=2)
def _originals(fork: str) -> dict[str, str]:
    """The uuids of the session beside it that has the fork's first record near its start, by `_content`."""
    began = string(next(_records(fork, b'"forkedFrom"'), {}).get("timestamp")).encode()
    kin = (path for path in Path(fork).parent.glob("*.jsonl") if began and any(_records(path, began, 20)))
    own = (each for path in kin for each in _records(path, b'"uuid"') if "forkedFrom" not in each)
    return {_content(each): string(each.get("uuid")) for each in own}


def _content(record: Record) -> str:
    return digest(repr([record.get(name) for name in ("timestamp", "subtype", "message", "attachment")]))


def _records(path: str | Path, having: bytes, lines: int | None = None) -> Iterator[Record]:
    with suppress(OSError, SourceError, ValueError), open_regular(str(path)) as file:
        for line in islice(iter(lambda: file.readline(MAX_LINE), b""), lines):
            yield from (having in line and decode(line)) or ()


def classify(text: str) -> tuple[Author, str]:
    """Who wrote a user record's text, and the text without the client's wrappers."""
    text = without_wrappers(text)
    for openings, author in _OPENINGS:
        if text.startswith(openings):
            return author, text
    if text == "Tool loaded.":
        return "nobody", text
    if _BANNER.match(text):
        _, opening, rest = text.partition("\n<task-notification>")
        return ("task", (opening + rest).strip()) if opening else ("machine", text)
    if _HOOK_FEEDBACK.match(text) or (text and not typed_words(text)):
        return "machine", text
    return "person" if text else "nobody", text


def is_hook_feedback(text: str) -> bool:
    return _IS_HOOKS.match(text.removeprefix("<system-reminder>\n")) is not None


def tag(text: str, name: str) -> str:
    """What stands between the first `<name>` and the last `</name>`."""
    return text.partition(f"<{name}>")[2].rpartition(f"</{name}>")[0].strip()


def task_id(notification: str) -> str:
    return tag(notification.partition("<result>")[0], "task-id")


def rejection_reason(output: str) -> str:
    """What the user said on turning a call down, if anything."""
    found = _REJECTION_REASON.search(output)
    said = without_wrappers(output[found.end() :].partition(_STOCK_NOTE)[0]) if found else ""
    return "" if said.startswith("The user wants to clarify these questions") else said
