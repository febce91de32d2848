import pickle
import time
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from debriefd.daemon.nightly import is_due, next_run, night_of, run_nightly
from debriefd.reflect.reflection import reflect
from support.cli import run, write_config
from support.reflection import FORCE_PUSHES, ONE_OFF, line, write_instructions, write_log

BERLIN, NEW_YORK, SANTIAGO = map(ZoneInfo, ("Europe/Berlin", "America/New_York", "America/Santiago"))
NOW = datetime(2026, 7, 12, 4, tzinfo=BERLIN)


def runs(start, days, at, awake=lambda now: True):
    """The local times at which a daemon that looks every ten minutes would run."""
    last, found = night_of(start, at), []
    for step in range(days * 144):
        now = (start.astimezone(UTC) + timedelta(minutes=10 * step)).astimezone(start.tzinfo)
        if awake(now) and is_due(now, last, at):
            last = night_of(now, at)
            found.append(f"{now:%d %H:%M}")
    return found


def test_it_runs_once_a_night():
    assert runs(datetime(2026, 7, 10, 12, tzinfo=BERLIN), 3, "04:00") == ["11 04:00", "12 04:00", "13 04:00"]


@pytest.mark.parametrize("at", ["04:00", "23:30"])
def test_a_night_slept_through_is_made_up_on_waking(at):
    start = datetime(2026, 7, 10, 12, tzinfo=BERLIN)
    assert runs(start, 3, at, lambda now: 9 <= now.hour < 18) == ["11 09:00", "12 09:00", "13 09:00"]


def test_days_of_downtime_are_made_up_by_one_run():
    start = datetime(2026, 7, 10, 12, tzinfo=BERLIN)
    back = datetime(2026, 7, 15, 14, tzinfo=BERLIN)
    assert runs(start, 6, "04:00", lambda now: now >= back) == ["15 14:00", "16 04:00"]


@pytest.mark.parametrize(
    ("start", "at", "expected"),
    [
        (datetime(2026, 3, 27, 12, tzinfo=BERLIN), "02:30", ["28 02:30", "29 03:00", "30 02:30"]),
        (datetime(2026, 3, 6, 12, tzinfo=NEW_YORK), "00:30", ["07 00:30", "08 00:30", "09 00:30"]),
        (datetime(2026, 9, 4, 12, tzinfo=SANTIAGO), "00:00", ["05 00:00", "06 01:00", "07 00:00"]),
        (datetime(2026, 10, 23, 12, tzinfo=BERLIN), "02:30", ["24 02:30", "25 02:30", "26 02:30"]),
        (datetime(2026, 10, 30, 12, tzinfo=NEW_YORK), "01:30", ["31 01:30", "01 01:30", "02 01:30"]),
        (datetime(2026, 4, 3, 12, tzinfo=SANTIAGO), "23:30", ["03 23:30", "04 23:30", "05 23:30"]),
    ],
)
def test_neither_clock_change_loses_or_doubles_a_night(start, at, expected):
    assert runs(start, 3, at) == expected


def test_before_any_run_it_waits_for_the_time_of_day():
    assert [is_due(NOW + timedelta(minutes=n), None, "4:00") for n in (-1, 0)] == [False, True]


def test_a_date_noted_by_a_wrong_clock_does_not_stop_it():
    assert is_due(NOW, date(2036, 1, 1), "04:00")
    assert not is_due(NOW, NOW.date() + timedelta(days=1), "04:00")


@pytest.mark.parametrize(
    ("now", "last", "at", "expected"),
    [
        (NOW, date(2026, 7, 12), "04:00", "2026-07-13T04:00:00+02:00"),
        (NOW, date(2026, 7, 11), "05:15", "2026-07-12T05:15:00+02:00"),
        (NOW, date(2026, 7, 1), "05:15", "2026-07-12T04:00:00+02:00"),
        (datetime(2026, 3, 28, 12, tzinfo=BERLIN), date(2026, 3, 28), "02:30", "2026-03-29T03:00:00+02:00"),
    ],
)
def test_the_next_run(now, last, at, expected):
    assert next_run(now, last, at).isoformat() == expected


def test_the_next_run_follows_the_system_s_zone_across_a_change(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "CET-1CEST,M3.5.0,M10.5.0/3")
        time.tzset()
        found = next_run(datetime(2026, 10, 24, 12, tzinfo=UTC).astimezone(), date(2026, 10, 24), "04:00")
    time.tzset()
    assert found.isoformat() == "2026-10-25T04:00:00+01:00"


def test_a_bad_time_of_day_is_named(home):
    write_config(home, '[reflection]\nat = "4am"')
    assert "reflection.at is '4am'" in run("reflect", ok=False).stderr


@pytest.fixture
def told(config):
    """The first night's result, with one cause in it."""
    write_instructions()
    write_log(*FORCE_PUSHES, ONE_OFF)
    return run_nightly(config, NOW)


def again(config):
    write_log(line("no, never force push to main", time="2099-01-01T00:00:00.000Z", session="session-9"))
    return run_nightly(config, NOW)


def answer(*flags):
    run("triage", run("triage").stdout.split()[0], *flags)


def test_with_no_log_it_writes_nothing(config):
    assert run_nightly(config, NOW).report is None
    assert not config.reflection_log.parent.exists()


def test_a_new_cause_is_told_once(config, told):
    assert (told.night, told.report.name, told.new_causes) == (NOW.date(), "2026-07-12T02-00-00.html", 1)
    assert "shop" in told.summary
    assert pickle.loads(pickle.dumps(told)) == told
    assert run_nightly(config, NOW).report is None
    later = again(config)
    assert (later.report.exists(), later.new_causes) == (True, 0)


def test_a_cause_seen_through_reflect_is_not_news(config):
    write_log(*FORCE_PUSHES)
    reflect(config)
    assert run_nightly(config, NOW).report is None


@pytest.mark.parametrize(("flags", "news"), [(["--decline"], 0), (["--story", "S-1"], 0), (["--fixed"], 1)])
def test_an_answered_cause_is_news_again_only_if_its_fix_failed(config, told, flags, news):
    answer(*flags)
    assert run_nightly(config, NOW).report is None
    assert again(config).new_causes == news


def test_an_edit_to_the_instructions_is_a_change_only_if_it_changes_a_cause(config, told):
    write_instructions("# Rules\n\nBe brief.\n\n## Git\n- Never force push to main.\n")
    assert run_nightly(config, NOW).report is None
    write_instructions("# Rules\n")
    changed = run_nightly(config, NOW)
    assert "Rule missing" in changed.report.read_text()
    assert changed.new_causes == 0


@pytest.mark.parametrize(
    ("context", "file"), [("shop", "CLAUDE.md"), ("skill ship", ".claude/skills/ship/SKILL.md")]
)
def test_a_cause_found_from_the_working_directory_outlasts_the_night(
    config, tmp_path, monkeypatch, context, file
):
    rules = tmp_path / "shop" / file
    rules.parent.mkdir(parents=True)
    rules.write_text("# Rules\n- Never force push to main.\n")
    write_log(*(each.replace("context: shop", f"context: {context}") for each in FORCE_PUSHES))
    monkeypatch.chdir(tmp_path / "shop")
    run("reflect")
    monkeypatch.chdir(tmp_path)
    write_log(ONE_OFF)
    assert f"{rules}:2" in run_nightly(config, NOW).report.read_text()


def test_a_pattern_across_the_index_s_batches_is_shown_once(config):
    error = '{type: weak-grounding, signal: "`lib` is missing", position: "line 3", evidence: proven}'
    batch = "  - date: 2026-07-0{0}\n    sessions:\n      - id: /s/{0}.jsonl\n        errors: [{1}]\n"
    config.index_file.parent.mkdir(parents=True)
    config.index_file.write_text("title: Index\nbatches:\n" + batch.format(1, error) + batch.format(2, error))
    page = run_nightly(config, NOW).report.read_text()
    assert "<code>lib</code>" in page
    assert "/s/2.jsonl" in page
    assert run_nightly(config, NOW).report is None
