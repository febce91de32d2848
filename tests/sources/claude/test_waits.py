import pytest

from debriefd.core.events import Activity, ApiError, Call, Mode, TurnEnd, narrative
from debriefd.sources.claude.source import ClaudeSource
from support.claude import Transcript
from support.streams import read_all


def finish(session, stop="end_turn"):
    session.say("Done.").records[-1]["message"]["stop_reason"] = stop
    return session


def marked(session, **fields):
    return finish(session).add("system", subtype="turn_duration", **fields)


def fail(session, words, **fields):
    message = {"model": "<synthetic>", "content": [{"type": "text", "text": words}]}
    return session.add("assistant", message=message, isApiErrorMessage=True, **fields)


def ends(stream):
    return [(end.reason, end.certain) for end in stream.of(TurnEnd)]


def signs(stream):
    return [each.kind for each in stream.of(Activity)]


def test_an_end_is_likely_when_the_model_stops_and_certain_once_at_the_clients_marks(read):
    session = finish(Transcript().user("Go")).add("system", subtype="stop_hook_summary", hookErrors=[])
    assert ends(read(session.add("system", subtype="turn_duration"))) == [("done", False), ("done", True)]


@pytest.mark.parametrize(("error", "certain"), [("Tests fail", False), ("Failed with non-blocking", True)])
def test_a_stop_hook_that_refuses_keeps_the_turn_open(read, error, certain):
    session = finish(Transcript().user("Go")).add("system", subtype="stop_hook_summary", hookErrors=[error])
    assert ends(read(session))[-1] == ("done", certain)


@pytest.mark.parametrize(
    ("version", "stop", "count"), [("1.0.43", None, 1), ("2.1.200", None, 0), ("1.0.43", "tool_use", 0)]
)
def test_prose_with_no_stop_reason_may_end_a_turn_only_in_old_versions(read, version, stop, count):
    assert ends(read(finish(Transcript().user("Go", version=version), stop))) == [("done", False)] * count


def test_an_interrupt_or_an_error_is_the_turns_only_end(read):
    session = Transcript().user("Go").read("a").interrupt().add("system", subtype="turn_duration")
    fail(session.user("Again").read("b"), "Request timed out").add("system", subtype="turn_duration")
    assert ends(read(session)) == [("interrupted", True), ("error", True)]


def test_a_sub_agent_hands_nothing_back_to_the_user(read):
    assert ends(read(fail(marked(Transcript().child("Look")), "API Error: 500"))) == []


@pytest.mark.parametrize(
    ("words", "error", "cause", "resets"),
    [
        ("You've hit your limit · resets 6:30pm (Europe/Paris)", "rate_limit", "usage-limit", "07-10T16:30"),
        ("5-hour limit reached ∙ resets 12am (Asia/Tokyo)", None, "usage-limit", "07-10T15:00"),
        ("Weekly limit reached · resets Jul 13 at 9am (UTC)", None, "usage-limit", "07-13T09:00"),
        ("Claude AI usage limit reached|1783699200", None, "usage-limit", "07-10T16:00"),
        ("You've hit your limit · resets 3pm (Mars/Olympus)", "rate_limit", "usage-limit", ""),
        ("API Error: 429 slow down", None, "rate-limit", ""),
        ("API Error: 529 busy", "unknown", "overloaded", ""),
        ("Token expired", "authentication_failed", "auth", ""),
        ("Credit balance is too low", None, "billing", ""),
        ("Prompt is too long", "invalid_request", "context", ""),
        ("API Error: Connection error.", "unknown", "network", ""),
        ("API Error: 400 bad block 429", "unknown", "other", ""),
    ],
)
def test_an_errors_cause_and_when_it_lifts(read, words, error, cause, resets):
    (found,) = read(fail(Transcript(), words, error=error)).of(ApiError)
    assert (found.cause, found.retrying, found.resets[5:16]) == (cause, False, resets)


def test_a_run_of_retries_is_one_event_that_ends_nothing_and_is_not_narrated(read):
    session = Transcript().user("Go")
    for error in ({"status": 529}, {"cause": {"code": "EPIPE"}}):
        for _ in range(5):
            session.add("system", subtype="api_error", error=error)
        session.read("a")
    stream = read(session)
    assert [(each.cause, each.retrying) for each in stream.of(ApiError)] == [
        ("overloaded", True),
        ("network", True),
    ]
    assert ends(stream) == []
    assert ApiError not in map(type, narrative(stream.events))


def test_an_end_says_whether_background_work_will_wake_the_agent(read):
    session = marked(Transcript().user("Go").launch("Look"))
    marked(session.user("And?"))
    marked(session.notify("Found it."))
    marked(session.call("Bash", {"command": "serve"}, extra={"backgroundTaskId": "b1"}))
    marked(session.user("Thanks"))
    marked(session.user("Fan out"), pendingWorkflowCount=1)
    wakes = [end.wakes for end in read(session).of(TurnEnd) if end.certain]
    assert wakes == [True, True, False, True, False, True]


def test_a_teammate_or_a_resumed_agent_will_wake_the_agent_until_it_is_idle(read):
    idle = '<teammate-message teammate_id="qa">{"type":"idle_notification","from":"qa"}</teammate-message>'
    spawned = {"status": "teammate_spawned", "name": "qa"}
    session = marked(Transcript().user("Go").call("Agent", {}, "Spawned successfully.", extra=spawned))
    marked(session.user(idle))
    marked(session.call("SendMessage", {}, extra={"routing": {"target": "@qa"}}))
    marked(session.user(idle))
    marked(session.call("SendMessage", {}, extra={"resumedAgentId": "a1"}))
    assert [end.wakes for end in read(session).of(TurnEnd) if end.certain] == [True, False, True, False, True]


def test_a_report_that_is_queued_but_not_yet_delivered_will_wake_the_agent(read):
    report = "<task-notification><task-id>a1</task-id></task-notification>"
    session = finish(Transcript().user("Go").launch("Look"))
    session.add("queue-operation", operation="enqueue", content=report).add("system", subtype="turn_duration")
    marked(session.user(report))
    assert [end.wakes for end in read(session).of(TurnEnd) if end.certain] == [True, False]


def test_a_call_is_said_to_run_once_and_after_it_was_made(read):
    session = Transcript()
    early = session.use("Bash", command="make")
    session.raw({"type": "call-started", "toolUseId": early["id"]}).respond(early).result("ok")
    session.respond(session.use("Bash", command="make all"))
    session.add("progress", data={"type": "hook_progress"}, parentToolUseID=session.last_call)
    assert len(read(session).of(Activity)) == 1
    for _ in range(3):
        session.add("progress", data={"type": "bash_progress"}, parentToolUseID=session.last_call)
    told = [event for event in read(session).events if type(event) in (Call, Activity)]
    assert [type(event) for event in told] == [Call, Activity] * 2
    assert (told[0].key, told[2].key) == (told[1].key, told[3].key)


@pytest.mark.parametrize("operation", ["dequeue", "remove", "popAll"])
def test_a_message_is_queued_until_the_queue_is_empty(read, operation):
    session = Transcript().user("Go").add("queue-operation", operation="enqueue", content="and lint")
    assert signs(read(session)) == ["queued"]
    assert signs(read(session.add("queue-operation", operation=operation))) == ["queued", "dequeued"]


def test_quitting_and_the_end_of_a_scripted_run_close_the_session(read):
    assert signs(read(Transcript("a").user("<command-name>/exit</command-name>"))) == ["closed"]
    scripted = read(finish(Transcript("b").user("Go", entrypoint="sdk-cli")).raw({"type": "cost-state"}))
    assert (signs(scripted), ends(scripted)[-1]) == (["closed"], ("done", True))
    assert [(mode.headless, mode.asks) for mode in scripted.of(Mode)] == [(True, False)]


def test_a_mode_is_sent_when_it_changes(read):
    session = Transcript().user("a", version="2.1.200", permissionMode="default")
    session.raw({"type": "permission-mode", "permissionMode": "bypassPermissions"}).user("b")
    session.user("c", version="2.1.358", permissionMode="acceptEdits")
    assert [(mode.asks, mode.marks_starts) for mode in read(session).of(Mode)] == [
        (False, False),
        (True, True),
    ]


def test_the_events_are_the_same_read_a_line_at_a_time(home):
    session = marked(Transcript().user("Go", version="2.1.30").launch("Look"))
    session.add("queue-operation", operation="enqueue", content="more").notify("Found it.")
    path = fail(session.add("queue-operation", operation="remove").read("a"), "API Error: 529").write(home)
    assert read_all(ClaudeSource(), path, limit=1).events == read_all(ClaudeSource(), path).events
