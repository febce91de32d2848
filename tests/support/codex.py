"""Builds Codex rollouts of any generation, record by record."""

import json
from pathlib import Path

import zstandard

from debriefd.core.text import epoch, iso_time
from debriefd.sources.codex.source import CodexSource
from support.streams import read_all

START = epoch("2026-07-10T14:00:00Z")
FORMS = ("bare", "legacy", "paginated")
VERSIONS = {"bare": "0.29.0", "legacy": "0.130.0", "paginated": "0.177.3"}


def time_id(seconds):
    """A version 7 UUID, as Codex gives its threads and turns."""
    stamp = f"{round(seconds * 1000):012x}"
    return f"{stamp[:8]}-{stamp[8:]}-7000-8000-00000000c0de"


def patch(path, line="x = 1", verb="Update"):
    return f"*** Begin Patch\n*** {verb} File: {path}\n@@\n+{line}\n*** End Patch\n"


def exited(code, output=""):
    return f"Chunk ID: 0a\nWall time: 0.1 seconds\nProcess exited with code {code}\nOutput:\n{output}"


def still_running(session, output=""):
    return (
        f"Chunk ID: 0b\nWall time: 9.0 seconds\nProcess running with session ID {session}\nOutput:\n{output}"
    )


def blocks(*texts):
    return [{"type": "input_text", "text": text} for text in texts]


def compress(path):
    packed = path.with_name(path.name + ".zst")
    packed.write_bytes(zstandard.compress(path.read_bytes()))
    path.unlink()
    return packed


def read(path, **options):
    return read_all(CodexSource(), path, **options)


class Rollout:
    """Each method appends records, a tenth of a second apart, and returns the rollout, so calls chain."""

    def __init__(self, form="paginated", cwd="/srv/shop", start=START, parent=None, **meta):
        self.form, self.cwd, self.start, self.now = form, cwd, start, start
        self.id = time_id(start)
        self.records = []
        self.last_call = None
        self.total = 0
        header = {"id": self.id, "timestamp": iso_time(start), "git": {"branch": "main"}}
        if form == "bare":
            self.records.append(header | {"instructions": None})
            self.injected(f"<environment_context>\n  <cwd>{cwd}</cwd>\n</environment_context>")
            return
        source = {"subagent": {"thread_spawn": {"parent_thread_id": parent, "depth": 1}}} if parent else "cli"
        header |= {"cwd": cwd, "cli_version": VERSIONS[form], "source": source, "history_mode": form}
        self.add("session_meta", header | meta)

    def add(self, kind, payload):
        self.now += 0.1
        ordinal = {"ordinal": len(self.records)} if self.form == "paginated" else {}
        self.records.append({"timestamp": iso_time(self.now), **ordinal, "type": kind, "payload": payload})
        return self

    def item(self, kind, **fields):
        if self.form == "bare":
            self.records.append({"type": kind, **fields})
            return self
        return self.add("response_item", {"type": kind, **fields})

    def event(self, kind, /, **fields):
        return self if self.form == "bare" else self.add("event_msg", {"type": kind, **fields})

    def completed(self, kind, /, **fields):
        return self.event("item_completed", item={"type": kind, **fields})

    def injected(self, *texts):
        return self.item("message", role="user", content=blocks(*texts))

    def task(self):
        return self.event("task_started", turn_id=time_id(self.now + 0.1))

    def typed(self, text):
        self.injected(text)
        if self.form == "paginated":
            return self.completed("UserMessage", id="u", content=[{"type": "text", "text": text}])
        return self.event("user_message", message=text)

    def user(self, text):
        return self.task().typed(text)

    def tokens(self):
        """Ends a response."""
        if self.form == "bare":
            self.records.append({"record_type": "state"})
            return self
        self.total += 1
        last = {"input_tokens": 100, "cached_input_tokens": 40, "output_tokens": 7}
        total = {name: value * self.total for name, value in last.items()}
        return self.event("token_count", info={"total_token_usage": total, "last_token_usage": last})

    def say(self, text):
        self.event("agent_message", message=text)
        return self.item("message", role="assistant", content=[{"type": "output_text", "text": text}])

    def done(self, text="Done."):
        return self.say(text).tokens().event("task_complete")

    def use(self, tool, arguments, **fields):
        """A call, whose id is left in `last_call`. A string for arguments makes it a custom tool's."""
        self.last_call = f"call_{len(self.records)}"
        fields = {"name": tool, "call_id": self.last_call} | fields
        if isinstance(arguments, str):
            return self.item("custom_tool_call", input=arguments, **fields)
        return self.item("function_call", arguments=json.dumps(arguments), **fields)

    def output(self, output, call=None):
        output = json.dumps(output) if isinstance(output, dict) else output
        return self.item("function_call_output", call_id=call or self.last_call, output=output)

    def call(self, tool, arguments, output="", **fields):
        """A turn with one call, and its output."""
        return self.use(tool, arguments, **fields).output(output).tokens()

    def run(self, command, output="", code=0, **arguments):
        if self.form == "bare":
            wrapped = {"output": output, "metadata": {"exit_code": code}}
            return self.call("shell", {"command": ["bash", "-lc", command], **arguments}, wrapped)
        return self.call("exec_command", {"cmd": command, **arguments}, exited(code, output))

    def edit(self, path, line="x = 1"):
        return self.call(
            "apply_patch", patch(path, line), "Exit code: 0\nWall time: 0 seconds\nOutput:\nSuccess."
        )

    def poll(self, session, output, chars=""):
        return self.call("write_stdin", {"session_id": session, "chars": chars}, output)

    def script(self, source):
        return self.use("exec", source)

    def ran(self, command, output="", code=0, **fields):
        """The record that a paginated rollout has of a script's command."""
        fields = {"id": f"exec-{len(self.records)}", "process_id": "1", "cwd": f"file://{self.cwd}"} | fields
        words = ["/bin/bash", "-lc", command]
        return self.completed(
            "CommandExecution", command=words, aggregated_output=output, exit_code=code, **fields
        )

    def patched(self, path, **change):
        fields = {"changes": {path: {"type": "update"} | change}, "status": "completed", "stdout": "Success."}
        if self.form == "paginated":
            return self.completed("FileChange", id=f"exec-{len(self.records)}", **fields)
        return self.event("patch_apply_end", call_id=f"exec-{len(self.records)}", success=True, **fields)

    def printed(self, *texts, status="completed"):
        return self.output(blocks(f"Script {status}\nWall time 0.1 seconds\nOutput:\n", *texts)).tokens()

    def threw(self, error):
        return self.printed(f"Script error:\n{error}", status="failed")

    def mail(self, kind, author, recipient, text=""):
        content = blocks(f"Message Type: {kind}\nTask name: {recipient}\nSender: {author}\nPayload:\n{text}")
        return self.item("agent_message", author=author, recipient=recipient, content=content)

    def copy(self, parent):
        """Append the parent's records under fresh times, as a fork does."""
        for record in parent.records:
            self.add(record["type"], record["payload"])
        self.total = parent.total
        return self

    def migrate(self):
        """Rewrite legacy records as the client's migration does."""
        self.form = "paginated"
        self.records[0]["payload"] |= {"history_mode": "paginated"}
        if self.records[0]["payload"]["source"] != "cli":
            self.records[0]["payload"]["subagent_history_start_ordinal"] = len(self.records)
        for ordinal, record in enumerate(self.records):
            old, record["ordinal"] = record["payload"], ordinal
            if old.get("type") == "user_message":
                item = {"type": "UserMessage", "id": f"item-{ordinal}", "content": blocks(old["message"])}
            elif old.get("type") == "patch_apply_end":
                item = {
                    "type": "FileChange",
                    "id": old["call_id"],
                    "changes": old["changes"],
                    "stdout": "Success.",
                }
            else:
                continue
            record["payload"] = {"type": "item_completed", "item": item}
        return self

    def bytes(self):
        return "".join(json.dumps(record) + "\n" for record in self.records).encode()

    def write(self, codex_home):
        """Write the whole rollout where Codex would, and give its path."""
        time = iso_time(self.start)
        name = f"rollout-{time[:19].replace(':', '-')}-{self.id}.jsonl"
        path = Path(codex_home, "sessions", *time[:10].split("-"), name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(self.bytes())
        return path
