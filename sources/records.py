"""What the agents' records have in common: wrappers, models' names, errors, and work left running."""

import re

from msgspec import Struct

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Awaited, ErrorCause
from debriefd.core.rows import remember
from debriefd.core.text import digest, epoch

_LOCAL = frozenset("ollama oss lmstudio lm-studio llama.cpp llamacpp llama-cpp vllm mlx local".split())
_TIERS = {"priority": "-fast", "fast": "-fast", "ultrafast": "-ultrafast", "flex": "-flex"}
_WRAPPERS = re.compile(r"<(system[-_](?:reminder|instructions?)|ide_(?:opened_file|selection|diagnostics))>")
_TASK_RECORD = re.compile(r'\{\s*"task_id": ?"[^\n]*\}')
_OURS = re.compile(
    rf"\n\n(?:debriefd(?:: this error|, which the user)|(?:When you last stopped:\n)?{re.escape(GUARD_MARK)})"
)
"""How our hook opens a reminder, advice and a guard's warning."""


def without_ours(output: str) -> str:
    """Less what our own hook has added after a blank line, which must not come back as evidence."""
    return _OURS.split(output, 1)[0] if "debriefd" in output else output


def without_wrappers(text: str) -> str:
    """A message without the blocks that a client, an editor or an app round the client has added to it."""
    for name in dict.fromkeys(_WRAPPERS.findall(text)):
        first, *opened = text.split(f"<{name}>")
        closing = f"</{name}>"
        rests = (part.partition(closing)[2] if closing in part else f"<{name}>{part}" for part in opened)
        text = first + "".join(rests)
    return text.strip()


def typed_words(text: str) -> str:
    """What a person may have typed of a message. Empty if a program sent it all."""
    text = without_wrappers(text)
    return "" if _TASK_RECORD.fullmatch(text) else text


def text_of(content: object) -> str:
    """The text of a message or a result, whether it is a string or a list of blocks."""
    if isinstance(content, str):
        return content
    if content is None:
        return ""
    if not isinstance(content, list):
        raise TypeError
    return "\n".join(block["text"] for block in content if block.get("type") == "text")


def priced_name(model: str, provider: str = "", tier: str = "") -> str:
    """`Usage.model`, from the names that the client gives."""
    suffix = _TIERS.get(tier, "") if model else ""
    return f"{'local/' * (provider.lower() in _LOCAL)}{model.removesuffix(suffix)}{suffix}"


def own_cost(cost: object) -> float | None:
    """`Usage.cost`. Clients write 0 for a subscription, and for a model whose price they do not know."""
    return float(cost) if (type(cost) is float or type(cost) is int) and 0 < cost < 1e6 else None


# Follows the work that an agent has left running, to tell whether the end of its turn is a wait.

TIMER = "timer"
"""Stands for the id of any scheduled prompt."""
_AGENT_LIFE = 3600
"""Seconds. A sub-agent that dies with its client is never heard of again."""


class Jobs(Struct):
    """Work in the background, whose end will wake the agent. Each is known by a digest of its id."""

    agents: dict[str, str] = {}
    """When each sub-agent or teammate was last set to work."""
    others: dict[str, str] = {}
    """Commands, monitors and timers since the last prompt. An older one is likely a server."""
    due: bool = False
    """One has ended, and the agent is about to be told."""

    def launched(self, name: str, time: str, *, agent: bool) -> None:
        remember(self.agents if agent else self.others, digest(name), time, 30)

    def ended(self, name: str) -> None:
        self.agents.pop(digest(name), None)
        self.others.pop(digest(name), None)

    def pending(self, time: str) -> Awaited:
        if self.due or digest(TIMER) in self.others:
            return "timer"
        is_alive = any(epoch(time) - epoch(at) < _AGENT_LIFE for at in self.agents.values())
        return "agent" if is_alive else "job" if self.others else ""


# Tells why a request to a model failed, from its HTTP status and the words of the client or provider.

# In order: a spent allowance and an empty account both come as a 429 too.
_WORDINGS: dict[ErrorCause, str] = {
    "usage-limit": r"usage.?limit|provider\.quota|(?:daily|weekly|monthly) (?:limit|quota)"
    r"|hit your [\w -]{0,30}limit|(?:hour|session) limit|out of extra usage",
    "billing": r"insufficient.(?:quota|balance|credit|funds)|credit balance|billing|payment|out of credits"
    r"|extra usage is required",
    "context": r"context.?(?:window|length|overflow|limit)|(?:prompt|input) is too long",
    "rate-limit": r"rate.?limit|too many requests",
    "overloaded": r"overloaded|at capacity|high demand|internal.?server.?error",
    "auth": r"unauthori[sz]ed|authenticat|provider.?auth|api.key|(?:log|sign) in again|/login",
    "network": r"connect|timed? ?out|network|transport|socket|fetch failed|econn|enotfound",
}
_PATTERNS = {cause: re.compile(wording, re.IGNORECASE) for cause, wording in _WORDINGS.items()}
_STATUSES: dict[int, ErrorCause] = {
    401: "auth",
    402: "billing",
    403: "auth",
    413: "context",
    429: "rate-limit",
}


def error_cause(words: str, status: int = 0) -> ErrorCause:
    """`words` are the error's type and message."""
    named = next((cause for cause, pattern in _PATTERNS.items() if pattern.search(words, 0, 1000)), None)
    if named in ("usage-limit", "billing", "context"):
        return named
    return _STATUSES.get(status) or ("overloaded" if status >= 500 else named or "other")
