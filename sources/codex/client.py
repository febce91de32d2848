"""Codex's variables, folders and wordings."""

from debriefd.sources.client import Client, Wordings


class CodexClient(Client):
    folder_variables = ("CODEX_HOME",)
    instruction_names = ("AGENTS.md",)
    worktree_pattern = r"/\.codex/worktrees/[^/]+/([^/]+)"
    wordings = Wordings(no_text=("failed to find (?:expected lines|context)",))
