import pytest

from debriefd.core.events import (
    AgentReport,
    Call,
    Instructions,
    Notice,
    Result,
    Rewind,
    Skill,
    Title,
    Turn,
    Usage,
    UserMessage,
)
from support.agents import pause
from support.pi import USAGE, Entries, text
from support.streams import story


def begun(**options):
    return Entries(**options).user("Fix the cart")


def typed(session, home):
    return [(each.via, each.text) for each in session.parsed(home).of(UserMessage)][1:]


def test_only_a_persons_words_are_messages(home):
    session = begun().bash("ls").user("And the tax")
    session.call(
        "question", {"question": "Which database?"}, "User selected: 2. SQLite", details={"answer": "SQLite"}
    )
    session.say("Done.").message("bashExecution", command="ls", output="").add(
        "custom_message", content="Go on"
    )
    session.message("hookMessage", content="Go on").message("user", content="Thanks")
    assert typed(session, home) == [("queued", "And the tax"), ("answer", "SQLite"), ("prompt", "Thanks")]
    assert session.parsed(home).tally.unknown == {}


def test_a_command_that_is_kept_from_the_model_leaves_no_text(home):
    session = begun().say("Done.").message("bashExecution", command="ls")
    session.message("bashExecution", command="cat notes", excludeFromContext=True)
    assert [each.text for each in session.parsed(home).of(Notice)] == ["!ls", ""]


def test_a_message_long_after_the_client_died_is_a_prompt(home):
    assert typed(pause(begun().bash("ls"), 600).user("Go on"), home) == [("prompt", "Go on")]


def test_a_skills_text_is_not_the_users(home):
    skill = '<skill name="ship" location="/skills/ship/SKILL.md">\nNever push.\n</skill>'
    session = begun().say("Done.").user(skill).say("Shipped.").user(f"{skill}\n\nthe tax fix").say("Shipped.")
    session.user("Now the notes").read(".pi/skills/notes/SKILL.md", "Be brief.").read(
        "docs/skills/x/SKILL.md", ""
    )
    assert typed(session, home) == [("command", "the tax fix"), ("prompt", "Now the notes")]
    assert [each.name for each in session.parsed(home).of(Skill)] == ["ship", "", "notes"]


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("read", {"path": "a.py", "offset": 5, "limit": 10}, ("read", ["/srv/shop/a.py"], (5, 14), "")),
        ("grep", {"pattern": "x", "path": "src"}, ("search", ["/srv/shop/src"], None, "")),
        (
            "edit",
            {"path": "/a.json", "edits": [{"newText": "1"}, {"newText": "2"}]},
            ("edit", ["/a.json"], None, "1\n2"),
        ),
        ("edit", {"path": "/a.json", "oldText": "0", "newText": "1"}, ("edit", ["/a.json"], None, "1")),
        ("subagent", {"agent": "scout", "task": "Look"}, ("agent", [], None, "")),
        ("subagent", {"action": "list"}, ("other", [], None, "")),
    ],
)
def test_calls(home, tool, arguments, expected):
    [call] = begun().call(tool, arguments).parsed(home).of(Call)
    assert (call.kind, call.targets, call.span, call.detail) == expected


@pytest.mark.parametrize(
    ("command", "output", "outcome"),
    [
        ("make", "no rule\n\n\nCommand exited with code 2", "failed"),
        ("grep tax cart.py", "(no output)\n\nCommand exited with code 1", "ok"),
        ("grep tax cart.py", "Command exited with code 1", "ok"),
        ("grep tax gone.py", "grep: gone.py: No such file\n\nCommand exited with code 2", "failed"),
        ("make", "Command timed out after 5 seconds", "failed"),
        ("make", "building\n\nCommand aborted", "cancelled"),
        ("make", "Tool execution was blocked", "cancelled"),
        ("make", "Blocked by user", "rejected"),
    ],
)
def test_what_an_error_amounts_to(home, command, output, outcome):
    assert story(begun().call("bash", {"command": command}, output, error=True).parsed(home)) == [
        (command, outcome)
    ]


def test_the_path_of_a_saved_output_is_no_part_of_it(home):
    session = begun()
    for name in ("a1", "b2"):
        session.bash("make", f"no rule\n\n[Showing lines 9-20 of 20. Full output: /tmp/{name}.log]", 2)
    first, second = session.parsed(home).of(Result)
    assert first.digest == second.digest


def test_two_pictures_differ(home):
    session = begun()
    for data in ("AAAA", "BBBB"):
        session.call(
            "read", {"path": "a.png"}, content=[text("Read image file"), {"type": "image", "data": data}]
        )
    first, second = session.parsed(home).of(Result)
    assert first.digest != second.digest


@pytest.mark.parametrize(("command", "outcome"), [("make", "failed"), ("grep tax cart.py", "ok")])
def test_a_script_fails_with_a_call_in_it(home, command, outcome):
    inner = {
        "name": "bash",
        "arguments": {"command": command},
        "status": "error",
        "error": "Command exited with code 1",
    }
    session = begun().call("codemode", {"code": "run()"}, "Script completed", nestedCalls={"calls": [inner]})
    assert story(session.parsed(home)) == [("run()", outcome)]


def test_escape_during_a_command_is_one_interruption(home):
    follower = (
        begun()
        .call("bash", {"command": "make"}, "Command aborted", error=True)
        .respond(stop="aborted")
        .parsed(home)
    )
    assert story(follower) == [("make", "cancelled")]
    assert ([each.kind for each in follower.of(Notice)], len(follower.of(Turn))) == (["interrupt"], 1)


def test_calls_that_never_ran_are_cancelled_and_an_id_may_come_again(home):
    session = (
        begun()
        .use("bash", {"command": "a"}, "0", stop="aborted")
        .user("Go")
        .use("bash", {"command": "b"}, "0")
    )
    session.user("Go").use("bash", {"command": "c"}, "0").result()
    assert story(session.parsed(home)) == [("a", "cancelled"), ("b", "cancelled"), ("c", "ok")]


def test_a_sub_agents_result_is_its_report(home):
    session = begun().call("subagent", {"task": "Look"}, "It is 20.")
    follower = session.call("subagent", {"task": "Look again", "async": True}, "Started.").parsed(home)
    assert [each.text for each in follower.of(AgentReport)] == ["It is 20."]
    assert [each.background for each in follower.of(Result)] == [False, True]


def test_going_back_is_a_rewind(home):
    session = begun().say("Done.").user("Add tax").say("Added.")
    assert session.parsed(home).of(Rewind) == []
    follower = session.rewind("Add tax").user("Add VAT").parsed(home)
    assert [each.to_line for each in follower.of(Rewind)] == [follower.of(UserMessage)[1].line]


def test_usage(home):
    cached = USAGE | {"cacheWrite": 30, "cacheWrite1h": 20, "cost": {"total": 0}}
    session = (
        begun()
        .say("Done.")
        .add("compaction", usage=cached)
        .add("usage", kind="cache_warm", model="m2", usage=USAGE)
    )
    follower = session.parsed(home)
    assert [
        (each.model, each.cache_write, each.cache_write_1h, each.cost, each.aside)
        for each in follower.of(Usage)
    ] == [
        ("m1", 0, 0, 0.25, False),
        ("m1", 10, 20, None, True),
        ("m2", 0, 0, 0.25, True),
    ]
    assert follower.tally.tokens == {"input": 180, "output": 30, "cache_read": 120, "cache_write": 30}


@pytest.mark.parametrize("tool", ["summarise", "subagent", "Agent"])
def test_a_tools_own_usage_counts_where_no_other_file_has_it(home, tool):
    session = begun().call(tool, {"task": "Look"}, toolName=tool, usage=USAGE)
    assert len(session.parsed(home).of(Usage)) == 2


def test_instructions_and_title(home):
    files = {"/AGENTS.md": "Be brief.", "/srv/shop/CLAUDE.md": "# Tools\n\nUse uv."}
    section = "".join(
        f'<project_instructions path="{path}">\n{words}\n</project_instructions>\n'
        for path, words in files.items()
    )
    follower = (
        begun()
        .message("system", sections={"project_context": section})
        .add("session_info", name="Cart")
        .parsed(home)
    )
    assert {each.text: each.content for each in follower.of(Instructions)} == files
    assert [each.text for each in follower.of(Title)] == ["Cart"]
