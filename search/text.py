"""What `search` found, for a terminal and as JSON."""

from itertools import groupby
from typing import Any

import click

from debriefd.core.text import one_line
from debriefd.outputs.phrasing import day, plural
from debriefd.summary.figures import Found, Hit

_WHO = {"message": "you", "reply": "agent", "command": "ran", "path": "file"}


def search_json(found: Found) -> dict[str, Any]:
    names = ("agent", "session", "project", "title", "turn", "kind", "snippet")
    hits = [
        {name: getattr(hit, name) for name in names}
        | {"time": hit.time or None, "sub_agent": hit.in_sub_agent}
        for hit in found.hits
    ]
    return {"hits": hits, "more": found.has_more}


def render_search(found: Found) -> str:
    """With styles, which click drops where there is no terminal."""
    blocks = []
    for _, group in groupby(found.hits, lambda hit: (hit.agent, hit.session)):
        first, *_ = hits = list(group)
        title = click.style(one_line(first.title, 70) or "(no title)", bold=True)
        about = one_line(f"{first.project} · {day(first.time)} · {first.agent} {first.session}", 200)
        lines = [title, click.style(about, dim=True), *map(_line, hits)]
        if first.of > len(hits):
            lines.append(click.style(f"  and {first.of - len(hits):,} more here", dim=True))
        blocks.append("\n".join(lines))
    if found.has_more:
        blocks.append(f"These are the newest {plural(len(found.hits), 'hit')}. Add a word, or raise --limit.")
    return "\n\n".join(blocks)


def _line(hit: Hit) -> str:
    text, end = "", 0
    for start, stop in hit.marks:
        text, end = (
            text + hit.snippet[end:start] + click.style(hit.snippet[start:stop], "yellow", bold=True),
            stop,
        )
    who = "sub" if hit.in_sub_agent else _WHO[hit.kind]
    return click.style(f"  turn {hit.turn:<4}{who:<6}", dim=True) + text + hit.snippet[end:]
