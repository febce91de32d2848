"""The labelled messages that the trigger model is trained and measured on."""

import csv
import json
import re
import tarfile
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from debriefd.config import Config
from debriefd.core.events import Event, UserMessage
from debriefd.core.rows import Rows
from debriefd.core.text import digest
from debriefd.ingest.loading import load_session
from debriefd.processors.base import TRIGGERS, Settings
from debriefd.processors.pipeline import Pipeline, PipelineState
from debriefd.processors.triggers.detector import TriggerDetector
from debriefd.processors.triggers.features import Exchange, Features, features_of, gist_of, wording_of

INVENTED = "(invented)"
"""The project of the messages in `trigger_examples.txt`."""

_HERE = Path(__file__).parent
_CALL_MARK = re.compile(r" ?\[calls [^\]]*\]")


@dataclass
class Example:
    project: str
    label: str
    text: str
    exchange: Exchange

    @property
    def is_trigger(self) -> bool:
        return self.label in TRIGGERS

    @cached_property
    def features(self) -> Features:
        return features_of(self.exchange)


def labelled_messages(corpus: Path) -> list[Example]:
    """Those of the corpus's `messages.jsonl`."""
    examples = []
    for line in filter(bytes.strip, (corpus / "messages.jsonl").read_bytes().splitlines()):
        message = json.loads(line)
        exchange = Exchange(
            wording_of(message["text"]),
            tuple(gist_of(wording_of(text)) for text in message["earlier"]),
            before=_CALL_MARK.sub("", message["agent_before"]).strip(),
            working=bool(_CALL_MARK.search(message["agent_before"][-60:])),
            interrupted=message["interrupted"],
            rejection=message["via"] == "rejection",
            after=message["agent_after"].strip(),
        )
        examples.append(Example(message["project"], message["trigger"], message["text"], exchange))
    return examples


def _sections(name: str) -> Iterator[tuple[str, str]]:
    """Each line of a file beside this one, with the [label] that it stands under."""
    label = ""
    for line in (_HERE / name).read_text("utf-8").splitlines():
        if line.startswith("["):
            label = line.strip("[]")
        elif line and not line.startswith("#"):
            yield label, line


def invented_messages() -> list[Example]:
    examples = []
    for label, line in _sections("trigger_examples.txt"):
        before, _, text = line.rpartition(" >> ")
        examples.append(Example(INVENTED, label, text, Exchange(wording_of(text), before=before)))
    return examples


class _Recorder(TriggerDetector):
    """Keeps each exchange as the detector would judge it."""

    def __init__(self) -> None:
        super().__init__()
        self.exchanges: list[tuple[UserMessage, Exchange]] = []

    def _decide(self) -> None:
        waiting, self.waiting = self.waiting, None
        if waiting:
            self.exchanges.append((waiting.message, waiting.exchange))


def exchanges_in(events: list[Event]) -> list[tuple[UserMessage, Exchange]]:
    recorder = _Recorder()
    pipeline = Pipeline(PipelineState([recorder]), Settings(), Rows())
    pipeline.feed(events)
    pipeline.conclude()
    return recorder.exchanges


def label_key(message: UserMessage) -> str:
    return digest(message.time + message.text[:20])[:8]


def transcript_messages(corpus: Path, known: set[str]) -> list[Example]:
    """The messages that `trigger_labels.txt` labels, from the transcripts of projects not in `known`."""
    labels = {key: label for label, line in _sections("trigger_labels.txt") for key in line.split()}
    with (corpus / "SOURCES.tsv").open(encoding="utf-8") as file:
        projects = {row["path"]: row["repository"] for row in csv.DictReader(file, delimiter="\t")}
    config = Config()
    config = replace(config, triggers=replace(config.triggers, enabled=False))
    examples = []
    with tempfile.TemporaryDirectory() as folder, tarfile.open(corpus / "home.tar.xz") as archive:
        archive.extractall(folder, filter="data")
        for path, project in sorted(projects.items()):
            if project not in known and path.endswith(".jsonl") and "/subagents/" not in path:
                events = load_session(Path(folder, "home", path), config).main.events
                for message, exchange in exchanges_in(events):
                    if label := labels.pop(label_key(message), None):
                        examples.append(Example(project, label, message.text, exchange))
    return examples
