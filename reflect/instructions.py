"""What a session had been told: by its transcript where that says, and otherwise by its client's rules."""

import math
import os
import re
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

from debriefd.config import Config
from debriefd.core.checkout import worktree_of
from debriefd.core.text import full_length
from debriefd.reflect.digest import Digest
from debriefd.reflect.history import Evidence, Project
from debriefd.reflect.instruction_files import InstructionFiles, masked_lines, may_be_folder
from debriefd.reflect.markdown import Document, Passage, parse
from debriefd.sources.instructions import SkillFile, Workplace, skill_files
from debriefd.sources.projects import guess_root
from debriefd.sources.registry import AGENTS, client_for, source_for
from debriefd.store.exclusions import ExcludedFolders

_SKILL_NAME = re.compile(r"\w[\w. -]{0,127}")
_LINKED = re.compile(r"[\w./-]+\.md\b")
_SOURCE = re.compile(r"(?i)(?:<!-- *source:|generated (?:\S+ ){0,3}from) +`?([\w./-]+\.md)\b")
_NO_FOLDER = "The project's folder was not found, so the files in it were not checked."
_NO_SKILL = "The skill's file was not found, so it was not checked."

_Recorded = tuple[tuple[Path, str | None], ...]


class Citation(NamedTuple):
    document: Document
    passage: Passage


@dataclass(frozen=True, eq=False)
class Audience:
    """An agent in one session, as a reader of instruction files."""

    name: str
    loads: frozenset[str]
    """The paths of the documents that it reads."""
    home: Document
    """Where a new rule for the project goes. It need not exist, and has no path if the folder is unknown."""
    everywhere: Document
    """Where a new rule for all projects goes."""
    imports: bool = False
    """Whether a line `@path` in `home` makes it read another file."""
    skill: Document | None = None
    """The file of the skill that was active."""
    last_lines: Mapping[str, int] = field(default_factory=dict)
    """By path, for a file that the client cuts short: the last line that it takes."""
    recorded: frozenset[str] = frozenset()
    """The statements that the transcript shows it was given."""
    superseded: frozenset[str] = frozenset()
    """Those of `loads` of which it was given no more than `recorded`, whatever they hold now."""
    unread: bool = False
    """A file that it loads could not be read, so there is no telling that a rule is absent."""
    notes: Mapping[str, str] = field(default_factory=dict)
    """By path: what to know before editing that file."""
    drops_front_matter: bool = False
    local: Document | None = None
    """Where a rule goes that is for this project, and for no teammate."""
    scoped_rule: tuple[str, str] | None = None
    new_skill: str = ""
    """The file of a new skill from the project's root, with `{}` for its name."""

    def saw(self, citation: Citation) -> bool:
        document, passage = citation.document, citation.passage
        if passage.statement in self.recorded:
            return True
        assumed = document.path in self.loads and document.path not in self.superseded and not document.former
        return assumed and not self.cuts(citation) and not self.drops(citation)

    def drops(self, citation: Citation) -> bool:
        return self.drops_front_matter and citation.passage.line <= citation.document.front_matter

    def cuts(self, citation: Citation) -> bool:
        return citation.passage.line > self.last_lines.get(citation.document.path, math.inf)


@dataclass(frozen=True, eq=False)
class InstructionSet:
    """The files that bear on one project, and what each session was given of them."""

    documents: tuple[Document, ...]
    """The most particular first: a skill's, the project's, the user's."""
    audiences: Mapping[Evidence, Audience] = field(default_factory=dict)
    caveat: str = ""
    """Why a rule that seems absent may not be."""

    def saw(self, evidence: Evidence, citation: Citation) -> bool:
        """Whether the agent had been given the passage at that time."""
        return self.audiences[evidence].saw(citation)

    def readers_of(self, evidence: Sequence[Evidence]) -> list[Audience]:
        """The agents that `evidence` is about, the commonest first, each as it last was."""
        known = [each for each in evidence if each.session.agent in AGENTS]
        own = [self.audiences[each] for each in known or evidence]
        latest = {audience.name: audience for audience in own}
        return [latest[name] for name, _ in Counter(audience.name for audience in own).most_common()]

    @cached_property
    def by_name(self) -> dict[str, list[Citation]]:
        """The places that have each wording."""
        found: dict[str, list[Citation]] = {}
        for citation in self.citations:
            found.setdefault(citation.passage.name, []).append(citation)
        return found

    @cached_property
    def citations(self) -> tuple[Citation, ...]:
        return tuple(Citation(each, passage) for each in self.documents for passage in each.passages)

    @cached_property
    def _counts(self) -> Counter[str]:
        return Counter(term for citation in self.citations for term in citation.passage.terms)

    def weight(self, terms: frozenset[str]) -> float:
        """A term counts 1 if one passage has it, and less the more of them do."""
        return math.fsum(1 / (1 + math.log10(max(self._counts[term], 1))) for term in terms)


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
    """Reads each instruction file once."""

    def __init__(self, config: Config) -> None:
        self.files = InstructionFiles()
        self._config, self._excluded = config, ExcludedFolders(config)
        self._had = cache(self._find)
        self._recorded, self._top = cache(_parse_recorded), cache(_top_of)
        self.skill = cache(self._find_skill)
        self._statements = cache(lambda *had: frozenset(p.statement for each in had for p in each.passages))

    def for_project(
        self, project: Project, evidence: Sequence[Evidence] = (), *, skills: bool = True
    ) -> InstructionSet:
        """The project's instructions, its skills among them, and what was given at each piece of `evidence`.

        Where its folder is not known, only the user's own.
        """
        is_known = os.path.isabs(project.root) and not self._excluded.excludes(project.root)
        root = project.root if is_known else ""
        states: dict[tuple[Digest, int, str], _Had] = {}
        own = {}
        for each in evidence:
            count = bisect_right(each.session.files, each.time, key=lambda file: file.time)
            if (state := (each.session, count, each.skill)) not in states:
                states[state] = self._had(self._session(*state, root))
            own[each] = states[state]
        at_root = Workplace((Path(root),) if root else ())
        everyone = [*states.values(), *(self._had(_Session(agent, at_root)) for agent in AGENTS)]
        documents = [document for had in everyone for document in had.documents]
        documents = list(dict.fromkeys([*documents, *(self._skills_in(root) if root and skills else ())]))
        recorded = dict.fromkeys(document for had in everyone for document in had.recorded)
        caveat = "" if may_be_folder(root) else _NO_FOLDER
        if project.name.startswith("skill "):
            caveat = "" if all(had.audience.skill for had in own.values()) else _NO_SKILL
        audiences = {each: had.audience for each, had in own.items()}
        return InstructionSet((*documents, *_former(recorded, documents)), audiences, caveat)

    def _skills_in(self, root: str) -> list[Document]:
        """The project's own skills and commands. A team may keep a rule there, and in no other file."""
        places = (file for agent in AGENTS for file in client_for(agent).skill_files([], "_", [Path(root)]))
        inside = (file.path.relative_to(root) for file in places if file.path.is_relative_to(root))
        patterns = dict.fromkeys(str(path).replace("/_", "/*") for path in inside)
        found = (path for pattern in patterns for path in self.files.matching(Path(root), pattern))
        return [self.files.document(path) for path in found]

    def _session(self, session: Digest, files: int, skill_name: str, root: str) -> _Session:
        """As it was when it had met this many of its files."""
        agent = session.agent if session.agent in AGENTS else AGENTS[0]
        home = self._home_of(agent, session.path)
        skill = self.skill(agent, skill_name, root, home)
        if not root:
            return _Session(agent, Workplace(home=home), skill=skill)
        top = self._top(session.cwd or root, root)
        begun = _in_root(session.cwd or root, top, root)
        folders = tuple(each for each in (begun, *begun.parents) if each.is_relative_to(root))
        known = (file for file in session.files[:files] if os.path.isabs(file.path))
        met = [(_in_root(file.path, top, root), file) for file in known]
        touched = {path for path, file in met if not file.loaded and path.is_relative_to(root)}
        recorded = {path: file.content for path, file in met if file.loaded}
        place = Workplace(folders or (Path(root),), tuple(sorted(touched)), home)
        return _Session(agent, place, tuple(recorded.items()), skill)

    def _home_of(self, agent: str, transcript: str) -> Path | None:
        """A root that the config names lies in the client's own folder, as its usual one does."""
        usual = Config().roots_of(agent)
        for root in self._config.roots.get(agent, ()) if transcript else ():
            is_alike = root not in usual and any(root.name == each.name for each in usual)
            if is_alike and Path(transcript).is_relative_to(root):
                return root.parent
        return None

    def _find(self, session: _Session) -> _Had:
        client, files = client_for(session.agent), self.files
        loading = client.loading(session.place, files)
        # A client may record only the files that it loads in mid-session. Then its rules give the others.
        named = [] if client.joins_instructions else [path for path, _ in session.recorded]
        joined = client.joins_instructions and bool(session.recorded)
        complete = joined or not set(named).isdisjoint(loading.at_start)
        skill = self._with_links(session.skill.path) if session.skill else []
        by_rules = [*loading.later, *loading.at_start]
        whole = [path for path, text in session.recorded if text is not None and not _is_cut(text)]
        in_part = [path for path, _ in session.recorded if path not in whole]
        inferred = loading.unrecorded if complete and not (joined and in_part) else by_rules
        assumed = [path for path in (*skill, *in_part, *inferred) if joined or path not in whole]

        def paths(chosen: Iterable[Path]) -> frozenset[str]:
            return frozenset(files.document(path).path for path in chosen)

        loaded = [*skill, *named, *by_rules]
        documents = [files.document(path) for path in (*loaded, *loading.skipped)]
        recorded = [self._recorded(path, text) for path, text in session.recorded if text]
        notes = {**loading.notes, **dict.fromkeys(skill, session.skill.note if session.skill else "")}
        home = loading.project_file
        if home and not may_be_folder(str(session.place.root)):
            home = next((path for path in named if path.parent == session.place.root), home)
        if home and (source := self._source_of(home)):
            notes[source] = f"{home.name} is generated from that file, so generate it again afterwards."
            home = source
        places = (str(each.path) for each in client.skill_files([], "{}", [Path()]))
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
            loading.drops_front_matter,
            files.document(loading.local_file) if loading.local_file else None,
            loading.scoped_rule,
            next((each for each in places if each.endswith("SKILL.md") and not os.path.isabs(each)), ""),
        )
        return _Had(audience, [document for document in documents if document.passages], recorded)

    def _source_of(self, path: Path) -> Path | None:
        """What a generated file is made from, if it names a file of its project."""
        named = _SOURCE.findall(self.files.text(path)) if self.files.document(path).is_generated else []
        sources = (Path(os.path.normpath(path.parent / name)) for name in named)
        inside = (each for each in sources if each.is_relative_to(path.parent) and each != path)
        return next(filter(self.files.exists, inside), None)

    def _find_skill(self, agent: str, name: str, root: str, home: Path | None = None) -> SkillFile | None:
        """`name` may be `plugin:skill`. Agents borrow each other's skills, so all their folders are tried."""
        parts = name.lstrip("/").split(":")
        if not all(map(_SKILL_NAME.fullmatch, parts)):
            return None
        roots = [Path(root)] if root else []
        clients = map(client_for, dict.fromkeys((agent, *AGENTS)))
        files = (file for client in clients for file in client.skill_files(parts[:-1], parts[-1], roots))
        own = skill_files([home] if home else [], parts[:-1], parts[-1])
        return next((file for file in (*own, *files) if self.files.exists(file.path)), None)

    def _with_links(self, skill: Path) -> list[Path]:
        """A skill's file, and the Markdown files of its folder that it names."""
        text = "\n".join(passage.text[:1000] for passage in self.files.document(skill).passages)
        linked = (Path(os.path.normpath(skill.parent / link)) for link in _LINKED.findall(text))
        folder = os.path.realpath(skill.parent)
        inside = (each for each in linked if Path(os.path.realpath(each)).is_relative_to(folder))
        return [skill, *filter(self.files.exists, dict.fromkeys(inside))]


def _top_of(cwd: str, root: str) -> str:
    """The top of the worktree in which a session began. Of one that is gone, the best guess."""
    below = Path(cwd).is_relative_to(root) and guess_root(cwd) == cwd
    return worktree_of(cwd) or (root if below else cwd)


@lru_cache(4096)
def _in_root(path: str, top: str, root: str) -> Path:
    """The files of the worktree at `top` stand for the repository's, which outlives it."""
    file = Path(os.path.normpath(path))
    return root / file.relative_to(top) if file.is_relative_to(top) else file


def _is_cut(text: str) -> bool:
    return full_length(text) > len(text)


def _parse_recorded(path: Path, text: str) -> Document:
    return parse(str(path), "\n".join(masked_lines(text.rpartition("\n")[0] if _is_cut(text) else text)))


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
