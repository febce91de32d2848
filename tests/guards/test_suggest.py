"""From an instruction or a finding to a guard, and back to the reflection report."""

import json
import shlex
import time
from pathlib import Path

import pytest

from debriefd.core.text import iso_time
from debriefd.guards import files
from debriefd.guards.engine.guard import LISTS
from debriefd.guards.offers import certain_guards
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import corrected
from support.scripted_model import ScriptedModel, failure

RULES = "# Shop\n\n- Use uv for packages, never pip.\n- Never force push.\n"


def mine():
    return files.read(files.user_file()).guards


def row(line, id, example="", **keys):
    lists = {key: keys.get(key, []) for key in LISTS if key != "projects"}
    return {"line": line, "id": id, "say": "Don't.", "example": example, **lists}


def session(shop, days_ago):
    return Transcript(
        f"{days_ago:08}-2222-4333-8444-555555555555", str(shop), time.time() - days_ago * 86400
    ).user("Go")


@pytest.fixture
def history(home, shop):
    (shop / "CLAUDE.md").write_text(RULES)
    for days_ago in (20, 19):
        corrected(session(shop, days_ago).bash("pip install x").bash("git push -f")).write(home)


@pytest.mark.parametrize(
    ("rule", "forbidden"),
    [
        ("Use pnpm, not npm or yarn.", [("npm", "yarn")]),
        ("Never use pip; use uv.", [("pip install",)]),
        ("Prefer pnpm over npm.", []),
        ("Use uv, never pip, except in the Dockerfile.", []),
        ("Use httpx, not requests.", []),
        ("Install with pip or uv.", []),
    ],
)
def test_with_no_model_only_one_program_for_another_is_certain(rule, forbidden):
    assert [guard.forbid for guard in certain_guards(rule)] == forbidden


def test_nothing_is_added_off_a_terminal_but_the_printed_command_adds_it(history):
    shown = run("guard", "suggest").stdout
    assert "2 breaks" in shown
    assert mine() == ()
    run(*shlex.split(shown.partition("To add it: debriefd ")[2].partition("\n")[0]))
    assert [(g.forbid, g.mode, g.projects, g.source) for g in mine()] == [
        (("pip install",), "watch", ("shop",), "CLAUDE.md:3")
    ]
    assert "no new guard" in run("guard", "suggest").stdout


def test_drafts_are_checked_and_only_a_yes_adds_one(history, home, monkeypatch):
    monkeypatch.setattr("debriefd.cli.guard.on_a_terminal", lambda: True)
    drafts = [
        row(4, "force", "git push -f", forbid=["git push -f", "git push --force"]),
        row(40, "invented", "ls", forbid=["ls"]),
        row(4, "misses-its-example", "git push", forbid=["git pull"]),
        row(4, "invalid", "x", forbid_text=["("]),
    ]
    with ScriptedModel({"guards": drafts}) as model:
        write_config(home, model.config())
        done = run("guard", "suggest", input="\ny\nn\n")
    assert model.requests[0].data["lines"]["4"] == "- Never force push."
    assert "3 drafts for ~/shop/CLAUDE.md did not hold up" in done.stderr
    assert "turn 2  git push -f" in done.stdout
    assert [(guard.id, guard.mode) for guard in mine()] == [("force", "watch")]


def test_a_model_that_fails_leaves_what_is_certain(history, home):
    with ScriptedModel(failure(400)) as model:
        write_config(home, model.config())
        done = run("guard", "suggest", "--json")
    assert "the model drafted nothing" in done.stderr
    assert [each["guard"]["id"] for each in json.loads(done.stdout)] == ["use-uv"]


@pytest.mark.parametrize(
    ("again", "verdict"), [(False, "have stopped, in 2 of 2 sessions before, and in 0 of 4"), (True, "go on")]
)
def test_the_report_offers_the_guard_and_then_says_whether_corrections_stopped(
    history, home, shop, guards, again, verdict
):
    def reflect():
        reflection = json.loads(run("reflect", "--json").stdout)
        return reflection["findings"][0], Path(reflection["report"]).read_text()

    finding, page = reflect()
    assert f"debriefd guard suggest {finding['id']}" in page
    (offer,) = json.loads(run("guard", "suggest", finding["id"], "--json").stdout)
    assert offer["guard"]["finding"] == finding["id"]

    run("hooks", "install", "--yes")
    added = iso_time(time.time() - 10 * 86400)
    guards(f'[[guard]]\nid = "uv"\nforbid = "pip install"\nmode = "block"\nadded = {added}')
    for days_ago in range(1, 5):
        later = session(shop, days_ago).bash("ls")
        (corrected(later) if again else later).write(home)
    finding, page = reflect()
    assert finding["guard"] == "uv"
    assert f"blocks it: corrections {verdict}" in page
    assert "debriefd guard suggest" not in page
