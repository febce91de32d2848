"""What must hold for each agent in the registry, whatever its files are like."""

import copy
import json
import multiprocessing
import os
import pickle
import re
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from itertools import count
from pathlib import Path

import pytest
import zstandard
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.cli.group import debriefd
from debriefd.config import Config
from debriefd.core.events import Call, Result, UserMessage
from debriefd.ingest.loading import load_session
from debriefd.sources.registry import AGENTS, client_for, source_for
from support.agents import BUILDERS, TROUBLE, outcome, troubled, with_rarities
from support.cli import run, write_config
from support.daemon import Stepped
from support.damage import ODD, SECRET, deepened, places, plant
from support.streams import Follower, read_all

YESTERDAY = time.time() - 86400


def fresh(home):
    shutil.rmtree(home)
    write_config(home, "[index]\nmin_bytes = 0")
    return closing(Stepped(home))


def files_of(agent):
    return sorted(file for root in source_for(agent).default_roots() for file in root.rglob("*.json*"))


def load(files):
    """Each file's records. One that is not made of lines has one."""
    texts = {file: file.read_text() for file in files}
    return {
        file: [json.loads(each) for each in (text.split("\n")[:-1] if file.suffix == ".jsonl" else [text])]
        for file, text in texts.items()
    }


def save(records, **options):
    for file, own in records.items():
        file.write_text("".join(json.dumps(record, **options) + "\n" for record in own))


def one_pass(agent, home):
    with fresh(home) as daemon:
        troubled(agent, YESTERDAY).write(home)
        whole = log, errors, calls, tokens = outcome(daemon)
    assert (len(log), calls) == (1, 8)
    assert errors
    assert all(tokens)
    return whole


def test_a_session_is_told_of_as_it_goes_and_every_command_finds_it(agent, home):
    with fresh(home) as daemon:
        session = BUILDERS[agent](daemon.clock.now - 30)
        for step in TROUBLE[:4]:
            step(session)
        session.say("Still at it.").write(home)
        assert daemon.work().alerts == ["D-STUCK-01"]
    assert (
        json.loads(run("report", "--json", "--session", session.id[:13]).stdout)["counts"]["sessionId"]
        == session.id
    )
    assert "make check" in run("timeline", "--session", session.id).stdout
    assert f"{source_for(agent).title}: 1 transcript" in CliRunner().invoke(debriefd, ["doctor"]).stdout


def test_history_is_read_without_a_word(agent, home):
    with fresh(home) as daemon:
        session = troubled(agent, time.time() - 600)
        session.write(home)
        daemon.idle()
        assert (daemon.shown, len(daemon.log())) == ([], 1)


def test_its_variables_move_its_root_and_reach_the_service(agent, home, monkeypatch):
    before = source_for(agent).default_roots()
    for name in client_for(agent).folder_variables:
        monkeypatch.setenv(name, str(home / name))
    assert not set(before) & set(source_for(agent).default_roots())
    service = run("service", "install", "--print").stdout
    assert [name for name in client_for(agent).folder_variables if str(home / name) not in service] == []


def test_a_restart_after_every_step_gives_the_result_of_one_pass(agent, home):
    whole = one_pass(agent, home)
    with fresh(home) as daemon:
        session = BUILDERS[agent](YESTERDAY)
        for step in TROUBLE:
            step(session).write(home)
            daemon.restart().work()
        assert outcome(daemon) == whole


@settings(max_examples=15)
@given(st.lists(st.floats(0, 1), min_size=2, max_size=12))
def test_files_that_grow_by_any_pieces_give_the_events_of_one_read(agent, home, cuts):
    with fresh(home):
        path = with_rarities(agent, YESTERDAY).write(home)
    whole, follower = read_all(source_for(agent), path), Follower(source_for(agent), path, limit=300)
    # A layout of many files says what is complete by their order, which its own tests cover.
    growing = {file: file.read_bytes() for file in files_of(agent) if file.suffix == ".jsonl"}
    for cut in [*sorted(cuts), 1]:
        for file, data in growing.items():
            file.write_bytes(data[: max(round(cut * len(data)), data.index(b"\n") + 1)])
        follower.read()
    follower.read(final=True)
    assert (follower.events, follower.tally) == (whole.events, whole.tally)


def _die_at(commit, home):
    connect, commits = sqlite3.connect, count(1)

    def trace(statement):
        if statement.startswith("COMMIT") and next(commits) == commit:
            os.kill(os.getpid(), signal.SIGKILL)

    def traced(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.set_trace_callback(trace)
        return connection

    sqlite3.connect = traced
    Stepped(home).idle()


def test_a_kill_before_any_commit_loses_and_doubles_nothing(agent, home):
    whole = one_pass(agent, home)
    for commit in count(1):
        with fresh(home) as daemon:
            troubled(agent, YESTERDAY).write(home)
            process = multiprocessing.get_context("fork").Process(target=_die_at, args=(commit, home))
            process.start()
            process.join()
            assert process.exitcode in (0, -signal.SIGKILL)
            assert outcome(daemon.restart(crashed=True)) == whole
        if process.exitcode == 0:
            break
    assert commit > 5


VARIANTS = {
    "a byte order mark": lambda data: b"\xef\xbb\xbf" + data,
    "CRLF": lambda data: data.replace(b"\n", b"\r\n"),
    "blank lines": lambda data: b"\n \n" + data.replace(b"\n", b"\n\n"),
    "no last newline": bytes.rstrip,
    "NUL padding": lambda data: data + b"\0" * 50,
    "whole numbers with a point": lambda data: re.sub(rb'((?:[tT]okens|put)": \d+)', rb"\1.0", data),
    "raw UTF-8": lambda data: data.replace(b"\\u00e9", "é".encode()).replace(b"\\u2028", "\u2028".encode()),
}


def gist(path):
    session = load_session(path, Config())
    events = [each for each in session.main.events if isinstance(each, Call | Result | UserMessage)]
    told = [(each.moment, each.text, getattr(each, "digest", "")) for each in events]
    return session.main.identity, told, session.main.tally, session.conclusions.findings


@pytest.mark.parametrize("variant", VARIANTS)
def test_files_as_people_save_them_read_like_clean_ones(agent, home, variant):
    path = troubled(agent, YESTERDAY).write(home)
    clean = gist(path)
    for file in files_of(agent):
        file.write_bytes(VARIANTS[variant](file.read_bytes()))
    assert gist(path) == clean


@settings(max_examples=20)
@given(st.lists(st.tuples(st.integers(0, 1 << 20), ODD), min_size=10, max_size=40))
def test_wrong_missing_and_deeply_nested_fields_break_nothing(agent, home, changes):
    with fresh(home) as daemon:
        session = with_rarities(agent, YESTERDAY)
        # What says whose session it is comes first, and stays.
        BUILDERS[agent](YESTERDAY).user("Fix the cart total").write(home)
        kept = load(files_of(agent))
        path = session.write(home)
        records = load(files_of(agent))
        slots = [
            slot
            for file, own in records.items()
            for each in own[len(kept.get(file, ())) :]
            for slot in places(each)
        ]
        for index, value in changes:
            holder, key = slots[index % len(slots)]
            if value == "gone" and isinstance(holder, dict):
                holder.pop(key, None)
            else:
                holder[key] = copy.deepcopy(value)
        save(records)
        for file in records:
            file.write_bytes(deepened(file.read_bytes(), 1000))
        assert not any("internal" in line for line in load_session(path, Config()).conclusions.unjudged)
        assert "\x1b" not in run("report", "--session", path, "--verbose").stdout
        assert run("report", "--session", path, "--html").stdout
        assert daemon.idle().problems == {}


_STRUCTURE = {"type", "role", "timestamp", "name", "toolName", "tool", "status", "stopReason", "finish"}


@pytest.mark.parametrize("keep", [_STRUCTURE, {"type", "role"}], ids=["in the content", "in the structure"])
def test_secrets_planted_in_every_field_reach_no_output_store_or_log(agent, home, capsys, keep):
    with fresh(home) as daemon:
        path = with_rarities(agent, daemon.clock.now - 100).write(home)
        transcripts = files_of(agent)
        save({file: plant(own, keep) for file, own in load(transcripts).items()})
        daemon.idle()
        blobs = daemon.sql("SELECT data FROM journal UNION ALL SELECT data FROM checkpoints")
        follower = read_all(source_for(agent), path)
        kept = [pickle.dumps(table.values()) for table in follower.rows.values()]
        seen = kept + [zstandard.decompress(blob) for (blob,) in blobs]
        commands = [
            ("report", "--verbose"),
            ("report", "--html"),
            ("report", "--json"),
            ("timeline", "--full"),
        ]
        printed = [run(*command, "--session", path).output for command in commands]
        printed += [run(command, path, "--json").output for command in ("triggers", "analyze")]
        printed += [run(command).output for command in ("status", "watch", "reflect")]
        printed += [json.dumps(daemon.echoed), repr(daemon.shown), *capsys.readouterr()]
        seen += [text.encode() for text in printed]
        seen += [file.read_bytes() for file in home.rglob("*") if file.is_file() and file not in transcripts]
    assert any(b"REDACTED" in data for data in seen)
    assert not any(SECRET[7:14].encode() in data for data in seen)


def test_a_file_is_known_by_its_content_wherever_it_is(agent, home):
    path = Path(troubled(agent, YESTERDAY).write(home))
    moved = shutil.copy(path, home / "shared.txt") if path.is_file() else path
    assert [each for each in AGENTS if source_for(each).recognises(str(moved))] == [agent]
    assert gist(moved) == gist(path)
