"""macOS, simulated: its programs are scripts, and its file events and denials are played by the tests."""

import errno
import os
import plistlib
from contextlib import ExitStack

import pytest
from watchdog.observers import Observer

from debriefd.core.logs import Health
from debriefd.daemon import watcher
from debriefd.ingest.catalog import Root
from debriefd.ingest.sync import sole_writer
from support.claude import Transcript
from support.cli import run
from support.daemon import eventually
from support.programs import script

PLIST = "Library/LaunchAgents/local.debriefd.plist"


@pytest.fixture
def mac(monkeypatch):
    monkeypatch.setattr("sys.platform", "darwin")


@pytest.fixture
def launchd(home, mac, monkeypatch):
    """Files in the home steer it. While `install` waits, a loaded job takes the daemon's lock."""
    script(
        home / "bin/launchctl",
        f"""cd {home}; echo "$1" >> calls
        case "$1 $2" in
          print*debriefd) test -e loaded && echo "state = running";;
          print*) test ! -e no-login;;
          bootout*) rm loaded;;
          bootstrap*) test ! -e refuses && touch loaded;;
        esac""",
    )
    monkeypatch.setenv("PATH", str(home / "bin"), prepend=os.pathsep)

    def install(ok=True):
        with ExitStack() as job:

            def wait(seconds):
                if seconds == 0.5 and (home / "loaded").exists() and not (home / "crashes").exists():
                    job.enter_context(sole_writer(home / ".local/share/debriefd"))

            monkeypatch.setattr("time.sleep", wait)
            return run("service", "install", ok=ok).output

    return install


def test_install_starts_the_daemon_and_gives_early_failures_a_log(home, launchd):
    assert "and started it" in launchd()
    assert (home / "calls").read_text().split() == ["print", "bootout", "enable", "bootstrap"]
    plist = plistlib.loads((home / PLIST).read_bytes())
    assert plist["StandardErrorPath"] == plist["ProgramArguments"][-1]
    assert os.path.isdir(os.path.dirname(plist["StandardErrorPath"]))
    assert "State: running" in run("service", "status").stdout


@pytest.mark.parametrize("form", [plistlib.FMT_XML, plistlib.FMT_BINARY])
def test_installing_again_keeps_what_the_user_added(home, launchd, form):
    launchd()
    plist = plistlib.loads((home / PLIST).read_bytes()) | {"Nice": 5}
    plist["EnvironmentVariables"] |= {"MY_KEY": "k", "CODEX_HOME": "/no/longer/set"}
    (home / PLIST).write_bytes(plistlib.dumps(plist, fmt=form))
    launchd()
    del plist["EnvironmentVariables"]["CODEX_HOME"]
    assert plistlib.loads((home / PLIST).read_bytes()) == plist
    (home / PLIST).write_text("<plist><dict><key>MY_KEY")
    assert "not a valid plist" in launchd(ok=False)
    assert (home / PLIST).read_text() == "<plist><dict><key>MY_KEY"


@pytest.mark.parametrize(("fault", "said"), [("no-login", "not logged in"), ("refuses", "bootstrap")])
def test_a_job_that_cannot_be_loaded_leaves_no_file(home, launchd, fault, said):
    (home / fault).touch()
    assert said in launchd(ok=False)
    assert "not installed" in run("service", "status").stdout


def test_a_daemon_that_does_not_come_up_or_is_not_loaded_is_no_success(home, launchd):
    (home / "crashes").touch()
    assert f"has not come up. See {home}/Library/Logs" in launchd(ok=False)
    (home / "loaded").unlink()
    assert run("service", "status").stdout.startswith("launchd has not loaded")


class ResolvingObserver(Observer):
    """Like FSEvents, it names a file by its resolved path."""

    def schedule(self, handler, path, **options):
        return super().schedule(handler, os.path.realpath(path), **options)


def test_events_under_a_linked_folder_have_the_names_that_the_root_has(home, monkeypatch):
    monkeypatch.setattr(watcher, "Observer", ResolvingObserver)
    (home / "dotfiles/projects/-srv-shop").mkdir(parents=True)
    (home / ".claude").symlink_to("dotfiles")
    root = Root("claude", home / ".claude/projects")
    watching = watcher.Watcher([root], Health(), lambda: None, home / "signals")
    watching.refresh(0)
    try:
        path = Transcript().user("Hi").write(home)
        eventually(lambda: watching.take()[0] == {root: {str(path)}})
    finally:
        watching.close()


@pytest.mark.parametrize("error", [SystemError("Cannot start fsevents stream"), RuntimeError("no thread")])
def test_a_stream_that_does_not_start_means_polling(home, mac, monkeypatch, error):
    class Failing(Observer):
        def start(self):
            raise error

    monkeypatch.setattr(watcher, "Observer", Failing)
    warned, health = [], Health()
    monkeypatch.setattr(health, "warn", lambda subject, problem: warned.append(problem))
    watching = watcher.Watcher([Root("claude", home)], health, lambda: None, home / "signals")
    watching.refresh(0)
    assert watching.blind
    assert warned == [f"cannot watch {home} ({error}), so it is polled and notices come a little later"]


def test_doctor_gives_the_remedy_for_a_denied_project_and_posts_nothing(home, mac, monkeypatch):
    project, scandir = home / "Documents/shop", os.scandir
    project.mkdir(parents=True)
    Transcript(cwd=str(project)).user("Hi").write(home)
    output = run("doctor").stdout
    assert f"this terminal may open {project}, but macOS asks again" in output
    assert "osascript failed (CalledProcessError)" in output

    def guarded(path):
        if path == str(project):
            raise PermissionError(errno.EPERM, os.strerror(errno.EPERM), path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", guarded)
    output = run("doctor", ok=False).stdout
    assert f"FAIL projects: access to {project} is denied" in output
    assert "Privacy & Security > Files and Folders" in output
