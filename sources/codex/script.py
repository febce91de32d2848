"""Finds the tool calls in a code-mode script, as far as its text shows them. Nothing is run."""

import re
from typing import Any, Final, NamedTuple

COMPUTED: Final = object()
"""Stands for a value that only running the script would give."""

_LONGEST = 1 << 20
_MOST_CALLS = 50
_DEEPEST = 8
_TOKEN = re.compile(
    r"""//[^\n]*+|/\*.*?(?:\*/|\Z)"""
    r"""|("(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|`(?:[^`\\]++|\\.)*+`?|[\w$]++|\S)""",
    re.DOTALL,
)
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})|u([0-9a-fA-F]{4})|u\{([0-9a-fA-F]{1,5})\}|(.))", re.DOTALL)
_ESCAPED = {"n": "\n", "t": "\t", "r": "\r", "b": "\b", "f": "\f", "v": "\v", "0": "\0", "\n": ""}
_INTERPOLATES = re.compile(r"(?<!\\)\$\{")
_WORDS = {"true": True, "false": False, "null": None}
_OPENERS, _CLOSERS = frozenset("([{"), frozenset(")]}")
_ENDS = _CLOSERS | {",", ";", "", "const", "let", "var", "await", "text", "return", "for", "if", "try"}


class Invocation(NamedTuple):
    tool: str
    argument: Any
    """Plain data, in which anything may be `COMPUTED`."""


def invocations(script: str) -> list[Invocation]:
    """Each `tools.NAME(…)` in the script, in the order written."""
    if "tools" not in script or len(script) > _LONGEST:
        return []
    return _Scanner([token for token in _TOKEN.findall(script) if token]).calls()


class _Scanner:
    def __init__(self, tokens: list[str]) -> None:
        self.tokens = [*tokens, "", "", "", ""]
        self.at = 0
        self.constants: dict[str, Any] = {}

    def calls(self) -> list[Invocation]:
        found: list[Invocation] = []
        tokens, bindings = self.tokens, 0
        for index, token in enumerate(tokens):
            if token == "const" and bindings < 4 * _MOST_CALLS:
                self.at, bindings = index + 3, bindings + 1
                self.constants[tokens[index + 1]] = self.value(0) if tokens[index + 2] == "=" else COMPUTED
            elif token == "tools" and tokens[index + 1] == "." and tokens[index + 3] == "(":
                self.at = index + 4
                found.append(Invocation(tokens[index + 2], {} if tokens[self.at] == ")" else self.value(0)))
                if len(found) == _MOST_CALLS:
                    break
        return found

    def value(self, depth: int) -> Any:
        """The expression at `at`, if it is a literal, a constant or a sum of strings."""
        value = self.term(depth)
        while isinstance(value, str) and self.tokens[self.at] == "+":
            self.at += 1
            more = self.term(depth)
            fits = isinstance(more, str) and len(value) + len(more) <= _LONGEST
            value = value + more if fits else COMPUTED
        return value if self.tokens[self.at] in _ENDS else COMPUTED

    def term(self, depth: int) -> Any:
        token = self.tokens[self.at]
        if token in ("{", "[") and depth < _DEEPEST:
            return self.collection(depth + 1)
        if not token or token in _OPENERS or token in _CLOSERS:
            return COMPUTED
        if (
            self.tokens[self.at : self.at + 3] == ["String", ".", "raw"]
            and self.tokens[self.at + 3][:1] == "`"
        ):
            token, self.at = self.tokens[self.at + 3], self.at + 4
            return COMPUTED if "${" in token else token[1:-1]
        self.at += 1
        if token[0] in "\"'`":
            return _string(token)
        if token.isdecimal():
            return int(token[:18])
        if token in _WORDS:
            return _WORDS[token]
        # A list or an object that is used twice could double in size at each step.
        known = self.constants.get(token, COMPUTED)
        return COMPUTED if depth and isinstance(known, dict | list) else known

    def collection(self, depth: int) -> Any:
        tokens = self.tokens
        is_object = tokens[self.at] == "{"
        fields: dict[str, Any] = {}
        items = []
        self.at += 1
        while tokens[self.at] and tokens[self.at] not in _CLOSERS:
            name = tokens[self.at].strip("\"'")
            if is_object and tokens[self.at + 1] == ":":
                self.at += 2
            items.append(self.value(depth))
            fields[name] = items[-1]
            self.skip_item()
        self.at += bool(tokens[self.at])
        return fields if is_object else items

    def skip_item(self) -> None:
        """Go past the next comma at this level, or up to the bracket that closes it."""
        depth = 0
        while (token := self.tokens[self.at]) and (depth or token not in _CLOSERS):
            self.at += 1
            if token == "," and not depth:
                return
            depth += (token in _OPENERS) - (token in _CLOSERS)


def _string(token: str) -> Any:
    if len(token) < 2 or token[-1] != token[0] or (token[0] == "`" and _INTERPOLATES.search(token)):
        return COMPUTED
    text = _ESCAPE.sub(_unescaped, token[1:-1])
    # Escapes give UTF-16 code units: join the pairs, and replace a half that has none.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace") if "\\u" in token else text


def _unescaped(found: re.Match[str]) -> str:
    code = found[1] or found[2] or found[3]
    return chr(int(code, 16)) if code else _ESCAPED.get(found[4], found[4])


def plain(value: Any) -> Any:
    """`value` with an ellipsis for whatever is computed."""
    if isinstance(value, dict):
        return {name: plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return "…" if value is COMPUTED else value
