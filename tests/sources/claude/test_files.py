import json
import shutil

import pytest

from debriefd.config import Config
from debriefd.core.events import AgentReport, Call
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.loading import load_session
from debriefd.sources.claude.client import ClaudeClient
from support.claude import SESSION, Transcript
from support.cli import run
from support.stories import story


def edits_by_child(path):
    session = load_session(path, Config())
    calls = [event for event in session.main.events if type(event) is Call]
    assert {call.kind for call in calls} == {"agent"}
    return [[e.targets[0] for e in session.child_of(call).events if type(e) is Call] for call in calls]


@pytest.mark.parametrize("tool", ["Task", "Agent"])
@pytest.mark.parametrize("place", ["{session}/subagents", "{session}/subagents/workflows/wf_1", "."])
def test_a_sub_agent_in_its_own_file_joins_its_parent(home, tool, place):
    session = Transcript().user("Go").delegate("Mend it", "Mended.", tool=tool)
    path, child = session.write(home), session.child("Mend it").edit("tax.py").write(home)
    folder = path.parent / place.format(session=SESSION)
    folder.mkdir(parents=True, exist_ok=True)
    moved = child.rename(folder / child.name)
    (path.parent / SESSION / "subagents/workflows/wf_1").mkdir(parents=True, exist_ok=True)
    Transcript("journal").user("Hi").write(home).rename(
        path.parent / SESSION / "subagents/workflows/wf_1/journal.jsonl"
    )
    assert edits_by_child(path) == [["/srv/shop/tax.py"]]
    assert [each.identity.id for each in list_sessions(Config())] == [SESSION]
    assert "Edit | 1" in run("report", "--session", moved).stdout


def test_inline_sidechains_are_told_apart_by_their_chain(home):
    session = Transcript().user("Go")
    blocks = [session.use("Task", prompt=prompt) for prompt in ("Mend a", "Mend b")]
    session.respond(*blocks)
    last = {}
    for name in "ab":
        last[name] = session.user(f"Mend {name}", isSidechain=True).records[-1]["uuid"]
    for name in "ba":
        session.respond(session.use("Edit", file_path=name), isSidechain=True, parentUuid=last[name])
    assert edits_by_child(session.write(home)) == [["/srv/shop/a"], ["/srv/shop/b"]]


def test_a_child_is_linked_by_its_meta_file_or_its_prompt(home):
    session = Transcript().user("Go").call("Agent", {"prompt": "One"}, "Done.")
    first = session.last_call
    path = session.call("Agent", {"prompt": "Two"}, "Done.").write(home)
    child = session.child("Reworded", "x").edit("one").write(home)
    child.with_suffix(".meta.json").write_text(json.dumps({"toolUseId": first}))
    session.child("Two", "y").edit("two").write(home)
    assert edits_by_child(path) == [["/srv/shop/one"], ["/srv/shop/two"]]


def test_reports_are_bare_of_wrappers_and_launch_notices(read):
    wrapped = "[Subagent hand-back] A long preamble.\n  None.\nagentId: a2 (for resuming)\n<usage>9</usage>"
    session = (
        Transcript()
        .call("Agent", {"prompt": "Look"}, wrapped)
        .launch("Look", "a3")
        .notify("Nothing.", "a3", 2)
    )
    session.notify("A shell job's.", "b7")
    assert [(each.text, each.child, each.calls) for each in read(session).of(AgentReport)] == [
        ("None.", "a2", None),
        ("Nothing.", "a3", 2),
    ]


@pytest.mark.parametrize("name", ["my_shop", "my.shop", "my shop", "café", "cafe\u0301", "🛒", "long" * 55])
def test_a_projects_sessions_are_found_whatever_its_name(home, monkeypatch, name):
    project = home / name
    project.mkdir()
    monkeypatch.chdir(project)
    expected = {"cafe\u0301": "caf-", "café": "caf-", "🛒": "--"}.get(
        name, name.translate(str.maketrans("_. ", "---"))
    )
    full = f"{ClaudeClient().project_folder_name(str(home))}-{expected}"
    folder = home / ".claude/projects" / (full if len(full) <= 200 else f"{full[:200]}-1x2y3z")
    folder.mkdir(parents=True)
    (folder / f"{SESSION}.jsonl").write_bytes(b"".join(Transcript(cwd=str(project)).user("Found me").lines()))
    assert "Found me" in run("report", "--list").stdout


def test_a_file_is_recognised_by_its_content_wherever_it_is(home):
    copy = shutil.copy(Transcript().user("Hi").say("Hello.").write(home), home / "notes.txt")
    assert load_session(copy, Config()).main.identity.id == SESSION


@pytest.mark.parametrize(
    "resave",
    [
        lambda data: b"\xef\xbb\xbf" + data,
        lambda data: data.replace(b"\n", b"\r\n"),
        lambda data: b"\n \n" + data.replace(b"\n", b"\n\r\n"),
        lambda data: data.rstrip(),
        lambda data: data.replace(b"\n", b"", 3),
    ],
    ids=["BOM", "CRLF", "blank lines", "no final newline", "joined records"],
)
def test_files_as_people_save_them(home, resave):
    path = story(3).write(home)
    clean = run("report", "--session", path, "--json").stdout
    path.write_bytes(resave(path.read_bytes()))
    assert run("report", "--session", path, "--json").stdout == clean


def test_positions_are_the_line_from_one_and_the_byte_it_starts_at(home, read):
    session = story(5)
    events, lines = read(session).events, session.lines()
    assert all(event.offset == sum(map(len, lines[: event.line - 1])) for event in events)
