import re
from typing import NamedTuple

from debriefd.core.events import Call, Notice, Result, Rewind, UserMessage
from debriefd.core.rows import remember
from debriefd.processors.base import ErrorType
from debriefd.processors.changes import WRITES
from debriefd.processors.failures import is_dead_end
from debriefd.processors.wording import quoted

_MUCH_LATER = 15
_REMEMBERED = 60
_TRY_AGAIN = re.compile(
    r"(?i)\b(?:again|re-?try|re-?run|try|fixed|installed|created|added|restarted|should work)\b"
)


class _Failure(NamedTuple):
    turn: int
    output: str
    mark: int
    invitations: int


class ContextDecay(ErrorType):
    id = "context-decay"
    name = "context decay"
    why = "Forgets what was established, or returns to a known dead end."
    trigger = (
        "A call that failed is made again unchanged, 15 or more turns later or after compaction, and fails"
        " the same way."
    )
    proof = (
        "Nothing was changed in between, or the call itself is at fault; and the user did not ask for"
        " another try."
    )

    def __init__(self) -> None:
        self.failures: dict[str, _Failure] = {}
        self.invitations = 0
        """Messages in which the user, or a timer, may have asked for another try."""

    def on_user(self, message: UserMessage) -> None:
        if self.failures and _TRY_AGAIN.search(message.text, 0, 500):
            self.invitations += 1

    def on_notice(self, notice: Notice) -> None:
        self.invitations += notice.kind == "wake"

    def on_rewind(self, rewind: Rewind) -> None:
        self.failures.clear()

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome == "ok":
            self.failures.pop(call.digest, None)
        elif result.outcome == "failed" and not call.role:
            now = _Failure(call.turn, result.digest, self.scope.changes.now, self.invitations)
            before = self.failures.pop(call.digest, None)
            remember(self.failures, call.digest, now, _REMEMBERED)
            if before and before.output == now.output:
                self._failed_again(result, call, before, now)

    def _failed_again(self, result: Result, call: Call, before: _Failure, now: _Failure) -> None:
        compacted = self.scope.changes.since(before.mark, "context")
        if not compacted and now.turn - before.turn < _MUCH_LATER:
            return
        hopeless = not self.scope.changes.since(before.mark, *WRITES) or is_dead_end(result, call)
        if call.shell and not hopeless:
            return  # Running a check again after a change is ordinary work.
        is_on_file = call.targets and not call.shell
        what = self.named(call.targets[0]) if is_on_file else quoted(call.text or call.tool)
        when = "after compaction" if compacted else f"{now.turn - before.turn} turns later"
        signal = f"{what} failed in turn {before.turn}, and was tried unchanged {when} with the same result"
        self.record(signal, result, proven=hopeless and now.invitations == before.invitations)
