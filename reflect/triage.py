"""Records the user's answer to a finding or a fault."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from typing import Literal

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.secrets import mask
from debriefd.core.text import iso_time, one_line
from debriefd.outputs.log.entries import Cover
from debriefd.outputs.log.writer import mark_reported, read_entries
from debriefd.reflect.faults import find_faults
from debriefd.reflect.hindsight import in_context
from debriefd.reflect.latest import FAULT_ANSWERS, Latest, load_latest
from debriefd.reflect.notes import Notebook
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.topics import Topic
from debriefd.store.ledger import Ledger

Answer = Literal["story", "declined", "fixed", "wrong"]

ANSWERS = "triage"
"""By entry's key: the `answer`, `at` what time, and to which `finding`. One taken out is "removed"."""


def latest_report(
    config: Config, ledger: Ledger, notebook: Notebook | None = None
) -> tuple[Latest, list[Fault]]:
    """It reads no transcript: the faults come from the notes that the last reflection took."""
    answers = ledger.all(ANSWERS)
    removed = {key for key, note in answers.items() if note["answer"] == "removed"}
    entries = [entry for entry in read_entries(config, ledger) if entry.open or entry.key not in removed]
    latest, sessions = load_latest(config, entries), (notebook or Notebook(config)).sessions(ledger)
    topics = in_context([_as_answered(topic, answers) for topic in latest.topics], sessions)
    return replace(latest, topics=topics), find_faults(config, ledger, sessions)


def _as_answered(topic: Topic, answers: Mapping[str, dict[str, str]]) -> Topic:
    """With what the user has said of it since the report."""
    notes = [answers[entry.key] for entry in topic.entries if entry.key in answers and not entry.open]
    if not notes:
        return topic
    fixed = max((note["at"] for note in notes if note["answer"] == "fixed"), default="")
    wrong = not topic.open and max(notes, key=lambda note: note["at"])["answer"] == "wrong"
    return replace(topic, fixed="" if wrong else max(fixed, topic.fixed), wrong=wrong)


def find_finding(latest: Latest, faults: Sequence[Fault], ledger: Ledger, reference: str) -> Topic | Fault:
    """The finding or fault with this id or start of one, or the finding that it has since become."""
    if not latest.report:
        raise Problem("there is no report to answer yet. Run `debriefd reflect`")
    wanted = reference.strip().lower()
    every: list[Topic | Fault] = [*latest.topics, *faults]
    found = [each for each in every if wanted and each.id.startswith(wanted)]
    if not found and len(wanted) >= 8:
        # A finding is named after its first entry, which may have been taken out.
        keys = (
            wanted,
            *(note["finding"] for key, note in ledger.all(ANSWERS).items() if key.startswith(wanted)),
        )
        found = [topic for topic in latest.topics if any(e.key.startswith(keys) for e in topic.entries)]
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


def remove_entry(
    config: Config, ledger: Ledger, report: str, topic: Topic | Fault, entry: str, now: datetime
) -> str:
    """Keep the entry with this id or timestamp out of every finding. Gives the id of what is left."""
    if isinstance(topic, Fault):
        raise Problem(f"{topic.id} is a fault, and has no entries. Answer it with --wrong or --decline")
    keys = {each.key for each in topic.entries if entry.strip() in (each.id, each.timestamp)}
    if len(keys) != 1:
        ids = ", ".join(each.id for each in topic.newest_first[:10])
        raise Problem(f"{one_line(entry, 40)} does not name one entry of finding {topic.id}, which has {ids}")
    rest = [each for each in topic.entries if each.key not in keys]
    if not rest:
        raise Problem(f"that is the only entry of finding {topic.id}. Answer it with --wrong or --decline")
    key, left, at = keys.pop(), replace(topic, entries=tuple(rest)).id, iso_time(now.timestamp())
    with ledger.writing():
        ledger.put(ANSWERS, key, {"answer": "removed", "at": at, "finding": left})
        mark_reported(config, ledger, {key: Cover(report, at, declined=True)})
    return left


def answer_finding(
    config: Config,
    ledger: Ledger,
    report: str,
    topic: Topic | Fault,
    answer: Answer,
    now: datetime,
    story: str = "",
) -> None:
    """Cover the open entries that the report showed. One that was logged since stays open.

    The ledger is written first, and its answer counts only for an entry that is reported, so a
    crash in between leaves the finding to be asked again.
    """
    if answer == "story" and not story.strip():
        raise Problem("the story id is empty")
    at = iso_time(now.timestamp())
    if isinstance(topic, Fault):
        said = {"answer": answer, "at": at, "story": one_line(mask(story), 200) or topic.story}
        with ledger.writing():
            ledger.put(FAULT_ANSWERS, topic.recurring.key, said)
        return
    if not topic.open and answer in ("story", "declined"):
        raise Problem(f"finding {topic.id} is already reported; only --fixed or --wrong can be added")
    meant = list(topic.entries) if answer in ("fixed", "wrong") else topic.open
    if answer == "wrong" and topic.open:
        meant = [entry for entry in meant if entry.open or not (entry.story or entry.declined)]
    note = {"answer": answer, "at": at, "finding": topic.id}
    cover = Cover(report, at, story.strip(), declined=answer != "story")
    with ledger.writing():
        ledger.update({(ANSWERS, entry.key): note for entry in meant})
        mark_reported(config, ledger, {entry.key: cover for entry in topic.open})
