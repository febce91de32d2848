import os
import resource
import signal
import sqlite3
from contextlib import suppress
from dataclasses import replace
from datetime import date

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from debriefd.config import Config
from debriefd.config.sections import PathSettings
from debriefd.core.errors import Problem
from debriefd.outputs.index import writer as module
from debriefd.outputs.index.document import IndexEntry, IndexLayout, parse, render
from debriefd.outputs.index.writer import append_sessions, recurring_patterns
from debriefd.processors.outcomes import SessionError
from debriefd.store.ledger import Ledger

TODAY = date(2026, 7, 10)
FOREIGN = """\
title: Append-Only Index of LLM Session Errors
batches:
  - date: 2026-07-01
    ide: claude
    sessions:
      - id: /r/old.jsonl
        errors:
          - type: weak-grounding
            position: line 88, offset 5, 1%, session size 500
    patterns: []
"""


class Killed(BaseException):
    pass


def error(moment="m1", line=88, signal="read `a.py`", evidence="proven", type="weak-grounding"):
    return SessionError(moment, type, signal, evidence, line, 102500)


def entry(name, *errors, **changes):
    whole = IndexEntry("claude", name, "/r", f"/r/{name}.jsonl", 410000, "Fix the cart total", list(errors))
    return replace(whole, **changes)


class Index:
    def __init__(self, folder):
        self.path, self.data = folder / "analysis" / "index.yaml", folder / "data"

    def append(self, *entries):
        with Ledger(self.data) as ledger:
            return append_sessions(self.path, ledger, entries, today=TODAY)

    def put(self, text):
        self.path.parent.mkdir(exist_ok=True)
        self.path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def lose_ledger(self):
        (self.data / "ledger.db").unlink()

    def load(self):
        return yaml.safe_load(self.path.read_bytes())

    def listed(self):
        """Each entry's file name and its number of errors."""
        sessions = [session for batch in self.load()["batches"] for session in batch["sessions"]]
        return [
            (each["id"].rpartition("/")[2].removesuffix(".jsonl"), len(each["errors"])) for each in sessions
        ]


@pytest.fixture
def index(tmp_path):
    return Index(tmp_path)


def test_the_format(index):
    assert index.append(entry("a", error(signal="read three paths that do not exist"))) == 1
    *lines, marks, patterns = index.path.read_text().splitlines()
    assert lines == [
        "title: Append-Only Index of LLM Session Errors",
        "batches:",
        "  - date: 2026-07-10",
        "    ide: claude",
        '    source: "/r"',
        '    sample: "went idle"',
        "    seed: null",
        '    taxonomy: "debriefd analyze --help"',
        "    sessions:",
        '      - id: "/r/a.jsonl"',
        "        ide: claude",
        "        size: 410000",
        '        context: "Fix the cart total"',
        "        errors:",
        "          - type: weak-grounding",
        '            signal: "read three paths that do not exist"',
        '            position: "line 88, offset 102500, 25%, session size 410000"',
        "            evidence: proven",
    ]
    assert marks.startswith("        # debriefd ")
    assert patterns == "    patterns: []"
    assert (index.path.stat().st_mode & 0o777, index.path.parent.stat().st_mode & 0o777) == (0o600, 0o700)


def test_a_batch_for_each_agent_and_root(index):
    message = replace(error("m2", 12), offset=None)
    index.append(entry("a"), entry("b", message, agent="opencode"), entry("c"), entry("d", root="/s"))
    batches = index.load()["batches"]
    assert [(each["ide"], each["source"], len(each["sessions"])) for each in batches] == [
        ("claude", "/r", 2),
        ("opencode", "/r", 1),
        ("claude", "/s", 1),
    ]
    assert batches[1]["sessions"][0]["errors"][0]["position"] == "message 12, session size 410000"


def test_the_share_of_a_compressed_file_is_of_its_text(index):
    index.append(entry("a", error(), size=9000, reach=205000))
    assert 'offset 102500, 50%, session size 9000"' in index.path.read_text()


def test_patterns_need_a_proven_cause_in_two_sessions(index):
    claim = {"type": "premature-confidence", "signal": "said `tests pass`"}
    index.append(
        entry("a", error("1"), error("2", 90), error("3", **claim)),
        entry("b", error("4", signal="read `b.py`"), error("5", **claim)),
        entry("c", error("6", evidence="hypothesis")),
        entry("d", error("7")),
    )
    [pattern] = index.load()["batches"][0]["patterns"]
    assert pattern == {
        "pattern": "weak-grounding: the agent guesses where `a.py` is or what it holds, and is wrong",
        "sessions": [1, 4],
    }


def test_patterns_across_batches(index):
    config = Config(paths=PathSettings(index=index.path))
    assert recurring_patterns(config) == []
    index.append(entry("a", error("1")))
    index.append(entry("a", error("1"), error("2", 90)))
    assert recurring_patterns(config) == []
    index.append(entry("b", error("3")))
    [pattern] = recurring_patterns(config)
    assert (pattern.sessions, pattern.last) == (["/r/a.jsonl", "/r/b.jsonl"], "2026-07-10")
    index.put("batches: [")
    assert recurring_patterns(config) == []


@pytest.mark.parametrize("mishap", ["none", "ledger lost", "saved without comments"])
def test_only_what_is_new(index, mishap):
    def append(*entries):
        if mishap == "ledger lost":
            index.lose_ledger()
        elif mishap == "saved without comments":
            index.put(yaml.safe_dump(index.load(), sort_keys=False))
        return index.append(*entries)

    assert index.append(entry("a", error()), entry("fork", error()), entry("a", error())) == 2
    assert append(entry("a", error())) == 0
    assert append(entry("fork", error())) == 0
    assert append(entry("a", error(line=3), path="/r/archived/a.jsonl")) == 0
    assert append(entry("a", error(), error("m2", 99))) == 1
    assert append(entry("later", error(), error("m2", 99))) == 1
    assert index.listed() == [("a", 1), ("fork", 0), ("a", 1), ("later", 0)]


def test_a_deleted_index_starts_again_but_a_deleted_error_stays_deleted(index):
    index.append(entry("a", error()))
    index.path.unlink()
    assert index.append(entry("a", error())) == 1
    text = index.path.read_text()
    index.put(text[: text.index("errors:")] + "errors: []\n" + text[text.index("        # debriefd") :])
    assert index.append(entry("a", error())) == 0


def test_what_another_program_indexed_is_not_repeated(index):
    index.put(FOREIGN)
    assert index.append(entry("fork", error()), entry("old", error())) == 1
    assert index.append(entry("old", error(), error("m2", 99))) == 1
    with index.path.open("a") as file:
        file.write("  - date: 2026-07-11\n    sessions:\n      - {id: /r/theirs.jsonl, errors: []}\n")
    assert index.append(entry("theirs"), entry("new")) == 1
    assert index.listed() == [("old", 1), ("fork", 0), ("old", 1), ("theirs", 0), ("new", 0)]


def test_the_file_is_parsed_only_after_someone_else_changed_it(index, monkeypatch):
    parsed = []
    monkeypatch.setattr(module, "parse", lambda data: parsed.append(data) or parse(data))
    index.put(FOREIGN)
    for name in "abc":
        index.append(entry(name))
    assert len(parsed) == 1
    index.put(index.path.read_text() + "  - [\n")
    for _ in range(2):
        with pytest.raises(Problem):
            index.append(entry("d"))
    assert len(parsed) == 2


@pytest.mark.parametrize(
    ("text", "follows"),
    [
        (FOREIGN.rstrip(), "\n  - date"),
        ("\ufeff" + FOREIGN, "\n      - id"),
        (FOREIGN.replace("\n", "\r\n"), "\r\n      - id"),
        ("\ufeff\r\n" + FOREIGN.replace("\n", "\r\n\r\n") + "  ", "\r\n      - id"),
        (f"---\n{FOREIGN}# The end", "\n      - id"),
        (yaml.safe_dump(yaml.safe_load(FOREIGN), sort_keys=False), "\n  sessions:\n  - id"),
        (yaml.safe_dump(yaml.safe_load(FOREIGN), sort_keys=False, indent=4), "\n    -   id"),
        (FOREIGN.replace("\n  ", "\n    "), "\n    - date"),
        (FOREIGN.replace("batches:", "batches: &all"), "\n  - date"),
    ],
)
def test_an_append_follows_the_file(index, text, follows):
    index.put(text)
    assert index.append(entry("old"), entry("a", error())) == 1
    assert index.append(entry("b")) == 1
    data = index.path.read_bytes()
    assert data.startswith(text.encode())
    assert follows.encode() in data[len(text.encode()) :]
    assert index.listed() == [("old", 1), ("a", 1), ("b", 0)]


@pytest.mark.parametrize("newline", ["\r\n", "\r"])
def test_a_moved_session_is_known_from_a_resaved_index_alone(index, newline):
    index.append(entry("a", error()))
    index.put(index.path.read_text().replace("\n", newline))
    index.data = index.data.with_name("another")
    assert index.append(entry("a", error(), path="/moved/a.jsonl")) == 0


@pytest.mark.parametrize(
    "text", ["", "\n\n", "\ufeff", "# Mine", "---\n", "title: Mine", "title: x\nbatches:"]
)
def test_an_index_without_batches(index, text):
    index.put(text)
    index.append(entry("a"))
    assert index.path.read_bytes().startswith(text.encode())
    assert index.listed() == [("a", 0)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (FOREIGN.replace("ide: claude", 'ide: "claude'), "line 4: not valid YAML"),
        (FOREIGN.replace("    ide:", "   ide:"), "line 4: not valid YAML"),
        (FOREIGN.replace("claude", "\x01"), "line 4: not valid YAML"),
        (FOREIGN.replace("claude", "café").encode("latin-1"), "line 4: not UTF-8"),
        (FOREIGN + "---\nother: 1\n", "line 11: not valid YAML"),
        (FOREIGN + "...\n", "line 11: nothing can follow"),
        (FOREIGN + "owner: me\n", "line 11: `batches` must be the last key"),
        ("title: x\nbatches: []\n", "line 2: .* delete what follows `batches:`"),
        ("title: x\nbatches: 3\n", "line 2: `batches` is not a list"),
        ('{"title": "x", "batches": []}', "line 1: the index is in flow style"),
        pytest.param("title: x\nbatches: " + "[" * 200_000, "line 2: .*nest", id="brackets"),
        pytest.param("batches:\n" + "- " * 200_000, "line 2: nested too deeply", id="dashes"),
        ("Some notes\n", "line 1: not an error index"),
    ],
)
def test_an_unusable_index_is_left_alone_until_mended(index, text, message):
    index.put(text)
    before = index.path.read_bytes()
    with pytest.raises(Problem, match=f"index.yaml: {message}"):
        index.append(entry("a"))
    assert index.path.read_bytes() == before
    index.put(FOREIGN)
    assert index.append(entry("a")) == 1


@given(st.text(st.characters(exclude_categories=["Cs"])) | st.sampled_from(["a id: b", "\n# debriefd", "09"]))
def test_any_text_stays_text(text):
    session = IndexEntry("claude", "a", text, text + "x", 1, text, [error(signal=text)])
    data = "\n".join(["batches:", *render({"0" * 12: session}, TODAY, text, 7, IndexLayout())]).encode()
    [loaded] = yaml.safe_load(data)["batches"][0]["sessions"]
    assert (loaded["id"], loaded["context"], loaded["errors"][0]["signal"]) == (text + "x", text, text)
    assert data.count(b" id:") == 1
    assert parse(data).marks == ["0" * 12]


def test_a_path_that_is_not_utf8(index):
    assert [index.append(entry("a", path="/r/\udcff.jsonl")) for _ in range(2)] == [1, 0]
    assert index.listed() == [("?", 0)]


def test_a_link_is_written_through(index, tmp_path):
    index.path.parent.mkdir()
    index.path.symlink_to(tmp_path / "synced" / "real.yaml")
    index.append(entry("a"))
    assert index.path.is_symlink()
    assert index.listed() == [("a", 0)]


def test_a_fifo_or_a_blocked_folder_is_named(index):
    index.path.parent.touch()
    with pytest.raises(Problem, match="Not a directory"):
        index.append(entry("a"))
    index.path.parent.unlink()
    index.path.parent.mkdir()
    os.mkfifo(index.path)
    with pytest.raises(Problem, match="not a regular file"):
        index.append(entry("a"))
    index.path.unlink()
    assert index.append(entry("a")) == 1


def die_after(monkeypatch, count):
    write = os.write

    def dying(descriptor, data):
        write(descriptor, data[:count])
        raise Killed

    monkeypatch.setattr(os, "write", dying)


@pytest.mark.parametrize("start", ["", FOREIGN])
def test_a_kill_at_any_byte_ends_as_a_clean_run_does(tmp_path, monkeypatch, start):
    entries = entry("a", error(signal="прочитал")), entry("b")
    clean = Index(tmp_path)
    clean.put(start)
    clean.append(*entries)
    for count in [*range(0, 700, 23), 10_000]:
        (tmp_path / str(count)).mkdir()
        index = Index(tmp_path / str(count))
        index.put(start)
        for cut in (count, 5):  # The second kill may come while the first is being mended.
            with monkeypatch.context() as patch, suppress(Killed):
                die_after(patch, cut)
                index.append(*entries)
        index.append(*entries)
        assert index.path.read_bytes() == clean.path.read_bytes()
        assert [file for file in index.data.iterdir() if b"cart total" in file.read_bytes()] == []


def test_another_program_appends_between_a_kill_and_the_retry(index, monkeypatch):
    index.put(FOREIGN)
    with monkeypatch.context() as patch:
        die_after(patch, 0)
        with pytest.raises(Killed):
            index.append(entry("a", error()))
    index.put(FOREIGN + "  - date: 2026-07-11\n    sessions:\n      - {id: /r/theirs.jsonl, errors: []}\n")
    index.append(entry("a", error()))
    assert index.listed() == [("old", 1), ("theirs", 0), ("a", 1)]


@pytest.mark.parametrize("failing", [1, 2])
def test_a_ledger_that_fails_at_any_write(index, monkeypatch, failing):
    update, calls = Ledger.update, []

    def flaky(ledger, entries):
        calls.append(entries)
        if len(calls) == failing:
            raise sqlite3.OperationalError("database or disk is full")
        update(ledger, entries)

    monkeypatch.setattr(Ledger, "update", flaky)
    with pytest.raises(sqlite3.OperationalError):
        index.append(entry("a", error()))
    index.append(entry("a", error()))
    assert index.listed() == [("a", 1)]


def test_a_write_that_does_not_fit_is_taken_back(index):
    text = FOREIGN + "# padding, to be larger than the ledger\n" * 5000
    index.put(text)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (len(text) + 100, limits[1]))
    try:
        with pytest.raises(Problem, match="File too large"):
            index.append(entry("a", error()))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert index.path.read_text() == text
    index.append(entry("a", error()))
    assert index.listed() == [("old", 1), ("a", 1)]
