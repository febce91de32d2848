import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.reflect.markdown import parse
from support.causes import cause, said, write

PIP = "no, don't use pip, use uv"


def statements(text):
    return [(passage.line, passage.statement) for passage in parse("rules.md", text).passages]


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("- ```sh\n  make\n  ```\n- Use uv, never pip.", 4),
        ("1. Build:\n   ```sh\n   make\n2. Use uv, never pip.", 4),
        ("# Shop\n\n## Never use pip\n\nIt ignores the lock file.", 3),
        ("- Tools\n  - Never:\n    - use pip\n  - Be kind", 3),
        ("- Do not:\n  - In Python:\n    - use pip", 3),
        ("Do not:\n\n- guess\n  - at all\n- use pip", 5),
        ("**Never**\n\n- use pip", 3),
        ("Never do any of the following:\n* use pip", 2),
        ("| Do | Don't |\n|--|--|\n| tabs | spaces |\n| uv | pip |", 4),
        ("| Instead of | Use |\n|--|--|\n| `pip` | `uv` |", 3),
        ("| Topic | Rule |\n|--|--|\n| Python | Use uv, never pip |", 3),
        ("<important>\nuse uv, never pip\n</important>", 2),
        ("Tools\n\n    - Use uv, never pip.", 3),
        ("> [!NOTE]\n> Use uv, never pip.", 2),
        ("<!--\nold\n\n--> Use uv, never pip.", 4),
        ("Be ~~very\nvery~~ kind. Run `make\nall`. <!-- a\nb --> Yes.\nUse uv, never pip.", 5),
        ("---\nname: x\n---\n[a]: http://a.example\n\xa0\nUse uv, never pip.", 6),
        ("A form feed\f and a separator\u2028 end no line.\nUse uv, never pip.", 2),
    ],
)
def test_a_rule_counts_however_it_is_set(home, text, line):
    write(home / ".claude/CLAUDE.md", text)
    found = cause(said(PIP))
    assert (found.verdict, found.line) == ("ignored", line)


@pytest.mark.parametrize(
    "text",
    [
        "- ~~Use uv, never pip.~~",
        "- <del>Use uv,\n  never pip.</del>",
        "## ~~Never use pip~~",
        "| Rule |\n|--|\n| ~~Use uv, never pip~~ |",
        "- Be kind. <!-- Use uv, never pip. -->",
        "- Be kind.\n  <!--\n\n  - Use uv, never pip.\n  -->",
        "<rules>\n<!--\n\n- Use uv, never pip.\n-->\n</rules>",
        "---\ndescription: Use uv, never pip\n---",
    ],
)
def test_what_is_struck_out_or_commented_out_is_no_rule(home, text):
    write(home / ".claude/CLAUDE.md", text)
    assert cause(said(PIP, PIP)).verdict == "absent"


def test_a_ban_reaches_only_what_is_under_it():
    text = "- Never:\n  - Guess\n  - Don't lie\n  - Instead:\n    - ask\n- Test\n# Dos and don'ts\n- Lint"
    found = dict(statements(text))
    assert [found[line] for line in (2, 3, 5, 6, 8)] == ["Never guess", "Don't lie", "ask", "Test", "Lint"]


def test_markup_is_quoted_as_it_is_written():
    line = r"**Keep** `~~` and `<!-- x -->` in \~~[docs](a.md), &amp; a < b"
    assert statements(f"- [ ] {line}") == [(1, line)]


def test_a_heading_that_names_a_topic_states_no_rule(home):
    write(home / ".claude/CLAUDE.md", "## Commit messages\n## Co-authors\n## Before you commit")
    assert not any(
        passage.speaks for passage in parse("", "## Commit messages\n## Before you commit").passages
    )
    assert cause(said("never put ticket numbers in commit messages")).verdict == "absent"


def test_a_heading_or_a_row_is_not_reworded_as_a_list_item(home):
    write(home / ".claude/CLAUDE.md", "# Tools\n## Use uv instead of pip")
    found = cause(said(PIP))
    assert (found.verdict, found.section, found.rule) == ("ignored", "Tools", "")


STARTS = ["", "- ", "  - ", "1. ", "> ", "## ", "    ", "| ", "<!-- ", "~~", "`", "[a]: "]
ENDS = ["", ".", ":", " |", " -->", "~~", "`", "\n", "\n```", "\n---", "\n|-|", "\r", "\n\xa0", "  "]


@given(st.lists(st.tuples(st.sampled_from(STARTS), st.sampled_from(ENDS)), max_size=12))
def test_every_passage_starts_on_the_line_that_it_names(parts):
    text = "\n".join(f"{start}W{at}x{end}" for at, (start, end) in enumerate(parts))
    lines = text.replace("\r\n", "\n").replace("\r", "\n").split("\n")
    for passage in parse("", text).passages:
        first = next(filter(str.isalnum, passage.text), None)
        if first == "W":
            assert "W" + passage.text.split("W")[1].split("x")[0] + "x" in lines[passage.line - 1]
