"""Any chunking, with restarts between chunks, gives the result of one pass."""

import shutil

from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.ingest.loading import load_session
from debriefd.ingest.stored import kept_session
from support.cli import write_config
from support.daemon import Stepped
from support.stories import story


def outcome(home, session, data, cuts):
    shutil.rmtree(home)
    write_config(home, "[index]\nmin_bytes = 0")
    path = session.path(home)
    path.parent.mkdir(parents=True)
    daemon, start = Stepped(home), 0
    for end, restart in [*sorted(cuts), (len(data), False)]:
        with path.open("ab") as file:
            file.write(data[start:end])
        start = end
        (daemon.restart() if restart else daemon).work()
    daemon.idle()
    store = daemon.parts.scheduler.store
    kept, whole = (
        kept_session(store, store.stream(1), daemon.config.settings),
        load_session(path, daemon.config),
    )
    assert (kept.main.events, kept.main.tally) == (whole.main.events, whole.main.tally)
    assert kept.conclusions == whole.conclusions
    assert not any("internal error" in line for line in whole.conclusions.unjudged)
    daemon.close()
    timeline = daemon.report_path().with_suffix(".timeline.json").read_text()
    return daemon.report(), timeline, daemon.log(), daemon.indexed()


@settings(max_examples=25)
@given(st.integers(0, 10_000), st.data())
def test_any_chunking_with_restarts_gives_the_result_of_one_pass(home, seed, draw):
    session = story(seed)
    data = b"".join(session.lines())
    cuts = draw.draw(st.lists(st.tuples(st.integers(0, len(data)), st.booleans()), min_size=3, max_size=12))
    assert outcome(home, session, data, cuts) == outcome(home, session, data, [])


def test_a_line_at_a_time(home):
    session = story(7, episodes=60)
    data = b"".join(session.lines())
    ends = [(place + 1, False) for place, byte in enumerate(data) if byte == 10]
    report, _, log, indexed = whole = outcome(home, session, data, [])
    assert report.count("proven") >= 4
    assert log
    assert indexed[0]["errors"]
    assert outcome(home, session, data, ends) == whole
