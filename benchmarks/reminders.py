"""Replays a home's sessions in order of time, and counts the reminders that the hook would have given.

    python -m benchmarks.reminders HOME [--every-error] [--show]

HOME is one of the corpus's, unpacked, and is only read. Before each session, every reminder that could
be offered with no model, from earlier sessions alone, is accepted. `--every-error` makes one of every error
that two sessions have had, which is the most that a model could word. `--show` lists each, to be read.
"""

import argparse
import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from debriefd.config import Config
from debriefd.core.acts import Ending
from debriefd.core.errors import Problem
from debriefd.core.events import Call, Result
from debriefd.core.text import digest, epoch, one_line
from debriefd.hooks.reminders import confirmed, suspected
from debriefd.ingest.listing import list_sessions
from debriefd.ingest.loading import load_session
from debriefd.processors.session import calls_with_results
from debriefd.reflect.clusters import SESSIONS, error_clusters
from debriefd.reflect.digest import Digest, summarise
from debriefd.reflect.errors import ErrorOccurrence, errors_in
from debriefd.reflect.history import Evidence, by_project, evidence_in
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.records import Record
from debriefd.reflect.reminders import Reminder, for_the_hook, sightings_of, wording

Thread = list[tuple[Call, Result | None]]


def sessions_in(config: Config) -> Iterator[tuple[Digest, list[Thread]]]:
    for each in list_sessions(config):
        try:
            whole = load_session(each.entry.path, config, full=True)
            digested = summarise(load_session(each.entry.path, config))
        except Problem as error:
            print(f"left out: {error}")
            continue
        yield digested, [calls_with_results(stream.events) for stream in (whole.main, *whole.children)]


def offered(earlier: list[Evidence], every_error: bool) -> Iterator[tuple[str, Reminder]]:
    for cluster in error_clusters(earlier, 2 if every_error else SESSIONS):
        text = cluster.rule or (cluster.title if every_error else "")
        record = Record(cluster.id, "error", "", "", [], text=text, errors=[digest(cluster.key)])
        if wording(lesson := Lesson(record, cluster.evidence, [], None, None)):
            yield cluster.id, Reminder(text, "", sightings_of(lesson))


def fired(
    thread: Thread, published: dict, root: str, seen: set[str], counts: Counter[str]
) -> Iterator[tuple[str, Call, Result, list[ErrorOccurrence]]]:
    """Each reminder with the call that it follows, and that error's occurrences in the thread."""
    told, errors = set(), list(errors_in(thread, None, ""))
    keys = {each["id"]: each["key"] for each in published.get(root, ())}
    for call, result in thread:
        if not result or call.moment in seen or result.outcome not in ("ok", "failed"):
            continue
        seen.add(call.moment)
        counts["calls"] += 1
        output = result.text if call.shell or result.outcome == "failed" else ""
        if suspects := [each for each in suspected(published, [root], output) if each["id"] not in told]:
            due = confirmed(suspects, call.command, Ending(result.outcome == "failed", output))
            counts["calls read closely for nothing"] += not due
            for id, text in {each["id"]: each["text"] for each in due}.items():
                told.add(id)
                yield text, call, result, [each for each in errors if keys[id] in each.keys]


def replay(every_error: bool, show: bool) -> Counter[str]:
    sessions = sorted(sessions_in(Config()), key=lambda each: epoch(each[0].started))
    digests = [each for each, _ in sessions]
    projects, evidence = by_project(evidence_in(digests), digests)
    counts, accepted, seen = Counter(sessions=len(sessions)), {}, set()
    for head, threads in sessions:
        project = projects[head.project, head.root]
        earlier = [e for e in evidence.get(project, ()) if epoch(e.session.ended) < epoch(head.started)]
        accepted = dict(offered(earlier, every_error)) | accepted
        for thread in threads:
            for text, call, result, errors in fired(
                thread, for_the_hook(accepted), project.root, seen, counts
            ):
                counts["fired"] += 1
                counts["fired, to a sub-agent"] += thread is not threads[0]
                counts["fired, behind an exit code of 0"] += result.outcome == "ok"
                counts["calls that those errors cost"] += sum(each.calls for each in errors) or 1
                if show:
                    worked = next((each.worked for each in errors if each.worked), "")
                    print(f"{project.name} {head.id[:8]}: {text}\n  ran:    {one_line(call.text, 160)}")
                    print(f"  error:  {one_line(' / '.join(result.error_lines), 200)}\n  worked: {worked}")
    counts["reminders accepted"] = len(accepted)
    return counts


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("home", type=Path)
    parser.add_argument("--every-error", action="store_true")
    parser.add_argument("--show", action="store_true")
    arguments = parser.parse_args()
    os.environ.clear()
    os.environ["HOME"] = str(arguments.home.absolute())
    for name, count in replay(arguments.every_error, arguments.show).items():
        print(f"{count:7,}  {name}")
