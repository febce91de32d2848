"""The outputs' part in a job: the letters to commit with it, and the files of a write-up."""

from collections.abc import Iterable

import orjson

from debriefd.config import Config
from debriefd.core.errors import internal_error
from debriefd.core.files import write_whole
from debriefd.outputs.notifications.alerts import SessionAlert
from debriefd.outputs.plugins import OUTPUTS
from debriefd.outputs.plugins.base import Effect, Item, Output
from debriefd.processors.base import Facts
from debriefd.processors.outcomes import Alert
from debriefd.processors.session import Session
from debriefd.store.records import Effects, OutboxItem, StreamRow


def _letters(output: Output, items: Iterable[Item]) -> list[OutboxItem]:
    return [OutboxItem(output.kind, item.time, orjson.dumps(item.content)) for item in items]


class Outputs:
    def __init__(self, config: Config) -> None:
        self._outputs = [kind(config) for kind in OUTPUTS]

    def effects(self, row: StreamRow, facts: Facts, emitted: list[Effect]) -> Effects:
        effects = Effects()
        for effect in emitted:
            for output in self._outputs:
                effects.letters += _letters(output, output.on_effect(effect, row, facts))
            if isinstance(effect, Alert) and not effect.wait:
                alert = SessionAlert.of(effect, row.identity, facts)
                shown = alert.as_json() | {"advice": alert.rule.advice}
                effects.alerts.append((alert.key, alert.time, orjson.dumps(shown)))
        return effects

    def write_up_letters(self, session: Session, row: StreamRow) -> list[OutboxItem]:
        return [
            each for output in self._outputs for each in _letters(output, output.on_write_up(session, row))
        ]

    def write_files(self, session: Session) -> str:
        """Gives why one is missing, if any is. The others are written."""
        problem = ""
        for output in self._outputs:
            try:
                file = output.file(session)
            except Exception as error:  # One bad output must not stop the others.
                problem = f"the {output.title} of {session.main.identity.id}: {internal_error(error)}"
                continue
            if file:
                try:
                    write_whole(*file)
                except OSError as error:
                    problem = f"cannot write to {file[0].parent}: {error.strerror}"
        return problem
