"""Saves what a release stores and promises, for `test_released.py` to hold every later one to.

    env -i PATH="$PATH" PYTHONPATH=tests .venv/bin/python tests/formats/capture.py VERSION

VERSION is that of the store, and names the new folder. The home that it works in is made and removed here.
"""

import json
import os
import shutil
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from debriefd.config import load_config
from support import opencode, surface
from support.claude import START, Transcript
from support.cli import run, write_config
from support.codex import Rollout
from support.daemon import corrected, stuck

HOME = Path("/tmp/debriefd-capture")
"""Stored paths begin with this. The tests put their own home in its place."""
CONFIG = "[index]\nmin_bytes = 0"
ONCE = ("run", "--once", "--since", "all", "--idle-after", "0s")


def claude_session(name):
    session = Transcript(name).user("Fix the cart total").add("ai-title", aiTitle="The cart's total")
    session.think("Where is it added up?").read("cart.py").read("cart.py").read("cart.py")
    corrected(corrected(stuck(session)), "that's wrong, the tax is in cents").delegate(
        "Find the tests", "None."
    )
    session.interrupt().compact().user("Now release it").skill("release").edit("cart.py").say("Released.")
    session.child("Find the tests").read("test_cart.py").say("None.").write(HOME)
    session.write(HOME)
    return session


def codex_session(start):
    rollout = Rollout(start=start).user("Install the linter").run("pip install ruff").tokens()
    rollout.done("I installed it with pip.").user("no, don't use pip, use uv").done("Sorry. Using uv.")
    rollout.write(HOME / ".codex")
    return rollout.id


def opencode_session(database, name):
    session = database.session(name)
    session.user("Run the tests")
    session.respond("Running them.", opencode.bash("pytest -q", "1 failed", exit=1))
    session.respond("One test fails.")
    return name


def write_transcripts():
    """Gives the sessions whose transcripts the tests delete, and those that they leave."""
    claude_session("kept")
    claude_session("alive").fork("fork").user("And the receipt").say("Done.").write(HOME)
    corrected(Transcript("forgotten").user("Plan the party")).write(HOME)
    root = HOME / ".local/share/opencode"
    root.mkdir(parents=True)
    with closing(opencode.V1(root)) as database:
        deleted = ["kept", "waiting", codex_session(START), opencode_session(database, "ses_deleted")]
        left = ["alive", "fork", codex_session(START + 3600), opencode_session(database, "ses_left")]
    for file in HOME.rglob("*.jsonl"):
        os.utime(file, (START, START + 7200 + (file.stem == "fork")))
    return {"deleted": deleted, "left": left}


def leave_letters_waiting(config):
    """The log and the index are out of order, and the outbox is never emptied, as after a kill."""
    corrected(stuck(Transcript("waiting").user("Speed it up")), "no, I said not to touch the schema").write(
        HOME
    )
    with closing(sqlite3.connect(config.data_dir / "store.db", isolation_level=None)) as db:
        db.execute("CREATE TRIGGER hold BEFORE DELETE ON outbox BEGIN SELECT RAISE(IGNORE); END")
        shared = {path: path.read_bytes() for path in (config.reflection_log, config.index_file)}
        for path in shared:
            path.unlink()
            path.mkdir()
        run(*ONCE, ok=False)
        for path, content in shared.items():
            path.rmdir()
            path.write_bytes(content)
        db.executescript("DROP TRIGGER hold; VACUUM")


def main(folder):
    write_config(HOME, CONFIG)
    sessions, config = write_transcripts(), load_config()
    run(*ONCE)
    run("forget", "forgotten")
    lines = config.reflection_log.read_text().splitlines(keepends=True)
    config.reflection_log.write_text("".join(line for line in lines if "cents" not in line))
    run("triage", json.loads(run("reflect", "--json").stdout)["findings"][0]["id"], "--story", "SHOP-1")
    leave_letters_waiting(config)

    ignored = ("*.lock", "*-journal", "*-shm", "*-wal", "status.json", "*.html", ".config")
    shutil.copytree(HOME, folder / "home", ignore=shutil.ignore_patterns(*ignored))
    printed = {
        name: {
            "report": json.loads(run("report", "--session", name, "--json").stdout),
            "timeline": json.loads(run("timeline", "--session", name).stdout)["timeline"],
        }
        for name in sessions["deleted"]
    }
    (folder / "sessions.json").write_text(json.dumps(sessions | {"deleted": printed}) + "\n")
    (folder / "config.toml").write_text(surface.full_config())
    (folder / "commands.txt").write_text("\n".join(surface.command_line()) + "\n")
    for line in surface.OTHER_COMMANDS:
        surface.run_line(line)
    (folder / "fields.txt").write_text("\n".join(sorted(surface.json_fields())) + "\n")


if __name__ == "__main__":
    target = Path(__file__).resolve().with_name(sys.argv[1])
    target.mkdir()
    HOME.mkdir()
    os.environ["HOME"] = str(HOME)
    os.chdir(HOME)
    try:
        main(target)
    finally:
        shutil.rmtree(HOME)
