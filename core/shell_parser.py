"""Takes a command line apart into the commands that the shell would run. Import it from `shell`."""

import re
from functools import cache, lru_cache
from typing import TYPE_CHECKING, NamedTuple

# Commands that only run another: `sudo`, `timeout 60`, `uv run`, `bash -c`.

ASSIGNMENT = re.compile(r"[A-Za-z_]\w*\+?=")

# Each wrapper's words, with those of its options that take a value.
_WRAPPERS = {
    tuple(name.split()): frozenset(valued.split())
    for name, valued in {
        **dict.fromkeys(("!", "nohup", "command", "builtin", "setsid", "stdbuf", "caffeinate"), ""),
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
_NO_FILES = frozenset({"/dev/null", "/dev/stdout", "/dev/stderr", "/dev/tty", "$null"})
_LINE_BREAK = re.compile(r"(?<!\\)(?<!\\\r)\n")
# Before a letter a backslash is kept: there it is far more often part of a Windows path.
_ESCAPE = re.compile(r"\\\n|\\(\W)|^\s*\\")
_QUOTED_ESCAPE = re.compile(r'\\\n|\\([$`"\\])')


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

    @property
    def program(self) -> str:
        return program_of(self.words[0])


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
    import tree_sitter_bash
    from tree_sitter import Language, Parser

    return Parser(Language(tree_sitter_bash.language()))


@lru_cache(maxsize=512)
def _parse(command: str, depth: int) -> Script:
    """Cached, since a source asks about a batch of calls, and then each processor does."""
    # One byte a character makes the tree's offsets those of the string.
    root = _parser().parse(command.encode("ascii", "replace")).root_node
    walk, whole = _Walk(command), not root.has_error
    try:
        walk.visit(root, nested=False)
    except RecursionError:
        whole = False
    scripts = [_unwrapped(each, depth) for each in walk.found if each.words or each.outputs]
    found = tuple(step for script in scripts for step in script.steps)
    return Script(found, whole and all(script.whole for script in scripts), tuple(sorted(walk.prose)))


class _Written:
    """A simple command as it stands in the text."""

    def __init__(self, joined_by: str, nested: bool) -> None:
        self.joined_by, self.nested = joined_by, nested
        self.words: list[str] = []
        self.outputs: list[str] = []


def _unwrapped(written: _Written, depth: int) -> Script:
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
    step = Step(
        words, written.joined_by, tuple(written.outputs), tuple(wrappers), tuple(settings), written.nested
    )
    text = inner_script(words)
    if not text or depth == _DEEPEST:
        return Script((step,), not text)
    inner = _parse(text, depth + 1)
    within = (
        each._replace(
            joined_by=each.joined_by or step.joined_by,
            outputs=each.outputs + step.outputs,
            wrappers=(*step.wrappers, words[:2] if words[0] != "eval" else words[:1], *each.wrappers),
            settings=step.settings + each.settings,
            nested=each.nested or step.nested,
        )
        for each in inner.steps
    )
    return Script(tuple(within) or (step,), inner.whole)


class _Walk:
    def __init__(self, text: str) -> None:
        self.text = text
        self.found: list[_Written] = []
        self.operator = ""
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
            self.operator = _OPERATORS[kind]
        elif kind in ("heredoc_body", "herestring_redirect"):
            # Their substitutions run before the command that they feed.
            fed = [self.found.pop()] if self.found else []
            self._substitutions(node)
            self.found += fed
            if kind == "heredoc_body" and node.end_byte - node.start_byte > _PROSE:
                self.prose.append((node.start_byte, node.end_byte - 1))
        else:
            for child in node.children:
                self.visit(child, nested or kind in _BLOCKS or kind in _SUBSTITUTIONS)
            if kind == "negated_command" and self.found:
                self.found[-1].words.insert(0, "!")

    def _begin(self, nested: bool) -> _Written:
        written, self.operator = _Written(self.operator, nested), "\n"
        return written

    def _take(self, parts: "list[Node]", written: _Written, end: int = -1) -> None:
        """Add these parts to a command, which is then complete. The part before them stopped at `end`."""
        for part in parts:
            start, kind = part.start_byte, part.type
            # After some pipelines, and before a backslash, the grammar reads on past the end of a line.
            if end >= 0 and _LINE_BREAK.search(self.text, end, start + 1):
                self.found.append(written)
                written = _Written("\n", written.nested)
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
