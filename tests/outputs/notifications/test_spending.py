"""Warnings of an allowance that is running out, and of a budget that is passed."""

import json

from debriefd.hooks.answer import statusline
from debriefd.outputs.notifications.notifier import day_start
from support.cli import run, write_config
from support.codex import Rollout
from support.daemon import InlinePool
from support.waits import begin


def respond(daemon, rollout, used, resets):
    rollout.now = daemon.clock.now - 1
    window = {"used_percent": used, "window_minutes": 300, "resets_at": int(resets)}
    rollout.user("Go").say("Done.").tokens().records[-1]["payload"]["rate_limits"] = {"primary": window}
    daemon.touch(rollout.write(daemon.home / ".codex"))
    return [each.body for each in daemon.work().after(seconds=1).shown]


def test_an_allowance_is_shown_and_is_told_once_a_window(daemon):
    rollout, resets = Rollout(start=daemon.clock.now - 20), daemon.clock.now + 3600
    assert respond(daemon, rollout, 89, resets) == []
    (told,) = respond(daemon, rollout, 92, resets)
    assert ": 8% of the 5-hour limit left; resets at " in told
    assert len(respond(daemon.restart(), rollout, 95, resets + 3)) == 1
    (listed,) = json.loads(run("status", "--json").stdout)["allowances"]
    assert (listed["agent"], listed["window"], listed["used_percent"]) == ("codex", "5-hour", 95)
    assert "5% of the 5-hour limit left" in run("watch").stdout
    assert len(respond(daemon.after(hours=5), rollout, 91, resets + 5 * 3600)) == 2


def test_an_old_figure_is_shown_with_its_age_and_is_not_told(daemon):
    daemon.clock.now -= 1800
    respond(daemon, Rollout(start=daemon.clock.now - 20), 50, daemon.clock.now + 3600)
    assert "50% of the 5-hour limit left, as of 30m ago" in run("status").stdout
    path = begin(daemon).write(daemon.home)
    daemon.touch(path)
    limits = {"seven_day": {"used_percentage": 97, "resets_at": daemon.clock.now + 86400}}
    request = {"session_id": path.stem, "transcript_path": str(path), "rate_limits": limits}
    statusline(request, daemon.work().after(minutes=9).config.data_dir)
    assert daemon.work().shown == []
    daemon.touch(path)
    statusline(request, daemon.config.data_dir)
    assert "Claude Code: 3% of the weekly limit left" in daemon.work().shown[0].body


def test_a_window_that_has_ended_is_not_shown(daemon):
    daemon.clock.now -= 1800
    respond(daemon, Rollout(start=daemon.clock.now - 20), 50, daemon.clock.now + 60)
    assert json.loads(run("status", "--json").stdout)["allowances"] == []


def test_each_budget_is_told_once_when_it_is_passed(daemon, home):
    """A response costs a dollar."""
    write_config(
        home, "[notify]\nsession_budget = 2.5\nday_budget = 4.5\n[prices.test]\ninput = 100000\noutput = 0"
    )
    daemon.clock.now = day_start(daemon.clock.now) + 12 * 3600

    def told(session):
        daemon.touch(session.say("One more.").write(home))
        return [(each.title, each.body[:5]) for each in daemon.work().after(seconds=4).shown]

    first, other = begin(daemon, "a"), begin(daemon, "b")
    assert told(first) == told(first) == []
    over = [("Fix the cart · shop (main)", "$3.00")]
    assert told(first.child("Look")) == told(other) == over
    assert told(first) == told(other) == [*over, ("Today's sessions", "$5.00")]


def test_a_listed_price_is_left_to_a_worker(daemon, home, monkeypatch):
    write_config(home, "[notify]\nsession_budget = 0.00001")
    session = begin(daemon)
    session.write(home)
    ran, work = [], InlinePool.run
    daemon.work()
    monkeypatch.setattr(InlinePool, "run", lambda pool, job: ran.append(job) or work(pool, job))
    session.say("Done.").records[-1]["message"]["model"] = "claude-sonnet-4-5"
    session.write(home)
    assert (len(daemon.work().after(seconds=4).shown), len(ran)) == (1, 1)
