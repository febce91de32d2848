import os
import stat
from dataclasses import replace

import pytest

from debriefd.outputs.log.entries import Cover
from debriefd.outputs.log.writer import append_corrections, mark_reported, read_entries
from debriefd.store.ledger import Ledger
from support.cli import run
from support.daemon import corrected
from support.reflection import TIME, item, line, write_log

LATER = "2026-07-10T15:00:00.000Z"


def logged(config, ledger):
    return [(entry.session, entry.quote) for entry in read_entries(config, ledger)]


def test_the_first_entry_makes_a_private_log(config, ledger):
    assert append_corrections(config, ledger, [item("no")]) == 1
    assert config.reflection_log.read_text() == line("no") + "\n"
    assert stat.S_IMODE(config.reflection_log.stat().st_mode) == 0o600


def test_a_batch_is_logged_in_order_of_time_and_once(config, ledger):
    items = [item("second", key="b", time=LATER), item("first")]
    assert [append_corrections(config, ledger, items) for _ in range(2)] == [2, 0]
    assert [quote for _, quote in logged(config, ledger)] == ["first", "second"]


def test_a_fork_logs_nothing_twice(config, ledger):
    assert append_corrections(config, ledger, [item("no"), item("no", session="fork-a")]) == 1
    assert append_corrections(config, ledger, [item("no", session="fork-b")]) == 0
    assert logged(config, ledger) == [("session-one", "no")]


@pytest.mark.parametrize(
    ("quote", "position", "new"), [("no, use uv add", 7, 0), ("no, use uv", 9, 1), ("wrong branch", 7, 1)]
)
def test_a_message_sent_again_after_a_revert_is_logged_once(config, ledger, quote, position, new):
    def at(turn, item):
        return replace(item, correction=replace(item.correction, turn=turn))

    append_corrections(config, ledger, [at(7, item("no, use uv"))])
    assert append_corrections(config, ledger, [at(position, item(quote, key="b", time=LATER))]) == new


def test_a_deleted_entry_stays_deleted(config, ledger):
    append_corrections(config, ledger, [item()])
    config.reflection_log.unlink()
    assert append_corrections(config, ledger, [item(), item(session="fork")]) == 0
    assert not config.reflection_log.exists()


def test_so_does_one_that_another_program_logged(config, ledger):
    log = write_log(line("in other words"))
    append_corrections(config, ledger, [item()])
    log.write_text("")
    assert append_corrections(config, ledger, [item()]) == 0


@pytest.mark.parametrize("session", ["session-one", "fork"])
def test_the_log_is_the_witness_when_the_ledger_is_lost(config, ledger, tmp_path, session):
    quote = "no | not <b>that</b> status: one"
    append_corrections(config, ledger, [item(quote)])
    mark_reported(config, ledger, {read_entries(config, ledger)[0].key: Cover("r.html", LATER, "S-1")})
    with Ledger(tmp_path / "fresh") as fresh:
        assert append_corrections(config, fresh, [item(quote, session=session)]) == 0


@pytest.mark.parametrize(
    "theirs",
    [
        line("in other words"),
        line("in other words", session=None, status=None),
        line("in other words", session="session-"),
        line("in other words", time="2026-07-10T14:32:05Z"),
        line("in other words", time="2026-07-10T16:32:05.120+02:00"),
        line('"Don\'t tag before…"', time="2026-07-10 14:32"),
        line("don't tag before the tests pass", session="a-fork"),
    ],
)
def test_a_moment_that_another_program_logged_is_not_logged_again(config, ledger, theirs):
    write_log(theirs)
    assert append_corrections(config, ledger, [item()]) == 0


@pytest.mark.parametrize(
    "theirs",
    [
        line("something else", session="another"),
        line("don't tag before the tests pass", time="2026-07-10T14:32:05.119Z"),
        line("don't tag before the tests pass", time="2026-07-10T14:32:04Z"),
        line("something else", time="2026-07-10"),
        line("something else", time="2026-99-99"),
    ],
)
def test_another_moment_is_no_witness(config, ledger, theirs):
    write_log(theirs)
    assert append_corrections(config, ledger, [item()]) == 1


def test_two_moments_at_one_time_are_both_logged_unless_they_have_the_same_words(config, ledger):
    for each in (item("no"), item("and stop", key="k2"), item("no way", key="k3", session="another")):
        assert append_corrections(config, ledger, [each]) == 1
    assert append_corrections(config, ledger, [item("no", key="k4", session="an untraced fork")]) == 0


def test_a_message_without_a_time_is_logged_once(config, ledger, tmp_path):
    assert append_corrections(config, ledger, [item(time="")]) == 1
    with Ledger(tmp_path / "fresh") as fresh:
        assert append_corrections(config, fresh, [item(time="")]) == 0


def test_the_ledger_holds_no_words(config, ledger):
    append_corrections(config, ledger, [item("never touch the zeppelin")])
    assert not [file for file in config.data_dir.iterdir() if b"zeppelin" in file.read_bytes()]


@pytest.mark.parametrize(
    ("before", "joint", "ending"),
    [
        (b"# Log", b"\n", b"\n"),
        (b"a\r\nb", b"\r\n", b"\r\n"),
        (b"a\r\n", b"", b"\r\n"),
        (b"\xef\xbb\xbf", b"", b"\n"),
    ],
)
def test_an_entry_gets_a_line_of_its_own_ended_like_the_others(config, ledger, before, joint, ending):
    write_log().write_bytes(before)
    append_corrections(config, ledger, [item("no")])
    assert config.reflection_log.read_bytes() == before + joint + line("no").encode() + ending


def test_a_linked_log_is_written_through_its_link(config, ledger, tmp_path):
    target = tmp_path / "notes" / "log.md"
    config.reflection_log.parent.mkdir(parents=True)
    config.reflection_log.symlink_to(target)
    append_corrections(config, ledger, [item()])
    mark_reported(config, ledger, {read_entries(config, ledger)[0].key: Cover("r.html", TIME)})
    assert config.reflection_log.is_symlink()
    assert "status: reported" in target.read_text()


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (os.mkfifo, "not a regular file"),
        (lambda path: path.write_text("# Log", "utf-16"), "save it as UTF-8"),
    ],
)
def test_a_log_that_cannot_be_used_is_named_and_the_entry_waits(config, ledger, spoil, message):
    config.reflection_log.parent.mkdir(parents=True)
    spoil(config.reflection_log)
    with pytest.raises(OSError, match=message) as raised:
        append_corrections(config, ledger, [item()])
    assert raised.value.filename == str(config.reflection_log)
    config.reflection_log.unlink()
    assert append_corrections(config, ledger, [item()]) == 1


def test_entries_that_an_editor_saved_over_are_told_of_once_and_can_be_put_back(daemon, home, config):
    def correct(name):
        corrected(daemon.session(name).user("Ship it"), f"no, don't touch the {name}").write(home)
        daemon.idle().close()
        daemon.restart()
        return config.reflection_log.read_text()

    in_editor = correct("schema")
    correct("secret")
    config.reflection_log.write_text(in_editor)  # On purpose.
    assert "missing 1 of the entries" in run("reflect").stderr
    correct("lockfile")
    config.reflection_log.write_text(f"# My notes\n{in_editor}")
    assert "missing 1 of the entries" in run("reflect").stderr
    assert "is missing" not in run("reflect").stderr
    assert "1 of 1" in run("reflect", "--restore").stderr
    assert [line.split("touch the ")[1].split()[0] for line in daemon.log()] == ["schema", "lockfile"]
