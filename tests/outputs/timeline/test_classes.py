import pytest

from debriefd.config.sections import TimelineSettings
from debriefd.outputs.timeline.places import PlacePatterns
from support.audit import classes, timeline_of, write
from support.claude import Transcript
from support.cli import write_config

FILES = {
    "source_file": "src/main/java/a/Cart.java m/src/main/java/a/test/Kit.java src/main/java/AbTest.java"
    " app.py src/docs/page.tsx contest/Latest.java cmd/main.go lib/a.rs latest_news.py",
    "test_file": "m/src/test/java/a/Kit.java tests/a.py test_a.py a/b_test.go src/a.spec.ts a/__tests__/b.js",
    "infrastructure": "pom.xml m/build.gradle src/main/java/module-info.java .github/workflows/ci.yml"
    " Dockerfile requirements-dev.txt web/package.json",
    "documentation": "README.md docs/diagram.svg m/notes.rst LICENSE",
    "other": "task.json logo.png data/rows.csv",
}


@pytest.mark.parametrize("kind", FILES)
def test_file_classes(kind):
    layout = PlacePatterns(TimelineSettings())
    assert {path: layout.file_type(path) for path in FILES[kind].split()} == dict.fromkeys(
        FILES[kind].split(), kind
    )


@pytest.mark.parametrize(
    ("cwd", "file", "expected"),
    [
        ("/workspace", "/workspace/main/a.py", ("source_file", "main_worktree", None)),
        ("/srv", "/workspace/maintenance/a.py", ("source_file", "unknown", None)),
        ("/srv", "/workspace/tasks/tests/code/a.py", ("source_file", "task_worktree", None)),
        ("/srv", "/workspace/tasks/t/code/../../../main/a.py", ("source_file", "main_worktree", None)),
        ("/srv", "/workspace/tasks/t/agents/qa/code/tests/a.py", ("test_file", "agent_worktree", "qa")),
        ("/srv/shop", "/srv/shop/.worktrees/fix/docs/a.png", ("documentation", "task_worktree", None)),
        ("/srv/shop", "/srv/shop/.claude/worktrees/agent-a1/a.py", ("source_file", "agent_worktree", "a1")),
        ("/srv/shop/.worktrees/fix", "/srv/shop/a.py", ("source_file", "main_worktree", None)),
        (r"C:\tests\shop", r"c:\Tests\shop\src\app.cs", ("source_file", "main_worktree", None)),
        (r"C:\shop", r"D:\shop\tests\app.cs", ("test_file", "unknown", None)),
        (
            r"C:\shop",
            r"C:\Workspace\tasks\t\agents\qa\code\pom.xml",
            ("infrastructure", "agent_worktree", "qa"),
        ),
    ],
)
def test_worktree_classes_need_no_folder(home, cwd, file, expected):
    assert classes(timeline_of(write(Transcript(cwd=cwd), file).write(home))) == [expected]


def test_a_windows_task(home):
    code = r"C:\workspace\tasks\cart\code"
    session = write(Transcript(cwd=code), rf"{code}\cart\pom.xml")
    document = timeline_of(write(session, rf"{code}\..\task.json", '{"state": "CLASSIFIED"}').write(home))
    assert document["session_metadata"]["task_name"] == "cart"
    assert document["statistics"]["state_transitions"] == 1
    assert document["task_state"]["task_json"]["path"] == "C:/workspace/tasks/cart/task.json"
    assert document["task_state"]["module_in_main"] == {
        "exists": False,
        "expected_path": "C:/workspace/main/cart",
    }
    assert "another machine" in document["git_status"]["note"]


def test_patterns_are_settings(home):
    write_config(home, '[timeline]\ntest_files = ["/qa/**", "!*.c"]\nagent_worktrees = ["/bots/{agent}"]')
    session = Transcript()
    for name in ("qa/a.py", "qa/a.c", "src/qa/a.py"):
        write(session, f"/bots/ada/{name}")
    kinds = ("test_file", "source_file", "source_file")
    assert classes(timeline_of(session.write(home))) == [(kind, "agent_worktree", "ada") for kind in kinds]
