"""Which errors and requests recur, and what line would save the detour."""

import pytest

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
            "git push -u origin",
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
