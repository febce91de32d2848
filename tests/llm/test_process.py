"""A CLI that is missing or misbehaves. Shell scripts stand in for what no real client can be made to do."""

import json
import select
import signal
import subprocess

import pytest

from debriefd.config import load_config
from debriefd.llm.base import ModelError, ModelUnavailable, ServerFault
from debriefd.llm.models import open_model
from debriefd.store.ledger import Ledger
from support.ask import Count
from support.cli import write_config
from support.daemon import eventually
from support.enclosure import LIMIT

ANSWER = """echo '{"type": "result", "is_error": false, "structured_output": {"count": 2}}'"""


@pytest.fixture
def ask(home):
    def asking(script=None, backend="claude", more=""):
        if script is not None:
            (home / "client").write_text(f"#!/bin/sh\n{script}\n")
            (home / "client").chmod(0o700)
            more += '\ncommand = "~/client"'
        write_config(home, f'[model]\nbackend = "{backend}"\n{more}')
        with Ledger(home / "data") as ledger:
            return open_model(load_config(), ledger).ask("Count the items.", ["x" * 200_000], Count)

    return asking


def test_a_client_that_is_not_on_the_path_is_named_with_the_remedy(ask, home, monkeypatch):
    monkeypatch.setenv("PATH", str(home))
    with pytest.raises(ModelUnavailable, match=r"`claude` is not on the PATH; set model\.command"):
        ask()


def test_a_wrong_command_is_named(ask):
    with pytest.raises(ModelUnavailable, match="gone is not an executable file"):
        ask(more='command = "~/gone"')


def test_a_client_too_old_for_a_flag_is_quoted(ask):
    with pytest.raises(ModelError, match=r"^exit status 1: error: unknown option --safe-mode$"):
        ask("echo 'Warning: slow disk' >&2; echo 'error: unknown option --safe-mode' >&2; exit 1")


def test_chatter_around_the_answer_is_ignored(ask):
    assert ask(f"printf 'An update is ready \\377\\n7\\n'; {ANSWER}; echo '{{}}'") == Count(2)


def test_codex_is_not_asked_when_its_tools_cannot_be_turned_off(ask, home):
    with pytest.raises(ModelUnavailable, match="cannot turn this client's tools off"):
        ask(f'[ "$1" = exec ] && touch {home}/asked; echo "shell_tool stable true"', "codex")
    assert not (home / "asked").exists()


LEAVES_A_CHILD = "exec 3>~/lifeline; trap '' TERM; sleep 600 &"


def test_a_hang_takes_the_clients_children_with_it(ask, lifeline):
    with pytest.raises(ModelError, match="no answer within 1s"):
        ask(f"{LEAVES_A_CHILD} wait", more='timeout = "1s"')
    assert select.select([lifeline], [], [], LIMIT)[0]


def test_ctrl_c_while_the_client_starts_ends_it_too(ask, home, lifeline, monkeypatch):
    class Interrupted(subprocess.Popen):
        def __init__(self, command, **options):
            super().__init__(command, **options)
            if command[0] == str(home / "client"):
                started.append(self)
                eventually((home / "running").exists)
                raise KeyboardInterrupt

    started = []
    monkeypatch.setattr(subprocess, "Popen", Interrupted)
    with pytest.raises(KeyboardInterrupt):
        ask(f"{LEAVES_A_CHILD} touch ~/running; wait")
    assert select.select([lifeline], [], [], LIMIT)[0]
    assert started[0].wait(LIMIT) == -signal.SIGKILL


def test_a_child_left_behind_neither_delays_the_answer_nor_survives_it(ask, lifeline):
    assert ask(f"{LEAVES_A_CHILD} {ANSWER}") == Count(2)
    assert select.select([lifeline], [], [], LIMIT)[0]


@pytest.mark.parametrize(
    ("signed_in", "gateway", "more", "paid_by_key"),
    [
        (True, "", "", 0),
        (False, "", "", 1),
        (True, "https://gateway.example", "", 1),
        (True, "", 'key_env = "ANTHROPIC_API_KEY"', 1),
    ],
)
def test_an_exported_key_pays_only_if_it_must_or_is_named(
    ask, monkeypatch, signed_in, gateway, more, paid_by_key
):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "1")
    monkeypatch.setenv("ANTHROPIC_BASE_URL", gateway)
    status = f'[ "$1" = auth ] && exit {int(not signed_in)}'
    answer = ANSWER.replace("2", "'${ANTHROPIC_API_KEY:-0}'")
    assert ask(f"{status}; {answer}", more=more) == Count(paid_by_key)


@pytest.mark.parametrize(
    ("words", "status", "kind"),
    [
        ("You have hit your weekly limit", 429, ModelUnavailable),
        ("Invalid API key", 401, ModelUnavailable),
        ("Not logged in. Please run /login", 0, ModelUnavailable),
        ("API Error: 529 Overloaded", 0, ServerFault),
        ("Prompt is too long", 400, ModelError),
    ],
)
def test_a_limit_or_an_outage_is_not_blamed_on_the_question(ask, words, status, kind):
    result = {"type": "result", "is_error": True, "result": words, "api_error_status": status}
    with pytest.raises(ModelError, match=words[:12]) as raised:
        ask(f"echo '{json.dumps(result)}'")
    assert raised.type is kind
    if status == 429:
        with pytest.raises(ModelUnavailable, match="nothing is sent before"):
            ask(ANSWER)
