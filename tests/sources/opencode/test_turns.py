"""Usage, the ends of turns, failed requests, signs of waiting, and whose words a message holds."""

import pytest

from debriefd.core.events import (
    Activity,
    ApiError,
    Call,
    Instructions,
    Mode,
    Notice,
    Result,
    TurnEnd,
    Usage,
    UserMessage,
)
from debriefd.core.text import epoch
from support.opencode import V1, V2, Shards, bash, tool
from support.streams import Follower, read_all


def ends(got):
    return [end.reason for end in got.of(TurnEnd)]


@pytest.mark.parametrize(("written", "cost"), [(0.25, 0.25), (0, None)])
def test_a_response_has_its_usage_and_a_cost_of_nothing_is_unknown(source, make, written, cost):
    session = make(V1).session()
    session.respond("Done.", modelID="large", cost=written)
    (used,) = read_all(source, session.path).of(Usage)
    assert (used.model, used.input, used.output, used.cache_read, used.cost) == ("large", 100, 25, 40, cost)


def test_every_step_of_a_message_counts(source, make):
    session = make(V1).session()
    message = session.respond("Done.")
    for amount in (3, 4):
        session.part(message, type="step-finish", tokens={"input": amount})
    assert read_all(source, session.path).tally.tokens == {"input": 7}


def test_how_turns_end(source, store):
    session = store.session()
    session.user("Go")
    session.respond(bash("ls"))
    last = session.respond("Done.")
    session.user("Again")
    session.finish(session.respond("Cut", finish=False), "MessageAbortedError")
    session.user("Edit")
    session.respond(tool("edit", error="The user rejected permission to use this specific tool call."))
    session.user("Once more")
    session.finish(session.respond(finish=False), "APIError")
    got = read_all(source, session.path)
    assert ends(got) == ["done", "interrupted", "interrupted", "error"]
    assert round(epoch(got.of(TurnEnd)[0].time) * 1000) == last.info["time"]["completed"]


def test_a_background_sub_agent_will_wake_the_agent(source, store):
    session = store.session()
    session.respond(tool("task", prompt="Look", metadata={"sessionId": "ses_kid", "background": True}))
    session.respond("Waiting.")
    session.user(
        '<task id="ses_kid" state="completed"><task_result>Found</task_result></task>', synthetic=True
    )
    session.respond("Done.")
    assert [end.wakes for end in read_all(source, session.path).of(TurnEnd)] == [True, False]


def test_an_idle_row_ends_only_a_turn_that_has_not_ended(source, make):
    session = make(V2).session()
    session.respond("Done.")
    session.add(type="idle", outcome="succeeded")
    session.respond(bash("ls"))
    session.add(type="idle", outcome="interrupted")
    assert ends(read_all(source, session.path)) == ["done", "interrupted"]


def test_a_rate_limit_in_1x_says_when_to_try_again(source, make):
    session = make(V1).session()
    data = {"message": "Slow down", "statusCode": 429, "responseHeaders": {"retry-after": "60"}}
    session.finish(session.respond(finish=False, error={"name": "APIError", "data": data}))
    got = read_all(source, session.path)
    (error,), (end,) = got.of(ApiError), got.of(TurnEnd)
    assert (error.cause, round(epoch(error.resets) - epoch(end.time))) == ("rate-limit", 60)


def test_a_quota_in_2x_takes_its_reset_from_the_idle_row(source, make):
    session, error = make(V2).session(), {"type": "provider.quota", "message": "Spent", "status": 429}
    session.add(type="assistant", content=[], error=error, time={"created": 5000, "completed": 6000})
    session.add(type="idle", outcome="failed", error=error, retryAfterMs=60_000)
    got = read_all(source, session.path)
    (error,), (end,) = got.of(ApiError), got.of(TurnEnd)
    assert (error.cause, end.reason) == ("usage-limit", "error")
    assert round(epoch(error.resets) - epoch(end.time)) == 60


def test_a_question_is_sent_while_it_waits_and_its_neighbour_has_its_result(source, store):
    session = store.session()
    message = session.respond(tool("edit", filePath="a"), tool("question", status="running"), finish=False)
    live = Follower(source, session.path)
    live.read()
    edit, question = live.of(Call)
    assert (question.role, [each.key for each in live.of(Result)]) == ("question", [edit.key])
    session.end_call(message, 2, tool("question", metadata={"answers": [["Yes"]]}))
    session.finish(message)
    live.read()
    assert live.events == read_all(source, session.path).events


def test_a_command_is_running_once_it_has_been_let_through(source, store):
    session = store.session()
    message = session.respond(tool("bash", status="running", command="make"), finish=False)
    live = Follower(source, session.path)
    live.read()
    assert live.of(Activity) == []
    for output in ("", "cc"):
        session.part(message, 1, state=message.parts[1]["state"] | {"metadata": {"output": output}})
        live.read()
    assert [(each.kind, each.key) for each in live.of(Activity)] == [("running", live.of(Call)[0].key)]


def test_a_quoted_prompt_is_from_a_headless_run(source, store):
    session = store.session()
    for prompt in ('"Fix the cart"', '"And test it"', "Now I am here"):
        session.user(prompt)
        session.respond("Done.")
    modes = read_all(source, session.path).of(Mode)
    assert [(each.headless, each.asks) for each in modes] == [(True, False), (False, True)]


def test_so_is_a_session_that_may_ask_no_question(source, make):
    session = make(Shards).session(permission=[{"permission": "question", "action": "deny"}])
    session.user("commit")
    assert [each.headless for each in read_all(source, session.path).of(Mode)] == [True]


def test_instructions_that_a_read_loads_have_their_text(source, store):
    session = store.session()
    output = "1: x\n\n<system-reminder>\nInstructions from: /a/AGENTS.md\n# Rules\n- Test\n</system-reminder>"
    session.respond(tool("read", output, metadata={"loaded": ["/a/AGENTS.md", "/b.md"]}, filePath="a/x"))
    loaded = [(each.text, each.content) for each in read_all(source, session.path).of(Instructions)]
    assert loaded == [("/a/AGENTS.md", "# Rules\n- Test"), ("/b.md", None)]


REMINDER = "<system-reminder>\nDo not stop.\n</system-reminder>"


@pytest.mark.parametrize(
    ("text", "typed"),
    [
        ("You did not finish.\n<!-- ANY_INTERNAL_INITIATOR -->", None),
        ("[SYSTEM DIRECTIVE: TODO CONTINUATION]\nGo on.", None),
        (f"{REMINDER}\n{REMINDER}", None),
        (f"{REMINDER}\nUse uv\n{REMINDER}", "Use uv"),
        ("Why is <!-- ANY_INTERNAL_INITIATOR --> here?", "Why is <!-- ANY_INTERNAL_INITIATOR --> here?"),
    ],
)
def test_what_a_plugin_writes_is_not_the_users(source, store, text, typed):
    session = store.session()
    session.user(text)
    got = read_all(source, session.path)
    assert [each.text for each in got.of(UserMessage)] == [typed] * bool(typed)
    assert [each.kind for each in got.of(Notice)] == ["wake"] * (not typed)
