"""Fixes: the latest reflection's findings and faults, one at a time, and the user's answers to them."""

import os
import shlex
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import cast, get_args

from flask import Blueprint, Response, abort, g, redirect, request
from werkzeug.wrappers import Response as Redirect

from debriefd.core.errors import Problem
from debriefd.core.text import iso_time, masked_again
from debriefd.reflect.patch import patch_for
from debriefd.reflect.report import text
from debriefd.reflect.report.faults import Fault
from debriefd.reflect.report.highlights import answered, is_followed, to_fix
from debriefd.reflect.report.patch import file_to_edit
from debriefd.reflect.report.topics import Topic
from debriefd.reflect.triage import Answer, answer_finding, find_finding, remove_entry
from debriefd.store.ledger import Ledger
from debriefd.web.address import link, session_address
from debriefd.web.render import render
from debriefd.web.stored import latest_of

pages = Blueprint("fixes", __name__)
_EPISODES = 50


def _find(id: str) -> Topic | Fault:
    try:
        with Ledger(g.config.data_dir) as ledger:
            return find_finding(*latest_of(g.config), ledger, id)
    except Problem:
        abort(404, "The latest reflection has no such finding.")


@pages.get("/fixes")
@pages.get("/fixes/<id>")
def page(id: str = "") -> Response:
    latest, faults = latest_of(g.config)
    done = answered(latest.topics, faults)
    mended = [topic for topic in latest.topics if topic.awaits_answer and topic.mended]
    causeless = [topic for topic in latest.topics if not (topic.awaits_answer or topic.answered)]
    groups: dict[str, Sequence[Topic | Fault]] = {
        "To fix": to_fix(latest.topics, faults),
        "Did it hold?": [*mended, *filter(is_followed, done)],
        "Repeated, with no cause found": [topic for topic in causeless if len(topic.entries) > 1],
        "Set aside": [each for each in done if not is_followed(each)],
    }
    chosen = _find(id) if id else next((each for group in groups.values() for each in group), None)
    is_unchanged = (
        chosen
        and chosen.fixed
        and not chosen.came_back
        and not text.guard_outcome(chosen)
        and latest.is_unchanged(chosen)
    )
    return render(
        "fixes.html",
        text=text,
        latest=latest,
        reflected=iso_time(os.path.getmtime(g.config.data_dir / "reflection.json")) if latest.report else "",
        headline=text.headline(latest.topics, faults) if groups["To fix"] else "Nothing to fix",
        groups=groups,
        singles=sum(len(topic.entries) == 1 for topic in causeless),
        chosen=chosen and masked_again(_with_newest_scenes(chosen)),
        most=_EPISODES,
        unchanged=file_to_edit(chosen.cause) if chosen and is_unchanged else "",
        turn_address=lambda session, turn: session_address(session.agent, session.id, turn),
        fence=lambda mark, html: html,
        **_patch_of(chosen),
    )


def _with_newest_scenes(finding: Topic | Fault) -> Topic | Fault:
    if isinstance(finding, Fault):
        return finding
    shown = {entry.key for entry in finding.newest_first[:_EPISODES]}
    return replace(finding, scenes={key: scene for key, scene in finding.scenes.items() if key in shown})


def _patch_of(finding: Topic | Fault | None) -> dict[str, object]:
    if not (finding and finding.awaits_answer and text.has_patch(finding.cause)):
        return {"patch": None, "no_patch": ""}
    try:
        patch = patch_for(finding.cause)
    except Problem as problem:
        return {"patch": None, "no_patch": str(problem)}
    return {
        "patch": masked_again(patch.diff.decode(errors="replace")).splitlines(),
        "apply": f"debriefd triage {finding.id} --patch | git -C {shlex.quote(str(patch.folder))} apply",
    }


@pages.post("/fixes/<id>")
def answer(id: str) -> Redirect:
    finding, report = _find(id), latest_of(g.config)[0].report
    said, now, id = request.form.get("answer"), datetime.fromtimestamp(g.now, UTC), finding.id
    try:
        with Ledger(g.config.data_dir) as ledger:
            if entry := request.form.get("drop"):
                id = remove_entry(g.config, ledger, report, finding, entry, now)
            elif said in get_args(Answer):
                story = request.form.get("story", "") if said == "story" else ""
                answer_finding(g.config, ledger, report, finding, cast(Answer, said), now, story)
            else:
                abort(400, f"The answer must be one of {', '.join(get_args(Answer))}.")
    except Problem as problem:
        abort(400, f"Nothing was recorded: {problem}.")
    return redirect(link("fixes.page", id=id), 303)
