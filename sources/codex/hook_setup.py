"""Codex's hooks go in `hooks.json`. It runs none until its user has approved it."""

from collections.abc import Sequence
from pathlib import Path

from debriefd.sources.codex.client import config_folder
from debriefd.sources.hook_setup import Installed, with_handlers, without_handlers

# Codex warns of a longer limit for the last.
_TIMEOUTS = {
    "SessionStart": 5,
    "UserPromptSubmit": 5,
    "PreToolUse": 5,
    "PermissionRequest": 5,
    "PostToolUse": 5,
    "SubagentStop": 5,
    "Stop": 5,
    "SessionEnd": 3,
}


def has_run() -> bool:
    return config_folder().is_dir()


def file() -> Path:
    return config_folder() / "hooks.json"


def with_hooks(text: str, command: Sequence[str]) -> Installed:
    note = "Codex runs them only once you approve them: it asks at its next start, or type /hooks."
    # It cannot read a file that has a BOM.
    return Installed(with_handlers(text.removeprefix("\ufeff"), command, _TIMEOUTS), note)


def without_hooks(text: str) -> Installed:
    return Installed(without_handlers(text))
