import json
import os
import re
import subprocess

import pytest
from markdown_it import MarkdownIt

from support.claude import SESSION, Transcript
from support.cli import run
from support.daemon import stuck


@pytest.fixture
def project(home, monkeypatch):
    folder = home / "shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def busy(**options):
    session = Transcript(**options).user("Fix the cart").think("hmm")
    session.together(("Read", {"file_path": "a.py"}), ("Read", {"file_path": "b.py"})).read(
        "a.py", "an error"
    )
    return (
        session.edit("a.py").bash("make", "boom", code=2).delegate("Look around", "Fine. " * 50).say("Done.")
    )


def test_the_sections_in_order(home, project):
    path = busy().write(home)
    path.write_bytes(path.read_bytes() + b"{broken\n")
    output = run("report", "--session", path, "--verbose", "--save").stdout
    saved = project / output.splitlines()[-1]
    assert re.fullmatch(r"11111111-\d{8}-\d{6}\.md", saved.name)
    assert re.findall(r"(?m)^(?:#.*|Skipped.*)", saved.read_text()) == [
        "## Session Report — 11111111",
        "### Tool Activity (6 tool calls)",
        "### Sub-Agent Delegation (1 Agent calls)",
        "### File Footprint",
        "### Diagnostics",
        "### Suggested Next Action",
        "Skipped records: 1 (not JSON: 1)",
        "## Timeline",
        "## Raw Counts (machine-readable)",
    ]
    assert "| Read | 3 | 2 distinct files; most repeated `a.py` ×2; 2 parallel, 1 sequential |" in output
    assert "| 1 | Explore | Look around | unknown |" in output
    assert "**Turn 2** · 2026-07-10T14:00:03.000Z (+2s) · 0 thinking characters · ✓ parallel" in output
    assert "Raw Counts" not in output


def test_counts(home):
    report = json.loads(run("report", "--session", busy().write(home), "--json").stdout)
    assert report["skipped"] == 0
    assert report["counts"] == {
        "sessionId": SESSION,
        "firstTs": "2026-07-10T14:00:01.000Z",
        "lastTs": "2026-07-10T14:00:15.000Z",
        "cwd": "/srv/shop",
        "gitBranch": "main",
        "records": 15,
        "toolCounts": [
            {"tool": "Read", "count": 3},
            *({"tool": t, "count": 1} for t in ("Edit", "Bash", "Agent")),
        ],
        "distinctReads": 2,
        "distinctEdits": 1,
        "topReads": [{"path": "/srv/shop/a.py", "count": 2}, {"path": "/srv/shop/b.py", "count": 1}],
        "agentCalls": [{"sub": "Explore", "prompt": "Look around"}],
        "bashCmds": ["make"],
        "turnLens": [0, 2, 1, 1, 1, 1, 0],
        "thinkingChars": 3,
        "errorResults": 1,
        "failedResults": 1,
        "totalResults": 6,
    }


def test_a_clean_session_says_so_and_what_could_not_be_judged(home):
    output = run("report", "--session", Transcript().user("Hi").say("Hello.").write(home)).stdout
    assert "None — execution shape is clean." in output
    assert "D-LOOP-01 could not be judged" in output


def test_a_transcripts_text_stays_text(home):
    nasty = "<b>x</b> | ![i](u) `c` *e* \\| \x1b[2J\n# h"
    session = (
        Transcript(branch=nasty).user(nasty).delegate(nasty, "None.", kind=nasty).call(nasty, {"a": nasty})
    )
    text = run("report", "--session", stuck(session, nasty).read(nasty).write(home), "--verbose").stdout
    html = MarkdownIt("commonmark").enable("table").render(text)
    assert not re.search("<b>|<img|<em>|<h1>|\x1b", html)
    assert re.findall(r"<tr>.*?</tr>", html, re.DOTALL)[1].count("sequential</td>") == 1


def test_saved_reports_stay_out_of_git_and_are_not_overwritten_unasked(home, project, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    path = busy().write(home)
    result = run("report", "--session", path, "--json", "--save")
    assert json.loads(result.stdout)["counts"]
    assert subprocess.run(["git", "status", "--porcelain"], capture_output=True, check=True).stdout == b""
    saved = project / result.stderr.strip()
    saved.write_text("mine")
    monkeypatch.setattr("debriefd.cli.report._stamp", lambda: saved.stem[9:])
    assert "Overwrite" in run("report", "--session", path, "--save", input="n\n", ok=False).stderr
    assert saved.read_text() == "mine"


def test_the_default_is_the_live_session_else_the_projects_newest(home, project, monkeypatch):
    for number in range(6):
        path = Transcript(f"session{number}", str(project)).user(f"Task {number} " + "x" * 80).write(home)
        os.utime(path, (1e9 + number, 1e9 + number))
    Transcript("elsewhere").user("Other project").write(home)
    assert "Report — session5" in run("report").stdout
    lines = run("report", "--list", "--session", "ignored").stdout.splitlines()
    assert [line[:8] for line in lines] == [f"session{number}" for number in (5, 4, 3, 2, 1)]
    assert len(lines[0].split("  ")[2]) == 60
    assert "Other project" in run("report", "--list", "--all-projects").stdout
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "session2")
    assert "Report — session2" in run("report").stdout


def test_each_error_has_its_own_line(home, project):
    def error(*flags):
        (line,) = run("report", *flags, ok=False).stderr.splitlines()
        return line

    assert re.search(r"no transcript folder: tried \S+-home-shop ", error())
    folder = Transcript(cwd=str(project)).path(home).parent
    folder.mkdir(parents=True)
    assert "folder is empty" in error()
    for name in ("abc1", "abc2"):
        Transcript(name).user("Hi").write(home)
    assert "not found. See `debriefd report --list`" in error("--session", "xyz")
    assert "ambiguous" in error("--session", "abc")
    assert (
        error("--session", folder / "x.jsonl")
        == f"Error: cannot read {folder}/x.jsonl: No such file or directory"
    )
    (folder / "x.jsonl").write_text("hello", encoding="utf-16")
    assert "UTF-16" in error("--session", folder / "x.jsonl")
