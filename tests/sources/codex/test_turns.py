"""Usage, the ends of turns, failed requests, rewinds, instructions, and signs of waiting."""

import pytest

from debriefd.core.events import (
    Activity,
    ApiError,
    Call,
    Instructions,
    Mode,
    Rewind,
    TurnEnd,
    Usage,
    UserMessage,
)
from support.codex import START, Rollout, exited, still_running


def ends(got):
    return [(end.reason, end.certain) for end in got.of(TurnEnd)]


def modes(got):
    return [(mode.headless, mode.asks, mode.marks_starts) for mode in got.of(Mode)]


def spent(rollout):
    windows = {
        "primary": {"used_percent": 100.0, "resets_at": int(START) + 3600},
        "secondary": {"used_percent": 40.0, "resets_at": int(START) + 90_000},
    }
    return rollout.event("token_count", info=None, rate_limits=windows)


def test_each_response_has_its_usage_and_model(events):
    rollout = Rollout().add("turn_context", {"model": "small"}).user("Go").run("ls")
    rollout.records.append(rollout.records[-1])
    got = events(rollout.add("turn_context", {"model": "large"}).done())
    used = [(each.turn, each.model, each.input, each.output, each.cache_read) for each in got.of(Usage)]
    assert used == [(1, "small", 60, 7, 40), (2, "large", 60, 7, 40)]
    assert len({each.key for each in got.of(Usage)}) == 2
    assert got.tally.tokens == {"input": 120, "output": 14, "cache_read": 80}


def test_how_turns_end(events):
    rollout = Rollout().user("Go").say("Looking.").run("ls").done()
    rollout.user("Again").event("turn_aborted", reason="interrupted")
    rollout.user("No error is recorded").event("task_complete")
    rollout.task().add("compacted", {}).event("task_complete")
    assert ends(events(rollout)) == [("done", True), ("interrupted", True), ("error", True), ("done", True)]


@pytest.mark.parametrize("form", ["bare", "legacy"])
def test_where_no_end_is_marked_a_reply_may_be_one(events, form):
    assert ends(events(Rollout(form).typed("Go").run("ls").say("Done."))) == [("done", False)]


@pytest.mark.parametrize(
    ("info", "message", "cause"),
    [
        ("usage_limit_exceeded", "Try again later.", "usage-limit"),
        ("context_window_exceeded", "", "context"),
        ("server_overloaded", "", "overloaded"),
        ("unauthorized", "", "auth"),
        ({"response_too_many_failed_attempts": {"http_status_code": 429}}, "", "rate-limit"),
        ({"http_connection_failed": {"http_status_code": None}}, "", "network"),
        ("other", "Quota exceeded. Check your plan and billing details.", "billing"),
        ("other", "Bad tool schema", "other"),
    ],
)
def test_why_a_request_failed(events, info, message, cause):
    got = events(
        Rollout().user("Go").event("task_complete", error={"message": message, "codex_error_info": info})
    )
    assert ([each.cause for each in got.of(ApiError)], ends(got)) == ([cause], [("error", True)])


@pytest.mark.parametrize("error", [None, {"message": "Limit", "codex_error_info": "usage_limit_exceeded"}])
def test_a_spent_allowance_says_when_it_is_back(events, error):
    got = events(spent(Rollout().user("Go").run("ls")).event("task_complete", error=error))
    assert [(each.cause, each.resets) for each in got.of(ApiError)] == [
        ("usage-limit", "2026-07-10T15:00:00.000Z")
    ]


def test_a_turn_that_finishes_on_the_last_of_the_allowance_is_done(events):
    got = events(spent(Rollout().user("Go")).done())
    assert (got.of(ApiError), ends(got)) == ([], [("done", True)])


def test_an_error_recorded_twice_ends_the_turn_once(events):
    rollout = (
        Rollout().user("Go").event("stream_error", message="Reconnecting").event("error", message="Lost")
    )
    got = events(rollout.event("task_complete", error={"message": "Lost"}).user("Again").done())
    assert [each.retrying for each in got.of(ApiError)] == [True, False]
    assert ends(got) == [("error", True), ("done", True)]


def test_a_rollback_goes_to_the_prompt_that_it_takes_back(events):
    rollout = Rollout().user("One").done().user("Two").done().event("thread_rolled_back", num_turns=1)
    rollout.user("Three").done().event("thread_rolled_back", num_turns=2)
    got = events(rollout.event("thread_rolled_back", num_turns=1))
    one, two, _ = got.of(UserMessage)
    assert [each.to_line for each in got.of(Rewind)] == [two.line, one.line, 0]


def test_instructions_keep_their_lines_and_lose_their_secrets(events, tmp_path):
    body = f"Be brief.\n\n--- project-doc ---\n\n# Rules\n\n- Use sk-{'Zq7' * 8}\n{'x' * 50_000}"
    block = f"# AGENTS.md instructions for /srv/shop\n\n<INSTRUCTIONS>\n{body}\n</INSTRUCTIONS>"
    personal, project = events(Rollout().injected(block)).of(Instructions)
    assert (personal.text, personal.content) == (f"{tmp_path}/AGENTS.md", "Be brief.")
    assert project.text == "/srv/shop/AGENTS.md"
    assert project.content.startswith("# Rules\n\n- Use ")
    assert "Zq7" not in project.content
    assert len(project.content) < 41_000


@pytest.mark.parametrize("policy", ["never", "on-request"])
def test_a_script_runs_headless_until_a_person_resumes_it(events, policy):
    context = {"approval_policy": policy}
    rollout = Rollout(source="exec").add("turn_context", context).user("Go").run("ls")
    assert modes(events(rollout.add("turn_context", context).say("Done.").done())) == [(True, False, False)]
    got = events(rollout.add("turn_context", {"approval_policy": "on-request"}))
    assert modes(got) == [(True, False, False), (False, True, True)]


@pytest.mark.parametrize(
    "context",
    [{"approval_policy": "never"}, {"approval_policy": "on-request", "approvals_reviewer": "auto_review"}],
)
def test_a_policy_that_asks_nobody(events, context):
    got = events(Rollout().add("turn_context", context).run("ls").add("turn_context", context))
    assert modes(got) == [(False, False, False)]


def test_a_slow_command_is_marked_once_as_running(events):
    rollout = Rollout().call("exec_command", {"cmd": "make"}, still_running(7))
    got = events(rollout.poll(7, still_running(7)).poll(7, exited(0)))
    assert [(each.kind, each.key) for each in got.of(Activity)] == [("running", got.of(Call)[0].key)]
    assert modes(got) == [(False, True, True)]


def test_a_scripted_run_whose_requests_a_model_reviews_is_headless(events):
    context = {"approval_policy": "on-request", "approvals_reviewer": "auto_review"}
    got = events(Rollout(source="exec").add("turn_context", context).user("Go").done())
    assert {mode.headless for mode in got.of(Mode)} == {True}
