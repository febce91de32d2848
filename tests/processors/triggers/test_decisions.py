"""Which messages are corrections, and of what type."""

import pytest

from support.claude import Transcript

CORRECTIONS = [
    ("prohibition", "no, don't use pip, use uv"),
    ("prohibition", "don't tag before the tests pass"),
    ("prohibition", "Stop adding comments everywhere"),
    ("prohibition", "never commit directly to main"),
    ("prohibition", "**No**, don’t edit the lockfile"),
    ("correction", "That's wrong, the port is 8080"),
    ("correction", "the export is still not working"),
    ("repeat", "I already told you to run the tests first"),
    ("repeat", "I asked you to update the README too"),
    ("pushback", "why not use the existing helper?"),
    ("pushback", "that's too complicated, just use a dict"),
    ("frustration", "how many times do I have to tell you to run the linter?!"),
    ("frustration", "wtf, you deleted my file"),
]
HARMLESS = [
    "No worries, that's fine",
    "no problem, go ahead",
    "never mind",
    "thanks, that's exactly what I asked for",
    "sorry, I already told you the wrong path, my bad. It's in lib",
    "now add a test for the error case",
    "add a flag to stop the server, don't change the defaults",
    "why does this work?",
    "stop the dev server",
    "commit it",
    'add a test for the input "no, don\'t do that, this is wrong"',
    "what does this print?\n```\nassert ok, no! that's wrong, it is still broken, stop\n```",
    "> no, don't do that. I already told you it's wrong\n\ntranslate this into French",
    "ERROR that's wrong, still broken\nTraceback (most recent call last):\n  don't do that",
]


@pytest.mark.parametrize("reply", ["OK.", "You're right, sorry about that.", None])
@pytest.mark.parametrize(("trigger", "text"), CORRECTIONS)
def test_a_correction_has_its_type_whatever_the_reply(talk, corrections, trigger, text, reply):
    talk.user(text)
    if reply:
        talk.say(reply)
    assert [(each.trigger, each.quote) for each in corrections(talk)] == [(trigger, text)]


@pytest.mark.parametrize("reply", ["OK.", None])
@pytest.mark.parametrize("text", HARMLESS)
def test_other_messages_are_not_corrections(talk, corrections, text, reply):
    talk.user(text)
    if reply:
        talk.say(reply)
    assert corrections(talk) == []


@pytest.mark.parametrize("text", ["no", "No.", "nope", "no thanks", "No, not yet", "no, that's all"])
def test_no_as_an_answer_is_not_a_correction(talk, corrections, text):
    assert corrections(talk.say("Shall I add a changelog entry?").user(text).say("Understood.")) == []


def test_turning_down_a_proposal_put_as_a_question_is_a_prohibition(talk, corrections):
    talk.say("Shall I run pip install?").user("no, don't use pip, use uv").say("Done.")
    assert [each.trigger for each in corrections(talk)] == ["prohibition"]


def test_the_first_message_corrects_nothing(corrections):
    assert corrections(Transcript().user("no, don't use pip, use uv").say("You're right.")) == []


@pytest.mark.parametrize(
    ("opening", "fields"),
    [("Stop hook feedback:\n", {}), ("", {"isMeta": True}), ("", {"isSidechain": True})],
)
def test_what_a_machine_sent_is_not_a_correction(talk, corrections, opening, fields):
    assert corrections(talk.user(f"{opening}no, don't use pip, use uv", **fields).say("Sorry.")) == []


def test_an_option_picked_from_a_question_tool_is_not_a_correction(talk, corrections):
    talk.call("AskUserQuestion", {}, extra={"answers": {"Which?": "Don't use pip"}}).say("Got it.")
    assert corrections(talk) == []


def test_the_reason_for_a_rejection_counts(talk, corrections):
    talk.reject("Bash", {"command": "pip install flask"}, "use uv instead").say("Got it.")
    assert [each.quote for each in corrections(talk)] == ["use uv instead"]


def test_a_message_typed_mid_turn_counts(talk, corrections):
    talk.bash("pip install flask")
    talk.add("attachment", attachment={"type": "queued_command", "prompt": "don't use pip"}).say("OK.")
    assert [each.quote for each in corrections(talk)] == ["don't use pip"]


def test_a_pasted_review_is_not_a_correction_though_the_agent_concedes(talk, corrections):
    talk.user("```\nThis is wrong: the lock is never released.\n```").say("You're right, good catch!")
    assert corrections(talk) == []
