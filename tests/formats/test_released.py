"""What each release stored and promised (see `capture.py`) still holds."""

import json
from pathlib import Path

import pytest
import yaml

from debriefd.config import load_config
from debriefd.core.text import digest
from debriefd.store.ledger import Ledger
from support import surface
from support.cli import run, write_config

ONCE = ("run", "--once", "--idle-after", "0s")


def narrowed(now, then):
    """`now`, less the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


either_way = pytest.mark.parametrize("daemon_has_run", [False, True])


@either_way
def test_every_session_still_reports(release, daemon_has_run):
    release.delete_half()
    if daemon_has_run:
        run(*ONCE)
    assert {"D-RED-01", "D-STUCK-01"} <= {
        each["id"] for each in release.deleted["kept"]["report"]["findings"]
    }
    for name, then in release.deleted.items():
        report = json.loads(run("report", "--session", name, "--json").stdout)
        assert narrowed(report, then["report"]) == then["report"] | {"transcriptDeleted": True}
        timeline = json.loads(run("timeline", "--session", name).stdout)["timeline"]
        assert narrowed(timeline, then["timeline"]) == then["timeline"]
    for name in release.left:
        report = json.loads(run("report", "--session", name, "--json").stdout)
        assert (report["counts"]["sessionId"], report["transcriptDeleted"]) == (name, False)


def batches_in(text):
    return [
        (batch["sample"], [(Path(s["id"]).stem, s["errors"]) for s in batch["sessions"]], batch["patterns"])
        for batch in yaml.safe_load(text)
    ]


def test_nothing_is_doubled_and_what_was_deleted_forgotten_or_answered_stays_so(release):
    config, log = release.delete_half().config, release.log()
    index = config.index_file.read_text()
    assert run(*ONCE, "--json").stdout == ""
    run(*ONCE, "--since", "all")
    findings = json.loads(run("reflect", "--json").stdout)["findings"]
    assert "tracked" in [each["verdict"] for each in findings]
    # Only the items that were waiting have been added.
    assert release.log()[: len(log)] == log
    assert ["touch the schema" in line for line in release.log()[len(log) :]] == [True]
    assert config.index_file.read_text().startswith(index)
    # The fault was in no release's index. A batch's patterns refer to its own sessions, so it names them.
    assert batches_in(config.index_file.read_text().removeprefix(index)) == [
        ("went idle", [("waiting", [])], []),
        (
            "a fault that recurs",
            [("waiting", []), ("alive", []), ("kept", [])],
            [{"pattern": "In shop, `make check` fails: no rule to make target", "sessions": [1, 2, 3]}],
        ),
    ]
    index = config.index_file.read_text()
    run(*ONCE, "--since", "all")
    run("reflect", "--json")
    assert config.index_file.read_text() == index
    assert {file.stem for file in config.reports_dir.rglob("*.md")} == {*release.deleted, *release.left}
    assert json.loads(run("status", "--json").stdout)["waiting"] == {"reports": 0, "log": 0, "index": 0}


def test_a_fault_that_a_release_indexed_is_not_indexed_again(judged):
    index = judged.config.index_file.read_text()
    assert "a fault that recurs" in index
    run(*ONCE, "--since", "all")
    run("reflect", "--json")
    assert judged.config.index_file.read_text() == index


def test_an_append_to_the_index_that_a_release_left_half_done_is_finished(release):
    file = release.config.index_file
    whole = file.read_text()
    start = whole.rindex("  - date")
    file.write_text(whole[: whole.rindex("context: ") + 12])
    with Ledger(release.config.data_dir) as ledger:
        ledger.put("index.pending", digest(str(file.resolve())), {"offset": start, "text": whole[start:]})
    run(*ONCE)
    assert file.read_text().startswith(whole)
    assert batches_in(file.read_text().removeprefix(whole)) == [("went idle", [("waiting", [])], [])]


def test_every_command_and_flag_is_still_there(release):
    assert release.lines_of("commands.txt") <= set(surface.command_line())


def test_every_config_key_is_still_taken(release, home):
    write_config(home, (release.folder / "config.toml").read_text())
    assert load_config().reports_dir == home / "reports"


@either_way
def test_the_commands_work_and_print_every_field(release, daemon_has_run):
    if daemon_has_run:
        run(*ONCE)
    for line in surface.OTHER_COMMANDS:
        surface.run_line(line)
    # With no daemon there is no next run: that time was a wrong result.
    assert release.lines_of("fields.txt") - surface.json_fields() <= {"status.next_nightly: str"}
