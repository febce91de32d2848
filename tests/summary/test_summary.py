import json
import os
import re
import time
from datetime import UTC, datetime

from rich.cells import cell_len

from debriefd.config import Config
from debriefd.summary.queries import Filter, Summary
from debriefd.summary.text import render_list, render_summary, short_ids
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import caught_up_daemon
from support.spending import correct, listed, recent, spend, summary, write_up


def test_an_empty_home(home):
    assert "No session has been found" in run("summary").stdout
    found = summary("--since", "all")
    assert (found["totals"]["cost"], found["projects"], found["worst"], listed()) == (0, [], [], [])


def test_the_worst_are_ranked_by_what_can_be_shown_and_each_correction_counts_once(home):
    spend(recent("fine"), fresh=150_000).read("a", error=True).write(home)
    nudged = spend(recent("nudged"))
    for _ in range(5):
        spend(nudged.interrupt())
    nudged.write(home)
    stuck = recent("stuck")
    for _ in range(4):
        stuck.bash("make", "boom", code=2)
    stuck.write(home)
    corrected = correct(spend(recent("corrected")), 3)
    corrected.write(home)
    write_up()
    spend(corrected.fork("fork").user("Thanks, now the docs")).write(home)
    write_up()
    found = summary()
    assert [(row["session"], row["reasons"]) for row in found["worst"]] == [
        ("corrected", ["3 corrections"]),
        ("stuck", ["stuck"]),
        ("nudged", ["5 interruptions"]),
    ]
    assert (found["totals"]["corrections"], found["totals"]["sessions"]) == (3, 5)
    assert listed("--sort", "cost")[0]["session"] == "fine"


def test_a_report_and_its_page_lead_with_the_summarys_reasons_and_fold_hypotheses(home):
    session = correct(spend(recent("a")).interrupt(), 2)
    session.read("log", "error: disk").write(home)
    verdict = "What went wrong: 2 corrections; 1 interruption."
    text, page = run("report", "--session", "a").stdout, run("report", "--session", "a", "--html").stdout
    assert text.split("\n\n")[1] == f"**{verdict}**"
    assert verdict in page.partition("</header>")[0]
    assert "No problem" not in text + page
    assert ("hypothesis" in text, "error rate (D-ERR-01)" in text) == (False, True)
    assert "(WARN, hypothesis)" in run("report", "--session", "a", "--verbose").stdout
    found = json.loads(run("report", "--session", "a", "--json").stdout)
    assert (found["verdict"], found["findings"][0]["certainty"]) == (verdict, "hypothesis")
    assert listed()[0]["reasons"] == ["2 corrections", "1 interruption"]


def test_an_error_that_restates_a_rule_is_one_thing(home):
    recent("a").edit("cart.py").bash("pytest", "1 failed", code=1).say("All tests pass.").write(home)
    write_up()
    assert listed()[0]["reasons"] == ["unbacked success"]
    assert "Premature" not in run("report", "--session", "a").stdout


def test_failures_have_one_count(home):
    session = recent("a").edit("cart.py").bash("pytest", "1 failed", code=1)
    for number in range(4):
        session.read(f"missing{number}", "File does not exist.", error=True)
    session.child("Look").read("gone", "File does not exist.", error=True).write(home)
    session.write(home)
    text = run("report", "--session", "a", "--verbose").stdout
    assert re.findall(r"Failed calls: (\d+)", text) == re.findall(r"(\d+) of 6 calls failed", text) == ["5"]
    assert listed()[0]["failed_calls"] == 5


def test_the_filters_cut_a_long_session_by_turn_and_reach_back_for_old_ones(home):
    long = correct(spend(recent("long", hours=24 * 20)))
    long.now = time.time() - 3600
    spend(long.user("Back again"), output=7).write(home)
    spend(recent("blog", "/srv/blog")).write(home)
    old = spend(recent("old", hours=24 * 90))
    os.utime(old.write(home), (old.now, old.now))
    totals = summary("--project", "SHOP")["totals"]
    assert (totals["sessions"], totals["tokens"]["output"], totals["corrections"]) == (1, 7, 0)
    assert [row["session"] for row in listed("--since", "all")] == ["long", "blog", "old"]
    assert listed("--agent", "codex") == []
    assert "No project is called blgo. Try blog" in run("summary", "--project", "blgo").stderr


def test_days_are_local(home, monkeypatch):
    spend(Transcript(start=datetime(2026, 3, 1, 18, 20, tzinfo=UTC).timestamp()).user("Hello")).write(home)
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "NPT-5:45")
            time.tzset()
            assert [each["day"] for each in summary("--since", "all")["days"]] == ["2026-03-02"]
    finally:
        time.tzset()


def test_with_a_daemon_nothing_is_read_and_what_it_left_out_is_said(home):
    spend(recent("a")).write(home)
    write_up()
    old = spend(recent("old", hours=24 * 90))
    os.utime(old.write(home), (old.now, old.now))
    with caught_up_daemon(Config().data_dir):
        assert run("list").stderr == ""
        result = run("list", "--since", "all", "--json")
    assert len(json.loads(result.stdout)) == 1
    assert "left out 1 transcript" in result.stderr


def test_it_needs_no_transcript_and_no_journal(home, monkeypatch):
    path = correct(spend(recent("a"))).write(home)
    write_up()
    before = listed()
    path.unlink()
    monkeypatch.delattr("debriefd.store.reader.StoreReader.journal")
    assert listed() == before != []


def test_a_project_that_is_excluded_later_is_left_out_at_once(home):
    spend(recent("a")).write(home)
    write_up()
    write_config(home, '[daemon]\nexclude = ["/srv/shop"]')
    with caught_up_daemon(Config().data_dir):
        assert listed() == []


def test_open_fixes_are_shown_until_they_are_answered(home):
    (home / "shop/.git").mkdir(parents=True)
    for name in "abc":
        session = correct(spend(recent(name, str(home / "shop"))))
        session.bash("python x.py", "bash: python: command not found", code=127).bash("python3 x.py").write(
            home
        )
    write_up()
    assert "run `debriefd reflect`" in run("summary").stdout
    run("reflect", "--no-input")
    fixes = summary("--project", "shop")["fixes"]
    assert sorted(fix["seen"] for fix in fixes) == ["3 corrections across 3 sessions", "3 sessions"]
    for fix in fixes:
        assert fix["id"] in run("summary").stdout
        run("triage", fix["id"], "--decline")
        assert fix["id"] not in run("summary").stdout


def test_it_fits_eighty_columns_whatever_the_text(home):
    for number in range(12):
        session = Transcript(f"s{number}", f"/srv/{'店' * 40}{number}", time.time() - number * 86400 - 900)
        correct(spend(session.user("\x1b[2J 直して " * 30), f"{'m' * 90}{number}")).write(home)
    write_up()
    overview = Summary(Config(), Filter())
    ids = short_ids(overview.ids)
    blocks = [
        *render_summary(overview, [], "All", 80),
        render_list(overview.sessions(), ids, 80),
    ]
    lines = [line for block in blocks for line in block]
    assert max(map(cell_len, lines)) == 80
    assert all(map(str.isprintable, lines))


def test_short_ids_stay_unique():
    assert short_ids(["019f4c8a-e980", "019f4c8a-f000", "abcdefghij"]) == {
        "019f4c8a-e980": "019f4c8a-e",
        "019f4c8a-f000": "019f4c8a-f",
        "abcdefghij": "abcdefgh",
    }


def test_sessions_says_why_it_lists_nothing(home):
    spend(recent("a")).write(home)
    result = run("sessions", "--ide", "claude")
    assert (result.stdout, "debriefd list" in result.stderr) == ("", True)
