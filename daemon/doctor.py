"""Checks each thing that the daemon relies on, and says how to mend what fails."""

import errno
import os
import shutil
import sqlite3
import sys
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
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
from debriefd.ingest.listing import list_sessions, pattern_matches
from debriefd.ingest.upgrade import upgrade_if_free
from debriefd.llm.clis import ON_A_MAC
from debriefd.llm.models import try_model
from debriefd.outputs.notifications import desktop, urls
from debriefd.outputs.notifications.wording import Message
from debriefd.outputs.phrasing import plural
from debriefd.search.index import NO_FTS5, has_fts5
from debriefd.sources.base import Entry, Identity, Reading, Source, SourceError, Tally, unreadable
from debriefd.sources.registry import AGENTS, source_for
from debriefd.store import database
from debriefd.store.exclusions import Exclusions
from debriefd.store.reader import StoreReader
from debriefd.store.schema import store_path

_SAMPLED = 5
_PROJECTS = 30
_GUARDED = ("Documents", "Desktop", "Downloads", "Library/Mobile Documents", "Library/CloudStorage")
_LOW_DISK = 50 << 20
_UNREADABLE = "Make it readable, or move it away."
_TEST = Message("debriefd works", "This is the test notification of `debriefd doctor`.")


class Check(NamedTuple):
    verdict: Literal["ok", "note", "FAIL"]
    finding: str
    remedy: str = ""


_ok, _note, _fail = partial(Check, "ok"), partial(Check, "note"), partial(Check, "FAIL")


def examine() -> Iterator[Check]:
    try:
        config = load_config()
    except Problem as error:
        yield _fail(f"config: {error}", "Correct it, or move the file away to use the defaults.")
        return
    file = locations.config_file()
    yield _ok(f"config: {file}" if file.exists() else f"config: the defaults (there is no {file})")
    yield from _roots(config)
    exclusions = Exclusions(config)
    listed = [each.identity for each in list_sessions(config) if not exclusions.by_name(each.identity)]
    yield from chain(_exclusions(config), _projects(_newest(listed)), _programs())
    yield _store(config)
    yield from chain(_outputs(config), _daemon(config), _model(config), _hooks())
    yield from _guards(_newest(each for each in listed if each not in exclusions))
    yield from _notifications(config)


def _newest(sessions: Iterable[Identity]) -> list[str]:
    return [*dict.fromkeys(each.cwd for each in sessions)][:_PROJECTS]


def _roots(config: Config) -> Iterator[Check]:
    found = False
    for source in map(source_for, AGENTS):
        for root in config.roots_of(source.agent):
            faults: dict[str, str] = {}
            entries = list(source.scan(root, faults.__setitem__))
            found |= bool(entries)
            if entries:
                yield _ok(f"{source.title}: {len(entries):,} transcripts in {root}")
                yield _formats(source, sorted(entries, key=lambda entry: -entry.mtime)[:_SAMPLED])
            elif source.agent in config.roots and not root.is_dir():
                yield _fail(f"{source.title}: {root} does not exist", f"Correct roots.{source.agent}.")
            elif not faults:
                yield _note(f"{source.title}: no transcripts in {root}")
            for path, fault in list(faults.items())[:_SAMPLED]:
                yield _fail(f"{source.title}: {path}: {fault}", _UNREADABLE)
    if not found:
        remedy = "Start a session, or name the agent's folder under [roots] in the config."
        yield _fail("no agent has any transcripts here", remedy)


def _formats(source: Source, entries: list[Entry]) -> Check:
    tally, events = Tally(), 0
    for entry in entries:
        reading = Reading(Rows(), tally, limit=2 << 20)
        try:
            source.read(entry.path, None, reading)
        except (OSError, SourceError) as error:
            return _fail(f"{source.title}: {entry.path}: {unreadable(error)}", _UNREADABLE)
        events += len(reading.events)
    skipped, unknown = sum(tally.skipped.values()), sum(tally.unknown.values())
    finding = f"{source.title}: the {len(entries)} newest gave {events:,} events"
    finding += f"; {skipped} records skipped, {unknown} of unknown type"
    if (skipped or unknown) and (not events or skipped * 10 > tally.records):
        return _fail(finding, "The format may be newer than this debriefd: upgrade it.")
    return _ok(finding)


def _exclusions(config: Config) -> Iterator[Check]:
    for pattern, folders in pattern_matches(config).items():
        if not folders:
            yield _note(f"exclude: {pattern} matches no session", "Check it against a project's path.")
            continue
        names = sorted(set(folders))
        more = f" and {len(names) - _SAMPLED} more" if len(names) > _SAMPLED else ""
        where = ", ".join(names[:_SAMPLED]) + more
        yield _ok(f"exclude: {pattern} matches {plural(len(folders), 'session')}, in {where}")


def _projects(folders: list[str]) -> Iterator[Check]:
    """Whether the newest projects can be opened, as they must be to read their instruction files."""
    guarded = []
    for folder in folders:
        try:
            os.scandir(folder).close()
            guarded += [folder] * any(Path(folder).is_relative_to(Path.home() / name) for name in _GUARDED)
        except PermissionError as error:
            finding = f"projects: access to {folder} is denied, so its rules cannot be read"
            if _is_a_mac() and error.errno == errno.EPERM:
                yield _fail(finding, _privacy_remedy())
            else:
                yield _note(finding, "Make it readable, or list it in daemon.exclude.")
        except (OSError, ValueError):
            continue  # It is gone, or is on another machine.
    if guarded and _is_a_mac():
        finding = f"projects: this terminal may open {guarded[0]}, but macOS asks again for the service"
        yield _note(finding, f"If you refused: {_privacy_remedy()}")


def _is_a_mac() -> bool:
    return sys.platform == "darwin"


def _privacy_remedy() -> str:
    return (
        "In System Settings > Privacy & Security > Files and Folders, allow the folder for your terminal and"
        f" for {os.path.realpath(sys.executable)}. Or move the project, or list it in daemon.exclude."
    )


def _programs() -> Iterator[Check]:
    remedy = "Run `xcode-select --install`." if _is_a_mac() else "Install it."
    lack = "git: not installed, so timelines list no branches and rules are not dated"
    yield _ok(f"git: {found}") if (found := git.program()) else _note(lack, remedy)
    if not has_fts5():
        yield _note(f"search: {NO_FTS5}", "All else works. To search, install with another Python.")


def _store(config: Config) -> Check:
    path = store_path(config.data_dir)
    rebuild = "Restart the daemon, or run `debriefd run --once`, to save what can be read and rebuild it."
    try:
        upgrade_if_free(config)
        if not path.exists():
            return _note(f"store: none yet at {path}")
        with StoreReader.open(config.data_dir) as store:
            if not store.is_sound():
                return _fail(f"store: {path} is corrupt", rebuild)
    except database.Outdated as error:
        return _fail(f"store: {error}", "`debriefd service install` restarts it.")
    except Problem as error:
        return _fail(f"store: {error}", "Upgrade debriefd, or set paths.data to another folder.")
    except sqlite3.Error as error:
        remedy = rebuild if database.is_corruption(error) else "Check its permissions and the disk."
        return _fail(f"store: {path}: {error}", remedy)
    return _ok(f"store: {path} is sound ({path.stat().st_size / 1e6:.1f} MB)")


def _outputs(config: Config) -> list[Check]:
    failures = []
    for key, path in output_paths(config).items():
        near = next(place for place in (path, *path.parents) if os.path.exists(place))
        if not os.access(near, os.W_OK) or (near != path and not near.is_dir()):
            remedy = f"Make {near} writable, or set paths.{key}."
            failures.append(_fail(f"outputs: cannot write to {path}", remedy))
        elif shutil.disk_usage(near).free < _LOW_DISK:
            remedy = "Free some space; work then resumes."
            failures.append(_fail(f"outputs: the disk of {path} is nearly full", remedy))
    return failures or [_ok("outputs: every folder can be written to")]


def _daemon(config: Config) -> Iterator[Check]:
    status = status_of(config, time.time())
    for path, meaning in set_aside_files(config).items():
        del status["problems"][path]
        yield _note(f"{path}: {meaning}")
    if not status["running"]:
        yield _note("daemon: not running", "Start it at login with `debriefd service install`.")
        return
    yield _ok(f"daemon: running, pid {status['pid']}")
    problems = [each for each in status["problems"].items() if "guards.toml" not in each[0]]
    for subject, problem in problems[:10]:
        denied = _is_a_mac() and os.strerror(errno.EPERM) in problem
        remedy = _privacy_remedy() if denied else "Put that right; the daemon tries again by itself."
        yield _fail(f"daemon: {subject}: {problem}", remedy)


def _model(config: Config) -> Iterator[Check]:
    """It asks one question that holds nothing of the user's, with the service's variables if there is one."""
    if config.model.backend == "none":
        yield _note("model: none is set, so nothing is sent")
        return
    service, environment, way = service_for(), dict(os.environ), "from this shell"
    remedy = "Sign in, or correct [model] in the config."
    if service.file.exists():
        try:
            environment = {"HOME": str(Path.home()), **service.environment()}
            way = "as the service reaches it"
        except (Problem, OSError) as error:
            yield _fail(f"model: {reason(error)}", "Run `debriefd service install` again.")
            return
        remedy += f" If it works in this shell, the service lacks a key: set its variable in {service.file}."
        remedy += f" {ON_A_MAC}" * _is_a_mac()
        lost = sorted(route_in(os.environ).items() - route_in(environment).items())
        if lost and config.model.backend != "url":
            finding = f"model: the service lacks this shell's {', '.join(name for name, _ in lost)}"
            yield _fail(f"{finding}, and so takes another route", "Run `debriefd service install` again.")
            return
    why = try_model(config, environment)
    yield _fail(f"model: {way}: {why}", remedy) if why else _ok(f"model: it answers {way}")


def _hooks() -> Iterator[Check]:
    """And the MCP entries. Nothing depends on them, so their lack is no failure."""
    for part, (_, why) in install.PARTS.items():
        for plan in (each for each in install.plan(part) if each.state != "no agent"):
            remedy = f"{why} See `debriefd {part} install`."
            yield _ok(plan.summary()) if plan.state == "installed" else _note(plan.summary(), remedy)


def _guards(folders: list[str]) -> Iterator[Check]:
    for file in (files := guard_files_of(folders)):
        if file.problem:
            yield _fail(f"guards: {file.problem}", "Correct it. Until then, none of its guards holds.")
        else:
            yield _ok(f"guards: {plural(len(file.guards), 'guard')} in {file.path}")
    is_enforcing = any(guard.mode != "watch" for file in files for guard in file.guards)
    if is_enforcing and (why := install.unenforced()):
        yield _note("guards: some only watch, whatever their mode", why)


def _notifications(config: Config) -> Iterator[Check]:
    if config.notify.desktop:
        try:
            desktop.Desktop().show(_TEST)
        except desktop.NoDesktop as why:
            remedy = "Notices go to the log. Run a notification server such as dunst, or set notify.urls."
            yield _note(f"notifications: no desktop: {why}", remedy)
        else:
            remedy = "If none appeared, check Do Not Disturb." + desktop.MAC_ADVICE * _is_a_mac()
            yield _ok("notifications: a test was sent to the desktop", remedy)
    for url in config.notify.urls:
        try:
            urls.send(url, _TEST)
        except urls.Undelivered as why:
            remedy = "Check notify.urls and the network."
            if not urls.installed():
                remedy = "From the clone, run `pipx install --force '.[urls]'`."
            yield _fail(f"notifications: {urls.name_of(url)}: {why}", remedy)
        else:
            yield _ok(f"notifications: a test was sent to {urls.name_of(url)}")
