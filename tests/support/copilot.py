"""Builds Copilot CLI sessions, record by record."""

import copy
import json
import uuid
from pathlib import Path

from debriefd.core.text import epoch, iso_time
from debriefd.sources.copilot.source import CopilotSource
from support.streams import read_all

START = epoch("2026-07-10T14:00:00Z")
SCRIPTED = "You are the GitHub Copilot CLI. You are running in non-interactive mode and cannot ask."


def exited(code, output="", shell=0):
    return f"{output}\n<shellId: {shell} completed with exit code {code}>"


def still_running(shell, output=""):
    return f"{output}\n<command with shellId: {shell} is still running after 30 seconds. Use read_bash.>"


def tokens(given, made, read=0, written=0):
    return {"inputTokens": given, "outputTokens": made, "cacheReadTokens": read, "cacheWriteTokens": written}


class Events:
    """Each method appends records, a tenth of a second apart, and returns the session, so calls chain.

    With `itemised` off, usage is written as before version 1.0.102.
    """

    def __init__(self, start=START, cwd="/srv/shop", headless=False, itemised=True):
        self.id = str(uuid.uuid5(uuid.NAMESPACE_OID, str(start)))
        self.now, self.cwd, self.itemised = start, cwd, itemised
        self.records, self.agent, self.last_call, self.ids = [], None, None, 0
        self.add("session.start", sessionId=self.id, context=self.context())
        self.system = SCRIPTED if headless else "You are interactive."
        if not itemised:
            self.instruct()

    def instruct(self):
        """The system prompt is written once: since 1.0.102, after the first prompt."""
        if all(record["type"] != "system.message" for record in self.records):
            self.add("system.message", role="system", content=self.system)

    def context(self):
        return {"cwd": self.cwd, "gitRoot": self.cwd, "branch": "main"}

    def new_id(self):
        self.ids += 1
        return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{self.id} {self.ids}"))

    def add(self, type, /, **data):
        self.now += 0.1
        record = {"type": type, "data": data, "id": self.new_id(), "timestamp": iso_time(self.now)}
        self.records.append(record | ({"agentId": self.agent} if self.agent else {}))
        return self

    def user(self, text, **fields):
        return self.add("user.message", content=text, transformedContent=f"<date/>{text}", **fields)

    def respond(self, text="", *requests, **fields):
        self.instruct()
        self.add("assistant.turn_start", turnId="0")
        if self.itemised:
            self.add("session.usage_record", usage=tokens(100, 10, 40) | {"model": "m1", "cost": 1})
        fields = {"apiCallId": self.new_id()} | ({} if self.itemised else {"outputTokens": 10}) | fields
        return self.add("assistant.message", content=text, model="m1", toolRequests=list(requests), **fields)

    def end_step(self):
        return self.add("assistant.turn_end", turnId="0")

    def say(self, text):
        return self.respond(text).end_step()

    def use(self, tool, arguments, id=None):
        """A response with one call, which has started. Its id is left in `last_call`."""
        self.last_call = id or f"call_{self.new_id()}"
        self.respond("", {"toolCallId": self.last_call, "name": tool, "arguments": arguments})
        return self.add("tool.execution_start", toolCallId=self.last_call, toolName=tool, arguments=arguments)

    def result(self, output="", error=None, call=None, **fields):
        outcome = {"error": {"message": output, "code": error}} if error else {"result": {"content": output}}
        call = call or self.last_call
        return self.add(
            "tool.execution_complete", toolCallId=call, success=not error, **outcome, **fields
        ).end_step()

    def call(self, tool, arguments, output="", **options):
        return self.use(tool, arguments).result(output, **options)

    def bash(self, command, output="", code=0):
        return self.call("bash", {"command": command}, exited(code, output, shell=len(self.records)))

    def read(self, path, text):
        return self.call("view", {"path": path}, text)

    def edit(self, path):
        return self.call("edit", {"path": path, "old_str": "a", "new_str": "b"}, "Updated.")

    def ask_leave(self, kind="shell", **request):
        request |= {"kind": kind, "toolCallId": self.last_call}
        return self.add("permission.requested", requestId=f"for {self.last_call}", permissionRequest=request)

    def decide(self, kind="approved", **more):
        call = self.last_call
        return self.add(
            "permission.completed", requestId=f"for {call}", toolCallId=call, result={"kind": kind} | more
        )

    def delegate(self, prompt, mode="sync", agent="agent-1"):
        """Start a sub-agent. Records are its own for as long as `agent` is set."""
        self.use("task", {"agent_type": "explore", "name": "scout", "prompt": prompt, "mode": mode})
        self.task, self.agent = self.last_call, agent
        return self.add("subagent.started", toolCallId=self.task).user(prompt, source=f"agent-{self.id}")

    def launch(self, prompt):
        self.delegate(prompt, "background").agent = None
        return self.result("Agent started in background with agent_id: scout. You'll be notified.")

    def as_agent(self, agent):
        self.agent = agent
        return self

    def hand_back(self, kind="subagent.completed", **fields):
        return self.add(kind, toolCallId=self.task, **fields).as_agent(None)

    def notify(self, kind, **fields):
        return self.add("system.notification", content="<system_notification/>", kind={"type": kind} | fields)

    def fail(self, kind, message, **fields):
        self.instruct()
        return (
            self.add("assistant.turn_start")
            .end_step()
            .add("session.error", errorType=kind, message=message, **fields)
        )

    def quit(self, *totals):
        return self.add("session.shutdown", modelMetrics={"m1": {"usage": tokens(*totals)}} if totals else {})

    def resume(self):
        return self.add("session.resume", context=self.context())

    def fork(self):
        fork = Events(self.now + 1, self.cwd, itemised=self.itemised)
        fork.records[1:] = copy.deepcopy(self.records[1:])
        self.add("session.info", infoType="fork", message="Forked this session into another.")
        return fork.add("session.info", infoType="fork", message="Forked from another.").resume()

    def rewind(self, text):
        """Go back to before the prompt `text`."""
        del self.records[[record["data"].get("content") for record in self.records].index(text) :]
        return self.add("session.info", infoType="rewind", message="Rewound the conversation.")

    def rarities(self):
        self.add("skill.invoked", name="ship", path="/skills/ship/SKILL.md").add(
            "hook.start", hookType="stop"
        )
        self.call("ask_user", {"question": "Which?"}, "User selected: This").user("Also", delivery="steering")
        self.use("bash", {"command": "rm a"}).ask_leave(fullCommandText="rm a").decide("denied-by-rules")
        self.result("The user rejected this tool call. User feedback: Keep it", error="denied")
        self.call("bash", {"command": "make"}, still_running(7)).notify(
            "shell_completed", shellId="7", exitCode=1
        )
        self.call("read_bash", {"shellId": "7"}, exited(1, "no", 7)).call(
            "apply_patch", "*** Add File: a.json"
        )
        self.launch("Look").as_agent("agent-1").read("/a", "text").say("Seen.").hand_back(totalToolCalls=1)
        self.notify("instruction_discovered", sourcePath="AGENTS.md").fail("quota", "Spent").add("abort")
        priced = {"copilotUsage": {"tokenDetails": [{"tokenType": "input", "tokenCount": 2}]}}
        self.add("session.compaction_complete", compactionTokensUsed=priced).quit(900, 90).resume()
        self.use("bash", {"command": "serve"}).ask_leave("write", fileName="/a")
        return self.call("bash", {"command": "serve"}, still_running(8))

    def write(self, home):
        """Write the whole file anew, as a rewind does, and give its path."""
        path = Path(home, ".copilot/session-state", self.id, "events.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".new").write_text("".join(json.dumps(record) + "\n" for record in self.records))
        return path.with_suffix(".new").replace(path)

    def parsed(self, home):
        return read_all(CopilotSource(), self.write(home))
