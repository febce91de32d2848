"""Reads the whole of a row's text, input or output, of which the store keeps only a part."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from debriefd.core.events import Event, Result
from debriefd.core.rows import Rows
from debriefd.core.text import clip_prose, plain
from debriefd.outputs.report.conversation import Row, Step
from debriefd.processors.session import Stream
from debriefd.sources.base import Reading, Rewritten, SourceError, Tally
from debriefd.sources.registry import source_for

_LONGEST_OUTPUT = 200_000

Whole = dict[tuple[str, str], Event]
"""By tag and moment."""


def read_whole(stream: Stream, events: list[Event]) -> Whole:
    """These stored events as the transcript has them: masked, but not cut. Any that it lacks are left out."""
    wanted, offsets = {(each.tag, each.moment) for each in events}, [each.offset or 0 for each in events]
    source, found = source_for(stream.identity.agent), Whole()

    def read(cursor: Any, reading: Reading) -> Any:
        cursor = source.read(stream.path, cursor, reading)
        found.update({key: each for each in reading.events if (key := (each.tag, each.moment)) in wanted})
        return cursor if reading.more else None

    with suppress(OSError, SourceError, Rewritten):
        start, length = min(offsets), max(offsets) - min(offsets) + 1
        if start and (header := source.read(stream.path, None, Reading(Rows(), Tally(), 1))):
            read(header, Reading(Rows(), Tally(), length, final=True, full=True, start=start))
        # Some records make sense only after those before them, and not every transcript has positions.
        cursor, rows, tally = None, Rows(), Tally()
        while len(found) < len(wanted):
            if not (cursor := read(cursor, Reading(rows, tally, 1 << 20, final=True, full=True))):
                break
    return found


def unfolded(row: Row, whole: Whole) -> Row:
    def longer(event: Any) -> Any:
        own = whole.get((event.tag, event.moment)) if event else None
        if type(own) is Result:  # It is masked again, as colour codes may have stood inside a secret.
            return replace(event, text=clip_prose(plain(own.text), _LONGEST_OUTPUT))
        return own or event

    steps = [Step(*map(longer, (step.call, step.result, step.plan, step.report))) for step in row.steps]
    return replace(row, said=list(map(longer, row.said)), steps=steps)
