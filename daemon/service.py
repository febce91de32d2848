"""Installs the daemon as a systemd user unit or a launchd agent."""

import getpass
import os
import plistlib
import re
import shlex
import shutil
import subprocess
import sys
import time
from collections.abc import Container, Mapping
from contextlib import suppress
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from xml.parsers.expat import ExpatError

from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.files import make_folder, write_whole
from debriefd.ingest.sync import running_pid
from debriefd.llm import clis
from debriefd.sources.registry import clients

# A service is started without the user's shell profile, so these are copied into its file.
_FOLDERS = (
    *(name for client in clients() for name in client.folder_variables),
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "DEBRIEFD_CONFIG"),
)
_VALUES = tuple(name for client in clients() for name in client.value_variables)
_OURS = {*_FOLDERS, *_VALUES, "PATH"}
_TRIES = 40
NOT_LOADED = "not loaded"
_SYSTEM_PATH = ("/usr/local/bin", "/usr/bin", "/bin")
_ROUTE, _KEYS = re.compile(clis.ROUTE), re.compile(clis.KEYS)
_SETTING = re.compile(r"""(?m)^[ \t]*Environment(?:File)?[ \t]*=[ \t]*["']?(\w*)(?:.*\\\n)*.*""")
_SIGN_IN = re.compile(r"(?<![^/])[^/@\s]*:[^/\s]*@")
"""The user and password in an address."""


def route_in(environment: Mapping[str, str]) -> dict[str, str]:
    """Where a model's CLI sends its requests.

    With no password, so that a proxy which wants one refuses the request, and is not gone round.
    """
    return {name: _SIGN_IN.sub("", to) for name, to in environment.items() if to and _ROUTE.fullmatch(name)}


def secrets_left_out() -> str:
    """A sentence if this shell gives a model's CLI a key or password, which no service file gets from us."""
    names = [
        name
        for name, value in sorted(os.environ.items())
        if value and (_KEYS.fullmatch(name) or (_ROUTE.fullmatch(name) and _SIGN_IN.search(value)))
    ]
    told = "If the model needs it, give it to the service yourself: `debriefd doctor` tells."
    return f"The secret in {', '.join(names)} is not copied. {told}" if names else ""


def _environment(model: bool) -> dict[str, str]:
    carried = {name: os.environ[name] for name in (*_FOLDERS, *_VALUES) if os.environ.get(name)}
    carried |= {name: os.path.abspath(os.path.expanduser(carried[name])) for name in {*_FOLDERS} & {*carried}}
    # On a Mac, a client finds its sign-in by the user's name.
    carried |= {**route_in(os.environ), "USER": getpass.getuser()} if model else {}
    programs = ["git", "claude", "codex", "node"] if model else ["git"]
    programs += ["tmux", "terminal-notifier", "xdotool"]
    folders = {os.path.dirname(os.path.abspath(found)) for name in programs if (found := shutil.which(name))}
    # In the shell's order, so that the service finds the same programs.
    ordered = [folder for folder in map(os.path.abspath, os.get_exec_path()) if folder in folders]
    return carried | {"PATH": os.pathsep.join(dict.fromkeys((*ordered, *_SYSTEM_PATH)))}


def _is_users(name: str, value: str, ours: Container[str]) -> bool:
    """Whether a variable of the last file stays. A route does, unless this shell has another."""
    return name not in _OURS and (name not in ours or bool(_SIGN_IN.search(value)))


def _template(package: str, name: str) -> Template:
    return Template(files(f"debriefd.{package}").joinpath(name).read_text(encoding="utf-8"))


def _run(*command: str, check: bool = True) -> subprocess.CompletedProcess[str]:
    try:
        done = subprocess.run(command, capture_output=True, text=True, timeout=120, stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        raise Problem(
            f"{command[0]} is not installed. Start `debriefd run` at login in some other way"
        ) from None
    except subprocess.TimeoutExpired:
        raise Problem(f"`{' '.join(command)}` did not answer") from None
    if check and done.returncode:
        raise Problem(f"`{' '.join(command)}` failed: {' '.join(done.stderr.split()) or done.returncode}")
    return done


class Systemd:
    logs = "journalctl --user -u debriefd"
    hint = "To keep it running while you are logged out: loginctl enable-linger"
    _UNIT = "debriefd.service"

    def __init__(self) -> None:
        self.file = Path(locations.config_home(), "systemd", "user", self._UNIT)

    def render(self, *, model: bool = False) -> str:
        """The file's text. With `model`, the service gets this shell's CLI and its route to the model."""

        def quote(word: str) -> str:
            for plain, escaped in (("\\", "\\\\"), ('"', '\\"'), ("\n", "\\n"), ("%", "%%")):
                word = word.replace(plain, escaped)
            return f'"{word}"'

        return _template("systemd", self._UNIT).substitute(
            command=" ".join(quote(word) if "/" in word else word for word in (*locations.command(), "run")),
            environment="\n".join(f"Environment={quote(f'{k}={v}')}" for k, v in _environment(model).items()),
        )

    def _with_additions(self, text: str) -> str:
        last = self.file.read_text(encoding="utf-8", errors="replace") if self.file.exists() else ""
        ours = re.findall(r'(?m)^Environment="(\w+)', text)
        added = [each[0] for each in _SETTING.finditer(last) if _is_users(each[1], each[0], ours)]
        return text.replace("\nRestart=", "\n".join(("", *added, "Restart=")), 1)

    def install(self, text: str, data_dir: Path) -> None:
        """Write `text`, with what the user added to the last file, and see that the daemon comes up."""
        try:
            _run("systemctl", "--user", "daemon-reload")
        except Problem as error:
            raise Problem(f"{error}. Nothing was installed: there is no systemd user manager here") from None
        write_whole(self.file, self._with_additions(text).encode())
        _run("systemctl", "--user", "daemon-reload")
        _run("systemctl", "--user", "enable", self._UNIT)
        # This waits for the daemon to say that it is ready.
        _run("systemctl", "--user", "restart", self._UNIT)

    def uninstall(self) -> None:
        _run("systemctl", "--user", "disable", "--now", self._UNIT, check=False)
        self.file.unlink()
        _run("systemctl", "--user", "daemon-reload", check=False)

    def state(self) -> str:
        done = _run("systemctl", "--user", "is-active", self._UNIT, check=False)
        return done.stdout.strip() or f"unknown ({' '.join(done.stderr.split())})"

    def environment(self) -> dict[str, str]:
        """The variables that the installed service is started with. Raises `Problem` or `OSError`."""
        words = _run("systemctl", "--user", "show-environment", check=False).stdout.splitlines()
        for file in (self.file, *sorted(self.file.parent.glob(f"{self._UNIT}.d/*.conf"))):
            text = file.read_text(encoding="utf-8", errors="replace").replace("\\\n", " ")
            for is_file, value in re.findall(r"(?m)^[ \t]*Environment(File)?[ \t]*=[ \t]*(.*)", text):
                value = re.sub("%([%h])", lambda found: str(Path.home()) if found[1] == "h" else "%", value)
                with suppress(ValueError, FileNotFoundError):
                    words += shlex.split(
                        Path(value.lstrip("-")).read_text("utf-8") if is_file else value, comments=True
                    )
        return {name: value for name, _, value in (word.partition("=") for word in words) if name}


class Launchd:
    """It has the same parts as `Systemd`, where they are described."""

    hint = ""
    _LABEL = "local.debriefd"

    def __init__(self) -> None:
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self._LABEL}.plist"
        self.logs = str(Path.home() / "Library" / "Logs" / "debriefd" / "debriefd.log")
        self._domain = f"gui/{os.getuid()}"
        self._target = f"{self._domain}/{self._LABEL}"

    def render(self, *, model: bool = False) -> str:
        # launchd never rotates a log, so the daemon keeps its own.
        command = (*locations.command(), "run", "--log-file", self.logs)
        return _template("launchd", "debriefd.plist").substitute(
            label=self._LABEL,
            log=escape(self.logs),
            command="\n".join(f"    <string>{escape(word)}</string>" for word in command),
            environment="\n".join(
                f"    <key>{name}</key>\n    <string>{escape(value)}</string>"
                for name, value in _environment(model).items()
            ),
        )

    def _with_additions(self, text: str, last: bytes) -> bytes:
        ours = plistlib.loads(text.encode())
        try:
            theirs = dict(plistlib.loads(last))
            variables = dict(theirs.get("EnvironmentVariables", {}))
        except (ValueError, TypeError, ExpatError):
            raise Problem(f"{self.file} is not a valid plist: mend it, or move it away") from None
        new = ours["EnvironmentVariables"]
        new |= {name: value for name, value in variables.items() if _is_users(name, str(value), new)}
        return plistlib.dumps(theirs | ours)

    def install(self, text: str, data_dir: Path) -> None:
        if _run("launchctl", "print", self._domain, check=False).returncode:
            raise Problem(
                "nothing was installed: you are not logged in at this Mac's screen, which a launchd agent"
                " needs. Log in there and try again, or start `debriefd run` in some other way"
            )
        last = self.file.read_bytes() if self.file.exists() else None
        plist = self._with_additions(text, last) if last else text.encode()
        make_folder(Path(self.logs).parent)  # launchd makes the log, but not its folder.
        replaced = running_pid(data_dir)
        _run("launchctl", "bootout", self._target, check=False)
        write_whole(self.file, plist)
        try:
            self._bootstrap()
        except Problem:
            if last is None:
                self.file.unlink()
            raise
        for _ in range(_TRIES):
            time.sleep(0.5)
            if running_pid(data_dir) not in (None, 0, replaced):
                return
        raise Problem(f"launchd has loaded {self.file}, but the daemon has not come up. See {self.logs}")

    def _bootstrap(self) -> None:
        _run("launchctl", "enable", self._target)
        # `bootstrap` fails until the old job has been unloaded.
        for tries_left in range(_TRIES, -1, -1):
            done = _run("launchctl", "bootstrap", self._domain, str(self.file), check=not tries_left)
            if not done.returncode:
                return
            time.sleep(0.5)

    def uninstall(self) -> None:
        _run("launchctl", "bootout", self._target, check=False)
        self.file.unlink()

    def state(self) -> str:
        done = _run("launchctl", "print", self._target, check=False)
        return done.stdout.partition("state = ")[2].partition("\n")[0].strip() or NOT_LOADED

    def environment(self) -> dict[str, str]:
        try:
            return dict(plistlib.loads(self.file.read_bytes()).get("EnvironmentVariables", {}))
        except (ValueError, TypeError, AttributeError, ExpatError):
            raise Problem(f"{self.file} is not a valid plist") from None


def service_for(platform: str | None = None) -> Systemd | Launchd:
    """For this machine, unless a platform is named."""
    is_launchd = platform == "launchd" if platform else sys.platform == "darwin"
    return Launchd() if is_launchd else Systemd()
