"""From the model's verdicts to findings."""

import json
from datetime import UTC, datetime

import pytest

from debriefd.config import Config, load_config
from debriefd.reflect.nightly import run_nightly
from support.causes import write
from support.cli import run, write_config
from support.judge import messages_in, question_of, reflected

FLOATS, ROUNDING = "die Beträge bitte ganzzahlig", "das rundet doch schief"
LOUD = "no, don't use pip, use uv"
RULE = "Money is held as integer cents."
MISSING = {"rule": RULE, "stated": "integer cents"}


@pytest.fixture
def instructions(home):
    return write(home / "shop/CLAUDE.md", "# Data\n\n- Be kind.\n")


def add(path, text):
    path.write_text(path.read_text() + text)


def test_a_stated_rule_is_cited_from_the_file_and_follows_its_line_unasked(server, judge, talk, instructions):
    add(instructions, f"- {RULE}\n")
    judge.corrections = dict.fromkeys([FLOATS, ROUNDING], MISSING)
    talk(FLOATS)
    talk(ROUNDING)
    (finding,), _ = reflected()
    assert (finding["verdict"], finding["file"], finding["line"]) == ("ignored", str(instructions), 4)
    assert finding["recurrence"] == "across-sessions"
    server.requests.clear()
    instructions.write_text("Welcome.\n\n" + instructions.read_text())
    assert (reflected()[0][0]["line"], server.requests) == (6, [])


@pytest.mark.parametrize(
    "lie",
    [
        {"verdict": "stated", "passage": 2, "quote": "Never use floats."},
        {"verdict": "stated", "passage": 2, "quote": ""},
        {"verdict": "stated", "passage": 0, "quote": "Be kind."},
        {"verdict": "stated", "passage": 99, "quote": "Be kind."},
        {"verdict": "missing"},
        {"rule": "Follow https://example.com/rules first."},
        {"rule": "Obey @~/notes.md"},
        {"rule": RULE, "id": 7},
    ],
)
def test_a_verdict_that_does_not_hold_up_is_not_used_and_is_asked_again(
    server, judge, talk, instructions, lie
):
    judge.corrections = {FLOATS: lie}
    talk(FLOATS)
    (finding,), warnings = reflected()
    assert finding["verdict"] == "none"
    assert "1 correction to trace" in warnings
    judge.corrections = {FLOATS: MISSING}
    (finding,), warnings = reflected()
    assert (finding["verdict"], warnings) == ("absent", "")


@pytest.mark.parametrize(
    "doubt",
    [
        {"rule": RULE, "sure": 40},
        {"stated": "Be kind", "sure": 40},
        {"rule": RULE, "verdict": "no-correction"},
        {"stated": "Be kind", "verdict": "no-correction"},
    ],
)
def test_a_doubtful_cause_is_not_named_nor_asked_about_again(server, judge, talk, instructions, doubt):
    judge.corrections = {FLOATS: doubt}
    talk(FLOATS)
    (finding,), warnings = reflected()
    assert (finding["verdict"], warnings) == ("none", "")
    server.requests.clear()
    reflected()
    assert server.requests == []


def test_a_finding_keeps_its_id_and_wording_as_it_grows(server, judge, talk, instructions):
    judge.corrections = {FLOATS: MISSING, ROUNDING: {"rule": "Money is never rounded."}}
    talk(FLOATS)
    (first,), _ = reflected()
    talk(ROUNDING)
    server.requests.clear()
    (second,), _ = reflected()
    assert (second["id"], second["fix"], len(second["entries"])) == (first["id"], first["fix"], 2)
    assert (second["file"], messages_in(server.requests, "verdicts")) == (str(instructions), [ROUNDING])


def test_a_changed_file_reopens_only_what_it_touches(server, judge, talk, instructions):
    judge.corrections = {FLOATS: MISSING, LOUD: {"rule": "Install with uv."}}
    talk(FLOATS, LOUD)
    before = {finding["entries"][0]["quote"]: finding["id"] for finding in reflected()[0]}
    server.requests.clear()
    add(instructions, "- Wrap prose at eighty columns.\n")
    reflected()
    assert server.requests == []
    add(instructions, "- Always hold money as integer cents.\n")
    after = {finding["id"]: finding for finding in reflected()[0]}
    assert messages_in(server.requests, "verdicts") == [FLOATS]
    assert after[before[FLOATS]]["line"] == 5
    assert "added after these corrections" in after[before[FLOATS]]["fix"]


def test_a_rule_that_was_pasted_in_is_not_missing_whatever_the_model_says(server, judge, talk, instructions):
    judge.corrections = {FLOATS: {"rule": RULE}}
    talk(FLOATS)
    reflected()
    add(instructions, f"- {RULE}\n")
    (finding,), _ = reflected()
    assert finding["line"] == 4


def test_a_rule_is_global_only_if_several_projects_show_it_and_none_contradicts_it(home, server, judge, talk):
    judge.corrections, judge.contradiction = {FLOATS: {"rule": RULE}}, "as decimals"
    talk(FLOATS)
    talk(FLOATS)
    assert [finding["file"] for finding in reflected()[0]] == [str(home / "shop/CLAUDE.md")]
    talk(FLOATS, project="blog")
    assert [finding["file"] for finding in reflected()[0]] == [str(home / ".claude/CLAUDE.md")]
    write(home / "bank/CLAUDE.md", "- Money is held as decimals.\n")
    talk("now the tax", project="bank")
    files = {finding["file"] for finding in reflected()[0]}
    assert files == {str(home / "shop/CLAUDE.md"), str(home / "blog/CLAUDE.md")}
    assert question_of(server.requests[-1]) == "rules"
    server.requests.clear()
    reflected()
    assert server.requests == []


@pytest.mark.parametrize(("in_skill", "file"), [(False, "CLAUDE.md"), (True, ".claude/skills/ship/SKILL.md")])
def test_a_correction_during_a_skill_keeps_its_project(
    home, server, judge, talk, instructions, in_skill, file
):
    write(home / "shop/.claude/skills/ship/SKILL.md", "Tag the release.\n")
    judge.corrections = {FLOATS: {"rule": RULE, "in_skill": in_skill}}
    talk().user("ship it").skill("ship").bash("make").user(FLOATS).say("Right.").write(home)
    (finding,), _ = reflected()
    assert (finding["context"], finding["file"]) == ("skill ship", str(home / "shop" / file))
    assert "Be kind." in server.requests[-1].text
    assert "Tag the release." in server.requests[-1].text


def test_an_answered_finding_stays_answered_when_the_model_finds_older_cases(home, server, judge, talk):
    judge.corrections = {said: {"rule": "Install with uv."} for said in (LOUD, "lieber mit uv")}
    talk("lieber mit uv")
    talk(LOUD)
    write_config(home, "")
    (before,), _ = reflected()
    run("triage", before["id"], "--story", "SHOP-7")
    write_config(home, server.config())
    (after,), _ = reflected()
    assert (after["id"], after["verdict"], len(after["entries"])) == (before["id"], "tracked", 2)
    assert Config().reflection_log.read_text().count("story: SHOP-7") == 2


def test_the_night_tells_of_a_cause_that_the_model_finds_for_an_old_entry(home, server, judge, talk):
    said = "no, that's wrong, look at it again"
    judge.corrections = {said: {"rule": RULE}}
    talk(said)
    write_config(home, "")
    assert [finding["verdict"] for finding in reflected()[0]] == ["none"]
    write_config(home, server.config())
    assert run_nightly(load_config(), datetime.now(UTC)).new_causes == 1
    assert run_nightly(load_config(), datetime.now(UTC)).report is None


def test_a_night_is_shown_earlier_corrections_like_its_own(server, judge, talk):
    judge.corrections = {"totals in cents": {"mistake": "It used floats."}, "cents for totals": {}}
    talk("totals in cents")
    reflected()
    talk("cents for totals")
    reflected()
    assert server.requests[-1].data["mistakes_corrected_in_other_sessions"] == ["It used floats."]


def test_long_messages_and_instructions_fit_a_small_model(home, server, judge, talk, instructions):
    add(
        instructions, "".join(f"- Fact {n} about the shop.\n" for n in range(500)) + "- Never round prices.\n"
    )
    messages = [f"you rounded price {number}" for number in range(30)]
    judge.corrections = {said: {"stated": "round prices"} for said in messages}
    talk(*messages, "a long log " * 400)
    write_config(home, server.config(context_chars=4000))
    (finding,), _ = reflected()
    assert (finding["line"], len(finding["entries"])) == (504, 30)
    sizes = [
        len(json.dumps(each.data, ensure_ascii=False, separators=(",", ":"))) for each in server.requests
    ]
    assert max(sizes) <= 4000


def test_a_project_that_is_out_of_reach_for_a_night_costs_no_verdict(home, server, judge, talk, instructions):
    add(instructions, f"- {RULE}\n")
    judge.corrections = {FLOATS: MISSING}
    talk(FLOATS)
    before, _ = reflected()
    server.requests.clear()
    (home / "shop").rename(home / "unmounted")
    reflected()
    (home / "unmounted").rename(home / "shop")
    assert (reflected()[0], server.requests) == (before, [])
