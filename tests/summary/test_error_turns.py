from debriefd.core.events import Turn
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Stream
from debriefd.processors.tables import with_turns
from debriefd.sources.base import Identity, Tally


class Walked(list):
    walks = 0

    def __iter__(self):
        self.walks += 1
        return super().__iter__()


def test_each_error_has_the_turn_under_way_and_the_session_is_walked_once():
    events = Walked(Turn("", "", line, None, turn) for turn, line in enumerate([3, 5, 5, 9], 1))
    stream = Stream(Identity("claude", "a", "", "", ""), "", 0, events, Tally(), Facts())
    errors = [SessionError("", "", "", "proven", line, None) for line in (12, 2, 3, 4, 5, 9)]
    assert with_turns(stream, errors) == list(zip(errors, [4, None, 1, 1, 3, 4], strict=True))
    assert events.walks == 1
