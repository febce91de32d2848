"""Codex's hooks go in `hooks.json`. It runs none until its user has approved it."""

import tomllib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from debriefd.sources.codex.client import config_folder
from debriefd.sources.hook_setup import Installed, has_followers, with_handlers, without_handlers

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
    wanted = with_handlers(text.removeprefix("\ufeff"), command, _TIMEOUTS)
    with suppress(OSError, ValueError, RecursionError, LookupError, AttributeError):
        features = tomllib.loads((config_folder() / "config.toml").read_text("utf-8-sig"))["features"]
        if features.get("hooks", features.get("codex_hooks")) is False:
            return Installed(wanted, "No hook runs while config.toml turns them off under [features].", True)
    return Installed(wanted, note)


def without_hooks(text: str) -> Installed:
    """It knows an approved hook by its position, and skips one that has moved."""
    note = "A hook of yours that followed ours in one group has moved up: approve it again under /hooks."
    return Installed(without_handlers(text, keep_places=True), note if has_followers(text) else "")
