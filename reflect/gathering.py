"""Brings the lessons up to date: the model's gain occurrences or lapse, and the rest are found anew."""

from collections import ChainMap
from collections.abc import Iterator, Mapping
from pathlib import Path

from msgspec.structs import replace

from debriefd.core.text import digest, epoch
from debriefd.reflect import offline
from debriefd.reflect.asking import set_aside
from debriefd.reflect.causes import Causes
from debriefd.reflect.clusters import sessions_in
from debriefd.reflect.history import Evidence, History, Project
from debriefd.reflect.instructions import Library
from debriefd.reflect.lesson import lessons_of
from debriefd.reflect.offline import Found
from debriefd.reflect.places import EVERYWHERE, MACHINE, join_across_projects, plans_in
from debriefd.reflect.records import (
    ENTRY_ANSWERS,
    Answer,
    Cause,
    Record,
    evidence_of,
    forerunner,
    free_id,
    load,
    references,
)
from debriefd.reflect.verdicts import REFUTED, VERDICTS, Verdict, mark_of, marks_read, refuted_key
from debriefd.store.ledger import Ledger

_LAPSE_SECONDS, _LAPSE_SESSIONS = 90 * 86400, 20
"""A lesson of one session lapses once its project has gone on for this long, and this many, without it."""


def gather(
    earlier: Mapping[str, Record], history: History, ledger: Ledger, library: Library, last: str
) -> list[Record]:
    """All that there is to keep, each with its entries and its cause. `earlier` dates from `last`."""
    gathering = _Gathering(earlier, history, ledger, library)
    gathering.keep_the_models()
    gathering.find_the_rest()
    gathering.share_out_entries()
    gathering.join_projects()
    gathering.find_causes(Causes(plans_in(ledger), last))
    return list(gathering.records.values())


class _Gathering:
    def __init__(
        self, earlier: Mapping[str, Record], history: History, ledger: Ledger, library: Library
    ) -> None:
        self.records: dict[str, Record] = {}
        self._earlier, self._history, self._library = dict(earlier), history, library
        self._answered = {each.id for each in lessons_of(earlier.values(), history, ledger) if each.answer}
        self._aside, self._read = set_aside(history, ledger), marks_read(ledger)
        notes, verdicts = load(ledger, ENTRY_ANSWERS, Answer), load(ledger, VERDICTS, Verdict)
        self._read -= {mark_of(moment) for moment, each in verdicts.items() if each.trigger and each.unworded}
        self._refuted, entries = ledger.all(REFUTED), history.by_entry.items()
        self._notes = {
            each: notes[key] for key, each in entries if key in notes and not history.entries[key].open
        }
        rejected = {
            each for _, each in entries if each.moment in verdicts and not verdicts[each.moment].trigger
        }
        removed = {each for each, note in self._notes.items() if note.answer == "removed"}
        self._corrections = {each for _, each in entries} - (rejected - self._notes.keys()) - removed
        self._plain: dict[Evidence, list[Record]] = {}
        """The earlier lessons that no model worded, by their evidence."""
        for record in (each for each in earlier.values() if not each.by_model):
            for each in evidence_of(record, history):
                self._plain.setdefault(each, []).append(record)

    def keep_the_models(self) -> None:
        occurrences: dict[tuple[Project, str], list[Evidence]] = {}
        for each in self._history.evidence:
            for key in each.error.keys if each.error else ():
                occurrences.setdefault((each.project, digest(key)), []).append(each)
        for record in (each for each in self._earlier.values() if each.by_model):
            evidence = evidence_of(record, self._history)
            places = [(each.project, key) for each in evidence[:1] for key in record.errors]
            more = [each for place in places for each in occurrences.get(place, ())]
            more = [e for e in more if not record.unrelated or mark_of(e.moment) not in record.unrelated]
            is_held = record.id in self._answered or self._history.excludes(record.root)
            if is_held or not self._has_lapsed([*evidence, *more]):
                self.records[record.id] = replace(
                    record, evidence=[*dict.fromkeys([*record.evidence, *references(more)])]
                )

    def _has_lapsed(self, evidence: list[Evidence]) -> bool:
        if sessions_in(evidence) != 1:
            return not evidence
        project, last = evidence[0].project, epoch(evidence[-1].time)
        later = [
            time for _, started in self._history.starts.get(project, ()) if (time := epoch(started)) > last
        ]
        return len(later) >= _LAPSE_SESSIONS and max(later) - last > _LAPSE_SECONDS

    def find_the_rest(self) -> None:
        history, free, unjudged = self._history, {}, {}
        taken = self._taken() | self._aside
        for project, evidence in history.by_project.items():
            free[project] = [each for each in evidence if each not in taken]
            unjudged[project] = [each for each in free[project] if mark_of(each.moment) not in self._read]
        spoken = {
            project: said
            for project, evidence in unjudged.items()
            if (said := [each for each in evidence if each.entry or offline.order_of(each)])
        }
        instructions = {project: self._library.for_project(project, said) for project, said in spoken.items()}
        for found in offline.said_by_user(unjudged, instructions):
            if not self._has_lapsed(sorted(found.evidence, key=lambda each: each.time)):
                self._add(found)
        taken = self._taken()
        for project, evidence in free.items():
            for found in offline.recurring(
                evidence, [each for each in unjudged[project] if each not in taken]
            ):
                self._add(found)
        # A fault of the machine need not recur in any one project.
        taken = self._taken()
        faults = [each for own in free.values() for each in own if each.error and each not in taken]
        faults.sort(key=lambda each: each.time)
        for found in offline.recurring([each for each in faults if MACHINE.search(each.item.text)], ()):
            if found.text and len({each.project.name for each in found.evidence}) >= EVERYWHERE:
                self._add(found)
        # What the user has answered stays, whether or not it would be found again.
        taken = self._taken()
        for id in sorted(self._answered - self.records.keys()):
            record = self._earlier[id]
            evidence = evidence_of(record, history)
            if not evidence or not taken.issuperset(evidence):
                self.records[id] = replace(record)
        for found in self._without_cause(self._corrections - self._taken(errors=False)):
            self._add(found)

    def _without_cause(self, left: set[Evidence]) -> Iterator[Found]:
        answered: dict[str, list[Evidence]] = {}
        for evidence in self._history.by_project.values():
            for each in evidence:
                if each in left and each in self._notes:
                    answered.setdefault(self._notes[each].finding, []).append(each)
            yield from offline.without_cause(
                [each for each in evidence if each in left and each not in self._notes]
            )
        yield from (Found("correction", same, id=id) for id, same in answered.items())

    def _taken(self, *, errors: bool = True) -> set[Evidence]:
        records = (each for each in self.records.values() if errors or each.kind != "error")
        return {each for record in records for each in evidence_of(record, self._history)}

    def _add(self, found: Found) -> None:
        """It takes the id of the lesson that had its evidence before, and so its answer and its guard."""
        is_error, evidence = found.kind == "error", references(found.evidence)
        sharing = {
            one.id: one
            for each in found.evidence
            for one in self._plain.get(each, ())
            if one.id not in self.records
        }
        before = forerunner(found.evidence, is_error, sharing.values(), self._history) or (
            self._earlier.get(found.id[:8]) if found.id[:8] not in self.records else None
        )
        in_order = sorted(found.evidence, key=lambda each: each.time)
        in_use = ChainMap(self.records, self._earlier)
        id = before.id if before else free_id(in_order, is_error, in_use, found.id)
        text = "" if refuted_key(found.evidence[0].project.name, found.error) in self._refuted else found.text
        record = Record(id, found.kind, *found.evidence[0].project, evidence, found.title, text)
        record.errors, record.stated, record.replaces = [found.error] * is_error, found.stated, found.replaces
        if before:
            record.cause, record.content, record.entries = before.cause, before.content, before.entries
            if id in self._answered:
                record.evidence = [
                    *dict.fromkeys([*(before.evidence if before.text else ()), *evidence, *before.evidence])
                ]
                record.title, record.text = before.title or found.title, before.text or text
        self.records[id] = record

    def share_out_entries(self) -> None:
        """An answer is written on entries, so each has one lesson: if it can, the one that it had."""
        claims = {
            record.id: [
                each.entry.key
                for each in evidence_of(record, self._history)
                if each.entry and each in self._corrections
            ]
            for record in self.records.values()
            if record.kind != "error"
        }
        owners = {key: id for id, keys in reversed(claims.items()) for key in keys}
        owners |= {key: id for id, keys in claims.items() for key in {*keys} & {*self.records[id].entries}}
        for id, record in self.records.items():
            record.entries = [key for key in claims.get(id, ()) if owners[key] == id]

    def join_projects(self) -> None:
        for record in self.records.values():
            # The log has its own sign for a bar.
            record.title, record.text = (each.replace("¦", "|") for each in (record.title, record.text))
            record.same = []
        earlier = self._earlier.values()
        shown = (each for each in self.records.values() if evidence_of(each, self._history))
        settled = [*self._answered, *(each.id for each in earlier if each.cause.line)]
        join_across_projects(shown, [each.id for each in earlier if each.same], settled)

    def find_causes(self, causes: Causes) -> None:
        evidence = {id: evidence_of(each, self._history) for id, each in self.records.items()}
        for id, record in self.records.items():
            evidence[id] += [each for other in record.same for each in evidence[other]]
        traced = [each for each in self.records.values() if evidence[each.id]]
        by_project: dict[Project, list[Record]] = {}
        for record in traced:
            if record.text or record.stated or record.kind != "correction":
                by_project.setdefault(evidence[record.id][0].project, []).append(record)
            elif record.id not in self._answered:
                record.cause = Cause()
        for project, records in by_project.items():
            own = [each for record in records for each in evidence[record.id] if each.project == project]
            instructions = self._library.for_project(project, own)
            for record in records:
                before, record.cause = record.cause, causes.of(record, evidence[record.id], instructions)
                if (file := record.cause.file_to_edit) != before.file_to_edit or not record.content:
                    record.content = digest(self._library.files.text(Path(file))) if file else ""
