import json

import pytest

from debriefd.config.sections import TimelineSettings
from debriefd.outputs.timeline.states import Approvals
from support.audit import moves, of_type, timeline_of, write
from support.claude import Transcript
from support.cli import run, write_config

FOLDER = "/workspace/tasks/cart"
TWO_AGENTS = [("Agent", {"prompt": prompt}) for prompt in ("Design", "Review")]


def todos(session, **items):
    listed = [{"content": text, "status": status} for status, text in items.items()]
    return session.call("TodoWrite", {"todos": listed})


def record(session, *states, folder=FOLDER):
    for state in states:
        write(session, f"{folder}/task.json", json.dumps({"log": [{"state": "INIT"}], "state": state}))
    return session


def checkpoint(document):
    found = document["statistics"]["approval_checkpoints"]["after_synthesis"]
    return found["required"], found["found"]


@pytest.mark.parametrize(
    "text",
    [
        *("yes", "Yes, please.", "LGTM!", "looks  good to me", "ok, go ahead", "I approve", "**Proceed**"),
        *("no, go ahead", "No problem go ahead", "Don't worry and continue", "don't ask again, just proceed"),
        *("Approved.", "yes, no tests needed", "yes. not sure if we need a prompt to continue though"),
    ],
)
def test_approvals(text):
    assert Approvals(TimelineSettings().approvals).verdict(text) is True


@pytest.mark.parametrize(
    "text",
    [
        *(
            "yesterday",
            "eyes",
            "discontinue it",
            "the proceeds",
            "I disapprove",
            "don't proceed",
            "dont continue",
        ),
        *("Don’t go ahead", "do NOT proceed", "I can't approve this", "I don't think you should continue"),
        *("looks good, but don't proceed yet", "Proceed? Not yet.", "before you continue, show me the plan"),
        *("Do NOT, under any circumstances, proceed", "I do not think that we should really proceed"),
        *("No. Continue planning first", "we continue to see this bug", "it must be approved by Ann"),
        *("run it with --yes", "why is `continue` here", "open continue.py", "> Shall I proceed?\nWait."),
    ],
)
def test_not_approvals(text):
    assert not Approvals(TimelineSettings().approvals).verdict(text)


@pytest.mark.parametrize(
    ("between", "found"),
    [
        (lambda session: session.user("lgtm"), True),
        (lambda session: session.user("lgtm").user("Use tabs."), True),
        (lambda session: session.call("ExitPlanMode", {"plan": "Do it"}), True),
        (lambda session: session.say("Yes, I will proceed."), False),
        (lambda session: session.bash("echo yes", "yes"), False),
        (lambda session: session.user("lgtm").user("Wait, do not proceed."), False),
        (
            lambda session: session.reject("ExitPlanMode", {"plan": "Do it"}, "looks good, but redo part 2"),
            False,
        ),
    ],
)
def test_leaving_synthesis_takes_an_approval_given_during_it(home, between, found):
    session = record(Transcript().user("yes"), "SYNTHESIS")
    document = timeline_of(record(between(session), "IMPLEMENTATION").write(home))
    assert checkpoint(document) == (True, found)
    assert of_type(document, "state_transition")[-1]["user_approval_found"] is found


@pytest.mark.parametrize(
    ("states", "expected"),
    [
        (["REQUIREMENTS", "IMPLEMENTATION"], (True, False)),
        (["SYNTHESIS", "REQUIREMENTS"], (False, False)),
        (["IMPLEMENTATION", "COMPLETE"], (False, False)),
    ],
    ids=["skipped", "went back", "passed in an earlier session"],
)
def test_when_the_checkpoint_is_required(home, states, expected):
    document = timeline_of(record(Transcript(), *states).write(home))
    assert moves(document) == [(None, states[0]), tuple(states)]
    assert checkpoint(document) == expected


def test_one_approval_does_not_cover_a_second_pass(home):
    session = record(
        record(Transcript(), "SYNTHESIS").user("yes"), "IMPLEMENTATION", "SYNTHESIS", "VALIDATION"
    )
    assert checkpoint(timeline_of(session.write(home))) == (True, False)


def test_two_tasks_keep_their_own_states(home):
    session = record(record(Transcript(), "REQUIREMENTS"), "VALIDATION", folder="/workspace/tasks/other")
    document = timeline_of(record(session, "SYNTHESIS").write(home))
    assert moves(document) == [(None, "REQUIREMENTS"), (None, "VALIDATION"), ("REQUIREMENTS", "SYNTHESIS")]
    assert [each["task"] for each in of_type(document, "state_transition")] == ["cart", "other", "cart"]


def test_todo_items(home):
    session = todos(Transcript(), in_progress="INIT: set up", pending="SYNTHESIS: plan")
    todos(session, completed="INIT: set up", in_progress="SYNTHESIS: merge the REQUIREMENTS")
    todos(session, completed="SYNTHESIS: plan", in_progress="Get approval for IMPLEMENTATION")
    todos(session, in_progress="Move from SYNTHESIS to IMPLEMENTATION")
    record(session, "VALIDATION", folder="/srv/shop")
    todos(session, in_progress="IMPLEMENTATION", pending="Tidy up")
    todos(session, completed="COMPLETE")
    expected = ["SYNTHESIS", "IMPLEMENTATION", "VALIDATION", "COMPLETE"]
    assert [after for _, after in moves(timeline_of(session.write(home)))] == expected


@pytest.mark.parametrize(
    "item",
    [
        "Add input validation",
        "Phase 2: Implementation",
        "Update IMPLEMENTATION.md",
        "COMPLETE rewrite of INIT_DB",
    ],
)
def test_an_ordinary_session_gets_no_states(home, item):
    session = todos(Transcript().user("Go"), in_progress=item).delegate("Look", "Done").together(*TWO_AGENTS)
    write(session, "/srv/shop/task.json", '{"state": "open"}')
    write(session, "/srv/shop/subtask.json", '{"state": "COMPLETE"}')
    document = timeline_of(session.write(home))
    assert (moves(document), checkpoint(document)) == ([], (False, False))


@pytest.mark.parametrize(
    ("command", "writes"),
    [
        ("""echo '{"state": "SYNTHESIS"}' > task.json""", True),
        ('echo "{\\"state\\": \\"SYNTHESIS\\"}" | tee "$DIR/task.json"', True),
        ("""cat > ../task.json <<'EOF'\n{"state": "SYNTHESIS", "from": "INIT"}\nEOF""", True),
        ("""sed -i 's/"state": "INIT"/"state": "SYNTHESIS"/' task.json""", True),
        ("""sed -Ei 's/"INIT"/"SYNTHESIS"/' task.json""", True),
        ("""git commit -m 'echo {"state": "SYNTHESIS"} > task.json; done'""", False),
        ("jq --arg s SYNTHESIS '.state = $s' task.json > t && mv t task.json", True),
        ("""grep '"state": "SYNTHESIS"' task.json""", False),
        ("""jq '.state = "SYNTHESIS"' task.json > preview.json""", False),
        ("""echo '{"state": "SYNTHESIS"}' > subtask.json""", False),
        ("""git commit -m 'state: "SYNTHESIS"' task.json""", False),
    ],
)
def test_shell_commands_that_write_the_task_file(home, command, writes):
    before = "INIT" if command.startswith("sed") else None
    assert moves(timeline_of(Transcript().bash(command).write(home))) == [(before, "SYNTHESIS")] * writes


def test_a_write_that_failed_or_was_rejected_changes_nothing(home):
    arguments = {"file_path": f"{FOLDER}/task.json", "content": '{"state": "COMPLETE"}'}
    session = Transcript(cwd=f"{FOLDER}/code").call("Write", arguments, "Denied", error=True)
    session.reject("Write", arguments).reject("Agent", {"prompt": "Design"})
    assert moves(timeline_of(session.write(home))) == []


def test_background_agents_return_when_they_report_not_when_launched(home):
    session = (
        Transcript(cwd=f"{FOLDER}/code").launch("Design", "a1").launch("Review", "a2").notify("Done", "a1")
    )
    assert moves(timeline_of(session.write(home))) == [("INIT", "CLASSIFIED"), ("CLASSIFIED", "REQUIREMENTS")]
    document = timeline_of(session.notify("Done", "a2").user("go ahead").together(*TWO_AGENTS).write(home))
    assert moves(document)[2:] == [("REQUIREMENTS", "SYNTHESIS"), ("SYNTHESIS", "IMPLEMENTATION")]
    assert checkpoint(document) == (True, True)


def test_inference_defers_to_what_the_task_file_says(home):
    session = record(Transcript(cwd=f"{FOLDER}/code"), "REQUIREMENTS").delegate("a", "b").delegate("c", "d")
    record(session.user("yes"), "VALIDATION").together(*TWO_AGENTS)
    assert moves(timeline_of(session.write(home))) == [(None, "REQUIREMENTS"), ("REQUIREMENTS", "VALIDATION")]


def test_a_sub_agent_can_move_the_task_but_not_with_its_own_todo_list(home):
    session = record(Transcript(), "SYNTHESIS")
    child = todos(session.child("Check"), in_progress="IMPLEMENTATION: read it")
    record(child, "VALIDATION").write(home)
    last = of_type(
        timeline_of(session.delegate("Check", "Fine", kind="tester").write(home)), "state_transition"
    )[-1]
    assert (last["from_state"], last["to_state"], last["trigger"]) == ("SYNTHESIS", "VALIDATION", "tester")


def test_states_checkpoints_and_patterns_are_settings(home):
    write_config(
        home,
        """[timeline]
        states = ["draft", "review", "done"]
        checkpoints = { sign_off = "review" }
        approvals = ["ship it"]
        task_folder = "/jobs/{task}"
        task_file = "job.json"
        """,
    )
    session = write(Transcript(), "/jobs/till/job.json", '{"state": "review"}').user("yes").user("Ship it")
    document = timeline_of(
        write(session.together(*TWO_AGENTS), "/jobs/till/job.json", '{"state": "done"}').write(home)
    )
    assert moves(document) == [("draft", "review"), ("review", "done")]
    assert [each["is_approval"] for each in of_type(document, "user_message")] == [False, True]
    assert document["statistics"]["approval_checkpoints"]["sign_off"]["found"] is True
    assert document["session_metadata"]["task_name"] == "till"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('states = ["A", "B"]', "timeline.checkpoints.after_synthesis is 'SYNTHESIS'; allowed: A, B"),
        ('states = ["A", "A"]', "timeline.states must be two or more different names"),
        ('inferred = { first = "INIT" }', "timeline.inferred names 'first'"),
        ('task_folder = "/jobs"', "must hold {task} once"),
        ('main_worktrees = ["shop"]', 'must be absolute or start with "**/"'),
    ],
)
def test_bad_settings_are_named(home, line, said):
    write_config(home, f"[timeline]\n{line}")
    assert said in run("timeline", ok=False).stderr


@pytest.mark.parametrize("approved", [True, False])
@pytest.mark.parametrize("by_shell", [True, False])
def test_a_task_resumed_at_synthesis_still_needs_approval(home, by_shell, approved):
    session = Transcript(cwd=f"{FOLDER}/code").user("go ahead" if approved else "Carry on with the task")
    if by_shell:
        session.bash("sed -i 's/SYNTHESIS/IMPLEMENTATION/' ../task.json")
    else:
        change = {"old_string": '"state": "SYNTHESIS"', "new_string": '"state": "IMPLEMENTATION"'}
        session.call("Edit", {"file_path": f"{FOLDER}/task.json"} | change)
    document = timeline_of(session.write(home))
    assert moves(document) == [("SYNTHESIS", "IMPLEMENTATION")]
    assert checkpoint(document) == (True, approved)
