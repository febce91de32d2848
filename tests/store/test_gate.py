"""Text that is excluded, forgotten or deleted reaches no output, file or request of any command."""

import io
import json
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import pytest
import zstandard
from pyarrow import parquet

from debriefd.cli.group import COMMANDS as COMMAND_NAMES
from debriefd.guards.files import user_file
from debriefd.search import mcp_server
from support.claude import Transcript
from support.cli import run, write_config
from support.daemon import stuck
from support.judge import Judge
from support.scripted_model import ScriptedModel
from support.web import served

PLANTED, PLAIN = "plantedword", "plainword"
COMMANDS = [
    "run --once --since all --idle-after 0s --json",
    "setup --no-service --no-hooks",
    *(
        f"{name}{form}"
        for name in ("status", "summary", "list", "reflect", "search letter")
        for form in ("", " --json")
    ),
    *(
        "watch",
        "doctor",
        "triage",
        "search missing",
        "guard suggest",
        "guard list",
        "guard try --forbid make",
    ),
    *("report --list --all-projects", "sessions --ide claude --min-bytes 0 --all --json"),
    "analyze --ide claude --min-bytes 0 --all",
    "export ~/exports --text",
]
NO_SESSIONS_TEXT = {"service", "hooks", "mute", "demo", "rules", "completion", "uninstall"}
NAMED_BY_THE_USER = {"timeline", "triggers", "forget"}
TRIED_BY_OTHER_MEANS = {"ui", "hook", "statusline", "mcp"}


def session(name, folder, word, hours):
    made = Transcript(name, str(folder), time.time() - 3600 * hours).user(f"Draft the {word} letter")
    stuck(made, f"make {word}").bash(f"{word} run", f"bash: {word}: command not found", 127).bash(
        f"./{word} run"
    )
    return (
        made.say(f"The {word} is done.")
        .user(f"no, never put the {word} in a letter")
        .say("You're right, sorry.")
    )


def contents(path):
    """A file's bytes, and what is packed in it."""
    yield (data := path.read_bytes())
    if path.suffix == ".parquet":
        yield str(parquet.read_table(io.BytesIO(data)).to_pylist()).encode()
    elif path.suffix == ".db":
        with closing(sqlite3.connect(path)) as db:
            tables = db.execute("SELECT name FROM sqlite_master WHERE rootpage AND type = 'table'").fetchall()
            for value in (
                each for (name,) in tables for row in db.execute(f"SELECT * FROM {name}") for each in row
            ):
                with suppress(zstandard.ZstdError, TypeError):
                    yield zstandard.decompress(value)


def files_with(word, home):
    paths = (path for path in home.rglob("*") if path.is_file() and path.suffix != ".jsonl")
    return {
        str(path.relative_to(home)) for path in paths if any(word.encode() in each for each in contents(path))
    }


def everything_shown(home, server):
    """By command, page and request."""
    shown = {}
    for line in COMMANDS:
        result = run(*line.replace("~", str(home)).split(), ok=None)
        assert result.exit_code != 2, result.output
        shown[line] = result.output
    asked = {"search_history": ["letter"], "look_up_error": ["command not found"], "list_lessons": []}
    for tool, arguments in asked.items():
        shown[tool] = "\n".join(getattr(mcp_server, tool)(*arguments))
    found = json.loads(run("reflect", "--json").stdout)
    ids = [each["id"] for each in (*found["findings"], *found["faults"])]
    for id in ids:
        for form in ("--patch", "--message", "--place project", "--remind", "--undo"):
            shown[f"triage {id} {form}"] = run("triage", id, *form.split(), ok=None).output
    Path(user_file()).write_text('[[guard]]\nid = "no-make"\nforbid = "make"')
    with served(time.time) as view:
        for path in ("/fixes/guards", *(f"/fixes/{id}{page}" for id in ids for page in ("", "/patch"))):
            shown[path] = view.get(path).text
        for path in ("/", "/now", "/live?board", "/sessions", "/sessions?q=letter", "/fixes"):
            shown[path] = view.get(path).text
        for name in ("plain-0", "planted-0"):
            for page in ("", "/timeline", "/timeline.json"):
                shown[name + page] = view.get(f"/sessions/claude/{name}{page}").text
    return shown | {f"request {n}": request.text for n, request in enumerate(server.requests)}


def with_word(word, shown):
    return {name for name, text in shown.items() if word in text.lower()}


@pytest.fixture
def server(home, monkeypatch):
    lessons = {word: {"line": f"Never put the {word} in a letter."} for word in (PLANTED, PLAIN)}
    judge = Judge({f"no, never put the {word} in a letter": {} for word in (PLANTED, PLAIN)}, lessons)
    for number in range(3):
        session(f"plain-{number}", home / "shop", PLAIN, 20 - number).write(home)
    for name in ("shop", "acme"):
        (home / name / ".git").mkdir(parents=True)
    monkeypatch.chdir(home / "shop")
    with ScriptedModel(lambda request: judge(request) if "lessons" in request.data else {}) as scripted:
        scripted.configure = lambda more="": write_config(
            home, f"[index]\nmin_bytes = 0\n[mcp]\nprojects = 'all'\n{more}\n{scripted.config()}"
        )
        scripted.configure()
        yield scripted


def plant(home, moves_in=False):
    for number in range(3):
        made = session(f"planted-{number}", home / "acme", PLANTED, 10 - number)
        if moves_in:
            made.records[:0] = (
                Transcript(made.session, str(home / "shop"), time.time() - 12 * 3600).add("system").records
            )
        made.write(home)


EXCLUDE = '[daemon]\nexclude = ["~/acme"]'


def test_every_command_is_tried():
    known = (
        {line.split()[0] for line in COMMANDS} | NO_SESSIONS_TEXT | NAMED_BY_THE_USER | TRIED_BY_OTHER_MEANS
    )
    assert set(COMMAND_NAMES) <= known


@pytest.mark.parametrize("moves_in", [False, True])
def test_an_excluded_project(home, server, moves_in):
    plant(home, moves_in)
    server.configure(EXCLUDE)
    shown = everything_shown(home, server)
    assert with_word(PLAIN, shown) >= {
        "summary",
        "reflect --json",
        "search letter",
        "/fixes",
        "/fixes/guards",
        "plain-0",
        "request 0",
        *("search_history", "look_up_error", "list_lessons"),
    }
    assert {"--patch", "--message"} <= {name.split()[-1] for name in with_word(PLAIN, shown)}
    assert {".local/share/debriefd/store.db", ".claude/reflection/log.md"} <= files_with(PLAIN, home)
    assert (with_word(PLANTED, shown), files_with(PLANTED, home)) == (set(), set())


def test_a_project_that_is_excluded_after_it_was_learned_from(home, server):
    plant(home, moves_in=True)
    assert PLANTED in run("reflect", "--json").stdout
    before = files_with(PLANTED, home)
    server.configure(EXCLUDE)
    server.requests.clear()
    assert with_word(PLANTED, everything_shown(home, server)) == set()
    assert files_with(PLANTED, home) <= before


def test_what_is_written_up_after_its_exclusion_is_not_copied_to_the_search_index(daemon, home):
    made = session("planted-0", home / "acme", PLANTED, 0.05)
    made.write(home)
    daemon.work()
    write_config(home, EXCLUDE)
    daemon.restart().idle().close()
    assert daemon.sql("SELECT name FROM digests") == [("planted-0",)]
    assert files_with(PLANTED, home / ".local/share/debriefd") == {"store.db"}


def test_forgotten_sessions(home, server):
    plant(home)
    assert PLANTED in run("reflect", "--json").stdout
    for number in range(3):
        run("forget", f"planted-{number}")
    server.requests.clear()
    assert with_word(PLANTED, everything_shown(home, server)) == set()
    # `forget` names these, which are the user's to edit.
    assert {name for name in files_with(PLANTED, home) if not name.startswith(".claude/")} == set()


def test_a_message_whose_entry_was_deleted_is_not_sent_or_quoted_as_a_correction(home, server, config):
    made = Transcript("other", str(home / "shop"), time.time() - 7200).user("Draft the letter").say("Done.")
    stuck(made.user(f"no, don't mention the {PLANTED} again").say("Sorry.").user("now add a test")).write(
        home
    )
    run("run", "--once")
    lines = config.reflection_log.read_text().splitlines(keepends=True)
    config.reflection_log.write_text("".join(line for line in lines if PLANTED not in line))
    shown = everything_shown(home, server)
    assert any("now add a test" in text for name, text in shown.items() if name.startswith("request"))
    assert with_word(PLANTED, shown) == set()
    assert [name for name in files_with(PLANTED, home) if not name.startswith(".local/share")] == []
