"""An index that another program has changed, and that is too large to parse in the resident process."""

import pytest

from debriefd.outputs.index import writer
from support.cli import write_config
from support.daemon import eventually

BATCH = '  - date: 2026-07-10\n    sessions:\n      - id: "{}"\n        errors: []\n'


@pytest.fixture
def index(home, monkeypatch):
    write_config(home, '[index]\nmin_bytes = 1\n[paths]\nindex = "~/index.yaml"')
    monkeypatch.setattr(writer, "parse", lambda _: pytest.fail("parsed in the daemon's own process"))
    (home / "index.yaml").write_text("batches:\n" + "".join(BATCH.format(n) for n in range(2000)))
    return home / "index.yaml"


def test_it_is_parsed_elsewhere_and_what_it_lists_is_not_added_again(home, daemon, index):
    listed, new = (daemon.session(name).user("Hi").say("Hello.").write(home) for name in ("listed", "new"))
    index.write_text(before := index.read_text() + BATCH.format(listed))
    daemon.idle()
    eventually(lambda: daemon.work() and index.read_text() != before)
    assert [each["id"] for each in daemon.indexed()[2000:]] == [str(listed), str(new)]
    assert not daemon.problems


def test_a_fault_in_it_is_named_and_its_entries_wait(home, daemon, index):
    sound = index.read_text()
    index.write_text(sound + '  - "open\n')
    path = daemon.session().user("Hi").say("Hello.").write(home)
    daemon.idle()
    eventually(lambda: daemon.work().problems)
    assert "line 8002: not valid YAML" in daemon.problems["error index"]
    index.write_text(sound)
    eventually(lambda: not daemon.after(minutes=6).problems)
    assert daemon.indexed()[-1]["id"] == str(path)
