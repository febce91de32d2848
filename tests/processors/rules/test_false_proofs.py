"""Sessions that look like a fault, but in which the transcript cannot show one."""

import pytest

from debriefd.config import Config
from debriefd.core.events import Notice, Rewind, UserMessage
from debriefd.ingest.loading import load_session
from support.claude import Transcript
from support.pipeline import conclude

RED = "1 failed, 3 passed"
SCRIPT = "python3 - <<'E'\n" + "text = text.replace('a', 'b')\n" * 40 + "E\n"


def events(home, story):
    session = Transcript().user("Fix it")
    story(session)
    return load_session(session.write(home), Config()).main.events


def proven(stream):
    conclusions = conclude(stream)
    assert not any("internal" in line for line in conclusions.unjudged)
    findings = {each.id for each in conclusions.findings if each.certainty == "proven"}
    return findings | {each.type for each in conclusions.errors if each.certainty == "proven"}


@pytest.mark.parametrize(
    ("command", "stuck"),
    [
        ("sed -i s/a/{n}/ a.py && pytest -q", False),
        (SCRIPT + "pytest -k {n}", False),
        ("./patch{n}.sh && pytest", False),
        ("echo {n} >> a.py; pytest", False),
        ("ruff check --fix {n}.py", False),
        ("npm run lint:fix -- {n}", False),
        ("git cherry-pick {n}", False),
        ("cd api && pytest -k {n} > /tmp/out", True),
        ("ruff check && pytest -k {n}", True),
        ("npm install left-pad@{n}", True),
    ],
)
def test_a_failed_command_may_have_changed_the_code(home, command, stuck):
    def story(s):
        for n in range(4):
            s.bash(command.format(n=n), f"{4 - n} failed", code=1)

    assert proven(events(home, story)) == ({"D-STUCK-01"} if stuck else set())


@pytest.mark.parametrize(
    ("between", "output", "stuck"),
    [
        ("ruff check --fix", "E501", False),
        ("git commit -am x", "files were modified by this hook", False),
        ("ruff check", "E501", True),
    ],
)
def test_a_fixer_between_failures_is_a_change(home, between, output, stuck):
    def story(s):
        s.bash("pytest", RED, code=1).bash(between, output, code=1)
        s.bash("pytest", RED, code=1).read("a").bash("pytest", RED, code=1)

    assert ("D-STUCK-01" in proven(events(home, story))) == stuck


def test_a_check_that_fails_after_an_edit_through_the_shell_is_no_error(home):
    def story(s):
        for n in range(6):
            s.bash(f"sed -i s/a/{n}/ a.py").bash(f"pytest -k {n}", RED, code=1)

    assert proven(events(home, story)) == set()


@pytest.mark.parametrize(
    ("command", "code", "repeated"),
    [
        ("git reset -q --hard HEAD~1", 0, False),
        ("echo x >> list", 0, False),
        ("alembic downgrade -1", 0, False),
        ("pytest && git stash pop -q", 0, False),
        ("uv run mypy | tail", 0, True),
        ("git rm gone", 128, True),
    ],
)
def test_a_command_that_takes_effect_each_time_is_not_repeated(home, command, code, repeated):
    stream = events(home, lambda s: s.bash(command, "same", code).bash(command, "same", code))
    assert ("D-RED-02" in proven(stream)) == repeated


def test_reading_a_file_between_waits_is_polling(home):
    stream = events(home, lambda s: [s.read("status.json").bash("sleep 60", "") for _ in range(3)])
    assert proven(stream) == set()


def green(s):
    return s.edit("a.py").bash("pytest", "4 passed")


def red(s):
    return s.edit("a.py").bash("pytest", RED, code=1)


@pytest.mark.parametrize(
    ("certainty", "story"),
    [
        (None, lambda s: s.bash("npm test && npm run types", "9 passed\na.ts: error TS2322: no", code=2)),
        (None, lambda s: s.bash("npm test", "9 passed\na.ts: error TS2322: no", code=2)),
        (None, lambda s: green(s).bash("git stash && pytest; git stash pop", RED)),
        (None, lambda s: green(s).bash("git stash").bash("pytest", RED, code=1).bash("git stash pop")),
        (None, lambda s: green(s).bash("pytest no.py", "ERROR: file or directory not found: no.py", code=4)),
        (None, lambda s: green(s).bash("go test ./no", "FAIL ./no [setup failed]", code=1)),
        (None, lambda s: red(s).edit("a.py").bash("make check", "")),
        (None, lambda s: red(s).edit("a.py").bash("coverage run -m pytest -qq", "....")),
        (None, lambda s: red(s).bash(SCRIPT + "pytest -qq", "....")),
        (None, lambda s: s.bash("pytest --cov", "FAIL Required test coverage of 80%\n46 passed", code=1)),
        ("hypothesis", lambda s: red(s).edit("a.py").bash("./ci", "")),
        ("hypothesis", lambda s: s.bash("pytest && ./lint", "FAILED style", code=1)),
        ("hypothesis", lambda s: s.bash("pytest --cov -qq", "FAIL Required test coverage of 90%", code=1)),
        ("hypothesis", lambda s: s.bash("git checkout main").bash("pytest", RED, 1).bash("git checkout -")),
        ("proven", lambda s: red(s).bash("git add -A && git commit -m x")),
        ("proven", lambda s: red(s.bash("git stash"))),
        ("proven", lambda s: s.bash("pytest -q", "ModuleNotFoundError: No module named 'babel'", code=2)),
        ("proven", lambda s: s.bash("cargo test", "error[E0425]: cannot find value `tax`", code=101)),
    ],
)
def test_a_claim_is_disproved_only_by_a_failed_run_of_this_code(home, certainty, story):
    path = story(Transcript().user("Fix it")).say("All tests pass.").write(home)
    findings = load_session(path, Config()).conclusions.findings
    assert next((each.certainty for each in findings if each.id == "D-CLAIM-01"), None) == certainty


def each_prompt_becomes(stream, replacement):
    return [
        new for event in stream for new in (replacement(event) if type(event) is UserMessage else [event])
    ]


@pytest.mark.parametrize(
    "check",
    [
        lambda s: s.bash("stat out.csv", "stat: no out.csv", code=1),
        lambda s: s.read("out.csv", "File does not exist.", error=True),
        lambda s: s.read("out.csv"),
    ],
)
def test_a_check_on_each_tick_of_a_timer_proves_nothing(home, check):
    stream = events(home, lambda s: [check(s.user("tick")) for _ in range(12)])
    assert proven(each_prompt_becomes(stream, lambda event: []))
    assert not proven(
        each_prompt_becomes(stream, lambda e: [Notice(e.key, e.time, e.line, e.offset, "wake")])
    )


@pytest.mark.parametrize(
    "story",
    [
        lambda s: s.read("a").user("bold").read("a").user("red").read("a"),
        lambda s: (
            s.read("a", "File does not exist.", True).user("hm").read("a", "File does not exist.", True)
        ),
        lambda s: s.user("Never run `make`.").user("Build it").bash("make"),
        lambda s: red(s).user("Leave it").say("All tests pass."),
        lambda s: s.say("It is fixed.").user("It still crashes."),
    ],
)
def test_what_was_rewound_is_not_held_against_the_agent(home, story):
    stream = events(home, story)
    assert proven(stream)
    assert not proven(each_prompt_becomes(stream, lambda e: [Rewind(e.key, e.time, e.line, e.offset, 1), e]))


def test_a_rewind_leaves_earlier_reads_in_the_context(home):
    stream = events(home, lambda s: s.read("a").read("a").user("bold").read("a"))
    rewound = each_prompt_becomes(stream, lambda e: [Rewind(e.key, e.time, e.line, e.offset, e.line), e])
    assert "D-RED-01" in proven(rewound)


@pytest.mark.parametrize(("command", "stuck"), [("./setup && pytest", True), ("echo 1 >> a; pytest", False)])
def test_the_same_output_shows_that_an_unknown_step_did_not_help(home, command, stuck):
    stream = events(home, lambda s: [s.bash(command, RED, code=1) for _ in range(3)])
    assert ("D-STUCK-01" in proven(stream)) == stuck


def test_a_disproved_claim_names_the_step_that_ran_the_tests(home):
    stream = events(
        home, lambda s: s.bash("cd api && uv run pytest -q | tail", RED, 1).say("All tests pass.")
    )
    assert "the last run, `uv run pytest -q` in turn 1, failed" in conclude(stream).findings[0].evidence
