from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pytest

from debriefd.config import Config
from debriefd.outputs.charts import Bar, by_name, over_time
from debriefd.outputs.index.recurring import RecurringPattern
from debriefd.outputs.log.entries import LogEntry
from debriefd.reflect.causes.types import Cause
from debriefd.reflect.reflection import reflect
from debriefd.reflect.report.report import render_reflection
from debriefd.reflect.report.text import describe
from debriefd.reflect.report.topics import Topic
from support.browser import MARKUP, assert_inert, contrast, overflow, unfold, visit
from support.faults import NO_PYTHON, stumbling
from support.reflection import FORCE_PUSHES, TIME, line, write_instructions, write_log

NOW = datetime(2026, 7, 12, tzinfo=UTC)
IGNORED = Cause("ignored", "/srv/shop/CLAUDE.md", "Git", 4, "Never force push.", "Enforce it with a hook.")


def topic(subject, count, cause=IGNORED, **fields):
    days = (f"2026-07-{n + 1:02}T12:00:00.000Z" for n in range(count))
    return Topic(
        "shop", subject, tuple(LogEntry(day, "shop", "repeat", subject, day) for day in days), cause, **fields
    )


def render(topics, **options):
    ranked = sorted(topics, key=lambda each: each.weight, reverse=True)
    return render_reflection(ranked, NOW, **{"log": Path("/log.md"), "method": "words"} | options)


def saved(tmp_path, page):
    path = tmp_path / "page.html"
    path.write_text(page)
    return path


def test_a_quote_holding_markup_stays_text_and_nothing_is_fetched(browser):
    write_instructions()
    write_log(*FORCE_PUSHES, line(f"never force push to main {MARKUP}"), line(MARKUP, context=MARKUP))
    with visit(browser, reflect(Config()).report) as page:
        unfold(page)
        assert_inert(page)
        assert sum(MARKUP in text for text in page.locator(".quotes q").all_inner_texts()) == 2


def test_so_does_every_other_field(browser, tmp_path):
    text = MARKUP
    fresh = LogEntry(text, text, text, text, text)
    done = LogEntry(TIME, text, text, text, text, False, text, text, text, text)
    topics = [
        *(
            Topic(text, text, (fresh, done), Cause(v, text, text, 1, text, text, text))
            for v in ("ignored", "absent")
        ),
        *(Topic(text, text, entries) for entries in ((fresh,), (fresh, fresh), (done,))),
    ]
    patterns = [RecurringPattern(text, [text, text], text)]
    html = render(topics, log=Path(text), method=text, warnings=[text], patterns=patterns)
    with visit(browser, saved(tmp_path, html)) as page:
        unfold(page)
        assert_inert(page)
        assert page.locator("pre").all_inner_texts() == [text] * 3
        assert page.locator("div.tracked > h3").all_inner_texts() == ["Already tracked"]


@pytest.mark.parametrize("width", [340, 1200])
def test_a_thousand_entries_fit_the_window_and_lead_with_three_fixes(browser, tmp_path, width):
    topics = [topic(f"cause {n} {'x' * 150}", 2 + n % 9) for n in range(40)]
    topics += [topic(f"one-off {n}", 1 + (n < 30), Cause()) for n in range(740)]
    with visit(browser, saved(tmp_path, render(topics)), width=width) as page:
        assert page.locator(".cause .steps:visible").count() == 3
        assert page.evaluate("document.body.scrollHeight") < 9000
        unfold(page)
        assert page.locator(".quotes q").count() == sum(len(each.entries) for each in topics) == 1000
        assert overflow(page) == 0


@pytest.mark.parametrize("dark", [False, True])
def test_it_is_legible_in_light_and_dark(browser, tmp_path, dark):
    topics = [
        topic("a", 3, fixed="2026-07-02"),
        topic("b", 2, Cause("absent", "/f", fix="Add.", rule="- Do.")),
    ]
    with visit(browser, saved(tmp_path, render(topics)), dark=dark) as page:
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
    reflect(Config())
    for path in paths:
        path.unlink()
    report = reflect(Config()).report
    with browser.new_context() as context:
        page = context.new_page()
        for link, shown in ((".did a", f"Pushed. {MARKUP}"), (".seen a", NO_PYTHON)):
            page.goto(report.as_uri())
            assert page.locator("img, script, i").count() == 0
            assert "After the agent ran git push --force origin main, then said" in page.inner_text(".did")
            page.locator(link).first.click()
            page.wait_for_url(f"**/{made[2].session}.html#turn-*")
            assert shown in page.inner_text(":target")


def test_what_came_back_leads_and_what_is_mended_follows():
    added = Cause("ignored", "/f", line=1, fix="Wait.", added="2026-07-10T00:00:00Z")
    page = render(
        [
            topic("mended", 9, added),
            topic("rare", 2),
            topic("common", 5),
            topic("back", 2, fixed="2026-07-02"),
        ]
    )
    places = [page.index(f"<h3>{subject}</h3>") for subject in ("back", "common", "rare", "mended")]
    assert places == sorted(places)
    assert "3 instructions to fix, behind 9 corrections" in page
    assert "has since been added" in page
    assert "too early to say" in page


def test_a_finding_is_safe_on_a_terminal():
    text = "a\x1b[2J\x07\u202eb"
    shown = describe(
        Topic(text, text, (LogEntry(TIME, text, text, text),), Cause("ignored", *[text] * 2, 1, *[text] * 3))
    )
    assert shown.replace("\n", "").isprintable()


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
