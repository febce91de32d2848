"""What a call does, and how it ended."""

import json

import pytest

from debriefd.core.events import Call, Result
from debriefd.sources.codex.source import CodexSource
from support.codex import Rollout, exited, patch, still_running
from support.streams import Follower, story


@pytest.fixture
def described(events):
    return lambda *call, **meta: events(Rollout(**meta).call(*call)).of(Call)[0]


@pytest.mark.parametrize(
    ("command", "files", "span"),
    [
        ("cat a.py", ["a.py"], None),
        ("cat 'my notes.md' b.py", ["my notes.md", "b.py"], None),
        ("sed -n '10,40p' a.py", ["a.py"], (10, 40)),
        ("sed -n 7p a.py 2>/dev/null || true", ["a.py"], (7, 7)),
        ("sed -n '10,$p' a.py", ["a.py"], (10, 0)),
        ("sed -n '10,+5p' a.py", ["a.py"], (10, 15)),
        ("sed -n '1,5p;90,95p' a.py", ["a.py"], (1, 95)),
        ("nl -ba a.py | sed -n '20,30p'", ["a.py"], (20, 30)),
        ("nl -b a -w 3 a.py", ["a.py"], None),
        ("head a.py", ["a.py"], (1, 10)),
        ("head -n 50 a.py | tail -n +41", ["a.py"], (41, 50)),
        ("tail -n +100 a.py | head -20", ["a.py"], (100, 119)),
        ("cd lib && sed -n '1,9p' a.py; echo ---; sed -n '5,20p' ../b.py", ["lib/a.py", "b.py"], (1, 20)),
        ("bash -lc \"sed -n '2,3p' a.py\"", ["a.py"], (2, 3)),
        ("Get-Content -Path a.py -TotalCount 30", ["a.py"], (1, 30)),
    ],
)
def test_shell_reads(described, command, files, span):
    call = described("exec_command", {"cmd": command})
    assert (call.kind, call.shell, call.writes, call.role) == ("read", True, False, "")
    assert (call.targets, call.span) == ([f"/srv/shop/{name}" for name in files], span)


@pytest.mark.parametrize(
    ("command", "kind", "writes", "targets"),
    [
        ("rg -n -g '*.py' watch src | head", "search", False, ["/srv/shop/src"]),
        ("rg --files docs", "search", False, ["/srv/shop/docs"]),
        ("find lib -name '*.py'", "search", False, ["/srv/shop/lib"]),
        ("git grep total", "search", False, []),
        ("cat a.py | wc -l", "shell", False, []),
        ("cat *.py", "shell", False, []),
        ("tail -n 5 a.py", "shell", False, []),
        ("head -c 90 a.py", "shell", False, []),
        ("sed -n '/def/p' a.py", "shell", False, []),
        ("cat a.py && rg total", "shell", False, []),
        ("sed -i 's/a/b/' a.py", "shell", True, []),
        ("cat a.py > b.py", "shell", True, []),
        ("cat > a.py <<'EOF'\nx\nEOF", "shell", True, []),
        ("cat a.py && make", "shell", True, []),
    ],
)
def test_commands_that_are_not_reads(described, command, kind, writes, targets):
    call = described("exec_command", {"cmd": command})
    assert (call.kind, call.shell, call.writes, call.targets, call.role) == (kind, True, writes, targets, "")


def test_a_command_is_taken_from_its_own_folder(described):
    here, there = (described("exec_command", {"cmd": "cat a", "workdir": each}) for each in (None, "web"))
    assert (here.targets, there.targets) == (["/srv/shop/a"], ["/srv/shop/web/a"])
    assert here.digest != there.digest
    assert here.digest == described("shell", {"command": ["bash", "-lc", "cat a"], "timeout_ms": 5}).digest


def test_powershell(described):
    words = ["powershell.exe", "-NoProfile", "-Command", "Get-Content -Raw 'src\\a.cs'"]
    assert described("shell", {"command": words}, cwd="C:\\shop").targets == ["C:\\shop\\src\\a.cs"]


@pytest.mark.parametrize(
    ("command", "role"), [("sleep 5; make", "poll"), ("cat build.log", "poll"), ("cat watch.py", "")]
)
def test_polling(described, command, role):
    assert described("exec_command", {"cmd": command}).role == role


@pytest.mark.parametrize(
    "call",
    [
        ("apply_patch", patch("web/a.json", "{}")),
        ("apply_patch", {"input": patch("/srv/shop/web/a.json", "{}")}),
        ("shell", {"command": ["apply_patch", patch("a.json", "{}")], "workdir": "/srv/shop/web"}),
        ("exec_command", {"cmd": f"cd web && apply_patch <<'EOF'\n{patch('a.json', '{}')}EOF"}),
    ],
)
def test_patches(described, call):
    made = described(*call)
    assert (made.tool, made.kind, made.shell, made.writes) == ("apply_patch", "edit", False, True)
    assert (made.targets, made.detail) == (["/srv/shop/web/a.json"], "{}")


def test_a_plan_is_a_todo_list(described):
    call = described("update_plan", {"plan": [{"step": "Test it", "status": "completed"}]})
    assert (call.kind, call.detail, call.writes) == ("todo", "[completed] Test it", False)


@pytest.mark.parametrize(
    ("output", "ending", "bare"),
    [
        (exited(0, "error: none"), "ok", "error: none"),
        (exited(2, "boom"), "failed", "boom"),
        (exited(0, exited(1)), "ok", exited(1)),
        ("Command: echo '\nExit code: 9\n'\n" + exited(0, "x"), "ok", "x"),
        ("Exit code: 124\nWall time: 9 seconds\nOutput:\ntimed out", "failed", "timed out"),
        (json.dumps({"output": "boom", "metadata": {"exit_code": 1}}), "failed", "boom"),
        ("failed in sandbox X with execution error: exit code: 2, stdout: a, stderr: b", "failed", "ab"),
        ("execution error: Io(NotFound)", "failed", None),
        ('exec_command failed: CreateProcess { Rejected("Failed to create a process") }', "failed", None),
        ('exec_command failed: CreateProcess { Rejected("blocked by policy") }', "cancelled", None),
        ('exec_command failed: CreateProcess { Rejected("rejected by user") }', "rejected", None),
        ("exec command rejected by user", "rejected", None),
        ("aborted by user after 4.4s", "cancelled", None),
        ("Wall time: 4.8 seconds\naborted by user", "cancelled", None),
        ("a wrapper of tomorrow", "ok?", None),
    ],
)
def test_outcomes(events, output, ending, bare):
    got = events(Rollout().call("exec_command", {"cmd": "make"}, output), full=True)
    assert story(got) == [("make", ending)]
    assert got.of(Result)[0].text == (bare or output)


def test_a_search_that_found_nothing_has_not_failed(events):
    got = events(Rollout().run("rg x", code=1).run("rg (", "bad pattern", code=2))
    assert story(got) == [("rg x", "ok"), ("rg (", "failed")]


def test_a_failure_that_only_a_side_record_shows(events):
    rollout = Rollout("legacy").use("_fetch", {"url": "u"}, namespace="mcp__web")
    rollout.event("mcp_tool_call_end", call_id=rollout.last_call, result={"Ok": {"isError": True}})
    got = events(rollout.output("Wall time: 1 seconds\nOutput:\n403"))
    assert (got.of(Call)[0].tool, story(got)) == ("mcp__web__fetch", [("u", "failed")])


def test_a_web_search_has_no_output_record(events):
    rollout = Rollout().item("web_search_call", action={"type": "search", "query": "vat rates"})
    assert story(events(rollout)) == [("vat rates", "ok")]


def test_a_provider_that_reuses_call_ids(events):
    rollout = Rollout()
    for code in (1, 0):
        rollout.use("exec_command", {"cmd": "make"}, call_id="call_0").output(exited(code), "call_0")
    assert story(events(rollout)) == [("make", "failed"), ("make", "ok")]


def slow(form="legacy"):
    return Rollout(form).user("Go").call("exec_command", {"cmd": "make test"}, still_running(7, "one\n"))


def test_an_exit_code_that_a_poll_brings_is_the_commands(events):
    got = events(slow().poll(7, still_running(7, "two\n")).poll(7, exited(1, "3 failed")))
    assert story(got) == [("make test", "failed"), ("", "ok"), ("", "ok")]
    assert [call.role for call in got.of(Call)] == ["", "poll", "poll"]
    at_once = events(Rollout().run("make test", "one\ntwo\n3 failed", 1)).of(Result)[0]
    late = got.of(Result)[-1]
    assert late.text == at_once.text
    assert (late.size, late.digest, late.mentions_error) == (at_once.size, at_once.digest, True)


def test_an_exit_code_that_comes_twice_counts_once(events):
    rollout = slow("paginated")
    command = rollout.last_call
    rollout.use("write_stdin", {"session_id": 7}).ran("make test", "one\n", 1, id=command).output(exited(1))
    assert story(events(rollout)) == [("make test", "failed"), ("", "ok")]


def test_a_command_that_the_agent_stops_has_not_failed(events):
    assert story(events(slow().poll(7, exited(130), "\x03"))) == [("make test", "cancelled"), ("\x03", "ok")]


def test_a_command_that_outlives_its_task_leaves_the_exit_code_to_the_poll(events):
    got = events(slow().done().user("And?").poll(7, exited(1)))
    assert story(got) == [("make test", "ok?"), ("", "failed")]
    assert got.of(Result)[0].background


def test_a_running_command_is_held_until_a_final_read(tmp_path):
    follower = Follower(CodexSource(), slow().write(tmp_path))
    follower.read()
    assert story(follower) == [("make test", None)]
    follower.read(final=True)
    assert story(follower) == [("make test", "ok?")]
