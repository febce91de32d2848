import pytest

from debriefd.core.events import UNCHANGED, ApiError, Call, Reply, Result, Skill, Title, Turn, TurnEnd
from support.claude import REJECTED, Transcript


def line(session, id, block, output_tokens=5, **fields):
    usage = {"input_tokens": 10, "output_tokens": output_tokens}
    return session.add("assistant", message={"id": id, "content": [block], "usage": usage}, **fields)


def text(words):
    return {"type": "text", "text": words}


def test_three_lines_of_one_response_are_one_turn_with_the_largest_usage(read):
    session = Transcript()
    for number, tokens in enumerate((5, 5, 200)):
        line(session, "m1", text(f"part {number}"), tokens, requestId="r1")
    stream = read(session)
    assert (len(stream.of(Turn)), stream.tally.tokens) == (1, {"input": 10, "output": 200})


def test_two_lines_and_no_request_id_are_counted_once(read):
    stream = read(line(line(Transcript(), "m1", text("a"), 7), "m1", text("b"), 0))
    assert (len(stream.of(Turn)), stream.tally.tokens) == (1, {"input": 10, "output": 7})


def test_a_result_between_the_lines_of_a_response_does_not_split_it(read):
    session = Transcript()
    for name in "ab":
        line(session, "m1", session.use("Read", file_path=name)).result("text")
    assert [(call.turn, call.targets) for call in read(session).of(Call)] == [
        (1, ["/srv/shop/a"]),
        (1, ["/srv/shop/b"]),
    ]


def test_a_result_written_before_its_call_follows_it_and_one_with_no_call_still_counts(read):
    session = Transcript()
    block = session.use("Edit", file_path="a")
    session.result("Updated.").respond(block).result("Lost.", call="unknown")
    assert [type(event) for event in read(session).events][-3:] == [Call, Result, Result]


def test_history_replayed_under_new_uuids_counts_once(read):
    session = Transcript().user("Fix it").say("On it.").read("a.py")
    for number in range(15):
        session.say(f"Step {number}.")
    before = read(session)
    session.records += [record | {"uuid": session.new_id()} for record in session.records]
    after = read(session)
    assert (after.events, after.tally.tokens) == (before.events, before.tally.tokens)


def test_half_a_surrogate_pair_is_replaced_and_pairs_with_its_call(read):
    stream = read(Transcript().bash("run", "cut \ud83d here, whole 😀, literal \\ud83d", code=1))
    assert stream.of(Result)[0].key == stream.of(Call)[0].key
    assert stream.of(Result)[0].text.endswith("cut \ufffd here, whole 😀, literal \\ud83d")


def test_an_unknown_record_is_ignored_and_counted(read):
    stream = read(Transcript().raw({"type": "hologram"}).raw({"type": "cost-state"}).say("Hi."))
    assert (stream.tally.unknown, stream.tally.skipped, len(stream.of(Reply))) == ({"hologram": 1}, {}, 1)


def test_call_started_and_request_blobs_are_not_turns(read):
    session = Transcript().raw({"type": "call-started", "toolUseId": "t", "name": "Bash", "input": {}})
    session.raw({"type": "api-request-blob", "message": {"role": "user", "content": "no, stop"}})
    assert read(session).events == []


def test_the_clients_own_filler_and_errors_are_not_turns(read):
    session = Transcript()
    for words, flag in (("No response requested.", False), ("Request timed out", True)):
        session.add(
            "assistant", message={"model": "<synthetic>", "content": [text(words)]}, isApiErrorMessage=flag
        )
    assert [type(event) for event in read(session).events[1:]] == [ApiError, TurnEnd]


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("make", "Exit code 2\nboom", "failed"),
        ("grep -r needle src", "Exit code 1", "ok"),
        ("grep -r needle nowhere", "Exit code 2\nNo such file", "failed"),
        ("make && grep x out", "Exit code 1\nmake: error", "failed"),
        ("command -v uv", "Exit code 1", "ok"),
        ("make", REJECTED, "rejected"),
        ("make", "<tool_use_error>Sibling tool call errored</tool_use_error>", "cancelled"),
        ("make", "Claude requested permissions to use Bash, but you haven't granted it yet.", "cancelled"),
        ("make", "[Request interrupted by user for tool use]", "cancelled"),
    ],
)
def test_what_a_flagged_result_amounts_to(read, command, output, outcome):
    assert (
        read(Transcript().call("Bash", {"command": command}, output, error=True)).of(Result)[0].outcome
        == outcome
    )


def test_pictures_differ_by_their_data_and_a_skipped_read_is_marked(read):
    session = Transcript()
    for data in ("AAAA", "BBBB"):
        session.read("shot.png", [{"type": "image", "source": {"data": data}}])
    first, second, third = read(session.read("shot.png", "Wasted call — file unchanged.")).of(Result)
    assert first.digest != second.digest
    assert third.digest == UNCHANGED


def test_a_skill_lasts_until_just_after_the_next_prompt_or_until_attribution_ends(read):
    old = read(Transcript("old").user("Go").skill("notes").say("Done.").user("no, not that"))
    assert [type(event).__name__ for event in old.events[-2:]] == ["UserMessage", "Skill"]
    assert [skill.name for skill in old.of(Skill)] == ["notes", ""]
    new = read(Transcript("new").say("In it.", attributionSkill="notes").say("Out of it."))
    assert [skill.name for skill in new.of(Skill)] == ["notes", ""]


def test_hooks_of_each_version_are_counted_once(read):
    session = Transcript().add("progress", data={"type": "hook_progress", "hookEvent": "Stop"})
    session.add("system", subtype="stop_hook_summary").add("system", content="Running PostToolUse:Edit...")
    for kind in ("hook_success", "hook_additional_context"):
        session.add("attachment", attachment={"type": kind, "hookEvent": "PostToolUse"})
    assert read(session).tally.hooks == {"Stop": 1, "hook": 1, "PostToolUse": 1}


def test_the_users_title_beats_the_models_and_a_summary_is_none(read):
    session = (
        Transcript().raw({"type": "summary", "summary": "Another"}).raw({"type": "ai-title", "aiTitle": "A"})
    )
    session.raw({"type": "custom-title", "customTitle": "Mine"}).raw({"type": "ai-title", "aiTitle": "B"})
    assert [title.text for title in read(session).of(Title)] == ["A", "Mine"]
