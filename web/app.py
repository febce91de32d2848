"""Puts the pages together, with what they all share: the config, the style sheet and errors."""

import errno
import gc
import logging
import secrets
import signal
import socket
import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from threading import Thread

from flask import Flask, Response, g, request
from waitress.server import create_server
from werkzeug.exceptions import HTTPException, InternalServerError, NotFound

from debriefd.config import Config, load_config
from debriefd.core.errors import Problem, internal_error, reason
from debriefd.outputs.pages import TEMPLATES
from debriefd.search.query import update_index
from debriefd.summary.prices import listed_tiers
from debriefd.web import fixes, now, overview, session
from debriefd.web.access import ADDRESS, restrict
from debriefd.web.render import FOLDER, compile_templates, render
from debriefd.web.stored import CatchUp, lessons_shown

_USUAL_PORT, _LARGEST_FORM = 7437, 1 << 16
_STYLES = (
    *(TEMPLATES / f"{name}.css" for name in ("base", "session", "reflection")),
    FOLDER / "static/ui.css",
)


def create_app(port: int, token: str, catch_up: CatchUp, clock: Callable[[], float] = time.time) -> Flask:
    app = Flask(__name__)
    restrict(app, port, token)
    for pages in (now.pages, overview.pages, overview.list_pages, session.pages, fixes.pages):
        app.register_blueprint(pages)

    @app.before_request
    def prepare() -> None:
        if request.endpoint not in ("static", "style"):
            g.now, g.config, g.catch_up = clock(), load_config(), catch_up
            g.pulse = now.Pulse()
            catch_up.keep_up(g.config)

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
    listed_tiers("any", "")
    with suppress(Problem, OSError, sqlite3.Error):
        lessons_shown(config)
    # Otherwise each large page would have the collector walk all of that again.
    gc.freeze()
    gc.set_threshold(400_000)
    update_index(config)


def serve(config: Config, port: int | None, ready: Callable[[str], None]) -> None:
    """Until it is interrupted. `ready` gets the address. With no port: the usual one, or else a free one."""
    with _listen(port) as listener, closing(CatchUp()) as catch_up:
        port, token = listener.getsockname()[1], secrets.token_urlsafe(24)
        app = create_app(port, token, catch_up)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        server = create_server(app, sockets=[listener], max_request_body_size=_LARGEST_FORM)
        signal.signal(signal.SIGTERM, lambda *_: sys.exit())
        catch_up.start(config)
        Thread(target=warm_up, args=(config,), daemon=True).start()
        ready(f"http://{ADDRESS}:{port}/?token={token}")
        server.run()


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((ADDRESS, _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        why = "it is in use" if error.errno == errno.EADDRINUSE else reason(error)
        raise Problem(f"cannot listen on port {port}: {why}. `--port 0` picks a free one") from None
