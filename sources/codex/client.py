"""Codex's variables, folders, wordings, instructions and hook settings."""

import os
import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from debriefd.core.text import items
from debriefd.sources.base import Client, Wordings
from debriefd.sources.hook_setup import Installed, has_followers, with_handlers, without_handlers
from debriefd.sources.instructions import Files, Loading, Workplace, present

_OFF = "No hook runs while config.toml turns them off under [features]."
_LOCKS = Path("/proc/locks")
_NAMES = ("AGENTS.override.md", "AGENTS.md")
_BUDGET = 32 << 10
_EVENTS = "SessionStart UserPromptSubmit PreToolUse PermissionRequest PostToolUse SubagentStop Stop".split()
# Codex warns of a longer limit for the last.
_TIMEOUTS = dict.fromkeys(_EVENTS, 5) | {"SessionEnd": 3}


class CodexClient(Client):
    usual_folder = ".codex"
    resume_command = "codex resume {id}"
    folder_variables = ("CODEX_HOME",)
    instruction_names = ("AGENTS.md",)
    worktree_pattern = r"/\.codex/worktrees/[^/]+/([^/]+)"
    wordings = Wordings(no_text=("failed to find (?:expected lines|context)",))
    joins_instructions = True
    skill_folders = (".agents", ".codex")
    personal_skill_folders = ("~/.agents", ".")
    mcp_file, mcp_key = "config.toml", "mcp_servers"
    hooks_file = "hooks.json"
    hooks_note = "Codex runs them only once you approve them: it asks at its next start, or type /hooks."

    def open_sessions(self) -> dict[str, bool]:
        """It holds a lock on a file for each, and removes that as it quits.

        Where the system lists no locks, only the removal shows a session's end.
        """
        folder = self.folder() / "thread-writer-locks"
        files = {file.stem: file.stat() for file in folder.glob("[!.]*.lock")}
        if not (files and _LOCKS.exists()):
            return dict.fromkeys(files, False)
        holders = _holders(frozenset((id, each.st_ino, each.st_ctime) for id, each in files.items()))
        return {session: False for session, pid in holders.items() if os.path.exists(f"/proc/{pid}")}

    def loading(self, place: Workplace, files: Files) -> Loading:
        """One file a folder, from the root down, until their bytes together reach a limit."""
        home = place.home or self.folder()
        settings: dict[str, Any] = {}
        for folder in (home, *(folder / ".codex" for folder in reversed(place.folders))):
            with suppress(tomllib.TOMLDecodeError, RecursionError):
                settings |= tomllib.loads(files.text(folder / "config.toml"))
        names = [*_NAMES, *map(str, items(settings.get("project_doc_fallback_filenames")))]
        budget = settings.get("project_doc_max_bytes")
        left = budget = budget if isinstance(budget, int) else _BUDGET

        found = {folder: present(files, [folder], *names) for folder in place.folders}
        project = [paths[0] for paths in found.values() if paths]
        personal = present(files, [home], *_NAMES)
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

    def with_hooks(self, text: str, command: Sequence[str]) -> Installed:
        # It cannot read a file that has a BOM.
        wanted = with_handlers(text.removeprefix("\ufeff"), command, _TIMEOUTS)
        with suppress(OSError, ValueError, RecursionError, LookupError, AttributeError):
            features = tomllib.loads((self.folder() / "config.toml").read_text("utf-8-sig"))["features"]
            if features.get("hooks", features.get("codex_hooks")) is False:
                return Installed(wanted, _OFF, True)
        return Installed(wanted, self.hooks_note)

    def without_hooks(self, text: str) -> Installed:
        """It knows an approved hook by its position, and skips one that has moved."""
        note = "A hook of yours that followed ours in one group has moved up: approve it again under /hooks."
        return Installed(without_handlers(text, keep_places=True), note if has_followers(text) else "")


@lru_cache(maxsize=1)
def _holders(files: frozenset[tuple[str, int, float]]) -> dict[str, str]:
    """Trying a lock could keep Codex from taking it. The system's list is slow to read, hence the cache."""
    held = {int(inode): pid for pid, inode in re.findall(r" (\d+) \w+:\w+:(\d+) ", _LOCKS.read_text())}
    return {session: held[inode] for session, inode, _ in files if inode in held}
