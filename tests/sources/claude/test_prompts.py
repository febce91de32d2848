import pytest

from debriefd.core.events import Instructions, UserMessage
from support.claude import REJECTED, Transcript


def typed(stream):
    return [(message.via, message.text) for message in stream.of(UserMessage)]


def queue(session, operation, content=None):
    return session.add("queue-operation", operation=operation, **({"content": content} if content else {}))


def attach(session, prompt, mode="prompt"):
    return session.add(
        "attachment", attachment={"type": "queued_command", "prompt": prompt, "commandMode": mode}
    )


@pytest.mark.parametrize(
    ("content", "fields"),
    [
        ("A recap of the work so far.", {"isCompactSummary": True}),
        ("The body of a skill.", {"isMeta": True}),
        ("The plan.", {"planContent": "The plan."}),
        ("Implement the following plan:\n\n# Plan", {}),
        ("Anything", {"origin": {"kind": "task-notification"}}),
        ("<task-notification><task-id>b1</task-id></task-notification>", {}),
        ("<command-name>/model</command-name><command-args>opus</command-args>", {}),
        ("<local-command-stdout>Set model</local-command-stdout>", {}),
        ("<bash-input>git pull</bash-input>", {}),
        ('<teammate-message teammate_id="a">no, stop</teammate-message>', {}),
        ("[Request interrupted by user for tool use]", {}),
        ("Stop hook feedback:\nrun the tests", {}),
        ("Tool loaded.", {}),
        ("<system-reminder>Be brief.</system-reminder>\n", {}),
    ],
)
def test_what_no_person_typed(read, content, fields):
    assert typed(read(Transcript().user(content, **fields))) == []


def test_wrappers_are_stripped_and_pasted_markup_is_kept(read):
    blocks = [
        {"type": "text", "text": t}
        for t in ("<ide_opened_file>a.py</ide_opened_file>", "<div>Fix</div> this")
    ]
    assert typed(read(Transcript().user(blocks, promptSource="sdk"))) == [("prompt", "<div>Fix</div> this")]


def test_words_outside_ordinary_prompts(read):
    session = Transcript().user("<command-name>/fix</command-name><command-args>the cart</command-args>")
    note = "\n\nNote: The user's next message may contain a correction or preference."
    session.reject("Bash", {"command": "a"}, "use uv" + note).call(
        "Bash", {"command": "b"}, REJECTED + note, error=True
    )
    session.call("AskUserQuestion", {}, "User has answered", extra={"answers": {"Which?": "The second"}})
    session.respond(session.use("Edit", file_path="a"))
    session.user(
        [{"type": "tool_result", "tool_use_id": session.last_call}, {"type": "text", "text": "and test it"}]
    )
    assert typed(read(session)) == [
        ("command", "the cart"),
        ("rejection", "use uv"),
        ("answer", "The second"),
        ("queued", "and test it"),
    ]


@pytest.mark.parametrize(
    "steps", ["attach", "enqueue remove", "enqueue remove attach", "enqueue attach remove", "enqueue attach"]
)
@pytest.mark.parametrize("replied", [True, False])
def test_a_message_typed_mid_turn_is_one_message(read, steps, replied):
    session = Transcript().say("Working.")
    for step in steps.split():
        attach(session, "use uv") if step == "attach" else queue(
            session, step, "use uv" * (step == "enqueue")
        )
    assert typed(read(session.say("Will do.") if replied else session)) == [("queued", "use uv")]


def test_a_queued_message_that_becomes_a_record_has_that_records_place(read):
    session = queue(queue(Transcript(), "enqueue", "use uv"), "dequeue").user("use uv").say("Will do.")
    (message,) = read(session).of(UserMessage)
    assert (message.line, message.time) == (3, session.records[2]["timestamp"])


def test_a_remove_is_not_taken_for_an_earlier_or_withdrawn_item(read):
    session = queue(queue(Transcript(), "enqueue", "withdrawn"), "popAll")
    queue(queue(session, "enqueue", "/clear"), "dequeue")
    queue(queue(session, "enqueue", "<task-notification>done</task-notification>"), "enqueue", "meant")
    assert typed(read(queue(queue(session, "remove"), "remove").say("Yes."))) == [("queued", "meant")]


def test_the_same_words_typed_twice_are_two_messages(read):
    assert len(typed(read(Transcript().user("yes").say("And?").user("yes")))) == 2


def test_instruction_files_keep_their_lines_masked_and_bounded(read):
    text = "# Rules\n\n- Use uv\n  - key sk-ant-Zq81LmXv0Tt5RrEe77Ww\n"
    files = [
        {"path": "/a/CLAUDE.md", "content": text},
        {"path": "/b/CLAUDE.md", "content": "Rule.\n" * 20_000},
    ]
    session = Transcript().add("attachment", attachment={"type": "instructions", "files": files})
    session.add(
        "attachment", attachment={"type": "nested_memory", "path": "/c", "content": {"content": "Hi"}}
    )
    session.add("attachment", attachment={"type": "nested_memory", "path": "/d"})
    short, long, nested, bare = read(session).of(Instructions)
    assert (short.text, short.content.splitlines()[:3]) == ("/a/CLAUDE.md", ["# Rules", "", "- Use uv"])
    assert "Zq81LmXv" not in short.content
    assert 40_000 < len(long.content) < 40_100
    assert (nested.content, bare.content) == ("Hi", None)
