"""What `guard suggest` offers: guards for reflection's findings, and for a project's instruction files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from debriefd.config import Config
from debriefd.core.secrets import mask
from debriefd.core.text import one_line
from debriefd.guards.certain import certain_guards
from debriefd.guards.drafting import Draft, draft
from debriefd.guards.engine.guard import Guard
from debriefd.guards.offers import certain_for, for_finding, is_users_own, source_of
from debriefd.llm.base import Model, ModelError
from debriefd.outputs.phrasing import plural
from debriefd.reflect.instruction_files import InstructionFiles
from debriefd.reflect.instructions import Library
from debriefd.reflect.report.text import from_home
from debriefd.reflect.report.topics import Topic
from debriefd.sources.projects import project_of


class Suggester:
    def __init__(self, config: Config, model: Model | None, warn: Callable[[str], None]) -> None:
        self._config, self._model, self._warn = config, model, warn

    def for_findings(self, topics: Sequence[Topic]) -> Iterator[Guard]:
        drafts = self._drafts("corrections", [_in_a_line(topic) for topic in topics])
        for number, topic in enumerate(topics, 1):
            drafted = [for_finding(each.guard, topic) for each in drafts if each.line == number]
            yield from drafted or certain_for(topic)

    def for_instructions(self, folder: str) -> Iterator[Guard]:
        """From the files that an agent in `folder` is given, the user's own among them."""
        library, files, project = Library(self._config), InstructionFiles(), project_of(folder)
        for document in library.for_project(project.root, name=project.name).documents:
            # Line by line, so that masking moves no line.
            lines = [mask(line) for line in files.text(Path(document.path)).split("\n")]
            drafts = self._drafts(from_home(document.path), lines)
            drafts += [
                Draft(passage.line, guard)
                for passage in document.passages
                if passage.speaks and not any(each.line == passage.line for each in drafts)
                for guard in certain_guards(passage.statement)
            ]
            projects = () if is_users_own(document.path) else (project.name,)
            for line, guard in drafts:
                yield guard._replace(projects=projects, source=source_of(document.path, line))
        for warning in library.warnings:
            self._warn(warning)

    def _drafts(self, name: str, lines: Sequence[str]) -> list[Draft]:
        if self._model is None:
            return []
        try:
            sound, faults = draft(self._model, name, lines)
        except ModelError as error:
            self._warn(f"the model drafted nothing for {name}: {error}")
            return []
        if faults:
            self._warn(
                f"{plural(len(faults), 'draft')} for {name} did not hold up: {one_line(faults[0], 160)}"
            )
        return sound


def _in_a_line(topic: Topic) -> str:
    said = " ".join(f"“{entry.quote}”" for entry in topic.newest_first[:3])
    rule = topic.cause.quoted or topic.cause.rule
    return one_line(f"{topic.subject}. The rule: {rule} The developer said: {said}", 1500)


def new_ones(drafts: Sequence[Guard], known: Sequence[Guard]) -> list[Guard]:
    """Without those that check what another does, and each with an id of its own."""

    def what(guard: Guard) -> str:
        return guard._replace(projects=()).check

    found: list[Guard] = []
    for guard in drafts:
        others = (*known, *found)
        if not any(what(each) == what(guard) and each.projects in ((), guard.projects) for each in others):
            ids = (guard.id, *(f"{guard.id[:58]}-{n}" for n in range(2, len(others) + 3)))
            found.append(guard._replace(id=next(id for id in ids if all(id != each.id for each in others))))
    return found
