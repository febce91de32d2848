import time

import pytest

from support.claude import Transcript
from support.cli import write_config
from support.judge import Judge
from support.scripted_model import ScriptedModel


@pytest.fixture
def judge():
    return Judge()


@pytest.fixture
def server(home, judge):
    with ScriptedModel(judge) as scripted:
        write_config(home, scripted.config())
        yield scripted


@pytest.fixture
def talk(home):
    """Writes a session in which the user sends these messages, each after the agent has acted."""
    begun = []

    def write(*messages, project="shop"):
        (home / project).mkdir(exist_ok=True)
        begun.append(time.time() // 3600 * 3600 - 86400 + 600 * len(begun))
        session = Transcript(f"session-{len(begun):04}", str(home / project), begun[-1])
        session.user("Fix the cart total").edit("cart.py").say("Fixed.")
        for message in messages:
            session.user(message).say("Right.").edit("cart.py").say("Changed.")
        session.write(home)
        return session

    return write
