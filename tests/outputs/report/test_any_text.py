"""Every output, with control characters in all that comes from outside, and in a locale that is not UTF-8."""

import json
import os
import re
import subprocess

import pytest

from debriefd.core import locations
from support.cli import run, write_config
from support.daemon import Stepped, corrected, stuck

CONTROLS = "x\x1b]0;title\x07\x9b31m\x7f\u202e\x08"
RAW = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202e]")
ONCE = ("run", "--once", "--since", "all", "--idle-after", "0s", "--json")


def written(home, text):
    """Two sessions with `text` in every name and message, and a rule that holds it too."""
    write_config(home, "[index]\nmin_bytes = 1\n")
    project = home / f"shop{text}"
    project.mkdir()
    (home / ".claude").mkdir()
    (home / ".claude/CLAUDE.md").write_text(f"# Rules {text}\n\n- Never use pip. {text}.\n", encoding="utf-8")
    for name in "ab":
        session = Stepped(home).session(f"{name}{text}", cwd=str(project), branch=text).user(f"hello {text}")
        stuck(session, f"make {text}").read(text).read(text).read(text).edit(text, text, error=True)
        session.call(f"T{text}", {text: text}).delegate(text, text, kind=text).skill(text)
        session.raw({"type": text}).bash("pytest", f"FAILED {text}", code=1).say(f"All tests pass {text}")
        path = corrected(session, f"no, don't use pip, it is {text}").write(home)
    return path


def on_one_session(session):
    for flags in ((), ("--verbose",), ("--json",), ("--html",), ("--save",)):
        yield "report", "--session", session, *flags
    yield "timeline", "--session", session, "--full"


def on_all(path):
    yield ONCE
    yield from on_one_session(path)
    yield from (("report", "--list", "--all-projects"), ("doctor",), ("watch",))
    for flags in ((), ("--json",)):
        yield "analyze", path, *flags
        yield "triggers", path, *flags
        yield "reflect", "--no-input", *flags
        yield "status", *flags
        yield "summary", *flags
        yield "list", *flags
        yield "search", "make", *flags
    yield "sessions", "--ide", "claude", "--all", "--json"
    yield ("triage",)


def test_no_control_character_reaches_the_terminal_or_a_file(home, monkeypatch):
    monkeypatch.chdir(home)
    path = written(home, CONTROLS)
    shown = {command: run(*command).output for command in on_all(path)}
    path.unlink()
    monkeypatch.setattr("debriefd.cli.report._stamp", lambda: "later")  # Not the first one's second.
    shown |= {command: run(*command).output for command in on_one_session(f"b{CONTROLS}")}
    shown["missing"] = run("report", "--session", home / CONTROLS, ok=False).output
    shown["unread"] = run("triggers", home / CONTROLS, ok=False).output
    shown["forget"] = run("forget", f"b{CONTROLS}").output
    for file in home.rglob("*"):
        if file.name != "CLAUDE.md" and file.name.endswith((".md", ".html", ".yaml", ".timeline.json")):
            shown[file] = file.read_text(encoding="utf-8")
    assert json.loads(shown[ONCE].split("\n")[0])["id"] == "D-STUCK-01"
    assert "Never use pip" in shown["triage",]
    assert not [
        f"{name}: {line}" for name, text in shown.items() for line in text.split("\n") if RAW.search(line)
    ]


@pytest.mark.parametrize(
    "locale",
    [{"PYTHONIOENCODING": "latin-1"}, {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}],
    ids=["latin-1", "ascii"],
)
@pytest.mark.slow
def test_every_command_works_in_a_narrow_locale_and_json_is_utf8(home, locale):
    words, shown = "é日本→", {}
    path = written(home, words)
    path = path.rename(path.with_name("b.jsonl"))
    for command in on_all(path):
        line = [*locations.command(), *command]
        done = subprocess.run(
            line, env=os.environ | locale, cwd=home, capture_output=True, stdin=subprocess.DEVNULL
        )
        assert done.returncode == 0, (command, done.stderr)
        assert b"internal error" not in done.stderr
        shown[command] = done.stdout
        if "--json" in command and command != ONCE:
            json.loads(done.stdout.decode("utf-8"))
    assert all(words in shown[command].decode("utf-8") for command in on_one_session(path))
    assert (
        f"shop{words} is not in a git repository".encode() in shown["timeline", "--session", path, "--full"]
    )
