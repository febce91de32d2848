import re
from datetime import date, timedelta
from pathlib import Path

import pytest

from debriefd.config import Config
from debriefd.outputs.pages import Bar, by_name, over_time
from debriefd.reflect.reflection import reflect
from debriefd.reflect.text import describe
from support.browser import MARKUP, assert_inert, contrast, overflow, unfold, visit
from support.cli import run
from support.daemon import corrected
from support.faults import NO_PYTHON, reflected, session, stumbling
from support.reflection import FORCE_PUSHES, line, write_instructions, write_log


def corrections(quote, count, day=1, **more):
    times = (f"2026-07-{day + n:02}T12:00:00.000Z" for n in range(count))
    return [line(quote, time=time, session=f"{quote[-8:]}{time}".replace(" ", ""), **more) for time in times]


def report():
    return Path(reflected()["report"])


def test_a_quote_holding_markup_stays_text_and_nothing_is_fetched(browser):
    write_instructions()
    write_log(*FORCE_PUSHES, line(f"never force push to main {MARKUP}"), line(MARKUP, context=MARKUP))
    with visit(browser, reflect(Config()).report) as page:
        unfold(page)
        assert_inert(page)
        assert sum(MARKUP in text for text in page.locator(".quotes q").all_inner_texts()) == 2


def test_so_does_every_other_field(browser, home):
    write_instructions(f"# {MARKUP}\n- Never force push to main. `{MARKUP}`\n")
    write_log(*FORCE_PUSHES, line("never squash migrations", context=MARKUP, trigger=MARKUP, session=MARKUP))
    for number in (1, 2, 3):
        made = session(number).bash(f"deploy '{MARKUP}'", f"error: no target {MARKUP}", 1)
        made.say(MARKUP).user(f"update the release notes {MARKUP}").write(home)
    run(
        "triage",
        next(each["id"] for each in reflected()["findings"] if "squash" in each["title"]),
        "--story",
        MARKUP,
    )
    with visit(browser, report()) as page:
        unfold(page)
        assert page.locator("img, script, i").count() == 0
        assert sum(MARKUP in text for text in page.locator("pre").all_inner_texts()) >= 2
        assert page.locator("div.tracked > h3").all_inner_texts() == ["Already tracked"]


@pytest.mark.parametrize("width", [340, 1200])
def test_a_thousand_entries_fit_the_window_and_lead_with_three_fixes(browser, width):
    write_log(*(each for n in range(40) for each in corrections(f"never touch {'x' * 150}{n}", 2 + n % 9)))
    write_log(*(line(f"part{n} is item{n}", session=f"s{n}") for n in range(770)))
    with visit(browser, report(), width=width) as page:
        assert page.locator(".cause .steps:visible").count() == 3
        assert page.evaluate("document.body.scrollHeight") < 9000
        unfold(page)
        assert page.locator(".quotes q").count() == 1000
        assert overflow(page) == 0


@pytest.mark.parametrize("dark", [False, True])
def test_it_is_legible_in_light_and_dark(browser, dark):
    write_instructions()
    write_log(*FORCE_PUSHES, *corrections("never squash migrations", 2))
    with visit(browser, report(), dark=dark) as page:
        is_dark, least = contrast(page)
        assert is_dark == dark
        assert least >= 4.5


def test_a_quote_and_a_fault_open_their_turns_when_the_transcripts_are_gone(browser, home):
    write_instructions()
    made = [stumbling(number) for number in (1, 2, 3)]
    for each in made:
        each.bash("git push --force origin main").say(f"Pushed. {MARKUP}")
        each.user("no, never force push to main").say("You're right, sorry.")
    paths = [each.write(home) for each in made]
    reflected()
    for path in paths:
        path.unlink()
    written = report()
    with browser.new_context() as context:
        page = context.new_page()
        for link, shown in ((".did a", f"Pushed. {MARKUP}"), (".seen a", NO_PYTHON)):
            page.goto(written.as_uri())
            assert page.locator("img, script, i").count() == 0
            assert "After the agent ran git push --force origin main, then said" in page.inner_text(".did")
            page.locator(link).first.click()
            page.wait_for_url(f"**/{made[2].session}.html#turn-*")
            assert shown in page.inner_text(":target")


def session_pages():
    return {path: path.read_text() for path in Config().reports_dir.glob("*/*.html")}


def test_a_page_has_the_cited_turns_until_more_are_cited_and_every_reports_links_hold(home):
    made = [stumbling(number) for number in (1, 2, 3)]
    for each in made:
        for number in range(20):
            each.edit(f"part_{number}.py")
        each.say("Done.").write(home)
    reflected()
    assert {("part_10" in page, NO_PYTHON in page) for page in session_pages().values()} == {(False, True)}
    corrected(made[0]).write(home)
    reflected()
    pages = {path.as_uri(): page for path, page in session_pages().items()}
    assert sum("part_10" in page for page in pages.values()) == 1
    for each in Config().reflection_reports.glob("*.html"):
        links = re.findall(r'href="(file:[^"#]+)#([^"]+)"', each.read_text())
        assert links
        assert all(f'id="{anchor}"' in pages[address] for address, anchor in links)


def test_a_page_that_cannot_be_written_is_told_of_and_not_linked_to(home):
    for number in (1, 2, 3):
        corrected(stumbling(number)).write(home)
    reflected()
    blocked, *others = pages = sorted(session_pages())
    for path in pages:
        path.unlink()
    blocked.with_name(f".{blocked.name}.tmp").mkdir()
    [warning] = reflect(Config()).warnings
    assert blocked.name in warning
    assert sorted(session_pages()) == others
    text = max(Config().reflection_reports.glob("*.html")).read_text()
    assert [path.as_uri() in text for path in pages] == [False, True, True]


def test_what_came_back_leads_what_is_mended_follows_and_each_project_has_its_own():
    counts = {"mended": 9, "rare": 2, "common": 5, "relapse": 1}
    write_log(
        *(each for name, count in counts.items() for each in corrections(f"never squash {name}", count))
    )
    write_log(
        *corrections("never squash mended", 1, context="blog"),
        *corrections("never squash blogs", 1, context="blog"),
    )
    run(
        "triage",
        next(each["id"] for each in reflected()["findings"] if "relapse" in each["title"]),
        "--fixed",
    )
    write_log(line("never squash relapse", time="2099-01-01T00:00:00.000Z"))
    write_instructions("- Never squash mended.\n")
    page = report().read_text()
    places = [
        page.index(f"<h3>Never squash {name}</h3>")
        for name in ("relapse", "common", "rare", "blogs", "mended")
    ]
    assert places == sorted(places)
    assert "4 lessons to act on in 2 projects" in page
    assert "has since been added" in page


def test_a_lesson_is_safe_on_a_terminal():
    text = "a\x1b[2J\x07\u202eb"
    write_instructions(f"# {text}\n- Never force push to main {text}.\n")
    write_log(line(f"never force push to main {text}", context=text))
    [lesson] = reflect(Config()).lessons
    assert lesson.cause.quoted
    assert describe(lesson).replace("\n", "").isprintable()


@pytest.mark.parametrize(
    ("days", "unit", "columns"),
    [(0, "day", 14), (59, "day", 60), (70, "week", 11), (730, "month", 25), (3650, "year", 11)],
)
def test_the_chart_over_time_counts_everything_in_few_columns(days, unit, columns):
    last = date(2026, 7, 10)
    chart = over_time([(last, True), (last, False), (last - timedelta(days=days), False)])
    assert (chart.unit, len(chart.columns)) == (unit, columns)
    assert (sum(c.count for c in chart.columns), chart.columns[-1].marked) == (3, 1)


def test_rare_names_share_a_bar():
    bars = by_name([("a", True), ("a", False), *((str(n), n == 9) for n in range(10))])
    assert (bars[0], bars[-1], len(bars)) == (Bar("a", 2, 1), Bar("4 others", 4, 1), 8)
