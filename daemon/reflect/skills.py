"""Where a skill's instructions are."""

import json
import os
import re
from collections.abc import Sequence
from glob import escape, glob
from pathlib import Path

_NAME = re.compile(r"\w[\w. -]{0,127}")


def find_skill(name: str, claude: Path, codex: Path, opencode: Path, roots: Sequence[str]) -> Path | None:
    """The file of the skill or command `name`, which may be `plugin:skill`, given the agents' folders."""
    parts = name.lstrip("/").split(":")
    if not all(map(_NAME.fullmatch, parts)):
        return None
    *plugin, skill = parts
    inside = (".claude", ".agents", ".codex", ".opencode")
    folders = [claude, *(Path(root, folder) for root in roots for folder in inside)]
    folders += [Path.home() / ".agents", codex, opencode]
    skills = [folder / "skills" / skill / "SKILL.md" for folder in folders]
    commands = [folder.joinpath("commands", *plugin, f"{skill}.md") for folder in folders]
    cached = _in_plugins(claude / "plugins", plugin[0] if plugin else "", skill)
    candidates = [*cached, *commands] if plugin else [*skills, *commands, *cached]
    return next(filter(os.path.isfile, candidates), None)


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
