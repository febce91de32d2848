"""How events and derived state are packed for the store."""

import io
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cache
from hashlib import blake2b
from importlib import import_module
from operator import attrgetter
from typing import Any

import orjson
import zstandard

from debriefd.core.events import EVENT_TYPES, Call, Event
from debriefd.core.locations import package_files
from debriefd.processors.base import Settings

# Tells whether stored state was derived by this code, with these settings.

PICKLED = ("core", "sources", "processors", "guards.engine", "ingest")
"""The packages that derive state. Stored state may name no class from anywhere else."""


def fingerprint(settings: Settings) -> str:
    """Changes with anything that could change what is derived from a transcript."""
    return blake2b(repr((sys.version_info[:2], settings, _code())).encode(), digest_size=8).hexdigest()


@cache
def _code() -> str:
    """As it was when first asked for: other code may be installed while this runs."""
    total = blake2b()
    for path in package_files(*PICKLED):
        with open(path, "rb") as file:
            total.update(file.read())
    return total.hexdigest()


# A block names its columns, so it can be read after an event has gained a field.
_COLUMNS = {
    name: [item.name for item in fields(kind) if item.name not in ("thread", "body", "act")]
    for name, kind in EVENT_TYPES.items()
}
_ROW = {kind: attrgetter("tag", "thread", *_COLUMNS[name]) for name, kind in EVENT_TYPES.items()}
_HARMLESS = {
    ("builtins", "set"),
    ("builtins", "frozenset"),
    ("collections", "deque"),
    ("collections", "Counter"),
}
_OURS = tuple(f"debriefd.{package}." for package in PICKLED)


class Damaged(Exception):
    """A stored blob cannot be unpacked."""


def pack_events(events: Sequence[Event]) -> bytes:
    rows = [_ROW[type(event)](event) for event in events]
    columns = {name: _COLUMNS[name] for name in sorted({row[0] for row in rows})}
    return pack_bytes(orjson.dumps({"columns": columns, "rows": rows}))


def unpack_events(data: bytes, *, compact: bool = False) -> list[Event]:
    """`compact` takes twice the time and two thirds of the memory. Never change an event's list or dict."""
    block = orjson.loads(unpack_bytes(data))
    older = {name: columns for name, columns in block["columns"].items() if columns != _COLUMNS[name]}
    events = []
    for name, thread, *values in (
        _shared(block["rows"], dict[object, Any]().setdefault) if compact else block["rows"]
    ):
        if name in older:
            event = EVENT_TYPES[name](**dict(zip(older[name], values, strict=True)))
        else:
            event = EVENT_TYPES[name](*values)
        event.thread = thread
        if type(event) is Call and event.span:
            event.span = (event.span[0], event.span[1])
        events.append(event)
    return events


def _shared(value: Any, one: Callable[[object, Any], Any]) -> Any:
    """Neighbours repeat a time, a line, a key or a path, and most lists are empty. One of each will do."""
    if type(value) is dict and value:
        return dict(zip(_shared([*value], one), _shared([*value.values()], one), strict=True))
    if type(value) is list and value:
        # The copy has no spare room, as a list that was built up has.
        return [one(each, each) if type(each) in (str, int) else _shared(each, one) for each in value].copy()
    return value or one(type(value), value)


# Derived state is pickled, which is safe only because it is disposable: it is never read by other
# code than wrote it (see the fingerprint), and can name no class but those that it covers.


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        return _state_class(module, name)


@cache
def _state_class(module: str, name: str) -> type:
    if (module, name) in _HARMLESS or module.startswith(_OURS):
        found = attrgetter(name)(import_module(module))
        if isinstance(found, type) and found.__module__ == module:
            return found
    raise pickle.UnpicklingError(f"{module}.{name} is not state")


def pack_value(value: object) -> int | bytes:
    return value if type(value) is int and abs(value) < 1 << 62 else pickle.dumps(value, protocol=5)


def unpack_value(data: int | bytes) -> Any:
    try:
        return data if isinstance(data, int) else _Unpickler(io.BytesIO(data)).load()
    except Exception as error:  # Unpickling can raise anything.
        raise Damaged from error


def pack_state(state: object) -> bytes:
    return pack_bytes(pickle.dumps(state, protocol=5))


def unpack_state(data: bytes) -> Any:
    return unpack_value(unpack_bytes(data))


def pack_bytes(data: bytes | bytearray) -> bytes:
    return zstandard.ZstdCompressor(write_checksum=True).compress(data)


def unpack_bytes(data: bytes) -> bytes:
    try:
        return zstandard.decompress(data)
    except zstandard.ZstdError as error:
        raise Damaged from error
