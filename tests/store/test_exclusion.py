import os
import sys

import pytest

from debriefd.config import load_config
from debriefd.ingest.listing import pattern_matches
from debriefd.store.exclusions import Exclusions
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import InlinePool, Stepped, corrected

CLIENTS = '[index]\nmin_bytes = 0\n[daemon]\nexclude = ["~/clients/*"]'


def confidential(session):
    return corrected(session.bash("cat merger.txt"), "no, I told you to leave the merger alone")


def leaks(home):
    """The files of ours that hold the word, after every command that stores something."""
    run("run", "--once", "--idle-after", "0s")
    run("reflect", "--json")
    run("analyze", *home.glob(".claude/projects/*/*.jsonl"))
    ours = [file for file in home.rglob("*") if file.is_file() and file.suffix != ".jsonl"]
    return [file.name for file in ours if b"merger" in file.read_bytes()]


@pytest.mark.parametrize(
    ("pattern", "folder", "excluded"),
    [
        ("$HOME/clients/*", "~/clients/acme", True),
        ("${HOME}/clients", "~/clients/acme/api", True),
        ("~/caf\u00e9", "~/cafe\u0301", True),
        ("clients/acme", "~/clients/acme/api", True),
        ("C:/clients/*", "c:\\clients\\acme", True),
        ("/srv/[$]cash", "/srv/$cash", True),
        ("/srv/$cash", "/srv/$cash/api", True),
        ("/srv/$cash", "/srv/shop", False),
        ("$Recycle.Bin", "C:\\$RECYCLE.BIN\\old", True),
        ("clients/acme", "~/old-clients/acme", False),
        ("~/clients/*", "~/shop", False),
    ],
)
def test_what_a_pattern_matches(home, pattern, folder, excluded):
    write_config(home, f'[daemon]\nexclude = ["{pattern}"]')
    assert Exclusions(load_config()).excludes(os.path.expanduser(folder)) == excluded


@pytest.mark.parametrize(
    ("pattern", "said"),
    [
        ("", "empty pattern"),
        (" ", "empty pattern"),
        ("$WORK/*", "$WORK is not set"),
        ("~/clients/$CLIENT", "$CLIENT is not set"),
        ("$work/*", "$work is not set"),
        ("~/${work}", "$work is not set"),
        ("~/clients/$client", "Write ${client} for the variable"),
    ],
)
def test_a_pattern_that_cannot_be_meant_is_refused(home, monkeypatch, pattern, said):
    monkeypatch.setenv("client", "acme")
    write_config(home, f'[daemon]\nexclude = ["{pattern}"]')
    assert said in run("status", ok=False).stderr


@pytest.fixture
def drive(home, monkeypatch):
    """A mount point below which case is ignored, on a file system that heeds it. All on it is lower case."""
    top = home / "drive"
    (top / "other").mkdir(parents=True)
    if (home / "DRIVE").exists():
        pytest.skip("needs a file system that heeds letter case")

    def folding(look):
        def call(path, *arguments, **options):
            above, found, below = str(path).partition(f"{top}/")
            return look(above + found + below.lower() if found else path, *arguments, **options)

        return call

    for name in ("stat", "lstat", "scandir"):
        monkeypatch.setattr(os, name, folding(getattr(os, name)))
    return top


@pytest.mark.parametrize("is_gone", [False, True])
@pytest.mark.parametrize(("place", "excluded"), [("drive", True), ("disk", False)])
def test_letter_case_is_ignored_only_where_the_file_system_ignores_it(
    daemon, home, drive, place, excluded, is_gone
):
    write_config(home, f'[daemon]\nexclude = ["~/{place}/Clients/*"]')
    project = home / place / "clients/acme"
    if not is_gone:
        project.mkdir(parents=True)
    confidential(daemon.session(cwd=str(project)).user("Plan the merger")).write(home)
    assert daemon.idle().report_path().exists() != excluded
    daemon.close()
    assert (leaks(home) == []) == excluded


def test_a_folder_or_link_in_the_other_case_is_not_taken_for_a_file_system_that_ignores_it(home, drive):
    for name in ("clients/acme", "CLIENTS"):
        (home / name).mkdir(parents=True)
    (home / "clients/ACME").symlink_to("acme")
    write_config(home, '[daemon]\nexclude = ["~/Clients"]')
    assert not Exclusions(load_config()).excludes(str(home / "clients/acme"))


@pytest.mark.parametrize(
    ("link", "target", "cwd"),
    [
        ("clients", "disk", "disk/acme"),
        ("clients/acme", "disk/acme", "disk/acme"),
        ("shortcut", "clients/acme", "shortcut"),
    ],
)
def test_a_project_behind_a_link_is_excluded_with_its_sub_agents(home, link, target, cwd):
    write_config(home, CLIENTS)
    (home / target).mkdir(parents=True)
    (home / link).parent.mkdir(exist_ok=True)
    (home / link).symlink_to(home / target)
    session = confidential(Transcript(cwd=str(home / cwd)).user("Plan the merger"))
    session.write(home)
    session.child("Read about the merger").say("Done.").write(home)
    assert leaks(home) == []
    assert b"acme" not in (load_config().data_dir / "store.db").read_bytes()
    assert pattern_matches(load_config()) == {"~/clients/*": [str(home / cwd)]}


@pytest.mark.parametrize("stored_first", [False, True])
def test_a_session_is_no_longer_stored_once_it_moves_into_an_excluded_folder(daemon, home, stored_first):
    write_config(home, CLIENTS)
    session = daemon.session().user("Look around").bash("ls")
    session.write(home)
    if stored_first:
        daemon.work()
    session.cwd = str(home / "clients/acme")
    confidential(session).cwd = "/srv/shop"
    session.say("Back from the merger.").write(home)
    assert daemon.idle().report_path().exists() == stored_first
    session.child("Sum up the merger").say("Done.").write(home)
    daemon.restart().idle().close()
    assert leaks(home) == []
    write_config(home, "")
    assert "merger" in daemon.restart().idle().report()


def test_a_stored_session_in_a_worktree_of_a_project_that_is_now_excluded_gains_nothing(daemon, home):
    (home / "tree").mkdir()
    (home / "tree/.git").write_text(f"gitdir: {home}/clients/acme/.git/worktrees/tree")
    session = daemon.session(cwd=str(home / "tree")).user("Look around").bash("ls")
    session.write(home)
    daemon.work()
    write_config(home, CLIENTS)
    confidential(session).write(home)
    daemon.restart().idle().close()
    assert leaks(home) == []


@pytest.mark.parametrize(
    "config",
    [
        "",
        '[daemon]\nexclude = ["~/Documents/clients/*"]',
        pytest.param(
            '[daemon]\nexclude = ["~/Documents/SHOP"]',
            marks=pytest.mark.skipif(sys.platform == "darwin", reason="it matches"),
        ),
    ],
)
def test_only_workers_look_at_a_projects_folder(home, monkeypatch, config):
    """On macOS such a look can wait for the user to answer a dialog."""
    looks = {"worker": [], "loop": []}
    who = ["loop"]

    class Watched(InlinePool):
        def run(self, job):
            who.append("worker")
            try:
                return super().run(job)
            finally:
                who.pop()

    def watched(look):
        def call(path, *arguments, **options):
            if f"{home}/Documents" in str(path):
                looks[who[-1]].append(path)
            return look(path, *arguments, **options)

        return call

    write_config(home, config)
    (home / "Documents/shop/api").mkdir(parents=True)
    for name in ("stat", "lstat", "open", "scandir", "readlink"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    daemon = Stepped(home, Watched)
    session = daemon.session(cwd=str(home / "Documents/shop"))
    path = session.user("Fix it").path(home)
    for cwd in ("", "Documents/shop", "Documents/shop", "Documents/shop/api"):
        session.cwd = cwd and str(home / cwd)
        del session.records[:]
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            file.writelines(session.user("Go on").bash("make").lines())
        daemon.work()
    assert "shop" in daemon.restart().idle().report()
    daemon.close()
    assert looks["worker"]
    assert looks["loop"] == []
