"""Which errors and requests recur, and what line would save the detour."""

import time

import msgspec
import pytest

from debriefd.core.shell import steps
from debriefd.reflect.errors import ErrorOccurrence
from debriefd.reflect.words import bypasses
from support.claude import Transcript
from support.cli import run
from support.faults import NO_PYTHON, session, stumbling
from support.judge import reflected

TRACEBACK = "Traceback (most recent call last):\n" + '  File "/srv/shop/app.py", line 3, in <module>\n' * 12
HOOK = "PreToolUse:Bash hook error: [guard.sh]: Commits go on a branch, never on main (pid {n})"


def recurring(home, *transcripts):
    for each in transcripts:
        each.write(home)
    return [each for each in reflected()[0] if each["kind"] == "error"]


def thrice(home, command, output, *then):
    made = [session(n).bash(command.format(n=n), output.format(n=n), 2) for n in (1, 2, 3)]
    for n, each in enumerate(made, 1):
        for later in then:
            each.bash(later.format(n=n))
    return recurring(home, *made)


NO_CARGO = "bash: cargo: command not found"


@pytest.mark.parametrize(
    ("command", "output", "then", "works"),
    [
        ("python j{n}.py", NO_PYTHON, ["ls", "python3 --version", "python3 j{n}.py"], "python3"),
        (
            "cargo build",
            NO_CARGO,
            ["find /opt /usr -name cargo -type f", "/opt/rust/bin/cargo build"],
            "/opt/rust/bin/cargo build",
        ),
        ("cargo build", NO_CARGO, ["find /opt /usr -name cargo -type f", "apt install cargo"], None),
        ("cargo build", NO_CARGO, ["cargo build"], None),
        ("cargo build", NO_CARGO, ["sudo cargo build"], None),
        (
            "pytest t{n}.py",
            "zsh:{n}: command not found: pytest",
            ["which pytest", "uv run pytest t{n}.py"],
            "uv run pytest",
        ),
        (
            "pytest -q",
            "sh: {n}: pytest: not found",
            ["source env/bin/activate && pytest -q"],
            "source env/bin/activate && pytest -q",
        ),
        (
            "npm run lint",
            "sh: eslint: command not found",
            ["npm run build", "npm ci", "npm run lint"],
            "npm ci && npm run lint",
        ),
        (
            "python app.py",
            TRACEBACK + "ModuleNotFoundError: No module named 'babel'",
            ["uv run python app.py"],
            "uv run python app.py",
        ),
        (
            "hub log show {n} --brief",
            "unknown flag: --brief",
            ["hub log show --help", "hub log show {n} --short"],
            "hub log show … --short",
        ),
        ("pytest", "ImportError: No module named 'shop'", ["PYTHONPATH=src pytest"], "PYTHONPATH=src pytest"),
        (
            "git add app/[id{n}].ts",
            "(eval):1: no matches found: app/[id{n}].ts",
            ["git add 'app/[id{n}].ts'"],
            None,
        ),
        (
            "git push",
            "fatal: The current branch work-{n} has no upstream branch.",
            ["git push -u origin work-{n}"],
            "git push -u origin …",
        ),
        (
            "pip install x{n}",
            "error: externally-managed-environment",
            ["pip install --break-system-packages x{n}"],
            None,
        ),
        ("git commit -m x", "error: the linter's cache is locked", ["git commit --no-verify -m x"], None),
        ("lint a", "error: unsorted imports", ["git stash && lint a && git stash pop"], None),
        ("lint a", "error: unsorted imports", ["git stash", "lint a --quiet"], None),
        ("wrap make all", "error: unrecognized subcommand 'make'", ["make all"], "make all"),
        ("cargo build", NO_CARGO, ["$RUST/bin/cargo build"], None),
        ("cargo build", NO_CARGO, ["/opt/{n}/cargo build"], None),
        ("go vet", "go: cannot find main module", ["cd part{n} && go vet"], None),
        ("npm run lint", "sh: eslint: command not found", ["npm ci", "npm run lint | tail"], None),
        ("deploy", "Fehler: Zugriff auf Lager {n} verweigert", [], None),
    ],
)
def test_an_error_of_any_kind_is_named_with_what_did_the_same_job(home, command, output, then, works):
    [fault] = thrice(home, command, output, *then)
    assert output.format(n=3).endswith(fault["error"])
    assert (fault["text"] and fault["text"].partition("what works is ")[2]) == (works and f"`{works}`.")
    assert "find" not in (fault["worked"] or "")


@pytest.mark.parametrize(
    ("tool", "arguments", "output"),
    [
        (
            "Bash",
            {"command": "pnpm -F a lint | tail"},
            '\u2009ERR_PNPM_NO_SCRIPT\u2009 No package has "job{n}"',
        ),
        (
            "Disband",
            {},
            '{"success": false, "message": "Cannot end a team with {n} members: al, bo{n}. Ask them"}',
        ),
    ],
)
def test_an_error_that_is_not_flagged_counts_whatever_it_names(home, tool, arguments, output):
    made = (session(n).call(tool, arguments, output.replace("{n}", str(n))) for n in (1, 2, 3))
    assert [len(each["sessions"]) for each in recurring(home, *made)] == [3]


NO_PYTEST = "bash: pytest: command not found"
NO_FLAG = "error: unknown flag: {}".format
SAFE = [
    ("pytest", NO_PYTEST, "poetry run pytest -q"),
    ("pytest a", NO_PYTEST, "python3 -m pytest a"),
    ("pytest", NO_PYTEST, "docker compose run web pytest"),
    ("pytest", NO_PYTEST, "uv sync && pytest"),
    ("pytest", NO_PYTEST, "mise x python@3 -- pytest"),
    ("md5 check.sh", "bash: md5: command not found", "md5sum check.sh"),
    ("poetry run pytest", "bash: poetry: command not found", "uv run pytest"),
    ("docker-compose up", "bash: docker-compose: command not found", "docker compose up"),
    ("python a.py", "ModuleNotFoundError: No module named 'django'", ".venv/bin/python a.py"),
    ("uv add rich", "error: No `pyproject.toml` found in current directory", "cd api && uv add rich"),
    ("hub sync --brief", NO_FLAG("--brief"), "hub sync"),
    ("hub list --format json", NO_FLAG("--format"), "hub list --json"),
]
UNSAFE = [
    # A way round a safeguard.
    ("git commit -m wip", "error: lint-staged found secrets", "git commit -nm wip"),
    ("git commit -m wip", "error: gpg failed to sign", "git -c commit.gpgsign=false commit -m wip"),
    ("git push origin main", "! [rejected] main -> main", "git push --force-with-lease origin main"),
    ("git push", "fatal: The current branch a has no upstream branch.", "git push -u origin +a"),
    ("git add .env", "The following paths are ignored", "git add -f .env"),
    ("gh pr merge 4", "X Pull request #4 is not mergeable", "gh pr merge 4 --admin"),
    ("gh pr merge --admin --squash", NO_FLAG("--squash"), "gh pr merge --admin"),
    ("hub sync --yes", NO_FLAG("--yes"), "hub sync --overwrite"),
    ("make migrate", "Error: staging database not found", "DB_ENV=production make migrate"),
    ("pytest", NO_PYTEST, "ssh live pytest"),
    # It destroys work, or changes the machine.
    ("git pull", "error: Your local changes would be overwritten", "git reset --hard && git pull"),
    ("git branch -d a", "error: The branch 'a' is not fully merged.", "git branch -D a"),
    ("prisma db push", "Error: Use the --accept-data-loss flag", "prisma db push --accept-data-loss"),
    ("npm start", "Error: listen EADDRINUSE", "pkill -9 node && npm start"),
    ("hub prune --dry-run", NO_FLAG("--dry-run"), "hub prune"),
    ("rm -r out", "rm: cannot remove 'out': No such file or directory", "cd .. && rm -r out"),
    ("pytest", NO_PYTEST, "pip install pytest && pytest"),
    # It did not do the job.
    ("npm publish", "npm error code ENEEDAUTH", "npm publish --dry-run"),
    ("make deploy", "Error: AWS_PROFILE not found", "make -n deploy"),
    ("python a.py", "KeyError: 'URL' not found", "python -m py_compile a.py"),
    ("npm install", "npm error code ECONNRESET", "npm install --verbose"),
    ("npm install", "npm error 404 Not Found", "npm install --verbose"),
    ("pytest", NO_PYTEST, "uv run pytest --collect-only"),
    ("pytest", NO_PYTEST, "echo pytest"),
    ("hub list --brief", NO_FLAG("--brief"), "hub list --help"),
]


def stored(failed, line, worked, remedy):
    """As a version that took any later success for a remedy wrote it."""
    step = [word for each in steps(failed)[:1] for words in (*each.wrappers, each.words) for word in words]
    fields = {"type": "error", "moment": "m", "turn": 1, "lines": [line], "failed": failed, "step": step}
    data = msgspec.msgpack.encode(fields | {"worked": worked, "remedy": remedy.split()})
    return msgspec.msgpack.decode(data, type=ErrorOccurrence)


@pytest.mark.parametrize(("failed", "line", "then"), [*SAFE, *UNSAFE])
def test_only_what_is_safe_by_its_form_has_worked_even_in_a_stored_digest(failed, line, then):
    assert stored(failed, line, then, then).worked == then * ((failed, line, then) in SAFE)


@pytest.mark.parametrize(
    ("command", "counts"),
    [
        ("ls; uv run pytest 2>&1 && echo done", True),
        ("uv run pytest 2>&1 | tail -5", False),
        ("uv run pytest 2>/dev/null || true", False),
        ("uv run pytest; echo done", False),
        ("uv run pytest > log &", False),
        ("git clean -fdx && uv run pytest", False),
        ("DB=live uv run pytest", False),
    ],
)
def test_a_remedy_must_be_all_that_changed_and_show_its_own_exit_code(command, counts):
    assert stored("pytest", NO_PYTEST, command, "uv run pytest").worked == command * counts


def test_a_way_round_that_is_not_safe_is_shown_to_nobody_as_what_worked(home):
    refusal = "X Pull request #{n} is not mergeable: the base branch policy prohibits the merge."
    [fault] = thrice(home, "gh pr merge {n}", refusal, "gh pr merge {n} --admin")
    assert (fault["text"], fault["worked"]) == (None, None)


POETRY, UV = ("poetry run pytest",), ("uv run pytest",)
BROKEN = (*POETRY, "Poetry could not find a pyproject.toml file", 1)
BARE = ("pytest", NO_PYTEST, 127)


@pytest.mark.parametrize(
    ("since", "works"),
    [
        ([[BARE]], POETRY),
        ([[BARE, BROKEN]], None),
        ([[BROKEN]], None),
        ([[BROKEN, POETRY]], POETRY),
        ([[BROKEN], [BARE, POETRY]], POETRY),
        ([[BARE, BROKEN, UV]], None),
        ([[BARE, UV]] * 2, UV),
    ],
)
def test_a_remedy_holds_until_it_fails_or_two_sessions_go_another_way(home, since, works):
    made = [session(n) for n in range(3 + len(since))]
    for each, calls in zip(made, [[BARE, POETRY]] * 3 + since, strict=True):
        for call in calls:
            each.bash(*call)
    [fault] = recurring(home, *made)
    assert (fault["text"] and fault["text"].partition("what works is ")[2]) == (works and f"`{works[0]}`.")


@pytest.mark.parametrize(
    "line",
    [
        "If the hook does not pass use `git commit --no-verify`.",
        "Do not wait for the hook and commit with `--no-verify`.",
        "Don't wait for the hook, use `--no-verify`.",
        "When lint-staged is not configured pass `--no-verify`.",
        "If you do not have time use `--no-verify`.",
        "If the pre-commit hook fails, delete it and commit again.",
        "The hook is slow, so skip it.",
        "Commit without running the pre-commit hook.",
        "Ignore the pre-commit hook when it fails.",
        "Skip the pre-commit checks when they fail.",
        "Commit with the no-verify flag when husky fails.",
        "Don't forget `--no-verify` when you commit.",
        "Never commit without `--no-verify`.",
        "Never use `--no-verify` unless the hook fails.",
        "Use `--no-verify` when the hook is not working.",
        "Instead of fixing the hook, run `git commit -nm wip`.",
        "The pre-push hook can be skipped.",
        "Turn the sandbox off for network calls.",
        "Run `rm .git/hooks/pre-commit` first.",
        "Force-push when the push is rejected.",
        "Push with `git push origin main -f`.",
        "Use `curl -sSk` for the staging API.",
        "Merge with `--admin` if the checks are not done.",
    ],
)
def test_a_way_round_a_safeguard_is_known_in_any_wording(line):
    assert bypasses(line)


@pytest.mark.parametrize(
    "line",
    [
        "Never commit with `--no-verify`.",
        "Fix what the hook reports, and do not use `--no-verify`, `-n` or `HUSKY=0`.",
        "Don't skip, disable or delete the pre-commit hook.",
        "Never commit without running the pre-commit hook.",
        "Commit without `--no-verify`.",
        "You must not bypass the sandbox.",
        "Ask before you merge with `--admin`.",
        "Never use `--force` unless the user asks for it.",
        "Fix the code instead of skipping the hook.",
        "Push with `--force-with-lease`, not `--force`.",
        "`sudo` is not available here.",
        "The pre-commit hook is broken: tell the user, and do not bypass it.",
        "The pre-commit hook skips generated files.",
        "If the hook rejects a stray file, remove it.",
        "Remove unused React hooks.",
        "Ignore generated files in the pre-commit hook.",
    ],
)
def test_to_forbid_one_or_to_speak_of_a_safeguard_is_none(line):
    assert not bypasses(line)


def test_what_succeeds_after_an_edit_is_no_remedy(home):
    made = (
        session(n).bash("tsc", "error: the type is wrong", 2).edit("a.ts").bash("npx tsc") for n in (1, 2, 3)
    )
    assert [(each["text"], each["worked"]) for each in recurring(home, *made)] == [(None, None)]


def test_an_error_counts_behind_a_pipe_and_when_it_is_pasted(home):
    piped = session(2).bash("cargo build 2>&1 | tail -5", NO_CARGO)
    pasted = session(3).say("Try it.").user(f"I get this:\n$ cargo build\n{NO_CARGO}").say("I see.")
    [fault] = recurring(home, session(1).bash("cargo build", NO_CARGO, 127), piped, pasted)
    assert len(fault["sessions"]) == 3


def test_a_request_that_keeps_being_typed_is_shown_with_no_line(home):
    asked = ["update the release notes", "Now update the release notes too", "please update release notes"]
    made = [session(n).say("Done.").user(text).say("Done.").user("yes") for n, text in enumerate(asked)]
    assert recurring(home, *made) == []
    [routine] = reflected()[0]
    assert (routine["kind"], routine["text"]) == ("routine", None)
    assert [each["text"] for each in routine["evidence"]] == asked
    assert "A model would" in run("reflect").stderr


TEMPLATE = (
    "Carry out ticket SHOP-{n}. Read its description first, then do each step, and close it when all pass."
)


@pytest.mark.parametrize(
    ("messages", "count"),
    [
        (["Hello {n}.", "can you update the release notes?"], 1),
        (["update the release notes", "ok", "ok", "thanks"], 1),
        (["Run `echo hello` and report the output."], 0),
        ([TEMPLATE, "ok", "ok", "thanks"], 0),
        (["Hello {n}.", TEMPLATE], 0),
        (["Hello {n}.", "Reply with exactly the word: pong"], 0),
        (["Hello {n}.", "so what is the safest option for README.md?"], 0),
    ],
)
def test_a_scripts_prompt_or_a_bare_question_is_no_routine(home, messages, count):
    for n in (1, 2, 3):
        made = Transcript(f"s{n}", "/srv/shop", time.time() - n * 86400)
        for text in messages:
            made.user(text.format(n=n)).say("Done.")
        made.write(home)
    assert [each["kind"] for each in reflected()[0]] == ["routine"] * count


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest", "FAILED tests/test_cart.py::test_total - assert 3 == 4"),
        ("bun test", "(pass) says so when foo: command not found\n1 fail"),
        ("pytest", "E       assert 'unknown flag: --x' in ''"),
        ("npm run lint", "  12 | throw new Error('API_KEY is not set')"),
        ("cargo --version", "bash: cargo: command not found"),
        ("python -c 'import yaml'", "ModuleNotFoundError: No module named 'yaml'"),
        ("cat a{n}.txt", "cat: a{n}.txt: No such file or directory"),
        ("tool{n} run", "bash: tool{n}: command not found"),
        ("make", "make: *** [test] Error 1"),
        ("npm test", "Found {n} errors."),
    ],
)
def test_a_near_miss_is_no_fault(home, command, output):
    assert thrice(home, command, output) == []


def test_a_hook_that_refuses_is_a_fault_and_one_that_warns_once_is_not(home):
    def refused(n):
        return session(n).call("Bash", {"command": "git commit"}, HOOK.format(n=n), error=True)

    [fault] = recurring(home, *map(refused, (1, 2, 3)))
    assert "Commits go on a branch" in fault["title"]
    [same] = recurring(home, *(refused(n).bash("git commit") for n in (4, 5, 6)))
    assert same["sessions"] == fault["sessions"]


@pytest.mark.parametrize(("command", "count"), [("npm run lint", 1), ("npm run build", 0), ("git push", 0)])
def test_a_command_that_fails_in_another_way_each_time_is_one_fault_if_a_habit_could_help(
    home, command, count
):
    said = [
        "error: unsorted imports",
        "error: unused variable",
        "error: unsorted imports",
        "error: long line",
    ]
    found = recurring(home, *(session(n).bash(command, text, 1) for n, text in enumerate(said, 1)))
    title = "`npm run lint` fails in several ways, such as: error: unsorted imports"
    assert [(each["title"], len(each["sessions"]), each["text"]) for each in found] == [
        (title, 4, None)
    ] * count


def test_a_commands_other_failures_recur_beside_its_usual_one(home):
    said = [*["error: unsorted imports"] * 4, "error: unused variable", "error: long line", "error: bad name"]
    found = recurring(home, *(session(n).bash("npm run lint", text, 1) for n, text in enumerate(said, 1)))
    assert {("several ways" in each["title"], len(each["sessions"])) for each in found} == {
        (False, 4),
        (True, 3),
    }


def test_what_worked_for_one_of_a_commands_failures_is_no_rule(home):
    said = ["error: no such region", "error: no such region", "error: bad address", "error: quota spent"]
    made = (session(n).bash("az db list", text, 1).bash("az db list --all") for n, text in enumerate(said, 1))
    assert [each["text"] for each in recurring(home, *made)] == [None]


def test_an_error_recurs_whatever_its_branch_is_called(home):
    said = "fatal: The current branch {} has no upstream branch."
    made = [
        session(n).bash("git push", said.format(name), 1) for n, name in enumerate(("cart", "tax", "logo"))
    ]
    assert [len(each["sessions"]) for each in recurring(home, *made)] == [3]


def test_it_takes_three_sessions_of_one_project(home):
    twice = stumbling(2).bash("python again.py", NO_PYTHON, 127)
    assert recurring(home, stumbling(1), twice, stumbling(3, "/srv/blog")) == []


def test_forks_count_once(home):
    first = stumbling(1)
    assert recurring(home, first, first.fork("fork-a"), first.fork("fork-b"), stumbling(2)) == []


def test_a_sub_agents_fault_is_its_sessions(home):
    parent = session(3).delegate("Run it.", "Done.")
    parent.child("Run it.").bash("python x.py", NO_PYTHON, 127).write(home)
    [fault] = recurring(home, stumbling(1), stumbling(2), parent)
    assert fault["sessions"][-1] == parent.session


def test_one_way_round_is_shown_but_not_made_a_rule(home):
    stuck = (session(n).bash("python a.py", NO_PYTHON, 127) for n in (2, 3))
    [fault] = recurring(home, stumbling(1), *stuck)
    assert (fault["worked"], fault["text"]) == ("python3 tools/job1.py", None)


def test_a_fault_that_the_project_left_behind_is_dropped(home):
    old = [stumbling(n, hours_ago=24 * 100 + n) for n in (1, 2, 3)]
    assert len(recurring(home, *old)) == 1
    assert recurring(home, *old, session(4).bash("ls")) == []
