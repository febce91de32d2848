"""What an agent's package must say of the program itself. `base.py` has what it says of transcripts."""

import os
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar, NamedTuple

from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace


class Wordings(NamedTuple):
    """How the client's own tools word a failure, as regular expressions that ignore case.

    They are matched against a result's stored text, so a wording stays when the client drops it.
    """

    no_text: tuple[str, ...] = ()
    """An edit's text to replace is not in the file."""
    unread: tuple[str, ...] = ()
    """An edit was refused because the file had not been read."""
    unusable: tuple[str, ...] = ()
    """The call cannot work as it was made."""


class Client(ABC):
    """One agent's variables, folders, wordings and instructions. Every process loads it: keep it light."""

    folder_variables: ClassVar[tuple[str, ...]] = ()
    """The environment variables that move its folders. A service is given them as absolute paths."""
    value_variables: ClassVar[tuple[str, ...]] = ()
    """Others that its source reads. A service is given them as they are."""
    session_variable: ClassVar[str] = ""
    """Holds the session's id in the commands that the agent runs."""
    resume_command: ClassVar[str] = ""
    """Takes a session up again, from the folder in which it began. It may have `{id}` and `{path}`."""
    instruction_names: ClassVar[tuple[str, ...]] = ()
    """Its usual instruction files, from a project's folder."""
    worktree_pattern: ClassVar[str] = ""
    """Where it makes worktrees outside the repository: a regular expression that ends at a worktree's
    top, with the project's name as its one group."""
    wordings: ClassVar[Wordings] = Wordings()
    enforces_guards: ClassVar[bool] = True
    """Our hooks run before its calls, and not only after them."""
    joins_instructions: ClassVar[bool] = False
    """Its transcript has all the instructions as one text, under a path that may be none of theirs."""

    @abstractmethod
    def loading(self, place: Workplace, files: Files) -> Loading:
        """The instruction files that it loads, for when the transcript does not say."""

    @abstractmethod
    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        """Where the skill or command `plugin:name` may be, the likeliest first. `roots` are projects."""

    @abstractmethod
    def mcp_servers(self) -> tuple[Path, str]:
        """The JSON or TOML file that lists its MCP servers for all projects, and their key in it."""

    def mcp_server(self, command: list[str]) -> dict[str, object]:
        """How a stdio server is declared there."""
        return {"command": command[0], "args": command[1:]}

    def hook_file(self) -> tuple[Path, Path, str] | None:
        """The fields of a `hook_setup.OwnFile`, if our hooks go in a file of their own."""
        return None

    def open_sessions(self) -> dict[str, bool]:
        """The sessions that it has open on this machine, if it keeps a sign of them.

        Each has whether it is known to ask its user nothing. Raises `OSError` or `ValueError`.
        """
        return {}

    def project_folder_name(self, folder: str) -> str | None:
        """What it calls the folder of the sessions begun in `folder`. None if it files them otherwise."""
        return None

    def project_folders(self, root: Path, folder: str) -> list[Path]:
        """The folders of that name under `root`."""
        name = self.project_folder_name(folder)
        return [root / name] if name and (root / name).is_dir() else []


def folder_from(variable: str, default: str) -> Path:
    """The folder that `variable` names, or else `default` in the home folder."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or Path.home() / default)))
