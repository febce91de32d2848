"""`debriefd triggers`, and the settings that it obeys."""

import json

import pytest

from support.claude import SESSION
from support.cli import run, write_config

NO = "no, don't use pip, use uv"


def listed(*paths):
    return json.loads(run("triggers", *paths, "--json").stdout)


def test_json_has_the_decision_and_nothing_is_written(home, talk):
    path = talk.user(NO).say("OK.").write(home)
    before = set(home.rglob("*"))
    (entry,) = listed(path)
    assert 0.5 <= entry.pop("score") < 1
    assert entry == {
        "path": str(path),
        "line": 3,
        "timestamp": "2026-07-10T14:00:03.000Z",
        "session": SESSION,
        "trigger": "prohibition",
        "quote": NO,
    }
    assert set(home.rglob("*")) == before


def test_the_listing_is_masked_and_free_of_escapes(home, talk):
    path = talk.user("don't use ghp_" + "a1B2" * 9 + " here \x1b[2J {line}").write(home)
    heading, line = run("triggers", path).stdout.splitlines()
    assert heading == str(path)
    assert line.split()[:3] == ["line", "3", "prohibition"]
    assert line.endswith("here \ufffd[2J {line}")
    assert "a1B2" not in line


def test_no_corrections(home, talk):
    assert run("triggers", talk.write(home)).stdout == "No corrections found.\n"
    assert listed(talk.write(home)) == []


def test_what_a_fork_copied_is_shown_once(home, talk):
    fork = talk.user(NO).say("OK.").fork("fork").user("that's wrong")
    found = listed(talk.write(home), fork.write(home))
    assert [(each["session"], each["quote"]) for each in found] == [(SESSION, NO), ("fork", "that's wrong")]


def test_a_bad_path_is_named_and_the_others_are_still_read(home, talk):
    result = run("triggers", home / "gone.jsonl", talk.user(NO).write(home), "--json", ok=False)
    assert "gone.jsonl" in result.stderr
    assert len(json.loads(result.stdout)) == 1


def test_skipped_records_are_counted_aloud(home, talk):
    path = talk.user(NO).write(home)
    path.write_bytes(path.read_bytes() + b"{broken\n")
    result = run("triggers", path)
    assert result.stderr == f"{path}: unreadable records skipped: 1\n"
    assert NO in result.stdout


@pytest.mark.parametrize("setting", ["threshold = 1", "enabled = false"])
def test_settings_can_silence_the_model(home, talk, setting):
    write_config(home, f"[triggers]\n{setting}")
    assert listed(talk.user(NO).write(home)) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Bitte LASS  das!", ["prohibition"]),
        ("这个不对吧", ["correction"]),
        ("main.py不对", ["correction"]),
        ("Das ist Unmaß", ["correction"]),
        ("verlass das Verzeichnis", []),
        ('schreibe "lass das" hinein', []),
        ("siehe\n```\nlass das\n```", []),
    ],
)
def test_own_phrases_count_as_whole_typed_words(home, talk, text, expected):
    phrases = '[triggers.phrases]\nprohibition = ["lass das"]\ncorrection = ["不对", "UNMASS"]'
    write_config(home, f"[triggers]\nthreshold = 1\n{phrases}")
    assert [each["trigger"] for each in listed(talk.user(text).write(home))] == expected


@pytest.mark.parametrize(
    ("setting", "error"),
    [
        ("threshold = 2", "triggers.threshold is 2"),
        ('phrases = { anger = ["grr"] }', "unknown type 'anger'"),
        ('phrases = { repeat = [" "] }', "triggers.phrases.repeat has an empty phrase"),
    ],
)
def test_a_bad_setting_is_named(home, talk, setting, error):
    write_config(home, f"[triggers]\n{setting}")
    assert error in run("triggers", talk.write(home), ok=False).stderr
