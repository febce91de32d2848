"""A model on loopback that says what a test tells it to, in each of the three wire formats.

    with ScriptedModel(lambda request: {"count": len(request.data)}) as model:
        write_config(home, model.config())
        ...
    assert model.requests[0].data == ...

It takes replies in order, the last one repeating. A reply is a dict (a structured answer), a str
(plain text), a `Call`, a `Raw` response, `HANG`, or a function from the `Request` to one of these.
"""

import json
import re
import socket
import threading
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler

from support.wire import Call, render

__all__ = ["HANG", "TRICKLE", "Call", "Raw", "Request", "ScriptedModel", "failure"]

HANG = object()
"""Never answers."""
TRICKLE = object()
"""Starts to answer, and sends white space for ever."""


@dataclass(frozen=True)
class Raw:
    status: int
    body: str
    headers: tuple = (("Content-Type", "application/json"),)


def failure(status, message="scripted failure"):
    error = {"type": "invalid_request_error", "message": message}
    return Raw(status, json.dumps({"type": "error", "error": error}))


def strings(value):
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings(item)


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    """By lower-case name."""
    body: dict

    @property
    def text(self):
        """Every string in the request."""
        return "\n".join(strings(self.body))

    @property
    def data(self):
        """What was given to `Model.ask` as data."""
        return json.loads(re.search(r"<data>\n(.*)\n</data>", self.text)[1])

    @property
    def schema(self):
        """What was given to `Model.ask` as the schema, made strict."""
        return json.loads(re.search(r"nothing else:\n(.*)", self.text)[1])

    @property
    def tools(self):
        """The names of the tools on offer."""
        items = [self.body, *(item for item in self.body.get("input", []) if isinstance(item, dict))]
        offered = [tool for item in items for tool in item.get("tools") or []]
        flat = [inner for tool in offered for inner in tool.get("tools", [tool])]
        return [tool.get("function", tool).get("name") or tool["type"] for tool in flat]


class ScriptedModel:
    def __init__(self, *replies):
        self.replies = list(replies)
        self.requests = []
        self.url = None
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self._listeners = []

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0))
        self.url = f"http://127.0.0.1:{listener.getsockname()[1]}/v1"
        self.serve(listener)
        return self

    def __exit__(self, *_):
        self.close()

    def config(self, **more):
        """The `[model]` section that points debriefd here."""
        keys = {"backend": "url", "name": "scripted", "url": self.url, **more}
        return "[model]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())

    def serve(self, listener):
        """Answer on a listening socket, which may belong to another network namespace."""
        self._listeners.append(listener)
        threading.Thread(target=self._accept, args=[listener], daemon=True).start()

    def close(self):
        self._closed.set()
        for listener in self._listeners:
            with suppress(OSError):
                listener.shutdown(socket.SHUT_RDWR)
            listener.close()

    def _accept(self, listener):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._talk, args=listener.accept(), daemon=True).start()

    def _talk(self, connection, address):
        with connection, suppress(OSError):
            _Handler(connection, address, self)

    def _reply_to(self, request):
        with self._lock:
            self.requests.append(request)
            number = len(self.requests)
            reply = self.replies[min(number, len(self.replies)) - 1]
        return reply(request) if callable(reply) else reply, number


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply, number = self.server._reply_to(request)
        if reply is HANG:
            self.server._closed.wait()
        elif reply is TRICKLE:
            self._send(Raw(200, " "))
            while not self.server._closed.wait(0.02):
                self.wfile.write(b" ")
        elif isinstance(reply, Raw):
            self._send(reply)
        else:
            kind, text = render(request, reply, number)
            self._send(Raw(200, text, (("Content-Type", kind), ("request-id", f"req_{number}"))))

    def _send(self, raw):
        self.send_response(raw.status)
        for header in raw.headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(raw.body.encode())

    def log_message(self, *_):
        pass
