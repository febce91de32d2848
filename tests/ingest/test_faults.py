"""Each fault is handled or named, loses nothing, and is got over when it clears."""

import json
import os
import shutil
import sqlite3
import subprocess
import tracemalloc
from contextlib import closing

import pytest

from debriefd.core import locations
from debriefd.core.events import narrative
from debriefd.ingest.jobs import Failure, Read
from debriefd.ingest.sync import sole_writer
from debriefd.processors.rules import RULES
from debriefd.sources import jsonl
from debriefd.sources.claude.source import ClaudeSource
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.daemon import InlinePool, Stepped, corrected, eventually, resident, stuck
from support.streams import Follower

INDEX_ALL = "[index]\nmin_bytes = 0\n"


def troubled(daemon):
    return corrected(stuck(daemon.session().user("Fix it")))


def assert_whole(daemon):
    assert daemon.problems == {}
    assert "D-STUCK-01" in daemon.report()
    assert len(daemon.log()) == len(daemon.indexed()) == 1


def mounted(folder, *options):
    folder.mkdir(parents=True, exist_ok=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", ",".join(options), "test", folder], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    return folder


@pytest.fixture
def disk(home, daemon):
    """A small disk of its own for all that the daemon writes."""
    folder = mounted(home / "disk", "size=2m")
    paths = 'data = "~/disk/data"\nreflection_log = "~/disk/log.md"\nindex = "~/disk/index.yaml"'
    write_config(home, f"{INDEX_ALL}[paths]\n{paths}")
    yield folder
    daemon.close()
    subprocess.run(["umount", "--lazy", folder], check=True)


@pytest.mark.parametrize("started", [False, True])
def test_a_full_disk(daemon, home, disk, started):
    if started:
        daemon.work()
    with pytest.raises(OSError, match="No space"):
        (disk / "filler").write_bytes(bytes(3 << 20))
    troubled(daemon).write(home)
    assert "Nothing is lost" in daemon.idle().problems["store"]
    assert "is full" in run("status").stdout
    (disk / "filler").unlink()
    assert_whole(daemon.after(seconds=11))
    assert "Problem" not in run("status").stdout


def test_status_and_doctor_work_on_a_read_only_data_folder(daemon, home, disk):
    troubled(daemon).write(home)
    with sole_writer(daemon.idle().config.data_dir):
        daemon.close()
    subprocess.run(["mount", "-o", "remount,ro", disk], check=True)
    assert "not running" in run("status").stdout
    assert "daemon: not running" in run("doctor", ok=False).stdout


def test_a_read_only_output_folder(daemon, home):
    folder = mounted(home / "out", "ro")
    try:
        paths = 'reports = "~/out/r"\nreflection_log = "~/out/log.md"\nindex = "~/out/index.yaml"'
        write_config(home, f"{INDEX_ALL}[paths]\n{paths}")
        troubled(daemon).write(home)
        assert daemon.idle().problems.keys() == {"reports", "reflection log", "error index"}
        assert all("Read-only file system" in problem for problem in daemon.problems.values())
        assert daemon.alerts == ["D-STUCK-01"]
    finally:
        subprocess.run(["umount", folder], check=True)
    assert_whole(daemon.after(minutes=6))


def test_run_once_fails_when_an_output_cannot_be_written(home):
    (home / "file").touch()
    write_config(home, '[paths]\nreports = "~/file/reports"')
    Transcript().user("Hi").say("Hello.").write(home)
    Transcript("unanswered").user("Hi").write(home)
    assert "Not a directory" in run("run", "--once", "--idle-after", "0s", ok=False).stderr
    (home / "file").unlink()
    assert "1 session written up" in run("run", "--once", "--idle-after", "0s").stderr


def test_an_index_that_does_not_parse_is_left_alone_and_the_batch_waits(daemon, home):
    write_config(home, INDEX_ALL)
    index = daemon.restart().config.index_file
    index.parent.mkdir(parents=True)
    index.write_text("title: x\nbatches:\n  - date: [\n")
    troubled(daemon).write(home)
    assert "line" in daemon.idle().problems["error index"]
    assert "index 1" in run("status").stdout
    index.unlink()
    assert_whole(daemon.after(minutes=6))


@pytest.mark.skipif(os.geteuid() == 0 and not shutil.which("setpriv"), reason="root reads anything")
def test_an_unreadable_transcript(home):
    path = stuck(Transcript().user("Fix it")).write(home)
    path.chmod(0)
    wrapper = ["setpriv", "--bounding-set", "-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    with resident(home, "--idle-after", "0s", wrapper=wrapper) as process:
        eventually(lambda: "Permission denied" in run("status").stdout)
        assert f"{path}: Permission denied" in process.log()
        report = [*wrapper, *locations.command(), "report", "--session", SESSION[:8]]
        assert f"{path}: Permission denied" in subprocess.run(report, capture_output=True, text=True).stderr
        path.chmod(0o600)
        os.utime(path)
        with path.open("a") as file:
            file.write("\n")
        eventually((home / f".local/share/debriefd/reports/claude/{SESSION}.md").exists)
        eventually(lambda: "Permission denied" not in run("status").stdout)


def test_a_fifo_and_link_loops_among_the_transcripts(daemon, home):
    write_config(home, INDEX_ALL)
    folder = troubled(daemon).write(home).parent
    os.mkfifo(folder / "pipe.jsonl")
    (folder / "loop.jsonl").symlink_to("loop.jsonl")
    (folder / "up").symlink_to(folder.parent)
    (folder / "junk.jsonl").write_text("not json\n" * 1000)
    assert {os.path.basename(path): problem for path, problem in daemon.idle().problems.items()} == {
        "pipe.jsonl": "not a regular file",
        "loop.jsonl": "Too many levels of symbolic links",
        "junk.jsonl": "not recognised as a Claude Code transcript",
    }
    assert "not a regular file" in run("report", "--session", folder / "pipe.jsonl", ok=False).stderr
    for name in ("pipe", "loop", "junk"):
        (folder / f"{name}.jsonl").unlink()
    assert_whole(daemon.work())


@pytest.mark.parametrize("name", ["store.db", "ledger.db"])
@pytest.mark.parametrize("start", [0, 4096])
def test_a_corrupt_file_is_set_aside_and_nothing_is_doubled(daemon, home, name, start):
    write_config(home, INDEX_ALL)
    session = troubled(daemon)
    session.write(home)
    daemon.idle().close()
    file = daemon.config.data_dir / name
    data = file.read_bytes()
    file.write_bytes(data[:start] + b"\xff" * (len(data) - start))
    if name == "store.db":
        assert "FAIL store" in run("doctor", ok=False).stdout
    session.say("More.").write(home)
    assert_whole(daemon.restart().idle())
    assert len(list(daemon.config.data_dir.glob(f"{name}.corrupt-*[0-9]"))) == 1
    for command in (["status"], ["doctor"], ["forget", SESSION]):
        assert f"{name}.corrupt-" in run(*command).stdout


@pytest.mark.parametrize("table", ["checkpoints", "journal"])
def test_a_damaged_blob_has_its_session_read_again(daemon, home, table):
    write_config(home, INDEX_ALL)
    session = troubled(daemon)
    session.write(home)
    daemon.work().parts.scheduler.store.db.execute(f"UPDATE {table} SET data = x'00'")
    session.say("More.").write(home)
    assert_whole(daemon.idle().idle())


def test_a_store_from_a_newer_version_is_named_and_left_alone(daemon, home):
    daemon.work().close()
    file = daemon.config.data_dir / "store.db"
    with closing(sqlite3.connect(file)) as db:
        db.execute("PRAGMA user_version = 99")
    before = file.read_bytes()
    assert "written by a newer debriefd" in run("run", "--once", ok=False).stderr
    assert "newer debriefd" in run("status").stdout
    assert file.read_bytes() == before


def test_a_second_instance_is_turned_away(home):
    with sole_writer(home / ".local/share/debriefd"):
        assert f"already running (pid {os.getpid()})" in run("run", "--once", ok=False).stderr


def test_a_60_mb_line_is_read(home):
    path = Transcript().user("Look").read("big.txt", "x" * 60_000_000).say("Seen.").write(home)
    report = run("report", "--session", path).stdout
    assert "4 records" in report
    assert "Skipped" not in report


def test_a_longer_line_is_skipped_without_being_held_even_if_it_comes_in_pieces(home):
    session = Transcript().user("Look")
    path = session.write(home)
    follower = Follower(ClaudeSource(), path)
    follower.read()
    with path.open("r+b") as file:
        file.truncate(path.stat().st_size + jsonl.MAX_LINE + 10)
    tracemalloc.start()
    follower.read()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    with path.open("ab") as file:
        file.write(b"the rest of it\n")
    session.say("Seen.").write(home)
    assert [(event.line, event.tag) for event in narrative(follower.read())] == [(3, "Turn"), (3, "Reply")]
    assert follower.tally.skipped == {"longer than 64 MiB": 1}
    assert peak < 8 << 20


def test_a_record_that_kills_three_times_is_set_aside(home):
    class Dying(InlinePool):
        deaths = 0

        def run(self, job):
            done = super().run(job)
            if isinstance(job, Read) and done.facts.title == "poison":
                Dying.deaths += job.limit == 1
                return Failure("died", "died")
            return done

    daemon = Stepped(home, Dying)
    stuck(daemon.session().user("Fix it").add("ai-title", aiTitle="poison")).write(home)
    report = daemon.restart(crashed=True).idle().report()
    assert Dying.deaths == 3
    assert "Skipped records: 1 (crashed the reader: 1)" in report
    assert "D-STUCK-01" in report


def test_one_bad_rule_stops_no_other(daemon, home, monkeypatch):
    monkeypatch.setattr(RULES["D-RED-02"], "on_result", lambda *_: 1 / 0)
    troubled(daemon).write(home)
    assert daemon.idle().alerts == ["D-STUCK-01"]
    assert "D-RED-02 stopped on an internal error (ZeroDivisionError)" in daemon.report()
    assert (
        "It is off in 1 session"
        in json.loads(run("status", "--json").stdout)["problems"]["processor D-RED-02"]
    )


def test_status_owns_up_to_what_no_daemon_will_do(daemon, home):
    os.utime(troubled(daemon).write(home), (1e9, 1e9))
    daemon.work().close()
    said = " ".join(run("status").stdout.split())
    assert "none; 1 older than daemon.since" in said
    assert "next none while no daemon runs" in said


def test_a_transcript_of_unknown_records_is_reported(daemon, home):
    session = daemon.session().add("system")
    for _ in range(5):
        session.add("utterance", text="Hello")
    path = session.write(home)
    assert "5 records were not understood" in daemon.work().problems[str(path)]
    assert "utterance 5" in run("status").stdout
