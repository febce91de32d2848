"""Keeps what holds up of the model's answer to the one question."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from debriefd.config import Config
from debriefd.core.secrets import mask
from debriefd.core.text import digest, one_line
from debriefd.outputs.log.writer import LogItem, append_corrections
from debriefd.processors.outcomes import Correction
from debriefd.processors.triggers.detector import quote_of
from debriefd.reflect.checks import as_line, fault_of
from debriefd.reflect.history import Evidence, History, Project
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.orders import agrees
from debriefd.reflect.question import Marked, Reply, Request, Worded, numbered
from debriefd.reflect.records import ANSWERS, LESSONS, Record, forerunner, free_id, load, references, save
from debriefd.reflect.verdicts import READ, REFUTED, VERDICTS, Verdict, mark_of, refuted_key
from debriefd.reflect.words import bypasses, plain, terms
from debriefd.store.ledger import Ledger

_WORTH = {"high": 1.5, "medium": 1.0, "low": 0.5}
"""What the model's opinion of a lesson multiplies its saving by."""
_BAN = re.compile(r"^(?:never|do not|dont) ")


def take_back(ledger: Ledger, lessons: Iterable[Lesson]) -> None:
    """Those that the user has not answered. Code must not then offer a line of its own for their errors."""
    answers = ledger.all(ANSWERS)
    gone = [each.record for each in lessons if not each.answer and each.id not in answers]
    ledger.update({(REFUTED, refuted_key(each.project, key)): True for each in gone for key in each.errors})
    save(ledger, LESSONS, dict.fromkeys(each.id for each in gone))


def is_made_up(request: Request, reply: Reply) -> bool:
    """A model that is too small gives numbers at random. Its verdicts on the messages are no better."""
    return 2 * sum(not _cites_what_was_sent(request, each) for each in reply.lessons) > len(reply.lessons)


def _cites_what_was_sent(request: Request, worded: Worded) -> bool:
    known = 0 <= worded.known <= len(request.lessons) and 0 <= worded.stated <= len(request.passages)
    return known and all(numbered(request.evidence, at) for at in worded.evidence)


@dataclass
class Keeping:
    config: Config
    ledger: Ledger
    history: History
    project: Project
    request: Request
    lessons: Sequence[Lesson]
    """All that the project has, of which the request may have shown only some."""

    def keep(self, reply: Reply, covered: set[Evidence]) -> int:
        """Gives how many lessons were refused. What was read is noted last, so a crash loses nothing."""
        records, kept, refused = load(self.ledger, LESSONS, Record), dict[str, Record](), list[Worded]()
        for worded in reply.lessons:
            if record := self._believed(worded, records, kept):
                records[record.id] = kept[record.id] = record
            elif worded.evidence:
                refused.append(worded)
        cited = (numbered(self.request.evidence, at) or () for each in refused for at in each.evidence)
        self._keep_verdicts(reply.corrections, covered, {each for own in cited for each in own})
        withdrawn = filter(None, (numbered(self.request.lessons, number) for number in reply.withdrawn))
        take_back(self.ledger, (each for each in withdrawn if each.id not in kept))
        save(self.ledger, LESSONS, kept)
        marks: dict[str, set[str]] = {}
        for each in covered:
            marks.setdefault(each.session.id, set()).add(mark_of(each.moment))
        self.ledger.update(
            {(READ, id): sorted(new.union(self.ledger.get(READ, id) or ())) for id, new in marks.items()}
        )
        return len(refused)

    def _keep_verdicts(self, marked: list[Marked], covered: set[Evidence], refused: set[Evidence]) -> None:
        """A correction that the log lacks is appended to it. An entry that is not marked is rejected."""
        cited = ((numbered(self.request.evidence, each.id), each) for each in marked)
        said = {own[0]: each for own, each in cited if own and len(own) == 1}
        verdicts, items = {}, []
        for each in sorted(covered, key=lambda one: one.time):
            message, who, mark = each.message, each.session, said.get(each)
            if not message or not (each.entry or (mark and message.turn)):
                continue
            verdict = Verdict(who.id, message.turn, mark.label if mark else "", unworded=each in refused)
            if mark and mark.error != "none" and message.line:
                verdict.error, verdict.mistake = mark.error, one_line(mask(mark.mistake), 190)
            verdicts[each.moment] = verdict
            if not each.entry:
                context = f"skill {message.skill}" if message.skill else who.project
                quote = message.quote or quote_of(message.text)
                place = (each.moment, each.time, message.line, message.turn)
                correction = Correction(*place, verdict.trigger, 1, quote, context)
                items.append(LogItem(who.agent, who.id, who.root, correction, who.cwd))
        append_corrections(self.config, self.ledger, items)
        save(self.ledger, VERDICTS, verdicts)

    def _believed(self, worded: Worded, records: dict[str, Record], kept: dict[str, Record]) -> Record | None:
        """The new or changed lesson, as far as it holds up. `kept` has those of this answer so far."""
        request, line = self.request, as_line(worded.line)
        if not (worded.evidence and _cites_what_was_sent(request, worded)):
            return None
        stated, replaces = (numbered(request.passages, at) for at in (worded.stated, worded.replaces))
        known = numbered(request.lessons, worded.known)
        evidence = [each for number in worded.evidence for each in request.evidence[number - 1]]
        known = known or next((each for each in self.lessons if _is_same(each.text, line)), None)
        is_reversed = bool(known and (worded.basis == "reversed" or _is_negated(line, known.text)))
        given = " ".join(
            [*(e.passage.statement for e in (stated, replaces) if e), known.text if known else ""]
        )
        before = known.evidence if known and not is_reversed else []
        fault = fault_of(line, [*before, *evidence], given, request.language)
        # The rule that the user agreed to stays as it was, and its opposite is another lesson.
        known = None if is_reversed and known and known.answer else known
        # With no line to show that the model understood, it takes a correction, or a word in common.
        if (
            fault
            and stated
            and not any(e.entry or stated.passage.terms & terms(e.item.text) for e in evidence)
        ):
            stated = None
        if fault and (is_reversed or not (known or stated)):
            return None
        if known:
            record = records[known.id]
        elif twin := next((each for each in kept.values() if _is_same(each.text, line)), None):
            record = twin
        else:
            kind = "ignored" if stated else "correction" if worded.kind == "ignored" else worded.kind
            # A lesson that was found without a model hands its id on, and so its answer and its guard.
            by_code = [each for each in records.values() if not each.by_model]
            old = forerunner(evidence, kind == "error", by_code, self.history)
            id = old.id if old else free_id(evidence, kind == "error", records)
            record = Record(id, kind, *self.project, [], by_model=True, entries=old.entries if old else [])
            record.text = one_line(stated.passage.statement, 400) if stated else ""
        if is_reversed:
            record.evidence, record.errors, record.stated = [], [], ""
        if stated:
            record.stated, record.kind = stated.passage.name, "error" if record.kind == "error" else "ignored"
        # What the user has answered keeps the words that they saw.
        if not fault and not (known and known.answer):
            title = one_line(mask(worded.title), 80)
            title = "" if "://" in title or bypasses(title) else title
            record.title = title or (record.title if known and not is_reversed else one_line(line, 80))
            if line != record.text:
                record.text, record.checked, record.doubt = line, 0, ""
            record.section = worded.section.rpartition("# ")[2][:200] or record.section
            record.personal = worded.personal
            record.replaces = replaces.passage.name if replaces else record.replaces
        record.evidence = [*dict.fromkeys([*record.evidence, *references(evidence)])]
        keys = map(digest, request.error_keys(worded.evidence, record.text))
        record.errors = [*dict.fromkeys([*record.errors, *keys])]
        # The older evidence is out of the model's view, so a later request does not make a rule less of one.
        record.ordered = record.ordered or worded.basis in ("ordered", "reversed")
        record.inferred = worded.basis == "inferred" and (record.inferred or not known)
        record.weight = _WORTH[worded.worth]
        return record


def _is_negated(one: str, other: str) -> bool:
    """They differ only in that one of them forbids."""
    (ours, we_forbid), (theirs, they_forbid) = (
        _BAN.subn("", plain(each).removeprefix("always ")) for each in (one, other)
    )
    return ours == theirs and we_forbid != they_forbid


def _is_same(one: str, other: str) -> bool:
    """A model does not always say that it knows a line, and is not shown every one."""
    return bool(terms(one)) and terms(one) == terms(other) and agrees(one, other)
