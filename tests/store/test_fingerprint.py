import io
import pickle
import sys

import pytest
import zstandard

from debriefd.processors.base import Settings
from debriefd.store import journal
from debriefd.store.journal import Damaged, pack_state, unpack_state
from debriefd.store.records import Effects
from support.codex import Rollout
from support.daemon import corrected, stuck


def test_it_changes_with_every_module_whose_objects_are_stored(daemon, home, monkeypatch):
    corrected(stuck(daemon.session().user("Fix it").read("cart.py"))).write(home)
    Rollout().user("Fix it").run("make").done().write(home / ".codex")
    daemon.work()
    modules = set()

    class Noting(pickle.Unpickler):
        def find_class(self, module, name):
            modules.add(module)
            return super().find_class(module, name)

    pickles = [zstandard.decompress(data) for (data,) in daemon.sql("SELECT data FROM checkpoints")]
    for data in pickles + [
        value for (value,) in daemon.sql("SELECT value FROM rows WHERE typeof(value) = 'blob'")
    ]:
        Noting(io.BytesIO(data)).load()
    assert "debriefd.ingest.loading" in modules
    monkeypatch.setattr(journal, "_code", journal._code.__wrapped__)
    before = journal.fingerprint(Settings())
    for file in {sys.modules[module].__file__ for module in modules if module.startswith("debriefd.")}:

        def edited(path, mode, file=file):
            return io.BytesIO(b"# Edited") if path == file else open(path, mode)

        monkeypatch.setattr(journal, "open", edited, raising=False)
        assert journal.fingerprint(Settings()) != before, file


def test_state_cannot_name_a_class_that_it_does_not_cover():
    with pytest.raises(Damaged):
        unpack_state(pack_state(Effects()))
