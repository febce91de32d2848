"""A model judges what an earlier release stored, with or without its transcripts."""

import json
from collections import defaultdict

import pytest

from support.cli import run, write_config
from support.judge import Judge, messages_in
from support.scripted_model import ScriptedModel

SCHEMA = "no, I said not to touch the schema"
RULE = "Leave the schema as it is, unless you are asked to change it."


class Strict(Judge):
    """Knows of one correction, and has no cause for any other that it is given."""

    def verdicts(self, request):
        return Judge(defaultdict(dict, self.corrections)).verdicts(request)


@pytest.mark.parametrize("daemon_has_run", [False, True])
def test_a_correction_whose_transcript_is_gone_is_traced_once(release, home, daemon_has_run):
    release.delete_half()
    if daemon_has_run:
        run("run", "--once", "--idle-after", "0s")
    before = release.log()
    with ScriptedModel(Strict({SCHEMA: {"rule": RULE}})) as server:
        write_config(home, server.config())
        findings = json.loads(run("reflect", "--json").stdout)["findings"]
        assert [RULE in each["fix"] for each in findings if each["verdict"] == "absent"] == [True]
        assert messages_in(server.requests, "verdicts").count(SCHEMA) == 1
        assert "Plan the party" not in str([each.data for each in server.requests])  # It was forgotten.
        server.requests.clear()
        run("run", "--once", "--idle-after", "0s")
        run("reflect", "--json")
        assert server.requests == []
    assert sum("touch the schema" in line for line in release.log()) == 1
    assert not any("cents" in line for line in release.log())  # The user deleted that entry.
    assert [line for line in before if "SHOP-1" in line] == [
        line for line in release.log() if "SHOP-1" in line
    ]
