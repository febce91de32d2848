"""Real exports, and what the real clients wrote for one scripted session."""

import json
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import pytest

from debriefd.config import Config
from debriefd.core.events import (
    AgentReport,
    Brief,
    Call,
    Instructions,
    Notice,
    Result,
    Title,
    Turn,
    Usage,
    UserMessage,
)
from debriefd.ingest.loading import load_session
from support.opencode import kept_by_an_upgrade
from support.streams import read_all

VERSIONS = ["1.1.65", "1.2.27", "1.19.5", "2.2.5", "2.2.5/upgraded-from-1.19.5"]


@pytest.fixture
def sample(client_samples, tmp_path, source):
    def sample(version):
        """The paths of the scripted session and of its fork, in a copy of the sample."""
        root = shutil.copytree(client_samples / "opencode" / version, tmp_path / version.replace("/", "-"))
        paths = [entry.path for entry in source.scan(root, pytest.fail) if not entry.path.endswith(".json")]
        paths.sort(key=lambda path: source.identify(path).started)
        return [path for path in paths if not source.identify(path).parent][:2]

    return sample


def test_real_exports_agree_with_a_count_of_their_own(corpus_home, source):
    files = sorted((corpus_home / "opencode-exports").iterdir())
    assert len(files) == len(list(source.scan(files[0].parent, pytest.fail))) == 4
    for file in files:
        messages = json.loads(file.read_text())["messages"]
        calls = [part["state"] for each in messages for part in each["parts"] if part["type"] == "tool"]
        failed = [call for call in calls if call["status"] == "error" or call["metadata"].get("exit")]
        roles = Counter(each["info"]["role"] for each in messages)
        read = read_all(source, file)
        assert (read.tally.records, read.tally.skipped, read.tally.unknown) == (len(messages), {}, {})
        assert len(read.of(Call)) == len(read.of(Result)) == len(calls)
        assert sum(result.outcome == "failed" for result in read.of(Result)) == len(failed)
        assert len(read.of(Turn)) == sum("finish" in each["info"] for each in messages)
        assert (
            len([each for each in read.of(UserMessage) if each.via != "answer"] + read.of(Brief))
            == roles["user"]
        )
        tokens = [each["info"].get("tokens", {}) for each in messages]
        assert sum(read.tally.tokens.values()) == sum(each.get("total", 0) for each in tokens)


@pytest.mark.parametrize("version", VERSIONS)
def test_each_client_tells_the_scripted_story(sample, source, version):
    path, _ = sample(version)
    read = read_all(source, path)
    calls, outcomes = read.of(Call), {result.key: result.outcome for result in read.of(Result)}
    assert (read.tally.skipped, read.tally.unknown) == ({}, {})
    assert [(call.turn, call.kind, outcomes.get(call.key)) for call in calls[:12]] == [
        *[(1, "read", "ok"), (1, "read", "ok"), (2, "read", "ok"), (3, "read", "ok"), (4, "read", "failed")],
        *[(5, "shell", "failed"), (6, "shell", "failed"), (7, "edit", "failed"), (8, "edit", "ok")],
        *[(9, "shell", "ok"), (10, "agent", "ok"), (11, "other", "failed")],
    ]
    assert calls[0].targets == calls[2].targets == calls[3].targets != calls[1].targets
    assert outcomes.get(calls[-1].key) == ("cancelled" if version.startswith("2") else None)
    assert [each.kind for each in read.of(Notice)] == (
        ["instructions", "api-error", "interrupt"] if version == "2.2.5" else ["api-error"]
    )
    assert [(each.via, each.text[0].isalpha()) for each in read.of(UserMessage)] == [("prompt", True)] * 4

    session = load_session(path, Config())
    (child,), (report,) = session.children, read.of(AgentReport)
    assert (child.identity.id, child.identity.call, child.facts.calls) == (report.child, calls[10].key, 0)
    assert [each.text for each in child.events if type(each) is Brief] == [calls[10].text]
    assert len(report.text) < 20
    assert "D-RED-01" in [each.id for each in session.conclusions.findings if each.certainty == "proven"]


@pytest.mark.parametrize("version", VERSIONS)
def test_a_fork_has_its_origins_moments_and_then_its_own(sample, source, version):
    origin, fork = (read_all(source, path) for path in sample(version))
    known = {event.moment for event in kept_by_an_upgrade(origin.events)}
    own = fork.of(UserMessage)[-1].line
    assert own > 15
    assert all(
        (event.moment in known) == (event.line < own)
        for event in kept_by_an_upgrade(fork.events)
        if type(event) is not Title
    )


def stored_messages(root):
    """Every message under a folder, in every copy, read without the source."""
    yield from (json.loads(file.read_text()) for file in root.glob("storage/message/*/*.json"))
    for file in root.glob("*.json"):
        yield from (each.get("info", each) for each in json.loads(file.read_text())["messages"])
    for file in root.glob("*.db"):
        with closing(sqlite3.connect(f"file:{file}?immutable=1", uri=True)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
            for table in tables & {"message", "session_message"}:
                yield from (json.loads(data) for (data,) in database.execute(f"SELECT data FROM {table}"))


def test_usage_equals_a_count_made_without_the_parser(corpus_home, client_samples, source):
    for root in (
        corpus_home / "opencode-exports",
        *(client_samples / "opencode" / each for each in VERSIONS),
    ):
        totals = {}
        for message in stored_messages(root):
            if tokens := message.get("tokens"):
                parts = (
                    tokens["input"] + tokens["output"] + tokens["reasoning"] + sum(tokens["cache"].values())
                )
                totals.setdefault(message["time"]["created"], tokens.get("total", parts))
        used = {}
        for entry in source.scan(root, pytest.fail):
            read = read_all(source, entry.path)
            own = {e.key: e.input + e.output + e.cache_read + e.cache_write for e in read.of(Usage)}
            assert sum(own.values()) == sum(read.tally.tokens.values())
            used |= own
        assert sorted(used.values()) == sorted(filter(None, totals.values())), root


def test_the_upgrade_keeps_every_event(sample, source):
    for old, new in zip(sample("1.19.5"), sample("2.2.5/upgraded-from-1.19.5"), strict=True):
        before = kept_by_an_upgrade(read_all(source, old).events)
        assert kept_by_an_upgrade(read_all(source, new).events)[: len(before)] == before


@pytest.mark.parametrize("version", ["1.2.27", "1.19.5", "2.2.5"])
def test_an_export_gives_its_databases_events(sample, client_samples, source, version):
    export = client_samples / "opencode" / version / "export.json"
    stored = read_all(source, sample(version)[0]).events
    assert read_all(source, export).events == [each for each in stored if type(each) is not Instructions]
