"""`reflect` with no daemon: from transcripts to the log."""

import json
import os

import pytest

from debriefd.config import Config
from debriefd.outputs.log.entries import parse_log
from support.claude import START, Transcript
from support.cli import run, write_config

NO = "No, don't force push to main! I told you that already."
AGAIN = "Stop! I said never force push, and you did it again."


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    folder = tmp_path / "shop"
    folder.mkdir()
    monkeypatch.chdir(folder)
    return folder


def scold(transcript, words=NO):
    return transcript.bash("git push --force").interrupt().user(words).say("You're right, sorry.")


def corrected(id, cwd, hour=0):
    return scold(Transcript(id, str(cwd), START + 3600 * hour).user("Ship the cart fix"))


def logged():
    run("reflect")
    log = Config().reflection_log
    return [entry.session for entry in parse_log(log.read_bytes())] if log.exists() else []


def test_recent_history_gives_a_new_user_a_cause_in_their_own_file(home, project, monkeypatch):
    (project / "CLAUDE.md").write_text("# Git\n- Never force push to main.\n")
    corrected("one", project).write(home)
    corrected("two", project, 1).write(home)
    monkeypatch.chdir(home)
    (finding,) = json.loads(run("reflect", "--json").stdout)["findings"]
    assert (finding["context"], finding["verdict"]) == ("shop", "ignored")
    assert (finding["file"], finding["line"]) == (str(project / "CLAUDE.md"), 2)
    assert [entry["session"] for entry in finding["entries"]] == ["one", "two"]


def test_the_live_session_and_the_project_s_last_one_are_read_however_old(home, project, monkeypatch):
    for hour, (id, cwd) in enumerate(
        [("older", project), ("last", project), ("live", project), ("far", "/x")]
    ):
        os.utime(corrected(id, cwd, hour).write(home), (1000 + hour,) * 2)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "live")
    assert logged() == ["last", "live"]


def test_a_fork_logs_only_what_is_its_own(home, project):
    original = corrected("original", project)
    original.write(home)
    scold(original.fork("spin-off"), AGAIN).write(home)
    assert logged() == ["original", "spin-off"]


def test_a_deleted_entry_stays_deleted_as_its_session_grows(home, project):
    growing = corrected("growing", project)
    growing.write(home)
    corrected("still", project, 1).write(home)
    assert logged() == ["growing", "still"]
    Config().reflection_log.write_text("")
    scold(growing, AGAIN).write(home)
    assert logged() == ["growing"]


def test_what_the_daemon_wrote_up_is_not_logged_again(home, project):
    corrected("one", project).write(home)
    run("run", "--once", "--idle-after", "0s")
    assert logged() == ["one"]


def test_a_corrupt_store_does_not_stop_it(home, project):
    corrected("one", project).write(home)
    Config().data_dir.mkdir(parents=True)
    (Config().data_dir / "store.db").write_text("not a database" * 100)
    assert logged() == ["one"]


def test_a_change_of_settings_reads_the_sessions_again(home, project):
    corrected("one", project).write(home)
    for settings, expected in (("enabled = false", []), ("threshold = 1", []), ("", ["one"])):
        write_config(home, f"[triggers]\n{settings}")
        assert logged() == expected


def test_excluded_and_forgotten_sessions_stay_out_even_if_live(home, project, ledger, monkeypatch):
    for hour, (id, cwd) in enumerate(
        [("kept", project), ("forgotten", project), ("live", "/srv/secret/app")]
    ):
        corrected(id, cwd, hour).write(home)
    write_config(home, '[daemon]\nexclude = ["/srv/secret"]')
    ledger.put("forgotten", "claude:forgotten", True)
    monkeypatch.setenv("CLAUDE_CODE_SESSION_ID", "live")
    assert logged() == ["kept"]


def test_a_catch_up_that_cannot_write_is_done_again(home, project):
    corrected("one", project).write(home)
    Config().reflection_log.mkdir(parents=True)
    assert "log.md" in run("reflect", ok=False).stderr
    Config().reflection_log.rmdir()
    assert logged() == ["one"]


def test_a_secret_reaches_no_file_of_ours(home, project):
    secret = "ghp_" + "a1B2" * 9
    transcript = Transcript(cwd=str(project)).user("Ship it").bash("git push").interrupt()
    transcript.user(f"No, never push with {secret}! I told you that already.").say("Sorry.").write(home)
    assert len(logged()) == 1
    ours = [*Config().reflection_log.parent.rglob("*.*"), *Config().data_dir.rglob("*")]
    assert [file for file in ours if file.is_file() and b"a1B2" in file.read_bytes()] == []
