"""Changes one key of the config file, and leaves all else in it as the user wrote it."""

import os
import stat

import tomlkit

from debriefd.daemon import locations
from debriefd.daemon.errors import Problem
from debriefd.outputs.files import write_whole

_BOM = "\ufeff"


def _text() -> str:
    path = locations.config_file()
    return path.read_bytes().decode() if path.exists() else ""


def is_written(section: str, key: str) -> bool:
    """Whether the file has the key, even if with its default value."""
    return key in tomlkit.parse(_text().removeprefix(_BOM)).get(section, {})


def write_setting(section: str, key: str, value: str) -> None:
    """Through any link. Call it only on a file that `load_config` takes."""
    path, before = locations.config_file(), _text()
    if path.exists() and not os.access(path, os.W_OK):
        raise Problem(f"{path} is read-only")
    # tomlkit keeps the line ends that it finds, but ends the lines that it adds with LF.
    line_end = "\r\n" if 0 < before.count("\n") == before.count("\r\n") else "\n"
    document = tomlkit.parse(before.removeprefix(_BOM).replace(line_end, "\n"))
    if section in document:
        document[section][key] = value
    else:
        document[section] = {key: value}
    after = _BOM * before.startswith(_BOM) + tomlkit.dumps(document).replace("\n", line_end)
    mode = stat.S_IMODE(path.stat().st_mode) if path.exists() else 0o600
    write_whole(path, after.encode())
    path.chmod(mode)
