"""Did anything change since? The pipeline keeps the one record of that, and processors ask it."""

import re
from dataclasses import dataclass, field
from typing import Literal

from debriefd.core import shell
from debriefd.core.events import AgentReport, Call, Event, Notice, Result, Rewind, UserMessage
from debriefd.core.shell import Step
from debriefd.core.text import full_length
from debriefd.processors.checks import check_of, is_polling

Change = Literal["user", "outside", "context", "edit", "code", "run", "failed-run", "wait", "job"]
"""
user        The user spoke.
outside     Someone else acted: the user's own command or interrupt, a wake-up, a sub-agent, an editor.
context     The model lost sight of earlier events, by compaction or a rewind.
edit        A file was edited; `code` is noted too, unless it was only a document.
run         A call that may change anything succeeded, at least in part; `failed-run` if it did not.
wait        A command waited, or looked at something that changes by itself.
job         The agent checked on a command that it had left running.
"""

WRITES: tuple[Change, ...] = ("edit", "run", "failed-run")
_BY_TYPE: dict[type, Change] = {UserMessage: "user", AgentReport: "outside", Rewind: "context"}
_DOCUMENTS = (".md", ".mdx", ".txt", ".rst", ".adoc", ".gitignore")


@dataclass(slots=True)
class Changes:
    now: int = 1
    """A mark for the result, message or notice being fed. Keep it, and give it to `since` later."""
    last: dict[Change, int] = field(default_factory=dict)

    def since(self, mark: int, *kinds: Change) -> bool:
        """Whether one of these kinds, or else any, came between the marked event and the one being fed."""
        return self.latest(*kinds) > mark

    def latest(self, *kinds: Change) -> int:
        """The mark of the last change of these kinds; 0 if there has been none."""
        return max((self.last.get(kind, 0) for kind in kinds or self.last), default=0)

    def note(self, *kinds: Change) -> None:
        """Close the event being fed, which made these changes."""
        for kind in kinds:
            self.last[kind] = self.now
        self.now += 1


def of_event(event: Event) -> Change | None:
    if not isinstance(event, Notice):
        return _BY_TYPE.get(type(event))
    if event.kind == "compaction":
        return "context"
    return "outside" if event.kind in ("command", "interrupt", "wake", "file-changed") else None


def of_result(result: Result, call: Call) -> list[Change]:
    ok = result.outcome == "ok"
    if call.role == "poll" and not call.shell:
        return ["job"]
    if call.kind == "edit" and ok:
        return ["edit"] if all(path.endswith(_DOCUMENTS) for path in call.targets) else ["edit", "code"]
    worked = ok or (result.outcome == "failed" and changed_before_failing(call, result))
    kinds: list[Change] = ["run" if worked else "failed-run"] if call.writes else []
    if call.role == "poll" or (result.outcome == "failed" and is_polling(call, result)):
        kinds.append("wait")
    return kinds


# What a command may have done to the code, where a proof depends on its having done nothing.

_FIXES = re.compile(
    r"--(?:fix|write|apply|in-place|auto-?correct|unsafe-fixes|snapshot-update|update-?[sS]napshots?)\b.*"
    r"|(?:[\w-]+[:_-])?(?:fix|format|fmt)(?:[:_.-][\w.-]+)?"
    r"|black|isort|autopep8|gofmt|rustfmt|prettier|rubocop|pre-commit|prek|lefthook|lint-staged|patch"
)
_SNAPSHOTS = re.compile(r"(?:jest|vitest|test)\b.* -u(?: |$)")
_INTERPRETER = re.compile(r"python[\d.]*|node|ruby|perl|php|(?:ba|z)?sh")
_INLINE = frozenset({"-", "-c", "-e", "-pe", "-pi", "-i"})
_GIT_MOVES = frozenset(
    "stash checkout switch restore reset revert bisect worktree merge rebase pull cherry-pick"
    " apply am".split()
)
_FILE_TOOLS = frozenset("sed tee cp mv rm mkdir touch chmod ln cat echo printf".split())
_SETUP = frozenset("export unset set source . : sleep exit pushd popd".split())
_LINTERS = frozenset("ruff mypy pyright flake8 pylint eslint clippy vet lint typecheck shellcheck".split())
_SCRATCH = re.compile(r"/(?:private/|var/)?tmp/.*|.*\.(?:log|out)")
_HOOK_FIXED = re.compile(r"files were modified|\b[1-9]\d* fixed\b|\bFixed [1-9]|\breformatted\b")


def is_idle(step: Step) -> bool:
    """Whether a step only looks, sets the shell up, or keeps a log."""
    if step.program == "tee":
        return all(word.startswith("-") or _SCRATCH.fullmatch(word) for word in step.words[1:])
    return shell.step_only_looks(step) or (step.program in _SETUP and not step.outputs)


def moves_tree(step: Step) -> bool:
    """Whether a step puts other code in the working tree, as `git stash` does."""
    verb = shell.git_verb(step)
    return verb in _GIT_MOVES and not {"list", "show", "-b"}.intersection(step.words)


def is_chore(step: Step) -> bool:
    """Whether a step is known to run no tests or build, whatever else it does."""
    return is_idle(step) or step.program in _FILE_TOOLS or step.program in ("git", "gh")


def edits(step: Step) -> bool:
    """Whether a step is of a kind that changes files, even when it exits with an error."""
    if is_idle(step):
        return False
    words = (step.program, *step.words[1:])
    inline = _INTERPRETER.fullmatch(step.program) and (len(words) == 1 or _INLINE.intersection(words[1:3]))
    return bool(
        inline
        or step.program in _FILE_TOOLS
        or not all(map(_SCRATCH.fullmatch, step.outputs))
        or moves_tree(step)
        or (any(map(_FIXES.fullmatch, words)) and "--check" not in words)
        or _SNAPSHOTS.search(" ".join(words))
    )


def only_asks(call: Call) -> bool:
    """Whether a command is run for its answer alone. Any other may be meant to take effect each time."""
    return not call.writes or (_is_all_there(call) and all(map(_asks, shell.steps(call.command))))


def changed_before_failing(call: Call, result: Result) -> bool:
    """Whether a failed command may have changed something all the same.

    A program that fails is taken to have done nothing, unless it is one that edits. Of several,
    the first may have succeeded.
    """
    if not call.shell or not call.writes:
        return False
    if not _is_all_there(call) or _HOOK_FIXED.search(result.text):
        return True
    acting = [step for step in shell.steps(call.command) if not is_idle(step)]
    return any(map(edits, acting)) or (len(acting) > 1 and not all(map(_asks, acting)))


def _asks(step: Step) -> bool:
    checks = check_of(step) or _LINTERS.intersection((step.program, *step.words[1:3]))
    return is_idle(step) or bool(checks and not edits(step))


def _is_all_there(call: Call) -> bool:
    return full_length(call.command) == len(call.command) and shell.parse(call.command).whole
