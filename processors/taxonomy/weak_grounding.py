from typing import Literal

from debriefd.processors.taxonomy.base import Detector
from debriefd.processors.taxonomy.failures import lacks_text, missing_path
from debriefd.sources.events import Call, Notice, Result, UserMessage
from debriefd.sources.rows import Table

_MISSES = 3
_WITHIN_TURNS = 10
Knowledge = Literal["read", "edited", "refused", "changed by others"]


class WeakGrounding(Detector):
    id = "weak-grounding"
    meaning = "Acts on paths or structure that it has not checked"

    def __init__(self) -> None:
        self.misses: list[tuple[int, str]] = []
        """The turn and path of each recent miss."""
        self.request = ""

    @property
    def files(self) -> Table[Knowledge]:
        """What last happened to each file."""
        return self.scope.rows["grounding"]

    def on_user(self, message: UserMessage) -> None:
        self.request = message.text

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "file-changed":
            self.files.put(notice.text, "changed by others")

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome == "ok":
            if call.kind in ("read", "edit", "search"):
                for path in call.targets:
                    self.files.put(path, "edited" if call.kind == "edit" else "read")
        elif result.outcome == "failed" and call.role != "poll":
            if call.kind == "edit" and call.targets and lacks_text(result):
                self._refused(result, call)
            elif path := missing_path(result, call):
                self._missed(result, call, path)

    def _refused(self, result: Result, call: Call) -> None:
        path = next((each for each in call.targets if each in result.text), call.targets[0])
        known = self.files.get(path)
        if known == "changed by others":
            return
        why = {
            None: "it had not read the file",
            "edited": "it had not read the file since changing it",
            "refused": "it had not read the file since the last refusal",
            "read": "it had read the file",
        }[known]
        signal = f"an edit of {self.named(path)} was refused for text that is not there; {why}"
        self.found(result, signal, proven=known != "read")
        self.files.put(path, "refused")

    def _missed(self, result: Result, call: Call, path: str) -> None:
        # A path that the user gave, or that was there before, is no guess.
        if self.files.get(path) or path.replace("\\", "/").rpartition("/")[2] in self.request:
            return
        self.misses = [miss for miss in self.misses if call.turn - miss[0] <= _WITHIN_TURNS]
        self.misses.append((call.turn, path))
        if len(self.misses) == _MISSES:
            turns = {turn for turn, _ in self.misses}
            signal = f"{_MISSES} calls named paths that do not exist, the last {self.named(path)}"
            # Several tried at once can be a way of checking; to go on after a miss is not.
            self.found(result, signal, proven=len(turns) > 1)
            self.misses = []
