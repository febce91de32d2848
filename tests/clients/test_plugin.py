"""The Claude Code plugin, installed into the real client as a user would install it."""

import json
import re
import shutil
import tomllib

import pytest

from support.clients import ROOT, Claude
from support.faults import NO_PYTHON, stumbling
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


def results_in(request):
    blocks = (block for each in request.body["messages"] for block in each["content"])
    return [each["content"] for each in blocks if type(each) is dict and each["type"] == "tool_result"]


def test_the_reflect_command_walks_through_the_lessons_and_applies_those_chosen(claude, server, home):
    """The model runs only what the command's text names. The client would cut a long output short."""
    (claude.project / "CLAUDE.md").write_text("# Shop\n\n## Rules\n\n- Be brief.\n")
    for n in (1, 2, 3):
        made = stumbling(n, claude.project).bash("git push").say("Done.")
        made.user("no, never push unasked").say("Sorry.").write(home)
    for n in range(4, 94):
        stumbling(n, home / f"other{n % 30}").bash(f"tool{n % 30}", f"tool{n % 30}: no licence", 1).write(
            home
        )
    text = (ROOT / "plugin/commands/reflect.md").read_text()
    server.replies = [*map(claude.shell, re.findall(r"[Rr]un `(debriefd .*?)`", text)[:2]), "Which of them?"]
    session = json.loads(claude.run(server, "claude", "-p", "/debriefd:reflect", "--output-format=json"))
    reflected, listed = results_in(server.requests[-1])
    [report] = (home / ".claude/reflection/reports").glob("*.html")
    assert str(report) in reflected
    rule, error = (re.search(rf"(?m)^(\w{{8}})  {title}", listed)[1] for title in ("Never push", "`python`"))
    assert "licence" not in listed

    def as_told(flag, id):
        command = re.search(rf"`(debriefd triage ID[ID …]*{flag}.*?)`", text)[1]
        return claude.shell(re.sub("ID[ID …]*", f"{id} ", command).replace("PLACE", "reminder"))

    def apply(request):
        return claude.shell(results_in(request)[-1].partition("To apply it: ")[2])

    chosen = [as_told("--place", error), as_told("--remind", error), as_told("--patch", rule), apply]
    server.replies += [*chosen, as_told("--message", rule), "Done."]
    resume = ("--resume", session["session_id"], "--allowedTools", "Bash(debriefd triage *),Bash(git *)")
    claude.run(server, "claude", "-p", "Both, please.", *resume)
    placed, reminded, diff, _, message = results_in(server.requests[-1])[2:]
    assert ("Place: reminder" in placed, "is a reminder" in reminded) == (True, True)
    assert ("+- Never push unasked." in diff, message.startswith("Add 1 lesson to CLAUDE.md")) == (True, True)
    assert (claude.project / "CLAUDE.md").read_text().endswith("- Be brief.\n- Never push unasked.\n")
    assert claude.run(server, "debriefd", "triage", "--here") == "Nothing is waiting for an answer.\n"
    with ScriptedModel(claude.shell(f"echo '{NO_PYTHON}'; exit 127 # python"), "Done.") as third:
        claude.run(third, *claude.session("Go"), "Bash")
    assert "what works is `python3`" in third.requests[-1].text
