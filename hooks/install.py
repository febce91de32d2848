"""Puts our hooks or our MCP server into the agents' settings, takes it out, and says how things stand."""

import difflib
import os
import shutil
import stat
from collections.abc import Callable, Collection
from functools import partial
from pathlib import Path
from tomllib import TOMLDecodeError
from typing import Literal, NamedTuple

from debriefd.core import locations
from debriefd.core.errors import Problem, without_controls
from debriefd.core.files import write_whole
from debriefd.core.secrets import mask
from debriefd.sources.hook_setup import Installed, McpServer, Unusable
from debriefd.sources.registry import AGENTS, client_for, source_for

State = Literal["installed", "turned off", "not installed", "out of date", "unusable", "no agent"]
PARTS = {
    "hooks": (
        "hooks",
        "With hooks, an agent is given your reminders. Most also obey your guards, and tell debriefd at once"
        " when they ask for permission.",
    ),
    "mcp": (
        "MCP server",
        "With the MCP server, an agent can search its project's earlier sessions, other agents' too, and ask"
        " for the lessons. What it returns goes to that agent's provider.",
    ),
}
"""By the command that installs it: what each part is called, and what it is for."""
_FAULTS = {
    TOMLDecodeError: "it is not, or would not stay, valid TOML: {}",
    RecursionError: "its values are nested too deeply",
    UnicodeDecodeError: "it is not UTF-8 text",
}


class Plan(NamedTuple):
    """One agent's hooks, or its MCP server: how things stand, and what would change."""

    agent: str
    title: str
    file: Path
    state: State
    what: str
    removes: bool
    note: str = ""
    """What the user should know once it is applied. For `unusable`, the cause."""
    before: str = ""
    after: str = ""

    @property
    def changes(self) -> bool:
        return self.before != self.after

    def diff(self) -> str:
        name, before, after = str(self.file), self.before.splitlines(), self.after.splitlines()
        lines = difflib.unified_diff(before, after, name, name, lineterm="")
        return without_controls(mask("\n".join(lines)))

    def summary(self) -> str:
        if self.state == "no agent":
            return f"{self.title}: not found on this machine"
        if self.state == "unusable":
            return f"{self.title}: {self.file} is left alone: {self.note}"
        note = f" {self.note}" if self.note and self.state in ("installed", "turned off") else ""
        return f"{self.title}: {self.what} {self.state} ({self.file}).{note}"


def plan(*parts: str, agents: Collection[str] = (), remove: bool = False) -> list[Plan]:
    """For the named agents, or for all. It changes nothing, so it is also the status."""
    return [_plan(agent, part, remove) for part in parts for agent in dict.fromkeys(agents or AGENTS)]


def lacking(*, for_guards: bool = False) -> dict[str, Plan]:
    """By agent, those on this machine that would not be told a reminder, or would not ask the guards."""
    here = (each for each in plan("hooks") if each.state != "no agent")
    cannot = {agent for agent in AGENTS if for_guards and not client_for(agent).enforces_guards}
    return {each.agent: each for each in here if each.state != "installed" or each.agent in cannot}


def unenforced() -> str:
    """A sentence for each reason why some agent here would not ask the guards."""
    said, mendable = [], []
    for each in lacking(for_guards=True).values():
        if not client_for(each.agent).enforces_guards:
            said.append(f"Guards only watch in {each.title}.")
        elif each.state == "turned off":
            said.append(f"Guards only watch in {each.title}. {each.note}")
        else:
            mendable.append(each)
    if titles := " or ".join(each.title for each in mendable):
        may = "may not" if any(each.state == "out of date" for each in mendable) else "cannot"
        said.append(f"Guards {may} warn or block in {titles} until you run `debriefd hooks install`.")
    return " ".join(said)


def apply(change: Plan) -> str:
    """Through any link, and with the file's permissions kept. Gives what to tell. Raises `Problem`."""
    file = change.file
    if change.state == "unusable":
        raise Problem(change.summary())
    if not change.changes:
        return f"{change.title}: {change.note}" if change.removes and change.note else change.summary()
    if _read(file) != change.before:
        raise Problem(f"{file} has changed meanwhile, and is left alone. Run the command again")
    if not change.after and not file.is_symlink():
        file.unlink()
    else:
        mode = stat.S_IMODE(file.stat().st_mode) if file.exists() else 0o600
        write_whole(file, (change.after or "{}\n" * (file.suffix != ".toml")).encode())
        file.chmod(mode)
    done = f"removed from {file}" if change.removes else "installed"
    return f"{change.title}: {change.what} {done}. {change.note}".rstrip()


def _plan(agent: str, part: str, remove: bool) -> Plan:
    client = client_for(agent)
    add: Callable[[str], Installed] = partial(client.with_hooks, command=_command("hook"))
    file, has_run, take_out = client.file(), client.has_run(), client.without_hooks
    if part == "mcp":
        server = McpServer(*client.mcp_servers(), client.mcp_server(_command("mcp")))
        file, add, take_out = server.file, server.put_in, server.take_out
        has_run = any(path.exists() for path in (file, *source_for(agent).default_roots()))
    absent = Plan(agent, source_for(agent).title, file, "no agent", PARTS[part][0], remove)
    if not (has_run or shutil.which(agent)):
        return absent
    try:
        before = _read(file)
        bare, full = take_out(before), add(before or "\n" * file.exists())
        after, note, _ = bare if remove else full
        if after != before and before and not os.access(file, os.W_OK):
            raise Unusable("it is read-only")
    except (Unusable, TOMLDecodeError, RecursionError, UnicodeDecodeError, OSError) as error:
        why = error.strerror if isinstance(error, OSError) else _FAULTS.get(type(error), "{}").format(error)
        return absent._replace(state="unusable", note=str(why))
    state: State = "not installed" if bare.text == before else "out of date"
    if full.text == before:
        state = "turned off" if full.is_off else "installed"
    return absent._replace(state=state, note=note, before=before, after=after)


def _read(file: Path) -> str:
    return file.read_bytes().decode() if file.exists() else ""


def _command(name: str) -> list[str]:
    """A client that is started from a desktop has neither the shell's PATH nor its other variables."""
    moved = filter(os.environ.get, ("DEBRIEFD_CONFIG", "XDG_CONFIG_HOME", "XDG_DATA_HOME"))
    carried = [f"{each}={os.path.abspath(os.environ[each])}" for each in moved]
    return [*(["/usr/bin/env", *carried] if carried else []), *locations.command(), name]
