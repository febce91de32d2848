"""The web view on a real server in this process, with a stepped daemon's clock."""

import socket
import threading
from contextlib import contextmanager
from http.client import HTTPConnection

from waitress.server import create_server

from debriefd.web.app import create_app
from debriefd.web.stored import CatchUp

TOKEN = "the-right-token"


def request(port, path="/", method="GET", body=None, **headers):
    """The response, with its `text`. Redirects are not followed."""
    connection = HTTPConnection("127.0.0.1", port, timeout=60)
    connection.request(method, path, body, {"Content-Type": "application/x-www-form-urlencoded"} | headers)
    response = connection.getresponse()
    response.text = response.read().decode()
    connection.close()
    return response


class View:
    def __init__(self, port):
        self.port, self.origin = port, f"http://127.0.0.1:{port}"
        self.cookie = f"debriefd-{port}={TOKEN}"

    def get(self, path):
        return request(self.port, path, Cookie=self.cookie)

    def post(self, path, body):
        return request(self.port, path, "POST", body, Cookie=self.cookie, Origin=self.origin)

    @contextmanager
    def visit(self, browser, path="/", *, width=1280, dark=False, **options):
        """The open page. `foreign` has what it asked of any other origin, none of which is let through."""
        size, scheme = {"width": width, "height": 900}, "dark" if dark else "light"
        with browser.new_context(
            viewport=size, color_scheme=scheme, base_url=self.origin, **options
        ) as context:
            page = context.new_page()
            page.foreign, page.complaints = [], []

            def refuse(route):
                page.foreign.append(route.request.url)
                route.abort()

            context.route(lambda url: not url.startswith(f"{self.origin}/"), refuse)
            page.on("console", lambda message: page.complaints.append(message.text))
            page.on("pageerror", lambda error: page.complaints.append(str(error)))
            page.goto(f"{path}{'&' if '?' in path else '?'}token={TOKEN}")
            yield page


@contextmanager
def served(clock):
    listener, catch_up = socket.create_server(("127.0.0.1", 0)), CatchUp()
    port = listener.getsockname()[1]
    server = create_server(create_app(port, TOKEN, catch_up, clock), sockets=[listener])
    thread = threading.Thread(target=server.run, daemon=True)
    thread.start()
    try:
        yield View(port)
    finally:
        server.task_dispatcher.shutdown()
        server.trigger.pull_trigger(lambda: server.asyncore.close_all(server._map))
        thread.join()
        catch_up.close()
