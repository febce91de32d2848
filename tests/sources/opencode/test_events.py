"""What messages and calls mean, in every generation."""

import pytest

from debriefd.core.events import (
    AgentReport,
    Brief,
    Call,
    Context,
    Notice,
    Reply,
    Result,
    Skill,
    Thinking,
    Title,
    Turn,
    Usage,
    UserMessage,
)
from support.opencode import CWD, V1, V2, bash, tool
from support.streams import read_all


def after(source, store, *items):
    session = store.session()
    session.user("Go")
    session.respond(*items)
    return read_all(source, session.path)


def test_a_response_is_one_turn_with_its_calls_before_their_results(source, store):
    read = after(source, store, "Looking.", tool("read", filePath="a.py"), tool("read", path="b.py"))
    kinds = [Context, Title, UserMessage, Turn, Reply, Call, Call, Result, Result, Usage]
    assert [type(event) for event in read.events] == kinds
    assert [(event.line, event.offset) for event in read.events] == [(1, None)] * 3 + [(2, None)] * 7
    assert [call.targets for call in read.of(Call)] == [[f"{CWD}/a.py"], [f"{CWD}/b.py"]]
    assert len({call.key for call in read.of(Call)}) == 2  # Although the provider gave both one id.
    assert [result.key for result in read.of(Result)] == [call.key for call in read.of(Call)]
    assert read.events[2].time == "2026-05-28T20:26:40.014Z"
    assert read.tally.tokens == {"input": 100, "output": 25, "cache_read": 40}


PATCH = "*** Begin Patch\n*** Update File: a.py\n*** Move to: b.py\n*** Add File: c.json\n+{}\n*** End Patch"


@pytest.mark.parametrize(
    ("made", "expected"),
    [
        (
            tool("read", filePath="/a", offset=10, limit=5),
            {"kind": "read", "span": (10, 14), "writes": False},
        ),
        (tool("read", path="/a", offset=10), {"span": (10, 0)}),
        (tool("grep", pattern="x", path="src"), {"kind": "search", "text": "x", "targets": [f"{CWD}/src"]}),
        (tool("write", path="/a.json", content="{}"), {"kind": "edit", "detail": "{}", "writes": True}),
        (
            tool("apply_patch", patchText=PATCH),
            {"kind": "edit", "targets": [f"{CWD}/{n}" for n in ("a.py", "b.py", "c.json")], "detail": "{}"},
        ),
        (tool("shell", command="git status"), {"kind": "shell", "shell": True, "writes": False}),
        (bash("sleep 5; curl localhost"), {"role": "poll", "writes": True}),
        (tool("subagent", prompt="Look", agent="explore"), {"kind": "agent", "label": "explore"}),
        (tool("todowrite", todos=[{"content": "A", "status": "pending"}]), {"detail": "[pending] A"}),
        (tool("plan_exit"), {"role": "plan", "writes": False}),
        (tool("jira_create", count=1, summary="Bug"), {"kind": "other", "text": "Bug", "writes": True}),
        (tool("vault_login", password="hunter2hunter2"), {"text": "{REDACTED}"}),
    ],
)
def test_calls(source, store, made, expected):
    (call,) = after(source, store, made).of(Call)
    assert {name: getattr(call, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("made", "outcome", "certain"),
    [
        (bash("make", "ok"), "ok", True),
        (bash("make", "boom", exit=2), "failed", True),
        (bash("make", "boom", exit=2.0), "failed", True),
        (bash("grep x a", "(no output)", exit=1), "ok", True),
        (bash("make", "half", exit=None), "ok", False),
        (bash("make", "", exit=None, status="running"), "ok", False),
        (bash("make", "", exit=None, timeout=True), "failed", True),
        (
            bash("make", "bash tool terminated command after exceeding timeout 5 ms", exit=None),
            "failed",
            True,
        ),
        (
            bash("make", "<shell_metadata>\nUser aborted the command\n</shell_metadata>", None),
            "cancelled",
            True,
        ),
        (tool("invalid", tool="nope"), "failed", True),
        (tool("edit", error="Error: oldString not found"), "failed", True),
        (tool("edit", error="Tool execution aborted"), "cancelled", True),
        (tool("edit", error="The user has specified a rule which prevents you"), "cancelled", True),
        (tool("edit", error="Error: The user rejected permission to use this tool call."), "rejected", True),
        (tool("question", error="The user dismissed this question"), "rejected", True),
    ],
)
def test_outcomes(source, store, made, outcome, certain):
    read = after(source, store, made)
    assert [(result.outcome, result.certain) for result in read.of(Result)] == [(outcome, certain)]
    assert len(read.of(UserMessage)) == 1


@pytest.mark.parametrize(
    ("kind", "message", "outcome", "said"),
    [
        ("aborted", "The user declined this tool call", "rejected", []),
        ("aborted", "Tool execution interrupted", "cancelled", []),
        ("permission.rejected", "Permission denied: edit", "cancelled", []),
        ("permission.rejected", "This non-interactive run cannot ask the user", "cancelled", []),
        ("permission.rejected", "Use the helper", "rejected", ["Use the helper"]),
        ("tool.execution", "Permission denied: /etc/shadow", "failed", []),
    ],
)
def test_errors_of_2x(source, make, kind, message, outcome, said):
    read = after(source, make(V2), tool("edit", error={"type": kind, "message": message}))
    assert read.of(Result)[0].outcome == outcome
    assert [each.text for each in read.of(UserMessage)[1:]] == said


def test_output_that_differs_only_in_where_it_was_saved_is_the_same(source, store):
    calls = [bash("make", f"long\nSaved to {path}", outputPath=path) for path in ("/out/1", "/out/2")]
    calls += [bash("make", f"long\n[lines 5-9 of 9; full output saved to /sh_{n}.out]") for n in (1, 2)]
    digests = [result.digest for result in after(source, store, *calls).of(Result)]
    assert digests[0] == digests[1] != digests[2] == digests[3]


def test_the_users_words_come_by_four_ways(source, store):
    session = store.session()
    session.user('"Fix the \\"add\\" function"')
    session.respond(tool("question", metadata={"answers": [["Red", "Blue"], []]}))
    session.user('"a" or "b c"')
    refusal = (
        "The user rejected permission to use this specific tool call with the following feedback: Not so"
    )
    session.respond(tool("edit", error=refusal), tool("bash", error=refusal))
    session.user("Again")
    assert [(each.via, each.text) for each in read_all(source, session.path).of(UserMessage)] == [
        ("prompt", 'Fix the "add" function'),
        ("answer", "Red, Blue"),
        ("queued", '"a" or "b c"'),
        ("rejection", "Not so"),
        ("prompt", "Again"),
    ]


def test_what_1x_adds_in_the_users_role_is_not_the_users(source, make):
    session = make(V1).session()
    prompt = session.user("See @a.py")
    session.part(prompt, type="text", text="the file's content", synthetic=True)
    session.part(prompt, type="text", text="a plugin's banner", ignored=True)
    session.user("The following tool was executed by the user", synthetic=True)
    session.respond(bash("false", exit=1))
    session.part(session.add(role="user"), type="compaction", auto=True)
    session.respond("A recap: all tests pass.", summary=True)
    session.user("Continue if you have next steps", synthetic=True)
    session.part(session.add(role="user"), type="subtask", command="review", prompt="A template")
    read = read_all(source, session.path)
    assert [each.text for each in read.of(UserMessage)] == ["See @a.py"]
    assert [each.kind for each in read.of(Notice)] == ["command", "compaction", "wake", "command"]
    assert read.of(Notice)[0].text == "!false"
    assert read.of(Turn) == read.of(Call) == read.of(Reply) == []


def test_the_other_rows_of_2x(source, make):
    session = make(V2).session()
    session.add(type="system", text="The tools have changed")
    session.add(type="skill", name="deploy", text="The skill's body")
    session.add(type="shell", command="ls")
    session.add(type="compaction", status="failed")
    session.add(type="compaction", status="completed", summary="A recap")
    session.add(type="location-switched", location={"directory": "/elsewhere"})
    session.add(type="hologram")
    read = read_all(source, session.path)
    assert [each.name for each in read.of(Skill)] == ["deploy"]
    assert [(each.kind, each.text) for each in read.of(Notice)] == [("command", "!ls"), ("compaction", "")]
    assert [each.cwd for each in read.of(Context)] == [CWD, "/elsewhere"]
    assert (read.tally.records, read.tally.unknown, read.tally.skipped) == (7, {"hologram": 1}, {})


@pytest.mark.parametrize(("error", "kind"), [("MessageAbortedError", "interrupt"), ("APIError", "api-error")])
def test_a_stopped_turn_is_told_once(source, store, error, kind):
    session = store.session()
    for _ in range(2):
        session.user("Go")
        session.finish(session.respond(finish=False), error)
        if isinstance(store, V2):
            session.add(type="idle", outcome="interrupted" if kind == "interrupt" else "failed")
    read = read_all(source, session.path)
    assert [each.kind for each in read.of(Notice)] == [kind, kind]
    assert read.of(Turn) == []


@pytest.mark.parametrize(
    "output",
    [
        "All clear.\n\n<task_metadata>\nsession_id: ses_kid\n</task_metadata>",
        "task_id: ses_kid (for resuming)\n\n<task_result>\nAll clear.\n</task_result>",
        '<task id="ses_kid" state="completed">\n<task_result>\nAll clear.\n</task_result>\n</task>',
        '<subagent sessionID="ses_kid" state="completed">\nAll clear.\n</subagent>',
    ],
)
def test_a_report_is_bare(source, store, output):
    read = after(source, store, tool("task", output, metadata={"sessionId": "ses_kid"}, prompt="Look"))
    assert [(each.text, each.child, each.completed) for each in read.of(AgentReport)] == [
        ("All clear.", "ses_kid", True)
    ]


def test_a_background_agent_reports_when_it_ends(source, store):
    session = store.session()
    session.respond(tool("task", "Started", metadata={"sessionId": "ses_kid", "background": True}))
    session.respond("Waiting.")
    session.user(
        '<task id="ses_kid" state="error">\n<task_error>\nNo\n</task_error>\n</task>', synthetic=True
    )
    read = read_all(source, session.path)
    (launch,), (report,) = read.of(Result), read.of(AgentReport)
    assert (launch.background, launch.certain) == (True, False)
    assert (report.key, report.text, report.completed, report.line) == (launch.key, "No", False, 3)


def test_a_sub_agent_has_a_brief_and_no_user(source, store):
    parent = store.session()
    child, grandchild = (
        store.session("ses_kid", parentID=parent.id),
        store.session("ses_tot", parentID="ses_kid"),
    )
    child.user("You are a subagent spawned by another session.\nLook around")
    read = read_all(source, child.path)
    assert ([each.text for each in read.of(Brief)], read.of(UserMessage)) == (["Look around"], [])
    assert source.identify(child.path).parent == parent.id
    assert list(source.children(parent.path, source.identify(parent.path))) == [child.path, grandchild.path]


def test_a_skill_lasts_until_the_next_prompt(source, store):
    session = store.session()
    session.respond(tool("skill", metadata={"name": "deploy", "dir": "/skills/deploy"}))
    session.respond(tool("read", metadata={"loaded": ["/app/AGENTS.md"]}))
    session.respond("Done.")
    session.user("Next")
    read = read_all(source, session.path)
    assert [(each.name, each.folder) for each in read.of(Skill)] == [("deploy", "/skills/deploy"), ("", "")]
    assert [(each.kind, each.text) for each in read.of(Notice)] == [("instructions", "/app/AGENTS.md")]


def test_each_step_of_an_early_message_is_a_turn(source, make):
    session = make(V1).session()
    message = session.respond(bash("ls"), finish=False)
    session.part(message, type="step-start")
    session.part(message, type="reasoning", text="Hmm.")
    message.info["tokens"] = {"total": 130, "input": 100, "output": 30, "reasoning": 10}
    session.store.put_message(session.id, message)
    read = read_all(source, session.path)
    assert [(each.turn, each.chars) for each in read.of(Thinking)] == [(2, 4)]
    assert read.tally.tokens == {"input": 100, "output": 30}
