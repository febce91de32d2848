"""When a rule was added, going by git."""

import os
from dataclasses import replace

from debriefd.core import git
from debriefd.core.text import epoch, iso_time
from debriefd.reflect.causes.plain_text import terms
from debriefd.reflect.causes.types import Group

_SECONDS = 20
_SAME = 0.6
"""A line with this share of a rule's terms is an earlier wording of it."""

Additions = list[tuple[float, frozenset[str]]]
"""The terms of each line ever added to a file, with the time of its commit."""


class History:
    def __init__(self) -> None:
        self._files: dict[str, Additions | None] = {}

    def dated(self, group: Group) -> Group:
        """`group`, with the time at which its rule was added if that was after some of its remarks.

        A time that the cause comes with is used where git cannot tell.
        """
        cause = group.cause
        times = [time for remark in group.remarks if (time := epoch(remark.timestamp))]
        added = (self._added(cause.file, cause.quoted) or epoch(cause.added)) if cause.line and times else 0
        # A transcript that has the rule knows better than git, which sees it only once it is committed.
        given = (text or "" for remark in group.remarks for _, text in remark.recorded)
        if not added or added <= min(times) or any(cause.quoted[:80] in " ".join(t.split()) for t in given):
            return replace(group, cause=replace(cause, added=""))
        cause = replace(cause, added=iso_time(added))
        if cause.verdict == "ignored" and added > max(times):
            fix = "The rule was added after these corrections, and none has come since. Leave it as it is."
            cause = replace(cause, fix=fix, rule="")
        return replace(group, cause=cause)

    def _added(self, file: str, rule: str) -> float:
        """0 if git cannot tell."""
        path = os.path.realpath(file)
        if path not in self._files:
            self._files[path] = _additions(path)
        additions = self._files[path]
        about = terms(rule)
        if not additions or not about:
            return 0
        times = [time for time, line in additions if len(line & about) >= _SAME * len(about)]
        try:
            # A rule that is in no commit was written by the file's last change at the latest.
            return min(times) if times else os.path.getmtime(path)
        except OSError:
            return 0


def _additions(path: str) -> Additions | None:
    try:
        changes = git.changes(path, _SECONDS)
    except git.GitError:
        return None
    additions: Additions = []
    for change in changes:
        lines = change.patch
        added = [terms(line) if line[:1] == "+" and line[:4] != "+++ " else frozenset() for line in lines]
        # A rule may be wrapped over several lines.
        additions += [
            (change.time, line.union(*added[at + 1 : at + _wrap(lines, at)]))
            for at, line in enumerate(added)
            if line
        ]
    return additions


def _wrap(lines: list[str], at: int) -> int:
    """How many lines, from `at`, hold one sentence."""
    count = 1
    while count < 6 and at + count < len(lines) and not lines[at + count - 1].rstrip().endswith("."):
        if lines[at + count][1:].lstrip()[:2] in ("", "- ", "* "):
            break
        count += 1
    return count
