"""An instruction file's Markdown as headings and passages that can be cited by line."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_block import StateBlock, html_block
from markdown_it.tree import SyntaxTreeNode

from debriefd.core.text import digest
from debriefd.reflect.words import plain, sentences, terms
from debriefd.sources.instructions import front_matter, is_yaml

_BINDING = (
    r"\b(always|never|must|should|shouldnt|dont|do not|avoid|prefer|instead of|rather than|required"
    r"|forbidden|mandatory|make sure|ensure|we use|not allowed|only (after|when|if|once)|go(es)? in)\b"
)
_NORMATIVE = re.compile(
    rf"{_BINDING}|^(only|before|after|all|every|no|use|run|keep|write|add|put|call|check|follow|update|create"
    r"|ask|read|include|name|wait"
    r"|place|store|return|wrap|start|end|list|sort|group|mention|link|set|leave|remove|delete|test|commit"
    r"|tag|bump|open|verify|confirm|reply|answer|respond|format|pin|make|stop|show|give|save|prefix)\b"
)
# "Commit messages" and "Before you commit" name a topic. "No emojis" and "Run the tests first" are rules.
_RULING_HEADING = re.compile(rf"{_BINDING}|^(no|use|only) |^(?!before |after )(\S+ ){{3}}")


@dataclass(frozen=True)
class Passage:
    """A paragraph, list item, heading, table row or line of code."""

    line: int
    text: str
    section: str
    lead: str = ""
    """What introduces it, as "Do not:" does a list and a header does a table; or else its heading."""
    kind: Literal["text", "heading", "row", "code"] = "text"
    """A line of code states a rule only together with its lead."""
    in_full: str = ""
    """The text with the "Never" that its list or column gives it, where there is one."""

    @property
    def code(self) -> bool:
        return self.kind == "code"

    @property
    def speaks(self) -> bool:
        """Whether it can state a rule by itself."""
        return bool(self.orders) if self.kind == "heading" else not self.code

    @property
    def statement(self) -> str:
        """What it says, in words that stand alone."""
        return self.in_full or self.text

    @property
    def name(self) -> str:
        """Stands for its words, wherever in whichever file they are."""
        return digest(self.statement)[:8]

    @cached_property
    def plain(self) -> str:
        return plain(self.statement)

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(self.text)

    @cached_property
    def orders(self) -> tuple[frozenset[str], ...]:
        """The terms of each sentence that tells the agent what to do, and does not just describe."""
        if self.code or (self.kind == "heading" and not _RULING_HEADING.search(self.plain)):
            return ()
        banned = self.plain.startswith("never ")
        return tuple(
            terms(sentence)
            for sentence in sentences(self.statement)
            if banned or any(_NORMATIVE.search(plain(clause)) for clause in re.split(r"[:,]\**\s", sentence))
        )


@dataclass(frozen=True, eq=False)
class Document:
    path: str
    headings: tuple[str, ...] = ()
    """Those under which a rule may be put: none of another tool's block."""
    passages: tuple[Passage, ...] = field(default=(), repr=False)
    former: bool = False
    """It holds what a transcript recorded and no file has now, so its lines cannot be cited by number."""
    front_matter: int = 0
    """The last line of an opening block between two rules of dashes, whether or not it is YAML."""
    is_generated: bool = False


_CHECKBOX = re.compile(r"^\[[ xX]\]\s+")
_TAG_ALONE = re.compile(r"</?[\w-]+(\s[^<>]*)?>")
# Each part stops at its own next opening, so that text with no closing mark takes linear time.
_HIDDEN = re.compile(
    r"(?P<kept>\\.|(?<!`)(`+)(?!`).{0,999}?(?<!`)\2(?!`))|<!--(?:(?!<!--).)*?-->"
    r"|~~(?=\S)(?:(?!~~).)*(?<=\S)~~|<(s|del|strike)\b(?:(?!<\3\b).)*?</\3>",
    re.DOTALL | re.IGNORECASE,
)
"""A comment or what is struck out, unless its mark is escaped or in code."""
_BAN = re.compile(
    r"\b(never|dont|do not|must not|not to|avoid|forbidden|prohibited|not allowed|donts|anti-?patterns)"
    r"( (ever|do|use))*( (any of )?(the following|these|this))?$"
)
_BOTH = re.compile(r"\b(dos?|always|patterns) (and|&|/|vs|or) ")
_ALLOWS = re.compile(r"\b(instead|always|do|prefer|use|except\w*|unless|allowed|good|why|because)\b")
_NEGATED = re.compile(r"\W*(never|dont|do not|no|avoid)\b")


def _comment(state: StateBlock, start: int, end: int, silent: bool) -> bool:
    """The only HTML block that hides text. Other tags, such as `<important>`, wrap ordinary Markdown."""
    opens = state.src.startswith("<!--", state.bMarks[start] + state.tShift[start])
    return opens and html_block(state, start, end, silent)


# A model reads an indented line as it reads any other, so indentation makes no code block.
_BLOCKS = MarkdownIt("commonmark", {"maxNesting": 100}).enable("table").disable(["code", "inline"])
_BLOCKS.block.ruler.at("html_block", _comment, {"alt": ["paragraph", "reference", "blockquote"]})


class _Lead(NamedTuple):
    text: str = ""
    bans: bool = False

    def then(self, text: str) -> "_Lead":
        """The lead of what is nested under `text`."""
        bans = _bans(text) or (self.bans and not _ALLOWS.search(plain(text)))
        return _Lead(f"{self.text} {text}".strip()[-200:], bans)


def parse(path: str, text: str) -> Document:
    """Front matter, comments and what is struck out are not passages: they state no rule."""
    text = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    block = front_matter(text)
    if is_yaml(block):
        text = "\n" * block.count("\n") + text[len(block) :]
    reader = _Reader()
    reader.read(SyntaxTreeNode(_BLOCKS.parse(text)), None)
    passages, owned = tuple(reader.passages), managed_lines(lines := text.split("\n"))
    headings = tuple(one.text for one in passages if one.kind == "heading" and one.line - 1 not in owned)
    matter = block.count("\n") + bool(block)
    return Document(path, headings, passages, front_matter=matter, is_generated=is_generated(lines))


_MARK = re.compile(r"\s*(?:<!--|\[//\]: #|# *(?:>>>|<<<|BEGIN |END ))")
_OPENS = re.compile(r"(?i)(?<![a-z])(?:begin|start|>>>)(?![a-z])")
_CLOSES = re.compile(r"(?i)(?<![a-z])(?:end|<<<)(?![a-z])")
_GENERATED = re.compile(
    r"(?i)^\W*(?:(?:note|warning)\W+)?(?:(?:this file|code) (?:is |was |has been )?)?"
    r"(?:auto-?|automatically )?generated\W+(?:by|from|with|file|do not)\b"
    r"|^\W*do not (?:edit|modify)\W*(?:$|this file|directly|by hand|manually)"
    r"|@generated|^\W*auto-?generated\W*$"
)


def managed_lines(lines: Sequence[str]) -> set[int]:
    """From 0: those between two marks, with the marks. The tool that wrote them will write them again."""
    owned: set[int] = set()
    opened: list[int] = []
    named: dict[str, int] = {}
    for at, line in enumerate(lines):
        is_mark = _MARK.match(line)
        # Some tools close `<!-- name -->` with `<!-- /name -->`, or write a tag of their own.
        name = re.match(r"\s*<(?:!-- *(/?)([\w:-]+)|(/?)(\w+-[\w-]+)>)", line)
        if name and (name[1] or name[3]) and (name[2] or name[4]) in named:
            owned.update(range(named.pop(name[2] or name[4]), at + 1))
        elif is_mark and opened and _CLOSES.search(line):
            owned.update(range(opened.pop(), at + 1))
        elif is_mark and _OPENS.search(line):
            opened.append(at)
        if name:
            named[name[2] or name[4]] = at
    return owned


def is_generated(lines: Sequence[str]) -> bool:
    """Whether its first lines say so, and are no item of a list, which would be a rule about other files."""
    owned = managed_lines(lines)
    top = [line[:300] for at, line in enumerate(lines[:8]) if at not in owned]
    return any(_GENERATED.search(line) for line in top if not line.startswith(("- ", "* ")))


class _Reader:
    def __init__(self) -> None:
        self.passages: list[Passage] = []
        self._headings: list[tuple[str, str]] = []
        """Those that are open, each after its tag."""

    @property
    def _section(self) -> str:
        return self._headings[-1][1] if self._headings else ""

    def read(self, parent: SyntaxTreeNode, outer: _Lead | None) -> None:
        """`outer` introduces `parent`. With None, only the heading does."""
        lead = outer
        for node in parent.children:
            start = node.map[0] + 1 if node.map else 0
            if node.type == "heading":
                self._heading(node, start)
                lead = outer = None
            elif node.type in ("paragraph", "html_block"):
                for line, text in _statements(_shown(node, start)):
                    self._add(line, text, lead if line > start else outer)
                    if text.rstrip("*_").endswith(":") or _is_label(text) or parent.type == "list_item":
                        lead = (outer or _Lead("", _bans(self._section))).then(text)
                    else:
                        lead = outer
            elif node.type == "fence":
                for line, text in enumerate(node.content.split("\n"), start + 1):
                    if text.strip():
                        self._add(line, text.strip(), lead, code=True)
            elif node.type == "table":
                self._table(node)
            else:
                self.read(node, lead)

    def _add(self, line: int, text: str, lead: _Lead | None, code: bool = False) -> None:
        under, bans = lead or (self._section, _bans(self._section))
        in_full = _forbidden(text) if bans and not text.rstrip("*_").endswith(":") else ""
        self.passages.append(Passage(line, text, self._section, under, "code" if code else "text", in_full))

    def _heading(self, node: SyntaxTreeNode, start: int) -> None:
        while self._headings and self._headings[-1][0] >= node.tag:
            self._headings.pop()
        # A line of dashes makes a heading of the whole paragraph above it.
        *above, (last, title) = _statements(_shown(node, start)) or [(start, "")]
        for line, text in above:
            self._add(line, text, None)
        if title:
            self.passages.append(Passage(last, title, self._section, self._section, "heading"))
            self._headings.append((node.tag, title))

    def _table(self, table: SyntaxTreeNode) -> None:
        (_, header), *rows = (
            (row.map[0] + 1, [_visible(cell.children[0].content)[0].strip() for cell in row.children])
            for part in table.children
            for row in part.children
            if row.map
        )
        for line, cells in rows:
            if text := " | ".join(filter(None, cells)):
                read = [_in_column(name, cell) for name, cell in zip(header, cells, strict=True) if cell]
                lead = " | ".join(header)
                self.passages.append(Passage(line, text, self._section, lead, "row", ", ".join(read)))


def _shown(node: SyntaxTreeNode, start: int) -> Iterator[tuple[int, str]]:
    """A block's lines by number, without what is hidden."""
    if node.type == "html_block":
        hidden, _, text = node.content.partition("-->")
        return enumerate(_visible(text), start + hidden.count("\n"))
    return enumerate(_visible(node.children[0].content), start)


def _visible(text: str) -> list[str]:
    """The lines of inline Markdown, without comments and what is struck out."""
    return _HIDDEN.sub(lambda found: found["kept"] or "\n" * found[0].count("\n"), text).split("\n")


def _statements(lines: Iterator[tuple[int, str]]) -> list[tuple[int, str]]:
    """People write a rule a line as often as they wrap one over several."""
    found: list[tuple[int, str]] = []
    for number, line in lines:
        text = _CHECKBOX.sub("", line.strip())
        if not any(char.isalnum() for char in text) or _TAG_ALONE.fullmatch(text):
            continue
        if found and _runs_on(found[-1][1], text):
            found[-1] = (found[-1][0], f"{found[-1][1]} {text}")
        else:
            found.append((number, text))
    return found


def _runs_on(before: str, line: str) -> bool:
    """Whether `line` is the rest of a sentence that was wrapped."""
    if before.rstrip("*_").endswith((".", "!", "?", ":", "|")) or len(before) > 2000:
        return False
    return line[0].islower() or (len(before) >= 60 and not line.startswith(("**", "|", "@")))


def _is_label(text: str) -> bool:
    """A line in bold serves as a heading."""
    return text.startswith("**") and text.find("**", 2) == len(text) - 2


def _bans(lead: str) -> bool:
    text = plain(lead[-200:].rstrip("*_:!. "))
    return bool(_BAN.search(text)) and not _BOTH.search(text)


def _forbidden(text: str) -> str:
    if _NEGATED.match(plain(text)):
        return text
    return f"Never {text[0].lower()}{text[1:]}" if text[1:2].islower() else f"Never {text}"


def _in_column(name: str, cell: str) -> str:
    if _bans(name) or plain(name) == "instead of":
        return _forbidden(cell)
    return f"Use {cell}" if plain(name) in ("use", "use instead", "prefer") else cell
