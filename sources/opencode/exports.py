"""The files that `opencode export` writes: one session each, in the shape of 1.x or of 2.x."""

import os
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from debriefd.core.text import mapping, string
from debriefd.sources.base import Entry, SourceError
from debriefd.sources.jsonl import decode, open_regular
from debriefd.sources.opencode.messages import (
    MISSHAPEN,
    Info,
    Message,
    Row,
    Transcript,
    created_of,
    from_flat,
    from_parts,
    info_of,
)

_HEAD = 1 << 14
# The command's own progress line is there if its two outputs went to one file.
_OPENING = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:Exporting session: \w+\s*)?(\{)\s*"(?:info|messages)"\s*:')
_ID = re.compile(rb'"(?:id|sessionID)"\s*:\s*"(?:ses|msg)_')


def is_export(path: str) -> bool:
    with open_regular(path) as file:
        head = file.read(_HEAD)
    return bool(_OPENING.match(head) and _ID.search(head))


def summarise(file: Entry) -> tuple[Entry, Info] | None:
    """The entry and the session of a file, if it is an export."""
    if not is_export(file.path):
        return None
    _, info, rows = transcript(file.path)
    # An export is younger than its session, and must not be taken for the later copy.
    active = max((row.load().last_active for row in rows(0)), default=0)
    return file._replace(mtime=active / 1000 or file.mtime), info


def transcript(path: str) -> Transcript:
    with open_regular(path) as file:
        data = file.read()
    opening = _OPENING.match(data)
    documents = decode(data[opening.start(1) :] if opening else data)
    if not documents:
        raise SourceError("the export is cut short or is not valid JSON; export it again, straight to a file")
    if len(documents) > 1:
        raise SourceError("the file holds several exports; give each a file of its own")
    info, messages = mapping(documents[0].get("info")), documents[0].get("messages")
    if not isinstance(messages, list):
        raise SourceError("the export has no list of messages")
    records = [mapping(message) for message in messages]
    # 1.x lists messages by id, and ids wrap. 2.x lists them in its own order.
    if all(created_of(record.get("info")) for record in records):
        records.sort(key=lambda record: created_of(record["info"]))
    size = len(data) // max(len(records), 1)

    def rows(since: int) -> Iterator[Row]:
        for index in range(max(since, 0), len(records)):
            id = string((mapping(records[index].get("info")) or records[index]).get("id"))
            yield Row(index, f"{index} {id}", partial(_load, records[index], size))

    name = os.fsencode(Path(path).stem).decode("utf-8", "replace")
    return Transcript("export", info_of(info, name), rows)


def _load(record: dict[str, object], size: int) -> Message:
    if "info" in record:
        parts = record.get("parts")
        listed = parts if isinstance(parts, list) else [None]
        message = from_parts(
            mapping(record["info"]), (part if isinstance(part, dict) else MISSHAPEN for part in listed)
        )
    else:
        message = from_flat(record.get("type"), record)
    message.size = size
    return message
