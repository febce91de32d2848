"""What a shell command does, as far as its text shows. In doubt, it may do anything."""

import re

from debriefd.core.shell_parser import LONGEST as LONGEST
from debriefd.core.shell_parser import Step as Step
from debriefd.core.shell_parser import git_verb as git_verb
from debriefd.core.shell_parser import outline as outline
from debriefd.core.shell_parser import parse as parse
from debriefd.core.shell_parser import steps as steps

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "find", "fd", "Select-String"})
_LOOKERS = SEARCHERS | frozenset(
    "cat nl head tail sed ls tree wc sort uniq cut tr jq echo printf pwd cd which type file stat du df diff"
    " cmp basename dirname realpath readlink true test [ date column od xxd strings ps pgrep lsof"
    " env printenv Get-Content Get-ChildItem".split()
)
_GIT_LOOKERS = frozenset("status diff log show blame grep ls-files ls-tree rev-parse rev-list".split())
_PLAIN_WRAPPERS = frozenset("sudo time env nohup ! command timeout nice sh bash zsh".split())
_MAY_LOOK = _LOOKERS | _PLAIN_WRAPPERS | {"git"}
# The arguments with which a program that otherwise only looks writes a file or runs another program.
_WRITING = {
    program: re.compile(pattern)
    for program, pattern in {
        "sed": r"-[a-zA-Z]*[iIf]|--i|--file|(?s:.*)(?:^|[;{\n/\d$])[ gpI]*(?:[wW] +[\w/.~$]|e(?: |$))",
        "find": r"-(?:exec|ok|delete|fprint|fls)",
        "fd": r"-[a-zA-Z]*[xX]|--exec",
        "sort": r"-[a-zA-Z]*o|--o|--compress",
        "tree": r"-[a-zA-Z]*o",
        "rg": r"--pre(?:=|$)",
        "git": r"--output(?:=|$)|--open-files|--ext-diff",
        "date": r"-s|--set",
        "file": r"-C|--compile",
    }.items()
}
_SECOND_IS_OUTPUT = frozenset({"uniq", "xxd"})
_ANSWERS_BY_EXIT = (SEARCHERS - {"find"}) | {"diff", "cmp", "test", "[", "which", "command", "pgrep", "lsof"}

_WAIT_CUE = re.compile(
    r"[sS]leep|wait|watch|ps\b|pgrep|lsof|jobs|curl|wget|ping|nc |tail|gh |kubectl|tmux|docker"
    r"|ctl|squeue|\.log|\.out"
)
_WAITS = re.compile(
    r"(?:sleep|wait|watch|Start-Sleep|ps|pgrep|lsof|jobs|curl|wget|ping|nc|journalctl|squeue"
    r"|tail(?: \S+)*? (?:-[a-z]*[fF]|--follow)|gh (?:run|pr (?:checks|view|status)|api)|tmux capture-pane"
    r"|kubectl(?: \S+)*? (?:get|logs|rollout|describe|wait)|systemctl (?:--user )?(?:status|is-active)"
    r"|docker(?:-compose)?(?: \S+)*? (?:ps|logs|inspect|wait))(?: |$)"
    r"|(?:cat|tail|head|wc|grep) .*\.(?:log|out|output)\b"
)
# Their arguments are a command that runs elsewhere, or a program in another language.
_RELAYS = re.compile(r"ssh|docker|kubectl|adb|python[\d.]*|node|ruby|perl|pwsh|powershell")
_WAITS_WITHIN = re.compile(r"\b(?:sleep|Start-Sleep|curl|tail|ps|pgrep|journalctl|systemctl|squeue)\b")


def outline_if_cut(command: str, limit: int) -> str:
    """For `Call.outline`. It is masked, and longer than the limit, since proofs rest on it."""
    if len(command) <= limit:
        return ""
    from debriefd.core.text import clip  # The hook has no time to load the mask.

    return clip(outline(command), 3 * limit)


def only_looks(command: str) -> bool:
    """Whether the command certainly changes nothing."""
    program = command.partition(" ")[0]
    if program.isalpha() and program not in _MAY_LOOK:
        return False  # No need to parse it.
    script = parse(command)
    return script.whole and all(step_only_looks(step) and not step.nested for step in script.steps)


def step_only_looks(step: Step) -> bool:
    program, arguments = step.program, step.words[1:]
    if step.outputs or any(each[0] not in _PLAIN_WRAPPERS for each in step.wrappers):
        return False
    if program in _WRITING and any(map(_WRITING[program].match, arguments)):
        return False
    if program == "git":
        return git_verb(step) in _GIT_LOOKERS
    if program in _SECOND_IS_OUTPUT:
        return sum(not word.startswith("-") and not word.isdigit() for word in arguments) < 2
    return program in _LOOKERS or program == "command"


def answered_no(command: str, exit_code: int, output: str) -> bool:
    """Whether a non-zero exit only says "no match", "differs" or "not there", which is no failure."""
    if exit_code != 1 or not (parts := steps(command)):
        return False
    silent, harmless = not output.strip(), all(step_only_looks(step) for step in parts)
    # With output, an earlier step may be the one that failed.
    if _answers_by_exit(parts[-1]):
        return silent or harmless
    return silent and harmless and any(map(_answers_by_exit, parts))


def _answers_by_exit(step: Step) -> bool:
    return step.program in _ANSWERS_BY_EXIT or git_verb(step) == "grep"


def waits(command: str) -> bool:
    """Whether the command waits, or looks at something that changes by itself."""
    if not _WAIT_CUE.search(command, 0, LONGEST):
        return False
    return any(map(_step_waits, steps(command)))


def _step_waits(step: Step) -> bool:
    line = " ".join((step.program, *step.words[1:20]))
    if _WAITS.match(line) or any(each[0] == "watch" for each in step.wrappers):
        return True
    return bool(_RELAYS.fullmatch(step.program) and _WAITS_WITHIN.search(line))
