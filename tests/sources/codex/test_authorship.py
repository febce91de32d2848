"""What is the user's own, and this session's own, among all that a rollout holds."""

import json

import pytest

from debriefd.config import Config
from debriefd.core.events import Call, Notice, Title, TurnEnd, Usage, UserMessage
from debriefd.core.text import digest
from debriefd.ingest.loading import load_session
from support.codex import START, Rollout, read


def said(got):
    return [(message.text, message.via) for message in got.of(UserMessage)]


@pytest.mark.parametrize("heading", ["## My request:", "## My request for Codex:"])
@pytest.mark.parametrize(
    "context",
    [
        "# Context from my IDE setup:\n\n## Active selection of the file:\nThat's wrong",
        "# Files mentioned by the user:\n\n## a.png: /tmp/a.png",
        '<browser-context source="app">\nA tab\n</browser-context>',
    ],
)
def test_an_apps_context_is_left_out(events, context, heading):
    assert said(events(Rollout().user(f"{context}\n\n{heading}\nTranslate it"))) == [
        ("Translate it", "prompt")
    ]


def test_a_heading_that_the_user_wrote_stays(events):
    text = "# Background\nThe cart is slow.\n\n## My request:\nProfile it"
    assert said(events(Rollout().user(text))) == [(text, "prompt")]


def test_leaving_out_more_context_does_not_change_a_prompts_key(events):
    text = "# Context from my IDE setup:\n\n## My request:\nNo, use uv"
    rollout = Rollout().user(text)
    (message,) = events(rollout).of(UserMessage)
    assert message.key == digest(f"{rollout.id} {message.time} {text}")


@pytest.mark.parametrize(
    ("inside", "expected"),
    [
        ('[{"question": "Drop it?", "answer": "No"}, {"answer": "Later"}]', [("No\nLater", "answer")]),
        ("{", []),
    ],
)
def test_a_reply_to_a_question_is_its_answers_alone(events, inside, expected):
    tag = "send_user_message_question_reply"
    assert said(events(Rollout().user(f"<{tag}>\n{inside}\n</{tag}>"))) == expected


def test_a_prompt_with_no_event_is_read_from_what_the_model_was_given(events):
    rollout = Rollout().task().injected("<new_kind>\nof context\n</new_kind>").injected("Fix it").run("ls")
    rollout.injected("Warning: use the patch tool").done().user("With an event").done()
    rollout.task().injected("And without").run("ls").injected("Some notice in mid-turn").done()
    got = events(rollout)
    assert [text for text, _ in said(got)] == ["Fix it", "With an event", "And without"]
    assert got.of(Notice) == []


def test_an_event_that_comes_first_is_not_doubled(events):
    got = events(Rollout().task().event("user_message", message="Fix it").injected("Fix it").done())
    assert said(got) == [("Fix it", "prompt")]


def test_turns_imported_from_another_agent_are_left_to_its_transcript(events):
    rollout = Rollout().event("task_started", turn_id="external-import-turn-1").typed("No, use uv").done()
    got = events(rollout.user("Carry on").done())
    assert said(got) == [("Carry on", "prompt")]
    assert (len(got.of(Usage)), len(got.of(TurnEnd))) == (1, 1)


@pytest.mark.parametrize("first", [0, 1])
def test_a_replay_that_keeps_its_times_is_not_the_childs_work(events, first):
    parent = Rollout("legacy").user("Install")
    parent.now += 10
    parent.run("pip install .").done()
    child = Rollout("legacy", start=START + 60, parent=parent.id)
    child.records += parent.records[first:]
    child.total = parent.total
    got = events(child.user("List").run("ls"))
    assert [call.text for call in got.of(Call)] == ["ls"]
    assert got.tally.tokens["output"] == 7
    assert got.tally.first > "2026-07-10T14:01"


def test_a_thread_takes_its_latest_name_from_the_index(tmp_path):
    rollout, index = Rollout().user("Look").done(), tmp_path / "session_index.jsonl"
    names = [(rollout.id, "Draft"), (rollout.id, "Coupons"), ("another", "Other")]
    lines = [json.dumps({"id": id, "thread_name": name}) for id, name in names]
    index.write_text(f"\ufeff{lines[0]}\r\n")
    got = read(rollout.write(tmp_path))
    index.write_text("\n".join([*lines, "", '{"id": "torn']))
    got.read()
    got.read()
    assert [each.text for each in got.of(Title)] == ["Draft", "Coupons"]


def test_a_correction_that_is_rolled_back_and_sent_again_counts_once(tmp_path):
    rollout = Rollout().user("Install the packages").done("I ran pip install.")
    rollout.user("no, don't use pip, use uv").done("You're right.").event("thread_rolled_back", num_turns=1)
    rollout.user("no, don't use pip, use uv add").done("You're right.")
    assert len(load_session(str(rollout.write(tmp_path)), Config()).conclusions.corrections) == 1


@pytest.mark.parametrize(("between", "proven"), [("sleep 60", []), ("pwd", ["D-RED-01"])])
def test_reading_a_file_between_sleeps_is_polling(tmp_path, between, proven):
    rollout = Rollout().user("Wait for the job")
    for _ in range(3):
        rollout.run("cat status.json", '{"state": "busy"}').run(between)
    findings = load_session(str(rollout.done().write(tmp_path)), Config()).conclusions.findings
    assert [each.id for each in findings if each.certainty == "proven" and each.id == "D-RED-01"] == proven
    assert proven or not [each for each in findings if each.certainty == "proven"]
