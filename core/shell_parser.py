"""Takes a command line apart into the commands that the shell would run.

Import it from `shell`, except on the hook's path, which has no time for the rest of that.
"""

import re
from collections.abc import Iterator
from functools import cache, lru_cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from types import ModuleType
from typing import TYPE_CHECKING, NamedTuple

# Commands that only run another: `sudo`, `timeout 60`, `uv run`, `bash -c`.

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")

# Each wrapper's words, with those of its options that take a value.
_WRAPPERS = {
    tuple(name.split()): frozenset(valued.split())
    for name, valued in {
        **dict.fromkeys(("!", "nohup", "command", "builtin", "setsid", "stdbuf", "caffeinate"), ""),
        "coproc": "",
        **dict.fromkeys(("poetry run", "pipenv run", "pdm run", "hatch run", "bundle exec", "pipx run"), ""),
        **dict.fromkeys(
            ("npx", "bunx", "bun x", "npm exec", "pnpm exec", "pnpm dlx", "yarn exec", "yarn dlx"),
            "-p --package -w --workspace",
        ),
        **dict.fromkeys(
            ("uv run", "uvx"),
            "-p --python --with --with-requirements --from --project --directory --package --extra --group"
            " --env-file",
        ),
        **dict.fromkeys(("rtk", "rtk proxy", "rtk test", "rtk err"), ""),
        "conda run": "-n --name -p --prefix",
        "sudo": "-u --user -g --group -C -D -h -p",
        "doas": "-u",
        "env": "-u --unset -C --chdir",
        "exec": "-a",
        "time": "-f -o",
        "nice": "-n",
        "timeout": "-s --signal -k --kill-after",
        "watch": "-n --interval",
        "xargs": "-I -n -P -L -d -a -s -E",
    }.items()
}
_FIRST_WORDS = frozenset(name[0] for name in _WRAPPERS)
_SHELLS = frozenset({"sh", "bash", "zsh", "dash", "ksh"})
_GIT_VALUED = frozenset({"-C", "-c", "--git-dir", "--work-tree", "--namespace"})
_SCRIPT_FLAG = re.compile(r"-[a-z]*c[a-z]*")


def program_of(word: str) -> str:
    return word.rpartition("/")[2]


def wrapper_length(words: tuple[str, ...]) -> int:
    """How many of the first words are a wrapper's own; 0 if it is none, or runs nothing."""
    program = program_of(words[0])
    if program not in _FIRST_WORDS or (program == "command" and words[1:2] in (("-v",), ("-V",))):
        return 0
    name = (program, *words[1:2]) if (program, *words[1:2]) in _WRAPPERS else (program,)
    if name not in _WRAPPERS:
        return 0
    length = len(name)
    while length < len(words) and words[length].startswith("-"):
        length += 1 + (words[length] in _WRAPPERS[name])
    length += program == "timeout"  # Its duration.
    return length if length < len(words) else 0


def inner_script(words: tuple[str, ...]) -> str:
    """The text that `bash -c` or `eval` is given to run."""
    if words[0] == "eval":
        return " ".join(words[1:])
    if program_of(words[0]) in _SHELLS:
        for index, word in enumerate(words[1:-1], 1):
            if _SCRIPT_FLAG.fullmatch(word):
                return words[index + 1]
            if not word.startswith("-") and not words[index - 1].endswith("o"):
                break  # A script's name, so the rest is its own.
    return ""


if TYPE_CHECKING:
    from tree_sitter import Node, Parser

LONGEST = 10_000
"""Characters that are parsed. The grammar takes quadratic time on some input, such as endless pipes."""
_PROSE = 120
_DEEPEST = 4
"""Shells within shells."""

_OPERATORS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", ";": ";", "&": "&"}
_COMMANDS = frozenset({"command", "declaration_command", "unset_command"})
_SUBSTITUTIONS = frozenset({"command_substitution", "process_substitution"})
_BLOCKS = frozenset(
    "for_statement c_style_for_statement while_statement if_statement case_statement"
    " function_definition".split()
)
_OWN_SHELLS = _SUBSTITUTIONS | {"subshell"}
_NO_FILES = frozenset({"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "$null"})
_LINE_BREAK = re.compile(r"(?<!\\)(?<!\\\r)\n")
# Before a letter a backslash is kept: there it is far more often part of a Windows path.
_ESCAPE = re.compile(r"\\\n|\\(\W)|^\s*\\")
_QUOTED_ESCAPE = re.compile(r'\\\n|\\([$`"\\])')
_OPENER = r"""(?<!<)<<(-?) *\\?["']?([\w.-]+)["']?(.*)"""
_MISREAD = (
    # What the grammar cannot read, each with a cue and with a stand-in of the same length that it can.
    ("{", r"\b(?:time(?: -p)?|coproc(?: \w+)?)(?= +\{\s)", " "),
    ("(", r"(?<=[\w*/])\([N.@/DomOL]{1,5}\)", "_"),  # zsh's `*.py(N)`.
)


# No dataclasses here: importing them would cost the hook a tenth of its time.
class Step(NamedTuple):
    """One simple command, unquoted, and bare of its settings, wrappers and redirections."""

    words: tuple[str, ...]
    """Variables and substitutions are left as they were written."""
    joined_by: str = ""
    """The operator or line break before it; empty for the first."""
    outputs: tuple[str, ...] = ()
    """The files to which its output is redirected."""
    wrappers: tuple[tuple[str, ...], ...] = ()
    """The words of each command that it is run through, outermost first: `sudo -u x`, `bash -c`."""
    settings: tuple[str, ...] = ()
    """The variables that are set for it, as `NAME=value`."""
    nested: bool = False
    """It is in a substitution, loop, condition or function: it may run often or never, and unseen."""
    shells: tuple[int, ...] = ()
    """A number for each subshell that it is in, outermost first. A `cd` ends with its subshell."""
    detached: bool = False
    """`&` leaves it running."""

    @property
    def program(self) -> str:
        return program_of(self.words[0])


def git_verb(step: Step) -> str:
    """The sub-command of a step that runs git; empty for any other."""
    words = iter(step.words[1:] if step.program == "git" else ())
    for word in words:
        if word in _GIT_VALUED:
            next(words, "")
        elif not word.startswith("-"):
            return word
    return ""


class Script(NamedTuple):
    steps: tuple[Step, ...]
    """In the order in which they start, so a substitution comes before the command that holds it."""
    whole: bool
    """False if it is too long or not valid Bash, so that there may be more steps than these."""
    prose: tuple[tuple[int, int], ...] = ()
    """Where each long quoted text or here-document starts and ends."""


def parse(command: str) -> Script:
    script = _parse(command[:LONGEST], 0)
    return script if len(command) <= LONGEST else script._replace(whole=False)


def steps(command: str) -> tuple[Step, ...]:
    return parse(command).steps


def outline(command: str) -> str:
    """The command with `…` for each long quoted text and here-document, so that its steps take less room."""
    kept, place = [], 0
    for start, end in parse(command).prose:
        if start >= place:
            kept.append(command[place:start])
            place = end
    return "…".join([*kept, command[place:]])


@cache
def _parser() -> "Parser":
    library, grammar = _binding("tree_sitter"), _binding("tree_sitter_bash")
    parser: Parser = library.Parser(library.Language(grammar.language()))
    return parser


def _binding(package: str) -> ModuleType:
    """A package's compiled part. What its `__init__` imports would add half to the hook's time."""
    folders = getattr(find_spec(package), "submodule_search_locations", None)
    spec = PathFinder.find_spec(f"{package}._binding", folders)
    if not (spec and spec.loader):
        raise ModuleNotFoundError(package)
    spec.loader.exec_module(module := module_from_spec(spec))
    return module


@lru_cache(maxsize=512)
def _parse(command: str, depth: int) -> Script:
    """Cached, since a source asks about a batch of calls, and then each processor does."""
    # One byte a character makes the tree's offsets those of the string.
    root = _parser().parse(_readable(command).encode("ascii", "replace")).root_node
    walk, whole = _Walk(command), not root.has_error
    try:
        walk.visit(root, nested=False)
    except RecursionError:
        whole = False
    written = (each for each in walk.found if each.words or each.outputs)
    scripts = [_unwrapped(each, at, depth) for at, each in enumerate(written)]
    found = tuple(step for script in scripts for step in script.steps)
    return Script(found, whole and all(script.whole for script in scripts), tuple(sorted(walk.prose)))


def _readable(command: str) -> str:
    """A text of the same length, in which the grammar finds what Bash finds in the command.

    Words are taken from the command itself, so a change within quotes does no harm.
    """
    for cue, misread, filler in _MISREAD:
        for found in re.finditer(misread, command) if cue in command else ():
            command = command[: found.start()] + filler * len(found[0]) + command[found.end() :]
    if "` `" in command:  # It takes the gap between two substitutions for an empty one.
        command = re.sub(r"`[^`]+`(?: `[^`]+`)+", lambda found: found[0].replace("` `", " ; "), command)
    if "<<" not in command:
        return command
    lines = []
    for line, end in _lines(command):
        if end and line.lstrip().startswith(end):  # The grammar would end the here-document at it.
            line = line.replace(end, "%" * len(end), 1)
        elif not end and (opener := re.search(_OPENER, line)):
            # After the word it takes a pipe but no semicolon, and only past a space.
            head = line[: opener.start(3)]
            rest = re.sub(r";(?! *(?:(?:then|do|done|fi)\b|[;}]|$))", "|", opener[3])
            line = (head.replace(" <<", "<<", 1).ljust(len(head)) if rest[:1] in ("|", "&") else head) + rest
        lines.append(line)
    return "\n".join(lines)


def _lines(command: str) -> Iterator[tuple[str, str]]:
    """Each with the word that ends its here-document, if it is a line of one."""
    end, indent = "", ""
    for line in command.split("\n"):
        if end and line.lstrip(indent).partition(")")[0].rstrip("\r") == end:
            end = ""
        yield line, end
        if not end and "<<" in line and (opener := re.search(_OPENER, line)):
            end, indent = opener[2], "\t" * len(opener[1])


def fitted(command: str) -> str:
    """A command that is too long to parse, without its here-documents but for a patch's headers."""
    if len(command) <= LONGEST:
        return command
    return "\n".join(line for line, end in _lines(command) if not end or line.startswith("*** "))


class _Written:
    """A simple command as it stands in the text."""

    def __init__(self, joined_by: str, nested: bool, shells: tuple[int, ...]) -> None:
        self.joined_by, self.nested, self.shells, self.detached = joined_by, nested, shells, False
        self.words: list[str] = []
        self.outputs: list[str] = []


def _unwrapped(written: _Written, number: int, depth: int) -> Script:
    words = tuple(written.words) or (":",)
    wrappers: list[tuple[str, ...]] = []
    settings: list[str] = []
    while True:
        if ASSIGNMENT.match(words[0]):
            settings.append(words[0])
            words = words[1:] or (":",)
        elif length := wrapper_length(words):
            wrappers.append(words[:length])
            words = words[length:]
        else:
            break
    around = (tuple(written.outputs), tuple(wrappers), tuple(settings))
    step = Step(words, written.joined_by, *around, written.nested, written.shells, written.detached)
    text = inner_script(words)
    if not text or depth == _DEEPEST:
        return Script((step,), not text)
    inner = _parse(text, depth + 1)
    shells = step.shells if words[0] == "eval" else (*step.shells, -1 - number)
    within = (
        each._replace(
            joined_by=each.joined_by or step.joined_by,
            outputs=each.outputs + step.outputs,
            wrappers=(*step.wrappers, words[:2] if words[0] != "eval" else words[:1], *each.wrappers),
            settings=step.settings + each.settings,
            nested=each.nested or step.nested,
            shells=shells + each.shells,
            detached=each.detached or step.detached,
        )
        for each in inner.steps
    )
    return Script(tuple(within) or (step,), inner.whole)


class _Walk:
    def __init__(self, text: str) -> None:
        self.text = text
        self.found: list[_Written] = []
        self.operator = ""
        self.shells: tuple[int, ...] = ()
        self.prose: list[tuple[int, int]] = []

    def visit(self, node: "Node", nested: bool) -> None:
        kind = node.type
        if kind in _COMMANDS:
            self._take(node.children, self._begin(nested))
        elif kind == "test_command":
            test = self._begin(nested)
            self._substitutions(node)
            test.words = ["[", *self.text[node.start_byte : node.end_byte].split()[1:]]
            self.found.append(test)
        elif kind == "file_redirect":
            self._redirect(node, self.found.pop() if self.found else self._begin(nested))
        elif kind in _OPERATORS:
            self.operator = _OPERATORS.get(self.text[node.start_byte : node.end_byte], _OPERATORS[kind])
        elif kind in ("heredoc_body", "herestring_redirect"):
            # Their substitutions run before the command that they feed.
            fed = [self.found.pop()] if self.found else []
            self._substitutions(node)
            self._scripts_in(node, fed[0].words if fed else [])
            self.found += fed
            if kind == "heredoc_body" and node.end_byte - node.start_byte > _PROSE:
                self.prose.append((node.start_byte, node.end_byte - 1))
        else:
            outer, begun = self.shells, len(self.found)
            self.shells += (node.start_byte,) * (kind in _OWN_SHELLS)
            for child in node.children:
                for written in self.found[begun:] if child.type == "&" else ():
                    written.shells, written.detached = (*outer, child.start_byte, *written.shells), True
                begun = len(self.found)
                self.visit(child, nested or kind in _BLOCKS or kind in _SUBSTITUTIONS)
            self.shells = outer
            if kind == "negated_command" and self.found:
                self.found[-1].words.insert(0, "!")

    def _begin(self, nested: bool) -> _Written:
        written, self.operator = _Written(self.operator, nested, self.shells), "\n"
        return written

    def _scripts_in(self, body: "Node", fed: list[str]) -> None:
        """A here-document is one if a shell reads it. So are its backticks, unless its word is quoted."""
        text, scripts = self.text[body.start_byte : body.end_byte], []
        parts = body.parent.children if body.parent and "`" in text else ()
        if fed and program_of(fed[0]) in _SHELLS and all(word[:1] == "-" for word in fed[1:]):
            scripts = [text] * (body.type == "heredoc_body")
        elif any(each.type == "heredoc_start" and (each.text or b"")[:1] not in b"'\"\\" for each in parts):
            scripts = re.findall(r"\\.|`([^`]+)`", text)
        for script in filter(None, scripts):
            self.found.append(_Written("\n", True, (*self.shells, body.start_byte)))
            self.found[-1].words = ["eval", script]

    def _take(self, parts: "list[Node]", written: _Written, end: int = -1) -> None:
        """Add these parts to a command, which is then complete. The part before them stopped at `end`."""
        for part in parts:
            start, kind = part.start_byte, part.type
            # After some pipelines, and before a backslash, the grammar reads on past the end of a line.
            if end >= 0 and _LINE_BREAK.search(self.text, end, start + 1):
                self.found.append(written)
                written = _Written("\n", written.nested, self.shells)
            if kind == "file_redirect":
                self._redirect(part, written)
                written = self.found.pop()
            elif kind == "subshell":  # As in `time (make)`.
                self.visit(part, written.nested)
            elif kind != "comment":
                if kind != "word":
                    self._substitutions(part)
                if kind != "herestring_redirect":
                    joins = start == end and written.words and self.text[start] != "\n"
                    written.words.append((written.words.pop() if joins else "") + self._word(part))
            end = part.end_byte
        self.found.append(written)

    def _redirect(self, node: "Node", written: _Written) -> None:
        """The grammar gives a redirection all the words after it, though only the first is its file."""
        targets = node.children_by_field_name("destination")
        if targets:
            self._substitutions(targets[0])
            operator, path = self.text[node.start_byte : targets[0].start_byte], self._word(targets[0])
            if ">" in operator and path not in _NO_FILES and not (">&" in operator and path.isdigit()):
                written.outputs.append(path)
        self._take(targets[1:], written, targets[0].end_byte if targets else -1)

    def _substitutions(self, node: "Node") -> None:
        if node.type in _SUBSTITUTIONS:
            operator, self.operator = self.operator, "\n" if self.found else ""
            self.visit(node, nested=True)
            self.operator = operator
        elif node.child_count:
            text = self.text[node.start_byte : node.end_byte]
            for child in node.named_children if "(" in text or "`" in text else ():
                self._substitutions(child)

    def _word(self, node: "Node") -> str:
        kind, text = node.type, self.text[node.start_byte : node.end_byte]
        if kind == "word":
            return _ESCAPE.sub(r"\1", text) if "\\" in text else text
        if len(text) > _PROSE and kind in ("string", "raw_string", "ansi_c_string"):
            self.prose.append((node.start_byte + 1 + (text[0] == "$"), node.end_byte - 1))
        if kind == "raw_string":
            return text[1:-1]
        if kind == "ansi_c_string":
            return text[2:-1]
        if kind == "string":
            return _QUOTED_ESCAPE.sub(r"\1", text[1:-1]) if "\\" in text else text[1:-1]
        if kind in ("concatenation", "command_name", "variable_assignment"):
            return "".join(map(self._word, node.children))
        return text
