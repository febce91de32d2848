"""What an agent's package must provide: a `Source` for its transcripts, and a `Client` for the program."""

import json
import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from debriefd.core.events import Event
from debriefd.core.rows import Rows
from debriefd.sources.hook_setup import SILENTLY, Installed, Unusable
from debriefd.sources.hooks import Allowance
from debriefd.sources.instructions import Files, Loading, SkillFile, Workplace, skill_files

TOKENS = ("input", "output", "cache_read", "cache_write")
"""The input is what was not cached, and the output includes reasoning."""
Warn = Callable[[str, str], None]
"""Takes a path and what is wrong with it, as a sentence for the user."""


class SourceError(Exception):
    """A transcript cannot be read now. The message gives the cause, without the path."""


def unreadable(error: OSError | SourceError) -> str:
    return (error.strerror if isinstance(error, OSError) else None) or str(error)


class Rewritten(Exception):
    """What the cursor stands on has changed: the stream must be read again from its start."""


class Entry(NamedTuple):
    """A transcript as a listing shows it, known without parsing it."""

    path: str
    size: int
    mtime: float
    stamp: str
    """Changes whenever there may be more to read."""


@dataclass(frozen=True, slots=True)
class Identity:
    agent: str
    id: str
    """The session's full id, or a sub-agent's own. Masked, like any string from a transcript."""
    parent: str = ""
    """For a sub-agent, the id of the session (or of the sub-agent) that started it."""
    cwd: str = ""
    started: str = ""
    """When this file was begun. Of two that share history, the earlier is the original."""
    call: str = ""
    """For a sub-agent, the key of the call that started it, if its own files say."""


@dataclass(slots=True)
class Tally:
    """Running totals that are not worth an event each. A read adds to the one it is given."""

    records: int = 0
    first: str = ""
    last: str = ""
    skipped: dict[str, int] = field(default_factory=dict)
    """Records that could not be read, by reason."""
    unknown: dict[str, int] = field(default_factory=dict)
    """Records of types that we do not know, by type."""
    hooks: dict[str, int] = field(default_factory=dict)
    tokens: dict[str, int] = field(default_factory=dict)
    """By the names in `TOKENS`."""

    def count_tokens(self, amounts: Iterable[int]) -> None:
        for name, amount in zip(TOKENS, amounts, strict=False):
            add(self.tokens, name, amount)

    def saw(self, time: str) -> None:
        if time > self.last:
            self.last = time
        if time < self.first or not self.first:
            self.first = time or self.first


def add(totals: dict[str, int], name: str, amount: int = 1) -> None:
    """Add to one of a tally's totals. Names come from transcripts, so their number is bounded."""
    if amount:
        name = name if name in totals or len(totals) < 50 else "others"
        totals[name] = totals.get(name, 0) + amount


@dataclass(slots=True)
class Reading:
    """One read: what is asked for, and where the source puts what it finds."""

    rows: Rows
    """State that grows. Name a source's tables `source.…`."""
    tally: Tally
    limit: int = 8 << 20
    """Stop once about this many bytes are read. With 1, read exactly one record."""
    final: bool = False
    """Nothing more is expected: at the end, also yield what was held back for being unfinished."""
    full: bool = False
    """Mask text but do not cut it."""
    start: int = 0
    """The `offset` of an event to skip ahead to. What depends on the records before it is missed."""
    skip: bool = False
    """The next record kills the process: count it as skipped, unparsed."""
    earlier: Iterable[Event] = ()
    """What is stored from the last reading of this transcript. Going through it is slow."""
    events: list[Event] = field(default_factory=list)
    allowances: dict[str, Allowance] = field(default_factory=dict)
    """By window, the last that was read. They are the account's, and so no events of the session."""
    more: bool = False
    """Set by the source: it stopped at the limit, not at the end."""
    held: bool = False
    """Set by the source: a final read would yield more than this one did."""


class Source(ABC):
    """One agent's transcripts. They are only ever read."""

    agent: ClassVar[str]
    title: ClassVar[str]

    @abstractmethod
    def default_roots(self) -> list[Path]:
        """Where this agent keeps its history, going by the environment."""

    @abstractmethod
    def scan(self, root: Path, warn: Warn) -> Iterable[Entry]:
        """Every transcript under `root`, sub-agents' too. Runs twice a minute, so it must be cheap."""

    def prepare(self, root: Path) -> bool:
        """Do a moment's worth of what would make the next scan slow, and say whether none is left."""
        return True

    @abstractmethod
    def stat(self, path: str) -> Entry | None:
        """The transcript's entry as of now, or None if it is gone. Runs each second on active ones."""

    @abstractmethod
    def touched(self, root: Path, file: str, warn: Warn) -> Iterable[Entry]:
        """The transcripts that a change to `file`, somewhere under `root`, may have grown."""

    def supersedes(self, entry: Entry, other: Entry) -> bool:
        """Of two copies of one session, whether to follow `entry` rather than `other`."""
        return entry.mtime > other.mtime

    def watched(self, root: Path) -> list[tuple[Path, bool]]:
        """The folders whose file events matter, each with whether its subfolders' do."""
        return [(root, True)]

    @abstractmethod
    def recognises(self, path: str) -> bool:
        """Whether what is at `path`, wherever that is, is one of this agent's transcripts by content."""

    @abstractmethod
    def identify(self, path: str) -> Identity | None:
        """Whose transcript this is, or None if it is too young to say."""

    def children(self, path: str, identity: Identity) -> Iterable[str]:
        """The paths of this session's sub-agents' transcripts, theirs included."""
        return ()

    @abstractmethod
    def read(self, path: str, cursor: Any | None, reading: Reading) -> Any:
        """Add to `reading` what follows `cursor`, and return the next cursor.

        A cursor is small, can be pickled, and holds no unmasked text. The one passed in may be
        changed. Raises `Rewritten`, `SourceError` or `OSError`.
        """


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

    usual_folder: ClassVar[str]
    """Its own, from the home folder."""
    folder_variables: ClassVar[tuple[str, ...]]
    """The variables that move its folders, first the one for its own. A service is given absolute paths."""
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
    joins_instructions: ClassVar[bool] = False
    """Its transcript has all the instructions as one text, under a path that may be none of theirs."""
    skill_folders: ClassVar[tuple[str, ...]] = ()
    """A project's folders that hold its skills and commands."""
    personal_skill_folders: ClassVar[tuple[str, ...]] = (".", "~/.agents")
    """Those for all projects, from its own folder."""
    mcp_file: ClassVar[str]
    """The JSON or TOML file, in its own folder, that lists its MCP servers for all projects."""
    mcp_key: ClassVar[str] = "mcpServers"
    hooks_file: ClassVar[str]
    """The file, in its own folder, that declares our hooks."""
    hooks_template: ClassVar[str]
    """In `sources/`, if that file is ours alone. It has `$COMMAND` for the words, or `"$LINE"` for a line."""
    hooks_note: ClassVar[str] = "They give reminders and warnings, from its next start."
    enforces_guards: ClassVar[bool] = True
    """Our hooks run before its calls, and not only after them."""

    @classmethod
    def folder(cls) -> Path:
        return folder_from(cls.folder_variables[0], cls.usual_folder)

    @abstractmethod
    def loading(self, place: Workplace, files: Files) -> Loading:
        """The instruction files that it loads, for when the transcript does not say."""

    def skill_files(self, plugin: Sequence[str], name: str, roots: Sequence[Path]) -> list[SkillFile]:
        """Where the skill or command `plugin:name` may be, the likeliest first. `roots` are projects."""
        folders = [root / folder for root in roots for folder in self.skill_folders]
        folders += (self.folder() / os.path.expanduser(folder) for folder in self.personal_skill_folders)
        return skill_files(folders, plugin, name)

    def mcp_servers(self) -> tuple[Path, str]:
        return self.folder() / self.mcp_file, self.mcp_key

    def mcp_server(self, command: list[str]) -> dict[str, object]:
        """How a stdio server is declared there."""
        return {"command": command[0], "args": command[1:]}

    def file(self) -> Path:
        return self.folder() / self.hooks_file

    def has_run(self) -> bool:
        """Whether it has been used here. It need not be on the PATH."""
        return self.folder().is_dir()

    def with_hooks(self, text: str, command: Sequence[str]) -> Installed:
        """`text` is that of `hooks_file`, and empty if there is none. Raises `Unusable`."""
        self.without_hooks(text)  # It refuses a file that is not ours.
        wanted = (Path(__file__).parent / self.hooks_template).read_text("utf-8")
        wanted = wanted.replace("$COMMAND", json.dumps(command))
        wanted = wanted.replace('"$LINE"', json.dumps(shlex.join(command) + SILENTLY))
        is_same = text.removeprefix("\ufeff").splitlines() == wanted.splitlines()
        return Installed(text if is_same else wanted, self.hooks_note)

    def without_hooks(self, text: str) -> Installed:
        """An empty text means that the file is not needed. Raises `Unusable`."""
        if text.strip() not in ("", "{}") and "Written by `debriefd hooks install`" not in text:
            raise Unusable("debriefd did not write it")
        return Installed("")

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
        return []


def folder_from(variable: str, default: str) -> Path:
    """The folder that `variable` names, or else `default` in the home folder."""
    return Path(os.path.abspath(os.path.expanduser(os.environ.get(variable) or Path.home() / default)))
