"""Records the user's answer to a finding."""

from datetime import datetime
from typing import Literal

from debriefd.daemon.config import Config
from debriefd.daemon.delivery.reflection_log import mark_reported, read_entries
from debriefd.daemon.errors import Problem
from debriefd.daemon.reflect.latest import Latest, load_latest
from debriefd.daemon.storage.ledger import Ledger
from debriefd.outputs.reflection.log import Cover
from debriefd.outputs.reflection.topics import Topic
from debriefd.sources.text import iso_time, one_line

Answer = Literal["story", "declined", "fixed", "wrong"]

ANSWERS = "triage"
"""By entry's key: the `answer`, `at` what time, and to which `finding`."""


def latest_report(config: Config, ledger: Ledger) -> Latest:
    return load_latest(config, read_entries(config, ledger))


def find_topic(latest: Latest, reference: str) -> Topic:
    """The finding with this id or start of one, or the one that it has since been merged into."""
    if not latest.report:
        raise Problem("there is no report to answer yet. Run `debriefd reflect`")
    wanted = reference.strip().lower()
    found = [topic for topic in latest.topics if wanted and topic.id.startswith(wanted)]
    if not found and len(wanted) >= 8:
        found = [topic for topic in latest.topics if any(e.key.startswith(wanted) for e in topic.entries)]
    if len(found) > 1:
        found = [topic for topic in found if topic.awaits_answer] or found
    shown = one_line(reference, 40)
    if not found:
        raise Problem(
            f"finding {shown} not found in the latest report. `debriefd triage` lists the open ones"
        )
    if len(found) > 1:
        raise Problem(f"{shown} is ambiguous: it matches {', '.join(topic.id for topic in found[:5])}")
    return found[0]


def answer_topic(
    config: Config, ledger: Ledger, report: str, topic: Topic, answer: Answer, now: datetime, story: str = ""
) -> None:
    """Cover the open entries that the report showed. One that was logged since stays open.

    The ledger is written first, and its answer counts only for an entry that is reported, so a
    crash in between leaves the finding to be asked again.
    """
    if answer == "story" and not story.strip():
        raise Problem("the story id is empty")
    if not topic.open and answer in ("story", "declined"):
        raise Problem(f"finding {topic.id} is already reported; only --fixed or --wrong can be added")
    at = iso_time(now.timestamp())
    meant = [entry for entry in topic.entries if entry.open or answer in ("fixed", "wrong")]
    if answer == "wrong" and topic.open:
        meant = [entry for entry in meant if entry.open or not (entry.story or entry.declined)]
    note = {"answer": answer, "at": at, "finding": topic.id}
    cover = Cover(report, at, story.strip(), declined=answer != "story")
    with ledger.writing():
        ledger.update({(ANSWERS, entry.key): note for entry in meant})
        mark_reported(config, ledger, {entry.key: cover for entry in topic.open})
