"""The numbers behind a session's report."""

from collections import Counter
from typing import Any

from debriefd.processors.session import Session
from debriefd.sources.events import Call, Result, Thinking, Turn
from debriefd.sources.text import one_line

_TOP_READS = 3
CUT = 80
"""The most characters shown of a command or a prompt."""


def counts_of(session: Session) -> dict[str, Any]:
    """The `counts` of `report --json`. They cover the main thread."""
    main = session.main
    calls = [event for event in main.events if type(event) is Call]
    results = [event for event in main.events if type(event) is Result]
    per_turn = Counter(call.turn for call in calls)
    reads = targets(calls, "read")
    return {
        "sessionId": main.identity.id,
        "firstTs": main.tally.first or None,
        "lastTs": main.tally.last or None,
        "cwd": main.identity.cwd or main.facts.cwd or None,
        "gitBranch": main.facts.branch or None,
        "records": main.tally.records,
        "toolCounts": [
            {"tool": tool, "count": count}
            for tool, count in Counter(call.tool for call in calls).most_common()
        ],
        "distinctReads": len(reads),
        "distinctEdits": len(targets(calls, "edit")),
        "topReads": [{"path": path, "count": count} for path, count in reads.most_common(_TOP_READS)],
        "agentCalls": [
            {"sub": call.label, "prompt": one_line(call.text, CUT)} for call in calls if call.kind == "agent"
        ],
        "bashCmds": [one_line(call.text, CUT) for call in calls if call.shell],
        "turnLens": [per_turn[event.turn] for event in main.events if type(event) is Turn],
        "thinkingChars": sum(event.chars for event in main.events if type(event) is Thinking),
        "errorResults": sum(result.mentions_error for result in results),
        "failedResults": sum(result.outcome == "failed" for result in results),
        "totalResults": len(results),
    }


def targets(calls: list[Call], kind: str) -> Counter[str]:
    return Counter(path for call in calls if call.kind == kind for path in call.targets)
