"""What `guard suggest` offers: guards for lessons, and for a project's instruction files."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from debriefd.config import Config
from debriefd.core.text import one_line
from debriefd.guards.certain import certain_guards
from debriefd.guards.drafting import Draft, draft
from debriefd.guards.engine.guard import Guard
from debriefd.guards.offers import certain_for, for_lesson, is_users_own, source_of
from debriefd.llm.base import Model, ModelError
from debriefd.outputs.phrasing import from_home, plural
from debriefd.reflect.history import Project
from debriefd.reflect.instruction_files import masked_lines
from debriefd.reflect.instructions import Library
from debriefd.reflect.lesson import Lesson
from debriefd.sources.projects import project_of


class Suggester:
    def __init__(self, config: Config, model: Model | None, warn: Callable[[str], None]) -> None:
        self._config, self._model, self._warn = config, model, warn

    def for_lessons(self, lessons: Sequence[Lesson]) -> Iterator[Guard]:
        drafts = self._drafts("corrections", [_in_a_line(lesson) for lesson in lessons])
        for number, lesson in enumerate(lessons, 1):
            drafted = [for_lesson(each.guard, lesson) for each in drafts if each.line == number]
            yield from drafted or certain_for(lesson)

    def for_instructions(self, folder: str) -> Iterator[Guard]:
        """From the files that an agent in `folder` is given, the user's own among them."""
        library, project = Library(self._config), project_of(folder)
        for document in library.for_project(Project(project.name, project.root), skills=False).documents:
            drafts = self._drafts(
                from_home(document.path), masked_lines(library.files.text(Path(document.path)))
            )
            drafts += [
                Draft(passage.line, guard)
                for passage in document.passages
                if passage.speaks and not any(each.line == passage.line for each in drafts)
                for guard in certain_guards(passage.statement)
            ]
            projects = () if is_users_own(document.path) else (project.name,)
            for line, guard in drafts:
                yield guard._replace(projects=projects, source=source_of(document.path, line))
        for warning in library.files.warnings:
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


def _in_a_line(lesson: Lesson) -> str:
    said = " ".join(f"“{entry.quote}”" for entry in lesson.entries[::-1][:3])
    rule = lesson.text if lesson.cause.verdict == "absent" else lesson.cause.quoted
    return one_line(f"{lesson.title}. The rule: {rule} The developer said: {said}", 1500)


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
