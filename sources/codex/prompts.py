"""Tells what a person typed from all else that Codex records in the user's role."""

import re

from debriefd.sources.text import mapping, string

_INJECTED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>"),
    *("<user_action>", "<skill>", "<subagent_notification>", "<user_shell_command>", "<recommended_plugins>"),
)
_MACHINE = ("<heartbeat>", "<hook_prompt", "<codex_internal_context", "PLEASE IMPLEMENT THIS PLAN:")
_REQUEST = "## My request for Codex:"
_OLD_CWD = re.compile(r"Current working directory: (.+)")


def texts(content: object) -> list[str]:
    """The text blocks of a message or an output, whether it is a string or a list."""
    if isinstance(content, list):
        return [text for block in content if isinstance(text := mapping(block).get("text"), str)]
    return [content] if isinstance(content, str) else []


def text_of(content: object) -> str:
    return "\n".join(texts(content))


def is_injected(text: str) -> bool:
    return text.lstrip().startswith(_INJECTED)


def is_machine(text: str) -> bool:
    """Whether a prompt came from a timer, a hook or a button."""
    return text.startswith(_MACHINE)


def typed(text: str) -> str:
    """A prompt without the open tabs, selections and files that an editor puts before it."""
    text = text.strip()
    return text.rpartition(_REQUEST)[2].strip() if text.startswith("#") else text


def tag(text: str, name: str) -> str:
    """What stands between the first `<name>` and the next `</name>`."""
    return text.partition(f"<{name}>")[2].partition(f"</{name}>")[0].strip()


def working_directory(text: str) -> str:
    """The one that an environment block names; empty for any other text."""
    if not text.startswith("<environment_context>"):
        return ""
    return tag(text, "cwd") or (found[1].strip() if (found := _OLD_CWD.search(text)) else "")


def answers(reply: object) -> str:
    """What the user chose or wrote in answer to the question tool."""
    given = (mapping(answer).get("answers") for answer in mapping(mapping(reply).get("answers")).values())
    lines = (string(line) for each in given if isinstance(each, list) for line in each)
    return "\n".join(line.removeprefix("user_note: ") for line in lines if line)
