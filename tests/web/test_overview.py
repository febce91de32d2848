"""The overview, the list's controls and Now, in Chromium."""

import os
import time
from datetime import datetime, timedelta

import pytest

from debriefd.core.files import lock_path
from support.browser import FLAGS, executable
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import caught_up_daemon
from support.faults import reflected, session, stumbling
from support.spending import SONNET, recent, spend, summary
from support.waits import begin, finish, open_call
from support.web import TOKEN

expect = pytest.importorskip("playwright.sync_api", reason="browser tests need the playwright package").expect
expect.set_options(timeout=60_000)

OPUS = "claude-opus-4-1-20250805"


def test_the_model_that_was_corrected_has_the_correction(browser, daemon, view):
    transcript = spend(recent("cart"), OPUS, block={"type": "text", "text": "I will use pip."})
    spend(spend(transcript.user("no, don't use pip, use uv")).interrupt().user("And the tax")).write(
        daemon.home
    )
    daemon.idle()
    with view.visit(browser) as page:
        expect(page.locator("#worst .reasons")).to_have_text("1 correction, 1 interruption")
        for model, reasons in ((OPUS, "1 correction"), (SONNET, "1 interruption")):
            page.select_option("[name=model]", model)
            page.click("text=Apply")
            expect(page.locator("#worst .reasons")).to_have_text(reasons)


def test_a_period_says_what_is_unread_and_reads_it(browser, home, view):
    spend(recent("new")).write(home)
    os.utime(spend(recent("old", hours=45 * 24)).write(home), (then := time.time() - 45 * 86400,) * 2)
    run("run", "--once")
    day = time.strftime("%Y-%m-%d", time.localtime(then))
    with view.visit(browser, "/?since=30d") as page:
        expect(page.locator("#unread")).to_have_count(0)
        with caught_up_daemon(home / ".local/share/debriefd"):
            page.goto(f"/sessions?from={day}&to={day}")
            expect(page.locator("h1")).to_contain_text("No sessions have been read on")
            expect(page.locator("#unread")).to_contain_text("restart the daemon")
        page.goto("/?since=90d")
        expect(page.locator("#unread")).to_contain_text("leave out 1 transcript")
        page.click("text=Read that far back")
        expect(page.locator("h1")).to_contain_text("in 2 sessions")
        expect(page.locator("#unread")).to_have_count(0)


def test_days_are_chosen_and_a_column_that_is_part_of_a_day_agrees_with_its_page(browser, daemon, view):
    noon = datetime.now().astimezone().replace(hour=12, minute=0) - timedelta(days=2)
    for name, hours in (("early", -3), ("late", 3)):
        spend(Transcript(name, start=noon.timestamp() + hours * 3600).user(name), fresh=99_500).write(
            daemon.home
        )
    daemon.idle()
    with view.visit(browser, f"/?since={daemon.clock.now - noon.timestamp():.0f}s") as page:
        expect(page.locator(".chart a title")).to_contain_text("$0.30")
        page.click(".chart a")
        expect(page.locator("h1 + p")).to_contain_text("cost $0.30")
        page.goto("/")
        for name in ("from", "to"):
            page.fill(f"[name={name}]", f"{noon:%Y-%m-%d}")
        page.click("text=Apply")
        expect(page.locator("h1")).to_contain_text(f"in 2 sessions on {noon.day} {noon:%b}")


def test_cost_leads_to_the_dearest_sessions_and_to_a_remedy(browser, daemon, view):
    spend(recent("dear"), fresh=99_500).write(daemon.home)
    failing = recent("failing")
    spend(failing, block=failing.use("Bash", command="make")).result("Exit code 2", error=True).write(
        daemon.home
    )
    daemon.idle()
    with view.visit(browser) as page:
        expect(page.locator("#dearest .title")).to_contain_text(["dear", "failing"])
        expect(page.locator("#avoidable")).to_contain_text("debriefd reflect finds the failures that recur")
        page.click("#avoidable a")
        expect(page.locator("h1")).to_have_text("Work on the failing part")
    daemon.close()
    assert [row["session"] for row in summary()["dearest"]] == ["dear", "failing"]
    assert all(words in run("summary").stdout for words in ("Cost most", "most in failing", "that recur"))


def test_what_to_change_says_which_filters_it_follows(browser, home, daemon, view):
    for number in range(3):
        stumbling(number).write(home)
    session(3, "/srv/depot").say("Done.").write(home)
    daemon.idle().close()
    reflected()
    with view.visit(browser, "/?project=shop&since=all") as page:
        expect(page.locator("#change .scope")).to_contain_text(
            "this project, whatever the period, agent and model"
        )
        page.goto("/?project=depot&since=all")
        expect(page.locator("#change .title")).to_have_count(0)


def test_an_empty_page_fills_with_no_daemon_and_the_banner_has_the_time_of_the_last_read(browser, home, view):
    run("run", "--once")
    os.utime(lock_path(home / ".local/share/debriefd"), (then := time.time() - 7200,) * 2)
    with view.visit(browser) as page:
        expect(page.locator("#state")).to_contain_text(time.strftime("read at %H:%M", time.localtime(then)))
        page.click("text=Read again")
        expect(page.locator("h1")).to_have_text("No sessions yet")
        expect(page.locator("#state")).to_contain_text("last read at")
        spend(recent("cart")).write(home)
        expect(page.locator("h1")).to_contain_text("in 1 session")


def test_now_says_why_it_has_stopped_and_goes_on(browser, home, view):
    with view.visit(browser, "/now") as page:
        config = write_config(home, "[daemon]\nsinse = 3\n")
        expect(page.locator("#stopped")).to_contain_text("sinse")
        config.unlink()
        expect(page.locator("#stopped")).to_be_hidden()


def test_now_keeps_a_long_command_and_lists_each_session_once_as_what_it_is(browser, daemon, view):
    slow = open_call(begin(daemon, "slow"), "Bash", command="make all", timeout=3_600_000)
    stopped = begin(daemon, "stopped").reject("Bash", {"command": "rm -r build"}).interrupt()
    for each in (slow, stopped):
        daemon.touch(each.write(daemon.home))
    daemon.work().after(seconds=30)
    with view.visit(browser, "/now") as page:
        expect(page.locator(".status")).to_have_text(["Working", "Interrupted"])
        assert "interrupted since" in run("watch").stdout
        daemon.after(minutes=12)
        expect(page.locator(".doing")).to_have_text("No result yet from make all")
        expect(page.locator(".sessions a.title")).to_have_attribute("href", "/sessions/claude/stopped")
        stopped.now = daemon.clock.now
        daemon.touch(finish(stopped.user("Go on")).write(daemon.home))
        daemon.work().after(seconds=30)
        expect(page.locator(".status")).to_have_text(["Working", "Finished"])
        expect(page.locator("a.title")).to_have_count(2)


def test_a_bookmark_outlives_the_browser_and_a_refusal_says_how_to_get_back(browser, view, tmp_path):
    def started():
        program = browser.browser_type
        return program.launch_persistent_context(
            tmp_path / "profile", executable_path=executable(), args=FLAGS
        )

    with started() as first:
        page = first.new_page()
        assert page.goto(f"{view.origin}/sessions").status == 403
        expect(page.locator("h1")).to_have_text("This browser is not let in")
        expect(page.locator(".card")).to_contain_text("run debriefd ui again")
        expect(page.locator(".card")).to_have_css("border-radius", "10px")
        page.goto(f"{view.origin}/?token={TOKEN}")
    with started() as second:
        assert second.new_page().goto(f"{view.origin}/sessions").status == 200


def test_a_narrow_window_has_every_sort_and_a_new_search_keeps_it(browser, daemon, view):
    session(1).say("All is well.").write(daemon.home)
    daemon.idle()
    with view.visit(browser, "/sessions", width=360) as page:
        expect(page.locator("th a:visible")).to_have_count(6)
        page.click("th >> text=Tokens")
        expect(page.get_by_role("cell", name="15", exact=True)).to_be_visible()
        page.fill("#search", "well")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_contain_text("with well")
        expect(page.locator("[aria-sort]")).to_have_text("Tokens")
