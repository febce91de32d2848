"""What the index needs to know of a session."""

import os
from dataclasses import dataclass, field
from pathlib import Path

from debriefd.daemon.config import Config
from debriefd.processors.outcomes import SessionError
from debriefd.processors.session import Session
from debriefd.sources.events import narrative
from debriefd.sources.text import one_line

_CONTEXT = 120


@dataclass(frozen=True)
class IndexEntry:
    agent: str
    session: str
    root: str
    path: str
    """As the listing gives it."""
    size: int
    context: str
    errors: list[SessionError]
    """All of the session's errors, indexed or not."""
    reach: int = 0
    """The offset of the last event, which is beyond `size` if the file is compressed."""
    faults: dict[str, str] = field(default_factory=dict)
    """By key, the words for each recurring fault that it had."""


def root_of(session: Session, config: Config) -> str:
    """The folder of transcripts that it is under."""
    path = Path(session.main.path)
    roots = config.roots_of(session.main.identity.agent)
    return str(next((root for root in roots if path.is_relative_to(os.path.abspath(root))), path.parent))


def entry_for(session: Session, root: str) -> IndexEntry:
    main = session.main
    context = one_line(main.facts.request or main.facts.title, _CONTEXT)
    errors = list(session.conclusions.errors)
    told = narrative(main.events)
    who, reach = main.identity, (told[-1].offset or 0) if told else 0
    return IndexEntry(who.agent, who.id, root, main.path, main.size, context, errors, reach)
