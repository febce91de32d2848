import html
import json
import os
import re
import sqlite3
from contextlib import closing

import pytest

from debriefd.config import Config
from debriefd.core.events import Reply
from debriefd.core.text import iso_time
from debriefd.hooks import signals
from debriefd.sources.hooks import Allowance
from debriefd.store.journal import pack_events, unpack_events
from debriefd.web.stored import stamp_of
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.daemon import corrected, stuck
from support.faults import reflected, session, stumbling
from support.judge import Judge
from support.reflection import FORCE_PUSHES, line, write_instructions, write_log
from support.scripted_model import ScriptedModel, failure
from support.waits import begin, finish

OWN = f"/sessions/claude/{SESSION}"


def words(response):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", response.text)).split())


def stored(daemon, transcript=None):
    path = (transcript or corrected(stuck(daemon.session().user("Fix the cart")))).write(daemon.home)
    daemon.idle()
    return path


@pytest.mark.parametrize(
    ("path", "advice"),
    [
        ("/", "debriefd doctor"),
        ("/sessions", "debriefd doctor"),
        ("/now", "debriefd setup"),
        ("/fixes", "debriefd reflect"),
    ],
)
def test_an_empty_home_is_told_what_to_run_and_nothing_is_written(home, view, path, advice):
    response = view.get(path)
    assert (response.status, advice in words(response)) == (200, True)
    assert list(home.iterdir()) == []


def test_the_figures_and_the_verdict_are_the_commands(home, daemon, view):
    stored(daemon)
    assert "Cost unknown" in words(view.get("/"))
    write_config(home, "[prices.test]\ninput = 1000\noutput = 4000\n")
    daemon.close()
    assert json.loads(run("summary", "--json").stdout)["totals"]["cost"] == 0.15
    assert re.search(r"Cost ≥?\$0.15", words(view.get("/")))
    page = words(view.get(OWN))
    assert json.loads(run("report", "--session", SESSION, "--json").stdout)["verdict"] in page
    assert re.search(r"Cost by turn .* Turn 5: ≥?\$0.03, 15 tokens", page)


def test_with_no_period_given_the_overview_reaches_back_to_find_sessions(daemon, view):
    stored(daemon, session(1, hours_ago=24 * 20).say("Done."))
    assert "in 1 session in the last 30 days" in words(view.get("/"))
    assert "No sessions in the last 7 days" in words(view.get("/?since=7d"))


def test_sessions_are_sorted_and_paged(daemon, view):
    for number in range(53):
        (corrected if number == 1 else lambda each: each.say("Done."))(session(number)).write(daemon.home)
    daemon.idle()

    def listed(query):
        found = re.findall(
            r'class="title[^"]*" href="/sessions/claude/(\d+)', view.get(f"/sessions?{query}").text
        )
        return list(map(int, found))

    assert listed("") == list(range(52, 2, -1))
    assert listed("page=2") == listed("page=99") == [2, 1, 0]
    assert listed("sort=worst")[0] == 1
    assert listed("agent=codex") == []


@pytest.mark.parametrize(
    ("path", "status", "why"),
    [
        ("/?since=soon", 400, "'soon' is not a duration"),
        ("/?from=2026-02-30", 400, "“2026-02-30” is not a day"),
        ("/sessions?to=9999-12-31", 400, "is not a day"),
        ("/sessions?sort=size", 400, "one of recent, worst"),
        (f"/sessions?q={'x' * 501}", 400, "may have 500"),
        ("/sessions?q=%22cart%22+*+(", 200, "with"),
        ("/sessions?agent=hal", 400, "one of claude"),
        ("/sessions/claude/absent", 404, "not in the store"),
        ("/sessions/hal/absent/timeline", 404, "not in the store"),
        ("/fixes/0000", 404, "no such finding"),
        (f"{OWN}?page=x&turn=-1", 200, "Fix the cart"),
        ("/?project=%00&from=1900-01-01", 200, "No sessions that match"),
    ],
)
def test_a_bad_address_gets_a_page_that_says_why(daemon, view, path, status, why):
    stored(daemon)
    response = view.get(path)
    assert (response.status, why in words(response)) == (status, True), words(response)


def test_a_bad_config_or_store_is_named(home, view):
    config = write_config(home, "[daemon]\nsince = 3\n")
    assert "daemon.since" in words(view.get("/"))
    config.unlink()
    Config().data_dir.mkdir(parents=True)
    (Config().data_dir / "store.db").write_text("not a database" * 100)
    response = view.get("/sessions")
    assert (response.status, "debriefd doctor" in response.text) == (503, True)


def test_a_session_shows_its_growth_outlives_its_transcript_and_goes_when_forgotten(daemon, view):
    transcript = daemon.session().user("Fix the cart").say("First words.")
    stored(daemon, transcript)
    assert "Later words." not in view.get(OWN).text
    path = stored(daemon, transcript.say("Later words."))
    assert ("Later words." in (page := view.get(OWN).text), "has been deleted" in page) == (True, False)
    path.unlink()
    assert ("Later words." in (page := view.get(OWN).text), "has been deleted" in page) == (True, True)
    daemon.close()
    run("forget", SESSION, input="y\n")
    assert view.get(OWN).status == 404


def test_a_project_that_is_excluded_later_is_on_no_page(home, daemon, view):
    daemon.session().user("Fix the cart").say("Done.").write(home)
    daemon.work()
    paths = ["/now", "/sessions", "/sessions?q=cart", OWN, f"{OWN}/timeline.json"]
    assert all("Fix the cart" in view.get(path).text for path in paths)
    write_config(home, '[daemon]\nexclude = ["/srv/shop"]\n')
    assert not any("Fix the cart" in view.get(path).text for path in paths)


def test_a_secret_that_an_older_mask_let_into_the_store_is_not_shown(daemon, view):
    secret = "ghp_" + "a1B2c3" * 6
    stored(daemon, daemon.session().user("Use MARK").say("It is MARK"))
    with closing(sqlite3.connect(daemon.config.data_dir / "store.db")) as db, db:
        for id, block in db.execute("SELECT id, data FROM journal").fetchall():
            events = list(unpack_events(block))
            for event in events:
                if type(event) is Reply:
                    event.text = f"It is {secret}"
            db.execute("UPDATE journal SET data = ? WHERE id = ?", (pack_events(events), id))
        db.execute("UPDATE sessions SET title = ?", (f"Use {secret}",))
        db.execute("UPDATE streams SET fingerprint = 'older'")
    for path in ("/now", "/sessions", OWN, f"{OWN}/timeline", f"{OWN}/timeline.json"):
        assert ("{REDACTED" in (page := view.get(path).text), secret in page) == (True, False), path


def test_the_timeline_has_sub_agents_and_is_the_commands_document(daemon, view):
    transcript = (
        Transcript(start=daemon.clock.now - 60).user("Fix the cart").delegate("Look around", "Found.")
    )
    transcript.child("Look around").bash("ls depot", "no such folder", 2).write(daemon.home)
    stored(daemon, transcript)
    page = words(view.get(f"{OWN}/timeline?actor=Explore")).partition("Download as JSON")[2]
    assert ("Explore Bash ls depot failed" in page, "Fix the cart" in page) == (True, False)
    assert json.loads(view.get(f"{OWN}/timeline.json").text) == json.loads(
        run("timeline", "--session", SESSION).stdout
    )


def test_a_line_in_doubt_is_offered_for_the_patch_but_not_ticked(home, view):
    (project := home / "shop").mkdir()
    (project / "CLAUDE.md").write_text("# Shop\n")
    session(1, project).say("Done.").user("mind the tax").say("Yes.").user("mind the logo").write(home)
    judge = Judge({}, {"the tax": {"line": "Mind the tax."}, "the logo": {"line": "Mind the logo."}})
    judge.checks = {"the logo": {"verdict": "unsure"}}
    with ScriptedModel(judge) as server:
        write_config(home, server.config())
        ids = {each["text"]: each["id"] for each in reflected()["findings"]}
    page = view.get(f"/fixes/{ids['Mind the tax.']}/patch")
    ticks = dict(re.findall(r'name="with" value="(\w+)"( checked)?', page.text))
    assert ticks == {ids["Mind the tax."]: " checked", ids["Mind the logo."]: ""}


def test_a_fault_has_its_patch_and_turns_and_is_watched_once_fixed(home, daemon, view):
    (project := home / "shop").mkdir()
    (project / "CLAUDE.md").write_text("# Shop\n")
    for number in range(3):
        stumbling(number, project).write(home)
    daemon.idle()
    path = f"/fixes/{(id := reflected()['faults'][0]['id'])}"
    view.post(path, "place=project")
    page = view.get(path)
    assert " ".join(run("triage", id, "--patch").stdout.partition("@@")[2].split()) in words(page)
    link, anchor = re.search(r'class="turn" href="(.*?)#(.*?)"', page.text).groups()
    assert f'id="{anchor}"' in view.get(link).text
    assert f'href="{path}"' in view.get("/").text
    view.post(path, "answer=fixed")
    assert f'href="{path}"' not in view.get("/").text
    for number in range(3, 7):
        session(number, project, hours_ago=-1).say("Done.").write(home)
    reflected()
    assert re.search("Held .* in 3 of 3 sessions before, and in 0 of 4 since", words(view.get(path)))
    stumbling(7, project, hours_ago=-2).write(home)
    reflected()
    assert re.search("Came back .* It has come back once", words(view.get(path)))


def test_a_finding_that_was_fixed_is_still_shown_after_the_next_reflection(daemon, view):
    write_instructions()
    write_log(*FORCE_PUSHES)
    path = f"/fixes/{reflected()['findings'][0]['id']}"
    view.post(path, "answer=fixed")
    assert "You marked this fixed on" in words(view.get(path))
    reflected()
    assert re.search("force push.* You marked this fixed on", words(view.get("/fixes")))
    write_log(
        line("never force push to main, again", time=iso_time(daemon.clock.now + 3600), session="session-9")
    )
    reflected()
    assert "Came back" in words(view.get("/fixes"))


def test_a_finding_that_is_no_correction_is_set_aside_as_such(view):
    write_instructions()
    write_log(*FORCE_PUSHES)
    view.post(f"/fixes/{reflected()['findings'][0]['id']}", "answer=wrong")
    assert re.search("Marked as wrong.* Set aside · 1", words(view.get("/fixes")))
    reflected()
    assert re.search("Marked as wrong.* Set aside · 1", words(view.get("/fixes")))


def test_a_finding_offers_its_guard_and_shows_it_once_added(view):
    write_instructions("- Use uv for packages, never pip.\n")
    write_log(
        *(line("no, don't use pip, use uv", time=f"2026-07-0{n}T09:00:00Z", session=f"s{n}") for n in "123")
    )
    id = reflected()["findings"][0]["id"]
    assert f"debriefd guard suggest {id}" in words(view.get("/fixes"))
    run("guard", "add", "uv", "--forbid", "pip install", "--mode", "block")
    assert re.search("The guard uv, .* blocks it", page := words(view.get("/fixes"))), page
    view.post(f"/fixes/{id}", "answer=fixed")
    page = words(view.get("/fixes"))
    assert ("blocks it" in page, "has not changed" in page) == (True, False)


def test_one_quote_is_taken_out_and_a_bad_answer_changes_nothing(view):
    write_instructions()
    log = write_log(*FORCE_PUSHES)
    path, before = f"/fixes/{reflected()['findings'][0]['id']}", log.read_text()
    for body, why in (
        ("answer=story&story=+", "is empty"),
        ("answer=maybe", "one of"),
        ("drop=x", "one entry"),
    ):
        response = view.post(path, body)
        assert (response.status, why in response.text, log.read_text()) == (400, True, before)
    oldest = re.findall(r'name="drop" value="(\w+)"', view.get(path).text)[-1]
    page = words(view.get(view.post(path, f"drop={oldest}").getheader("Location")))
    assert ("2 corrections across 2 sessions" in page, "don't force push" in page) == (True, False)


def test_a_model_that_failed_is_no_all_clear(home, view):
    write_log(line("the banner was teal, not green"))
    with ScriptedModel(failure(500)) as server:
        write_config(home, server.config())
        reflected()
    page = words(view.get("/fixes"))
    assert "1 session to read still: HTTP 500" in page
    assert "Nothing to fix" not in page


def test_now_shows_a_question_in_a_reply_and_what_is_left_of_an_allowance(daemon, view):
    finish(begin(daemon), "Done. Shall I <push>?").write(daemon.home)
    now = daemon.work().clock.now
    signals.leave_allowance(daemon.config.data_dir, "codex", Allowance("weekly", 92, now + 60, now - 300))
    text = view.get("/now").text
    assert "1 session needs you" in text
    assert "Shall I &lt;push&gt;?" in text
    assert "8% of the weekly limit left, as of 5m ago" in text


def test_a_file_may_go_while_its_stamp_is_taken(home, monkeypatch):
    """The store's write-ahead log does, at the end of each catch-up."""
    (log := home / "store.db-wal").write_text("x")
    stat = os.stat
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", lambda path: (stat(path), os.unlink(path))[0])
        [(_, size, _)] = stamp_of(log)
    assert (size, stamp_of(log)) == (1, [None])
