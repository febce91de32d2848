"""A root that is too large to scan at one go holds up nothing else."""

from contextlib import closing

import pytest

from debriefd.core.options import FOREVER
from debriefd.sources.opencode import session_list
from support import opencode
from support.daemon import stuck


@pytest.fixture
def database(home, monkeypatch):
    """Twenty sessions, of which a turn of the loop gets through one."""
    monkeypatch.setattr(session_list, "_SLICE", 1)
    with closing(opencode.V1(home / ".local/share/opencode")) as database:
        for number in range(20):
            session = database.session(f"ses_{number}")
            session.user("Run the tests")
            session.respond("They pass.")
        yield database


def test_another_agents_alert_comes_first_and_then_every_session_is_written_up(daemon, home, database):
    stuck(daemon.session().user("Fix it")).write(home)
    daemon.restart(since=FOREVER)

    def three_turns(scheduler):
        for _ in range(3):
            scheduler.step()
        assert (len(scheduler.catalog.preparing), scheduler.busy, scheduler.wait()) == (1, True, 0)

    daemon.parts.attempt(three_turns)
    assert (daemon.alerts, daemon.problems) == (["D-STUCK-01"], {})
    daemon.idle()
    assert len(list((daemon.config.reports_dir / "opencode").glob("*.md"))) == 20


def test_sessions_that_are_not_listed_yet_are_not_taken_for_deleted(daemon, database):
    daemon.restart(since=FOREVER).idle()
    with closing(opencode.V1(database.root, name="opencode-nightly.db")) as another:
        for number in range(5):
            another.session(f"ses_nightly_{number}").user("Hello")
    catalog = daemon.parts.scheduler.catalog
    catalog.sweep()
    assert (len(catalog.preparing), catalog.gone, catalog.size) == (1, set(), 20)
    daemon.work()
    assert (catalog.preparing, catalog.gone, catalog.size) == ([], set(), 25)
