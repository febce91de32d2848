"""What an agent's package is asked about instruction files, and what it answers."""

import json
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple, Protocol

from debriefd.core.globs import choices


class Files(Protocol):
    """The disk, as an agent's rules may see it. Nothing here raises."""

    def exists(self, path: Path) -> bool:
        """Whether there is a file, or may be one in a folder that is closed to us."""

    def text(self, path: Path) -> str:
        """Not masked, with plain line ends. Empty if the file is missing or cannot be read."""

    def prose(self, path: Path) -> list[str]:
        """The Markdown file's paragraphs, items and rows, without headings, code blocks and comments."""

    def below(self, folder: Path) -> list[Path]:
        """The Markdown files under `folder`, in order."""

    def matching(self, folder: Path, pattern: str) -> list[Path]:
        """The files that a glob names from `folder`, in order."""


class Workplace(NamedTuple):
    folders: tuple[Path, ...] = ()
    """From where the session began up to the project's root. Empty if that is not known."""
    touched: tuple[Path, ...] = ()
    """The project's files that the session had read or edited."""
    home: Path | None = None
    """The client's own folder, if the transcript is under another than its usual one."""

    @property
    def root(self) -> Path | None:
        return self.folders[-1] if self.folders else None

    @property
    def upward(self) -> list[Path]:
        """`folders`, and those above the root."""
        return [*self.folders, *(self.root.parents if self.root else ())]

    @property
    def visited(self) -> list[Path]:
        """The project's other folders on the way to a touched file."""
        return sorted({folder for file in self.touched for folder in _parents(file)} - {*self.upward})

    def matched(self, scopes: Mapping[Path, list[str]]) -> list[Path]:
        """Of rule files, each with its globs, those that a touched file has brought in."""
        touched = [str(file.relative_to(self.root)) for file in self.touched if self.root]
        return [file for file, scope in scopes.items() if any(matches(scope, each) for each in touched)]


# A reflection asks about the same folders for each correction, and a new Path is slow to make and to hash.
_parents = lru_cache(4096)(lambda file: tuple(file.parents))
joined = lru_cache(4096)(Path.joinpath)


@dataclass(frozen=True)
class Loading:
    """What a client does in one workplace. Lists have the most particular file first."""

    at_start: Sequence[Path]
    project_file: Path | None
    """Where a new rule for the project goes: a file that it reads, or would read at no other's cost."""
    user_file: Path
    """The same for a rule that holds in all projects."""
    later: Sequence[Path] = ()
    """What it loads because of the touched files."""
    skipped: Sequence[Path] = ()
    """Files that look like its instructions, but that it passes over here."""
    unrecorded: Sequence[Path] = ()
    """Those of `at_start` that its transcript leaves out, though it names the others."""
    last_lines: Mapping[Path, int] = field(default_factory=dict)
    """For a file that it cuts short, the last line that it takes."""
    notes: Mapping[Path, str] = field(default_factory=dict)
    """What to know before editing a file, as a sentence for the user."""
    imports: bool = False
    """Whether a line `@path` makes it read another file."""
    drops_front_matter: bool = False
    """Whether it leaves out an opening block between two rules of dashes, even one that is not YAML."""
    local_file: Path | None = None
    """Where a rule goes that is for this project and this user alone, if it would hide no other file."""
    scoped_rule: tuple[str, str] | None = None
    """The file of a rule for some paths, from the root and with `{}` for its name, and its globs' field."""


class SkillFile(NamedTuple):
    path: Path
    note: str = ""
    """What to know before editing it."""


def existing(files: Files, paths: Iterable[Path]) -> list[Path]:
    return [path for path in paths if files.exists(path)]


def present(files: Files, folders: Iterable[Path], *names: str) -> list[Path]:
    """The files of these names, folder by folder."""
    return existing(files, (joined(folder, name) for folder in folders for name in names))


def only_imports(files: Files, path: Path) -> bool:
    """A file that only imports another is not where rules are kept."""
    return all(text.startswith("@") for text in files.prose(path))


def listed_in(settings: str, key: str) -> list[str]:
    """The paths or globs under `key` in a JSON text."""
    with suppress(ValueError, LookupError, TypeError, RecursionError):
        if isinstance(listed := json.loads(settings)[key], list):
            return [os.path.expanduser(each) for each in listed if "://" not in each and "\0" not in each]
    return []


def skill_files(folders: Iterable[Path], plugin: Sequence[str], name: str) -> list[SkillFile]:
    """Where the usual layout puts the skill or command `plugin:name` in an agent's folders."""
    folders = list(folders)
    skills = [] if plugin else [folder / "skills" / name / "SKILL.md" for folder in folders]
    commands = [folder.joinpath("commands", *plugin, f"{name}.md") for folder in folders]
    return [SkillFile(path) for path in (*skills, *commands)]


# What instruction files say of other files: `@path` imports, and the globs that a rule file applies to.

IMPORT_DEPTH = 4
_IMPORT = re.compile(r"(?<![^\s*_])@((?:\\ |[^\s#*])+)")


def with_imports(
    files: Files, paths: Iterable[Path], kept: Callable[[Iterable[Path]], list[Path]] = list
) -> list[Path]:
    """Each of `paths`, followed by what it imports. `kept` chooses among the imports."""
    depths: dict[Path, int] = {}

    def load(path: Path, depth: int) -> None:
        if depths.get(path, IMPORT_DEPTH + 1) > depth:
            depths[path] = depth
            for target in kept(_imports(files, path)):
                load(target, depth + 1)

    for path in paths:
        load(path, 0)
    return list(depths)


def _imports(files: Files, path: Path) -> Iterable[Path]:
    """A linked file's imports may be beside the file itself, or beside the link."""
    for text in (text for text in files.prose(path) if "@" in text):
        for name in _IMPORT.findall(re.sub(r"`[^`]*`", "", text)):
            target = os.path.expanduser(name.replace("\\ ", " ").rstrip(".,;:)_"))
            folders = (Path(os.path.realpath(path)).parent, path.parent)
            yield from existing(files, (Path(os.path.normpath(at / target)) for at in folders))[:1]


def front_matter(text: str) -> str:
    """The opening block between two rules of dashes, with them. Empty if there is none."""
    found = re.match(r"---[ \t]*\n.*?^---[ \t]*$", text, re.DOTALL | re.MULTILINE)
    return found[0] if found else ""


def is_yaml(block: str) -> bool:
    """Whether it holds fields, as clients take them: a value need not be quoted as YAML would have it."""
    lines = [line for line in block.split("\n")[1:-1] if line.strip() and not line.startswith("#")]
    return all(re.match(r"[a-z][\w-]*:(?: |$)" + r"|\s|- " * bool(at), line) for at, line in enumerate(lines))


def scope_of(text: str, field: str) -> list[str]:
    """The globs under `field` in a rule file's front matter."""
    matter, closed, _ = text.removeprefix("---").partition("\n---")
    if not (text.startswith("---") and closed):
        return []
    import yaml  # The resident process has no other use for it.

    # Clients take a glob without quotes, which YAML would read as an alias or a mapping.
    matter = re.sub(rf"(?m)^({field}: +| *- +)([*{{].*)$", r'\1"\2"', matter[:10_000])
    with suppress(yaml.YAMLError, ValueError, LookupError, TypeError, RecursionError):
        paths = yaml.safe_load(matter)[field]
        if isinstance(paths, str):
            return [glob.strip() for glob in re.split(r",(?![^{]*\})", paths)]
        return [glob for glob in paths if isinstance(glob, str)]
    return []


def matches(globs: Iterable[str], path: str) -> bool:
    """A star may cross folders here, so a file in doubt counts as matched."""
    return any(
        fnmatchcase(path, form)
        for glob in globs
        for each in choices(glob.removeprefix("./"))
        for form in (each, each.replace("**/", ""), f"{each.rstrip('/')}/*")
    )
