"""Real sessions, and what the real clients wrote, against counts that were made independently."""

import csv
import tarfile

import pytest

from debriefd.config import Config
from debriefd.core.events import Call, UserMessage
from debriefd.ingest.loading import load_session
from debriefd.sources.registry import AGENTS


@pytest.fixture(scope="module")
def samples(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("agents")
    with tarfile.open(corpus / "agents.tar.xz") as tar:
        tar.extractall(folder, filter="data")
    return folder


def test_calls_and_typed_messages(samples):
    expected, found = {}, {}
    for table in samples.glob("*/*/counts.tsv"):
        for name, agent, calls, typed in csv.reader(table.read_text().splitlines()[1:], delimiter="\t"):
            if agent in AGENTS:
                session = load_session(table.parent / name, Config())
                events = [event for stream in (session.main, *session.children) for event in stream.events]
                messages = [each for each in events if type(each) is UserMessage]
                expected[name] = (agent, int(calls), int(typed), {}, {})
                found[name] = (
                    session.main.identity.agent,
                    sum(type(event) is Call for event in events),
                    sum(each.via not in ("answer", "rejection") for each in messages),
                    session.main.tally.skipped,
                    session.main.tally.unknown,
                )
    assert expected
    assert found == expected
