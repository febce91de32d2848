"""Claude Code's names for a project's files."""

import os
import re
import unicodedata
from pathlib import Path

_LONGEST_SLUG = 200


def slug(folder: str) -> str:
    """The name of the folder that holds a project's transcripts, before any cut."""
    name = unicodedata.normalize("NFC", os.path.realpath(folder))
    # The client counts in UTF-16, where a character beyond the basic plane is two.
    return re.sub("[^A-Za-z0-9]", lambda found: "--" if ord(found[0]) > 0xFFFF else "-", name)


def project_folders(root: Path, folder: str) -> list[Path]:
    """The folders under `root` that hold the transcripts of sessions started in `folder`."""
    name = slug(folder)
    # A long slug is cut and ends in a hash that differs between runtimes.
    found = list(root.glob(f"{name[:_LONGEST_SLUG]}*")) if len(name) > _LONGEST_SLUG else [root / name]
    if chosen := os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME"):
        found.append(root / chosen)
    return [path for path in found if path.is_dir()]
