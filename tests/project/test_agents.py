"""An agent is one package and one line in the registry."""

import re

import pytest

from debriefd.sources.base import Client
from debriefd.sources.registry import AGENTS, client_for, live_session, source_for
from support import ROOT

FOLDERS = [file.parent.name for file in ROOT.glob("*/__init__.py") if file.parent.name != "web"]
ANYTHING = ".*"
HELP = r'\s*(\$ debriefd |""").*'

# Where a name may stand outside its package: a path's start, and the lines that are meant.
EXCEPTIONS = {
    "sources/registry.py": r'\s*"\w+": "\w+",',
    # Two of the agents' programs also serve as model back ends.
    "llm/": ANYTHING,
    "daemon/service.py": r"\s*programs = .*",
    # The demo writes one agent's transcripts.
    "daemon/demo": ANYTHING,
    # The log, the reports and the index have their default paths in one agent's folder.
    "config/": r".*(\.claude/(reflection|session-analysis)/|[`\"](claude|codex)[`\"]).*",
    # Models are named as agents are, and one agent's program also reviews code.
    "summary/prices.py": r'.*"(claude|codex)-?".*',
    "sources/tools.py": r".*coderabbit.*",
    # Perl's flag.
    "processors/changes.py": r'.*"-pi".*',
    # Help texts and their examples.
    "cli/": HELP,
    "cli/report.py": r'\s*" CLAUDE_CODE_SESSION_ID, .*',
}


def is_excepted(path, line):
    return any(path.startswith(start) and re.fullmatch(lines, line) for start, lines in EXCEPTIONS.items())


@pytest.mark.parametrize("agent", AGENTS)
def test_no_agent_is_named_outside_its_package_and_the_registry(agent):
    name = re.compile(rf"(?<![a-z]){agent}(?![a-z])", re.IGNORECASE)
    assert name.search((ROOT / "sources/registry.py").read_text())
    # One agent's package may speak of another, whose files it reads or imports, but never use its code.
    packages = tuple(f"sources/{each}/" for each in AGENTS)
    files = {
        str(file.relative_to(ROOT)): file for folder in FOLDERS for file in (ROOT / folder).rglob("*.py")
    }
    found = [
        f"{path}: {line.strip()}"
        for path, file in files.items()
        if not path.startswith(f"sources/{agent}/")
        for line in file.read_text().splitlines()
        if (f"debriefd.sources.{agent}" in line if path.startswith(packages) else name.search(line))
        and not is_excepted(path, line)
    ]
    assert found == []


@pytest.mark.parametrize("agent", AGENTS)
def test_each_package_keeps_the_contract(agent, monkeypatch):
    client = client_for(agent)
    assert isinstance(client, Client)
    assert source_for(agent).agent == agent
    if client.session_variable:
        monkeypatch.setenv(client.session_variable, "live")
        assert live_session() == "live"
