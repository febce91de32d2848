"""The first question: which messages are corrections? Those that the log lacks are appended to it."""

from collections.abc import Iterator, Mapping

from debriefd.config import Config
from debriefd.llm.schema import NUMBER, array_of, object_of, one_of
from debriefd.outputs.log.writer import LogItem, append_corrections
from debriefd.processors.outcomes import Correction
from debriefd.processors.settings import TRIGGERS
from debriefd.processors.triggers.detector import quote_of
from debriefd.reflect.judge.asking import Asker, Batch, Question, Reader, by_id, size_of, split
from debriefd.reflect.judge.cases import Case, shown_in_order
from debriefd.store.ledger import FORGOTTEN, Ledger
from debriefd.store.verdicts import Answer

NONE = "none"
_FRAME = 30

_INSTRUCTIONS = """\
Each episode is a `message` that a person typed, in any language, to a coding agent that had already been \
working for them. Around it is what the agent had just done and said, and the start of its reply. Episodes \
of one session are in order. Decide of each message whether it shows that the agent had got something \
wrong, or had done or proposed something that the person did not want. If so, give the first label that fits:

- frustration: annoyance aimed at the agent, such as swearing, shouting or sarcasm.
- repeat: asks once more for something that was asked before, and that the agent skipped or failed at.
- prohibition: refuses, stops or undoes what the agent did or was about to do.
- correction: says that a claim, an assumption or a reported result of the agent's is untrue. "It still \
fails", right after the agent reported a fix, is one.
- pushback: objects to the agent's approach, design or scope, or steers it to another. It can be polite, \
or a pointed question such as "why not use the existing helper?" or "shouldn't that be in the config?". It \
can be a plain order too: to do in another way, or with another tool, what the agent has just done; to leave \
out what it had put in; or to see to something that it should have done and did not.

Otherwise the label is none, as it is for about four messages in five: new work, the next step, a further \
wish or a change of mind, approval, an answer to the agent's question (even "no"), a choice among options \
that it offered, a question asked to learn something, a limit set on work not yet begun, a new bug report, \
a pasted log or review that contradicts nothing the agent said, routine orders such as "commit", and text \
that a script sent.

Judge the person's words. The reply can show what they meant, but agents also apologise for nothing. \
Give a label for every id."""

SCREENING = Question(
    "screening",
    "Looking for corrections",
    _INSTRUCTIONS,
    object_of(labels=array_of(object_of(id=NUMBER, label=one_of(NONE, *TRIGGERS)))),
    most=120,
)


def unscreened(config: Config, cases: list[Case], answers: Mapping[str, Answer], judge: str) -> list[Case]:
    """Those that `judge` is yet to see. What is in the log always is, unless the user deleted it."""
    return [
        case
        for case in cases
        if answers.get(case.moment, {}).get("judge") != judge
        and case.episode.text
        and (case.entry or (config.triggers.enabled and not case.logged and not case.episode.is_go_ahead))
    ]


def screening_batches(cases: list[Case], room: int) -> Iterator[Batch]:
    return split(cases, SCREENING.most, room - _FRAME, lambda case: size_of(case.shown(room)) + _FRAME)


def screening_request(batch: Batch, room: int) -> tuple[object, Reader]:
    def read(answer: Answer) -> dict[str, Answer]:
        return {case.moment: {"trigger": row["label"]} for case, row in by_id(batch, answer["labels"])}

    return {"episodes": shown_in_order(batch, room)}, read


def screen(asker: Asker, cases: list[Case], limit: int) -> int:
    """Gives the number of requests made."""
    room = asker.model.context_chars
    return asker.ask(
        SCREENING,
        cases,
        lambda due: screening_batches(due, room),
        lambda batch: screening_request(batch, room),
        limit,
    )


def is_correction(answer: Answer | None) -> bool:
    return answer is not None and answer["trigger"] != NONE


def log_corrections(config: Config, ledger: Ledger, cases: list[Case], answers: Mapping[str, Answer]) -> bool:
    """Append those that have never been in the log. Says whether there were any."""
    items = []
    for case in cases:
        if not case.logged and case.episode.text and is_correction(answer := answers.get(case.moment)):
            assert answer is not None
            said, origin = case.episode, case.origin
            context = f"skill {said.skill}" if said.skill else origin.project
            found = Correction(
                said.moment,
                said.time,
                said.line,
                said.turn,
                answer["trigger"],
                1,
                quote_of(said.text),
                context,
            )
            items.append(LogItem(origin.agent, origin.id, origin.root, found, origin.cwd))
    if not items or not config.triggers.enabled:
        return False
    with ledger.writing():
        forgotten = ledger.all(FORGOTTEN)
        append_corrections(config, ledger, [i for i in items if f"{i.agent}:{i.session}" not in forgotten])
    return True
