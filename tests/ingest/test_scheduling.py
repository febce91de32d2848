from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.deadlines import NEVER, Deadlines
from debriefd.ingest.agenda import TRANSITIONS, Signal, Stage

KEYS, TIMES = st.integers(1, 5), st.integers(0, 20)


@given(st.lists(st.tuples(st.sampled_from(["set", "set", "cancel", "pop"]), KEYS, TIMES), max_size=200))
def test_deadlines_behave_like_a_plain_mapping(steps):
    deadlines, model = Deadlines(), {}
    for action, key, time in steps:
        if action == "pop":
            first = min(model, key=model.get, default=None)
            expected = first if first and model[first] <= time else None
            assert deadlines.pop(time) == expected
            model.pop(expected, None)
        else:
            model.pop(key, None)
            if action == "set":
                model[key] = time
                deadlines.set(key, time)
            else:
                deadlines.cancel(key)
        assert deadlines.next == min(model.values(), default=NEVER)


def test_every_stage_is_reached_and_a_read_is_never_started_twice():
    assert {stage for moves in TRANSITIONS.values() for stage in moves.values()} == set(Stage)
    for moves in TRANSITIONS.values():
        assert moves[Signal.ENDED] is Stage.AT_REST
        if Signal.STARTED in moves:
            assert TRANSITIONS[moves[Signal.STARTED]].keys() == {Signal.UNFINISHED, Signal.ENDED}
