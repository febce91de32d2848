"""Feeds one stream's events to every processor. The daemon and the one-shot commands both use this."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from debriefd.core import events as e
from debriefd.core.rows import Rows, remember
from debriefd.core.text import one_line
from debriefd.processors import titles
from debriefd.processors.attention import Attention
from debriefd.processors.base import Child, Facts, Processor, Scope, Settings, WholeTurn
from debriefd.processors.changes import Changes, of_event, of_result
from debriefd.processors.outcomes import Alert, Conclusions, Correction, SessionError
from debriefd.processors.rules import RULES
from debriefd.processors.rules.base import Rule
from debriefd.processors.standing import Standing, Tick
from debriefd.processors.taxonomy import ERROR_TYPES
from debriefd.processors.triggers.detector import TriggerDetector

_HOOKS = [name for name in vars(Processor) if name.startswith("on_")]
_HOOK_OF: dict[type, str] = {
    e.UserMessage: "on_user",
    e.Thinking: "on_thinking",
    e.Reply: "on_reply",
    e.Call: "on_call",
    e.AgentReport: "on_report",
    e.Usage: "on_usage",
    e.Rewind: "on_rewind",
} | dict.fromkeys((e.Notice, e.ApiError, e.Instructions), "on_notice")
_DEFAULTS = {id: rule.Options() for id, rule in RULES.items()}
_REQUEST = 200


@dataclass(slots=True)
class PipelineState:
    """The small part of a stream's state. With its rows, it is all that is needed to go on."""

    processors: list[Processor]
    facts: Facts = field(default_factory=Facts)
    turn: WholeTurn | None = None
    unanswered: dict[str, e.Call] = field(default_factory=dict)
    changes: Changes = field(default_factory=Changes)


def new_state(settings: Settings) -> PipelineState:
    rules = [rule for id, rule in RULES.items() if settings.rules.get(id, _DEFAULTS[id]).enabled]
    triggers = [TriggerDetector] if settings.triggers.enabled else []
    kinds: list[type[Processor]] = [Attention, *rules, *triggers, *ERROR_TYPES.values()]
    return PipelineState([kind() for kind in kinds])


@cache
def _hooks_of(kind: type) -> list[str]:
    return [name for name in _HOOKS if getattr(kind, name) is not getattr(Processor, name)]


class Pipeline:
    def __init__(
        self, state: PipelineState, settings: Settings, rows: Rows, child: Child = lambda _: None
    ) -> None:
        self.state = state
        self.effects: list[Alert | Correction] = []
        self._rows, self._child_elsewhere = rows, child
        full = Settings({**_DEFAULTS, **settings.rules}, settings.triggers)
        self._scope = Scope(full, rows, state.facts, state.changes, self._emit, self._child)
        for processor in state.processors:
            processor.scope = self._scope
        self._bind()

    def _child(self, id: str) -> Facts | None:
        return self._rows["threads"].get(id) or self._child_elsewhere(id)

    def _bind(self) -> None:
        self._hooks: dict[str, list[Any]] = {name: [] for name in _HOOKS}
        for processor in self.state.processors:
            kind: type = type(processor)
            for name in _hooks_of(kind):
                self._hooks[name].append(getattr(processor, name))

    def _tell(self, hook: str, *arguments: object) -> None:
        for method in self._hooks[hook]:
            try:
                method(*arguments)
            except Exception as error:  # One bad processor must not stop the others.
                processor = method.__self__
                if processor in self.state.processors:
                    name = getattr(processor, "id", type(processor).__name__)
                    sentence = f"{name} stopped on an internal error ({type(error).__name__})."
                    self.state.facts.broken.append(sentence)
                    self.state.processors.remove(processor)
                    self._bind()

    def _emit(self, outcome: Alert | Correction | SessionError) -> None:
        if isinstance(outcome, SessionError):
            self._rows["errors"].put(outcome.key, outcome)
            return
        self.effects.append(outcome)
        if isinstance(outcome, Alert):
            self._scope.alerts[outcome.finding.id] = outcome
        else:
            self._rows["corrections"].put(outcome.moment, outcome)
            self._tell("on_correction", outcome)

    def feed(self, events: Iterable[e.Event]) -> None:
        state, facts, tell, note = self.state, self.state.facts, self._tell, self.state.changes.note
        for event in events:
            if event.thread:
                child = self._rows["threads"].get(event.thread) or Facts()
                learn(child, event)
                self._rows["threads"].put(event.thread, child)
                continue
            tell("on_event", event)
            if type(event) is e.Result:
                if call := state.unanswered.pop(event.key, None):
                    tell("on_result", event, call)
                    note(*of_result(event, call))
                continue
            if type(event) is e.Call:
                remember(state.unanswered, event.key, event, 100)
                if state.turn and state.turn.number == event.turn and len(state.turn.calls) < 100:
                    state.turn.calls.append(event)
            elif type(event) is e.Turn:
                self._end_turn(event.time)
                state.turn = WholeTurn(event.turn, event.time, event.key)
            elif type(event) is e.UserMessage and event.via in ("prompt", "command"):
                self._end_turn(event.time)
            learn(facts, event)
            if hook := _HOOK_OF.get(type(event)):
                tell(hook, event)
                if change := of_event(event):
                    note(change)

    def tick(self, tick: Tick) -> None:
        self.state.facts.standing = Standing()  # If its processor is off, nothing else would end a wait.
        self._tell("on_tick", tick)

    def _end_turn(self, time: str) -> None:
        turn, self.state.turn = self.state.turn, None
        if turn:
            turn.time = time or turn.time
            self._tell("on_whole_turn", turn)

    def conclude(self) -> Conclusions:
        """The verdict if nothing more comes. It uses the state up, so never save that afterwards."""
        self._end_turn("")
        self._tell("on_idle")
        rules = [processor for processor in self.state.processors if isinstance(processor, Rule)]
        findings = [finding for rule in rules if (finding := rule.finding())]
        return Conclusions(
            sorted(findings, key=lambda each: (each.certainty != "proven", each.severity != "WARN")),
            [*filter(None, (rule.unjudged() for rule in rules)), *self.state.facts.broken],
            sorted(self._rows["corrections"].values(), key=lambda each: each.line),
            sorted(self._rows["errors"].values(), key=lambda each: each.line),
        )


def learn(facts: Facts, event: e.Event) -> None:
    if type(event) is e.Call:
        facts.calls += 1
        facts.changes += event.writes
        if facts.titled < titles.GOOD:
            titles.from_call(facts, event)
    elif type(event) is e.Turn:
        facts.turn = event.turn
    elif type(event) is e.Context:
        facts.cwd, facts.branch = event.cwd, event.branch
    elif type(event) is e.Project:
        facts.project, facts.root, facts.instructions = event.name, event.root, event.instructions
        facts.waives_hooks = event.waives_hooks
    elif type(event) is e.Title:
        titles.from_client(facts, event)
    elif type(event) is e.Plan:
        facts.request = facts.request or one_line(event.text, _REQUEST)
        titles.from_plan(facts, event.text)
    elif type(event) is e.Skill:
        facts.skill = event.name
    elif isinstance(event, (e.UserMessage, e.Brief)):
        facts.request = facts.request or one_line(event.text, _REQUEST)
        if facts.titled < titles.GOOD and getattr(event, "via", "") != "answer":
            titles.from_message(facts, event.text)
    elif type(event) is e.Reply and not facts.title:
        facts.title = one_line(event.text, titles.LENGTH)  # Better than nothing, until more is found.
    elif type(event) is e.Notice and event.kind == "command":
        titles.from_command(facts, event.text)
