"""OpenCode's variables, folders and wordings."""

from debriefd.sources.client import Client, Wordings


class OpenCodeClient(Client):
    folder_variables = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
    value_variables = ("OPENCODE_DB", "OPENCODE_DISABLE_CHANNEL_DB")
    instruction_names = ("AGENTS.md",)
    wordings = Wordings(
        no_text=("oldString not found", "could not find oldString"), unread=("(?-i:You must read)",)
    )
