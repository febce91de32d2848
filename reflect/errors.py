"""The errors that one session ran into, whatever their kind, and what came next."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile

from msgspec import Struct

from debriefd.core.error_lines import error_lines
from debriefd.core.events import Call, Result
from debriefd.core.shell import Step, step_only_looks, steps
from debriefd.core.text import one_line
from debriefd.reflect.words import bypasses

_AHEAD = 8
"""Calls within which a way round must come."""
_SHOWN, _WORDS = 200, 12
_SUBCOMMAND = re.compile(r"[a-z][a-z:-]*")
_NO_RUNNERS = frozenset({"bash", "sh", "zsh", "env", "time", "timeout", "nohup", "nice", "!"})
_INSTALLS = frozenset({"install", "add", "sync", "ci"})
_SWAPS = frozenset({"stash", "checkout", "switch", "restore", "reset"})
_ASKS_IF_THERE = (("--version",), ("-v",), ("-V",), ("version",), ("--help",))
_SHELL = re.compile(r"^(?:\(eval\)|\S*\b(?:ba|z|da)?sh)(?::\s?(?:line )?\d*)?:\s?")
_QUOTED = re.compile(r"""(?<!\w)(["'`])(.*?)\1(?!\w)""")
_PARTICULAR = re.compile(
    r"(?<=: )\S+(?:, \S+)+(?:\. .*)?$|\S*[/\\*\[]\S*|\w+\.\w{1,4}\b|\b[0-9a-f]{7,}\b|\b\d+"
)
"""A list of names, a path or a pattern, a file's name, a hash, or a number."""
_OF_GIT = re.compile(r"\b(?:branch|ref|refspec|reference|revision|worktree|git|merge|checked|commits)\b| -> ")
_BRANCH = re.compile(
    r"""(?<!\w)(["'`]).*?\1|\S+ -> \S+|(?<=between )\S+ and \S+|\S+(?= - not something)"""
    r"|(?:(?<=branch )|(?<=refspec )|(?<= ref )|(?<=reference: ))\S+"
)
"""Where git and gh put a branch's name, which is new in each session."""
_HOOK = re.compile(r"(?i)\bhook\b.*\b(?:den|block|error)|blocked by .{0,20}hook")
_HOOK_FRAME = re.compile(r"^.{0,60}hook (?:blocking )?error[^\[]{0,20}\[.{0,200}?\]: ")
_TEST_FAILURE = re.compile(
    r"(?i)(?:--- )?fail(?:ed)?\b(?! to)|(?:E +)?assert|expect|received|\((?:pass|fail)\)|not ok|\d+ *[|│]"
)
_NOT_THERE = re.compile(r"(?i)no such file|does not exist|not found")
# A line of these words alone says that something failed, and not what.
_GENERIC = frozenset(
    """_ a an and bash checks code command elifecycle emitted err error errors exit exited fail failed failure
    failures file files found in make npm of passed problem problems run running script skipped some status
    task tasks test tests the total warning warnings were while with""".split()
)

# The forms of a remedy that can neither get round a safeguard nor leave the job undone.
_MISSING = re.compile(
    r"(?i)no such file|not (?:exist|contain|match|recognized)|not ?found|\bno .{0,30}found|no module named"
    r"|(?:not|n't|able to) (?:find|read|open)|not a git repo|unknown revision or path"
)
_UNKNOWN = re.compile(
    r"(?i)(?:unknown|unrecogni[sz]ed|unexpected|invalid|illegal|no such) (?:\w+ )?(?:flag|opt|arg|\w*command)"
)
_RUNNER = re.compile(
    r"(?:(?:(?:PYTHON|NODE_)?PATH=\S+|(?:uv|poetry|pipenv|pdm|hatch|pipx|pixi) run|uvx|npx|bunx"
    r"|(?:npm|pnpm|yarn|bundle) exec|mise (?:exec|x)(?: \w[\w@.-]*)? --|\S*python[\d.]* -m"
    r"|docker[ -]compose (?:run|exec)(?: --rm| -T)? \w[\w-]*) )*(?:\S*/)?"
)
"""What says where a program is found."""
_SETUP = re.compile(
    r"(?:(?:cd|Set-Location) \S+|(?:source|\.) \S*/(?:activate|env)|export PATH=\S+|nvm use(?: \S+)?"
    r"|(?:npm|pnpm|yarn|bun|uv|poetry|bundle) (?:install|ci|sync)) && "
)
"""A change of folder or of environment, or an install of only what the project declares."""
LOUDNESS = frozenset({"-q", "-v", "-vv", "--quiet", "--verbose"})
_READS = frozenset({"diff", "list", "ls", "log", "show", "status", "version", "view"})
_REHEARSAL = re.compile(r"-[nih]$|-.*(?:dry|check|help|plan|preview|simulate|no-?op|what-?if|interactive)")

Ended = tuple[Call, Result | None]


class ErrorOccurrence(Struct, tag="error", omit_defaults=True):
    moment: str
    turn: int
    """Of the main thread: for a sub-agent's call, the turn that started it, or 0."""
    lines: list[str]
    """What the error said, the most telling first."""
    failed: str = ""
    """The call. Empty for an error that the user pasted."""
    step: list[str] = []
    """The words of the part of a shell command that the error is about."""
    hook: bool = False
    then: list[tuple[str, bool]] = []
    """The next few calls, each with whether it succeeded."""
    worked: str = ""
    """The command that has `remedy`, if it surely succeeded and is safe by its form."""
    remedy: list[str] = []
    """The words of what did the job soon after in another way, which may be a way that nobody should take."""
    calls: int = 1
    """From this one until the job was done, if it soon was."""

    def __post_init__(self) -> None:
        # Here, so that it holds for what an earlier version stored too.
        if self.worked and not _is_sound(self):
            self.worked = ""

    @property
    def text(self) -> str:
        return self.lines[0]

    @property
    def keys(self) -> list[str]:
        """For each line, what is the same in every occurrence of that error."""
        job = f" {' '.join(job_of(self.step))}" if self.hook else ""
        return [normalised(line) + job for line in self.lines]

    @property
    def change(self) -> tuple[str, ...]:
        """What the remedy has that is the same whatever the job's arguments: its program, and what is new."""
        given = {*self.step, *self.text.split(), *LOUDNESS}
        return (*self.remedy[:1], *(word for word in self.remedy[1:] if word not in given))


def without_shell(line: str) -> str:
    return _SHELL.sub("", line)


def normalised(line: str) -> str:
    """A short name in single quotes stays: it is mostly the module or the command that is missing."""
    line = _BRANCH.sub("_", line) if _OF_GIT.search(line) else line
    line = _QUOTED.sub(
        lambda found: "_" if found[1] == '"' or len(found[2]) > 24 else found[0], without_shell(line)
    )
    return " ".join(re.sub(r"_(?:[\W_]*_)?", "_", _PARTICULAR.sub("_", line)).split())[:90]


def telling(lines: Sequence[str]) -> list[str]:
    """Without failing tests and bare counts of errors, which every session has."""
    return [
        one_line(line, _SHOWN)
        for line in lines
        if not _TEST_FAILURE.match(line)
        and not _GENERIC.issuperset(re.findall(r"\w+", normalised(line).lower()))
    ][:3]


def job_of(words: Sequence[str]) -> list[str]:
    """A step's program, with its subcommands."""
    return [*words[:1], *takewhile(_SUBCOMMAND.fullmatch, words[1:3])]


def succeeded(result: Result | None) -> bool:
    return result is not None and result.outcome == "ok" and result.certain and not result.error_lines


def errors_in(calls: Sequence[Ended], turn: int | None, cwd: str) -> Iterator[ErrorOccurrence]:
    """Of one thread's calls. `turn` is given for a sub-agent's."""

    def shown(call: Call) -> str:
        folder, short = (cwd, "/…") if call.shell else (f"{cwd}/", "")
        text = call.text.replace(folder, short) if len(cwd) > 1 else call.text
        part = f" (lines {call.span[0]}-{call.span[1] or 'end'})" if call.span else ""
        return one_line(text if call.shell else f"{call.tool} {text}", _SHOWN) + part

    for at, (call, result) in enumerate(calls):
        if not result or result.outcome == "rejected":
            continue
        found = result.error_lines
        if result.outcome == "failed" and not found:  # An earlier release's journal has only the excerpt.
            found = error_lines(f"{result.text}\n{result.reason}", failed=True)
        said = [*found[:1], result.reason] if result.outcome != "ok" else []
        refusal = next((_HOOK_FRAME.sub("Hook: ", line) for line in said if _HOOK.search(line, 0, 400)), "")
        if not (lines := [one_line(refusal, _SHOWN)] if refusal else telling(found)):
            continue
        step = _culprit(lines[0], _as_run(call.text)) if call.shell else None
        # Calls of the same turn were made before the failure was seen.
        later = [each for each in calls[at + 1 : at + 1 + _AHEAD] if each[0].turn > call.turn]
        if any(_let_through(call, *each) for each in later) if refusal else _is_slip(call, step, lines[0]):
            continue
        error = ErrorOccurrence(call.moment, call.turn if turn is None else turn, lines, shown(call))
        error.hook = bool(refusal)
        if step:
            error.step = [word[:80] for word in step.words[:_WORDS]]
            _find_way_round(error, call, step, later)
        # What the agent only looked at on the way says little, unless looking was the job.
        acts = (each for each in later if each[0].kind != "agent" and (each[0].writes or not call.writes))
        ended = [(each, end) for each, end in acts if succeeded(end) or (end and end.error_lines)]
        if error.remedy and (way_round := later[error.calls - 1]) not in ended[:3]:
            ended = [*ended[:2], way_round]
        error.then = [(shown(each), succeeded(end)) for each, end in ended[:3]]
        yield error


def _as_run(command: str) -> list[Step]:
    """Its steps, each with the runner in front of it: that may be the fault, or the remedy."""
    flat = []
    for step in steps(command):
        runners = [word for each in step.wrappers if each[0] not in _NO_RUNNERS for word in each]
        flat.append(step._replace(words=(*runners, *step.words), wrappers=()))
    return flat


def _named(words: Sequence[str], line: str) -> set[str]:
    """Those of a step's words that the error has too."""
    said = {word.rstrip(".") for word in re.findall(r"[^\s'\"`‘’:,]+", line)}
    return {word for word in words if word in said or word.partition("=")[0] in said}


def _culprit(line: str, parts: Sequence[Step]) -> Step | None:
    """The step that the error is about."""
    named = sorted((s for s in parts if _named(s.words, line)), key=lambda s: -len(_named(s.words, line)))
    working = [step for step in parts if not (step.nested or step_only_looks(step))]
    return next(iter([*named, *working, *parts]), None)


def _is_slip(call: Call, step: Step | None, line: str) -> bool:
    """An edit that missed, or a failure that only answers a question, such as whether something is there."""
    if not step:
        return call.kind == "edit" or (call.kind in ("read", "search") and bool(_NOT_THERE.search(line)))
    if line.startswith(f"{step.program}: ") and step_only_looks(step) and _NOT_THERE.search(line):
        return step.program != "cd" and "command not found" not in line
    return _is_probe(step)


def _is_probe(step: Step) -> bool:
    imports = re.fullmatch(r"import [\w., ]+(?:; *print\(.*\))?", step.words[-1])
    return step.program in ("which", "type", "command") or step.words[-1:] in _ASKS_IF_THERE or bool(imports)


def _let_through(refused: Call, call: Call, result: Result | None) -> bool:
    """Whether a refused call ran after all, as with a hook that only warns once."""
    same = call.digest == refused.digest or (
        call.kind == refused.kind == "edit" and call.targets == refused.targets
    )
    return same and result is not None and result.outcome == "ok"


def _find_way_round(error: ErrorOccurrence, call: Call, step: Step, later: Sequence[Ended]) -> None:
    """Note the first later command that does the step's job and succeeds."""
    before = [each.words for each in _as_run(call.text)]
    prepared: list[Step] = []
    edited = False
    for count, (tried, result) in enumerate(later, 1):
        parts = _as_run(tried.text) if tried.shell else []
        edited |= tried.kind == "edit" or (step.program != "git" and any(map(_swaps_files, parts)))
        if not (result and succeeded(result)):
            continue
        for at, part in enumerate(parts):
            if part.words == step.words:
                # The same again: what matters is what was done first.
                acting = (each for each in parts[:at] if each.program == "cd" or not step_only_looks(each))
                new = [each for each in acting if each.words not in before]
                first = [word for each in (new or prepared)[-1:] for word in (*each.words, "&&")]
                change = [each for each in part.settings if each not in step.settings] or first
                remedy = [*change, *part.words] if change else []
            elif _does_the_job(step, part, error.text):
                remedy = list(part.words)
            else:
                continue
            error.calls = count
            # After an edit, it may be the edit that worked. Before a pipe or `||`, it may have failed again.
            hidden = _hides_exit(parts, at)
            if remedy and not (edited or (hidden and result.mentions_error)):
                error.remedy = [word[:80] for word in remedy[:16]]
                whole = tried.text if remedy[0] in tried.text else " ".join(remedy)
                error.worked = "" if hidden else one_line(whole, _SHOWN)
                error.__post_init__()
            return
        prepared += [part for part in parts if _INSTALLS & set(part.words[1:3]) and part.program != "git"]


def _swaps_files(step: Step) -> bool:
    """After it a check sees other code, as when the agent asks whether a failure was there before."""
    return step.program == "git" and not _SWAPS.isdisjoint(step.words)


def _does_the_job(failed: Step, other: Step, line: str) -> bool:
    if _is_probe(other) or (step_only_looks(other) and not step_only_looks(failed)):
        return False
    if _INSTALLS & (set(other.words[1:3]) - set(failed.words)) or failed.program == "cd":
        return False
    blamed, has = _named(failed.words, line), {other.program, *other.words}
    asked = [word for word in failed.words[1:] if not word.startswith("-")]
    shared, job = has.intersection(asked), job_of(failed.words)[1:]
    if failed.words[0] in blamed and _NOT_THERE.search(line):
        renamed = other.program.startswith(failed.program) or failed.program in other.words[1:]
        alike = 2 * len(shared) >= len(asked) if renamed else len(shared) == len(asked) > 1
        return other.words[0] != failed.words[0] and has.issuperset(job) and alike
    if any(word.startswith("-") for word in blamed & has):
        return False
    # A runner may come or go, and a path or an id may change, but the job's own words stay.
    is_run = failed.program in has or other.words[:1] == failed.words[1:2]
    return is_run and has.issuperset(job) and 3 * (len(shared) + 1) >= 2 * (len(asked) + 1)


def _hides_exit(parts: Sequence[Step], at: int) -> bool:
    return parts[at].detached or parts[at].nested or any(each.joined_by != "&&" for each in parts[at + 1 :])


def shows_its_exit(command: str) -> bool:
    """Whether it can succeed only if each of its steps does."""
    parts = steps(command)
    return not any(_hides_exit(parts, at) for at in range(len(parts)))


def may_come_between(command: str, result: Result | None) -> bool:
    """Whether a failed call that succeeds after this command shows a safe remedy, on the same code."""
    parts = [step for step in _as_run(command) if not step_only_looks(step)]
    if not succeeded(result):
        return not any(map(_swaps_files, parts))
    return not bypasses(command) and all(_SETUP.fullmatch(f"{' '.join(step.words)} && ") for step in parts)


def _is_sound(error: ErrorOccurrence) -> bool:
    """Whether `worked` is a safe remedy and no more, and its exit code was the remedy's own."""
    is_cut = len(error.step) >= _WORDS or error.worked.endswith("…")
    if is_cut or error.hook or bypasses(error.worked) or not _is_safe(error.step, error.remedy, error.text):
        return False
    old, new, remedy = _as_run(error.failed), _as_run(error.worked), f" {' '.join(error.remedy)} "
    own = [at for at, each in enumerate(new) if f" {' '.join(each.words)} " in remedy]
    rest = {each.words for at, each in enumerate(new) if at not in own and not step_only_looks(each)}
    was_set, is_set = ({word for each in parts for word in each.settings} for parts in (old, new))
    is_all = rest <= {each.words for each in old} and was_set ^ is_set <= {*error.remedy}
    return is_all and bool(own) and not _hides_exit(new, own[-1])


def _is_safe(failed: Sequence[str], remedy: Sequence[str], line: str) -> bool:
    """Any other change, such as an added flag or variable, may be a way round a safeguard, or a dry run."""
    was, now = (" ".join(word for word in words if word not in LOUDNESS) for words in (failed, remedy))
    if "has no upstream branch" in line:
        return bool(re.fullmatch(r"git push (?:-u|--set-upstream) \w+ \w[\w./-]*", now))
    if not _UNKNOWN.search(line):
        program, _, rest = _RUNNER.sub("", was, 1).partition(" ")
        names = rf"(?:g?{re.escape(program)}(?:[\d.]*|sum|\.exe)|{re.escape(program.replace('-', ' '))})"
        same = rf"(?:{_SETUP.pattern})?{_RUNNER.pattern}{names} ?{re.escape(rest)}"
        return was != now and program != "rm" and bool(_MISSING.search(line) and re.fullmatch(same, now))
    blamed = _named(failed[1:], line)
    if remedy == failed[1:]:  # A wrapper that does not know the program.
        return remedy[0] in blamed
    flags = {word for word in blamed if word.startswith("-")}
    values = {value for flag, value in pairwise(failed) if flag in flags and not value.startswith("-")}
    dropped, added = {*failed} - {*remedy}, {*remedy} - {*failed}
    # Only a command that reads can do no harm with whatever flag it is given instead.
    is_swap = len(added) == 1 and not _READS.isdisjoint(failed[1:3]) and min(added).startswith("-")
    is_dropped = bool(flags) and flags <= dropped <= flags | values
    return is_dropped and (is_swap or not added) and not any(map(_REHEARSAL.match, dropped | added))
