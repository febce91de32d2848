import pytest
from hypothesis import given
from hypothesis import strategies as st

from debriefd.processors.base import TRIGGERS, TriggerSettings
from debriefd.processors.triggers.cues import Lexicon, tokens_of, tone_of
from debriefd.processors.triggers.detector import quote_of
from debriefd.processors.triggers.features import Exchange, wording_of
from debriefd.processors.triggers.model import shipped_model


@pytest.mark.parametrize(
    "pasted",
    [
        "```py\nprint the thing\n```",
        '"""\nA reviewer wrote this.\n"""',
        "> you said this",
        "<details>\nlong story\n</details>",
        "$ make test\nValueError: it went wrong\n    raised in some place",
        "2026-07-10 14:00:01 the worker gave up",
        "src/app.py:12: error: name is not defined",
        "[Image #1]",
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_quote_leaves_out_what_was_pasted(pasted, newline):
    assert (
        quote_of(f"Look:\n{pasted}\nit is still broken".replace("\n", newline)) == "Look: it is still broken"
    )


@pytest.mark.parametrize(
    "text",
    ["#2 is wrong", "+1, but not there", "<Menu> is gone", "don't touch `a.py`", "不要用 pip", "1. no"],
)
def test_typed_lines_are_kept(text):
    assert quote_of(f"hm\n{text}") == f"hm {text}"


def test_a_long_message_is_quoted_from_its_complaint():
    text = "The first page reads well and the second is fine. " * 6 + "But you removed the footer."
    assert quote_of(text) == "… But you removed the footer."


def test_a_message_that_is_all_pasted_is_quoted_as_it_is():
    assert quote_of("$ make\nError: 2") == "$ make Error: 2"


def test_quotations_code_and_paths_are_not_tone():
    assert tone_of("it's `wrong` or \"bad\" or 'no' in src/stop.py?").split() == [
        *("it's", "§", "or", "§", "or", "§", "in", "§?")
    ]


def test_contractions_are_spelt_out_and_sentences_marked():
    assert " ".join(tokens_of("No, DONT! Isn't it 3?")) == "^ no $ do not $ ^ is not it 0 ?"


@pytest.mark.parametrize(
    ("text", "found"),
    [("so. Do not go", {"g": 3}), ("please never go", {"g": 0}), ("I never go", {}), ("do go", {})],
)
def test_a_pattern_has_choices_options_and_anchors(text, found):
    lexicon = Lexicon()
    lexicon.add("g", "^ (please) do_not/never go")
    assert lexicon.find(tokens_of(text)) == found


PIECES = st.sampled_from(
    ["```", "\n", '"', "<abc>", "</abc>", "no ", "wrong. ", "\x1b[2J", "\ud800", "x" * 200]
)


@given(st.lists(PIECES | st.text()).map("".join))
def test_any_text_gives_a_short_printable_quote_and_a_score(text):
    quote = quote_of(text)
    assert len(quote) <= 240
    assert quote.isprintable()
    exchange = Exchange(wording_of(text), before=text, after=text)
    verdict = shipped_model().judge(exchange, TriggerSettings(threshold=0))
    assert verdict is None or (verdict.trigger in TRIGGERS and 0 <= verdict.score < 1)


LIST = "- That's wrong, the total is still broken\n- No, don't use floats for money"


@pytest.mark.parametrize(
    "words", ["解释一下这些", "Объясни это", "これを説明して", "Explain these", "Explica esto:"]
)
def test_a_list_that_is_handed_over_is_no_correction(words):
    assert quote_of(f"{words}\n{LIST}") == words
    assert shipped_model().judge(Exchange(wording_of(f"{words}\n{LIST}")), TriggerSettings()) is None


@pytest.mark.parametrize(
    ("text", "own"),
    [
        (f"{LIST}\n解释一下这些", "解释一下这些"),
        ("解释一下：That's wrong, it is still broken", "解释一下："),
        ("不要用 pip install，用 uv", "不要用 pip install，用 uv"),
        ("it is still broken\n错误：无法连接", "it is still broken 错误：无法连接"),
        ("Explain why you did this:\nI said no", "Explain why you did this: I said no"),
    ],
)
def test_own_words_in_any_script(text, own):
    assert quote_of(text) == own
