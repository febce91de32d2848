"""Sub-agents and forks."""

import json

import pytest

from debriefd.config import Config
from debriefd.core.events import AgentReport, Brief, Call, Notice, Reply, Result, UserMessage
from debriefd.ingest.loading import load_session
from debriefd.sources.codex.source import CodexSource
from support.codex import START, Rollout, compress
from support.streams import story

DAY = 86400


def busy(form):
    return Rollout(form).user("No, not that").run("make", "boom", 2).edit("a.py")


def test_a_report_that_comes_twice_counts_once(events):
    status = {"completed": "No TODOs."}
    rollout = Rollout().call(
        "spawn_agent", {"message": "Find TODOs", "agent_type": "explorer"}, {"agent_id": "kid"}
    )
    rollout.call("wait_agent", {"targets": ["kid"]}, {"status": {"kid": status}})
    notice = json.dumps({"agent_path": "kid", "status": status})
    got = events(rollout.injected(f"<subagent_notification>\n{notice}\n</subagent_notification>"))
    spawn, wait = got.of(Call)
    assert (spawn.kind, spawn.text, spawn.label, wait.role) == ("agent", "Find TODOs", "explorer", "poll")
    assert (got.of(Result)[0].child, got.of(Result)[0].background) == ("kid", True)
    assert [(each.key, each.text, each.child) for each in got.of(AgentReport)] == [
        (spawn.key, "No TODOs.", "kid")
    ]


def test_a_sub_agent_that_broke_down_has_not_completed(events):
    rollout = Rollout().call("spawn_agent", {"message": "Go"}, {"agent_id": "kid"})
    got = events(rollout.call("wait", {"ids": ["kid"]}, {"status": {"kid": {"errored": "quota"}}}))
    assert [(each.text, each.completed) for each in got.of(AgentReport)] == [("quota", False)]


def test_a_sub_agent_known_by_its_task_path(events):
    rollout = Rollout().use("spawn_agent", {"task_name": "todos", "message": "gAAAAABcipher"})
    rollout.completed("SubAgentActivity", id=rollout.last_call, kind="started", agent_thread_id="kid")
    rollout.output({"task_name": "/root/todos"}).mail("MESSAGE", "/root/todos", "/root", "Halfway.")
    got = events(rollout.mail("FINAL_ANSWER", "/root/todos", "/root", "No TODOs."))
    assert got.of(Call)[0].text == "todos"
    assert [(each.text, each.child) for each in got.of(AgentReport)] == [("No TODOs.", "kid")]


@pytest.mark.parametrize("form", ["legacy", "migrated", "paginated"])
def test_a_child_that_opens_with_its_parents_history_counts_only_its_own_work(events, form):
    parent = busy("paginated" if form == "paginated" else "legacy").event(
        "turn_aborted", reason="interrupted"
    )
    own = {"subagent_history_start_ordinal": len(parent.records) + 1} if form == "paginated" else {}
    child = Rollout(parent.form, start=START + 60, parent=parent.id, forked_from_id=parent.id, **own)
    child.copy(parent).task().mail("NEW_TASK", "/root", "/root/todos").run("rg TODO").done("None.")
    got = events(child.migrate() if form == "migrated" else child)
    assert story(got) == [("rg TODO", "ok")]
    assert [each.text for each in got.of(Brief) + got.of(Reply)] == ["/root/todos", "None."]
    assert got.of(UserMessage) + got.of(Notice) == []
    assert got.tally.tokens["output"] == 14


def test_a_migrated_child_that_copied_nothing_keeps_its_work(events):
    got = events(Rollout("legacy", parent="mother").user("Find TODOs").run("rg TODO").migrate())
    assert (got.of(Brief)[0].text, story(got)) == ("Find TODOs", [("rg TODO", "ok")])


def test_a_users_fork_does_not_repeat_the_correction(events):
    parent = busy("legacy")
    got = events(Rollout("legacy", start=START + 60, forked_from_id=parent.id).copy(parent).user("Try again"))
    assert ([each.text for each in got.of(UserMessage)], story(got)) == (["Try again"], [])


def test_nor_does_a_fork_from_before_turns_had_ids(events):
    fork = Rollout("legacy", start=START + 60).copy(Rollout("legacy").typed("No, not that").run("make"))
    fork.now += 20
    assert [each.text for each in events(fork.typed("Try again")).of(UserMessage)] == ["Try again"]


def test_a_fork_that_copies_nothing_is_a_session_of_its_own(events, tmp_path):
    fork = Rollout(start=START + 60, forked_from_id=Rollout().id).user("Try again").run("make")
    assert story(events(fork)) == [("make", "ok")]
    assert CodexSource().identify(str(fork.write(tmp_path))).parent == ""


def test_a_review_is_a_sub_agent_even_with_no_parent_named(tmp_path):
    path = Rollout("legacy", source={"subagent": "review"}).write(tmp_path)
    assert CodexSource().identify(str(path)).parent == "unknown"


def test_children_are_found_in_any_later_folder(tmp_path):
    parent = Rollout()
    child = Rollout(start=START + 40 * DAY, parent=parent.id)
    grandchild = Rollout(start=START + 41 * DAY, parent=child.id)
    Rollout(start=START + 5, parent="another").write(tmp_path)
    Rollout(start=START + 6, forked_from_id=parent.id).write(tmp_path)
    Rollout(start=START + 7).write(tmp_path).write_bytes(b"\x28\xb5\x2f\xfd junk")
    parent.call("spawn_agent", {"message": "Go"}, {"agent_id": child.id})
    child.write(tmp_path), compress(grandchild.write(tmp_path))
    session = load_session(parent.write(tmp_path), Config())
    assert [each.identity.id for each in session.children] == [child.id, grandchild.id]
    assert session.children[0].identity.call == next(e.key for e in session.main.events if type(e) is Call)


def test_looking_for_children_opens_no_older_file_and_none_twice(tmp_path):
    opened = []

    class Watched(CodexSource):
        def open(self, path):
            opened.append(path)
            return super().open(path)

    paths = [str(Rollout(start=START + days * DAY).write(tmp_path)) for days in (-30, -4, 0, 3)]
    identity, source = CodexSource().identify(paths[2]), Watched()
    assert [list(source.children(paths[2], identity)) for _ in range(2)] == [[], []]
    assert sorted(opened) == paths[2:]
