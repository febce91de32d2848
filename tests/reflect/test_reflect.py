"""`reflect` and `triage`, from a log and an instruction file."""

import json
import os
import pty
import re
import stat
import subprocess
import sys
from pathlib import Path

import pytest

from debriefd.config import Config
from debriefd.outputs.log.entries import parse_log
from debriefd.outputs.shared_file import SharedFile
from support.causes import write
from support.claude import Transcript
from support.cli import run
from support.daemon import corrected
from support.reflection import FORCE_PUSHES, ONE_OFF, line, write_instructions, write_log


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def log():
    write_instructions()
    return write_log("# My log", *FORCE_PUSHES, ONE_OFF)


def reflect():
    """The report's text, and its findings by verdict."""
    result = json.loads(run("reflect", "--json").stdout)
    assert list(result) == ["report", "findings", "faults"]
    by_verdict = {}
    for finding in result["findings"]:
        by_verdict.setdefault(finding["verdict"], []).append(finding)
    return Path(result["report"]).read_text(), by_verdict


def entries():
    return parse_log(Config().reflection_log.read_bytes())


def cause_id():
    return reflect()[1]["ignored"][0]["id"]


def again(time="2099-01-01T00:00:00.000Z"):
    write_log(line("no, never force push to main", time=time, session="session-9"))


@pytest.mark.parametrize("content", [None, "", "# Notes only\n"])
def test_a_missing_or_empty_log_is_no_error(content):
    if content is not None:
        write_log().write_text(content)
    page, findings = reflect()
    assert findings == {}
    assert "No corrections so far" in page


def test_it_prints_only_the_path_of_a_private_report(log, home):
    report = Path(run("reflect", "--no-input").stdout.removesuffix("\n"))
    assert report.parent == home / ".claude/reflection/reports"
    assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d-\d\d-\d\d\.html", report.name)
    assert stat.S_IMODE(report.stat().st_mode) == 0o600


def test_no_report_overwrites_another(log):
    assert len({run("reflect").stdout for _ in range(3)}) == 3


def test_a_finding_gives_its_entries_and_the_line_that_was_ignored(log, home):
    page, findings = reflect()
    (finding,) = findings["ignored"]
    assert re.fullmatch("[0-9a-f]{8}", finding.pop("id"))
    assert finding.pop("fix")
    assert [each["text"] for each in finding.pop("evidence")] == [e.quote for e in entries()[:3]]
    assert finding == {
        "kind": "ignored",
        "rank": 1,
        "project": "shop",
        "title": "Never force push to main",
        "text": None,
        "context": "shop",
        "entries": [
            {"timestamp": e.timestamp, "session": e.session, "quote": e.quote} for e in entries()[:3]
        ],
        "recurrence": "across-sessions",
        "verdict": "ignored",
        "file": str(home / ".claude/CLAUDE.md"),
        "line": 4,
        "guard": None,
        "place": "user",
        "places": ["user", "guard"],
        "history": [],
    }
    assert "~/.claude/CLAUDE.md:4" in page
    assert "Never force push to main." in page
    assert [findings["none"][0][key] for key in ("file", "line", "fix")] == [None] * 3


def test_a_missing_rule_is_given_ready_to_paste():
    write_log(*FORCE_PUSHES)
    page, findings = reflect()
    rule = re.search(r'<pre class="paste"[^>]*>- (.*?)</pre>', page)[1]
    assert re.search("force.push", rule.lower())
    assert findings["absent"][0]["fix"].count(rule) == 1


@pytest.mark.parametrize(
    ("sessions", "expected"),
    [
        (("a", "b"), "across-sessions"),
        (("a", "a", None), "within-session"),
        (("a", None), "none"),
        ((None, "unknown"), "none"),
    ],
)
def test_unknown_sessions_count_for_no_recurrence(sessions, expected):
    write_log(*(line("never force push", time=f"2026-07-1{n}", session=id) for n, id in enumerate(sessions)))
    assert [each["recurrence"] for same in reflect()[1].values() for each in same] == [expected]


def test_no_cause_is_reported_at_once_and_a_cause_comes_back_until_answered(log):
    first = run("reflect").stdout.strip()
    assert [(entry.open, entry.report) for entry in entries()] == [(True, "")] * 3 + [(False, first)]
    page, findings = reflect()
    assert sorted(findings) == ["ignored", "tracked"]
    assert "1 from earlier reports" in page
    assert "Already tracked" not in page
    assert first in page


def test_a_story_is_written_with_the_status(log):
    id = cause_id()
    before = log.read_text()
    run("triage", id, "--story", "SHOP-7")
    covered = r"status: reported \(report: /\S+\.html, at: \d{4}-\S+Z\)( \| session: \S+) \| story: SHOP-7\n"
    assert re.subn(covered, r"status: open\1\n", log.read_text()) == (before, 3)
    page, findings = reflect()
    assert list(findings) == ["tracked"]
    assert "SHOP-7" in page
    assert 'class="card cause"' not in page


def test_a_tracked_group_is_reopened_by_a_new_entry(log):
    id = cause_id()
    run("triage", id, "--story", "SHOP-7")
    again()
    page, findings = reflect()
    assert [(each["id"], len(each["entries"])) for each in findings["ignored"]] == [(id, 4)]
    assert "Earlier corrections are tracked in SHOP-7" in page
    before = log.read_text()
    run("triage", id, "--decline")
    assert log.read_text().splitlines()[:-1] == before.splitlines()[:-1]
    assert entries()[-1].declined


@pytest.mark.parametrize("flag", ["--decline", "--fixed", "--wrong"])
def test_the_other_answers_are_logged_as_declined(log, flag):
    run("triage", cause_id()[:5], flag)
    assert [bool(entry.declined) and not entry.open for entry in entries()] == [True] * 3 + [False]
    assert list(reflect()[1]) == ["tracked"]


def test_a_fixed_finding_is_watched_for_recurrence(log):
    run("triage", cause_id(), "--fixed")
    assert "too early to say whether it worked, as the project has had no session since" in reflect()[0]
    again()
    assert "It has come back once" in reflect()[0]


def test_a_story_can_be_marked_fixed_later(log):
    id = cause_id()
    run("triage", id, "--story", "SHOP-7")
    before = log.read_bytes()
    run("triage", id, "--fixed")
    assert log.read_bytes() == before
    assert "You marked this fixed" in reflect()[0]


def test_what_was_no_correction_lends_no_weight_to_a_later_entry(log):
    run("triage", cause_id(), "--wrong")
    again()
    page, findings = reflect()
    assert [
        len(f["entries"]) for verdict, same in findings.items() if verdict != "tracked" for f in same
    ] == [1]
    assert "The log holds 2 corrections" in page


def test_an_answer_covers_only_what_the_report_showed(log):
    id = cause_id()
    again()
    run("triage", id, "--decline")
    assert [entry.open for entry in entries()] == [False] * 4 + [True]


def test_a_lesson_keeps_its_id_when_an_older_entry_joins_it(log):
    id = cause_id()
    log.write_text(line("never force push to main", time="2026-01-01T00:00:00Z") + "\n" + log.read_text())
    assert cause_id() == id
    run("triage", id, "--decline")
    assert not any(entry.open for entry in entries())


def test_triage_lists_what_is_open_when_not_on_a_terminal(log):
    assert "Run `debriefd reflect`" in run("triage").stdout
    id = cause_id()
    listing = run("triage").stdout
    assert listing.startswith(id)
    assert "CLAUDE.md:4" in listing
    run("triage", id, "--decline")
    assert run("triage").stdout == "Nothing is waiting for an answer.\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["zzzz", "--decline"], "lesson zzzz not found"),
        (["", "--decline"], "not found"),
        (["ID"], "give one of"),
        (["ID", "--fixed", "--wrong"], "only one of"),
        (["--decline"], "name the LESSON"),
        (["ID", "--story", " "], "story id is empty"),
    ],
)
def test_a_bad_answer_is_named_and_changes_nothing(log, arguments, message):
    id = cause_id()
    before = log.read_bytes()
    assert message in run("triage", *(id if word == "ID" else word for word in arguments), ok=False).stderr
    assert log.read_bytes() == before


def test_a_story_cannot_pass_for_a_field(log):
    id = cause_id()
    run("triage", id, "--story", "A | status: open\n- x")
    run("triage", id, "--story", "B | status: open")
    assert [entry.open for entry in entries()] == [False] * 4


def test_a_log_that_cannot_be_changed_still_gives_its_report(log, monkeypatch):
    def refuse(self, change):
        raise PermissionError(13, "Permission denied", str(self.path))

    monkeypatch.setattr(SharedFile, "edit", refuse)
    result = run("reflect")
    assert Path(result.stdout.strip()).is_file()
    assert f"{log}: Permission denied" in result.stderr


def test_no_entry_is_reported_if_the_report_cannot_be_written(log):
    Config().reflection_reports.write_text("a file in the way")
    assert "reports" in run("reflect", ok=False).stderr
    assert all(entry.open for entry in entries())


def on_a_terminal(*arguments, typed):
    ours, theirs = pty.openpty()
    try:
        os.write(ours, typed.encode())
        command = [sys.executable, "-m", "debriefd.cli", *arguments]
        return subprocess.run(
            command, stdin=theirs, stderr=theirs, stdout=subprocess.PIPE, check=True, timeout=60
        )
    finally:
        os.close(ours)
        os.close(theirs)


@pytest.mark.parametrize(
    ("arguments", "typed", "outcome"),
    [
        (["reflect"], "s\nSHOP-7\n", (False, "SHOP-7")),
        (["reflect"], "\x04", (True, "")),
        (["reflect", "--no-input"], "d\n", (True, "")),
        (["triage"], "d\n", (True, "")),
    ],
)
def test_on_a_terminal_it_asks(log, arguments, typed, outcome):
    reflect()
    printed = on_a_terminal(*arguments, typed=typed).stdout
    assert (entries()[0].open, entries()[0].story) == outcome
    assert (len(printed.split()) == 1) == (arguments[0] == "reflect")  # Into a pipe, `triage` only lists.


@pytest.mark.parametrize("logged_by", [("run", "--once"), ()])
def test_a_session_begun_in_a_subfolder_has_that_folders_rules(home, tmp_path, monkeypatch, logged_by):
    (tmp_path / "shop/.git").mkdir(parents=True)
    rules = write(tmp_path / "shop/pkg/CLAUDE.md", "- Use uv, never pip.\n")
    (begun := tmp_path / "shop/pkg/api").mkdir()
    corrected(Transcript(cwd=str(begun)).user("Fix it")).write(home)
    monkeypatch.chdir(begun)
    if logged_by:
        run(*logged_by)
    assert [finding["file"] for finding in reflect()[1]["ignored"]] == [str(rules)]
