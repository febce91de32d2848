"""Transcripts that a sync tool or the desktop app has put somewhere else."""

import pytest

from debriefd.config import Config
from debriefd.core.events import Reply
from debriefd.ingest.listing import list_sessions
from debriefd.sources.base import Rewritten
from debriefd.sources.claude.source import ClaudeSource
from support.claude import SESSION, Transcript
from support.streams import Follower


def replace(path, data):
    path.with_name("incoming").write_bytes(data)
    path.with_name("incoming").replace(path)


def test_a_file_replaced_by_a_longer_copy_is_read_on_unless_anything_in_it_changed(home):
    session = Transcript().user("x" * 600).say("Alpha.").user("y" * 600)
    path = session.write(home)
    follower = Follower(ClaudeSource(), path, limit=1)
    follower.read()
    for words in ("Beta.", "Gamma."):
        replace(path, b"".join(session.say(words).lines()))
        assert [event.text for event in follower.read() if type(event) is Reply] == [words]
    replace(path, path.read_bytes().replace(b"Alpha", b"Omega"))
    with pytest.raises(Rewritten):
        follower.read()


@pytest.mark.parametrize(
    "mark", [".sync-conflict-20260710-140000-QWERTYU", " (conflicted copy 2026-07-10)", " 2", "-LAPTOP"]
)
def test_a_conflict_copy_is_the_same_session_and_stands_in_only_for_a_missing_file(home, mark):
    session = Transcript().user("Go")
    path = session.write(home)
    copy = path.with_name(f"{SESSION}{mark}.jsonl")
    copy.write_bytes(b"".join(session.say("Gone.").lines()))
    assert [(each.identity.id, each.entry.path) for each in list_sessions(Config())] == [(SESSION, str(path))]
    path.unlink()
    assert [(each.identity.id, each.entry.path) for each in list_sessions(Config())] == [(SESSION, str(copy))]


def test_a_sync_tools_old_versions_are_passed_over(home):
    path = Transcript().user("Go").write(home)
    root = path.parents[1]
    kept = path.parent.rename(root / ".stversions") / path.name
    assert [*ClaudeSource().scan(root, print), *ClaudeSource().touched(root, str(kept), print)] == []


@pytest.mark.parametrize("app", [".config/Claude", "Library/Application Support/Claude"])
def test_a_cowork_task_is_found_and_its_other_files_are_not(home, app):
    task = home / app / "local-agent-mode-sessions/account/team/local_1"
    Transcript().user("Go").write(task)
    (task / "audit.jsonl").write_bytes(b"".join(Transcript("audit").user("Go").lines()))
    assert [each.identity.id for each in list_sessions(Config())] == [SESSION]
