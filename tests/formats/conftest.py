import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from debriefd.config import load_config
from debriefd.sources.registry import source_for
from support.claude import START
from support.cli import write_config

CAPTURED_IN = "/tmp/debriefd-capture"


class Release:
    """A home as a release left it, long ago, moved to the test's own folder."""

    def __init__(self, folder, home):
        self.folder, self.home = folder, home
        shutil.copytree(folder / "home", home, dirs_exist_ok=True)
        write_config(home, '[index]\nmin_bytes = 0\n[daemon]\nsince = "1h"')
        self.config = load_config()
        sessions = json.loads((folder / "sessions.json").read_text())
        self.deleted, self.left = sessions["deleted"], sessions["left"]
        index = self.config.index_file
        for file in (index, *self.config.data_dir.rglob("*.json")):
            if not file.name.endswith(".timeline.json"):
                file.write_text(file.read_text().replace(CAPTURED_IN, str(home)))
        for file in home.rglob("*.jsonl"):
            os.utime(file, (START, START + 7200))
        for column in ("root", "path"):
            self.sql(f"UPDATE streams SET {column} = replace({column}, ?, ?)", CAPTURED_IN, str(home))
        self.sql("UPDATE outbox SET data = CAST(replace(data, ?, ?) AS BLOB)", CAPTURED_IN, str(home))
        for id, agent, path in self.sql("SELECT id, agent, path FROM streams"):
            if entry := source_for(agent).stat(path):
                self.sql("UPDATE streams SET stamp = ? WHERE id = ?", entry.stamp, id)

    def sql(self, query, *values):
        with closing(sqlite3.connect(self.config.data_dir / "store.db", isolation_level=None)) as db:
            return db.execute(query, values).fetchall()

    def delete_half(self):
        for file in list(self.home.rglob("*.jsonl")):
            if any(name in str(file.relative_to(self.home)) for name in self.deleted):
                file.unlink()
        with closing(sqlite3.connect(self.home / ".local/share/opencode/opencode.db")) as db, db:
            for table, column in (("session", "id"), ("message", "session_id"), ("part", "session_id")):
                db.execute(f"DELETE FROM {table} WHERE {column} = 'ses_deleted'")
        return self

    def log(self):
        return [line for line in self.config.reflection_log.read_text().splitlines() if line.startswith("- ")]

    def lines_of(self, name):
        return set((self.folder / name).read_text().splitlines())


@pytest.fixture(params=sorted(Path(__file__).parent.glob("[0-9]/home")), ids=lambda path: path.parent.name)
def release(request, home, monkeypatch):
    monkeypatch.chdir(home)
    return Release(request.param.parent, home)


@pytest.fixture
def version_1(home):
    return Release(Path(__file__).with_name("1"), home)


@pytest.fixture
def judged(home, monkeypatch):
    """See its README.md."""
    monkeypatch.chdir(home)
    return Release(Path(__file__).with_name("2-judged"), home)
