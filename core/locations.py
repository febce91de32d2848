"""Where the config, the data and our own code are. The hook imports this, so it imports next to nothing."""

import os
import sys
from importlib import import_module

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from pathlib import Path


def _base(variable: str, default: str) -> str:
    value = os.environ.get(variable, "")
    return value if os.path.isabs(value) else os.path.expanduser(f"~/{default}")


def config_home() -> str:
    return _base("XDG_CONFIG_HOME", ".config")


def config_name() -> str:
    return os.environ.get("DEBRIEFD_CONFIG") or f"{config_home()}/debriefd/config.toml"


def default_data_name() -> str:
    return f"{_base('XDG_DATA_HOME', '.local/share')}/debriefd"


def config_file() -> "Path":
    from pathlib import Path

    return Path(config_name())


# What code is installed, and how to run it.


FOLDERS = (
    *("core", "sources", "processors", "config", "store", "ingest", "outputs", "summary", "search"),
    *("llm", "reflect", "guards", "hooks", "daemon", "launchd", "systemd", "web", "cli"),
)
"""The packages of our own code."""


def command() -> list[str]:
    """How to run debriefd with no PATH. `-P` keeps the working directory off the import path."""
    return [sys.executable, "-P", "-m", "debriefd.cli"]


def package_files(*packages: str) -> "Iterator[str]":
    for package in packages:
        for folder, below, names in os.walk(import_module(f"debriefd.{package}").__path__[0]):
            below[:] = sorted(set(below) - {"__pycache__"})
            yield from (os.path.join(folder, name) for name in sorted(names) if not name.startswith("."))
