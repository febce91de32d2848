"""Runs a client's CLI in an empty folder, so that it cannot outlive its time limit or us."""

import os
import re
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from debriefd.config.sections import ModelSettings
from debriefd.llm.base import LONGEST_ANSWER, ModelError, ModelUnavailable, RateLimited, ServerFault
from debriefd.llm.clis import CLIS, CliName
from debriefd.sources.records import error_cause

# With these a client would take itself for part of the agent's session, or of the service, that we run in.
_NOT_INHERITED = ("CLAUDECODE", "NOTIFY_SOCKET", "WATCHDOG_PID", "WATCHDOG_USEC")
_LIMIT_LASTS = 3600
"""Seconds for which nothing is sent after a plan's limit is reached."""


@dataclass(frozen=True)
class Finished:
    status: int
    stdout: str
    stderr: str

    @property
    def complaint(self) -> str:
        """The best account of a failure that the client did not report in its own format."""
        lines = [line.strip() for line in self.stderr.splitlines() if line.strip()]
        errors = [number for number, line in enumerate(lines) if line.lower().startswith("error")]
        said = " ".join(lines[errors[0] :] if errors else lines[-1:])
        return f"exit status {self.status}: {said or 'no answer'}"


@dataclass(frozen=True)
class Client:
    executable: str
    folder: Path
    deadline: float
    environment: Mapping[str, str]

    def file(self, name: str, content: bytes) -> str:
        """The path of a new file for the client to read. A crash leaves it, so it must hold no data."""
        (self.folder / name).write_bytes(content)
        return str(self.folder / name)

    def run(self, *arguments: str, stdin: str = "") -> Finished:
        """Raises `TimeoutError` at the deadline."""
        # Files that have no name, rather than pipes, which a stray child of the client could hold open.
        with TemporaryFile() as given, TemporaryFile() as out, TemporaryFile() as err:
            given.write(stdin.encode())
            given.seek(0)
            with _group_killed_after() as enrol:
                process = subprocess.Popen(
                    [self.executable, *arguments],
                    stdin=given,
                    stdout=out,
                    stderr=err,
                    cwd=self.folder,
                    env=self.environment,
                    start_new_session=True,
                    preexec_fn=enrol,
                )
                with suppress(subprocess.TimeoutExpired):
                    process.wait(self.deadline - time.monotonic())
            is_late, status = process.returncode is None, process.wait()
            if is_late:
                raise TimeoutError
            return Finished(status, _read(out), _read(err))


@contextmanager
def open_client(settings: ModelSettings) -> Iterator[Client]:
    """The configured CLI, for one question. All its runs share the time limit."""
    executable = shutil.which(settings.command or settings.backend)
    if not executable and settings.command:
        raise ModelUnavailable(f"{settings.command} is not an executable file (model.command)")
    if not executable:
        raise ModelUnavailable(f"`{settings.backend}` is not on the PATH; set model.command to its path")
    with TemporaryDirectory(prefix="debriefd-model-", ignore_cleanup_errors=True) as folder:
        deadline = time.monotonic() + settings.timeout.total_seconds()
        cli = next(each for name, each in CLIS.items() if name == settings.backend)
        given = {name: value for name, value in os.environ.items() if name not in _NOT_INHERITED}
        given |= cli.variables
        client = Client(os.path.abspath(executable), Path(folder), deadline, given)
        # A client takes an exported key before its sign-in, and so would bill the API unasked.
        if given.get(cli.key) and settings.key_env != cli.key and not given.get(cli.gateway):
            without = replace(client, environment={name: given[name] for name in given.keys() - {cli.key}})
            client = client if without.run(*cli.status).status else without
        yield client


def installed(settings: ModelSettings) -> list[CliName]:
    """It runs none of them. If `model.command` is set, only the one that it is named after counts."""
    if settings.command:
        return [name for name in CLIS if name in settings.command.name and shutil.which(settings.command)]
    return [name for name in CLIS if shutil.which(name)]


def is_signed_in(settings: ModelSettings, name: CliName) -> bool:
    """A client may call its maker whenever it starts, so ask this only with the user's consent."""
    try:
        with open_client(replace(settings, backend=name, timeout=timedelta(seconds=15))) as client:
            return client.run(*CLIS[name].status).status == 0
    except (ModelError, OSError):
        return False


def failure(message: str, status: object = 0) -> ModelError:
    """Only what may be the question's fault is a plain `ModelError`, for which a shorter one is tried."""
    written = re.search(r"(?:API Error|status):? \(?(\d{3})\b", message)
    code = status if isinstance(status, int) and status else int(written[1]) if written else 0
    cause = "usage-limit" if re.search(r"hit your [\w -]{0,30}limit", message) else error_cause(message, code)
    if cause in ("usage-limit", "rate-limit"):
        return RateLimited(message, _LIMIT_LASTS)
    if cause in ("auth", "billing") or re.search(r"(?i)not logged in|/login", message):
        return ModelUnavailable(message)
    return ServerFault(message) if cause in ("overloaded", "network") else ModelError(message)


@contextmanager
def _group_killed_after() -> Iterator[Callable[[], object]]:
    """Gives what the group's leader calls before it runs, since a Ctrl-C can come before we know its id.

    No handler of ours runs on SIGKILL, so a shell does the killing: our end of its pipe closes even then.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", 'read group && { read _; kill -s KILL -- "-$group"; }'],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as shell:
        assert shell.stdin
        pipe = shell.stdin.fileno()
        yield lambda: os.write(pipe, b"%d\n" % os.getpid())


def _read(file: IO[bytes]) -> str:
    file.seek(0)
    content = file.read(LONGEST_ANSWER + 1)
    if len(content) > LONGEST_ANSWER:
        raise ModelError("the answer is too long")
    return content.decode(errors="replace")
