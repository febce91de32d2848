import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime

import genai_prices
import pytest
from genai_prices import Usage, calc_price

from debriefd.config import Config
from debriefd.ingest.loading import load_session
from debriefd.processors.tables import UsageRow
from debriefd.store.schema import LONGEST_STEP
from debriefd.store.tables import Used
from debriefd.summary.prices import Prices
from debriefd.summary.session import Figures
from support.cli import run, write_config
from support.spending import SONNET, listed, recent, spend, summary, write_up


def report(name):
    return json.loads(run("report", "--session", name, "--json").stdout)


def test_each_kind_of_token_has_its_rate_and_a_long_context_its_tier(home):
    hour = {"ephemeral_1h_input_tokens": 4000, "ephemeral_5m_input_tokens": 2000}
    session = spend(recent("a"), read=10_000, cache_creation_input_tokens=6000, cache_creation=hour)
    spend(session, read=250_000).write(home)
    totals = summary()["totals"]
    assert totals["tokens"] == {"input": 2000, "output": 200, "cache_read": 260_000, "cache_write": 6000}
    short, long = 0.0045 + 0.003 + 0.0075 + 0.024, 0.006 + 0.00225 + 0.15
    assert (totals["cost"], totals["cost_is_lower_bound"]) == (pytest.approx(short + long), False)
    assert report("a")["cost"] == totals["cost"]


@pytest.mark.parametrize("model", [SONNET, "claude-opus-4-6", "gpt-5.5", "gemini-2.5-pro"])
@pytest.mark.parametrize("read", [0, 150_000, 300_000])
def test_a_response_costs_what_the_library_itself_works_out(model, read):
    row = UsageRow(1, 1_790_000_000, 1, 0, 0, model, 900, 70, read, 0, 0, None, True)
    usage = Usage(input_tokens=900 + read, cache_read_tokens=read, output_tokens=70)
    theirs = calc_price(usage, model, genai_request_timestamp=datetime.fromtimestamp(row.time, UTC))
    assert Prices(Config()).of_row(row).cost == pytest.approx(float(theirs.total_price))


def test_gateways_names_and_fast_mode(home):
    rates = Prices(Config()).rates
    assert rates("anthropic/claude-sonnet-4.5", "", 0) == rates(SONNET, "", 0)
    assert rates(f"us.anthropic.{SONNET}-v1:0", "", 0).output >= 15
    assert rates("claude-opus-5-fast", "", 0).output > rates("claude-opus-5", "", 0).output
    spend(recent("a"), speed="fast").write(home)
    assert [(each["model"], each["cost"]) for each in summary()["models"]] == [(f"{SONNET}-fast", None)]


def test_a_model_with_no_price_is_unknown_until_the_config_has_one(home):
    spend(recent("a"), "home.grown", read=2000).write(home)
    assert (summary()["totals"]["cost"], report("a")["cost"]) == (None, None)
    for text in (run("summary").stdout, run("list").stdout, run("report", "--session", "a").stdout):
        assert "unknown" in text
        assert "$" not in text
    spend(recent("b")).write(home)
    totals = summary()["totals"]
    assert (totals["cost"], totals["cost_is_lower_bound"], totals["unpriced_responses"]) == (0.0045, True, 1)
    assert "No price is known for home.grown" in " ".join(run("summary").stdout.split())
    write_config(home, '[prices."home.grown"]\ninput = 1\noutput = 10\n')
    assert (summary()["totals"]["cost"], report("a")["cost"]) == (0.0085, 0.004)


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("[prices.m]\ninput = 1", 'prices."m".output must be given'),
        ("[prices.m]\ninput = -1\noutput = 1", "must be at least 0"),
        ("[prices.m]\ninput = inf\noutput = 1", "input must be given"),
        ("[prices.gpt-5.5]\ninput = 1\noutput = 1", "needs quotes"),
        ("[prices]\nm = 3", "must be a table"),
        ("[projects]\nshop = 3", "must be a name"),
    ],
)
def test_a_wrong_setting_is_named(home, text, problem):
    write_config(home, text)
    assert problem in run("summary", ok=False).stderr


def test_an_output_that_was_recorded_early_makes_a_lower_bound(home):
    spend(recent("a"), stop=None, fresh=100_000).write(home)
    assert summary()["totals"]["cost_is_lower_bound"]
    assert "**Cost:** ≥$0.30" in run("report", "--session", "a").stdout


def test_forks_and_sub_agents_count_once_also_after_the_original_is_forgotten(home):
    first = spend(recent("first"))
    spend(first.child("Look")).write(home)
    first.write(home)
    write_up()
    spend(first.fork("second").user("And the rest"), output=300).write(home)
    assert {row["session"]: row["tokens"]["output"] for row in listed()} == {"first": 200, "second": 300}
    run("forget", "first")
    assert {row["session"]: row["tokens"]["output"] for row in listed()} == {"second": 400}
    with closing(sqlite3.connect(home / ".local/share/debriefd/store.db")) as db:
        assert db.execute("SELECT count(DISTINCT stream) FROM spend").fetchone() == (1,)


def test_a_sub_agent_whose_session_is_gone_still_costs(home):
    spend(recent("gone").child("Look")).write(home)
    found = summary()
    assert [(each["project"], each["sessions"], each["cost"]) for each in found["projects"]] == [
        ("shop", 0, 0.0045)
    ]


def test_the_clients_own_total_comes_first_and_a_fork_adds_only_its_rise(home):
    first = spend(recent("first"), "unheard-of")
    spend(first.child("Look"), "unheard-of").write(home)
    first.now += 5
    spend(first, "unheard-of").raw({"type": "cost-state", "totalCostUSD": 0.9}).write(home)
    write_up()
    second = spend(first.fork("second").user("And the rest"), "unheard-of")
    second.raw({"type": "cost-state", "totalCostUSD": 1.0})
    spend(second.user("One more thing")).write(home)
    write_up()
    assert {row["session"]: row["cost"] for row in listed()} == {"first": 0.9, "second": 0.1045}
    assert report("first")["cost"] == 0.9


def test_a_sub_agents_cost_is_in_the_turn_that_launched_it(home):
    session = spend(recent("a")).user("Go on").delegate("Find the tests", "None.")
    spend(session.child("Find the tests"), output=1100).write(home)
    figures = Figures(Config(), load_session(session.write(home), Config()))
    assert {turn: each.cost for turn, each in figures.turns.items()} == pytest.approx({1: 0.0045, 2: 0.0195})
    assert figures.unpriced == ["test"]


def test_avoidable_cost(home):
    session = spend(recent("a"), fresh=0, cache_creation_input_tokens=100_000)
    session.now += 1200
    spend(session.user("Go on"), fresh=0, cache_creation_input_tokens=100_000)
    spend(session, block=session.use("Bash", command="mkae"), stop="tool_use", read=100_000)
    spend(session.result("Exit code 127\nmkae: not found", error=True), read=100_000).write(home)
    write_up()
    avoidable = summary()["avoidable"]
    assert [(each["responses"], each["cost"]) for each in avoidable.values()] == [(1, 0.345), (1, 0.0345)]
    assert "1 rewritten cache" in run("summary").stdout
    session.raw({"type": "cost-state", "totalCostUSD": 0.9}).write(home)
    write_up()
    assert summary()["avoidable"]["rewritten_caches"]["cost"] == 0.345


def test_time_is_counted_by_turn_and_the_report_agrees(home):
    session = spend(recent("a", hours=100))
    for pause, work in ((119, 29), (50 * 3600, 7200)):
        session.now += pause
        session.user("Go on").now += work
        spend(session)
    spend(session, block=session.use("AskUserQuestion", questions=[{"question": "Which?"}]), stop="tool_use")
    session.now += 299
    spend(session.result("The first")).write(home)
    expected = (1 + 30 + LONGEST_STEP + 1 + 1, 120 + 300)
    (row,) = listed()
    assert (row["working_seconds"], row["waiting_seconds"]) == expected
    assert (report("a")["workingSeconds"], report("a")["waitingSeconds"]) == expected


@pytest.mark.parametrize("words", [["list"], ["report", "--session", "a"]])
def test_the_price_list_is_loaded_once_and_a_damaged_note_of_it_is_replaced(home, words):
    spend(recent("a")).write(home)
    write_up()
    script = f"import sys; from debriefd.cli.group import debriefd; debriefd({words}, standalone_mode=False)"
    command = [sys.executable, "-c", f"{script}; print('genai_prices' in sys.modules)"]
    (home / ".local/share/debriefd/prices.json").write_text("[1")
    first, second = (subprocess.check_output(command, text=True).splitlines() for _ in range(2))
    assert (first[-1], second[-1], second[:-1]) == ("True", "False", first[:-1])


def test_the_daemon_writes_a_cost_without_loading_the_prices_itself(home):
    spend(recent("a"), fresh=100_000).write(home)
    script = (
        "import sys; from debriefd.cli.group import debriefd;"
        "debriefd(['run', '--once', '--idle-after', '0s'], standalone_mode=False);"
        "sys.exit('genai_prices' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert "**Cost:** $0.30" in (home / ".local/share/debriefd/reports/claude/a.md").read_text()


@pytest.mark.parametrize(
    ("model", "is_least"),
    [("deepseek-v4-pro", True), ("qwen/qwen3-coder-flash", True), ("claude-sonnet-4-5", False)],
)
def test_a_price_that_goes_by_the_hour_or_an_unusual_tier_gives_a_lower_bound(config, model, is_least):
    spend = Prices(config).of(Used(model, "2026-12-30", 0, 1, 50_000, 1000, 0, 0, 0, None, 0, 0, 0))
    usage = genai_prices.Usage(input_tokens=50_000, output_tokens=1000)
    provider = "openrouter" if "/" in model else None
    true = [
        float(
            genai_prices.calc_price(
                usage, model, provider_id=provider, genai_request_timestamp=at
            ).total_price
        )
        for at in (datetime(2026, 12, 30, hour, tzinfo=UTC) for hour in range(24))
    ]
    assert spend.is_lower_bound == is_least == (spend.cost != pytest.approx(max(true)))
    assert spend.cost <= min(true) + 1e-12
