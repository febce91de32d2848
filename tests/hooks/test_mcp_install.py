"""Registering the MCP server, which leaves the rest of each file as it was."""

import json
import tomllib

import pytest

from debriefd.hooks import install
from support.cli import run

CODEX = 'model = "m"  # Mine.\n\n[mcp_servers.other]\ncommand = "x"\n'
FILES = [
    ("claude", ".claude.json", '{\n\t"numStartups": 3,\n\t"projects": {"/a": {"mcpServers": {}}}\n}'),
    ("codex", ".codex/config.toml", CODEX),
    ("codex", ".codex/config.toml", "\ufeff" + CODEX.replace("\n", "\r\n")),
    ("opencode", ".config/opencode/opencode.json", '\ufeff{\r\n  "mcp": {\r\n    "x": {}\r\n  }\r\n}\r\n'),
    ("copilot", ".copilot/mcp-config.json", '{"mcpServers": {"x": {"command": "é"}}}'),
    ("pi", ".pi/agent/mcp.json", "{}\n"),
]


def saved(home, name, text):
    (path := home / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode())
    return path


def change(how, agent):
    return run("mcp", how, "--agent", agent, "--yes")


@pytest.mark.parametrize(("agent", "name", "text"), FILES)
def test_it_goes_in_once_and_comes_out_without_a_trace(home, agent, name, text):
    path = saved(home, name, text)
    change("install", agent)
    installed = path.read_bytes()
    settings = (tomllib if agent == "codex" else json).loads(installed.decode("utf-8-sig"))
    assert "'debriefd.cli', 'mcp']" in str(settings)
    assert "MCP server installed" in change("install", agent).stdout
    assert path.read_bytes() == installed
    change("uninstall", agent)
    assert path.read_bytes() == text.encode()


def test_a_file_that_it_made_goes_with_it_and_an_absent_agent_is_left_alone(home, monkeypatch):
    monkeypatch.setenv("PATH", "")
    for folder in (".codex/sessions", ".claude/projects"):
        (home / folder).mkdir(parents=True)
    made = [home / ".claude.json", home / ".codex/config.toml"]
    run("mcp", "install", "--yes")
    assert sorted(path for path in home.rglob("*") if path.is_file()) == made
    run("mcp", "uninstall", "--yes")
    assert not any(path.exists() for path in made)


def test_what_codex_and_the_user_add_later_is_told_apart(home, monkeypatch):
    path = saved(home, ".codex/config.toml", CODEX)
    change("install", "codex")
    approval, later = (
        '\n[mcp_servers.debriefd.tools.list_lessons]\napproval_mode = "approve"\n',
        "# T\n[tui]\n",
    )
    path.write_text(path.read_text() + approval + later)
    assert install.plan("mcp", agents=["codex"])[0].state == "installed"
    monkeypatch.setenv("XDG_DATA_HOME", str(home / "data"))
    assert install.plan("mcp", agents=["codex"])[0].state == "out of date"
    change("uninstall", "codex")
    assert path.read_text() == CODEX + later


@pytest.mark.parametrize("part", install.PARTS)
def test_an_agent_that_is_named_twice_is_changed_once(home, part):
    saved(home, ".codex/config.toml", CODEX)
    said = run(part, "install", "--agent", "codex", "--agent", "codex", "--yes").stdout
    assert said.count("Codex: ") == 1


def test_doctor_says_how_the_entry_stands(home, monkeypatch):
    saved(home, ".codex/config.toml", CODEX)
    assert "Codex: MCP server not installed" in run("doctor", ok=False).stdout
    change("install", "codex")
    assert "Codex: MCP server installed" in run("doctor", ok=False).stdout
    monkeypatch.setattr("sys.executable", "/moved/python")
    assert "Codex: MCP server out of date" in run("doctor", ok=False).stdout


def test_the_users_own_server_of_that_name_stays(home):
    path = saved(home, ".claude.json", own := '{"mcpServers": {"debriefd": {"command": "debriefd"}}}')
    for how in ("install", "uninstall"):
        change(how, "claude")
        assert path.read_text() == own


@pytest.mark.parametrize(
    ("text", "cause"),
    [("= broken", "valid TOML"), ("mcp_servers = {}", "TOML"), ("mcp_servers = 1", "table")],
)
def test_a_file_that_cannot_take_it_is_left_alone(home, text, cause):
    path = saved(home, ".codex/config.toml", text)
    [plan] = install.plan("mcp", agents=["codex"])
    assert (plan.state, plan.changes, path.read_text()) == ("unusable", False, text)
    assert cause in plan.note
