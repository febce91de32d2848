"""What `guard suggest` offers: guards for lessons, and for a project's instruction files.

The model drafts them, and those are kept that hold up.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from msgspec import defstruct, to_builtins

from debriefd.config import Config
from debriefd.core.acts import Act, Edit
from debriefd.core.text import one_line
from debriefd.guards.engine.guard import LISTS, Guard
from debriefd.guards.engine.judge import before_call, moves
from debriefd.guards.engine.places import Place
from debriefd.guards.files import BadGuard, guard_from
from debriefd.guards.offers import certain_for, certain_guards, for_lesson, is_users_own, source_of
from debriefd.llm.base import Model, ModelError
from debriefd.outputs.phrasing import from_home, plural
from debriefd.reflect.history import Project
from debriefd.reflect.instruction_files import masked_lines
from debriefd.reflect.instructions import Library
from debriefd.reflect.lesson import Lesson
from debriefd.sources.projects import project_of

_INSTRUCTIONS = """\
You turn a developer's rules for a coding agent into guards: checks that a program applies to each of \
the agent's shell commands and file edits. The data has numbered lines: those of an instruction file, or \
corrections that the developer keeps making. Go through all of them, and draft a guard for every rule \
that can be checked in one of the five ways below. A guard that objects to allowed work is worse than \
none, so make each exactly as wide as its rule.

Leave unused lists empty. The items of a list are alternatives.

1. A forbidden command: `forbid`, with optional `unless`. A pattern is a program and further words, which \
must all be among the command's words; other flags and arguments may come between. `git push --force` \
fits `git -C api push origin main --force`, but neither `--force-with-lease` nor `-f`, so \
list each spelling. `*` is a wildcard within a word. \
Chains, `sudo`, `npx`, `uv run`, `python -m`, `bash -c` and a program's folder \
are seen through, so `pytest` also fits `uv run pytest`; a wrapper can itself be the program (`npx`). `npm \
run x` and `npm x` are the same, as for pnpm, yarn and mise. No operators. A command that has the words of \
an `unless` item anywhere, wrappers and NAME=value settings included, is allowed: for "always run pytest \
through uv", forbid `pytest` unless `uv run`. `bun test` also fits `bun run test`, unless `run`. For "use X" \
where X has well-known rivals (a package manager, a test runner, a formatter), forbid the rivals.
2. A protected path: `protect`, globs from the project's root as in .gitignore (`gen/**`, `*.lock`, \
`*.{ts,tsx}`; `!glob` makes an exception). It covers edits, new files, and plain shell writes such as `>`, \
`sed -i` and `rm`, but not reads nor what a generator or package manager writes. Use it for generated, \
vendored and frozen files, and for files that must not be created.
3. Forbidden text: `forbid_text`, Python regular expressions (^ and $ fit each line), in the `files` \
that the globs name. It is broken when an edit adds a match. An edit may be a fragment of a line. No \
repeat or choice inside a repeated group. Use it for banned imports, calls, syntax, names, classes and \
characters. Except with `!glob` the files where the rule allows it.
4. A step that must pass before a command: `require`, `before` (such as `git commit`, `git push`, `gh pr \
create`) and `after`, the globs of the files whose edit makes the step due (`**` for any file). With `after` \
empty it is due even if nothing was edited, as before a release.
5. A step that must follow an edit before the agent ends its turn: `require` and `after`, with no `before`. \
Use it for "after changing X, run Y" and "before you finish, run Y", but not where the rule ties the step \
to a commit or a pull request.

For 4 and 5, make one guard for each step that is required. List in `require` every command that does that \
step, including those that the lines say contain it (`make check` that runs the tests), each in its \
shortest form. If the rule is about code, keep `after` to code.

`branches` limits any guard to some branches: "never commit to main" is forbid `git commit` on `main`, and \
a push to main from elsewhere is a second guard, forbid `git push main` or `git push *:main`.

Draft nothing for: a list of available commands or a description that demands nothing; a preference with \
exceptions that a program cannot see ("avoid", "where possible", "unless necessary"); what is allowed once \
the user asks or agrees; the wording of commit messages; text that must be present. Where one line makes \
an exception to another, honour it.

For each guard give `line`, the number of the line that states the rule; `id`, a short name with dashes; \
`say`, one sentence that tells the agent what to do instead; and for kinds 1 and 3 `example`, a command or a \
piece of text that breaks it (empty for the others)."""

_KEYS = [key for key in LISTS if key != "projects"]
_Row = defstruct(
    "_Row", [("line", int), ("id", str), *((key, list[str]) for key in _KEYS), ("say", str), ("example", str)]
)
_Rows = defstruct("_Rows", [("guards", list[_Row])])  # type: ignore[valid-type]
Warn = Callable[[str], None]
_OVERHEAD = 12
"""Characters of JSON around a line."""


def for_lessons(model: Model | None, lessons: Sequence[Lesson], warn: Warn) -> Iterator[Guard]:
    drafts = draft(model, "corrections", [_in_a_line(lesson) for lesson in lessons], warn)
    for number, lesson in enumerate(lessons, 1):
        drafted = [for_lesson(guard, lesson) for line, guard in drafts if line == number]
        yield from drafted or certain_for(lesson)


def for_instructions(model: Model | None, config: Config, folder: str, warn: Warn) -> Iterator[Guard]:
    """From the files that an agent in `folder` is given, the user's own among them."""
    library, project = Library(config), project_of(folder)
    for document in library.for_project(Project(project.name, project.root), skills=False).documents:
        lines = masked_lines(library.files.text(Path(document.path)))
        drafts = draft(model, from_home(document.path), lines, warn)
        for passage in document.passages:
            if passage.speaks and all(line != passage.line for line, _ in drafts):
                drafts += ((passage.line, guard) for guard in certain_guards(passage.statement))
        projects = () if is_users_own(document.path) else (project.name,)
        for line, guard in drafts:
            yield guard._replace(projects=projects, source=source_of(document.path, line))
    for warning in library.files.warnings:
        warn(warning)


def draft(model: Model | None, name: str, lines: Sequence[str], warn: Warn) -> list[tuple[int, Guard]]:
    """Guards for these lines, each after the number of its own, from 1."""
    if model is None:
        return []
    sound, faults = list[tuple[int, Guard]](), []
    for batch in _batches(lines, model.context_chars - len(name) - 100):
        try:
            answer = model.ask(_INSTRUCTIONS, {"from": name, "lines": batch}, _Rows)
        except ModelError as error:
            warn(f"the model drafted nothing{' more' * bool(sound)} for {name}: {error}")
            break
        for row in to_builtins(answer)["guards"]:
            try:
                sound.append((row["line"], _checked(row, batch)))
            except BadGuard as fault:
                faults.append(str(fault))
    if faults:
        warn(f"{plural(len(faults), 'draft')} for {name} did not hold up: {one_line(faults[0], 160)}")
    return sound


def _batches(lines: Sequence[str], room: int) -> Iterator[dict[str, str]]:
    batch: dict[str, str] = {}
    used = 0
    for number, whole in enumerate(lines, 1):
        if line := whole.rstrip()[: room // 2]:
            cost = len(line) + line.count('"') + line.count("\\") + _OVERHEAD
            if batch and used + cost > room:
                yield batch
                batch, used = {}, 0
            batch[str(number)] = line
            used += cost
    if batch:
        yield batch


def _checked(row: dict[str, Any], batch: dict[str, str]) -> Guard:
    if str(row["line"]) not in batch:
        raise BadGuard("line", "it cites a line that is not there")
    guard = guard_from({key: row[key] for key in ("id", "say", *_KEYS) if row[key]})
    if guard.kind in ("command", "text"):
        act = Act(row["example"]) if guard.forbid else Act(edits=(Edit("file", row["example"]),))
        anywhere = guard._replace(branches=(), files=())
        if not any(each.broke for each in before_call([anywhere], moves(act, Place("/p", "/p")), {})):
            raise BadGuard("", f"{guard.id} does not catch its own example")
    return guard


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
