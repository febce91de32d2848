"""Asks git for a repository's branches and worktrees, and for a file's history. Nothing else runs git.

A transcript can name any folder, so the repository is not trusted. Only commands that read refs and
commits are used, and each setting through which one of them could start a program is overridden.
"""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

from debriefd.core.text import label, one_line

_OPTIONS = (
    *("--no-pager", "--literal-pathspecs"),
    *("-c", "core.fsmonitor=false", "-c", f"core.hooksPath={os.devnull}"),
)
_ENVIRONMENT = {
    "GIT_OPTIONAL_LOCKS": "0",
    "GIT_NO_REPLACE_OBJECTS": "1",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_NO_LAZY_FETCH": "1",
    # Older versions do start to fetch a missing object. This allows them no transport, whatever the config.
    "GIT_ALLOW_PROTOCOL": "none",
    "LC_ALL": "C",
}
_LOG = (
    *("log", "--follow", "--patch", "--unified=0", "--format=%x00%at"),
    *("--no-ext-diff", "--no-textconv", "--no-show-signature"),
    # Each of these overrides a setting that would change what is printed.
    *("--root", "--text", "--no-color", "--encoding=UTF-8", "--inter-hunk-context=0"),
)
_APPLES_STUB = "/usr/bin/git"
_HEADS, _ORIGIN = "refs/heads/", "refs/remotes/origin/"


class GitError(Exception):
    """Git gave no answer. The message says why, and is masked."""


class Branch(NamedTuple):
    name: str
    head: str
    merged: bool | None
    """None if the repository has no main branch."""


class Worktree(NamedTuple):
    path: str
    branch: str | None
    head: str | None
    pruned: bool
    bare: bool


class Repository(NamedTuple):
    """Names are as git gave them: mask them before they are shown."""

    main_branch: str | None
    branches: list[Branch]
    worktrees: list[Worktree]
    """The main one first."""


class Change(NamedTuple):
    time: int
    """When it was authored. 0 for a shallow clone's first commit, which only seems to add everything."""
    patch: list[str]


def program() -> str | None:
    """Git's path. Without the Xcode tools, macOS has a stub in its place that opens an install dialog."""
    found = shutil.which("git")
    if sys.platform == "darwin" and found == _APPLES_STUB and not _has_xcode_tools():
        others = [folder for folder in os.get_exec_path() if os.path.join(folder, "git") != found]
        return shutil.which("git", path=os.pathsep.join(others))
    return found


@cache
def _has_xcode_tools() -> bool:
    try:
        done = subprocess.run(
            ["xcode-select", "-p"], stdin=subprocess.DEVNULL, capture_output=True, timeout=10
        )
    except (OSError, subprocess.TimeoutExpired):
        return False
    # An upgrade of macOS can remove the tools and leave their path selected.
    return not done.returncode and os.path.isdir(done.stdout.strip())


def changes(path: str, seconds: float) -> list[Change]:
    """The commits that changed a file, newest first, all within `seconds`. Raises `GitError`."""
    folder, name = os.path.split(path)
    ask = _asker(folder, seconds)
    shallow = ask("rev-parse", "--is-shallow-repository").strip() == "true"
    commits = [commit.split("\n") for commit in ask(*_LOG, "--", name).split("\0")[1:]]
    if not all(lines[0].isdecimal() for lines in commits):
        raise GitError("the file is not text")
    return [Change(0 if shallow and lines is commits[-1] else int(lines[0]), lines[1:]) for lines in commits]


def inspect(folder: str, main_branches: tuple[str, ...], seconds: float) -> Repository:
    """What git says of the repository at `folder`, all within `seconds`. Raises `GitError`."""
    ask = _asker(folder, seconds)
    listing = ask("worktree", "list", "--porcelain")
    worktrees = [_worktree(block) for block in listing.split("\n\n") if block.startswith("worktree ")]
    if not worktrees:
        raise GitError("git listed no worktree")
    refs = ask("for-each-ref", "--format=%(refname) %(objectname) %(symref)", _HEADS, f"{_ORIGIN}HEAD")
    rows = [line.split(" ") for line in refs.split("\n") if line]
    heads = {name.removeprefix(_HEADS): head for name, head, _ in rows if name.startswith(_HEADS)}
    default = next((target for name, _, target in rows if name == f"{_ORIGIN}HEAD"), "")
    candidates = [default.removeprefix(_ORIGIN)] if default else [*main_branches, worktrees[0].branch]
    main = next((name for name in candidates if name in heads), None)
    # A clone need not keep a branch of its own for the remote's default.
    tip = heads[main] if main else default
    if not tip:
        return Repository(None, [Branch(name, head, None) for name, head in heads.items()], worktrees)
    merged = set(ask("for-each-ref", "--format=%(objectname)", f"--merged={tip}", _HEADS).split())
    branches = [Branch(name, head, head in merged) for name, head in heads.items()]
    return Repository(main or default.removeprefix("refs/remotes/"), branches, worktrees)


def _worktree(block: str) -> Worktree:
    fields = {name: value for name, _, value in (line.partition(" ") for line in block.split("\n"))}
    path, head = fields["worktree"], fields.get("HEAD", "")
    return Worktree(
        path,
        fields.get("branch", "").removeprefix(_HEADS) or None,
        head if head.strip("0") else None,
        "prunable" in fields or not os.path.isdir(path),
        "bare" in fields,
    )


def _asker(folder: str, seconds: float) -> Callable[..., str]:
    return partial(_run, folder, seconds, time.monotonic() + seconds)


def _run(folder: str, seconds: float, deadline: float, *arguments: str) -> str:
    if not (git := program()):
        raise GitError("git is not installed")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    try:
        done = subprocess.run(
            [git, *_OPTIONS, "-C", folder, *arguments],
            env=environment | _ENVIRONMENT,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=max(deadline - time.monotonic(), 0),
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"git gave no answer within {seconds:g} s") from None
    except OSError as error:
        raise GitError(f"git cannot be run: {error.strerror}") from None
    if done.returncode:
        lines = done.stderr.decode(errors="replace").strip().split("\n")
        said = next((line for line in lines if line.startswith("fatal: ")), lines[0]).removeprefix("fatal: ")
        raise GitError(f"git failed: {one_line(label(said), 200) or f'exit code {done.returncode}'}")
    return done.stdout.decode(errors="replace")


_SKIPPING = re.compile(
    # Every branch opens with a literal, so that the regex engine skips the other characters.
    r"no.verify|commit -n\b|husky=0|lefthook=0|core\.hookspath=|"
    + "|".join(
        rf"{verb}(?<!\w{verb})\w* [\w -]{{0,30}}hooks?\b" for verb in "skip bypass ignor disabl".split()
    )
)
_FORBIDS = re.compile(
    r"(?:\b(?:never|not?|avoid|forbidden|stop|without|dont)\b|n[’']t\b)(?:[^.,;\n]|, or |, e\.g\.)*$"
)
_IS_FORBIDDEN = re.compile(
    r"[^.,;\n]{0,30}\b(?:forbidden|prohibited|banned|(?:not|never) (?:allowed|permitted|ok))"
)


def waives_hooks(text: str) -> bool | None:
    """Whether the text anywhere lets git's hooks be skipped. None if it does not speak of that."""
    text = text.lower()
    if not any(cue in text for cue in ("verify", "hook", "husky", "commit -n")):
        return None
    bans = [
        _FORBIDS.search(text, max(0, at.start() - 80), at.start()) or _IS_FORBIDDEN.match(text, at.end())
        for at in _SKIPPING.finditer(text)
    ]
    return not all(bans) if bans else None
