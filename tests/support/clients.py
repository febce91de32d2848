"""The makers' real clients, each set up in a scratch home to talk to the scripted model alone."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, enclosure
from support.enclosure import LIMIT, ORIGIN, enclosed
from support.wire import Call

QUESTION = {
    "question": "Which database?",
    "header": "Database",
    "options": [{"label": name, "description": "Use it"} for name in ("Postgres", "SQLite")],
}


class Client:
    """A client with an emptied environment and a small repository to work in. Skips if it cannot run."""

    name: str
    """Its link in .clients/."""
    agent: str
    READY: str
    """On its terminal, once it takes a prompt."""
    ASKING: str
    """On its terminal, while it asks for permission."""

    def __init__(self, home):
        executable = ROOT / ".clients" / self.name
        if not executable.exists():
            pytest.skip(f"the real {self.name} client is not installed; run `bash .ci/install-clients`")
        if why := enclosure.unavailable():
            pytest.skip(f"no network namespace can be made for the real clients: {why}")
        self.home = home
        self.project = home.parent / "shop"
        self.tmp = home.parent / "tmp"
        programs = home.parent / "bin"
        for folder in (self.project, self.tmp, programs):
            folder.mkdir()
        (programs / self.agent).symlink_to(executable.resolve())
        (programs / "debriefd").symlink_to(Path(sys.executable).with_name("debriefd"))
        self.env = {
            "HOME": str(home),
            "TMPDIR": str(self.tmp),
            "PATH": f"{programs}:/usr/bin:/bin",
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
        }
        (self.project / "check.sh").write_text("echo 'error: the cart total is wrong' >&2\nexit 1\n")
        for words in ("init -q", "add .", "-c user.name=Dev -c user.email=dev@example.com commit -qm Start"):
            subprocess.run(["git", *words.split()], cwd=self.project, env=self.env, check=True)
        self.set_up()

    def asked_shell(self, command):
        """A call that needs permission when the client is started as `interactive` says."""
        return self.shell(command)

    def write(self, name, content):
        """A file in the home folder."""
        path = self.home / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content if isinstance(content, str) else json.dumps(content))
        return path

    def start(self, model, *command):
        return enclosed(command, model, env=self.env, cwd=self.project)

    def run(self, model, *command):
        """Run a command as this client's user would, and give its output."""
        with self.start(model, *command) as process:
            return finish(process)


def finish(process):
    out, err = process.communicate(timeout=LIMIT)
    assert process.returncode == 0, out + err
    return out


class Claude(Client):
    name = agent = "claude"
    READY, ASKING = "for shortcuts", "Do you want to proceed?"

    def set_up(self):
        off = "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC DISABLE_TELEMETRY DISABLE_AUTOUPDATER".split()
        self.env |= dict.fromkeys(off, "1") | {
            "ANTHROPIC_API_KEY": "scripted",
            "ANTHROPIC_BASE_URL": ORIGIN,
            "CLAUDE_CODE_TMPDIR": str(self.tmp),
        }

    def session(self, prompt):
        return ["claude", "-p", prompt, "--allowedTools", "Bash(sh check.sh),Bash(git status)"]

    def interactive(self):
        known = {
            "hasCompletedOnboarding": True,
            "customApiKeyResponses": {"approved": ["scripted"]},
            "projects": {str(self.project): {"hasTrustDialogAccepted": True}},
        }
        self.write(".claude.json", known)
        self.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        return ["claude", "--permission-mode", "default"]

    def question(self):
        return Call("AskUserQuestion", {"questions": [QUESTION | {"multiSelect": False}]})

    def shell(self, command):
        return Call("Bash", {"command": command, "description": "Run it"})

    def create(self, name, text):
        return Call("Write", {"file_path": str(self.project / name), "content": text})


class Codex(Client):
    name = agent = "codex"
    READY, ASKING = "GPT-6.2-Sol default", "Would you like to run"
    CONFIG = f"""\
model = "gpt-6.2-sol"
model_provider = "scripted"
approval_policy = "never"
sandbox_mode = "danger-full-access"
check_for_update_on_startup = false
analytics.enabled = false
features.apps = false
features.plugins = false
features.daemon_auto_start = false
features.enable_request_compression = false
features.shell_snapshot = false

[model_providers.scripted]
name = "Scripted"
base_url = "{ORIGIN}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""

    def set_up(self):
        self.write(".codex/config.toml", self.CONFIG)

    def session(self, prompt):
        return ["codex", "exec", prompt]

    def interactive(self):
        config = self.CONFIG.replace('"never"', '"on-request"').replace("danger-full-access", "read-only")
        self.write(".codex/config.toml", f'{config}[projects."{self.project}"]\ntrust_level = "trusted"\n')
        return ["codex"]

    def question(self):
        """This model's question does not stop the turn."""
        asked = {"title": QUESTION["question"], "options": ["Postgres", "SQLite"]}
        return Call("request_user_input_async", {"questions": [asked]})

    def shell(self, command, **more):
        return Call("exec", f"text(await tools.exec_command({json.dumps({'cmd': command, **more})}))")

    def create(self, name, text):
        patch = f"*** Begin Patch\n*** Add File: {name}\n+{text}\n*** End Patch"
        return Call("exec", f"text(await tools.apply_patch({json.dumps(patch)}))")

    def asked_shell(self, command):
        return self.shell(
            command, sandbox_permissions="require_escalated", justification="May I?", yield_time_ms=500
        )


class OpenCode1(Client):
    name, agent = "opencode1", "opencode"
    SWITCH = "OPENCODE_PURE"
    READY, ASKING = "Ask anything", "Permission required"

    def set_up(self):
        off = "AUTOUPDATE MODELS_FETCH DEFAULT_PLUGINS LSP_DOWNLOAD CLAUDE_CODE EXTERNAL_SKILLS".split()
        self.env |= {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {self.SWITCH: "1"}
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{ORIGIN}/v1", "apiKey": "scripted"},
            "models": {"m1": {"tool_call": True, "limit": {"context": 200_000, "output": 8000}}},
        }
        config = {
            "autoupdate": False,
            "share": "disabled",
            "lsp": False,
            "formatter": False,
            "enabled_providers": ["scripted"],
            "model": "scripted/m1",
            "small_model": "scripted/m1",
            "permission": {"bash": "allow", "webfetch": "deny"},
            "provider": {"scripted": provider},
        }
        self.write(".config/opencode/opencode.json", config)

    def session(self, prompt):
        return ["opencode", "run", prompt]

    def interactive(self):
        file = self.home / ".config/opencode/opencode.json"
        file.write_text(file.read_text().replace('"bash": "allow"', '"bash": "ask"'))
        self.allow_plugins()
        return ["opencode"]

    def allow_plugins(self):
        """With any plugin, 1.x waits for a package of its own unless that seems to be installed."""
        self.env.pop("OPENCODE_PURE", None)
        (self.home / ".config/opencode/node_modules").mkdir()
        locked = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
        self.write(".config/opencode/package-lock.json", locked)

    def question(self):
        return Call("question", {"questions": [QUESTION]})

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})

    def create(self, name, text):
        return Call("write", {"filePath": str(self.project / name), "content": text})


class OpenCode2(OpenCode1):
    name = "opencode2"
    SWITCH = "OPENCODE_DISABLE_FREE_MODELS"

    def session(self, prompt):
        return ["opencode", "run", "--standalone", prompt]

    def interactive(self):
        return [*super().interactive(), "--standalone"]

    def shell(self, command):
        return Call("shell", {"command": command})

    def create(self, name, text):
        return Call("write", {"path": str(self.project / name), "content": text})


class Copilot(Client):
    name = agent = "copilot"
    READY = "commands"

    def set_up(self):
        self.env |= {
            "COPILOT_OFFLINE": "true",
            "COPILOT_AUTO_UPDATE": "false",
            "COPILOT_PROVIDER_BASE_URL": f"{ORIGIN}/v1",
            "COPILOT_MODEL": "m1",
        }

    def session(self, prompt):
        return ["copilot", "--allow-all-tools", "-p", prompt]

    def interactive(self):
        self.write(".copilot/config.json", {"trustedFolders": [str(self.project)]})
        return ["copilot"]

    def question(self):
        form = {"properties": {"database": {"type": "string", "enum": ["Postgres", "SQLite"]}}}
        return Call("ask_user", {"message": QUESTION["question"], "requestedSchema": form})

    def shell(self, command):
        return Call("bash", {"command": command, "description": "Run it"})


class Pi(Client):
    name = agent = "pi"
    READY = "m1"

    def set_up(self):
        (self.home.parent / "bin/node").symlink_to((ROOT / ".clients/node").resolve())
        self.env |= {"PI_OFFLINE": "1", "PI_TELEMETRY": "0", "PI_SKIP_VERSION_CHECK": "1"}
        provider = {"baseUrl": f"{ORIGIN}/v1", "api": "openai-completions", "apiKey": "scripted"}
        self.write(
            ".pi/agent/models.json", {"providers": {"scripted": provider | {"models": [{"id": "m1"}]}}}
        )
        settings = {"defaultProvider": "scripted", "defaultModel": "m1", "enableInstallTelemetry": False}
        self.write(".pi/agent/settings.json", settings | {"retry": {"baseDelayMs": 1}})

    def session(self, prompt):
        return ["pi", "-p", prompt]

    def interactive(self):
        return ["pi"]

    def shell(self, command):
        return Call("bash", {"command": command})
