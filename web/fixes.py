"""Fixes: the latest reflection's lessons and the user's answers, one patch for several, and the guards."""

import os
import shlex
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import cast, get_args

from flask import Blueprint, Response, abort, g, redirect, request
from werkzeug.wrappers import Response as Redirect

from debriefd.core.errors import Problem
from debriefd.core.text import iso_time
from debriefd.guards import editing, files
from debriefd.guards.engine.guard import MODES
from debriefd.guards.history import records_of
from debriefd.guards.offers import guards_of
from debriefd.guards.suggestions import new_ones
from debriefd.hooks.install import unenforced
from debriefd.reflect import text, triage
from debriefd.reflect.holding import with_outcomes
from debriefd.reflect.lesson import BEST, Lesson
from debriefd.reflect.patch import Patch, has_patch, patch_for
from debriefd.reflect.places import SHARED
from debriefd.reflect.records import Place
from debriefd.reflect.triage import Choice, Latest
from debriefd.store.schema import store_path
from debriefd.web.address import link, session_address
from debriefd.web.render import render
from debriefd.web.stored import Memo, lessons_shown, stamp_of

pages = Blueprint("fixes", __name__)
_outcomes: Memo[list[Lesson]] = Memo()


def _find(latest: Latest, lessons: list[Lesson], id: str) -> Lesson:
    try:
        return triage.find_lesson(latest, lessons, id)
    except Problem:
        abort(404, "The latest reflection has no such finding.")


@pages.get("/fixes")
@pages.get("/fixes/<id>")
def page(id: str = "") -> Response:
    latest, lessons = lessons_shown(g.config)
    store = stamp_of(store_path(g.config.data_dir))
    _outcomes.get((lessons, store, g.now // 60, unenforced()), lambda: with_outcomes(g.config, lessons))
    done = [each for each in lessons if each.answer and each.verdict == "tracked"]
    mended = [each for each in lessons if each.awaits_answer and each.mended]
    causeless = [each for each in lessons if not (each.awaits_answer or each.answer)]
    waiting = text.to_fix(lessons)
    best = text.best_few(waiting, BEST)
    groups = {
        "To fix": best,
        "Would save less": [each for each in waiting if each not in best],
        "Did it hold?": [*mended, *filter(text.is_followed, done)],
        "Repeated, with no cause found": [each for each in causeless if len(each.entries) > 1],
        "Set aside": [each for each in done if not text.is_followed(each)],
    }
    first = next((each for group in groups.values() for each in group), None)
    chosen = _find(latest, lessons, id) if id else first
    headline = text.headline(lessons, latest.shortfall) if waiting or latest.shortfall else "Nothing to fix"
    is_doubtful = chosen and chosen.fixed and not (chosen.came_back or chosen.guard)
    return render(
        "fixes.html",
        latest=latest,
        headline=headline,
        groups=groups,
        singles=sum(len(each.entries) == 1 for each in causeless),
        chosen=chosen,
        guards=guards_of(lessons),
        modes=MODES,
        together=[each for each in waiting if chosen and _goes_with(each, chosen)],
        unchanged=chosen.cause.file_to_edit if chosen and is_doubtful and triage.is_unchanged(chosen) else "",
        address=lambda each: (
            each.session.path and session_address(each.session.agent, each.session.id, each.item.turn)
        ),
        fence=lambda tag, session, html: html,
        **_patch_of(chosen),
    )


def _patch_of(lesson: Lesson | None) -> dict[str, object]:
    if lesson and lesson.answer and not lesson.awaits_answer:
        return {"patch": lesson.answer.patch * (lesson.said != "reminded")}
    if not lesson or lesson.mended or lesson.place == "reminder" or not has_patch(lesson.cause):
        return {"patch": ""}
    try:
        patch = patch_for(lesson.cause)
    except Problem as problem:
        return {"patch": "", "no_patch": str(problem)}
    apply = f"debriefd triage {lesson.id} --patch | git -C {shlex.quote(str(patch.folder))} apply"
    return {"patch": patch.diff.decode(errors="replace"), "apply": apply}


def _goes_with(lesson: Lesson, other: Lesson) -> bool:
    """Whether it is for a commit in the other's project."""
    root, file = lesson.record.root, os.path.realpath(lesson.cause.file_to_edit)
    is_inside = bool(root) and file.startswith(f"{os.path.realpath(root)}/")
    return root == other.record.root and lesson.place in SHARED and is_inside and has_patch(lesson.cause)


@pages.get("/fixes/<id>/patch")
def patch_page(id: str) -> Response:
    """For the project of that lesson: the best few that can be committed, or those that are ticked."""
    latest, lessons = lessons_shown(g.config)
    first, ticked = _find(latest, lessons, id), request.args.getlist("with")
    offered = [each for each in text.to_fix(lessons) if _goes_with(each, first)]
    taken = [each for each in offered if each.id in ticked]
    for lesson in () if ticked else (each for each in offered if each is first or not each.record.doubt):
        with suppress(Problem):
            taken += [lesson] if len(taken) < BEST and patch_for(lesson.cause) else []
    patch, problem = None, ""
    try:
        patch = patch_for(*(each.cause for each in taken)) if taken else None
    except Problem as error:
        problem = str(error)
    return render(
        "fixes_patch.html",
        first=first,
        offered=offered,
        taken=taken,
        problem=problem,
        patch=patch and patch.diff.decode(errors="replace"),
        command=patch and _commit_command(taken, patch),
    )


def _commit_command(lessons: list[Lesson], patch: Patch) -> str:
    """It commits no other file, and git refuses one of these that has changes which are not staged."""
    ask = f"debriefd triage {' '.join(each.id for each in lessons)}"
    git = f"git -C {shlex.quote(str(patch.folder))}"
    commit = f" --index && {ask} --message | {git} commit -F - -- {shlex.join(patch.files)}"
    return f"{ask} --patch | {git} apply{commit * (patch.folder / '.git').exists()}"


@contextmanager
def _recording() -> Iterator[None]:
    try:
        yield
    except Problem as problem:
        abort(400, f"Nothing was recorded: {problem}.")


@pages.post("/fixes/<id>")
def answer(id: str) -> Redirect:
    latest, lessons = triage.stored_lessons(g.config)
    lesson, form, now = _find(latest, lessons, id), request.form, datetime.fromtimestamp(g.now, UTC)
    said, place = form.get("answer"), form.get("place")
    with _recording():
        if entry := form.get("drop"):
            triage.remove_entry(g.config, latest.report, lesson, entry, now)
        elif place in get_args(Place):
            triage.choose_place(g.config, lesson, cast(Place, place), now)
        elif said == "undo":
            triage.take_back(g.config, lesson)
        elif said == "guard":
            for guard in new_ones([*filter(None, [lesson.offer])], files.guards_in(files.user_file())):
                editing.add(files.user_file(), guard._replace(added=iso_time(int(g.now))))
        elif said in get_args(Choice):
            words = form.get("story" if said == "story" else "words", "")
            triage.answer_lesson(g.config, latest.report, lesson, cast(Choice, said), now, words)
        else:
            abort(400, f"The answer must be one of {', '.join(get_args(Choice))}, guard or undo.")
    return redirect(link("fixes.page", id=lesson.id), 303)


@pages.get("/fixes/guards")
def guards_page() -> Response:
    guards = guards_of(lessons_shown(g.config)[1])
    return render(
        "fixes_guards.html",
        guards=list(zip(guards, records_of(g.config, guards), strict=True)),
        modes=MODES,
        unenforced=unenforced() if any(each.guard.mode != "watch" for each in guards) else "",
        session_address=session_address,
    )


@pages.post("/fixes/guards")
def set_mode() -> Redirect:
    named, back = (request.form.get("guard"), request.form.get("root", "")), request.form.get("lesson")
    found = [each for each in guards_of(lessons_shown(g.config)[1]) if (each.guard.id, each.root) == named]
    if not found:
        abort(404, "There is no such guard.")
    guard, _, root = found[0]
    with _recording():
        editing.change(guard.id, root or os.sep, {"mode": request.form.get("mode", "")}, shared=bool(root))
    return redirect(link("fixes.page", id=back) if back else link("fixes.guards_page"), 303)
