"""Serves the pages on the loopback address, until it is interrupted."""

import errno
import logging
import secrets
import signal
import socket
import sys
from collections.abc import Callable
from contextlib import closing
from threading import Thread

from waitress.server import create_server

from debriefd.daemon.config import Config
from debriefd.daemon.errors import Problem, reason
from debriefd.web.access import ADDRESS
from debriefd.web.app import create_app, warm_up
from debriefd.web.catch_up import CatchUp

_USUAL_PORT = 7437
_LARGEST_FORM = 1 << 16


def serve(config: Config, port: int | None, ready: Callable[[str], None]) -> None:
    """`ready` gets the address to open. With no port, it takes the usual one, or else any that is free."""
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
