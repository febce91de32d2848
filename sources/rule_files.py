"""What instruction files say of other files: `@path` imports, and the globs that a rule file applies to."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

import yaml

from debriefd.sources.instructions import Files, existing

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


def scope_of(text: str, field: str) -> list[str]:
    """The globs under `field` in a rule file's front matter."""
    matter, closed, _ = text.removeprefix("---").partition("\n---")
    if not (text.startswith("---") and closed):
        return []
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
        for each in _alternatives(glob.removeprefix("./"))
        for form in (each, each.replace("**/", ""), f"{each.rstrip('/')}/*")
    )


def _alternatives(glob: str) -> list[str]:
    """`*.{ts,tsx}` as `*.ts` and `*.tsx`."""
    found = [""]
    for at, part in enumerate(re.split(r"\{([^{}]*)\}", glob)):
        found = [start + end for start in found for end in (part.split(",") if at % 2 else [part])][:100]
    return found
