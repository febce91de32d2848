"""What the latest report said, for `triage` to answer and the nightly run to compare with.

It names entries by key, and their words stay in the log. If it is lost, the next report replaces it.
"""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from hashlib import blake2b

import orjson

from debriefd.config import Config
from debriefd.core.files import write_whole
from debriefd.outputs.log.entries import LogEntry
from debriefd.reflect.causes.types import Cause
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.highlights import to_fix
from debriefd.reflect.report.patch import file_to_edit
from debriefd.reflect.report.text import spread
from debriefd.reflect.report.topics import Topic
from debriefd.sources.base import SourceError
from debriefd.sources.jsonl import open_regular
from debriefd.summary.figures import Fix

FAULT_ANSWERS = "fault-triage"
"""By fault's key: the `answer`, `at` what time, and any `story`."""
_NAME = "reflection.json"


@dataclass(frozen=True)
class Latest:
    report: str = ""
    topics: list[Topic] = field(default_factory=list)
    """With their entries as the log has them now."""
    patterns: list[str] = field(default_factory=list)
    """A digest of each error pattern and open fault shown."""
    files: dict[str, int] = field(default_factory=dict)
    """When each file that it says to change had been modified."""
    contents: dict[str, str] = field(default_factory=dict)
    """By "ID FILE": a digest of the file when a report first said to change it for that finding."""
    faults: list[tuple[str, str, Fix]] = field(default_factory=list)
    """Each open fault's key, and when it had last been answered, if ever."""
    order: list[str] = field(default_factory=list)
    """The ids of what there was to fix, best first."""

    def is_unchanged(self, finding: Topic | Fault) -> bool:
        """Whether the file to change is known to be as it was when the finding was first reported."""
        file = file_to_edit(finding.cause)
        return self.contents.get(f"{finding.id} {file}") == _content(file)

    @property
    def unanswered(self) -> list[Topic]:
        return [topic for topic in self.topics if topic.awaits_answer]


def modified(files: Iterable[str]) -> dict[str, int]:
    return {file: os.stat(file).st_mtime_ns if os.path.exists(file) else 0 for file in files}


def _content(file: str) -> str:
    from debriefd.reflect.instruction_files import LARGEST  # Too slow an import for `summary`.

    with suppress(OSError, SourceError), open_regular(file) as opened:
        return blake2b(opened.read(LARGEST), digest_size=6).hexdigest()
    return ""


def save_latest(
    config: Config, report: str, topics: Sequence[Topic], patterns: list[str], faults: Sequence[Fault]
) -> None:
    saved: list[dict[str, object]] = [
        {
            "context": topic.context,
            "subject": topic.subject if topic.awaits_answer else "",
            "entries": [entry.key for entry in topic.entries],
            "cause": topic.cause if topic.awaits_answer else {},
            "fixed": topic.fixed,
            "judged": topic.judged,
        }
        for topic in topics
    ]
    files = modified(topic.cause.file for topic in topics if topic.awaits_answer)
    earlier = load_latest(config, ()).contents
    findings: list[Topic | Fault] = [*topics, *faults]
    contents = {
        name: earlier[name] if name in earlier else _content(file)
        for each in findings
        if each.awaits_answer and not each.cause.added and (file := file_to_edit(each.cause))
        for name in [f"{each.id} {file}"]
    }
    state = {"report": report, "topics": saved, "patterns": patterns, "files": files, "contents": contents}
    ranked = to_fix(topics, faults)
    unfixed = [
        (each.recurring.key, each.answered, *as_fix(each)) for each in ranked if isinstance(each, Fault)
    ]
    order = [each.id for each in ranked]
    write_whole(config.data_dir / _NAME, orjson.dumps(state | {"faults": unfixed, "order": order}))


def as_fix(finding: Topic | Fault) -> Fix:
    return Fix(finding.id, finding.context, finding.subject, spread(finding), file_to_edit(finding.cause))


def has_reflected(config: Config) -> bool:
    return (config.data_dir / _NAME).exists()


def load_latest(config: Config, entries: Sequence[LogEntry]) -> Latest:
    by_key = {entry.key: entry for entry in sorted(entries, key=lambda entry: entry.open)}
    try:
        state = orjson.loads((config.data_dir / _NAME).read_bytes())
        topics = [
            Topic(
                saved["context"],
                saved["subject"],
                kept,
                Cause(**saved["cause"]),
                saved["fixed"],
                judged=saved.get("judged", False),
            )
            for saved in state["topics"]
            if (kept := tuple(by_key[key] for key in saved["entries"] if key in by_key))
        ]
        faults = [(key, answered, Fix(*fix)) for key, answered, *fix in state.get("faults", ())]
        added = state.get("contents", {}), faults, state.get("order", [])
        return Latest(state["report"], topics, state["patterns"], state["files"], *added)
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return Latest()
