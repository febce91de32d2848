"""A finding's change as a diff. The file is only read: applying it is the user's act."""

import os
from pathlib import Path
from typing import NamedTuple

from debriefd.core.errors import Problem, reason
from debriefd.core.text import one_line
from debriefd.reflect.causes.types import Cause
from debriefd.reflect.instruction_files import LARGEST
from debriefd.reflect.report.patch import Stale, diff, file_to_edit, with_rule
from debriefd.reflect.report.text import has_patch
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import open_regular


class Patch(NamedTuple):
    diff: bytes
    folder: Path
    """Where `git apply` takes it: the top of the file's repository, or else the file's folder."""


def patch_for(cause: Cause) -> Patch:
    if not has_patch(cause):
        advice = one_line(f"{cause.fix} {cause.rule}", 1000) or "It has no open cause"
        raise Problem(f"there is no edit to make a patch of. {advice}")
    # git changes nothing through a link.
    path = Path(os.path.realpath(file_to_edit(cause)))
    old = _text_of(path)
    try:
        new = with_rule(old or "", cause)
    except Stale as stale:
        raise Problem(f"{path} {stale}. If you have made the change, answer with --fixed") from None
    repositories = (folder for folder in path.parents if (folder / ".git").exists())
    folder = next(repositories, None) or next(folder for folder in path.parents if folder.is_dir())
    return Patch(diff(str(path.relative_to(folder)), old, new).encode(errors="surrogateescape"), folder)


def _text_of(path: Path) -> str | None:
    try:
        with open_regular(str(path)) as file:
            data = file.read(LARGEST + 1)
    except FileNotFoundError:
        return None
    except (OSError, SourceError) as error:
        raise Problem(f"cannot read {path}: {reason(error)}") from None
    if len(data) > LARGEST or b"\0" in data:
        raise Problem(f"cannot make a patch of {path}: it is over 1 MiB, or is not UTF-8 text")
    return data.decode(errors="surrogateescape")
