"""Where each step of a command runs, and which files it plainly writes."""

import posixpath
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from debriefd.core.globs import below, choices, slashed, translate
from debriefd.core.shell import Step, git_verb

_CHANGES_ALL = frozenset("rm rmdir unlink tee touch truncate shred mv".split())
_COPIES = frozenset("cp mv install ln rsync".split())
_IN_PLACE = re.compile(r"-[a-zA-Z0]*i.*|--in-place.*")
_TAKES_SCRIPT = re.compile(r"-[a-zA-Z]*[ef]|--expression|--file")
_NEW_BRANCH = frozenset({"-b", "-B", "-c", "-C", "--orphan", "--create"})
_NESTED_WORKTREE = re.compile(r"^(?:\.[^/]+/worktrees|\.worktrees)/[^/]+/")


class Place(NamedTuple):
    cwd: str
    """Empty once a command has gone to a folder that its text does not name."""
    top: str
    """The top of the worktree, or else the working directory."""
    branch: str = ""
    """Empty if unknown."""
    project: str = ""
    root: str = ""
    """The main worktree."""
    home: str = ""

    def resolve(self, path: str) -> str:
        """`path` made absolute; empty if that cannot be done from its text."""
        path = re.sub(r"^(?:~|\$HOME|\$\{HOME\})(?=/|$)", lambda _: self.home or "$", path)
        path = re.sub(r"^(?:\$PWD|\$\{PWD\}|\$\(pwd\))(?=/|$)", lambda _: self.cwd or "$", path)
        if path.startswith("/") or path[1:2] == ":":
            return posixpath.normpath(path.replace("\\", "/"))
        known = self.cwd and path and path[0] not in "$`"
        return posixpath.normpath(f"{slashed(self.cwd)}/{path}".replace("\\", "/")) if known else ""

    def inside(self, path: str) -> str | None:
        """A resolved path from the top of the project; None if it is elsewhere."""
        for top in (self.top, self.root):
            if (rest := below(path, slashed(top))) is not None:
                return _NESTED_WORKTREE.sub("", rest)
        return None

    def matches(self, path: str, globs: tuple[str, ...]) -> bool:
        """Whether the resolved path, or a folder that holds it, fits a glob and none that starts with `!`."""
        inside, wanted = self.inside(path), False
        for glob in globs:
            bare = glob.removeprefix("!")
            rooted = bare.startswith(("/", "~/"))
            forms = [inside] if inside is not None and bare[:2] != "~/" else []
            hit = any(_glob(bare.lstrip("/"), rooted).fullmatch(form) for form in forms) or (
                rooted and _glob(self.resolve(bare), True).fullmatch(path)
            )
            if hit and bare != glob:
                return False
            wanted = wanted or bool(hit)
        return wanted or (inside is not None and all(glob.startswith("!") for glob in globs))

    def at(self, folder: str) -> "Place":
        cwd = self.resolve(folder)
        same = below(cwd, slashed(self.top))
        elsewhere = same is None or _NESTED_WORKTREE.match(f"{same}/")
        return self._replace(cwd=cwd, branch="" if elsewhere and cwd != self.cwd else self.branch)

    def after(self, step: Step) -> "Place":
        """Where the next step runs."""
        if step.program in ("cd", "pushd", "popd"):
            folders = [word for word in step.words[1:] if not word.startswith("-")]
            return self.at(folders[0] if folders else "~" if step.words == ("cd",) else "$")
        verb = git_verb(step)
        if verb in ("checkout", "switch") and step.words[1] == verb:
            return self._replace(branch=_switched_to(step.words[2:], self.branch))
        return self._replace(branch="") if step.words[:3] == ("gh", "pr", "checkout") else self

    def of(self, step: Step) -> "Place":
        """Where the step itself acts."""
        moved = step.program == "git" and step.words[1:2] == ("-C",) and len(step.words) > 2
        return self.at(step.words[2]) if moved else self


def _switched_to(words: tuple[str, ...], branch: str) -> str:
    for word, following in pairwise(words):
        if word in _NEW_BRANCH:
            return following
    names = [word for word in words if word == "-" or not word.startswith("-")]
    if "--" in words or len(names) != 1 or re.search(r"(?:^\.|\.[a-z]+|/)$", names[0]):
        return branch  # It restores files.
    return "" if names == ["-"] else names[0]


@lru_cache(maxsize=1024)
def _glob(glob: str, rooted: bool) -> re.Pattern[str]:
    """As in .gitignore: a glob with no slash in it fits at any depth, and a folder's covers what it holds."""
    rooted = rooted or "/" in glob.rstrip("/")
    glob = ("" if rooted else "**/") + glob.removeprefix("./").removesuffix("/**").rstrip("/")
    return re.compile(f"(?:{'|'.join(map(translate, choices(glob)))})(?:/.*)?", re.DOTALL)


def named(name: str, globs: tuple[str, ...]) -> bool:
    """For branches and projects. A glob that starts with `!` makes an exception."""
    wanted = [glob for glob in globs if not glob.startswith("!")] or ["*"]
    excepted = any(fnmatchcase(name, glob[1:]) for glob in globs if glob.startswith("!"))
    return bool(name) and not excepted and any(fnmatchcase(name, glob) for glob in wanted)


def written_by(step: Step) -> Iterator[str]:
    """The paths that the step's own words say that it writes or removes."""
    yield from step.outputs
    program, words = step.program, step.words[1:]
    if (verb := git_verb(step)) in ("rm", "mv") and "--cached" not in words:
        program, words = verb, words[words.index(verb) + 1 :]
    operands = [word for word in words if word and not word.startswith("-")]
    if program in _COPIES and len(operands) > 1:
        target = words[words.index("-t") + 1] if "-t" in words[:-1] else operands[-1]
        yield target
        if target.endswith(("/", ".")) or len(operands) > 2:
            yield from (f"{target}/{posixpath.basename(each)}" for each in operands if each != target)
    if program in _CHANGES_ALL:
        yield from operands
    elif program == "dd":
        yield from (word[3:] for word in words if word.startswith("of="))
    elif program in ("sed", "gsed", "perl") and any(map(_IN_PLACE.fullmatch, words)):
        scripts = [word for flag, word in pairwise(words) if _TAKES_SCRIPT.fullmatch(flag)]
        yield from (word for word in operands if word not in (scripts or operands[:1]))
