"""What a shell command does, as far as its text shows. In doubt, it may do anything."""

import re
from dataclasses import dataclass
from functools import lru_cache

_TOKEN = re.compile(
    r"""\d?>&\d|&>>?|\d?>>?|<<?<?|&&|\|\||[|;&\n()]|(?:'[^']*+'|"(?:\\.|[^"\\]++)*+"|\\.|[^\s|;&<>()'"\\]++)+"""
)
_QUOTED = re.compile(r"""'([^']*)'|"((?:\\.|[^"\\]++)*+)\"""")
_SEPARATORS = frozenset({"&&", "||", "|", ";", "&", "\n", "(", ")"})
_PREFIXES = frozenset({"sudo", "time", "env", "nohup", "do", "then", "else", "if", "!", "{"})
_ASSIGNMENT = re.compile(r"\w+=")
_LONGEST = 2000

SEARCHERS = frozenset({"grep", "egrep", "fgrep", "rg", "ag", "ack", "find", "fd", "Select-String"})
_LOOKERS = SEARCHERS | frozenset(
    "cat nl head tail sed ls tree wc sort uniq cut tr jq echo printf pwd cd which type file stat du df diff"
    " cmp basename dirname realpath readlink true test [ date column od xxd strings ps pgrep lsof"
    " Get-Content Get-ChildItem".split()
)
_GIT_LOOKERS = frozenset("status diff log show blame grep ls-files ls-tree rev-parse rev-list".split())
_MAY_LOOK = _PREFIXES | {"git", "command"}
_WRITING_FLAGS = {
    "sed": ("-i", "--in-place"),
    "find": ("-exec", "-delete"),
    "fd": ("-x", "-X"),
    "sort": ("-o",),
}
_ANSWERS_BY_EXIT = (SEARCHERS - {"find"}) | {"diff", "cmp", "test", "[", "which", "command", "pgrep", "lsof"}
_WAITS = re.compile(
    r"\b(?:sleep|wait|watch|until|Start-Sleep|ps|pgrep|lsof|jobs|curl|wget|ping|nc|tail -[fF]"
    r"|gh (?:run|pr (?:checks|view|status)|api)|kubectl (?:get|logs|rollout|describe)|tmux capture-pane"
    r"|docker(?:[ -]compose)? (?:ps|logs|inspect)|systemctl (?:--user )?(?:status|is-active)"
    r"|journalctl|squeue)\b"
    r"|\b(?:cat|tail|head|wc|grep)\b[^|;&\n]{0,200}\.(?:log|out|output)\b"
)


@dataclass(frozen=True, slots=True)
class Step:
    """One simple command of a list or pipeline, unquoted, without redirections or leading settings."""

    words: tuple[str, ...]
    joined_by: str
    """The operator before it; empty for the first."""
    redirected: bool
    """Its output goes to a file."""

    @property
    def program(self) -> str:
        return self.words[0].rpartition("/")[2]


@lru_cache(maxsize=64)
def steps(command: str) -> tuple[Step, ...]:
    """Split a command into its steps. A here-document, and all that follows it, is left out."""
    found: list[Step] = []
    words: list[str] = []
    joined_by, redirected, to_file = "", False, False
    for token in [*_TOKEN.findall(command[:_LONGEST]), "<<"]:
        if token in _SEPARATORS or token == "<<":
            if words:
                found.append(Step(tuple(words), joined_by, redirected))
            if token == "<<":
                break
            words, joined_by, redirected = [], token if words else joined_by, False
        elif to_file:
            to_file, redirected = False, redirected or token != "/dev/null"
        elif token[-1] == ">" and token.strip("012&>") == "":
            to_file = True
        elif token[-3:-1] == ">&" or (not words and (token in _PREFIXES or _ASSIGNMENT.match(token))):
            continue
        else:
            words.append(_QUOTED.sub(_unquoted, token) if "'" in token or '"' in token else token)
    return tuple(found)


def _unquoted(found: re.Match[str]) -> str:
    return found[1] or found[2] or ""


def only_looks(command: str) -> bool:
    """Whether the command certainly changes nothing."""
    if len(command) > _LONGEST or "<<" in command or "`" in command or "$(" in command:
        return False
    program = command.partition(" ")[0]
    if program.isalpha() and program not in _LOOKERS and program not in _MAY_LOOK:
        return False  # No need to parse the rest.
    return all(step_only_looks(step) for step in steps(command))


def step_only_looks(step: Step) -> bool:
    if step.redirected:
        return False
    if step.program == "git":
        return _git_verb(step) in _GIT_LOOKERS
    if step.program == "command":
        return step.words[1:2] == ("-v",)
    flags = _WRITING_FLAGS.get(step.program, ())
    return step.program in _LOOKERS and not any(word.startswith(flags) for word in step.words)


def _git_verb(step: Step) -> str:
    words = step.words[3:] if step.words[1:2] == ("-C",) else step.words[1:]
    return next((word for word in words if not word.startswith("-")), "")


def answered_no(command: str, exit_code: int, output: str) -> bool:
    """Whether a non-zero exit only says "no match", "differs" or "not there", which is no failure."""
    parts = steps(command)
    if exit_code != 1 or not parts:
        return False
    silent, harmless = not output.strip(), all(step_only_looks(step) for step in parts)
    # With output, an earlier step may be the one that failed.
    if _answers_by_exit(parts[-1]):
        return silent or harmless
    return silent and harmless and any(map(_answers_by_exit, parts))


def _answers_by_exit(step: Step) -> bool:
    return step.program in _ANSWERS_BY_EXIT or (step.program == "git" and _git_verb(step) == "grep")


def waits(command: str) -> bool:
    """Whether the command waits, or looks at something that changes by itself."""
    return _WAITS.search(command, 0, _LONGEST) is not None
