"""A figure that is shown as exact is exact."""

import time

import pytest

from debriefd.config import Config
from debriefd.summary.prices import Prices
from support.agents import BUILDERS
from support.spending import listed, recent, spend, summary

START = time.time() - 6 * 3600


@pytest.mark.parametrize(
    ("model", "like", "times"),
    [
        ("gpt-5.5-fast", "gpt-5.5", 2.5),
        ("gpt-5.5-flex", "gpt-5.5", 0.5),
        ("openai.gpt-5.5", "gpt-5.5", 1.1),
        ("claude-opus-4-6-fast", "claude-opus-4-6", 6),
        ("claude-opus-4-6-fast-us", "claude-opus-4-6", 6.6),
        ("claude-opus-5[1m]", "claude-opus-5", 1),
        ("anthropic/claude-4.6-sonnet-20260217", "claude-sonnet-4-6", 1),
        ("deepseek/deepseek-r1:free", "deepseek-r1", 0),
    ],
)
def test_a_variant_has_its_own_price(model, like, times):
    rates = Prices(Config()).rates
    usual = rates(like, "2026-06-01", 0)
    assert rates(model, "2026-06-01", 0) == pytest.approx([times * each for each in usual])


def test_names_that_have_a_price_and_names_that_have_none():
    rates = Prices(Config()).rates
    assert [rates(model, "", 0).output for model in ("glm-4.6", "codex-mini-latest")] == [2.2, 6]
    assert [rates(model, "", 0) for model in ("deepseek-r1:14b", "local/deepseek-r1")] == [None, None]


@pytest.mark.parametrize(
    ("provider", "tier", "name"),
    [
        ("openai", "priority", "gpt-5.5-fast"),
        ("openai", "default", "gpt-5.5"),
        ("ollama", None, "local/gpt-5.5"),
    ],
)
def test_codex_names_its_tier_and_a_local_server(home, provider, tier, name):
    session = BUILDERS["codex"](START)
    session.records[0]["payload"]["model_provider"] = provider
    session.event("thread_settings_applied", thread_settings={"service_tier": tier})
    session.user("List them").add("turn_context", {"model": "gpt-5.5"}).say("Done.").write(home)
    assert [each["model"] for each in summary()["models"]] == [name]


def test_inference_in_the_us_costs_a_tenth_more(home):
    spend(recent("a"), inference_geo="us").write(home)
    assert summary()["totals"]["cost"] == pytest.approx(0.00495)


def test_a_web_search_makes_a_lower_bound(home):
    spend(recent("a"), block={"type": "tool_use", "id": "t", "name": "WebSearch", "input": {}}).write(home)
    assert summary()["totals"]["cost_is_lower_bound"]


@pytest.mark.parametrize("has_file", [False, True])
def test_a_sub_agent_in_progress_records_counts_once(home, has_file):
    parent = spend(recent("a"))
    child = spend(parent.child("Look"))
    for _ in range(2):
        parent.add("progress", data={"type": "agent_progress", "message": child.records[-1]})
    parent.write(home)
    if has_file:
        child.write(home)
    assert [each["cost"] for each in listed()] == [0.009]


@pytest.mark.parametrize(("responses", "is_lower_bound"), [(1, False), (2, True)])
def test_copilots_totals_may_leave_requests_out(home, responses, is_lower_bound):
    session = BUILDERS["copilot"](START, itemised=False)
    for _ in range(responses):
        session.user("Go").add("assistant.message", content="Done.", model="gpt-5-mini", outputTokens=80)
    usage = {"inputTokens": 9000, "outputTokens": 80}
    session.add("session.shutdown", modelMetrics={"gpt-5-mini": {"usage": usage}}).write(home)
    assert summary()["totals"]["cost_is_lower_bound"] is is_lower_bound


@pytest.mark.parametrize("forked", [False, True])
def test_a_pi_sub_agent_is_part_of_its_parent_and_billed_once(home, forked):
    parent = BUILDERS["pi"](START).user("Tidy up").use("Agent", {"prompt": "Look"})
    path, child = parent.write(home), BUILDERS["pi"](parent.now + 1)
    child.records[0]["parentSession"] = str(path)
    if forked:
        child.records[1:] = parent.records[1:]
    else:
        child.add("session_info", name="Explore#1a2b3c4d")
    place = path.with_suffix("") / f"forks/2026-01-01T00-00-00-000Z_{child.id}.jsonl"
    child.user("Look").say("Found.").write(home, place if forked else None)
    used = child.records[-1]["message"]["usage"]
    parent.result("Found.", toolName="Agent", usage=used).say("Done.").write(home)
    [row] = listed()
    assert (row["title"], row["responses"]) == ("Tidy up", 3)
