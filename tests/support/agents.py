"""A builder for each agent in the registry. With one here, an agent is covered by `tests/agents`.

A builder takes the time at which the session starts. It has an `id`, and these methods, of which all but the
last return the builder: `user(text)`, `say(text)`, `bash(command, output, code)`, `edit(path)`,
`read(path, text)`, and `write(home)`, which puts it all under the agent's default root and gives the path.
It may have `rarities()`, which adds its other kinds of record, and `fork()`, `resume()` and `rewind(text)`.
"""

from contextlib import closing

from support import codex, opencode
from support.claude import Transcript
from support.copilot import Events
from support.daemon import Stepped
from support.pi import Entries


class Claude(Transcript):
    def __init__(self, start):
        super().__init__(start=start)
        self.id = self.session


class Codex(codex.Rollout):
    def __init__(self, start):
        super().__init__(start=start)

    bash = codex.Rollout.run

    def say(self, text):
        return super().say(text).tokens().event("task_complete")

    def read(self, path, text):
        return self.run(f"cat {path}", text)

    def write(self, home):
        return super().write(home / ".codex")


class OpenCode:
    """In the layout of JSON files, which the tests can change as they do the others'."""

    id = "ses_main"

    def __init__(self, start):
        self.start, self.steps = start, []

    def _then(self, step):
        self.steps.append(step)
        return self

    def user(self, text):
        return self._then(lambda session: session.user(text))

    def say(self, text):
        return self._then(lambda session: session.respond(text))

    def bash(self, command, output="", code=0):
        return self._then(lambda session: session.respond(opencode.bash(command, output, code)))

    def read(self, path, text):
        return self._then(lambda session: session.respond(opencode.tool("read", text, filePath=path)))

    def edit(self, path):
        call = opencode.tool("edit", filePath=path, oldString="a", newString="b")
        return self._then(lambda session: session.respond(call))

    def write(self, home):
        store = opencode.Shards(home / ".local/share/opencode")
        store.now = round(self.start * 1000)
        session = store.session(self.id)
        for step in self.steps:
            step(session)
        return session.path


BUILDERS = {"claude": Claude, "codex": Codex, "opencode": OpenCode, "copilot": Events, "pi": Entries}

TROUBLE = [
    lambda session: session.user("Fix the cart total"),
    *[lambda session: session.bash("make check", "No rule to make target 'check'", 2)] * 3,
    *[lambda session: session.read("/srv/shop/tax.py", "RATE = 20")] * 3,
    lambda session: session.say("I will install it with pip."),
    lambda session: session.user("no, don't use pip, use uv"),
    lambda session: session.edit("/srv/shop/café.py"),
    lambda session: session.bash("uv sync", "Resolved 3 packages\u2028in 5 ms"),
    lambda session: session.say("You're right, sorry. Using uv."),
]
"""The steps of a session with a proven finding, an error to index and a correction."""


def troubled(agent, start):
    session = BUILDERS[agent](start)
    for step in TROUBLE:
        step(session)
    return session


def with_rarities(agent, start):
    session = troubled(agent, start)
    return session.rarities() if hasattr(session, "rarities") else session


def outcome(daemon):
    """What a user is left with once the daemon is idle: log entries, indexed errors, calls and tokens."""
    daemon.idle()
    assert daemon.problems == {}
    errors = [error["type"] for session in daemon.indexed() for error in session["errors"]]
    tokens = daemon.sql("SELECT sum(input + cache_read + cache_write), sum(output) FROM spend")[0]
    return daemon.log(), errors, daemon.sql("SELECT sum(calls) FROM sessions")[0][0], tokens


def first_alert(session, home):
    """The rule that tells of the session, its evidence, and the minutes after its last record; or None."""
    with closing(Stepped(home)) as daemon:
        daemon.clock.now = session.now
        daemon.touch(session.write(home))
        daemon.work()
        for minute in range(15):
            if daemon.echoed:
                [notice] = daemon.after(hours=2).echoed
                return notice["id"], notice["evidence"], minute
            daemon.after(minutes=1, milliseconds=5)
    return None


def pause(session, seconds):
    session.now += seconds
    return session
