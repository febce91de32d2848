"""Plays the sessions of demo.json to a real daemon, in a home folder of their own."""

import json
import os
import site
import subprocess
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from importlib.resources import files
from pathlib import Path
from typing import Any

from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.files import write_whole
from debriefd.core.text import iso_time
from debriefd.sources.claude.client import ClaudeClient

_CONFIG = b"[notify]\ndesktop = false\n[index]\nmin_bytes = 0\n[reflection]\nnightly = false\n"
_PATIENCE = 25
_MODEL = "claude-sonnet-4-5"


class Demo:
    def __init__(self, home: Path, tell: Callable[[str, str], None], pace: float = 0.25) -> None:
        """`tell` gets each step's kind and text; the kind is a rule's id for an alert."""
        self._home, self._tell, self._pace = home, tell, pace
        self._project = home / "shop"
        self._story = json.loads(files("debriefd.daemon").joinpath("demo.json").read_bytes())
        self._data = home / ".local/share/debriefd"
        self._log = home / "daemon.log"
        self._environment = {"HOME": str(home), "PYTHONUSERBASE": site.getuserbase()} | {
            name: os.environ[name] for name in ("PATH", "PYTHONPATH", "LANG", "TZ") if name in os.environ
        }

    def run(self) -> dict[str, Path]:
        """Play it through, and give what was written, by name."""
        write_whole(self._project / "CLAUDE.md", "\n".join([*self._story["instructions"], ""]).encode())
        write_whole(self._home / ".config/debriefd/config.toml", _CONFIG)
        *earlier, live = self._story["sessions"]
        for session in earlier:
            self._play(session)
        id = self._play_to_daemon(live)
        self._debriefd("run", "--once", "--idle-after", "0s")
        page = self._home / "session.html"
        self._debriefd("report", "--session", id, "--html", "-o", str(page))
        reflection = json.loads(self._debriefd("reflect", "--json"))
        self._tell("", "That night, reflection looks at what the sessions should have taught…")
        self._guard(reflection["findings"])
        self._remind(reflection["faults"][0])
        self._tell("", "The next session…")
        self._play(self._story["guarded"])
        return {
            "Session report": self._data / f"reports/claude/{id}.md",
            "Session page": page,
            "Audit timeline": self._data / f"reports/claude/{id}.timeline.json",
            "Error index": self._home / ".claude/session-analysis/llm-session-errors-index.yaml",
            "Reflection log": self._home / ".claude/reflection/log.md",
            "Reflection report": Path(reflection["report"]),
        }

    def _guard(self, findings: list[dict[str, Any]]) -> None:
        """From the rule that was ignored to a guard, which the real hook then enforces."""
        finding = next(each for each in findings if each["verdict"] == "ignored")
        said = f"{len(finding['entries'])} corrections, the last “{finding['entries'][-1]['quote']}”"
        self._tell("found", f"{Path(finding['file']).name}:{finding['line']} was ignored: {said}")
        self._tell("user", f"$ debriefd guard suggest {finding['id']}")
        (offer,) = json.loads(self._debriefd("guard", "suggest", finding["id"], "--json"))
        guard = offer["guard"]
        record = f"broken {len(offer['breaks'])} times in your {offer['chances']} commands"
        self._tell("guard", f"forbid `{guard['forbid'][0]}`: {record}. You add it, and have it block.")
        keys = ("--forbid", guard["forbid"][0], "--say", guard["say"], "--finding", finding["id"])
        self._debriefd("guard", "add", guard["id"], *keys, "--mode", "block")

    def _remind(self, lesson: dict[str, Any]) -> None:
        """From an error that keeps coming to a reminder, which the real hook then gives."""
        self._tell("lesson", f"{lesson['text']} ({len(lesson['evidence'])} sessions ran into it.)")
        self._tell("user", f"$ debriefd triage {lesson['id']} --remind")
        self._debriefd("triage", lesson["id"], "--remind")

    def _hook(self, session: str, event: str, tool: str, arguments: object, error: str = "") -> str:
        """What the hook tells the agent of a call. Empty if nothing."""
        call = {"hook_event_name": event, "tool_name": tool, "tool_input": arguments, "error": error}
        where = {"session_id": session, "cwd": str(self._project)}
        answer = self._debriefd("hook", given=json.dumps(where | call))
        said = json.loads(answer)["hookSpecificOutput"] if answer else {}
        return str(said.get("permissionDecisionReason") or said.get("additionalContext") or "")

    @contextmanager
    def view(self) -> Iterator[str]:
        """After `run`: the address of a web view, with a daemon behind it and a few more sessions."""
        for session in self._story["for_the_view"]:
            self._play(session)
        with self._daemon(), self._running("ui", "--port", "0", "--no-browser") as ui:
            if not (ui.stdout and (address := ui.stdout.readline().strip())):
                raise Problem("the demo's `debriefd ui` did not start")
            yield address

    @contextmanager
    def _running(self, *arguments: str) -> Iterator["subprocess.Popen[str]"]:
        command = [*locations.command(), *arguments]
        with subprocess.Popen(command, env=self._environment, stdout=subprocess.PIPE, text=True) as process:
            try:
                yield process
            finally:
                process.terminate()

    @contextmanager
    def _daemon(self, *flags: str) -> Iterator["subprocess.Popen[str]"]:
        """From when it has started."""
        (self._data / "status.json").unlink(missing_ok=True)
        with self._running("run", *flags, "--log-file", str(self._log)) as daemon:
            self._wait_for(daemon, self._data / "status.json")
            yield daemon

    def _wait_for(self, daemon: "subprocess.Popen[str]", path: Path) -> None:
        deadline = time.monotonic() + _PATIENCE
        while not path.exists():
            if daemon.poll() is not None or time.monotonic() > deadline:
                raise Problem(f"the demo's daemon did not write {path}; see {self._log}")
            time.sleep(0.05)

    def _play_to_daemon(self, session: dict[str, Any]) -> str:
        with ThreadPoolExecutor() as listener, self._daemon("--json", "--idle-after", "2s") as daemon:
            alerts = map(json.loads, daemon.stdout or ())
            heard = listener.submit(lambda: [self._tell(each["id"], each["evidence"]) for each in alerts])
            id = self._play(session)
            self._tell("", "The session goes idle…")
            self._wait_for(daemon, self._data / f"reports/claude/{id}.md")
            daemon.terminate()
            heard.result()
        return id

    def _play(self, session: dict[str, Any]) -> str:
        id, project = str(uuid.uuid4()), str(self._home / session.get("project", self._project.name))
        path = self._home / ".claude/projects" / ClaudeClient().project_folder_name(project) / f"{id}.jsonl"
        write_whole(path, b"")
        envelope = {"sessionId": id, "cwd": project, "gitBranch": session["branch"]}
        for number, (kind, *details) in enumerate(session["steps"]):
            if not session["days_ago"]:
                self._tell(kind, details[0] + (f" {next(iter(details[1].values()))}" if details[1:] else ""))
            is_hooked = session.get("hooked")
            if is_hooked and kind == "call" and (refusal := self._hook(id, "PreToolUse", *details[:2])):
                self._tell("refused", refusal)
                kind, details = "fail", [*details[:2], f"PreToolUse:{details[0]} hook error: {refusal}"]
            elif is_hooked and kind == "fail":
                self._tell("reminder", self._hook(id, "PostToolUseFailure", *details))
            when = time.time() - (session["days_ago"] and session["days_ago"] * 86400 - number * 40)
            with path.open("a") as file:
                for record in _records(number, kind, *details):
                    print(json.dumps(record | envelope | {"timestamp": iso_time(when)}), file=file)
            if session["days_ago"]:
                os.utime(path, (when, when))
            else:
                time.sleep(self._pace)
        return id

    def _debriefd(self, *arguments: str, given: str = "") -> str:
        command = [*locations.command(), *arguments]
        done = subprocess.run(
            command, env=self._environment, cwd=self._project, input=given, capture_output=True, text=True
        )
        if done.returncode:
            raise Problem(f"the demo's `debriefd {arguments[0]}` failed: {done.stderr.strip()}")
        return done.stdout


def _records(step: int, kind: str, text: str, arguments: object = None, output: str = "") -> Iterator[Any]:
    usage = {
        "input_tokens": 6,
        "output_tokens": 180 + 9 * len(text),
        "cache_read_input_tokens": 21_000 + 4_200 * step,
        "cache_creation_input_tokens": 4_200,
    }
    response = {"model": _MODEL, "usage": usage, "stop_reason": "tool_use" if arguments else "end_turn"}

    def record(role: str, block: dict[str, Any]) -> dict[str, Any]:
        own = str(uuid.uuid4())
        message = {"id": own, "role": role, "content": [block]} | (response if role == "assistant" else {})
        return {"type": role, "uuid": own, "message": message}

    if arguments is None:
        yield record("user" if kind == "user" else "assistant", {"type": "text", "text": text})
        return
    call = str(uuid.uuid4())
    yield record("assistant", {"type": "tool_use", "id": call, "name": text, "input": arguments})
    if kind != "open":
        result = {"type": "tool_result", "tool_use_id": call, "content": output, "is_error": kind == "fail"}
        yield record("user", result)
