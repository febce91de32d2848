"""Picks the few lines of an output, or of a pasted text, that say what went wrong."""

import re
from collections.abc import Iterator

from debriefd.core import shell
from debriefd.core.secrets import mask
from debriefd.core.text import one_line, plain

MOST = 5
WIDTH = 240
_SEARCHED, _SEARCHED_WIDTH = 60, 500
"""The lines of a failure that are kept for search, which are as wide as a query may be."""
_SHORT = 1500
"""Characters that take less time to search than a command takes to parse."""
_CANDIDATES = 300
"""Lines looked at for each cue, from either end."""

# Nearly all output shows no failure, so only the lines that hold one of these are looked at.
_CUES = (
    *("error", "fail", "exception", "fatal", "panic", "conflict (", "no such ", " found", "denied", "not ok"),
    *("unknown ", "cannot ", "can't ", "invalid ", "recognized", "illegal ", ".go:", "\ne  ", "*** "),
    *("✗", "✕", "×", "✖", "\nx ", "err_pnpm", "graphql: ", "rejected]", "no module named"),
)
_TASK = re.compile(
    r"(?:\[[\w:/ .-]{1,40}\] +(?:\| )?|[@\w/-]{1,40}:[\w:-]{1,20}: (?=\D)|\d{4}-\S{15,30}Z )?[\s⠀-⣿]*"
)
"""What a task runner puts before each line, with its spinner."""
_UNSUCCESSFUL = re.compile(r'\s*\{\s*"success": ?false,\s*"(?:message|error)": ?"((?:[^"\\]|\\.){1,400})')
_STEP_FAILED = re.compile(r"^exit status \d", re.MULTILINE)
_SYSTEM = (
    r"(?i:command not found|no such file|no matches found|permission denied|not found$|is not recognized"
    r"|(?:unknown|invalid|illegal|unrecognized) (?:option|flag|command)|syntax error|can't read"
    r"|no module named|parse error near|cannot (?:access|open|stat|find|create|remove))"
)
_COMPLAINT = re.compile(
    rf"(?:\(eval\)|-?[A-Za-z/.][\w/.-]{{0,60}}):(?:\w+:)?(?:\d+:)? (?![ \"'/#*]).{{0,200}}?{_SYSTEM}"
)
"""A shell's or a small program's own words."""
_CAUSE = re.compile(
    r"(?:E +|Uncaught |Caused by: |\[)?(?:[\w.]{1,60}\.)?[A-Z]\w{1,40}(?:Error|Exception)(?: \[\w+\])?: \S"
    r"|E {2,}(?:assert|Failed:|fixture )|\*\* \(\w[\w.]*\) |thread '.*panicked at|CONFLICT \("
    r"|(?:[✘×x❌] +)?(?:[Ee]rror|ERROR|[Ff]atal(?: error)?|FATAL|panic)(?:\[\w+\]| TS\d+)?:\s+[^\s{\[]"
    r"|\S{1,200}?(?::\d+(?::\d+)?:?|\(\d+,\d+\):)(?: -)? (?:fatal )?error\b(?! [=:!])"
    r"|(?:vet: )?\S{1,200}\.go:\d+:\d+: \S|\d+:\d+ +error +\S|Failed to (?:resolve|load) |Module not found: "
    r"|ERR_PNPM_\w+\s|X [A-Z][a-z]+ .*: \w|GraphQL: [A-Z]|Code style issues found in "
    r"|remote: (?:error|fatal): |! \[(?:remote )?rejected\]|\| (?:The term '|Cannot find path ')"
)
_LOGGED_BY_TEST = re.compile(
    r"\w+_test\.go:\d+: (?!Error Trace).*(?i:\b(?:want|got|expected|should|must|fail|error|mismatch))"
)
"""Go prints these for tests that pass too."""
_FAILED_TEST = re.compile(
    r"--- FAIL: |FAILED \S|ERROR \S+\.py\b|\(fail\) |FAIL:? +\S|not ok \d|[✗✕×] \S|test .* FAILED$"
)
_VERDICT = re.compile(
    r"[= ]*(?:Tests?:?|Test (?:Files|Suites):?|test result: FAILED\.|\d+ tests?,)? *(?:\d+ passed[,;] )?"
    r"[1-9]\d* (?:failed|failing|fail|failures?)(?:$|[,;]| [|(]| in \d)"
    r"|g?make(?:\[\d+\])?: \*\*\* |npm (?:ERR!|error) (?!A complete log)\w|ERROR task failed"
    r"|(?:\*\* )?BUILD FAIL|Build failed|Failed to compile|Found [1-9]\d* errors?|FAIL\t|ELIFECYCLE "
)
_WORDS = re.compile(
    rf"(?i)(?<![\w/.\"-])(?<!\b0 )(?<!no )(?:errors?|fail(?:ed|ure|s)?|fatal|cannot|can't|invalid|unknown"
    rf"|denied|not found)(?![\w/(=-]|\.\w)|{_SYSTEM}|^✖ "
)
_ANY_TROUBLE = re.compile(
    r"error|exception|fail|fatal|panic|denied|cannot|can't|could not|unable to|invalid|unknown|unrecognized"
    r"|illegal|not found|no such|no matches|not exist|not been|not recognized|timed out|refused|rejected"
    r"|conflict|expected|assert|not ok|[✗✕×✖✘❌]"
)
_PASSING = re.compile(r"\s*(?:\(pass\)|--- PASS|=== [A-Z]|[✓✔√]|.*(?:PASSED|\.\.\. ok$))")
_CAUGHT = re.compile(
    r"error: .*\n(?> +at .*[._](?:test|spec)\.\w+:\d.*\n)(?: +at .*\n)*+(?!\s*(?:\(fail\)|✗|-{5}))"
)
"""Bun's print of what a test threw, with no failure of that test after it."""
_OVER_A_PASS = re.compile(r".*\n\s{0,20}[✓✔√]")
_NO_FAULT = re.compile(
    r"(?i:\(pass\)|ok\b|--- (?:pass|skip)|pass\b|(?:npm )?warn|hint:|debug\d?:|note:|at )|=== [A-Z]|[✓✔√]"
    r"|FAIL$|\w+: +0$|.*(?:PASSED|\.\.\. ok$|Warning: )|(?:Error|error): (?:\w+[,;]|.*[{(]|[\w.]+ \| \w+;?)$"
)
_CODE = re.compile(
    r"[-+#*>|}\"'`]|//|\d+\s*[|:→\t-]|\S+[:-]\d+[:-]|.*[{;,(]$|File \""
    r"|(?:if|return|raise|throw|import|def|const) "
)
_PASSED = re.compile(r"\b\d+ (?:tests? )?pass(?:ed|ing)?\b|^(?:ok|OK|PASS)\b|\b0 failures", re.MULTILINE)
_BARE = re.compile(r"Exit code -?\d+$|Error$|\W*$|hint: |.*\t(?:pass|pending|skipping)\t")
_HEADING = re.compile(r"[-=]{3}|\S+:$")
"""It shows that the output is that of several commands, of which the last may have failed in silence."""
_ECHO = re.compile(r"(?=\nString: )|find expected lines in .*")
"""What follows is the text that a refused edit looked for."""
_QUIET = frozenset("cd echo printf pwd true test [ ls wc which date".split())
_QUOTES = re.compile(
    r"gh (?:api|\w+ (?:view|diff|list))|(?:docker|kubectl)\b.* logs\b|journalctl|tmux capture"
)
_BACKGROUND = re.compile(r"/tasks/\w+\.output$")
"""Where a client keeps the output of a command that runs in the background."""
_HINT, _SUMMARY, _TEST, _REASON = range(4)


def error_lines(text: str, *, failed: bool = False) -> list[str]:
    """At most `MOST` lines of `WIDTH` characters, masked, the most telling first.

    Unless the text is known to come from something that `failed`, only lines that plainly report a
    failure count, and most texts have none.
    """
    text = plain(text)
    if failed and (echo := _ECHO.search(text, 0, 1000)):
        text = text[: echo.end()]
    lines = _picked(text, failed)
    # Masked whole, since a secret can span lines; but only now, since that takes longer than picking.
    if lines and (masked := mask(text)) != text:
        lines = _picked(masked, failed)
    return list(dict.fromkeys(one_line(line, WIDTH) for line in lines))


def errors_of(outcome: str, output: str, command: str) -> list[str]:
    """`Result.error_lines`."""
    if outcome == "failed":
        return error_lines(output, failed=True)
    if outcome == "ok" and not command and (refused := _UNSUCCESSFUL.match(output)):
        return error_lines(refused[1], failed=True)
    return hidden_errors(output, command) if outcome == "ok" and command else []


def every_error_line(output: str) -> list[str]:
    """Of a failure's output, masked: those that report an error, and then any that only speak of one."""
    text = mask(plain(output))
    plain_ones = {line for line in _cued_lines(text) if _rank(line, True) is not None}
    lines = {
        one_line(line, _SEARCHED_WIDTH): is_plain
        for line in dict.fromkeys(text.split("\n"))
        if (is_plain := _TASK.sub("", line, 1).rstrip() in plain_ones)
        or (_ANY_TROUBLE.search(line[:_SEARCHED_WIDTH].lower()) and not _PASSING.match(line))
    }
    return sorted(lines, key=lambda line: not lines[line])[:_SEARCHED]


def hidden_errors(output: str, command: str) -> list[str]:
    """The error lines of a command that is not known to have failed, as when `| tail` hid its exit code."""
    if len(output) < _SHORT and not error_lines(output):
        return []
    steps = shell.steps(command)
    written = {file for step in steps for file in step.outputs}
    if not any(_shows_text(step) and written.isdisjoint(step.words) for step in steps):
        return error_lines(output)
    # The output quotes files or logs, so only what the command's own programs say can be believed.
    speakers = ("(eval):", "zsh:", "bash:", *{f"{step.program}: " for step in steps})
    if not any(speaker in output for speaker in speakers):
        return []
    lines = filter(_COMPLAINT.match, error_lines(output))
    return [line for line in lines if line.removeprefix("/usr").removeprefix("/bin/").startswith(speakers)]


def _shows_text(step: shell.Step) -> bool:
    if step.joined_by in ("|", "|&") or step.program in _QUIET or shell.git_verb(step) == "status":
        return False
    if any(map(_BACKGROUND.search, step.words)):
        return False
    return shell.step_only_looks(step) or _QUOTES.match(" ".join(step.words[:8])) is not None


def _picked(text: str, failed: bool) -> list[str]:
    if "summary: (done in " in text and (causes := _of_failed_steps(text)):
        return causes
    ranked: list[list[str]] = [[], [], [], []]
    for line in _cued_lines(text):
        if (rank := _rank(line, failed)) is not None and line not in ranked[rank][:MOST]:
            ranked[rank].append(line)
    hints, summaries, tests, reasons = ranked
    if not any(line.startswith("--- FAIL") for line in tests):
        reasons = [line for line in reasons if not _LOGGED_BY_TEST.match(line)]
    if not (failed or tests or summaries) and reasons and _PASSED.search(text[-2000:]):
        # Tests that pass print the errors that they provoke.
        reasons = list(filter(_COMPLAINT.match, reasons))
    if reasons or tests:
        rest = [*tests[: 1 if reasons else MOST - 1], *summaries[-1:]]
        return [*reasons[: MOST - len(rest)], *rest]
    if hints or summaries or not failed:
        return [*hints[:2], *summaries[:3]]
    # A short output is all message. Which line of a long one matters would be a guess.
    lines = [line.strip() for line in text.split("\n", 8)]
    said = [line for line in lines if not _BARE.match(line)] if len(lines) <= 8 else []
    if len(said) > 1 and _HEADING.match(said[0]):
        return []
    return [line for line in said[:2] if len(said) == 1 or not (_NO_FAULT.match(line) or _CODE.match(line))]


def _of_failed_steps(text: str) -> list[str]:
    """lefthook's summary only names the steps. Each one's own output has the cause, or else ends with it."""
    causes = []
    for step in text.partition("summary: (done in ")[0].split("┃"):
        if end := _STEP_FAILED.search(step):
            output = step[: end.start()].partition("\n")[2]
            if any(_rank(line, True) is not None for line in _cued_lines(output)):
                causes += _picked(output, True)
            else:
                said = (_TASK.sub("", line, 1) for line in output.split("\n")[-12:])
                causes += [line for line in said if not _BARE.match(line)][-2:]
    return list(dict.fromkeys(causes))[:MOST]


def _cued_lines(text: str) -> Iterator[str]:
    lowered = text.lower() if "İ" not in text else text.replace("İ", "I").lower()  # It alone would grow.
    starts = {0} if text.startswith(("E ", "X ")) else set()
    for cue in _CUES:
        if cue in lowered:
            starts.update(_line_starts(lowered, cue))
    harmless: set[str] = set()
    for start in sorted(starts):
        line, _, rest = text[start : start + 4 * WIDTH].partition("\n")
        line = _TASK.sub("", line, 1).rstrip()
        if line == "Error:" or (line.endswith(":") and "panicked at" in line):  # The reason is on the next.
            line += " " + rest.partition("\n")[0].strip()
        # Tests that pass provoke errors, and stand under headings that speak of them.
        if _CAUGHT.match(text, start) or (_OVER_A_PASS.match(text, start) and _rank(line, True) == _HINT):
            harmless.add(line)
        elif line not in harmless:
            yield line


def _line_starts(text: str, cue: str) -> Iterator[int]:
    low, high = 0, len(text)
    for _ in range(_CANDIDATES):
        if (first := text.find(cue, low, high)) < 0:
            return
        yield text.rfind("\n", 0, first + 1) + 1
        high = text.rfind("\n", 0, text.rfind(cue, low, high) + 1) + 1
        yield high
        low = text.find("\n", first + 1) % (len(text) + 1)


def _rank(line: str, failed: bool) -> int | None:
    if _NO_FAULT.match(line):
        return None
    if _VERDICT.match(line):
        return _SUMMARY
    if _FAILED_TEST.match(line):
        return _TEST
    if _CAUSE.match(line) or _COMPLAINT.match(line) or _LOGGED_BY_TEST.match(line):
        return _REASON
    return _HINT if failed and _WORDS.search(line) and not _CODE.match(line) else None
