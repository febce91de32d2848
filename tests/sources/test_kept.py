"""What every agent's events keep for those who read a session after its transcript is gone."""

from debriefd.core.events import Result
from debriefd.sources.registry import source_for
from support.agents import BUILDERS
from support.streams import read_all

START = 1_780_000_000


def kept(agent, session, home, kind):
    return [event for event in read_all(source_for(agent), session.write(home)).events if type(event) is kind]


def test_error_lines(agent, home):
    output = "banner\n" * 200 + "E   assert 3 == 4\n" + "more\n" * 200
    session = (
        BUILDERS[agent](START).user("Test it").bash("pytest", output, 1).bash("pytest | tail", output, 0)
    )
    results = kept(agent, session.bash("cat ci.log", output, 0).say("Done."), home, Result)
    assert [each.error_lines for each in results] == [["E assert 3 == 4"], ["E assert 3 == 4"], []]
