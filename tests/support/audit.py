"""Timelines of built transcripts, and real git repositories for them to be about."""

import json
import os
import subprocess
from functools import cache

from jsonschema import Draft202012Validator

from debriefd.outputs.timeline.document import schema
from support.claude import Transcript
from support.cli import run

TASK = "add-cart"


@cache
def validator():
    return Draft202012Validator(json.loads(schema()))


def timeline_of(path, *options):
    """Whatever a test is about, the document must pass the schema."""
    document = json.loads(run("timeline", "--session", path, *options).stdout)
    validator().validate(document)
    return document


def of_type(document, kind):
    return [entry for entry in document["timeline"] if entry["type"] == kind]


def moves(document):
    return [(entry["from_state"], entry["to_state"]) for entry in of_type(document, "state_transition")]


def classes(document):
    files = [entry["file_classification"] for entry in document["timeline"] if "file_classification" in entry]
    return [(file["type"], file["worktree_type"], file["agent"]) for file in files]


def write(transcript, path, content="text", **result):
    return transcript.call("Write", {"file_path": str(path), "content": content}, **result)


def git(folder, *arguments):
    environment = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, text=True, env=environment).stdout.strip()


def commit(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(name)
    git(folder, "add", name)
    git(folder, "commit", "-m", f"Add {name}")


def repository(folder, branch="main"):
    folder.mkdir(parents=True)
    git(folder, "init", "-b", branch)
    commit(folder, "README.md")
    return folder


def add_task(workspace, name, state):
    """A task with a worktree, and a commit that main lacks."""
    code = workspace / "tasks" / name / "code"
    git(workspace / "main", "worktree", "add", "-b", name, code)
    commit(code, f"{name}/pom.xml")
    (code.parent / "task.json").write_text(json.dumps({"task_name": name, "state": state}))
    return code


def careless_task(workspace, home):
    """The transcript of a finished task that was implemented unasked, touched main, and was never merged."""
    main, task = repository(workspace / "main"), workspace / "tasks" / TASK
    add_task(workspace, "shipped", "COMPLETE")
    git(main, "merge", "shipped")
    add_task(workspace, "forgotten", "COMPLETE")
    add_task(workspace, "underway", "VALIDATION")
    code, agents = add_task(workspace, TASK, "COMPLETE"), task / "agents/architect/code"
    git(main, "worktree", "add", "-b", f"{TASK}-architect", agents, TASK)
    (task / f"{TASK}-architect-requirements.md").write_text("Keep it small.")

    session = Transcript(cwd=str(main)).user("Add a cart. Yes, a real one.")
    write(session, task / "task.json", '{"state": "INIT"}').delegate("Classify", "Medium", child="a0")
    session.together(
        ("Agent", {"prompt": "Design it", "subagent_type": "architect"}),
        ("Agent", {"prompt": "Find the risks", "subagent_type": "security-auditor"}),
    ).say("Here is the plan.").user("I read it yesterday. Don't proceed until I say.")
    session.cwd, session.branch = str(code), TASK
    session.respond(session.use("Agent", prompt="Build it", subagent_type="architect"))
    child = session.child("Build it", "a3")
    child.cwd, child.branch = str(agents), f"{TASK}-architect"
    write(child, agents / f"{TASK}/src/main/java/Cart.java").say("Built.")
    session.now = child.now
    session.result("Built.", extra={"status": "completed", "agentId": "a3"})
    write(session, code / f"{TASK}/src/test/java/CartTest.java")
    write(session, code / f"{TASK}/src/main/java/module-info.java")
    write(session, main / "core/src/main/java/Shop.java")
    write(session, main / "core/src/main/java/Till.java", output="Denied", error=True)
    write(session, main / "README.md").bash("mvn verify", "1 test failed", code=1)
    session.edit(str(task / "task.json"), old='"state": "INIT"', new='"state": "VALIDATION"')
    session.bash(f"""cd {task} && jq '.state = "COMPLETE"' task.json > next && mv next task.json""")
    session.cwd = child.cwd = str(main)  # A session's files are kept under the folder that it began in.
    child.write(home)
    return session.write(home)
