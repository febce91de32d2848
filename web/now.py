"""Now: which sessions work and which wait. Every page polls this for its header."""

from datetime import timedelta

from flask import Blueprint, Response, abort, g, redirect, request
from werkzeug.wrappers import Response as Redirect

from debriefd.core.files import lock_path
from debriefd.core.options import parse_duration
from debriefd.core.text import masked_again
from debriefd.daemon.status import ActiveSession, active_sessions, allowances_in_words
from debriefd.ingest.sessions import Sessions
from debriefd.ingest.sync import published, running_pid
from debriefd.store.database import Outdated
from debriefd.summary.projects import project_names
from debriefd.summary.queries import Filter, Overview, SessionRow
from debriefd.web.render import render
from debriefd.web.stored import Memo

pages = Blueprint("now", __name__)
_EARLIER, _LIVE_BACKLOG = 8, 20
_last_earlier: Memo[list[SessionRow]] = Memo()


class Pulse:
    def __init__(self) -> None:
        status, lock = published(g.config.data_dir), lock_path(g.config.data_dir)
        self.backlog = status.backlog if status else 0
        self.problems = [f"{what}: {why}" for what, why in (status.problems if status else {}).items()]
        self.active: list[ActiveSession] = []
        """Not yet masked again."""
        try:
            with Sessions(g.config) as sessions:
                self.active = active_sessions(sessions, g.now)
        except Outdated as problem:
            self.problems.insert(0, str(problem))
        self.needing = sum(each.facts.standing.state in ("waiting", "stopped") for each in self.active)
        self.is_followed, self.is_reading = running_pid(g.config.data_dir) is not None, g.catch_up.is_running
        self.is_behind = self.is_reading or (self.backlog > _LIVE_BACKLOG and not self.problems)
        """By more than the last lines of live sessions, and with nothing in the way."""
        self.last_read = lock.stat().st_mtime if lock.exists() else 0
        """When a daemon or a command last let go of the store, whichever process that was. 0 if none has."""


def _earlier(shown: set[tuple[str, str]]) -> list[SessionRow]:
    rows = Overview(g.config, Filter.last(timedelta(days=1), g.now)).sessions()
    return [row for row in rows if (row.agent, row.id) not in shown][:_EARLIER]


@pages.get("/now")
def page() -> Response:
    active = masked_again(sorted(g.pulse.active, key=lambda each: each.facts.standing.state == "finished"))
    projects = project_names(g.config, ((each.facts.project, each.facts.root) for each in active))
    # The page asks for itself every moment, and the earlier sessions change only as those above come and go.
    with Sessions(g.config) as sessions:
        shown = {(each.agent, each.id) for each in active}
        stored = [row.id for row in sessions.store.active_since(g.now - 86400) if sessions.shows(row)]
    earlier = _last_earlier.get((g.config, shown, {*stored}, g.now // 60), lambda: _earlier(shown))
    left = allowances_in_words(g.config, g.now)
    return render("now.html", active=active, projects=projects, earlier=earlier, allowances=left)


@pages.get("/live")
def live() -> Response:
    """The header's parts that update themselves. The script puts each in place of the element with its id."""
    return render("live.html")


@pages.post("/catch-up")
def catch_up() -> Redirect:
    try:
        g.catch_up.start(g.config, parse_duration(request.form.get("since") or "0"))
    except ValueError as error:
        abort(400, f"{error}.")
    back = request.referrer or ""
    return redirect(back if back.startswith(request.host_url) else "/", 303)
