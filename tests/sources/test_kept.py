"""What every agent's events keep for those who read a session after its transcript is gone."""

import json
from contextlib import closing

import pytest

from debriefd.core.acts import GUARD_MARK
from debriefd.core.events import Brief, Call, Feedback, Notice, Plan, Reply, Result, UserMessage
from debriefd.core.secrets import mask
from debriefd.hooks import answer, reminders
from debriefd.sources.registry import source_for
from support import opencode
from support.agents import BUILDERS
from support.cli import run
from support.copilot import exited
from support.damage import SECRET
from support.streams import read_all

START = 1_780_000_000
BLOCKED = {"type": "hook_blocking_error", "blockingError": {"blockingError": "Lint fails."}}


def kept(agent, session, home, kind):
    return [event for event in read_all(source_for(agent), session.write(home)).events if type(event) is kind]


def test_error_lines(agent, home):
    output = "banner\n" * 200 + "E   assert 3 == 4\n" + "more\n" * 200
    session = (
        BUILDERS[agent](START).user("Test it").bash("pytest", output, 1).bash("pytest | tail", output, 0)
    )
    results = kept(agent, session.bash("cat ci.log", output, 0).say("Done."), home, Result)
    assert [each.error_lines for each in results] == [["E assert 3 == 4"], ["E assert 3 == 4"], []]


def test_an_edit_counts_its_lines(agent, home):
    [call] = kept(
        agent, BUILDERS[agent](START).user("Edit it").edit("/srv/shop/a.py").say("Done."), home, Call
    )
    assert list(call.lines) == call.targets
    assert call.lines["/srv/shop/a.py"][0] == 1


def test_a_patch_counts_each_file(home):
    patch = "*** Begin Patch\n*** Update File: a.py\n@@\n same\n-old\n+new\n+more\n"
    patch += "*** Add File: b.py\n+one\n*** End Patch"
    session = BUILDERS["codex"](START).user("Edit it").call("apply_patch", {"input": patch})
    assert kept("codex", session, home, Call)[0].lines == {"/srv/shop/a.py": [2, 1], "/srv/shop/b.py": [1, 0]}


def test_the_clients_own_diff_tells_what_a_write_replaced(home):
    extra = {"filePath": "/a.py", "structuredPatch": [{"lines": [" a", "-b", "-c", "+d"]}]}
    session = BUILDERS["claude"](START).call("Write", {"file_path": "/a.py", "content": "a\nd"}, extra=extra)
    assert kept("claude", session, home, Result)[0].lines == {"/a.py": [1, 2]}


@pytest.mark.parametrize("tag", ["system_instruction", "system-instruction", "system-reminder"])
def test_what_a_program_sent_is_no_message(agent, home, tag):
    block = f"<{tag}>\nNever rename the branch.\n</{tag}>"
    session = BUILDERS[agent](START)
    for text in (
        f"{block}\n\nadd a coupon field",
        block,
        '{"task_id":"b9f","task_type":"local_bash"}',
        '{"a": 1}',
    ):
        session.user(text).say("Done.")
    assert [each.text for each in kept(agent, session, home, UserMessage)] == [
        "add a coupon field",
        '{"a": 1}',
    ]


def test_fetched_review_comments(agent, home):
    said = f"The key {SECRET} is\nlogged here."
    comments = json.dumps(
        [{"id": 1, "body": said}, {"id": 2, "body": "This loop never ends for an empty cart."}]
    )
    session = (
        BUILDERS[agent](START).user("See the review").bash("gh api repos/a/b/pulls/7/comments", comments, 0)
    )
    session.bash("gh api repos/a/b/pulls/7/comments/1/replies -f body=Fixed", comments, 0).say("Done.")
    fetched, posted = kept(agent, session, home, Result)
    assert (fetched.review, posted.review) == ([mask(said), "This loop never ends for an empty cart."], [])
    assert SECRET not in fetched.review[0]


QUESTIONS = {"questions": [{"question": "Which one?", "options": [{"label": "uv"}, {"label": "pip"}]}]}


@pytest.mark.parametrize(
    ("agent", "tool", "arguments"),
    [
        ("claude", "AskUserQuestion", QUESTIONS),
        ("codex", "request_user_input", QUESTIONS),
        ("opencode", "question", QUESTIONS),
        ("copilot", "ask_user", {"question": "Which one?", "choices": ["uv", "pip"]}),
        ("pi", "question", {"question": "Which one?", "options": [{"label": "uv"}, "pip"]}),
    ],
)
def test_a_question_has_its_options(agent, tool, arguments, home):
    session = BUILDERS[agent](START).user("Install it")
    if agent == "opencode":
        session.steps.append(lambda each: each.respond(opencode.tool(tool, "uv", **arguments)))
    else:
        session.call(tool, arguments, "uv")
    assert kept(agent, session, home, Call)[0].questions == [["Which one?", "uv", "pip"]]


PLAN = "# Add coupons\n\n1. A field."


@pytest.mark.parametrize(
    ("agent", "step", "approved"),
    [
        ("claude", lambda s: s.call("ExitPlanMode", {"plan": PLAN}), False),
        (
            "claude",
            lambda s: s.user(f"Implement the following plan:\n\n{PLAN}\n\nIf you need specific details from"),
            True,
        ),
        ("codex", lambda s: s.user("Plan it").say(f"So:\n<proposed_plan>\n{PLAN}\n</proposed_plan>"), False),
        ("codex", lambda s: s.user(f"PLEASE IMPLEMENT THIS PLAN:\n{PLAN}"), True),
        ("copilot", lambda s: s.call("exit_plan_mode", {"summary": PLAN}), False),
    ],
)
def test_plans(agent, step, approved, home):
    [plan] = kept(agent, step(BUILDERS[agent](START)), home, Plan)
    assert (plan.text, plan.approved) == (PLAN, approved)


@pytest.mark.parametrize(
    ("agent", "step", "source"),
    [
        ("claude", lambda s: s.user("Stop hook feedback:\nLint fails.", isMeta=True), "hook"),
        ("claude", lambda s: s.add("attachment", attachment=BLOCKED), "hook"),
        ("codex", lambda s: s.injected('<hook_prompt hook_run_id="1">Lint fails.</hook_prompt>'), "hook"),
        (
            "codex",
            lambda s: s.injected("<user_action><results>Lint fails.</results></user_action>"),
            "review",
        ),
        (
            "copilot",
            lambda s: s.add("hook.end", output={"decision": "block", "reason": "Lint fails."}),
            "hook",
        ),
        ("opencode", lambda s: s.user(f"{GUARD_MARK}lint] Lint fails."), "hook"),
    ],
)
def test_feedback(agent, step, source, home):
    step(session := BUILDERS[agent](START).user("Fix it").say("Done."))
    [told] = kept(agent, session, home, Feedback)
    assert (told.source, told.text[-11:]) == (source, "Lint fails.")


OURS = [
    f"{reminders.PREFACE}\nUse uv.",
    f"{answer._PREFACE}\n- D-STUCK-01: it failed.",
    f"{GUARD_MARK}lint] It failed.",
    f"When you last stopped:\n{GUARD_MARK}lint] It failed.",
]


@pytest.mark.parametrize("ours", OURS)
def test_what_our_own_hook_adds_is_no_feedback(ours, home):
    added = {"type": "hook_additional_context", "hookEvent": "PostToolUse", "content": [ours, "Lint fails."]}
    session = BUILDERS["claude"](START).user("Fix it").bash("ls").add("attachment", attachment=added)
    assert [each.text for each in kept("claude", session, home, Feedback)] == ["Lint fails."]


@pytest.mark.parametrize("ours", OURS)
@pytest.mark.parametrize("layout", [opencode.V1, opencode.V2])
def test_nor_is_it_part_of_an_output_in_opencode(ours, layout, home):
    with closing(layout(home)) as store:
        session = store.session()
        for added in ("", f"\n\n{ours}"):
            session.respond(opencode.bash("make", f"no rule\n{added}", 2))
            session.respond(opencode.bash("grep tax cart.py", added, 1))
            session.respond(opencode.tool("read", error=f"Offset 99 is out of range{added}", filePath="a"))
        results = read_all(source_for("opencode"), session.path).of(Result)
    told = [(each.outcome, each.digest, each.text, each.error_lines) for each in results]
    assert [each.outcome for each in results[:3]] == ["failed", "ok", "failed"]
    assert told[:3] == told[3:]


def test_nor_of_any_tools_output_in_copilot(home):
    session = BUILDERS["copilot"](START).user("Fix it")
    for tool, output in (("powershell", exited(1, "no rule")), ("ask_user", "User selected: SQLite")):
        added = f'\n\nTool "{tool}" succeeded. Additional guidance from postToolUse hooks:\n{OURS[0]}'
        session.call(tool, {"command": "make"}, output + added)
    assert [each.text for each in kept("copilot", session, home, Result)] == ["no rule", ""]
    assert [each.text for each in kept("copilot", session, home, UserMessage)] == ["Fix it", "SQLite"]


def plan_closed():
    session = BUILDERS["claude"](START).user("Plan it")
    session.call(
        "ExitPlanMode", {"plan": PLAN}, "The user doesn't want to proceed", True, "User rejected tool use"
    )
    return session.user("[Request interrupted by user for tool use]")


def test_a_plan_approved_for_a_new_session_is_no_interruption_or_rejection(home):
    assert kept("claude", plan_closed(), home, Notice) == []
    assert kept("claude", plan_closed(), home, Result)[0].outcome == "cancelled"
    opening = BUILDERS["claude"](START).user("[Request interrupted by user for tool use]")
    assert kept("claude", opening, home / "new", Notice) == []


def test_escape_at_a_plan_is_an_interruption_once_the_session_goes_on(home):
    notices = kept("claude", plan_closed().user("Not like that").say("Then so."), home, Notice)
    assert [each.kind for each in notices] == ["interrupt"]


@pytest.mark.parametrize("agent", ["claude", "codex", "pi"])
def test_a_turn_that_was_taken_back_is_rewound(agent, home):
    session = BUILDERS[agent](START).user("One").say("First.")
    parent = {"parentUuid": "first"} if agent == "claude" else {}
    session.user("Two", **parent).say("Second.")
    if agent == "claude":
        session.user("Three", **parent)
    elif agent == "codex":
        session.event("thread_rolled_back", num_turns=1).user("Three")
    else:
        session.rewind("Two").user("Three")
    entries = json.loads(run("timeline", "--session", str(session.say("Third.").write(home))).stdout)[
        "timeline"
    ]
    assert [each["content"] for each in entries if each.get("rewound")] == ["Two", "Second."]


def test_a_task_from_another_codex_thread_is_no_persons_message(home):
    session = BUILDERS["codex"](START).user("<codex_delegation>\n<input>Add tax</input>\n</codex_delegation>")
    assert [each.text for each in kept("codex", session, home, Brief)] == ["Add tax"]


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "pi"])
def test_a_record_that_is_glued_to_a_torn_one_is_read(agent, home):
    path = BUILDERS[agent](START).user("Fix it").say("First.").user("Go on").say("Second.").write(home)
    lines = [json.dumps(json.loads(line), separators=(",", ":")) for line in path.read_text().splitlines()]
    path.write_text("".join(f"{line[:40] * ('Second.' in line)}{line}\n" for line in lines))
    follower = read_all(source_for(agent), path)
    assert [each.text for each in follower.of(Reply)] == ["First.", "Second."]
    assert list(follower.tally.skipped) == ["not JSON"]


@pytest.mark.parametrize(("prompt", "outcome"), [("Tidy it", "rejected"), ('"Tidy it"', "cancelled")])
def test_what_opencode_run_refuses_by_itself_is_no_rejection(home, prompt, outcome):
    call = opencode.tool("bash", command="rm a")
    session = BUILDERS["opencode"](START).user(prompt)
    session.steps.append(lambda each: each.respond(call))
    path = session.write(home)
    for file in home.rglob("part/*/*.json"):
        if (part := json.loads(file.read_text()))["type"] == "tool":
            part["state"] |= {"status": "error", "error": "The user rejected permission to use this tool."}
            file.write_text(json.dumps(part))
    assert [each.outcome for each in read_all(source_for("opencode"), path).of(Result)] == [outcome]
