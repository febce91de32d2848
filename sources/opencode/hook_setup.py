"""OpenCode has no command hooks, but loads every file in its `plugins` folder. One of them is ours."""

import json
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path

from debriefd.sources.hook_setup import Installed, Unusable
from debriefd.sources.opencode.client import config_folder

_MARK = "Written by `debriefd hooks install`"


def has_run() -> bool:
    return config_folder().is_dir()


def file() -> Path:
    return config_folder() / "plugins" / "debriefd.js"


def with_hooks(text: str, command: Sequence[str]) -> Installed:
    _must_be_ours(text)
    plugin = files(__package__).joinpath("plugin.js").read_text(encoding="utf-8")
    wanted = plugin.replace("$COMMAND", json.dumps(command))
    is_same = text.removeprefix("\ufeff").splitlines() == wanted.splitlines()
    return Installed(text if is_same else wanted, "OpenCode loads the plugin when it starts.")


def without_hooks(text: str) -> Installed:
    _must_be_ours(text)
    return Installed("")


def _must_be_ours(text: str) -> None:
    if text.strip() not in ("", "{}") and _MARK not in text:
        raise Unusable("debriefd did not write it")
