import os
from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from debriefd.core.deadlines import NEVER, Deadlines
from support.claude import Transcript
from support.daemon import InlinePool, Stepped, stuck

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


def test_a_change_during_a_read_waits_for_it_and_is_then_read_once(daemon, home):
    session = daemon.session().user("Fix it")
    session.write(home)
    pool = daemon.restart().parts.pool
    pool.stalled = True
    (first,) = daemon.work().parts.pool.jobs
    done = pool.run(first)
    stuck(session).write(home)
    assert daemon.work().work().parts.pool.jobs == [first]
    pool.stalled, run = False, pool.run
    pool.run = lambda job: done if job is first else run(job)
    assert daemon.work().alerts == ["D-STUCK-01"]
    assert daemon.sql("SELECT calls FROM sessions") == [(3,)]
    assert not daemon.parts.scheduler.busy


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
