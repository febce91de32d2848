import re
from dataclasses import dataclass

from debriefd.core.events import Call, Notice, Result, UserMessage
from debriefd.core.rows import remember
from debriefd.processors.base import Occurrence
from debriefd.processors.outcomes import Alert
from debriefd.processors.taxonomy.base import ErrorType, file_name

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
        self.redundant = ""
        """The moment at which D-RED-01 was proved. Rules see an event before error types do."""

    def on_user(self, message: UserMessage) -> None:
        self.request, self.searched = message.text, False
        self.runs.clear()

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "compaction":
            self.runs.clear()

    def on_alert(self, alert: Alert) -> None:
        if alert.finding.id == "D-RED-01":
            self.redundant = alert.moment

    def on_result(self, result: Result, call: Call) -> None:
        if call.kind == "edit":
            self.runs.clear()
        elif call.kind == "search":
            self.searched = True
        elif call.kind == "read" and call.targets and result.outcome == "ok":
            if self.redundant == result.moment:
                signal = f"read {self.named(call.targets[0])} again and again, unchanged (D-RED-01)"
                self.record(Occurrence(signal, proven=True), result)
            elif call.span and len(call.targets) == 1 and not call.role:
                self._paged(result, call.targets[0], *call.span)

    def _paged(self, result: Result, path: str, first: int, last: int) -> None:
        run = self.runs.get(path)
        if not run or abs(first - run.last) > _SLACK or 0 < last <= run.last:
            remember(self.runs, path, _Run(first, last or first), 8)
            return
        run.pages, run.last = run.pages + 1, last or first
        if (
            run.pages >= _PAGES
            and run.last - run.first >= _LINES - 1
            and not run.reported
            and not self._is_for_reading(path)
        ):
            run.reported = True
            signal = (
                f"read {self.named(path)} in {run.pages} consecutive ranges, lines {run.first}–{run.last}"
            )
            self.record(
                Occurrence(signal, proven=not self.searched and not _WHOLE.search(self.request)), result
            )

    def _is_for_reading(self, path: str) -> bool:
        """A document, or a file that the user has pointed to, may well be needed whole."""
        return path.lower().endswith(_DOCUMENTS) or file_name(path) in self.request
