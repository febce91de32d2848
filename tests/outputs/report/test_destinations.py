"""No path that a user can name destroys anything."""

import os
import subprocess
import sys

import pytest

from support.claude import Transcript
from support.cli import run, write_config

DATA = ".local/share/debriefd"
KEPT = {
    "transcript": "a transcript",
    "copied.txt": "a transcript",
    f"{DATA}/store.db": "the store",
    f"{DATA}/ledger.db": "the ledger",
    ".claude/reflection/log.md": "the reflection log",
    ".claude/session-analysis/llm-session-errors-index.yaml": "the error index",
    ".config/debriefd/config.toml": "the config file",
}


@pytest.fixture
def session(home):
    """A transcript's path, in a home where everything has been written."""
    write_config(home, "[index]\nmin_bytes = 1\n")
    path = Transcript().user("Hi").say("Hello.").user("No, don't do that, I told you").say("OK.").write(home)
    (home / "copied.txt").write_bytes(path.read_bytes())
    run("run", "--once", "--since", "all", "--idle-after", "0s")
    return path


def commands(session, path):
    yield "report", "--session", session, "-o", path
    yield "timeline", "--session", session, "-o", path
    yield "timeline", "--schema", "-o", path
    yield "run", "--once", "--log-file", path
    yield "analyze", session, "--index", path


def test_no_flag_reaches_what_is_kept_by_its_name_or_a_link(home, session):
    for number, (name, what) in enumerate(KEPT.items()):
        kept = session if name == "transcript" else home / name
        before, soft, hard = kept.read_bytes(), home / f"soft{number}", home / f"hard{number}"
        soft.symlink_to(kept)
        hard.hardlink_to(kept)
        for path in (kept, soft, hard):
            for command in commands(session, path):
                if (command[0], what) != ("analyze", "the error index"):
                    assert f"{path} is {what}" in run(*command, ok=False).stderr
        assert kept.read_bytes() == before


@pytest.mark.parametrize("key", ["data", "reports", "reflection_log", "reflection_reports", "index"])
def test_no_setting_reaches_a_transcript(home, session, key):
    (home / "hard").hardlink_to(session)
    write_config(home, f'[paths]\n{key} = "~/hard"')
    assert (
        f"is a transcript of Claude Code: give paths.{key} another" in run("run", "--once", ok=False).stderr
    )


def test_two_outputs_cannot_share_a_file_that_is_yet_to_be_made(home):
    write_config(home, '[paths]\nindex = "~/both"\nreflection_log = "~/x/../both"')
    assert "is the error index: give paths.reflection_log" in run("run", "--once", ok=False).stderr
    write_config(home, f'[paths]\nindex = "~/{DATA}/store.db-wal"')
    assert "is the store" in run("run", "--once", ok=False).stderr


def test_write_ups_reflection_reports_and_the_agents_other_files_are_kept(home, session):
    reflection = run("reflect", "--no-input").stdout.strip()
    meta = session.with_name("agent-a1.meta.json")
    meta.write_text("{}")
    for path in (
        *(home / DATA / "reports/claude").iterdir(),
        reflection,
        meta,
        session.with_name("new.jsonl"),
    ):
        assert "give -o another path" in run("report", "--session", session, "-o", path, ok=False).stderr


def test_rotation_cannot_replace_what_is_kept(home, session):
    (home / "log.1").write_bytes(session.read_bytes())
    assert "log.1 is a transcript" in run("run", "--once", "--log-file", home / "log", ok=False).stderr


def test_ordinary_places_beside_what_is_kept_are_written_again_and_again(home, session):
    for path in (home / "out.json", home / DATA / "notes.md", session.with_name("notes.md")) * 2:
        run("report", "--session", session, "--json", "-o", path)
        run("timeline", "--session", session, "-o", path)
        assert "schema_version" in path.read_text()


def test_a_link_loop_is_named(home, session):
    (home / "loop").symlink_to("loop")
    for command in commands(session, home / "loop"):
        assert "loop is a loop of links" in run(*command, ok=False).stderr


def test_links_that_a_project_brings_along_are_not_written_through(home, session, monkeypatch):
    folder, before = home / "shop/.hatch3r/reports", session.read_bytes()
    folder.mkdir(parents=True)
    (folder / ".gitignore").symlink_to(home / ".profile")
    (folder / ".out.md.tmp").symlink_to(session)
    monkeypatch.chdir(home / "shop")
    run("report", "--session", session, "--save", "-o", folder / "out.md")
    assert session.read_bytes() == before
    assert not (home / ".profile").exists()


@pytest.mark.parametrize("redirection", ["/dev/stdout >>", "/dev/stderr 2>>", "/dev/fd/3 3>>", "link >>"])
def test_a_stream_is_added_to(home, session, redirection):
    (home / "all.md").write_text("Earlier.\n")
    os.symlink("/dev/stdout", home / "link")
    line = f'"$0" -m debriefd.cli report --session "$1" -o {redirection} all.md'
    subprocess.run(["sh", "-c", line, sys.executable, session], cwd=home, check=True)
    assert (home / "all.md").read_text() == "Earlier.\n" + run("report", "--session", session).stdout
