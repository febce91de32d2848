import os
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.deadlines import NEVER, Deadlines
from debriefd.ingest.agenda import TRANSITIONS, Signal, Stage
from support.claude import Transcript
from support.daemon import InlinePool, Stepped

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


def test_busy_workers_run_dry_now_and_then_so_that_the_write_ahead_log_can_begin_anew(home, monkeypatch):
    left, now = [], home.stat().st_mtime

    class OneAtATime(InlinePool):
        def collect(self):
            done = [(job, self.run(job)) for job in self.jobs[:1]]
            del self.jobs[:1]
            left.extend(len(self.jobs) for _ in done)
            return done

    monkeypatch.setattr("debriefd.ingest.scheduler._ROUND", 6)
    for number in range(12):
        os.utime(Transcript(f"s{number}").user("Hi").write(home), (now - 3600,) * 2)
    with closing(Stepped(home, OneAtATime).work()):
        assert left == [3, 3, 3, 2, 1, 0] * 2
