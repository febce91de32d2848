"""Fixes: the latest reflection's lessons, one at a time, and the user's answers to them."""

import shlex
from datetime import UTC, datetime
from typing import cast, get_args

from flask import Blueprint, Response, abort, g, redirect, request
from werkzeug.wrappers import Response as Redirect

from debriefd.core.errors import Problem
from debriefd.reflect import text
from debriefd.reflect.lesson import Lesson
from debriefd.reflect.patch import has_patch, patch_for
from debriefd.reflect.triage import (
    Choice,
    Latest,
    answer_lesson,
    find_lesson,
    is_unchanged,
    remove_entry,
    stored_lessons,
)
from debriefd.web.address import link, session_address
from debriefd.web.render import render
from debriefd.web.stored import lessons_shown

pages = Blueprint("fixes", __name__)
_BEST = 5
"""Of each project's lessons, those that are listed first."""


def _find(latest: Latest, lessons: list[Lesson], id: str) -> Lesson:
    try:
        return find_lesson(latest, lessons, id)
    except Problem:
        abort(404, "The latest reflection has no such finding.")


@pages.get("/fixes")
@pages.get("/fixes/<id>")
def page(id: str = "") -> Response:
    latest, lessons = lessons_shown(g.config)
    done = [each for each in lessons if each.answer and each.verdict == "tracked"]
    mended = [each for each in lessons if each.awaits_answer and each.mended]
    causeless = [each for each in lessons if not (each.awaits_answer or each.answer)]
    waiting = text.to_fix(lessons)
    best = text.best_few(waiting, _BEST)
    groups = {
        "To fix": best,
        "Would save less": [each for each in waiting if each not in best],
        "Did it hold?": [*mended, *filter(text.is_followed, done)],
        "Repeated, with no cause found": [each for each in causeless if len(each.entries) > 1],
        "Set aside": [each for each in done if not text.is_followed(each)],
    }
    chosen = (
        _find(latest, lessons, id)
        if id
        else next((each for group in groups.values() for each in group), None)
    )
    is_doubtful = chosen and chosen.fixed and not (chosen.came_back or chosen.guard) and is_unchanged(chosen)
    return render(
        "fixes.html",
        text=text,
        latest=latest,
        headline=text.headline(lessons, latest.shortfall)
        if waiting or latest.shortfall
        else "Nothing to fix",
        groups=groups,
        singles=sum(len(each.entries) == 1 for each in causeless),
        chosen=chosen,
        unchanged=chosen.cause.file_to_edit if chosen and is_doubtful else "",
        address=lambda each: (
            each.session.path and session_address(each.session.agent, each.session.id, each.item.turn)
        ),
        fence=lambda tag, session, html: html,
        **_patch_of(chosen),
    )


def _patch_of(lesson: Lesson | None) -> dict[str, object]:
    if not (lesson and lesson.awaits_answer and has_patch(lesson.cause)):
        return {"patch": None, "no_patch": ""}
    try:
        patch = patch_for(lesson.cause)
    except Problem as problem:
        return {"patch": None, "no_patch": str(problem)}
    return {
        "patch": patch.diff.decode(errors="replace").splitlines(),
        "apply": f"debriefd triage {lesson.id} --patch | git -C {shlex.quote(str(patch.folder))} apply",
    }


@pages.post("/fixes/<id>")
def answer(id: str) -> Redirect:
    latest, lessons = stored_lessons(g.config)
    lesson, said, now = (
        _find(latest, lessons, id),
        request.form.get("answer"),
        datetime.fromtimestamp(g.now, UTC),
    )
    try:
        if entry := request.form.get("drop"):
            remove_entry(g.config, latest.report, lesson, entry, now)
        elif said in get_args(Choice):
            story = request.form.get("story", "") if said == "story" else ""
            answer_lesson(g.config, latest.report, lesson, cast(Choice, said), now, story)
        else:
            abort(400, f"The answer must be one of {', '.join(get_args(Choice))}.")
    except Problem as problem:
        abort(400, f"Nothing was recorded: {problem}.")
    return redirect(link("fixes.page", id=lesson.id), 303)
