"""Installs the daemon as a systemd user unit or a launchd agent."""

import os
import plistlib
import re
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from html import escape
from importlib.resources import files
from pathlib import Path
from string import Template
from xml.parsers.expat import ExpatError

from debriefd.core import locations
from debriefd.core.errors import Problem
from debriefd.core.files import make_folder, write_whole
from debriefd.ingest.sync import running_pid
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


def _environment(model: bool) -> dict[str, str]:
    carried = {
        name: os.path.abspath(os.path.expanduser(os.environ[name]))
        for name in _FOLDERS
        if os.environ.get(name)
    }
    carried |= {name: os.environ[name] for name in _VALUES if os.environ.get(name)}
    programs = ("git", "claude", "codex", "node") if model else ("git",)
    folders = [os.path.dirname(os.path.abspath(found)) for name in programs if (found := shutil.which(name))]
    return carried | {"PATH": os.pathsep.join(dict.fromkeys((*folders, *_SYSTEM_PATH)))}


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


class Service(ABC):
    file: Path
    logs: str
    """Where to find the daemon's log."""
    hint = ""

    @abstractmethod
    def render(self, *, model: bool = False) -> str:
        """The file's text. With `model`, the model's CLI is put on the service's PATH."""

    @abstractmethod
    def install(self, text: str, data_dir: Path) -> None:
        """Write `text`, with what the user added to the last file, and see that the daemon comes up."""

    @abstractmethod
    def uninstall(self) -> None: ...

    @abstractmethod
    def state(self) -> str:
        """The service manager's word for it."""


class Systemd(Service):
    logs = "journalctl --user -u debriefd"
    hint = "To keep it running while you are logged out: loginctl enable-linger"
    _UNIT = "debriefd.service"

    def __init__(self) -> None:
        self.file = locations.config_home() / "systemd" / "user" / self._UNIT

    def render(self, *, model: bool = False) -> str:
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
        settings = re.finditer(
            r"""(?m)^[ \t]*Environment(?:File)?[ \t]*=[ \t]*["']?(\w*)(?:.*\\\n)*.*""", last
        )
        added = "".join(f"{each[0]}\n" for each in settings if each[1] not in _OURS)
        return text.replace("\nRestart=", f"\n{added}Restart=", 1)

    def install(self, text: str, data_dir: Path) -> None:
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


class Launchd(Service):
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
        ours["EnvironmentVariables"] |= {name: variables[name] for name in variables.keys() - _OURS}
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
            if not _run(
                "launchctl", "bootstrap", self._domain, str(self.file), check=not tries_left
            ).returncode:
                return
            time.sleep(0.5)

    def uninstall(self) -> None:
        _run("launchctl", "bootout", self._target, check=False)
        self.file.unlink()

    def state(self) -> str:
        done = _run("launchctl", "print", self._target, check=False)
        return done.stdout.partition("state = ")[2].partition("\n")[0].strip() or NOT_LOADED


def service_for(platform: str | None = None) -> Service:
    return Launchd() if (platform or native_platform()) == "launchd" else Systemd()


def native_platform() -> str:
    return "launchd" if sys.platform == "darwin" else "systemd"
