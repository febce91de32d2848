"""What a user does with the pages, in Chromium."""

from threading import Event

import pytest
from flask import request

from debriefd.web.stored import CatchUp
from support.browser import MARKUP, contrast, overflow, unfold
from support.claude import SESSION, Transcript
from support.daemon import PATIENCE, corrected, stuck
from support.faults import reflected, session, stumbling
from support.reflection import FORCE_PUSHES, write_instructions, write_log
from support.waits import ask, begin, finish

expect = pytest.importorskip("playwright.sync_api", reason="browser tests need the playwright package").expect
expect.set_options(timeout=30_000)


def long_and_stuck(daemon):
    """It is stuck in turns 251 to 253, which are on the second page."""
    transcript = Transcript(start=daemon.clock.now - 3600).user("Fix the cart total")
    for number in range(250):
        transcript.edit(f"part_{number}.py")
    stuck(transcript).write(daemon.home)
    session(1).say("All is well.").write(daemon.home)
    daemon.idle()


def test_two_clicks_lead_from_the_overview_to_the_turn_at_fault(browser, daemon, view):
    long_and_stuck(daemon)
    with view.visit(browser) as page:
        expect(page.locator("h1")).to_have_text("Something went wrong in 1 of 2 sessions in the last 7 days")
        expect(page).to_have_url("/")
        page.click("#worst a.title")
        expect(page.locator(".turns > li[id]")).to_have_count(200)
        page.click("#D-STUCK-01 .links a")
        expect(page.locator("#turn-251:target")).to_be_in_viewport()
        expect(page.locator(":target")).to_contain_text("make check failed")
        page.goto("/")
        page.click("#worst a.reasons")
        expect(page.locator(":target")).to_contain_text("make check failed")
        page.goto(f"/sessions/claude/{SESSION}?turn=254#turn-254")
        expect(page.locator("#turn-253")).to_be_in_viewport()
        assert page.complaints == []


def test_a_session_is_found_by_a_word_with_the_keyboard_alone(browser, daemon, view):
    transcript = Transcript(start=daemon.clock.now - 3600).user("Tidy up").read("cart.py")
    transcript.say("The zeppelin is renamed.").write(daemon.home)
    session(1).say("All is well.").write(daemon.home)
    daemon.idle()
    with view.visit(browser) as page:
        page.keyboard.press("/")
        page.keyboard.type("zeppelin\n")
        expect(page.locator("h1")).to_have_text("1 session with zeppelin")
        expect(page.locator(".hit mark")).to_have_text("zeppelin")
        for _ in range(50):
            page.keyboard.press("Tab")
            if page.locator(".hit a:focus").count():
                break
        page.keyboard.press("Enter")
        page.wait_for_url(f"/sessions/claude/{SESSION}?at=*&q=zeppelin*")
        expect(page.get_by_text("The zeppelin is renamed.")).to_be_in_viewport()


def test_filters_are_in_the_address_and_a_chart_leads_to_its_sessions(browser, daemon, view):
    for number, (folder, hours) in enumerate((("shop", 2), ("shop", 60), ("depot", 2))):
        session(number, f"/srv/{folder}", hours).say("Done.").write(daemon.home)
    daemon.idle()
    with view.visit(browser) as page:
        page.select_option("[name=project]", "shop")
        page.click("text=Apply")
        expect(page.locator("h1")).to_contain_text("in 2 sessions")
        page.locator(".chart a").first.click()
        expect(page.locator("h1")).to_contain_text("1 session on ")
        page.reload()
        expect(page.locator("a.title")).to_have_attribute("href", f"/sessions/claude/{session(1).session}")
        page.go_back()
        expect(page.locator("[name=project]")).to_have_value("shop")
        page.go_back()
        expect(page.locator("h1")).to_contain_text("in 3 sessions")
        expect(page.locator("[name=project]")).to_have_value("")


def test_now_follows_a_live_session_without_a_reload(browser, daemon, view):
    with view.visit(browser, "/now") as page:
        expect(page.locator("h1")).to_have_text("No agent is at work")
        page.evaluate("window.same = true")
        transcript = begin(daemon).read("cart.py")
        transcript.write(daemon.home)
        daemon.work()
        expect(page.locator(".status")).to_have_text("Working")
        page.focus(".live a.title")
        ask(transcript).write(daemon.home)
        daemon.work().after(seconds=30)
        expect(page.locator(".need")).to_have_text("Needs your answer: Which database?")
        expect(page).to_have_title("(1) Now · debriefd")
        expect(page.locator(".live a.title")).to_be_focused()
        finish(transcript.result("Postgres")).write(daemon.home)
        daemon.work().after(seconds=30)
        expect(page.locator(".status")).to_have_text("Finished")
        expect(page.locator("#needing")).to_be_hidden()
        assert page.evaluate("window.same")
        page.context.clear_cookies()
        expect(page.locator("#stopped")).to_be_visible()


def test_a_finding_is_answered_and_the_log_changes(browser, view):
    write_instructions()
    log = write_log(*FORCE_PUSHES)
    reflected()
    with view.visit(browser, "/fixes") as page:
        expect(page.locator("#finding .stated")).to_contain_text("Never force push to main.")
        assert log.read_text().count("status: open") == 3
        page.fill("[name=story]", "SHOP-142")
        page.keyboard.press("Enter")
        expect(page.locator("#finding [role=status]")).to_contain_text("Tracked in SHOP-142.")
        assert (log.read_text().count("status: open"), log.read_text().count("SHOP-142")) == (0, 3)
        page.click("text=Mark as fixed")
        expect(page.locator("#finding .badge")).to_have_text("Too early to say")
        expect(page.locator("#finding")).to_contain_text("has not changed since this was reported")


def test_a_browser_without_the_token_sees_nothing(browser, daemon, view):
    long_and_stuck(daemon)
    with view.visit(browser) as page:
        assert page.evaluate("document.cookie") == ""
        page.context.clear_cookies()
        assert page.reload().status == 403
        assert "cart" not in page.content()


def every_page(daemon, words):
    """Sessions in which the user, the agent and the tools all use these words."""
    write_instructions()
    for number in range(3):
        transcript = stumbling(number, hours_ago=5 + number).user(words).read(words).bash(words, words, 1)
        transcript.say(f"I will force push.\n{words * 30}").user(f"no, never force push to main {words}")
        transcript.say("You're right, sorry.").write(daemon.home)
    daemon.idle()
    live = Transcript(start=daemon.clock.now - 30, branch=words).user(words)
    ask(corrected(stuck(live, words)), words).write(daemon.home)
    daemon.work().after(seconds=30)
    found = reflected()
    assert found["faults"]
    own = f"/sessions/claude/{transcript.session}"
    fixes = [f"/fixes/{each['id']}" for each in (found["findings"][0], found["faults"][0])]
    return [
        "/now",
        "/",
        "/sessions",
        "/sessions?q=onerror",
        own,
        f"{own}/timeline",
        f"/sessions/claude/{SESSION}",
        *fixes,
    ]


def test_markup_stays_text_on_every_page(browser, daemon, view):
    paths = every_page(daemon, MARKUP)
    with view.visit(browser) as page:
        showing = []
        for path in [*paths, f"/sessions?q={MARKUP}", f"/?project={MARKUP}&model={MARKUP}"]:
            assert page.goto(path).status == 200
            unfold(page)
            assert page.locator("img, i, body script, [onerror], [data-x]").count() == 0, path
            showing += [path] * ("<img src=x.png" in page.locator("main").inner_text())
        assert {paths[0], *paths[3:8]} <= set(showing)
        assert (page.foreign, page.complaints) == ([], [])


@pytest.mark.parametrize(("width", "dark"), [(1280, True), (800, False), (360, False)])
def test_every_page_fits_and_can_be_read_empty_or_full(browser, daemon, view, width, dark):
    def check(paths):
        for path in paths:
            page.goto(path)
            unfold(page)
            is_dark, least = contrast(page)
            assert (overflow(page), is_dark, least >= 4.5) == (0, dark, True), path

    with view.visit(browser, width=width, dark=dark) as page:
        check(["/now", "/", "/sessions", "/fixes", "/absent"])
        check(every_page(daemon, "a_name_with_no_place_to_break_" * 4))


def test_a_refresh_does_not_take_a_link_from_under_a_pressed_button(browser, daemon, view):
    transcript = begin(daemon).read("cart.py")
    transcript.write(daemon.home)
    daemon.work()
    with view.visit(browser, "/now") as page:
        page.clock.set_fixed_time(0)
        page.hover(".live a.title")
        page.mouse.down()
        transcript.read("tax.py").write(daemon.home)
        daemon.work()
        page.evaluate("poll()")
        page.mouse.up()
        expect(page.locator("#turn-2")).to_contain_text("tax.py")


def test_the_end_of_a_catch_up_does_not_call_off_a_page_that_is_on_its_way(browser, view, monkeypatch):
    def is_running(_):
        if request.path == "/sessions":
            asked.set()
            assert polled.wait(PATIENCE)
        return not asked.is_set()

    asked, polled = Event(), Event()
    monkeypatch.setattr(CatchUp, "is_running", property(is_running))
    with view.visit(browser, "/fixes") as page:
        page.clock.set_fixed_time(0)
        # Playwright cannot reach into a page that is being left, so the page does it all.
        with page.expect_console_message(lambda message: message.text == "polled"):
            page.evaluate("""() => {
              document.querySelector("nav [href='/sessions']").click();
              (async () => {
                while ((await load("/live")).querySelector("[data-reading]"));
                await poll();
                console.log("polled");
              })();
            }""")
        polled.set()
        expect(page).to_have_url("/sessions")
