"""The files that a session met, which decide what instructions it had at any time."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from debriefd.core.events import Call, Event, Instructions, Notice
from debriefd.core.text import epoch
from debriefd.reflect.causes.types import Remark

_TOUCHED = 200


class FileMet(NamedTuple):
    time: str
    path: str
    loaded: bool
    """The client loaded it as instructions. If not, the agent read or edited it."""
    content: str | None = None


def files_met(events: Iterable[Event]) -> list[FileMet]:
    """In a session's own thread, in order. A file is listed again only if it is loaded with other text."""
    met = []
    latest: dict[tuple[str, bool], str | None] = {}
    for event in events:
        files = []
        if isinstance(event, Notice) and event.kind == "instructions":
            content = event.content if isinstance(event, Instructions) else None
            files = [FileMet(event.time, event.text, True, content)]
        elif type(event) is Call and event.kind in ("read", "edit"):
            files = [FileMet(event.time, path, False) for path in event.targets]
        for file in [] if event.thread else files:
            if latest.get((file.path, file.loaded), ...) != file.content:
                latest[file.path, file.loaded] = file.content
                met.append(file)
    return met


def with_files(remark: Remark, met: Sequence[FileMet]) -> Remark:
    """`remark`, with what its session had met by then."""
    time = epoch(remark.timestamp)
    before = [file for file in met if epoch(file.time) <= time]
    recorded = {file.path: file.content for file in before if file.loaded}
    touched = [file.path for file in before if not file.loaded]
    return replace(remark, recorded=tuple(recorded.items()), touched=tuple(touched[-_TOUCHED:]))
