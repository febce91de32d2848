"""From log entries to groups and their causes."""

from collections.abc import Sequence

from debriefd.daemon.config import Config
from debriefd.processors.causes.types import Group, Remark, Tracing

__all__ = ["Tracing", "trace"]


def trace(
    remarks: Sequence[Remark], config: Config, model: object | None = None, embeddings: bool = False
) -> Tracing:
    """Group `remarks` by subject, and find each group's cause."""
    alike: dict[tuple[str, str], list[Remark]] = {}
    for remark in remarks:
        alike.setdefault((remark.context, remark.quote.casefold()), []).append(remark)
    groups = [Group(context, same[0].quote[:60], tuple(same)) for (context, _), same in alike.items()]
    return Tracing(tuple(groups), "identical quotes")
