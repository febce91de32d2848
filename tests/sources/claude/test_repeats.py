"""Ids that come twice for two things, and things that come twice under two ids."""

import pytest

from debriefd.core.events import Call, Notice, Result, Rewind, Turn, Usage, UserMessage
from support.claude import Transcript
from support.daemon import Stepped
from support.pipeline import conclude


def relayed(session, id, grows=0, requests=False):
    """As a gateway would write it that has one id for all. Each response is one line here."""
    lines = (record for record in session.records if record["type"] == "assistant")
    for number, record in enumerate(lines):
        record["message"] |= {"id": id, "usage": {"input_tokens": 10 + grows * number}}
        record |= {"requestId": f"req_{number}"} if requests else {}
    return session


@pytest.mark.parametrize(
    ("id", "options"),
    [("proxy", {}), ("msg_" + "0" * 24, {"grows": 5}), ("msg_" + "0" * 24, {"requests": True})],
)
def test_responses_that_share_an_id_are_each_a_turn_and_their_replay_is_none(read, id, options):
    session = (
        Transcript().user("Go").bash("make", code=2).bash("make", code=2).say("No.").user("Try").say("No.")
    )
    stream = read(relayed(session, id, **options))
    assert [call.turn for call in stream.of(Call)] == [1, 2]
    assert len({each.key for each in stream.of(Turn)}) == len({each.key for each in stream.of(Usage)}) == 4
    session.records += [record | {"uuid": session.new_id()} for record in session.records]
    assert read(session).events == stream.events


def test_calls_that_share_an_id_each_keep_their_own_result(read):
    session = Transcript().user("Go")
    for command, failed in (("make", True), ("make all", False), ("make test", True)):
        session.respond(session.use("Bash", command=command) | {"id": "call_0"}).result("x", "call_0", failed)
    stream = read(session)
    outcomes = {result.key: result.outcome for result in stream.of(Result)}
    assert [outcomes[call.key] for call in stream.of(Call)] == ["failed", "ok", "failed"]


def test_the_sdks_fork_logs_no_copied_correction(home):
    daemon = Stepped(home)
    session = daemon.session().user("Set it up").say("I used npm.").user("no, don't use npm, use pnpm")
    fork = session.say("Sorry, switching.").fork("99999999-2222-4333-8444-555555555555")
    for record in fork.records:
        record |= {"forkedFrom": {"messageUuid": record["uuid"]}, "uuid": fork.new_id()}
    session.write(home)
    fork.user("Now the docs").say("Written.").write(home)
    assert len(daemon.idle().log()) == 1
    daemon.close()


def test_a_prompt_with_an_earlier_ones_parent_is_a_rewind_to_that_line(read):
    session = Transcript().user("Hi", parentUuid=None).say("Hello.")
    for words in ("Bold", "Red", "Large"):
        session.user(words, parentUuid="hello").read("a.css")
    events = [event for event in read(session).events if type(event) in (Rewind, UserMessage)]
    assert [getattr(event, "to_line", None) for event in events] == [None, None, 3, None, 6, None]


def test_local_commands_and_replayed_history_are_no_rewind(read):
    session = Transcript().user("Hi", parentUuid=None).say("Hello.")
    for parent in (None, "hello", "hello"):
        session.user("<command-name>/status</command-name>", parentUuid=parent)
    session.records += [record | {"uuid": session.new_id()} for record in session.records]
    assert read(session).of(Rewind) == []


@pytest.mark.parametrize(
    "tick",
    [
        lambda s: s.add("system", subtype="scheduled_task_fire").user(
            "Look", isMeta=True, scheduledTaskId="t"
        ),
        lambda s: s.user("Look", isMeta=True, promptSource="system"),
        lambda s: s.user("Look", scheduledTaskId="t"),
        lambda s: (
            s.add("queue-operation", operation="enqueue", content="Look")
            .add("queue-operation", operation="dequeue")
            .user("Look", isMeta=True)
        ),
        lambda s: s.add(
            "attachment", attachment={"type": "queued_command", "prompt": "Look", "isMeta": True}
        ),
        lambda s: s.user("Another Claude session sent a message:\n<teammate-message>No!</teammate-message>"),
        lambda s: s.user("The coordinator sent a message while you were working:\nNo, stop."),
        lambda s: s.user('<cross-session-message from="b">No, stop.</cross-session-message>'),
    ],
)
def test_a_timer_or_another_agent_wakes_the_agent_once_and_is_not_the_user(read, tick):
    session = Transcript().user("Watch it").user("A command's body.", isMeta=True).say("I will.")
    for _ in range(2):
        tick(session).say("Nothing yet.")
    stream = read(session)
    assert [notice.kind for notice in stream.of(Notice)] == ["wake", "wake"]
    assert [message.text for message in stream.of(UserMessage)] == ["Watch it"]


def test_a_person_may_quote_the_clients_banner(read):
    words = "Why do I see this:\nAnother Claude session sent a message:\n<teammate-message>"
    assert [message.text for message in read(Transcript().user(words)).of(UserMessage)] == [words]


@pytest.mark.parametrize(
    ("again", "parent", "logged"),
    [
        ("no, don't use npm, use pnpm", "reply", 1),
        ("no, don't use npm, use pnpm here", "reply", 1),
        ("that's wrong, I told you to leave the lock file alone", "reply", 2),
        ("no, don't use npm, use pnpm", "later reply", 2),
    ],
)
def test_a_correction_that_is_rewound_and_sent_again_is_one(read, again, parent, logged):
    session = Transcript().user("Set it up").say("I used npm.")
    session.user("no, don't use npm, use pnpm", parentUuid="reply").say("Sorry, switching.")
    session.user(again, parentUuid=parent).say("Sorry, you're right.")
    assert len(conclude(read(session).events).corrections) == logged
