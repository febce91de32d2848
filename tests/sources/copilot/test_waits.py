"""When a Copilot CLI session that needs its user is told of, and when it is not."""

import pytest

from support.agents import first_alert, pause
from support.cli import run
from support.copilot import Events, exited, still_running


def blocked(session):
    return session.use("bash", {"command": "rm -r build"}).ask_leave(fullCommandText="rm -r build")


def slow_run(session):
    return pause(session.use("bash", {"command": "make all"}), 360).result(exited(0))


def sub_agent_blocked(session):
    return blocked(session.launch("Tidy").say("I wait.").as_agent("agent-1"))


def sub_agent_done(session):
    pause(session.launch("Look").say("I wait."), 400).as_agent("agent-1").say("Seen.").hand_back()
    return session.notify("agent_idle", agentId="scout").say("Done.")


def autopilot(session):
    slow_run(session).use("task_complete", {"summary": "Built it."})
    return session.add("session.task_complete", success=True).result("Built it.")


TOLD = {
    "a question": (lambda s: s.use("ask_user", {"question": "Which one?"}), "D-WAIT-01", "Which one?", 3),
    "a plan": (
        lambda s: s.use("exit_plan_mode", {"summary": "Add tax"}),
        "D-WAIT-01",
        "approval: Add tax",
        3,
    ),
    "a command": (blocked, "D-WAIT-01", "Permission is asked for: rm -r build", 3),
    "a fetch": (
        lambda s: s.use("web_fetch", {}).ask_leave("url", url="https://example.com"),
        *("D-WAIT-01", "url https://example.com", 3),
    ),
    "a sub-agent's command": (sub_agent_blocked, "D-WAIT-01", "rm -r build", 3),
    "a quota": (lambda s: s.fail("quota", "No requests are left"), "D-STOP-01", "a limit: No requests", 0),
    "a rate limit": (lambda s: s.fail("query", "Slow down", statusCode=429), "D-STOP-01", "a limit", 0),
    "a late error": (
        lambda s: pause(s, 90).fail("query", "Bad", statusCode=400),
        "D-STOP-01",
        "API error",
        0,
    ),
    "a long run": (lambda s: slow_run(s).say("Built it."), "D-DONE-01", "Built it.", 3),
    "a long run on autopilot": (autopilot, "D-DONE-01", "Built it.", 3),
    "a long run that a sub-agent made so": (sub_agent_done, "D-DONE-01", "Done.", 3),
}
NOT_TOLD = {
    "a slow command": lambda s: s.use("bash", {"command": "make"}),
    "an approved command": lambda s: blocked(s).decide(),
    "a request that a hook has answered": lambda s: s.use("bash", {"command": "make"}).add(
        "permission.requested", requestId="r", resolvedByHook=True
    ),
    "an escaped request": lambda s: blocked(s).add("abort"),
    "a request that died with the client": lambda s: blocked(s).resume(),
    "a run that only waited for leave": lambda s: (
        pause(blocked(s), 400).decide().result(exited(0)).say("Done.")
    ),
    "a sub-agent at work": lambda s: slow_run(s).launch("Look").say("I wait."),
    "a sub-agent's own end": lambda s: slow_run(s.delegate("Look")).say("Seen."),
    "a command at work": lambda s: (
        slow_run(s).call("bash", {"command": "make"}, still_running(3)).say("I wait.")
    ),
    "a long run, and then the user quit": lambda s: slow_run(s).say("Done.").quit(),
}


@pytest.mark.parametrize("case", TOLD)
def test_told(home, case):
    bring_about, rule, words, minutes = TOLD[case]
    told, evidence, after = first_alert(bring_about(Events().user("Fix the cart")), home)
    assert (told, words in evidence, after) == (rule, True, minutes), evidence


@pytest.mark.parametrize("case", NOT_TOLD)
def test_not_told(home, case):
    assert first_alert(NOT_TOLD[case](Events().user("Fix the cart")), home) is None


@pytest.mark.parametrize("case", ["a command", "a quota", "a long run"])
def test_a_headless_run_is_not_told_of(home, case):
    assert first_alert(TOLD[case][0](Events(headless=True).user("Fix the cart")), home) is None


def test_the_report_counts_the_wait_for_permission(home):
    session = pause(blocked(Events().user("Fix the cart")), 44.9).decide()
    path = pause(session, 200).result(exited(0)).write(home)
    assert "**Waiting for you:** 45s" in run("report", "--session", path).stdout
