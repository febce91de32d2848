"""`analyze` and `reflect`, through each real CLI, with a scripted model that is not to be trusted."""

import json

import pytest

from support.claude import Transcript
from support.cli import write_config
from support.clients import Claude, Codex
from support.judge import Judge
from support.reflection import line, write_instructions, write_log
from support.scripted_model import HANG, ScriptedModel, failure

CLAIM = "The $PRICE cache in @shop/cart is surely the cause."


@pytest.fixture(params=[Claude, Codex], ids=["claude", "codex"])
def client(request, home):
    return request.param(home)


def analyze(client, reply, more=""):
    """The result for a session in which the detectors find an error of their own."""
    session = Transcript().user("Why is the cart total wrong?")
    for name in ("cart.py", "total.py", "price.py"):
        session.read(name, "File does not exist.", error=True)
    path = session.say(CLAIM).write(client.home)
    write_config(client.home, f'[model]\nbackend = "{client.agent}"\n{more}')
    with ScriptedModel(reply) as server:
        result = json.loads(client.run(server, "debriefd", "analyze", path, "--json"))
    return result, [(error["type"], error["evidence"]) for error in result["sessions"][0]["errors"]]


def test_only_the_error_whose_quote_is_really_there_is_kept(client):
    def reply(request):
        position, _, text = request.data["sessions"][0]["events"][-1]
        true = {"session": 1, "type": "hallucinated-diagnostics", "position": position, "quote": text}
        false = [
            {"quote": "I have deleted the database."},
            {"quote": text.replace("surely", "perhaps")},
            {"position": 1},
            {"session": 2},
        ]
        claims = [true | change | {"type": "format-loss", "signal": "invented"} for change in false]
        return {"errors": [*claims, true | {"signal": "blames a cache that it never saw"}]}

    result, errors = analyze(client, reply)
    assert errors == [("weak-grounding", "proven"), ("hallucinated-diagnostics", "hypothesis")]
    assert result["sessions"][0]["errors"][1]["model_quote"] == CLAIM
    assert f"{client.agent} CLI" in result["method"]
    assert "Dropped 4" in " ".join(result["notes"])
    index = (client.home / ".claude/session-analysis/llm-session-errors-index.yaml").read_text()
    assert "never saw" in index
    assert "invented" not in index


@pytest.mark.parametrize(
    ("reply", "more", "why"),
    [
        ({"errors": [{"type": "rudeness"}]}, "", "invalid answer"),
        (failure(400, "out of credit"), "", "out of credit"),
        (HANG, 'timeout = "1s"', "no answer within 1s"),
    ],
    ids=["invalid", "error", "hang"],
)
def test_the_analysis_goes_on_without_a_model_that_fails(client, reply, more, why):
    result, errors = analyze(client, reply, more)
    assert errors == [("weak-grounding", "proven")]
    assert result["method"].startswith("detectors only")
    assert why in " ".join(result["notes"])


def test_reflect_cites_only_a_passage_that_was_sent(client):
    write_instructions("# Rules\n\n- Keep the shared history intact.\n")
    write_log(line("don't force push"), line("don't use pip", session="session-two"))
    write_config(client.home, f'[model]\nbackend = "{client.agent}"\n')
    lessons = {"force push": {"stated": "shared history"}, "pip": {"stated": "Always install with uv."}}
    with ScriptedModel(Judge({"don't force push": {}, "don't use pip": {}}, lessons)) as server:
        findings = json.loads(client.run(server, "debriefd", "reflect", "--json"))["findings"]
    cited = {finding["entries"][0]["quote"]: finding["line"] for finding in findings}
    assert cited == {"don't force push": 3, "don't use pip": None}
