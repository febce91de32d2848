"""A model judges what an earlier release stored, with or without its transcripts."""

import json

import pytest

from debriefd.reflect.upgrade import convert
from debriefd.store.ledger import Ledger
from support.cli import run, write_config
from support.judge import Judge, messages_in
from support.scripted_model import ScriptedModel

SCHEMA = "no, I said not to touch the schema"
RULE = "Leave the schema as it is, unless you are asked to change it."


@pytest.mark.parametrize("daemon_has_run", [False, True])
def test_a_correction_whose_transcript_is_gone_is_traced_once(release, home, daemon_has_run):
    release.delete_half()
    if daemon_has_run:
        run("run", "--once", "--idle-after", "0s")
    before = release.log()
    with ScriptedModel(Judge({SCHEMA: {}}, {SCHEMA: {"line": RULE}})) as server:
        write_config(home, server.config())
        findings = json.loads(run("reflect", "--json").stdout)["findings"]
        assert [each["verdict"] for each in findings if each["text"] == RULE] == ["absent"]
        assert messages_in(server.requests).count(SCHEMA) == 1
        assert "Plan the party" not in str([each.data for each in server.requests])  # It was forgotten.
        server.requests.clear()
        run("run", "--once", "--idle-after", "0s")
        run("reflect", "--json")
        assert server.requests == []
    assert sum("touch the schema" in line for line in release.log()) == 1
    assert not any("cents" in line for line in release.log())  # The user deleted that entry.
    assert [line for line in before if "SHOP-1" in line] == [
        line for line in release.log() if "SHOP-1" in line
    ]


def summed_up(report):
    """By id: what a user would notice of each finding and fault that had a cause or an answer."""
    findings = [each for each in report["findings"] if len(each["entries"]) > 1 or each["fix"]]
    found = {
        each["id"]: (each["verdict"], [entry["quote"] for entry in each["entries"]]) for each in findings
    }
    return found | {each["id"]: (each["verdict"], sorted(each["sessions"])) for each in report["faults"]}


def test_ids_answers_and_verdicts_last_and_nothing_is_sent_or_logged_twice(judged, home):
    before, log = json.loads((judged.folder / "reflect.json").read_text()), judged.log()
    waiting = [each for each in before["findings"] if each["verdict"] not in ("none", "tracked")]
    assert [each["id"] in run("triage").stdout for each in waiting] == [True]
    with ScriptedModel(Judge()) as server:
        write_config(home, server.config())
        after = json.loads(run("reflect", "--json").stdout)
    assert {id: summed_up(after).get(id) for id in summed_up(before)} == summed_up(before)
    assert len(summed_up(before)) >= 3
    quotes = [
        [entry["quote"] for each in report["findings"] for entry in each["entries"]]
        for report in (before, after)
    ]
    assert sorted(quotes[0]) == sorted(quotes[1])
    assert [each for each in messages_in(server.requests) if each in "\n".join(log)] == []
    assert "PRIVATEWORD" not in str([each.data for each in server.requests])
    assert judged.log() == log
    assert [each["fix"].rpartition("\n- ")[2] for each in waiting] == [
        each["text"] for each in after["findings"] if each["id"] == waiting[0]["id"]
    ]
    assert not {"notes", "verdicts.db", "reflection.json"} & {
        each.name for each in judged.config.data_dir.iterdir()
    }


def test_the_conversion_can_run_again_and_passes_over_what_is_damaged(judged):
    data = judged.config.data_dir
    with Ledger(data) as ledger:
        first = list(convert(judged.config, ledger)), ledger.all("lesson"), ledger.all("lesson-answer")
        assert all(first)
        assert (
            list(convert(judged.config, ledger)),
            ledger.all("lesson"),
            ledger.all("lesson-answer"),
        ) == first
    for file in (data / "verdicts.db", data / "reflection.json", next(data.glob("notes/*/*.json"))):
        file.write_text("{ damaged" * 200)
    assert json.loads(run("reflect", "--json").stdout)["findings"]
