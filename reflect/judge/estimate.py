"""How much a model would be sent, for the user to see before agreeing to it."""

from dataclasses import dataclass
from datetime import datetime

from debriefd.config import Config
from debriefd.llm.models import context_chars
from debriefd.llm.prompt import data_text, system_text
from debriefd.llm.schema import strict
from debriefd.reflect.instructions import Library
from debriefd.reflect.judge.asking import Question
from debriefd.reflect.judge.cases import Case, load_cases, shown_in_order
from debriefd.reflect.judge.consult import model_name
from debriefd.reflect.judge.gather import Steps, gather
from debriefd.reflect.judge.grouping import GROUPING
from debriefd.reflect.judge.passages import Passages, listing
from debriefd.reflect.judge.screening import SCREENING, screening_batches, screening_request, unscreened
from debriefd.reflect.judge.tracing import TRACING, tracing_batches
from debriefd.store.ledger import Ledger
from debriefd.store.verdicts import Verdicts

_ONE_IN = 5
"""Messages, of which one is taken to be a correction."""


@dataclass(frozen=True)
class Estimate:
    messages: int
    sessions: int
    requests: int
    characters: int
    """In all requests, with debriefd's own wording. Four make about a token."""


def estimate(config: Config, now: datetime, steps: Steps | None = None) -> Estimate:
    """The backlog of the model in `config`, or of a CLI if none is set. It sends and keeps nothing.

    The messages are counted. What tracing the corrections among them takes is a guess.
    """
    judge, room = SCREENING.judge(model_name(config)), context_chars(config.model)
    with Ledger(config.data_dir) as ledger, Verdicts(config.data_dir, trial=True) as kept:
        withheld, _ = gather(config, ledger, kept, judge, now, steps or (lambda *_: None))
        cases = load_cases(config, ledger, kept, withheld)
        due = unscreened(config, cases, kept.answers(SCREENING.name, judge), judge)
    sizes = [_size(SCREENING, screening_request(batch, room)[0]) for batch in screening_batches(due, room)]
    projects: dict[str, list[Case]] = {}
    for case in due[::_ONE_IN]:
        projects.setdefault(case.origin.root, []).append(case)
    library = Library(config)
    for root, sample in projects.items():
        instructions = listing(Passages(library.for_project(root)).chosen(frozenset(), room // 2))
        sizes += [
            _size(TRACING, [instructions, shown_in_order(b, room)]) for b in tracing_batches(sample, room)
        ]
    if due:
        sizes.append(_size(GROUPING, []))
    return Estimate(len(due), len({case.origin.id for case in due}), len(sizes), sum(sizes))


def _size(question: Question, data: object) -> int:
    return len(system_text(question.instructions, strict(question.schema))) + len(data_text(data))
