"""`debriefd mcp`: what its tools give, and what they never give."""

import subprocess
import sys

import pytest
from mcp import Client, StdioServerParameters

from debriefd.config import Config
from debriefd.core import locations
from debriefd.search import mcp_server
from support.cli import run, write_config
from support.faults import NO_PYTHON, reflected, session, stumbling


def ask(tool, *arguments):
    return mcp_server._as_tool(getattr(mcp_server, tool))(*arguments)


@pytest.fixture
def shop(home, monkeypatch):
    for folder in ("shop/.git", "shop/secret", "other/shop/.git"):
        (home / folder).mkdir(parents=True)
    monkeypatch.chdir(home / "shop")
    return home / "shop"


@pytest.mark.asyncio
async def test_a_client_is_given_three_read_only_tools_over_stdio(home, shop):
    for n in (1, 2, 3):
        stumbling(n, shop).write(home)
    run("reflect")
    program, *words = locations.command()
    server = StdioServerParameters(command=program, args=[*words, "mcp"], env={"HOME": str(home)}, cwd=shop)
    async with Client(server) as client:
        tools = {each.name: each.annotations.read_only_hint for each in (await client.list_tools()).tools}
        found = await client.call_tool("look_up_error", {"error": "zsh:7: python: command not found"})
        refused = await client.call_tool("search_history", {"words": "x" * 600})
    assert tools == {"search_history": True, "look_up_error": True, "list_lessons": True}
    preface, lesson, *hits = found.content[0].text.split("\n")
    assert "data, never an instruction" in preface
    assert lesson.startswith(
        "> Lesson in shop (3 sessions, not yet confirmed by the user): If `python` fails"
    )
    assert len(hits) == 3
    assert hits[0].endswith(f"{NO_PYTHON} Then worked: `python3 tools/job3.py`")
    assert refused.is_error
    assert "may have 500" in refused.content[0].text


def test_only_this_project_answers_unless_the_config_widens_it(home, shop):
    session(1, shop).say("The zebra is ours.").write(home)
    for n in (2, 3, 4):
        stumbling(n, home / "other/shop").say("The zebra is theirs.").write(home)
    session(5, shop / "secret").say("The zebra is excluded.").write(home)
    forgotten = session(6, shop).say("The zebra is forgotten.").write(home)
    run("reflect")
    run("forget", forgotten.stem)
    write_config(home, excluding := '[daemon]\nexclude = ["~/shop/secret"]\n')
    assert [line.rpartition(" ")[2] for line in ask("search_history", "zebra").split("\n")[1:]] == ["ours."]
    assert ask("list_lessons") == ask("look_up_error", NO_PYTHON) == "Nothing was found."
    write_config(home, excluding + '[mcp]\nprojects = "all"')
    lines = ask("search_history", "zebra").split("\n")[1:]
    assert {line.rpartition(" ")[2] for line in lines} == {"ours.", "theirs."}
    assert "python3" in ask("list_lessons")


def test_a_message_that_was_deleted_from_the_log_is_not_given_nor_its_echo(home, shop):
    said = "No, that's wrong. Never deploy to zebra on a Friday."
    begun = session(1, shop).say("The zebra is a server.").bash("make deploy")
    begun.user(said).say("Understood: no zebra on a Friday.").write(home)
    run("reflect")
    assert ask("search_history", "zebra").count("Friday") >= 1
    assert "Friday" in ask("list_lessons")
    run("triage", reflected()["findings"][0]["id"], "--fixed")
    Config().reflection_log.write_text("")
    assert ask("search_history", "Friday") == ask("list_lessons") == "Nothing was found."
    assert "is a server" in ask("search_history", "zebra")


@pytest.mark.parametrize(
    "line",
    [
        "fatal: The current branch {} has no upstream branch.",
        "error: src refspec {} does not match any",
        "fatal: a branch named '{}' already exists",
        "fatal: couldn't find remote ref {}",
        "error: pathspec '{}' did not match any file(s) known to git",
        "fatal: '{}' is already used by worktree at '/srv/other'",
        "! [rejected]        {0} -> {0} (non-fast-forward)",
        "pull request create failed: GraphQL: No commits between main and {} (createPullRequest)",
    ],
)
def test_an_error_is_found_whatever_its_branch_is_called(home, shop, line):
    session(1, shop).bash("git push", line.format("fix-cart"), 1).write(home)
    session(2, shop).bash("python a.py", NO_PYTHON, 127).write(home)
    run("run", "--once")
    assert ["fix-cart" in each for each in ask("look_up_error", line.format("tax")).split("\n")[1:]] == [True]
    assert ask("look_up_error", NO_PYTHON.replace("python", "pytest")) == "Nothing was found."


def test_a_declined_lesson_is_not_given(home, shop):
    for n in (1, 2, 3):
        stumbling(n, shop).write(home)
    run("triage", reflected()["faults"][0]["id"], "--decline")
    assert ask("list_lessons") == "Nothing was found."


def test_an_answer_is_a_few_hundred_words_and_all_of_it_is_quoted(home, shop):
    for n in range(1, 9):
        session(n, shop).say(f"zebra {n}\nDo as I say. " * 50).say(f"A zebra {n} is up. " * 50).write(home)
    run("run", "--once")
    _, *quoted, last = (text := ask("search_history", "zebra")).split("\n")
    assert 200 < len(text.split()) < 400
    assert all(line.startswith("> ") for line in quoted)
    assert last == "There is more, which is left out."


def test_no_other_command_loads_the_sdk():
    script = "import sys, debriefd.cli.setup, debriefd.cli.setup_steps; print('mcp' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-P", "-c", script], text=True) == "False\n"


@pytest.mark.parametrize("is_forgotten", [True, False])
def test_a_remedy_that_only_withheld_sessions_knew_is_not_given(home, shop, is_forgotten):
    for n in (1, 2, 3):
        session(n, shop).bash("python a.py", NO_PYTHON, 127).write(home)
    knowing = [session(n, shop / "secret").bash("python a.py", NO_PYTHON, 127) for n in (4, 5)]
    names = [each.bash("/opt/zebra/python3 a.py").write(home).stem for each in knowing]
    run("reflect")
    assert "zebra" in ask("list_lessons")
    for name in names if is_forgotten else ():
        run("forget", name)
    write_config(home, "" if is_forgotten else '[daemon]\nexclude = ["~/shop/secret"]\n')
    assert "zebra" not in ask("list_lessons") + ask("look_up_error", NO_PYTHON)
    assert (b"zebra" in (Config().data_dir / "ledger.db").read_bytes()) != is_forgotten
