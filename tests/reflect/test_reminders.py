"""Reminders, from a recurring error to the user's acceptance and what the hook then says."""

import time
from datetime import UTC, datetime

import pytest

from debriefd.config import load_config
from debriefd.core.errors import Problem
from debriefd.reflect import reminders
from debriefd.reflect.triage import stored_lessons
from support.cli import run, write_config
from support.faults import NO_PYTHON, session, stumbling

RULE = "If `python` fails with “python: command not found”, what works is `python3`."


def lesson():
    run("reflect")
    [only] = stored_lessons(load_config())[1]
    return only


def accept(text=RULE, hours_ago=50):
    when = datetime.fromtimestamp(time.time() - 3600 * hours_ago, UTC)
    return reminders.accept(load_config(), lesson(), text, when)


@pytest.fixture
def shop(home):
    (home / "shop/.git").mkdir(parents=True)
    return home / "shop"


@pytest.fixture
def transcripts(home, shop):
    return [stumbling(n, shop).write(home) for n in (1, 2, 3)]


def test_accepting_and_withdrawing_twice_is_as_once(transcripts):
    config, id = load_config(), lesson().id
    assert reminders.wording(lesson()) == RULE
    first = accept()
    assert accept(hours_ago=1) == first
    assert reminders.accepted(config) == {id: first}
    assert [reminders.withdraw(config, id) for _ in range(2)] == [True, False]
    assert reminders.accepted(config) == {}
    assert not (config.data_dir / "reminders.json").exists()


def test_an_error_with_no_known_remedy_cannot_be_one(home, shop):
    for n in (1, 2, 3):
        session(n, shop).bash("python a.py", NO_PYTHON, 127).write(home)
    assert reminders.wording(lesson()) == ""
    with pytest.raises(Problem, match="needs an error with a known remedy"):
        accept()


def test_it_goes_with_the_last_of_its_sessions_that_is_forgotten(transcripts):
    accept("Use the-accepted-words.")
    config = load_config()
    for path in transcripts:
        assert reminders.accepted(config)
        run("forget", path.stem)
    assert reminders.accepted(config) == {}
    files = [file for file in config.data_dir.rglob("*") if file.is_file()]
    assert not [file for file in files if b"the-accepted-words" in file.read_bytes()]


def test_it_waits_while_its_project_is_excluded(transcripts, home):
    accept()
    write_config(home, '[daemon]\nexclude = ["~/shop"]')
    run("reflect")
    assert reminders.accepted(config := load_config()) == {}
    assert not (config.data_dir / "reminders.json").exists()
    write_config(home, "")
    assert [each.text for each in reminders.accepted(load_config()).values()] == [RULE]


def test_the_calls_to_the_recovery_are_given_before_and_since(transcripts, home, shop):
    slow = session(4, shop).bash("python a.py", NO_PYTHON, 127).bash("ls").bash("pwd").bash("python3 a.py")
    slow.write(home)
    reminder = accept()
    assert str(reminders.recovery(lesson(), reminder)).endswith("and the error has not come since")
    stumbling(5, shop, hours_ago=10).write(home)
    assert str(reminders.recovery(lesson(), reminder)) == (
        "calls from the error to the recovery: 1.5 (4 sessions) before the reminder,"
        " and 1.0 (1 session) since"
    )
