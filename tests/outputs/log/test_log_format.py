import re
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.outputs.log.entries import Cover, LogEntry, cover_entries, format_entry, parse_line, parse_log
from support.reflection import TIME, line

HEAD = f"- **{TIME}** | context: shop | trigger: repeat"
PLAIN = LogEntry(TIME, "shop", "repeat", "run the tests", "s1")
AT = "2026-07-11T04:00:00.000Z"
REPORTED = f"status: reported (report: /r/a, b (1).html, at: {AT})"
COVERED = replace(PLAIN, open=False, report="/r/a, b (1).html", reported_at=AT)
COVER = Cover("/r/new.html", AT)
NEW = f"status: reported (report: /r/new.html, at: {AT})"


def cover_all(data, cover=COVER):
    return cover_entries(data, {entry.key: cover for entry in parse_log(data)})


def test_an_entry_is_written_in_the_documented_form():
    assert format_entry(TIME, "skill notes", "prohibition", "don't tag\nyet", "3a54") == (
        f"- **{TIME}** | context: skill notes | trigger: prohibition | don't tag yet"
        " | status: open | session: 3a54"
    )


@pytest.mark.parametrize(
    ("rest", "expected"),
    [
        ("run the tests | status: open | session: s1", PLAIN),
        ("run the tests | session: s1", PLAIN),
        ("run the tests | session: s1 | status: open", PLAIN),
        ("run the tests|Status: Open|session:s1 |  ", PLAIN),
        (f"run the tests | {REPORTED} | session: s1".replace(" ", "\xa0"), COVERED),
        ("run the tests | status: | session: s1", PLAIN),
        ("run the tests | status: open | session: s1 | seen by: nobody", PLAIN),
        ("run the tests | status: open", replace(PLAIN, session="unknown")),
        ("run the tests", replace(PLAIN, session="unknown")),
        (f"run the tests | {REPORTED} | session: s1", COVERED),
        (f"run the tests | {REPORTED} | session: s1 | story: S-1", replace(COVERED, story="S-1")),
        (f"run the tests | {REPORTED} | story: S-1 | session: s1", replace(COVERED, story="S-1")),
        (f"run the tests | {REPORTED} | session: s1 | declined: {AT}", replace(COVERED, declined=AT)),
        (f"run the tests | {REPORTED} | declined: {AT} | session: s1", replace(COVERED, declined=AT)),
        ("run the tests | status: done | session: s1", replace(PLAIN, open=False)),
        ("use a | b | status: open | session: s1", replace(PLAIN, quote="use a | b")),
        ("use a \\| b | session: s1", replace(PLAIN, quote="use a | b")),
        ("a | status: reported | status: open | session: s1", replace(PLAIN, quote="a | status: reported")),
        ("status: still down | session: s1", replace(PLAIN, quote="status: still down")),
        ("status: open | session: s1", replace(PLAIN, quote="")),
    ],
)
def test_every_form_is_read(rest, expected):
    assert parse_line(f"{HEAD} | {rest}") == expected


def test_no_break_spaces_read_as_spaces():
    assert parse_line(f"{HEAD} | run the tests | status: open | session: s1".replace(" ", "\xa0")) == PLAIN


def test_what_others_wrote_is_masked_and_printable():
    entry = parse_line(line("use ghp_abcdefgh12345678 \x1b[2J", context="Ops: night shift", trigger="sigh"))
    assert (entry.quote, entry.context, entry.trigger) == (
        "use {REDACTED-ghp_} �[2J",
        "Ops: night shift",
        "sigh",
    )


@pytest.mark.parametrize(
    "text", ["# Log", "- **Note** | context: x", "- **2026-07-10** was a Friday", "", "|"]
)
def test_other_lines_are_no_entries(text):
    assert parse_line(text) is None


@pytest.mark.parametrize(
    "quote",
    [
        "x | status: reported (report: a, at: b) | session: other",
        "session: other",
        "a\n- **2026-01-01** | context: b",
    ],
)
def test_a_quote_cannot_pass_for_a_field(quote):
    written = format_entry(TIME, quote, "repeat", quote, "s1")
    assert [written.count(each) for each in ("|", "status:", "session:", "context:", "\n")] == [5, 1, 1, 1, 0]


@pytest.mark.parametrize(
    "quote", ["<img src=x>", "\\<b>", "![a](http://example.invalid/x)", "a < b, C:\\new"]
)
def test_markup_is_escaped_for_markdown_and_read_back(quote):
    written = format_entry(TIME, "shop", "repeat", quote, "s1")
    assert not re.search(r"(?<!\\)(\\\\)*<\w|\]\(", written)
    assert parse_line(written).quote == quote


@pytest.mark.parametrize(
    "save",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: b"\n" + data.replace(b"\n", b"\n\n \n"),
        lambda data: data.replace(b"\n", b"  \n"),
        lambda data: data.rstrip(),
    ],
    ids=["bom", "crlf", "cr", "blank-lines", "trailing-blanks", "no-final-newline"],
)
def test_a_log_reads_and_changes_alike_however_it_was_saved(save):
    clean = (
        f"{line('one')}\n{line('two', status=None)}\n{line('three', status=None, session=None)}\n".encode()
    )
    cover = replace(COVER, story="S-1")
    assert len(parse_log(clean)) == 3
    assert parse_log(save(clean)) == parse_log(clean)
    assert cover_all(save(clean), cover) == save(cover_all(clean, cover))


def test_a_status_change_keeps_legacy_and_foreign_lines_byte_for_byte():
    others = [
        b"# Notes \xff\xfe in Latin-1: caf\xe9\r\n",
        f"{HEAD} | done | {REPORTED} | story: S-1 | session: s1\n".encode(),
        f"{HEAD} | left \u2028 alone\n".encode(),
        b"\x00\t no newline",
    ]
    before = [
        f"{HEAD} | a\udce9 |  status:  open | session: s1 \r\n",
        f"{HEAD} | b\n",
        f"{HEAD} | c | session: s1\n",
    ]
    after = [
        f"{HEAD} | a\udce9 |  {NEW.replace(': ', ':  ', 1)} | session: s1 | declined: {AT} \r\n",
        f"{HEAD} | b | {NEW} | declined: {AT}\n",
        f"{HEAD} | c | {NEW} | session: s1 | declined: {AT}\n",
    ]

    def woven(ours):
        return b"".join(
            a + b.encode(errors="surrogateescape") for a, b in zip(others, [*ours, ""], strict=True)
        )

    keys = [entry.key for entry in parse_log(woven(before)) if "alone" not in entry.quote]
    assert cover_entries(woven(before), dict.fromkeys(keys, replace(COVER, declined=True))) == woven(after)


PIECES = st.sampled_from(
    [
        *"|\\ \t\n\r\x00\u2028\x85\xa0()éx",
        *(" | ", "\\|", "<b", "](", "open", "- **", "sk-abcdefgh12345678", f"\n{HEAD}", REPORTED),
        *("status: open", "status:", "status: reported", "session: s", "story: 1", "declined: 2"),
        *("context: c", "trigger: t"),
    ]
)
TEXT = st.lists(PIECES | st.text(max_size=3), max_size=14).map("".join)


@settings(max_examples=300)
@given(TEXT, TEXT)
def test_whatever_is_written_reads_back_as_one_open_entry(context, quote):
    written = format_entry(TIME, context, "repeat", quote, "s1")
    (entry,) = parse_log(written.encode())
    assert (entry.timestamp, entry.trigger, entry.session, entry.open) == (TIME, "repeat", "s1", True)
    assert (entry.story, entry.declined) == ("", "")
    # Joiners are kept: Persian and emoji need them.
    assert written.replace("\u200c", "").replace("\u200d", "").isprintable()


@settings(max_examples=500)
@given(TEXT, st.binary(max_size=4), TEXT)
def test_any_bytes_parse_and_covering_them_changes_only_the_status(start, noise, end):
    data = f"{HEAD} | {start}".encode() + noise + end.encode()
    changed = cover_all(data, replace(COVER, story="S-1"))
    before, after = parse_log(data), parse_log(changed)
    assert [(entry.key, entry.context) for entry in after] == [(entry.key, entry.context) for entry in before]
    assert not any(entry.open for entry in after)
    assert len(changed) >= len(data)
    assert all(entry.quote.isprintable() for entry in before)
    assert cover_all(changed) == changed


@pytest.mark.parametrize("filler", [" ", "|", "\\", "| status: reported (", "(report: ", ", at: "])
def test_a_huge_line_is_read(filler):
    (entry,) = parse_log(f"{HEAD} | a{filler * 20_000}b | status: open | session: s1".encode())
    assert (entry.session, entry.open) == ("s1", True)
