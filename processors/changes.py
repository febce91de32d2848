"""Did anything change since? The pipeline keeps the one record of that, and processors ask it."""

from dataclasses import dataclass, field
from typing import Literal

from debriefd.core.events import Call, Notice, Result
from debriefd.processors.shared.checks import is_polling
from debriefd.processors.shared.effects import changed_before_failing

Change = Literal["user", "outside", "context", "edit", "code", "run", "failed-run", "wait", "job"]
"""
user        The user spoke.
outside     Someone else acted: the user's own command or interrupt, a wake-up, a sub-agent, an editor.
context     The model lost sight of earlier events, by compaction or a rewind.
edit        A file was edited; `code` is noted too, unless it was only a document.
run         A call that may change anything succeeded, at least in part; `failed-run` if it did not.
wait        A command waited, or looked at something that changes by itself.
job         The agent checked on a command that it had left running.
"""

WRITES: tuple[Change, ...] = ("edit", "run", "failed-run")
_DOCUMENTS = (".md", ".mdx", ".txt", ".rst", ".adoc", ".gitignore")


@dataclass(slots=True)
class Changes:
    now: int = 1
    """A mark for the result, message or notice being fed. Keep it, and give it to `since` later."""
    last: dict[Change, int] = field(default_factory=dict)

    def since(self, mark: int, *kinds: Change) -> bool:
        """Whether one of these kinds, or else any, came between the marked event and the one being fed."""
        return self.latest(*kinds) > mark

    def latest(self, *kinds: Change) -> int:
        """The mark of the last change of these kinds; 0 if there has been none."""
        return max((self.last.get(kind, 0) for kind in kinds or self.last), default=0)

    def note(self, *kinds: Change) -> None:
        """Close the event being fed, which made these changes."""
        for kind in kinds:
            self.last[kind] = self.now
        self.now += 1


def of_notice(notice: Notice) -> list[Change]:
    if notice.kind == "compaction":
        return ["context"]
    return ["outside"] if notice.kind in ("command", "interrupt", "wake", "file-changed") else []


def of_result(result: Result, call: Call) -> list[Change]:
    ok = result.outcome == "ok"
    if call.role == "poll" and not call.shell:
        return ["job"]
    if call.kind == "edit" and ok:
        return ["edit"] if all(path.endswith(_DOCUMENTS) for path in call.targets) else ["edit", "code"]
    worked = ok or (result.outcome == "failed" and changed_before_failing(call, result))
    kinds: list[Change] = ["run" if worked else "failed-run"] if call.writes else []
    if call.role == "poll" or (result.outcome == "failed" and is_polling(call, result)):
        kinds.append("wait")
    return kinds
