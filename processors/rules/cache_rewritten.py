from dataclasses import replace

from debriefd.core.events import Notice, Rewind, Usage
from debriefd.core.options import option
from debriefd.core.rows import Table
from debriefd.core.text import epoch
from debriefd.processors.outcomes import Finding
from debriefd.processors.rules.base import Occurrence, Rule, RuleOptions
from debriefd.processors.wording import quoted

_USUAL_LIFE, _LONG_LIFE = 300, 3600
_AFTER_PAUSE = "Before a long break, compact the session or finish it, and start afresh when you are back."
_AFTER_SWITCH = "Change the model at the start of a session, or just after compacting it."
_UNEXPLAINED = "See whether tools, MCP servers or settings changed in mid-session: that empties the cache."


class CacheRewritten(Rule):
    id = "D-CACHE-01"
    name = "cache rewritten"
    severity = "INFO"
    why = "Context that has dropped out of the provider's cache is paid for again, at many times the price."
    trigger = (
        "The smaller of a response's context and the last one's, less what it read from the cache, is"
        " {tokens} tokens or more. The first after compaction or a rewind does not count."
    )
    proof = "The cause is known: a pause longer than the cache's life, or a change of model."
    suggestion = "{subject}"

    class Options(RuleOptions):
        tokens: int = option(50_000, "The fewest tokens that count as a rewrite.", least=1)

    def __init__(self) -> None:
        self.last: Usage | None = None
        self.life = 0
        """Of the cache, in seconds; 0 until the provider has shown that it has one."""

    @property
    def _tokens(self) -> Table[tuple[int, Occurrence]]:
        return self.scope.rows["rewrites"]

    def on_notice(self, notice: Notice) -> None:
        if notice.kind == "compaction":
            self.last = None

    def on_rewind(self, rewind: Rewind) -> None:
        self.last = None

    def on_usage(self, usage: Usage) -> None:
        if usage.aside or not context_of(usage):
            return
        last, self.last = self.last, usage
        if last and last.key != usage.key and self.life:
            lost = missed_tokens(last, usage)
            if lost >= self.options.tokens:
                self._rewritten(lost, last, usage)
        if usage.cache_write_1h or usage.cache_write:
            self.life = _LONG_LIFE if usage.cache_write_1h else _USUAL_LIFE
        elif usage.cache_read:
            self.life = self.life or _USUAL_LIFE

    def _rewritten(self, lost: int, last: Usage, usage: Usage) -> None:
        pause = epoch(usage.time) - epoch(last.time) if last.time else 0
        if last.model and usage.model and usage.model != last.model:
            cause, remedy = f"after a change to {quoted(usage.model)}", _AFTER_SWITCH
        elif pause > self.life:
            cause, remedy = f"after a pause of {_length(pause)}", _AFTER_PAUSE
        else:
            cause, remedy = "for no known cause", _UNEXPLAINED
        evidence = f"{lost:,} tokens missed the cache in turn {usage.turn}, {cause}"
        found = Occurrence(evidence, remedy != _UNEXPLAINED, [usage.turn], remedy)
        self._tokens.put(usage.key, (lost, found))

    def finding(self) -> Finding | None:
        """One sentence however many there were: their sum, and the largest whose cause is known."""
        rewrites = self._tokens.values()
        if not rewrites:
            return None
        _, chief = max(rewrites, key=lambda each: (each[1].proven, each[0]))
        if len(rewrites) > 1:
            total = sum(lost for lost, _ in rewrites)
            evidence = f"{chief.evidence}; in all, {total:,} in {len(rewrites)} turns"
            chief = replace(chief, evidence=evidence, turns=[found.turns[0] for _, found in rewrites])
        return self.gather([chief])


def missed_tokens(last: Usage, usage: Usage) -> int:
    return min(context_of(last), context_of(usage)) - usage.cache_read


def context_of(usage: Usage) -> int:
    return usage.input + usage.cache_read + usage.cache_write + usage.cache_write_1h


def _length(seconds: float) -> str:
    minutes = round(seconds / 60)
    if minutes < 120:
        return f"{minutes} minutes"
    return f"{round(minutes / 60)} hours" if minutes < 48 * 60 else f"{round(minutes / 1440)} days"
