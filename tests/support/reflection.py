"""Makes reflection logs and what goes into them."""

from pathlib import Path

from debriefd.config import Config
from debriefd.outputs.log.writer import LogItem
from debriefd.processors.outcomes import Correction

TIME = "2026-07-10T14:32:05.120Z"


def item(
    quote="don't tag before the tests pass", *, key="k1", time=TIME, session="session-one", context="shop"
):
    correction = Correction(f"{key}@{time}", time, 3, 1, "prohibition", 0.9, quote, context)
    return LogItem("claude", session, "/srv/shop", correction)


def line(quote, *, time=TIME, context="shop", trigger="prohibition", status="open", session="session-one"):
    """An entry as another program would write it. A status or session of None is left out."""
    text = f"- **{time}** | context: {context} | trigger: {trigger} | {quote}"
    return text + (f" | status: {status}" if status else "") + (f" | session: {session}" if session else "")


def write_log(*lines):
    path = Config().reflection_log
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("a", encoding="utf-8") as file:
        file.writelines(f"{each}\n" for each in lines)
    return path


def write_instructions(text="# Rules\n\n## Git\n- Never force push to main.\n"):
    path = Path.home() / ".claude/CLAUDE.md"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


FORCE_PUSHES = [
    line("don't force push to main", time="2026-07-01T09:00:00.000Z", session="session-1"),
    line("never force push to main!", time="2026-07-03T09:00:00.000Z", session="session-2"),
    line("stop, do not force push to main", time="2026-07-06T09:00:00.000Z", session="session-3"),
]
ONE_OFF = line("the banner was teal, not green", trigger="correction", session="session-4")
