"""Changes one key of the config file, and leaves all else in it as the user wrote it."""

import os
import stat
from collections.abc import Callable
from pathlib import Path

import tomlkit

from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.files import write_whole

_BOM = "\ufeff"


def _text(path: Path) -> str:
    return path.read_bytes().decode() if path.exists() else ""


def is_written(section: str, key: str) -> bool:
    """Whether the file has the key, even if with its default value."""
    return key in tomlkit.parse(_text(locations.config_file()).removeprefix(_BOM)).get(section, {})


def write_setting(section: str, key: str, value: str) -> None:
    """Call it only on a file that `load_config` takes."""

    def change(text: str) -> str:
        document = tomlkit.parse(text)
        if section in document:
            document[section][key] = value
        else:
            document[section] = {key: value}
        return tomlkit.dumps(document)

    rewrite(locations.config_file(), change)


def rewrite(path: Path, change: Callable[[str], str], new_mode: int = 0o600) -> None:
    """Through any link. `change` is given the text with LF and no BOM; the file keeps what it had."""
    before = _text(path)
    if path.exists() and not os.access(path, os.W_OK):
        raise Problem(f"{path} is read-only")
    line_end = "\r\n" if 0 < before.count("\n") == before.count("\r\n") else "\n"
    changed = change(before.removeprefix(_BOM).replace(line_end, "\n"))
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else new_mode
    write_whole(path, (_BOM * before.startswith(_BOM) + changed.replace("\n", line_end)).encode())
    path.chmod(mode)
