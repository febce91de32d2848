"""Reminders, from a recurring error to the user's acceptance and what the hook then says."""

import json
import subprocess
import sys
import time
from datetime import UTC, datetime

import pytest

from debriefd.config import load_config
from debriefd.core.errors import Problem
from debriefd.hooks import answer
from debriefd.hooks.reminders import PREFACE
from debriefd.reflect import reminders
from debriefd.reflect.triage import stored_lessons
from support.claude import SESSION
from support.cli import run, write_config
from support.daemon import stuck
from support.faults import NO_PYTHON, session, stumbling

RULE = "If `python` fails with “python: command not found”, what works is `python3`."


def lesson():
    run("reflect")
    [only] = stored_lessons(load_config())[1]
    return only


def accept(text=RULE, hours_ago=50):
    when = datetime.fromtimestamp(time.time() - 3600 * hours_ago, UTC)
    return reminders.accept(load_config(), lesson(), text, when)


@pytest.fixture
def shop(home):
    (home / "shop/.git").mkdir(parents=True)
    return home / "shop"


@pytest.fixture
def transcripts(home, shop):
    return [stumbling(n, shop).write(home) for n in (1, 2, 3)]


def test_accepting_and_withdrawing_twice_is_as_once(transcripts):
    config, id = load_config(), lesson().id
    assert reminders.wording(lesson()) == RULE
    first = accept()
    assert accept(hours_ago=1) == first
    assert reminders.accepted(config) == {id: first}
    reminders.withdraw(config, id)
    reminders.withdraw(config, id)
    assert reminders.accepted(config) == {}
    assert not (config.data_dir / "reminders.json").exists()


def test_an_error_with_no_known_remedy_cannot_be_one(home, shop):
    for n in (1, 2, 3):
        session(n, shop).bash("python a.py", NO_PYTHON, 127).write(home)
    assert reminders.wording(lesson()) == ""
    with pytest.raises(Problem, match="needs an error with a known remedy"):
        accept()


def test_it_goes_with_the_last_of_its_sessions_that_is_forgotten(transcripts):
    accept("Use the-accepted-words.")
    config = load_config()
    for path in transcripts:
        assert reminders.accepted(config)
        run("forget", path.stem)
    assert reminders.accepted(config) == {}
    files = [file for file in config.data_dir.rglob("*") if file.is_file()]
    assert not [file for file in files if b"the-accepted-words" in file.read_bytes()]


def test_it_waits_while_its_project_is_excluded(transcripts, home):
    accept()
    write_config(home, '[daemon]\nexclude = ["~/shop"]')
    run("reflect")
    assert reminders.accepted(config := load_config()) == {}
    assert not (config.data_dir / "reminders.json").exists()
    write_config(home, "")
    assert [each.text for each in reminders.accepted(load_config()).values()] == [RULE]


def test_the_calls_to_the_recovery_are_given_before_and_since(transcripts, home, shop):
    slow = session(4, shop).bash("python a.py", NO_PYTHON, 127).bash("ls").bash("pwd").bash("python3 a.py")
    slow.write(home)
    reminder = accept()
    assert reminders.recovery(lesson(), reminder).endswith("and it has not come since")
    stumbling(5, shop, hours_ago=10).write(home)
    assert reminders.recovery(lesson(), reminder) == (
        "error cost 1.5 calls a session (4 sessions) before the reminder,"
        " and 1.0 calls a session (1 session) since"
    )


def request(folder, output=f"Exit code 127\n{NO_PYTHON}", command="python a.py", failed=True, **more):
    ending = {"error": output} if failed else {"tool_response": {"stdout": output, "stderr": ""}}
    event = "PostToolUseFailure" if failed else "PostToolUse"
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    return {"session_id": "new", "hook_event_name": event, "cwd": str(folder)} | call | ending | more


def told(*arguments, now=None, **more):
    said = answer.hook(request(*arguments, **more), answer._data_dir(), now or time.time())
    return said and json.loads(said)["hookSpecificOutput"]["additionalContext"]


def test_the_accepted_words_are_told_once_a_session_and_only_in_their_project(transcripts, home, shop):
    id = lesson().id
    assert told(shop) == ""
    accept("Say “python3”,\nalways.")
    expected = f"{PREFACE}\nSay “python3”,\nalways."
    for folder in ("other/shop/.git", "shop/api", "shop/.git/worktrees/w", "elsewhere"):
        (home / folder).mkdir(parents=True)
    (home / "elsewhere/.git").write_text(f"gitdir: {shop}/.git/worktrees/w")
    assert told(home / "other/shop") == ""
    assert [told(shop / "api"), told(shop), told(shop, now=time.time() + 3 * 86400)] == [expected, "", ""]
    assert [told(shop, agent_id="sub"), told(shop, agent_id="sub")] == [expected, ""]
    assert told(home / "elsewhere", session_id="in a worktree") == expected
    piped = ("(eval):1: python: command not found", "python a.py 2>&1 | tail -3")
    assert told(shop, *piped, failed=False, session_id="piped") == expected
    reminders.withdraw(load_config(), id)
    assert told(shop, session_id="later") == ""


@pytest.mark.parametrize("code", [0, 127])
def test_copilot_cli_is_told_in_its_own_form_and_its_sub_agent_apart(transcripts, shop, code):
    accept()
    result = {"textResultForLlm": f"{NO_PYTHON}\n<shellId: 0 completed with exit code {code}>"}
    ended = {"cwd": str(shop), "toolArgs": {"command": "python a.py | tail"}, "toolResult": result}
    own, child = {"sessionId": "s"}, {"sessionId": "a", "agentId": "a", "parentAgentId": "s"}
    said = [answer.hook(ended | who, answer._data_dir(), time.time()) for who in (own, child, own, child)]
    assert [each and json.loads(each) for each in said] == [
        *[{"additionalContext": f"{PREFACE}\n{RULE}"}] * 2,
        *[""] * 2,
    ]


def test_nothing_is_told_of_another_error_or_of_a_quotation(transcripts, shop):
    accept()
    assert told(shop, "bash: line 1: pytest: command not found\npython 3.11", "pytest") == ""
    assert told(shop, NO_PYTHON.replace("bash: line 1", "old.log"), "grep -r found .", failed=False) == ""
    assert told(shop, NO_PYTHON, failed=False, tool_name="Read", tool_input={"file_path": "log"}) == ""
    assert RULE in told(shop)


def test_a_common_line_is_not_enough(home, shop):
    gone = "bash: {}: No such file or directory"
    for n in (1, 2, 3):
        failing = session(n, shop).bash("venv/bin/tox -e lint py", gone.format("venv/bin/tox"), 127)
        failing.bash("tox -e lint py").write(home)
    accept("Use the tox on the PATH.")
    assert told(shop, gone.format("out/a.txt"), "venv/bin/tox > out/a.txt") == ""
    assert told(shop, gone.format("venv/bin/tox"), "sh ci.sh") == ""
    assert "Use the tox" in told(shop, gone.format("venv/bin/tox"), "venv/bin/tox")


def worded(home, shop, *calls):
    """The lesson of three sessions' errors, with a line as a model would give it."""
    for n, (command, line) in enumerate(calls, 1):
        session(n, shop).bash(command, line, 1).write(home)
    found = lesson()
    found.record.text = "Mind this."
    return found


CONFLICT, SLOW = "CONFLICT (content): Merge conflict in {}", "Command timed out after 2m 0s"


@pytest.mark.parametrize(
    "calls",
    [
        [("python a.py", "SyntaxError: invalid syntax")] * 3,
        [("cargo test", "error: test failed, to rerun pass `--bin shop`")] * 3,
        [("git push", "error: failed to push some refs to 'example.com:shop.git'")] * 3,
        [("git rebase main", CONFLICT.format(name)) for name in ("cart.py", "tax.py", "shop.py")],
        [(command, SLOW) for command in ("go test ./...", "find / -name x", "go build ./...")],
    ],
)
def test_a_line_that_can_have_any_cause_is_no_reminder(home, shop, calls):
    assert reminders.wording(worded(home, shop, *calls)) == ""


@pytest.mark.parametrize(
    ("usual", "other"),
    [
        (("git rebase main", CONFLICT.format("yarn.lock")), ("git rebase main", CONFLICT.format("cart.py"))),
        (("go test ./...", SLOW), ("go build ./...", SLOW)),
    ],
)
def test_a_general_line_is_tied_to_the_name_or_the_command_that_recurred(home, shop, usual, other):
    found = worded(home, shop, usual, other, usual)
    reminders.accept(load_config(), found, found.text, datetime.now(UTC))
    assert told(shop, *reversed(other)) == ""
    assert "Mind this." in told(shop, *reversed(usual))


def test_an_exclusion_holds_at_once_with_no_daemon(transcripts, home, shop):
    accept()
    for config in ('[daemon]\nexclude = ["~/shop"]', "= broken"):
        write_config(home, config)
        assert told(shop) == ""
    write_config(home, '[daemon]\nexclude = ["~/other"]')
    assert RULE in told(shop)


def test_a_call_that_the_client_turns_down_is_reminded_of(home, shop):
    error = "<tool_use_error>InputValidationError: the parameter `cmd` is unknown</tool_use_error>"
    for n in (1, 2, 3):
        session(n, shop).call("Deploy", {"cmd": "x"}, error, error=True).write(home)
    found = lesson()
    found.record.text = "It is `command`."
    reminders.accept(load_config(), found, found.text, datetime.now(UTC))
    batch = {"hook_event_name": "PostToolBatch", "tool_calls": [{"tool_response": error}]}
    assert told(shop, "", **batch).endswith("It is `command`.")


def test_do_not_retry_is_not_said_to_a_session_that_has_a_remedy(transcripts, daemon, home, shop):
    daemon.close()
    accept()
    assert RULE in told(shop, session_id=SESSION)
    stuck(daemon.session().user("Fix it")).write(home)
    run("run", "--once")
    advice = told(shop, session_id=SESSION, now=daemon.clock.now)
    assert "D-STUCK-01" in advice
    assert "Read the error" in advice
    assert "Do not retry" not in advice


def test_an_output_with_no_known_error_costs_the_hook_no_import(transcripts, shop):
    accept()
    script = "import sys; known = {*sys.modules}; import debriefd.hooks.answer as a"
    script += f"; a.hook({request(shop, 'python: no such file')}, a._data_dir(), 0)"
    script += "; print(*sys.modules.keys() - known)"
    done = subprocess.run([sys.executable, "-P", "-c", script], capture_output=True, text=True, check=True)
    assert "debriefd.hooks.reminders" in done.stdout.split()
    assert {"re", "json", "typing", "debriefd.sources"}.isdisjoint(done.stdout.split())
