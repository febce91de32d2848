"""What a command may have done to the code, where a proof depends on its having done nothing."""

import re

from debriefd.core import shell
from debriefd.core.events import Call, Result
from debriefd.core.shell import Step
from debriefd.core.text import full_length
from debriefd.processors.shared.checks import check_of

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
