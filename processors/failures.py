"""What a failed call's output says about why it failed."""

import re
from typing import Literal

from debriefd.core import shell
from debriefd.core.events import Call, Result
from debriefd.core.secrets import mask
from debriefd.sources.registry import clients

_NO_PATH = re.compile(
    r"(?i)(?:file|path|directory) (?:does not exist|not found)|no such file or directory|ENOENT"
)
# `ls`, `test`, `find` and `rm` are left out: asking whether a path exists is checking.
_SHELL_NO_PATH = re.compile(
    r"\b(?:cd|cat|sed|nl|head|tail|grep|rg|wc):(?:\d+:)? (?:can't read |cannot open )?'?"
    r"([^\s:']+)'?(?: for reading)?: No such file"
    r"|\b(?:cd|zsh):\d*:? no such file or directory: (\S+)|\bbash: (?:line \d+: )?([^\s:]+): No such file"
)
_SHELL_NO_WAY = (
    r"command not found|is not recognized as|(?:unknown|unrecognized|invalid|illegal) (?:option|flag|command)"
    r"|missing script|no rule to make target|EISDIR"
)
# A stored result does not say whose it is, so every client's wordings are tried.
_WORDINGS = [client.wordings for client in clients()]
_NO_TEXT = re.compile("|".join(each for own in _WORDINGS for each in own.no_text), re.IGNORECASE)
_UNREAD = re.compile("|".join(each for own in _WORDINGS for each in own.unread), re.IGNORECASE)
_NO_WAY = re.compile(
    "|".join([_SHELL_NO_WAY, *(each for own in _WORDINGS for each in own.unusable)]), re.IGNORECASE
)
_EXCERPT = 300


def missing_path(result: Result, call: Call) -> str:
    """The path that the call took for granted and did not find, if that is why it failed."""
    text = result.text[:_EXCERPT]
    if call.shell:
        found = _SHELL_NO_PATH.search(text)
        path = found[found.lastindex or 0] if found else ""
        # A search of several likely places is exploration.
        if not path or path not in call.text or (call.kind == "search" and "\n" in text.strip()):
            return ""
        return next((target for target in call.targets if target.endswith(path)), path)
    return call.targets[0] if call.targets and not lacks_text(result) and _NO_PATH.search(text) else ""


def missing_folder(result: Result, call: Call) -> str:
    """The folder that a command failed to enter, although a later step made it succeed as a whole."""
    start = (result.body or "")[:_EXCERPT] if call.shell else ""
    found = _SHELL_NO_PATH.search(start) if "o such file" in start else None
    folder = found[found.lastindex or 0] if found and found[0].startswith("cd") else ""
    entered = folder and any(step.words == ("cd", folder) for step in shell.steps(call.text))
    return folder if entered else ""


def lacks_text(result: Result) -> bool:
    """Whether an edit was refused because the text to replace is not in the file."""
    return _NO_TEXT.search(result.text, 0, _EXCERPT) is not None


def was_unread(result: Result) -> bool:
    """Whether an edit was refused because the file had not been read first."""
    return _UNREAD.search(result.text) is not None


def is_dead_end(result: Result, call: Call) -> bool:
    """Whether the call itself is at fault, rather than the code that it ran."""
    return bool(_NO_WAY.search(result.text, 0, _EXCERPT) or missing_path(result, call))


# Compares the text that a refused edit expected with what a later read shows.
#
# Most refusals are slips of spacing or escaping, so only letters are compared.

_LINE_END = re.compile(r"\n|\\n")
_NOT_LETTERS = re.compile(r"\\[tr]|[\W\d_]")
_REPEATED = re.compile(
    r"(?:^String: |Failed to find expected lines in .*:\n)((?s:.*?))(?:</tool_use_error>|\n\(note: |\Z)",
    re.MULTILINE,
)
_INCOMPLETE = re.compile(r"truncated|omitted \d|unchanged since|has more lines|Showing lines|capped at")
_LONGEST_READ = 50_000
_LINE = 80
_MARGIN = 40
"""Letters that a range must show beyond a line, for the line after it to have been in view."""


def expected_lines(result: Result, call: Call) -> list[str]:
    """The letters of each line, masked. The refusal repeats the text, or else the call's input begins it."""
    if repeated := _REPEATED.search((result.body or "")[:8000]):
        text = repeated[1]
    else:
        old = (value for name, value in call.input.items() if name.startswith("old"))
        text = str(next(old, "")).partition("… [")[0]
    lines = (_NOT_LETTERS.sub("", line) for line in _LINE_END.split(mask(text)) if "{REDACTED" not in line)
    return [line[:_LINE] for line in lines if len(line) >= 8][:40]


def look_for(lines: list[str], result: Result, call: Call) -> Literal["there", "absent", "unknown"]:
    """What this read of the file says about the expected lines."""
    body = result.body or ""
    if not lines or len(call.targets) != 1 or len(body) > _LONGEST_READ:
        return "unknown"
    shown = _NOT_LETTERS.sub("", body)
    places = [shown.find(line) for line in lines]
    if min(places) >= 0:
        return "there"
    if not shown or _INCOMPLETE.search(body):
        return "unknown"
    first, last = call.span or (1, 0)
    if first == 1 and (last == 0 or body.count("\n") + 1 < last):
        return "absent"
    # In a part of the file, only a neighbour that occurs once says where a line should have been.
    if places.count(-1) > 2 * (len(lines) - places.count(-1)):
        return "unknown"
    for number, (line, place) in enumerate(zip(lines, places, strict=True)):
        if place >= 0 and shown.count(line) == 1:
            beyond = len(shown) - place - len(line)
            if places[number + 1 : number + 2] == [-1] and beyond > _MARGIN + _LINE * (len(line) == _LINE):
                return "absent"
            if number and places[number - 1] < 0 and place > _MARGIN:
                return "absent"
    return "unknown"
