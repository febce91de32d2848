"""A model that fails, hangs, lies or hits its limit loses nothing."""

from datetime import UTC, datetime, timedelta

import pytest

from debriefd.config import Config, load_config
from debriefd.core.files import locked
from debriefd.reflect.reflection import reflect
from debriefd.store.ledger import Ledger
from support.cli import write_config
from support.judge import messages_in, question_of, reflected
from support.scripted_model import HANG, Raw, failure

QUIET = "die Beträge bitte ganzzahlig"
LIMIT = Raw(429, "busy", (("Retry-After", "0"),))


def next_day():
    with Ledger(Config().data_dir) as ledger:
        ledger.put("model", "requests", None)


@pytest.mark.parametrize("sound", [0, 1, 2], ids=["screening", "tracing", "grouping"])
@pytest.mark.parametrize(
    "reply",
    ["no JSON", {"labels": [], "verdicts": [], "groups": []}, failure(500), LIMIT, HANG],
    ids=["prose", "empty", "error", "limit", "hang"],
)
def test_the_next_run_goes_on_where_one_failed(home, server, judge, talk, reply, sound):
    judge.corrections = {QUIET: {"rule": "Keep cents."}, "schon wieder": {"rule": "Keep to cents."}}
    talk(QUIET, "schon wieder")
    write_config(home, server.config(timeout="300ms" if reply is HANG else "1m"))
    server.replies = [judge] * sound + [reply]
    assert "A later run goes on" in reflected()[1]
    write_config(home, server.config())
    server.replies = [judge]
    (finding,), warnings = reflected()
    assert (finding["verdict"], len(finding["entries"]), warnings) == ("absent", 2, "")


def test_a_backlog_is_worked_off_from_both_ends_with_causes_from_the_first_day(home, server, judge, talk):
    messages = [f"see to part {number}, {'please ' * 30}".strip() for number in range(120)]
    judge.corrections = {messages[-1]: {"rule": "Keep cents."}}
    for start in range(0, 120, 10):
        talk(*messages[start : start + 10])
    write_config(home, server.config(context_chars=4000, daily_cap=4))
    findings, warnings = reflected()
    first_day = messages_in(server.requests)
    assert len(server.requests) == 4
    assert {messages[0], messages[-1]} <= set(first_day)
    assert "absent" in [finding["verdict"] for finding in findings]
    assert f"{120 - len(first_day)} messages to read" in warnings
    assert "cap of 4 requests is spent" in warnings
    next_day()
    write_config(home, server.config(context_chars=4000))
    assert reflected()[1] == ""
    assert sorted(messages_in(server.requests)) == sorted(messages)


def test_what_awaits_the_model_outlives_its_transcript(home, server, judge, talk):
    judge.corrections = {QUIET: {}}
    session = talk(QUIET)
    write_config(home, server.config(daily_cap=0))
    reflected()
    session.path(home).unlink()
    write_config(home, server.config())
    assert len(reflected()[0]) == 1


def test_a_message_that_the_model_refuses_holds_up_no_other(server, judge, talk):
    server.replies = [lambda request: failure(400) if "part 5" in messages_in([request]) else judge(request)]
    talk(*(f"part {number}" for number in range(16)))
    assert "1 message to read" in reflected()[1]
    server.requests.clear()
    talk("part 16", "part 17")
    reflected()
    assert [messages_in([request]) for request in server.requests] == [["part 16", "part 17"], ["part 5"]]


def test_a_message_that_never_gets_a_sound_answer_is_left_for_a_week(server, talk):
    server.replies = [{"labels": []}]
    talk(QUIET)
    for _ in range(5):
        reflected()
    assert len(server.requests) == 3
    reflect(load_config(), datetime.now(UTC) + timedelta(days=8))
    assert len(server.requests) == 4


def test_a_model_that_answers_nothing_does_not_use_up_the_cap(home, server, talk):
    server.replies = [{"labels": []}]
    talk(*(f"see to part {number}, {'please ' * 30}" for number in range(100)))
    write_config(home, server.config(context_chars=4000))
    reflected()
    assert [question_of(request) for request in server.requests] == ["labels"] * 3


def test_two_runs_at_once_do_not_both_ask(server, talk):
    talk(QUIET)
    with locked(Config().data_dir / "verdicts.lock", wait=False):
        assert "another `reflect`" in reflected()[1]
    assert server.requests == []


def test_each_request_is_announced(server, judge, talk):
    judge.corrections = {QUIET: {}}
    talk(QUIET, "now the tax")
    told = []
    reflect(load_config(), steps=lambda *step: told.append((*step, len(server.requests))))
    assert {("Looking for corrections", 0, 2, 0), ("Tracing causes", 0, 1, 1)} <= set(told)
