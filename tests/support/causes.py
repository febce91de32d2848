"""Instruction files, and corrections that are traced to them through a real log, store and ledger."""

import tempfile
import zlib
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import msgspec

from debriefd.config import Config
from debriefd.config.sections import PathSettings
from debriefd.outputs.log.entries import format_entry
from debriefd.reflect.digest import Digest, FileMet, Message
from debriefd.reflect.reflection import note_folder, reflect
from debriefd.sources.base import Identity
from debriefd.store.journal import pack_bytes
from debriefd.store.ledger import Ledger
from debriefd.store.writer import Store


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def said(*quotes, context="shop", root="", agent="", session=None, start=0, cwd="", recorded=(), touched=()):
    """Corrections a day apart from 2026-03-01, each in its own session unless `session` is given.

    With no `root` there is only the log's entry, as if another program had written it.
    """
    files = [FileMet("", path, True, text and zlib.compress(text.encode())) for path, text in recorded]
    files += [FileMet("", path, False) for path in touched]
    found = []
    for number, quote in enumerate(quotes, start):
        time, id = (
            f"2026-03-{number % 28 + 1:02}T10:{number // 28:02}:00.000Z",
            session or f"session-{number}",
        )
        message = Message(f"m{number}@{time}", 1, quote, skill=context.partition("skill ")[2])
        digest = Digest(agent or "claude", id, Path(root).name, str(root), cwd, items=[message], files=files)
        found.append(
            SimpleNamespace(line=format_entry(time, context, "prohibition", quote, id), digest=digest)
        )
    return found


def trace(remarks, config=None, folder=""):
    """A reflection on these alone."""
    data = Path(tempfile.mkdtemp(dir=Path.home().parent))
    paths = PathSettings(data, data / "pages", data / "log.md", data / "reports", data / "index.yaml")
    config = replace(config or Config(), paths=paths)
    write(config.reflection_log, "".join(f"{each.line}\n" for each in remarks))
    with Store(data) as store, store.transaction():
        for digest in (each.digest for each in remarks if each.digest.root):
            who = Identity(digest.agent, digest.id, cwd=digest.cwd)
            store.put_digest(who, 0, pack_bytes(msgspec.msgpack.encode(digest)))
    if folder:
        with Ledger(data) as ledger:
            note_folder(config, ledger, str(folder))
    return reflect(config)


def groups(remarks, **more):
    """The lessons, in the order of their first corrections."""
    return sorted(trace(remarks, **more).lessons, key=lambda each: each.evidence[0].time)


def cause(remarks, **more):
    """The cause of corrections that must all be in one lesson."""
    (lesson,) = groups(remarks, **more)
    return lesson.cause
