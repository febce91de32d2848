from dataclasses import dataclass

from debriefd.core.events import Call, Event, Notice, Result, Rewind, UserMessage
from debriefd.core.rows import Table, remember
from debriefd.processors import failures
from debriefd.processors.base import ErrorType
from debriefd.processors.wording import file_name

_MISSES = 3
_WITHIN_TURNS = 10
_MOST_REFUSALS = 5
_READ, _EDITED, _CHANGED_BY_OTHERS = range(1, 4)


@dataclass(slots=True)
class _Refusal:
    at: Event
    turn: int
    lines: list[str]
    unread: bool
    """It was refused because the file had not been read, so its text may yet be there."""
    blind: bool
    """The agent had no fresh copy of the file, and has looked at nothing since."""


class WeakGrounding(ErrorType):
    id = "weak-grounding"
    name = "weak grounding"
    why = "Acts on paths or structure that it has not checked."
    trigger = "Calls name paths that do not exist, or an edit expects text that is not there."
    proof = (
        "The agent went on after a miss, edited a missing file or retried with no look; or its next read"
        " shows that the text is absent."
    )

    def __init__(self) -> None:
        self.misses: list[int] = []
        """The turns of recent ones."""
        self.missed: dict[str, tuple[int, str]] = {}
        """The mark and the call's digest of each path's last miss."""
        self.reported = -1
        """The turn of the last error about a path: calls made together are one mistake."""
        self.refusals: dict[str, _Refusal] = {}
        """By file, until what the agent does next settles it."""
        self.request = self.edited = ""

    @property
    def paths(self) -> Table[int]:
        """What last happened to each."""
        return self.scope.rows["grounding"]

    def on_user(self, message: UserMessage) -> None:
        self.request = message.text

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "file-changed":
            self.paths.put(notice.text, _CHANGED_BY_OTHERS)
            self.refusals.pop(notice.text, None)

    def on_rewind(self, rewind: Rewind) -> None:
        self.misses, self.missed = [], {}
        self.on_idle()

    def on_call(self, call: Call) -> None:
        if self.refusals and call.kind not in ("edit", "todo"):
            for refusal in self.refusals.values():
                refusal.blind = False

    def on_result(self, result: Result, call: Call) -> None:
        if result.outcome == "ok" and call.kind in ("read", "edit"):
            for path in call.targets:
                self.paths.put(path, _READ if call.kind == "read" else _EDITED)
                self.edited = path if call.kind == "edit" else self.edited
                if path in self.refusals:
                    self._followed_up(path, result, call)
        elif result.outcome == "failed" and call.role != "poll":
            is_edit = call.kind == "edit" and call.targets
            if is_edit and (failures.lacks_text(result) or failures.was_unread(result)):
                self._refused(result, call)
            elif path := failures.missing_path(result, call):
                self._missed(result, call, path)
        elif result.outcome == "ok" and (path := failures.missing_folder(result, call)):
            self._missed(result, call, path)

    def on_idle(self) -> None:
        for path in list(self.refusals):
            self._settle(path)

    def _refused(self, result: Result, call: Call) -> None:
        path = next((each for each in call.targets if file_name(each) in result.text), call.targets[0])
        earlier, known, unread = self.refusals.get(path), self.paths.get(path), failures.was_unread(result)
        if known == _CHANGED_BY_OTHERS or (earlier and (earlier.turn == call.turn or unread)):
            return
        if earlier and earlier.blind:
            self._settle(path, "and was tried again with no look at the file")
            return
        if earlier or len(self.refusals) == _MOST_REFUSALS:
            self._settle(path if earlier else next(iter(self.refusals)))
        at = Event(result.key, result.time, result.line, result.offset)
        blind = known != _READ and not unread
        self.refusals[path] = _Refusal(at, call.turn, failures.expected_lines(result, call), unread, blind)

    def _followed_up(self, path: str, result: Result, call: Call) -> None:
        if call.kind == "edit":
            self._settle(path)
        elif (verdict := failures.look_for(self.refusals[path].lines, result, call)) == "absent":
            self._settle(path, "as its next read shows")
        elif verdict == "there":
            del self.refusals[path]

    def _settle(self, path: str, proof: str = "") -> None:
        refusal = self.refusals.pop(path)
        if proof or not refusal.unread:
            signal = f"an edit of {self.named(path)} expected text that is not there"
            self.record(f"{signal}, {proof}" if proof else signal, refusal.at, proven=bool(proof))

    def _missed(self, result: Result, call: Call, path: str) -> None:
        known, name = self.paths.get(path), file_name(path)
        given = "." in name and name in self.request
        mistyped = not call.shell and name == file_name(self.edited)
        if known or given or mistyped or call.turn == self.reported:
            return
        before = self.missed.pop(path, None)
        remember(self.missed, path, (self.scope.changes.now, call.digest), 50)
        changes = self.scope.changes
        if before and before[1] == call.digest and changes.since(before[0], "outside", "wait"):
            return  # It is waiting for the file to appear.
        again = before and call.turn not in self.misses
        self.misses = [*(turn for turn in self.misses if call.turn - turn <= _WITHIN_TURNS), call.turn]
        named, proven = self.named(path), True
        if call.kind == "edit":
            signal = f"tried to edit {named}, which does not exist"
        elif again:
            signal = f"named {named} once more, and again it was not found"
        elif len(self.misses) >= _MISSES:
            signal = f"{len(self.misses)} calls named paths that do not exist, the last {named}"
            # Several tried at once can be a way of checking; to go on after a miss is not.
            proven = len(set(self.misses)) > 1
        else:
            return
        self.record(signal, result, proven=proven)
        self.misses, self.reported = [], call.turn
