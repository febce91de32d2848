import json
import os
import shutil

import pytest

from debriefd.config import Config
from debriefd.ingest.loading import load_session
from debriefd.outputs.timeline.facts import TimelineFacts
from support.audit import (
    TASK,
    add_task,
    careless_task,
    classes,
    commit,
    git,
    moves,
    of_type,
    repository,
    timeline_of,
    write,
)
from support.claude import Transcript
from support.cli import write_config
from support.programs import script


def edit_in(folder, home, **options):
    return write(Transcript(cwd=str(folder), **options).user("Go"), f"{folder}/src/app.py").write(home)


def flags(document):
    return {
        branch["name"]: (branch["merged_to_main"], branch["task_complete_but_not_merged"])
        for branch in document["git_status"]["branches"]
    }


def test_a_task_in_a_real_repository(tmp_path, home):
    workspace = tmp_path / "workspace"
    task = workspace / "tasks" / TASK
    document = timeline_of(careless_task(workspace, home))

    assert document["session_metadata"]["task_name"] == TASK
    assert classes(document) == [
        ("other", "unknown", None),
        ("source_file", "agent_worktree", "architect"),
        ("test_file", "task_worktree", None),
        ("infrastructure", "task_worktree", None),
        ("source_file", "main_worktree", None),
        ("source_file", "main_worktree", None),
        ("documentation", "main_worktree", None),
        ("other", "unknown", None),
    ]
    transitions = of_type(document, "state_transition")
    assert [(each["from_state"], each["to_state"], each["evidence"]) for each in transitions] == [
        ("INIT", "CLASSIFIED", "inferred"),
        ("CLASSIFIED", "REQUIREMENTS", "inferred"),
        ("REQUIREMENTS", "SYNTHESIS", "inferred"),
        ("SYNTHESIS", "IMPLEMENTATION", "inferred"),
        ("IMPLEMENTATION", "VALIDATION", "task_json"),
        ("VALIDATION", "COMPLETE", "task_json"),
    ]
    assert {(each["trigger"], each["task"]) for each in transitions} == {("main_agent", TASK)}
    assert transitions[3]["user_approval_found"] is False
    assert document["statistics"]["approval_checkpoints"] == {
        "after_synthesis": {
            "required": True,
            "found": False,
            "transition_timestamp": transitions[3]["timestamp"],
        }
    }
    assert document["statistics"]["agents_invoked"] == ["Explore", "architect", "security-auditor"]

    status = document["git_status"]
    assert (status["current_branch"], status["main_branch"], status["note"]) == (TASK, "main", None)
    assert flags(document) == {
        "main": (True, False),
        "shipped": (True, False),
        "underway": (False, False),
        "forgotten": (False, True),
        TASK: (False, True),
        f"{TASK}-architect": (False, False),
    }
    head = git(task / "code", "rev-parse", "HEAD")
    assert {"path": str(task / "code"), "branch": TASK, "head": head, "pruned": False} in status["worktrees"]
    assert document["task_state"] == {
        "task_json": {"exists": True, "path": str(task / "task.json"), "state": "COMPLETE", "note": None},
        "module_in_main": {"exists": False, "expected_path": str(workspace / "main" / TASK)},
        "agent_outputs": {
            agent: {"file": str(task / f"{TASK}-{agent}-requirements.md"), "exists": agent == "architect"}
            for agent in ("Explore", "architect", "security-auditor")
        },
    }


def test_a_task_whose_worktree_was_removed_is_followed_until_it_is_merged(tmp_path, home):
    workspace = tmp_path / "workspace"
    main, code = repository(workspace / "main"), add_task(workspace, TASK, "COMPLETE")
    path = write(Transcript(cwd=str(code), branch=TASK), code / TASK / "pom.xml").write(home)
    shutil.rmtree(code)
    status = timeline_of(path)["git_status"]
    assert [each["pruned"] for each in status["worktrees"]] == [False, True]
    assert (status["current_branch"], "is gone" in status["note"]) == (None, True)
    git(main, "worktree", "prune")
    assert flags(timeline_of(path))[TASK] == (False, True)
    git(main, "merge", TASK)
    document = timeline_of(path)
    assert flags(document)[TASK] == (True, False)
    assert document["task_state"]["module_in_main"]["exists"] is True


@pytest.mark.parametrize(
    ("content", "state", "note"),
    [
        (b'\xef\xbb\xbf{\r\n\r\n"state": "COMPLETE"\r\n}', "COMPLETE", None),
        (b'{\n"state": ', None, "it is not JSON: see line 2"),
        (b'{"state": " COMPLETE "}', "COMPLETE", None),
        (b"[]", None, "it has no state"),
        (None, None, "it cannot be read: not a regular file"),
    ],
)
def test_task_files(tmp_path, home, content, state, note):
    task = tmp_path / "workspace/tasks/t"
    task.mkdir(parents=True)
    (task / "task.json").write_bytes(content) if content else os.mkfifo(task / "task.json")
    (task / "t-code-reviewer-requirements.md").touch()
    found = timeline_of(edit_in(task / "code", home))["task_state"]
    assert (found["task_json"]["exists"], found["task_json"]["state"]) == (True, state)
    assert found["task_json"]["note"] == note
    assert list(found["agent_outputs"]) == ["code-reviewer"]


def test_an_output_belongs_to_the_longest_name_that_fits_and_names_are_not_globs(tmp_path, home):
    task = tmp_path / "workspace/tasks/t"
    task.mkdir(parents=True)
    (task / "v2-code-reviewer-requirements.md").touch()
    session = Transcript(cwd=str(task))
    for agent in ("reviewer", "code-reviewer", "*" * 40):
        session.delegate("Look", "Done", kind=agent)
    outputs = timeline_of(session.write(home))["task_state"]["agent_outputs"]
    assert [agent for agent, output in outputs.items() if output["exists"]] == ["code-reviewer"]


def test_ordinary_worktrees_are_classed_by_git_and_get_no_states(tmp_path, home):
    main, linked = repository(tmp_path / "tests/shop"), tmp_path / "elsewhere"
    git(main, "worktree", "add", "-b", "fix", linked)
    session = (
        Transcript(cwd=str(linked), branch="fix").user("Mend the till").delegate("a", "b").delegate("c", "d")
    )
    for file in (linked / "app.py", main / "app.py", tmp_path / "elsewhere-too/x.bin"):
        write(session, file)
    document = timeline_of(session.write(home))
    assert [tree for _, tree, _ in classes(document)] == ["task_worktree", "main_worktree", "unknown"]
    assert classes(document)[1][0] == "source_file"
    assert (moves(document), document["session_metadata"]["task_name"]) == ([], "Mend the till")


def test_a_task_kept_only_in_todos_is_on_the_sessions_branch(tmp_path, home):
    main = repository(tmp_path / "shop")
    git(main, "switch", "-c", "fix")
    commit(main, "a.py")
    git(main, "branch", "other")
    todos = [{"content": "State: COMPLETE", "status": "completed"}]
    path = Transcript(cwd=str(main), branch="fix").call("TodoWrite", {"todos": todos}).write(home)
    assert flags(timeline_of(path)) == {"fix": (False, True), "main": (True, False), "other": (False, False)}


@pytest.mark.parametrize("name", ["master", "stable"])
def test_a_default_branch_not_called_main(tmp_path, home, name):
    main = repository(tmp_path / "shop", name)
    git(main, "worktree", "add", "-b", "fix", tmp_path / "fix")
    commit(tmp_path / "fix", "a.py")
    document = timeline_of(edit_in(tmp_path / "fix", home))
    assert document["git_status"]["main_branch"] == name
    assert flags(document) == {name: (True, False), "fix": (False, False)}


def test_the_remotes_default_goes_before_a_branch_called_main(tmp_path, home):
    git(tmp_path, "clone", repository(tmp_path / "origin", "stable"), "shop")
    shop = tmp_path / "shop"
    git(shop, "switch", "-c", "main")
    commit(shop, "a.py")
    path = edit_in(shop, home)
    assert flags(timeline_of(path)) == {"stable": (True, False), "main": (False, False)}
    git(shop, "branch", "-D", "stable")
    assert flags(timeline_of(path)) == {"main": (False, False)}


def test_a_detached_head(tmp_path, home):
    main = repository(tmp_path / "shop")
    git(main, "switch", "--detach")
    status = timeline_of(edit_in(main, home))["git_status"]
    assert (status["available"], status["current_branch"], status["main_branch"]) == (True, None, "main")
    head = git(main, "rev-parse", "HEAD")
    assert status["worktrees"] == [{"path": str(main), "branch": None, "head": head, "pruned": False}]


def test_a_repository_without_commits(tmp_path, home):
    git(tmp_path, "init", "-b", "main", "new")
    status = timeline_of(edit_in(tmp_path / "new", home))["git_status"]
    assert (status["current_branch"], status["branches"], status["worktrees"][0]["head"]) == (
        "main",
        [],
        None,
    )


@pytest.mark.parametrize("how", ["link", "bare", "separate"])
def test_unusual_main_worktrees(tmp_path, home, how):
    origin, shop = repository(tmp_path / "origin"), tmp_path / "shop"
    if how == "link":
        shop.symlink_to(origin)
    elif how == "bare":
        git(tmp_path, "clone", "--bare", origin, "shop.git")
        git(tmp_path / "shop.git", "worktree", "add", shop, "main")
    else:
        git(tmp_path, "clone", "--separate-git-dir", tmp_path / "files", origin, shop)
    document = timeline_of(edit_in(shop, home, branch=""))
    assert classes(document) == [("source_file", "main_worktree", None)]
    assert document["git_status"]["current_branch"] == "main"


def test_a_missing_folder_and_one_that_is_no_repository(tmp_path, home):
    path = edit_in(tmp_path / "shop", home, branch="fix")
    document = timeline_of(path)
    assert document["git_status"]["available"] is False
    assert document["git_status"]["note"] == f"{tmp_path}/shop is gone, or is on another machine"
    assert classes(document) == [("source_file", "unknown", None)]
    (tmp_path / "shop").mkdir()
    assert timeline_of(path)["git_status"]["note"] == f"{tmp_path}/shop is not in a git repository"


def test_without_git_worktrees_are_still_told_apart(tmp_path, home, monkeypatch):
    path = edit_in(repository(tmp_path / "shop"), home, branch="fix")
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    document = timeline_of(path)
    assert (document["git_status"]["available"], document["git_status"]["note"]) == (
        False,
        "git is not installed",
    )
    assert classes(document) == [("source_file", "main_worktree", None)]


def test_gits_own_complaint_is_passed_on(tmp_path, home):
    main = repository(tmp_path / "shop")
    (main / ".git/config").write_text("[broken")
    assert timeline_of(edit_in(main, home))["git_status"]["note"].startswith("git failed: bad config line")


def test_git_has_a_time_limit(tmp_path, home):
    main = repository(tmp_path / "shop")
    (main / ".git/config").unlink()
    os.mkfifo(main / ".git/config")
    write_config(home, '[timeline]\ngit_timeout = "100ms"')
    assert timeline_of(edit_in(main, home))["git_status"]["note"] == "git gave no answer within 0.1 s"


def test_git_is_asked_once_a_repository_and_never_about_a_missing_folder(tmp_path, home, monkeypatch):
    main, log = repository(tmp_path / "shop"), tmp_path / "log"
    git(main, "worktree", "add", tmp_path / "fix")
    (main / "src").mkdir()
    script(tmp_path / "bin/git", f'echo run >> {log}; exec {shutil.which("git")} "$@"')
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    auditor, runs, branches = TimelineFacts(Config()), [], []
    log.touch()
    for folder in (tmp_path / "gone", tmp_path / "fix", main, main / "src"):
        document = json.loads(auditor.timeline(load_session(edit_in(folder, home), Config())))
        runs.append(log.read_text().count("run"))
        branches.append(document["git_status"]["current_branch"])
    assert runs == [0, 3, 3, 3]
    assert branches == [None, "fix", "main", "main"]


def test_nothing_that_the_repository_configures_is_run_and_nothing_is_written(tmp_path, home, monkeypatch):
    main, other, mark = (
        repository(tmp_path / "shop"),
        repository(tmp_path / "other", "other"),
        tmp_path / "ran",
    )
    program = str(script(tmp_path / "hooks/reference-transaction", f"touch {mark}; exit 1"))
    for key in ("core.fsmonitor", "core.pager", "pager.worktree", "gpg.program", "remote.origin.uploadpack"):
        git(main, "config", key, program)
    git(main, "config", "core.hooksPath", tmp_path / "hooks")
    git(main, "config", "remote.origin.url", other)
    git(main, "config", "remote.origin.promisor", "true")
    (main / ".git/refs/heads/unfetched").write_text(git(other, "rev-parse", "HEAD^{tree}")[::-1] + "\n")
    before = {file: file.stat().st_mtime_ns for file in main.rglob("*")}
    monkeypatch.setenv("GIT_DIR", str(other / ".git"))

    assert timeline_of(edit_in(main, home))["git_status"]["current_branch"] == "main"
    assert not mark.exists()
    assert {file: file.stat().st_mtime_ns for file in main.rglob("*")} == before
    git(main, "status")
    assert mark.exists()


def test_names_from_git_and_the_task_file_are_masked(tmp_path, home):
    secret, workspace = "ghp_" + "a1B2c3D4e" * 4, tmp_path / "workspace"
    repository(workspace / "main")
    code = add_task(workspace, TASK, secret)
    git(code, "switch", "-c", secret)
    git(code, "worktree", "add", "--detach", tmp_path / secret)
    (code.parent / f"{TASK}-{secret}-requirements.md").touch()
    document = timeline_of(edit_in(code, home))
    assert len(document["git_status"]["branches"]) == 3
    assert secret not in json.dumps(document)
