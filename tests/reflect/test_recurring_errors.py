"""Recurring errors, from transcripts to the report, `triage` and the night."""

import os
import shutil
import time
from datetime import UTC, datetime
from pathlib import Path

import pytest
import yaml

from debriefd.config import Config
from debriefd.daemon.nightly import run_nightly
from debriefd.reflect.text import SECONDHAND
from support.cli import run, write_config
from support.faults import NO_PYTHON, reflected, session, stumbling

TITLE = "`python` fails: python: command not found"
RULE = "If `python` fails with “python: command not found”, what works is `python3`."


@pytest.fixture
def shop(home, monkeypatch):
    folder = home / "shop"
    folder.mkdir()
    (folder / "CLAUDE.md").write_text("# Shop\n\n## Tools\n\n- Use ruff.\n")
    monkeypatch.chdir(home)
    return folder


@pytest.fixture
def transcripts(home, shop):
    return [stumbling(n, shop).write(home) for n in (1, 2, 3)]


def page():
    return Path(reflected()["report"]).read_text()


def ours_holding(home, text):
    files = [file for file in home.rglob("*") if file.is_file() and file.suffix != ".jsonl"]
    return [file for file in files if text.encode() in file.read_bytes()]


def test_a_fault_is_named_with_what_worked_and_the_line_to_add(transcripts, shop):
    [fault] = reflected()["faults"]
    assert fault.pop("fix").endswith(f"no context until then. {SECONDHAND}\n\n- {RULE}")
    assert fault.pop("id") in run("triage").stdout
    assert [(each["kind"], each["turn"]) for each in fault.pop("evidence")] == [("error", 1)] * 3
    assert fault == {
        "kind": "error",
        "rank": 1,
        "title": TITLE,
        "text": RULE,
        "project": "shop",
        "error": NO_PYTHON,
        "sessions": [path.stem for path in transcripts],
        "worked": "python3 tools/job3.py",
        "verdict": "absent",
        "file": str(shop / "CLAUDE.local.md"),
        "place": "reminder",
        "places": ["reminder", "local", "project", "user"],
        "history": [],
    }
    told = run("reflect").stderr
    assert f"In shop, 3 sessions ran into “{NO_PYTHON}”. Suggested rule: “{RULE}”" in told
    shared = run("triage", reflected()["faults"][0]["id"], "--place", "project").stdout
    assert 'Add this rule to ~/shop/CLAUDE.md, under "Tools"' in shared


def test_the_line_goes_in_the_file_that_the_agent_reads(transcripts, shop):
    (shop / "CLAUDE.md").rename(shop / "AGENTS.md")
    run("triage", reflected()["faults"][0]["id"], "--place", "project")
    assert reflected()["faults"][0]["file"] == str(shop / "AGENTS.md")


def test_deleted_worktrees_count_as_their_project(home, shop):
    for number in (1, 2, 3):
        stumbling(number, home / f".codex/worktrees/{number}abc/shop").write(home)
    own = str(home / ".claude/CLAUDE.md")
    assert [(each["project"], each["file"]) for each in reflected()["faults"]] == [("shop", own)]
    session(4, shop).bash("ls").write(home)
    assert reflected()["faults"][0]["file"] == str(shop / "CLAUDE.local.md")


@pytest.mark.parametrize("seen_by", [("reflect",), ("run", "--once", "--idle-after", "0s")])
def test_it_outlives_the_transcripts(transcripts, seen_by):
    run(*seen_by)
    for path in transcripts:
        path.unlink()
    assert len(reflected()["faults"][0]["sessions"]) == 3


def test_the_faults_labelled_true_in_the_corpus_are_named(home, corpus, corpus_home):
    rows = [line.split("\t") for line in (corpus / "signals.tsv").read_text().splitlines()]
    true = [corpus_home / row[0] for row in rows if row[2:] == ["env_fault_3_sessions", "yes"]]
    for path in true:
        shutil.copytree(path.parent, home / ".claude/projects" / path.parent.name)
    write_config(home, '[daemon]\nsince = "all"\n')
    named = {session for fault in reflected()["faults"] for session in fault["sessions"]}
    assert true
    assert {path.stem for path in true} <= named


def test_an_excluded_project_has_none(home, transcripts, shop):
    write_config(home, f'[daemon]\nexclude = ["{shop}"]\n')
    assert reflected()["faults"] == []
    assert ours_holding(home, "job3") == []
    write_config(home, "")
    assert len(reflected()["faults"]) == 1
    write_config(home, f'[daemon]\nexclude = ["{shop}"]\n')
    assert reflected()["faults"] == []


@pytest.mark.parametrize("deleted", [False, True])
def test_forget_reaches_the_page_and_earlier_reports(home, transcripts, deleted):
    reflected()
    assert len(ours_holding(home, "job3")) >= 2
    if deleted:
        transcripts[2].unlink()
    run("forget", transcripts[2].stem)
    assert ours_holding(home, "job3") == []
    assert reflected()["faults"] == []


@pytest.mark.parametrize("stored", [False, True])
def test_so_does_retention(home, transcripts, stored):
    os.utime(transcripts[2], (time.time() - 5 * 86400,) * 2)
    reflected()
    write_config(home, '[retention]\nkeep = "2d"\n')
    if stored:
        run("run", "--once", "--idle-after", "0s")
    assert reflected()["faults"] == []
    assert ours_holding(home, "job3") == []


@pytest.mark.parametrize("answer", [["--decline"], ["--wrong"], ["--story", "SHOP-9"]])
def test_an_answered_fault_stays_quiet(home, transcripts, shop, answer):
    run("triage", reflected()["faults"][0]["id"][:5], *answer)
    stumbling(4, shop, hours_ago=-1).write(home)
    assert [fault["verdict"] for fault in reflected()["faults"]] == ["tracked"]
    assert run("triage").stdout == "Nothing is waiting for an answer.\n"


def test_the_rate_after_a_fix(home, transcripts, shop):
    session(4, shop).bash("ls").write(home)
    assert "has not changed" in run("triage", reflected()["faults"][0]["id"], "--fixed").stdout
    session(5, "/srv/elsewhere", hours_ago=-1).bash("ls").write(home)
    assert "too early to say whether it worked, as the project has had no session since" in page()
    session(6, shop, hours_ago=-1).bash("ls").write(home)
    assert "too early to say whether it worked (in 3 of 4 sessions before, and in 0 of 1 since)" in page()
    for number in (7, 8, 9):
        session(number, shop, hours_ago=-1).bash("ls").write(home)
    assert ": in 3 of 4 sessions before, and in 0 of 4 since" in page()
    stumbling(10, shop, hours_ago=-2).write(home)
    assert "It has come back once: in 3 of 4 sessions before, and in 1 of 5 since." in page()


def test_a_fault_is_news_once_and_again_if_it_comes_back(home, transcripts, shop):
    def night():
        run("run", "--once")
        return run_nightly(Config(), datetime.now(UTC))

    first = night()
    assert (first.new_causes, first.summary) == (1, f"{TITLE} (shop)")
    stumbling(4, shop).write(home)
    assert night().report is None
    run("triage", run("triage").stdout[:8], "--fixed")
    assert night().report is None
    stumbling(5, shop, hours_ago=-1).write(home)
    assert (night().new_causes, night().report) == (1, None)


@pytest.mark.parametrize("first", ["reflect", "analyze"])
def test_it_becomes_a_pattern_of_the_index_once(transcripts, first):
    pattern = f"In shop, {TITLE}; `python3` works"
    if first == "analyze":
        assert pattern in run("analyze", *transcripts, "--json").stdout
    reflected(), reflected()
    [batch] = yaml.safe_load(Config().index_file.read_text())["batches"]
    assert batch["patterns"] == [{"pattern": pattern, "sessions": [1, 2, 3]}]
