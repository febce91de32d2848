"""Tells what a person typed from all else that Claude Code records in the user's role."""

import re
from typing import Literal, NamedTuple

from debriefd.sources.records import typed_words, without_wrappers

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
_BANNER = re.compile(
    r"(?:Another Claude session|A peer session|The coordinator) sent a message(?: while you were working)?:"
    r"|A message arrived from \S+ while you were working:|A background agent completed a task:"
    r"|\[SYSTEM NOTIFICATION - NOT USER INPUT\]"
)
"""What the client puts above words that it passes on."""
_IDLE = re.compile(r'"type":"(?:idle_notification|shutdown_approved)"[^{}]{0,200}?"from":"([^"]{1,100})"')
_SLASH_COMMAND = re.compile(r"/[\w:-]+(?:\s|$)")
_REJECTION_REASON = re.compile(r"(?:the user said|reason for the rejection):\s*")
_STOCK_NOTE = "Note: The user's next message may contain"
BUILT_IN = frozenset(
    "add-dir agents cd clear color compact config context cost doctor effort exit export fast help hooks ide"
    " login logout mcp memory model output-style permissions plugin reload-plugins rename resume rewind"
    " skills status statusline theme usage".split()
)
"""Commands that drive the client. Their arguments are not words to the agent."""


class Prompt(NamedTuple):
    author: Author
    text: str


def classify(text: str) -> Prompt:
    """Who wrote a user record's text, and the text without the client's wrappers."""
    text = without_wrappers(text)
    for openings, author in _OPENINGS:
        if text.startswith(openings):
            return Prompt(author, text)
    if text == "Tool loaded.":
        return Prompt("nobody", text)
    if _BANNER.match(text):
        _, opening, rest = text.partition("\n<task-notification>")
        return Prompt("task", (opening + rest).strip()) if opening else Prompt("machine", text)
    if _HOOK_FEEDBACK.match(text) or (text and not typed_words(text)):
        return Prompt("machine", text)
    return Prompt("person" if text else "nobody", text)


def is_hook_feedback(text: str) -> bool:
    text = text.removeprefix("<system-reminder>\n")
    return text.startswith(("Operation stopped by hook", "<post-tool-use-hook")) or bool(
        _HOOK_FEEDBACK.match(text)
    )


def is_slash_command(text: str) -> bool:
    """Whether queued text, which has no tags yet, is a command."""
    return _SLASH_COMMAND.match(text) is not None


def tag(text: str, name: str) -> str:
    """What stands between the first `<name>` and the last `</name>`."""
    return text.partition(f"<{name}>")[2].rpartition(f"</{name}>")[0].strip()


def task_id(notification: str) -> str:
    return tag(notification.partition("<result>")[0], "task-id")


def idle_teammates(messages: str) -> list[str]:
    return _IDLE.findall(messages)


def rejection_reason(output: str) -> str:
    """What the user said on turning a call down, if anything."""
    found = _REJECTION_REASON.search(output)
    said = without_wrappers(output[found.end() :].partition(_STOCK_NOTE)[0]) if found else ""
    return "" if said.startswith("The user wants to clarify these questions") else said
