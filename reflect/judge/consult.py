"""One run of the judge: it works through the backlog as far as the day's cap allows."""

from collections.abc import Collection, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from datetime import datetime

from debriefd.config import Config
from debriefd.core.errors import Problem
from debriefd.core.files import Busy, locked
from debriefd.llm.base import Hurried
from debriefd.llm.models import open_model
from debriefd.outputs.phrasing import plural
from debriefd.reflect.causes.judged import Ruling
from debriefd.reflect.instructions import Library
from debriefd.reflect.judge.asking import Asker
from debriefd.reflect.judge.cases import Case, load_cases
from debriefd.reflect.judge.gather import Steps, gather, remarks_in_context
from debriefd.reflect.judge.grouping import expectations, global_rules, group_rules
from debriefd.reflect.judge.indexing import index_errors
from debriefd.reflect.judge.passages import Passages
from debriefd.reflect.judge.screening import SCREENING, is_correction, log_corrections, screen, unscreened
from debriefd.reflect.judge.tracing import TRACING, Shelved, last_changed, trace_causes, untraced
from debriefd.reflect.places import places
from debriefd.reflect.triage import ANSWERS
from debriefd.store.ledger import Ledger
from debriefd.store.verdicts import Verdicts


@dataclass(frozen=True)
class Opinion:
    """All that the model has said so far of the log's entries, which it names by key."""

    model: str = ""
    """Empty if the user has set none."""
    rulings: dict[str, Ruling] = field(default_factory=dict)
    rejected: frozenset[str] = frozenset()
    """No corrections."""
    is_new: bool = False
    """Some of it was said in this run."""
    warnings: tuple[str, ...] = ()


def model_name(config: Config) -> str:
    """What verdicts are kept under. A server that moves keeps them."""
    return f"{config.model.backend}:{config.model.name}"


def consult(
    config: Config, ledger: Ledger, now: datetime, steps: Steps | None = None, wait: float | None = None
) -> Opinion:
    """Ask about whatever is new, and log the corrections found. With no model, nothing is sent."""
    model = open_model(config, ledger)
    steps = steps or (lambda *_: None)
    with ExitStack() as stack:
        kept = stack.enter_context(Verdicts(config.data_dir))
        if model is None:
            return Opinion(warnings=tuple(gather(config, ledger, kept, "", now, steps)[1]))
        model = model if wait is None else Hurried(model, wait)
        asker = Asker(model, model_name(config), kept, now.timestamp(), steps)
        try:
            stack.enter_context(locked(config.data_dir / "verdicts.lock", wait=False))
        except Busy:
            asker.stopped = True
            asker.failures.append("another `reflect` is asking it now")
        return _Run(config, ledger, asker, now, steps).opinion()


class _Run:
    def __init__(self, config: Config, ledger: Ledger, asker: Asker, now: datetime, steps: Steps) -> None:
        self._config, self._ledger, self._asker, self._now = config, ledger, asker, now
        self._library = Library(config)
        self._judge = SCREENING.judge(asker.name)
        self._withheld, self._warnings = gather(config, ledger, asker.kept, self._judge, now, steps)
        self._cases = self._load()

    def opinion(self) -> Opinion:
        asker = self._asker
        # Screening takes half of what is left at a time, so that a day's cap also buys causes.
        share = asker.model.requests_left() // 2
        while True:
            screened = screen(asker, self._unscreened(), share)
            if log_corrections(self._config, self._ledger, self._cases, asker.answers(SCREENING)):
                self._cases = self._load()
            shelved = self._shelved()
            trace_causes(asker, shelved)
            group_rules(asker, shelved)
            shared = global_rules(asker, shelved, self._everywhere(shelved))
            if asker.stopped or screened < share or not self._unscreened():
                break
            share = max(1, asker.model.requests_left() // 2)

        labels = asker.answers(SCREENING)
        others = [c for c in self._cases if c.moment in labels and not is_correction(labels[c.moment])]
        waiting = set(self._unscreened())
        asker.kept.shorten(
            c.episode for c in self._cases if c.episode.text and not c.logged and c not in waiting
        )
        if self._config.index.enabled:
            try:
                index_errors(self._config, self._ledger, asker, shelved, self._now.date())
            except Problem as problem:
                self._warnings.append(str(problem))
        return Opinion(
            asker.model.name,
            self._rulings(shelved, shared),
            frozenset(case.entry.key for case in others if case.entry),
            bool(asker.answered),
            (*self._warnings, *self._shortfall(shelved)),
        )

    def _load(self) -> list[Case]:
        """What the user has taken out of the findings is not the model's to judge."""
        answers = self._ledger.all(ANSWERS)
        wrong = {key for key, note in answers.items() if note["answer"] in ("wrong", "removed")}
        cases = load_cases(self._config, self._ledger, self._asker.kept, self._withheld)
        return [
            case for case in cases if not (case.entry and case.entry.key in wrong and not case.entry.open)
        ]

    def _unscreened(self) -> list[Case]:
        return unscreened(self._config, self._cases, self._asker.answers(SCREENING), self._judge)

    def _shelved(self) -> Shelved:
        labels = self._asker.answers(SCREENING)
        found = [(c, c.entry) for c in self._cases if c.entry and is_correction(labels.get(c.moment))]
        said = remarks_in_context([entry for _, entry in found], self._ledger, self._asker.kept)
        passages: dict[int, Passages] = {}
        for shelf, remarks in places(said, self._library):
            passages |= dict.fromkeys((remark.number for remark in remarks), Passages(shelf))
        return {case: passages[number] for number, (case, _) in enumerate(found)}

    def _everywhere(self, shelved: Shelved) -> Iterator[Passages]:
        """The instructions of every project, also of those in which nothing was corrected."""
        yield from dict.fromkeys(shelved.values())
        corrected = {case.origin.root for case in shelved}
        for root in sorted({case.origin.root for case in self._cases} - corrected):
            yield Passages(self._library.for_project(root))

    def _rulings(self, shelved: Shelved, shared: Collection[str]) -> dict[str, Ruling]:
        verdicts = self._asker.answers(TRACING)
        groups = {case: one for one in expectations(self._asker, shelved)[0] for case in one.cases}
        rulings = {}
        for case, passages in shelved.items():
            if not case.entry or not (said := verdicts.get(case.moment)):
                continue
            ruling = Ruling(said["subject"], said["rule"], said["kind"], said["in_skill"])
            if group := groups.get(case):
                ruling = replace(ruling, subject=group.subject, rule=group.rule, shared=group.id in shared)
                # Whatever the model says now, a rule that has been pasted in is not missing.
                if (pasted := passages.wording(group.rule)) and not pasted.document.former:
                    ruling = replace(ruling, statement=pasted.passage.statement, added=last_changed(pasted))
            elif said["verdict"] == "stated":
                if not (cited := passages.by_name.get(said["passage"])):
                    continue
                ruling = replace(ruling, statement=cited.passage.statement, added=said["added"])
            rulings[case.entry.key] = ruling
        return rulings

    def _shortfall(self, shelved: Shelved) -> list[str]:
        """What is left to do, and why. A failure that a later request made up for is not worth a word."""
        asker = self._asker
        undone = {*untraced(asker, shelved), *expectations(asker, shelved)[1]}
        counts = ((len(self._unscreened()), "message", "to read"), (len(undone), "correction", "to trace"))
        left = " and ".join(f"{plural(count, noun)} {verb}" for count, noun, verb in counts if count)
        if not left:
            return []
        reasons = list(dict.fromkeys(asker.failures))[-2:]
        if asker.unsound or not reasons:
            reasons.append("some of its answers were missing, or cited what is not there")
        return [f"The model has {left} still: {'; '.join(reasons)}. A later run goes on from here."]
