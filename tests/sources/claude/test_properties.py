"""Whatever is in a record, nothing escapes: no exception, and no secret."""

import copy
import json
import shutil

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.config import Config
from debriefd.ingest.loading import load_session
from support.cli import run, write_config
from support.daemon import Stepped
from support.damage import ODD, SECRET, deepened, places, plant
from support.stories import story


@settings(max_examples=60)
@given(st.integers(0, 50), st.lists(st.tuples(st.integers(0, 1 << 20), ODD), min_size=20, max_size=60))
def test_wrong_missing_and_deeply_nested_fields(home, seed, changes):
    shutil.rmtree(home)
    write_config(home, "[index]\nmin_bytes = 0")
    session = story(seed, episodes=10)
    session.records = copy.deepcopy(session.records)
    slots = list(places(session.records[1:]))
    for index, value in changes:
        holder, key = slots[index % len(slots)]
        if value == "gone" and isinstance(holder, dict):
            holder.pop(key, None)
        else:
            holder[key] = copy.deepcopy(value)
    path = session.write(home)
    path.write_bytes(deepened(path.read_bytes(), 900 + seed * 40))
    assert not any("internal" in line for line in load_session(path, Config()).conclusions.unjudged)
    assert "\x1b" not in run("report", "--session", path, "--verbose").stdout
    assert run("report", "--session", path, "--html").stdout
    daemon = Stepped(home).idle()
    assert daemon.problems == {}
    assert daemon.report()
    daemon.close()


@pytest.mark.parametrize("keep", [{"type", "timestamp", "name", "operation", "status"}, {"type"}, set()])
def test_secrets_planted_in_every_field_reach_no_output_store_or_log(home, capsys, keep):
    write_config(home, "[index]\nmin_bytes = 0")
    daemon = Stepped(home)
    session = story(7, episodes=40, start=daemon.clock.now - 100)
    session.records = [session.records[0], *plant(session.records, keep)]
    path = session.write(home)
    daemon.idle()
    db = daemon.parts.scheduler.store.db
    blobs = [
        data for table in ("journal", "checkpoints") for (data,) in db.execute(f"SELECT data FROM {table}")
    ]
    seen = [zstandard.decompress(blob) for blob in blobs]
    commands = [("report", "--verbose"), ("report", "--html"), ("report", "--json"), ("timeline", "--full")]
    printed = [run(*command, "--session", path).output for command in commands]
    printed += [run(command, path, "--json").output for command in ("triggers", "analyze")]
    printed += [run(command).output for command in ("status", "watch", "reflect")]
    printed += [json.dumps(daemon.echoed), repr(daemon.shown), *capsys.readouterr()]
    seen += [text.encode() for text in printed]
    seen += [file.read_bytes() for file in home.rglob("*") if file.is_file() and file != path]
    daemon.close()
    assert any(b"REDACTED" in data for data in seen)
    assert not any(SECRET[7:14].encode() in data for data in seen)
