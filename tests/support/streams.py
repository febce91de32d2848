import pickle

from debriefd.core.events import Call, Result
from debriefd.core.rows import Rows
from debriefd.sources.base import Reading, Tally


class Follower:
    """Reads on in one transcript as the daemon does, with the cursor pickled between reads."""

    def __init__(self, source, path, **options):
        self.source, self.path, self.options = source, str(path), options
        self.cursor, self.rows, self.tally, self.events = None, Rows(), Tally(), []

    def read(self, final=False):
        """Read to the end, and give the new events."""
        start = len(self.events)
        while True:
            reading = Reading(self.rows, self.tally, final=final, **self.options)
            self.cursor = pickle.loads(pickle.dumps(self.source.read(self.path, self.cursor, reading)))
            self.events += reading.events
            if not reading.more:
                return self.events[start:]

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def read_all(source, path, **options):
    follower = Follower(source, path, **options)
    follower.read(final=True)
    return follower


def story(follower):
    """Each call's main input, and how it ended: with a question mark if that is not certain."""
    results = {each.key: each.outcome + "?" * (not each.certain) for each in follower.of(Result)}
    assert len(results) == len(follower.of(Result))
    assert results.keys() <= {call.key for call in follower.of(Call)}
    return [(call.text, results.get(call.key)) for call in follower.of(Call)]
