"""Which failures are faults of the environment, and what line would save the detour."""

import pytest

from debriefd.config import Config
from debriefd.ingest.loading import load_session
from debriefd.reflect.errors.notes import notes_of
from debriefd.reflect.errors.recurrence import find_recurring
from support.faults import NO_PYTHON, session, stumbling

TRACEBACK = "Traceback (most recent call last):\n" + '  File "/srv/shop/app.py", line 3, in <module>\n' * 12
HOOK = "PreToolUse:Bash hook error: [guard.sh]: Commits go on a branch, never on main (pid {n})"


def recurring(home, *transcripts):
    return find_recurring([notes_of(load_session(each.write(home), Config())) for each in transcripts])


def thrice(home, command, output, *then):
    made = [session(n).bash(command.format(n=n), output.format(n=n), 2) for n in (1, 2, 3)]
    for n, each in enumerate(made, 1):
        for later in then:
            each.bash(later.format(n=n))
    return recurring(home, *made)


@pytest.mark.parametrize(
    ("command", "output", "then", "rule"),
    [
        (
            "python j{n}.py",
            NO_PYTHON,
            ["ls", "python3 j{n}.py"],
            "`python` is not on the PATH here. What works: `python3`.",
        ),
        (
            "pytest t{n}.py",
            "zsh:{n}: command not found: pytest",
            ["which pytest", "uv run pytest t{n}.py"],
            "What works: `uv run pytest`.",
        ),
        (
            "pytest -q",
            "sh: {n}: pytest: not found",
            ["source env/bin/activate && pytest -q"],
            "What works: `source env/bin/activate && pytest -q`.",
        ),
        (
            "npm run lint",
            "sh: eslint: command not found",
            ["npm run build", "npm ci", "npm run lint"],
            "What works: `npm ci && npm run lint`.",
        ),
        (
            "python app.py",
            TRACEBACK + "ModuleNotFoundError: No module named 'babel'",
            ["uv run python app.py"],
            "`babel` cannot be imported by default here. What works: `uv run python app.py`.",
        ),
        (
            "hub log show {n} --brief",
            "unknown flag: --brief",
            ["hub log show --help", "hub log show {n} --short"],
            "`hub log show` has no option `--brief` here. What works: `hub log show … --short`.",
        ),
        ("pytest", "No module named 'shop'", ["PYTHONPATH=src pytest"], "`PYTHONPATH=src pytest`."),
        ("grep -oP 'a{n}' f", "grep: invalid option -- P", [], "`grep` has no option `-P` here."),
        (
            "wrap make all",
            "error: unrecognized subcommand 'make'",
            ["make all"],
            "Do not run `wrap make`: there is no such subcommand. What works: `make all`.",
        ),
        (
            "npm run check",
            'npm error Missing script: "check"',
            [],
            "`npm run` has no script or target `check` in the folder where you start.",
        ),
        (
            "./seed.sh",
            "./seed.sh: line {n}: SHOP_DB_URL: unbound variable",
            [],
            "before you run a command that needs it.",
        ),
        (
            "git add app/[id{n}].ts",
            "(eval):1: no matches found: app/[id{n}].ts",
            [],
            "that holds `*`, `?` or `[`.",
        ),
        (
            "go build ./...",
            "pattern ./...: directory prefix . does not contain main module or its selected dependencies",
            [],
            "`cd` to the folder that holds `go.mod` by its absolute path, in the same command.",
        ),
        (
            "git push",
            "fatal: The current branch work-{n} has no upstream branch.",
            [],
            "`git push -u origin HEAD`.",
        ),
        (
            "pip install x{n}",
            "error: externally-managed-environment",
            ["pip install --break-system-packages x{n}"],
            "Use a virtual environment.",
        ),
    ],
)
def test_a_fault_and_its_line(home, command, output, then, rule):
    [fault] = thrice(home, command, output, *then)
    assert fault.rule.endswith(rule)
    assert fault.example.stumble.error in output.format(n=3).splitlines()


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("pytest", "FAILED tests/test_cart.py::test_total - assert 3 == 4"),
        ("bun test", "(pass) says so when foo: command not found\n1 fail"),
        ("pytest", "E       assert 'unknown flag: --x' in ''"),
        ("npm run lint", "  12 | throw new Error('API_KEY is not set')"),
        ("ls notes*", "zsh:1: no matches found: notes*"),
        ("cargo --version", "bash: cargo: command not found"),
        ("python -c 'import yaml'", "ModuleNotFoundError: No module named 'yaml'"),
        ("node a.js", "Error: Cannot find module './cart'"),
        ("cat a{n}.txt", "cat: a{n}.txt: No such file or directory"),
        ("tool{n} run", "bash: tool{n}: command not found"),
        ("make", "error: unknown option '--fast'"),
        ("git commit -m x", "husky - pre-commit script failed (code 1)"),
    ],
)
def test_a_near_miss_is_no_fault(home, command, output):
    assert thrice(home, command, output) == []


def test_a_hook_that_refuses_is_a_fault_and_one_that_warns_once_is_not(home):
    def refused(n):
        return session(n).call("Bash", {"command": "git commit"}, HOOK.format(n=n), error=True)

    [fault] = recurring(home, *map(refused, (1, 2, 3)))
    assert "Commits go on a branch" in fault.rule
    assert recurring(home, *(refused(n).bash("git commit") for n in (4, 5, 6))) == []


def test_it_takes_three_sessions_of_one_project(home):
    twice = stumbling(2).bash("python again.py", NO_PYTHON, 127)
    assert recurring(home, stumbling(1), twice, stumbling(3, "/srv/other/shop")) == []


def test_forks_count_once(home):
    first = stumbling(1)
    assert recurring(home, first, first.fork("fork-a"), first.fork("fork-b"), stumbling(2)) == []


def test_a_sub_agents_fault_is_its_sessions(home):
    parent = session(3).delegate("Run it.", "Done.")
    parent.child("Run it.").bash("python x.py", NO_PYTHON, 127).write(home)
    [fault] = recurring(home, stumbling(1), stumbling(2), parent)
    assert fault.sightings[-1].session.id == parent.session


def test_one_way_round_is_shown_but_not_made_a_rule(home):
    stuck = (session(n).bash("python a.py", NO_PYTHON, 127) for n in (2, 3))
    [fault] = recurring(home, stumbling(1), *stuck)
    assert (fault.example.stumble.worked, fault.remedy) == ("python3 tools/job1.py", [])


def test_a_fault_that_the_project_left_behind_is_dropped(home):
    old = [stumbling(n, hours_ago=24 * 100 + n) for n in (1, 2, 3)]
    assert len(recurring(home, *old)) == 1
    assert recurring(home, *old, session(4).bash("ls")) == []
