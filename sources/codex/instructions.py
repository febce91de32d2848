"""Which instruction files Codex loads."""

import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any

from debriefd.sources.instructions import Files, Loading, Workplace, existing

_NAMES = ("AGENTS.override.md", "AGENTS.md")
_BUDGET = 32 << 10


def loading(home: Path, place: Workplace, files: Files) -> Loading:
    """One file a folder, from the root down, until their bytes together reach a limit."""
    settings: dict[str, Any] = {}
    for folder in (home, *(folder / ".codex" for folder in reversed(place.folders))):
        with suppress(tomllib.TOMLDecodeError, RecursionError):
            settings |= tomllib.loads(files.text(folder / "config.toml"))
    fallbacks, budget = settings.get("project_doc_fallback_filenames"), settings.get("project_doc_max_bytes")
    names = [*_NAMES, *(map(str, fallbacks) if isinstance(fallbacks, list) else ())]
    left = budget = budget if isinstance(budget, int) else _BUDGET

    found = {folder: existing(files, (folder / name for name in names)) for folder in place.folders}
    project = [paths[0] for paths in found.values() if paths]
    personal = existing(files, (home / name for name in _NAMES))
    last_lines = {}
    for path in reversed(project):
        data = files.text(path).encode()
        if len(data) > left:
            last_lines[path] = data[: max(left, 0)].count(b"\n")
        left -= len(data)
    note = (
        f"Codex reads only the first {budget:,} bytes of a project's instructions"
        " (`project_doc_max_bytes`), and these are longer: keep what matters near the top."
    )
    return Loading(
        [*project, *personal[:1]],
        (found[place.root] or [place.root / "AGENTS.md"])[0] if place.root else None,
        (personal or [home / "AGENTS.md"])[0],
        skipped=[path for paths in (*found.values(), personal) for path in paths[1:]],
        last_lines=last_lines,
        notes=dict.fromkeys(last_lines, note),
    )
