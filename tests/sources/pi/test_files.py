import json
from contextlib import closing

from debriefd.config import Config
from debriefd.core.events import Brief
from debriefd.ingest.loading import load_session
from debriefd.sources.pi.source import PiSource
from support.agents import TROUBLE, outcome
from support.cli import write_config
from support.daemon import Stepped
from support.pi import Entries


def test_converting_the_first_format_doubles_nothing(home):
    write_config(home, "[index]\nmin_bytes = 0")
    session = Entries(version=1)
    for step in TROUBLE:
        step(session)
    session.write(home)
    with closing(Stepped(home)) as daemon:
        before = outcome(daemon)
        assert len(before[0]) == 1
        daemon.touch(session.convert().write(home))
        assert outcome(daemon) == before


def test_a_sub_agents_file_joins_its_parent_and_other_files_are_not_sessions(home):
    parent = Entries().user("Fix the cart").call("subagent", {"task": "Look"}, "It is 20.").say("Done.")
    path = parent.write(home)
    child = Entries(parent.start + 5).user("Task: Look").read("/tax.py", "RATE = 20").say("It is 20.")
    own = child.write(home, path.with_suffix("") / "9f/run-0/session.jsonl")
    child.write(home, path.parent / "subagent-artifacts/9f_scout.jsonl")
    source = PiSource()
    listed = {
        entry.path: source.identify(entry.path).parent
        for entry in source.scan(source.default_roots()[0], print)
    }
    assert listed == {str(path): "", str(own): parent.id}
    [joined] = load_session(path, Config()).children
    assert joined.identity.call
    assert [each.text for each in joined.events if type(each) is Brief] == ["Look"]


def test_sessions_that_were_moved_are_found_as_well(home, monkeypatch):
    usual, settings = home / ".pi/agent/sessions", home / ".pi/agent/settings.json"
    settings.parent.mkdir(parents=True)
    for folder, more in (("~/talks", [home / "talks"]), (".pi/talks", []), (7, []), (f"{usual}/x", [])):
        settings.write_text(json.dumps({"sessionDir": folder}))
        assert PiSource().default_roots() == [usual, *more]
    monkeypatch.setenv("PI_CODING_AGENT_SESSION_DIR", "/srv/talks")
    assert list(map(str, PiSource().default_roots())) == [str(usual), "/srv/talks"]


def test_a_title_may_come_before_the_header(home):
    session = Entries().user("Fix the cart")
    session.records.insert(0, {"type": "title", "title": "Cart"})
    assert load_session(session.write(home), Config()).main.identity.id == session.id
