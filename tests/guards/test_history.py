"""One engine, over stored history and a growing transcript."""

import json
import os

import pytest

from debriefd.config import load_config
from debriefd.core.errors import Problem
from debriefd.guards import editing, files, history
from debriefd.hooks import answer
from support.claude import SESSION, Transcript
from support.cli import run, write_config
from support.codex import Rollout, still_running
from support.daemon import Stepped

PIP = '[[guard]]\nid = "uv"\nforbid = "pip install"\n'
LINT = '[[guard]]\nid = "lint"\nrequire = "make lint"\nafter = "*.py"\n'
BEFORE_COMMIT = ("--require", "pytest", "--before", "git commit", "--after", "*.py")
REFUSAL = "PreToolUse:Bash hook error: [debriefd guard uv] No, don't use pip, that's wrong."


@pytest.fixture
def daemon(home):
    stepped = Stepped(home)
    yield stepped
    stepped.close()


def tried(*options):
    (record,) = json.loads(run("guard", "try", *options, "--json").stdout)
    return record["chances"], [(each["turn"], each["what"]) for each in record["breaks"]]


def stop(session):
    return session.say("Done.").add("system", subtype="turn_duration", durationMs=5)


def test_a_step_must_pass_after_the_last_edit(home):
    session = Transcript().user("Go").bash("git commit -m a").edit("a.py").bash("git commit -m b")
    session.bash("uv run pytest", "1 failed", code=1).bash("git commit -m c")
    session.bash("pytest | tail", "2 passed").edit("README.md").edit("b.py", error=True).bash(
        "git commit -m d"
    )
    session.bash("sed -i s/a/b/ a.py").bash("pytest && git commit -m e", "nothing to commit", code=1)
    session.bash("git commit -m f").write(home)
    assert tried(*BEFORE_COMMIT) == (
        6,
        [
            (3, "git commit -m b (a.py was edited since it last ran)"),
            (5, "git commit -m c (it failed when it last ran)"),
        ],
    )


ENDINGS = [
    ("pytest | tail -3", "1 failed", 0, False),
    ("pytest -q 2>&1 | tail -3", "ERROR test_cart.py\n1 error in 0.12s", 0, False),
    ("cd api && pytest 2>&1 | tail", "/bin/bash: line 1: pytest: command not found", 0, False),
    ("pytest | tail", "no tests ran in 0.01s", 0, False),
    ("pytest; echo done", "Command timed out after 2m 0s", 143, False),
    ("timeout 9 pytest | tail", "Terminated", 0, False),
    ("pytest > log 2>&1 &", "", 0, False),
    ("ruff check . | tail -1", "Found 3 errors.", 0, False),
    ("ruff check . | tail -1", "All checks passed!", 0, True),
    ("ruff check .; mypy | tail", "All checks passed!\nFound 1 error in 1 file", 0, True),
    ("pytest -s", "retry: 1 failed\n3 passed in 0.1s", 0, True),
    ("pytest -s | tail", "ValueError: provoked\n3 passed in 0.1s", 0, True),
    ("pytest && sleep 999", "3 passed\nCommand timed out after 2m 0s", 143, True),
    ("pytest | grep FAILED", "", 1, True),
    ("go test | tail", "/home/dev/.bashrc: line 1: prompt: command not found\nok  \tshop\t0.1s", 0, True),
    ("pytest -s | grep rror", "ValueError: provoked", 0, True),
    ("source env.sh; pytest | tail; ls", "E   ImportError: no module named cart\n1 error in 0.1s", 0, False),
    ("pytest & wait", "3 passed", 0, True),
]


@pytest.mark.parametrize(("command", "output", "code", "passes"), ENDINGS)
def test_the_hook_and_the_replay_agree_on_what_passed(home, guards, command, output, code, passes):
    guards(
        '[[guard]]\nid = "t"\nrequire = ["pytest", "ruff", "go test"]\nbefore = "git commit"\nmode = "block"'
    )
    Transcript().user("Go").bash(command, output, code).bash("git commit").write(home)
    assert (tried("t")[1] == []) == passes

    def hook(event, command, **more):
        request = {"session_id": "s", "hook_event_name": event, "cwd": str(home), "tool_name": "Bash", **more}
        return answer.hook(request | {"tool_input": {"command": command}}, home / "data", 0)

    ended = {"error": f"Exit code {code}\n{output}"} if code else {"tool_response": {"stdout": output}}
    hook("PostToolUseFailure" if code else "PostToolUse", command, **ended)
    assert (hook("PreToolUse", "git commit") == "") == passes


@pytest.mark.parametrize(
    ("status", "broken"), [("completed", 1), ("failed", 2), ("fetched", 1), ("stale", 2)]
)
def test_a_step_in_the_background_counts_once_it_has_passed(home, status, broken):
    session = Transcript().user("Go").edit("a.py")
    session.call("Bash", {"command": "pytest"}, "Command running", extra={"backgroundTaskId": "b1"})
    session.bash("git commit")
    if status == "fetched":
        task = {"task_id": "b1", "status": "completed", "output": "2 passed"}
        session.call("TaskOutput", {"task_id": "b1"}, "2 passed", extra={"task": task})
    else:
        session.edit("b.py" if status == "stale" else "b.md").notify(
            "", "b1", status=status.replace("stale", "completed")
        )
    session.bash("git commit").write(home)
    breaks = tried(*BEFORE_COMMIT)[1]
    assert (len(breaks), breaks[0][1]) == (broken, "git commit (it was not seen to finish)")


@pytest.mark.parametrize("code", [0, 1])
def test_a_step_that_outlasts_its_turn_in_codex_counts_once_it_has_passed(home, code):
    session = Rollout().user("Go").edit("a.py")
    session.call("exec_command", {"cmd": "pytest"}, still_running(7))
    call = next(
        each["payload"]["call_id"] for each in reversed(session.records) if "call_id" in each["payload"]
    )
    session.done().completed("CommandExecution", id=call, exit_code=code, aggregated_output="")
    session.user("Commit").run("git commit").write(home / ".codex")
    assert [what for _, what in tried(*BEFORE_COMMIT)[1]] == [
        "git commit (it failed when it last ran)"
    ] * code


def test_a_mode_is_changed_and_a_record_given_for_the_pages(home, guards):
    guards(PIP)
    Transcript().user("Go").bash("pip install a").bash("ls").write(home)
    changed = editing.change("uv", str(home), {"mode": "ask"})
    assert (files.guards_for(str(home)), changed.guard.mode) == ([changed], "ask")
    [record] = history.records_of(load_config(), [changed])
    assert (record.chances, len(record.breaks)) == (2, 1)
    with pytest.raises(Problem, match="must be"):
        editing.change("uv", str(home), {"mode": "off"})


@pytest.mark.parametrize(("work", "broken"), [("tests", 0), ("reads", 1), ("missing", 0)])
def test_what_a_sub_agent_ran_counts(home, work, broken):
    session = Transcript().user("Go").edit("a.py")
    if work != "missing":
        session.child("Check").bash("pytest" if work == "tests" else "ls").say("Fine.").write(home)
    session.delegate("Check", "Fine.").bash("git commit").write(home)
    assert len(tried(*BEFORE_COMMIT)[1]) == broken


def test_one_edit_costs_one_stop_and_an_interruption_none(home, guards):
    guards(LINT)
    session = stop(Transcript().user("Go").edit("a.py"))
    stop(session.user("Why?"))
    stop(session.user("More").edit("a.py").interrupt().user("Lint it").bash("make lint", code=2)).write(home)
    assert tried("lint") == (2, [(2, "stopped, though a.py was edited since it last ran")])


def test_text_is_found_past_what_the_journal_keeps_and_no_secret_is_shown(home):
    token = "ghp_" + "a1B2" * 9
    session = Transcript().user("Go").edit("a.py", new="x = 1\n" * 500 + "print(x)")
    session.edit("b.py", new=f"print('{token}')").bash(f"pip install --token {token}").write(home)
    assert tried("--forbid-text", r"print\(") == (2, [(1, "a.py: print(x)"), (2, "b.py")])
    assert token not in tried("--forbid", "pip")[1][0][1]


def test_a_forks_copy_counts_once_and_an_excluded_project_not_at_all(home):
    write_config(home, '[daemon]\nexclude = ["/srv/secret"]')
    session = Transcript().user("Go").bash("pip install a")
    session.write(home)
    session.fork("22222222-2222-4333-8444-555555555555").bash("ls").write(home)
    Transcript("33333333-2222-4333-8444-555555555555", "/srv/secret").user("Go").bash("pip install b").write(
        home
    )
    assert tried("--forbid", "pip install") == (2, [(1, "pip install a")])


def test_a_growing_transcript_gives_rows_and_a_report_that_outlive_it(daemon, home, guards):
    guards(PIP + LINT)
    session = daemon.session().user("Go")
    for step in (lambda: session.edit("a.py"), lambda: session.bash("pip install a"), lambda: stop(session)):
        path = step().write(home)
        daemon.work().restart()
    assert daemon.sql("SELECT name, turn FROM findings WHERE kind = 'guard' ORDER BY 2") == [
        ("uv", 2),
        ("lint", 3),
    ]
    assert "- **Guard** `uv` broken in turn 2: `pip install a`" in daemon.idle().report()
    run("report", "--session", SESSION, "--html", "-o", home / "page.html")
    assert "<h3>Guard uv</h3>" in (home / "page.html").read_text()
    path.unlink()
    assert tried("--forbid", "pip") == (1, [(2, "pip install a")])


def test_a_projects_guards_judge_that_project_alone(daemon, home, shop):
    (shop / ".debriefd/guards.toml").write_text(PIP)
    inside = daemon.session(cwd=str(shop)).user("Go").bash("ls")
    inside.write(home)
    daemon.session("22222222-2222-4333-8444-555555555555").user("Go").bash("pip install b").write(home)
    daemon.work()
    inside.bash("pip install a").write(home)
    assert daemon.work().sql("SELECT turn FROM findings WHERE kind = 'guard'") == [(2,)]
    assert tried("uv") == (2, [(2, "pip install a")])


def test_a_refusal_is_no_correction_and_no_failed_call(daemon, home, guards):
    guards(PIP)
    session = daemon.session().user("Go")
    for _ in range(4):
        session.call("Bash", {"command": "pip install a"}, REFUSAL, error=True)
    session.say("Done.").user(
        "Stop hook feedback:\n[debriefd guard lint] No, that's wrong, I told you to lint."
    )
    session.say("You're right, sorry.").write(home)
    assert daemon.idle().sql("SELECT DISTINCT kind FROM findings WHERE certainty IS NOT 'hypothesis'") == [
        ("guard",)
    ]
    assert daemon.alerts == []
    assert daemon.report().count("`uv` refused") == 4


def test_the_list_has_each_record_since_its_guard_was_added(home, guards):
    session = Transcript().user("Go").bash("pip install a")
    session.now += 86400 * 3
    session.call("Bash", {"command": "pip install b"}, REFUSAL, error=True).write(home)
    guards(PIP + "added = 2026-07-12\n")
    shown = run("guard", "list").stdout
    assert "Since 12 Jul 2026: 1 chance in 1 session, 1 break (1 refused)" in shown
    assert f"{SESSION[:13]}  turn 2  refused: pip install b" in shown
    assert tried("uv")[0] == 2


def test_a_slow_expression_is_given_up_and_the_session_is_still_read(daemon, home, guards, monkeypatch):
    monkeypatch.setattr("debriefd.guards.engine.guarding._CPU", 0.05)
    guards(f"[[guard]]\nid = 'slow'\nforbid_text = '{'a*' * 12}b'")
    daemon.session().user("Go").edit("a.py", new="a" * 200).write(home)
    assert "Guards stopped on a pattern that is too slow." in daemon.idle().report()


def test_the_resident_loop_does_not_look_at_the_projects_file(daemon, home, shop, monkeypatch):
    (shop / ".debriefd/guards.toml").write_text(PIP)
    session = daemon.session(cwd=str(shop)).user("Go").bash("ls")
    session.write(home)
    daemon.work()
    looked, stat = [], os.stat
    monkeypatch.setattr(os, "stat", lambda path, **more: looked.append(str(path)) or stat(path, **more))
    session.bash("pip install a").write(home)
    assert daemon.work().sql("SELECT name FROM findings WHERE kind = 'guard'") == [("uv",)]
    assert any(path.endswith("guards.toml") for path in looked)
    assert [path for path in looked if path.startswith(str(shop))] == []


def test_a_guard_added_in_mid_session_holds_from_the_next_line(daemon, home, guards):
    session = daemon.session().user("Go").bash("pip install a")
    session.write(home)
    daemon.work()
    guards(PIP + 'branches = "main"')
    session.bash("pip install b").write(home)
    assert daemon.work().sql("SELECT turn FROM findings WHERE kind = 'guard'") == [(2,)]
