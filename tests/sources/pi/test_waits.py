"""When a pi session that needs its user is told of, and when it is not."""

import pytest

from support.agents import first_alert, pause
from support.pi import Entries

BUSY = '429 {"type":"error","error":{"type":"rate_limit_error"}}'


def long_run(session):
    return pause(session.use("bash", {"command": "make all"}), 360).result("built").say("Built it.")


def failing(session, error, times):
    for _ in range(times):
        session.fail(error)
    return session


TOLD = {
    "a question": (
        lambda s: s.use("ask_user_question", {"questions": [{"question": "Which?"}]}),
        "D-WAIT-01",
        "Which?",
        3,
    ),
    "an edit that an extension holds": (
        lambda s: s.use("write", {"path": "a.py"}),
        "D-WAIT-01",
        "write a.py",
        3,
    ),
    "a spent allowance": (lambda s: s.fail("You have hit your usage limit."), "D-STOP-01", "a limit", 0),
    "a rate limit after the last retry": (lambda s: failing(s, BUSY, 4), "D-STOP-01", "a limit", 0),
    "a late error": (lambda s: pause(s, 90).fail("400 Bad request"), "D-STOP-01", "Bad request", 0),
    "a long run": (long_run, "D-DONE-01", "Built it.", 3),
}
NOT_TOLD = {
    "a slow command": lambda s: s.use("bash", {"command": "make"}),
    "a sub-agent at work": lambda s: s.use("subagent", {"task": "Look"}),
    "a rate limit that is being retried": lambda s: failing(failing(s, BUSY, 3).bash("ls"), BUSY, 3),
    "a dropped stream": lambda s: pause(s, 90).fail("terminated"),
    "a full context, which it compacts": lambda s: pause(s, 90).fail("400 prompt is too long"),
    "an interrupted long run": lambda s: pause(s, 400).respond(stop="aborted"),
    "a long run, and then the user's own command": lambda s: long_run(s).message(
        "bashExecution", command="ls"
    ),
}


@pytest.mark.parametrize("case", TOLD)
def test_told(home, case):
    bring_about, rule, words, minutes = TOLD[case]
    told, evidence, after = first_alert(bring_about(Entries().user("Fix the cart")), home)
    assert (told, words in evidence, after) == (rule, True, minutes), evidence


@pytest.mark.parametrize("case", NOT_TOLD)
def test_not_told(home, case):
    assert first_alert(NOT_TOLD[case](Entries().user("Fix the cart")), home) is None


@pytest.mark.parametrize("case", ["an edit that an extension holds", "a spent allowance", "a long run"])
def test_a_run_whose_prompt_came_with_its_start_is_not_told_of(home, case):
    assert first_alert(TOLD[case][0](Entries(headless=True).user("Fix the cart")), home) is None


def test_a_second_prompt_shows_a_person(home):
    session = Entries(headless=True).user("Hello").say("Hello.").user("Fix the cart")
    assert first_alert(long_run(session), home)[0] == "D-DONE-01"
