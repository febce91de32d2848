"""Where the config and the data are. The hook imports this, so it imports next to nothing."""

import os
from pathlib import Path


def _base(variable: str, default: str) -> Path:
    value = os.environ.get(variable, "")
    return Path(value) if os.path.isabs(value) else Path.home() / default


def config_home() -> Path:
    return _base("XDG_CONFIG_HOME", ".config")


def config_file() -> Path:
    return Path(os.environ.get("DEBRIEFD_CONFIG") or config_home() / "debriefd" / "config.toml")


def default_data() -> Path:
    return _base("XDG_DATA_HOME", ".local/share") / "debriefd"
