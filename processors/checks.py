"""Recognises runs of tests and builds, how they ended, and commands that only wait."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, Literal

from debriefd.core import shell

if TYPE_CHECKING:  # The hook has no time to load the events.
    from debriefd.core.events import Call, Result

Check = Literal["tests", "build"]

_RUNNERS = frozenset(
    "pytest py.test unittest tox nox jest vitest mocha rspec phpunit ctest bats nextest".split()
)
_COMPILERS = frozenset("tsc gcc g++ clang javac rustc xcodebuild msbuild ninja".split())
_LAUNCHERS = frozenset(
    "npm npx pnpm yarn bun bunx deno node make just mise task go cargo mvn mvnw gradle gradlew dotnet mix"
    " swift uv poetry hatch python python3 bundle rake turbo nx sh bash flutter dart zig"
    " bazel coverage".split()
)
_CUES = ("test", "build", "make", "compile", *(name for name in _RUNNERS | _COMPILERS if "test" not in name))
_TEST_WORD = re.compile(r"(?:--)?(?:(?:run|unit|e2e|integration)[:_-])?tests?(?:[:_-][\w:-]+)?(?:\.sh)?")
_BUILD_WORD = re.compile(r"(?:build|compile)(?:[:_-][\w:-]+)?(?:\.sh)?")
_FAILED: dict[Check, re.Pattern[str]] = {
    "tests": re.compile(
        r"^(?:--- )?FAIL(?:ED|URES?)?\b(?!.{0,40}\b[cC]overage\b)|test result: FAILED"
        r"|\b[1-9]\d* (?:tests? )?(?:failed|failing|fail|failures?)\b|\bFailed: +[1-9]"
        r"|^not ok\b|\bfail [1-9]",
        re.MULTILINE,
    ),
    "build": re.compile(
        r"BUILD FAIL|Build failed|\berror(?: TS\d+|\[E\d+\]):|Failed to compile|^FAILED: ", re.M
    ),
}
_NEVER_RAN = re.compile(
    r"(?i)file or directory not found|no tests? (?:files? )?(?:found|ran|collected|to run)|\[setup failed\]"
    r"|unittest\.loader\._FailedTest|command not found|missing script|no rule to make target"
    r"|unrecognized arguments|unknown (?:option|flag)|\bcd: .{0,200}no such file"
)
_CRASHED = re.compile(
    r"\b(?:[A-Z]\w{0,40})?(?:Error|Exception)\b|\berrors? (?:during collection|in \d)|\bpanic"
)
_PASSED = re.compile(
    r"\b\d+ (?:tests? )?pass(?:ed|ing)?\b|\btests passed\b|\bPassed: +[1-9]|^(?:ok|OK|PASS)\b|\b0 failures",
    re.MULTILINE,
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NONE_FAILED = re.compile(r"\b0 (?:failed|fail|failures)\b")
_END = 3000
_WAITING = re.compile(r"(?i)\b(?:pending|queued|in[ _]progress|still running|not (?:yet|ready)|waiting)\b")
_RUNNING = re.compile(r"(?i)\b(?:running|starting|building|processing)\b\W*$")
_ASKS_STATUS = re.compile(r"(?i)(?<![a-z])(?:status|poll|health|progress|ready)(?![a-z])")


@lru_cache(maxsize=256)
def checks_in(command: str) -> tuple[Check, ...]:
    """What each of a command's steps checks, for those that are checks."""
    if not any(cue in command for cue in _CUES):
        return ()
    return tuple(check for step in shell.steps(command) if (check := check_of(step)))


def check_of(step: shell.Step) -> Check | None:
    if step.program in ("test", "["):
        return None
    words = [step.program, *step.words[1:6]] if step.program in _LAUNCHERS else [step.program]
    if not {"install", "add", "-c", "-e"}.isdisjoint(words):
        return None
    if step.program == "make" and "check" in words:
        return "tests"
    for word in words:
        name = word.rpartition("/")[2] if word.endswith(".sh") else word
        if name in _RUNNERS or _TEST_WORD.fullmatch(name):
            return "tests"
        if name in _COMPILERS or _BUILD_WORD.fullmatch(name):
            return "build"
    return "build" if words == ["make"] else None


def reports_failure(output: str, check: Check) -> bool:
    """Whether the end of the output reports that this kind of check failed. `| tail` hides the exit code."""
    end = _COLOUR.sub("", output[-_END:])
    return _FAILED[check].search(end) is not None and not _NONE_FAILED.search(end[-300:])


def reports_crash(output: str) -> bool:
    """Whether tests ended on an error before any passed, as when the code does not load."""
    end = _COLOUR.sub("", output[-_END:])
    if "overage" in end or reports_success(output):
        return False
    return bool(_CRASHED.search(end) or _FAILED["build"].search(end))


def reports_no_run(output: str) -> bool:
    """Whether a check was called wrongly, and so says nothing about the code."""
    return _NEVER_RAN.search(_COLOUR.sub("", output[-_END:])) is not None


def reports_success(output: str) -> bool:
    cued = any(cue in output for cue in (" pass", "Pass", "ok", "OK", "PASS", "0 f"))
    return cued and bool(_PASSED.search(_COLOUR.sub("", output)))


def is_polling(call: Call, result: Result) -> bool:
    """Whether the agent is waiting on something, going by the command or by a short answer."""
    if call.role == "poll" or result.background:
        return True
    if not call.shell or call.kind != "shell":
        return False
    is_brief = len(call.text) < 120 and _ASKS_STATUS.search(call.text)
    steps = shell.steps(call.text) if is_brief else ()
    if any(_ASKS_STATUS.search(word) for step in steps if step.program != "git" for word in step.words):
        return True
    output = result.body or ""
    return len(output) < 400 and bool(_WAITING.search(output) or _RUNNING.search(output))


# Finds where a reply says that the tests or the build pass.

_ADVERBS = r"(?: (?:are|is|all|now|still|also)){0,3}"
_CLAIMS: dict[Check, re.Pattern[str]] = {
    "tests": re.compile(rf"\b(?:tests|test suite){_ADVERBS} (?:pass(?:es|ed|ing)?|green)\b"),
    "build": re.compile(rf"\bbuild{_ADVERBS} (?:pass(?:es|ed|ing)|succeed(?:s|ed)|successful|green)\b"),
}
_HEDGE = re.compile(
    r"\b(?:if|once|when|whether|until|after|before|should|would|will|could|might|may|not|no|never|ensure|sure"
    r"|verify|check|confirm|make|get|need|needs|must|let|why|some|most|other|remaining|previously|were|only"
    r"|said|claim|claimed)\b|n't|[?\"]|\[ \]"
)
_ADMITS = re.compile(
    r"(?<!\b0 )(?<!no )\b(?:fail(?:s|ed|ing|ures?)?)\b|pre-?existing|unrelated|except\b|flaky"
)
# "The parser tests pass" can be true of a run that failed elsewhere.
_ALL_TESTS = re.compile(
    r"(?:^|[^\w\s`]|\b(?:all|the|and|so|now|that|unit|full|whole|\d+))\s*"
    r"\b(?:tests|test suite)\b(?!.*\bbut\b)"
)


def claim_in(reply: str, check: Check) -> tuple[str, bool] | None:
    """The first sentence that plainly states it, and whether it is of all the tests and admits no failure."""
    text = reply.lower()
    for found in _CLAIMS[check].finditer(text) if check[:4] in text else ():
        start = max(text.rfind(mark, 0, found.start()) for mark in ("\n", ". ", "! ")) + 1
        ends = [end for mark in ("\n", ". ", "! ") if (end := text.find(mark, found.end())) >= 0]
        sentence = slice(start, min(ends, default=len(text)))
        if not _HEDGE.search(text[start : found.end() + 1]) and text.count("```", 0, start) % 2 == 0:
            partial = check == "tests" and not _ALL_TESTS.search(text[sentence])
            return reply[sentence].strip(" -*#"), not partial and not _ADMITS.search(text)
    return None
