"""Prompts, turns, notices and tokens."""

import pytest

from debriefd.core.events import (
    Call,
    Context,
    Notice,
    Reply,
    Skill,
    Thinking,
    Title,
    Turn,
    UserMessage,
    narrative,
)
from support.codex import FORMS, START, Rollout, blocks, exited, read


def said(follower):
    return [(message.text, message.via) for message in follower.of(UserMessage)]


def notices(follower):
    return [(notice.kind, notice.text) for notice in follower.of(Notice)]


@pytest.mark.parametrize("form", FORMS)
def test_every_generation_gives_the_same_events(events, form):
    got = events(Rollout(form).user("Fix the cart").say("Looking.").run("make", "boom", 2).done())
    kinds = "Context UserMessage Turn Reply Call Result Turn Reply".split()
    assert [type(event).__name__ for event in narrative(got.events)] == kinds
    assert [(each.cwd, each.branch) for each in got.of(Context)] == [("/srv/shop", "main")]
    assert [(reply.turn, reply.text) for reply in got.of(Reply)] == [(1, "Looking."), (2, "Done.")]


def test_a_prompt_that_exists_only_as_a_completed_item(events):
    got = events(Rollout().completed("UserMessage", content=[{"type": "image"}, *blocks("Fix the cart")]))
    assert said(got) == [("Fix the cart", "prompt")]


@pytest.mark.parametrize("form", FORMS)
def test_injected_instructions_are_not_the_first_request(events, form):
    rollout = Rollout(form).injected("# AGENTS.md instructions for /srv/shop\n\nNever push.")
    got = events(rollout.injected("<user_instructions>\nNo!\n</user_instructions>").user("Fix the cart"))
    assert said(got) == [("Fix the cart", "prompt")]
    assert notices(got) == [("instructions", "/srv/shop/AGENTS.md")] * 2


def test_what_an_editor_puts_before_a_prompt_is_left_out(events):
    context = (
        "# Context from my IDE setup:\n\n## Open tabs:\n- cart.py\n\n## My request for Codex:\nUndo it\n"
    )
    got = events(Rollout("legacy").user(context).user("# Plan\nKeep the heading"))
    assert [text for text, _ in said(got)] == ["Undo it", "# Plan\nKeep the heading"]


def test_a_message_typed_while_the_agent_works_is_queued(events):
    got = events(Rollout().user("Fix it").run("make").typed("Not that file").done().user("Thanks"))
    assert [via for _, via in said(got)] == ["prompt", "queued", "prompt"]


def test_prompts_that_nobody_typed_are_wake_notices(events):
    got = events(Rollout().user("<heartbeat>check</heartbeat>").done().task().done())
    assert said(got) == []
    assert notices(got) == [("wake", "<heartbeat>check</heartbeat>"), ("wake", "")]


def test_an_answer_to_the_question_tool(events):
    reply = {"answers": {"db": {"answers": ["SQLite", "user_note: and keep it small"]}}}
    got = events(Rollout().call("request_user_input", {"questions": []}, reply))
    assert said(got) == [("SQLite\nand keep it small", "answer")]
    assert got.of(Call)[0].role == "question"


def test_a_skill_lasts_until_the_next_prompt(events):
    body = "<skill>\n<name>ship</name>\n<path>/srv/skills/ship/SKILL.md</path>\nSteps\n</skill>"
    got = events(Rollout().user("$ship it").injected(body).done().user("Next"))
    assert [(each.name, each.folder) for each in got.of(Skill)] == [("ship", "/srv/skills/ship"), ("", "")]


def test_interruptions_errors_compaction_and_titles(events):
    rollout = Rollout().user("Go").injected("<turn_aborted>").event("turn_aborted", reason="interrupted")
    rollout.event("turn_aborted", reason="replaced").event("thread_name_updated", thread_name="Cart")
    rollout.event("task_complete", error={"message": '{"error": {"message": "overloaded"}}'})
    old = {"type": "message", "role": "user", "content": blocks("Go")}
    got = events(rollout.add("compacted", {"replacement_history": [old]}).event("context_compacted"))
    assert notices(got) == [("interrupt", ""), ("api-error", "overloaded"), ("compaction", "")]
    assert (said(got), got.of(Title)[0].text) == ([("Go", "prompt")], "Cart")


def test_thinking_is_counted_and_not_kept(events):
    got = events(Rollout().item("reasoning", summary=blocks("abc", "de")).item("reasoning", summary=[]))
    assert [(each.turn, each.chars) for each in got.of(Thinking)] == [(1, 5)]


@pytest.mark.parametrize(
    ("form", "order"), [("legacy", "CCTOO"), ("legacy", "CCOOT"), ("paginated", "CICOOT"), ("bare", "COCOT")]
)
def test_calls_sent_together_share_a_turn(events, form, order):
    rollout, waiting = Rollout(form), []
    for letter in order * 2:
        if letter == "C":
            waiting.append(rollout.use("exec_command", {"cmd": "ls"}).last_call)
        elif letter == "O":
            rollout.output(exited(0), waiting.pop(0))
        elif letter == "I":
            rollout.ran("ls", id=waiting[0])
        else:
            rollout.tokens()
    got = events(rollout)
    assert [call.turn for call in got.of(Call)] == [1, 1, 2, 2]
    assert len(got.of(Turn)) == 2


def test_two_token_counts_with_the_same_total_count_once(events):
    rollout = Rollout().event("token_count", info=None).say("Hi").tokens()
    rollout.records.append(rollout.records[-1])
    assert events(rollout).tally.tokens == {"input": 60, "output": 7, "cache_read": 40}


def test_a_total_that_restarts_loses_no_tokens(events):
    rollout = Rollout().tokens().tokens()
    rollout.total = 0
    assert events(rollout.tokens()).tally.tokens["output"] == 21


def test_an_interrupted_request_shows_only_in_the_total(events):
    rollout = Rollout().tokens()
    rollout.total += 1
    assert events(rollout.tokens()).tally.tokens["output"] == 21


def test_the_working_directory_can_change(events):
    rollout = Rollout().add("turn_context", {"cwd": "/srv/shop"}).add("turn_context", {"cwd": "/srv/blog"})
    got = events(rollout.run("cat a.md"))
    assert [each.cwd for each in got.of(Context)] == ["/srv/shop", "/srv/blog"]
    assert got.of(Call)[0].targets == ["/srv/blog/a.md"]


def test_unknown_records_are_counted_by_type(tmp_path):
    got = read(Rollout().add("hologram", {}).event("beep").item("whistle").user("Go").write(tmp_path))
    assert got.tally.unknown == {"hologram": 1, "event_msg/beep": 1, "response_item/whistle": 1}
    assert said(got) == [("Go", "prompt")]


@pytest.mark.parametrize("form", FORMS)
def test_no_two_moments_are_alike(events, form):
    one, other = (Rollout(form, start=START + late) for late in (0, 0.001))
    other.now = one.now
    moments = [
        event.moment
        for rollout in (one, other)
        for event in events(rollout.user("Again").run("make").user("Again").run("make")).events
        if isinstance(event, UserMessage | Call)
    ]
    assert len(set(moments)) == 8
