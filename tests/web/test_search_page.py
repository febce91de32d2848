"""Searching the sessions, in Chromium."""

import pytest

from debriefd.search import index
from support.claude import Transcript
from support.daemon import corrected

expect = pytest.importorskip("playwright.sync_api", reason="browser tests need the playwright package").expect
expect.set_options(timeout=30_000)


def asked(daemon, name, hours, words):
    return Transcript(name, start=daemon.clock.now - 3600 * hours).user(words)


def test_an_error_shows_what_worked_and_leads_to_its_call(browser, daemon, view):
    session = asked(daemon, "s", 1, "Look").bash("rg -g *.py tax", "zsh: no matches found: *.py", code=1)
    session.bash("rg -g '*.py' tax").say("Seen.").write(daemon.home)
    daemon.idle()
    with view.visit(browser, "/sessions?q=no+matches+found") as page:
        expect(page.locator(".hit mark")).to_have_text(["no", "matches", "found"])
        expect(page.locator(".hit .worked")).to_have_text("Then worked: `rg -g '*.py' tax`")
        page.click("text=error, turn 1")
        expect(page.locator("[data-focus] mark:visible", has_text="matches").first).to_be_in_viewport()
        assert page.complaints == []


@pytest.mark.parametrize("word", ["okapi", "quokka", "ledger", "case_12"])
def test_a_hit_opens_on_its_words_once_the_transcript_is_gone(browser, daemon, view, word):
    session = asked(daemon, "s", 1, "filler\n" * 900 + "the okapi\n" + "filler\n" * 900)
    session.call("ExitPlanMode", {"plan": "# Steps\n\nShard the ledger"})
    session.bash("pytest", "\n".join(f"FAILED tests/test_cart.py::test_case_{n}" for n in range(20)), code=1)
    paths = [session.delegate("Find it", "None.").say("Done.").write(daemon.home)]
    paths.append(session.child("Find it").bash("rg quokka").write(daemon.home))
    daemon.idle()
    for path in paths:
        path.unlink()
    with view.visit(browser, f"/sessions?q={word}") as page:
        page.click(".hit a")
        expect(page.locator(".turns mark:visible", has_text=word).first).to_be_in_viewport(timeout=10_000)


def test_without_fts5_a_search_says_so_and_the_other_pages_work(browser, daemon, view, monkeypatch):
    monkeypatch.setattr(index, "_SCHEMA", index._SCHEMA.replace("fts5", "missing"))
    asked(daemon, "s", 1, "Fix the cart").say("Fixed.").write(daemon.home)
    daemon.idle()
    with view.visit(browser, "/sessions?q=cart") as page:
        expect(page.locator("#why")).to_contain_text("without FTS5")
        page.click("main >> text=Sessions")
        page.click("a.title")
        expect(page.locator("#turn-1")).to_contain_text("Fixed.")


def test_more_hits_are_a_link_away(browser, daemon, view):
    session = asked(daemon, "many", 1, "Go")
    for number in range(58):
        session.say(f"Wombat {number}.")
    session.write(daemon.home)
    asked(daemon, "one", 2, "A wombat").say("Yes.").write(daemon.home)
    daemon.idle()
    with view.visit(browser, "/sessions?q=wombat") as page:
        page.click("text=and 53 more")
        expect(page.locator("h1")).to_have_text("58 hits in 1 session with wombat")
        expect(page.locator(".hit")).to_have_count(50)
        page.click("[rel=next]")
        expect(page.locator(".hit").last).to_contain_text("Wombat 57.")
        page.click("text=Show the other sessions")
        expect(page.locator("h1")).to_have_text("2 sessions with wombat")


def test_a_common_word_reaches_the_oldest_session_and_the_best_can_come_first(browser, daemon, view):
    for number in range(31):
        session = asked(daemon, f"s{number}", 1 + number, f"Task {number}")
        for part in range(5):
            session.say(f"The total of cart {part}.")
        session.write(daemon.home)
    asked(daemon, "oldest", 50, "Mend the cart total").say("Mended.").write(daemon.home)
    daemon.idle()
    with view.visit(browser, "/sessions?q=cart+total&sort=recent") as page:
        expect(page.locator("h1")).to_have_text("32 sessions with cart total")
        expect(page.locator("a.title").first).to_have_text("Task 0")
        page.click("text=Put the best matches first")
        expect(page.locator("a.title").first).to_have_text("Mend the cart total")


def test_a_narrow_window_has_every_sort_and_a_new_search_keeps_it(browser, daemon, view):
    asked(daemon, "s", 1, "Fix the cart").say("Fixed.").write(daemon.home)
    daemon.idle()
    with view.visit(browser, "/sessions?q=fix", width=375) as page:
        expect(page.locator(".sessions th a:visible")).to_have_count(6)
        page.click(".sessions th >> text=Waiting")
        page.fill("#search", "cart")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("1 session with cart")
        expect(page.locator("th[aria-sort]")).to_have_text("Waiting")


@pytest.mark.parametrize("query", ["q=cart", "q=cart&sort=recent", "q=cart&sort=worst", "q=release-7"])
def test_a_row_that_is_found_says_what_went_wrong(daemon, view, query):
    session = Transcript("s", start=daemon.clock.now - 3600, branch="release-7").user("Fix the cart")
    corrected(session).write(daemon.home)
    daemon.idle()
    assert "1 correction" in view.get(f"/sessions?{query}").text
