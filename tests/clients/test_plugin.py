"""The Claude Code plugin, installed into the real client as a user would install it."""

import json
import re
import shutil
import tomllib

import pytest

from support.clients import ROOT, Claude
from support.scripted_model import ScriptedModel


@pytest.fixture
def server():
    with ScriptedModel("Done.") as scripted:
        yield scripted


@pytest.fixture
def claude(home, tmp_path, server):
    client = Claude(home)
    for folder in (".claude-plugin", "plugin"):
        shutil.copytree(ROOT / folder, tmp_path / "checkout" / folder)
    client.run(server, "claude", "plugin", "marketplace", "add", tmp_path / "checkout")
    client.run(server, "claude", "plugin", "install", "debriefd@debriefd")
    return client


def test_the_plugin_has_the_packages_version():
    plugin = json.loads((ROOT / "plugin/.claude-plugin/plugin.json").read_text())
    assert plugin["version"] == tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]


@pytest.mark.parametrize("manifest", [".claude-plugin/marketplace.json", "plugin"])
def test_the_client_finds_no_fault_in_the_manifests(home, server, manifest):
    assert "passed" in Claude(home).run(server, "claude", "plugin", "validate", "--strict", ROOT / manifest)


@pytest.mark.parametrize("installed", [True, False], ids=["not running", "not installed"])
def test_the_hook_is_silent_without_a_daemon(claude, server, installed):
    if not installed:
        (claude.home.parent / "bin/debriefd").unlink()
    server.replies = [claude.shell("sh check.sh"), claude.shell("git status"), "Done."]
    verbose = ("--output-format=stream-json", "--verbose", "--include-hook-events")
    events = map(json.loads, claude.run(server, *claude.session("Fix the cart"), *verbose).splitlines())
    hooks = [event for event in events if event.get("subtype") == "hook_response"]
    expected = "SessionStart UserPromptSubmit PreToolUse PostToolUseFailure PostToolBatch"
    expected += " PreToolUse PostToolUse PostToolBatch Stop"
    assert [(hook["hook_event"], hook["exit_code"], hook["output"]) for hook in hooks] == [
        (event, 0, "") for event in expected.split()
    ]


def test_hooks_install_adds_nothing_to_what_the_plugin_brings(claude, server):
    settings = claude.home / ".claude/settings.json"
    before = settings.read_text()
    assert "debriefd@debriefd brings them" in claude.run(server, "debriefd", "hooks", "install", "--yes")
    assert "claude plugin uninstall" in claude.run(server, "debriefd", "hooks", "uninstall", "--yes")
    assert settings.read_text() == before


def test_the_report_command_reports_on_the_session_that_it_is_typed_in(claude, server):
    server.replies = [*[claude.shell("sh check.sh")] * 3, "It still fails."]
    stuck = json.loads(claude.run(server, *claude.session("Fix the cart"), "--output-format=json"))
    claude.run(server, *claude.session("A newer session"))
    claude.run(server, "claude", "-p", "/debriefd:report", "--resume", stuck["session_id"])
    report = server.requests[-1].text.partition("<report>")[2].partition("</report>")[0]
    assert stuck["session_id"][:8] in report
    assert "D-STUCK-01" in report

    claude.run(server, "claude", "-p", "/debriefd:report --list")
    assert "A newer session" in server.requests[-1].text


def test_the_reflect_command_may_run_what_it_asks_for(claude, server):
    def obey(request):
        return claude.shell(re.search(r"Run `(debriefd .*?)`", request.text)[1])

    server.replies = [obey, "Nothing to change."]
    claude.run(server, "claude", "-p", "/debriefd:reflect")
    [report] = (claude.home / ".claude/reflection/reports").glob("*.html")
    assert str(report) in server.requests[-1].text
