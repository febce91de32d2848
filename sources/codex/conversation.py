"""Whose turn it is in a rollout: reads the prompts, and numbers the model's responses."""

import re

from msgspec import Struct

from debriefd.core.events import ApiError, Brief, EndReason, Notice, Rewind, Turn, UserMessage
from debriefd.core.text import VALUE, clip, count, dig, epoch, iso_time, mapping, one_line, string
from debriefd.sources.hooks import Allowance
from debriefd.sources.jsonl import Record, object_in
from debriefd.sources.records import error_cause, typed_words, without_wrappers
from debriefd.sources.sender import Sender

ENDS = frozenset({"task_complete", "turn_complete", "turn_aborted"})
ERRORS = frozenset({"error", "stream_error"})
_NOT_THE_MODELS = ("thread_rollback_failed", "active_turn_not_steerable")
_YEAR_8000 = 190_000_000_000
_REWINDABLE = 50
_INJECTED = (
    *("<environment_context>", "<user_instructions>", "# AGENTS.md instructions", "<turn_aborted>"),
    *("<user_action>", "<skill>", "<subagent_notification>", "<user_shell_command>", "<recommended_plugins>"),
)
_HANDOVER = "PLEASE IMPLEMENT THIS PLAN:"
_MACHINE = ("<heartbeat>", "<hook_prompt", "<codex_internal_context", _HANDOVER)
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

Prompt = UserMessage | Brief | Notice


class Conversation(Struct):
    delegated: bool = False
    """The prompts are a parent agent's."""
    turn: int = 0
    responding: bool = False
    """The next item from the model belongs to the current turn."""
    in_task: bool = False
    prompted: bool = False
    """Something has set the current task going."""
    answered: bool = False
    """The model has responded in the current task."""
    has_events: bool = False
    """This rollout has recorded a prompt as an event."""
    unconfirmed: Prompt | None = None
    """What was given to the model in the user's role. It stands in for an event that does not come."""
    prompt_lines: list[int] = []
    """Where the latest turns that the model still sees began."""
    owed: bool = False
    """A prompt or a call has not been followed by a reply."""
    told: bool = False
    """An error has ended the turn, ahead of the turn's own last record."""
    resets: str = ""
    """When the allowance comes back, if the latest word on it was that it is spent."""

    def begin_task(self, out: Sender) -> None:
        self.unconfirmed = None  # What comes between tasks, such as a summary, asks for nothing.
        self.end_task(out)
        self.in_task, self.owed, self.told = True, False, False

    def end_task(self, out: Sender) -> None:
        self.confirm(out)
        self.in_task = self.responding = self.prompted = self.answered = False

    def respond(self, out: Sender) -> int:
        """The number of the turn that an item from the model belongs to."""
        self.confirm(out)
        if not self.responding:
            if self.in_task and not self.prompted:
                out.wake(out.key("wake"))
            self.turn += 1
            self.responding = self.prompted = self.answered = True
            out.send(Turn, out.key(f"turn {self.turn}"), self.turn)
        return self.turn

    def prompt(self, text: str, out: Sender) -> None:
        self.unconfirmed, self.has_events = None, True
        if prompt := self._read(text, out):
            self._send(prompt, out)
            if type(prompt) is Notice and prompt.text.startswith(_HANDOVER):
                out.plan(prompt.key, text.partition(_HANDOVER)[2], approved=True)
        else:
            self.prompted = True  # A picture alone.

    def offer(self, text: str, out: Sender) -> None:
        """Take text in the user's role. Where there are events, only a task's opening can lack one."""
        opens = self.in_task and not self.prompted
        if (opens or not self.has_events) and (prompt := self._read(text, out)):
            self.unconfirmed = prompt

    def rewind(self, turns: int, out: Sender) -> None:
        kept = len(self.prompt_lines) - turns
        line = self.prompt_lines[kept] if turns and kept >= 0 else 0
        del self.prompt_lines[max(kept, 0) :]
        out.send(Rewind, out.key("rewind"), line)

    def _read(self, text: str, out: Sender) -> Prompt | None:
        key, text = out.key(_keyed(text)), _typed(text)
        if not text:
            return None
        if self.delegated or text.startswith("<codex_delegation>"):  # Another thread began this one.
            return Brief(key, *out.at, out.prose(text if self.delegated else tag(text, "input")))
        if _is_machine(text):
            said = clip(text, VALUE)
            return Notice(out.key(f"wake{said}"), *out.at, "wake", said)
        if text.startswith(f"<{_REPLY}>"):
            return out.message(key, answer, "answer") if (answer := _answers(text)) else None
        return out.message(key, text, "queued" if self.in_task and self.answered else "prompt")

    def confirm(self, out: Sender) -> None:
        if prompt := self.unconfirmed:
            self.unconfirmed = None
            self._send(prompt, out)

    def _send(self, prompt: Prompt, out: Sender) -> None:
        self.responding, self.prompted, self.owed, self.told = False, True, True, False
        self.prompt_lines = [*self.prompt_lines[1 - _REWINDABLE :], prompt.line]
        out.pass_on(prompt)
        if type(prompt) is UserMessage and prompt.via == "prompt":
            out.set_skill("")

    def limits(self, limits: Record, time: str) -> list[Allowance]:
        found, now = [], epoch(time)
        for window in (mapping(limits.get(name)) for name in ("primary", "secondary")):
            resets = count(window.get("resets_at")) or now + count(window.get("resets_in_seconds"))
            if isinstance(used := window.get("used_percent"), int | float) and now < resets < _YEAR_8000:
                hours = round(count(window.get("window_minutes")) / 60)
                length = "weekly" if hours == 168 else f"{hours // 24}-day" if hours > 24 else f"{hours}-hour"
                name = f"{one_line(string(limits.get('limit_name')), 40)} {length}"
                found.append(Allowance(name.strip(), used, resets, now))
        if limits.get("primary") or limits.get("secondary"):
            self.resets = max((iso_time(each.resets) for each in found if each.used >= 100), default="")
        return found

    def error(self, event: Record, out: Sender) -> None:
        self.confirm(out)
        retrying = event["type"] == "stream_error"
        if not self.told and not any(name in str(event.get("codex_error_info")) for name in _NOT_THE_MODELS):
            self._failed(event, retrying, out)
            if not retrying:
                out.turn_end(out.key("end"), "error")
                self.told = True

    def end(self, event: Record, out: Sender) -> None:
        answered = self.answered
        self.end_task(out)
        reason: EndReason = "done"
        unrecorded = {"message": "Usage limit reached"} if self.owed and self.resets > out.time else {}
        if event["type"] == "turn_aborted":
            reason = "interrupted"
            if event.get("reason") == "interrupted":
                out.notice(out.key("interrupt"), "interrupt")
        elif error := event.get("error") or unrecorded:
            reason = "error"
            if not self.told:
                self._failed(mapping(error), False, out)
        elif self.owed and not answered:
            reason = "error"  # Older versions keep no record of a failed request.
        if not self.told:
            out.turn_end(out.key("end"), reason)
        self.owed = self.told = False

    def _failed(self, error: Record, retrying: bool, out: Sender) -> None:
        message, info = string(error.get("message")), error.get("codex_error_info")
        text = clip(string(dig(object_in(message), "error", "message")) or message, VALUE)
        # The kind is a name, or an object with that name as its one key.
        kind, details = next(iter(mapping(info).items()), (string(info), None))
        cause = error_cause(f"{kind} {message}", count(dig(details, "http_status_code")))
        resets = self.resets if cause in ("usage-limit", "rate-limit") and self.resets > out.time else ""
        out.send(ApiError, out.key(f"api-error{text}"), "api-error", text, cause, retrying, resets)


# Tells what a person typed from all else that Codex records in the user's role.


def texts(content: object) -> list[str]:
    """The text blocks of a message or an output, whether it is a string or a list."""
    if isinstance(content, list):
        return [text for block in content if isinstance(text := mapping(block).get("text"), str)]
    return [content] if isinstance(content, str) else []


def text_of(content: object) -> str:
    return "\n".join(texts(content))


def is_injected(text: str) -> bool:
    return text.lstrip().startswith(_INJECTED)


def _is_machine(text: str) -> bool:
    """Whether a prompt came from a timer, a hook or a button."""
    return text.startswith(_MACHINE) or not typed_words(text)


def _keyed(text: str) -> str:
    """What a prompt's key is made of. It cannot follow `_typed`: a new key would log the prompt again."""
    text = text.strip()
    return text.rpartition(_REQUEST)[2].strip() if text.startswith("#") else text


def _typed(text: str) -> str:
    """A prompt without the open tabs, selections and files that an editor or an app puts before it."""
    text = without_wrappers(text) or text.strip()
    has_context = _CONTEXT.match(text) and not _is_machine(text)
    return _HEADING.split(text)[-1].strip() if has_context else _keyed(text)


def untagged(item: Record) -> str:
    """Of a message in the user's role, the blocks that the client does not seem to have written."""
    kinds = dig(item, "internal_chat_message_metadata_passthrough", "content_item_kinds")
    if isinstance(kinds, list) and kinds and "user.text" not in kinds:
        return ""
    return "\n".join(text for text in texts(item.get("content")) if not _is_clients_own(text.strip()))


def _is_clients_own(text: str) -> bool:
    opening = _TAGGED.match(text)
    wrapped = opening and opening[1] != _REPLY and text.endswith(">") and not _HEADING.search(text)
    return bool(wrapped) or is_injected(text) or text.startswith((*_CLIENTS_OWN, "</image>"))


def _answers(text: str) -> str:
    """Those in the envelope that an app sends for a question which did not stop the turn."""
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
