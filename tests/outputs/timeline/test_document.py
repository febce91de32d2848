import json
import os
import re
import shutil
import statistics
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from jsonschema import Draft202012Validator

from debriefd.config import Config
from debriefd.core.events import Call
from debriefd.ingest.loading import load_session
from debriefd.outputs.timeline.facts import TimelineFacts
from debriefd.outputs.timeline.survey import in_order, threads_of
from debriefd.processors.base import Facts
from debriefd.processors.session import Session, Stream
from debriefd.sources.base import Identity, Tally
from support import ROOT
from support.audit import TASK, careless_task, of_type, timeline_of, validator, write
from support.claude import SESSION, Transcript
from support.cli import run


def test_events_have_their_place_in_the_session_and_in_the_file(home):
    session = Transcript().user("Mend the till").say("Looking.").bash("make", "boom", code=2).compact()
    session.cwd, session.branch = "/srv/shop/web", "fix"
    path = session.reject("Bash", {"command": "rm -r ."}, "keep it").write(home)
    path = Path(shutil.move(path, home / "moved.jsonl"))
    document = timeline_of(path, "--full")

    assert [(each["seq"], each["type"], each["actor"], each["line"]) for each in document["timeline"]] == [
        (1, "user_message", "user", 1),
        (2, "assistant_message", "main", 2),
        (3, "tool_use", "main", 3),
        (4, "tool_result", "main", 4),
        (5, "tool_use", "main", 7),
        (6, "tool_result", "main", 8),
        (7, "user_message", "user", 8),
    ]
    for entry in document["timeline"]:
        record = json.loads(path.read_bytes()[entry["offset"] :].partition(b"\n")[0])
        assert entry["timestamp"] == record["timestamp"]
        assert entry["context"] == {"cwd": record["cwd"], "branch": record["gitBranch"]}
    results = [(each["call_seq"], each["outcome"]) for each in of_type(document, "tool_result")]
    assert results == [(3, "failed"), (5, "rejected")]
    assert [(each["kind"], each["after_seq"]) for each in document["notices"]] == [("compaction", 4)]
    metadata = document["session_metadata"]
    assert (metadata["session_id"], metadata["conversation_size_bytes"]) == (SESSION, path.stat().st_size)
    assert (metadata["start_timestamp"][11:19], metadata["end_timestamp"][11:19]) == ("14:00:01", "14:00:08")


def test_a_sub_agents_events_lie_between_its_call_and_its_result(home):
    session = Transcript().user("Go")
    session.respond(session.use("Agent", prompt="Look", subagent_type="main"))
    child = session.child("Look").read("a.py")
    child_path = child.write(home)
    session.now = child.now - 1
    document = timeline_of(session.result("Seen", extra={"agentId": "a1"}).write(home))
    assert [each["actor"] for each in document["timeline"]] == [
        "user",
        "main",
        *["sub-agent main"] * 2,
        "main",
    ]
    assert document["session_metadata"]["sub_agents"] == [
        {"agent_id": "a1", "actor": "sub-agent main", "call_seq": 2, "file": str(child_path)}
    ]
    assert document["statistics"]["tool_uses"] == {"Agent": 1, "Read": 1}
    assert document["statistics"]["main_tool_uses"] == {"Agent": 1}


@given(
    st.lists(st.tuples(st.integers(0, 4), st.lists(st.integers(0, 5), max_size=5)), min_size=1, max_size=5)
)
def test_any_clocks_and_callers_keep_each_threads_order_and_lose_nothing(threads):
    streams = [
        Stream(
            Identity("test", str(number), call=f"{caller}.0"),
            "",
            0,
            [
                Call(f"{number}.{n}", str(time), n, 0, 1, "", "agent", "", {}, "")
                for n, time in enumerate(times)
            ],
            Tally(),
            Facts(),
        )
        for number, (caller, times) in enumerate(threads)
    ]
    merged = [event for _, event in in_order(threads_of(Session(streams[0], streams[1:])))]
    for number, stream in enumerate(streams):
        assert [event for event in merged if event.key.startswith(f"{number}.")] == stream.events
        if number and stream.events and streams[0].events and stream.identity.call == "0.0":
            assert merged.index(streams[0].events[0]) < merged.index(stream.events[0])


def test_a_timeline_that_is_kept_compressed_and_written_in_pieces_is_the_same(daemon, home, monkeypatch):
    session = daemon.session().user("Fix \x9b it")
    for number in range(20):
        session.edit(f"é{number}.py").say("Done.")
    whole = TimelineFacts(Config()).timeline(load_session(session.write(home), Config()))
    monkeypatch.setattr("debriefd.outputs.timeline.document._UNPACKED", 500)
    monkeypatch.setattr("debriefd.ingest.write_up._BLOCK", 10)
    assert daemon.idle().report_path().with_suffix(".timeline.json").read_bytes() == whole
    assert len(json.loads(whole)["timeline"]) == 61


def test_long_text_is_cut_and_marked_unless_full_and_is_always_masked(home):
    secret = "ghp_" + "a1B2c3D4e" * 4
    text = f"{'word ' * 10}{secret} {'word ' * 9000}"[:45_000].strip() + "!"
    path = write(Transcript().user(text).say(text), "/srv/shop/a.txt", text, output=text).write(home)
    cut, full = timeline_of(path), timeline_of(path, "--full")

    def texts(document):
        user, reply, call, result = document["timeline"]
        return user["content"], reply["content"], call["tool"]["input"]["content"], result.get("content")

    assert all(each.endswith(f"… [{len(text)} chars]") and len(each) < 1020 for each in texts(cut)[:3])
    assert (texts(cut)[3], cut["timeline"][3]["size"]) == (None, len(text))
    assert all(each.endswith(text[100:]) for each in texts(full))
    assert "ghp_a1" not in json.dumps([cut, full])


def test_control_characters_cannot_reach_a_terminal(home):
    text = "a\x1b[2J\x9b31m ©"
    printed = run("timeline", "--session", Transcript().user(text).write(home)).stdout
    assert printed.replace("\n", "").isprintable()
    assert json.loads(printed)["timeline"][0]["content"] == text


def test_damaged_records_are_counted_and_a_result_may_lack_its_call(home):
    path = Transcript().user("Go").result("late", call="toolu_lost").write(home)
    odd = home / os.fsdecode(b"\xff.jsonl" if sys.platform == "linux" else b"odd.jsonl")
    odd.write_bytes(path.read_bytes() + b"{broken\n")
    document = timeline_of(odd)
    assert (document["session_metadata"]["skipped_records"], document["timeline"][1]["call_seq"]) == (1, None)


def test_a_deleted_transcript_is_said_to_be(home):
    session = load_session(Transcript().bash("ls").bash("make", "boom", code=1).write(home), Config())
    session.gone = True
    document = json.loads(TimelineFacts(Config()).timeline(session, full=True))
    validator().validate(document)
    metadata = document["session_metadata"]
    assert (metadata["transcript_deleted"], metadata["full"]) == (True, False)
    assert re.search("deleted.*--full cannot", metadata["note"])
    assert [each.get("content") for each in of_type(document, "tool_result")] == [None, "Exit code 1\nboom"]


def test_the_output_file_is_private_repeatable_and_never_the_transcript(home):
    path, output = Transcript().user("Go").write(home), home / "out/timeline.json"
    assert run("timeline", "--session", SESSION[:8], "-o", output).stdout == ""
    assert output.read_text() == run("timeline", "--session", path).stdout
    assert output.stat().st_mode & 0o777 == 0o600
    before = path.read_bytes()
    assert "is a transcript" in run("timeline", "--session", path, "-o", path, ok=False).stderr
    assert path.read_bytes() == before


def test_the_schema_is_printed_and_can_fail(home):
    schema = json.loads(run("timeline", "--schema").stdout)
    Draft202012Validator.check_schema(schema)
    document = timeline_of(Transcript().bash("ls").write(home))
    del document["timeline"][1]["outcome"]
    assert not Draft202012Validator(schema).is_valid(document)


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
def test_the_recipes_in_the_docs(tmp_path, home):
    workspace = tmp_path / "workspace"
    run("timeline", "--session", careless_task(workspace, home), "-o", tmp_path / "timeline.json")
    recipes = re.findall(
        r"^### ([^\n]+)\n\n```sh\n(.*?)```", (ROOT / "docs/timeline.md").read_text(), re.S | re.M
    )
    answers = {
        question: subprocess.check_output(["sh", "-c", recipe], cwd=tmp_path, text=True).splitlines()
        for question, recipe in recipes
    }
    assert answers == {
        "Which source files did the main agent edit in the main worktree?": [
            f"{workspace}/main/core/src/main/java/Shop.java"
        ],
        "Did implementation start without approval?": ["true"],
        "What did the user say while the plan was waiting?": [
            "I read it yesterday. Don't proceed until I say."
        ],
        "Which finished tasks were never merged?": [TASK, "forgotten"],
        "Which agents left no requirements?": ["Explore", "security-auditor"],
        "Which commands failed?": ["main\tmvn verify"],
    }


def test_a_sample_of_the_corpus(corpus_home):
    command = [sys.executable, ROOT / "benchmarks/timelines.py", corpus_home, "--every", "25"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert re.search(r"sessions: \d+ claude, \d+ codex, \d+ opencode\nwrong: 0\n", done.stdout)


def test_timelines_of_large_transcripts_are_small(corpus_home):
    config = Config()
    auditor = TimelineFacts(config)
    paths = (path for path in corpus_home.rglob("*.json*") if path.stat().st_size > 1_000_000)
    sessions = (load_session(path, config) for path in paths)
    shares = [
        len(auditor.timeline(each)) / each.main.size for each in sessions if not each.main.identity.parent
    ]
    assert statistics.median(shares) <= 0.06


def test_a_call_that_edits_several_files_has_each_classed():
    time, targets = "2026-07-10T14:00:00.000Z", ["/workspace/main/a.py", "/workspace/tasks/t/code/pom.xml"]
    call = Call("key", time, 1, None, 1, "patch", "edit", "", {}, "", targets, writes=True)
    session = Session(Stream(Identity("test", "id"), "file", 1, [call], Tally(), Facts()))
    document = json.loads(TimelineFacts(Config()).timeline(session))
    validator().validate(document)
    (entry,) = document["timeline"]
    assert [tuple(file.values()) for file in (entry["file_classification"], *entry["more_files"])] == [
        (targets[0], "source_file", "main_worktree", None),
        (targets[1], "infrastructure", "task_worktree", None),
    ]


def test_the_command_and_the_folder_outlast_the_other_values(home):
    folder, command = f"/srv/{'deep/' * 20}shop", "make " + "target " * 20
    session = Transcript().call("Grep", {"pattern": "x", "path": folder})
    session.call("Bash", {"command": command, "description": "d" * 100})
    assert [each["tool"]["input"] for each in of_type(timeline_of(session.write(home)), "tool_use")] == [
        {"pattern": "x", "path": folder},
        {"command": command, "description": "d" * 40 + "… [100 chars]"},
    ]


def test_the_codex_clients_own_samples(client_samples):
    documents = [timeline_of(path) for path in sorted(client_samples.rglob("rollout-*.jsonl"))]
    assert any("file_classification" in entry for document in documents for entry in document["timeline"])
    assert not any(document["statistics"]["state_transitions"] for document in documents)
