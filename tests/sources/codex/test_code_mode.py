"""Calls made from inside an `exec` script."""

import json

import pytest

from debriefd.core.events import Call, Result
from debriefd.sources.codex.codemode import invocations, plain
from support.codex import Rollout, blocks, patch
from support.streams import story


def running(*commands):
    return "; ".join(
        f"text((await tools.exec_command({{cmd: {json.dumps(each)}}})).output)" for each in commands
    )


@pytest.mark.parametrize(
    ("script", "found"),
    [
        (
            """tools.a({cmd: 'it\\'s', "n": 5, tty: true, x: [null],})""",
            [{"cmd": "it's", "n": 5, "tty": True, "x": [None]}],
        ),
        ('const cmd = "ls";\nawait tools.a({cmd})', [{"cmd": "ls"}]),
        ('const p = "a\\n" + `b\n`; tools.a(p)', ["a\nb\n"]),
        ("tools.a(String.raw`a\\n`)", ["a\\n"]),
        ('tools.a("\\u00e9\\x41\\ud83d\\ude00\\ud83d")', ["éA😀\ufffd"]),
        ("tools.a({cmd: `cat ${f}`, at: f(1, {b: 2}), n: 1})", [{"cmd": "…", "at": "…", "n": 1}]),
        ('tools.a("x".repeat(2)); tools.a(["a"].join()); tools.a("a" + b)', ["…", "…", "…"]),
        ('const c = "ls"; for (const c of all) tools.a(c)', ["…"]),
        ('// tools.a(1)\n/* tools.a(2) */ text("tools.a(3)"); tools.a()', [{}]),
        ('tools.a({cmd: "ls', [{"cmd": "…"}]),
        ("tools.a(" + "(" * 5000, ["…"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_reading_a_script(script, found):
    assert [plain(given) for _, given in invocations(script)] == found


def test_a_shell_command_inside_a_script_is_a_shell_call(events):
    got = events(Rollout().script(running("make")).ran("make", "boom", 2).printed("boom"))
    assert story(got) == [("make", "failed")]
    assert (got.of(Call)[0].kind, got.of(Call)[0].shell) == ("shell", True)


def test_parallel_commands_share_a_turn_and_may_end_in_any_order(events):
    got = events(
        Rollout().script(running("cat a", "cat b")).ran("cat b", "", 1).ran("cat a", "A").printed("A")
    )
    assert story(got) == [("cat a", "ok"), ("cat b", "failed")]
    assert [(call.kind, call.turn) for call in got.of(Call)] == [("read", 1), ("read", 1)]


def test_a_legacy_script_has_no_exit_codes(events):
    got = events(Rollout("legacy").script(running("make", "cat a")).printed("boom", "A"))
    assert story(got) == [("make", "ok?"), ("cat a", "ok?")]
    assert [each.size for each in got.of(Result)] == [4, 1]


def test_unless_it_prints_them(events):
    rollout = Rollout("legacy").script(running("make")).printed('{"exit_code": 2, "output": "boom"}')
    rollout.script(running("make all")).printed('{"session_id": 7, "output": ""}')
    rollout.script("text(await tools.write_stdin({session_id: 7}))").printed('{"exit_code": 1, "output": ""}')
    assert story(events(rollout)) == [("make", "failed"), ("make all", "failed"), ("", "ok")]


def test_output_that_cannot_be_shared_out_never_looks_the_same_by_accident(events):
    rollout = Rollout("legacy")
    for output in ("one", "two"):
        rollout.script(running("cat a", "cat b")).printed(output)
    first, _, again, _ = results = events(rollout).of(Result)
    assert first.digest != again.digest
    assert sum(each.size for each in results) == 6


LOOP = "for (const f of files) await tools.exec_command({cmd: `cat ${f}`})"


def test_computed_commands_come_from_their_records(events):
    got = events(
        Rollout().script(LOOP).ran("cat a", cwd="file:///srv/my%20shop").ran("cat b", "", 1).printed()
    )
    assert story(got) == [("cat a", "ok"), ("cat b", "failed")]
    assert got.of(Call)[0].targets == ["/srv/my shop/a"]


def test_without_records_the_script_stands_for_them(events):
    assert story(events(Rollout("legacy").script(LOOP).printed("A"))) == [(LOOP, "ok?")]


def test_a_script_that_never_ends_is_still_a_call(events):
    assert story(events(Rollout().script(LOOP))) == [(LOOP, None)]


@pytest.mark.parametrize("form", ["legacy", "paginated"])
def test_patches(events, form):
    source = f"const p = {json.dumps(patch('a.py'))};\nawait tools.apply_patch(p); {running('make')}"
    rollout = Rollout(form).script(source).threw("apply_patch verification failed: no such line")
    got = events(rollout.script(source.partition("; text")[0]).patched("/srv/shop/a.py").printed("{}"))
    assert story(got) == [("/srv/shop/a.py", "failed"), ("make", "cancelled"), ("/srv/shop/a.py", "ok")]


def test_a_patch_whose_failure_the_script_catches(events):
    source = f"try {{ await tools.apply_patch({json.dumps(patch('a.py'))}) }} catch (e) {{ text(e) }}"
    got = events(Rollout().script(source).printed("apply_patch verification failed: no such line"))
    assert story(got) == [("/srv/shop/a.py", "failed")]


@pytest.mark.parametrize("form", ["legacy", "paginated"])
def test_a_computed_patch(events, form):
    rollout = (
        Rollout(form).script("await tools.apply_patch(make())").patched("/a.json", type="add", content="{}\n")
    )
    (call,) = events(rollout.printed()).of(Call)
    assert (call.kind, call.targets, call.detail) == ("edit", ["/a.json"], "{}")


def test_an_error_in_the_code_is_the_scripts_own(events):
    source = running("make") + "; r.x()"
    rollout = Rollout().script(source).ran("make").threw("TypeError: r.x\n    at exec_main.mjs:1:9")
    assert story(events(rollout)) == [("make", "ok"), (source, "failed")]
    rollout = Rollout("legacy").script(source).threw("SyntaxError: missing )")
    assert story(events(rollout)) == [("make", "cancelled"), (source, "failed")]


def test_an_error_from_a_tool_is_that_calls_alone(events):
    rollout = Rollout().script(running("ls", "pwd")).ran("ls", "no such folder", -1, process_id=None)
    rollout.threw('exec_command failed: Rejected("Failed to create a process")')
    rollout.script('await tools.view_image({path: "a.png"})').threw("unable to locate image at a.png")
    assert story(events(rollout)) == [("ls", "failed"), ("pwd", "cancelled"), ("a.png", "failed")]


def test_a_record_that_comes_after_the_interruption_is_no_second_call(events):
    rollout = Rollout().user("Go").script(running("make")).output("aborted by user after 4s")
    got = events(rollout.event("turn_aborted", reason="interrupted").ran("make", code=-1))
    assert story(got) == [("make", "cancelled")]


def test_a_command_that_outlives_its_script(events):
    rollout = Rollout().script(running("make")).printed("compiling")
    rollout.script("text(await tools.write_stdin({session_id: 7}))").ran("make", "boom", 2)
    got = events(rollout.printed('{"exit_code": 2, "output": "boom"}'))
    assert story(got) == [("make", "failed"), ("", "ok")]


def test_a_script_that_is_waited_for(events):
    rollout = Rollout("legacy").script(running("make")).printed(status="running with cell ID 4")
    done = blocks("Script completed\nWall time 1 seconds\nOutput:\n", '{"exit_code": 2, "output": ""}')
    got = events(rollout.call("wait", {"cell_id": "4"}, done))
    assert story(got) == [("make", "failed"), ("4", "ok")]
    assert got.of(Call)[1].role == "poll"
