"""The error lines that blame the environment rather than the code, and what to say about each."""

import re
from dataclasses import dataclass
from typing import Literal

_NAME = r"(?P<name>\w[\w.+-]{0,40})"
_PATH = r"(?P<name>[\w.][\w./-]{0,60})"
_MODULE = r"(?P<name>[\w@][\w@./-]{0,60})"
_TASK = r"(?P<name>\w[\w:-]{0,40})"
_QUOTE = "['\"`‘’]?"


@dataclass(frozen=True)
class Sign:
    """In its sentences, `{name}` is what the error names, and `{command}` the command that was refused."""

    kind: str
    """Part of a fault's id, so it never changes."""
    lines: tuple[str, ...]
    """Regular expressions, for one line."""
    subject: str
    rule: str
    blames: Literal["", "program", "argument"] = ""
    """Where in the command the name stands, if it must: a way round the fault has it there no longer."""
    shell: bool = True
    """Only a shell command's output counts."""
    cites_remedy: bool = True
    """The rule is better for a command that worked."""


SIGNS = (
    Sign(
        "command",
        (
            rf"command not found: {_NAME}$",
            rf"(?:^|: ){_NAME}: command not found",
            rf"sh: (?:line )?\d+: {_NAME}: not found",
            rf"env: {_QUOTE}{_NAME}{_QUOTE}: No such file",
            rf"'{_NAME}' is not recognized as",
            rf"Failed to spawn: `{_NAME}`",
        ),
        "`{name}` is not on the PATH",
        "`{name}` is not on the PATH here.",
        "program",
    ),
    Sign(
        "module",
        (
            rf"No module named {_QUOTE}{_MODULE}",
            rf"^(?:\w*Error|error)\b.{{0,30}}: Cannot find (?:module|package) ['\"]{_MODULE}['\"]",
            rf"cannot load such file -- {_MODULE}",
        ),
        "The module `{name}` cannot be imported",
        "The module `{name}` cannot be imported by default here.",
    ),
    Sign(
        "option",
        (
            r"(?i)\b(?:unknown|unrecogni[sz]ed|invalid|illegal|unexpected|no such) (?:shorthand )?"
            rf"(?:flag|option|arguments?|switch):? (?:-- )?{_QUOTE}(?P<name>-{{0,2}}[a-z][\w-]{{0,40}})",
        ),
        "`{command}` has no option `{name}`",
        "`{command}` has no option `{name}` here.",
        "argument",
    ),
    Sign(
        "subcommand",
        (
            rf"(?i)\b(?:unknown|unrecogni[sz]ed|no such) (?:sub)?command:? {_QUOTE}{_TASK}",
            r"'(?P<name>[\w-]{1,40})' is not a \w+ command",
        ),
        "`{command}` has no subcommand `{name}`",
        "Do not run `{command} {name}`: there is no such subcommand.",
        "argument",
    ),
    Sign(
        "field",
        (rf'^Unknown JSON field: "{_NAME}"',),
        "`{command}` has no JSON field `{name}`",
        "`{command}` has no JSON field `{name}` here.",
        "argument",
        cites_remedy=False,
    ),
    Sign(
        "script",
        (
            rf"(?i)(?:missing script:|script not found|no rule to make target|does not contain recipe)"
            rf" {_QUOTE}{_TASK}(?![\w./])",
            rf'Command "{_TASK}" not found',
        ),
        "`{command}` finds no script or target `{name}`",
        "`{command}` has no script or target `{name}` in the folder where you start.",
        "argument",
    ),
    Sign(
        "variable",
        (
            r"\b(?P<name>[A-Z][A-Z\d]*_[A-Z\d_]{1,40})['\"`]?:? (?:environment variable |env var )?"
            r"(?:unbound variable|parameter not set|(?:is )?not set|must be set|is required|is missing)",
            r"(?i:(?:missing|required) (?:required )?env(?:ironment)? var\w*|environment variable not found)"
            rf":? {_QUOTE}(?P<name>[A-Z][A-Z\d_]{{2,40}})",
        ),
        "The variable `{name}` is not set",
        "`{name}` is not set in your shell. Set it before you run a command that needs it.",
        cites_remedy=False,
    ),
    Sign(
        "glob",
        (r":\d*:? no matches found: ",),
        "zsh refuses a `*`, `?` or `[` that is not quoted",
        "The shell is zsh, which fails on a pattern that matches no file."
        " Quote every path, URL or option that holds `*`, `?` or `[`.",
        cites_remedy=False,
    ),
    Sign(
        "folder",
        (rf"\bcd: {_PATH}: No such file", rf"\bcd:\d+: no such file or directory: {_PATH}$"),
        "`cd {name}` is run from the wrong folder",
        "Give `cd` an absolute path: `cd {name}` fails when the shell is there already, or elsewhere.",
        cites_remedy=False,
    ),
    Sign(
        "go-module",
        (r"^go: cannot find main module", r"does not contain main module", r"^go: go\.mod file not found"),
        "`go` is run outside the module",
        "Do not count on where an earlier `cd` left the shell."
        " Before `go`, `cd` to the folder that holds `go.mod` by its absolute path, in the same command.",
        cites_remedy=False,
    ),
    Sign(
        "upstream",
        (r"^fatal: The current branch \S+ has no upstream branch",),
        "`git push` fails on a new branch",
        "A new branch has no upstream here. Push it with `git push -u origin HEAD`.",
        cites_remedy=False,
    ),
    Sign(
        "git-identity",
        (r"^Author identity unknown", r"^fatal: detected dubious ownership"),
        "git is not set up for this user",
        "git is not set up for the user that you run as. Say so, and do not change its settings unasked.",
        cites_remedy=False,
    ),
    Sign(
        "gh-projects",
        (r"^GraphQL: Projects \(classic\) is being deprecated",),
        "This `gh` is too old for GitHub's API",
        "The installed `gh` fails on classic Projects. View with `--json FIELDS`, and edit with `gh api`.",
        cites_remedy=False,
    ),
    Sign(
        "sign-in",
        (rf"(?i)(?:run|with|using|try):? +{_QUOTE}(?P<name>[a-z][\w-]{{1,20}}) (?:auth |sso )?login\b",),
        "`{name}` is not signed in",
        "`{name}` is not signed in here. Ask the user to sign in before you rely on it.",
        cites_remedy=False,
    ),
    Sign(
        "docker",
        (r"(?i)(?:cannot|failed to|while trying to) connect to the docker (?:daemon|api)",),
        "Docker cannot be reached",
        "Docker is often out of reach here. Check `docker info` before you rely on it.",
        cites_remedy=False,
    ),
    Sign(
        "system-python",
        (r"^error: externally-managed-environment",),
        "The system's Python takes no packages",
        "Do not install packages into the system's Python. Use a virtual environment.",
    ),
    Sign(
        "encoding",
        (r"^Unicode(?:En|De)codeError: '(?:charmap|gbk|cp\d+)' codec",),
        "Python does not default to UTF-8",
        "Python does not default to UTF-8 here. Run it with `PYTHONUTF8=1`.",
        cites_remedy=False,
    ),
    Sign(
        "powershell",
        (
            r"The token '(?:&&|\|\|)' is not a valid statement separator",
            r"Missing file specification after redir",
        ),
        "PowerShell is given Bash's syntax",
        "The shell is Windows PowerShell, which has no `&&`, `||` or here-documents.",
        cites_remedy=False,
    ),
    Sign(
        "skill",
        (r"Unknown skill: (?P<name>[\w:-]{1,60})",),
        "There is no skill `{name}`",
        "There is no skill `{name}` here. Do not call it.",
        shell=False,
    ),
    Sign(
        "hook",
        (
            r"^PreToolUse:\S+ hook (?:blocking )?error[^\[]{0,20}\[.{0,200}?\]: (?P<name>.{12,160})",
            r"(?i)^(?:command|tool call) blocked by PreToolUse hook: (?P<name>.{12,160}?)(?:\. Command: |$)",
        ),
        "A hook refuses: {name}",
        "A hook here refuses calls with “{name}”. Heed it from the start.",
        shell=False,
        cites_remedy=False,
    ),
)

_PATTERNS = [(sign, re.compile(line)) for sign in SIGNS for line in sign.lines]
_COLOUR = re.compile(r"\x1b\[[\d;]*m|</?tool_use_error>")
# A test's name, a line of source code in a diagnostic, or a warning: none is why the call failed.
_QUOTING = re.compile(
    r"(?i)[✓✔✗✘×●]|\((?:pass|fail|skip)\)|(?:--- )?(?:pass|fail)(?:ed)?\b(?! to)|(?:not )?ok\b"
    r"|[>+-]? *\d+ *[|│:]|(?:E +)?assert|expect|received|(?:npm )?warn|\S+\.\w{1,4}:\d+[:-]"
)


def sign_in(output: str, *, shell: bool) -> tuple[Sign, str, str] | None:
    """The first sign in a failure's output, with what it names and its line."""
    for line in map(str.strip, _COLOUR.sub("", output).splitlines()):
        # The end of a line that was cut short may be half a name.
        whole = re.sub(r"\S*… \[\d+ chars\]$", "", line)
        for sign, pattern in () if _QUOTING.match(line) else _PATTERNS:
            if (shell or not sign.shell) and (found := pattern.search(whole)):
                return sign, found.groupdict().get("name", "").rstrip(". "), whole.rstrip()
    return None
