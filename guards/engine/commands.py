"""Whether a step of a shell command is the one that a guard names, such as `git push --force`."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from debriefd.core.shell_parser import ASSIGNMENT, Step, git_verb, program_of

Words = tuple[str, ...]

_OPERATORS = frozenset({"&&", "||", "|", ";", "&", ">", ">>"})
_RUN_IS_OPTIONAL = frozenset({"npm", "pnpm", "yarn", "mise"})
_RUNS_A_SCRIPT = frozenset("sh bash zsh dash python node ruby source .".split())
_TAKES_CODE = ("-", "-c", "-n", "--check")
"""After these, an interpreter runs no script that is named."""
_LONG_FLAGS_HAVE_ONE_DASH = frozenset("go find java javac gcc g++ clang terraform xcodebuild ffmpeg".split())
# The hook seldom needs these, so they are compiled when it does.
_CLUSTER = r"-[a-zA-Z]{1,5}"
_TAKES_PROSE = r"-[a-z]*m|--(?:message|title|body|notes|grep)"
_PIP = r"pip[\d.]+"


@lru_cache(maxsize=1024)
def pattern_words(pattern: str) -> Words:
    """Raises `ValueError` for what is not one command."""
    words = tuple(pattern.split())
    if not {*"\"'\\"}.isdisjoint(pattern):
        import shlex  # It is slow, and few patterns need it.

        words = tuple(shlex.split(pattern))
    if not words or not all(words):
        raise ValueError("it has an empty word")
    if not _OPERATORS.isdisjoint(words):
        raise ValueError("name one command, without operators; a list gives alternatives")
    return words


@lru_cache(maxsize=1024)
def _wanted(pattern: str) -> tuple[Words, str, Words]:
    """The settings, the program and the further words."""
    words = pattern_words(pattern)
    start = next((at for at, word in enumerate(words) if not ASSIGNMENT.match(word)), len(words))
    program, *rest = words[start:] or ("*",)
    if program in _RUN_IS_OPTIONAL and len(rest) > 1 and rest[0] == "run":
        del rest[0]
    return words[:start], program_of(program), tuple(rest)


def runs(step: Step, pattern: str) -> bool:
    settings, program, rest = _wanted(pattern)
    return _has(step.settings, settings, "") and any(
        (_same(name, program) or (program == "pip" and re.fullmatch(_PIP, name)))
        and _has(arguments, rest, name)
        and (name != "git" or _has_verb(arguments, rest))
        for name, arguments in _programs(step)
    )


def carries(step: Step, pattern: str) -> bool:
    """Whether the words are anywhere in the step, its wrappers and its settings."""
    words = (*step.settings, *(word for each in step.wrappers for word in each), *step.words)
    return _has(words, pattern_words(pattern), step.program) or runs(step, pattern)


@lru_cache(maxsize=256)
def _programs(step: Step) -> tuple[tuple[str, Words], ...]:
    """Each program that the step starts, with all the words after it: `sudo`, `python` and `pip`."""
    own = tuple(_without_prose(step))
    words = (*(word for each in step.wrappers for word in each), *own)
    starts = [0]
    for wrapper in step.wrappers:
        starts.append(starts[-1] + len(wrapper))
    if len(own) > 1 and (step.program.rstrip("0123456789.") or step.program) in _RUNS_A_SCRIPT:
        script = 1
        while script < len(own) and own[script].startswith("-") and own[script] not in _TAKES_CODE:
            script += 1 + (own[script] in ("-W", "-X", "-o", "-r"))
        starts += [starts[-1] + script] * (script < len(own))
    if step.program == "find":
        starts += (at for at, word in enumerate(words[:-1], 1) if word in ("-exec", "-execdir"))
    found = [(program_of(words[at]), words[at + 1 :]) for at in starts]
    # As in `npx prettier@3`.
    return (*found, *((name.partition("@")[0], rest) for name, rest in found if "@" in name))


def _without_prose(step: Step) -> Iterator[str]:
    """A message of one word is as much a message as a longer one."""
    has_prose = step.program == "gh" or git_verb(step) in ("commit", "tag", "merge", "stash", "log", "notes")
    for previous, word in zip(("", *step.words), step.words, strict=False):
        if not (has_prose and re.fullmatch(_TAKES_PROSE, previous)):
            yield word


def _has_verb(arguments: Words, wanted: Words) -> bool:
    """`git stash push` is no `git push`."""
    verb = git_verb(Step(("git", *wanted)))
    return not verb or _same(git_verb(Step(("git", *arguments))), verb)


def _has(words: Words, wanted: Words, program: str) -> bool:
    """Flags may be anywhere; the other words must come in their order."""
    remaining = (part for word in words for part in (word.split("=", 1) if word[:2] == "--" else (word,)))
    flags, others = [each for each in wanted if each[0] == "-"], [each for each in wanted if each[0] != "-"]
    in_order = (any(_same(word, each) for word in remaining) for each in others)
    return all(in_order) and all(_has_flag(words, each, program) for each in flags)


def _has_flag(words: Words, flag: str, program: str) -> bool:
    for word, following in zip(words, (*words[1:], ""), strict=False):
        forms = (word, word.partition("=")[0], f"{word}={following}")
        if word.startswith("-") and any(_same(form, flag) for form in forms):
            return True
    if program in _LONG_FLAGS_HAVE_ONE_DASH or not re.fullmatch(_CLUSTER, flag):
        return False
    return set(flag) <= set("".join(word for word in words if re.fullmatch(_CLUSTER, word)))


def _same(word: str, wanted: str) -> bool:
    if "*" in wanted and wanted != "*":
        return word == wanted or (len(word) < 300 and " " not in word and fnmatchcase(word, wanted))
    return wanted in (word, "*") or ("/" in word + wanted and _bare(word) == _bare(wanted))


def _bare(path: str) -> str:
    return path.removeprefix("./").rstrip("/") or path[:1]
