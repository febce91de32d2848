"""Has the model draft guards, and keeps those that hold up."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from msgspec import defstruct, to_builtins

from debriefd.core.acts import Act, Edit
from debriefd.guards.engine.guard import LISTS, BadGuard, Guard, guard_from
from debriefd.guards.engine.judge import before_call, moves
from debriefd.guards.engine.places import Place
from debriefd.llm.base import Model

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
_OVERHEAD = 12
"""Characters of JSON around a line."""


class Draft(NamedTuple):
    line: int
    guard: Guard


class Drafts(NamedTuple):
    sound: list[Draft]
    faults: list[str]
    """Why each of the others was dropped."""


def draft(model: Model, name: str, lines: Sequence[str]) -> Drafts:
    """Guards for these lines, which are numbered from 1. Raises `ModelError`."""
    drafts = Drafts([], [])
    for batch in _batches(lines, model.context_chars - len(name) - 100):
        for row in to_builtins(model.ask(_INSTRUCTIONS, {"from": name, "lines": batch}, _Rows))["guards"]:
            try:
                if str(row["line"]) not in batch:
                    raise BadGuard("line", "it cites a line that is not there")
                drafts.sound.append(Draft(row["line"], _checked(row)))
            except BadGuard as fault:
                drafts.faults.append(str(fault))
    return drafts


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


def _checked(row: dict[str, Any]) -> Guard:
    guard = guard_from({key: row[key] for key in ("id", "say", *_KEYS) if row[key]})
    if guard.kind in ("command", "text"):
        act = Act(row["example"]) if guard.forbid else Act(edits=(Edit("file", row["example"]),))
        anywhere = guard._replace(branches=(), files=())
        if not any(each.broke for each in before_call([anywhere], moves(act, Place("/p", "/p")), {})):
            raise BadGuard("", f"{guard.id} does not catch its own example")
    return guard
