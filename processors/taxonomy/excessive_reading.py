import re
from dataclasses import dataclass

from debriefd.core.events import Call, Notice, Result, UserMessage
from debriefd.core.rows import remember
from debriefd.processors.base import ErrorType
from debriefd.processors.wording import file_name

_PAGES = 4
_LINES = 400
_SLACK = 25
"""Lines by which a page may overlap the last, or leave a gap."""
_DOCUMENTS = (".md", ".mdx", ".rst", ".txt", ".adoc", ".tex", ".pdf", ".diff", ".patch")
_WHOLE = re.compile(
    r"(?i)\b(?:review|audit|whole|entire|fully|in full|thorough|summari[sz]e|proofread|translate)"
)


@dataclass(slots=True)
class _Run:
    first: int
    last: int
    pages: int = 1
    reported: bool = False


class ExcessiveReading(ErrorType):
    id = "excessive-reading"
    name = "excessive reading"
    why = "Pages through large files when a search would do."
    trigger = "Four or more consecutive ranges of one source file, 400 lines in all; or a proven D-RED-01."
    proof = "The agent had not searched first, and the user did not ask for a review or a whole reading."

    def __init__(self) -> None:
        self.runs: dict[str, _Run] = {}
        self.request = ""
        self.searched = False

    def on_user(self, message: UserMessage) -> None:
        self.request, self.searched = message.text, False
        self.runs.clear()

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "compaction":
            self.runs.clear()

    def on_result(self, result: Result, call: Call) -> None:
        if call.kind == "edit":
            self.runs.clear()
        elif call.kind == "search":
            self.searched = True
        elif call.kind == "read" and call.targets and result.outcome == "ok":
            if (alert := self.scope.alerts.get("D-RED-01")) and alert.moment == result.moment:
                signal = f"read {self.named(call.targets[0])} again and again, unchanged (D-RED-01)"
                self.record(signal, result, proven=True)
            elif call.span and len(call.targets) == 1 and not call.role:
                self._paged(result, call.targets[0], *call.span)

    def _paged(self, result: Result, path: str, first: int, last: int) -> None:
        run = self.runs.get(path)
        if not run or abs(first - run.last) > _SLACK or 0 < last <= run.last:
            remember(self.runs, path, _Run(first, last or first), 8)
            return
        run.pages, run.last = run.pages + 1, last or first
        # A document, or a file that the user has pointed to, may well be needed whole.
        is_excused = path.lower().endswith(_DOCUMENTS) or file_name(path) in self.request
        if run.pages >= _PAGES and run.last - run.first + 1 >= _LINES and not (run.reported or is_excused):
            run.reported = True
            pages = f"{run.pages} consecutive ranges, lines {run.first}–{run.last}"
            had_cause = self.searched or _WHOLE.search(self.request)
            self.record(f"read {self.named(path)} in {pages}", result, proven=not had_cause)
