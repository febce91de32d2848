"""Where Claude Code keeps skills and commands."""

import json
import os
import re
from collections.abc import Sequence
from glob import escape, glob
from pathlib import Path

from debriefd.sources.instructions import SkillFile, skill_files

_CACHED = "This is a plugin's cached copy, which an update replaces: make the change in the plugin's source."


def candidates(config: Path, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
    own = skill_files([config, *(root / ".claude" for root in roots)], plugin, name)
    in_plugins = _in_plugins(config / "plugins", plugin[0] if plugin else "", name)
    cached = [SkillFile(path, _CACHED) for path in in_plugins]
    return [*cached, *own] if plugin else [*own, *cached]


def _in_plugins(plugins: Path, plugin: str, skill: str) -> list[Path]:
    """The cache keeps old versions: the installed one comes first, then the newest."""
    installed = _installed(plugins / "installed_plugins.json")

    def standing(version: str) -> tuple[bool, list[int], float, str]:
        numbered = re.match(r"v?(\d{1,9}(?:\.\d{1,9})+)", os.path.basename(version))
        numbers = [int(number) for number in numbered[1].split(".")] if numbered else []
        changed = os.path.getmtime(version) if os.path.exists(version) else 0
        return version in installed, numbers, changed, version

    versions = sorted(glob(f"{escape(str(plugins))}/cache/*/{plugin or '*'}/*"), key=standing, reverse=True)
    names = (f"skills/{skill}/SKILL.md", f"commands/{skill}.md")
    return [Path(version, name) for name in names for version in versions]


def _installed(path: Path) -> set[str]:
    try:
        plugins = json.loads(path.read_bytes())["plugins"] if path.is_file() else {}
        installs = [one for value in plugins.values() for one in (value if type(value) is list else [value])]
        return {os.path.normpath(install["installPath"]) for install in installs}
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        return set()
