from datetime import timedelta

import pytest

from debriefd.config import Config, load_config
from debriefd.store.exclusions import Exclusions
from support.claude import Transcript
from support.cli import run, write_config

TEXT = '[daemon]\nidle_after = "1h30m"\n\n[rules.D-RED-01]\nreads = 5\n'


def test_no_file_means_the_defaults():
    assert load_config() == Config()


@pytest.mark.parametrize("text", [TEXT, "\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), f"\n\n{TEXT}".rstrip()])
def test_files_as_people_save_them(home, text):
    write_config(home, "").write_bytes(text.encode())
    config = load_config()
    assert (config.daemon.idle_after, config.rules["D-RED-01"].reads) == (timedelta(minutes=90), 5)
    assert "read 5 or more times" in run("rules", "d-red-01").stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("colour = 1", "unknown key 'colour'; allowed here: daemon, paths"),
        ("[daemon]\nidle = 1", "unknown key 'daemon.idle'; allowed here: idle_after, since"),
        ("[daemon]\nidle_after = 10", 'daemon.idle_after is 10, but must be a duration such as "45s"'),
        ("[daemon]\nworkers = true", "daemon.workers is True, but must be a whole number"),
        ("[daemon]\nworkers = -1", "must be at least 0"),
        ('[daemon]\nexclude = "x"', "must be a list, each item a string"),
        ("daemon = 3", "daemon must be a table"),
        ('[paths]\ndata = "here"', "must be a path that is absolute"),
        ("[rules.D-XYZ-01]", "allowed here: D-STOP-01"),
        ("[rules.D-RED-01]\nread = 2", "allowed here: enabled, reads"),
        ('[notify]\nrules = ["stuck"]', "notify.rules names 'stuck'; allowed: D-STOP-01"),
        ('[notify]\nquiet_hours = "night"', 'must be like "22:00-08:00"'),
        ('[roots]\ncursor = ["/x"]', "allowed here: claude, codex, opencode"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep list"),
        pytest.param(
            "[daemon]\nworkers" + ".a" * 1500 + " = 1", "nested too deeply|must be|parts", id="deep key"
        ),
        pytest.param("[daemon]\nworkers = " + "9" * 5000, "digits", id="long number"),
        pytest.param("[triggers]\nthreshold = " + "9" * 400, "must be a number", id="huge number"),
        ('[paths]\ndata = "/a\\u0000"', "must be a path"),
        ("[daemon]\nworkers =\xa01", "line 2, column 10). The file has a no-break space"),
        ("\n[daemon", "line 2|end of document"),
    ],
)
def test_a_wrong_key_or_value_is_named_with_what_is_allowed(home, text, message):
    path = write_config(home, text)
    error = run("rules", ok=False).stderr
    assert error.startswith(f"Error: {path}: ")
    assert any(each in error for each in message.split("|"))


def test_a_wrong_url_list_is_not_echoed(home):
    write_config(home, '[notify]\nurls = "slack://secret-token"')
    assert "secret" not in run("rules", ok=False).stderr


def test_the_environment_moves_the_roots_and_our_folders(home, monkeypatch):
    Transcript().user("Hi").say("Hello.").write(home / "moved")
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", str(home / "moved/.claude"))
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    run("run", "--once", "--idle-after", "0s")
    assert len(list((home / "data/debriefd/reports/claude").glob("*.md"))) == 1


@pytest.mark.parametrize(
    ("glob", "excluded"),
    [
        ("/srv/lab", True),
        ("/srv/lab/**", True),
        ("/srv/lab/*", True),
        ("lab", True),
        ("*/la?", True),
        ("/srv/la", False),
    ],
)
def test_exclude_globs(home, glob, excluded):
    write_config(home, f'[daemon]\nexclude = ["{glob}"]')
    exclusions = Exclusions(load_config())
    assert exclusions.excludes("/srv/lab") == exclusions.excludes("/srv/lab/api") == excluded
