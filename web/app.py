"""Puts the pages together, with what they all share: the config, the style sheet and errors."""

import gc
import sqlite3
import time
from collections.abc import Callable
from contextlib import suppress

from flask import Flask, Response, g, request
from werkzeug.exceptions import HTTPException, InternalServerError, NotFound

from debriefd.daemon.config import Config, load_config
from debriefd.daemon.errors import Problem, internal_error, reason
from debriefd.daemon.overview.prices import prices
from debriefd.outputs.pages import TEMPLATES
from debriefd.web import fixes, now, overview, session, sessions
from debriefd.web.access import restrict
from debriefd.web.catch_up import CatchUp, index_ahead
from debriefd.web.render import FOLDER, compile_templates, render
from debriefd.web.stored import latest_of

_STYLES = (
    *(TEMPLATES / f"{name}.css" for name in ("base", "session", "reflection")),
    FOLDER / "static/ui.css",
)


def create_app(port: int, token: str, catch_up: CatchUp, clock: Callable[[], float] = time.time) -> Flask:
    app = Flask(__name__)
    restrict(app, port, token)
    for module in (now, overview, sessions, session, fixes):
        app.register_blueprint(module.pages)

    @app.before_request
    def prepare() -> None:
        if request.endpoint not in ("static", "style"):
            g.now, g.config, g.catch_up = clock(), load_config(), catch_up
            g.pulse = now.pulse()

    @app.get("/style.css")
    def style() -> Response:
        return Response(b"".join(path.read_bytes() for path in _STYLES), mimetype="text/css")

    @app.errorhandler(HTTPException)
    def refused(error: HTTPException) -> Response:
        text = error.description
        if isinstance(error, InternalServerError) and isinstance(error.original_exception, Exception):
            text = internal_error(error.original_exception)
        elif text == NotFound.description:
            text = "There is no page at this address."
        return render("error.html", error.code or 500, heading=error.name.capitalize(), text=text)

    @app.errorhandler(Problem)
    @app.errorhandler(OSError)
    @app.errorhandler(sqlite3.Error)
    def failed(error: Exception) -> Response:
        why = f"the store cannot be used: {error}" if isinstance(error, sqlite3.Error) else reason(error)
        text = f"{why[:1].upper()}{why[1:].rstrip('.')}. `debriefd doctor` checks the config and the store."
        return render("error.html", 503, heading="This page cannot be shown", text=text)

    return app


def warm_up(config: Config) -> None:
    """Load what is slow only once, while the browser starts. A page that needs it reports any failure."""
    compile_templates()
    prices(config)("any", "", 0)
    with suppress(Problem, OSError, sqlite3.Error):
        latest_of(config)
    # Otherwise each large page would have the collector walk all of that again.
    gc.freeze()
    index_ahead(config)
