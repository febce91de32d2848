import re
from dataclasses import replace

import pytest

from debriefd.config import Config
from debriefd.core.events import UserMessage
from debriefd.core.text import iso_time
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.loading import load_session
from debriefd.outputs.report.page import Axis, Mark, render_session_page, stacked
from debriefd.processors.outcomes import Correction
from debriefd.summary.session import Figures
from support.browser import MARKUP, assert_inert, contrast, overflow, unfold, visit
from support.claude import START, Transcript


def eventful(home, text="Fix the cart total"):
    """Turns 1 to 4 fail, a night passes, and the second message is a correction."""
    transcript = Transcript(branch=text).user(text)
    for _ in range(4):
        transcript.bash(f"make {text}", text, code=2)
    transcript.now += 9 * 3600
    transcript.interrupt().user(f"No, stop: {text}").read(text).edit("cart.py").compact()
    transcript.delegate(text, text * 20, kind=text).call(text, {}).say(text)
    session = load_session(transcript.write(home), Config())
    said = [event for event in session.main.events if type(event) is UserMessage][1]
    session.conclusions.corrections = [
        Correction(said.moment, said.time, 1, 4, "prohibition", 1, said.text, "")
    ]
    return session


def page_of(session):
    return render_session_page(session, Figures(Config(), session))


def saved(tmp_path, session):
    path = tmp_path / "page.html"
    path.write_text(page_of(session))
    return path


def dead_links(html):
    ids = re.findall(r'<\w+ [^>]*?\bid="([^"]+)"', html)
    assert len(ids) == len(set(ids))
    return set(re.findall(r'<a [^>]*?href="#([^"]+)"', html)) - set(ids)


def test_the_strip_has_a_lane_for_each_thing_that_happened(browser, home, tmp_path):
    with visit(browser, saved(tmp_path, eventful(home))) as page:
        lanes = page.locator(".lane .name").all_inner_texts()
        assert lanes[:8] == ["You", "Read", "Edit", "Shell", "Other", "Failed", "Sub-agents", "Compacted"]
        assert page.locator(".strip .failures").count() == 4
        assert page.locator(".strip .pause").count() == 1


def test_a_finding_and_a_correction_lead_to_their_turns(browser, home, tmp_path):
    path = saved(tmp_path, eventful(home))
    assert dead_links(path.read_text()) == set()
    with visit(browser, path) as page:
        page.locator(".lane:has([href='#D-STUCK-01']) .proven").click()
        assert page.locator(":target").get_attribute("id") == "turn-1"
        page.locator(":target a[href='#D-STUCK-01']").click()
        assert page.locator(":target .links a").all_inner_texts() == ["1–4"]
        page.locator(".strip .correction").click()
        assert "No, stop" in page.locator(":target").inner_text()


def test_markup_in_a_transcript_stays_text_and_nothing_is_fetched(browser, home, tmp_path):
    with visit(browser, saved(tmp_path, eventful(home, MARKUP))) as page:
        unfold(page)
        assert_inert(page)
        assert page.title().startswith(MARKUP[:50])
        assert MARKUP in page.locator("#message-1").inner_text()


@pytest.mark.parametrize("dark", [False, True])
def test_it_is_legible_in_a_narrow_window(browser, home, tmp_path, dark):
    with visit(browser, saved(tmp_path, eventful(home, "x" * 300)), width=340, dark=dark) as page:
        unfold(page)
        is_dark, least = contrast(page)
        assert (is_dark, overflow(page)) == (dark, 0)
        assert least >= 4.5


def test_a_session_with_one_message_or_no_times_has_a_page_without_a_strip(home):
    timeless = Transcript("b").user("Hello").bash("ls")
    for record in timeless.records:
        del record["timestamp"]
    for transcript in (Transcript("a").user("Hello"), timeless):
        page = page_of(load_session(transcript.write(home), Config()))
        assert "<h1>Hello</h1>" in page
        assert 'class="strip"' not in page


def test_a_deleted_transcript_is_said_to_be(home):
    assert "has been deleted" in page_of(replace(eventful(home), gone=True))


def test_a_pause_takes_little_room():
    times = [iso_time(START + seconds) for seconds in (0, 100, 40_000, 40_100)]
    axis = Axis([*reversed(times), ""])
    assert [round(axis.x(time), 3) for time in times] == [0, 0.494, 0.506, 1]
    assert (axis.active, [pause.seconds for pause in axis.pauses]) == (200, [39_900])


def test_sub_agents_that_overlap_lie_side_by_side():
    spans = [Mark(x, "", "", width=0.25) for x in (0, 0.1, 0.2, 0.6)]
    assert [level for level, _ in stacked(spans, 5)] == [0, 1, 2, 0]
    assert [level for level, _ in stacked(spans, 2)] == [0, 1, 0, 0]


def test_the_largest_real_session(browser, corpus_home, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(corpus_home))
    largest = max(list_sessions(Config()), key=lambda each: each.entry.size)
    path = saved(tmp_path, load_session(largest.entry.path, Config()))
    assert dead_links(path.read_text()) == set()
    with visit(browser, path, width=400) as page:
        assert page.locator(".turns .turn").count() > 100
        assert (overflow(page), page.requests) == (0, [])
