"""Checks each thing that the daemon relies on, and says how to mend what fails."""

import errno
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

from debriefd.config import Config, load_config
from debriefd.config.destinations import output_paths
from debriefd.core import git, locations
from debriefd.core.errors import Problem, reason
from debriefd.core.rows import Rows
from debriefd.daemon.service import route_in, service_for
from debriefd.daemon.status import set_aside_files, status_of
from debriefd.guards.files import guard_files_of
from debriefd.hooks import install
from debriefd.ingest.listing import list_sessions, pattern_matches, unreadable
from debriefd.ingest.upgrade import upgrade_if_free
from debriefd.llm.clis import ON_A_MAC
from debriefd.outputs.notifications import desktop, urls
from debriefd.outputs.notifications.wording import Message
from debriefd.outputs.phrasing import plural
from debriefd.search.index import NO_FTS5, has_fts5
from debriefd.sources.base import Entry, Reading, Source, SourceError, Tally
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store import database
from debriefd.store.exclusions import Exclusions
from debriefd.store.reader import StoreReader
from debriefd.store.schema import store_path

_SAMPLED = 5
_PROJECTS = 30
_GUARDED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")
_LOW_DISK = 50 << 20
_GAINS = {
    "hooks": "They give reminders, enforce guards and tell of a wait at once. See `debriefd hooks install`.",
    "MCP server": "With it, an agent can ask what debriefd knows. See `debriefd mcp install`.",
}
_TEST = Message("debriefd works", "This is the test notification of `debriefd doctor`.")


class Check(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    finding: str
    remedy: str = ""


def examine() -> Iterator[Check]:
    try:
        config = load_config()
    except Problem as error:
        yield Check("FAIL", f"config: {error}", "Correct it, or move the file away to use the defaults.")
        return
    file = locations.config_file()
    yield Check("ok", f"config: {file}" if file.exists() else f"config: the defaults (there is no {file})")
    yield from _roots(config)
    yield from _exclusions(config)
    yield from _projects(config)
    yield _git()
    yield _store(config)
    if not has_fts5():
        yield Check("note", f"search: {NO_FTS5}", "All else works. To search, install with another Python.")
    yield from _outputs(config)
    yield from _daemon(config)
    yield from _model(config)
    yield from _hooks()
    yield from _guards(config)
    yield from _notifications(config)


def _roots(config: Config) -> Iterator[Check]:
    found = False
    for source in map(source_for, AGENTS):
        for root in config.roots_of(source.agent):
            faults: dict[str, str] = {}
            entries = list(source.scan(root, faults.__setitem__))
            found |= bool(entries)
            if entries:
                yield Check("ok", f"{source.title}: {len(entries):,} transcripts in {root}")
                yield _formats(source, sorted(entries, key=lambda entry: -entry.mtime)[:_SAMPLED])
            elif source.agent in config.roots and not root.is_dir():
                yield Check(
                    "FAIL", f"{source.title}: {root} does not exist", f"Correct roots.{source.agent}."
                )
            elif not faults:
                yield Check("note", f"{source.title}: no transcripts in {root}")
            for path, fault in list(faults.items())[:_SAMPLED]:
                yield Check("FAIL", f"{source.title}: {path}: {fault}", "Make it readable, or move it away.")
    if not found:
        remedy = "Start a session, or name the agent's folder under [roots] in the config."
        yield Check("FAIL", "no agent has any transcripts here", remedy)


def _formats(source: Source, entries: list[Entry]) -> Check:
    tally, events = Tally(), 0
    for entry in entries:
        reading = Reading(Rows(), tally, limit=2 << 20)
        try:
            source.read(entry.path, None, reading)
        except (OSError, SourceError) as error:
            problem = f"{source.title}: {entry.path}: {unreadable(error)}"
            return Check("FAIL", problem, "Make it readable, or move it away.")
        events += len(reading.events)
    skipped, unknown = sum(tally.skipped.values()), sum(tally.unknown.values())
    finding = f"{source.title}: the {len(entries)} newest gave {events:,} events"
    finding += f"; {skipped} records skipped, {unknown} of unknown type"
    if (skipped or unknown) and (not events or skipped * 10 > tally.records):
        return Check("FAIL", finding, "The format may be newer than this debriefd: upgrade it.")
    return Check("ok", finding)


def _exclusions(config: Config) -> Iterator[Check]:
    for pattern, folders in pattern_matches(config).items():
        if not folders:
            yield Check(
                "note", f"exclude: {pattern} matches no session", "Check it against a project's path."
            )
            continue
        names = sorted(set(folders))
        more = f" and {len(names) - _SAMPLED} more" if len(names) > _SAMPLED else ""
        where = ", ".join(names[:_SAMPLED]) + more
        yield Check("ok", f"exclude: {pattern} matches {plural(len(folders), 'session')}, in {where}")


def _projects(config: Config) -> Iterator[Check]:
    """Whether the newest projects can be opened, as they must be to read their instruction files."""
    exclusions, on_a_mac = Exclusions(config), sys.platform == "darwin"
    newest = dict.fromkeys(
        each.identity.cwd for each in list_sessions(config) if not exclusions.by_name(each.identity)
    )
    guarded = ""
    for folder in list(newest)[:_PROJECTS]:
        try:
            os.scandir(folder).close()
        except PermissionError as error:
            finding = f"projects: access to {folder} is denied, so its rules cannot be read"
            if on_a_mac and error.errno == errno.EPERM:
                yield Check("FAIL", finding, _privacy_remedy())
            else:
                yield Check("note", finding, "Make it readable, or list it in daemon.exclude.")
        except (OSError, ValueError):
            continue  # It is gone, or is on another machine.
        else:
            if on_a_mac and any(Path(folder).is_relative_to(Path.home() / name) for name in _GUARDED):
                guarded = guarded or folder
    if guarded:
        finding = f"projects: this terminal may open {guarded}, but macOS asks again for the service"
        yield Check("note", finding, f"If you refused: {_privacy_remedy()}")


def _privacy_remedy() -> str:
    return (
        "In System Settings > Privacy & Security > Files and Folders, allow the folder for your terminal and"
        f" for {os.path.realpath(sys.executable)}. Or move the project, or list it in daemon.exclude."
    )


def _git() -> Check:
    if found := git.program():
        return Check("ok", f"git: {found}")
    remedy = "Run `xcode-select --install`." if sys.platform == "darwin" else "Install it."
    return Check("note", "git: not installed, so timelines list no branches and rules are not dated", remedy)


def _store(config: Config) -> Check:
    path = store_path(config.data_dir)
    rebuild = (
        "Restart the daemon, or run `debriefd run --once`. That saves what can be read, and rebuilds it."
    )
    try:
        upgrade_if_free(config)
        if not path.exists():
            return Check("note", f"store: none yet at {path}")
        with StoreReader.open(config.data_dir) as store:
            if not store.is_sound():
                return Check("FAIL", f"store: {path} is corrupt", rebuild)
    except database.Outdated as error:
        return Check("FAIL", f"store: {error}", "`debriefd service install` restarts it.")
    except Problem as error:
        return Check("FAIL", f"store: {error}", "Upgrade debriefd, or set paths.data to another folder.")
    except sqlite3.Error as error:
        remedy = rebuild if database.is_corruption(error) else "Check its permissions and the disk."
        return Check("FAIL", f"store: {path}: {error}", remedy)
    return Check("ok", f"store: {path} is sound ({path.stat().st_size / 1e6:.1f} MB)")


def _outputs(config: Config) -> Iterator[Check]:
    failures = [check for key, path in output_paths(config).items() if (check := _unwritable(key, path))]
    yield from failures or [Check("ok", "outputs: every folder can be written to")]


def _unwritable(key: str, path: Path) -> Check | None:
    nearest = next(place for place in (path, *path.parents) if os.path.exists(place))
    if not os.access(nearest, os.W_OK) or (nearest != path and not nearest.is_dir()):
        return Check(
            "FAIL", f"outputs: cannot write to {path}", f"Make {nearest} writable, or set paths.{key}."
        )
    if shutil.disk_usage(nearest).free < _LOW_DISK:
        return Check(
            "FAIL", f"outputs: the disk of {path} is nearly full", "Free some space; work then resumes."
        )
    return None


def _daemon(config: Config) -> Iterator[Check]:
    status = status_of(config, time.time())
    for path, meaning in set_aside_files(config).items():
        del status["problems"][path]
        yield Check("note", f"{path}: {meaning}")
    if not status["running"]:
        yield Check("note", "daemon: not running", "Start it at login with `debriefd service install`.")
        return
    yield Check("ok", f"daemon: running, pid {status['pid']}")
    for subject, problem in [each for each in status["problems"].items() if "guards.toml" not in each[0]][
        :10
    ]:
        denied = sys.platform == "darwin" and os.strerror(errno.EPERM) in problem
        remedy = _privacy_remedy() if denied else "Put that right; the daemon tries again by itself."
        yield Check("FAIL", f"daemon: {subject}: {problem}", remedy)


def _model(config: Config) -> Iterator[Check]:
    """It asks one question that holds nothing of the user's, with the service's variables if there is one."""
    from debriefd.llm.models import try_model

    if config.model.backend == "none":
        yield Check("note", "model: none is set, so nothing is sent")
        return
    service, environment, way = service_for(), dict(os.environ), "from this shell"
    remedy = "Sign in, or correct [model] in the config."
    if service.file.exists():
        try:
            environment, way = (
                {"HOME": str(Path.home()), **service.environment()},
                "as the service reaches it",
            )
        except (Problem, OSError) as error:
            yield Check("FAIL", f"model: {reason(error)}", "Run `debriefd service install` again.")
            return
        remedy += f" If it works in this shell, the service lacks a key: set its variable in {service.file}."
        remedy += f" {ON_A_MAC}" * (sys.platform == "darwin")
        lost = sorted(route_in(os.environ).items() - route_in(environment).items())
        if lost and config.model.backend != "url":
            finding = f"model: the service lacks this shell's {', '.join(name for name, _ in lost)}"
            yield Check(
                "FAIL", f"{finding}, and so takes another route", "Run `debriefd service install` again."
            )
            return
    why = try_model(config, environment)
    yield Check("FAIL", f"model: {way}: {why}", remedy) if why else Check("ok", f"model: it answers {way}")


def _hooks() -> Iterator[Check]:
    """And the MCP entries. Nothing depends on them, so their lack is no failure."""
    for plan in (*install.plan(), *install.plan_mcp()):
        if plan.state == "installed":
            yield Check("ok", plan.summary())
        elif plan.state != "no agent":
            yield Check("note", plan.summary(), _GAINS[plan.what])


def _guards(config: Config) -> Iterator[Check]:
    exclusions = Exclusions(config)
    folders = (each.identity.cwd for each in list_sessions(config) if each.identity not in exclusions)
    files = guard_files_of([*dict.fromkeys(folders)][:_PROJECTS])
    for file in files:
        if file.problem:
            yield Check(
                "FAIL", f"guards: {file.problem}", "Correct it. Until then, none of its guards holds."
            )
        else:
            yield Check("ok", f"guards: {plural(len(file.guards), 'guard')} in {file.path}")
    is_enforcing = any(guard.mode != "watch" for file in files for guard in file.guards)
    if is_enforcing and (why := install.unenforced()):
        yield Check("note", "guards: some only watch, whatever their mode", why)


def _notifications(config: Config) -> Iterator[Check]:
    if config.notify.desktop:
        try:
            desktop.Desktop().show(_TEST)
        except desktop.NoDesktop as why:
            remedy = "Notices go to the log. Run a notification server such as dunst, or set notify.urls."
            yield Check("note", f"notifications: no desktop: {why}", remedy)
        else:
            remedy = "If none appeared, check Do Not Disturb." + desktop.MAC_ADVICE * (
                sys.platform == "darwin"
            )
            yield Check("ok", "notifications: a test was sent to the desktop", remedy)
    for url in config.notify.urls:
        try:
            urls.send(url, _TEST)
        except urls.Undelivered as why:
            remedy = "Check notify.urls and the network."
            if not urls.installed():
                remedy = "From the clone, run `pipx install --force '.[urls]'`."
            yield Check("FAIL", f"notifications: {urls.name_of(url)}: {why}", remedy)
        else:
            yield Check("ok", f"notifications: a test was sent to {urls.name_of(url)}")
