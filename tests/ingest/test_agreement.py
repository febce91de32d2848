"""`report`, `summary`, `search` and the web pages say the same of a session, whatever its state."""

import html
import json
import random
import re
import shutil
import time
from contextlib import closing

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from debriefd.config import load_config
from support.agents import BUILDERS, TROUBLE
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import Stepped, caught_up_daemon, corrected
from support.judge import Judge
from support.scripted_model import ScriptedModel
from support.stories import story
from support.web import served

# Only a tool's output proves this, and the journal does not keep that.
SECRET = ("cat .env", "STRIPE_KEY=sk_live_" + "a1B2c3D4" * 3, 0)


@pytest.fixture(scope="module")
def view():
    with served(time.time) as running:
        yield running


def said_of(id, agent, view):
    report = json.loads(run("report", "--session", id, "--json").stdout)
    [row] = [each for each in json.loads(run("list", "--json").stdout) if each["session"] == id]
    worst = json.loads(run("summary", "--json").stdout)["worst"]
    hits = json.loads(run("search", "tax", "--json").stdout)["hits"]
    page = html.unescape(re.sub("<[^>]+>", "", view.get(f"/sessions/{agent}/{id}").text))
    assert report["verdict"] in " ".join(page.split())
    assert all(reason in report["verdict"] for reason in row["reasons"])
    assert bool(row["reasons"]) != report["verdict"].startswith("Nothing")
    assert worst == ([row] if row["reasons"] else [])
    assert (row["turns"], row["cost"]) == (len(report["counts"]["turnLens"]), report["cost"])
    assert hits
    assert all(0 < hit["turn"] <= row["turns"] for hit in hits)
    return report | {"transcriptDeleted": None}, row, hits


def check(session, agent, id, home, view):
    for child in home.iterdir():
        shutil.rmtree(child)
    session.write(home)
    with closing(Stepped(home).work()) as daemon, caught_up_daemon(daemon.config.data_dir):
        root = next(root for root in daemon.config.roots_of(agent) if root.exists())
        live = said_of(id, agent, view)
        assert "secret printed" in live[1]["reasons"]
        root.rename(home / "away")
        assert said_of(id, agent, view) == live
        (home / "away").rename(root)
        assert daemon.idle().sql("SELECT count(*) FROM streams WHERE written < revision") == [(0,)]
        assert said_of(id, agent, view) == live
        shutil.rmtree(root)
        assert said_of(id, agent, view) == live


@settings(max_examples=6)
@given(st.integers(0, 10_000))
def test_on_any_claude_code_session(home, view, seed):
    session = (
        story(seed, episodes=12, start=time.time() - 400)
        .user("and the tax?")
        .bash(*SECRET)
        .say("It is there.")
    )
    check(session, "claude", session.session, home, view)


@pytest.mark.parametrize("agent", BUILDERS)
@settings(max_examples=2)
@given(seed=st.integers(0, 10_000))
def test_on_every_agents_sessions(home, view, agent, seed):
    session = BUILDERS[agent](time.time() - 400).user("Fix the tax")
    for step in TROUBLE[1:]:
        if random.Random(f"{seed}{TROUBLE.index(step)}").random() < 0.7:
            step(session)
    check(session.bash(*SECRET).say("It is there."), agent, session.id, home, view)


def test_after_a_model_has_found_one_correction_and_rejected_another(home, view):
    session = Transcript(start=time.time() - 400).user("Fix the tax").bash(*SECRET)
    corrected(session).user("die Beträge bitte ganzzahlig").say("Gut.").user("und gerundet").say(
        "Gut."
    ).write(home)
    with ScriptedModel(Judge({"die Beträge bitte ganzzahlig": {}, "und gerundet": {}})) as server:
        write_config(home, server.config())
        run("reflect", "--json")
    with caught_up_daemon(load_config().data_dir):
        assert "2 corrections" in said_of(session.session, "claude", view)[1]["reasons"]
