"""Instruction files and remarks for tests of tracing."""

from debriefd.config import Config
from debriefd.reflect.causes.types import Remark
from debriefd.reflect.tracing import trace


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def said(*quotes, context="shop", root="", agent="", session=None, start=0, **more):
    """Remarks a day apart from 2026-03-01, each in its own session unless `session` is given."""
    return [
        Remark(
            number,
            f"2026-03-{number % 28 + 1:02}T10:00:00.000Z",
            context,
            "prohibition",
            quote,
            session or f"session-{number}",
            agent,
            str(root),
            **more,
        )
        for number, quote in enumerate(quotes, start)
    ]


def groups(remarks):
    return trace(remarks, Config()).groups


def cause(remarks):
    """The cause of remarks that must all be in one group."""
    (group,) = groups(remarks)
    return group.cause
