"""Where rollouts are, and what happens when they move."""

import json
import random

import pytest
import zstandard

from debriefd.core.events import Call, UserMessage
from debriefd.sources.base import Rewritten, SourceError
from debriefd.sources.codex import compressed
from debriefd.sources.codex.source import CodexSource
from debriefd.sources.registry import recognise
from support.claude import Transcript
from support.codex import FORMS, START, Rollout, compress, read, time_id
from support.streams import Follower, story

source = CodexSource()


def scan(root):
    return sorted(entry.path for entry in source.scan(root, lambda *problem: pytest.fail(str(problem))))


def session(form="legacy"):
    rollout = Rollout(form).user("Fix it").run("make", "boom", 2).user("No, the other one").edit("a.py")
    return rollout if form == "bare" else rollout.script("tools.apply_patch(p)").patched("/b.py").printed()


def archive(path, home):
    (home / "archived_sessions").mkdir(exist_ok=True)
    return path.rename(home / "archived_sessions" / path.name)


def test_the_root_honours_codex_home(home, monkeypatch):
    assert source.default_roots() == [home / ".codex"]
    monkeypatch.setenv("CODEX_HOME", "~/other")
    assert source.default_roots() == [home / "other"]


def test_only_the_session_folders_are_watched_and_read(tmp_path):
    live, old = Rollout().write(tmp_path), archive(Rollout(start=START - 9).write(tmp_path), tmp_path)
    stray = Rollout().write(tmp_path / "worktrees")
    live.with_name("notes.jsonl").write_text("{}\n")
    assert source.watched(tmp_path) == [(tmp_path / "sessions", True), (tmp_path / "archived_sessions", True)]
    assert scan(tmp_path) == [str(old), str(live)]
    assert scan(tmp_path / "sessions") == [str(live)]
    assert scan(tmp_path / "absent") == []
    touched = [
        source.touched(tmp_path, str(each), print) for each in (live, stray, live.with_name("notes.jsonl"))
    ]
    assert touched == [[source.stat(str(live))], [], []]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("packed", [False, True])
def test_a_rollout_is_known_by_its_content(tmp_path, form, packed):
    rollout = session(form)
    path = rollout.write(tmp_path)
    path = str((compress(path) if packed else path).rename(tmp_path / "saved"))
    assert recognise(path).agent == "codex"
    identity = source.identify(path)
    assert (identity.id, identity.cwd, identity.started) == (
        rollout.id,
        "/srv/shop",
        "2026-07-10T14:00:00.000Z",
    )


def test_other_files_are_not_rollouts(tmp_path):
    other = tmp_path / "other.jsonl"
    for content in (
        "",
        '{"id": "1", "timestamp": "now"}\n',
        json.dumps(Transcript().user("Hi").records[0]),
    ):
        other.write_text(content)
        assert not source.recognises(str(other))
    assert not source.recognises(str(tmp_path))


def test_a_file_that_is_too_young_has_no_identity(tmp_path):
    path = Rollout().write(tmp_path)
    path.write_bytes(path.read_bytes()[:50])
    assert source.identify(str(path)) is None


def test_a_file_whose_header_is_torn_is_known_by_its_name(tmp_path):
    rollout = session()
    path = rollout.write(tmp_path)
    path.write_bytes(path.read_bytes()[50:])
    assert source.recognises(str(path))
    assert source.identify(str(path)).id == rollout.id
    got = read(path)
    assert (got.tally.skipped, len(got.of(UserMessage))) == ({"not JSON": 1}, 2)


def test_a_reverted_threads_second_file_does_not_displace_the_first(tmp_path):
    rollout = Rollout()
    path = rollout.write(tmp_path)
    sequel = path.rename(path.with_stem(f"{path.stem}_{time_id(START + 9)}"))
    assert source.identify(str(sequel)).id == f"{rollout.id}_{time_id(START + 9)}"


def test_an_archived_session_is_read_on_from_where_it_was(tmp_path):
    rollout = session()
    path = rollout.write(tmp_path)
    follower, identity = Follower(source, path), source.identify(str(path))
    follower.read()
    follower.path = str(archive(path, tmp_path))
    assert scan(tmp_path) == [follower.path]
    assert source.identify(follower.path) == identity
    assert follower.read() == []


@pytest.mark.parametrize("change", ["migrated", "compressed"])
def test_a_rewritten_session_is_the_same_session_with_the_same_moments(tmp_path, change):
    rollout = session()
    path = rollout.write(tmp_path)
    before, identity = read(path), source.identify(str(path))
    before.path = str(rollout.migrate().write(tmp_path) if change == "migrated" else compress(path))
    with pytest.raises(Rewritten):
        before.read()
    after = read(before.path)
    assert scan(tmp_path) == [after.path]
    assert source.identify(after.path) == identity
    assert [each.moment for each in after.events] == [each.moment for each in before.events]
    assert (story(after), len(after.of(UserMessage))) == (story(before), 2)


def test_of_a_plain_and_a_compressed_file_the_plain_one_counts(tmp_path):
    packed, plain = compress(session().write(tmp_path)), session().write(tmp_path)
    assert scan(tmp_path) == [str(plain)]
    assert [entry.path for entry in source.touched(tmp_path, str(packed), print)] == [str(plain)]
    plain.unlink()
    assert [entry.path for entry in source.touched(tmp_path, str(plain), print)] == [str(packed)]


def test_a_large_compressed_file_is_read_in_one_pass(tmp_path, monkeypatch):
    rollout, noise = Rollout(), random.Random(1)
    for _ in range(60):
        rollout.run("make", noise.randbytes(1000).hex() * 100)
    plain = rollout.write(tmp_path)
    expected, path = read(plain).events, compress(plain)
    steps, step = [], compressed._Progress.step
    monkeypatch.setattr(
        compressed._Progress, "step", lambda *args: steps.append(len(args[0].latest)) or step(*args)
    )
    assert read(path, limit=3 << 20).events == expected
    assert len(steps) < 1.1 * path.stat().st_size / 512
    assert max(steps) < 3 << 20


def test_a_compressed_file_of_several_frames_with_a_very_long_line(tmp_path):
    rollout = session().run("cat big", "x" * (5 << 20)).run("make")
    plain, data = rollout.write(tmp_path), rollout.bytes()
    packed = tmp_path / "packed"
    packed.write_bytes(zstandard.compress(data[:700]) + zstandard.compress(data[700:]))
    assert read(packed, limit=500).events == read(plain).events


@pytest.mark.parametrize(("damage", "cause"), [(b"", "cut short"), (b"\xff" * 2000, "damaged")])
def test_a_broken_compressed_file_names_the_cause(tmp_path, damage, cause):
    path = compress(session().write(tmp_path))
    path.write_bytes(path.read_bytes()[:20] + damage)
    with pytest.raises(SourceError, match=cause):
        read(path)


@pytest.mark.parametrize("form", FORMS)
def test_a_file_that_an_editor_saved_reads_like_a_clean_one(tmp_path, form):
    path = session(form).write(tmp_path)
    clean = read(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n\r\n").rstrip())
    saved = read(path)
    assert recognise(str(path)).agent == "codex"
    assert (story(saved), saved.tally) == (story(clean), clean.tally)
    assert [each.moment for each in saved.of(Call)] == [each.moment for each in clean.of(Call)]
