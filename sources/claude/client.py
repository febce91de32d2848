"""Claude Code's variables, folders, wordings, instructions and hook settings."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from glob import escape, glob
from pathlib import Path

from debriefd.core.text import mapping, string
from debriefd.sources import hook_setup, instructions
from debriefd.sources.base import Client, Wordings, folder_from
from debriefd.sources.hook_setup import Installed, events_served, settings_of
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, existing, matches, scope_of

EVENTS = (
    *("SessionStart", "UserPromptSubmit", "PreToolUse", "PermissionRequest", "Elicitation"),
    *("ElicitationResult", "PostToolUse", "PostToolUseFailure", "PostToolBatch", "SubagentStop"),
    *("Stop", "SessionEnd"),
)
_LONGEST_SLUG = 200
MANAGED = (Path("/etc/claude-code/CLAUDE.md"), Path("/Library/Application Support/ClaudeCode/CLAUDE.md"))
_OWN = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_AGENTS = ("AGENTS.md", ".claude/AGENTS.md")
_MEMORY_LINES = 200
_ONLY_AGENTS = "Older versions of Claude Code read AGENTS.md only if a CLAUDE.md has the line `@AGENTS.md`."
_SCOPED = "Claude Code loads that file only once it has opened a file that its `paths` match."
_EXCLUDED = "The setting `claudeMdExcludes` keeps that file out."
_CACHED = "This is a plugin's cached copy, which an update replaces: make the change in the plugin's source."


class ClaudeClient(Client):
    usual_folder = ".claude"
    folder_variables = ("CLAUDE_CONFIG_DIR",)
    resume_command = "claude --resume {id}"
    session_variable = "CLAUDE_CODE_SESSION_ID"
    instruction_names = _OWN
    wordings = Wordings(
        no_text=("string to replace not found",),
        unread=("has not been read yet",),
        unusable=("exceeds maximum allowed",),
    )
    hooks_file = "settings.json"

    def project_folder_name(self, folder: str) -> str:
        """Before any cut."""
        name = unicodedata.normalize("NFC", os.path.realpath(folder))
        # The client counts in UTF-16, where a character beyond the basic plane is two.
        return re.sub("[^A-Za-z0-9]", lambda found: "--" if ord(found[0]) > 0xFFFF else "-", name)

    def project_folders(self, root: Path, folder: str) -> list[Path]:
        name = self.project_folder_name(folder)
        # A long slug is cut and ends in a hash that differs between runtimes.
        found = list(root.glob(f"{name[:_LONGEST_SLUG]}*")) if len(name) > _LONGEST_SLUG else [root / name]
        if chosen := os.environ.get("CLAUDE_CODE_PROJECT_DIR_NAME"):
            found.append(root / chosen)
        return [path for path in found if path.is_dir()]

    def open_sessions(self) -> dict[str, bool]:
        """Each of its processes keeps a file, `sessions/PID.json`."""
        found: dict[str, bool] = {}
        files = (file for file in (self.folder() / "sessions").glob("*.json") if file.stem.isdecimal())
        for record in map(_of_running_process, files):
            if session := string(record.get("sessionId")):
                # An editor or an app shows dialogs of its own, which the status may not tell of.
                is_free = record.get("entrypoint") == "cli" and record.get("status") in ("busy", "idle")
                found[session] = is_free and found.get(session, True)
        return found

    def mcp_servers(self) -> tuple[Path, str]:
        return folder_from("CLAUDE_CONFIG_DIR", "") / ".claude.json", self.mcp_key

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        """The cache keeps a plugin's old versions: the installed one comes first, then the newest."""
        own = instructions.skill_files([self.folder(), *(root / ".claude" for root in roots)], plugin, name)
        installed = {folder for _, _, folder in self._plugins()}
        versions = glob(f"{escape(str(self.folder()))}/plugins/cache/*/{plugin[0] if plugin else '*'}/*")
        versions.sort(key=lambda version: (version in installed, _age(version), version), reverse=True)
        names = (f"skills/{name}/SKILL.md", f"commands/{name}.md")
        cached = [SkillFile(Path(version, each), _CACHED) for each in names for version in versions]
        return [*cached, *own] if plugin else [*own, *cached]

    def loading(self, place: Workplace, files: Files) -> Loading:
        config = place.home or self.folder()
        finder = _Finder(config, place, files)
        own = finder.named(_OWN, place.upward)
        agents = finder.named(_AGENTS, place.upward)
        slugs = [self.project_folder_name(str(root)) for root in place.folders[-1:]]
        memory = [config / "projects" / slug / "memory/MEMORY.md" for slug in slugs]
        rules = [file for folder in (*place.upward, *place.visited) for file in finder.rules(folder)]
        rules += finder.kept(files.below(config / "rules"))
        scopes = {file: scope for file in rules if (scope := scope_of(files.text(file), "paths"))}
        always = [file for file in rules if file not in scopes]
        personal = finder.kept(existing(files, [config / "CLAUDE.md", *memory]))
        at_start = finder.with_imports([*(own or agents), *always, *personal, *existing(files, MANAGED)])
        matched = place.matched(scopes)
        later = finder.with_imports([*finder.named(_OWN if own else _OWN + _AGENTS, place.visited), *matched])
        notes = dict.fromkeys([] if own else agents, _ONLY_AGENTS) | dict.fromkeys(finder.excluded, _EXCLUDED)
        return Loading(
            at_start,
            finder.project_file(own, at_start),
            config / "CLAUDE.md",
            later,
            skipped=[*agents, *scopes, *finder.excluded],
            last_lines=dict.fromkeys(memory, _MEMORY_LINES),
            notes=notes | {file: _SCOPED for file in scopes if file not in matched},
            imports=True,
            drops_front_matter=True,
            local_file=place.root / "CLAUDE.local.md" if place.root and (own or not agents) else None,
            scoped_rule=(".claude/rules/{}.md", "paths"),
        )

    def has_run(self) -> bool:
        """The folder alone shows nothing: our own log and index are kept in it."""
        return self.file().exists() or (self.folder() / "projects").is_dir()

    def with_hooks(self, text: str, command: Sequence[str]) -> Installed:
        plugin, served = self._our_plugin(text)
        timeouts = {event: 5 for event in EVENTS if event not in served}
        wanted = hook_setup.with_handlers(text, command, timeouts)
        if settings_of(text).get("disableAllHooks"):
            return Installed(wanted, "No hook runs while disableAllHooks is set in that file.", is_off=True)
        share = "them" if served.issuperset(EVENTS) else "some of them"
        return Installed(wanted, f"The plugin {plugin} brings {share}." if served else "")

    def without_hooks(self, text: str) -> Installed:
        plugin, served = self._our_plugin(text)
        note = f"The plugin's hooks stay until you run `claude plugin uninstall {plugin}`."
        return Installed(hook_setup.without_handlers(text), note if served else "")

    def _our_plugin(self, text: str) -> tuple[str, set[str]]:
        """Its name, if it is on in every project, and the events that the installed version serves."""
        enabled = mapping(settings_of(text).get("enabledPlugins"))
        with suppress(OSError, ValueError):
            for name, scope, folder in self._plugins():
                if name.startswith("debriefd@") and enabled.get(name) and scope == "user":
                    return name, events_served(Path(folder, "hooks/hooks.json").read_text("utf-8"))
        return "", set()

    def _plugins(self) -> Iterator[tuple[str, object, str]]:
        """The name, scope and folder of each installation."""
        path = self.folder() / "plugins/installed_plugins.json"
        with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
            for name, installs in json.loads(path.read_bytes())["plugins"].items() if path.is_file() else ():
                for each in installs if type(installs) is list else [installs]:
                    yield name, each.get("scope"), os.path.normpath(each["installPath"])


def _age(version: str) -> tuple[list[int], float]:
    """Orders the folders of a plugin's versions, the oldest first."""
    numbered = re.match(r"v?(\d{1,9}(?:\.\d{1,9})+)", os.path.basename(version))
    numbers = [int(number) for number in numbered[1].split(".")] if numbered else []
    return numbers, os.path.getmtime(version) if os.path.exists(version) else 0


def _of_running_process(file: Path) -> dict[str, object]:
    """The file's record, if its process runs. Its start tells it from one of its number on another machine.

    Where the system does not say, only the file's removal shows its end.
    """
    with suppress(OSError):
        if not os.path.exists("/proc/self/stat"):
            return mapping(json.loads(file.read_bytes()))
        state, *fields = Path(f"/proc/{file.stem}/stat").read_bytes().rpartition(b")")[2].decode().split()
        record = mapping(json.loads(file.read_bytes())) if state != "Z" else {}
        return record if record.get("procStart") == fields[18] else {}
    return {}


class _Finder:
    def __init__(self, config: Path, place: Workplace, files: Files) -> None:
        self.excluded: list[Path] = []
        self._place, self._files, self._home = place, files, Path.home()
        settings = [config / "settings.json"]
        for folder in dict.fromkeys((*place.folders[:1], *place.folders[-1:])):
            settings += [folder / ".claude/settings.json", folder / ".claude/settings.local.json"]
        texts = map(files.text, settings)
        self._excludes = [each for text in texts for each in instructions.listed_in(text, "claudeMdExcludes")]

    def kept(self, paths: Iterable[Path]) -> list[Path]:
        found = {path: matches(self._excludes, str(path)) for path in paths}
        self.excluded += [path for path, out in found.items() if out]
        return [path for path, out in found.items() if not out]

    def named(self, names: Iterable[str], folders: Iterable[Path]) -> list[Path]:
        """The home's `.claude` holds the global files, which are no project's."""
        paths = instructions.present(self._files, folders, *names)
        return self.kept(path for path in paths if path.parent != self._home / ".claude")

    def rules(self, folder: Path) -> list[Path]:
        rules = instructions.joined(folder, ".claude/rules")
        return [] if folder == self._home else self.kept(self._files.below(rules))

    def with_imports(self, paths: Iterable[Path]) -> list[Path]:
        return instructions.with_imports(self._files, paths, self.kept)

    def project_file(self, own: list[Path], loaded: list[Path]) -> Path | None:
        """Any CLAUDE.md in or above a folder switches off the AGENTS.md that a session there would load."""
        root = self._place.root
        if not root:
            return None
        agents = root / "AGENTS.md"
        for file in (root / name for name in _OWN[:2] if root / name in own):
            return agents if agents in loaded and instructions.only_imports(self._files, file) else file
        inner = [file for file in own if any(map(file.is_relative_to, self._place.folders[:-1]))]
        if own == inner and self.named(_AGENTS, (*self._place.upward, *self._place.visited)):
            return (inner or self.named(_AGENTS, [root]) or [agents])[0]
        new = (root / name for name in _OWN[:2] if not matches(self._excludes, str(root / name)))
        return next(new, root / ".claude/rules/project.md")
