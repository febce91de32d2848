"""What a session had been told: by its transcript where that says, and otherwise by its client's rules."""

import os
import re
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.checkout import worktree_of
from debriefd.core.text import full_length
from debriefd.reflect.causes.markdown import parse
from debriefd.reflect.causes.passages import Document, Passage
from debriefd.reflect.causes.shelf import Audience, Shelf
from debriefd.reflect.causes.types import Remark
from debriefd.reflect.instruction_files import InstructionFiles, may_be_folder
from debriefd.sources.instructions import SkillFile, Workplace
from debriefd.sources.projects import guess_root
from debriefd.sources.registry import AGENTS, client_for, source_for
from debriefd.store.exclusions import Exclusions

_SKILL_NAME = re.compile(r"\w[\w. -]{0,127}")
_LINKED = re.compile(r"[\w./-]+\.md\b")
_NO_FOLDER = "The project's folder was not found, so the files in it were not checked."
_NO_SKILL = "The skill's file was not found, so it was not checked."

_Recorded = tuple[tuple[Path, str | None], ...]


class _Session(NamedTuple):
    """All that decides which instructions an agent had."""

    agent: str
    place: Workplace
    recorded: _Recorded = ()
    skill: SkillFile | None = None


class _Had(NamedTuple):
    audience: Audience
    documents: list[Document]
    """Today's files that bear on it, loaded or not."""
    recorded: list[Document]


class Library:
    def __init__(self, config: Config) -> None:
        self._files = InstructionFiles()
        self._exclusions = Exclusions(config)
        self._had = cache(self._find)
        self._recorded = cache(_parse_recorded)
        self._skill = cache(self._find_skill)
        self._opening = cache(self._open)
        self._statements = cache(_statements_of)
        self._top = cache(_top_of)

    @property
    def warnings(self) -> list[str]:
        return self._files.warnings

    def for_project(
        self, root: str, remarks: Sequence[Remark] = (), name: str = "", skills_in: str = ""
    ) -> Shelf:
        """The instructions of the project at `root`, and what each of its `remarks` was made under.

        With no `root`, only the user's own. Skills are then looked for in the project `skills_in`.
        """
        root = root if os.path.isabs(root) and not self._exclusions.excludes(root) else ""
        sessions = {remark.number: self._session(remark, root, root or skills_in) for remark in remarks}
        at_root = Workplace((Path(root),) if root else ())
        usual = {agent: self._had(_Session(agent, at_root)) for agent in AGENTS}
        own = {number: self._had(session) for number, session in sessions.items()}
        everyone = [*map(self._had, dict.fromkeys(sessions.values())), *usual.values()]
        documents = list(dict.fromkeys(document for had in everyone for document in had.documents))
        recorded = dict.fromkeys(document for had in everyone for document in had.recorded)
        if name or root:
            caveat = "" if may_be_folder(root) else _NO_FOLDER
        else:
            caveat = "" if all(session.skill for session in sessions.values()) else _NO_SKILL
        return Shelf(
            (*documents, *_former(recorded, documents)),
            {agent: had.audience for agent, had in usual.items()},
            {number: had.audience for number, had in own.items()},
            name,
            caveat,
        )

    def _session(self, remark: Remark, root: str, skills_in: str) -> _Session:
        agent = remark.agent if remark.agent in AGENTS else AGENTS[0]
        skill = self._skill(agent, skill_of(remark), skills_in)
        if not root:
            return _Session(agent, Workplace(), skill=skill)
        top = self._top(remark.cwd or root, root)
        begun = _in_root(remark.cwd or root, top, root)
        folders = tuple(each for each in (begun, *begun.parents) if each.is_relative_to(root))
        folders = folders or (Path(root),)
        # One file stands for all that make the client load the same, so that sessions come out alike.
        openings = (self._opening(agent, folders, path, top) for path in remark.touched)
        touched = tuple(sorted({loaded: file for file, loaded in openings if loaded}.values()))
        recorded = [
            (_in_root(path, top, root), text) for path, text in remark.recorded if os.path.isabs(path)
        ]
        return _Session(agent, Workplace(folders, touched), tuple(recorded), skill)

    def _open(
        self, agent: str, folders: tuple[Path, ...], path: str, top: str
    ) -> tuple[Path, tuple[Path, ...]]:
        """A touched file, and the instructions that touching it loads."""
        file = _in_root(path, top, str(folders[-1]))
        if not file.is_relative_to(folders[-1]):
            return file, ()
        return file, tuple(client_for(agent).loading(Workplace(folders, (file,)), self._files).later)

    def _find(self, session: _Session) -> _Had:
        client, files = client_for(session.agent), self._files
        loading = client.loading(session.place, files)
        # A client may record only the files that it loads in mid-session. Then its rules give the others.
        named = [] if client.joins_instructions else [path for path, _ in session.recorded]
        joined = client.joins_instructions and bool(session.recorded)
        complete = joined or not set(named).isdisjoint(loading.at_start)
        skill = self._with_links(session.skill.path) if session.skill else []
        by_rules = [*loading.later, *loading.at_start]
        whole = [path for path, text in session.recorded if text is not None and not _is_cut(text)]
        in_part = [path for path, _ in session.recorded if path not in whole]
        taken = [
            *skill,
            *in_part,
            *(loading.unrecorded if complete and not (joined and in_part) else by_rules),
        ]
        assumed = [path for path in taken if joined or path not in whole]

        def paths(chosen: Iterable[Path]) -> frozenset[str]:
            return frozenset(files.document(path).path for path in chosen)

        loaded = [*skill, *named, *by_rules]
        documents = [files.document(path) for path in (*loaded, *loading.skipped)]
        recorded = [self._recorded(path, text) for path, text in session.recorded if text]
        notes = {**loading.notes, **dict.fromkeys(skill, session.skill.note if session.skill else "")}
        home = loading.project_file
        if home and not may_be_folder(str(session.place.root)):
            home = next((path for path in named if path.parent == session.place.root), home)
        audience = Audience(
            source_for(session.agent).title,
            paths(loaded),
            files.document(home) if home else Document(""),
            files.document(loading.user_file),
            loading.imports,
            files.document(skill[0]) if skill else None,
            {files.document(path).path: last for path, last in loading.last_lines.items()},
            self._statements(*recorded),
            paths(loaded) - paths(assumed),
            not files.unread.isdisjoint(assumed),
            {files.document(path).path: note for path, note in notes.items() if note},
        )
        return _Had(audience, [document for document in documents if document.passages], recorded)

    def _find_skill(self, agent: str, name: str, root: str) -> SkillFile | None:
        """`name` may be `plugin:skill`. Agents borrow each other's skills, so all their folders are tried."""
        parts = name.lstrip("/").split(":")
        if not all(map(_SKILL_NAME.fullmatch, parts)):
            return None
        roots = [Path(root)] if root else []
        clients = map(client_for, dict.fromkeys((agent, *AGENTS)))
        files = (file for client in clients for file in client.skill_files(parts[:-1], parts[-1], roots))
        return next((file for file in files if self._files.exists(file.path)), None)

    def _with_links(self, skill: Path) -> list[Path]:
        """A skill's file, and the Markdown files of its folder that it names."""
        text = "\n".join(passage.text[:1000] for passage in self._files.document(skill).passages)
        linked = (Path(os.path.normpath(skill.parent / link)) for link in _LINKED.findall(text))
        folder = os.path.realpath(skill.parent)
        inside = (
            path for path in dict.fromkeys(linked) if Path(os.path.realpath(path)).is_relative_to(folder)
        )
        return [skill, *filter(self._files.exists, inside)]


def skill_of(remark: Remark) -> str:
    """The name of the skill that was active, if one was."""
    return remark.context.removeprefix("skill ").strip() if remark.context.startswith("skill ") else ""


def _top_of(cwd: str, root: str) -> str:
    """The top of the worktree in which a session began. Of one that is gone, the best guess."""
    below = Path(cwd).is_relative_to(root) and guess_root(cwd) == cwd
    return worktree_of(cwd) or (root if below else cwd)


def _in_root(path: str, top: str, root: str) -> Path:
    """The files of the worktree at `top` stand for the repository's, which outlives it."""
    file = Path(os.path.normpath(path))
    return root / file.relative_to(top) if file.is_relative_to(top) else file


def _statements_of(*documents: Document) -> frozenset[str]:
    return frozenset(passage.statement for document in documents for passage in document.passages)


def _is_cut(text: str) -> bool:
    return full_length(text) > len(text)


def _parse_recorded(path: Path, text: str) -> Document:
    return parse(str(path), text.rpartition("\n")[0] if _is_cut(text) else text)


def _former(recorded: Iterable[Document], today: Iterable[Document]) -> list[Document]:
    """What sessions were given, and no file holds any longer."""
    known = {passage.statement for document in today for passage in document.passages}
    lost: dict[str, list[Passage]] = {}
    for document in recorded:
        for passage in document.passages:
            if passage.statement not in known:
                known.add(passage.statement)
                lost.setdefault(document.path, []).append(passage)
    return [Document(path, (), tuple(passages), former=True) for path, passages in lost.items()]
