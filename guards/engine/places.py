"""Where each step of a command runs, and which files it plainly writes."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from debriefd.core.acts import Edit
from debriefd.core.checkout import branch_of, main_worktree, worktree_of
from debriefd.core.globs import below, choices, slashed, translate
from debriefd.core.shell_parser import Step, git_verb

_CHANGES_ALL = frozenset("rm rmdir unlink tee touch truncate shred mv".split())
_COPIES = frozenset("cp mv install ln rsync".split())
_IN_PLACE = r"-[\daEclnprsuwz]*i.*|--in-place.*"
_TAKES_SCRIPT = r"-[\daEilnprsuwz]*[ef]|--expression|--file"
_VALUED = {
    "rsync": "--exclude --include --exclude-from --include-from --files-from --filter -f -e --rsh --chmod",
    "install": "-m -o -g",
    "touch": "-r -d -t",
    "truncate": "-r -s",
}
"""The options whose value is no file that is written."""
_NEW_BRANCH = frozenset({"-b", "-B", "-c", "-C", "--orphan", "--create"})
_NESTED_WORKTREE = r"^(?:\.[^/]+/worktrees|\.worktrees)/[^/]+/"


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
    on_disk: bool = False
    """The command is about to run, so the disk can say what its text does not."""
    foreign: bool = False
    """`branch` is that of another repository."""
    confined: bool = False
    """The guards are the project's own."""

    def resolve(self, path: str) -> str:
        """`path` made absolute; empty if that cannot be done from its text."""
        start, slash, rest = path.partition("/")
        if start in ("~", "$HOME", "${HOME}", "$PWD", "${PWD}", "$(pwd)"):
            path = ((self.cwd if "pwd" in start.lower() else self.home) or "$") + slash + rest
        if path.startswith("/") or path[1:2] == ":":
            return posixpath.normpath(path.replace("\\", "/"))
        known = self.cwd and path and path[0] not in "$`"
        return posixpath.normpath(f"{slashed(self.cwd)}/{path}".replace("\\", "/")) if known else ""

    def inside(self, path: str) -> str | None:
        """A resolved path from the top of the project; None if it is elsewhere."""
        for top in (self.top, self.root):
            if (rest := below(path, slashed(top))) is not None:
                return re.sub(_NESTED_WORKTREE, "", rest) if "worktrees/" in rest else rest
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

    def holds(self, path: str, globs: tuple[str, ...]) -> bool:
        """Whether a resolved path, which may have the shell's wildcards, is on the way to a glob's files."""
        inside = self.inside(path)
        for glob in (each.removeprefix("./") for one in globs if one[0] != "!" for each in choices(one)):
            forms = [(f"/{inside}", f"/{glob.lstrip('/')}")] if inside is not None else []
            for given, wanted in [*forms, (path, self.resolve(glob))] if "/" in glob.rstrip("/") else ():
                parts, named = given.rstrip("/").split("/"), re.split(r"/[^/]*[*?{[]", wanted)[0].split("/")
                if len(parts) <= len(named) and all(map(fnmatchcase, named, parts)):
                    return True
        return False

    def with_old(self, edit: Edit) -> Edit:
        """A file that is written whole replaces what is on the disk."""
        if self.on_disk and edit.whole and posixpath.isfile(edit.path):
            with suppress(OSError), open(edit.path, encoding="utf-8", errors="replace") as file:
                return edit._replace(old=file.read(1 << 20))
        return edit

    def at(self, folder: str) -> "Place":
        cwd = self.resolve(folder)
        if self.on_disk and (top := worktree_of(cwd)):
            branch = self.branch if top == worktree_of(self.cwd) else branch_of(top)
            return self._replace(cwd=cwd, branch=branch, foreign=main_worktree(top) != self.root)
        same = below(cwd, slashed(self.top))
        elsewhere = same is None or ("worktrees/" in same and re.match(_NESTED_WORKTREE, f"{same}/"))
        return self._replace(cwd=cwd, branch="" if elsewhere and cwd != self.cwd else self.branch)

    def after(self, step: Step) -> "Place":
        """Where the next step runs."""
        if step.program in ("cd", "pushd", "popd"):
            folders = [word for word in step.words[1:] if not word.startswith("-")]
            return self.at(folders[0] if folders else "~" if step.words == ("cd",) else "$")
        verb = git_verb(step)
        if verb in ("checkout", "switch") and step.words[1] == verb:
            return self._replace(branch=self._switched_to(verb, step.words[2:]))
        return self._replace(branch="") if step.words[:3] == ("gh", "pr", "checkout") else self

    def of(self, step: Step) -> "Place":
        """Where the step itself acts."""
        moved = step.program == "git" and step.words[1:2] == ("-C",) and len(step.words) > 2
        return self.at(step.words[2]) if moved else self

    def _switched_to(self, verb: str, words: tuple[str, ...]) -> str:
        for word, following in pairwise(words):
            if word in _NEW_BRANCH:
                return following
        names = [word for word in words if word == "-" or not word.startswith("-")]
        if "--" in words or len(names) != 1 or (verb == "checkout" and self._is_file(names[0])):
            return self.branch  # It restores files.
        return "" if names == ["-"] else names[0]

    def _is_file(self, name: str) -> bool:
        """As `cart.py` is, and `release/1.x` is not. A file that is to be restored may be gone."""
        path, looks_it = self.resolve(name), re.search(r"^\.|\*|(?:\.[a-z]+(?<!\d\.x)|/)$", name) is not None
        if not self.on_disk:
            return looks_it
        return posixpath.lexists(path) or (looks_it and posixpath.isdir(posixpath.dirname(path)))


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


def _operands(step: Step) -> tuple[str, tuple[str, ...], list[str]]:
    """The program, with `git rm` as `rm`; its words; and those of them that name files."""
    program, words = step.program, step.words[1:]
    if (verb := git_verb(step)) in ("rm", "mv") and "--cached" not in words:
        program, words = verb, words[words.index(verb) + 1 :]
    valued = _VALUED.get(program, "").split()
    files = [w for flag, w in pairwise(("", *words)) if w[:1] not in ("", "-") and flag not in valued]
    is_trial = "--dry-run" in words or (program in ("rsync", "rm") and "-n" in words)
    return program, words, [] if is_trial else files


def removed_by(step: Step) -> list[str]:
    """The paths that the step takes away with all that they hold."""
    program, words, operands = _operands(step)
    if program == "rm" and any(re.fullmatch(r"-[a-zA-Z]*[rR][a-zA-Z]*|--recursive", each) for each in words):
        return operands
    return operands[:-1] if program == "mv" and "-t" not in words else []


def written_by(step: Step) -> Iterator[str]:
    """The paths that the step's own words say that it writes or removes."""
    yield from step.outputs
    program, words, operands = _operands(step)
    if program in _COPIES and len(operands) > 1:
        target = words[words.index("-t") + 1] if "-t" in words[:-1] else operands[-1]
        yield target
        if target.endswith(("/", ".")) or len(operands) > 2:
            yield from (f"{target}/{posixpath.basename(each)}" for each in operands if each != target)
    if program in _CHANGES_ALL:
        yield from operands
    elif program == "dd":
        yield from (word[3:] for word in words if word.startswith("of="))
    elif program in ("sed", "gsed", "perl") and any(re.fullmatch(_IN_PLACE, each) for each in words):
        scripts = [word for flag, word in pairwise(words) if re.fullmatch(_TAKES_SCRIPT, flag)]
        yield from (word for word in operands if word not in (scripts or operands[:1]))
