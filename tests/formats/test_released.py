"""What each release stored (see `capture.py`) still opens, whole."""

import json
import shutil
from pathlib import Path

import pytest

from debriefd.daemon.config import load_config
from support.cli import run, write_config


@pytest.fixture(params=sorted(Path(__file__).parent.glob("*/home")), ids=lambda path: path.parent.name)
def release(request, home):
    shutil.copytree(request.param, home, dirs_exist_ok=True)
    write_config(home, "[index]\nmin_bytes = 0")
    return request.param.parent


def narrowed(now, then):
    """`now`, less the fields that were added since `then`."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: narrowed(value, then[key]) for key, value in now.items() if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return [narrowed(*pair) for pair in zip(now, then, strict=True)]
    return now


def test_a_session_whose_transcript_is_gone_is_still_reported(release, home):
    shutil.rmtree(home / ".claude/projects")
    run("run", "--once", "--idle-after", "0s")
    then = json.loads((release / "report.json").read_text())
    assert {"D-RED-01", "D-STUCK-01", "D-SUB-01"} <= {each["id"] for each in then["findings"]}
    now = json.loads(run("report", "--session", "kept", "--json").stdout)
    assert narrowed(now, then) == then | {"transcriptDeleted": True}
    then = json.loads((release / "timeline.json").read_text())["timeline"]
    assert narrowed(json.loads(run("timeline", "--session", "kept").stdout)["timeline"], then) == then


def test_nothing_is_doubled_and_what_was_deleted_forgotten_or_answered_stays_so(release):
    config = load_config()
    before = config.reflection_log.read_bytes(), config.index_file.read_bytes()
    assert b"story: SHOP-1" in before[0]
    run("run", "--once", "--idle-after", "0s")
    findings = json.loads(run("reflect", "--json").stdout)["findings"]
    assert [each["verdict"] for each in findings] == ["tracked"]
    assert (config.reflection_log.read_bytes(), config.index_file.read_bytes()) == before
    assert [file.stem for file in config.reports_dir.rglob("*.md")] == ["kept"]
