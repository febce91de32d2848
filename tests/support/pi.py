"""Builds pi sessions, entry by entry."""

import copy
import json
import uuid
from pathlib import Path

from debriefd.core.text import epoch, iso_time
from debriefd.sources.pi.source import PiSource
from support.streams import read_all

START = epoch("2026-07-10T14:00:00Z")
USAGE = {"input": 60, "output": 10, "cacheRead": 40, "cacheWrite": 0, "cost": {"total": 0.25}}


def text(words):
    return {"type": "text", "text": words}


class Entries:
    """Each method appends entries, a tenth of a second apart, and returns the session, so calls chain."""

    def __init__(self, start=START, cwd="/srv/shop", headless=False, version=3):
        self.id = str(uuid.uuid5(uuid.NAMESPACE_OID, str(start)))
        self.start = self.now = start
        self.cwd, self.version, self.leaf, self.last_call, self.ids = cwd, version, None, None, 0
        header = {"type": "session", "id": self.id, "timestamp": iso_time(start), "cwd": cwd}
        self.records = [header | ({"version": version} if version > 1 else {})]
        self.add("model_change", modelId="m1").now += 0 if headless else 5

    def new_id(self):
        self.ids += 1
        return uuid.uuid5(uuid.NAMESPACE_OID, f"{self.id} {self.ids}").hex[:8]

    def add(self, type, /, **fields):
        self.now += 0.1
        links = {"id": self.new_id(), "parentId": self.leaf} if self.version > 1 else {}
        self.leaf = links.get("id")
        self.records.append({"type": type, **links, "timestamp": iso_time(self.now), **fields})
        return self

    def message(self, role, **fields):
        return self.add("message", message={"role": role, "timestamp": round(self.now * 1000), **fields})

    def user(self, words):
        return self.message("user", content=[text(words)])

    def respond(self, *blocks, stop="toolUse", **fields):
        usage = copy.deepcopy(USAGE) if blocks else {}
        return self.message(
            "assistant",
            **{"content": list(blocks), "model": "m1", "usage": usage, "stopReason": stop} | fields,
        )

    def say(self, words):
        return self.respond(text(words), stop="stop")

    def fail(self, error):
        return self.respond(stop="error", errorMessage=error)

    def use(self, tool, arguments, id=None, **fields):
        """A response with one call, whose id is left in `last_call`."""
        self.last_call = id or f"call_{self.new_id()}|fc_1"
        return self.respond(
            {"type": "toolCall", "id": self.last_call, "name": tool, "arguments": arguments}, **fields
        )

    def result(self, output="", error=False, **fields):
        return self.message(
            "toolResult",
            **{"toolCallId": self.last_call, "content": [text(output)], "isError": error} | fields,
        )

    def call(self, tool, arguments, output="", **fields):
        return self.use(tool, arguments).result(output, **fields)

    def bash(self, command, output="", code=0):
        status = f"\n\nCommand exited with code {code}" if code else ""
        return self.call("bash", {"command": command}, (output or "(no output)") + status, error=bool(code))

    def read(self, path, content):
        return self.call("read", {"path": path}, content)

    def edit(self, path):
        return self.call("edit", {"path": path, "edits": [{"oldText": "a", "newText": "b"}]}, "Replaced.")

    def resume(self):
        """It leaves no trace."""
        return self

    def fork(self):
        fork = Entries(self.now + 1, self.cwd, version=self.version)
        fork.records[1:], fork.leaf = copy.deepcopy(self.records[1:]), self.leaf
        return fork

    def rewind(self, words):
        """Go back to before the prompt `words`."""
        prompts = (each for each in self.records if each.get("message", {}).get("content") == [text(words)])
        self.leaf = next(prompts)["parentId"]
        return self

    def convert(self):
        """As the client does on opening a file of the first format."""
        self.version = self.records[0]["version"] = 3
        for record in self.records[1:]:
            record["parentId"] = self.leaf
            record["id"] = self.leaf = self.new_id()
        return self

    def rarities(self):
        loaded = '<project_instructions path="/AGENTS.md">\nBe brief.\n</project_instructions>'
        self.message("system", sections={"project_context": loaded}).add("session_info", name="Cart")
        self.user('<skill name="ship" location="/ship/SKILL.md">\nShip.\n</skill>\n\nnow').fail("429 Busy")
        self.call("question", {"question": "Which?"}, details={"answer": "This"}).add(
            "compaction", usage=dict(USAGE)
        )
        inner = {"name": "bash", "arguments": {"command": "make"}, "status": "error", "error": "No"}
        self.call("codemode", {"code": "run()"}, nestedCalls={"calls": [inner]}).user("Also")
        self.call("subagent", {"agent": "scout", "task": "Look"}, "Seen.").respond(stop="aborted")
        return self.rewind("Also").message("bashExecution", command="ls").use("bash", {"command": "serve"})

    def write(self, home, path=None):
        name = f"{iso_time(self.start).replace(':', '-').replace('.', '-')}_{self.id}.jsonl"
        path = path or Path(home, ".pi/agent/sessions", f"-{self.cwd.replace('/', '-')}--", name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("".join(json.dumps(record) + "\n" for record in self.records))
        return path

    def parsed(self, home):
        return read_all(PiSource(), self.write(home))
