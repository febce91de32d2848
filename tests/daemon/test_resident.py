"""The daemon as its own process."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest

from benchmarks.crashes import crash_and_compare
from debriefd.daemon import loop
from debriefd.daemon.nightly import NightlyRun, last_night
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.daemon import PATIENCE, corrected, eventually, resident, stuck
from support.judge import Judge
from support.scripted_model import ScriptedModel

on_linux = pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="needs Linux")


def live(name=SESSION):
    return stuck(Transcript(name, start=time.time() - 30).user("Fix it"))


def workers_of(pid):
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_session_appended_line_by_line_is_notified_then_written_up_and_sigterm_stops_it(home):
    session = live()
    with resident(home, "--idle-after", "1s") as process:
        session.path(home).parent.mkdir(parents=True)
        for line in session.lines():
            with session.path(home).open("ab") as file:
                file.write(line)
        assert process.next_notice()["id"] == "D-STUCK-01"
        status = json.loads(run("status", "--json").stdout)
        assert (status["running"], status["pid"], status["sessions"]) == (True, process.pid, {"claude": 1})
        assert "the same way: `make check` failed" in run("watch").stdout
        eventually((home / f".local/share/debriefd/reports/claude/{SESSION}.md").exists)

        shutil.rmtree(home / ".claude/projects")
        live("after-the-root-came-back").write(home)
        assert process.next_notice()["session"] == "after-the-root-came-back"
        assert "Forgot" in run("forget", SESSION).stdout
        assert not list(home.rglob(f"{SESSION}*"))
        process.terminate()
        assert process.wait(PATIENCE) == 0
    assert "Traceback" not in process.log()
    assert not json.loads(run("status", "--json").stdout)["running"]


@on_linux
def test_workers_die_with_the_daemon_and_it_outlives_them(home):
    report = home / ".local/share/debriefd/reports/claude"
    live("first").write(home)
    with resident(home, "--idle-after", "0s") as process:
        for worker in eventually(lambda: workers_of(process.pid)):
            os.kill(worker, signal.SIGKILL)
        live("second").write(home)
        eventually((report / "second.md").exists)
        workers = workers_of(process.pid)
        assert workers
        process.kill()
        eventually(lambda: all(map(has_ended, workers)))


@on_linux
def test_a_full_inotify_table_falls_back_on_polling(home):
    script = 'echo 0 > /proc/sys/user/max_inotify_watches && exec "$@"'
    wrapper = ["unshare", "--user", "--map-root-user", "sh", "-c", script, "sh"]
    if subprocess.run([*wrapper, "true"], capture_output=True).returncode:
        pytest.skip("needs a user namespace, in which to lower the limit")
    session = Transcript(start=time.time() - 30).user("Fix it")
    session.write(home)
    with resident(home, wrapper=wrapper) as process:
        stuck(session).write(home)
        assert process.next_notice()["id"] == "D-STUCK-01"
        assert "max_user_watches" in run("status").stdout


def test_a_hang_up_does_not_stop_it_under_nohup(home):
    with resident(home, wrapper=["nohup"]) as process:
        process.send_signal(signal.SIGHUP)
        for name in ("first", "second"):
            live(name).write(home)
            assert process.next_notice()["session"] == name


@pytest.mark.parametrize("name", ["store.db", "ledger.db", "daemon.lock"])
def test_it_starts_again_when_a_file_of_its_own_is_deleted(home, name):
    file = home / ".local/share/debriefd" / name
    with resident(home) as process:
        file.unlink()
        eventually(lambda: process.log().count("watching") == 2)
        live().write(home)
        assert process.next_notice()["id"] == "D-STUCK-01"
        status = json.loads(run("status", "--json").stdout)
        assert (status["pid"], status["sessions"]) == (process.pid, {"claude": 1})


@pytest.mark.parametrize(
    "address", ["notify", pytest.param(f"@debriefd-test-{os.getpid()}", marks=on_linux, id="abstract")]
)
def test_systemd_is_told_of_readiness_life_and_the_end(home, monkeypatch, address):
    monkeypatch.chdir(home)  # A socket's whole path would be too long on macOS.
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(address.replace("@", "\0"))
        manager.settimeout(PATIENCE)
        with resident(home, NOTIFY_SOCKET=address, WATCHDOG_USEC="300000") as process:
            assert [manager.recv(99) for _ in range(3)] == [b"READY=1", b"WATCHDOG=1", b"WATCHDOG=1"]
            process.terminate()
            assert set(iter(lambda: manager.recv(99), b"STOPPING=1")) <= {b"WATCHDOG=1"}


def test_an_upgrade_is_noticed_once_the_files_stand_still(monkeypatch, tmp_path):
    module = tmp_path / "module.py"
    module.write_text("old")
    monkeypatch.setattr(loop, "package_files", lambda *_: [module])
    watch = loop.UpgradeWatch()
    assert not watch.upgraded()
    module.unlink()
    assert [watch.upgraded(), watch.upgraded()] == [False, False]
    module.write_text("newer")
    assert [watch.upgraded(), watch.upgraded()] == [False, True]


def test_the_night_is_run_once_in_a_worker_and_leaves_its_news(daemon, home):
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").write_text("- Use uv, never pip.\n")
    for name in ("a", "b"):
        corrected(daemon.session(name).user("Add it")).write(home)
    scheduler, nights = daemon.after(days=0).parts.scheduler, NightlyRun()
    scheduler.ledger.put("nightly", "last", {"night": "2020-01-01", "at": 0})
    nights.start_if_due(scheduler)
    assert nights.worker.channel.poll(PATIENCE)
    nights.collect(scheduler)
    assert last_night(scheduler.ledger).year > 2020
    assert Path(scheduler.ledger.get("nightly", "news")["report"]).exists()
    nights.start_if_due(scheduler)
    assert nights.worker is None
    assert json.loads(run("status", "--json").stdout)["last_nightly"]


@pytest.mark.parametrize(
    "withdrawn", ['[model]\nbackend = "none"', '{model}\n[daemon]\nexclude = ["/srv"]', "{model}"]
)
def test_the_night_sends_nothing_that_has_been_withdrawn_since_the_daemon_started(daemon, home, withdrawn):
    corrected(daemon.session().user("Add it")).write(home)
    with ScriptedModel(Judge()) as server:
        model = f'[model]\nbackend = "url"\nname = "test"\nurl = "{server.url}/v1"'
        write_config(home, model)
        scheduler, nights = daemon.work().parts.scheduler, NightlyRun()
        write_config(home, withdrawn.format(model=model))
        scheduler.ledger.put("nightly", "last", {"night": "2020-01-01", "at": 0})
        nights.start_if_due(scheduler)
        assert nights.worker.channel.poll(PATIENCE)
        nights.collect(scheduler)
    assert bool(server.requests) == (withdrawn == "{model}")


def test_sigkill_at_random_moments_loses_and_doubles_nothing(tmp_path):
    crashed, clean = crash_and_compare(tmp_path / "crashes", rounds=5, seed=1)
    assert all(clean.values())
    assert crashed == clean


@pytest.mark.slow
def test_the_demo_shows_alerts_and_writes_every_output(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    output = run("demo").stdout
    for rule in ("missed parallelism", "redundant read", "keeps failing", "claimed a success"):
        assert f"ALERT  {rule}" in output
    assert "cause  CLAUDE.md:5 was ignored: 3 corrections" in output
    assert "pip install python-barcode\nREFUSED  [debriefd guard use-uv] Use uv, not pip.\n" in output
    assert output.count("REFUSED") == 1
    assert "what works is `uvx ruff format`" in output.partition("barcode.py  (failed)\nREMINDER  ")[2]
    written = {line[:19].strip(): Path(line[19:]) for line in output.splitlines()[-6:]}
    assert all(path.stat().st_size for path in written.values())
    assert "Use uv for packages, never pip." in written["Reflection report"].read_text()


def test_the_daemon_holds_no_library_that_it_does_without():
    script = "import sys; from debriefd.cli.run import _load_lightly; _load_lightly()"
    script += "; import debriefd.daemon.loop, debriefd.core.logs as logs; logs.logger().info('up')"
    script += "; print(*sys.modules); import rich"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"structlog", "asyncio"} <= set(loaded)
    assert {"rich", "ssl", "jinja2", "yaml"}.isdisjoint(loaded)
