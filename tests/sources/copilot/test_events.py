import pytest

from debriefd.config import Config
from debriefd.core.events import (
    AgentReport,
    Brief,
    Call,
    Instructions,
    Result,
    Skill,
    Title,
    Turn,
    Usage,
    UserMessage,
)
from debriefd.ingest.loading import load_session
from debriefd.reflect.digest import summarise
from debriefd.sources.copilot.source import CopilotSource
from support.copilot import Events, exited, still_running, tokens
from support.streams import read_all, story

PATCH = "*** Begin Patch\n*** Update File: cart.py\n@@\n+x = 1\n*** End Patch\n"


def begun(**options):
    return Events(**options).user("Fix the cart")


def typed(session, home):
    return [(each.via, each.text) for each in session.parsed(home).of(UserMessage)][1:]


def test_only_a_persons_words_are_messages(home):
    session = begun().user("", source="system").user("<reminder/>", source="instruction-discovery")
    session.bash("ls").user("And the tax", delivery="steering").user("Go on", isAutopilotContinuation=True)
    for answer in ("User selected: SQLite", "User responded: The user is not available to respond now"):
        session.call("ask_user", {"question": "Which database?"}, answer)
    session.say("Done.").add("tool.user_requested", toolCallId="mine", arguments={"command": "ls"})
    session.result("cart.py", call="mine", isUserRequested=True).user("Thanks", delivery="queued")
    assert typed(session, home) == [("queued", "And the tax"), ("answer", "SQLite"), ("prompt", "Thanks")]
    assert len(story(session.parsed(home))) == 3


@pytest.mark.parametrize("itemised", [True, False], ids=["system prompt second", "system prompt first"])
@pytest.mark.parametrize(("headless", "heard"), [(True, []), (False, ["Fix the cart"])])
def test_a_scripts_prompt_is_no_evidence_for_a_lesson(home, itemised, headless, heard):
    session = begun(headless=headless, itemised=itemised).add("hook.start", hookType="sessionStart")
    digest = summarise(load_session(session.say("Fixed.").write(home), Config()))
    assert [each.text for each in digest.items] == heard


def test_a_prompt_that_nothing_follows_is_not_lost(home):
    [prompt] = [each for each in load_session(begun().write(home), Config()).main.events if each.line == 2]
    assert prompt.text == "Fix the cart"


@pytest.mark.parametrize(
    ("tool", "arguments", "expected"),
    [
        ("view", {"path": "a.py", "view_range": [5, -1]}, ("read", ["/srv/shop/a.py"], (5, 0), False, "")),
        ("view", {"path": "/a.py", "view_range": [1, -1]}, ("read", ["/a.py"], None, False, "")),
        (
            "rg",
            {"pattern": "x", "paths": ["src", "/b"]},
            ("search", ["/srv/shop/src", "/b"], None, False, ""),
        ),
        ("apply_patch", PATCH, ("edit", ["/srv/shop/cart.py"], None, True, "")),
        ("str_replace_editor", {"command": "create", "path": "/a"}, ("edit", ["/a"], None, True, "")),
        ("powershell", {"command": "git status"}, ("shell", [], None, False, "")),
        ("read_agent", {"agent_id": "scout"}, ("other", [], None, False, "poll")),
        ("tracker-close_issue", {"number": 1}, ("other", [], None, True, "")),
    ],
)
def test_calls(home, tool, arguments, expected):
    [call] = begun().call(tool, arguments).parsed(home).of(Call)
    assert (call.kind, call.targets, call.span, call.writes, call.role) == expected


@pytest.mark.parametrize(
    ("command", "output", "fields", "outcome"),
    [
        ("make", exited(2, "no rule"), {}, "failed"),
        ("make", "no rule\n<exited with exit code 2>", {}, "failed"),
        ("make", "no rule", {"shellExecution": {"exitCode": 2}}, "failed"),
        ("cat notes", exited(0, exited(1, "quoted")), {}, "ok"),
        ("grep tax cart.py", exited(1), {}, "ok"),
        ("make", "no word of how it ended", {}, "ok?"),
        ("serve", "<command started in background with shellId: web>", {}, "ok?"),
        ("make", "Denied by preToolUse hook", {"error": "denied"}, "cancelled"),
        ("make", "Shell is busy", {"error": "failure"}, "failed"),
    ],
)
def test_a_commands_outcome_is_its_exit_code(home, command, output, fields, outcome):
    assert story(begun().call("bash", {"command": command}, output, **fields).parsed(home)) == [
        (command, outcome)
    ]


def test_the_shells_id_is_no_part_of_the_output(home):
    first, second = begun().bash("make", "no rule", 2).bash("make", "no rule", 2).parsed(home).of(Result)
    assert (first.digest, first.text) == (second.digest, "no rule")


def test_a_file_that_was_too_large_was_not_read(home):
    session = begun().read("/a.json", "File too large to read at once (90.1 KB).")
    assert story(session.parsed(home)) == [("/a.json", "failed")]


SLOW = {
    "a poll brings its exit code": (
        lambda s: s.call("read_bash", {"shellId": "7"}, exited(1, "2 tests failed", 7)),
        [("pytest", "failed"), ("7", "ok?")],
    ),
    "only a notice does": (
        lambda s: s.notify("shell_completed", shellId="7", exitCode=1),
        [("pytest", "failed")],
    ),
    "it is stopped": (
        lambda s: s.call("stop_bash", {"shellId": "7"}),
        [("pytest", "cancelled"), ("7", "ok")],
    ),
    "nothing does": (lambda s: s, [("pytest", "ok?")]),
}


@pytest.mark.parametrize("case", SLOW)
def test_a_command_that_outlives_its_call(home, case):
    then, expected = SLOW[case]
    session = then(begun().call("bash", {"command": "pytest"}, still_running(7, "...")))
    assert story(session.say("Done.").parsed(home)) == expected


def test_a_rejection_has_its_words_and_an_aborted_call_is_cancelled(home):
    session = (
        begun().use("bash", {"command": "rm -r build"}).ask_leave().decide("denied-interactively-by-user")
    )
    session.result("The user rejected this tool call. User feedback: Use make clean", error="denied")
    session.use("bash", {"command": "make clean"}).add("abort", reason="user_initiated")
    assert story(session.parsed(home)) == [("rm -r build", "rejected"), ("make clean", "cancelled")]
    assert typed(session, home) == [("rejection", "Use make clean")]


def test_a_provider_may_use_an_id_again(home):
    session = begun()
    for code in (1, 0):
        session.use("bash", {"command": "make"}, id="call_0").result(exited(code))
    assert story(session.parsed(home)) == [("make", "failed"), ("make", "ok")]


def test_a_response_split_over_messages_is_one_turn(home):
    session = (
        begun().respond("First.", apiCallId="a").add("assistant.message", content="Next.", apiCallId="a")
    )
    assert len(session.end_step().respond("Again.", apiCallId="a").parsed(home).of(Turn)) == 2


def test_a_call_survives_the_loss_of_its_response(home):
    path = begun().bash("make", "no rule", 2).write(home)
    path.write_text(path.read_text().replace('"toolRequests"', '\n"toolRequests"'))
    follower = read_all(CopilotSource(), path)
    assert (story(follower), follower.tally.skipped) == ([("make", "failed")], {"not JSON": 2})


def test_a_sub_agent_in_the_parents_file_is_kept_apart(home):
    session = begun().delegate("Look at the tax").read("/tax.py", "RATE = 20").say("It is 20.")
    session.hand_back(totalToolCalls=1).result("It is 20.", call=session.task).say("Done.")
    whole = load_session(session.write(home), Config())
    [child], [call] = whole.children, [each for each in whole.main.events if type(each) is Call]
    assert (whole.main.facts.turn, child.facts.turn, child.facts.calls) == (2, 2, 1)
    assert child.identity.call == call.key
    assert [each.text for each in child.events if type(each) is Brief] == ["Look at the tax"]
    [report] = session.parsed(home).of(AgentReport)
    assert (report.text, report.calls, report.child, report.thread) == ("It is 20.", 1, "agent-1", "")


@pytest.mark.parametrize(("ending", "completed"), [("subagent.completed", True), ("subagent.failed", False)])
def test_one_in_the_background_reports_by_its_last_reply(home, ending, completed):
    session = begun().launch("Look").say("I wait.").as_agent("agent-1").say("Looking.").say("It is 20.")
    session.hand_back(ending).call("read_agent", {"agent_id": "scout"}, "Agent is idle.\n\nIt is 20.")
    follower = session.parsed(home)
    [report] = follower.of(AgentReport)
    assert (report.text, report.completed, report.key) == ("It is 20.", completed, follower.of(Call)[0].key)
    assert follower.of(Result)[0].background


def billed(session, home):
    follower = session.parsed(home)
    latest = {each.key: each for each in follower.of(Usage)}.values()
    rows = [(each.input, each.output, each.cache_read) for each in latest]
    assert [sum(column) for column in zip(*rows, strict=True)] == [
        follower.tally.tokens.get(name, 0) for name in ("input", "output", "cache_read")
    ]
    return rows


def test_requests_are_billed_without_their_cached_input_and_the_totals_add_nothing(home):
    session = begun().say("Done.").add("session.compaction_complete", compactionTokensUsed=tokens(50, 5))
    assert billed(session.quit(100, 10, 40), home) == [(60, 10, 40), (50, 5, 0)]


@pytest.mark.parametrize("second", [(1500, 30, 600), (499, 10, 200)], ids=["run on", "begin again"])
def test_an_older_versions_totals_are_shared_among_its_responses(home, second):
    session = begun(itemised=False).bash("ls").say("Done.").quit(1001, 20, 400)
    session.resume().user("More").say("Done.").quit(*second)
    assert sorted(billed(session, home)) == [(299, 10, 200), (300, 10, 200), (301, 10, 200)]


def test_usage_without_its_input_is_a_lower_bound(home):
    session = begun(itemised=False).say("Done.").quit(500, 10)
    assert [(each.input, each.exact) for each in session.parsed(home).of(Usage)] == [(0, False), (500, True)]


def test_an_older_forks_totals_are_not_trusted(home):
    fork = begun(itemised=False).say("Done.").fork().user("More").say("Done.").quit(900, 20)
    assert billed(fork, home) == [(0, 10, 0)] * 2


def test_skills_and_instructions_met_on_the_way(home):
    session = begun().add("skill.invoked", name="ship", path="/srv/shop/.github/skills/ship/SKILL.md")
    follower = (
        session.notify("instruction_discovered", sourcePath="api/AGENTS.md")
        .say("Done.")
        .user("Next")
        .parsed(home)
    )
    assert [(each.name, each.folder) for each in follower.of(Skill)] == [
        ("ship", "/srv/shop/.github/skills/ship"),
        ("", ""),
    ]
    assert [each.text for each in follower.of(Instructions)] == ["/srv/shop/api/AGENTS.md"]


@pytest.mark.parametrize(("text", "titles"), [("name: 2024\n", ["2024"]), ("name: [", []), ("- name", [])])
def test_the_title_is_beside_the_transcript(home, text, titles):
    session = begun()
    session.write(home).with_name("workspace.yaml").write_text(text)
    assert [each.text for each in session.parsed(home).of(Title)] == titles


def test_only_transcripts_are_listed(home):
    source, path = CopilotSource(), begun().write(home)
    [root] = source.default_roots()
    others = [root / "flat.jsonl", path.with_name("data.jsonl"), path.parent / "files/events.jsonl"]
    for file in others:
        file.parent.mkdir(exist_ok=True)
        file.write_bytes(path.read_bytes())
    expected = {str(path), str(others[0])}
    assert {entry.path for entry in source.scan(root, print)} == expected
    assert {
        each.path for file in (path, *others) for each in source.touched(root, str(file), print)
    } == expected
