"""Tells what a person typed from all else that Codex records in the user's role."""

import re

from debriefd.core.text import mapping, string
from debriefd.sources.codex.tools import object_in
from debriefd.sources.jsonl import Record
from debriefd.sources.records import typed_words, without_wrappers

_INJECTED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>"),
    *("<user_action>", "<skill>", "<subagent_notification>", "<user_shell_command>", "<recommended_plugins>"),
)
HANDOVER = "PLEASE IMPLEMENT THIS PLAN:"
_MACHINE = ("<heartbeat>", "<hook_prompt", "<codex_internal_context", HANDOVER)
_REQUEST = "## My request for Codex:"
_HEADING = re.compile(r"^## My request(?: for [\w ]{1,20})?:", re.MULTILINE)
_CONTEXT = re.compile(
    r"<[a-z]|# (?:Context from my IDE|Files (?:mentioned|pasted)|Selected text|In app browser|Chrome tabs"
    r"|Applications mentioned|Response annotations|Review findings|(?:Browser|Diff) comments)"
)
_TAGGED = re.compile(r"<([a-z][\w-]{2,60})[ >]")
_REPLY = "send_user_message_question_reply"
_CLIENTS_OWN = ("Warning: ", "Another language model started to solve")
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
    return text.startswith(_MACHINE) or not typed_words(text)


def refused_stop(item: Record) -> str:
    """What a hook said, if this message in the user's role is its refusal of a stop. Not masked."""
    text = text_of(item.get("content"))
    return text.partition(">")[2].removesuffix("</hook_prompt>") if text.startswith("<hook_prompt") else ""


def keyed(text: str) -> str:
    """What a prompt's key is made of. It cannot follow `typed`: a new key would log the prompt again."""
    text = text.strip()
    return text.rpartition(_REQUEST)[2].strip() if text.startswith("#") else text


def typed(text: str) -> str:
    """A prompt without the open tabs, selections and files that an editor or an app puts before it."""
    text = without_wrappers(text) or text.strip()
    return _HEADING.split(text)[-1].strip() if _CONTEXT.match(text) and not is_machine(text) else keyed(text)


def untagged(item: Record) -> str:
    """Of a message in the user's role, the blocks that the client does not seem to have written."""
    kinds = mapping(item.get("internal_chat_message_metadata_passthrough")).get("content_item_kinds")
    if isinstance(kinds, list) and kinds and "user.text" not in kinds:
        return ""
    return "\n".join(text for text in texts(item.get("content")) if not _is_clients_own(text.strip()))


def _is_clients_own(text: str) -> bool:
    opening = _TAGGED.match(text)
    wrapped = opening and opening[1] != _REPLY and text.endswith(">") and not _HEADING.search(text)
    return bool(wrapped) or is_injected(text) or text.startswith((*_CLIENTS_OWN, "</image>"))


def question_reply(text: str) -> str | None:
    """The answers in the envelope that an app sends for a question which did not stop the turn."""
    if not text.startswith(f"<{_REPLY}>"):
        return None
    given = object_in(f'{{"all": {tag(text, _REPLY)}}}').get("all")
    said = [string(mapping(each).get("answer")) for each in (given if isinstance(given, list) else [given])]
    return "\n".join(filter(None, [*said, text.partition(f"</{_REPLY}>")[2].strip()]))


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
