"""What reflection needs of a session. The write-up stores it, and it outlives the transcript."""

import msgspec

from debriefd.processors.session import Session


def digest_of(session: Session) -> bytes:
    return msgspec.json.encode({"project": session.main.facts.project, "root": session.main.facts.root})
